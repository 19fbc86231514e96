"""Say what is wrong with text that cannot be decoded, and which encoding it may have."""

import re

from tokmill.fetch.readers.records import Broken, Records, UnreadableError
from tokmill.fetch.readers.streams import HEAD, NOT_UTF8

# Of several that fit equally, the first is named.
LIKELY = (
    "cp1252", "cp1251", "gb18030", "cp932", "cp949", "big5", "euc_jp", "cp1250", "cp1253",
    "cp1254", "cp1255", "cp1256", "cp1257", "koi8_r", "cp866", "cp874", "mac_roman",
)  # fmt: skip
SAMPLE_BYTES = 20_000


def _is_utf8(line: bytes) -> bool:
    try:
        line.decode()
    except UnicodeDecodeError:
        return False
    return True


def likely_encoding(sample: bytes) -> str | None:
    """
    >>> likely_encoding("Съешь же ещё этих мягких французских булок".encode("cp1251"))
    'cp1251'
    """
    from charset_normalizer import from_bytes

    matches = list(from_bytes(sample, cp_isolation=list(LIKELY), preemptive_behaviour=False))
    if not matches:
        return None
    # Among Latin letters, a few accents cannot tell one code page from another.
    mostly_ascii = sum(byte > 127 for byte in sample) < len(sample) / 4
    best = [
        name
        for each in matches
        if each.chaos <= matches[0].chaos
        and (each.coherence >= matches[0].coherence - (0.1 if mostly_ascii else 0))
        for name in each.could_be_from_charset
    ]
    return min(
        best or [matches[0].encoding],
        key=lambda name: LIKELY.index(name) if name in LIKELY else len(LIKELY),
    )


def _reason(head: bytes, content: bytes, encoding: str) -> str:
    if encoding != "utf-8":
        return f"not valid {encoding}; mend it, or correct encoding"
    lines = [line for line in head.splitlines()[:-1] + content.splitlines() if not line.isascii()]
    odd = [line for line in lines if not _is_utf8(line)]
    if not odd:
        return NOT_UTF8
    if len(odd) < len(lines) / 2:
        return "not valid UTF-8, unlike the lines around it; mend it, or set encoding"
    guess = likely_encoding(b"\n".join(dict.fromkeys(odd))[:SAMPLE_BYTES])
    if not guess:
        return NOT_UTF8
    first = next(at for at, byte in enumerate(odd[0]) if byte > 127)
    shown = odd[0][max(0, first - 20) : first + 40].decode(guess, errors="ignore")
    return f"{NOT_UTF8}: {guess}, if this reads right: {shown!r}"


def misread(head: bytes, encoding: str) -> str | None:
    """A note, if a file that is read in an older encoding looks like UTF-8."""
    whole = head[: len(head) if len(head) < HEAD else head.rfind(b" ")]
    if encoding.startswith("utf") or whole.isascii() or not _is_utf8(whole):
        return None
    return f"it looks like UTF-8, but is read as {encoding}; give such files a source of their own"


def unmarked_utf16(head: bytes) -> str | None:
    """The encoding of UTF-16 with no byte order mark and few Latin letters, by its spaces."""
    for name in ("utf-16-le", "utf-16-be") if b"\0" in head else ():
        text = head.decode(name, errors="replace")
        if text.count(" ") + text.count("\n") > len(text) / 30 and not re.search(
            "[\0-\b\ufffd]", text[:-1]
        ):
            return name
    return None


def explained(records: Records, head: bytes, encoding: str) -> Records:
    """With a better reason than NOT_UTF8, worked out once. `encoding` is the file's own."""
    reason = ""
    try:
        for record, content in records:
            if isinstance(content, Broken) and content.reason == NOT_UTF8:
                raw = content.content if isinstance(content.content, bytes) else b""
                reason = reason or _reason(head, raw, encoding)
                shown = raw if encoding == "utf-8" else raw.decode(errors="surrogatepass")
                content = Broken(reason, shown, content.line)
            yield record, content
    except UnreadableError as error:
        if str(error) != NOT_UTF8:
            raise
        raise UnreadableError(_reason(head + b"\n", b"", encoding), error.line) from None
