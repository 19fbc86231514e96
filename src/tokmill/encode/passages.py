"""Short texts that show a tokenizer's habits, and how it cuts any text."""

from typing import Any, NamedTuple

PASSAGES = {
    "Prose": "The miller's daughter didn't wait for morning: she weighed every sack twice, "
    "then wrote the totals in her father's ledger.",
    "Code": "def mean(values):\n    if not values:\n        return None\n"
    "    return sum(values) / len(values)  # </script> & more\n",
    "Numbers": "On 2031-04-17, 1234567 grains weighed 45.678 kg, or $1,299.00 at 3.5%.",
    "Scripts": "Мельница стоит у реки. Ο μύλος είναι παλιός. 水车在河边转动。"
    "風車が回っている。 물레방아가 돈다. चक्की नदी के पास है। กังหันหมุนช้า الطاحونة قرب النهر 🌾",
}


class Piece(NamedTuple):
    text: str
    ids: list[int]  # none for text that is dropped; several where tokens share a character


def pieces(tokenizer: Any, text: str) -> list[Piece]:
    """A text cut as a `tokenizers.Tokenizer` cuts it. The pieces join back into the text."""
    encoding = tokenizer.encode(text, add_special_tokens=False)
    found: list[Piece] = []
    done = 0
    for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
        if found and (start < done or end <= done):
            found[-1] = Piece(found[-1].text + text[done:end], [*found[-1].ids, token])
        else:
            if start > done:
                found.append(Piece(text[done:start], []))
            found.append(Piece(text[start:end], [token]))
        done = max(done, end)
    if done < len(text):
        found.append(Piece(text[done:], []))
    return found
