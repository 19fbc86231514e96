"""The fetch task: read one piece of a source into raw shards."""

import json
from collections import Counter
from pathlib import Path

import pyarrow as pa

from tokmill.core.arrays import string_column
from tokmill.core.errors import TokmillError
from tokmill.core.manifest import Json
from tokmill.corpus.pieces import Piece, PieceReader
from tokmill.corpus.readers.records import (
    Broken,
    Conversation,
    UnreadableError,
    too_large,
    without_surrogates,
)
from tokmill.corpus.shards import CONVERSATION, content_draw, write_shard
from tokmill.corpus.sources import Reading

REJECTS = "rejects.jsonl"
ROW_COST = 32  # bytes that a row counts for beside its text, so that tiny rows fill a shard too


class _ShardWriter:
    """Collects documents, and writes a shard whenever there are enough."""

    def __init__(self, folder: Path, limit: float) -> None:
        self.folder, self.limit = folder, limit
        self.shards: list[Json] = []
        self.texts: list[bytes] = []
        self.conversations: dict[int, list[bytes]] = {}
        self.size = 0

    def add(self, text: bytes, conversation: list[bytes]) -> None:
        if self.size >= self.limit:
            self.flush()
        if conversation:
            self.conversations[len(self.texts)] = conversation
            self.size += sum(map(len, conversation))
        self.texts.append(text)
        self.size += len(text) + ROW_COST

    def flush(self) -> None:
        if not self.texts:
            return
        name = f"{len(self.shards):05d}.parquet"
        self.shards.append(
            {
                "file": name,
                "documents": len(self.texts),
                "bytes": sum(map(len, self.texts)),
                "conversations": len(self.conversations),
            }
        )
        if not (self.folder / name).exists():  # else an interrupted run wrote it
            columns = {"text": string_column(self.texts)}
            for index, column in enumerate(CONVERSATION if self.conversations else ()):
                rows = (self.conversations.get(row) for row in range(len(self.texts)))
                columns[column] = string_column([row[index] if row else b"" for row in rows])
            self.texts = []
            write_shard(self.folder / name, pa.Table.from_arrays([*columns.values()], [*columns]))
        self.texts, self.conversations, self.size = [], {}, 0


def read_piece(folder: Path, piece: Piece, reading: Reading, take: int | None) -> Json:
    """Stops after `take` rows, if given."""
    # A span is about one shard already, and should not leave a sliver for a second.
    writer = _ShardWriter(folder, reading.shard_size * (1 if piece.span is None else 1.5))
    counts = Counter({"read": 0, "rejected": 0, "unsampled": 0, "repaired": 0})
    lines = 0
    with (folder / REJECTS).open("wb") as rejects:
        for file in piece.files:
            if counts["read"] == take:
                break
            reader = PieceReader(file, piece.span, reading)
            try:
                for line, document in reader:
                    counts["read"] += 1
                    if broken := _keep(document, reading, writer, counts):
                        if reading.on_error == "fail":
                            raise TokmillError(
                                f"{file}:{reader.lines_before() + line}: {broken.reason}\n"
                                "  or set on_error: skip on the source, to keep such records "
                                f"in {REJECTS} and go on"
                            )
                        counts["rejected"] += 1
                        rejects.write(_reject(file.name, line, broken))
                    if counts["read"] == take:
                        break
            except UnreadableError as error:
                raise TokmillError(
                    f"{file}{f':{error.line}' if error.line else ''}: {error}"
                ) from None
            lines = reader.lines
    writer.flush()
    return {"shards": writer.shards, "counts": dict(counts), "lines": lines}


def _keep(
    document: str | Conversation | Broken,
    reading: Reading,
    writer: _ShardWriter,
    counts: Counter[str],
) -> Broken | None:
    """Store a document, or count it as not sampled, or say why it is broken."""
    if isinstance(document, Broken):
        return document
    parts = (document,) if isinstance(document, str) else document
    try:
        text, *conversation = [part.encode() for part in parts]
        repaired = False
    except UnicodeEncodeError:
        text, *conversation = [without_surrogates(part).encode() for part in parts]
        repaired = True
    if len(text) > reading.max_document_size:
        return too_large(reading, text)
    if reading.sample is not None and content_draw(text, "source") >= reading.sample:
        counts["unsampled"] += 1
    else:
        counts["repaired"] += repaired
        writer.add(text, conversation)
    return None


def _reject(name: str, line: int, broken: Broken) -> bytes:
    """Bytes that are not UTF-8 become \\udc80 to \\udcff, as with Python's surrogateescape."""
    content = broken.content
    text = content if isinstance(content, str) else content.decode(errors="surrogateescape")
    record = {"file": name, "line": line, "reason": broken.reason, "content": text}
    return json.dumps(record).encode() + b"\n"
