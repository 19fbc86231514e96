"""For the stage scripts that release 0.1 copied into projects. Nothing else imports this."""

from tokmill.pipeline.fetch_pretrained import Pretrained, fetch_pretrained

__all__ = ["Pretrained", "fetch_pretrained"]
