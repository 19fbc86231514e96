"""balance: parity learns what the library's ParityBpeTrainer learns."""

import json
import random

import pyarrow.parquet as pq
import pytest
from helpers import RAW, django_texts, jsonl, real_texts, shipped_params
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from tokmill.core.errors import TokmillError


def labelled(mill, texts, passages):
    mill.corpus(
        [{"text": text, "lang": label} for label in texts for text in texts[label]],
        source_field="lang",
    )
    mill.write("same.jsonl", jsonl(passages))
    mill.params["corpora"]["c"]["sources"].append({"path": "same.jsonl", "use": "parallel"})
    return mill.set()


def library_merges(mill, count, **options):
    rows = [*zip(mill.texts(column="source"), mill.texts(), strict=True)]
    steering = pq.read_table(mill / "data/clean/c/parallel/steering.parquet").to_pydict()
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainers.ParityBpeTrainer(num_merges=count, show_progress=False, **options).train_from_iterator(
        tokenizer,
        train_iterators=[[text for own, text in rows if own == label] for label in steering],
        dev_iterators=[*steering.values()],
    )
    return json.loads(tokenizer.to_str())["model"]["merges"]


def three_languages(mill):
    texts = {"en": real_texts()[:30], "ja": django_texts("ja"), "ru": django_texts("ru")}
    passages = [
        {"en": english[:80], "ja": japanese, "ru": russian}
        for english, japanese, russian in zip(
            real_texts()[100:200], texts["ja"], texts["ru"], strict=False
        )
    ]
    return labelled(mill, {label: each[100:] or each for label, each in texts.items()}, passages)


@pytest.mark.parametrize("options", [{}, {"global_merges": 150, "min_frequency": 3}])
def test_the_merges_are_the_librarys_on_real_text(mill, options):
    three_languages(mill).bpe(size=2257, balance="parity", **options).build()
    assert mill.spec("models/m")["model"]["merges"] == library_merges(mill, 2000, **options)


@pytest.mark.parametrize("seed", range(12))
def test_the_merges_are_the_librarys_on_random_text_full_of_ties(mill, seed):
    rng = random.Random(seed)
    letters = {label: rng.choice(["ab", "aab ", "abc  ", "aé中 ", "bcdefgh  "]) for label in "xyz"}

    def text(label):
        return "a" + "".join(rng.choices(letters[label], k=rng.choice([3, 20, 200])))

    texts = {label: [text(label) + "." for _ in range(rng.randint(1, 20))] for label in letters}
    passages = [{label: text(label) for label in letters} for _ in range(20)]
    options = {"global_merges": rng.choice([0, 0, 4]), "min_frequency": rng.choice([0, 0, 2])}
    labelled(mill, texts, passages).bpe(size=557, balance="parity", **options).build()
    assert mill.spec("models/m")["model"]["merges"] == library_merges(mill, 300, **options)


def test_an_extension_goes_on_as_training_would_have(mill):
    three_languages(mill).bpe(size=1200, balance="parity")
    entry = {"base": "m", "keep": 700, "vocab_size": 1200, "words": {"corpus": "c"}}
    mill.set(extend={"x": entry | {"balance": "parity"}}).build()
    assert mill.spec("models/x")["model"] == mill.spec("models/m")["model"]


def test_parallel_text_changes_no_plain_model_and_workers_no_fair_one(mill):
    three_languages(mill).bpe(size=900).bpe("fair", 900, balance="parity").build()
    before = mill.hashes()
    mill.forget()
    for script, name in (("fetch", "c"), ("clean", "c"), ("count", "fair"), ("train_bpe", "fair")):
        mill.script(script, name, TOKMILL_WORKERS=3, PYTHONHASHSEED=7)
    assert mill.hashes().items() <= before.items()
    mill.corpus(mill.texts())
    del mill.params["bpe"]["fair"], mill.params["tokenizers"]["fair"]
    mill.set().build()
    assert mill.hashes()["models/m/tokenizer.json"] == before["models/m/tokenizer.json"]


def test_a_language_that_lacks_either_text_or_runs_out_is_named(mill, capsys):
    texts = {"en": real_texts()[:9], "de": ["kurz"], "code": ["x = 1"]}
    passages = [{"en": f"a {n}", "de": f"ein langer Satz {n}", "fr": f"un {n}"} for n in range(20)]
    labelled(mill, texts, passages).bpe(balance="parity").build()
    said = capsys.readouterr().err
    assert "no training text for fr," in said and "no parallel text for code," in said
    assert "no pair was left to merge for de (at 260 tokens)" in said
    assert mill.model("models/m").size == 400


def test_parity_without_parallel_text_or_without_its_labels_is_refused(mill):
    with pytest.raises(TokmillError, match=r"bpe.m.balance: parity needs parallel text"):
        mill.corpus(["text"], clean=RAW).bpe(balance="parity").build()
    labelled(mill, {"english": ["text"]}, [{"en": f"a {n}", "de": f"b {n}"} for n in range(20)])
    with pytest.raises(TokmillError, match=r"has de, en, and the training text english"):
        mill.build()


def test_the_shipped_entry_is_fair_on_text_that_it_never_saw(mill):
    shipped = shipped_params()
    fair = shipped["bpe"]["fair"]
    mill.set(
        corpora={"world": shipped["corpora"]["world"]},
        bpe={"fair": fair, "plain": {"words": fair["words"], "vocab_size": 16384}},
        tokenizers={name: {"model": name} for name in ("fair", "plain")},
        evaluate={"e": {"corpus": "world", "tokenizers": "fair", "baselines": "plain"}},
    ).build()
    metrics = json.loads((mill / "data/reports/e/metrics.json").read_bytes())
    unseen = pq.read_table(mill / "data/clean/world/parallel/report.parquet").to_pydict()
    assert len(unseen) == 17
    assert set(mill.texts("world")).isdisjoint(text for each in unseen.values() for text in each)
    for name, (low, high) in {"fair": (1, 1.2), "plain": (2, 3)}.items():
        encode = mill.library(name).encode_batch
        tokens = {label: sum(map(len, encode(texts))) for label, texts in unseen.items()}
        costs = tokens.values()
        gini = sum(abs(a - b) for a in costs for b in costs) / (2 * len(costs) * sum(costs))
        spread = metrics[name]["parity"].pop("interval")
        assert spread["low"] < metrics[name]["parity"]["worst_over_best"] < spread["high"]
        assert metrics[name]["parity"] == {
            "tokens": tokens,
            "gini": pytest.approx(gini, abs=1e-4),
            "worst_over_best": pytest.approx(max(costs) / min(costs), abs=1e-4),
        }
        assert low < max(costs) / min(costs) <= high


def test_global_merges_that_leave_nothing_to_parity_are_warned_of(mill, capsys):
    three_languages(mill).bpe(size=400, balance="parity", global_merges=200).build()
    assert "all 143 merges are global ones" in capsys.readouterr().err
