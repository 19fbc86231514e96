"""A mixture has its shares in every prefix, counted from the ids that are written."""

import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest
from helpers import EOS, RAW, jsonl
from lettered import LETTERS, MIX, chunked, lettered, letters, records, segments, tokens_of

import tokmill
from tokmill.chunks import order as ordering
from tokmill.core.errors import TokmillError
from tokmill.core.files import digest


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return lettered(tmp_path_factory.mktemp("lettered"))


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"packing": "best_fit", "format": "parquet"},
        {"packing": "none", "format": "megatron"},
        {"packing": "windows", "stride": 0, "separator": "eos"},
        {"format": "llmc", "shard_size": "200kB", "tokens": "900k", "max_repeats": 5},
    ],
    ids=str,
)
def test_the_whole_and_its_first_tenth_have_the_shares(built, settings, seed, monkeypatch):
    monkeypatch.setattr(ordering, "RANGE_BYTES", 150_000)
    chunked(built, mix=MIX, shuffle=seed, **settings)
    text = letters(built)
    for part in (text, text[: len(text) // 10]):
        shares = [sum(map(part.count, each)) / len(part) for each in ("a", "b", "cd")]
        assert shares == pytest.approx([0.5, 0.3, 0.2], abs=0.01)
    by_source = built.manifest("chunks/k")["train"]["by_source"]
    assert {label: each["tokens"] for label, each in by_source.items()} == {
        label: text.count(letter) for label, letter in LETTERS.items()
    }
    assert built.manifest("chunks/k")["train"]["tokens"] == len(text)


def test_without_tokens_the_scarcest_source_is_used_once_and_the_others_by_lot(built):
    line = chunked(built, mix=MIX)
    budget, train = int(tokens_of("code") / 0.3), built.manifest("chunks/k")["train"]
    assert 0.999 * budget < train["tokens"] <= budget
    assert train["by_source"]["code"]["passes"] == pytest.approx(1, abs=0.001)
    assert re.search(rf"en +[\d,]+ +{train['by_source']['en']['tokens']:,} +50.0% +0.6", line)
    numbers = segments(built)["document"][segments(built)["start"] == 0]
    english = numbers[numbers < 3000]
    assert len(set(numbers)) == len(numbers) and (np.diff(english) > 0).all()
    assert np.bincount(english // 300).min() > 150


def test_repeats_are_whole_passes_and_held_out_text_is_never_repeated(built):
    chunked(
        built,
        mix={"fr": "100%", "*": "0%"},
        tokens=int(2.5 * tokens_of("fr")),
        max_repeats=3,
        shuffle=1,
    )
    times = Counter(segments(built)["document"][segments(built)["start"] == 0].tolist())
    assert len(times) == 600 and set(times.values()) == {2, 3}
    manifest = built.manifest("chunks/k")
    assert manifest["train"]["by_source"]["fr"]["passes"] == pytest.approx(2.5, abs=0.01)
    assert (manifest["heldout"]["documents"], manifest["heldout"]["tokens"]) == (2, 7)


def test_a_mix_that_cannot_be_met_names_the_source_and_both_remedies_work(built):
    with pytest.raises(TokmillError, match="code is short") as caught:
        chunked(built, mix=MIX, tokens="1M")
    most, repeats = map(int, re.findall(r"(?:set tokens|max_repeats): (\d+)", str(caught.value)))
    chunked(built, mix=MIX, tokens=most)
    chunked(built, mix=MIX, tokens="1M", max_repeats=repeats)
    for settings in ({"tokens": most + 1}, {"tokens": "1M", "max_repeats": repeats - 1}):
        with pytest.raises(TokmillError, match="is short"):
            chunked(built, mix=MIX, **settings)


def test_a_new_mix_reuses_the_ids_and_every_chunk_gives_its_sources(built, capsys):
    assert re.search(rf"en +3,000 +{tokens_of('en'):,} ", chunked(built))
    portion = {"documents": 900, "tokens": tokens_of("de"), "passes": 1.0}
    assert built.manifest("chunks/k")["train"]["by_source"]["de"] == portion
    assert re.search(r"reused (\d+) of \1 shards", chunked(built, mix={"en": 0.25, "de": 0.75}))
    assert "mix leaves out code, fr" in capsys.readouterr().err
    built.set(publish={"p": {"artifact": "chunks/k", "repo": "me/k"}}).stage("publish", "p")
    assert (
        f"| `de` | {tokens_of('de'):,} | 1.00 |" in (built / "data/release/p/README.md").read_text()
    )


def test_trace_finds_each_document_of_a_mixed_row(built):
    chunked(built, mix=MIX, shuffle=0)
    row = tokmill.open_chunks(built / "data/chunks/k")[5]
    found = re.findall(
        r"tokens (\d+):\d+  (\w+)  (\S+):(\d+)", built.tokmill("trace", "chunks/k", "--row", "5")
    )
    assert len({label for _, label, _, _ in found}) > 1
    for start, label, file, line in found[1:]:
        record = json.loads((built / file).read_text().splitlines()[int(line) - 1])
        assert (
            record["lang"] == label
            and built.library().id_to_token(row[int(start)]) == LETTERS[label]
        )


def test_the_bytes_are_the_same_on_any_number_of_workers(built, monkeypatch):
    hashes = []
    for workers in ("1", "4"):
        monkeypatch.setenv("TOKMILL_WORKERS", workers)
        shutil.rmtree(built / ".tokmill")
        chunked(built, mix=MIX, shuffle=0)
        hashes.append(built.hashes("chunks/k"))
    assert hashes[0] == hashes[1]


def test_conversations_keep_their_masks_in_a_mix(mill):
    def talk(n):
        return {
            "messages": [
                {"role": "user", "content": f"q{n}"},
                {"role": "assistant", "content": "yes"},
            ]
            * 2
        }

    mill.write("talks.jsonl", jsonl(map(talk, range(300))))
    mill.write("en.jsonl", jsonl(records("en")))
    mill.set(
        corpora={"c": {"sources": [{"path": "talks.jsonl"}, {"path": "en.jsonl"}], "clean": RAW}}
    )
    mill.bpe(size=259, special_tokens=[EOS, "<|im_start|>", "<|im_end|>"])
    mill.set(tokenizers={"m": {"model": "m", "eos_token": EOS, "chat_template": "chatml"}}).build()
    chunked(mill, mix={"talks": "60%", "en": "40%"}, turns="each", packing="best_fit", shuffle=0)
    train = mill.manifest("chunks/k")["train"]
    assert train["by_source"]["talks"]["tokens"] / train["tokens"] == pytest.approx(0.6, abs=0.01)
    rows = tokmill.open_chunks(mill / "data/chunks/k", labels=True)
    learned = "".join(
        mill.library().decode([each for each in row["labels"] if each >= 0]) for row in rows
    )
    assert learned.count("yes") == 600 and "q" not in learned


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"mix": {"en": "50%", "code": "30%"}}, "add up to 80.0%"),
        ({"mix": {"en": "50%", "cod": "50%"}}, "did you mean code"),
        ({"mix": {"held": "100%"}}, "no training document has the label held"),
        ({"mix": dict.fromkeys([*LETTERS, "*"], "20%")}, "no other source is left"),
        ({"mix": MIX, "format": "text"}, "holds ids"),
        ({"tokens": "10GB"}, "expected a count"),
        ({"max_repeats": 2}, "belongs to mix or tokens"),
        ({"tokens": 1}, "no document fits"),
    ],
)
def test_settings_that_cannot_work_are_refused(built, settings, told):
    with pytest.raises(TokmillError, match=told):
        chunked(built, **settings)


def test_a_source_with_one_document_in_each_shard_is_spread_over_a_shuffled_mix(mill, monkeypatch):
    monkeypatch.setattr(ordering, "RANGE_BYTES", 8000)
    mill.write("en.jsonl", jsonl(["a" * 199] * 60))
    mill.write("code.jsonl", jsonl(["b" * 9] * 1200))
    sources = [{"path": "en.jsonl", "shard_size": 100}, {"path": "code.jsonl"}]
    mill.set(corpora={"c": {"sources": sources, "clean": RAW}}).bpe(size=257).build()
    chunked(mill, mix={"en": "50%", "code": "50%"}, shuffle=1)
    assert letters(mill)[:6000].count("a") == pytest.approx(3000, abs=300)


@pytest.mark.parametrize(
    ("settings", "released"),
    [
        ({"shuffle": 1, "shard_size": "100kB"}, "720de480"),
        ({"shuffle": 1, "packing": "best_fit", "shard_size": "100kB"}, "303ce816"),
        ({"mix": MIX}, "ab055d66"),
        (
            {"mix": MIX, "shuffle": 7, "tokens": "900k", "max_repeats": 5, "packing": "best_fit"},
            "eff13196",
        ),
    ],
)
@pytest.mark.parametrize("memory", ["2MB", "1GB"])
def test_settings_keep_the_rows_that_release_0_2_gave(
    built, monkeypatch, settings, released, memory
):
    """The hashes are from that release. With little memory, the order takes several rounds."""
    monkeypatch.setattr(ordering, "RANGE_BYTES", 150_000)
    monkeypatch.setenv("TOKMILL_MEMORY", memory)
    chunked(built, **settings)
    rows = tokmill.open_chunks(built / "data/chunks/k")
    assert digest([each.tolist() for each in rows])[:8] == released


def test_the_closing_line_lists_every_source(mill):
    mill.corpus([{"text": "a" * n, "n": f"s{n}"} for n in range(1, 9)], source_field="n").bpe(
        size=257
    )
    mill.build()
    lines = chunked(mill, tokens=44).splitlines()[1:]
    assert lines[0].split() == ["source", "documents", "tokens", "share", "passes"]
    assert lines[1].split() == ["s8", "1", "9", "20.5%", "1.00"] and len(lines) == 9
