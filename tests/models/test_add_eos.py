import pytest
from transformers import AutoTokenizer

import tokmill
from tokmill.core.errors import TokmillError

TOKENS = {"special_tokens": ["<s>", "</s>"]}
ROLES = {"bos_token": "<s>", "eos_token": "</s>"}


@pytest.mark.parametrize(
    ("first", "then", "before", "after"),
    [
        ({"add_eos": True}, {}, [], [1]),
        ({"add_eos": True, "add_bos": True}, {"add_eos": True}, [0], [1]),
        ({"add_bos": True}, {"add_eos": True}, [0], [1]),
        ({"add_eos": True, "add_bos": True}, {"add_eos": False}, [0], []),
        ({"add_eos": True, "add_bos": True}, {"add_bos": False, "add_eos": True}, [], [1]),
    ],
)
def test_eos_ends_each_text_of_a_pair_and_bos_stays_as_it_was(tmp_path, first, then, before, after):
    tokmill.train_bpe(["ab"], 259, **TOKENS, **ROLES, **first).save(tmp_path)
    tokmill.load(tmp_path, **then).save(tmp_path)
    auto, text = AutoTokenizer.from_pretrained(tmp_path), [*before, 258, *after]
    assert auto.encode("ab") == text and auto.encode("ab", "ab") == text * 2


def test_there_must_be_an_eos_to_add():
    with pytest.raises(TokmillError, match="add_eos: there is no eos_token to add"):
        tokmill.train_bpe(["ab"], 259, add_eos=True, **TOKENS)
