"""The whole of params.yaml as one typed object, with the checks of how entries refer to others."""

import os
from collections.abc import Collection
from pathlib import Path

from pydantic import Field

from tokmill.chat.templates import read_template
from tokmill.chunks.settings import Chunks
from tokmill.clean.filtering import Clean
from tokmill.convert.pretrained import Pretrained
from tokmill.core.errors import SettingError, suggest
from tokmill.core.settings import NAME, Settings, validate
from tokmill.fetch.sources.source import Sources
from tokmill.models.assemble import check_tokens
from tokmill.models.tokenizer import BERT_ROLES, ROLES
from tokmill.pipeline.extend_bpe import ExtendEntry
from tokmill.pipeline.params import Params, in_params, mistake
from tokmill.pipeline.paths import DATA, inputs_folder
from tokmill.pipeline.post_configure import TokenizerEntry
from tokmill.pipeline.stages import STAGES, sections_of
from tokmill.pipeline.train_bpe import BpeEntry
from tokmill.pipeline.train_unigram import UnigramEntry
from tokmill.pipeline.train_wordpiece import WordPieceEntry
from tokmill.pipeline.training import Alike, FromWords
from tokmill.pipeline.trim import TrimEntry
from tokmill.release.settings import Publish
from tokmill.report.settings import Evaluate
from tokmill.train.base import cannot_extend, check_sizes
from tokmill.train.merge.parity import NO_PARALLEL
from tokmill.train.settings import Balancing, Fresh, check_split
from tokmill.train.trim.choose import check_smaller

MODEL_SECTIONS = sections_of("models")

Original = BpeEntry | WordPieceEntry | UnigramEntry | Pretrained
Derived = ExtendEntry | TrimEntry  # these have a base


class Corpus(Settings):
    """Documents from some sources, cleaned together."""

    sources: Sources
    """Read in order."""
    clean: Clean = Field(default_factory=Clean)
    """What is repaired, dropped and held out."""

    @property
    def has_own_heldout(self) -> bool:
        return any(source.use == "heldout" for source in self.sources)


class Project(Settings):
    """A tokmill pipeline. Each section maps names to entries, and may be left out."""

    corpora: dict[str, Corpus] = {}
    """Text, for fetch and clean."""
    bpe: dict[str, BpeEntry] = {}
    """BPE models to train."""
    wordpiece: dict[str, WordPieceEntry] = {}
    """WordPiece models to train."""
    unigram: dict[str, UnigramEntry] = {}
    """Unigram models to train."""
    pretrained: dict[str, Pretrained] = {}
    """Models that exist already."""
    extend: dict[str, ExtendEntry] = {}
    """BPE models to train further."""
    trim: dict[str, TrimEntry] = {}
    """Models to make smaller."""
    tokenizers: dict[str, TokenizerEntry] = {}
    """Folders for `AutoTokenizer`."""
    evaluate: dict[str, Evaluate] = {}
    """Comparisons of tokenizers."""
    chunks: dict[str, Chunks] = {}
    """Training data."""
    publish: dict[str, Publish] = {}
    """Releases for the Hub."""

    @property
    def models(self) -> dict[str, Original | Derived]:
        return {name: each for key in MODEL_SECTIONS for name, each in getattr(self, key).items()}

    @property
    def artifacts(self) -> list[str]:
        """Every folder that the pipeline builds, such as `clean/web`."""
        return [f"{each.folder}/{name}" for each in STAGES for name in getattr(self, each.section)]

    def origin(self, model: str) -> Original:
        """The model whose special tokens one has, through extensions, trims and `like`."""
        if isinstance(entry := self.models[model], Alike) and entry.like:
            return self.pretrained[entry.like]
        return self.origin(entry.base) if isinstance(entry, Derived) else entry


_ANY_MODEL = f"{', '.join(MODEL_SECTIONS[:-1])} or {MODEL_SECTIONS[-1]}"


def load_project(params: Params | None = None) -> Project:
    params = params or Params.read()
    _check_names(params)
    with in_params(""):
        project = validate(params.data, Project)
    for name, corpus in project.corpora.items():
        if all(source.use != "train" for source in corpus.sources):
            raise mistake(f"corpora.{name}", "no source is for training; add one with no use")
    _check_models(project)
    for section, check in (
        ("extend", _check_extension),
        ("trim", _check_trim),
        ("tokenizers", _check_tokenizer),
        ("evaluate", _check_comparison),
        ("chunks", _check_chunks),
        ("publish", _check_release),
    ):
        for name in getattr(project, section):
            with in_params(f"{section}.{name}"):
                check(project, name)
    _check_paths(project)
    return project


def _check_names(params: Params) -> None:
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


def _refer(setting: str, name: str, choices: Collection[str], section: str) -> None:
    if name not in choices:
        raise SettingError(
            setting, f"{section} has no entry named {name}; {suggest(name, choices)}"
        )


def _size(project: Project, model: str) -> int | None:
    """The size that a model is asked to have; a pretrained one's is not known yet."""
    return getattr(project.models[model], "vocab_size", None)


def _check_models(project: Project) -> None:
    homes: dict[str, str] = {}
    for section in MODEL_SECTIONS:
        for name, entry in getattr(project, section).items():
            if homes.setdefault(name, section) != section:
                raise mistake(f"{section}.{name}", f"{homes[name]} has this name too; rename one")
            if isinstance(entry, Alike) and entry.like is not None:
                with in_params(f"{section}.{name}"):
                    _check_entry_name("like", entry.like)
                    _refer("like", entry.like, project.pretrained, "pretrained")
            if isinstance(entry, FromWords):
                with in_params(f"{section}.{name}.words"):
                    _check_words(project, entry)
                uses = [each.use for each in project.corpora[entry.words.corpus].sources]
                if isinstance(entry, Balancing) and entry.balance and "parallel" not in uses:
                    raise mistake(f"{section}.{name}.balance", NO_PARALLEL)


def _check_words(project: Project, entry: FromWords) -> None:
    corpus = entry.words.corpus
    _refer("corpus", corpus, project.corpora, "corpora")
    if entry.words.scripts and not isinstance(entry, Derived):
        raise SettingError("scripts", "only extend and trim take this; remove it")
    if isinstance(entry, Fresh) and not getattr(entry, "like", None):
        check_split(entry, entry.words)
    sources = project.corpora[corpus].sources
    if any(each.label_field for each in sources) or project.corpora[corpus].clean.label_by_language:
        return  # the labels are not known yet
    labels = dict.fromkeys(each.label for each in sources)
    for label in entry.words.weights:
        _refer("weights", label, labels, f"{corpus}.sources")


def _check_entry_name(setting: str, name: str) -> None:
    if "/" in name:
        kind = "path" if os.path.exists(inputs_folder() / name) else "hub"  # noqa: PTH110
        advice = f"add it under pretrained, as NAME: {{{kind}: {name}}}, and give that name"
        raise SettingError(setting, f"this names an entry, not a repo or a folder; {advice}")


def _check_base(project: Project, name: str, entry: Derived) -> None:
    _check_entry_name("base", entry.base)
    _refer("base", entry.base, project.models, _ANY_MODEL)
    chain = [name]
    while isinstance(last := project.models.get(chain[-1]), Derived):
        chain.append(last.base)
        if chain[-1] in chain[:-1]:
            raise SettingError(
                "base", f"{' -> '.join(chain)} is a circle; start from another model"
            )


def _check_extension(project: Project, name: str) -> None:
    _check_base(project, name, extension := project.extend[name])
    base = project.models[extension.base]
    if isinstance(base, WordPieceEntry):
        raise cannot_extend(extension.base, "WordPiece")
    if isinstance(base, UnigramEntry) or getattr(base, "objective", "") == "fewest_tokens":
        raise cannot_extend(extension.base, "Unigram")
    check_sizes(extension.vocab_size, extension.keep, _size(project, extension.base))


def _check_trim(project: Project, name: str) -> None:
    _check_base(project, name, entry := project.trim[name])
    check_smaller(entry, _size(project, entry.base))


def _check_tokenizer(project: Project, name: str) -> None:
    tokenizer = project.tokenizers[name]
    _refer("model", tokenizer.model, project.models, _ANY_MODEL)
    template = read_template(tokenizer.chat_template, inputs_folder())
    if not isinstance(origin := project.origin(tokenizer.model), Pretrained):
        specials = [each.content for each in origin.added if each.special]
        check_tokens(tokenizer, template, tokenizer.model, specials)
    if (size := _size(project, tokenizer.model)) and (tokenizer.vocab_size or 0) > size:
        raise SettingError("vocab_size", f"the model has only {size:,} tokens; lower it")


def _check_comparison(project: Project, name: str) -> None:
    comparison = project.evaluate[name]
    _refer("corpus", comparison.corpus, project.corpora, "corpora")
    for setting in ("tokenizers", "baselines"):
        for each in getattr(comparison, setting) or ():
            _refer(setting, each, project.tokenizers, "tokenizers")
    corpus = project.corpora[comparison.corpus]
    if not (corpus.clean.holdout or corpus.clean.holdout_min or corpus.has_own_heldout):
        raise SettingError(
            "corpus", f"{comparison.corpus} holds no text out; raise its clean.holdout"
        )


def _check_chunks(project: Project, name: str) -> None:
    chunks = project.chunks[name]
    _refer("corpus", chunks.corpus, project.corpora, "corpora")
    _refer("tokenizer", chunks.tokenizer, project.tokenizers, "tokenizers")
    tokenizer = project.tokenizers[chunks.tokenizer]
    chunks.dtype_for(tokenizer.vocab_size or _size(project, tokenizer.model) or 0)
    if (roles := _roles(project, tokenizer)) is not None:
        chunks.check_roles(roles)


def _roles(project: Project, tokenizer: TokenizerEntry) -> list[str] | None:
    """The roles that a tokenizer will have; a pretrained one's are not known yet."""
    if isinstance(origin := project.origin(tokenizer.model), Pretrained):
        return None
    usual = [each.content for each in origin.added] if isinstance(origin, WordPieceEntry) else []
    return [role for role in ROLES if getattr(tokenizer, role) or BERT_ROLES.get(role) in usual]


def _check_release(project: Project, name: str) -> None:
    release = project.publish[name]
    section, _, artifact = release.artifact.partition("/")
    _refer("artifact", artifact, getattr(project, section), section)
    targets = [(each.kind, each.repo) for each in project.publish.values()]
    if (first := [*project.publish][targets.index((release.kind, release.repo))]) != name:
        raise SettingError("repo", f"publish.{first} goes there too; give each its own repo")


def _check_paths(project: Project) -> None:
    """DVC deletes a stage's output folder before it runs the stage, with all that is in it."""
    paths = {f"pretrained.{name}.path": each.path for name, each in project.pretrained.items()}
    for name, release in project.publish.items():
        paths[f"publish.{name}.weights.path"] = release.weights.path if release.weights else None
    for name, corpus in project.corpora.items():
        paths |= {
            f"corpora.{name}.sources[{index}].path": each.path
            for index, each in enumerate(corpus.sources)
        }
    outputs = {label: (DATA / label).resolve() for label in project.artifacts}
    for where, path in paths.items():
        if path is not None and "://" not in path:
            real = Path(os.path.realpath(inputs_folder() / os.path.expanduser(path)))  # noqa: PTH111
            for label, folder in outputs.items():
                if real.is_relative_to(folder) or folder.is_relative_to(real):
                    raise mistake(
                        where,
                        f"it overlaps {DATA / label}, which the pipeline overwrites; "
                        "move your files elsewhere",
                    )
