"""gettext's translation catalogues, as `.po` text or compiled to `.mo`.

Each message is a record with the fields `text` (the translation), `msgid`, `msgctxt` and `locale`.
"""

import codecs
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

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

_BYTE_ORDERS = {b"\xde\x12\x04\x95": "<", b"\x95\x04\x12\xde": ">"}  # by how a .mo file starts
_LINE = re.compile(r'(msgctxt|msgid_plural|msgid|msgstr(?: ?\[\d+\])?)?\s*"((?:[^"\\]++|\\.)*+)"')
_ESCAPES = re.compile(r"((?:\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2})+)|\\(.)")
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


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
    encoding = _encoding(content, reading)
    order = _BYTE_ORDERS.get(content[:4])
    messages = list(_compiled(content, order, encoding) if order else _written(content, encoding))
    header = next(("".join(each.forms) for each in messages if _is_header(each)), "")
    locale = locale_of(file.name, header)
    yield 0, Locale(locale)
    wanted = reading.where.get("locale")
    is_wanted = not isinstance(wanted, list) or holds("locale", locale, wanted)
    if is_wanted and order and (count := _system_dependent(content, order)):
        yield 0, Note(f"{count:,} messages differ by system, and are left out; read the .po file")
    as_text = reading.model_copy(update={"use": "train"})
    for message in (each for each in messages if not _is_header(each)):
        if is_wanted:
            yield message.line, _content(message, locale, as_text, reading.use == "parallel")
        else:  # under the source's name, so that no label comes of it
            yield message.line, Row("", dropped=FILTERED)


def _is_header(message: Message) -> bool:
    return not (message.original or message.context)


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
    declared = re.search(rb"charset=([\w-]+)", content)
    if encoding != "utf-8" or not declared:
        return encoding
    if content[:4] not in _BYTE_ORDERS and streams.is_utf8(content):
        return encoding
    with suppress(LookupError):  # a template has the word CHARSET there
        return codecs.lookup(declared[1].decode()).name
    return encoding


def _decoded(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        reason = undecodable(Reading(encoding=encoding)).reason
        raise UnreadableError(reason, 1 + content.count(b"\n", 0, error.start)) from None


def _unescaped(text: str, encoding: str) -> str:
    def meaning(found: re.Match[str]) -> str:
        if found[2]:
            return _LETTERS.get(found[2], found[2])
        codes = found[1].split("\\")[1:]
        content = bytes(
            int(each[1:], 16) if each[0] == "x" else int(each, 8) % 256 for each in codes
        )
        return _decoded(content, "utf-8" if encoding.startswith("utf") else encoding)

    return _ESCAPES.sub(meaning, text) if "\\" in text else text


def _entries(text: str) -> Iterator[tuple[int, str, dict[str, str]]]:
    """Each entry's first line, its mark, and its strings by keyword."""
    first, mark, keyword = 0, "", ""
    strings: dict[str, str] = {}
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        line = line.strip()
        is_obsolete = line.startswith("#~") and line[2:].strip()[:1] not in ("", "|")
        line = line[2:].strip() if is_obsolete else line
        if keyword.startswith("msgstr") and line.startswith(("#", "msgid", "msgctxt")):
            yield first, mark, strings
            mark, keyword, strings = "", "", {}
        if is_obsolete:
            mark = OBSOLETE
        elif line.startswith("#,") and "fuzzy" in line:
            mark = FUZZY
        if not line or line.startswith("#"):
            continue
        found = _LINE.fullmatch(line)
        keyword = found[1] or keyword if found else ""  # a line with none goes on with the last
        if not found or not keyword or found[1] in strings:
            raise UnreadableError(
                "this is no line of a gettext catalogue; mend it, or list the file under exclude",
                number,
            )
        first = first if strings else number
        strings[keyword] = strings.get(keyword, "") + found[2]
    if strings:
        yield first, mark, strings


def _written(content: bytes, encoding: str) -> Iterator[Message]:
    for line, mark, escaped in _entries(_decoded(content, encoding).removeprefix("\ufeff")):
        strings = {keyword: _unescaped(text, encoding) for keyword, text in escaped.items()}
        forms = [text for keyword, text in strings.items() if keyword.startswith("msgstr")]
        if not forms or "msgid" not in strings:
            raise UnreadableError("a message needs a msgid and a msgstr; mend it", line)
        context, is_plural = strings.get("msgctxt", ""), "msgid_plural" in strings
        yield Message(line, context, strings["msgid"], forms, is_plural, mark)


def _system_dependent(content: bytes, order: str) -> int:
    """Revision 1 of the format keeps the messages that hold such as `<PRIu64>` apart."""
    if len(content) < 40 or not struct.unpack_from(f"{order}I", content, 4)[0] & 0xFFFF:
        return 0
    return int(struct.unpack_from(f"{order}I", content, 36)[0])


def _compiled(content: bytes, order: str, encoding: str) -> Iterator[Message]:
    """Two tables, of originals and of translations, have each string's length and place."""

    def string(table: int, index: int) -> str:
        length, start = struct.unpack_from(f"{order}2I", content, table + 8 * index)
        return _decoded(struct.unpack_from(f"{length}s", content, start)[0], encoding)

    try:
        count, originals, translations = struct.unpack_from(f"{order}3I", content, 8)
        for index in range(count):
            context, _, key = string(originals, index).rpartition(CONTEXT)
            original, *plural = key.split("\0")
            forms = string(translations, index).split("\0")
            yield Message(index + 1, context, original, forms, bool(plural))
    except struct.error:
        raise UnreadableError("not a whole .mo file; fetch it again") from None
