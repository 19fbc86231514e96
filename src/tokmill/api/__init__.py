"""What `import tokmill` offers: the library without a project."""
