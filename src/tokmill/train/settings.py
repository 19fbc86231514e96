"""The settings that the ways of training share."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tokmill.core.errors import SettingError
from tokmill.core.phrases import plural
from tokmill.core.settings import Settings, Share, VocabSize
from tokmill.count.settings import Counting
from tokmill.models.assemble import SpecialTokens, is_plain_word
from tokmill.models.families import BYTE_TOKENS, UNKNOWN
from tokmill.models.model import AddedToken
from tokmill.split.rules import unspell

Coverage = Annotated[Share, Field(gt=0)]
COVERAGE = 0.9995  # SentencePiece's


class Sized(Settings):
    vocab_size: VocabSize
    """The number of tokens, special ones included."""


class Training(Sized):
    """What every use of the merge loop has."""

    min_frequency: Annotated[int, Field(ge=0)] = 0
    """Stop when no pair occurs this often."""


class Balancing(Training):
    """What BPE and its extension add to that."""

    balance: Literal["parity"] | None = None
    """`parity` gives each merge to the language whose parallel text then needs the most tokens.
    The corpus must have a `use: parallel` source."""
    global_merges: Annotated[int, Field(ge=0)] | None = None
    """With `parity`: so many plain merges, over all the text, come first."""
    whole_characters: bool | None = None
    """A new token is whole characters, or the first bytes of one character, and nothing else."""

    @model_validator(mode="after")
    def _needs_parity(self) -> Self:
        if self.global_merges and not self.balance:
            raise ValueError("global_merges is for balance: parity; set that, or remove this")
        if (self.global_merges or 0) >= self.vocab_size:
            raise ValueError("global_merges leaves no merge for parity; make it below vocab_size")
        return self


class Fresh(Sized):
    """For a model that starts from nothing."""

    special_tokens: SpecialTokens = []
    """The first ids, in order: each a text, or `{token: TEXT, special: false}`."""
    reserve_to: Annotated[int, Field(ge=0, le=100_000)] = 0
    """Add `<|reserved_0|>` and so on, until there are this many special tokens."""
    allow_plain_words: bool = False
    """Allow a special token such as `user`, although it cuts up `username` in ordinary text."""

    @property
    def unknown(self) -> str | None:
        """The unknown token, for a model that gets one even if it is not listed."""
        return None

    @property
    def added(self) -> tuple[AddedToken, ...]:
        tokens = [(each.token, each.special) for each in self.special_tokens]
        if self.unknown and self.unknown not in dict(tokens):
            tokens.append((self.unknown, True))
        tokens += [(f"<|reserved_{n}|>", True) for n in range(self.reserve_to - len(tokens))]
        return tuple(
            AddedToken(index, text, special=special) for index, (text, special) in enumerate(tokens)
        )

    def check_room(self, alphabet: int) -> None:
        if self.vocab_size < (least := len(self.added) + alphabet):
            raise SettingError(
                "vocab_size",
                f"{self.vocab_size:,} cannot hold {plural(len(self.added), 'special token')} and "
                f"an alphabet of {alphabet:,}; use at least {least:,}",
            )

    @model_validator(mode="after")
    def _sound_tokens(self) -> Self:
        seen = set()
        for each in self.added:
            if each.content in seen:
                raise ValueError(f"special_tokens has {each.content} twice; keep one")
            seen.add(each.content)
            if is_plain_word(each.content) and each.special and not self.allow_plain_words:
                raise ValueError(
                    f"the special token {each.content!r} is a plain word, and would cut up "
                    f"ordinary text; write it as <|{each.content}|>, or set "
                    "allow_plain_words: true"
                )
            if self.unknown and (len(each.content) == 1 or each.content in BYTE_TOKENS):
                raise ValueError(f"{each.content!r} is one character or byte; make it longer")
        if 0 < self.reserve_to < len(self.special_tokens):
            raise ValueError("there are more special_tokens than reserve_to; raise it")
        return self


class FreshTraining(Fresh, Training):
    """For the merge loop, from nothing."""


class BpeTraining(Balancing, FreshTraining):
    max_token_bytes: Annotated[int, Field(ge=2)] | None = None
    """The longest token, inclusive. The library's `max_token_length` is this plus one."""
    alphabet: Literal["bytes", "seen", "characters"] = "bytes"
    """`bytes` is all 256. `seen` is those in the corpus, and loses any other from later text.
    `characters`, with `split: sentencepiece`, is the common characters, and bytes for the rest."""
    character_coverage: Coverage | None = None
    """For `characters`: the share of the text whose characters get tokens; 99.95% by default."""
    unk_token: Annotated[str, Field(min_length=1)] | None = None
    """For `characters`: the unknown token, `<unk>` by default. If `special_tokens` lacks it, it
    comes after them."""

    @property
    def unknown(self) -> str | None:
        return self.unk_token or UNKNOWN if self.alphabet == "characters" else None

    @model_validator(mode="after")
    def _fits_bytes(self) -> Self:
        least = len(self.added) + 256 + (self.alphabet == "characters")
        if self.alphabet != "characters":
            for each in self.special_tokens:
                _check_byte_level(each.token)
            if self.character_coverage:
                raise ValueError("character_coverage is for alphabet: characters; remove it")
        if self.alphabet == "seen" and self.balance:
            raise ValueError("the parallel text may have bytes that were not seen; remove alphabet")
        if self.alphabet != "seen" and self.vocab_size < least:
            raise ValueError(
                f"vocab_size must hold the special tokens and 256 bytes: {least} or more"
            )
        return self


def check_split(settings: Fresh, words: Counting) -> None:
    """Counting knows nothing of the model, so `words` must say if spaces are to be marked."""
    over_characters = isinstance(settings, BpeTraining) and settings.alphabet == "characters"
    if over_characters and not words.is_sentencepiece:
        raise SettingError("split", "alphabet: characters needs split: sentencepiece; set it")
    if words.is_sentencepiece and not (over_characters or isinstance(settings, UnigramTraining)):
        advice = "set alphabet: characters" if isinstance(settings, BpeTraining) else "use another"
        raise SettingError("split", f"sentencepiece is for models over characters; {advice}")


def _check_byte_level(token: str) -> None:
    """Refuse an added token that a byte-level model would mistake for other bytes."""
    if unspell(token) != token.encode():
        raise ValueError(f"the token {token!r} would decode to other text; use ASCII letters in it")
    if len(token.encode()) == 1:
        raise ValueError(f"the token {token!r} is one byte, which has an id already; remove it")


class UnigramTraining(Fresh):
    unk_token: Annotated[str, Field(min_length=1)] = UNKNOWN
    """The unknown token. If `special_tokens` lacks it, it comes after them."""
    byte_fallback: bool = True
    """Spell a character that is no token as its bytes. Without this it is unknown, and lost."""
    character_coverage: Coverage = COVERAGE
    """The share of the text whose characters get tokens, the commonest first."""
    max_token_chars: Annotated[int, Field(ge=2, le=32)] = 16
    """The longest token, inclusive."""

    @property
    def unknown(self) -> str:
        return self.unk_token
