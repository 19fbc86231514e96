"""Near duplicates, and quotations of a benchmark."""

import json
import random
import string

import numpy as np
import pytest
from helpers import RAW, jsonl, real_texts

from tokmill.clean import duplicates, near_duplicates
from tokmill.clean.ngrams import ngrams
from tokmill.core.spans import Texts

NEAR = {"near_dedup": True, "holdout": "0%"}


def words(rng, count):
    return ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(count)]


def examples(mill, reason):
    rows = map(json.loads, (mill / "data/clean/c/examples.jsonl").read_text().splitlines())
    return [each for each in rows if each["reason"] == reason]


def hashes(text, size=5, any_number=True):
    return ngrams(Texts.from_strings([text]), size, any_number=any_number).hashes.tolist()


def test_two_n_grams_have_one_hash_exactly_if_their_words_are_equal():
    plain = random.Random(0).choices(["a", "b", "ab", "ba", "мир", "7", "77"], k=9000)
    found = hashes(" ".join(plain), any_number=False)
    grams = [tuple(plain[at : at + 5]) for at in range(len(plain) - 4)]
    assert len(set(grams)) == len(set(found)) == len(set(zip(grams, found, strict=True)))


def test_case_accents_punctuation_and_numbers_do_not_matter():
    assert (
        hashes("Él COMIÓ 1,234 pe\u0301ras—ayer, v2!") == hashes("el comio 7 peras ayer v31") != []
    )
    assert hashes("a b c d 1", any_number=False) != hashes("a b c d 2", any_number=False)


@pytest.mark.parametrize("similarity", [0.5, 0.7, 0.8, 0.9])
def test_detection_follows_the_curve_of_14_bands_of_8(similarity):
    rng, own = random.Random(1), round(200 * (1 - similarity) / 2)
    texts = []
    for _ in range(1500):  # of 200 5-grams in all, each side has `own` alone
        shared = words(rng, 204 - 2 * own)
        texts += [" ".join(shared + words(rng, own)), " ".join(shared + words(rng, own))]
    bands, _ = near_duplicates.bands_of(Texts.from_strings(texts))
    found = (bands[::2] == bands[1::2]).any(axis=1).mean()
    assert found == pytest.approx(1 - (1 - similarity**8) ** 14, abs=0.035)
    assert len(np.unique(bands[::2])) == 1500 * 14


def test_unrelated_documents_stay_even_if_they_are_short_or_only_figures(mill):
    rng = random.Random(2)
    tables = [" ".join(str(rng.random()) for _ in range(50)) for _ in range(50)]
    thai = ["".join(rng.choices("กขคงจดตนบมยรลวสอาเ", k=3000)) for _ in range(200)]
    texts = [*real_texts()[-60:], *tables, *thai, "2 + 2", "3 + 5", "Page 1", "Page 2"]
    mill.corpus(texts, clean=NEAR).build()
    assert mill.texts() == texts


@pytest.mark.parametrize("memory", ["20kB", "1GB"])
def test_the_first_copy_stays_across_shards_in_any_script(mill, monkeypatch, memory):
    monkeypatch.setenv("TOKMILL_MEMORY", memory)
    rng = random.Random(3)
    pages = [" ".join(words(rng, 300)) for _ in range(30)]
    pages += ["".join(chr(0x4E00 + rng.randrange(3000)) for _ in range(900)) for _ in range(30)]
    copies = [f"{page[:400]}x{page[400:]} Visitor {n}" for n in range(2) for page in pages]
    mill.corpus([*pages, *copies, pages[0]], clean=NEAR, shard_size="60kB").build()
    assert mill.texts() == pages and len(mill.manifest("raw/c")["shards"]) > 3
    dropped = mill.manifest("clean/c")["by_source"]["c"]["dropped"]
    assert (dropped["near_duplicate"], dropped["duplicate"]) == (120, 1)
    second = examples(mill, "near_duplicate")[1]
    named, shown = second["evidence"].split(": ")
    assert (second["record"], named) == (62, "a near copy of c.jsonl:2 of c")
    assert pages[1][390:410] in shown and copies[1][390:410] in second["text"]


def test_a_chain_of_links_is_one_group():
    rng, back = random.Random(4), np.zeros(300, np.int64)
    links, groups = [(rng.randrange(300), rng.randrange(300)) for _ in range(200)], list(range(300))
    for pair in links:
        joined = {groups[each] for each in pair}
        groups = [min(joined) if each in joined else each for each in groups]
    duplicates._join(back, np.array(links).ravel())
    duplicates._roots(back, roots := np.arange(300))
    assert roots.tolist() == groups


def test_no_near_copy_lies_on_both_sides(mill):
    rng = random.Random(5)
    pages = [" ".join(words(rng, 200)) for _ in range(100)]
    mill.corpus(
        [f"{page} seen {n} times" for n in range(3) for page in pages],
        clean=NEAR | {"holdout": "30%"},
    )
    mill.write("own.jsonl", jsonl([f"{pages[0]} again"]))
    mill.params["corpora"]["c"]["sources"].append({"path": "own.jsonl", "use": "heldout"})
    mill.set().build()
    train, heldout = (
        {text[:50] for text in mill.texts(split=each)} for each in ("train", "heldout")
    )
    assert not train & heldout and len(train | heldout) == 100
    assert f"{pages[0]} again" in mill.texts(split="heldout")


def test_many_copies_of_one_page_leave_one(mill):
    mill.corpus(
        [f"Welcome to the mill, dear visitor number {n}" for n in range(100_000)], clean=NEAR
    )
    mill.build()
    assert mill.texts() == ["Welcome to the mill, dear visitor number 0"]


def test_a_document_that_quotes_a_benchmark_is_dropped_and_counted_for_it(mill, capsys):
    rng = random.Random(6)
    question, other = words(rng, 30), words(rng, 13)
    chinese = "".join(chr(0x4E00 + rng.randrange(3000)) for _ in range(40))
    mill.write("quiz.jsonl", jsonl(["too short", " ".join(question), chinese]))
    mill.write("exam.jsonl", jsonl([" ".join(other)]))
    mill.write("unused.jsonl", jsonl([" ".join(words(rng, 20))]))
    shouted = ", ".join(question[5:18]).upper()
    kept = [" ".join(question[:12]), " ".join(other[::-1]), chinese[:9]]
    mill.corpus(
        [*kept, f"Sö: {shouted}!", " ".join(question + other), f"见{chinese[5:35]}"], clean=RAW
    )
    mill.params["corpora"]["c"]["sources"] += [
        {"path": f"{name}.jsonl", "use": "avoid"} for name in ("quiz", "exam", "unused")
    ]
    line, manifest = mill.set().build(), mill.manifest("clean/c")
    assert mill.texts() == kept and "1 quote exam, 3 quote quiz, 0 quote unused" in line
    assert manifest["avoided"] == {"exam": 1, "quiz": 3, "unused": 0}
    assert manifest["by_source"]["c"]["dropped"]["avoided"] == 3
    assert manifest["read"] == 11 == manifest["kept"] + sum(manifest["dropped"].values())
    assert examples(mill, "avoided")[0]["evidence"] == f"quiz.jsonl:2 of quiz has: {shouted}"
    assert "1 record of quiz" in capsys.readouterr().err and not examples(mill, "benchmark")
