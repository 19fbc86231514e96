"""Fill in the middle loses no text, and its markers are control tokens."""

import re
from collections import Counter

import numpy as np
import pytest
import yaml
from helpers import EOS, odd_texts, real_texts
from lettered import chunked

import tokmill
from tokmill.core.errors import TokmillError

MARKERS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]
CODE = [*real_texts()[-30:], *(each for each in odd_texts(3, 150) if each), f"a = '{MARKERS[0]}'"]


def project(mill, **model):
    rows = [{"text": text, "s": "code"} for text in CODE] + [{"text": "Prose.", "s": "prose"}] * 9
    mill.corpus(rows, source_field="s").bpe(
        size=700, special_tokens=[EOS, *MARKERS], **model
    ).build()
    return mill


def pieces(mill):
    """By document: the ids of its sequences, which `best_fit` leaves whole."""
    rows, found = tokmill.open_chunks(mill / "data/chunks/k"), {}
    for row in map(rows.row, range(len(rows))):
        for _, column, length, _, document, _ in row.segments.tolist():
            found.setdefault(document, []).append(row.ids[column : column + length].tolist())
    return found


@pytest.mark.parametrize(
    "model", [{}, {"alphabet": "characters", "words": {"split": "sentencepiece"}}]
)
def test_the_pieces_fit_a_row_and_join_back_into_the_document(mill, model):
    chunked(
        project(mill, **model),
        length=200,
        packing="none",
        format="indexed",
        fim={"rate": "100%", "sources": "code"},
    )
    library, orders, gaps = mill.library(), Counter(), []

    def decoded(ids):
        return library.decode([library.token_to_id("a"), *ids], False)[1:]

    found = pieces(mill)
    for number, text in enumerate(CODE):
        joined = ""
        for ids in found[number]:
            assert len(ids) <= 200 and [each for each in ids if each < 4] == [1, 2, 3, 0]
            suffix, middle = ids.index(2), ids.index(3)
            joined += decoded(ids[1:suffix] + ids[middle + 1 : -1] + ids[suffix + 1 : middle])
            orders[suffix == 1] += len(ids) > 50
            assert "\ufffd" in text or "\ufffd" not in decoded(ids[suffix + 1 : middle])
            gaps.append((middle - suffix) / len(ids))
        assert joined == text
    assert orders[True] == pytest.approx(orders.total() / 2, rel=0.25) and np.std(gaps) > 0.1
    assert found[len(CODE)] == [[*library.encode("Prose.").ids, 0]]


def test_the_parts_are_encoded_apart_and_a_hash_of_the_text_chooses(mill):
    said = chunked(project(mill), length=4000, packing="best_fit", fim={"rate": "30%"})
    found, library = pieces(mill), mill.library()
    library.encode_special_tokens = True
    chosen = [ids for [ids] in found.values() if ids[0] == 1]
    assert (
        len(chosen) == pytest.approx(0.3 * len(found), rel=0.3)
        and f"fim for {len(chosen)} " in said
    )
    for ids in (each for each in chosen if each[1] != 2):
        for part in (
            ids[1 : ids.index(2)],
            ids[ids.index(2) + 1 : ids.index(3)],
            ids[ids.index(3) + 1 : -1],
        ):
            assert library.encode(library.decode(part)).ids == part
    assert "reused 1 of 1" in chunked(
        mill, length=4000, packing="best_fit", fim={"rate": "30%"}, shuffle=5
    )
    assert pieces(mill) == found


def test_held_out_text_is_left_as_it_is(mill):
    mill.corpus(CODE, clean={"holdout": "20%"}).bpe(special_tokens=[EOS, *MARKERS]).build()
    chunked(mill, fim={"rate": "100%"})
    train, heldout = (
        np.concatenate([*tokmill.open_chunks(mill / "data/chunks/k", each)])
        for each in ("train", "heldout")
    )
    assert 1 in train and 1 not in heldout


def test_missing_markers_are_refused_and_the_advice_works(mill):
    mill.corpus(CODE[:3]).bpe().build()
    with pytest.raises(
        TokmillError, match=r"fim\.prefix: tokenizers.m has no special token"
    ) as caught:
        chunked(mill, fim={})
    advice = yaml.safe_load(re.search(r"set (.*) there", str(caught.value))[1])
    mill.set(tokenizers={"m": {"model": "m", "eos_token": EOS, **advice}}).build("tokenizers")
    chunked(mill, fim={"rate": "100%"})
    with pytest.raises(
        TokmillError, match=r"fim\.sources: no training document has the label code"
    ):
        chunked(mill, fim={"sources": ["code"]})


@pytest.mark.parametrize("known", [True, False])
def test_show_tells_a_control_token_from_text_that_spells_one(mill, known):
    mill.corpus([f"a {MARKERS[0]} b {EOS}"]).bpe(special_tokens=[EOS, *MARKERS * known]).build()
    chunked(mill)
    said = mill.tokmill("show", "chunks/k")
    assert f"a «text: {MARKERS[0]}» b «text: {EOS}»{EOS}\n" in said and "setting fim" in said
