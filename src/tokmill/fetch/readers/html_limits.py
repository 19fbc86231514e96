"""Whether a page can be parsed in a time that grows with its size, and no faster.

The parser has no limits, and cannot be stopped. It takes quadratic time over deep nesting, many
attributes, many names and long lists of options; and it copies an unclosed `<b>` into every later
paragraph. The main text is indented by each list around it. So the tags are counted first.
"""

import re
from collections import Counter
from itertools import islice

from tokmill.core.phrases import size
from tokmill.fetch.readers.html_nesting import FORMATTING, MOST_COPIES, Nesting, weight

MAX_DEPTH = 2048
MAX_NESTED = 500_000_000  # characters, each counted once for every element around it
MAX_NODES = 1_000_000  # tags and attributes
MAX_ATTRIBUTES = 1024  # of one element
MAX_NAMES = 10_000  # different ones, of tags and attributes
MAX_OPTIONS = 10_000  # of one `select`
MAX_INDENTS = 10_000_000  # pieces of text, each counted once for every list around it

_NAME = r"[^\s/>][^\s/>=]*+"
_VALUE = r"""(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+"""
_ALL = rf"(?:[\s/]*+{_NAME}{_VALUE})*+"
_USUAL = r'(?: [a-z-]++="[^"]*+")*+'  # a quicker pattern for most of those
_ATTRIBUTES = re.compile(f"({_NAME}){_VALUE}", re.ASCII)
_TAG = re.compile(
    rf"<(/?)([a-zA-Z][^\s/>]*+)({_ALL})([\s/]*+)>?"
    r"([^<]*+</\2>)?"  # its text and end tag, if that is all it holds
    r"|<!--(?:-?>|.*?(?:--!?>|\Z))|<[!?/][^>]*+",  # comments
    re.ASCII | re.DOTALL,
)
_INLINE = frozenset(("a", "b", "code", "em", "i", "span", "strong"))
_LEVELS = 3  # of inline elements within one that `_ANY_TAG` finds closed


def _content(levels: int) -> str:
    """A pattern for text and closed inline elements."""
    if not levels:
        return "[^<]*+"
    start = rf"<(?P<n{levels}>{'|'.join(sorted(_INLINE))}){_USUAL}>"
    return rf"[^<]*+(?:{start}{_content(levels - 1)}</(?P=n{levels})>[^<]*+){{0,500}}"


_ANY_TAG = re.compile(  # but the commonest end tags, which have under 1,000 names
    rf"<(?!/(?:[a-z]\w?|span|code|div)>)(?=(/?[a-zA-Z][^\s/>]*+)({_USUAL}(?=>)|{_ALL})"
    rf"(?:>{_content(_LEVELS)}</\1(?P<closed>>))?)",
    re.ASCII,
)
_FILLED = re.compile(r"\s|<li[\s>]", re.ASCII | re.IGNORECASE)  # how a list starts, as a rule
_RAW_ENDS = {  # these hold text, whatever it looks like
    name: re.compile(rf"</{name}[\s/>]|\Z", re.ASCII | re.IGNORECASE)
    for name in ("script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")
}


def _is_far_below(html: str) -> bool:
    """Whether a page is within every limit however its tags nest, as most are.

    Whatever looks like a tag counts here, even in a script, a comment or another tag.
    """
    marks, overlaps, tags = html.count("<"), 0, Counter[tuple[str, ...]]()
    if marks > MAX_NODES // 20:  # it would hardly pass
        return False
    for tag in _ANY_TAG.finditer(html):
        tags[found := tag.group(1, 2, "closed")] += 1
        if ("<" in found[0] or "<" in found[1]) and (overlaps := overlaps + 1) > 20:
            return False  # each may read the page again
    starts, nodes, names, depth = Counter[str](), 2 * marks, 1000, _LEVELS + 1
    of_page = widest = heaviest = heaviest_open = unclosed = 0
    for (name, attributes, closed), count in tags.items():
        name, own = name.lower(), len(_ATTRIBUTES.findall(attributes))
        starts[name] += count
        nodes, names, widest = nodes + own * count, names + own, max(widest, own)
        if name.lstrip("/") in ("html", "body"):
            of_page += own
        if not closed and name[0] != "/" and name not in ("br", "hr", "img"):
            depth += count
        if name in FORMATTING:
            heaviest = max(heaviest, each := weight(attributes))
            if not closed:
                unclosed, heaviest_open = unclosed + count * each, max(heaviest_open, each)
    # Any tag may cause copies of an unclosed element; only an `a` within it, of a closed one.
    copied = marks * (unclosed + MOST_COPIES * heaviest_open) + starts["a"] * _LEVELS * heaviest
    return (
        depth <= MAX_DEPTH
        and depth * len(html) <= MAX_NESTED
        and nodes + copied <= MAX_NODES
        and max(widest, of_page) <= MAX_ATTRIBUTES
        and names + len(starts) <= MAX_NAMES
        and starts["option"] <= MAX_OPTIONS
        and 2 * (starts["ol"] + starts["ul"]) * marks <= MAX_INDENTS
    )


def excess(html: str) -> str | None:
    """Which limit a page is over, if any.

    >>> excess("<li><p>a" * 5000), excess("<li><ul>a" * 5000)
    (None, 'is nested more than 2,048 deep')
    """
    too_many = f"comes to more than {MAX_NODES:,} tags and attributes"
    if html.count("<") > MAX_NODES:
        return too_many
    if _is_far_below(html):
        return None
    elements, names, of_page = Nesting(), set[str](), set[str]()
    stack, counted = elements.stack, {"": 0}  # the number of attributes, by their text
    counts = elements.counts
    at = nodes = nested = options = indents = unended = 0
    while nested <= MAX_NESTED and (tag := _TAG.search(html, at)):
        start, end = tag.span()
        if start > at:
            elements.text()
        depth = len(stack)
        is_end, name, attributes, slash, rest = tag.groups("")
        names.add(name := name.lower())
        lists = unended + counts.get("ol", 0) + counts.get("ul", 0)
        if lists and (rest or html[at:start].strip()):
            indents += lists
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
                # Resiliparse misses the end of an empty list, and indents all that follows.
                unended += name in ("ol", "ul") and not _FILLED.match(html, end)
                options = 0 if name == "select" else options + (name == "option")
        nested, at = nested + (end - at) * max(depth, len(stack)), end
        if len(stack) > MAX_DEPTH:
            return f"is nested more than {MAX_DEPTH:,} deep"
        if nodes + elements.copied > MAX_NODES:
            return too_many
        if len(names) > MAX_NAMES:
            return f"has more than {MAX_NAMES:,} different names of tags and attributes"
        if indents > MAX_INDENTS:
            return f"has its text indented by lists more than {MAX_INDENTS:,} times"
        if options > MAX_OPTIONS and counts["select"]:
            return f"has a select with more than {MAX_OPTIONS:,} options"
    if nested + (len(html) - at) * len(stack) > MAX_NESTED:
        return f"is too deep for its size (size times depth is over {size(MAX_NESTED)})"
    return None
