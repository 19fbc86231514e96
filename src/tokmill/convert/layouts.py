"""Which files hold a tokenizer, and which reader they go to.

Each file goes by a usual name, whatever it is called: `spiece.model` is MODEL, and so are ranks.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from tokmill.convert.auto import FILES, added_ids, class_named, parsed, understand
from tokmill.convert.bare import BadFileError
from tokmill.convert.classes import CLASSES
from tokmill.convert.pieces import read_sentencepiece
from tokmill.convert.sentencepiece import MODEL
from tokmill.convert.tiktoken import SETTINGS, is_ranks, read_ranks, settings_file
from tokmill.convert.vocab_files import MERGES, VOCAB, VOCAB_LINES, read_merges, read_vocab_lines
from tokmill.core.errors import SettingError
from tokmill.core.phrases import some
from tokmill.models.model import TOKENIZER_FILE
from tokmill.models.tokenizer import CONFIG, NAMED, Tokenizer
from tokmill.split.rules import WordRules

KINDS = f"{TOKENIZER_FILE}, {VOCAB} with {MERGES}, {VOCAB_LINES}, *.model or *.tiktoken"
SUFFIXES = (".model", ".spm", ".tiktoken")
USUAL_MODELS = (MODEL, "spiece.model", "sentencepiece.bpe.model")
# As `tokenizers` saves them, with any prefix; and as OpenAI first published them
PAIRS = ((VOCAB, MERGES), ("encoder.json", "vocab.bpe"))


def in_folder(names: Collection[str], repo: str = "") -> dict[str, str]:
    """By usual name, the files to read of a folder or a repo; none if it has no tokenizer."""
    if not (found := _vocabulary(names, repo)):
        return {}
    return found | _beside(names)


def _vocabulary(names: Collection[str], repo: str) -> dict[str, str]:
    if TOKENIZER_FILE in names:
        return {TOKENIZER_FILE: TOKENIZER_FILE}
    for vocab, merges in PAIRS:
        if vocab in names and merges in names:
            return {VOCAB: vocab, MERGES: merges}
    models = sorted(x for x in names if x.endswith(SUFFIXES) and re.fullmatch(r"[^./][^/]*", x))
    models = [each for each in USUAL_MODELS if each in models][:1] or models
    if len(models) > 1:
        advice = "give the path of one" + f", which hf download {repo} FILE fetches" * bool(repo)
        raise SettingError("", f"there are several vocabularies ({some(models, 3)}); {advice}")
    if models:
        return _model(models[0], names)
    return {VOCAB_LINES: VOCAB_LINES} if VOCAB_LINES in names else {}


def _model(name: str, names: Collection[str]) -> dict[str, str]:
    settings = settings_file(Path(name)).name
    return {MODEL: name} | ({SETTINGS: settings} if settings in names else {})


def _beside(names: Collection[str]) -> dict[str, str]:
    templates = sorted(name for name in names if re.fullmatch(rf"{NAMED}/[^/]+\.jinja", name))
    return {name: name for name in (*FILES, *templates) if name in names and name != TOKENIZER_FILE}


def with_file(path: Path, names: Collection[str]) -> dict[str, str]:
    """The same for one file among the `names` of its folder. A model or ranks stand alone."""
    for vocab, merges in PAIRS:
        for end in (each for each in (vocab, merges) if path.name.endswith(each)):
            pair = {VOCAB: path.name[: -len(end)] + vocab, MERGES: path.name[: -len(end)] + merges}
            if all(each in names for each in pair.values()):
                return pair | _beside(names)
    with path.open("rb") as file:
        start = file.read(4096)
    is_json = start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")
    if path.name.endswith(MERGES) and not is_json:
        return {MERGES: path.name}
    if is_json or path.suffix == ".json":
        return {TOKENIZER_FILE: path.name} | _beside(names)
    if path.suffix.lower() == ".txt" and not is_ranks(start):
        return {VOCAB_LINES: path.name} | _beside(names)
    return _model(path.name, names)


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise BadFileError(f"{path.name} is not UTF-8 text", "save it as UTF-8") from None


def read_files(
    files: Mapping[str, Path], repo: str, rules: WordRules | None, specials: dict[str, int] | None
) -> Tokenizer:
    """`rules` and `specials` are the user's settings, for files that do not hold them."""
    start = {}
    for name, path in files.items():
        with path.open("rb") as file:
            start[name] = file.read(4096)
        if start[name].startswith(b"version https://git-lfs"):
            raise BadFileError(f"{path.name} is only a pointer of Git LFS", "run git lfs pull")
    has_ranks = is_ranks(start.get(MODEL, b""))
    if specials is not None and not has_ranks:
        advice = "remove it, and list new ones under add_special_tokens"
        raise SettingError("special_tokens", f"the files hold no tiktoken ranks; {advice}")
    if rules and not (has_ranks or VOCAB in files):
        problem = f"the files hold no tiktoken ranks or {VOCAB}, and only those take this"
        raise SettingError("split", f"{problem}; check the path, or remove it")
    texts = {name: _text(path) for name, path in files.items() if name != MODEL or has_ranks}
    if TOKENIZER_FILE in files:
        return understand(texts, repo)

    kind = class_named(texts, repo, is_byte_level=has_ranks or VOCAB in files)
    config = parsed(texts, CONFIG)
    if has_ranks:
        stated, known = parsed(texts, SETTINGS), added_ids(texts)
        bare = read_ranks(files[MODEL].name, texts[MODEL], stated, rules, specials, known)
    elif MODEL in files:
        bare = read_sentencepiece(files[MODEL], kind, config)
    elif VOCAB in files:
        bare = read_merges(texts[VOCAB], texts[MERGES], config, rules, kind in CLASSES)
    elif VOCAB_LINES in files:
        bare = read_vocab_lines(texts[VOCAB_LINES], config, kind in CLASSES)
    else:
        raise BadFileError(f"{MERGES} holds no ids", f"put its {VOCAB} beside it")
    return understand(texts, repo, bare)
