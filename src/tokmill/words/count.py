"""count: how often each word occurs in a corpus's training documents.

Each shard is counted on its own and saved; the totals are then added up by hash bucket. Weights
and `min_count` apply only to that second step, so changing them rereads no text.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from tokmill.core import machine
from tokmill.core.arrays import numbers, strings
from tokmill.core.console import plural, say, size
from tokmill.core.errors import TokmillError, suggest
from tokmill.core.files import digest
from tokmill.core.manifest import Artifact, Json, write_manifest
from tokmill.core.stage import Output
from tokmill.core.work import Job
from tokmill.corpus.shards import Shard, content_draw, open_writer, shards_of
from tokmill.corpus.sources import Separator
from tokmill.words import presets
from tokmill.words.counts import SCHEMA
from tokmill.words.pipeline import Pipeline, byte_level, sequence
from tokmill.words.runs import BUCKETS, Counted, Run, add_up, by_bucket, over_budget, write_run
from tokmill.words.settings import Regex, Words
from tokmill.words.spans import column_batches
from tokmill.words.splitter import (
    check_words,
    fast_splitter,
    library_splitter,
    slow_notice,
    why_slow,
)
from tokmill.words.table import WordCounter

NORMALIZERS = {"lowercase": "Lowercase", "strip_accents": "StripAccents"}
DEFAULTS = {
    "bpe": Pipeline(None, sequence([*presets.PRESETS["o200k"], byte_level()], "pretokenizers")),
    "wordpiece": Pipeline(None, presets.PRESETS["bert"][0]),
}
TEXT_PER_FILE = 500_000_000
GROUPS_PER_FILE = 8
# The manifest says what each of these would leave, so that training can name one that fits.
MIN_COUNTS = (1, 2, 3, 5, 10, 20, 50, 100, 1000, 10_000)


def pipeline_for(words: Words, default: Pipeline) -> Pipeline:
    """The settings as parts of a tokenizer; what they leave out comes from `default`."""
    normalizer, pre_tokenizer = default
    if words.normalize is not None:
        steps = [{"type": NORMALIZERS.get(name, name.upper())} for name in words.normalize]
        normalizer = sequence(steps, "normalizers")
    if words.split == ["gpt2"] and default.is_byte_level:
        pre_tokenizer = byte_level(use_regex=True)  # the form that other runtimes recognise
    elif words.split is not None:
        splits = [each for step in words.split for each in _described(step)]
        pre_tokenizer = sequence(splits + [byte_level()] * default.is_byte_level, "pretokenizers")
    return Pipeline(normalizer, pre_tokenizer)


def _described(step: str | Regex | Separator) -> list[Json]:
    if isinstance(step, str):
        return presets.PRESETS[step]
    return [
        presets.isolate(step.regex) if isinstance(step, Regex) else presets.remove(step.separator)
    ]


def count(corpus: Artifact, words: Words, default: Pipeline, out: Output) -> str:
    pipeline = pipeline_for(words, default)
    for name in sorted(words.weights.keys() - corpus.manifest["by_source"].keys()):
        hint = suggest(name, corpus.manifest["by_source"])
        raise TokmillError(f"{out.label}: weights: {corpus.label} has no source {name}; {hint}")
    shards = [each for each in shards_of(corpus, "train") if words.weights.get(each.source, 1)]
    available = sum(shard.size for shard in shards)
    share = words.sample / max(1, available) if isinstance(words.sample, int) else words.sample
    share = min(share or 1.0, 1.0)
    if reason := why_slow(pipeline):
        say(slow_notice(out.label, reason))
    jobs = [
        Job((shard.hash, pipeline, share), (shard, pipeline, share, bool(reason)))
        for shard in shards
    ]
    counted = out.work.run(count_shard, jobs, holds_gil=bool(reason))

    weights = [words.weights.get(shard.source, 1) for shard in shards]
    runs = [
        Run(saved.folder / str(index), weight)
        for saved, weight in zip(counted, weights, strict=True)
        for index in range(saved.result["runs"])
    ]
    read = sum(saved.result["bytes"] for saved in counted)
    files = 1 if read < 20_000_000 else 2 << (read // (2 * TEXT_PER_FILE)).bit_length()
    files = min(files, BUCKETS // GROUPS_PER_FILE)
    content = digest([saved.folder.name for saved in counted], weights, words.min_count)
    parts = [range(BUCKETS * n // files, BUCKETS * (n + 1) // files) for n in range(files)]
    jobs = [Job((content, part.start, part.stop), (runs, part, words.min_count)) for part in parts]
    total, known = Counter[str](), {}
    left = np.zeros((len(MIN_COUNTS), 2), np.int64)
    for index, saved in enumerate(out.work.run(add_counts, jobs)):
        file = f"words-{index:05d}.parquet"
        known[file] = saved.place("words.parquet", out.folder / file)
        total.update(saved.result["total"])
        left += saved.result["left"]
    if not total["distinct"]:
        causes = [
            name for name in ("sample", "weights", "min_count") if name in words.model_fields_set
        ]
        raise TokmillError(
            f"{out.label}: no words are left to count; check {' and '.join(causes) or 'split'}"
        )
    figures = {
        **pipeline._asdict(),
        **total,
        "documents": sum(saved.result["documents"] for saved in counted),
        "bytes": read,
        "by_min_count": [
            {"min_count": least, "distinct": distinct, "bytes": length}
            for least, (distinct, length) in zip(MIN_COUNTS, left.tolist(), strict=True)
        ],
    }
    write_manifest(out.folder, out.label, words.plain(), figures, inputs=[corpus], known=known)
    rare = f"; left out {total['rare_distinct']:,} rare ones" if total["rare_distinct"] else ""
    return (
        f"{out.label}: {plural(total['words'], 'word')} in {size(read)}, "
        f"{total['distinct']:,} distinct{rare}{out.work.reuse(count_shard)}"
    )


def count_shard(folder: Path, shard: Shard, pipeline: Pipeline, share: float, slow: bool) -> Json:
    library = library_splitter(pipeline)
    split = library if slow else fast_splitter(pipeline)
    budget = machine.memory_per_worker()
    counter, runs, documents, length = WordCounter(), 0, 0, 0
    checked = slow
    for table in shard.groups():
        for batch in column_batches(table["text"]):
            if share < 1:
                draws = np.array([content_draw(text, "words") for text in batch.to_bytes()])
                batch = batch.select(draws < share)
            if batch.size and not checked:
                check_words(split, library, batch, shard.path.name)
                checked = True
            counter.add(split(batch).spans)
            documents += batch.size
            length += int((batch.ends - batch.starts).sum())
            if over_budget(counter, budget):
                write_run(folder / str(runs), counter)
                counter, runs = WordCounter(), runs + 1
    write_run(folder / str(runs), counter)
    return {"runs": runs + 1, "documents": documents, "bytes": length}


def add_counts(folder: Path, runs: Sequence[Run], buckets: range, min_count: int) -> Json:
    """Write the totals of some buckets, as a fixed number of row groups."""
    total = Counter(words=0, distinct=0, rare_words=0, rare_distinct=0)
    left = np.zeros((len(MIN_COUNTS), 2), np.int64)
    budget, step = machine.memory_per_worker(), len(buckets) // GROUPS_PER_FILE

    def totals(part: range) -> Iterator[Counted]:
        if (counter := add_up(runs, part, budget)) is None:
            yield from totals(part[: len(part) // 2])
            yield from totals(part[len(part) // 2 :])
            return
        rare = counter.counts[counter.counts < min_count]
        total.update(rare_words=int(rare.sum()), rare_distinct=len(rare))
        yield by_bucket(counter, min_count)[0]

    with open_writer(folder / "words.parquet", SCHEMA) as writer:
        for start in range(0, len(buckets), step):
            found = list(totals(buckets[start : start + step]))
            counts = np.concatenate([each.counts for each in found])
            lengths = np.concatenate([np.diff(each.offsets) for each in found])
            if len(counts):
                column = pa.concat_arrays([strings(each.text, each.offsets) for each in found])
                table = pa.Table.from_arrays([column, numbers(counts)], schema=SCHEMA)
                writer.write_table(table, row_group_size=len(table))
            total.update(words=int(counts.sum()), distinct=len(counts))
            for row, least in enumerate(MIN_COUNTS):
                counts, lengths = counts[counts >= least], lengths[counts >= least]
                left[row] += len(counts), lengths.sum()
    return {"total": dict(total), "left": left.tolist()}
