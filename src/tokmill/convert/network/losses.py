"""What a network was trained with, beside its vocabulary, and a new tokenizer does not give it."""

from tokmill.convert.network.matching import Matching
from tokmill.core.phrases import plural, some
from tokmill.models.families import WordLevel
from tokmill.models.model import Model
from tokmill.models.tokenizer import Tokenizer
from tokmill.split.rules import WordRules

SETTINGS = "under tokenizers or in tokmill.load"
FROM_ITS_OWN = "start from the tokenizer in the model's folder or repo (for a new one, with like)"
FLAGS = ("lstrip", "rstrip", "single_word")


def _frames(model: Model) -> list[list[int]]:
    """The ids of one text and of a pair, with -1 for a text."""
    probe = WordLevel(
        rules=WordRules(None, None),
        post_processor=model.post_processor,
        vocab={"a": 0},
        unk_token="a",
    ).library()
    return [
        [i if is_put else -1 for i, is_put in zip(each.ids, each.special_tokens_mask, strict=True)]
        for each in (probe.encode("a"), probe.encode("a", "a"))
    ]


def _framing(old: Model, new: Model, matching: Matching) -> list[str]:
    def spelled(model: Model, ids: list[int]) -> str:
        names = {index: token for token, index in model.ids.items()} | {-1: "TEXT"}
        return " ".join(names.get(each, str(each)) for each in ids)

    was = matching.copied | {-1: -1}
    settings = f"set add_bos, add_eos, or cls_token and sep_token, {SETTINGS}; or "
    cases = ("a text", settings), ("a pair", "")
    for (what, advice), theirs, ours in zip(cases, _frames(old), _frames(new), strict=True):
        if [was.get(each) for each in ours] != theirs:
            return [
                f"the model's own tokenizer gives {what} as {spelled(old, theirs)}, and this one "
                f"as {spelled(new, ours)}; unless you train it so, {advice}{FROM_ITS_OWN}"
            ]
    return []


def losses(old: Tokenizer, new: Tokenizer, matching: Matching) -> list[str]:
    """Warnings. A token whose row went to another of the same role is not lost."""
    found = _framing(old.model, new.model, matching)
    added = {each.content: each for each in new.model.added}
    heirs = {matching.copied.get(each.id) for each in new.model.added}
    if gone := [
        x for x, index in old.model.specials.items() if x not in added and index not in heirs
    ]:
        found.append(
            f"this tokenizer lacks {plural(len(gone), 'special token')} of the model's "
            f"({some(gone, 3)}); set add_special_tokens {SETTINGS}, or {FROM_ITS_OWN}"
        )
    lost = [role for role in old.config.roles if role not in new.config.roles]
    lost += [
        f"{flag} of {each.content}"
        for each in old.model.added
        for flag in FLAGS
        if getattr(each, flag) and not getattr(added.get(each.content, each), flag)
    ]
    # transformers writes a huge length where there is no limit
    if (old.config.max_length or 10**20) < 10**20 and not new.config.max_length:
        lost.append("model_max_length")
    if old.config.chat_template and not new.config.chat_template:
        lost.append("chat_template")
    if lost:
        found.append(
            f"this tokenizer lacks the model's {some(lost, 10)}; to keep all, {FROM_ITS_OWN}"
        )
    return found
