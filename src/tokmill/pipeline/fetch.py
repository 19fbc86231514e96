"""fetch: a corpus's sources, as raw Parquet shards."""

import json
from dataclasses import asdict
from pathlib import Path

from tokmill.core.errors import TokmillError
from tokmill.core.hub import CommitOf, pinned_commits
from tokmill.core.phrases import plural, size
from tokmill.core.records import Json, total
from tokmill.corpus.raw import REJECTS, read_piece
from tokmill.corpus.shards import Fetched, RawFigures, ShardEntry
from tokmill.corpus.sources.locate import Located, Surroundings, locate
from tokmill.corpus.sources.settings import FetchEntry, Source
from tokmill.corpus.sources.urls import without_secrets
from tokmill.corpus.take import Part, read_source
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.paths import STORE, inputs_folder
from tokmill.pipeline.script import run_stage
from tokmill.pipeline.under_dvc import check_pin

__all__ = ["FetchEntry", "Params", "fetch", "output", "pinned_commits", "run_stage"]


NOTHING = Fetched(dropped={"rejected": 0, "unsampled": 0})


def recorded(sources: list[Source]) -> Json:
    """The settings for a manifest. A local path differs between machines, and is private."""
    return {"sources": [source.plain("path") for source in sources]}


def fetch(sources: list[Source], out: Output, commit_of: CommitOf) -> str:
    around, located = Surroundings(inputs_folder(), STORE / "hashes", commit_of), []
    for index, source in enumerate(sources):
        with in_params(f"corpora.{out.name}.sources[{index}]"):
            located.append(found := locate(source, around))
        _check_pin(source, found, out.name, index)
    shards: list[ShardEntry] = []
    read: dict[str, list[Fetched]] = {source.label: [] for source in sources}
    for source, (files, _) in zip(sources, located, strict=True):
        for part in read_source(source, files, out.work):
            read[source.label].append(part.saved.result.counts)
            _place_shards(part, source.label, shards, out)
            _gather_rejects(part, source.label, out.folder)

    by_source = {label: total(Fetched, [NOTHING, *parts]) for label, parts in read.items()}
    whole = total(Fetched, by_source.values())
    if not whole.kept:
        raise TokmillError(f"corpora.{out.name}: {_why_empty(whole, out.folder)}")
    out.warn(
        *(f"source {name} gave no documents" for name in by_source if not by_source[name].kept)
    )
    if rejected := whole.dropped["rejected"]:
        out.warn(f"{plural(rejected, 'broken record')} set aside in {REJECTS}")
    figures = RawFigures(**asdict(whole), by_source=by_source, shards=shards)
    out.describe(recorded(sources), figures, sources=[each.provenance for each in located])
    notes = whole.dropped | {"repaired": whole.repaired}
    return (
        f"{out.label}: {plural(whole.kept, 'document')} ({size(whole.bytes)}) from "
        f"{plural(sum(len(each.files) for each in located), 'file')} in "
        f"{plural(len(shards), 'shard')}"
        + "".join(f", {count:,} {what}" for what, count in notes.items() if count)
        + out.reuse(read_piece)
    )


def _check_pin(source: Source, found: Located, corpus: str, index: int) -> None:
    def what() -> object:
        """The pin has one hash for all files, so we name the one that changed last."""
        local = [file for file in found.files if file.kind == "local"]
        newest = max(local, key=lambda file: Path(file.address).stat().st_ctime_ns, default=None)
        shown = without_secrets(source.path or "")
        return f"{shown}, whose newest file is {newest}" if len(local) > 1 else newest or shown

    check_pin(what, found.provenance.hash, lambda pins: pins["corpora"][corpus][index]["hash"])


def _place_shards(part: Part, source: str, shards: list[ShardEntry], out: Output) -> None:
    for name, amount in part.saved.result.shards.items():
        file, before = f"part-{len(shards):05d}.parquet", part.lines_before or None
        out.place(part.saved, name, file)
        shards.append(ShardEntry(**asdict(amount), file=file, source=source, lines_before=before))


def _gather_rejects(part: Part, source: str, folder: Path) -> None:
    if not part.saved.files[REJECTS].size:
        return
    with (part.saved.folder / REJECTS).open("rb") as ours, (folder / REJECTS).open("ab") as rejects:
        for record in map(json.loads, ours):
            record = {"source": source, **record, "line": record["line"] + part.lines_before}
            rejects.write(json.dumps(record).encode() + b"\n")


def _why_empty(whole: Fetched, folder: Path) -> str:
    if whole.dropped["unsampled"]:
        return f"sample keeps none of the {plural(whole.read, 'row')}; raise it"
    if whole.dropped["rejected"]:
        with (folder / REJECTS).open("rb") as rejects:
            first = json.loads(rejects.readline())
        return f"every record is broken, as at {first['file']}:{first['line']}: {first['reason']}"
    return "the corpus is empty: its files hold no documents; check the sources"
