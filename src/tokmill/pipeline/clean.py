"""clean: repair, filter and de-duplicate raw shards, and hold some documents out."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from tokmill.clean.benchmarks import WORDS
from tokmill.clean.examples import first_examples
from tokmill.clean.filtering import Clean
from tokmill.clean.originals import ORIGINALS
from tokmill.clean.parallel import Gathered
from tokmill.clean.quality.advice import quality_warnings
from tokmill.clean.quality.scripts import Scripts
from tokmill.clean.repairs import regex_hash
from tokmill.clean.repeated_lines import line_warnings
from tokmill.clean.steps import CleanShard, account, clean_shards, corpus_columns
from tokmill.clean.verdicts import Example
from tokmill.clean.writing import write_rows
from tokmill.core.errors import TokmillError
from tokmill.core.files import write_text
from tokmill.core.phrases import plural, size, some
from tokmill.core.records import Json, to_json, total
from tokmill.core.settings import Settings
from tokmill.core.work.manifest import open_artifact
from tokmill.core.work.saved import Saved
from tokmill.documents.columns import Kind
from tokmill.documents.documents import Origin
from tokmill.documents.figures import (
    Amount,
    Cleaned,
    CleanFigures,
    Fetched,
    ParallelFigures,
    RawFigures,
    ShardEntry,
)
from tokmill.documents.shards import DROPPED, EXAMPLES_FILE, PARALLEL_FILES, SPLITS, shards_of
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.paths import check_pin, inputs_folder
from tokmill.pipeline.script import run_stage

__all__ = ["CleanEntry", "Params", "clean", "output", "run_stage"]

EXPLAINED = 3  # reasons, if nothing is left


class CleanEntry(Settings):
    """A corpus, as far as clean reads it."""

    sources: Any
    clean: Clean = Field(default_factory=Clean)


def recorded(settings: Clean) -> Json:
    """For manifests, which get published."""
    plain = settings.plain()
    for each in plain.get("replace", ()):
        if isinstance(each, dict):
            each["regex"] = f"withheld, hash {regex_hash(each['regex'])}"
    return plain


def clean(raw_folder: Path, settings: Clean, out: Output) -> str:
    raw = open_artifact(raw_folder, RawFigures)
    parts = shards_of(raw, "part")
    settings = settings.settled(any(each.is_heldout for each in parts))
    with in_params(f"corpora.{out.name}.clean"):
        if own := settings.filter_file(inputs_folder()):
            check_pin(lambda: own.path, own.hash, lambda pins: pins["filters"][out.name])
        cleaning = clean_shards(parts, settings, own, out.work)
    shards = cleaning.shards
    for name, count in cleaning.too_short.items():
        if count:
            out.warn(
                f"{plural(count, 'record')} of {name} can match nothing, with under {WORDS} "
                "words or only numbers; a list under field joins several fields into one record"
            )
    whole, by_source = account(raw.figures, shards), _by_source(raw.figures, shards)
    out.warn(*_warnings(settings, raw.figures, by_source, shards))
    examples, dropped = first_examples(cleaning), _of_drops(whole, [])
    if not (whole.train.bytes or whole.train.conversations):
        cause = (
            "holdout took all that is left"
            if whole.heldout.bytes
            else f"dropped {_of_drops(whole, examples) or 'none'}"
        )
        raise TokmillError(
            f"{out.label}: the corpus is empty: no text is left to train on ({cause}); "
            "check the sources, or loosen the clean settings"
        )
    if not (settings.holdout or settings.holdout_min):
        out.warn(*_unmatched_labels(by_source))
    kept = corpus_columns(parts).kept
    for name in kept:
        if kept[name] == "json" and any(
            each.columns.get(name) not in (None, "null", "json") for each in parts
        ):
            out.warn(
                f"the kept column {name} has values of several types, so each is stored as JSON"
            )
    listed = [entry for split in SPLITS for entry in _place_split(shards, split, kept, out)]
    lines = (json.dumps(to_json(each), ensure_ascii=False) for each in examples)
    write_text(out.folder / EXAMPLES_FILE, "".join(f"{line}\n" for line in lines))
    if cleaning.originals:
        (out.folder / ORIGINALS).write_bytes(cleaning.originals)
    figures = CleanFigures(
        **vars(whole),
        by_source=by_source,
        shards=listed,
        avoided=cleaning.avoided,
        parallel=_place_parallel(cleaning.parallel, by_source, out) if cleaning.parallel else None,
        dropped_files=_place_dropped(shards, out),
    )
    out.describe(recorded(settings), figures, [raw])
    if figures.avoided:
        quoting = (f"{count:,} quote {name}" for name, count in figures.avoided.items())
        dropped += f"; {some(quoting, 8)}"
    return (
        f"{out.label}: kept {whole.kept:,} of {plural(whole.read, 'document')} "
        f"({size(whole.train.bytes)} to train on, {size(whole.heldout.bytes)} held out)"
        f"{f'; dropped {dropped}' if dropped else ''}{_of_edits(whole)}"
        f"{_of_parallel(figures.parallel)}{out.reuse(write_rows)}"
    )


def _warnings(
    settings: Clean, raw: RawFigures, by_source: dict[str, Cleaned], shards: list[CleanShard]
) -> Iterator[str]:
    """Of settings that do not do what the user will have meant."""
    parts: dict[str, list[Scripts]] = {}
    for label, counts in (item for each in shards for item in each.first.scripts.items()):
        parts.setdefault(label, []).append(counts)
    scripts = {label: total(Scripts, each) for label, each in parts.items()}
    yield from line_warnings(settings, by_source, raw.by_source)
    yield from quality_warnings(settings, by_source, scripts, raw.by_source)
    # An empty list says that it is meant.
    for label in settings.left_alone if settings.repeated_lines and settings.skipped_labels else ():
        if label in raw.by_source and label not in settings.skipped_labels:
            yield (
                f"quality_by_source leaves {label} alone, but repeated_lines does not, and would "
                "break code; if it is code, add it to repeated_lines_skip"
            )
    for name in sorted({name for each in shards for name in each.first.unknown}):
        yield f"{settings.filter} sets document.{name}, which is not stored; only document.text is"


def _of_drops(whole: Cleaned, examples: list[Example]) -> str:
    """The largest reasons first. The first few have an example each, if there is any."""
    counts = Counter({k: v for k, v in whole.dropped.items() if v and k != "parallel"})
    told = []
    for place, (reason, count) in enumerate(counts.most_common()):
        told.append(f"{count:,} {reason}")
        if place < EXPLAINED and (one := next((x for x in examples if x.reason == reason), None)):
            evidence = f" ({' '.join(one.evidence.split())[:120]})" if one.evidence else ""
            told[-1] += f" such as {Origin(one.source, one.file, one.record)}{evidence}"
    return ", ".join(told)


def _of_edits(whole: Cleaned) -> str:
    removed = whole.bytes.removed if whole.bytes else {}
    told = (
        f"{whole.repaired[name]:,} {name} ({'-' if count > 0 else '+'}{size(abs(count))})"
        for name, count in removed.items()
    )
    return f"; changed: {', '.join(told)}" if removed else ""


def _unmatched_labels(by_source: dict[str, Cleaned]) -> Iterator[str]:
    """Where the held-out text goes by the training text's labels, as a frozen set does."""
    train = {label for label, each in by_source.items() if each.train.documents}
    heldout = {label for label, each in by_source.items() if each.heldout.documents}
    if train & heldout and (lacking := sorted(train - heldout)):
        yield (
            f"no held-out text has the label {some(lacking, 8)}; to validate on that too, set "
            "holdout_min, run make, and then tokmill freeze"
        )


def _place_parallel(
    parallel: Saved[Gathered], by_source: dict[str, Cleaned], out: Output
) -> ParallelFigures:
    (out.folder / "parallel").mkdir()
    for name in PARALLEL_FILES.values():
        out.place(parallel, name, name)
    figures, trained = parallel.result.figures, [k for k, v in by_source.items() if v.train.bytes]
    out.warn(*parallel.result.warnings)
    if lacking := [label for label in figures.labels if label not in trained]:
        out.warn(
            f"the parallel text has {some(lacking, 8)}, but no training text has that label (there "
            f"is {some(trained, 8)}); give a source that name, or list the languages under field"
        )
    return figures


def _of_parallel(figures: ParallelFigures | None) -> str:
    if not figures:
        return ""
    unused = {"incomplete": figures.incomplete, "second translations": figures.second_translations}
    left_out = " and ".join(f"{count:,} {what}" for what, count in unused.items() if count)
    return (
        f"; {plural(figures.steering + figures.report, 'parallel passage')} in "
        f"{len(figures.labels):,} languages{f', without {left_out}' if left_out else ''}"
    )


def _by_source(raw: RawFigures, shards: list[CleanShard]) -> dict[str, Cleaned]:
    """The labels that fetch knew, unless clean has given all their rows new ones; and those."""
    results = [each.written.result for each in shards]
    parts: list[Mapping[str, object]] = [each.dropped for each in results]
    parts += [labels for each in results for labels in each.splits.values()]
    seen = {label for part in parts for label in part}
    found = {
        label: account(raw.by_source.get(label, Fetched()), shards, label)
        for label in dict.fromkeys([*raw.by_source, *sorted(seen)])
    }
    return {
        label: each for label, each in found.items() if each.read or not raw.by_source[label].read
    }


def _place_dropped(shards: list[CleanShard], out: Output) -> dict[str, str]:
    files: dict[str, str] = {}
    for each in (one for one in shards if one.written.result.dropped):
        out.place(each.written, f"{DROPPED}.parquet", file := f"{DROPPED}-{len(files):05d}.parquet")
        files[file] = each.filtered.shard.source
    return files


def _place_split(
    shards: list[CleanShard], split: str, kept: dict[str, Kind], out: Output
) -> list[ShardEntry]:
    entries: list[ShardEntry] = []
    for filtered, _, written, *_ in shards:
        if labels := written.result.splits.get(split):
            file = f"{split}-{len(entries):05d}.parquet"
            out.place(written, f"{split}.parquet", file)
            entries.append(
                ShardEntry(
                    **vars(total(Amount, labels.values())),
                    labels=labels if filtered.shard.labels or filtered.labels_file else None,
                    columns=kept or None,
                    file=file,
                    source=filtered.shard.source,
                )
            )
    return entries
