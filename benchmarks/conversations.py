"""Conversations, against the same text as plain documents."""

import json
import sys
from itertools import islice

from benchmarks import corpus, peers
from benchmarks.peers import EOS
from benchmarks.runner import Entry
from tokmill.core import machine

TURN_CHARS = 400  # four turns make a conversation
ENTRY = {"corpus": "chats", "tokenizer": "chats", "packing": "best_fit"}
TEMPLATES = {"chats": "chatml", "untagged": "untagged.jinja"}
UNTAGGED = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>"
    "{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
)
PARAMS = {
    "corpora": {"chats": {"sources": [{"path": "chats.jsonl"}], "clean": {"holdout": "0%"}}},
    "tokenizers": {
        name: {
            "model": "gpt2",
            "add_special_tokens": ["<|im_start|>", "<|im_end|>"],
            "eos_token": "<|im_end|>",
            "pad_token": EOS,
            "chat_template": template,
        }
        for name, template in TEMPLATES.items()
    },
    "chunks": {
        "chats": ENTRY,
        "untagged": ENTRY | {"tokenizer": "untagged"},
        "as_text": ENTRY | {"conversations": "text"},
    },
}


def write_conversations(source, target):
    """From every sixth document."""
    with source.open("rb") as lines:
        text = "".join(json.loads(line)["text"] for line in islice(lines, 0, None, 6))
    with target.open("w", encoding="utf-8") as out:
        for start in range(0, len(text) - 4 * TURN_CHARS, 4 * TURN_CHARS):
            turns = [
                {
                    "role": role,
                    "content": text[start + n * TURN_CHARS : start + (n + 1) * TURN_CHARS],
                }
                for n, role in enumerate(["user", "assistant"] * 2)
            ]
            print(json.dumps({"messages": turns}, ensure_ascii=False), file=out)


def conversations(bench):
    bench.model("gpt2")
    write_conversations(corpus.ensure(bench.corpora, "mixed"), bench.folder / "chats.jsonl")
    (bench.folder / TEMPLATES["untagged"]).write_text(UNTAGGED)
    bench.need("fetch chats", "clean chats", "post_configure chats", "post_configure untagged")
    peer = [sys.executable, peers.__file__, "map_chats"]
    arguments = ["data/clean/chats", "data/tokenizers/chats", machine.workers(), "out"]
    yield (
        "Chunk conversations",
        [
            bench.ours("tokmill, as plain documents", "chunk as_text"),
            bench.ours("tokmill", "chunk chats"),
            bench.ours("tokmill, a template without tags", "chunk untagged"),
            Entry("datasets.map, apply_chat_template", [peer + arguments], bench.forget),
        ],
    )
