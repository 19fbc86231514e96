"""fetch: a corpus's sources, as raw Parquet shards."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from tokmill.core.errors import TokmillError
from tokmill.core.phrases import plural, size
from tokmill.core.records import Json, total
from tokmill.core.settings import Settings
from tokmill.documents.figures import FILTERED, REJECTED, UNSAMPLED, Fetched, RawFigures, ShardEntry
from tokmill.fetch.raw import REJECTS, read_input
from tokmill.fetch.sources.locate import Located, Surroundings, locate
from tokmill.fetch.sources.source import Source, Sources
from tokmill.fetch.sources.urls import without_secrets
from tokmill.fetch.steps import SavedInput, by_label, read_source, shared_names, warnings
from tokmill.hub.client import CommitOf, pinned_commits
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.paths import STORE, check_pin, inputs_folder
from tokmill.pipeline.script import run_stage


class FetchEntry(Settings):
    """A corpus, as far as fetch reads it."""

    sources: Sources
    clean: Any = None


__all__ = ["FetchEntry", "Params", "fetch", "output", "pinned_commits", "run_stage"]


def recorded(sources: list[Source]) -> Json:
    return {"sources": [source.recorded for source in sources]}


def fetch(sources: list[Source], out: Output, commit_of: CommitOf) -> str:
    around, located = Surroundings(inputs_folder(), STORE / "hashes", commit_of), []
    for index, source in enumerate(sources):
        with in_params(f"corpora.{out.name}.sources[{index}]"):
            located.append(found := locate(source, around))
        _check_pin(source, found, out.name, index)
    shards: list[ShardEntry] = []
    read: dict[str, list[Fetched]] = defaultdict(list)
    told = list(dict.fromkeys(shared_names(sources)))
    for index, (source, (files, _)) in enumerate(zip(sources, located, strict=True)):
        with in_params(f"corpora.{out.name}.sources[{index}]"):
            parts = read_source(source, files, out.work)
            for label, counts in by_label(source, parts).items():
                read[label].append(counts)
        told += warnings(source, files, parts)
        for part in parts:
            _place_shards(part, source, shards, out)
            _gather_rejects(part, source.label, out.folder)

    by_source = {label: total(Fetched, parts) for label, parts in read.items()}
    whole = total(Fetched, by_source.values())
    if not whole.kept:
        raise TokmillError(f"corpora.{out.name}: {_why_empty(whole, out.folder)}")
    out.warn(*told)
    if rejected := whole.dropped[REJECTED]:
        out.warn(f"{plural(rejected, 'broken record')} set aside in {REJECTS}")
    figures = RawFigures(**vars(whole), by_source=by_source, shards=shards)
    out.describe(recorded(sources), figures, sources=[each.provenance for each in located])
    labels = ""
    if any(source.label_field for source in sources):
        labels = f", with {plural(sum(bool(each.kept) for each in by_source.values()), 'label')}"
    notes = whole.dropped | {"repaired": whole.repaired}
    return (
        f"{out.label}: {plural(whole.kept, 'document')} ({size(whole.bytes)}) from "
        f"{plural(sum(len(each.files) for each in located), 'file')} in "
        f"{plural(len(shards), 'shard')}{labels}"
        + "".join(f", {count:,} {what.replace('_', ' ')}" for what, count in notes.items() if count)
        + out.reuse(read_input)
    )


def _check_pin(source: Source, found: Located, corpus: str, index: int) -> None:
    def what() -> object:
        """The pin has one hash for all files, so we name the one that changed last."""
        local = [file for file in found.files if file.kind == "local"]
        newest = max(local, key=lambda file: Path(file.address).stat().st_ctime_ns, default=None)
        shown = without_secrets(source.path or "")
        return f"{shown}, whose newest file is {newest}" if len(local) > 1 else newest or shown

    check_pin(what, found.provenance.hash, lambda pins: pins["corpora"][corpus][index]["hash"])


def _place_shards(part: SavedInput, source: Source, shards: list[ShardEntry], out: Output) -> None:
    for name, contents in part.saved.result.shards.items():
        file, before = f"part-{len(shards):05d}.parquet", part.lines_before or None
        out.place(part.saved, name, file)
        use = None if source.use == "train" else source.use
        shards.append(
            ShardEntry(
                **vars(contents), file=file, source=source.label, use=use, lines_before=before
            )
        )


def _gather_rejects(part: SavedInput, source: str, folder: Path) -> None:
    if not part.saved.files[REJECTS].size:
        return
    with (part.saved.folder / REJECTS).open("rb") as ours, (folder / REJECTS).open("ab") as rejects:
        for record in map(json.loads, ours):
            record = {"source": source, **record, "line": record["line"] + part.lines_before}
            rejects.write(json.dumps(record).encode() + b"\n")


def _why_empty(whole: Fetched, folder: Path) -> str:
    if whole.dropped.get(FILTERED) and not whole.dropped[UNSAMPLED]:
        return f"where keeps none of the {plural(whole.read, 'row')}; check its values"
    if whole.dropped[UNSAMPLED]:
        return f"sample keeps none of the {plural(whole.read, 'row')}; raise it"
    if whole.dropped[REJECTED]:
        with (folder / REJECTS).open("rb") as rejects:
            first = json.loads(rejects.readline())
        return f"every record is broken, as at {first['file']}:{first['line']}: {first['reason']}"
    return "the corpus is empty: its files hold no documents; check the sources"
