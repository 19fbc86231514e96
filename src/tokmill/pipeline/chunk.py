"""chunk: a clean corpus and a tokenizer, as shards of rows."""

from pathlib import Path

from tokmill.chunks.build import Route, Written, build
from tokmill.chunks.conversations import Teaching
from tokmill.chunks.encode import encode_shard
from tokmill.chunks.figures import ChunkFigures, RowFile, Split, Tally
from tokmill.chunks.formats import llmc
from tokmill.chunks.routes import IdRoute, TextRoute
from tokmill.chunks.rows import STEM
from tokmill.chunks.settings import TEXT_FORMAT, Chunks
from tokmill.chunks.text_rows import mark_tokens
from tokmill.core.errors import TokmillError
from tokmill.core.files import link
from tokmill.core.machine import library_only
from tokmill.core.phrases import plural
from tokmill.core.records import total, total_by_name
from tokmill.core.work.keys import Stored
from tokmill.core.work.manifest import Artifact, open_artifact
from tokmill.documents.figures import CleanFigures
from tokmill.documents.shards import SPLITS, Shard, shards_of
from tokmill.encode.encoder import LOST_BYTES, load_encoder, surely_slow
from tokmill.models.families import read_model
from tokmill.models.model import TOKENIZER_FILE
from tokmill.models.tokenizer import Config, TokenizerFigures
from tokmill.pipeline.chunk_conversations import teaching_for, warnings
from tokmill.pipeline.chunk_sources import mixture_warnings, sources_line
from tokmill.pipeline.console import say_if_slow
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage
from tokmill.words.library_limit import check_shards
from tokmill.words.splitter import LITERAL_MARKS

__all__ = ["Chunks", "Params", "chunk", "output", "run_stage"]

NOTHING_TO_LEARN = (
    "no token has a label, so a trainer would learn nothing; check that the conversations have "
    "answers (roles maps other names to assistant), and that they fit in length"
)


def chunk(corpus_folder: Path, tokenizer_folder: Path, settings: Chunks, out: Output) -> str:
    corpus = open_artifact(corpus_folder, CleanFigures)
    tokenizer = open_artifact(tokenizer_folder, TokenizerFigures)
    tokenizer.verify()
    config = Config.read(tokenizer.folder)
    settings, vocab_size = settings.settled(), tokenizer.figures.vocab_size
    with in_params(f"chunks.{out.name}"):
        dtype = settings.dtype_for(vocab_size)
        settings.check_roles(tokenizer.figures.token_ids)
        shards = {split: shards_of(corpus, split) for split in SPLITS}
        every = [shard for each in shards.values() for shard in each]
        teaching = teaching_for(every, config, settings)
        if mixture := settings.mixture:  # a wrong name need not wait for the encoding
            sizes = total_by_name(
                {k: v.bytes + v.conversations for k, v in each.by_label.items()}
                for each in shards["train"]
            )
            mixture._replace(tokens=None).quotas(sizes)
        route = _route(every, tokenizer, settings, teaching, out.label)
        written = build(shards, route, settings.shuffle, settings.mixture, out.work)
    train, heldout = (_place(written[split], split, route.suffix, out) for split in SPLITS)
    pairs = True if teaching and teaching.pairs else None
    figures = ChunkFigures(
        train, heldout, dtype, vocab_size, tokenizer.figures.token_ids, route.template, pairs
    )
    if teaching:
        out.warn(*warnings(total(Tally, [train, heldout]), teaching, settings.length))
        if not train.labelled:
            raise TokmillError(f"{out.label}: {NOTHING_TO_LEARN}")
    if settings.packing != "none" and settings.length > (most := config.max_length or 2**63):
        out.warn(
            f"rows have {settings.length:,} tokens, and the tokenizer's model takes {most:,}; "
            f"lower length, or for another model set "
            f"tokenizers.{settings.tokenizer}.model_max_length"
        )
    if settings.format == "llmc":
        out.warn(*llmc.warnings(str(dtype), {name: each.size for name, each in out.placed.items()}))
    _check_losses(figures, settings, out)
    out.warn(*mixture_warnings(train.by_source or {}, mixture) if mixture else ())
    link(
        tokenizer.folder / TOKENIZER_FILE, out.folder / "tokenizer" / TOKENIZER_FILE
    )  # so the ids keep their meaning
    out.describe(settings.plain(), figures, [corpus, tokenizer])
    return f"{out.label}: {_summary(figures, settings)}{out.reuse(encode_shard, mark_tokens)}"


def _route(
    shards: list[Shard],
    tokenizer: Artifact[TokenizerFigures],
    settings: Chunks,
    teaching: Teaching | None,
    label: str,
) -> Route:
    stored = Stored(tokenizer.folder.absolute(), tokenizer.manifest.files[TOKENIZER_FILE].hash)
    if teaching:  # other processes will encode, so this one needs no encoder
        reason = surely_slow(read_model(tokenizer.folder))
    else:
        reason = load_encoder(stored, library_only()).why_slow
    say_if_slow(label, reason)
    if reason:
        check_shards(shards)
    if settings.format == TEXT_FORMAT:
        return TextRoute(settings, stored, library_only())
    return IdRoute(settings, stored, library_only(), tokenizer.figures, teaching)


def _place(written: Written, split: str, suffix: str, out: Output) -> Split:
    listed = []
    for index, saved in enumerate(written.shards):
        stem = f"{split}-{index:05d}"
        listed.append(RowFile(stem + suffix, saved.result.rows))
        for name in saved.files:
            out.place(saved, name, name.replace(STEM, stem))
    return Split(**vars(written.tally), shards=listed, by_source=written.by_source)


def _check_losses(figures: ChunkFigures, settings: Chunks, out: Output) -> None:
    if not figures.train.rows:
        cause = (
            "no document fits in tokens, so raise it"
            if settings.tokens
            else "check the tokenizer's split"
        )
        if figures.train.tokens:
            cause = (
                f"that is less than one row of {settings.length:,}, so use tail: "
                "pad or a shorter length"
            )
        tokens = plural(figures.train.tokens, "token")
        raise TokmillError(f"{out.label}: there are no rows: the corpus gives {tokens}; {cause}")
    whole = total(Tally, figures.splits.values())
    if whole.lost_bytes:
        out.warn(LOST_BYTES.format(whole.lost_bytes))
    if whole.space_marks:
        out.warn(LITERAL_MARKS.format(whole.space_marks))
    if whole.unknown:
        out.warn(f"{whole.unknown:,} words or characters became the unknown token")
    if whole.empty_documents:
        out.warn(f"{whole.empty_documents:,} documents gave no tokens, and are in no row")


def _summary(figures: ChunkFigures, settings: Chunks) -> str:
    train, heldout = figures.train, figures.heldout
    notes = [f"{figures.dtype} {settings.format}" if figures.dtype else settings.format]
    if train.labelled is not None:
        notes.append(f"{train.labelled:,} labelled")
    if train.padding:
        notes.append(f"{train.padding / (train.padding + train.tokens):.2%} padding")
    if train.dropped:
        notes.append(f"{train.dropped:,} dropped")
    shape = "" if settings.packing == "none" else f" of {settings.length:,}"
    rest = f", and {plural(heldout.rows, 'held-out row')}" if heldout.rows else ""
    return (
        f"{plural(train.tokens, 'token')} from {plural(train.documents, 'document')} in "
        f"{plural(train.rows, 'row')}{shape} ({', '.join(notes)}){rest}"
        f"{sources_line(train.by_source or {}, settings.mixture)}"
    )
