"""The settings of a corpus's sources."""

import codecs
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tokmill.core.settings import Repo, Settings, Share, Size, one_or_many, parse_share

Format = Literal[
    "auto", "jsonl", "json", "txt", "csv", "tsv", "parquet", "arrow", "python-bytecode"
]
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


def _take(value: object) -> object:
    if type(value) is int and value > 0:
        return value
    if isinstance(value, str) and value.endswith("%") and (share := parse_share(value)):
        return share
    raise ValueError(f"expected a number of rows or a share such as 10%, not {value!r}")


class Separator(Settings):
    separator: str
    """The text between two documents. It is removed."""


class Reading(Settings):
    """How a file becomes documents: all that shapes a raw shard, but for the file itself."""

    format: Format = "auto"
    """How to read each file; `auto` goes by its extension, and takes any other as text."""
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


class Source(Reading):
    """One place that documents come from. It has one of `path`, `hub` and `pypi`."""

    path: Annotated[str, Field(min_length=1)] | None = None
    """A file, a folder, a glob, or an fsspec URL."""
    hub: Repo | None = None
    """A dataset on the Hugging Face Hub."""
    pypi: str | None = None
    """A wheel, as `name==version`. It is read as a zip file, never installed."""
    name: Annotated[str, Field(min_length=1)] | None = None
    """The label in reports and weights. By default the file, folder, repo or package name."""
    exclude: Annotated[list[str], one_or_many(str)] = []
    """Globs of file names to leave out."""
    revision: str | None = None
    """`hub` only: a branch, tag or commit; `main` by default."""
    config: str | None = None
    """`hub` only: the dataset's configuration."""
    split: str | None = None
    """The split of a `hub` dataset or of a `save_to_disk` folder; `train` by default."""
    sha256: str | None = None
    """`pypi` only: the wheel's hash."""
    files: str | None = None
    """`pypi` only: a glob of the files to read in the wheel."""
    take: (
        Annotated[int | float, BeforeValidator(_take, json_schema_input_type=int | str)] | None
    ) = None
    """Keep only the first rows: a count, or a share such as `10%`."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [self.path, self.hub, self.pypi].count(None) != 2:
            raise ValueError("give exactly one of path, hub and pypi")
        for kind, names in (("hub", ("revision", "config")), ("pypi", ("sha256", "files"))):
            for name in names:
                if getattr(self, name) is not None and getattr(self, kind) is None:
                    raise ValueError(f"{name} belongs to a {kind} source; remove it")
        if self.pypi is not None:
            if not re.fullmatch(r"\w[\w.-]*==[\w.!+]+", self.pypi, re.ASCII):
                raise ValueError(f"pypi: expected name==version, not {self.pypi!r}")
            if not re.fullmatch("[0-9a-f]{64}", self.sha256 or "") or not self.files:
                raise ValueError("a pypi source needs sha256 (64 hex digits) and files (a glob)")
        return self

    @property
    def label(self) -> str:
        if self.name or self.path is None:
            return self.name or self.hub or str(self.pypi).partition("==")[0]
        # The last name before any wildcard; never a URL's host, which may hold a password.
        fixed = re.split(r"[^/]*[*?[]", re.sub(r"^.*://[^/]*", "", self.path.split("?")[0]))[0]
        return fixed.rstrip("/").rpartition("/")[2].lstrip(".~").partition(".")[0] or "files"

    @property
    def reading(self) -> Reading:
        return Reading.model_construct(**{key: getattr(self, key) for key in Reading.model_fields})


Sources = Annotated[list[Source], Field(min_length=1)]


class FetchEntry(Settings):
    """A corpus, as far as fetch reads it."""

    sources: Sources
    clean: Any = None
