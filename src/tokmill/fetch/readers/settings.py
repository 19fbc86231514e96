"""The settings that readers follow."""

import codecs
import re
from functools import cache
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tokmill.core.errors import TokmillError, first_line
from tokmill.core.settings import Separator, Settings, Share, Size, one_or_many
from tokmill.fetch.readers.lookup import Condition


@cache
def glob_pattern(glob: str) -> re.Pattern[str]:
    """`*` stays within a folder and `**` crosses folders."""
    from fsspec.utils import glob_translate

    try:
        return re.compile(glob_translate(glob))
    except (ValueError, re.error) as error:
        raise TokmillError(f"{glob}: not a valid glob ({first_line(error)})") from None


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


def _name(value: object) -> object:
    if type(value) is int and value < 1:
        raise ValueError("columns are numbered from 1")
    return str(value) if type(value) is int else value


def _field(value: object) -> object:
    """One name stays one name, as manifests have always had it."""
    names = [*map(_name, value)] if isinstance(value, list) else [_name(value)]
    if value is not None and not (names and all(isinstance(each, str) for each in names)):
        raise ValueError(f"expected a field's name or a list of them, not {value!r}")
    return names if len(names) > 1 else names[0]


Name = Annotated[str, BeforeValidator(_name, json_schema_input_type=str | int)]
Names = Annotated[list[Name], one_or_many(str | int)]


class Turns(Settings):
    """Which fields make a conversation. Each may be a list of fields, joined by a blank line."""

    system: Names = []
    """The system prompt."""
    user: Names = []
    """The question: a text, or earlier messages, none of which is learned."""
    assistant: Names = []
    """The answer: a text, or messages."""
    messages: Names = []
    """A list of messages, in place of `user` and `assistant`."""
    chosen: Names = []
    """The better answer of a preference pair."""
    rejected: Names = []
    """The worse answer of that pair."""
    tools: Names = []
    """The tools that the assistant may call, as JSON."""

    @model_validator(mode="after")
    def _has_an_answer(self) -> Self:
        if bool(self.chosen) != bool(self.rejected):
            raise ValueError("chosen and rejected go together; give both")
        if self.chosen and self.assistant:
            raise ValueError("give assistant, or chosen and rejected, but not both")
        if not (self.assistant or self.messages or self.chosen):
            raise ValueError("name the answer: give assistant, messages, or chosen and rejected")
        return self

    @property
    def names(self) -> list[str]:
        return [name for role in type(self).model_fields for name in getattr(self, role)]


class Reading(Settings):
    """How a file becomes documents: all that shapes a raw shard, but for the file itself."""

    format: str = "auto"
    """`auto`, or a name in the table of formats.py."""
    use: Literal["train", "heldout", "avoid", "parallel"] = "train"
    """`heldout` makes it a validation set of your own, whose texts leave the training side.
    `avoid` makes it a benchmark: a document that shares 13 words in a row with it is dropped.
    With `parallel`, each record is one passage in several languages, by source label."""
    field: Annotated[
        str | list[str] | None,
        BeforeValidator(_field, json_schema_input_type=str | int | list[str | int] | None),
    ] = None
    """The field or column to read, such as `meta.body`; or several, joined by a blank line. By
    default `text`, else `raw_content_lines`, else a conversation in a usual shape."""
    records: Annotated[str, Field(min_length=1)] | None = None
    """The dotted path to a JSON file's records. Found without this if only one place fits."""
    header: bool = True
    """`false` for a CSV or TSV file with no header: a column's name is then its number, from 1."""
    source_field: Name | None = None
    """The field that gives each document its label in reports, weights and mixes."""
    keep_fields: Names = []
    """Fields to carry into the clean shards, and to show in `tokmill trace`."""
    where: dict[Name, Condition] = {}
    """Keep only the records whose fields have a value, one of a list, or a number within
    `{min: ..., max: ...}`."""
    conversation: Turns | None = None
    """The fields that make a conversation, if it has none of the usual shapes."""
    roles: dict[Name, str] = {}
    """Other names for roles, as in `{bot: assistant}`."""
    exclude: Annotated[list[str], one_or_many(str)] = []
    """Globs of file names to leave out, in archives too."""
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
    max_expansion: Annotated[int, Field(ge=1)] = 200
    """Past 100 MB, a zip or tar archive may unpack to at most this many times its size."""

    @model_validator(mode="after")
    def _one_way_to_the_text(self) -> Self:
        if self.field and self.conversation:
            raise ValueError(
                "give field or conversation, but not both; for conversations remove field"
            )
        if self.use == "parallel":
            for name in ("conversation", "source_field", "keep_fields"):
                if getattr(self, name):
                    raise ValueError(f"parallel text has only its languages; remove {name}")
            if self.field and self.format == "gettext":
                raise ValueError("a catalogue's languages are chosen by where: {locale: [...]}")
        return self

    @property
    def takes_all(self) -> bool:
        """Whether every field of a record is text to read."""
        return self.use == "parallel" and not self.field

    @property
    def fields(self) -> list[str]:
        """Those that `field` names."""
        return [self.field] if isinstance(self.field, str) else self.field or []

    @property
    def side_fields(self) -> list[str]:
        """Those that are read beside the text."""
        label = [self.source_field] if self.source_field else []
        return list(dict.fromkeys([*self.where, *label, *self.keep_fields]))

    @property
    def text_only(self) -> Self:
        return self.model_copy(update={"where": {}, "source_field": None, "keep_fields": []})

    def wants(self, name: str) -> bool:
        """Whether a file that the source matches, or a member of an archive, is to be read."""
        given = (f"{each}**" if each.endswith("/") else each for each in self.exclude)
        globs = (form for each in given for form in (each, f"**/{each}", f"**/{each}/**"))
        return not any(glob_pattern(each).match(name) for each in globs)
