"""Which elements are open at each point of a page, without building its tree.

This follows HTML's rules for what closes an element as far as real pages need them. Where it
does not, the element stays open, so that a page seems deeper than it is.
"""

from collections import Counter
from dataclasses import dataclass

NODE_SIZE = 100  # so many characters of a copied tag count as one more node
MOST_COPIES = 8  # that one tag causes of one element


def weight(attributes: str) -> int:
    """The nodes that one copy of an element counts as."""
    return 1 + len(attributes.split()) + len(attributes) // NODE_SIZE


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VOID = _names(
    "area base basefont bgsound br col embed frame hr image img input keygen link meta param "
    "source track wbr html head body"
)
FORMATTING = _names("a b big code em font i nobr s small strike strong tt u")
_TABLE, _TEMPLATE = _names("table"), _names("template")
_TABLE_PARTS = _names("caption colgroup tbody td tfoot th thead tr")
_CELLS = _names("applet caption marquee object td template th")
_HOLD_HTML = {"svg": _names("foreignobject desc title"), "math": _names("mi mo mn ms mtext")}
_END_XML = FORMATTING - {"a", "font"} | _names(
    "blockquote body br center dd div dl dt embed h1 head hr img li listing menu meta ol p pre "
    "ruby span sub sup table ul var"
)
_SCOPES = _CELLS.union(*_HOLD_HTML.values(), _names("table select annotation-xml"))
_BLOCKS = _names(
    "address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption "
    "figure footer form h1 header hgroup hr li listing main menu nav ol p pre search section "
    "summary ul"
)
_SPECIAL = _SCOPES | _BLOCKS | _TABLE_PARTS | _names("button noscript")
_AROUND_ITEMS = _SPECIAL - _names("address div p")
_ITEMS = {"li": ("li",), "dd": ("dd", "dt"), "dt": ("dd", "dt")}  # those that each one closes
_BARRIERS = (  # what an end tag does not reach past; for any other, that is _SPECIAL
    dict.fromkeys(_BLOCKS | _names("button select applet marquee object"), _SCOPES)
    | dict.fromkeys(_TABLE_PARTS | _TABLE, _TABLE | _TEMPLATE)
    | {"p": _SCOPES | {"button"}, "li": _SCOPES | {"ol", "ul"}, "template": _names("")}
    | {"form": _SPECIAL - {"p"}}
)
_SAME = dict.fromkeys(("h2", "h3", "h4", "h5", "h6"), "h1")  # any heading's end tag ends any other
_SIBLINGS = {  # within some element, if any: those that a tag closes when they are the innermost
    **dict.fromkeys(("rb", "rp", "rt"), ("ruby", ("rb", "rp", "rt"))),
    "h1": ("", ("h1",)),
    "option": ("", ("option",)),
    "optgroup": ("select", ("option", "optgroup")),
}


@dataclass(slots=True, eq=False)
class _Element:
    name: str
    attributes: str = ""
    xml: str = ""  # svg or math, if it is part of such a picture or formula
    is_open: bool = True


class Nesting:
    """Give it each tag, and tell it of each text."""

    def __init__(self) -> None:
        self.stack: list[_Element] = []
        self.counts = Counter[str]()
        # For the page and each open cell: the formatting elements that no end tag has closed.
        self.unclosed: list[list[_Element]] = [[]]
        self.copied = 0  # nodes that the parser makes of those
        self.in_form = False

    @property
    def in_xml(self) -> bool:
        xml = self.stack[-1].xml if self.stack else ""
        return bool(xml) and self.stack[-1].name not in _HOLD_HTML[xml]

    def text(self) -> None:
        """The `b` of `<p><b>one<p>two` is opened again in the second paragraph."""
        unclosed = self.unclosed[-1]
        if not unclosed or unclosed[-1].is_open:
            return
        at = len(unclosed)
        while at and not unclosed[at - 1].is_open:
            at -= 1
        for element in unclosed[at:]:
            self._push(element)
            self._copy(element)

    def start(self, name: str, attributes: str, is_empty: bool) -> None:
        """`is_empty` says that the tag ends in a slash."""
        name = _SAME.get(name, name)
        while name in _END_XML and self.in_xml:
            self._cut(len(self.stack) - 1)
        if self.in_xml or name in ("svg", "math"):
            self.text()
            if not is_empty:
                self._push(_Element(name, xml=self.stack[-1].xml if self.in_xml else name))
        elif self._make_room(name) and name not in _VOID:
            self._push(element := _Element(name, attributes))
            if name in _CELLS:
                self.unclosed.append([])
            elif name in FORMATTING:
                unclosed = self.unclosed[-1]
                alike = [e for e in unclosed if e.name == name and e.attributes == attributes]
                if len(alike) == 3:  # the parser keeps no more
                    unclosed.remove(alike[0])
                unclosed.append(element)

    def end(self, name: str) -> None:
        name = _SAME.get(name, name)
        self.in_form &= name != "form"
        stack, unclosed = self.stack, self.unclosed[-1]
        if stack and stack[-1].name == name:  # as most are
            if name in FORMATTING and stack[-1] in unclosed:
                unclosed.remove(stack[-1])
            self._cut(len(stack) - 1)
        elif name in FORMATTING:
            self._end_formatting(name)
        else:
            self._cut(self._find(name, _BARRIERS.get(name, _SPECIAL)))

    def _make_room(self, name: str) -> bool:
        """Close what a start tag closes. False if the parser passes over the tag."""
        if name in _TABLE_PARTS:
            if (table := self._find("table", _TEMPLATE)) is None:
                return False
            row = self._find("tr", _TABLE) if name in ("td", "th") else None
            self._cut((table if row is None else row) + 1)
        elif name == "table":
            self._cut(self._find(name, _CELLS))
        elif name in _BLOCKS:
            if name == "form" and self.in_form and not self.counts["template"]:
                return False
            self.in_form |= name == "form"
            for item in _ITEMS.get(name, ()):
                self._cut(self._find(item, _AROUND_ITEMS))
            if self.counts.get("p"):
                self.end("p")
        elif name in ("a", "nobr", "button") and (self.counts.get(name) or self.unclosed[-1]):
            self.end(name)
        around, siblings = _SIBLINGS.get(name, ("", ()))
        if not around or self._find(around, _SCOPES) is not None:
            for sibling in siblings:
                if self.stack and self.stack[-1].name == sibling:
                    self._cut(len(self.stack) - 1)
        if name not in _BLOCKS and name not in _TABLE_PARTS and name != "table":
            self.text()
        return True

    def _end_formatting(self, name: str) -> None:
        unclosed = self.unclosed[-1]
        element = next((each for each in reversed(unclosed) if each.name == name), None)
        if element and not element.is_open:
            unclosed.remove(element)
        elif (at := self._find(name, _SCOPES if element else _SPECIAL)) is not None:
            if element:
                unclosed.remove(element)
            blocks = [n for n in range(at, len(self.stack)) if self.stack[n].name in _SPECIAL]
            if not blocks:
                self._cut(at)
            elif len(blocks) < MOST_COPIES:  # they stay open, each with a copy of it inside
                self._cut(blocks[-1] + 1)
                self.counts[name] -= 1
                self._copy(self.stack.pop(at), len(blocks))

    def _find(self, name: str, barriers: frozenset[str]) -> int | None:
        for at in range(len(self.stack) - 1, -1, -1) if self.counts.get(name) else ():
            if self.stack[at].name == name:
                return at
            if self.stack[at].name in barriers:
                break
        return None

    def _push(self, element: _Element) -> None:
        element.is_open = True
        self.stack.append(element)
        self.counts[element.name] += 1

    def _cut(self, depth: int | None) -> None:
        while depth is not None and len(self.stack) > depth:
            element = self.stack.pop()
            element.is_open = False
            self.counts[element.name] -= 1
            if element.name in _CELLS and not element.xml:
                self.unclosed.pop()

    def _copy(self, element: _Element, times: int = 1) -> None:
        self.copied += times * weight(element.attributes)
