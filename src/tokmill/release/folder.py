"""The release folder, built offline. It is the artifact, its card and `release.json`."""

from pathlib import Path

from tokmill.convert.checking import RefusedError
from tokmill.convert.formats import FORMATS
from tokmill.core.files import files_under, link, write_json, write_text
from tokmill.core.work.manifest import FORMAT_VERSION, MANIFEST
from tokmill.count.sketch import SKETCH
from tokmill.encode.inspection import PASSAGES
from tokmill.models.tokenizer import NEW_TOKENS, OLD_IDS, Tokenizer
from tokmill.release.card import CARD, render_card
from tokmill.release.listing import RELEASE, Fitted, Listed, Publishable, Release
from tokmill.release.settings import Publish


def write_release(
    folder: Path, artifact: Publishable, settings: Publish, model: Fitted | None = None
) -> Release:
    """The folder holds the files of `model` already."""
    artifact.verify()
    # The sketch would tell anyone whether a document of theirs was trained on.
    omitted = (SKETCH, NEW_TOKENS, OLD_IDS) if model else (SKETCH,)
    for name in (*artifact.manifest.files, MANIFEST):
        if name not in omitted:
            link(artifact.folder / name, folder / name)
    left_out, differences = {}, {}
    if settings.kind == "model":
        tokenizer = Tokenizer.read(artifact.folder)
        encode = tokenizer.model.library().encode
        probes = [
            {"text": text, "ids": encode(text, add_special_tokens=False).ids}
            for text in PASSAGES.values()
        ]
        write_json(folder / "probes.json", probes)
        for name, (file, write) in FORMATS.items():
            try:
                if found := write(folder / file, tokenizer):
                    differences[name] = found
            except RefusedError as error:
                left_out[name] = str(error)
    files = {name: Listed.of(path) for name, path in files_under(folder).items()}
    release = Release(
        FORMAT_VERSION, settings.recorded(), files, left_out or None, differences or None, model
    )
    write_json(folder / RELEASE, release)
    write_text(folder / CARD, render_card(artifact, release))
    return release
