"""Trimming a model."""
