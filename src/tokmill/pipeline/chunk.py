"""chunk: a clean corpus and a tokenizer, as shards of rows."""

from collections.abc import Iterator
from pathlib import Path

from tokmill.chat.conversations import ChatEncoding, conversation_warnings
from tokmill.chat.rendering import Rendering
from tokmill.chunks.build import IdRoute, Route, TextRoute, Written, build
from tokmill.chunks.encode import encode_shard
from tokmill.chunks.formats import llmc
from tokmill.chunks.rows import STEM, ChunkFigures, Portion, RowFigures, RowFile, Split
from tokmill.chunks.settings import OTHERS, TEXT_FORMAT, Chunks, Mixture
from tokmill.chunks.text_rows import mark_tokens
from tokmill.core.errors import SettingError, TokmillError
from tokmill.core.files import link
from tokmill.core.machine import library_only
from tokmill.core.phrases import plural, some
from tokmill.core.records import total, total_by_name
from tokmill.core.work.keys import Stored
from tokmill.core.work.manifest import Artifact, open_artifact
from tokmill.documents.figures import CleanFigures
from tokmill.documents.messages import is_pair
from tokmill.documents.shards import SPLITS, Shard, shards_of
from tokmill.encode.encoder import LOST_BYTES, load_encoder, surely_slow
from tokmill.models.families import read_model
from tokmill.models.model import TOKENIZER_FILE
from tokmill.models.tokenizer import Config, TokenizerFigures
from tokmill.pipeline.console import say_if_slow
from tokmill.pipeline.output import Output, output
from tokmill.pipeline.params import Params, in_params
from tokmill.pipeline.script import run_stage
from tokmill.split.splitter import LITERAL_MARKS, check_shards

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
        chat = _chat_encoding(every, config, settings)
        if mixture := settings.mixture:  # a wrong name need not wait for the encoding
            sizes = total_by_name(
                {k: v.bytes + v.conversations for k, v in each.by_label.items()}
                for each in shards["train"]
            )
            mixture._replace(tokens=None).quotas(sizes)
        route = _route(every, tokenizer, settings, chat, out.label)
        written = build(shards, route, settings.shuffle, settings.mixture, out.work)
    train, heldout = (_place(written[split], split, route.suffix, out) for split in SPLITS)
    pairs = True if chat and chat.pairs else None
    figures = ChunkFigures(
        train, heldout, dtype, vocab_size, tokenizer.figures.token_ids, route.template, pairs
    )
    if chat:
        out.warn(
            *conversation_warnings(vars(total(RowFigures, [train, heldout])), chat, settings.length)
        )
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
    chat: ChatEncoding | None,
    label: str,
) -> Route:
    stored = Stored(tokenizer.folder.absolute(), tokenizer.manifest.files[TOKENIZER_FILE].hash)
    if chat:  # other processes will encode, so this one needs no encoder
        reason = surely_slow(read_model(tokenizer.folder))
    else:
        reason = load_encoder(stored, library_only()).why_slow
    say_if_slow(label, reason)
    if reason:
        check_shards(shards)
    if settings.format == TEXT_FORMAT:
        return TextRoute(settings, stored, library_only())
    return IdRoute(settings, stored, library_only(), tokenizer.figures, chat)


def _place(written: Written, split: str, suffix: str, out: Output) -> Split:
    listed = []
    for index, saved in enumerate(written.shards):
        stem = f"{split}-{index:05d}"
        listed.append(RowFile(stem + suffix, saved.result.rows))
        for name in saved.files:
            out.place(saved, name, name.replace(STEM, stem))
    return Split(**vars(written.figures), shards=listed, by_source=written.by_source)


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
    whole = total(RowFigures, figures.splits.values())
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


def _chat_encoding(shards: list[Shard], config: Config, settings: Chunks) -> ChatEncoding | None:
    """None if no conversation goes through a template."""
    talking = [shard for shard in shards if shard.amount.conversations]
    if settings.conversations != "template" or not talking:
        return None
    if not config.chat_template:
        raise SettingError(
            "",
            f"{settings.corpus} has conversations, and {settings.tokenizer} no chat_template; "
            "give it one, or set conversations: text",
        )
    first = next(each for batch in talking[0].documents() for each in batch if each.messages)
    if (pairs := is_pair(first.messages)) and (settings.format, settings.packing) != (
        "parquet",
        "none",
    ):
        advice = "set format: parquet and packing: none"
        raise SettingError("", f"{settings.corpus} holds preference pairs; {advice}")
    template = Rendering.of(config, settings.template_variables, settings.date)
    overlong = settings.overlong or ("truncate" if settings.packing == "best_fit" else "split")
    length = 0 if overlong == "split" else settings.length
    return ChatEncoding(
        template, settings.turns or "all", overlong, length, settings.on_error == "skip", pairs
    )


LISTED = 4
TOLERANCE = 0.01


def sources_line(by_source: dict[str, Portion], mixture: Mixture | None) -> str:
    """The end of the closing line, with the largest sources first."""
    if len(by_source) < 2 and not mixture:
        return ""
    whole = sum(each.tokens for each in by_source.values())
    largest = sorted(
        (each for each in by_source.items() if each[1].tokens), key=lambda item: -item[1].tokens
    )

    def told(label: str, portion: Portion) -> str:
        passes = f"{round(portion.passes or 0, 2):g}"
        unit = "pass" if passes == "1" else "passes"
        return f"{label} {portion.tokens:,} ({portion.tokens / whole:.0%}, {passes} {unit})"

    return f"; {some((told(*each) for each in largest), LISTED)}"


def mixture_warnings(by_source: dict[str, Portion], mixture: Mixture) -> Iterator[str]:
    whole = max(1, sum(each.tokens for each in by_source.values()))
    if unnamed := [label for label in by_source if mixture.part_of(label) not in mixture.shares]:
        yield f'mix leaves out {some(unnamed, LISTED)}; give "{OTHERS}" a share, or 0% to say so'
    for part, share in mixture.shares.items():
        got = sum(
            each.tokens for label, each in by_source.items() if mixture.part_of(label) == part
        )
        if abs(got / whole - share) > TOLERANCE or (share and not got):
            yield (
                f"{part} has {got / whole:.1%} of the tokens, and not {share:.1%}, since documents "
                "stay whole; raise tokens, or make the documents shorter"
            )
    if mixture.tokens and whole < (1 - TOLERANCE) * mixture.tokens:
        yield f"only {whole:,} of {mixture.tokens:,} tokens, since documents stay whole"
