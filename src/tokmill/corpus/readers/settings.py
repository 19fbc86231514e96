"""The settings that readers follow."""

import codecs
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from tokmill.core.settings import Separator, Settings, Share, Size

MAX_SIZE = 1_000_000_000  # a shard plus one document must fit Arrow's 32-bit offsets


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}; try utf-8, utf-16 or cp1252") from None


def _documents(value: object) -> object:
    if value in ("file", "line", "paragraph"):
        return value
    separator = value.get("separator") if isinstance(value, dict) and len(value) == 1 else None
    if separator and isinstance(separator, str):
        return value
    raise ValueError(f"expected file, line, paragraph or {{separator: ...}}, not {value!r}")


class Reading(Settings):
    """How a file becomes documents: all that shapes a raw shard, but for the file itself."""

    format: str = "auto"
    """`auto`, or a name in the table of formats.py."""
    field: str | None = None
    """The field or column to read, such as `meta.body`. By default `text`, else
    `raw_content_lines`, `messages` or `conversations`."""
    documents: Annotated[
        Literal["file", "line", "paragraph"] | Separator, BeforeValidator(_documents)
    ] = "file"
    """What one document is in a text file."""
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    """The text encoding. A byte order mark overrides it."""
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """The character between CSV cells. By default the header tells."""
    quotes: bool = True
    """Whether double quotes enclose CSV and TSV cells; `false` reads them as text."""
    on_error: Literal["fail", "skip"] = "fail"
    """Whether a broken record stops the run, or goes to `rejects.jsonl`."""
    sample: Share | None = None
    """Keep this share of the rows, drawn by content hash."""
    max_document_size: Annotated[Size, Field(le=MAX_SIZE)] = 64_000_000
    """A larger record is a broken one."""
    shard_size: Annotated[Size, Field(le=MAX_SIZE)] = 32_000_000
    """About how much text goes into a shard, the unit of parallel work and of reuse."""
