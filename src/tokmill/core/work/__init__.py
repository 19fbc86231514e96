"""Tasks and where they run, their saved work, and the manifests of artifacts."""
