"""A shim for the stage scripts of release 0.1: see pipeline/clean.py."""

from tokmill.pipeline.clean import CleanEntry

__all__ = ["CleanEntry"]
