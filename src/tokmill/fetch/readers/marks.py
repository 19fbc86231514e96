"""Which answers a record says not to learn, by a field beside its conversation.

The keys are `weight`, `loss` and the other MARKS of documents/messages.py. `label` and `kto_tag`
are verdicts, as in unpaired preferences, and leave the record's answer unlearned; any other key
leaves all its answers so. A null or an empty cell is no mark.
"""

from collections.abc import Iterator
from typing import Any, Literal

from tokmill.core.records import Json
from tokmill.documents.messages import MARKS, marks, truth
from tokmill.fetch.readers.conversations import VERDICTS, are_messages, from_text, verdict_fields
from tokmill.fetch.readers.lookup import is_empty
from tokmill.fetch.readers.settings import Turns


class RecordMarks:
    """`notes` gets what is followed, and what is not."""

    def __init__(self, record: Json, shape: Turns, notes: list[str]) -> None:
        named = verdict_fields(shape, record)
        self.values = {name: record[name] for name in named if not is_empty(record[name])}
        self.notes = notes

    def applied(self, messages: Any) -> Any:
        """Follow each mark that is a list with a true or false for every message."""
        for name, value in [*self.values.items()] if are_messages(messages) else ():
            flags = from_text(value) if isinstance(value, str) and value[0] == "[" else value
            if not isinstance(flags, list) or len(flags) != len(messages) or _is_verdict(name):
                continue
            if None not in (said := [*map(truth, flags)]):
                del self.values[name]
                messages = [
                    item if each == MARKS[name.strip().lower()] else item | {"weight": 0}
                    for item, each in zip(messages, said, strict=True)
                ]
        return messages

    def unlearned(self, by_default: bool) -> Literal["all", "answer", None]:
        """By the other marks. A verdict is about the answer, and not about its history."""
        bad = [name for name, value in self.values.items() if self._is_bad(name, value, by_default)]
        return None if not bad else "answer" if all(map(_is_verdict, bad)) else "all"

    def pass_over(self) -> None:
        """Both sides of a preference pair are always learned."""
        self.notes += (
            f"{name} is not followed in a preference pair; to leave some out, set where"
            for name, value in self.values.items()
            if truth(value) is False or not (truth(value) or _is_verdict(name))
        )

    def _is_bad(self, name: str, value: Any, by_default: bool) -> bool:
        said, is_verdict = truth(value), _is_verdict(name)
        may_be_class = is_verdict and str(value).strip() in ("0", "0.0")
        if said is None:
            if by_default or not is_verdict:
                listed = "" if is_verdict else ", nor a list of those with one for each message"
                self.notes.append(
                    f"{name} is neither true nor false{listed}, so the answer is learned"
                )
        elif name.strip().lower() == "masked":
            self.notes += [
                f"a record with {name}: true is learned, since that may be said of its personal "
                f"data; if it marks a bad answer, leave such records out with where"
            ] * said
        elif may_be_class and not by_default:
            self.notes.append(
                f"an answer with {name}: 0 is learned, since that may be a class; "
                f"if it marks a bad answer, set where: {{{name}: 1}}"
            )
        elif not said:
            advice = "; if 0 is a class, name the other fields under conversation" * may_be_class
            self.notes.append(f"an answer with {name}: false is not learned{advice}")
            return True
        return False


def _is_verdict(name: str) -> bool:
    return name.strip().lower() in VERDICTS


def without_learning(turns: list[Json]) -> list[Json]:
    return [turn | {"weight": 0} if turn["role"] == "assistant" else turn for turn in turns]


def unfollowed_marks(item: Json, role: str) -> Iterator[str]:
    """Of one message."""
    marked = marks(item)
    if role != "assistant":
        for key in filter(marked.get, marked):
            yield f"{key} asks to learn a message that is no answer, but only answers are learned"
        return
    for key, value in item.items():
        if key in MARKS and key not in marked and not is_empty(value):
            yield (
                "a weight that is neither 0 nor 1 counts as 1"
                if key == "weight"
                else f"the value of {key} in a message is neither true nor false, so the answer "
                "is learned; if it is a mark, write true or false"
            )
