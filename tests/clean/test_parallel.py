"""gettext catalogues, parallel text, and holdout_min."""

import gettext
import io
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import RAW, jsonl, real_texts, shipped_params

from tokmill.core.errors import TokmillError
from tokmill.fetch.sources import pypi
from tokmill.fetch.sources.source import Source

CATALOGUE = r"""# A comment
msgid ""
msgstr ""
"Language: de_AT\n"
"Content-Type: text/plain; charset=UTF-8\n"

#: mill.py:3
msgid "The mill"
msgstr "Die "
  "Mühle\n\"Zum Bach\" \\ \303\244"

msgctxt "verb"
msgid "Grind"
msgstr "Mahlen"
#, fuzzy, python-format
#| msgid "Sack"
msgid "Sacks"
msgstr "Sack"

msgid "Flour"
msgstr ""

msgid "%d stone"
msgid_plural "%d stones"
msgstr[0] "%d Stein"
msgstr[1] "%d Steine"

#~ msgid "Wheel"
#~ msgstr "Rad"
"""


def source(mill, **settings):
    return mill.set(corpora={"c": {"sources": [settings], "clean": RAW}})


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: (
            text.replace("UTF-8", "ISO-8859-1").replace(r"\303\244", r"\344").encode("latin-1")
        ),
    ],
)
def test_a_catalogue_gives_its_translations_and_counts_the_rest(mill, saved):
    mill.write("po/a.po", saved(CATALOGUE))
    mill.write("po/README", "no catalogue")
    source(mill, path="po", format="gettext").build()
    assert mill.texts() == ['Die Mühle\n"Zum Bach" \\ ä', "Mahlen", "%d Stein\n%d Steine"]
    assert set(mill.texts(column="source")) == {"de_AT"}
    assert mill.texts(column="origin_record") == [8, 12, 23]
    dropped = {key: n for key, n in mill.manifest("clean/c")["dropped"].items() if n}
    assert dropped == {"fuzzy": 1, "obsolete": 1, "untranslated": 1}


def test_djangos_po_and_mo_files_read_as_pythons_gettext_reads_them(mill):
    entry = shipped_params()["corpora"]["mixed"]["sources"][2] | {"format": "gettext"}
    stem = "django/conf/locale/ar/LC_MESSAGES/django"
    with zipfile.ZipFile(pypi.list_files(Source(**entry))[0].address) as wheel:
        catalogue = gettext.GNUTranslations(io.BytesIO(wheel.read(f"{stem}.mo")))._catalog
    expected = {line for key, text in catalogue.items() if key for line in text.split("\n")}
    found = []
    for ending in ("po", "mo", "*"):
        source(mill, **entry | {"files": f"{stem}.{ending}"}).build()
        found.append(sorted(mill.texts()))
        assert set("\n".join(mill.texts()).split("\n")) == expected
    assert found[0] == found[1] == found[2] and set(mill.texts(column="source")) == {"ar"}


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (b'msgid "a"\nmsgstr "b\n', r"a.po:2: this is no line of a gettext catalogue"),
        (b'msgid "a"\nmsgstr "b"\n\nmsgid "c"\n', r"a.po:4: a message needs a msgid and a msgstr"),
        (b'msgid "a"\nmsgstr "M\xfchle"\n', r"a.po:2: not valid UTF-8"),
        (b"\xde\x12\x04\x95\0\0\0\0\xff\xff\xff\xff", "not a whole .mo file"),
    ],
)
def test_a_broken_catalogue_is_refused_with_its_line(mill, content, told):
    mill.write("a.po", content)
    with pytest.raises(TokmillError, match=told):
        source(mill, path="a.po", format="gettext").build()


PASSAGES = [{"en": f"Sack {n}", "de": f"Mühle {n}"} for n in range(40)]


def with_parallel(mill, texts=("text",), clean=RAW, **settings):
    mill.corpus(texts, clean=clean, name="c")
    mill.params["corpora"]["c"]["sources"].append({"use": "parallel", **settings})
    return mill.set()


def halves(mill):
    return [
        pq.read_table(mill / f"data/clean/c/parallel/{half}.parquet").to_pylist()
        for half in ("steering", "report")
    ]


def as_parquet(records):
    pq.write_table(pa.Table.from_pylist(records), stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("p.json", json.dumps({"data": PASSAGES}), {}),
        ("p.csv", "en;de\n" + "".join("{en};{de}\n".format(**each) for each in PASSAGES), {}),
        ("p.parquet", as_parquet([{"id": "x", "translation": each} for each in PASSAGES]), {}),
        ("q.jsonl", jsonl(each | {"url": "x"} for each in PASSAGES), {"field": ["de", "en"]}),
    ],
    ids=["json", "csv", "parquet", "fields"],
)
def test_parallel_text_falls_into_the_same_halves_from_any_format(mill, name, content, settings):
    mill.write("p.jsonl", jsonl(PASSAGES))
    with_parallel(mill, path="p.jsonl").build()
    first, second = expected = halves(mill)
    assert min(len(first), len(second)) > 10 and len(first + second) == 40
    assert all(each in first + second for each in PASSAGES)
    mill.write(name, content)
    with_parallel(mill, path=name, **settings).build()
    assert halves(mill) == expected


def test_no_training_text_is_in_the_half_for_reports_and_all_is_accounted_for(mill, capsys):
    mill.write("p.jsonl", jsonl([*PASSAGES, {"en": "alone", "de": None, "number": 1}]))
    texts, clean = (
        [each["de"] for each in PASSAGES],
        RAW | {"replace": {"regex": "ü", "with": "ue"}},
    )
    line = with_parallel(mill, texts, clean, path="p.jsonl").build()
    steering, report = halves(mill)
    assert mill.texts() == [each["de"] for each in steering] and "Muehle" in report[0]["de"]
    manifest, said = mill.manifest("clean/c"), capsys.readouterr().err
    assert (manifest["dropped"]["in_parallel"], manifest["dropped"]["parallel"]) == (
        len(report),
        41,
    )
    assert manifest["read"] == 81 == manifest["kept"] + sum(manifest["dropped"].values())
    assert "40 parallel passages in 2 languages, without 1 incomplete" in line
    assert "number is no language's text" in said and "has de, en, but no training text" in said


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("p.txt", "text", "parallel text needs records"),
        ("p.jsonl", jsonl(["a", "b"]), "has 1 language"),
        ("p.jsonl", jsonl([{"n": 1}]), r"p.jsonl:1: expected a text for each language"),
        ("p.jsonl", jsonl([*PASSAGES, {"fr": "x"}]), r"only 0 of 41 .* \(fr has 1, de has 40"),
    ],
)
def test_parallel_text_that_is_none_is_refused(mill, name, content, told):
    mill.write(name, content)
    with pytest.raises(TokmillError, match=told):
        with_parallel(mill, path=name).build()


def held_out(mill):
    by_source = mill.manifest("clean/c")["by_source"]
    return {label: each["heldout"]["bytes"] for label, each in by_source.items()}


def test_holdout_min_tops_each_source_up_to_at_most_a_fifth(mill):
    sizes = {"large": 3000, "middle": 300, "small": 20, "tiny": 3}
    rows = [
        {"text": f"{k} {n}".ljust(100), "l": k} for k, size in sizes.items() for n in range(size)
    ]
    mill.corpus(rows, clean={"holdout": "1%"}, source_field="l").build()
    before, drawn = held_out(mill), set(mill.texts(split="heldout"))
    clean = {"holdout": "1%", "holdout_min": "2kB"}
    mill.corpus(rows + rows[-300:], clean=clean, source_field="l").build()
    assert before["large"] > 2000 > before["middle"]
    assert held_out(mill) == {"large": before["large"], "middle": 2000, "small": 400, "tiny": 0}
    assert drawn < (chosen := set(mill.texts(split="heldout")))
    mill.corpus(rows[::-1], clean=clean, source_field="l", shard_size="20kB").build()
    assert set(mill.texts(split="heldout")) == chosen


def test_holdout_min_puts_no_text_on_both_sides_without_dedup(mill):
    texts = real_texts()[:100]
    rows = [{"text": text, "l": "a"} for text in texts] + [
        {"text": t, "l": "b"} for t in texts[:20]
    ]
    mill.corpus(rows, clean=RAW | {"holdout_min": "5kB"}, source_field="l").build()
    assert min(held_out(mill).values()) >= 5000
    assert set(mill.texts()).isdisjoint(mill.texts(split="heldout"))


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        (lambda each: {k: {"text": v} for k, v in each.items()}, {"field": ["en.text", "de.text"]}),
        (lambda each: each | {"meta": {"url": "x"}}, {}),
        (lambda each: {" en": each["en"], "de ": each["de"], "": "1"}, {}),
        (lambda each: each | {"Split": "dev"}, {"where": {"split": "dev"}}),
    ],
)
def test_only_the_languages_of_a_record_become_labels(mill, shape, settings):
    mill.write("p.jsonl", jsonl(map(shape, PASSAGES)))
    with_parallel(mill, path="p.jsonl", **settings).build()
    first, second = halves(mill)
    assert len(first + second) == 40 and all(each in first + second for each in PASSAGES)


def catalogues(mill, *contexts):
    for locale in ("de", "fr", "en"):
        messages = (
            f'msgctxt "{context}"\nmsgid "Sack {n}"\nmsgstr "{locale} {n}"\n#~\n'
            for n in range(100)
            for context in contexts
        )
        mill.write(f"po/{locale}.{'PO' if locale == 'fr' else 'po'}", "".join(messages))


def test_a_sample_of_catalogues_keeps_passages_whole_and_a_text_is_in_one_half(mill):
    catalogues(mill, "noun", "verb")
    with_parallel(mill, path="po", format="gettext", sample="50%").build()
    first, second = ({row["en"] for row in half} for half in halves(mill))
    assert first.isdisjoint(second) and all(each.startswith("Sack") for each in first)
    assert [*halves(mill)[0][0]] == ["de", "en", "fr"] and 70 < sum(map(len, halves(mill))) < 130


def test_a_locale_that_no_catalogue_has_is_named(mill, capsys):
    catalogues(mill, "")
    source(mill, path="po", format="gettext", where={"locale": ["de", "frr"]}).build()
    assert "no catalogue is for frr; did you mean fr?" in capsys.readouterr().err
