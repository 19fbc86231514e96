"""Measure some tokenizers on one sample: for the evaluate stage, the command and the Python API."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from tokmill.core.errors import TokmillError
from tokmill.core.files import write_json, write_text
from tokmill.core.machine import library_only
from tokmill.core.progress import Progress
from tokmill.core.work.manifest import MANIFEST, Artifact
from tokmill.count.sketch import SKETCH, Sketch
from tokmill.documents.figures import CleanFigures
from tokmill.encode.encoder import Encoder
from tokmill.models.model import Model
from tokmill.report.comparison import Compared, Comparison
from tokmill.report.differences import Difference, difference, related
from tokmill.report.figures import METRICS, Metrics
from tokmill.report.metrics import measure
from tokmill.report.page import render_page
from tokmill.report.sample import Sample
from tokmill.report.settings import Gates
from tokmill.report.sizes import Sizes, common_size

PAGE = "report.html"


class Entrant(NamedTuple):
    model: Model
    sketch: Sketch | None = None  # of its training text
    gates: Gates | None = None

    @classmethod
    def at(cls, path: Path | None, model: Model) -> "Entrant":
        """One that was read from a path, where a project may have left its sketch."""
        folder = path.parent if path and path.is_file() else path
        return cls(model, Sketch.read(folder) if folder and (folder / SKETCH).is_file() else None)


class Results(NamedTuple):
    comparison: Comparison
    differences: list[Difference]
    corpus: Artifact[CleanFigures] | None

    @property
    def metrics(self) -> dict[str, Metrics]:
        return {name: each.measured.metrics for name, each in self.comparison.tokenizers.items()}

    def page(self, name: str = "", *, framed: bool = False) -> str:
        return render_page(name, self.comparison, self.differences, self.corpus, framed=framed)

    def write(self, folder: Path, name: str = "") -> None:
        page = self.page(name)
        write_json(folder / METRICS, self.metrics)
        write_text(folder / PAGE, page)


def check_target(folder: Path) -> None:
    """For a folder that the user names. Only an earlier report's two files are replaced there."""
    if taken := [each for each in (folder, *folder.parents) if each.is_file()]:
        raise TokmillError(f"{taken[0]} is a file; name a folder for {METRICS} and {PAGE}")
    if (folder / MANIFEST).exists() and (folder / PAGE).exists():
        raise TokmillError(f"{folder} is a report that a project builds; name another folder")


def compare(
    entrants: Mapping[str, Entrant],
    sample: Sample,
    progress: Progress,
    on_slow: Callable[[str, str], None] = lambda name, why: None,
    corpus: tuple[str, Artifact[CleanFigures]] | None = None,
) -> Results:
    """`on_slow` hears of each one that the library must run, before that starts.

    `corpus` is the one that the sample is held out of, with its name.
    """
    sizes = {name: Sizes(each.model) for name, each in entrants.items()}
    pairs = [*related({name: each.model for name, each in entrants.items()})]
    common, compared, encoders = common_size(sizes), {}, {}
    with progress("measure", len(entrants)) as advance:
        for name, (model, sketch, gates) in entrants.items():
            encoder = Encoder(model, slow=library_only())
            if encoder.why_slow:
                on_slow(name, encoder.why_slow)
            at = sizes[name].nearest(common) if common else None
            measured = measure(encoder, sample, sizes[name], at, sketch)
            checked = gates.check(measured.metrics) if gates else None
            unknown = next((k for k, v in model.ids.items() if v == model.unknown_id), "")
            compared[name] = Compared(
                model.family, encoder.library, model.unknown_id, unknown, measured, checked
            )
            if any(name in pair for pair in pairs):  # the others' word caches can go
                encoders[name] = encoder
            advance(1)
    corpus_name, artifact = corpus or (None, None)
    return Results(
        Comparison(corpus_name, artifact.figures if artifact else None, sample, compared, common),
        [difference((a, b), encoders[a], encoders[b], sample.batches) for a, b in pairs],
        artifact,
    )
