"""For the stage scripts that release 0.1 copied into projects. Nothing else imports this."""

from tokmill.pipeline.params import Params

__all__ = ["Params"]
