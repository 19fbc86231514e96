"""Work out the commits for a release, so that readers see all of the old one or all of the new.

A small release is one commit. A large one goes, over several commits, into a folder of its own
that nothing points to; one more commit turns the card and `release.json` to it, and the last
ones delete the old folder. `datasets` never looks into a folder that starts with `__` unasked.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tokmill.convert.huggingface import MODEL_CONFIG, rebuilt_split
from tokmill.convert.network.source import GENERATION, WEIGHTS
from tokmill.core.errors import TokmillError
from tokmill.core.files import digest
from tokmill.core.phrases import some
from tokmill.core.records import from_json, to_json
from tokmill.models.families import read_model
from tokmill.release.card import CARD, Scored, render_card
from tokmill.release.listing import RELEASE, Release, open_publishable, read_release
from tokmill.release.remote import File, Remote
from tokmill.release.settings import Publish

COMMIT_FILES = 100  # the Hub's advice
FOLDER_FILES = 10_000  # the Hub's limit
OUR_FOLDER = re.compile(r"__release-[0-9a-f]{12}/")
# transformers reads these too, so someone else's copy can change our tokenizer.
LOADED_TOO = ("special_tokens_map.json", "added_tokens.json", "chat_template.jinja")


class MovedIdsError(TokmillError):
    """An id in the repo would mean another token."""


class Commit(NamedTuple):
    add: dict[str, File]
    delete: list[str]


@dataclass(frozen=True)
class Plan:
    remote: Remote
    wanted: dict[str, File]
    commits: list[Commit]
    new_tag: str | None
    warnings: list[str]


def wanted_files(folder: Path, settings: Publish, reports: Sequence[Scored]) -> dict[str, File]:
    """The files that the repo should have."""
    release = read_release(folder)
    if sum("/" not in name for name in release.files) > FOLDER_FILES:
        raise TokmillError(
            f"{folder}: the Hub allows {FOLDER_FILES:,} files in a folder; raise shard_size "
            "(for format: indexed, that of the sources too)"
        )
    prefix, listing = "", (folder / RELEASE).read_bytes()
    if len(release.files) + 2 > COMMIT_FILES and not release.model:  # which loads only from the top
        prefix = f"__release-{digest(release.files)[:12]}/"
        moved = to_json(replace(release, folder=prefix))
        listing = json.dumps(moved, indent=2, sort_keys=True).encode() + b"\n"
    files = {
        prefix + name: File(folder / name, each.size, each.sha256)
        for name, each in release.files.items()
    }
    card = render_card(open_publishable(folder, settings), release, reports, prefix)
    return files | {CARD: File.of(card.encode()), RELEASE: File.of(listing)}


def plan(folder: Path, wanted: dict[str, File], remote: Remote, allow_id_changes: bool) -> Plan:
    """Refuses what would harm the repo's readers. It only reads from the Hub."""
    settings, repo, warnings = remote.settings, remote.settings.repo, []
    if settings.private and not remote.private:
        raise TokmillError(
            f"{repo} is public, and private is true; make the repo private, or set private: false"
        )
    if remote.private and not settings.private:
        warnings.append(f"{repo} is private and stays so; change that in its settings on the Hub")
    earlier = _earlier_release(remote)
    if problem := _moved_ids(folder, remote, earlier):
        if not allow_id_changes:
            raise MovedIdsError(f"{repo}: {problem}, which ruins models trained on them")
        warnings.append(f"{repo}: {problem}")
    tagged = Remote.at(settings, settings.tag) if settings.tag and remote.commit else None
    if tagged and (other := tagged.lacking(wanted)):
        raise TokmillError(
            f"{repo}: the tag {settings.tag} names another release, and is never moved "
            f"(it differs in {some(other, 5)}); set a new tag"
        )
    warnings += [
        f"{repo}: {name} is not ours and stays, but transformers reads it; check it"
        for name in (*LOADED_TOO, *((WEIGHTS, GENERATION) if settings.weights else ()))
        if name in remote.files and name not in wanted and name not in earlier.files
    ]
    if settings.kind == "model" and MODEL_CONFIG in remote.files and MODEL_CONFIG not in wanted:
        found = rebuilt_split(remote.read(MODEL_CONFIG), read_model(folder))
        warnings += [f"{repo}: {each}" for each in found]
    commits = _commits(wanted, remote, earlier)
    return Plan(remote, wanted, commits, None if tagged else settings.tag, warnings)


def _earlier_release(remote: Remote) -> Release:
    try:
        return from_json(Release, remote.read_json(RELEASE))
    except ValueError:  # there is none, or the file is someone else's
        return Release(0, {}, {})


def _commits(wanted: dict[str, File], remote: Remote, earlier: Release) -> list[Commit]:
    add = remote.lacking(wanted)
    listed = {(earlier.folder or "") + name for name in earlier.files}
    stale = [
        name
        for name in remote.files
        if name not in wanted and (name in listed or OUR_FOLDER.match(name))
    ]

    def apart(names: list[str]) -> tuple[list[list[str]], list[str]]:
        inside = [name for name in names if OUR_FOLDER.match(name)]
        groups = [
            inside[start : start + COMMIT_FILES] for start in range(0, len(inside), COMMIT_FILES)
        ]
        return groups, [name for name in names if not OUR_FOLDER.match(name)]

    (early, visible), (late, gone) = apart(add), apart(stale)
    commits = [Commit({name: wanted[name] for name in names}, []) for names in early]
    commits += [Commit({name: wanted[name] for name in visible}, gone)] if visible or gone else []
    return commits + [Commit({}, names) for names in late]


def _moved_ids(folder: Path, remote: Remote, earlier: Release) -> str:
    """How the meaning of the repo's ids would change; empty if it would not."""
    model = read_model(folder if remote.settings.kind == "model" else folder / "tokenizer")
    ours = {index: text for text, index in model.ids.items()}
    if (theirs := remote.tokens(earlier.folder or "")) is None:
        return "it has a vocabulary that cannot be compared with this one"
    if not (moved := sorted(index for index, text in theirs.items() if ours.get(index) != text)):
        return ""
    now = repr(ours[moved[0]]) if moved[0] in ours else "gone"
    return (
        f"{len(moved):,} of its {len(theirs):,} ids would move or vanish "
        f"(id {moved[0]} is {theirs[moved[0]]!r} and would be {now})"
    )
