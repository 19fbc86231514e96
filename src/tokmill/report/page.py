"""report.html: one file with no script, which needs no network and is the same on every machine."""

import json
import re
from functools import partial
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

from tokmill.clean.filters import FILTERS
from tokmill.clean.quality.settings import RULES, Quality
from tokmill.core.cache import cache_folder, read_checked, write_checked
from tokmill.core.files import digest
from tokmill.core.phrases import percent, plural, printable, size
from tokmill.core.records import Json
from tokmill.core.work.manifest import Artifact
from tokmill.documents.figures import CleanFigures
from tokmill.documents.shards import EXAMPLES_FILE
from tokmill.report import excerpts
from tokmill.report.chart import draw_chart
from tokmill.report.comparison import Comparison
from tokmill.report.differences import Difference
from tokmill.report.findings import failed_gates, findings
from tokmill.report.ranking import MIN_DOCUMENTS
from tokmill.report.sample import size_of
from tokmill.report.sizes import USUAL, are_alike
from tokmill.report.vocabulary import RARE

REASONS = {
    "rejected": "The record could not be read, and on_error: skip put it in rejects.jsonl.",
    "filtered": "It does not meet the source's where.",
    "not_a_page": "This record of a crawl holds no page's text.",
    "unsampled": "The source's sample passed over it.",
    "untranslated": "This message of a catalogue has no translation.",
    "fuzzy": "The catalogue marks this translation as unchecked.",
    "obsolete": "The catalogue marks this message as no longer used.",
    "plural": "A message with plural forms is no parallel text, since those differ by language.",
    **{reason: why for each in FILTERS for reason, why in each.reasons.items()},
    "filter": "Your filter function returned False.",
    "duplicate": "An earlier document has exactly this text, and stays.",
    "near_duplicate": "An earlier document has nearly this text, and stays.",
    "in_heldout": "Your own held-out source has it too, so it left the training side.",
    "in_parallel": "It equals a parallel text that is kept for reports.",
    "avoided": "It quotes a benchmark.",
    "benchmark": "It is a benchmark's own record, and so not for training.",
    "parallel": "It is parallel text, which is stored apart and not trained on.",
}
OWN_REASON = "Your filter function gave this reason."


def explained(reason: str, settings: Json | None = None) -> str:
    """`settings` are those of clean, as in its manifest."""
    if reason not in RULES:
        return REASONS.get(reason, OWN_REASON)
    given = {key: (settings or {}).get(key) for key in Quality.model_fields}
    limits = " or ".join(f"{each:,.15g}" for each in Quality(**given).limits_of(reason))
    side = "under" if ".min_" in reason else "over"
    return f"{RULES[reason].measure.capitalize()}: {side} {limits or 'the limit'}."


COLOURS = 8  # classes in page.css
OPTIONS: Json = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}


class _Compiled(jinja2.BytecodeCache):
    """Compiling the templates takes longer than filling them. Jinja sees if one has changed."""

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(read_checked(self._path(bucket)) or b"")

    def dump_bytecode(self, bucket: Bucket) -> None:
        write_checked(self._path(bucket), bucket.bytecode_to_string())

    def _path(self, bucket: Bucket) -> Path:
        return cache_folder("templates") / digest([bucket.key, jinja2.__version__, OPTIONS])


def _spaced(reason: str, *, capital: bool = False) -> str:
    """A rule keeps the name of its setting, to be pasted."""
    spaced = reason.replace("_", " ")
    return reason if reason in RULES else spaced.capitalize() if capital else spaced


def _shown(text: str) -> str:
    return printable(text.replace("\t", "⇥"))


def _sections(html: str) -> list[tuple[str, str]]:
    """The id and the title of each. Users' text is escaped, so it cannot pass for one."""
    return re.findall(r'<h2 id="([\w-]+)">(.*?)</h2>', html)


def render_page(
    name: str,
    comparison: Comparison,
    differences: list[Difference],
    corpus: Artifact[CleanFigures] | None,
    *,
    framed: bool = False,
) -> str:
    """If `framed`, it is for the `srcdoc` of an iframe."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_suffix("")),
        undefined=jinja2.StrictUndefined,
        bytecode_cache=_Compiled(),
        **OPTIONS,
    )
    environment.filters |= {
        "size": size,
        "number": "{:,}".format,
        "plural": plural,
        "percent": percent,
        "shown": _shown,
        "carried": excerpts.carried,
        "direction": excerpts.direction,
        "explained": partial(explained, settings=corpus.manifest.settings if corpus else None),
        "sections": _sections,
        "spaced": _spaced,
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
    examples = (corpus.folder / EXAMPLES_FILE).read_bytes().splitlines() if corpus else []
    return environment.get_template("page.html.jinja").render(
        name=name,
        framed=framed,
        length=size_of(comparison.sample.batches),
        training=size_of(comparison.sample.training),
        rare=RARE,
        few=MIN_DOCUMENTS,
        usual=USUAL,
        failed=failed_gates(comparison),
        warnings=findings(comparison),
        differences=differences,
        passages=excerpts.excerpts(comparison.sample),
        examples=[*map(json.loads, examples)],
    )
