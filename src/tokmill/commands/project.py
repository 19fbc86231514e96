"""A shim for the stage scripts of release 0.1: see pipeline/validation.py."""

from tokmill.pipeline.validation import load_project

__all__ = ["load_project"]
