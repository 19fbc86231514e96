"""How byte-level tokens are written in tokenizer.json."""

# Byte-level tokens spell each byte as a visible character: most as themselves, the rest from 256.
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_HIDDEN = sorted(set(range(256)) - set(_VISIBLE))
BYTE_SYMBOLS = "".join(chr(256 + _HIDDEN.index(b) if b in _HIDDEN else b) for b in range(256))
_SYMBOLS = frozenset(BYTE_SYMBOLS)
_TO_BYTES = {ord(symbol): byte for byte, symbol in enumerate(BYTE_SYMBOLS)}


def spell(content: bytes) -> str:
    """
    >>> spell(b" a")
    'Ġa'
    """
    return content.decode("latin-1").translate(BYTE_SYMBOLS)


def unspell(token: str) -> bytes:
    """As the library decodes: a token with any other character stands for its own text."""
    if _SYMBOLS.issuperset(token):
        return token.translate(_TO_BYTES).encode("latin-1")
    return token.encode()
