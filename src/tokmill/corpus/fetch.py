"""For the stage scripts that release 0.1 copied into projects. Nothing else imports this."""

from tokmill.pipeline.fetch import fetch

__all__ = ["fetch"]
