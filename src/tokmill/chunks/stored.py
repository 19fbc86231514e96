"""One build of a chunks folder, opened: its files and the rows that they store.

A rebuild puts other files under the same names. So each file's identity is noted at the start, and
checked when the file is mapped. A file that is mapped stays as it is, even once it is removed.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import xxhash

from tokmill.chunks.formats import FORMATS, npy
from tokmill.chunks.indexed import IndexedShard, block_file
from tokmill.chunks.rows import SEQUENCE, SIDE_FOLDERS, ChunkFigures, RowFile, filled_lengths
from tokmill.core.arrays import Array, mapped, offsets_of
from tokmill.core.errors import TokmillError
from tokmill.core.work.manifest import MANIFEST, Artifact, damaged, parse_artifact, read_manifest

BRING_BACK = "git checkout its commit, then dvc checkout"
OPEN_SHARDS = 64
MAPPED_FILES = 16_384  # Linux allows a process 65,530 mappings


class RowShard(Protocol):
    def stored(self, row: int) -> tuple[dict[str, Array], int]:
        """A row by channel, and its length without padding."""

    def segments(self, row: int) -> Array: ...


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_ino, status.st_mtime_ns


class Build:
    """Its pickle opens the same build, and no later one."""

    def __init__(self, folder: Path, split: str) -> None:
        self.folder, self.split, self.manifest = folder.absolute(), split, read_manifest(folder)
        if not parse_artifact(folder, self.manifest, None).label.startswith("chunks/"):
            raise TokmillError(f"{folder}: holds no rows; give a folder such as data/chunks/NAME")
        self._open()
        self._identities = {}
        for name in self.files:
            with suppress(FileNotFoundError):
                self._identities[name] = _identity((self.folder / name).stat())
        if self._is_rebuilt():
            raise TokmillError(f"{folder}: it is being rebuilt; open it once that is done")

    def _open(self) -> None:
        self.chunks: Artifact[ChunkFigures] = parse_artifact(
            self.folder, self.manifest, ChunkFigures
        )
        if self.split not in self.chunks.figures.splits:
            raise ValueError(f"split must be 'train' or 'heldout', not {self.split!r}")
        self.figures = self.chunks.figures.splits[self.split]
        self.settings = self.chunks.manifest.settings
        self.files = {
            name: each
            for name, each in self.chunks.manifest.files.items()
            if name.rpartition("/")[2].startswith((f"{self.split}-", "tokenizer"))
        }
        self._blocks = {each.number: each for each in self.figures.blocks or ()}
        self.content = lru_cache(MAPPED_FILES // 4)(self._content)
        self._block = lru_cache(MAPPED_FILES)(self._read_block)
        self.shard: Callable[[int], RowShard] = lru_cache(OPEN_SHARDS)(self._shard)

    def __getstate__(self) -> tuple[object, ...]:
        return self.folder, self.split, self.manifest, self._identities

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.folder, self.split, self.manifest, self._identities = state
        self._open()

    def _is_rebuilt(self) -> bool:
        try:
            return (self.folder / MANIFEST).read_bytes() != self.manifest
        except FileNotFoundError:
            return True

    def _content(self, name: str) -> memoryview:
        with suppress(FileNotFoundError, KeyError):
            (content, status), expected = mapped(self.folder / name), self.files[name]
            if status.st_size == expected.size and (
                _identity(status) == self._identities.get(name)
                or xxhash.xxh3_128_hexdigest(content) == expected.hash  # built again, but the same
            ):
                return content
        if self._is_rebuilt():
            raise TokmillError(
                f"{self.folder}: rebuilt or removed since it was opened, so those rows are gone; "
                f"to bring that build back, {BRING_BACK}. A copy (cp -al) is safe from make"
            )
        raise damaged(self.folder / name)

    def _read_block(self, name: str, number: int) -> Array:
        dtype = {"ids": self.chunks.figures.dtype, "mask": np.uint8, "sequences": SEQUENCE}[name]
        return np.frombuffer(self._content(block_file(name, self.split, number)), dtype)

    def length(self, shard: RowFile) -> int:
        """Of its rows."""
        phases = self.figures.phases
        return phases[shard.phase or 0].length if phases else int(self.settings["length"])

    def _shard(self, number: int) -> RowShard:
        shard = self.figures.shards[number]
        if self.figures.blocks is None:
            return _Written(self, shard)
        has_mask = self.figures.labelled is not None
        return IndexedShard(self.content(shard.file), self._block, self._blocks, has_mask)


class _Written:
    """A shard that holds its rows."""

    def __init__(self, build: Build, shard: RowFile) -> None:
        stem, figures = Path(shard.file).stem, build.chunks.figures
        self._segments = npy.view(build.content(f"segments/{stem}.npy"))
        self._firsts = offsets_of(np.bincount(self._segments["row"]))
        self._filled = filled_lengths(self._segments, len(figures.template[1]))
        padded = np.full_like(self._filled, build.length(shard))
        self._offsets = offsets_of(padded if build.settings["tail"] == "pad" else self._filled)
        if figures.dtype:
            self._read = FORMATS[build.settings["format"]].open(
                build.content(shard.file), figures.dtype
            )
        self._beside = {
            channel: npy.view(build.content(name))
            for channel, side in SIDE_FOLDERS.items()
            if (name := f"{side}/{stem}.npy") in build.files
        }

    def stored(self, row: int) -> tuple[dict[str, Array], int]:
        tokens = slice(*self._offsets[row : row + 2])
        beside = {channel: each[tokens] for channel, each in self._beside.items()}
        return self._read(row, tokens) | beside, int(self._filled[row])

    def segments(self, row: int) -> Array:
        return self._segments[self._firsts[row] : self._firsts[row + 1]]
