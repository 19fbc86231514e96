"""A frozen held-out set stays as it is, and out of training."""

import pytest
from helpers import jsonl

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
