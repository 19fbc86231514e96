"""A template that replaces a model's own says when the default system prompt goes with it."""

import pytest
from helpers import EOS

import tokmill

TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
DEFAULT = "{% if messages[0].role != 'system' %}<|im_start|>system\nBe brief.<|im_end|>{% endif %}"


@pytest.mark.parametrize(
    ("own", "new", "is_dropped"),
    [
        (DEFAULT + TURNS, "chatml", True),
        ("[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\n{{ messages[0].content }}", "chatml", True),
        (DEFAULT + TURNS, "new.jinja", False),
        (DEFAULT + TURNS, None, False),
        (TURNS, "chatml", False),
        ("{{ eos_token + '### Human: ' + messages[0].content }}", "chatml", False),
    ],
)
def test_a_dropped_system_prompt_is_quoted(mill, capsys, own, new, is_dropped):
    mill.corpus(["ab"]).bpe(size=259, special_tokens=[EOS, "<|im_start|>", "<|im_end|>"]).build()
    for name, content in mill.tokenizer_files().items():
        mill.write(f"theirs/{name}", content)
    mill.write("theirs/chat_template.jinja", own)
    mill.write("new.jinja", f"{DEFAULT}\n{TURNS}")
    entry = {"model": "p"} | ({"chat_template": new} if new else {})
    mill.set(pretrained={"p": {"path": "theirs"}}, tokenizers={"m": entry}).build()
    said = capsys.readouterr().err
    assert ("system prompt" in said) == ("prompt, 'Be brief.';" in said) == is_dropped


def test_python_warns_of_it_too(tmp_path):
    specials = [EOS, "<|im_start|>", "<|im_end|>"]
    (own := tmp_path / "own.jinja").write_text(DEFAULT + TURNS)
    base = tokmill.train_bpe(["ab"], 259, special_tokens=specials, chat_template=str(own))
    base.save(tmp_path / "base")
    with pytest.warns(UserWarning, match="Be brief"):
        tokmill.load(tmp_path / "base", chat_template="chatml")
    with pytest.warns(UserWarning, match="Be brief"):
        tokmill.extend(base, ["ab ab"], 260, chat_template="chatml")
