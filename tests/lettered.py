"""A corpus in which each source is known by its one letter, so rows show their sources."""

import random
import re

import numpy as np
from helpers import EOS, RAW, Mill, jsonl

import tokmill

LETTERS = {"en": "a", "code": "b", "de": "c", "fr": "d"}
SIZES = {"en": (3000, 150), "code": (5000, 30), "de": (900, 90), "fr": (600, 60)}
MIX = {"en": "50%", "code": "30%", "*": "20%"}


def records(label):
    rng, (count, longest) = random.Random(label), SIZES[label]
    return [{"text": LETTERS[label] * rng.randint(2, longest), "lang": label} for _ in range(count)]


def tokens_of(*labels):
    return sum(len(each["text"]) + 1 for label in labels for each in records(label))


def lettered(folder):
    """`en` has several shards, and the others share some. The tokenizer has no merges."""
    mill = Mill(folder)
    others = [each for label in ("code", "de", "fr") for each in records(label)]
    random.Random(0).shuffle(others)
    mill.write("en.jsonl", jsonl(records("en")))
    mill.write("others.jsonl", jsonl(others))
    mill.write("held.jsonl", jsonl(["zzz", "zz"]))
    sources = [
        {"path": "en.jsonl", "shard_size": "70kB"},
        {"path": "others.jsonl", "source_field": "lang", "shard_size": "150kB"},
        {"path": "held.jsonl", "use": "heldout"},
    ]
    mill.set(corpora={"c": {"sources": sources, "clean": RAW}}).bpe(size=257).build()
    return mill


def chunked(mill, **settings):
    mill.set(chunks={"k": {"corpus": "c", "tokenizer": "m", "length": 256} | settings})
    return mill.stage("chunk", "k")


def letters(mill, **options):
    """For each id in order, its letter; an EOS counts for its document, and padding for none."""
    rows = tokmill.open_chunks(mill / "data/chunks/k", **options)
    ids = np.concatenate([rows.row(n).ids[: rows.row(n).filled] for n in range(len(rows))])
    text = "".join(np.array([*map(mill.library().id_to_token, range(257))])[ids]).replace(EOS, "$")
    return re.sub(r"(.)\$", r"\1\1", text)


def segments(mill):
    return np.concatenate(
        [*map(np.load, sorted(mill.folder.glob("data/chunks/k/segments/train*")))]
    )
