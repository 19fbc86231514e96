"""A source: its settings, and an input file of it, wherever that lies."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import IO, Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tokmill.core.records import Json
from tokmill.core.settings import Repo, parse_share
from tokmill.documents.columns import kept_column
from tokmill.fetch.readers.bytecode import PYTHON
from tokmill.fetch.readers.formats import ARCHIVES, READERS, is_for
from tokmill.fetch.readers.settings import Reading
from tokmill.hub.client import Revision

# Settings that release 0.1 lacked. At their defaults, manifests stay as it wrote them.
NEWER = ("header", "keep_fields", "where", "roles", "max_expansion", "use")


def _take(value: object) -> object:
    if type(value) is int and value > 0:
        return value
    if isinstance(value, str) and value.endswith("%") and (share := parse_share(value)):
        return share
    raise ValueError(f"expected a number of rows or a share such as 10%, not {value!r}")


class Source(Reading):
    """One place that documents come from. It has one of `path`, `hub` and `pypi`."""

    format: Literal["auto", *READERS, *ARCHIVES] = "auto"  # type: ignore[valid-type]
    """How to read each file; `auto` goes by its extension, and takes any other as text. In an
    archive, it is the members' format."""
    path: Annotated[str, Field(min_length=1)] | None = None
    """A file, a folder, a glob, or an fsspec URL."""
    hub: Repo | None = None
    """A dataset on the Hugging Face Hub."""
    pypi: str | None = None
    """A wheel, as `name==version`. It is read as a zip file, never installed."""
    name: Annotated[str, Field(min_length=1)] | None = None
    """The label in reports and weights. By default the file, folder, repo or package name."""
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

    @model_validator(mode="after")
    def _distinct_columns(self) -> Self:
        columns = [kept_column(name) for name in self.keep_fields]
        if len(set(columns)) < len(columns):
            raise ValueError("keep_fields would give two columns the same name; keep one")
        return self

    @property
    def label(self) -> str:
        if self.name or self.path is None:
            return self.name or self.hub or str(self.pypi).partition("==")[0]
        # The last name before any wildcard; never a URL's host, which may hold a password.
        fixed = re.split(r"[^/]*[*?[]", re.sub(r"^.*://[^/]*", "", self.path.split("?")[0]))[0]
        return fixed.rstrip("/").rpartition("/")[2].lstrip(".~").partition(".")[0] or "files"

    def wants(self, name: str) -> bool:
        return is_for(name, self) and super().wants(name)

    @property
    def label_field(self) -> str | None:
        """The field that labels each document, if one does."""
        by_locale = self.format == "gettext" and self.use != "parallel" and self.field != "msgid"
        return self.source_field or ("locale" if by_locale else None)

    @property
    def recorded(self) -> Json:
        """The settings for a manifest. A local path differs between machines, and is private."""
        return self.plain("path", *self.at_default(*NEWER))

    @property
    def is_local(self) -> bool:
        return self.path is not None and "://" not in self.path

    @property
    def python(self) -> str | None:
        """The Python version, if the documents depend on it."""
        return PYTHON if self.format == "python-bytecode" else None

    @property
    def hub_revision(self) -> Revision:
        return Revision("dataset", str(self.hub), self.revision or "main")

    @property
    def reading(self) -> Reading:
        """Only parallel text is read in a way of its own, so another `use` rereads nothing."""
        settings = {key: getattr(self, key) for key in Reading.model_fields}
        settings["use"] = "parallel" if self.use == "parallel" else "train"
        settings["source_field"] = self.label_field
        return Reading.model_construct(**settings)


Sources = Annotated[list[Source], Field(min_length=1)]


@dataclass(frozen=True, slots=True)
class InputFile:
    name: str  # relative to its source, so the same on every machine
    size: int
    hash: str  # changes when the content does
    kind: Literal["local", "url", "wheel", "hub"]
    address: str = field(compare=False)  # its path or URL; or its wheel's path; or `repo@commit`
    shown: str = field(compare=False)  # its name in messages
    opener: "Callable[[InputFile], AbstractContextManager[IO[bytes]]]" = field(compare=False)

    def __str__(self) -> str:
        return self.shown

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Stops if the content is not the one that `hash` stands for."""
        return self.opener(self)
