"""A shim for the stage scripts of release 0.1: see pipeline/fetch_pretrained.py."""

from tokmill.pipeline.fetch_pretrained import Pretrained, fetch_pretrained

__all__ = ["Pretrained", "fetch_pretrained"]
