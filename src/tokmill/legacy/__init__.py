"""Old module names, for the stage scripts of release 0.1 and the pickles of release 0.2.

The scripts of release 0.2 import only `tokmill.pipeline.STAGE`, and need nothing from here.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# By old module, then by name: the module that has it now, and after a colon its new name.
OLD_NAMES: dict[str, dict[str, str]] = {
    "chunks.chunk": {"chunk": "legacy.shims"},
    "commands.pins": {"pin": "pipeline.pin"},
    "commands.project": {"load_project": "pipeline.pin"},
    "core.hub": {"pinned_commits": "pipeline.fetch"},
    "core.manifest": {"open_artifact": "core.work.manifest"},
    "core.params": {"Params": "pipeline.params"},
    "core.stage": {
        "output": "pipeline.output",
        "run_command": "pipeline.script",
        "run_stage": "pipeline.script",
    },
    "corpus": {},
    "corpus.clean": {"clean": "legacy.shims"},
    "corpus.fetch": {"fetch": "pipeline.fetch"},
    "corpus.rules": {"CleanEntry": "pipeline.clean"},
    "corpus.sources": {"FetchEntry": "pipeline.fetch"},
    "release.build": {"build_release": "legacy.shims"},
    "report.evaluate": {"evaluate": "legacy.shims"},
    "vocab": {},
    "vocab.base": {"read_base": "legacy.shims"},
    "vocab.bpe": {"Bpe": "pipeline.train_bpe:BpeEntry", "train_bpe": "legacy.shims"},
    "vocab.configure": {
        "Tokenizer": "pipeline.post_configure:TokenizerEntry",
        "post_configure": "legacy.shims",
    },
    "vocab.extend": {"Extend": "pipeline.extend_bpe:ExtendEntry", "extend_bpe": "legacy.shims"},
    "vocab.pretrained": dict.fromkeys(
        ("Pretrained", "fetch_pretrained"), "pipeline.fetch_pretrained"
    ),
    "vocab.wordpiece": {
        "WordPiece": "pipeline.train_wordpiece:WordPieceEntry",
        "train_wordpiece": "legacy.shims",
    },
    "words": {},
    "words.count": {"DEFAULTS": "pipeline.count", "count": "legacy.shims"},
    "words.pipeline": {"Pipeline": "split.rules:WordRules"},
    "words.settings": {"CountEntry": "pipeline.count"},
    # In pickled tokenizers
    "models.bpe": dict.fromkeys(("Bpe", "ByteBpe"), "models.families"),
    "models.unigram": dict.fromkeys(("Unigram", "ByteUnigram"), "models.families"),
    "models.word_level": {"WordLevel": "models.families"},
    "models.wordpiece": {"WordPiece": "models.families"},
    "words.rules": {"WordRules": "split.rules"},
}


def _find(old: str, name: str) -> Any:
    if name not in OLD_NAMES[old]:
        raise AttributeError(f"module 'tokmill.{old}' has no attribute {name!r}")
    module, _, new_name = OLD_NAMES[old][name].partition(":")
    return getattr(import_module(f"tokmill.{module}"), new_name or name)


def add_old_modules() -> None:
    """Each is empty, and imports a name when it is asked for it."""
    for old in OLD_NAMES:
        module = sys.modules[f"tokmill.{old}"] = ModuleType(f"tokmill.{old}")
        vars(module).update(
            __spec__=ModuleSpec(module.__name__, None), __getattr__=partial(_find, old)
        )
