"""A shim for the stage scripts of release 0.1: see pipeline/params.py."""

from tokmill.pipeline.params import Params

__all__ = ["Params"]
