"""The table of stages: which section of params.yaml each is run for, and where it writes.

dvc.yaml says the same to DVC, and a test holds the two together.
"""

from typing import NamedTuple


class Stage(NamedTuple):
    name: str  # in dvc.yaml
    script: str  # in stages/
    section: str
    folder: str  # in data/


STAGES = (
    Stage("fetch", "fetch", "corpora", "raw"),
    Stage("clean", "clean", "corpora", "clean"),
    Stage("count_bpe", "count", "bpe", "counts"),
    Stage("train_bpe", "train_bpe", "bpe", "models"),
    Stage("count_wordpiece", "count", "wordpiece", "counts"),
    Stage("train_wordpiece", "train_wordpiece", "wordpiece", "models"),
    Stage("count_unigram", "count", "unigram", "counts"),
    Stage("train_unigram", "train_unigram", "unigram", "models"),
    Stage("fetch_pretrained", "fetch_pretrained", "pretrained", "models"),
    Stage("count_extend", "count", "extend", "counts"),
    Stage("extend_bpe", "extend_bpe", "extend", "models"),
    Stage("count_trim", "count", "trim", "counts"),
    Stage("trim", "trim", "trim", "models"),
    Stage("post_configure", "post_configure", "tokenizers", "tokenizers"),
    Stage("evaluate", "evaluate", "evaluate", "reports"),
    Stage("chunk", "chunk", "chunks", "chunks"),
    Stage("publish", "publish", "publish", "release"),
)
FOLDERS = tuple(dict.fromkeys(stage.folder for stage in STAGES))


def label_of(address: str) -> str | None:
    """What a stage makes, by DVC's name for it; None for a stage that the user has added.

    >>> label_of("train_bpe@main"), label_of("pin"), label_of("train")
    ('models/main', 'pin', None)
    """
    name, _, entry = address.partition("@")
    found = (f"{stage.folder}/{entry}" for stage in STAGES if stage.name == name and entry)
    return next(found, "pin" if address == "pin" else None)


def sections_of(folder: str) -> list[str]:
    """
    >>> sections_of("counts")
    ['bpe', 'wordpiece', 'unigram', 'extend', 'trim']
    """
    return [stage.section for stage in STAGES if stage.folder == folder]
