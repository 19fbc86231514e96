"""Labels, kept fields, filters on fields, and a user's own held-out set."""

import json
import re

import pandas
import pytest
from helpers import RAW, jsonl, real_texts

from tokmill.commands.init.project import init
from tokmill.core.errors import TokmillError
from tokmill.pipeline.params import Params

LANGUAGES = ["de", "en", "fr"]
ROWS = [
    {"text": text, "lang": LANGUAGES[n % 3], "id": n} for n, text in enumerate(real_texts()[:60])
]


def save(mill, name, rows):
    frame = pandas.DataFrame(rows)
    if name.endswith("jsonl"):
        mill.write(name, jsonl(rows))
    else:
        (frame.to_csv if name.endswith("csv") else frame.to_parquet)(mill / name, index=False)


def corpus(mill, *sources, clean=RAW):
    return mill.set(corpora={"c": {"sources": list(sources), "clean": clean}})


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_one_file_with_a_label_column_equals_a_file_for_each_label(mill, name):
    rows, clean = ROWS + ROWS[:4], {"holdout": "30%", "min_chars": 2000, "strip_control": True}
    for label in LANGUAGES:
        save(mill, f"{label}.jsonl", [row for row in rows if row["lang"] == label])
    save(mill, name, rows)
    mill.bpe(words={"weights": {"de": 5, "fr": 0}}).set(
        evaluate={"e": {"corpus": "c", "tokenizers": "m"}}
    )
    found = []
    one = [{"path": name, "source_field": "lang", "shard_size": "50KB"}]
    for sources in ([{"path": f"{label}.jsonl"} for label in LANGUAGES], one):
        corpus(mill, *sources, clean=clean).build()
        metrics = json.loads((mill / "data/reports/e/metrics.json").read_bytes())
        del metrics["m"]["interval"]  # its draws follow the order of the documents
        found.append([mill.manifest("clean/c")["by_source"], mill.spec("models/m"), metrics])
    assert found[0] == found[1] and [*found[1][2]["m"]["by_source"]] == LANGUAGES
    kept = [row for row in ROWS if row["text"] in mill.texts()]
    assert [(row["text"], row["lang"]) for row in kept] == [
        *zip(mill.texts(), mill.texts(column="source"), strict=True)
    ]
    mill.params["bpe"]["m"]["words"]["weights"]["de"] = 2
    assert re.search(r"reused (\d+) of \1 shards", mill.set().stage("count", "m"))


def test_a_missing_label_is_the_sources_name_and_a_wrong_field_is_an_error(mill, capsys):
    mill.corpus(
        [{"text": "a", "lang": "de"}, {"text": "b"}, {"text": "c", "lang": 7}], source_field="lang"
    ).build()
    assert mill.texts(column="source") == ["de", "c", "7"]
    assert "1 document with no lang got the label c" in capsys.readouterr().err
    for setting, value in (("source_field", "lnag"), ("where", {"lnag": "de"})):
        with pytest.raises(TokmillError, match=f"{setting}: no record has the field lnag"):
            mill.corpus(ROWS, **{setting: value}).build()


def test_a_label_column_with_thousands_of_values_is_refused_before_the_rest_is_read(mill):
    mill.corpus([], source_field="id").write(
        "c.jsonl", jsonl({"text": "a", "id": n} for n in range(1001)) + "{"
    )
    with pytest.raises(TokmillError, match="source_field: id has over 1,000 different values"):
        mill.build()


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
@pytest.mark.parametrize(
    ("where", "texts"),
    [
        ({"lang": ["de", "no"]}, "ab"),
        ({"score": {"min": 9}}, "bc"),
        ({"score": {"min": 2.5, "max": 9}}, "ac"),
        ({"score": 10, "ok": True}, "b"),
        ({"ok": False}, "c"),
        ({"score": None}, "d"),
    ],
)
def test_where_compares_values_the_same_in_any_format(mill, name, where, texts):
    table = [
        ("a", "de", 2.5, True),
        ("b", "no", 10, True),
        ("c", "en", 9, False),
        ("d", "en", None, True),
    ]
    save(
        mill, name, [dict(zip(("text", "lang", "score", "ok"), row, strict=True)) for row in table]
    )
    corpus(mill, {"path": name, "where": where}).build()
    assert mill.texts() == [*texts]
    figures = mill.manifest("clean/c")
    assert (figures["read"], figures["dropped"]["filtered"]) == (4, 4 - len(texts))


def test_a_cell_that_is_no_number_is_a_broken_record(mill):
    mill.write("a.csv", "text;score\na;4\nb;3,5\n")
    with pytest.raises(TokmillError, match=r"a\.csv:3: score is '3,5'"):
        corpus(mill, {"path": "a.csv", "where": {"score": {"min": 3}}}).build()


def test_kept_columns_have_their_own_type_and_lose_nothing_when_it_drifts(mill, capsys):
    first = {"n": 1, "x": 1, "id": 1, "source": "web", "meta": {"tags": ["a"]}, "ok": True}
    second = {"n": 2**60, "x": 0.5, "id": "1", "source": None, "meta": {"tags": None}}
    mill.write("a.jsonl", jsonl([{"text": "a", **first}]))
    mill.write("b.jsonl", jsonl([{"text": "b", **second}]))
    mill.write("c.txt", "c")
    keep = ["n", "x", "id", "source", "meta.tags", "ok"]
    corpus(
        mill, *({"path": f"{name}.jsonl", "keep_fields": keep} for name in "ab"), {"path": "c.txt"}
    ).build()
    table = pandas.read_parquet(sorted((mill / "data/clean/c").glob("*.parquet")))  # one schema
    assert [*table["source"]] == ["a", "b", "c"]
    assert {name: mill.texts(column=name) for name in [*keep[:3], "kept_source", *keep[4:]]} == {
        "n": [1, 2**60, None],
        "x": [1.0, 0.5, None],
        "id": ["1", '"1"', None],
        "kept_source": ["web", None, None],
        "meta.tags": ['["a"]', None, None],
        "ok": [True, None, None],
    }
    assert "id has values of several types" in capsys.readouterr().err


@pytest.mark.parametrize("dedup", [True, False])
def test_a_users_own_heldout_set_is_all_that_is_held_out_and_leaves_training(mill, dedup):
    texts = real_texts()[:200]
    mill.write("train.jsonl", jsonl([*texts, texts[0], texts[199]]))
    mill.write("valid.jsonl", jsonl([texts[0], "only here"]))
    sources = [
        {"path": "train.jsonl", "shard_size": "99KB"},
        {"path": "valid.jsonl", "use": "heldout"},
    ]
    corpus(mill, *sources, clean={"dedup": dedup}).bpe().set(
        evaluate={"e": {"corpus": "c", "tokenizers": "m"}}
    ).build()
    assert mill.texts(split="heldout") == [texts[0], "only here"]
    assert mill.texts() == (texts[1:] if dedup else [*texts[1:], texts[199]])
    assert mill.manifest("clean/c")["by_source"]["train"]["dropped"]["in_heldout"] == 2


@pytest.mark.parametrize(
    "chunks",
    [
        {"packing": "best_fit", "shuffle": 1, "format": "parquet"},
        {},
        {"format": "text", "shuffle": 2},
    ],
)
def test_trace_leads_from_a_row_to_its_files_records_and_kept_fields(mill, chunks):
    rows = [
        {"text": f"<{n}> " * (n % 7 + 1), "lang": LANGUAGES[n % 3], "id": f"i{n}"}
        for n in range(1, 90)
    ]
    mill.corpus(
        rows[:1] + rows, clean={}, source_field="lang", keep_fields="id", shard_size=900
    ).bpe(size=257)
    mill.set(
        chunks={"k": {"corpus": "c", "tokenizer": "m", "length": 99, "shard_size": 999} | chunks}
    ).build()
    shown = mill.tokmill("show", "chunks/k", "--rows", "13", "--all")
    traced = re.findall(
        r'(\w+)  c\.jsonl:(\d+)  \{"id": "i(\d+)"\}',
        mill.tokmill("trace", "chunks/k", "--row", "13"),
    )
    assert all(
        (label, int(line)) == (LANGUAGES[int(n) % 3], int(n) + 1) for label, line, n in traced
    )
    inside = set(re.findall(r"<(\d+)>", shown))
    assert inside and inside <= {n for *_, n in traced} and len(traced) <= len(inside) + 2
    assert "numbered from 0" in mill.tokmill("trace", "chunks/k", "--row", "999", ok=False)
    mill.corpus(rows[5:]).build("corpora")
    assert "has changed since chunks/k was built" in mill.tokmill("trace", "chunks/k", ok=False)


def test_two_sources_with_one_default_name_are_warned_of_and_init_names_them(
    mill, capsys, monkeypatch
):
    paths = [f"{label}/train.jsonl" for label in ("en", "fr")]
    for path in paths:
        mill.write(path, jsonl([path]))
    corpus(mill, *({"path": path} for path in paths)).build()
    assert "both named train, and count as one" in capsys.readouterr().err
    monkeypatch.chdir(mill.folder)
    init(mill / "demo", paths)
    sources = Params((mill / "demo/params.yaml").read_bytes()).data["corpora"]["main"]["sources"]
    assert [each["name"] for each in sources] == ["en", "fr"]


def test_init_says_which_fields_it_uses_and_leaves_out_and_suggests_a_label(mill, capsys):
    save(
        mill,
        "a.parquet",
        [
            {"title": f"A title {row['id']}", "body": row["text"], "lang": row["lang"], "id": 1}
            for row in ROWS
        ],
    )
    init(mill / "demo", [str(mill / "a.parquet")])
    said = capsys.readouterr().out
    for part in (
        "field body",
        "left out: title, lang, id",
        "field: [title, body]",
        "source_field: lang",
    ):
        assert part in said
    assert "# source_field: lang" in (mill / "demo/params.yaml").read_text()
