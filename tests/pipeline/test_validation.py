"""A mistake stops the run before any work, with a line that says where, what and what to do."""

import re
from contextlib import chdir

import pytest

from tokmill.core.errors import TokmillError
from tokmill.pipeline.params import Params
from tokmill.pipeline.pin import pin
from tokmill.pipeline.project import load_project

GOOD = """\
corpora:
  web: {sources: [{path: a.txt}]}
bpe:
  base: {words: {corpus: web}, vocab_size: 70000, special_tokens: ["<e>"]}
tokenizers:
  tok: {model: base, eos_token: "<e>"}
chunks:
  rows: {corpus: web, tokenizer: tok}
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "vocab_size",
            "vocab_sise",
            "bpe.base.vocab_sise: unknown setting; did you mean vocab_size?",
        ),
        (
            "{corpus: web}",
            "{corpus: web, splitt: gpt2}",
            "bpe.base.words.splitt: unknown setting; did you mean split?",
        ),
        (
            "a.txt}",
            "a.txt, feild: x}",
            "corpora.web.sources[0].feild: unknown setting; did you mean field?",
        ),
        ("chunks:", "chunk:", "chunk: unknown section; did you mean chunks?"),
        ("vocab_size: 70000,", "", "bpe.base.vocab_size: this setting is required"),
        ("70000", "big", "bpe.base.vocab_size: expected an integer, not 'big'"),
        ("70000", "100", "257 or more"),
        (
            "{corpus: web}",
            "{corpus: wbe}",
            "bpe.base.words.corpus: corpora has no entry named wbe; did you mean web?",
        ),
        (
            "tokenizer: tok",
            "tokenizer: base",
            "chunks.rows.tokenizer: tokenizers has no entry named base; choose from tok",
        ),
        (
            "{corpus: web}",
            "{corpus: web, split: {regex: '(a'}}",
            "bpe.base.words.split[0]: invalid regex (a",
        ),
        ("{corpus: web}", "{corpus: web, split: gtp2}", "did you mean gpt2?"),
        ("vocab_size", "temperature: 3, vocab_size", "unknown setting; it belongs under words"),
        ("{corpus: web}", "{corpus: web, weights: {b: 2}}", "no entry named b; choose from a"),
        ("a.txt", "'*.jsonl'", "corpora.web.sources[0]: *.jsonl matches no file"),
        ("a.txt", "empty.txt", "corpora.web: the corpus is empty"),
        ("a.txt", "data/raw/web/a.txt", "which the pipeline overwrites"),
        ("a.txt", "'**/*.txt'", "it matches data/raw/web/a.txt, which the pipeline overwrites"),
        ("a.txt}", "a.txt, hub: a/b}", "exactly one of path, hub and pypi"),
        ("a.txt}]", "a.txt}], clean: {holdout: 5}", "corpora.web.clean.holdout: expected a share"),
        (
            'eos_token: "<e>"',
            'eos_token: "<x>"',
            "tokenizers.tok.eos_token: base has no special token <x>",
        ),
        (', eos_token: "<e>"', "", "chunks.rows: tokenizers.tok has no eos_token"),
        ('"<e>"]', '"<e>", "<é>"]', "would decode to other text"),
        ("tok}", "tok, dtype: uint16}", "uint16 is too narrow for 70,000 tokens"),
        ("tok}", "tok, packing: none}", "cannot hold packing: none"),
        ("tok}", "tok, format: text, packing: best_fit}", "needs packing: concat"),
        ("tok}", "tok, stride: 4}", "stride belongs to packing: windows"),
        ("  rows:", "  7:", "chunks.7: a name is a letter"),
        ("chunks:", "publish:\nchunks:", "publish: expected named entries"),
        (
            "chunks:",
            "pretrained: {base: {hub: a/b}}\nchunks:",
            "pretrained.base: bpe has this name too",
        ),
        (
            "chunks:",
            "extend: {x: {base: x, words: {corpus: web}, vocab_size: 9}}\nchunks:",
            "x -> x is a circle",
        ),
        ("chunks:", "bpe: {}\nchunks:", "params.yaml:7: bpe appears twice"),
        ("a.txt}", "a.txt, name: 2024-01-01}", "params.yaml:2: DVC cannot read a bare date"),
        ("[{path", "[[{path", "params.yaml:2:"),
    ],
)
def test_a_mistake_is_one_line(mill, old, new, message):
    mill.write("a.txt", "text")
    mill.write("empty.txt", "")
    mill.write("data/raw/web/a.txt", "text")
    mill.write("params.yaml", GOOD.replace(old, new))
    with chdir(mill.folder), pytest.raises(TokmillError, match=re.escape(message)) as error:
        pin(load_project())
    assert str(error.value).startswith("params.yaml:") and "\n" not in str(error.value)


def test_make_stops_at_a_mistake_before_dvc_starts(mill):
    mill.init().write("params.yaml", GOOD.replace("words:", "wrods:"))
    said = mill.run("make", ok=False).splitlines()
    assert (
        said[0] == "error: params.yaml: bpe.base.wrods: unknown setting; did you mean words?"
        and len(said) == 2
    )


@pytest.mark.parametrize(
    "scalar", ["no", "on", "1e6", "010", "1:30", "0o17", "1_000", "true", "~", ".5", "v1.0"]
)
def test_params_are_read_as_dvc_reads_them(scalar):
    from dvc.utils.serialize import parse_yaml

    ours, theirs = Params(f"a: {scalar}").data, parse_yaml(f"a: {scalar}", "params.yaml")
    assert ours == theirs and type(ours["a"]) is type(theirs["a"])
