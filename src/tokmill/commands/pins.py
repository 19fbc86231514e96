"""pin: record what DVC cannot see, so that each stage can depend on its own part of it.

code        for each stage: its script, all that it imports, and package versions
corpora     for each source: a hash of its files, or its commit
pretrained  the same for a tokenizer
tokenizers  a hash of the chat template file
hub         the commit of each branch or tag, which stays until `make update-pins`
"""

import os
from collections.abc import Callable
from pathlib import Path

from tokmill.commands.project import DATA, Project
from tokmill.core.code import code_hash
from tokmill.core.console import plural, say, warn
from tokmill.core.errors import TokmillError
from tokmill.core.files import digest, file_hash, read_json, write_json
from tokmill.core.hub import Revision
from tokmill.core.manifest import Json
from tokmill.core.params import mistake
from tokmill.corpus.inputs import without_secrets
from tokmill.corpus.locate import NoFilesError, hub_revision, locate, python_pin
from tokmill.corpus.sources import Source
from tokmill.vocab import pretrained
from tokmill.vocab.configure import template_file
from tokmill.vocab.spec import FILE

PINS = DATA / "pins.json"


def read_pins() -> Json:
    try:
        pins: Json = read_json(PINS)
    except FileNotFoundError:
        return {}
    except ValueError:
        raise TokmillError(
            f"{PINS}: not valid JSON; restore it with git checkout, or delete it"
        ) from None
    return pins


def pin(project: Project, *, update: bool = False) -> str:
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
            name: file_hash(path) if (path := template_file(each)) else "no template file"
            for name, each in project.tokenizers.items()
        },
        "hub": commits,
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
    if pins != old:
        write_json(PINS, pins)
    changed = [
        f"{section}.{key}"
        for section in ("corpora", "pretrained", "tokenizers", "code")
        for key, value in sorted(pins[section].items())
        if old.get(section, {}).get(key, value) != value
    ]
    sources = sum(len(each.sources) for each in project.corpora.values())
    return f"pin: params.yaml is valid, with {plural(sources, 'source')}" + (
        f"; changed: {', '.join(changed)}" if changed else ""
    )


def _pin_source(
    source: Source,
    where: str,
    earlier: Json,
    commit_of: Callable[[Revision], str],
    outputs: tuple[str, ...],
) -> Json:
    settings = digest(source.model_dump(mode="json", exclude_defaults=True))[:16]
    before: Json | None = earlier.get(settings)
    commit = commit_of(hub_revision(source)) if source.hub else None
    if before and not source.path and before.get("commit") == commit:
        return before | python_pin(source)  # its content cannot change, so no network is needed
    try:
        files, found = locate(source, where, commit_of)
    except TokmillError as error:
        if not (
            before and source.path and (isinstance(error, NoFilesError) or "://" in source.path)
        ):
            raise
        warn(
            f"{where}: {without_secrets(source.path)} has no files here; "
            "keeping its pin, so what was built from it stays"
        )
        return before
    for file in files:
        if os.path.normpath(file.home).startswith(outputs):
            raise mistake(where, f"it matches {file}, which the pipeline overwrites; narrow it")
    return {
        "settings": settings,
        "files": len(files),
        "bytes": sum(each.size for each in files),
        **found,
    }


def _pin_pretrained(
    name: str, entry: pretrained.Pretrained, before: Json, commit_of: Callable[[Revision], str]
) -> Json:
    if entry.hub:
        return {"commit": commit_of(pretrained.hub_revision(entry))}
    settings = digest(entry.path)[:16]
    if FILE in (files := pretrained.local_files(entry)):
        return {"settings": settings, **pretrained.local_pin(files)}
    if before.get("settings") != settings:
        raise pretrained.lacks_tokenizer(entry, name)
    warn(
        f"pretrained.{name}: {entry.path} is not here; "
        "keeping its pin, so what was built from it stays"
    )
    return before
