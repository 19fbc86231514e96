"""Whether what is built still follows from params.yaml, as far as that shows without DVC."""

from tokmill.core.records import Json
from tokmill.core.work.manifest import MANIFEST, Manifest, open_artifact
from tokmill.models.chat_template import read_template
from tokmill.models.tokenizer import Config
from tokmill.pipeline import clean, fetch, post_configure
from tokmill.pipeline.paths import DATA, inputs_folder
from tokmill.pipeline.project import Project
from tokmill.pipeline.training import FromWords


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
            if template and Config.read(DATA / label).chat_template != template:
                return f"the chat template of {label}"
    return None
