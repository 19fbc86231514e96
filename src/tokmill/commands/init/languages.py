"""Tell whether some files are named for languages, so that each language can be a source."""

import locale
import re
from collections import defaultdict
from collections.abc import Sequence

from tokmill.fetch.readers.formats import extension
from tokmill.fetch.readers.settings import glob_pattern

# Codes and English names, as the standard library has them
_KNOWN = {re.split(r"[_.@-]", name)[0] for name in locale.locale_alias} - {"c", "posix"}
_WORD = re.compile(r"(?<![A-Za-z0-9])([A-Za-z]+)(?:[_-]([A-Z][a-z]{3}|[A-Z]{2}))?(?![A-Za-z0-9])")


def _language(name: str) -> re.Match[str] | None:
    """The last word that is one, as in `is_clean/train.de.txt`."""
    stem = name[: name.lower().rindex(extension(name))]
    found = [
        each
        for each in _WORD.finditer(stem)
        if each[1].lower() in _KNOWN or (len(each[1]) == 3 and len(each[2] or "") == 4)
    ]
    return found[-1] if found else None


def by_language(names: Sequence[str]) -> dict[str, str]:
    """For each language, a glob for just its files; none unless the names are of that kind.

    >>> by_language(["README", "de.jsonl", "wiki-en-1.jsonl", "wiki-en-2.jsonl", "pt_BR/a.txt"])
    {'de': 'de.jsonl', 'en': 'wiki-en-*.jsonl', 'pt_BR': 'pt_BR/**'}
    >>> by_language([f"part_a{letter}" for letter in "abcdefgh"])
    {}
    """
    files, globs = defaultdict(set), defaultdict(set)
    for name in names:
        if found := _language(name):
            files[found[0]].add(name)
            folder = name[: name.find("/", found.end()) + 1]
            globs[found[0]].add(f"{folder}**" if folder else re.sub(r"\d+", "*", name))
    if len(files) < 2 or sum(map(len, files.values())) < 2 / 3 * len(names):
        return {}
    chosen = {}
    for label, own in sorted(files.items()):
        glob = min(globs[label]) if len(own) > 1 or "/" in min(own) else min(own)
        if {*filter(glob_pattern(glob).match, names)} != own:
            return {}
        chosen[label] = glob
    return chosen
