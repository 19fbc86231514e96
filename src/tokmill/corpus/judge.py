"""The first pass of clean: decide about each row of a raw shard, without regard to other shards."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import xxhash

from tokmill.core.arrays import view_strings, write_array
from tokmill.core.manifest import Json
from tokmill.corpus.dedup import save_hashes
from tokmill.corpus.rules import Clean, reason_to_drop, repair, repairs
from tokmill.corpus.shards import Shard, content_draw

VERDICTS = "verdicts.bin"  # a byte a row: an index into REASONS, plus HELD_OUT
HELD_OUT = 0x80
REPAIRED = "repaired.jsonl"  # [row, text, messages] for each row that a repair changed
EXAMPLES = 3  # kept for each reason and source
EXAMPLE_CHARS = 300


def judge_rows(folder: Path, shard: Shard, settings: Clean) -> Json:
    steps = repairs(settings)
    needs_text = bool(
        steps or settings.max_chars or settings.drop_regex or settings.min_letter_ratio
    )
    verdicts, digests = bytearray(), bytearray()
    repaired: Counter[str] = Counter()
    examples = []
    with (folder / REPAIRED).open("wb") as changes:
        for table in shard.groups(None):
            data, offsets = view_strings(table["text"])
            view, edges = data.data, offsets.tolist()
            talks = table["messages"].to_pylist() if shard.conversations else None
            tools = table["tools"].to_pylist() if shard.conversations else []
            for index in range(len(table)):
                content: bytes | memoryview = view[edges[index] : edges[index + 1]]
                messages = talks[index] if talks else ""
                verdict = 0
                if needs_text or len(content) < 4 * settings.min_chars:  # 4 bytes a character
                    before = str(content, "utf-8")
                    text, messages, applied = repair(before, messages, steps)
                    if applied:
                        content = text.encode()
                        changes.write(json.dumps([len(verdicts), text, messages]).encode() + b"\n")
                        repaired.update(applied)
                        examples += [
                            _repair_example(name, before, text)
                            for name in applied
                            if repaired[name] <= EXAMPLES
                        ]
                    verdict = reason_to_drop(text, settings)
                if settings.holdout and content_draw(content, "holdout") < settings.holdout:
                    verdict |= HELD_OUT
                verdicts.append(verdict)
                if messages:  # the same words with other roles or tools are another conversation
                    digests += xxhash.xxh3_128_digest(f"{messages}{tools[index]}".encode(), 1)
                else:
                    digests += xxhash.xxh3_128_digest(content)
    codes = np.frombuffer(verdicts, np.uint8)
    write_array(folder / VERDICTS, codes)
    save_hashes(folder, bytes(digests), np.flatnonzero(codes & (HELD_OUT - 1) == 0))
    return {"repaired": dict(repaired), "examples": examples}


def _repair_example(name: str, before: str, after: str) -> Json:
    """The text around the first change."""
    same = next(
        (at for at, pair in enumerate(zip(before, after, strict=False)) if len(set(pair)) > 1),
        len(after),
    )
    window = slice(start := max(0, same - 60), start + EXAMPLE_CHARS)
    return {"reason": name, "text": before[window], "repaired": after[window]}
