import json
import random

import pytest
from helpers import RAW, jsonl, odd_text

from tokmill.core.errors import TokmillError


def examples(mill):
    return [
        json.loads(line)
        for line in (mill / "data/clean/c/examples.jsonl").read_bytes().splitlines()
    ]


@pytest.mark.parametrize("seed", range(12))
def test_rows_read_are_rows_kept_plus_rows_dropped_and_the_first_duplicate_stays(
    mill, monkeypatch, seed
):
    rng = random.Random(seed)
    monkeypatch.setenv("TOKMILL_MEMORY", rng.choice(["3KB", "1GB"]))
    pool = [odd_text(rng, 8) for _ in range(120)]
    rows = {name: rng.choices(pool, k=150) for name in "ab"}
    for name, texts in rows.items():
        mill.write(f"{name}.jsonl", jsonl(texts) + "{broken\n" * 2)
    clean = {"min_chars": rng.randint(0, 3), "max_chars": 9, "holdout": "20%"}
    if has_regex := seed == 0:  # it starts a process for each shard
        clean["drop_regex"] = "'"
    sources = [
        {"path": f"{name}.jsonl", "on_error": "skip", "shard_size": rng.choice([300, 10**6])}
        for name in rows
    ]
    mill.set(corpora={"c": {"sources": sources, "clean": clean}}).build()

    passing = [
        text
        for text in rows["a"] + rows["b"]
        if clean["min_chars"] <= len(text) <= 9 and not (has_regex and "'" in text)
    ]
    kept, train, heldout = list(dict.fromkeys(passing)), mill.texts(), mill.texts(split="heldout")
    assert train == [text for text in kept if text not in heldout] and heldout == [
        text for text in kept if text not in train
    ]
    manifest = mill.manifest("clean/c")
    assert (manifest["read"], manifest["kept"], manifest["dropped"]["duplicate"]) == (
        304,
        len(kept),
        len(passing) - len(kept),
    )
    for counts in (manifest, *manifest["by_source"].values(), mill.manifest("raw/c")):
        assert counts["read"] == counts["kept"] + sum(counts["dropped"].values())
    assert manifest["train"]["bytes"] == len("".join(train).encode())
    assert mill.texts(column="source") == ["a" if text in rows["a"] else "b" for text in train]


def test_no_document_is_on_both_sides_even_with_duplicates_kept(mill):
    mill.corpus(
        [f"text {n % 1000}" for n in range(3000)], clean={"dedup": False, "holdout": "10%"}
    ).build()
    heldout = mill.texts(split="heldout")
    assert 200 < len(heldout) < 400 and not set(heldout) & set(mill.texts())


def test_nothing_is_repaired_unless_asked(mill):
    texts = ["cafÃ©", "a\x07b", "e\u0301", "1 2 3", " "]
    mill.corpus(texts, clean={"holdout": "0%"}).build()
    assert mill.texts() == texts


def test_repairs_and_filters_are_counted_and_shown(mill):
    clean = {
        "fix_mojibake": True,
        "strip_control": True,
        "normalize": "nfc",
        "min_letter_ratio": "50%",
        "holdout": "0%",
    }
    talk = {
        "messages": [
            {"role": "user", "content": "the\u0301"},
            {"role": "assistant", "content": "oui"},
        ]
    }
    mill.corpus(
        [
            "cafÃ© noir",
            "a\x07b\tc",
            "cafe\u0301 noir",
            "1 2 3 x",
            "हिंदी",
            talk,
            *[f"{n}" for n in range(9)],
        ],
        clean=clean,
    ).build()
    assert mill.texts() == ["café noir", "ab\tc", "हिंदी", "thé\noui"]
    assert json.loads(mill.texts(column="messages")[-1])[0]["content"] == "thé"
    counts = mill.manifest("clean/c")["by_source"]["c"]
    assert counts["repaired"] == {
        "mojibake": 1,
        "control_characters": 1,
        "normalized": 2,
        "half_characters": 0,
    }
    assert {reason: n for reason, n in counts["dropped"].items() if n} == {
        "duplicate": 1,
        "few_letters": 10,
    }
    assert [each["text"] for each in examples(mill) if each["reason"] == "few_letters"] == [
        "1 2 3 x",
        "0",
        "1",
    ]
    assert {
        "source": "c",
        "file": "c.jsonl",
        "record": 1,
        "reason": "mojibake",
        "text": "cafÃ© noir",
        "repaired": "café noir",
    } in examples(mill)


def test_conversations_that_differ_only_in_roles_are_no_duplicates(mill):
    talks = [{"messages": [{"role": role, "content": "hi"}]} for role in ("user", "system", "user")]
    mill.corpus(talks, clean={"holdout": "0%"}).build()
    assert len(mill.texts()) == 2


def test_a_corpus_with_nothing_left_says_what_was_dropped(mill):
    with pytest.raises(TokmillError, match=r"empty.*2 too_short"):
        mill.corpus(["a", "b"], clean={"min_chars": 5}).build()


def test_the_memory_budget_does_not_change_the_bytes(mill, monkeypatch):
    mill.corpus([f"text {n % 700}" for n in range(2000)], clean={}, shard_size="8KB").build()
    before = mill.hashes()
    mill.forget()
    monkeypatch.setenv("TOKMILL_MEMORY", "20KB")
    mill.build()
    assert mill.hashes() == before
    assert len(list((mill / ".tokmill/work/find_links").glob("*/links.bin"))) > 5


@pytest.mark.parametrize(("take", "count"), [(7, 7), ("10%", 10), ("2.5%", 2), (1000, 100)])
def test_take_keeps_the_first_rows(mill, take, count):
    texts = [f"text {n}" for n in range(100)]
    mill.corpus(texts, take=take, shard_size=100).build()
    assert mill.texts() == texts[:count]


def test_sample_draws_by_content_and_counts_the_rest(mill):
    texts = [f"text {n}" for n in range(2000)]
    mill.corpus(texts, sample="10%").build()
    drawn = mill.texts()
    assert 150 < len(drawn) < 250 and mill.manifest("clean/c")["dropped"][
        "unsampled"
    ] == 2000 - len(drawn)
    mill.corpus(texts[::-1], sample="10%").build()
    assert mill.texts() == drawn[::-1]


def test_many_tiny_files_make_a_handful_of_shards(mill):
    for n in range(3000):
        mill.write(f"in/{n % 10}/{n}.txt", f"note {n}")
    mill.set(corpora={"c": {"sources": [{"path": "in"}], "clean": RAW}}).build()
    assert len(mill.manifest("raw/c")["shards"]) <= 3 and len(set(mill.texts())) == 3000
