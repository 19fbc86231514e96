"""Tell the caller of what was lost or mended."""

import inspect
import warnings

from tokmill.core.work.code import PACKAGE


def warn(message: str) -> None:
    """Under the caller's own line, however deep in tokmill this is called."""
    frames = enumerate(inspect.stack(0), 1)
    level = next((n for n, frame in frames if not frame.filename.startswith(f"{PACKAGE}/")), 1)
    warnings.warn(message, stacklevel=level)
