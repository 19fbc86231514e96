"""publish: the release folder, built offline. It is the artifact, its card and `release.json`."""

import hashlib
from pathlib import Path

from tokmill.core.console import plural, size
from tokmill.core.files import files_under, link, write_json, write_text
from tokmill.core.manifest import FORMAT_VERSION, MANIFEST, Artifact, Json, verify
from tokmill.core.stage import Output
from tokmill.release.card import CARD, render_card
from tokmill.release.settings import Publish
from tokmill.release.tiktoken_file import write_tiktoken
from tokmill.vocab.passages import PASSAGES
from tokmill.vocab.spec import library, read_spec

RELEASE = "release.json"  # lists the files of a release, and so which a later one may delete


def described(path: Path) -> Json:
    with path.open("rb") as stream:
        return {
            "size": path.stat().st_size,
            "sha256": hashlib.file_digest(stream, "sha256").hexdigest(),
        }


def build_release(artifact: Artifact, settings: Publish, out: Output) -> str:
    verify(artifact)
    for name in (*artifact.manifest["files"], MANIFEST):
        link(artifact.folder / name, out.folder / name)
    release: Json = {"format_version": FORMAT_VERSION, "settings": settings.plain()}
    if settings.kind == "model":
        spec = read_spec(artifact.folder)
        encode = library(spec).encode
        probes = [
            {"text": text, "ids": encode(text, add_special_tokens=False).ids}
            for text in PASSAGES.values()
        ]
        write_json(out.folder / "probes.json", probes)
        release["no_tiktoken"] = write_tiktoken(out.folder, spec)
    release["files"] = {name: described(path) for name, path in files_under(out.folder).items()}
    write_json(out.folder / RELEASE, release)
    write_text(out.folder / CARD, render_card(artifact.manifest, release))
    total = sum(each["size"] for each in release["files"].values())
    left_out = f"; no tiktoken file: {release['no_tiktoken']}" if release.get("no_tiktoken") else ""
    return (
        f"{out.label}: {plural(len(release['files']) + 2, 'file')} ({size(total)}) for "
        f"{settings.repo}, not uploaded{left_out}"
    )
