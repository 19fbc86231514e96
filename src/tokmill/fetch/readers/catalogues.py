"""gettext's translation catalogues, as `.po` text or compiled to `.mo`.

Each message is a record with the fields `text` (the translation), `msgid`, `msgctxt` and `locale`.

The parser is our own, since polib silently drops the last character of a string that is cut off,
and reads no octal or hex escapes. A message's locale is the folder above LC_MESSAGES, else the
header's Language, else the file's name.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokmill.core.phrases import size
from tokmill.documents.figures import FILTERED, FUZZY, OBSOLETE, PLURAL, UNTRANSLATED
from tokmill.fetch.readers import streams
from tokmill.fetch.readers.fields import from_record
from tokmill.fetch.readers.lookup import holds
from tokmill.fetch.readers.parallel import CONTEXT, passage
from tokmill.fetch.readers.records import (
    Broken,
    Content,
    Locale,
    Note,
    Records,
    Row,
    UnreadableError,
    too_large,
    undecodable,
)
from tokmill.fetch.readers.settings import Reading
from tokmill.fetch.readers.streams import Opened

ORIGINAL = "en"  # the label of the msgid, in parallel text
BEFORE_HEADER = 10_000  # messages, at most; as a rule there is none

_BYTE_ORDERS = {b"\xde\x12\x04\x95": "<", b"\x95\x04\x12\xde": ">"}  # by how a .mo file starts
_TOKEN = re.compile(
    r"""(?P<space>\s++|\\\n)
    | "(?P<string>(?:[^"\\\n]++|\\.)*+)"
    | (?P<keyword>msgctxt|msgid_plural|msgid|msgstr(?:\s*+\[\s*+\d++\s*+\])?|domain)
    | (?P<obsolete>\#~(?=[ \t]*+["a-z]))
    | (?P<comment>\#[^\n]*+)
    | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_STARTS = ("msgctxt", "msgid", "domain")  # of an entry
_ESCAPES = re.compile(r"(?s)((?:\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2})++)|\\(.)")
_CHARSET = re.compile(rb"(?i)(?:^|[\r\n])[^#\r\n]*?charset=[ \t]*+([\w.:-]+)")  # in no comment
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True)) | {"\n": ""}  # a line may end in \


class Message(NamedTuple):
    line: int  # in a .mo file, its number
    context: str
    original: str
    forms: list[str]  # of the translation: one, or those of a plural
    is_plural: bool
    mark: str = ""  # FUZZY or OBSOLETE


def read_gettext(file: Opened, reading: Reading) -> Records:
    content = file.stream.read(reading.max_document_size + 1)
    if len(content) > reading.max_document_size:
        raise UnreadableError(too_large(reading, "").reason)
    order = _BYTE_ORDERS.get(content[:4])
    if order:
        _check_expansion(content, order, reading.max_document_size)
        named = _header(_compiled(content, order, "latin-1")).encode("latin-1")
        encoding = _charset(named) if reading.encoding == "utf-8" else reading.encoding
        messages = _compiled(content, order, encoding)
    else:
        messages = _written(content, _encoding(content, reading))
    first = list(islice(messages, BEFORE_HEADER))
    locale = locale_of(file.name, _header(first))
    yield 0, Locale(locale)
    wanted = reading.where.get("locale")
    is_wanted = not isinstance(wanted, list) or holds("locale", locale, wanted)
    if is_wanted and order and (count := _system_dependent(content, order)):
        yield 0, Note(f"{count:,} messages differ by system, and are left out; read the .po file")
    as_text = reading.model_copy(update={"use": "train"})
    for message in (each for each in chain(first, messages) if not _is_header(each)):
        if is_wanted:
            yield message.line, _content(message, locale, as_text, reading.use == "parallel")
        else:  # under the source's name, so that no label comes of it
            yield message.line, Row("", dropped=FILTERED)


def _is_header(message: Message) -> bool:
    return not (message.original or message.context)


def _header(messages: Iterable[Message]) -> str:
    return next(("".join(each.forms) for each in messages if _is_header(each)), "")


def locale_of(name: str, header: str) -> str:
    """By the folder, as gettext itself goes; else by the header; else by the file's name.

    >>> locale_of("a/zh_Hans/LC_MESSAGES/b.po", "Language: zh_CN"), locale_of("po/de.po", "")
    ('zh_Hans', 'de')
    """
    path = PurePosixPath(name)
    if path.parent.name == "LC_MESSAGES" and path.parent.parent.name:
        return path.parent.parent.name
    stated = re.search(r"(?m)^Language: *(\S+)", header)
    return stated[1] if stated else path.name.partition(".")[0]


def _content(message: Message, locale: str, reading: Reading, is_parallel: bool) -> Content:
    text = "\n".join(dict.fromkeys(filter(None, message.forms)))
    record = {"text": text, "msgid": message.original, "msgctxt": message.context, "locale": locale}
    found = from_record(record, reading)
    row = Row(found) if isinstance(found, str) else found
    if isinstance(row, Broken) or row.dropped:
        return row
    if reading.field != "msgid" and (message.mark or not text):
        return row._replace(dropped=message.mark or UNTRANSLATED)
    if not is_parallel:
        return row
    if message.is_plural:  # its forms do not correspond from one language to the next
        return row._replace(dropped=PLURAL)
    key = message.context + CONTEXT + message.original
    return row._replace(text=passage({locale: text, ORIGINAL: message.original}, key))


def _encoding(content: bytes, reading: Reading) -> str:
    """An editor may save a file as UTF-8, and leave the charset in its header as it was."""
    encoding = streams.encoding_of(content[: streams.HEAD], reading.encoding)
    if encoding != "utf-8" or (not content.isascii() and streams.is_utf8(content)):
        return encoding
    return _charset(content)


def _charset(header: bytes) -> str:
    if declared := _CHARSET.search(header):
        with suppress(ValueError):  # a template has the word CHARSET there
            name = Reading(encoding=declared[1].decode()).encoding
            return "utf-8" if name.startswith(("utf", "ascii", "punycode", "idna")) else name
    return "utf-8"


def _decoded(content: bytes, encoding: str, line: int = 1) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        reason = undecodable(Reading(encoding=encoding)).reason
        raise UnreadableError(reason, line + content.count(b"\n", 0, error.start)) from None


def _unescaped(text: str, encoding: str, line: int) -> str:
    def meaning(found: re.Match[str]) -> str:
        if found[2]:
            return _LETTERS.get(found[2], found[2])
        codes = (each[0] for each in re.finditer(r"\w+", found[1]))
        content = bytes(
            int(each[1:], 16) if each[0] == "x" else int(each, 8) % 256 for each in codes
        )
        return _decoded(content, "utf-8" if encoding.startswith("utf") else encoding, line)

    return _ESCAPES.sub(meaning, text) if "\\" in text else text


def _entries(text: str) -> Iterator[tuple[int, str, dict[str, list[str]]]]:
    """Each entry's first line, its mark, and its strings by keyword, wherever the lines break."""
    line, first, keyword = 1, 0, ""
    mark = coming = ""  # of this entry; and from the comments since its last string
    strings: dict[str, list[str]] = {}
    for token in _TOKEN.finditer(text.replace("\r\n", "\n").replace("\r", "\n")):
        kind, word = token.lastgroup, token[0]
        if kind == "string" and keyword:
            strings[keyword].append(token[kind])
            mark, coming = coming if len(strings) == 1 and coming else mark, ""
        elif kind == "obsolete":
            coming = OBSOLETE
        elif kind == "comment":
            coming = FUZZY if word.startswith("#,") and "fuzzy" in word else coming
        elif kind != "space":
            if keyword.startswith(("msgstr", "domain")) and word in _STARTS:
                if [*strings] != ["domain"]:
                    yield first, mark, strings
                mark, strings = "", {}
            if kind != "keyword" or word in strings:
                raise UnreadableError(
                    "this is no line of a gettext catalogue; "
                    "mend it, or list the file under exclude",
                    line,
                )
            first = first if strings else line
            strings[keyword := word] = []
        line += word.count("\n")
    if strings and [*strings] != ["domain"]:
        yield first, mark, strings


def _written(content: bytes, encoding: str) -> Iterator[Message]:
    for line, mark, parts in _entries(_decoded(content, encoding).removeprefix("\ufeff")):
        strings = {key: _unescaped("".join(each), encoding, line) for key, each in parts.items()}
        forms = [text for keyword, text in strings.items() if keyword.startswith("msgstr")]
        if not forms or "msgid" not in strings or not all(parts.values()):
            raise UnreadableError("a message needs a msgid and a msgstr; mend it", line)
        context, is_plural = strings.get("msgctxt", ""), "msgid_plural" in strings
        yield Message(line, context, strings["msgid"], forms, is_plural, mark)


def _system_dependent(content: bytes, order: str) -> int:
    """Revision 1 of the format keeps the messages that hold such as `<PRIu64>` apart."""
    if len(content) < 40 or not struct.unpack_from(f"{order}I", content, 4)[0] & 0xFFFF:
        return 0
    return int(struct.unpack_from(f"{order}I", content, 36)[0])


def _tables(content: bytes, order: str) -> NDArray[np.uint32]:
    """For the originals, and for the translations: each string's length and place."""
    with suppress(struct.error, ValueError):
        count, *starts = struct.unpack_from(f"{order}3I", content, 8)
        tables = np.stack([np.frombuffer(content, f"{order}u4", 2 * count, at) for at in starts])
        tables = tables.reshape(2, count, 2)
        if tables.sum(axis=2, dtype=np.int64).max(initial=0) <= len(content):
            return tables
    raise UnreadableError("not a whole .mo file; fetch it again")


def _check_expansion(content: bytes, order: str, limit: int) -> None:
    """Entries may share a string."""
    if (length := int(_tables(content, order)[..., 0].sum(dtype=np.int64))) > limit:
        raise UnreadableError(
            f"its messages add up to {size(length)}, and the limit is {size(limit)}; "
            "raise max_document_size, or list the file under exclude"
        )


def _compiled(content: bytes, order: str, encoding: str) -> Iterator[Message]:
    for number, places in enumerate(_tables(content, order).swapaxes(0, 1), 1):
        key, translation = (
            _decoded(content[at : at + length], encoding, number) for length, at in places.tolist()
        )
        context, _, key = key.rpartition(CONTEXT)
        original, is_plural, _ = key.partition("\0")
        yield Message(number, context, original, translation.split("\0"), bool(is_plural))
