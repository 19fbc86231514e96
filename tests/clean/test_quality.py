"""The quality rules in the stage, edits of text, and the account of what was dropped."""

import json
import random
import re

import pyarrow.parquet as pq
import pytest
import yaml
from helpers import RAW, jsonl, odd_text, odd_texts

from tokmill.clean.quality.scripts import script_bytes
from tokmill.commands.init.project import _params
from tokmill.core.errors import TokmillError
from tokmill.core.spans import Texts

ALL = ["gopher_repetition", "gopher_quality", "c4", "fineweb"]
PROSE = (
    "The mill stands where the river bends, and farmers have brought their barley to it for "
    "three hundred years.\nIts wheel turns slowly in summer, when little water comes down from "
    "those hills. Autumn rain makes both stones hum all night.\nVisitors may climb a narrow "
    "ladder and watch fresh flour fall into paper sacks below them. Nobody leaves without some."
)
PAGE = f"Home|Shop\nMenu\n{PROSE}[1]\nThis site uses cookies to serve you."
TALK = {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]}


def dropped(mill):
    files = sorted((mill / "data/clean/c").glob("dropped-*.parquet"))
    return [tuple(row.values()) for file in files for row in pq.read_table(file).to_pylist()]


def add_source(mill, name, records, **source):
    mill.write(f"{name}.jsonl", jsonl(records))
    mill.params["corpora"]["c"]["sources"].append({"path": f"{name}.jsonl", **source})
    return mill.set()


def test_each_drop_has_its_rule_and_what_was_measured_and_c4_edits_what_stays(mill):
    texts = [PAGE, "Buy it now", f"{PROSE}\n{PROSE}", f"{PROSE} f() {{}}", PROSE.replace(".", "")]
    mill.corpus([*texts, TALK], clean=RAW | {"quality": [*ALL[1::-1], "c4", "fineweb"]})
    said = mill.build()
    assert mill.texts() == [PROSE, "Hi\nYes?"]
    assert [each[2:] for each in dropped(mill)] == [
        (2, "gopher_quality.min_words", "words: 3, under 50"),
        (
            3,
            "gopher_repetition.max_repeated_lines",
            "share of lines that are repeats: 0.5, over 0.3",
        ),
        (4, "c4.max_curly_brackets", "curly brackets: 1, over 0"),
        (5, "c4.min_sentences", "sentences: 3, under 5"),
    ]
    manifest, removed = mill.manifest("clean/c"), len(PAGE) - len(PROSE)
    assert manifest["repaired"]["edited by c4"] == 1
    assert manifest["bytes"]["removed"] == {"edited by c4": removed}
    assert f"1 edited by c4 (-{removed} B)" in said
    first, second, *_ = map(json.loads, (mill / "data/clean/c/examples.jsonl").open())
    assert (first["text"], first["repaired"]) == (PAGE[:300], PROSE[:300])
    assert second["evidence"] == "words: 3, under 50"


def test_later_rule_sets_see_what_c4_left(mill):
    menus = "Home\nShop\n" * 9 + PROSE
    mill.corpus([menus], clean=RAW | {"quality": ["c4", "fineweb"]}).build()
    assert mill.texts() == [PROSE]
    mill.corpus([menus, PROSE], clean=RAW | {"quality": ["fineweb", "c4"]}).build()
    assert [each[2:4] for each in dropped(mill)] == [(1, "fineweb.max_short_lines")]


def test_a_limit_can_be_changed_or_turned_off_and_the_manifest_says_so(mill):
    limits = {"min_words": 3, "min_stop_words": None}
    mill.corpus(["Buy flour now", "Buy now"], clean=RAW | {"quality": {"gopher_quality": limits}})
    mill.build()
    assert mill.texts() == ["Buy flour now"]
    assert mill.manifest("clean/c")["settings"]["quality"] == [{"gopher_quality": limits}]


@pytest.mark.parametrize(
    ("quality", "told"),
    [
        (["gopher_qualty"], r"quality\[0\]: unknown rule set.*did you mean gopher_quality"),
        (
            [{"c4": {"min_sentence": 1}}],
            r"quality\[0\].c4.min_sentence: .*did you mean min_sentences",
        ),
        ({"c4": {}, "fineweb": {}}, "one rule set in each item"),
        ([{"fineweb": {"max_short_lines": 67}}], "did you mean 67%"),
        ([{"gopher_quality": {"max_words": 9}}], "max_words is below min_words"),
        ([{"c4": {"line_phrases": None}}], r"line_phrases.*to turn it off, write \[\]"),
        (None, r"for no rules at all, write \[\]"),
    ],
)
def test_a_mistake_in_the_settings_says_where(mill, quality, told):
    with pytest.raises(TokmillError, match=told):
        clean = {"quality": quality} if quality else {"quality_by_source": {"c": None}}
        mill.corpus([PROSE], clean=clean).build()


def test_a_rule_that_drops_most_of_a_source_is_told_and_the_advice_works(mill, capsys):
    german = PROSE.replace("the", "die").replace(" and ", " und ").replace(" to ", " zu ")
    records = [{"text": PROSE, "in": "en"}, *[{"text": german, "in": "de: x"}] * 3]
    mill.corpus(records, clean=RAW | {"quality": ALL}, source_field="in").build()
    [warning] = re.findall("warning: .*", capsys.readouterr().err)
    assert "min_stop_words drops 3 of the 3 documents of de: x" in warning
    assert "not English" in warning
    own = {"gopher_quality": {"stop_words": ["die", "und"]}}
    for more in (
        yaml.safe_load(re.search(r"quality_by_source: {.*}", warning)[0]),
        {"quality_by_source": {"de: x": [own]}},
    ):
        mill.corpus(records, clean=RAW | {"quality": ALL} | more, source_field="in").build()
        assert len(mill.texts()) == 4 and "warning" not in capsys.readouterr().err
    mill.corpus([PROSE], clean=RAW | {"quality_by_source": {"cc": []}}).build()
    assert "no document has the label cc; did you mean c?" in capsys.readouterr().err


def test_the_cause_is_told_even_if_nothing_is_left(mill, capsys):
    with pytest.raises(TokmillError, match="empty") as caught:
        mill.corpus(["Buy\nit", *["int main() { return 0; }"] * 2], clean={"quality": "c4"}).build()
    assert "probably it is code" in capsys.readouterr().err
    assert (
        "2 c4.max_curly_brackets such as c.jsonl:2 (curly brackets: 1, over 0), 1 c4.min_sentences "
        "such as c.jsonl:1 (sentences: 0, under 5, after c4 removed lines with 100% of the text)"
    ) in str(caught.value)


def test_the_closing_line_has_the_largest_reason_first(mill):
    said = mill.corpus(
        ["", "a", "a", "a", *"bcd"], clean={"drop_regex": "[b-d]", "holdout": 0}
    ).build()
    assert "dropped 3 regex, 2 duplicate, 1 empty" in said


def test_scripts_are_counted_as_plain_python_does():
    texts = [f"{text}, in plain words {text}" for text in odd_texts(0, 200)]
    groups = ["ж Ж", "Σ ς", "٣", "", "३ \u093f", "한 \u1161 \u11a8", "中 あ 𠀀", "ก"]
    expected = [
        [len(text.encode()), 0]
        + [sum(text.count(x) * len(x.encode()) for x in group.split()) for group in groups]
        for text in texts
    ]
    assert script_bytes(Texts.from_strings(texts)).tolist() == expected


def test_a_warning_names_the_script_and_few_labels(mill, capsys):
    records = [{"text": "Мельница у реки.", "in": f"r{n}"} for n in range(6) for _ in range(n + 1)]
    clean = RAW | {"quality": "gopher_quality"}
    mill.corpus([PROSE, *records], clean=clean, source_field="in").build()
    *told, rest = re.findall("warning: .*", capsys.readouterr().err)
    assert re.findall(r"of (r\d)\. .*?% of it is in Cyrillic script", str(told)) == [
        "r5",
        "r4",
        "r3",
    ]
    assert "3 more labels: r2, r1, r0" in rest


@pytest.mark.parametrize(
    ("lines", "told"),
    [
        ("磨坊在河边。\n", "100% of the Chinese or Japanese text"),
        ("Flour\n" * 60, "51% of the text"),
    ],
)
def test_c4_tells_of_much_text_that_it_removes_and_the_advice_works(mill, capsys, lines, told):
    mill.corpus([lines + PROSE], clean=RAW | {"quality": "c4"}).build()
    [warning] = re.findall("warning: .*", capsys.readouterr().err)
    assert f"c4 removes {told} from the documents of c" in warning
    own = {"c": [yaml.safe_load(re.search("{c4.*}", warning)[0])]}
    mill.corpus([lines + PROSE], clean=RAW | {"quality": "c4", "quality_by_source": own}).build()
    assert mill.texts() == [lines + PROSE] and "warning" not in capsys.readouterr().err


def test_a_label_that_is_left_alone_keeps_its_lines_also_among_languages(mill, capsys):
    code = [f"int f{n}() {{\n}}" for n in range(3)]
    clean = RAW | {"repeated_lines": 2, "quality": "c4", "label_by_language": True}
    mill.corpus([PROSE], clean=clean)
    add_source(mill, "code", code).build()
    assert re.search("those labels are languages.*code", capsys.readouterr().err)
    clean = mill.params["corpora"]["c"]["clean"]
    clean["quality_by_source"] = {"code": []}
    mill.set().build()
    assert mill.texts() == [PROSE, *code] and "warning" not in capsys.readouterr().err
    mill.params["corpora"]["c"]["clean"]["repeated_lines_skip"] = ["c"]
    mill.set().build()
    assert "leaves code alone, but repeated_lines does not" in capsys.readouterr().err


def test_a_filter_that_edits_in_the_wrong_way_is_told_of_document_text(mill, capsys):
    mill.write("f.py", "def a(d):\n    d.txt = 'b'\n    return True\ndef b(d):\n    return None")
    mill.corpus(["a"], clean=RAW | {"filter": "f.py:a"}).build()
    assert "sets document.txt, which is not stored" in capsys.readouterr().err
    with pytest.raises(TokmillError, match=r"To edit, set document\.text"):
        mill.corpus(["a"], clean=RAW | {"filter": "f.py:b"}).build()


@pytest.mark.parametrize("own", [PAGE, PROSE])
def test_held_out_text_is_not_dropped_and_its_copies_are_found_despite_c4(mill, own):
    other = PROSE.replace("mill", "barn")
    mill.corpus([PAGE, other], clean={"quality": ALL})
    add_source(mill, "mine", [own, "Too short."], use="heldout")
    add_source(mill, "quiz", ["Which?"], use="avoid").build()
    assert (mill.texts(), mill.texts(split="heldout")) == ([other], [PROSE, "Too short."])
    assert [each[3] for each in dropped(mill)] == ["in_heldout", "benchmark"]


EDITING = """
def keep(document):
    document.text = document.text.removeprefix("Ad: ")
    return document.text != "bad"
"""


def test_what_a_filter_assigns_is_stored_and_decides_copies_and_the_hold_out(mill):
    texts = [f"text {n}" for n in range(60)]
    mill.corpus(texts, clean={"holdout": "30%"}).build()
    expected = mill.texts(), mill.texts(split="heldout")
    mill.write("f.py", EDITING)
    records = [*(f"Ad: {text}" for text in texts), texts[0], "Ad: bad", "Ad: "]
    mill.corpus(records, clean={"holdout": "30%", "filter": "f.py:keep"}).build()
    assert (mill.texts(), mill.texts(split="heldout")) == expected
    assert [each[2:4] for each in dropped(mill)] == [
        (61, "duplicate"),
        (62, "filter"),
        (63, "empty"),
    ]
    assert mill.manifest("clean/c")["bytes"]["removed"] == {"edited by filter": 4 * 61}


@pytest.mark.parametrize(
    ("value", "record", "told"),
    [("None", "a", "to None"), (r"'\ud800'", "a", "half a character"), ("'x'", TALK, "turns")],
)
def test_a_text_that_cannot_be_stored_names_its_document(mill, value, record, told):
    mill.write("f.py", f"def keep(document):\n    document.text = {value}\n    return True")
    with pytest.raises(TokmillError, match=rf"document\.text of c\.jsonl:1, .*{told}"):
        mill.corpus([record], clean={"filter": "f.py:keep"}).build()


@pytest.mark.parametrize("seed", range(3))
def test_every_document_is_kept_or_listed_and_the_bytes_add_up(mill, monkeypatch, seed):
    monkeypatch.setattr("tokmill.documents.shards.GROUP_BYTES", 500)
    rng = random.Random(seed)
    pool = [odd_text(rng, 25) for _ in range(150)]
    records = [{"text": text, "in": rng.choice("ab")} for text in rng.choices(pool, k=250)]
    c4 = {"min_sentences": 1, "min_line_words": 2}
    clean = {"strip_control": True, "normalize": "nfkd", "max_chars": 30, "holdout": "20%"}
    clean |= {"quality": [{"c4": c4}], "quality_by_source": {"b": []}}
    mill.corpus(records, clean=clean, source_field="in", shard_size="4kB").build()

    manifest, listed = mill.manifest("clean/c"), dropped(mill)
    kept = [n for split in ("train", "heldout") for n in mill.texts("c", split, "origin_record")]
    assert sorted(kept + [each[2] for each in listed]) == [*range(1, 251)]
    assert all(records[n - 1]["in"] == label and file == "c.jsonl" for label, file, n, *_ in listed)
    assert len(manifest["dropped_files"]) > 1 and len(manifest["bytes"]["removed"]) == 3
    for labels, figures in {"ab": manifest, **manifest["by_source"]}.items():
        reasons, text = [each[3] for each in listed if each[0] in labels], figures["bytes"]
        assert all(reasons.count(name) == count for name, count in figures["dropped"].items())
        assert text["read"] == sum(len(r["text"].encode()) for r in records if r["in"] in labels)
        parts = [*text["removed"].values(), *text["dropped"].values()]
        assert text["read"] == figures["train"]["bytes"] + figures["heldout"]["bytes"] + sum(parts)
    assert all(why.endswith("over 30") for *_, reason, why in listed if reason == "too_long")


def test_the_report_explains_the_rules_and_the_edits(mill):
    texts = [f"{PAGE}\nIt has {n} sacks." for n in range(12)]
    mill.corpus([*texts, "Buy"], clean={"quality": "c4", "holdout": "30%"}).bpe(size=300)
    mill.set(evaluate={"e": {"corpus": "c", "tokenizers": ["m"]}}).build()
    page = (mill / "data/reports/e/report.html").read_text()
    assert "c4.min_sentences:</dt> <dd>Sentences: under 5." in page
    assert f"Edited by c4: {12 * (len(PAGE) - len(PROSE))} B removed" in page


def test_init_offers_the_rules_for_pages_alone(mill):
    mill.write("site/a.html", f"<p>{PROSE}</p>")
    mill.write("notes.txt", "Buy flour")
    paths = [str(mill / "site"), str(mill / "notes.txt")]
    assert "quality" not in _params(paths[1:], mill.folder, None, None)
    written = _params(paths, mill.folder, None, None)
    assert "repeated_lines: 10" in written
    corpus = yaml.safe_load(written.replace("# quality", "quality"))["corpora"]["main"]
    assert corpus["clean"]["quality"] == ALL
    mill.set(corpora={"c": corpus}).build()
    assert mill.texts() == [PROSE.replace("\n", " "), "Buy flour"]
