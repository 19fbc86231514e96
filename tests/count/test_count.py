from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import RAW, jsonl, odd_texts, real_texts

from tokmill.core.errors import TokmillError
from tokmill.split import splitter


def counts(mill, name="m"):
    tables = [
        pq.read_table(file).to_pydict()
        for file in sorted((mill / "data/counts" / name).glob("*.parquet"))
    ]
    return {
        word: count
        for each in tables
        for word, count in zip(each["word"], each["count"], strict=True)
    }


def count(mill, **words):
    mill.set(
        bpe={
            "m": {"words": {"corpus": "c", "split": {"separator": " "}} | words, "vocab_size": 300}
        }
    )
    mill.stage("count", "m")
    return counts(mill)


def expected(texts):
    return Counter(word for text in texts for word in text.split(" ") if word)


def test_counts_are_those_of_a_counter(mill):
    texts = real_texts() + odd_texts(0, 3000)
    mill.corpus(texts, shard_size="100KB").build()
    assert count(mill) == expected(texts)
    assert mill.manifest("counts/m")["words"] == expected(texts).total()


@pytest.mark.parametrize(
    "env",
    [{"TOKMILL_WORKERS": "2"}, {"TOKMILL_MEMORY": "100KB"}, {"TOKMILL_ENGINE": "library"}],
    ids=str,
)
def test_workers_memory_and_engine_do_not_change_the_bytes(mill, monkeypatch, env):
    mill.corpus(real_texts() + odd_texts(1, 2000), shard_size="700KB").build()
    count(mill, split="o200k", normalize=["nfkc"])
    before = mill.hashes()
    mill.forget()
    for key, value in env.items():
        monkeypatch.setenv(key, value)
    mill.build("corpora")
    count(mill, split="o200k", normalize=["nfkc"])
    assert mill.hashes() == before
    runs = (mill / ".tokmill/work/count_shard").glob("*/runs.arrow")
    assert any(pa.ipc.open_file(each).num_record_batches > 1 for each in runs) == (
        "TOKMILL_MEMORY" in env
    )


def test_a_weight_counts_a_source_as_if_it_were_repeated(mill):
    one, two = real_texts()[:20], real_texts()[20:40]
    mill.write("one.jsonl", jsonl(one))
    mill.write("two.jsonl", jsonl(two))
    mill.set(
        corpora={"c": {"sources": [{"path": "one.jsonl"}, {"path": "two.jsonl"}], "clean": RAW}}
    ).build()
    assert count(mill, weights={"two": 3}) == expected(one + two * 3)
    assert count(mill, weights={"one": 0}) == expected(two)
    assert count(mill, min_count=3) == {
        word: n for word, n in expected(one + two).items() if n >= 3
    }
    manifest = mill.manifest("counts/m")
    assert manifest["words"] + manifest["rare_words"] == expected(one + two).total()


def test_a_sample_is_drawn_by_content_not_by_place(mill):
    texts = [f"word{n:04d}" for n in range(4000)]
    mill.corpus(texts).build()
    drawn = count(mill, sample="8KB")
    assert 850 < len(drawn) < 1150
    mill.corpus(texts[::-1], shard_size="10KB").build("corpora")
    assert count(mill, sample="25%") == drawn


def test_a_pattern_outside_the_subset_runs_through_the_library_and_says_so(mill, capsys):
    mill.corpus(["xaby ab"]).build()
    assert count(mill, split={"regex": "(?<=a)b"}) == {"xa": 1, "b": 2, "y a": 1}
    assert "tokenizers library" in capsys.readouterr().out


def test_the_safety_net_stops_a_scanner_that_is_wrong(mill, monkeypatch):
    mill.corpus(["one two"]).build()
    monkeypatch.setattr(splitter, "_steps", lambda *described: [])
    with pytest.raises(TokmillError, match="different words"):
        count(mill)
