"""replace, languages, and the user's own filter."""

import json
import re

import pytest
from helpers import RAW, ROOT, django_texts, real_texts

from tokmill.clean.filters import regex
from tokmill.core.errors import TokmillError


def examples(mill):
    return [*map(json.loads, (mill / "data/clean/c/examples.jsonl").read_text().splitlines())]


def test_replace_marks_addresses_and_leaves_what_only_looks_like_one(mill):
    changed = {
        "Write to a.b+c@mail.example.org.": "Write to <email>.",
        "邮箱ann@example.com谢谢": "邮箱<email>谢谢",
        "192.168.0.1:80, [2001:db8::7334] or ::ffff:10.0.0.1.": "<ip>:80, [<ip>] or <ip>.",
        "Card 1234567812345678": "Card <1234>",
    }
    same = [
        "@property x@y",
        "1.2.3.4.5 999.1.1.1 v1.2.3.4",
        "a::b x[::2] 12:30:45",
        "a" * 10**5 + "@",
    ]
    settings = ["email", "ip", {"regex": r"(\d{4})\d{12}", "with": r"<\1>"}]
    mill.corpus([*changed, *same], clean=RAW | {"replace": settings}).build()
    assert mill.texts() == [*changed.values(), *same]
    manifest = mill.manifest("clean/c")
    assert manifest["settings"]["replace"][:2] == ["email", "ip"]
    assert "{12}" not in str(manifest["settings"])
    assert (manifest["repaired"]["replaced email"], manifest["repaired"]["replaced ip"]) == (2, 1)
    assert (examples(mill)[0]["text"], examples(mill)[0]["repaired"]) == next(iter(changed.items()))


def test_nothing_after_fetch_spells_out_a_regex_of_replace(mill):
    steps = ["email", {"regex": r"(?i)zebulon\s+Quill", "with": "<name>"}]
    texts = [*real_texts()[:20], "Zebulon  Quill has a@example.org"]
    mill.corpus(texts, clean={"replace": steps, "holdout": "30%"}).bpe()
    said = mill.set(evaluate={"e": {"corpus": "c", "tokenizers": ["m"]}}).build()
    files = [each for each in (mill / "data").rglob("*.*") if "raw" not in each.parts]
    assert any(each.suffix == ".html" for each in files) and "zebulon" not in said.lower()
    assert not [each for each in files if b"zebulon" in each.read_bytes().lower()]
    manifest = mill.manifest("clean/c")
    name = f"replaced regex {manifest['settings']['replace'][1]['regex'].split()[-1]}"
    assert manifest["repaired"][name] == 1
    assert [(each["text"], each["repaired"]) for each in examples(mill)[-2:]] == [
        ("<withheld> has a@example.org", "<withheld> has <email>"),
        ("<withheld> has <email>", "<name> has <email>"),
    ]


def test_replace_reaches_every_part_of_a_conversation(mill):
    call = {
        "type": "function",
        "function": {"name": "send", "arguments": {"to": ["a@example.org"]}},
    }
    turns = [
        {"role": "user", "content": "Mail a@example.org"},
        {
            "role": "assistant",
            "content": "",
            "reasoning_content": "a@example.org",
            "tool_calls": [call],
        },
    ]
    mill.corpus([{"messages": turns}], clean=RAW | {"replace": "email"}).build()
    [messages] = mill.texts(column="messages")
    assert "@" not in messages and messages.count("<email>") == 3


def test_replace_hides_no_quotation_of_a_benchmark(mill):
    quiz = (
        "Please write to Ann Smith at ann@example.org when the server at 10.0.0.1 stops today too"
    )
    mill.write("quiz.txt", quiz)
    mill.corpus(["fine", f"Q: {quiz}"], clean=RAW | {"replace": ["email", "ip"]})
    mill.params["corpora"]["c"]["sources"].append({"path": "quiz.txt", "use": "avoid"})
    mill.set().build()
    assert mill.texts() == ["fine"]
    assert [each.get("use") for each in mill.manifest("clean/c")["sources"]] == [None, "avoid"]


def test_an_exact_duplicate_names_the_first_of_its_kind(mill):
    texts = [*real_texts()[:30], real_texts()[20], real_texts()[1], real_texts()[20]]
    mill.corpus(texts, clean={"holdout": 0}, shard_size="20kB").build()
    assert [(each["record"], each["evidence"]) for each in examples(mill)] == [
        (record, f"the same as c.jsonl:{first} of c")
        for record, first in ((31, 21), (32, 2), (33, 21))
    ]


def test_a_replacement_that_is_stuck_names_the_document(mill, monkeypatch):
    monkeypatch.setattr(regex, "SECONDS", 0.2)
    mill.corpus(["fine", "a" * 60 + "!"], clean={"replace": {"regex": "(a+)+$", "with": ""}})
    with pytest.raises(TokmillError, match=r"the regex of entry 1 is stuck on c.jsonl:2"):
        mill.build()


def passages(locale):
    return [" ".join(django_texts(locale)[at : at + 20]) for at in range(200, 300, 20)]


def test_languages_keeps_those_named_and_can_label_by_them(mill):
    texts = [*passages("ru"), *passages("ja"), *real_texts()[:4], "12345"]
    clean = RAW | {"languages": ["ru", "en"], "label_by_language": True}
    mill.corpus(texts, clean=clean).bpe(words={"weights": {"ru": 2}})
    mill.set(
        chunks={"k": {"corpus": "c", "tokenizer": "m", "mix": {"ru": "50%", "en": "50%"}}}
    ).build()
    assert mill.texts() == [*passages("ru"), *real_texts()[:4]]
    assert mill.texts(column="source") == ["ru"] * 5 + ["en"] * 4
    by_source = mill.manifest("clean/c")["by_source"]
    assert {label: (each["read"], each["kept"]) for label, each in by_source.items()} == {
        "en": (4, 4), "ja": (5, 0), "ru": (5, 5), "und": (1, 0),
    }  # fmt: skip
    assert (examples(mill)[0]["reason"], examples(mill)[0]["evidence"]) == (
        "language",
        "detected as ja",
    )
    assert mill.manifest("chunks/k")["train"]["by_source"].keys() == {"en", "ru"}


def test_capitals_do_not_change_the_language(mill):
    notices = {
        "fr": "La rue du moulin sera fermée pendant toute la semaine prochaine pour des travaux.",
        "en": "The road by the mill will be closed for the whole of next week because of repairs.",
        "ru": "Дорога у мельницы будет закрыта всю следующую неделю из-за ремонтных работ.",
        "el": "Ο δρόμος δίπλα στον μύλο θα είναι κλειστός όλη την επόμενη εβδομάδα λόγω έργων.",
    }
    texts = [f"{case(each)} (Info)" for each in notices.values() for case in (str.upper, str.title)]
    mill.corpus(texts, clean=RAW | {"languages": [*notices], "label_by_language": True}).build()
    assert mill.texts(column="source") == [code for code in notices for _ in range(2)]


def test_a_wrong_code_and_a_missing_extra_are_named(mill):
    with pytest.raises(TokmillError, match=r"rus is no code .* did you mean ru"):
        mill.corpus(["text"], clean={"languages": "rus"}).build()
    mill.write("hidden/py3langid.py", "raise ImportError")
    assert "tokmill[languages]" in mill.script("clean", "c", ok=False, PYTHONPATH=mill / "hidden")


FILTERS = """
from words import BANNED

def keep(document):
    if BANNED in document:
        return "rude"
    return document.fields["score"] > 1 and document.source == "c" and document.text == document
"""


def test_editing_a_filter_or_what_it_imports_reruns_clean_and_a_comment_does_not(mill):
    mill.init().write("lib/filters.py", FILTERS)
    mill.write("lib/words.py", "BANNED = 'darn'")
    rows = [
        {"text": text, "score": score}
        for text, score in (("darn", 5), ("heck", 5), ("dull", 0), ("fine", 5))
    ]
    mill.corpus(rows, clean=RAW | {"filter": "lib/filters.py:keep"}, keep_fields=["score"]).repro()
    dropped = mill.manifest("clean/c")["by_source"]["c"]["dropped"]
    assert mill.texts() == ["heck", "fine"] and (dropped["rude"], dropped["filter"]) == (1, 1)
    assert [(each["reason"], each["record"]) for each in examples(mill)] == [
        ("rude", 1),
        ("filter", 3),
    ]
    mill.write("lib/filters.py", f"# a comment\n{FILTERS}")
    assert mill.repro() == set()
    mill.write("lib/words.py", "BANNED = 'heck'  # for now")
    assert mill.repro() == {"clean@c"} and mill.texts() == ["darn", "fine"]
    assert "all match" in mill.run("make", "check")


@pytest.mark.parametrize(
    ("source", "told"),
    [
        (
            "def keep(text):\n    return 1 / len(text.strip('b')) > 0",
            r"f.py:2 raised ZeroDivisionError .* on c.jsonl:2",
        ),
        ("def keep(text):\n    pass", "returned None for c.jsonl:1"),
        ("def kept(text):\n    return True", "did you mean kept"),
        ("import nowhere", "ModuleNotFoundError .* as it was loaded"),
        ("def keep(:", "f.py:1"),
        (None, "there is no f.py"),
    ],
)
def test_a_filter_that_fails_says_where(mill, source, told):
    if source:
        mill.write("f.py", source)
    with pytest.raises(TokmillError, match=told):
        mill.corpus(["a", "b"], clean={"filter": "f.py:keep"}).build()


@pytest.mark.torch
def test_the_manuals_filter_runs_datatroves(mill):
    [source] = [
        each
        for each in re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/cleaning.md").read_text())
        if "datatrove" in each
    ]
    mill.write("filters.py", source)
    prose = (
        "The mill stands where the river bends, and farmers have brought their barley to it for "
        "three hundred years. Its wheel turns slowly in summer, when little water comes down from "
        "those hills, but autumn rain makes both stones hum all night. Visitors may climb a narrow "
        "ladder and watch fresh flour fall into paper sacks below them."
    )
    prose += " They like it. Nobody leaves hungry."
    mill.corpus([f"{prose} Menu", "buy now"], clean=RAW | {"filter": "filters.py:keep"})
    mill.script("fetch", "c")
    assert "1 too_few_sentences" in mill.script(
        "clean", "c", PYTHONPATH=ROOT / ".venv-torch/filters"
    ) and mill.texts() == [prose]


def test_one_regex_can_be_replaced_twice(mill):
    steps = [{"regex": "aa", "with": "a"}] * 2
    mill.corpus(["aaaa"], clean={"replace": steps, "holdout": "0%"}).build()
    assert mill.texts() == ["a"]


@pytest.mark.parametrize("home", ["rules", "src/rules", "elsewhere"])
def test_editing_a_package_that_a_filter_imports_reruns_clean(mill, tmp_path, home):
    """`elsewhere` is on Python's path, as after `pip install -e`."""
    package = tmp_path / "rules" if home == "elsewhere" else mill / home
    name = "checks/own.py" if home == "elsewhere" else f"{home}/own.py"
    mill.init().env["PYTHONPATH"] = str(tmp_path)
    mill.write(name, "from rules.words import BAD\ndef keep(text):\n    return BAD not in text\n")
    mill.corpus(["one", "two"], clean={"filter": f"{name}:keep", "holdout": "0%"})
    for bad, kept in (("one", "two"), ("two", "one")):
        mill.write(package / "words.py", f"BAD = {bad!r}\n")
        assert "clean@c" in mill.repro() and mill.texts() == [kept]


def test_a_new_version_of_torch_reruns_a_filter_that_imports_it(mill, tmp_path):
    mill.env["PYTHONPATH"] = str(site := tmp_path / "site-packages")
    mill.write("filters.py", "import torch\nkeep = bool\n")
    mill.write(site / "torch/__init__.py", "")
    mill.corpus(["one"], clean={"filter": "filters.py:keep"})
    for version, changed in (("1.0", False), ("1.0", False), ("2.0", True)):
        mill.write(site / "torch.dist-info/METADATA", f"Name: torch\nVersion: {version}\n")
        assert ("filters.c" in mill.script("pin")) == changed
