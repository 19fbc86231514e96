"""clean: repair, filter and de-duplicate raw shards, and set some documents aside.

Three steps, each saved per shard: judge the rows, find duplicates among those that stay, write.
"""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from tokmill.core.arrays import Array, flags, string_column, strings, view_strings
from tokmill.core.console import plural, size
from tokmill.core.errors import TokmillError
from tokmill.core.files import write_text
from tokmill.core.manifest import Artifact, Json, write_manifest
from tokmill.core.stage import Output
from tokmill.core.work import Job, Saved
from tokmill.corpus import dedup
from tokmill.corpus.judge import EXAMPLE_CHARS, EXAMPLES, HELD_OUT, REPAIRED, VERDICTS, judge_rows
from tokmill.corpus.rules import REASONS, Clean, repairs
from tokmill.corpus.shards import CONVERSATION, EXAMPLES_FILE, SPLITS, Shard, open_writer, shards_of

MANY_ROWS = 500_000  # Python takes longer over these than processes take to start


def clean(raw: Artifact, settings: Clean, out: Output) -> str:
    shards = shards_of(raw, "part")
    rules = settings.plain("dedup")
    in_python = repairs(settings) or settings.drop_regex or settings.min_letter_ratio
    judged = out.work.run(
        judge_rows,
        [Job((shard.hash, rules), (shard, settings)) for shard in shards],
        holds_gil=bool(in_python) or raw.manifest["kept"] > MANY_ROWS,
    )
    partitions = dedup.partitions(judged, out.work) if settings.dedup else []
    conversations = any(shard.conversations for shard in shards)
    jobs = []
    for index, (shard, verdicts) in enumerate(zip(shards, judged, strict=True)):
        duplicates = xxhash.xxh3_128_hexdigest(dedup.duplicate_rows(partitions, index).tobytes())
        decisions = verdicts.files[VERDICTS], verdicts.files[REPAIRED], duplicates
        key = shard.hash, shard.source, decisions, conversations
        jobs.append(Job(key, (shard, verdicts.folder, partitions, index, conversations)))
    written = out.work.run(write_rows, jobs)

    listed, known = [], {}
    for split in SPLITS:
        having = [pair for pair in zip(shards, written, strict=True) if split in pair[1].result]
        for index, (shard, saved) in enumerate(having):
            file = f"{split}-{index:05d}.parquet"
            known[file] = saved.place(f"{split}.parquet", out.folder / file)
            listed.append(saved.result[split] | {"file": file, "source": shard.source})
    fetched, results = raw.manifest["by_source"], list(zip(shards, judged, written, strict=True))
    by_source = {
        label: _figures([counts], [each for each in results if each[0].source == label])
        for label, counts in fetched.items()
    }
    total = _figures(list(fetched.values()), results)
    dropped = ", ".join(
        f"{count:,} {reason}" for reason, count in total["dropped"].items() if count
    )
    if not total["train"]["bytes"]:
        cause = (
            "holdout took all that is left"
            if total["heldout"]["bytes"]
            else f"dropped {dropped or 'none'}"
        )
        raise TokmillError(
            f"{out.label}: the corpus is empty: no text is left to train on ({cause}); "
            "check the sources, or loosen the clean settings"
        )
    _write_examples(out.folder, shards, judged, written)
    figures = total | {"by_source": by_source, "shards": listed}
    write_manifest(out.folder, out.label, settings.plain(), figures, inputs=[raw], known=known)
    return (
        f"{out.label}: kept {total['kept']:,} of {plural(total['read'], 'document')} "
        f"({size(total['train']['bytes'])} to train on, {size(total['heldout']['bytes'])} held out)"
        f"{f'; dropped {dropped}' if dropped else ''}{out.work.reuse(write_rows)}"
    )


def _figures(fetched: list[Json], shards: list[tuple[Shard, Saved, Saved]]) -> Json:
    """Counts from the files on, so that read = kept + dropped."""
    dropped, repaired = Counter[str](), Counter[str]()
    sides = {split: Counter(documents=0, bytes=0, conversations=0) for split in SPLITS}
    for source in fetched:
        dropped.update(source["dropped"])
        repaired.update(half_characters=source["repaired"])
    dropped.update(dict.fromkeys(REASONS[1:], 0))
    for _, judged, written in shards:
        repaired.update(judged.result["repaired"])
        dropped.update(written.result["dropped"])
        for split, side in sides.items():
            side.update(written.result.get(split, {}))
    return {
        "read": sum(source["read"] for source in fetched),
        "kept": sum(side["documents"] for side in sides.values()),
        "dropped": dict(sorted(dropped.items())),
        "repaired": dict(repaired),
        **{split: dict(side) for split, side in sides.items()},
    }


def _write_examples(folder: Path, shards: list[Shard], *passes: list[Saved]) -> None:
    seen: Counter[tuple[str, str]] = Counter()
    lines = []
    for results in passes:
        for shard, saved in zip(shards, results, strict=True):
            for example in saved.result["examples"]:
                seen[shard.source, example["reason"]] += 1
                if seen[shard.source, example["reason"]] <= EXAMPLES:
                    lines.append(
                        json.dumps({"source": shard.source, **example}, ensure_ascii=False)
                    )
    write_text(folder / EXAMPLES_FILE, "".join(f"{line}\n" for line in lines))


def write_rows(
    folder: Path,
    shard: Shard,
    judged: Path,
    partitions: Sequence[Path],
    index: int,
    conversations: bool,
) -> Json:
    """Write the rows of one raw shard that stay. A split with no rows gets no file."""
    verdicts = np.fromfile(judged / VERDICTS, np.uint8)
    verdicts[dedup.duplicate_rows(partitions, index)] = REASONS.index("duplicate")
    reasons = verdicts & (HELD_OUT - 1)
    with (judged / REPAIRED).open("rb") as lines:
        changes = {row: columns for row, *columns in map(json.loads, lines)}
    shown = {
        row: name
        for code, name in enumerate(REASONS)
        for row in np.flatnonzero(reasons == code)[: EXAMPLES if code else 0].tolist()
    }
    counts = np.bincount(reasons, minlength=len(REASONS)).tolist()
    result: Json = {"dropped": dict(zip(REASONS[1:], counts[1:], strict=True)), "examples": []}
    with ExitStack() as stack:
        writers, start = {}, 0
        for raw in shard.groups(None):
            rows = range(start, start := start + len(raw))
            table = _clean_table(raw, rows, changes, shard.source, conversations)
            result["examples"] += [
                {"reason": name, "text": table["text"][row - rows.start].as_py()[:EXAMPLE_CHARS]}
                for row, name in shown.items()
                if row in rows
            ]
            for split, verdict in zip(SPLITS, (0, HELD_OUT), strict=True):
                if not (mask := verdicts[rows.start : rows.stop] == verdict).any():
                    continue
                if split not in writers:
                    writer = open_writer(folder / f"{split}.parquet", table.schema)
                    writers[split] = stack.enter_context(writer)
                    result[split] = Counter(documents=0, bytes=0, conversations=0)
                writers[split].write_table(table.filter(flags(mask)))
                result[split].update(
                    documents=int(mask.sum()), bytes=int(_lengths(table, "text")[mask].sum())
                )
                if conversations:
                    result[split]["conversations"] += int(
                        np.count_nonzero(_lengths(table, "messages")[mask])
                    )
    return result


def _lengths(table: pa.Table, column: str) -> Array:
    return np.diff(view_strings(table[column])[1])


def _clean_table(
    raw: pa.Table, rows: range, changes: dict[int, list[str]], source: str, conversations: bool
) -> pa.Table:
    """Raw rows with their repairs, and the columns that all shards of the corpus have."""

    def constant(value: bytes) -> pa.Array:
        return strings(value * len(raw), np.arange(len(raw) + 1) * len(value))

    columns = {"text": raw["text"], "source": constant(source.encode())}
    for name in CONVERSATION if conversations else ():
        columns[name] = raw[name] if name in raw.column_names else constant(b"")
    if changes:
        for place, name in enumerate(("text", "messages")[: 1 + conversations]):
            values = zip(rows, columns[name].to_pylist(), strict=True)
            columns[name] = string_column(
                [(changes[row][place] if row in changes else old).encode() for row, old in values]
            )
    return pa.Table.from_arrays(list(columns.values()), list(columns))
