"""tokmill freeze: make a corpus's held-out documents a source of their own, so that they stay."""

import json
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from tokmill.clean.originals import identity, read_originals
from tokmill.core.errors import TokmillError, suggest
from tokmill.core.files import replacing
from tokmill.core.phrases import plural, size
from tokmill.core.records import Json
from tokmill.core.work.manifest import open_artifact
from tokmill.documents.columns import FROZEN, from_column
from tokmill.documents.documents import Document
from tokmill.documents.figures import CleanFigures
from tokmill.documents.messages import PREFERENCE, SIDES, is_pair
from tokmill.documents.shards import Shard, shards_of
from tokmill.pipeline.params import Params
from tokmill.pipeline.paths import DATA
from tokmill.pipeline.project import Project

PARAMS = Path("params.yaml")
OFF = {"holdout": "0%", "holdout_min": None}


def freeze(project: Project, name: str | None) -> str:
    """It takes the documents as they were last built, whatever has changed since."""
    if name is None and len(project.corpora) == 1:
        [name] = project.corpora
    if (name := (name or "").rpartition("/")[2]) not in project.corpora:
        raise TokmillError(f"name an entry of corpora; {suggest(name, project.corpora)}")
    settings, corpus = project.corpora[name], open_artifact(DATA / "clean" / name, CleanFigures)
    own = {each.label for each in settings.sources if each.use == "heldout"}
    shards = [each for each in shards_of(corpus, "heldout") if each.source not in own]
    if not shards:
        raise TokmillError(
            f"there is nothing to freeze: {corpus.label} holds out no {'more ' * bool(own)}text of "
            "its training sources; set clean.holdout_min or holdout, run make, and freeze then"
        )
    if corpus.figures.dropped_files is None and any(corpus.figures.repaired.values()):
        raise TokmillError(
            f"{corpus.label}: an earlier release built it, and did not note what its documents "
            "were before the repairs; run make, and freeze then"
        )
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    path = next(each for stem in names if not (each := Path("heldout", f"{stem}.jsonl")).exists())
    source = {"path": str(path), "name": "frozen", "use": "heldout", "source_field": "source"}
    while source["name"] in {each.label for each in settings.sources}:
        source["name"] += "-more"
    kept = {"keep_fields": [*dict.fromkeys([*shards[0].columns, FROZEN])]}
    edited, originals = _edited(name, source | kept), read_originals(corpus)
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        for document, record in _records(shards):
            hashes = {own_hash := identity(document), *originals.get(own_hash, ())}
            record[FROZEN] = " ".join(sorted(each.hex() for each in hashes))
            print(json.dumps(record, ensure_ascii=False), file=file)
    with replacing(PARAMS.resolve()) as draft:
        draft.write_bytes(edited.encode())
    frozen = plural(sum(each.amount.documents for each in shards), "held-out document")
    return (
        f"{path}: {frozen} ({size(path.stat().st_size)}), and params.yaml now draws no "
        "others. Run make, and keep the file: with git, or if it is large with dvc add"
    )


def _records(shards: list[Shard]) -> Iterator[tuple[Document, Json]]:
    """Each as fetch would read it back."""
    for shard in shards:
        for documents in shard.documents():
            kept = {k: from_column(documents.values(k), kind) for k, kind in shard.columns.items()}
            for each in documents:
                record = {k: values[each.row] for k, values in kept.items()}
                yield each, record | {"source": each.source} | _content(each)


def _content(document: Document) -> Json:
    if not document.messages:
        return {"text": document.text}
    turns = json.loads(document.messages)
    record: Json = {"tools": json.loads(document.tools)} if document.tools else {}
    if not is_pair(document.messages):
        return record | {"messages": turns}
    sides: Json = {side: [] for side in ("prompt", *SIDES)}
    for turn in turns:
        sides[turn.pop(PREFERENCE, "prompt")].append(turn)
    return record | sides


def _edited(name: str, source: Json) -> str:
    """params.yaml with one more source, and no other text held out. The rest stays as it is."""
    text = PARAMS.read_bytes().decode("utf-8-sig")
    entry = "{" + ", ".join(f"{k}: {_value(v)}" for k, v in source.items()) + "}"
    expected = json.loads(json.dumps(Params(text).data))  # without what aliases share
    corpus = expected["corpora"][name]
    corpus["sources"] = [source, *corpus["sources"]]
    corpus.get("clean", {}).update({k: v for k, v in OFF.items() if k in corpus.get("clean", {})})
    try:
        node = _below(_below(YAML(typ="safe", pure=True).compose(text))["corpora"])[name]
        sources, clean = _below(node)["sources"], _below(_below(node).get("clean"))
        at, end = sources.start_mark.index, "\r\n" if "\r\n" in text else "\n"
        edits = [(at, at, f"- {entry}{end}{' ' * sources.start_mark.column}")]
        if sources.flow_style:
            edits = [(at + 1, at + 1, f"{entry}, ")]
        for key in OFF.keys() & clean.keys():
            edits.append(
                (clean[key].start_mark.index, clean[key].end_mark.index, OFF[key] or "null")
            )
        for start, stop, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[stop:]
        if Params(text).data == expected:
            return text
    except (KeyError, TokmillError):
        pass
    raise TokmillError(
        f"params.yaml: corpora.{name} has anchors or aliases, so it cannot be edited safely; "
        "write it out in full, and freeze again"
    )


def _below(node: Any) -> Json:
    return {key.value: value for key, value in node.value} if node else {}


def _value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
