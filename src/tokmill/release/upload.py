"""Send a release to the Hub, so that readers see all of the old one or all of the new one.

A small release is one commit. A large one goes, over several commits, into a folder of its own
that nothing points to; one more commit turns the card and `release.json` to it, and the last
ones delete the old folder. `datasets` never looks into a folder that starts with `__` unasked.
"""

import json
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

from tokmill.core import hub
from tokmill.core.console import plural, progress, say, size, warn
from tokmill.core.errors import TokmillError
from tokmill.core.files import digest, read_json
from tokmill.core.manifest import MANIFEST, Json
from tokmill.release.build import RELEASE
from tokmill.release.card import CARD, render_card
from tokmill.release.remote import File, Remote, is_conflict
from tokmill.release.settings import Publish
from tokmill.vocab.spec import read_spec, token_ids

COMMIT_FILES = 100  # the Hub's advice
FOLDER_FILES = 10_000  # the Hub's limit
OUR_FOLDER = re.compile(r"__release-[0-9a-f]{12}/")
# transformers reads these too, so someone else's copy can change our tokenizer.
LOADED_TOO = ("special_tokens_map.json", "added_tokens.json", "chat_template.jinja")


class Step(NamedTuple):
    """One commit."""

    add: dict[str, File]
    delete: list[str]


def _wanted(folder: Path, reports: Json) -> dict[str, File]:
    """The files that the repo should have."""
    release, manifest = read_json(folder / RELEASE), read_json(folder / MANIFEST)
    if sum("/" not in name for name in release["files"]) > FOLDER_FILES:
        raise TokmillError(
            f"{folder}: the Hub allows {FOLDER_FILES:,} files in a folder; raise shard_size"
        )
    large = len(release["files"]) + 2 > COMMIT_FILES
    prefix = f"__release-{digest(release['files'])[:12]}/" if large else ""
    files = {prefix + name: File(folder / name, **each) for name, each in release["files"].items()}
    pointer = json.dumps(release | {"folder": prefix}, indent=2, sort_keys=True).encode() + b"\n"
    return files | {
        CARD: File.of(render_card(manifest, release, reports, prefix).encode()),
        RELEASE: File.of(pointer if large else (folder / RELEASE).read_bytes()),
    }


def _earlier_release(remote: Remote) -> Json:
    release = remote.read_json(RELEASE)
    ours = isinstance(release, dict) and {"format_version", "settings", "files"} <= release.keys()
    return {"files": {}, "folder": ""} | (release if ours else {})


def _steps(wanted: dict[str, File], remote: Remote, earlier: Json) -> list[Step]:
    add = remote.lacking(wanted)
    listed = {earlier["folder"] + name for name in earlier["files"]}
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
    steps = [Step({name: wanted[name] for name in names}, []) for names in early]
    steps += [Step({name: wanted[name] for name in visible}, gone)] if visible or gone else []
    return steps + [Step({}, names) for names in late]


def _check_ids(folder: Path, remote: Remote, earlier: Json, allowed: bool) -> None:
    repo = remote.settings.repo
    spec = read_spec(folder if remote.settings.kind == "model" else folder / "tokenizer")
    ours, theirs = (
        {index: text for text, index in token_ids(spec).items()},
        remote.tokens(earlier["folder"]),
    )
    if theirs is None:
        problem = "it has a vocabulary that cannot be compared with this one"
    elif moved := sorted(index for index, text in theirs.items() if ours.get(index) != text):
        now = repr(ours[moved[0]]) if moved[0] in ours else "gone"
        problem = (
            f"{len(moved):,} of its {len(theirs):,} ids would move or vanish "
            f"(id {moved[0]} is {theirs[moved[0]]!r} and would be {now})"
        )
    else:
        return
    if not allowed:
        raise TokmillError(
            f"{repo}: {problem}, which ruins models trained on them\n"
            "  publish to a new repo, or insist with ALLOW_ID_CHANGES=1 (--allow-id-changes)"
        )
    warn(f"{repo}: {problem}")


def _commit(settings: Publish, step: Step, parent: str | None, message: str) -> str:
    """Make one commit on `parent`. A request that fails may have landed all the same."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    def send() -> str:
        operations: list[Any] = [
            *(CommitOperationAdd(name, file.content) for name, file in step.add.items()),
            *(CommitOperationDelete(name) for name in step.delete),
        ]
        done = HfApi().create_commit(
            settings.repo,
            operations,
            commit_message=message,
            repo_type=settings.kind,
            parent_commit=parent,
        )
        return str(done.oid)

    for seconds in (*hub.RETRY_SECONDS, None):
        try:
            return hub.ask_once(settings.repo, send)
        except TokmillError as error:
            if not (isinstance(error, hub.HubBusyError) or is_conflict(error)):
                raise
            time.sleep(seconds or 0)
            now = Remote.at(settings)
            if now and now.commit != parent:
                if not now.lacking(step.add) and not now.files.keys() & set(step.delete):
                    return str(now.commit)
                raise TokmillError(
                    f"{settings.repo}: someone else committed meanwhile, and that stays; "
                    "look at their change, then publish again"
                ) from None
            failure = error
    raise failure


def upload(
    folder: Path, settings: Publish, reports: Json, *, dry_run: bool, allow_id_changes: bool
) -> str:
    """`reports` has evaluate's figures for the card."""
    from huggingface_hub import HfApi, get_token

    api, repo, wanted = HfApi(), settings.repo, _wanted(folder, reports)
    if not get_token():
        if not dry_run:
            raise TokmillError(f"{repo}: you are not logged in to the Hub; {hub.LOG_IN}")
        _show([Step(wanted, [])], {})
        return (
            f"{repo}: dry run with no token, so not compared with the Hub; to log in, {hub.LOG_IN}"
        )
    remote = Remote.at(settings)
    if remote is None and not dry_run:
        hub.ask(
            repo,
            lambda: api.create_repo(
                repo, private=settings.private, repo_type=settings.kind, exist_ok=True
            ),
        )
        remote = Remote.at(settings)
    remote = remote or Remote(settings, None, settings.private, {})
    if settings.private and not remote.private:
        raise TokmillError(
            f"{repo} is public, and private is true; make the repo private, or set private: false"
        )
    if remote.private and not settings.private:
        warn(f"{repo} is private and stays so; change that in its settings on the Hub")
    earlier = _earlier_release(remote)
    _check_ids(folder, remote, earlier, allow_id_changes)
    tagged = Remote.at(settings, settings.tag) if settings.tag and remote.commit else None
    if tagged and tagged.lacking(wanted):
        raise TokmillError(
            f"{repo}: the tag {settings.tag} names another release, and is never moved; "
            "set a new tag"
        )
    steps = _steps(wanted, remote, earlier)
    for name in LOADED_TOO:
        if name in remote.files and name not in wanted and name not in earlier["files"]:
            warn(f"{repo}: {name} is not ours and stays, but transformers reads it; check it")
    new_tag = settings.tag if settings.tag and not tagged else None
    if dry_run:
        _show(steps, remote.files)
        made = (
            f"{plural(len(steps), 'commit')} and the tag {new_tag}"
            if new_tag
            else plural(len(steps), "commit")
        )
        fresh = (
            "" if remote.commit else f" in a new {'private' if settings.private else 'public'} repo"
        )
        return f"{repo}: dry run; would make {made}{fresh}"

    sources = ", ".join(
        each.get("hub") or each["name"] for each in read_json(folder / MANIFEST)["sources"]
    )
    commit = remote.commit
    with progress(f"{repo}: commit", len(steps)) as advance:
        for index, step in enumerate(steps, 1):
            part = f" ({index} of {len(steps)})" if len(steps) > 1 else ""
            commit = _commit(
                settings, step, commit, f"Publish {settings.artifact}, built from {sources}{part}"
            )
            advance(1)
    if new_tag:
        hub.ask(
            repo,
            lambda: api.create_tag(
                repo, tag=new_tag, revision=commit, repo_type=settings.kind, exist_ok=True
            ),
        )
        if (tagged := Remote.at(settings, new_tag)) and tagged.lacking(wanted):
            raise TokmillError(
                f"{repo}: published, but someone else took the tag {new_tag} meanwhile; "
                "set a new tag"
            )
    files = sum(len(step.add) for step in steps)
    done = (
        f"uploaded {plural(files, 'file')} in {plural(len(steps), 'commit')}"
        if steps
        else "up to date"
    )
    return f"{repo}: {done}, at {str(commit)[:12]}" + (
        f", tagged {settings.tag}" if settings.tag else ""
    )


def _show(steps: list[Step], existing: Json) -> None:
    for step in steps:
        for name, file in step.add.items():
            say(f"  {'change' if name in existing else 'add':6} {name} ({size(file.size)})")
        for name in step.delete:
            say(f"  delete {name}")
