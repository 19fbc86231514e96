"""make publish: bring releases up to date, refuse what is stale or has failed a gate, upload."""

from collections.abc import Container
from pathlib import Path

from tokmill.chat.templates import read_template
from tokmill.commands.check import dvc
from tokmill.core.errors import TokmillError, suggest
from tokmill.core.files import read_json
from tokmill.core.phrases import plural, printable, size
from tokmill.core.records import Json, from_json
from tokmill.core.work.manifest import MANIFEST, Manifest, open_artifact
from tokmill.hub.client import pinned_commits
from tokmill.hub.errors import LOG_IN
from tokmill.models.tokenizer import Config
from tokmill.pipeline import clean, fetch, post_configure
from tokmill.pipeline.console import progress, say, warn
from tokmill.pipeline.paths import DATA, PINS, inputs_folder
from tokmill.pipeline.project import Project
from tokmill.pipeline.publish import find_weights, weights_folder
from tokmill.pipeline.training import FromWords
from tokmill.release.card import CARD, Scored
from tokmill.release.listing import Listed, read_release
from tokmill.release.plan import Commit, MovedIdsError, plan, wanted_files
from tokmill.release.remote import Remote, check_card
from tokmill.release.upload import create_repo, upload
from tokmill.report.figures import METRICS, Metrics, ReportFigures


def _settings_now(project: Project, label: str) -> Json | None:
    """What a manifest would record of an artifact's settings, were it built now."""
    kind, _, name = label.partition("/")
    if label not in project.artifacts:
        return None
    match kind:
        case "raw":
            return fetch.recorded(project.corpora[name].sources)
        case "clean":
            corpus = project.corpora[name]
            return clean.recorded(corpus.clean.settled(corpus.has_own_heldout))
        case "counts" if isinstance(entry := project.models[name], FromWords):
            return entry.words.plain()
        case "models":
            return project.models[name].plain("words", "path")
        case "tokenizers":
            return post_configure.recorded(project.tokenizers[name])
        case "chunks":
            return project.chunks[name].settled().plain()
        case "reports":
            return project.evaluate[name].plain()
    raise NotImplementedError(label)


def stale_part(project: Project, manifest: Manifest) -> str | None:
    """The first thing that has changed since an artifact was built."""
    for label, built in manifest.lineage.items():
        now = _settings_now(project, label)
        if now and label.startswith("counts/") and "split" in built.settings:
            now = {"split": built.settings["split"]} | now  # the manifest names the default too
        if built.settings != now:
            return f"the settings of {label}"
        if not (DATA / label / MANIFEST).exists():
            continue
        if open_artifact(DATA / label).manifest.lineage[label] != built:
            return label
        kind, _, name = label.partition("/")
        if kind == "tokenizers":
            template = read_template(project.tokenizers[name].chat_template, inputs_folder())
            if template and Config.read(DATA / label).chat_template != template.source:
                return f"the chat template of {label}"
    return None


def _check_release(project: Project, name: str) -> Path:
    folder = DATA / "release" / name
    changed, release = stale_part(project, open_artifact(folder).manifest), read_release(folder)
    if release.settings != project.publish[name].recorded():
        changed = f"publish.{name}"
    elif (weights := project.publish[name].weights) and release.model:
        is_here = weights.hub or weights_folder(weights).is_dir()
        if is_here and find_weights(weights, pinned_commits(PINS))[1] != release.model.source:
            changed = weights.hub or weights.path
    for file, expected in release.files.items():
        if not changed and not ((folder / file).is_file() and Listed.of(folder / file) == expected):
            changed = f"its file {file}"
    if changed:
        raise TokmillError(
            f"{folder} is stale: {changed} changed since it was built; run make publish"
        )
    return folder


def _comparisons(project: Project, name: str) -> list[str]:
    """The evaluate entries that name a release's tokenizer."""
    section, _, artifact = project.publish[name].artifact.partition("/")
    return [
        key
        for key, each in project.evaluate.items()
        if section == "tokenizers" and artifact in each.tokenizers
    ]


def _scores(project: Project, name: str) -> list[Scored]:
    tokenizer, scores = project.publish[name].artifact.partition("/")[2], []
    for key in _comparisons(project, name):
        report = open_artifact(DATA / "reports" / key, ReportFigures)
        if changed := stale_part(project, report.manifest):
            raise TokmillError(
                f"{report.folder} is stale: {changed} changed since it was built; run make publish"
            )
        if failures := report.figures.failed_gates.get(tokenizer):
            raise TokmillError(
                f"{tokenizer} is not published: it fails a gate of evaluate.{key} ({failures[0]}); "
                "improve it, or loosen the gate"
            )
        metrics = from_json(Metrics, read_json(report.folder / METRICS)[tokenizer])
        scores.append(Scored(project.evaluate[key].corpus, metrics))
    return scores


def _show(commits: list[Commit], existing: Container[str]) -> None:
    for commit in commits:
        for name, file in commit.add.items():
            say(f"  {'change' if name in existing else 'add':6} {name} ({size(file.size)})")
        for name in commit.delete:
            say(f"  delete {name}")


def _send(project: Project, name: str, dry_run: bool, allow_id_changes: bool) -> str:
    from huggingface_hub import get_token

    settings, folder = project.publish[name], _check_release(project, name)
    repo, wanted = settings.repo, wanted_files(folder, settings, _scores(project, name))
    if not get_token():
        if not dry_run:
            raise TokmillError(f"{repo}: you are not logged in to the Hub; {LOG_IN}")
        _show([Commit(wanted, [])], ())
        return f"{repo}: dry run with no token, so not compared with the Hub; to log in, {LOG_IN}"
    check_card(settings, wanted[CARD].read().decode())
    if (remote := Remote.at(settings)) is None and not dry_run:
        create_repo(settings)
        remote = Remote.at(settings)
    remote = remote or Remote(settings, None, settings.private, {})
    planned = plan(folder, wanted, remote, allow_id_changes)
    for message in planned.warnings:
        warn(message)
    commits = plural(len(planned.commits), "commit")
    if dry_run:
        _show(planned.commits, remote.files)
        tag = f" and the tag {planned.new_tag}" if planned.new_tag else ""
        new = (
            "" if remote.commit else f" in a new {'private' if settings.private else 'public'} repo"
        )
        return f"{repo}: dry run; would make {commits}{tag}{new}"
    sources = ", ".join(each.hub or each.name for each in open_artifact(folder).manifest.sources)
    head = upload(planned, f"Publish {settings.artifact}, built from {sources}", progress)
    files = plural(sum(len(commit.add) for commit in planned.commits), "file")
    done = f"uploaded {files} in {commits}" if planned.commits else "up to date"
    return f"{repo}: {done}, at {head[:12]}" + (f", tagged {settings.tag}" if settings.tag else "")


def publish(
    project: Project, names: list[str], *, build: bool, dry_run: bool, allow_id_changes: bool
) -> None:
    """One release that is refused does not hold the others back."""
    for name in set(names) - project.publish.keys():
        raise TokmillError(
            f"params.yaml: publish has no entry named {name}; {suggest(name, project.publish)}"
        )
    names = names or list(project.publish)
    if not names:
        raise TokmillError(
            "params.yaml has no publish section; add an entry with artifact and repo"
        )
    if build:
        if not dvc("repro", *(f"publish@{name}" for name in names)):
            raise TokmillError("the releases could not be built; dvc repro says more")
        for key in dict.fromkeys(key for name in names for key in _comparisons(project, name)):
            dvc("repro", f"evaluate@{key}")  # the report says whose gate failed, if that is why
    refused = []
    for name in names:
        try:
            say(_send(project, name, dry_run, allow_id_changes))
        except MovedIdsError as error:
            advice = "publish to a new repo, or insist with ALLOW_ID_CHANGES=1 (--allow-id-changes)"
            refused.append(printable(f"{error}\n  {advice}"))
        except TokmillError as error:
            refused.append(printable(str(error)))
    if refused:
        raise TokmillError("\nerror: ".join(refused))
