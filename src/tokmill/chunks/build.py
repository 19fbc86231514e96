"""From clean shards to shards of rows: encode each shard once, find the order, and pack.

The first step and the last are saved work. The order is quick to find, and is found on every run.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from tokmill.chunks.blocks import Block, DocumentError, Filled
from tokmill.chunks.gather import GROUP, Contents, Places, through_piles
from tokmill.chunks.indexed import MAX_BLOCK, block_file
from tokmill.chunks.mixing import Mixer
from tokmill.chunks.order import entries_of, grouped, in_order, most_entries, shuffled
from tokmill.chunks.routes import Call, Route
from tokmill.chunks.rows import (
    STEM,
    IndexedBlock,
    PhaseFigures,
    Portion,
    RowFigures,
    RowFile,
    Split,
    portions,
)
from tokmill.chunks.settings import INDEXED, Chunks, Phase
from tokmill.core import machine
from tokmill.core.arrays import Array
from tokmill.core.errors import SettingError, within
from tokmill.core.files import digest
from tokmill.core.records import total
from tokmill.core.work.saved import Saved, Work
from tokmill.documents.shards import Shard, find_documents


class Written(NamedTuple):
    """One split."""

    figures: Split
    files: dict[str, tuple[Saved[Any], str]]  # by its name in the artifact: a task, and its file


class Packed(NamedTuple):
    """One shard."""

    result: RowFigures
    saved: Saved[list[RowFigures]]
    number: int  # among those of its task

    def files(self, stem: str) -> dict[str, tuple[Saved[Any], str]]:
        """As in `Written`."""
        own = (name for name in self.saved.files if name.startswith(f"{self.number}/"))
        return {name.partition("/")[2].replace(STEM, stem): (self.saved, name) for name in own}


def build(
    splits: dict[str, list[Shard]],
    settings: Chunks,
    route: Route,
    is_slow: Callable[[], bool],
    work: Work,
) -> dict[str, Written]:
    """`is_slow` tells whether the library encodes. It is asked only if there is text to encode."""
    calls = [route.encoding(shard, split) for split, each in splits.items() for shard in each]
    encoded = iter(
        work.run(route.encode, calls, holds_gil=lambda: is_slow() or route.encodes_in_python)
    )
    written = {}
    for split, shards in splits.items():
        try:
            own = [next(encoded) for _ in shards]
            written[split] = _Split(split, shards, own, settings, route, work).write()
        except DocumentError as error:
            _, document = find_documents(shards, [error.number])[error.number]
            problem = error.problem.replace("{}", str(document.origin(0)), 1)
            raise SettingError(error.setting, problem) from None
    return written


def in_phase(settings: Chunks, number: int) -> AbstractContextManager[None]:
    """Say of a SettingError which phase it is about."""
    return within(f"phases[{number}]") if settings.phases else nullcontext()


def _added(parts: Iterable[dict[str, Portion]]) -> dict[str, Portion]:
    found = defaultdict(list)
    for each in parts:
        for label, portion in each.items():
            found[label].append(portion)
    return {label: total(Portion, found[label]) for label in sorted(found)}


class _Split:
    def __init__(
        self,
        name: str,
        shards: Sequence[Shard],
        encoded: list[Saved[Filled]],
        settings: Chunks,
        route: Route,
        work: Work,
    ) -> None:
        self.name, self.encoded, self.settings = name, encoded, settings
        self.route, self.work = route, work
        # As they first occur, so that a source which is added at the end changes no earlier shard.
        self.labels = [*dict.fromkeys(label for each in shards for label in each.by_label)]
        places = {label: at for at, label in enumerate(self.labels)}
        firsts = accumulate((shard.amount.documents for shard in shards), initial=0)
        self.blocks = [
            Block(
                saved.stored(),
                saved.result.length,
                total(Portion, saved.result.by_source.values()).documents,
                number,
                first,
                [places[label] for label in shard.by_label],
            )
            for number, (shard, saved, first) in enumerate(
                zip(shards, encoded, firsts, strict=False)
            )
        ]
        self.available = _added(each.result.by_source for each in encoded)
        self.used_blocks = np.zeros(len(shards), bool)
        self.mixer: Mixer | None = None

    def write(self) -> Written:
        settings, channels, seed = self.settings, self.route.channels, self.settings.shuffle
        figures = total(RowFigures, (each.result.figures for each in self.encoded))
        phases = settings.training_phases if self.name == "train" else []
        if phases:
            drawn, packed = self._mixed(phases)
            whole = total(Portion, _added(drawn).values())
            figures = replace(figures, documents=whole.documents, tokens=whole.tokens)
        else:
            order = (
                in_order(self.blocks)
                if seed is None
                else shuffled(self.blocks, channels, seed, self.work.store)
            )
            drawn, packed = [self.available], [self._pack(order, Phase(), seed is not None)]
        files: dict[str, tuple[Saved[Any], str]] = {}
        listed: list[RowFile] = []
        is_phased = bool(phases and settings.phases)
        for number, shards in enumerate(packed):
            for shard in (each for each in shards if each.result.rows):
                stem = f"{self.name}-{len(listed):05d}"
                phase = number if is_phased else None
                listed.append(RowFile(stem + self.route.suffix, shard.result.rows, phase))
                files |= shard.files(stem)
        split = Split(
            **vars(total(RowFigures, [figures, *(x.result for each in packed for x in each)])),
            shards=listed,
            by_source=self._with_passes(_added(drawn)),
            sources=self.labels,
            phases=[*map(self._phase_figures, phases, drawn, packed)] if is_phased else None,
        )
        if settings.format == INDEXED:
            split = self._with_blocks(split, files)
        return Written(split, files)

    def _with_passes(self, used: dict[str, Portion]) -> dict[str, Portion]:
        return {
            label: replace(used[label], passes=round(used[label].tokens / max(1, each.tokens), 4))
            for label, each in self.available.items()
        }

    def _phase_figures(
        self, phase: Phase, drawn: dict[str, Portion], packed: list[Packed]
    ) -> PhaseFigures:
        rows, tokens = sum(x.result.rows for x in packed), sum(x.tokens for x in drawn.values())
        length = phase.length or self.settings.length
        return PhaseFigures(length, rows, tokens, self._with_passes(drawn))

    def _mixed(self, phases: list[Phase]) -> tuple[list[dict[str, Portion]], list[list[Packed]]]:
        """For each phase, what it draws from the sources, and its shards."""
        self.mixer = Mixer(self.blocks, self.labels, self.route.channels, self.settings.shuffle)
        sizes = {label: each.tokens for label, each in self.available.items()}
        drawn: list[dict[str, Portion]] = []
        packed = []
        for number, phase in enumerate(phases):
            used = {label: each.tokens for label, each in _added(drawn).items() if each.tokens}
            with in_phase(self.settings, number):
                quotas = (mixture := self.settings.mixture(phase)).quotas(sizes, used)
            drawn.append(dict.fromkeys(self.labels, Portion()))
            order = self._counted(self.mixer.order(mixture, quotas, self.work.store), drawn[-1])
            packed.append(self._pack(order, phase, scattered=True))
        return drawn, packed

    def _counted(self, order: Iterable[Array], drawn: dict[str, Portion]) -> Iterator[Array]:
        """The same order, which is added to `drawn` as it passes."""
        for entries in order:
            drawn |= _added([drawn, portions(self.labels, entries["source"], entries["length"])])
            yield entries

    def _pack(self, order: Iterable[Array], phase: Phase, scattered: bool) -> list[Packed]:
        """A shard in the corpus's order depends only on its own blocks; an index, on none."""
        channels = self.route.channels
        if self.settings.format == INDEXED:  # only a mask is read, to count what is learned
            channels = {name: each for name, each in channels.items() if name != "ids"}
        hashes = [each.stored.hash for each in self.blocks] if channels else []
        folders, whole = [each.stored.path for each in self.blocks], digest(hashes)
        size = self._task_tokens() if scattered and channels else 0

        def call(shards: list[Call]) -> Call:
            entries = np.concatenate([each[0] for each in shards])
            self.used_blocks[homes := entries["block"]] = True
            own = whole if scattered else digest(hashes[homes[0] : homes[-1] + 1])
            places = Places.of(folders, homes, entries["position"])
            counts = [len(each[0]) for each in shards]
            return Contents(entries, counts, channels, own, places), *shards[-1][1:]

        shards = self.route.shards(order, phase)
        calls = map(call, grouped(shards, lambda shard: int(shard[0]["length"].sum()), size))
        prepare: Any = partial(through_piles, size=size, work=self.work) if size else nullcontext
        holds_gil = self.route.writes_in_python
        return [
            Packed(figures, saved, number)
            for some in grouped(calls, lambda each: len(each[0].entries), most_entries())
            for saved in self.work.run(self.route.write, some, holds_gil=holds_gil, prepare=prepare)
            for number, figures in enumerate(saved.result)
        ]

    def _task_tokens(self) -> int:
        """How much one task gathers from all over. A small corpus still gives several tasks."""
        tokens = sum(each.length for each in self.blocks)
        width = sum(np.dtype(each).itemsize for each in self.route.channels.values())
        most = machine.memory_per_worker() // (4 * width)
        return max(1, min(tokens // max(4, len(self.blocks) // GROUP), most))

    def _with_blocks(self, split: Split, files: dict[str, tuple[Saved[Any], str]]) -> Split:
        """Add the blocks that the index points into to `files`."""
        listed, spare = [], 0
        for number in np.flatnonzero(self.used_blocks).tolist():
            block, saved = self.blocks[number], self.encoded[number]
            if block.length > MAX_BLOCK:
                problem = f"a clean shard gives over {MAX_BLOCK:,} tokens"
                raise SettingError("format", f"{problem}; lower its source's shard_size")
            listed.append(IndexedBlock(number, block.first_document, block.sources))
            for name in saved.files:
                files[block_file(name.removesuffix(".bin"), self.name, number)] = saved, name
            if self.mixer:
                spare += int(entries_of(block)["length"][self.mixer.times[number] == 0].sum())
        return replace(split, blocks=listed, spare_tokens=spare + split.dropped)
