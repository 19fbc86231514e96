"""A release's README.md. It holds no corpus text and no local path."""

import json
import re
from pathlib import Path

import jinja2
import yaml

from tokmill.core.console import printable, size
from tokmill.core.manifest import Json

CARD = "README.md"
LISTED_FILES = 30


def _code(value: object) -> str:
    """A value as inline code that is safe inside a table, whatever it holds."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = printable(text).replace("\n", "\\n").replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"


def _front_matter(manifest: Json, release: Json, prefix: str) -> str:
    settings = release["settings"]
    front: Json = {"tags": ["tokmill"]} | (
        {"license": settings["license"]} if "license" in settings else {}
    )
    if "train" not in manifest:
        front |= {"library_name": "transformers", "tags": ["tokmill", "tokenizer"]}
    elif suffix := {"parquet": "parquet", "text": "jsonl"}.get(manifest["settings"]["format"]):
        splits = [split for split in ("train", "heldout") if manifest[split]["rows"]]
        files = [{"split": split, "path": f"{prefix}{split}-*.{suffix}"} for split in splits]
        front["configs"] = [{"config_name": "default", "data_files": files}]
    else:
        front["viewer"] = False
    return yaml.safe_dump(front, sort_keys=False)


def render_card(
    manifest: Json, release: Json, reports: Json | None = None, prefix: str = ""
) -> str:
    """`reports` has evaluate's figures by entry; `prefix` is the folder that holds the files."""
    environment = jinja2.Environment(
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"code": _code, "size": size, "number": "{:,}".format}
    order = ["raw", "clean", "counts", "models", "tokenizers", "chunks"]
    steps = {label: each["settings"] for label, each in manifest["upstream"].items()}
    steps[manifest["artifact"]] = manifest["settings"]
    steps = dict(sorted(steps.items(), key=lambda item: order.index(item[0].partition("/")[0])))
    template = environment.from_string(Path(__file__).with_suffix(".md.jinja").read_text("utf-8"))
    return template.render(
        front_matter=_front_matter(manifest, release, prefix),
        manifest=manifest,
        release=release,
        repo=release["settings"]["repo"],
        tag=release["settings"].get("tag"),
        reports=reports or {},
        prefix=prefix,
        steps=yaml.safe_dump(
            steps, sort_keys=False, allow_unicode=True, default_flow_style=None, width=96
        ),
        listed=LISTED_FILES,
    )
