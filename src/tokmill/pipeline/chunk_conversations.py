"""What chunk settles for a corpus of conversations, and what it says of them."""

from collections.abc import Iterator

from tokmill.chunks.conversations import Teaching
from tokmill.chunks.figures import Tally
from tokmill.chunks.settings import Chunks
from tokmill.core.errors import SettingError
from tokmill.core.phrases import plural
from tokmill.documents.messages import is_pair
from tokmill.documents.shards import Shard
from tokmill.encode.rendering import Chat
from tokmill.models.tokenizer import Config


def teaching_for(shards: list[Shard], config: Config, settings: Chunks) -> Teaching | None:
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
    variables = config.named_tokens | (settings.template_variables or {})
    chat = Chat(
        config.chat_template, variables, config.named_templates.get("tool_use"), settings.date
    )
    overlong = settings.overlong or ("truncate" if settings.packing == "best_fit" else "split")
    length = 0 if overlong == "split" else settings.length
    return Teaching(
        chat, settings.turns or "all", overlong, length, settings.on_error == "skip", pairs
    )


def warnings(tally: Tally, teaching: Teaching, length: int) -> Iterator[str]:
    unlabelled = "kept" if teaching.overlong == "split" and not teaching.pairs else "dropped"
    for count, what in (
        (tally.shortened, f"shortened to the exchanges that fit in {length:,} tokens"),
        (tally.too_long, f"dropped for being longer than {length:,} tokens"),
        (tally.unlabelled, f"with no answer to learn, {unlabelled}"),
        (tally.skipped, "skipped, since the chat template refuses or leaves out a part"),
        (tally.lost_tools, "rendered without the list of tools, which the chat template ignores"),
        (
            tally.spelled,
            "had a message that spells a special token, which stays ordinary text; if that is a "
            "tag that should have its id, list it as {token: TAG, special: false}",
        ),
        (
            tally.lost_reasoning,
            "lost reasoning in the chat template; if it keeps only the last answer's, "
            "set turns: each, and else use one that renders it, such as chatml",
        ),
    ):
        if count:
            yield f"{plural(count, 'conversation')} {what}"
    if "strftime_now" in teaching.chat.template and not teaching.chat.date:
        yield "the chat template would use today's date, and falls back on its own; set date"
