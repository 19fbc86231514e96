"""clean: repair, filter and de-duplicate raw shards, and hold some documents out."""

import json
from pathlib import Path
from typing import Any

from pydantic import Field

from tokmill.core.errors import TokmillError
from tokmill.core.files import write_text
from tokmill.core.manifest import open_artifact
from tokmill.core.phrases import plural, size
from tokmill.core.records import to_json, total
from tokmill.core.settings import Settings
from tokmill.corpus.cleaning import (
    CleanShard,
    account,
    clean_shards,
    corpus_columns,
    first_examples,
)
from tokmill.corpus.columns import Kind
from tokmill.corpus.judge import Clean
from tokmill.corpus.shards import (
    EXAMPLES_FILE,
    SPLITS,
    Amount,
    CleanFigures,
    RawFigures,
    ShardEntry,
    shards_of,
)
from tokmill.corpus.sift import write_rows
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage

__all__ = ["CleanEntry", "Params", "clean", "output", "run_stage"]


class CleanEntry(Settings):
    """A corpus, as far as clean reads it."""

    sources: Any
    clean: Clean = Field(default_factory=Clean)


def clean(raw_folder: Path, settings: Clean, out: Output) -> str:
    raw = open_artifact(raw_folder, RawFigures)
    parts = shards_of(raw, "part")
    settings = settings.settled(any(each.is_heldout for each in parts))
    with in_params(f"corpora.{out.name}.clean"):
        shards = clean_shards(parts, settings, out.work)
    whole = account(raw.figures, shards)
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in whole.dropped.items() if count)
    if not (whole.train.bytes or whole.train.conversations):
        cause = (
            "holdout took all that is left"
            if whole.heldout.bytes
            else f"dropped {dropped or 'none'}"
        )
        raise TokmillError(
            f"{out.label}: the corpus is empty: no text is left to train on ({cause}); "
            "check the sources, or loosen the clean settings"
        )
    by_source = {
        label: account(fetched, shards, label) for label, fetched in raw.figures.by_source.items()
    }
    kept = corpus_columns(parts).kept
    for name in kept:
        if kept[name] == "json" and any(
            each.columns.get(name) not in (None, "null", "json") for each in parts
        ):
            out.warn(
                f"the kept column {name} has values of several types, so each is stored as JSON"
            )
    listed = [entry for split in SPLITS for entry in _place_split(shards, split, kept, out)]
    lines = (json.dumps(to_json(each), ensure_ascii=False) for each in first_examples(shards))
    write_text(out.folder / EXAMPLES_FILE, "".join(f"{line}\n" for line in lines))
    out.describe(
        settings.plain(), CleanFigures(**vars(whole), by_source=by_source, shards=listed), [raw]
    )
    return (
        f"{out.label}: kept {whole.kept:,} of {plural(whole.read, 'document')} "
        f"({size(whole.train.bytes)} to train on, {size(whole.heldout.bytes)} held out)"
        f"{f'; dropped {dropped}' if dropped else ''}{out.reuse(write_rows)}"
    )


def _place_split(
    shards: list[CleanShard], split: str, kept: dict[str, Kind], out: Output
) -> list[ShardEntry]:
    entries: list[ShardEntry] = []
    for raw, _, written in shards:
        if labels := written.result.splits.get(split):
            file = f"{split}-{len(entries):05d}.parquet"
            out.place(written, f"{split}.parquet", file)
            entries.append(
                ShardEntry(
                    **vars(total(Amount, labels.values())),
                    labels=labels if raw.labels else None,
                    columns=kept or None,
                    file=file,
                    source=raw.source,
                )
            )
    return entries
