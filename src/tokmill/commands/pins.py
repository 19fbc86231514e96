"""A shim for the stage scripts of release 0.1: see pipeline/pin.py."""

from tokmill.pipeline.pin import pin

__all__ = ["pin"]
