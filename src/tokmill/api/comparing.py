"""`tokmill.compare`: what some text costs under several tokenizers, and what each loses of it."""

import html
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from tokmill.api.keywords import ReadKeywords, spelled_out
from tokmill.api.loading import load
from tokmill.api.telling import bars, warn
from tokmill.api.texts import Keywords, as_batches
from tokmill.api.tokenizer import TextsLike, Tokenizer
from tokmill.core.errors import SettingError, TokmillError
from tokmill.core.phrases import printable
from tokmill.core.records import to_json
from tokmill.core.settings import parse_size
from tokmill.fetch.sources.source import Source
from tokmill.report import compare as shared
from tokmill.report.compare import Entrant, Results, check_target
from tokmill.report.sample import SAMPLE_BYTES, sample_texts
from tokmill.report.summary import extent, summary

Named = str | os.PathLike[str]  # as `load` takes it
FRAME = (
    '<iframe title="Tokenizers compared" sandbox srcdoc="{}" '
    'style="width: 100%; height: 44rem; border: 0; resize: vertical"></iframe>'
)


class Report:
    """What `compare` returns. It prints as `tokmill compare` does; a notebook shows the page."""

    def __init__(self, results: Results) -> None:
        """Use `compare`."""
        self._results = results
        self.metrics: dict[str, dict[str, Any]] = to_json(results.metrics)
        """The content of metrics.json: the figures of each tokenizer, by its name."""

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write metrics.json and report.html. Other files in the folder stay."""
        check_target(path := Path(folder).expanduser())
        self._results.write(path)

    def __repr__(self) -> str:
        return summary(self._results.comparison, self._results.differences)

    def _repr_html_(self) -> str:
        """In a frame, so that neither its styles nor the notebook's reach the other."""
        return FRAME.format(html.escape(self._results.page(framed=True)))


def short_names(targets: Sequence[str]) -> list[str]:
    """As much of the end of each as tells it from the others.

    >>> short_names(["org/gpt2", "runs/a/final", "runs/b/final/", "mine/tokenizer.json"])
    ['gpt2', 'a/final', 'b/final', 'mine']
    """
    paths = [Path(each) for each in targets]
    parts = [(x.parent if x.name == "tokenizer.json" else x).parts or x.parts for x in paths]
    names = []
    for target, own in zip(targets, parts, strict=True):
        ends = (own[-count:] for count in range(1, len(own) + 1))
        free = (end for end in ends if sum(each[-len(end) :] == end for each in parts) == 1)
        names.append(str(Path(*next(free, [target]))))
    return names if len({*names}) == len(names) else [*targets]


def sample_size(given: int | str | None, setting: str) -> int:
    try:
        return SAMPLE_BYTES if given is None else parse_size(given)
    except ValueError as error:
        raise SettingError(setting, str(error)) from None


def _named(tokenizers: Any) -> dict[str, Any]:
    if isinstance(tokenizers, Mapping):
        return {printable(str(name)): each for name, each in tokenizers.items()}
    listed = [*tokenizers] if isinstance(tokenizers, list | tuple) else [tokenizers]
    if not all(isinstance(each, str | os.PathLike) for each in listed):
        raise TypeError('tokenizers need names; give a dict, as in {"mine": tokenizer}')
    targets = [*dict.fromkeys(map(os.fspath, listed))]
    given = {os.fspath(each): each for each in listed}
    return dict(zip(map(printable, short_names(targets)), given.values(), strict=True))


def _entrant(name: str, given: object, progress: bool | None) -> Entrant:
    if isinstance(given, Tokenizer):
        return Entrant(given._parts.model)
    if isinstance(given, str | os.PathLike):
        return Entrant.at(Path(given).expanduser(), load(given, progress=progress)._parts.model)
    raise TypeError(
        f"tokenizers[{name!r}] is of type {type(given).__module__}.{type(given).__name__}; "
        "give a tokmill.Tokenizer, or save it and give the path"
    )


@spelled_out
def compare(
    tokenizers: Mapping[str, Tokenizer | Named] | Iterable[Named],
    texts: TextsLike | Mapping[str, TextsLike],
    *,
    sample: int | str = SAMPLE_BYTES,
    progress: bool | None = None,
    **keywords: Unpack[ReadKeywords],
) -> Report:
    """Measure tokenizers on the same text, as `tokmill compare` does.

    `tokenizers` has each under its name: a Tokenizer, or what `load` takes. Paths and Hub repos
    may also come as a list. `texts` is as for `train_bpe`, and so are keywords such as `field`; a
    dict of such texts gives figures for each of them too. Of more than `sample` bytes, such as
    `"50MB"`, about that many are drawn from all over, with a warning.

    >>> import tokmill
    >>> small = tokmill.train_bpe(["low lower lowest"] * 3, vocab_size=259)
    >>> tokmill.compare({"small": small}, ["low low"]).metrics["small"]["tokens"]
    2
    """
    limit, source, shown = sample_size(sample, "sample"), Keywords(keywords).source, bars(progress)
    entrants = {name: _entrant(name, each, progress) for name, each in _named(tokenizers).items()}
    if not entrants:
        raise SettingError("tokenizers", "there are none; give at least one")
    name = Source(path=os.fspath(texts)).label if isinstance(texts, os.PathLike) else "texts"
    parts = texts if isinstance(texts, Mapping) else {name: texts}

    def documents() -> Iterator[tuple[str, bytes]]:
        with shown("read", 0) as advance:
            for label, own in parts.items():
                for batch in as_batches(own, source, for_encoding=True):
                    yield from ((str(label), text) for text in batch.to_bytes())
                    advance(batch.length)

    drawn = sample_texts(documents(), limit)
    if not drawn.documents:
        raise TokmillError("texts holds no text to compare on; give some")
    warn(*(f"texts[{each!r}] holds no text" for each in parts if str(each) not in drawn.by_source))
    if drawn.whole:
        warn(f"the figures are for {extent(drawn)}; raise sample to measure more")
    return Report(shared.compare(entrants, drawn, shown))
