"""An extension for a language serves that language, and leaves the others as they were."""

import json
import re

import pytest
from helpers import django_texts, hub_repo, odd_texts, real_texts

from tokmill.core.errors import TokmillError
from tokmill.encode.encoder import Encoder

ENGLISH = real_texts()[::4]


def extended(mill, base, size, texts, scripts=None, **settings):
    words = {"corpus": "new"} | ({"scripts": scripts} if scripts else {})
    entry = {"base": base, "vocab_size": size, "words": words} | settings
    line = (
        mill.corpus(texts, "new").set(extend={"x": entry}, tokenizers={"x": {"model": "x"}}).build()
    )
    return (
        mill.library("x"),
        json.loads((mill / "data/tokenizers/x/new_tokens.json").read_bytes()),
        line,
    )


def ids(tokenizer, texts):
    return [each.ids for each in tokenizer.encode_batch(texts)]


@pytest.fixture
def smol(mill):
    pretrained = {"smol": {"hub": hub_repo("smol")}}
    return mill.set(pretrained=pretrained, tokenizers={"smol": {"model": "smol"}})


@pytest.mark.parametrize(
    ("locale", "script", "letters"), [("hi", "Devanagari", "[ऀ-ॿ�]"), ("ru", "Cyrillic", "[Ѐ-ԯ�]")]
)
def test_with_scripts_new_tokens_hold_them_and_other_text_keeps_its_ids(
    smol, locale, script, letters
):
    texts = django_texts(locale)
    tokenizer, new, line = extended(smol, "smol", 49_152 + 800, texts + ENGLISH, [script])
    assert len(new) == 800 and all(re.search(letters, each["text"]) for each in new)
    others = [
        *real_texts(),
        "আমি বই পড়ি । সে লেখে।",
        *(each for each in odd_texts(0, 2000) if not re.search(letters, each)),
    ]
    assert ids(tokenizer, others) == ids(smol.library("smol"), others)
    assert re.search(rf"; 0 of \d+ documents with no {script} change their ids", line)
    assert tokenizer.decode_batch(ids(tokenizer, texts)) == texts
    encoder = Encoder(smol.model("tokenizers/x"))
    assert not encoder.why_slow and encoder.encode_texts(texts) == ids(tokenizer, texts)


def test_hindi_words_stay_whole_and_without_scripts_the_warning_says_how(smol, capsys):
    texts = django_texts("hi")
    cut, _, _ = extended(smol, "smol", 49_152 + 1500, texts)
    said = capsys.readouterr().err
    assert "set words.scripts: [Devanagari]" in said and "add text" not in said
    whole, _, _ = extended(smol, "smol", 49_152 + 1500, texts, "Devanagari")
    assert len(whole.encode(" कृपया").ids) == 1 < len(cut.encode(" कृपया").ids)
    assert len(whole.pre_tokenizer.pre_tokenize_str("(किताब) abcकिताब")) == 5
    assert "as words.scripts does" in smol.tokmill("export", "gguf", "tokenizers/x", "x", ok=False)


def test_without_scripts_the_documents_that_change_are_counted(smol, capsys):
    texts = django_texts("ru") * 3
    tokenizer, _, _ = extended(smol, "smol", 49_152 + 1500, texts + ENGLISH)
    others = [each for each in texts + ENGLISH if not re.search("[Ѐ-ԯ]", each)]
    pairs = zip(ids(tokenizer, others), ids(smol.library("smol"), others), strict=True)
    changed, manifest = sum(one != other for one, other in pairs), smol.manifest("models/x")
    assert (manifest["changed_documents"], manifest["other_documents"]) == (changed, len(others))
    assert changed and "set words.scripts: [Cyrillic]" in capsys.readouterr().err


def test_superwords_in_another_script_get_no_advice_to_set_scripts(mill, capsys):
    words = {"corpus": "c", "split": "superword"}
    mill.corpus(django_texts("ru") + ENGLISH).bpe(size=1000)
    mill.set(extend={"x": {"base": "m", "keep": 800, "vocab_size": 1400, "words": words}})
    assert "across spaces" in str(mill.build())
    assert "words.scripts" not in capsys.readouterr().err


def test_missing_bytes_are_named_and_can_be_added(smol, capsys):
    text = "".join(map(chr, range(256))) + "\U000f0000"
    lossy, _, _ = extended(smol, "smol", 49_200, ENGLISH)
    assert (
        "21 byte values" in capsys.readouterr().err and lossy.decode(lossy.encode(text).ids) != text
    )
    whole, new, _ = extended(smol, "smol", 49_200, ENGLISH, add_missing_bytes=True)
    assert whole.decode(whole.encode(text).ids) == text and whole.get_vocab_size() == 49_200
    assert [each["pieces"] for each in new[:21]] == [
        []
    ] * 21 and "byte values" not in capsys.readouterr().err


def test_a_byte_fallback_model_gains_characters_and_then_merges(mill):
    mill.corpus(real_texts()).bpe(
        size=1200, words={"split": "sentencepiece"}, alphabet="characters"
    )
    texts = django_texts("ru")
    tokenizer, new, _ = extended(mill, "m", 1700, texts + ENGLISH, "Cyrillic")
    base = mill.library("m")
    assert ids(tokenizer, ENGLISH) == ids(base, ENGLISH) and tokenizer.get_vocab_size() == 1700
    assert 3 * sum(map(len, ids(tokenizer, texts))) < sum(map(len, ids(base, texts)))
    assert all(
        base.decode([base.token_to_id("a"), *each["pieces"]]) == "a" + each["text"] for each in new
    )
    assert mill.auto("x").batch_decode(ids(tokenizer, texts)) == texts
    assert mill.spec("models/x")["pre_tokenizer"] is None
    assert "gave the same ids" in mill.tokmill("export", "sentencepiece", "tokenizers/x", "x.model")


def test_a_mistyped_script_is_refused(mill):
    with pytest.raises(TokmillError, match="did you mean Devanagari"):
        extended(mill.corpus(ENGLISH).bpe(), "m", 500, ENGLISH, "Devanagri")


def test_a_script_that_the_corpus_lacks_is_refused(mill):
    with pytest.raises(TokmillError, match="the corpus has no Thai"):
        extended(mill.corpus(ENGLISH).bpe(), "m", 500, ENGLISH, "Thai")
