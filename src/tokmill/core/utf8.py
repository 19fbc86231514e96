"""Read UTF-8 in a kernel."""

from tokmill.core.arrays import Array
from tokmill.core.kernel import at, helper


@helper
def character(data: Array, index: int) -> tuple[int, int]:
    """The code point at an index, and the index of the next."""
    lead = at(data, index)
    if lead < 0x80:
        return lead, index + 1
    point = at(data, index + 1) & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | point, index + 2
    point = point << 6 | at(data, index + 2) & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | point, index + 3
    return (lead & 0x07) << 18 | point << 6 | at(data, index + 3) & 0x3F, index + 4
