"""Every chat template that TRL ships, against transformers."""

import json
import re
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from helpers import real_texts

import tokmill
from tokmill.chat.masks import MaskEncoder
from tokmill.chat.probes import ConversationError, with_text_arguments
from tokmill.chat.rendering import Renderer, Rendering
from tokmill.encode.encoder import Encoder
from tokmill.models.families import read_model

pytestmark = pytest.mark.torch

CALL = {
    "id": "call00001",
    "type": "function",
    "function": {"name": "tide", "arguments": {"port": "Brest"}},
}
SCHEMA = {
    "type": "object",
    "properties": {"port": {"type": "string", "description": "Where"}},
    "required": ["port"],
}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "tide", "description": "Look it up", "parameters": SCHEMA},
    }
]
PLAIN = [
    {"role": "user", "content": "Ask one"},
    {"role": "assistant", "content": "Reply größer"},
    {"role": "user", "content": "Ask two"},
    {"role": "assistant", "content": "Reply two"},
]
CALLING = [
    PLAIN[0],
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "name": "tide", "tool_call_id": CALL["id"], "content": "Four metres"},
    PLAIN[3],
]
MARKER = r"<[|｜][^<>\s]+>|<[^<>\s]+\|>|</?s>|<\w+_of_\w+>|\[/?[A-Z_]{4,}\]"
TAGS = r"\{%([-+]?)\s*(?:end)?generation\s*([-+]?)%\}"


@pytest.fixture(scope="module")
def templates():
    folder = Path(find_spec("trl").origin).with_name("chat_templates")
    return {path.stem: path.read_text("utf-8") for path in sorted(folder.glob("*.jinja"))}


@pytest.fixture(scope="module")
def both(templates, tmp_path_factory):
    """One tokenizer with every template's markers, as ours and as transformers'."""
    from transformers import AutoTokenizer

    found = {each for source in templates.values() for each in re.findall(MARKER, source)}
    markers = sorted(each for each in found | {"<s>", "</s>"} if not re.search("['\"{]", each))
    made = tokmill.train_bpe(
        real_texts(), 2000, special_tokens=markers, bos_token="<s>", eos_token="</s>"
    )
    made.save(folder := tmp_path_factory.mktemp("templates"))
    return Encoder(read_model(folder)), AutoTokenizer.from_pretrained(folder)


def without_tags(source):
    """`with` has the same scope and whitespace as `generation`, and marks nothing."""
    return re.sub(TAGS, lambda tag: tag[0].replace("generation", "with"), source)


def ours(encoder, source, turns, tools):
    chat = Rendering(source, {"bos_token": "<s>", "eos_token": "</s>"}, date=f"{datetime.now():%F}")
    render = Renderer(encoder.model, chat)
    rendered = render(turns, tools, render.may_spell(json.dumps(turns)))
    return MaskEncoder(encoder)([rendered])[0]


@pytest.mark.parametrize(
    ("turns", "tools"), [(PLAIN, None), (CALLING, TOOLS)], ids=["plain", "tools"]
)
def test_ids_and_labels_agree_with_transformers(templates, both, turns, tools):
    (encoder, judge), refused, wrong = both, {}, {}
    specials = list(encoder.model.specials.values())
    for name, source in templates.items():
        try:
            ids, mask = ours(encoder, source, turns, tools)
        except ConversationError as error:
            refused[name] = str(error)
            continue
        marked = bool(re.search(TAGS, source))
        options = {"chat_template": source, "return_assistant_tokens_mask": marked}
        try:
            theirs = judge.apply_chat_template(turns, tools, return_dict=True, **options)
        except TypeError:  # the template wants arguments as JSON text
            as_text = [*map(with_text_arguments, turns)]
            theirs = judge.apply_chat_template(as_text, tools, return_dict=True, **options)
        assert ids.tolist() == theirs["input_ids"], name
        learned = judge.decode(ids[mask > 0])
        if (
            "Reply two" not in learned
            or ("Brest" if tools else "größer") not in learned
            or re.search("Ask|Four", learned)
        ):
            wrong[name] = learned
        if marked:
            expected = np.array(theirs["assistant_masks"], bool)
            extra = judge.decode(ids[(mask > 0) & ~expected & ~np.isin(ids, specials)])
            assert mask[expected].all() and not extra.strip(), name
            _, found = ours(encoder, without_tags(source), turns, tools)
            last_specials = np.flatnonzero(expected & np.isin(ids, specials))[-1:]
            after_answer = "Reply two" in judge.decode(ids[: last_specials.max(initial=0)])
            learned = judge.decode(ids[found > 0])
            if (
                "Reply two" not in learned
                or re.search("Ask|Four", learned)
                or (after_answer and not found[last_specials].all())
            ):
                wrong[f"{name}, without its tags"] = learned, judge.decode(ids[expected])
    print(len(templates), "templates; refused:", json.dumps(refused, indent=1))
    assert not wrong, json.dumps(wrong, indent=1, ensure_ascii=False)
    stock = [name for name in refused if not name.endswith("_training")]
    assert len(stock) <= (len(templates) // 2 if tools else 4)  # many know no tools
    assert all(re.search("leaves out|template failed", each) for each in refused.values())
