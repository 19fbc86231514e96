"""A phase takes up each source where the last one left it."""

import random
import re
from collections import Counter

import numpy as np
import pytest
from lettered import LETTERS, MIX, chunked, lettered, letters, records, tokens_of

import tokmill
from tokmill.core.errors import TokmillError


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return lettered(tmp_path_factory.mktemp("lettered"))


def documents(mill, **options):
    """In order, each with its source."""
    rows = tokmill.open_chunks(mill / "data/chunks/k", **options)
    every = np.concatenate([rows.segments(index) for index in range(len(rows))])
    return every[every["start"] == 0][["source", "document"]].tolist()


@pytest.mark.parametrize("seed", [None, 4])
@pytest.mark.parametrize("kind", ["indexed", "npy", "parquet", "bin"])
def test_each_phase_has_its_budget_mix_and_length_and_nothing_repeats(built, kind, seed):
    phases = [
        {"tokens": "100k", "mix": MIX},
        {"tokens": "40k", "mix": {"de": "50%", "*": "50%"}, "length": 100},
    ]
    said = chunked(built, phases=phases, format=kind, shuffle=seed)
    whole = tokmill.open_chunks(built / "data/chunks/k")
    first, second = (tokmill.open_chunks(built / "data/chunks/k", phase=n) for n in (0, 1))
    np.testing.assert_equal([*whole], [*first, *second])
    assert {*map(len, first)} == {256} and {*map(len, second)} == {100}
    assert f"from row {len(first):,} on" in said and second.row(0).segments["start"][0] == 0
    for number, letter, budget in ((0, "a", 100_000), (1, "c", 40_000)):
        text = letters(built, phase=number)
        assert 0.999 * budget < len(text) <= budget
        assert text.count(letter) == pytest.approx(budget / 2, rel=0.002)
    assert set(Counter(documents(built)).values()) == {1}
    batch = whole.__getitems__([len(first) - 1, len(first)])  # as a DataLoader asks
    assert np.stack(batch)[1].tolist() == [*second[0], *[0] * 156]


@pytest.mark.parametrize("seed", range(6))
def test_no_document_comes_again_until_its_source_is_spent(built, seed):
    rng, phases = random.Random(seed), []
    for _ in range(4):
        label = rng.choice(["de", "fr"])
        mix = rng.choice([{label: "100%", "*": "0%"}, {"en": "0%", "code": "0%", "*": "100%"}])
        phases.append({"tokens": rng.randint(5000, 45_000), "mix": mix})
    chunked(
        built, phases=phases, max_repeats=12, shuffle=rng.choice([None, seed]), format="indexed"
    )
    order = documents(built)
    for label in ("de", "fr"):
        own, count = [n for source, n in order if source == label], len(records(label))
        passes = [own[at : at + count] for at in range(0, len(own), count)]
        assert all(len(set(each)) == len(each) for each in passes)


def test_show_and_trace_count_from_a_phases_start(built):
    chunked(built, phases=[{"tokens": 2000, "mix": {"en": "100%"}}, {"mix": {"de": "100%"}}])
    assert " de: ccc" in built.tokmill("show", "chunks/k", "--phase", 1, "--rows", 0)
    said = built.tokmill("trace", "chunks/k", "--phase", 1, "--step", 0, "--batch-size", 2)
    assert re.search(r"(?m)^  de .* 100.0%$", said)


def test_one_phase_is_a_plain_mixture(built):
    chunked(built, mix=MIX, tokens="200k", shuffle=2)
    plain = letters(built)
    chunked(built, phases=[{"mix": MIX, "tokens": "200k"}, {"tokens": 999}], shuffle=2)
    assert letters(built, phase=0) == plain


@pytest.mark.parametrize("repeats", [1, 1.5])
@pytest.mark.parametrize(
    "mix", [{"fr": "100%", "*": "0%"}, {"en": "0%", "code": "0%", "*": "100%"}]
)
def test_max_repeats_counts_over_all_phases_and_the_advice_works(built, mix, repeats):
    first = {"tokens": int(tokens_of("fr") * (repeats - 0.2)), "mix": {"fr": "100%", "*": "0%"}}

    def run(tokens, repeats=repeats):
        chunked(built, phases=[first, {"mix": mix, "tokens": tokens}], max_repeats=repeats)
        return max(
            each["passes"] for each in built.manifest("chunks/k")["train"]["by_source"].values()
        )

    with pytest.raises(
        TokmillError, match=r"phases\[1\]\.tokens: .* earlier phases take"
    ) as caught:
        run(100_000)
    most, more = map(int, re.findall(r"(?:set tokens|max_repeats): (\d+)", str(caught.value)))
    assert repeats - 0.2 < run(most) == run(None) < repeats + 0.01
    assert more - 1 < run(100_000, more) <= more


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"phases": [{"tokens": 9}], "mix": MIX}, "move those into a phase"),
        ({"phases": [{}, {}]}, "every phase but the last needs tokens"),
        (
            {"phases": [{"tokens": 999}, {"mix": {"cod": "100%"}}]},
            r"phases\[1\].mix: .*did you mean code",
        ),
        ({"phases": [{"mix": {"en": "10%"}}]}, "add up to 10.0%"),
        ({"phases": [{"tokens": 999}, {"tokens": 1}]}, "phase 1 has no rows"),
        ({"phases": [{"tokens": tokens_of(*LETTERS)}, {}]}, "give it less in earlier phases"),
        ({"phases": [{}], "format": "text"}, "holds ids"),
    ],
)
def test_phases_that_cannot_work_are_refused(built, settings, told):
    with pytest.raises(TokmillError, match=told):
        chunked(built, **settings)
