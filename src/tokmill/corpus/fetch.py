"""A shim for the stage scripts of release 0.1: see pipeline/fetch.py."""

from tokmill.pipeline.fetch import fetch

__all__ = ["fetch"]
