"""Whether a page can be parsed in a time that grows with its size, and no faster.

The parser has no limits, and cannot be stopped. It takes quadratic time over deep nesting, many
attributes, many names and long lists of options; and it copies an unclosed `<b>` into every later
paragraph. So the tags are counted first. That follows HTML's rules for what closes an element only
as far as real pages need it: otherwise an element counts as open.
"""

import re
from collections import Counter
from itertools import islice

from tokmill.core.phrases import size

MAX_DEPTH = 2048
MAX_NESTED = 1_000_000_000  # characters, each counted once for every element around it
MAX_NODES = 2_000_000  # tags and attributes
MAX_ATTRIBUTES = 1024  # of one element
MAX_NAMES = 10_000  # different ones, of tags and attributes
MAX_OPTIONS = 10_000  # of one `select`
NODE_SIZE = 100  # so many characters of a copied tag count as one more node

_NAME = r"[^\s/>][^\s/>=]*+"
_VALUE = r"""(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+"""
_ATTRIBUTES = re.compile(f"({_NAME}){_VALUE}", re.ASCII)
_TAG = re.compile(
    rf"<(/?)([a-zA-Z][^\s/>]*+)((?:[\s/]*+{_NAME}{_VALUE})*+)([\s/]*+)>?"
    r"|<!--(?:-?>|.*?(?:--!?>|\Z))|<[!?/][^>]*+",  # comments
    re.ASCII | re.DOTALL,
)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_RAW_ENDS = {
    name: re.compile(rf"</{name}[\s/>]|\Z", re.ASCII | re.IGNORECASE)
    for name in _names("script style textarea title xmp iframe noembed noframes")
}
_VOID = _names(
    "area base basefont bgsound br col embed frame hr image img input keygen link meta param "
    "source track wbr html head body"
)
_FORMATTING = _names("a b big code em font i nobr s small strike strong tt u")
_TABLE_PARTS = _names("caption colgroup tbody td tfoot th thead tr")
_CELLS = _names("applet caption marquee object td template th")
_SCOPES = _CELLS | _names("table select foreignobject desc title mi mo mn ms mtext annotation-xml")
_BLOCKS = _names(
    "address article aside blockquote center dd details dir div dl dt fieldset figcaption figure "
    "footer form h1 header hgroup li listing main menu nav ol p pre search section summary ul"
)
_SPECIAL = _SCOPES | _BLOCKS | _TABLE_PARTS | _names("button noscript")
_NEVER_XML = _SPECIAL | _FORMATTING | _names("ruby span sub sup var")  # so `<p/>` stays open
_TABLE, _TEMPLATE = _names("table"), _names("template")
_AROUND_ITEMS = _SPECIAL - _names("address div p")
# What an end tag cannot close; for any other tag, that is _SPECIAL.
_BARRIERS = (
    dict.fromkeys(_BLOCKS | _names("button select applet marquee object"), _SCOPES)
    | dict.fromkeys(_TABLE_PARTS | {"table"}, _TABLE | _TEMPLATE)
    | {"p": _SCOPES | {"button"}, "li": _SCOPES | {"ol", "ul"}, "template": _names("")}
    | {"form": _SPECIAL - {"p"}}
)
_SAME = dict.fromkeys(("h2", "h3", "h4", "h5", "h6"), "h1")  # any heading's end tag ends any other
_SIBLINGS = {  # the elements that a start tag closes, if they are the innermost
    **dict.fromkeys(("rb", "rp", "rt"), ("rb", "rp", "rt")),
    **{"h1": ("h1",), "option": ("option",), "optgroup": ("option", "optgroup")},
}


class _Open:
    """The elements that are open at some point of a page."""

    def __init__(self) -> None:
        self.stack: list[str] = []
        self.counts = Counter[str]()
        # For the page and each open cell: the formatting tags that no end tag has closed.
        self.unclosed: list[list[tuple[str, str]]] = [[]]
        self.copied = 0  # nodes that the parser makes of those

    def find(self, name: str, barriers: frozenset[str]) -> int | None:
        for at in range(len(self.stack) - 1, -1, -1) if self.counts[name] else ():
            if self.stack[at] == name:
                return at
            if self.stack[at] in barriers:
                break
        return None

    def cut(self, depth: int | None) -> None:
        while depth is not None and len(self.stack) > depth:
            self.counts[name := self.stack.pop()] -= 1
            if name in _CELLS:
                self.unclosed.pop()

    def close(self, name: str, barriers: frozenset[str]) -> None:
        if (at := self.find(name, barriers)) is not None:
            self.cut(at)
            self.copy()

    def copy(self) -> None:
        for _, attributes in self.unclosed[-1]:
            self.copied += 1 + len(attributes.split()) + len(attributes) // NODE_SIZE

    def end(self, name: str) -> None:
        if name not in _FORMATTING:
            self.close(name, _BARRIERS.get(name, _SPECIAL))
            return
        unclosed = self.unclosed[-1]
        for at in range(len(unclosed) - 1, -1, -1):
            if unclosed[at][0] == name:
                del unclosed[at]
                break
        if (found := self.find(name, _SCOPES)) is not None:  # what it holds may stay open
            self.counts[self.stack.pop(found)] -= 1
            if found < len(self.stack):
                self.copy()

    def start(self, name: str, attributes: str) -> None:
        if name in _TABLE_PARTS:
            if (table := self.find("table", _TEMPLATE)) is None:
                return
            row = self.find("tr", _TABLE) if name in ("td", "th") else None
            self.cut((table if row is None else row) + 1)
            self.copy()
        elif name in _BLOCKS:
            for item in {"li": ("li",), "dd": ("dd", "dt"), "dt": ("dd", "dt")}.get(name, ()):
                self.close(item, _AROUND_ITEMS)
            self.close("p", _BARRIERS["p"])
            if name == "form" and self.counts[name]:
                return
        elif name in ("a", "nobr", "button"):
            self.end(name)
        while name in _SIBLINGS and self.stack and self.stack[-1] in _SIBLINGS[name]:
            self.cut(len(self.stack) - 1)
        self.stack.append(name)
        self.counts[name] += 1
        if name in _CELLS:
            self.unclosed.append([])
        elif name in _FORMATTING and self.unclosed[-1].count((name, attributes)) < 3:
            self.unclosed[-1].append((name, attributes))  # the parser keeps three alike


def excess(html: str) -> str | None:
    """Which limit a page is over, if any.

    >>> excess("<li><p>a" * 5000), excess("<li><ul>a" * 5000)
    (None, 'is nested more than 2,048 deep')
    """
    elements, names, of_page = _Open(), set[str](), set[str]()
    at = nodes = nested = options = depth = 0
    while tag := _TAG.search(html, at):
        nested += (tag.end() - at) * depth
        at, (is_end, name, attributes, slash) = tag.end(), tag.groups("")
        name = _SAME.get(name := name.lower(), name)
        names.add(name)
        nodes += 1
        if attributes:
            own = [each[1] for each in islice(_ATTRIBUTES.finditer(attributes), MAX_ATTRIBUTES + 1)]
            names.update(own)
            nodes += len(own)
            if name in ("html", "body"):  # their attributes add up
                of_page.update(own)
            if max(len(own), len(of_page)) > MAX_ATTRIBUTES:
                return f"has an element with more than {MAX_ATTRIBUTES:,} attributes"
        is_xml = elements.counts["svg"] or elements.counts["math"] or name in ("svg", "math")
        if is_end:
            elements.end(name)
        elif name in _RAW_ENDS and not is_xml:
            at = end.start() if (end := _RAW_ENDS[name].search(html, at)) else at
        elif name and name not in _VOID:
            if not (is_xml and slash.endswith("/") and name not in _NEVER_XML):
                elements.start(name, attributes)
            options = 0 if name == "select" else options + (name == "option")
        depth = max(len(elements.stack), len(elements.unclosed[-1]))
        if depth > MAX_DEPTH:
            return f"is nested more than {MAX_DEPTH:,} deep"
        if nodes + elements.copied > MAX_NODES:
            return f"comes to more than {MAX_NODES:,} tags and attributes"
        if len(names) > MAX_NAMES:
            return f"has more than {MAX_NAMES:,} different names of tags and attributes"
        if options > MAX_OPTIONS and elements.counts["select"]:
            return f"has a select with more than {MAX_OPTIONS:,} options"
        if nested > MAX_NESTED:
            break
    if nested + (len(html) - at) * depth > MAX_NESTED:
        return f"is too deep for its size (size times depth is over {size(MAX_NESTED)})"
    return None
