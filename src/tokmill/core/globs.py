"""The names that a glob matches."""

import re
from functools import cache

from tokmill.core.errors import TokmillError, first_line


@cache
def glob_pattern(glob: str) -> re.Pattern[str]:
    """`*` stays within a folder and `**` crosses folders."""
    from fsspec.utils import glob_translate

    try:
        return re.compile(glob_translate(glob))
    except (ValueError, re.error) as error:
        raise TokmillError(f"{glob}: not a valid glob ({first_line(error)})") from None
