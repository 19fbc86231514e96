"""Where the results of params.yaml will be. `make` ends with that."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokmill.pipeline.project import Project

RESULTS = (  # a section, where its entries go, and what to do with one
    ("tokenizers", "data/tokenizers/{}", "for AutoTokenizer, or tokmill show"),
    ("evaluate", "data/reports/{}/report.html", "for a browser"),
    ("chunks", "data/chunks/{}", "for your trainer, or tokmill show"),
    ("publish", "data/release/{}", "make publish uploads it"),
)
EARLIER = (
    ("models", "data/models/{}", "for an entry of tokenizers"),
    ("corpora", "data/clean/{}", "clean text"),
)


def results(project: "Project") -> str:
    """With none of the usual results, it names the last thing that is built."""
    last = [each for each in EARLIER if getattr(project, each[0])][:1]
    rows = {}
    for section, path, use in [each for each in RESULTS if getattr(project, each[0])] or last:
        names = ",".join(getattr(project, section))
        rows[path.format(f"{{{names}}}" if "," in names else names)] = use
    width = min(40, max(map(len, rows), default=0))
    lines = (f"\n  {path:{width}}  {use}" for path, use in rows.items())
    return f"The results are in:{''.join(lines)}" if rows else "params.yaml names nothing yet."
