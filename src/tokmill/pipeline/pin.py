"""pin: record what DVC cannot see, so that each stage can depend on its own part of it.

code        for each stage: its script, all that it imports, and package versions
corpora     for each source: a hash of its files, or its commit
pretrained  the same for a tokenizer
like        for a model to train: a hash of all that makes the tokenizer which it is like
tokenizers  a hash of the chat template file
filters     a hash of the code of a corpus's own filter
weights     for a release: a hash of its model's files, or their commit
hub         the commit of each branch or tag, which stays until `make update-pins`
"""

import os
from pathlib import Path

from tokmill.chat.templates import read_template, template_file
from tokmill.clean.filtering import Clean
from tokmill.convert.pretrained import Pretrained, content_hash, local_files
from tokmill.core.errors import TokmillError
from tokmill.core.files import digest, write_json
from tokmill.core.phrases import plural
from tokmill.core.records import Json, to_json
from tokmill.core.work.code import code_hash
from tokmill.fetch.sources.locate import NoFilesError, Surroundings, locate
from tokmill.fetch.sources.source import Source
from tokmill.fetch.sources.urls import UnreachableError, without_secrets
from tokmill.hub.client import CommitOf, Revision
from tokmill.pipeline.console import say, warn
from tokmill.pipeline.dvc_cache import remove_edited
from tokmill.pipeline.params import in_params, mistake
from tokmill.pipeline.paths import DATA, PINS, STORE, inputs_folder, read_pins
from tokmill.pipeline.project import Project, load_project
from tokmill.pipeline.publish import pin_weights
from tokmill.pipeline.script import run_command
from tokmill.pipeline.tracking import untracked
from tokmill.pipeline.training import Alike

__all__ = ["load_project", "pin", "run_command"]


def pin(project: Project, *, update: bool = False) -> str:
    for message in untracked(project):
        warn(message)
    for path, names in remove_edited():
        warn(
            f"{path} was edited in place, and DVC's cache with it, so it is built again; if that "
            f"was pushed or pulled, delete {' and '.join(names)} from the remote, and push again"
        )
    old, pins = read_pins(), current_pins(project, update=update)
    if pins != old:
        write_json(PINS, pins)
    changed = [
        f"{section}.{key}"
        for section in ("corpora", "pretrained", "tokenizers", "filters", "weights", "code")
        for key, value in sorted(pins[section].items())
        if old.get(section, {}).get(key, value) != value
    ]
    sources = sum(len(each.sources) for each in project.corpora.values())
    return f"pin: params.yaml is valid, with {plural(sources, 'source')}" + (
        f"; changed: {', '.join(changed)}" if changed else ""
    )


def current_pins(project: Project, *, update: bool = False) -> Json:
    """With `update`, a Hub pin moves to the head of its branch."""
    old = read_pins()
    commits: dict[str, str] = {}

    def commit_of(revision: Revision) -> str:
        if revision.key not in commits:
            before = old.get("hub", {}).get(revision.key)
            commits[revision.key] = before if before and not update else revision.head()
            if commits[revision.key] != before:
                say(f"pin: {revision.key} is at {commits[revision.key][:12]}")
        return commits[revision.key]

    pins: Json = {
        "code": {
            path.stem: code_hash(path) for path in Path("stages").glob("*.py") if path.stem != "pin"
        },
        "corpora": {},
        "pretrained": {
            name: _pin_pretrained(name, each, old.get("pretrained", {}).get(name, {}), commit_of)
            for name, each in project.pretrained.items()
        },
        "tokenizers": {
            name: _pin_template(each.chat_template) for name, each in project.tokenizers.items()
        },
        "weights": {
            name: pin_weights(name, each.weights, old.get("weights", {}).get(name), commit_of)
            for name, each in project.publish.items()
        },
        "filters": {name: _pin_filter(name, each.clean) for name, each in project.corpora.items()},
        "hub": commits,
    }
    pins["like"] = {
        name: _pin_like(project, each.like, pins)
        for name, each in project.models.items()
        if isinstance(each, Alike)
    }
    outputs = tuple(f"{(DATA / label).absolute()}/" for label in project.artifacts)
    for name, corpus in project.corpora.items():
        earlier = {each["settings"]: each for each in old.get("corpora", {}).get(name, [])}
        pins["corpora"][name] = [
            _pin_source(source, f"corpora.{name}.sources[{index}]", earlier, commit_of, outputs)
            for index, source in enumerate(corpus.sources)
        ]
        if not any(each["bytes"] for each in pins["corpora"][name]):
            raise mistake(
                f"corpora.{name}", "the corpus is empty: its files hold nothing; check the sources"
            )
    return pins


def _pin_source(
    source: Source,
    where: str,
    earlier: Json,
    commit_of: CommitOf,
    outputs: tuple[str, ...],
) -> Json:
    settings = digest(source.model_dump(mode="json", exclude_defaults=True))[:16]
    before: Json | None = earlier.get(settings)
    commit = commit_of(source.hub_revision) if source.hub else None
    if before and not source.path and before.get("commit") == commit:
        # Its content cannot change, so no network is needed.
        return before | ({"python": source.python} if source.python else {})
    with in_params(where):
        try:
            files, found = locate(
                source, Surroundings(inputs_folder(), STORE / "hashes", commit_of)
            )
        except TokmillError as error:
            if not (before and source.path and isinstance(error, NoFilesError | UnreachableError)):
                raise
            cause = f"{without_secrets(source.path)} has no files here"
            if isinstance(error, UnreachableError):
                cause = str(error).rpartition(";")[0]
            warn(f"{where}: {cause}; keeping its pin, so what was built from it stays")
            return before
    for file in files:
        if os.path.normpath(file.address).startswith(outputs):
            raise mistake(where, f"it matches {file}, which the pipeline overwrites; narrow it")
    return {
        "settings": settings,
        "files": len(files),
        "bytes": sum(each.size for each in files),
        **{
            key: value
            for key, value in to_json(found).items()
            if key in ("hash", "commit", "python")
        },
    }


def _pin_filter(corpus: str, settings: Clean) -> str:
    with in_params(f"corpora.{corpus}.clean"):
        file = settings.filter_file(inputs_folder())
    return file.hash if file else "no filter"


def _pin_template(setting: str | None) -> str:
    template = template_file(setting, inputs_folder()) and read_template(setting, inputs_folder())
    return digest(template.source) if template else "no template file"


def _pin_like(project: Project, like: str | None, pins: Json) -> str:
    if not like:
        return "none"
    code = pins["code"].get("fetch_pretrained")
    return digest([like, project.pretrained[like].plain(), pins["pretrained"][like], code])


def _pin_pretrained(name: str, entry: Pretrained, before: Json, commit_of: CommitOf) -> Json:
    if entry.hub:
        return {"commit": commit_of(entry.hub_revision)}
    settings = digest(entry.path)[:16]
    with in_params(f"pretrained.{name}"):
        if files := local_files(entry, inputs_folder()):
            return {"settings": settings, "hash": content_hash(files)}
    if before.get("settings") != settings:
        raise mistake(f"pretrained.{name}", entry.lacks_tokenizer().problem)
    warn(
        f"pretrained.{name}: {entry.path} is not here; "
        "keeping its pin, so what was built from it stays"
    )
    return before
