"""tokmill show: how tokenizers cut a text, and what the rows of some chunks hold."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tokmill.chunks.formats.parquet import PAIR_COLUMNS
from tokmill.chunks.reader import ChunkRows, Row
from tokmill.chunks.rows import ChunkFigures
from tokmill.convert.pretrained import (
    NoTokenizerError,
    holds_tokenizer,
    is_hub_name,
    read_folder,
    read_hub,
)
from tokmill.core.arrays import Array
from tokmill.core.errors import TokmillError, suggest
from tokmill.core.phrases import plural, printable
from tokmill.core.work.manifest import MANIFEST, open_artifact
from tokmill.encode.inspection import token_spans
from tokmill.models.families import read_model
from tokmill.models.model import Model
from tokmill.models.tokenizer import Tokenizer
from tokmill.pipeline.console import warn
from tokmill.pipeline.paths import DATA
from tokmill.pipeline.stages import FOLDERS
from tokmill.split.rules import flatten, sequence

COLOURS = ("black on #bfdbfe", "black on #fde68a", "black on #a7f3d0", "black on #fbcfe8")
MARK = "bold magenta"
CONTROL = "bold cyan"
LIKE_A_CONTROL = r"<\|[\w.:-]{1,40}\|>|<fim_[a-z]{1,10}>"
SPELLED_NOTE = (
    "«text: …» marks ordinary text that only spells a control token. chunk inserts real ones: "
    "for code, see its setting fim"
)
SIDES = {mark: name.removesuffix("_ids") for name, mark in PAIR_COLUMNS.items()}
SHOWN_CHARS = 400  # of a stretch, unless all is asked for


def _visible(text: str) -> str:
    return printable(text.replace("\n", "↵").replace("\t", "⇥"))


def _here(target: str) -> Path | None:
    places = DATA / target, Path(os.path.expanduser(target))  # noqa: PTH111 (it never raises)
    return next((x for x in places if (x / MANIFEST).is_file() or holds_tokenizer(x)), None)


def _not_built(target: str) -> str:
    built = [
        f"{kind}/{each.name}"
        for kind in ("tokenizers", "chunks")
        for each in sorted((DATA / kind).glob("[!.]*"))
    ]
    return f"{target} is no tokenizer or chunks folder that is built; {suggest(target, built)}"


def find_built(target: str) -> Path:
    if not (path := _here(target)):
        raise TokmillError(_not_built(target))
    return path


def find_tokenizer(name: str) -> tuple[Tokenizer, Path | None]:
    """`tokenizers/NAME`, a folder, a file or a Hub repo; and its path, unless it is a repo.

    What starts as a name in a project does is never sought on the Hub.
    """
    if path := _here(name) or (Path(name) if Path(name).exists() else None):
        return read_folder(path), path
    if not is_hub_name(name) or name.partition("/")[0] in (*FOLDERS, DATA.name):
        if not DATA.is_dir():
            raise TokmillError(f"{name} does not exist; name a folder, a file or a Hub repo")
        advice = "name one that make has built, a folder, a file or a Hub repo"
        raise TokmillError(f"{_not_built(name)}\n  {advice}")
    try:
        tokenizer, warnings = read_hub(name)
    except NoTokenizerError as error:
        if (DATA / "tokenizers").is_dir():  # so it may be a slip for one of those
            raise TokmillError(f"{_not_built(name)}\n  {error}") from None
        raise
    return replace(tokenizer, warnings=[*warnings, *tokenizer.warnings]), None


def show(
    arguments: list[str], rows: range, split: str, everything: bool, phase: int | None = None
) -> None:
    console, (*targets, last) = Console(highlight=False), arguments
    first = _here(arguments[0])
    if first and not holds_tokenizer(first):
        if targets or not open_artifact(first).label.startswith("chunks/"):
            raise TokmillError("show takes one chunks folder, or tokenizers and a text")
        for line in _chunk_lines(ChunkRows(first, split, False, phase=phase), rows, everything):
            console.print(line, soft_wrap=True)
    elif targets:
        coloured = console.color_system is not None and not console.no_color
        console.print(_side_by_side(targets, last.encode(errors="replace").decode(), coloured))
    else:
        find_tokenizer(last)  # a wrong name is the first thing to mend
        raise TokmillError(f'give a text too, as in: tokmill show {last} "some text"')


def _side_by_side(targets: list[str], text: str, coloured: bool) -> Table:
    table = Table(box=None, show_header=False, padding=(0, 2, 1, 0))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    names = [Path(target).name for target in targets]
    for target, name in zip(targets, names, strict=True):
        tokenizer, path = find_tokenizer(target)
        for message in tokenizer.warnings:
            warn(f"{path or target}: {message}")
        parts = token_spans(replace(tokenizer.model, post_processor=None).library(), text)
        line = Text()
        for index, part in enumerate(parts):
            if index and not coloured:
                line.append("│")
            line.append(
                _visible(part.text).replace(" ", "·"),
                COLOURS[index % len(COLOURS)] if part.ids else "dim strike",
            )
        ids = " ".join("+".join(map(str, part.ids)) for part in parts if part.ids)
        count = plural(sum(len(part.ids) for part in parts), "token")
        label = name if name and names.count(name) == 1 else target
        table.add_row(Text(_visible(label)), count, line.append(f"\n{ids}", "dim"))
    return table


def _shortened(text: str, everything: bool) -> str:
    if not everything and len(text) > SHOWN_CHARS:
        text = f"{text[: SHOWN_CHARS // 2]} … {text[-SHOWN_CHARS // 2 :]}"
    return _visible(text)


class _Decoder:
    """Shows a control token in colour, and marks text that only spells one."""

    def __init__(self, model: Model, everything: bool) -> None:
        # It keeps a space at the start of what it decodes.
        steps = [step for step in flatten(model.decoder, "decoders") if step["type"] != "Strip"]
        self.library = replace(model, decoder=sequence(steps, "decoders")).library()
        self.controls = {each.id: each.content for each in model.added if each.special}
        self.added = {each.content for each in model.added if not each.special}
        names = sorted(self.controls.values(), key=len, reverse=True)
        self.pattern = re.compile("|".join([*map(re.escape, names), LIKE_A_CONTROL]))
        self.everything, self.spelled = everything, False

    def __call__(self, ids: Array) -> Text:
        line = Text()
        for is_control, run in groupby(ids.tolist(), self.controls.__contains__):
            if is_control:
                line.append(_visible("".join(map(self.controls.__getitem__, run))), CONTROL)
                continue
            text, end = self.library.decode([*run], False), 0
            for found in (x for x in self.pattern.finditer(text) if x[0] not in self.added):
                line.append(_shortened(text[end : found.start()], self.everything))
                line.append(f"«text: {_visible(found[0])}»", "yellow")
                end, self.spelled = found.end(), True
            line.append(_shortened(text[end:], self.everything))
        return line


def _chunk_lines(rows: ChunkRows, wanted: range, everything: bool) -> Iterator[Text]:
    folder, split, total = rows.folder, rows.split, len(rows)
    figures = open_artifact(folder, ChunkFigures).figures
    if wanted.start >= total:
        part = split if rows.phase is None else f"phase {rows.phase}"
        raise TokmillError(
            f"chunks/{folder.name}: {part} has {plural(total, 'row')}, numbered from 0"
        )
    if figures.dtype is None:
        lines = (
            line
            for each in figures.splits[split].shards
            for line in (folder / each.file).read_bytes().splitlines()
        )
        for index, line in islice(enumerate(lines), wanted.start, wanted.stop):
            yield Text(f"row {index:,} of {total:,}", "bold")
            yield Text("  " + _shortened(json.loads(line)["text"], everything) + "\n")
        return
    decoded = _Decoder(read_model(folder / "tokenizer"), everything)
    for index in range(wanted.start, min(wanted.stop, total)):
        row = rows.row(index)
        learned = (
            ""
            if row.mask is None
            else f", {int((row.mask > 0).sum()):,} of them labelled, shown in ⟦ ⟧"
        )
        yield Text(f"row {index:,} of {total:,}: {plural(row.filled, 'token')}{learned}", "bold")
        yield from _row_lines(row, decoded, bool(figures.pairs))
        yield Text()
    if decoded.spelled:
        yield Text(SPELLED_NOTE, "yellow")


def _row_lines(row: Row, decoded: _Decoder, is_pair: bool) -> Iterator[Text]:
    end = 0
    for _, column, length, start, document, source in row.segments.tolist():
        if column > end:
            yield Text.assemble(("  template ", MARK), decoded(row.ids[end:column]))
        line = Text.assemble((f"  document {document:,} [{start:,}:{start + length:,}] ", MARK))
        line.append(f"{_visible(source)}: " if source else "", "magenta")
        end = column + length
        for learned, places in groupby(
            range(column, end), lambda place: 0 if row.mask is None else int(row.mask[place])
        ):
            text = decoded(row.ids[[*places]])
            if is_pair:
                line.append(f"\n    {SIDES[learned]:9}", MARK)
            line.append(Text.assemble("⟦", text, "⟧", style="green") if learned else text)
        yield line
    if row.filled > end:
        yield Text.assemble(("  template ", MARK), decoded(row.ids[end : row.filled]))
    if padding := len(row.ids) - row.filled:
        blank = decoded(row.ids[row.filled : row.filled + 1]).plain
        yield Text.assemble(("  padding ", MARK), (f"{padding:,} × {blank}", "dim"))
