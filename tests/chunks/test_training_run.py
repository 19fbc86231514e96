"""What a training run needs of its rows: batches, a fixed build, their origins, bits per byte."""

import math
import pickle
import re
from collections import Counter

import numpy as np
import pytest
from lettered import chunked, lettered

import tokmill
from tokmill.core.errors import TokmillError


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return lettered(tmp_path_factory.mktemp("lettered"))


def opened(mill, *arguments, **options):
    return tokmill.open_chunks(mill / "data/chunks/k", *arguments, **options)


@pytest.mark.parametrize("ranks", [1, 2, 3, 6])
@pytest.mark.parametrize("start", [0, 5, 600])
def test_the_whole_batches_are_the_same_for_any_number_of_ranks(built, ranks, start):
    chunked(built)
    rows = opened(built)
    samplers = [
        rows.batches(12, start=start, rank=n, world_size=ranks, drop_last=True)
        for n in range(ranks)
    ]
    whole = [np.concatenate(each).tolist() for each in zip(*samplers, strict=True)]
    assert whole == [[*range(at, at + 12)] for at in range(start, len(rows) - 11, 12)]
    assert all(len(each) == len([*each]) == len(whole) for each in samplers)
    assert {len(batch) for each in samplers for batch in each} == {12 // ranks}


def test_a_short_batch_is_told_of_or_kept_and_an_uneven_one_is_refused(built):
    chunked(built)
    count = len(rows := opened(built))
    with pytest.warns(UserWarning, match="the last 3 rows would not fill a batch of 8"):
        assert len(rows.batches(8, start=count - 11)) == 1
    kept = [
        [*rows.batches(8, start=count - 3, rank=n, world_size=4, drop_last=False)] for n in range(4)
    ]
    assert kept == [[[count - 3, count - 2]], [[count - 1]], [], []]
    assert not [*rows.batches(8, start=count)]
    for options, told in (
        ({"world_size": 3}, "3 ranks cannot share 8 rows"),
        ({"rank": 1}, "rank: "),
        ({"start": count + 1}, "it counts rows"),
    ):
        with pytest.raises(TokmillError, match=told):
            rows.batches(8, **options)


@pytest.mark.parametrize("kind", ["indexed", "npy", "parquet", "megatron"])
def test_after_a_rebuild_a_dataset_gives_its_old_rows_or_an_error(mill, kind):
    def build(letter):
        """Its files have the same names and sizes each time."""
        mill.corpus([letter * 63] * 4, shard_size=100).bpe(size=257).build()
        chunked(mill, format=kind, length=64, shard_size=128)

    build("a")
    rows, unread, saved = opened(mill), opened(mill), pickle.dumps(opened(mill))
    first, fingerprint = rows[0], rows.fingerprint
    build("b")
    assert rows[0].tolist() == first.tolist() != opened(mill)[0].tolist()
    for each in (unread, pickle.loads(saved)):
        with pytest.raises(TokmillError, match="rebuilt or removed since it was opened"):
            each[3]
    with pytest.raises(TokmillError, match="not the rows that had the fingerprint"):
        opened(mill, fingerprint=fingerprint)
    mill.forget()
    build("a")
    for each in (unread, pickle.loads(saved), opened(mill, fingerprint=fingerprint)):
        assert each[3].tolist() == first.tolist()


def test_the_fingerprint_tells_apart_whatever_gives_other_rows(built):
    found = []
    for settings in ({}, {"shuffle": 0}, {"length": 255}, {"phases": [{"tokens": 999}] * 2}):
        chunked(built, format="indexed", **settings)
        found.append(opened(built).fingerprint)
    found += [opened(built, phase=n).fingerprint for n in (0, 1)] + [
        opened(built, "heldout").fingerprint
    ]
    assert len(set(found)) == 7 and opened(built, labels=True).fingerprint == found[3]
    with pytest.raises(TokmillError, match="has the phases 0 to 1"):
        opened(built, phase=2)


@pytest.mark.parametrize("kind", ["indexed", "npy"])
def test_a_step_is_traced_to_its_sources_and_records(mill, kind):
    given = [
        {"text": "ab"[n % 2] * (n + 9), "s": "ab"[n % 2], "n": n, "file": "x"} for n in range(40)
    ]
    mill.corpus(given, source_field="s", keep_fields=["n", "file"]).bpe(size=257).build()
    chunked(mill, format=kind, length=32, shuffle=0)
    rows, tokens, lines = opened(mill), Counter(), set()
    for index in [*rows.batches(4, drop_last=True)][2]:
        for segment, found in zip(rows.row(index).segments, rows.trace(index), strict=True):
            n, label = int(segment["document"]), segment["source"]
            assert found == {
                "source": label,
                "file": "c.jsonl",
                "record": n + 1,
                "n": n,
                "kept_file": "x",
            }
            assert rows[index][segment["column"]] in (0, mill.library().token_to_id(label))
            tokens[label] += int(segment["length"])
            lines.add(str(n + 1))
    said = mill.tokmill("trace", "chunks/k", "--step", 2, "--batch-size", 4)
    assert set(re.findall(r"c\.jsonl:(\d+)", said)) == lines and "step 2: rows 8 to 11" in said
    assert rows.fingerprint in said
    assert all(
        re.search(rf"(?m)^  {label} +\d+ +{count} ", said) for label, count in tokens.items()
    )
    assert "steps up to 9" in mill.tokmill(
        "trace", "chunks/k", "--step", 10, "--batch-size", 4, ok=False
    )
    assert "go together" in mill.tokmill("trace", "chunks/k", "--step", 1, ok=False)


@pytest.mark.parametrize("size", [257, 600])
@pytest.mark.parametrize("kind", ["indexed", "npy"])
def test_bits_per_byte_are_by_source_and_the_same_for_any_tokenizer(mill, kind, size):
    """The model is one that spends 2 bits on each byte of English, and 3 on each of Russian."""
    texts = {"en": ["The mill turns all day."] * 9, "ru": ["Мельница"] * 9}
    mill.corpus([{"text": x, "s": k} for k, own in texts.items() for x in own], source_field="s")
    mill.bpe(size=size).build()
    chunked(mill, format=kind, length=50, shuffle=0)
    rows, widths = opened(mill), tokmill.load(mill / "data/tokenizers/m").token_bytes()
    bits = np.where(np.isin(np.arange(len(widths)), mill.library().encode("Мельница").ids), 3, 2)
    nats = np.where(widths, widths * bits * math.log(2), 99)  # the end token's does not count
    losses = [nats[row[1:]] for row in rows]
    found = rows.bits_per_byte(iter(losses))
    assert found.by_source == pytest.approx({"en": 2, "ru": 3}) and 2.3 < found.overall < 2.5
    assert sum(found.bytes.values()) == 9 * (23 + 16) - sum(widths[row[0]] for row in rows)
    assert rows.bits_per_byte(dict(enumerate(losses))) == found
    for wrong, told in (
        (losses[1:], "items for"),
        ([nats[row] for row in rows], "but the first"),
        ([-each for each in losses], "negate them"),
    ):
        with pytest.raises(TokmillError, match=told):
            rows.bits_per_byte(wrong)
