"""For the stage scripts that release 0.1 copied into projects. Nothing else imports this."""

from tokmill.pipeline.clean import CleanEntry

__all__ = ["CleanEntry"]
