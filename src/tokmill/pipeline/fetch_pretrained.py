"""fetch_pretrained: someone else's tokenizer, from the Hub or from a folder."""

from tokmill.convert.pretrained import (
    Pretrained,
    content_hash,
    hub_files,
    local_files,
    read_pretrained,
)
from tokmill.core.errors import changed
from tokmill.core.phrases import plural
from tokmill.core.work.manifest import Provenance
from tokmill.hub.client import CommitOf, pinned_commits
from tokmill.models.tokenizer import Tokenizer
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.paths import PINS, check_pin, inputs_folder
from tokmill.pipeline.script import run_stage

__all__ = ["Params", "Pretrained", "fetch_pretrained", "output", "pinned_commits", "run_stage"]


def read_entry(
    name: str, settings: Pretrained, commit_of: CommitOf
) -> tuple[Tokenizer, Provenance]:
    if settings.hub:
        commit = commit_of(settings.hub_revision)
        with in_params(f"pretrained.{name}"):
            files = hub_files(settings.hub_revision._replace(name=commit))
        source = Provenance(settings.hub, hub=settings.hub, commit=commit)
    else:
        with in_params(f"pretrained.{name}"):
            files = local_files(settings, inputs_folder())
        source = Provenance(name, hash=content_hash(files))
    with in_params(f"pretrained.{name}"):
        tokenizer = read_pretrained(settings, files)
    if settings.path:
        if content_hash(files) != source.hash:
            raise changed(settings.path)
        check_pin(lambda: settings.path, source.hash, lambda pins: pins["pretrained"][name]["hash"])
    return tokenizer, source


def read_named(name: str, params: Params) -> tuple[Tokenizer, Provenance]:
    """For count, which has an entry that is `like` this one."""
    return read_entry(name, params.entry("pretrained", name, Pretrained), pinned_commits(PINS))


def fetch_pretrained(settings: Pretrained, out: Output, commit_of: CommitOf) -> str:
    tokenizer, source = read_entry(out.name, settings, commit_of)
    out.warn(*tokenizer.warnings)
    model = tokenizer.model
    tokenizer.write(out.folder)
    out.describe(settings.plain("path"), model.figures(), sources=[source])
    return f"{out.label}: {model.family} with {plural(model.size, 'token')}, from {source.name}"
