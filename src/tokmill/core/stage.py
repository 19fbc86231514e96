"""A shim for the stage scripts of release 0.1: see pipeline/output.py and pipeline/script.py."""

from tokmill.pipeline.output import output
from tokmill.pipeline.script import run_command, run_stage

__all__ = ["output", "run_command", "run_stage"]
