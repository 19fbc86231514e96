"""A release's README.md. It holds no corpus text and no local path."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import yaml

from tokmill.chunks.formats import FORMATS
from tokmill.chunks.rows import ChunkFigures
from tokmill.chunks.settings import TEXT_FORMAT
from tokmill.core.phrases import percent, printable, size
from tokmill.core.records import Json
from tokmill.release.listing import Publishable, Release
from tokmill.report.figures import Metrics

CARD = "README.md"
LISTED_FILES = 30
KINDS = ("raw", "clean", "counts", "models", "tokenizers", "chunks")  # in the order of building


class Scored(NamedTuple):
    """How a tokenizer did in one report."""

    corpus: str
    metrics: Metrics


def _code(value: object) -> str:
    """A value as inline code that is safe inside a table, whatever it holds."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = printable(text).replace("\n", "\\n").replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"


def _datasets_reads(artifact: Publishable) -> bool:
    name = artifact.manifest.settings.get("format")
    return name == TEXT_FORMAT or (name in FORMATS and FORMATS[name].for_datasets)


def _front_matter(artifact: Publishable, release: Release, prefix: str) -> str:
    front: Json = {"tags": ["tokmill"]}
    if "license" in release.settings:
        front["license"] = release.settings["license"]
    if not isinstance(figures := artifact.figures, ChunkFigures):
        front |= {"library_name": "transformers", "tags": ["tokmill", "tokenizer"]}
        if release.model and release.model.base_model:
            front["base_model"] = release.model.base_model
    elif _datasets_reads(artifact):
        files = [
            {"split": name, "path": f"{prefix}{name}-*{Path(split.shards[0].file).suffix}"}
            for name, split in figures.splits.items()
            if split.rows
        ]
        front["configs"] = [{"config_name": "default", "data_files": files}]
    else:
        front["viewer"] = False
    return yaml.safe_dump(front, sort_keys=False)


def render_card(
    artifact: Publishable, release: Release, reports: Sequence[Scored] = (), prefix: str = ""
) -> str:
    """`prefix` is the folder that holds the files."""
    environment = jinja2.Environment(
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "code": _code,
        "size": size,
        "percent": percent,
        "number": "{:,}".format,
    }
    lineage = artifact.manifest.lineage
    labels = sorted(lineage, key=lambda label: KINDS.index(label.partition("/")[0]))
    steps = {label: lineage[label].settings for label in labels}
    template = environment.from_string(Path(__file__).with_suffix(".md.jinja").read_text("utf-8"))
    return template.render(
        front_matter=_front_matter(artifact, release, prefix),
        manifest=artifact.manifest,
        figures=artifact.figures,
        is_chunks=isinstance(artifact.figures, ChunkFigures),
        datasets_reads=_datasets_reads(artifact),
        release=release,
        repo=release.settings["repo"],
        tag=release.settings.get("tag"),
        reports=reports,
        prefix=prefix,
        steps=yaml.safe_dump(
            steps, sort_keys=False, allow_unicode=True, default_flow_style=None, width=96
        ),
        listed=LISTED_FILES,
    )
