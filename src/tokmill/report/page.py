"""report.html: one file with no script, which needs no network and is the same on every machine."""

import json
from pathlib import Path

import jinja2

from tokmill.core.phrases import percent, plural, printable, size
from tokmill.report import excerpts
from tokmill.report.chart import draw_chart
from tokmill.report.comparison import Comparison
from tokmill.report.findings import failed_gates, findings
from tokmill.report.glossary import explained
from tokmill.report.ranking import MIN_DOCUMENTS
from tokmill.report.sample import size_of
from tokmill.report.sizes import USUAL, are_alike
from tokmill.report.vocabulary import RARE

COLOURS = 8  # classes in page.css


def _shown(text: str) -> str:
    return printable(text.replace("\t", "⇥"))


def render_page(name: str, comparison: Comparison, examples: Path) -> str:
    """`examples` is the corpus's file of them."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_suffix("")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "size": size,
        "number": "{:,}".format,
        "plural": plural,
        "percent": percent,
        "shown": _shown,
        "carried": excerpts.carried,
        "direction": excerpts.direction,
        "explained": explained,
    }
    tokenizers = comparison.tokenizers
    colours = {each: f"c{index % COLOURS}" for index, each in enumerate(tokenizers)}
    environment.globals |= {
        "comparison": comparison,
        "tokenizers": {each: tokenizers[each] for each in comparison.order},
        "colours": colours,
        "chart": lambda curves, height: draw_chart(curves, colours, height),
        "are_alike": are_alike,
        "cut": excerpts.cut,
    }
    with examples.open("rb") as lines:
        return environment.get_template("page.html.jinja").render(
            name=name,
            length=size_of(comparison.sample.batches),
            training=size_of(comparison.sample.training),
            rare=RARE,
            few=MIN_DOCUMENTS,
            usual=USUAL,
            failed=failed_gates(comparison),
            warnings=findings(comparison),
            passages=excerpts.excerpts(comparison.sample),
            examples=[json.loads(line) for line in lines],
        )
