"""The files that a project copies from tokmill, and the versions of them that there have been.

template.json lists the hash of each such version. A project's file that has one of them is ours
to replace; any other has been edited.
"""

import json
from pathlib import Path

from tokmill.core.files import digest, files_under, read_json
from tokmill.pipeline.paths import PROJECT_TEMPLATE

KNOWN = Path(__file__).with_suffix(".json")


def template_files() -> list[str]:
    scripts = (
        name for name in files_under(PROJECT_TEMPLATE / "stages") if "__pycache__" not in name
    )
    return ["dvc.yaml", "Makefile", "params.schema.json", *(f"stages/{name}" for name in scripts)]


def version_of(path: Path) -> str:
    """git on Windows, or an editor, may change line ends, and that is no edit."""
    lines = path.read_bytes().decode("utf-8-sig", errors="replace").rstrip().splitlines()
    return digest(lines)[:16]


def known_versions() -> dict[str, list[str]]:
    """The hashes of each file's earlier versions, and of the installed one."""
    known: dict[str, list[str]] = read_json(KNOWN)
    for name in template_files():
        known[name] = list(
            dict.fromkeys([*known.get(name, ()), version_of(PROJECT_TEMPLATE / name)])
        )
    return known


if __name__ == "__main__":  # `make generated` runs this
    rows = (f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in known_versions().items())
    KNOWN.write_text("{\n" + ",\n".join(rows) + "\n}\n")
