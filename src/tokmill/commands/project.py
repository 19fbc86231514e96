"""All of params.yaml, validated: each entry, and how the entries refer to each other."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pydantic import Field

from tokmill.chunks.settings import Chunks
from tokmill.core.errors import suggest
from tokmill.core.machine import user_path
from tokmill.core.params import Params, mistake, validate
from tokmill.core.settings import NAME, Settings
from tokmill.corpus.rules import Clean
from tokmill.corpus.sources import Sources
from tokmill.release.settings import Publish
from tokmill.report.settings import Evaluate
from tokmill.vocab.base import cannot_extend, check_sizes
from tokmill.vocab.bpe import Bpe
from tokmill.vocab.config import BERT_ROLES, ROLES
from tokmill.vocab.configure import Tokenizer, check_tokens, read_template
from tokmill.vocab.extend import Extend
from tokmill.vocab.pretrained import Pretrained
from tokmill.vocab.wordpiece import WordPiece

DATA = Path("data")
MODEL_SECTIONS = ("bpe", "wordpiece", "pretrained", "extend")
OUTPUTS = {  # the folders of data/, and the sections whose entries are built there
    "raw": ("corpora",),
    "clean": ("corpora",),
    "counts": ("bpe", "wordpiece", "extend"),
    "models": MODEL_SECTIONS,
    "tokenizers": ("tokenizers",),
    "reports": ("evaluate",),
    "chunks": ("chunks",),
    "release": ("publish",),
}


class Corpus(Settings):
    """Documents from some sources, cleaned together."""

    sources: Sources
    """Read in order."""
    clean: Clean = Field(default_factory=Clean)
    """What is repaired, dropped and held out."""


class Project(Settings):
    """A tokmill pipeline. Each section maps names to entries, and may be left out."""

    corpora: dict[str, Corpus] = {}
    """Text, for fetch and clean."""
    bpe: dict[str, Bpe] = {}
    """Byte-level BPE models to train."""
    wordpiece: dict[str, WordPiece] = {}
    """WordPiece models to train."""
    pretrained: dict[str, Pretrained] = {}
    """Models that exist already."""
    extend: dict[str, Extend] = {}
    """BPE models to train further."""
    tokenizers: dict[str, Tokenizer] = {}
    """Folders for `AutoTokenizer`."""
    evaluate: dict[str, Evaluate] = {}
    """Comparisons of tokenizers."""
    chunks: dict[str, Chunks] = {}
    """Training data."""
    publish: dict[str, Publish] = {}
    """Releases for the Hub."""

    @property
    def models(self) -> dict[str, Bpe | WordPiece | Pretrained | Extend]:
        return {**self.bpe, **self.wordpiece, **self.pretrained, **self.extend}

    @property
    def artifacts(self) -> list[str]:
        """Every folder that the pipeline builds, such as `clean/web`."""
        return [
            f"{kind}/{name}"
            for kind, sections in OUTPUTS.items()
            for each in sections
            for name in getattr(self, each)
        ]

    def origin(self, model: str) -> Bpe | WordPiece | Pretrained:
        """The model at the start of a chain of extensions."""
        entry = self.models[model]
        return self.origin(entry.base) if isinstance(entry, Extend) else entry


def load_project(params: Params | None = None) -> Project:
    params = params or Params.read()
    for section in params.data:
        if section not in Project.model_fields:
            raise mistake(
                section, f"unknown section; {suggest(str(section), Project.model_fields)}"
            )
        folded: dict[str, str] = {}
        for name in params.names(section):
            if not isinstance(name, str) or not NAME.fullmatch(name):
                raise mistake(
                    f"{section}.{name}",
                    "a name is a letter, then letters, digits, _ or -; rename it",
                )
            if folded.setdefault(name.lower(), name) != name:
                raise mistake(
                    f"{section}.{name}",
                    f"it would share a folder with {folded[name.lower()]} on a Mac; rename it",
                )
    project = validate(params.data, Project, "")
    _check_models(project)
    _check_tokenizers(project)
    _check_uses(project)
    _check_paths(project)
    return project


def _refer(where: str, name: str, choices: Collection[str], section: str) -> None:
    if name not in choices:
        raise mistake(where, f"{section} has no entry named {name}; {suggest(name, choices)}")


def _size(project: Project, model: str) -> int | None:
    """The size that a model is asked to have; a pretrained one's is not known yet."""
    return getattr(project.models[model], "vocab_size", None)


def _check_models(project: Project) -> None:
    homes: dict[str, str] = {}
    for section in MODEL_SECTIONS:
        for name, entry in getattr(project, section).items():
            if homes.setdefault(name, section) != section:
                raise mistake(f"{section}.{name}", f"{homes[name]} has this name too; rename one")
            if section != "pretrained":
                _refer(
                    f"{section}.{name}.words.corpus", entry.words.corpus, project.corpora, "corpora"
                )
                labels = dict.fromkeys(
                    each.label for each in project.corpora[entry.words.corpus].sources
                )
                for label in entry.words.weights:
                    _refer(
                        f"{section}.{name}.words.weights",
                        label,
                        labels,
                        f"{entry.words.corpus}.sources",
                    )
    for name, extension in project.extend.items():
        _refer(f"extend.{name}.base", extension.base, project.models, "bpe, pretrained or extend")
        if extension.base in project.wordpiece:
            raise cannot_extend(name, extension.base, "WordPiece")
        chain = [name]
        while chain[-1] in project.extend:
            chain.append(project.extend[chain[-1]].base)
            if chain[-1] in chain[:-1]:
                raise mistake(
                    f"extend.{name}.base",
                    f"{' -> '.join(chain)} is a circle; start from another model",
                )
        if known := _size(project, extension.base) or extension.keep:
            check_sizes(name, extension.vocab_size, extension.keep, known)


def _check_tokenizers(project: Project) -> None:
    for name, tokenizer in project.tokenizers.items():
        _refer(
            f"tokenizers.{name}.model",
            tokenizer.model,
            project.models,
            "bpe, wordpiece, pretrained or extend",
        )
        read_template(tokenizer, name)
        if not isinstance(origin := project.origin(tokenizer.model), Pretrained):
            check_tokens(tokenizer, name, [each.token for each in origin.added if each.special])
            if tokenizer.add_bos and not tokenizer.bos_token:
                raise mistake(f"tokenizers.{name}.add_bos", "there is no bos_token to add; set one")
        if (size := _size(project, tokenizer.model)) and (tokenizer.vocab_size or 0) > size:
            raise mistake(
                f"tokenizers.{name}.vocab_size", f"the model has only {size:,} tokens; lower it"
            )


def _check_uses(project: Project) -> None:
    for name, comparison in project.evaluate.items():
        _refer(f"evaluate.{name}.corpus", comparison.corpus, project.corpora, "corpora")
        for each in comparison.tokenizers:
            _refer(f"evaluate.{name}.tokenizers", each, project.tokenizers, "tokenizers")
        if not project.corpora[comparison.corpus].clean.holdout:
            raise mistake(
                f"evaluate.{name}.corpus",
                f"{comparison.corpus} holds no text out; raise its clean.holdout",
            )
    for name, chunks in project.chunks.items():
        _refer(f"chunks.{name}.corpus", chunks.corpus, project.corpora, "corpora")
        _refer(f"chunks.{name}.tokenizer", chunks.tokenizer, project.tokenizers, "tokenizers")
        tokenizer = project.tokenizers[chunks.tokenizer]
        try:
            chunks.dtype_for(tokenizer.vocab_size or _size(project, tokenizer.model) or 0)
            if not isinstance(origin := project.origin(tokenizer.model), Pretrained):
                added = (
                    [each.token for each in origin.added] if isinstance(origin, WordPiece) else []
                )
                chunks.check_roles(
                    [
                        role
                        for role in ROLES
                        if getattr(tokenizer, role) or BERT_ROLES.get(role) in added
                    ]
                )
        except ValueError as error:
            raise mistake(f"chunks.{name}", str(error)) from None
    targets: dict[Any, str] = {}
    for name, release in project.publish.items():
        section, _, artifact = release.artifact.partition("/")
        _refer(f"publish.{name}.artifact", artifact, getattr(project, section), section)
        if (first := targets.setdefault((release.kind, release.repo), name)) != name:
            raise mistake(
                f"publish.{name}.repo", f"publish.{first} goes there too; give each its own repo"
            )


def _check_paths(project: Project) -> None:
    """DVC deletes a stage's output folder before it runs the stage, with all that is in it."""
    paths = {f"pretrained.{name}.path": each.path for name, each in project.pretrained.items()}
    for name, corpus in project.corpora.items():
        paths |= {
            f"corpora.{name}.sources[{index}].path": each.path
            for index, each in enumerate(corpus.sources)
        }
    outputs = {label: (DATA / label).resolve() for label in project.artifacts}
    for where, path in paths.items():
        if path is not None and "://" not in path:
            real = Path(os.path.realpath(user_path(path)))
            for label, folder in outputs.items():
                if real.is_relative_to(folder) or folder.is_relative_to(real):
                    raise mistake(
                        where,
                        f"it overlaps {DATA / label}, which the pipeline overwrites; "
                        "move your files elsewhere",
                    )
