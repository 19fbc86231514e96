"""publish: the release folder, built offline. Only `tokmill publish` uploads it."""

import os
from pathlib import Path

from tokmill.chunks.rows import ChunkFigures
from tokmill.convert import gguf
from tokmill.convert.huggingface import MODEL_CONFIG
from tokmill.convert.network.fitting import write_network
from tokmill.convert.network.source import Network
from tokmill.convert.network.stamp import read_stamp
from tokmill.convert.pretrained import Pretrained, local_files
from tokmill.core.cache import Hashes
from tokmill.core.errors import TokmillError, changed
from tokmill.core.files import digest, read_json
from tokmill.core.phrases import plural, size
from tokmill.core.work.manifest import Provenance
from tokmill.hub.client import CommitOf, Revision, pinned_commits
from tokmill.models.families import read_model
from tokmill.models.tokenizer import Tokenizer
from tokmill.pipeline.console import warn
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params
from tokmill.pipeline.paths import PINS, STORE, check_pin, inputs_folder
from tokmill.pipeline.script import run_stage
from tokmill.release.folder import write_release
from tokmill.release.listing import Fitted, open_publishable
from tokmill.release.settings import ModelWeights, Publish

__all__ = ["Params", "Publish", "build_release", "output", "run_stage"]

NO_WEIGHTS = "no weights"


def find_weights(settings: ModelWeights, commit_of: CommitOf) -> tuple[Network, Provenance]:
    """And what identifies their content."""
    if settings.hub:
        commit = commit_of(Revision("model", settings.hub, settings.revision or "main"))
        network = Network.on_hub(Revision("model", settings.hub, commit))
        return network, Provenance(settings.hub, hub=settings.hub, commit=commit)
    network = Network.in_folder(folder := weights_folder(settings))
    files = local_files(Pretrained(path=str(folder)), Path())
    with network.naming():
        files |= {name: network.path(name) for name in network.inputs()}
    hashes = Hashes(STORE / "hashes" / digest("weights", str(folder.absolute())))
    found = digest({name: hashes.of(str(path), path.stat()) for name, path in files.items()})
    hashes.save()
    return network, Provenance("weights", hash=found)


def weights_folder(settings: ModelWeights) -> Path:
    return inputs_folder() / os.path.expanduser(str(settings.path))  # noqa: PTH111 (it never raises)


def pin_weights(
    name: str, settings: ModelWeights | None, before: str | None, commit_of: CommitOf
) -> str:
    if not settings:
        return NO_WEIGHTS
    if settings.path and not weights_folder(settings).is_dir():
        # Training, which writes that folder, may need this project's chunks first.
        if before in (None, NO_WEIGHTS):
            return NO_WEIGHTS
        warn(f"publish.{name}.weights: {settings.path} is not here; keeping its pin")
        return str(before)
    source = find_weights(settings, commit_of)[1]
    return str(source.commit or source.hash)


def _fit(settings: ModelWeights, tokenizer: Tokenizer, out: Output) -> Fitted:
    network, source = find_weights(settings, commit_of := pinned_commits(PINS))
    rows, warnings = write_network(out.folder, tokenizer, network)
    if settings.path and find_weights(settings, commit_of)[1] != source:
        raise changed(settings.path)
    check_pin(lambda: settings.path, source.hash, lambda pins: pins["weights"][out.name])
    out.warn(*warnings)
    stamp = read_stamp(read_json(out.folder / MODEL_CONFIG))
    return Fitted(source, rows, stamp.base_model if stamp else None)


def build_release(artifact_folder: Path, settings: Publish, out: Output) -> str:
    artifact = open_publishable(artifact_folder, settings)
    weights = settings.weights
    fitted = _fit(weights, Tokenizer.read(artifact.folder), out) if weights else None
    release = write_release(out.folder, artifact, settings, fitted)
    if isinstance(artifact.figures, ChunkFigures) and (
        spare := artifact.figures.train.spare_tokens
    ):
        out.warn(
            f"the release also holds {plural(spare, 'token')} of the corpus that no row has, since "
            "indexed stores whole shards; to publish the rows alone, use format: npy"
        )
    length = sum(each.size for each in release.files.values())
    left_out = "".join(f"; no {kind} file: {why}" for kind, why in (release.left_out or {}).items())
    out.warn(*(each for found in (release.differences or {}).values() for each in found))
    # What is installed here must not change a release, so this is only a warning.
    if gguf.FILE in release.files and gguf.is_exact(model := read_model(out.folder)):
        try:
            gguf.llama_agrees(out.folder / gguf.FILE, model)
        except TokmillError as error:
            out.warn(str(error))
    rows = f"; {fitted.rows}" if fitted else ""
    return (
        f"{out.label}: {plural(len(release.files) + 2, 'file')} ({size(length)}) for "
        f"{settings.repo}, not uploaded{rows}{left_out}"
    )
