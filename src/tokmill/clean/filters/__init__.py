"""The filters of clean: one file each, and one row in the table below.

The table is all that the rest of tokmill knows of them. It gives `clean` its settings, the
manifest its reasons, and the order in which they are asked. The first to object names the reason.
"""

from tokmill.clean.filters import language, length, letters, regex

FILTERS = (
    length.FILTER,
    regex.FILTER,
    letters.FILTER,
    language.FILTER,
)
