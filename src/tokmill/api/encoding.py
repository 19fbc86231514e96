"""Encode training data as chunk does: many texts into one array, and a conversation."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

import numpy as np

from tokmill.api.telling import warn
from tokmill.chat.conversations import ChatEncoding, ConversationEncoder, conversation_warnings
from tokmill.chat.rendering import Rendering
from tokmill.chunks.settings import Chunks
from tokmill.core.arrays import Array, offsets_of
from tokmill.core.errors import SettingError, TokmillError
from tokmill.core.files import digest
from tokmill.core.machine import library_only
from tokmill.core.progress import Progress
from tokmill.core.records import deep_stack
from tokmill.core.settings import validate
from tokmill.core.spans import Ids, Texts
from tokmill.core.work.tasks import in_threads
from tokmill.encode.encoder import LOST_BYTES, UNKNOWN, Encoder
from tokmill.fetch.readers.fields import from_record
from tokmill.fetch.readers.records import Broken, Row, to_utf8
from tokmill.fetch.readers.settings import MAX_SIZE, Reading
from tokmill.models.post_processors import around
from tokmill.models.tokenizer import Tokenizer
from tokmill.split.splitter import LITERAL_MARKS, literal_marks

EACH_ANSWER = 'encode each answer on its own, with turns="last"'
MAX_RENDERERS = 8  # that are kept, for as many sets of options


class _Conversation(NamedTuple):
    messages: str
    tools: str
    text: bytes
    origin: str = "messages"


class TrainingEncoder:
    """Safe to share between threads."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer, self.encoder = tokenizer, Encoder(tokenizer.model, slow=library_only())
        self._checked = False
        self._conversations: dict[str, ConversationEncoder] = {}

    def flat(self, batches: Iterator[Texts], progress: Progress) -> tuple[Array, Array]:
        first = list(islice(batches, 2))
        if first and not self._checked:
            self.encoder.check(first[0], lambda text: "texts")
            self._checked = True
        if len(first) < 2:  # a short call stays in this thread, whose word cache is warm
            done = [*map(self._encode, first)]
        else:
            done = []
            with progress("encode", 0) as advance:
                for each in in_threads(self._encode, chain(first, batches)):
                    done.append(each)
                    advance(each[1]["bytes"])
        ids = np.concatenate([np.empty(0, np.int32), *(each.ids for each, _ in done)])
        self._warn(sum((each for _, each in done), Counter[str]()), ids)
        lengths = [np.empty(0, np.int64), *(np.diff(each.offsets) for each, _ in done)]
        return ids, offsets_of(np.concatenate(lengths))

    def _encode(self, texts: Texts) -> tuple[Ids, Counter[str]]:
        return self.encoder.encode(texts).documents, self._losses(texts)

    def _losses(self, texts: Texts) -> Counter[str]:
        marks, lost = literal_marks(texts, self.encoder.model.rules), self.encoder.lost_bytes(texts)
        return Counter({"bytes": len(texts.data), LOST_BYTES: lost, LITERAL_MARKS: marks or 0})

    def _warn(self, losses: Counter[str], ids: Array) -> None:
        if (unknown := self.encoder.model.unknown_id) is not None:
            losses[UNKNOWN] = int(np.count_nonzero(ids == unknown))
        told = (LOST_BYTES, LITERAL_MARKS, UNKNOWN)
        warn(*(each.format(losses[each]) for each in told if losses[each]))

    def chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        tools: Sequence[Mapping[str, Any]] | None,
        turns: Literal["all", "last"],
        variables: Mapping[str, Any] | None,
        date: str | None,
        roles: Mapping[str, str],
    ) -> tuple[list[int], list[bool]]:
        if not self.tokenizer.config.chat_template:
            advice = 'give chat_template="chatml" to tokmill.load, or to training'
            raise TokmillError(f"the tokenizer has no chat template; {advice}")
        if turns not in ("all", "last"):
            raise SettingError("turns", f"expected all or last, not {turns!r}; {EACH_ANSWER}")
        with deep_stack():
            conversation = _conversation(messages, tools, roles)
            encode = copy(self._encoder_for(turns, variables and dict(variables), date))
            encode.counts, encode.spelled = Counter(), Counter()  # of this call alone
            [[(ids, mask)]] = encode([conversation])
        counts = {**encode.counts, "spelled_tokens": encode.spelled}
        warn(*conversation_warnings(counts, encode.settings, 0, EACH_ANSWER))
        self._warn(self._losses(Texts.from_bytes([conversation.text])), ids)
        return ids.tolist(), mask.astype(bool).tolist()

    def _encoder_for(
        self, turns: Literal["all", "last"], variables: Any, date: str | None
    ) -> ConversationEncoder:
        if found := self._conversations.get(key := digest(turns, repr(variables), repr(date))):
            return found
        options = {"template_variables": variables, "date": date}
        settings = validate({"corpus": "", "tokenizer": ""} | options, Chunks)
        model, config = self.tokenizer.model, self.tokenizer.config
        rendering = Rendering.of(config, settings.template_variables, settings.date)
        bos, eos = (
            model.ids.get(config.roles.get(role, "")) for role in ("bos_token", "eos_token")
        )
        found = ConversationEncoder(
            self.encoder,
            ChatEncoding(rendering, turns, "split", 0, skips=None, pairs=False),
            bos if around(model)[0] == [bos] else None,
            eos,
            [],
        )
        if len(self._conversations) >= MAX_RENDERERS:
            self._conversations.clear()
        return self._conversations.setdefault(key, found)


def _conversation(messages: Any, tools: Any, roles: Mapping[str, str]) -> _Conversation:
    """As fetch would store it."""
    if isinstance(messages, str | Mapping) or not all(
        isinstance(each, Mapping) for each in messages
    ):
        raise TypeError('messages must be a list such as [{"role": "user", "content": "Hello"}]')
    record = {"messages": [*map(dict, messages)], "tools": None if tools is None else [*tools]}
    reading = Reading(field="messages", roles={**roles}, max_document_size=MAX_SIZE)
    if isinstance(stored := to_utf8(row := from_record(record, reading), reading), Broken):
        raise TokmillError(f"messages: {stored.reason}")
    if not isinstance(row, Row):
        raise TokmillError("messages is empty; give at least one")
    warn(*row.notes, *["half of a character became U+FFFD"] * stored.repaired)
    return _Conversation(stored.messages.decode(), stored.tools.decode(), stored.text)
