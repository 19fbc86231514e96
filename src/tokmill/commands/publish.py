"""make publish: bring releases up to date, refuse what is stale or has failed a gate, upload."""

from pathlib import Path

from tokmill.commands.dvc import dvc
from tokmill.commands.project import DATA, Project
from tokmill.core.console import printable, say
from tokmill.core.errors import TokmillError, suggest
from tokmill.core.files import read_json
from tokmill.core.manifest import MANIFEST, Json, open_artifact, summary
from tokmill.release.build import RELEASE, described
from tokmill.release.upload import upload
from tokmill.vocab import configure
from tokmill.vocab.config import Config


def _settings_now(project: Project, label: str) -> Json | None:
    """What a manifest would record of an artifact's settings, were it built now."""
    kind, _, name = label.partition("/")
    if label not in project.artifacts:
        return None
    match kind:
        case "raw":
            return {"sources": [each.plain("path") for each in project.corpora[name].sources]}
        case "clean":
            return project.corpora[name].clean.plain()
        case "counts":
            return (
                project.bpe.get(name) or project.wordpiece.get(name) or project.extend[name]
            ).words.plain()
        case "models":
            return project.models[name].plain("words", "path")
        case "tokenizers":
            return configure.recorded(project.tokenizers[name])
        case "chunks":
            return project.chunks[name].settled().plain()
    return project.evaluate[name].plain()


def _stale_part(project: Project, manifest: Json) -> str | None:
    """The first thing that has changed since an artifact was built."""
    for label, built in (manifest["upstream"] | {manifest["artifact"]: summary(manifest)}).items():
        if built["settings"] != _settings_now(project, label):
            return f"the settings of {label}"
        if (DATA / label / MANIFEST).exists() and summary(
            open_artifact(DATA / label).manifest
        ) != built:
            return str(label)
        kind, _, name = label.partition("/")
        template = kind == "tokenizers" and configure.read_template(project.tokenizers[name], name)
        if (
            template
            and (DATA / label).exists()
            and Config.read(DATA / label).chat_template != template
        ):
            return f"the chat template of {label}"
    return None


def _check_release(project: Project, name: str) -> Path:
    folder = DATA / "release" / name
    manifest, release = open_artifact(folder).manifest, read_json(folder / RELEASE)
    changed = _stale_part(project, manifest)
    if release["settings"] != project.publish[name].plain():
        changed = f"publish.{name}"
    for file, expected in release["files"].items():
        if not changed and not ((folder / file).is_file() and described(folder / file) == expected):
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


def _figures(project: Project, name: str) -> Json:
    tokenizer, figures = project.publish[name].artifact.partition("/")[2], {}
    for key in _comparisons(project, name):
        report = open_artifact(DATA / "reports" / key)
        if changed := _stale_part(project, report.manifest):
            raise TokmillError(
                f"{report.folder} is stale: {changed} changed since it was built; run make publish"
            )
        if failures := report.manifest["failed_gates"].get(tokenizer):
            raise TokmillError(
                f"{tokenizer} is not published: it fails a gate of evaluate.{key} ({failures[0]}); "
                "improve it, or loosen the gate"
            )
        figures[key] = read_json(report.folder / "metrics.json")[tokenizer] | {
            "corpus": project.evaluate[key].corpus
        }
    return figures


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
            folder, figures = _check_release(project, name), _figures(project, name)
            say(
                upload(
                    folder,
                    project.publish[name],
                    figures,
                    dry_run=dry_run,
                    allow_id_changes=allow_id_changes,
                )
            )
        except TokmillError as error:
            refused.append(printable(str(error)))
    if refused:
        raise TokmillError("\nerror: ".join(refused))
