"""Whether a page can be parsed in a time that grows with its size, and no faster.

The parser has no limits, and cannot be stopped. It takes quadratic time over deep nesting, many
attributes, many names and long lists of options; and it copies an unclosed `<b>` into every later
paragraph. So the tags are counted first.
"""

import re
from itertools import islice

from tokmill.core.phrases import size
from tokmill.fetch.readers.html_nesting import Nesting

MAX_DEPTH = 2048
MAX_NESTED = 500_000_000  # characters, each counted once for every element around it
MAX_NODES = 1_000_000  # tags and attributes
MAX_ATTRIBUTES = 1024  # of one element
MAX_NAMES = 10_000  # different ones, of tags and attributes
MAX_OPTIONS = 10_000  # of one `select`

_NAME = r"[^\s/>][^\s/>=]*+"
_VALUE = r"""(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+"""
_ATTRIBUTES = re.compile(f"({_NAME}){_VALUE}", re.ASCII)
_TAG = re.compile(
    rf"<(/?)([a-zA-Z][^\s/>]*+)((?:[\s/]*+{_NAME}{_VALUE})*+)([\s/]*+)>?"
    r"([^<]*+</\2>)?"  # its text and end tag, if that is all it holds
    r"|<!--(?:-?>|.*?(?:--!?>|\Z))|<[!?/][^>]*+",  # comments
    re.ASCII | re.DOTALL,
)
_INLINE = frozenset(("a", "b", "code", "em", "i", "span", "strong"))
_RAW_ENDS = {  # these hold text, whatever it looks like
    name: re.compile(rf"</{name}[\s/>]|\Z", re.ASCII | re.IGNORECASE)
    for name in ("script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")
}


def excess(html: str) -> str | None:
    """Which limit a page is over, if any.

    >>> excess("<li><p>a" * 5000), excess("<li><ul>a" * 5000)
    (None, 'is nested more than 2,048 deep')
    """
    too_many = f"comes to more than {MAX_NODES:,} tags and attributes"
    if html.count("<") > MAX_NODES:
        return too_many
    elements, names, of_page = Nesting(), set[str](), set[str]()
    stack, counted = elements.stack, {"": 0}  # the number of attributes, by their text
    at = nodes = nested = options = 0
    while nested <= MAX_NESTED and (tag := _TAG.search(html, at)):
        start, end = tag.span()
        if start > at:
            elements.text()
        depth = len(stack)
        is_end, name, attributes, slash, rest = tag.groups("")
        names.add(name := name.lower())
        if attributes not in counted or name in ("html", "body"):
            own = [each[1] for each in islice(_ATTRIBUTES.finditer(attributes), MAX_ATTRIBUTES + 1)]
            counted[attributes] = len(own)
            names.update(own)
            if name in ("html", "body"):  # their attributes add up
                of_page.update(own)
            if max(len(own), len(of_page)) > MAX_ATTRIBUTES:
                return f"has an element with more than {MAX_ATTRIBUTES:,} attributes"
        nodes += 1 + counted[attributes]
        if rest and name in _INLINE and not is_end and not elements.in_xml:
            nodes += 1  # most tags are of this kind, which leaves nothing open
            elements.text()
        else:
            end -= len(rest)
            if is_end:
                elements.end(name)
            elif name in _RAW_ENDS and not elements.in_xml:
                end = found.start() if (found := _RAW_ENDS[name].search(html, end)) else end
            elif name:
                elements.start(name, attributes, slash.endswith("/"))
                options = 0 if name == "select" else options + (name == "option")
        nested, at = nested + (end - at) * max(depth, len(stack)), end
        if len(stack) > MAX_DEPTH:
            return f"is nested more than {MAX_DEPTH:,} deep"
        if nodes + elements.copied > MAX_NODES:
            return too_many
        if len(names) > MAX_NAMES:
            return f"has more than {MAX_NAMES:,} different names of tags and attributes"
        if options > MAX_OPTIONS and elements.counts["select"]:
            return f"has a select with more than {MAX_OPTIONS:,} options"
    if nested + (len(html) - at) * len(stack) > MAX_NESTED:
        return f"is too deep for its size (size times depth is over {size(MAX_NESTED)})"
    return None
