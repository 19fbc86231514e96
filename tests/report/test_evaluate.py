import json
import math
import re
import shutil

import pytest
from helpers import Mill, django_texts, jsonl, real_texts
from tokenization_scorer import score
from tokenizers.pre_tokenizers import ByteLevel

from tokmill.core.errors import TokmillError

HOSTILE = "</script><script>document.title='owned'</script><img src=x> "
RUSSIAN = [f"мельница стоит у реки и мелет зерно {n}" for n in range(60)]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    mill = Mill(tmp_path_factory.mktemp("evaluate"))
    mill.write("manual.jsonl", jsonl(real_texts()[:120]))
    mill.write("russian.jsonl", jsonl(RUSSIAN))
    mill.write("web.jsonl", jsonl([HOSTILE + str(n % 30) for n in range(40)]))
    sources = [
        {"path": "manual.jsonl"},
        {"path": "russian.jsonl"},
        {"path": "web.jsonl", "name": "<b>web"},
    ]
    mill.set(corpora={"c": {"sources": sources, "clean": {"holdout": "30%"}}}).bpe(size=2000)
    mill.set(
        wordpiece={"w": {"words": {"corpus": "c"}, "vocab_size": 900, "max_word_chars": 12}},
        tokenizers={"w": {"model": "w"}},
    )
    mill.set(evaluate={"e": {"corpus": "c", "tokenizers": ["w", "m"]}}).build()
    return mill


def read(mill, name, entry="e"):
    return json.loads((mill / "data/reports" / entry / name).read_bytes())


@pytest.mark.parametrize("name", ["m", "w"])
def test_the_figures_are_what_the_library_and_tokenization_scorer_give(project, name):
    texts, tokenizer, figures = (
        project.texts(split="heldout"),
        project.library(name),
        read(project, "metrics.json")[name],
    )

    def cost_of(text):
        """An unknown token counts as the bytes that it stands for."""
        found = tokenizer.encode(text, add_special_tokens=False)
        spans = zip(found.ids, found.offsets, strict=True)
        return sum(1 if token else len(text[start:end].encode()) for token, (start, end) in spans)

    rows = [each.ids for each in tokenizer.encode_batch(texts, add_special_tokens=False)]
    ids = [token for row in rows for token in row]
    cost = sum(map(cost_of, texts))
    expected = {
        "bytes_per_token": len("".join(texts).encode()) / cost,
        "tokens_per_word": cost / len(" ".join(texts).split()),
        "unknown_rate": ids.count(0) / len(ids),
        "round_trip": sum(
            tokenizer.decode(row) == text for row, text in zip(rows, texts, strict=True)
        )
        / len(texts),
        "vocab_used": len(set(ids)) / tokenizer.get_vocab_size(),
        "renyi_efficiency": score(" ".join(map(str, ids)), metric="renyi", power=2.5),
        "renyi_efficiency_2": score(" ".join(map(str, ids)), metric="renyi", power=2),
    }
    assert {key: figures[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert (figures["unknown_rate"] > 0, figures["round_trip"] < 1) == (name == "w",) * 2

    def compression(some):
        return pytest.approx(
            len("".join(some).encode()) / sum(map(cost_of, some)),
            abs=1e-4,
        )

    russian = [text for text in texts if text in RUSSIAN]
    assert figures["by_source"]["russian"] == compression(russian)
    assert figures["by_script"]["Cyrillic"] == compression(
        [text.rpartition(" ")[0] for text in russian]
    )


@pytest.mark.parametrize("name", ["t5", "smol"])
def test_a_script_has_the_tokens_that_the_library_puts_on_its_words(public, mill, name):
    texts = [*django_texts("ru")[:400], *real_texts()[:40], "мир\x04и\U00050000 мель"]
    texts.append(" ".join(django_texts("el")[:20]))
    shutil.copytree(public(name) / "data/tokenizers" / name, mill / "given")
    mill.write("held.jsonl", jsonl(texts))
    mill.corpus(["some text to train on"])
    mill.params["corpora"]["c"]["sources"].append({"path": "held.jsonl", "use": "heldout"})
    mill.set(
        pretrained={"p": {"path": "given"}},
        tokenizers={"p": {"model": "p"}},
        evaluate={"e": {"corpus": "c", "tokenizers": "p"}},
    ).build()
    tokenizer, length, tokens = mill.library("p"), 0, 0
    for text in mill.texts(split="heldout"):
        words = [*re.finditer("( ?[A-Za-zÀ-ÖØ-öø-ɏ]+)+", text)]
        inside = {place for each in words for place in range(*each.span())}
        found = tokenizer.encode(text, add_special_tokens=False)
        length += sum(len(each[0].encode()) for each in words)
        tokens += sum(not inside.isdisjoint(range(*span)) for span in found.offsets)
    figures = read(mill, "metrics.json")["p"]
    # T5 gives a word at the start of a line a space, and the library has no place for that.
    assert figures["by_script"]["Latin"] == pytest.approx(
        length / tokens, rel=0.01 if name == "t5" else 1e-4
    )
    lacking = set(ByteLevel.alphabet()) - tokenizer.get_vocab().keys()
    assert figures.get("missing_bytes") == (len(lacking) if name == "smol" else None)
    told = "p has no token for 21 of the 256 bytes, of which text can hold 8: 0x04, 0x06"
    page = (mill / "data/reports/e/report.html").read_text()
    assert (told in page) == (name == "smol")
    assert re.search(r"Too few documents have Greek to judge by\.\s.*holdout_min", page)


def test_each_point_of_the_curve_is_the_model_cut_to_that_size(project):
    points = {
        each["vocab_size"]: each["bytes_per_token"]
        for each in read(project, "curve.json")
        if each["tokenizer"] == "m"
    }
    assert len(points) > 8 and max(points) == 2000
    texts = project.texts(split="heldout")
    for size, value in points.items():
        project.set(tokenizers={"cut": {"model": "m", "vocab_size": size}}).stage(
            "post_configure", "cut"
        )
        tokens = sum(map(len, project.library("cut").encode_batch(texts)))
        assert math.isclose(value, len("".join(texts).encode()) / tokens, abs_tol=1e-4)


def test_unreachable_rare_and_longest_tokens_are_listed(mill):
    mill.corpus([f"abcd {n}" for n in range(100)], clean={"holdout": "20%"}).bpe(size=257).build()
    spec = mill.spec("models/m")
    spec["model"]["vocab"] |= {"ab": 257, "bc": 258, "abc": 259, "xy": 260}
    spec["model"]["merges"] = [["a", "b"], ["b", "c"], ["a", "bc"], ["x", "y"]]
    mill.write("odd.json", json.dumps(spec))
    mill.set(
        pretrained={"p": {"path": "odd.json"}},
        tokenizers={"p": {"model": "p"}},
        evaluate={"e": {"corpus": "c", "tokenizers": "p"}},
    ).build()
    listed = {
        kind: [each["text"] for each in tokens]
        for kind, tokens in mill.manifest("reports/e")["odd_tokens"]["p"].items()
    }
    assert (listed["unreachable"], listed["rare"][:2], listed["longest"][0]) == (
        ["abc"],
        ["bc", "xy"],
        "abc",
    )


def test_a_failed_gate_fails_the_stage_after_the_report_is_written(project):
    gates = {"min_bytes_per_token": 1, "max_unknown_rate": "0%", "min_round_trip": "100%"}
    project.set(evaluate={"gated": {"corpus": "c", "tokenizers": ["m", "w"], "gates": gates}})
    with pytest.raises(TokmillError, match=r"w: unknown_rate is .*; w: round_trip is"):
        project.stage("evaluate", "gated")
    assert list(project.manifest("reports/gated")["failed_gates"]) == ["w"]
    assert "w fails a gate" in (project / "data/reports/gated/report.html").read_text()


def test_the_report_is_the_same_in_another_process(project):
    before = project.hashes("reports/e")
    project.script("evaluate", "e", PYTHONHASHSEED=5, LC_ALL="C", TZ="Asia/Tokyo")
    assert project.hashes("reports/e") == before
