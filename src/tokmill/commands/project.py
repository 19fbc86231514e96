"""For the stage scripts that release 0.1 copied into projects. Nothing else imports this."""

from tokmill.pipeline.checks import load_project

__all__ = ["load_project"]
