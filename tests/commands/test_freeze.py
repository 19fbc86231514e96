"""A frozen held-out set stays as it is, and out of training."""

from contextlib import chdir

import pytest
import yaml
from helpers import jsonl, odd_texts

from tokmill.commands.freeze import freeze
from tokmill.core.errors import TokmillError
from tokmill.pipeline.project import load_project

PARAMS = {
    "blocks": """# mine
corpora:
  c:
    sources:  # in order
      - path: in
        source_field: lang
        keep_fields: [n]
    clean:
      holdout: 2%  # a little
      holdout_min: 300
""",
    "one line": "corpora: {c: {sources: [{path: in, source_field: lang, keep_fields: n}], "
    "clean: {holdout_min: 300}}}  # mine\r\n",
}


def said(role, text):
    return [{"role": role, "content": text}]


SHAPES = {
    "text": lambda n: {"text": f"Document number {n}."},
    "chats": lambda n: {
        "system": "Be brief.",
        "prompt": f"What is {n}?",
        "completion": "A number.",
        "tools": [{"name": "f"}],
    },
    "pairs": lambda n: {
        "prompt": said("user", "Hi") + said("assistant", "Yes?") + said("user", f"{n}?"),
        "chosen": said("assistant", "Yes."),
        "rejected": said("assistant", "No."),
    },
}


@pytest.mark.parametrize(
    ("params", "shape"), [("blocks", "text"), ("one line", "chats"), ("blocks", "pairs")]
)
def test_new_data_moves_no_frozen_document(mill, params, shape):
    def build(name, numbers):
        mill.write(
            f"in/{name}.jsonl",
            jsonl(SHAPES[shape](n) | {"lang": "ab"[n % 2], "n": n} for n in numbers),
        )
        mill.stage("fetch", "c"), mill.stage("clean", "c")
        columns = (
            "text" if shape == "text" else "messages",
            "source",
            "n",
            *["tools"] * (shape == "chats"),
        )
        return [
            [*zip(*(mill.texts(split=split, column=each) for each in columns), strict=True)]
            for split in ("train", "heldout")
        ]

    mill.write("params.yaml", PARAMS[params])
    _, before = build("a", range(200))
    moved, _ = build("b", range(200, 600))
    assert set(before) & set(moved)
    build("b", range(1))
    assert f"{len(before)} held-out documents" in mill.tokmill("freeze")
    train, after = build("b", range(200, 600))
    assert after == before and len({*train, *after}) == len(train) + len(after) == 600
    assert all(each in (mill / "params.yaml").read_text() for each in ("# mine", "keep_fields: "))
    assert "nothing to freeze" in mill.tokmill("freeze", "c", ok=False)


def frozen(mill):
    """The corpus's settings afterwards."""
    with chdir(mill.folder):
        freeze(load_project(), None)
    mill.params = yaml.safe_load((mill / "params.yaml").read_text())
    return mill.params["corpora"]["c"]


CUT = {"filter": "f.py:cut"}
C4 = {"quality": {"c4": {"min_sentences": 1}}}


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (CUT, CUT),
        (CUT | {"holdout": 0, "holdout_min": "1kB"}, {}),
        (C4 | {"repeated_lines": 9}, C4 | {"repeated_lines": 9}),
        ({"repeated_lines": 9}, {"repeated_lines": 500}),
        ({"repeated_lines": 60}, {"repeated_lines": 60}),
        ({"replace": "email"}, {"normalize": "nfkd", "label_by_language": True}),
        ({}, CUT | C4 | {"near_dedup": True, "drop_regex": "Story 1"}),
    ],
)
def test_no_edit_changes_a_frozen_document_or_lets_its_originals_into_training(mill, first, then):
    def page(story, site):
        lines = f"Menu of site {site}\nStory {story} is by a@b.org\nThis is a stub.[{story}]"
        return {"text": f"{lines}\nThis is a stub.\n{odd[story]}", "story": story}

    odd = odd_texts(1, 50)
    mill.write("f.py", "def cut(d):\n    d.text = d.partition('\\n')[2]\n    return True")
    pages = [page(story, site) for site in "ab" for story in range(50)]
    mill.corpus(pages, clean={"holdout": "30%"} | first, keep_fields="story", shard_size="4kB")
    mill.build()

    def heldout():
        return [mill.texts(split="heldout", column=each) for each in ("text", "source", "story")]

    before, trained = heldout(), set(mill.texts(column="origin_record"))
    corpus = frozen(mill)
    mill.write("more.jsonl", jsonl(pages))
    corpus["sources"].insert(0, {"path": "more.jsonl"})
    corpus["clean"] = then
    mill.set().build()
    assert heldout() == before and len(before[0]) > 4
    assert (now := set(mill.texts(column="origin_record"))) and now != set(range(1, 101))
    # A page of the other site is an original too, if the edits had made the two the same.
    stories = {pages[record - 1]["story"] for record in trained}
    assert all(x in trained or pages[x - 1]["story"] in stories - {*before[2]} for x in now)
    assert "frozen_hashes" not in mill.manifest("clean/c")["shards"][0]["columns"]


def test_damaged_hashes_name_their_record(mill):
    mill.corpus(map(str, range(9)), clean={"holdout": "50%"}).build()
    frozen(mill)
    text = (mill / "heldout/c.jsonl").read_text()
    mill.write("heldout/c.jsonl", text.replace('hashes": "', 'hashes": "x'))
    with pytest.raises(TokmillError, match=r"c\.jsonl:1: frozen_hashes is not as"):
        mill.build()


def test_settings_that_another_corpus_shares_are_not_edited(mill):
    text = "corpora:\n  c: &both {sources: [{path: c.jsonl}], clean: {holdout: 50%}}\n  d: *both\n"
    mill.corpus(map(str, range(9))).write("params.yaml", text)
    mill.stage("fetch", "c"), mill.stage("clean", "c")
    assert "choose from c, d" in mill.tokmill("freeze", ok=False)
    assert "anchors or aliases" in mill.tokmill("freeze", "c", ok=False)
    assert (mill / "params.yaml").read_text() == text and not (mill / "heldout").exists()


def test_a_later_source_is_told_of_and_can_be_frozen_too(mill, capsys):
    def build(label):
        rows = ({"text": f"Text {n} of {label}.", "lang": label} for n in range(200))
        mill.write(f"in/{label}.jsonl", jsonl(rows))
        mill.stage("fetch", "c"), mill.stage("clean", "c")
        return set(mill.texts(split="heldout")), capsys.readouterr().err

    mill.write("params.yaml", PARAMS["one line"].replace(", keep_fields: n", ""))
    first, _ = build("a")
    mill.tokmill("freeze")
    assert "no held-out text has the label b; to validate on that too" in build("b")[1]
    mill.write("params.yaml", (mill / "params.yaml").read_text().replace("null", "300"))
    both, _ = build("b")
    assert "heldout/c-2.jsonl" in mill.tokmill("freeze")
    assert build("b") == (both, "") and first < both
