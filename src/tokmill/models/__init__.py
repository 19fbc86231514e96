"""Tokenizers as data: one frozen class for each family of model, and what goes around it."""
