"""A random walk: after any change, what `make` leaves equals a build from nothing.

For a longer one: make walk STEPS=200 SEED=7
"""

import os
import random
import shutil

from helpers import EOS, Mill, jsonl, real_texts

STEPS, SEED = int(os.environ.get("WALK_STEPS", 4)), int(os.environ.get("WALK_SEED", 0))
SETTINGS = {  # any of these go together; None takes a setting away
    ("corpora", "c", "sources", 0, "shard_size"): ["20KB", "60KB", None],
    ("corpora", "c", "sources", 0, "take"): [25, "80%", None],
    ("corpora", "c", "sources", 0, "name"): ["one", "other", None],
    ("corpora", "c", "clean", "dedup"): [True, False],
    ("corpora", "c", "clean", "holdout"): ["0%", "20%", 0.1],
    ("corpora", "c", "clean", "min_chars"): [1, 2000, None],
    ("corpora", "c", "clean", "drop_regex"): ["class ", None],
    ("corpora", "c", "clean", "normalize"): ["nfkd", None],
    ("bpe", "m", "vocab_size"): [300, 400, 500],
    ("bpe", "m", "words", "split"): ["gpt2", "o200k", {"regex": r"\w+"}],
    ("bpe", "m", "words", "sample"): [1, 1.0, "50%", "40KB", None],
    ("bpe", "m", "words", "min_count"): [1, 2],
    ("tokenizers", "m", "add_bos"): [True, None],
    ("tokenizers", "m", "vocab_size"): [280, None],
    ("chunks", "k", "length"): [64, 100],
    ("chunks", "k", "packing"): ["concat", "best_fit", "windows"],
    ("chunks", "k", "format"): ["npy", "parquet", "megatron"],
    ("chunks", "k", "shuffle"): [0, 1, None],
    ("chunks", "k", "shard_size"): ["30KB", None],
}


def change_setting(mill, rng):
    *path, name = place = rng.choice([*SETTINGS])
    entry = mill.params
    for key in path:
        entry = entry[key]
    entry[name] = rng.choice([each for each in SETTINGS[place] if each is not entry.get(name)])
    if entry[name] is None:
        del entry[name]
    mill.set()
    return place, entry.get(name)


def change_source(mill, rng):
    """Few contents are possible, so a file often comes back as it was, or copies another."""
    name, start = f"in/{rng.randint(1, 3)}.jsonl", rng.choice([None, 10, 15, 30])
    if start is None:
        (mill / name).unlink(missing_ok=True)
    else:
        mill.write(name, jsonl(real_texts()[start : start + 10]))
    return name, start


def lose_something(mill, rng):
    folder = rng.choice([".tokmill", "data/clean", "data/chunks", ".dvc/cache/runs"])
    shutil.rmtree(mill / folder, ignore_errors=True)
    return folder


def test_any_sequence_of_changes_ends_as_a_build_from_nothing_does(mill, tmp_path):
    rng, done = random.Random(SEED), []
    mill.init().write("in/0.jsonl", jsonl(real_texts()[:20]))
    mill.set(corpora={"c": {"sources": [{"path": "in"}], "clean": {}}}).bpe()
    mill.params["tokenizers"]["m"]["bos_token"] = EOS
    mill.set(chunks={"k": {"corpus": "c", "tokenizer": "m", "length": 64}}).run("make")
    for step in range(STEPS):
        changes = rng.choices([change_setting, change_source, lose_something], [6, 3, 1], k=2)
        done += [change(mill, rng) for change in changes]
        mill.run("make")
        fresh = Mill(tmp_path / f"fresh-{step}").set(**mill.params)
        shutil.copytree(mill / "in", fresh / "in")
        fresh.build()
        ours = {name: each for name, each in mill.hashes().items() if name != "pins.json"}
        assert ours == fresh.hashes(), done
        shutil.rmtree(fresh.folder)
