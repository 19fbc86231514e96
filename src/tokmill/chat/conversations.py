"""Conversations as sequences of ids: which answers are learned, and what happens to long ones."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from tokmill.chat.masks import Labelled, MaskEncoder
from tokmill.chat.probes import EXCHANGE, ConversationError
from tokmill.chat.rendering import NoDateError, Rendered, Renderer, Rendering, answers_to_learn
from tokmill.chat.templates import BUILT_IN, answer_end
from tokmill.core.errors import SettingError
from tokmill.core.phrases import plural, some
from tokmill.core.records import Json
from tokmill.documents.messages import CHOSEN, PREFERENCE, REJECTED, SIDES, is_pair
from tokmill.encode.encoder import Encoder


class ChatEncoding(NamedTuple):
    """All that shapes a conversation's ids, but for the tokenizer and the separators."""

    rendering: Rendering
    turns: Literal["all", "last", "each"]
    overlong: Literal["truncate", "drop", "split", "fail"]
    length: int  # 0 with `split`, so that another length reuses the ids
    skips: bool | None  # what the template cannot render whole; None where that is no choice
    pairs: bool  # whether the corpus holds preference pairs


class Conversation(Protocol):
    """Such as a `Document`. The first two are JSON."""

    @property
    def messages(self) -> str: ...
    @property
    def tools(self) -> str: ...
    @property
    def origin(self) -> object: ...


class _Example(NamedTuple):
    """Messages that become one sequence."""

    turns: list[Json]
    tools: Any
    may_spell: bool


def _only(turns: list[Json], first: int) -> list[Json]:
    """With nothing to be learned before a message."""
    return [
        turn | {"weight": 0} if index < first and turn["role"] == "assistant" else turn
        for index, turn in enumerate(turns)
    ]


class ConversationEncoder:
    def __init__(
        self,
        encoder: Encoder,
        settings: ChatEncoding,
        bos: int | None,
        eos: int | None,
        line_end: list[int],
    ) -> None:
        self.settings, self.bos, self.eos, self.line_end = settings, bos, eos, line_end
        self.render, self.encode = Renderer(encoder.model, settings.rendering), MaskEncoder(encoder)
        self.counts = Counter[str]()  # by the names in `RowFigures`
        self.spelled = Counter[str]()  # by special token: the conversations that spell it
        # If a plain answer teaches EOS, the template's other endings, as of a call, are meant.
        self.stops = False
        with suppress(ConversationError, NoDateError):
            self.stops = self._teach_eos([*self._encoded([self.render(EXCHANGE, None, False)])])

    def __call__(self, documents: Sequence[Conversation]) -> list[list[Labelled]]:
        """Each document's sequences: none if it is dropped, and several with `turns: each`."""
        prepared = [self._prepare(document) for document in documents]
        encoded = iter(self._encoded([rendered for each in prepared for _, rendered in each]))
        results = []
        for document, each in zip(documents, prepared, strict=True):
            examples, sequences = [example for example, _ in each], [next(encoded) for _ in each]
            if self.settings.pairs and each:
                kept = self._pair(document, *sequences)
            else:
                kept = self._fitting(document, examples, sequences) if each else []
            if kept and (self.settings.pairs or kept[0] is sequences[0]):
                self._count_losses([rendered for _, rendered in each])
            if not (self.stops or self._teach_eos(kept)):
                self.counts["endless"] += 1
            results.append(kept)
        return results

    def _teach_eos(self, sequences: list[Labelled]) -> bool:
        """Or nothing at all."""
        eos = self.encode.encoder.model.ids.get(self.render.eos or "", -1)
        return all(eos in ids[mask > 0] for ids, mask in sequences if mask.any())

    def _prepare(self, document: Conversation) -> list[tuple[_Example, Rendered]]:
        try:
            found = [(example, self.render(*example)) for example in self._examples(document)]
        except NoDateError:
            raise SettingError(
                "date", 'the chat template wants the date; set one, as in "2026-01-01"'
            ) from None
        except ConversationError as error:
            if not self.settings.skips:
                problem = f"{document.origin}: {error}; {self._advice(document)}"
                raise SettingError("", problem) from None
            self.counts["skipped"] += 1
            return []
        if found and found[0][0].may_spell:
            self.counts["spelled"] += 1
            self.spelled.update(sorted(self.render.spelled_in(document.messages + document.tools)))
        return found

    def _advice(self, document: Conversation) -> str:
        """For a conversation that the template cannot render."""
        advice, in_project = "use another template", self.settings.skips is not None
        turns = json.loads(document.messages)
        if document.tools or any("tool_calls" in turn or turn["role"] == "tool" for turn in turns):
            advice = "for a template that renders tool calls, " + (
                "set chat_template: chatml in the tokenizers entry"
                if in_project
                else 'give chat_template="chatml" to tokmill.load, or to training'
            )
            if lacking := [each for each in BUILT_IN["chatml"] if each not in self.render.specials]:
                setting = "add_special_tokens: " if in_project else "the special tokens "
                advice += f", with {setting}{json.dumps(lacking)}"
        return advice + ", or set on_error: skip to leave such conversations out" * in_project

    def _count_losses(self, kept: list[Rendered]) -> None:
        if any(each.lost_tools for each in kept):
            self.counts["lost_tools"] += 1
        # With a row for each answer, earlier reasoning has been learned in its own row.
        if any(
            each.lost_reasoning for each in (kept[:1] if self.settings.turns == "each" else kept)
        ):
            self.counts["lost_reasoning"] += 1

    def _examples(self, document: Conversation) -> Iterator[_Example]:
        if is_pair(document.messages) != self.settings.pairs:
            raise not_all_pairs(document)
        turns, tools = (
            json.loads(document.messages),
            json.loads(document.tools) if document.tools else None,
        )
        may_spell, answers = (
            self.render.may_spell(document.messages + document.tools),
            answers_to_learn(turns),
        )
        if self.settings.pairs:
            prompt = _only([turn for turn in turns if PREFERENCE not in turn], len(turns))
            for side in SIDES:
                own = [
                    {k: v for k, v in turn.items() if k != PREFERENCE}
                    for turn in turns
                    if turn.get(PREFERENCE) == side
                ]
                yield _Example(prompt + own, tools, may_spell)
        elif self.settings.turns == "all" or not answers:
            yield _Example(turns, tools, may_spell)
        else:
            for index in answers if self.settings.turns == "each" else answers[-1:]:
                yield _Example(_only(turns[: index + 1], index), tools, may_spell)

    def _encoded(self, batch: list[Rendered]) -> Iterator[Labelled]:
        for rendered, (ids, mask) in zip(batch, self.encode(batch), strict=True):
            before, after, ends_answer = [], self.line_end, False
            if self.bos is not None and ids[:1].tolist() != [self.bos]:
                before = [self.bos]
            # Many templates end with EOS, or with EOS and a line end.
            if self.eos is not None and self.eos not in ids[-2:].tolist():
                after, ends_answer = [self.eos], rendered.ends_open
            if before or after:
                ids = np.concatenate([before, ids, after]).astype(np.int32)
                mask = np.concatenate([[0] * len(before), mask, [ends_answer] * len(after)])
            yield Labelled(ids, mask.astype(np.uint8, copy=False))

    def _fits(self, document: Conversation, length: int) -> bool:
        limit = self.settings.length
        if self.settings.overlong == "fail" and length > limit:
            problem = f"{document.origin} has {length:,} tokens, and a row {limit:,}"
            raise SettingError("overlong", f"{problem}; raise length, or use truncate or drop")
        return self.settings.overlong == "split" or length <= limit

    def _fitting(
        self, document: Conversation, examples: list[_Example], sequences: list[Labelled]
    ) -> list[Labelled]:
        if not any(each.mask.any() for each in sequences):
            self.counts["unlabelled"] += 1
            return sequences if self.settings.overlong == "split" else []
        kept = [each for each in sequences if self._fits(document, len(each.ids))]
        if len(kept) < len(sequences):
            if self.settings.overlong == "drop":
                kept = []
            elif self.settings.turns == "all":
                kept = self._first_exchanges(examples[0])
            self.counts["shortened" if kept else "too_long"] += 1
        return kept

    def _first_exchanges(self, example: _Example) -> list[Labelled]:
        """As many as fit; a template may render the last one otherwise, so each try is rendered."""
        answers = [
            i for i in answers_to_learn(example.turns) if "tool_calls" not in example.turns[i]
        ]
        best: tuple[Rendered, Labelled] | None = None
        while answers:
            middle = len(answers) // 2
            try:
                rendered = self.render(example.turns[: answers[middle] + 1], *example[1:])
            except ConversationError:
                del answers[middle]
                continue
            (sequence,) = self._encoded([rendered])
            if len(sequence.ids) <= self.settings.length:
                best, answers = (rendered, sequence), answers[middle + 1 :]
            else:
                answers = answers[:middle]
        if best is None or not best[1].mask.any():
            return []
        self._count_losses([best[0]])
        return [best[1]]

    def _pair(self, document: Conversation, chosen: Labelled, rejected: Labelled) -> list[Labelled]:
        """One sequence: the prompt and then both answers, which the mask tells apart."""
        if not self._fits(document, max(len(chosen.ids), len(rejected.ids))):
            self.counts["too_long"] += 1
            return []
        if not (chosen.mask.any() and rejected.mask.any()):
            self.counts["unlabelled"] += 1
            return []
        shared = int(min(chosen.mask.argmax(), rejected.mask.argmax()))
        shared = int(np.append(chosen.ids[:shared] != rejected.ids[:shared], True).argmax())
        lengths = [shared, len(chosen.ids) - shared, len(rejected.ids) - shared]
        mask = np.repeat(np.array([0, CHOSEN, REJECTED], np.uint8), lengths)
        return [Labelled(np.concatenate([chosen.ids, rejected.ids[shared:]]), mask)]


def not_all_pairs(document: Conversation) -> SettingError:
    return SettingError(
        "corpus",
        f"it holds preference pairs and other documents too, which part at {document.origin}; "
        "give the pairs a corpus of their own",
    )


def conversation_warnings(
    counts: Mapping[str, Any], chat: ChatEncoding, length: int, each: str = "set turns: each"
) -> Iterator[str]:
    """`counts` is by the names in `RowFigures`. `each` says how to give every answer a row."""
    unlabelled = "kept" if chat.overlong == "split" and not chat.pairs else "dropped"
    spelled = counts.get("spelled_tokens") or {}
    named = some(sorted(spelled, key=lambda token: (-spelled[token], token)), 5)
    for name, what in (
        ("shortened", f"shortened to the exchanges that fit in {length:,} tokens"),
        ("too_long", f"dropped for being longer than {length:,} tokens"),
        ("unlabelled", f"with no answer to learn, {unlabelled}"),
        ("skipped", "skipped, since the chat template refuses or leaves out a part"),
        ("lost_tools", "rendered without the list of tools, which the chat template ignores"),
        (
            "spelled",
            f"had a message that spells a special token ({named}), which stays ordinary text; "
            "if that is a tag that should have its id, list it as {token: TAG, special: false}",
        ),
        (
            "lost_reasoning",
            "lost reasoning in the chat template; if it keeps only the last answer's, "
            f"{each}, and else use one that renders it, such as chatml",
        ),
    ):
        if count := counts.get(name):
            yield f"{plural(count, 'conversation')} {what}"
    if count := counts.get("endless"):
        template, variables, _, date = chat.rendering
        eos, end = variables.get("eos_token"), answer_end(template, variables, date)
        found, advice = "", "keep separator: eos, or use a template that ends an answer with it"
        if end and end != eos:
            found, advice = (
                f" in {end} and",
                f"make {end} the tokenizer's eos_token, or stop at it when you generate",
            )
        yield (
            f"{plural(count, 'conversation')} with answers that end{found} not in eos_token "
            f"({eos or 'there is none'}), so the model will not learn to stop; {advice}"
        )
    if "strftime_now" in chat.rendering.template and not chat.rendering.date:
        yield "the chat template would use today's date, and falls back on its own; set date"
