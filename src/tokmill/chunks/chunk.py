"""chunk: a clean corpus and a tokenizer, as shards of rows.

Three steps, each saved per shard: encode, shuffle if asked to, pack and write.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from tokmill.chunks.blocks import Block, cut_stream
from tokmill.chunks.encode import Encoding, encode_shard
from tokmill.chunks.formats import FORMATS, text
from tokmill.chunks.pack import STEM, Layout, pack_shard
from tokmill.chunks.settings import Chunks
from tokmill.chunks.shuffle import shuffled
from tokmill.core.console import plural, say, warn
from tokmill.core.errors import TokmillError
from tokmill.core.files import link
from tokmill.core.manifest import Artifact, Json, verify, write_manifest
from tokmill.core.params import mistake
from tokmill.core.stage import Output
from tokmill.core.work import Job, Saved, Work
from tokmill.corpus.shards import SPLITS, shards_of
from tokmill.vocab.config import Config
from tokmill.vocab.encoder import load_encoder
from tokmill.vocab.spec import FILE
from tokmill.words.splitter import slow_notice


def _prepare(
    corpus: Artifact, tokenizer: Artifact, settings: Chunks, name: str
) -> tuple[Encoding, Layout]:
    """Settle what depends on the tokenizer, and refuse what cannot work with it."""
    where, ids = f"chunks.{name}", tokenizer.manifest["token_ids"]
    prefix, suffix = tokenizer.manifest["template"]
    try:
        channels = {"ids": settings.dtype_for(tokenizer.manifest["vocab_size"])}
        settings.check_roles(ids)
    except ValueError as error:
        raise mistake(where, str(error)) from None
    windows = settings.packing == "windows"
    if settings.format == "text":
        channels = text.CHANNELS
    elif windows:
        channels["word_ids"] = "int32"
        if (settings.stride or 0) + len(prefix) + len(suffix) >= settings.length:
            raise mistake(
                where,
                "stride and the template's tokens fill the row; raise length, or lower stride",
            )
    elif settings.conversations == "template" and any(
        each["conversations"] for each in corpus.manifest["shards"]
    ):
        channels["mask"] = "uint8"
        if not Config.read(tokenizer.folder).chat_template:
            raise mistake(
                where,
                f"{settings.corpus} has conversations, and {settings.tokenizer} no chat_template; "
                "give it one, or set conversations: text",
            )
    adds_bos = prefix == [ids.get("bos_token")] and not windows and settings.format != "text"
    encoding = Encoding(
        tokenizer.manifest["files"][FILE]["hash"],
        channels,
        newline=settings.separator == "newline",
        bos=prefix[0] if adds_bos else None,
        eos=ids["eos_token"] if settings.separator == "eos" else None,
    )
    layout = Layout(
        channels,
        settings.format,
        settings.packing,
        settings.length,
        settings.stride or 0,
        str(settings.tail),
        ids.get("pad_token", ids.get("eos_token", 0)),
        prefix if windows else [],
        suffix if windows else [],
    )
    return encoding, layout


def _write(
    blocks: Sequence[Block],
    settings: Chunks,
    layout: Layout,
    tokenizer: Artifact,
    encoding: Encoding,
    work: Work,
) -> list[Saved]:
    if settings.shuffle is not None:
        blocks = shuffled(blocks, layout.channels, settings.shuffle, work)
    size = max(1, settings.shard_size // np.dtype(layout.channels["ids"]).itemsize)
    if settings.packing == "concat" and settings.format != "text":
        size = max(1, size // settings.length) * settings.length
    stretches = list(cut_stream(blocks, size))
    if settings.format != "text":
        jobs = [
            Job(([part.key() for part in parts], layout), (parts, layout)) for parts in stretches
        ]
        return work.run(pack_shard, jobs, holds_gil=settings.packing == "windows")
    jobs = []
    for parts in stretches:
        last = stretches[-1][-1]
        # The last document may start in an earlier stretch than the last.
        drop = settings.tail == "drop" and any(
            part.block == last.block and part.start <= last.block.last_start() < part.stop
            for part in parts
        )
        rest = encoding.tokenizer, settings.length, drop
        jobs.append(
            Job(([part.key() for part in parts], rest), (parts, tokenizer.folder.absolute(), *rest))
        )
    return work.run(text.cut_text, jobs, holds_gil=True)


def chunk(corpus: Artifact, tokenizer: Artifact, settings: Chunks, out: Output) -> str:
    verify(tokenizer)
    settings = settings.settled()
    encoding, layout = _prepare(corpus, tokenizer, settings, out.name)
    folder, config = tokenizer.folder.absolute(), Config.read(tokenizer.folder)
    if reason := load_encoder(folder, encoding.tokenizer).why_slow:
        say(slow_notice(out.label, reason))
    chat = (config.chat_template, config.roles) if "mask" in encoding.channels else None
    shards = [(split, shard) for split in SPLITS for shard in shards_of(corpus, split)]
    jobs = [
        Job(
            (shard.hash, encoding, chat if shard.conversations else None), (shard, folder, encoding)
        )
        for _, shard in shards
    ]
    encoded = out.work.run(encode_shard, jobs, holds_gil=bool(reason or chat))

    figures: Json = {}
    known: dict[str, Json] = {}
    suffix = ".jsonl" if settings.format == "text" else FORMATS[settings.format].suffix
    for split in SPLITS:
        ours = [
            (shard, saved)
            for (side, shard), saved in zip(shards, encoded, strict=True)
            if side == split
        ]
        firsts = list(accumulate((shard.documents for shard, _ in ours), initial=0))
        blocks = [Block.of(saved, first) for (_, saved), first in zip(ours, firsts, strict=False)]
        counts = Counter(documents=firsts[-1], tokens=0, padding=0, dropped=0, rows=0)
        for _, saved in ours:
            counts.update(saved.result["counts"])
        listed: list[Json] = []
        for saved in _write(blocks, settings, layout, tokenizer, encoding, out.work):
            counts.update(saved.result)
            if saved.result["rows"]:
                stem = f"{split}-{len(listed):05d}"
                listed.append({"file": stem + suffix, "rows": saved.result["rows"]})
                for name in saved.files:
                    known[name.replace(STEM, stem)] = saved.place(
                        name, out.folder / name.replace(STEM, stem)
                    )
        counts["tokens"] += counts["overlap"] + counts["template"]
        figures[split] = {**counts, "shards": listed}
    _check_losses(figures, settings, out.label)
    link(folder / FILE, out.folder / "tokenizer" / FILE)  # so the ids never lose their meaning
    figures |= {
        "dtype": None if settings.format == "text" else layout.channels["ids"],
        "vocab_size": tokenizer.manifest["vocab_size"],
        "token_ids": tokenizer.manifest["token_ids"],
        "template": [layout.prefix, layout.suffix],
    }
    write_manifest(
        out.folder, out.label, settings.plain(), figures, inputs=[corpus, tokenizer], known=known
    )
    return f"{out.label}: {_summary(figures, settings)}{out.work.reuse(encode_shard)}"


def _check_losses(figures: Json, settings: Chunks, label: str) -> None:
    train = figures["train"]
    if not train["rows"]:
        cause = "check the tokenizer's split"
        if train["tokens"]:
            cause = (
                f"that is less than one row of {settings.length:,}, so use tail: "
                "pad or a shorter length"
            )
        raise TokmillError(
            f"{label}: there are no rows: the corpus gives {plural(train['tokens'], 'token')}; "
            f"{cause}"
        )
    for key, message in (
        ("lost_bytes", "{:,} bytes are lost, since the tokenizer's alphabet lacks them"),
        ("unknown", "{:,} words or characters became the unknown token"),
        ("empty_documents", "{:,} documents gave no tokens, and are in no row"),
    ):
        if total := sum(figures[split].get(key, 0) for split in SPLITS):
            warn(f"{label}: {message.format(total)}")


def _summary(figures: Json, settings: Chunks) -> str:
    train, heldout = figures["train"], figures["heldout"]
    shape = "" if settings.packing == "none" else f" of {settings.length:,}"
    padding = train["padding"] / (train["padding"] + train["tokens"] or 1)
    return (
        f"{plural(train['tokens'], 'token')} from {plural(train['documents'], 'document')} in "
        f"{plural(train['rows'], 'row')}{shape} "
        f"({' '.join(filter(None, [figures['dtype'], settings.format]))}"
        + (f", {padding:.2%} padding" if train["padding"] else "")
        + (f", {train['dropped']:,} dropped" if train["dropped"] else "")
        + ")"
        + (f", and {plural(heldout['rows'], 'held-out row')}" if heldout["rows"] else "")
    )
