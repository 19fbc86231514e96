"""For the stage scripts that release 0.1 copied into projects. Nothing else imports this."""

from tokmill.pipeline.output import output
from tokmill.pipeline.script import run_command, run_stage

__all__ = ["output", "run_command", "run_stage"]
