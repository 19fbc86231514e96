"""chunk: a clean corpus and a tokenizer, as shards of rows."""

from functools import partial
from pathlib import Path

from tokmill.chat.conversations import ChatEncoding, conversation_warnings
from tokmill.chat.rendering import Rendering
from tokmill.chunks.build import build, in_phase
from tokmill.chunks.fim import Infilling
from tokmill.chunks.formats import llmc
from tokmill.chunks.quotas import no_label
from tokmill.chunks.routes import IdRoute, Route, TextRoute
from tokmill.chunks.rows import ChunkFigures, RowFigures
from tokmill.chunks.settings import TEXT_FORMAT, Chunks
from tokmill.chunks.shares import mixture_warnings, sources_table
from tokmill.core.errors import SettingError, TokmillError
from tokmill.core.files import link
from tokmill.core.machine import library_only
from tokmill.core.phrases import plural
from tokmill.core.records import total, total_by_name
from tokmill.core.work.keys import Stored
from tokmill.core.work.manifest import open_artifact
from tokmill.documents.figures import CleanFigures
from tokmill.documents.messages import is_pair
from tokmill.documents.shards import SPLITS, Shard, shards_of
from tokmill.encode.encoder import LOST_BYTES, UNKNOWN, load_encoder, surely_slow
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
        _check_labels(shards["train"], settings)
        stored = Stored(tokenizer.folder.absolute(), tokenizer.manifest.files[TOKENIZER_FILE].hash)
        chat = _chat_encoding(every, config, settings)
        route = _route(stored, tokenizer.figures, settings, chat)
        is_slow = partial(_is_slow, every, stored, route, out.label)
        written = build(shards, settings, route, is_slow, out.work)
    for name, (saved, own) in (each for split in written.values() for each in split.files.items()):
        out.place(saved, own, name)
    train, heldout = (written[split].figures for split in SPLITS)
    pairs = True if chat and chat.pairs else None
    figures = ChunkFigures(
        train, heldout, dtype, vocab_size, tokenizer.figures.token_ids, route.template, pairs
    )
    if chat:
        out.warn(
            *conversation_warnings(
                vars(total(RowFigures, [train, heldout])), chat, settings.shortest
            )
        )
        if not train.labelled:
            raise TokmillError(f"{out.label}: {NOTHING_TO_LEARN}")
    longest = max(settings.lengths)
    if settings.packing != "none" and longest > (most := config.max_length or 2**63):
        out.warn(
            f"rows have {longest:,} tokens, and the tokenizer's model takes {most:,}; "
            f"lower length, or for another model set "
            f"tokenizers.{settings.tokenizer}.model_max_length"
        )
    if settings.format == "llmc":
        out.warn(*llmc.warnings(str(dtype), {name: each.size for name, each in out.placed.items()}))
    if settings.format == "bin" and dtype != "uint16":
        out.warn(
            f"the ids are {dtype}, and nanoGPT reads uint16; change the dtype in its np.memmap"
        )
    _check_losses(figures, settings, out)
    out.warn(*mixture_warnings(train, settings))
    link(
        tokenizer.folder / TOKENIZER_FILE, out.folder / "tokenizer" / TOKENIZER_FILE
    )  # so the ids keep their meaning
    out.describe(settings.plain(), figures, [corpus, tokenizer])
    line = f"{out.label}: {_summary(figures, settings)}{out.reuse(route.encode)}"
    return "\n".join([line, *sources_table(train, settings)])


def _check_labels(shards: list[Shard], settings: Chunks) -> None:
    """A wrong name need not wait for the encoding."""
    sizes = total_by_name(
        {k: v.bytes + v.conversations for k, v in each.by_label.items()} for each in shards
    )
    for number, phase in enumerate(settings.training_phases):
        with in_phase(settings, number):
            settings.mixture(phase)._replace(tokens=None).quotas(sizes, {})
    for label in (settings.fim and settings.fim.sources) or ():
        if label not in sizes:
            raise SettingError("fim.sources", no_label(label, sizes))


def _route(
    tokenizer: Stored, figures: TokenizerFigures, settings: Chunks, chat: ChatEncoding | None
) -> Route:
    if settings.format == TEXT_FORMAT:
        return TextRoute(settings, tokenizer, library_only())
    fim = None
    if settings.fim:
        model = read_model(tokenizer.path)
        fim = Infilling.of(settings.fim, model, settings.tokenizer, settings.shortest)
    return IdRoute(settings, tokenizer, library_only(), figures, chat, fim)


def _is_slow(shards: list[Shard], tokenizer: Stored, route: Route, label: str) -> bool:
    if route.encodes_in_python:  # other processes will encode, so this one needs no encoder
        reason = surely_slow(read_model(tokenizer.path))
    else:
        reason = load_encoder(tokenizer, library_only()).why_slow
    say_if_slow(label, reason)
    if reason:
        check_shards(shards)
    return bool(reason)


def _check_losses(figures: ChunkFigures, settings: Chunks, out: Output) -> None:
    if not figures.train.rows:
        cause = (
            "no document fits in tokens, so raise it"
            if any(each.tokens for each in settings.training_phases)
            else "check the tokenizer's split"
        )
        if figures.train.tokens:
            cause = (
                f"that is less than one row of {settings.length:,}, so use tail: "
                "pad or a shorter length"
            )
        tokens = plural(figures.train.tokens, "token")
        raise TokmillError(f"{out.label}: there are no rows: the corpus gives {tokens}; {cause}")
    for number, phase in enumerate(figures.train.phases or ()):
        if not phase.rows:
            raise TokmillError(f"{out.label}: phase {number} has no rows; raise its tokens")
    if settings.fim and settings.fim.rate and not figures.train.fim:
        out.warn(
            "fim chose no document; raise its rate, and note that it leaves conversations alone"
        )
    whole = total(RowFigures, figures.splits.values())
    if whole.lost_bytes:
        out.warn(LOST_BYTES.format(whole.lost_bytes))
    if whole.space_marks:
        out.warn(LITERAL_MARKS.format(whole.space_marks))
    if whole.unknown:
        out.warn(UNKNOWN.format(whole.unknown))
    if whole.empty_documents:
        out.warn(f"{whole.empty_documents:,} documents gave no tokens, and are in no row")


def _summary(figures: ChunkFigures, settings: Chunks) -> str:
    train, heldout = figures.train, figures.heldout
    notes = [f"{figures.dtype} {settings.format}" if figures.dtype else settings.format]
    if train.labelled is not None:
        notes.append(f"{train.labelled:,} labelled")
    if train.fim:
        notes.append(f"fim for {plural(train.fim, 'document')} of the corpus")
    if train.padding:
        notes.append(f"{train.padding / (train.padding + train.tokens):.2%} padding")
    if train.dropped:
        notes.append(f"{train.dropped:,} dropped")
    lengths = dict.fromkeys(f"{each:,}" for each in settings.lengths[bool(settings.phases) :])
    shape = "" if settings.packing == "none" else f" of {' or '.join(lengths)}"
    rest = f", and {plural(heldout.rows, 'held-out row')}" if heldout.rows else ""
    return (
        f"{plural(train.tokens, 'token')} from {plural(train.documents, 'document')} in "
        f"{plural(train.rows, 'row')}{shape} ({', '.join(notes)}){rest}"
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
    length = 0 if overlong == "split" else settings.shortest
    return ChatEncoding(
        template, settings.turns or "all", overlong, length, settings.on_error == "skip", pairs
    )
