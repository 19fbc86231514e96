"""What could make a report crown the wrong tokenizer."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import Mill, django_texts, jsonl, real_texts

from tokmill.clean.filtering import REASONS
from tokmill.core.errors import TokmillError
from tokmill.core.spans import Texts
from tokmill.core.work.manifest import open_artifact
from tokmill.count import sketch
from tokmill.count.sketch import Sketch
from tokmill.documents.figures import CleanFigures
from tokmill.encode.encoder import Encoder
from tokmill.models.families import read_model
from tokmill.report import page
from tokmill.report.comparison import Compared, Comparison
from tokmill.report.findings import findings
from tokmill.report.leaks import in_documents
from tokmill.report.metrics import measure
from tokmill.report.ranking import Tally, interval, rank
from tokmill.report.sample import draw_sample
from tokmill.report.sizes import Sizes

HELD = {"holdout": "30%"}


def metrics(mill):
    return json.loads((mill / "data/reports/e/metrics.json").read_bytes())


def headline(mill):
    page = (mill / "data/reports/e/report.html").read_text()
    return " ".join(re.sub("<.*?>", "", re.search('(?s)"headline">(.*?)</div>', page)[1]).split())


def compare(mill, *names, corpus="c", **settings):
    return mill.set(evaluate={"e": {"corpus": corpus, "tokenizers": names, **settings}})


def test_lost_text_is_no_compression_and_passes_no_gate(mill):
    words = [word for text in django_texts("ru") for word in re.findall("[а-я]{6,}", text)]
    mill.corpus(real_texts()[:20], name="d").corpus(words, clean=HELD).bpe(words={"corpus": "d"})
    mill.bpe("seen", words={"corpus": "d"}, alphabet="seen")
    mill.set(
        wordpiece={"w": {"words": {"corpus": "d"}, "vocab_size": 400}},
        tokenizers={"w": {"model": "w"}},
    )
    with pytest.raises(TokmillError, match="w: bytes_per_token is 1, and min_bytes_per_token is 2"):
        compare(mill, "w", baselines=["m", "seen"], gates={"min_bytes_per_token": 2.0}).build()
    found = metrics(mill)
    assert found["w"]["unknown_rate"] == found["w"]["lost_rate"] == found["seen"]["lost_rate"] == 1
    assert all(
        each["by_source"]["c"] <= 1 >= each["by_script"]["Cyrillic"] for each in found.values()
    )
    assert "only m can be ranked" in headline(mill)
    assert "Not ranked: w fails a gate; seen loses text" in headline(mill)
    assert [*mill.manifest("reports/e")["failed_gates"]] == ["w"]
    assert (found["m"]["split_character_rate"], found["w"]["split_character_rate"]) == (1, 0)


def test_stripped_vowels_are_lost_but_case_and_separators_are_not(mill):
    words = {"corpus": "c", "normalize": ["nfd", "strip_accents", "lowercase"]}
    mill.corpus([f"Mill | कि | {n}" for n in range(100, 200)], clean=HELD)
    mill.set(
        wordpiece={"w": {"words": words | {"split": {"separator": " | "}}, "vocab_size": 200}},
        tokenizers={"w": {"model": "w"}},
    )
    compare(mill, "w").build()
    assert metrics(mill)["w"]["lost_rate"] == pytest.approx(3 / len("Mill | कि | 100".encode()))


def test_a_tie_has_no_winner_and_a_larger_size_does_not_win_at_equal_size(mill):
    mill.corpus(real_texts(), clean=HELD).bpe(size=2000).bpe("twin", 2000).bpe("large", 4000)
    compare(mill, "m", "twin").build()
    assert headline(mill).startswith("With 2,000 tokens each: no winner")
    compare(mill, "m", "large").build("evaluate")
    own, equal = headline(mill).split("At an equal size")
    assert equal.startswith(" of 2,000: no winner, since they then need the same number")
    saving = 1 - metrics(mill)["large"]["tokens"] / metrics(mill)["m"]["tokens"]
    assert f"large needs the fewest tokens: {saving:.1%} fewer than m (95% interval" in own


@pytest.mark.parametrize("documents", [60, 3000])
def test_the_interval_holds_the_true_ratio_nineteen_times_in_twenty(documents):
    rng, hits = np.random.default_rng(0), 0
    for _ in range(1000):
        lengths = rng.integers(100, 1000, documents)
        found = interval(rng.binomial(lengths, rng.uniform(0.1, 0.5, documents)), lengths)
        hits += found.low < 0.3 < found.high
    assert 0.92 < hits / 1000 < 0.97


def test_a_small_steady_saving_wins_and_one_from_a_single_document_does_not():
    costs = np.random.default_rng(0).integers(100, 10_000, 50)

    def winner(other):
        tallies = {name: Tally(each, each, 0, 0) for name, each in {"a": costs, "b": other}.items()}
        return rank(tallies, {}).winner

    assert winner(costs - 1) == "b" and winner(costs + 1) == "a"
    assert winner(np.append(1, costs[1:] + 1)) is None


def test_held_out_text_that_was_trained_on_is_found_through_every_stage(mill, capsys):
    mill.corpus(real_texts(), clean=HELD).corpus(real_texts()[:200], name="d")
    mill.bpe(size=1000).bpe("other", 1000, {"corpus": "d"}).build()
    shutil.copytree(mill / "data/tokenizers/m", mill / "given")
    entry = {"base": "given", "vocab_size": 1100, "words": {"corpus": "d"}}
    names = "m", "other", "given", "x", "t"
    mill.set(
        pretrained={"given": {"path": "given"}},
        extend={"x": entry},
        trim={"t": {"base": "other", "vocab_size": 900, "words": {"corpus": "c"}}},
        tokenizers={name: {"model": name} for name in names[2:]},
        publish={"p": {"artifact": "tokenizers/m", "repo": "me/m"}},
    )
    compare(mill, *names).build()
    held = mill.texts(split="heldout")
    seen = len(set(held) & set(real_texts()[:200]))
    share = pytest.approx(seen / len(held))
    assert {name: each.get("trained_on") for name, each in metrics(mill).items()} == {
        "m": 0, "other": share, "given": None, "x": share, "t": share,
    }  # fmt: skip
    assert f"other was trained on {seen} of the {len(held)} held-out" in capsys.readouterr().err
    assert "other was trained on this text" in headline(mill)
    page = (mill / "data/reports/e/report.html").read_text()
    assert "among the training text of given, the base of x." in page
    assert sketch.SKETCH in mill.hashes("tokenizers/m").keys() - mill.hashes("release/p").keys()


def test_the_sketch_of_a_large_corpus_is_small_and_tells_the_share():
    hashes = np.random.default_rng(0).integers(-(2**63), 2**63, 1_100_000)
    found = Sketch.of(np.array_split(hashes[:1_000_000], 7))
    assert np.array_equal(found.hashes, np.sort(hashes[:1_000_000])[: sketch.MOST])
    seen, checked = found.overlap(hashes[900_000:])
    assert checked > 10_000 and seen / checked == pytest.approx(0.5, abs=0.02)


def test_a_source_with_too_little_held_out_is_listed_and_a_small_sample_skips_none(mill):
    rows = [{"text": text, "l": "en"} for text in real_texts()] + [{"text": "kurz", "l": "de"}]
    mill.write("ru.jsonl", jsonl(django_texts("ru")[:100]))
    mill.corpus(rows, clean={"holdout": "20%"}, source_field="l").bpe()
    mill.params["corpora"]["c"]["sources"].append({"path": "ru.jsonl"})
    compare(mill, "m", sample="60kB").build()
    assert [*mill.manifest("reports/e")["too_little"]] == ["de"]
    assert {"en", "ru"} <= metrics(mill)["m"]["by_source"].keys()


def test_a_baseline_must_exist_and_differ_from_the_tokenizers(mill):
    mill.corpus(["text"], clean=HELD).bpe()
    for baseline, told in (("n", "baselines: tokenizers has no entry named n"), ("m", "twice")):
        with pytest.raises(TokmillError, match=told):
            compare(mill, "m", baselines=baseline).build()


def test_the_page_can_explain_every_reason_of_clean():
    assert set(REASONS) <= page.REASONS.keys()


def test_one_source_that_was_trained_on_is_named_and_has_no_winner(mill, capsys):
    russian = [*dict.fromkeys(django_texts("ru"))][:60]
    rows = [{"text": f"{word} {n}", "l": "en"} for n in range(2500) for word in ("mill", "sack")]
    mill.corpus(rows + [{"text": x, "l": "ru"} for x in russian], clean=HELD, source_field="l")
    mill.corpus([*russian, *real_texts()[:20]], name="d").bpe("leaky", 900, {"corpus": "d"})
    compare(
        mill.corpus(real_texts()[:20], name="b").bpe(words={"corpus": "b"}), "m", "leaky"
    ).build()
    assert 0 < metrics(mill)["leaky"]["trained_on"] < 0.05
    assert re.search(r"leaky was trained on .* \(100% of ru\)", capsys.readouterr().err)
    page = (mill / "data/reports/e/report.html").read_text()
    row = re.search("(?s)<tr><td>ru .*?</tr>", page)[0]
    assert "100% trained on" in row and "best" not in row


@pytest.fixture(scope="module")
def languages(tmp_path_factory):
    """`leaky` has read every message and parallel text, but all within one document."""
    mill, ru, el = Mill(tmp_path_factory.mktemp("languages")), *map(django_texts, ("ru", "el"))
    rows = [{"text": text, "l": "ru"} for text in ru[300:]]
    rows += [{"text": text, "l": "el"} for text in el[300:500]]
    mill.corpus(rows, clean=HELD, source_field="l")
    mill.write(
        "same.jsonl", jsonl({"ru": a, "el": b} for a, b in zip(ru[:300], el[:300], strict=True))
    )
    mill.params["corpora"]["c"]["sources"].append({"path": "same.jsonl", "use": "parallel"})
    mill.corpus(["".join(f'msgstr "{text}"\n' for text in ru + el)], name="d")
    mill.bpe(size=2000).bpe("fair", 600, balance="parity").bpe("leaky", 2000, {"corpus": "d"})
    mill.corpus(real_texts()[:40], name="b").bpe("other", 600, {"corpus": "b"})
    compare(mill, "m", "fair", "leaky", "other").build()
    return mill


def test_text_that_was_trained_on_within_longer_documents_is_found(languages):
    found = metrics(languages)
    assert found["leaky"]["trained_on"] > 0.95 < found["leaky"]["parallel_trained_on"]
    assert found["m"]["trained_on"] == found["other"]["trained_on"] == 0
    assert found["other"]["parallel_trained_on"] == 0
    assert "Not ranked: leaky was trained on this text" in headline(languages)
    assert "Not judged on parallel text: leaky was trained on" in headline(languages)


def test_the_headline_gives_parity_with_its_price_and_the_sizes(languages):
    fair, plain = (metrics(languages)[name]["parity"]["tokens"].values() for name in ("fair", "m"))
    extra = [one / other - 1 for one, other in zip(fair, plain, strict=True)]
    for told in (
        f"with fair, the dearest needs {max(fair) / min(fair):.2f} times the tokens",
        f"with m, {max(plain) / min(plain):.2f}",
        f"more tokens than m in {sum(each > 0 for each in extra)} of them, up to {max(extra):.1%}",
        "Their sizes differ: fair has 600 tokens, and m has 2,000.",
    ):
        assert told in headline(languages)


def sketched(texts):
    hashes = sketch.hashes_of(Texts.from_strings(texts))
    return Sketch.of([hashes.documents], parts=[hashes.parts])


def share_seen(found, texts, training=()):
    batches = [Texts.from_strings(texts)], [Texts.from_strings(training)]
    return in_documents(found, {"s": batches[0]}, batches[1]).total.share


def test_documents_that_were_trained_on_in_pieces_are_found_and_boilerplate_is_no_leak():
    texts = real_texts()[:100]
    pieces = [part for text in texts[:30] for part in text.split("\n\n")]
    assert share_seen(sketched(pieces), texts) == pytest.approx(0.3, abs=0.03)
    licensed = [f"{texts[0]} {text[:300]}" for text in texts[50:]]
    assert share_seen(sketched(licensed[:10]), licensed[20:], licensed[10:20]) == 0


def test_what_a_sketch_cannot_tell_is_unknown():
    texts, stored = real_texts()[:50], Mill(Path(__file__).parents[1] / "released/0.2")
    assert share_seen(sketched(texts), [f"mill {n}" for n in range(50)]) is None
    old = Sketch.read(stored / "data/tokenizers/b")
    assert share_seen(old, texts) is None
    assert share_seen(old, stored.texts("notes")) == 1


def test_too_few_documents_get_advice_that_fits_a_project_or_its_lack(languages):
    corpus = open_artifact(languages / "data/clean/c", CleanFigures)
    sample, model = draw_sample(corpus, 600), read_model(languages / "data/tokenizers/other")
    measured = measure(encoder := Encoder(model), sample, Sizes(model), None, None)
    compared = {"other": Compared("BPE", encoder.library, None, "", measured, [])}
    within, without = (
        findings(Comparison(*project, sample, compared, None))
        for project in (("c", corpus.figures), (None, None))
    )
    assert next(each for each in within if "too little" in each.what.lower()).advice.startswith(
        "Raise sample"
    )
    assert len(without) >= 4 and "Give more documents" in str(without)
    assert not re.search("held|holdout|corpora|entry|vocab_size|balance|words[.]", str(without))
