"""Figures, gates and the page that compares tokenizers."""
