"""Reads an accessibility snapshot, in Playwright's or Chrome DevTools' style, into elements."""

import json
import re
from dataclasses import dataclass, field

from sandbox.reader.formats.line_scan import SAMPLE_CHARACTERS, LinePattern

_QUOTED = r'"(?P<name>[^"\\\n]*+(?>\\.[^"\\\n]*+)*+)"'
PLAYWRIGHT = LinePattern(
    rf"(?P<indent> *+)- '?(?P<role>/?[a-z]++)(?: {_QUOTED})?(?P<states>(?> \[[^\]\n]*+\])*+)'?"
    r"(?::(?: (?P<value>.*))?)?$"
)
# Its quotes are not escaped, and what they hold may run over lines, so an element ends at the next.
DEVTOOLS = LinePattern(
    r"(?P<indent> *+)uid=(?P<ref>\S++) (?=[\w\"])(?P<role>[\w-]*+)"
    r'(?P<rest>(?>[^"\n]*+"[^"\n]*+")*+[^"\n]*+(?:".*+(?:\n(?! *+uid=|## ).*+){0,500})?)'
)
_DEVTOOLS_NAME = re.compile(r' ?"(.*?)"(?= [a-zA-Z]++(?:[= ]|$)|\s*+$)', re.S)
TEXT = "StaticText"
INLINE = frozenset(
    {"code", "deletion", "emphasis", "generic", "insertion", "mark", TEXT, "strong"}
    | {"subscript", "superscript"}
)
CONTROLS = frozenset(
    {"button", "checkbox", "combobox", "link", "listbox", "menuitem", "menuitemcheckbox"}
    | {"menuitemradio", "option", "radio", "searchbox", "slider", "spinbutton", "switch", "tab"}
    | {"textbox", "treeitem"}
)


@dataclass(slots=True, eq=False)
class Element:
    """A node of the accessibility tree."""

    start: int
    end: int
    role: str
    parent: "Element | None"
    ref: str | None = None
    mark: str = ""
    """The ref as the page writes it."""
    name: str = ""
    states: str = ""
    url: str | None = None
    pointer: bool = False
    clickable: bool = False
    content: "list[str | Element]" = field(default_factory=list)
    """Its own pieces of text and its children, in order."""
    index: int = 0
    size: int = 1
    """It and its descendants are the elements from `index` to `index + size`."""

    @property
    def is_control(self) -> bool:
        return self.role in CONTROLS or self.clickable

    @property
    def takes_input(self) -> bool:
        return self.role in ("textbox", "searchbox", "combobox", "listbox", "spinbutton")

    @property
    def children(self) -> "list[Element]":
        return [part for part in self.content if isinstance(part, Element)]

    @property
    def own_text(self) -> str:
        return " ".join(part for part in self.content if isinstance(part, str))


def read_elements(text: str) -> tuple[list[Element], list[tuple[int, int]]]:
    """The elements, and the spans of all the lines that went into them."""
    style = DEVTOOLS if DEVTOOLS.first(text[:SAMPLE_CHARACTERS]) else PLAYWRIGHT
    elements: list[Element] = []
    taken = []
    above: list[tuple[int, Element]] = []
    for found in style.scan(text):
        depth, role = len(found["indent"]), found["role"] or TEXT
        while above and above[-1][0] >= depth:
            above.pop()
        parent = above[-1][1] if above else None
        taken.append((found.start(), found.end() - 1))
        if style is DEVTOOLS and not (found["role"] or found["rest"].strip('" \n\xa0')):
            continue
        if parent and role == "/url":
            parent.url = _scalar(found["value"] or "")
        elif parent and (role == "text" or role.startswith("/")):
            parent.content.append(_scalar(found["value"] or ""))
        else:
            element = Element(*taken[-1], role, parent, index=len(elements))
            (_fill_devtools if style is DEVTOOLS else _fill_playwright)(element, found)
            if parent:
                parent.content.append(element)
            elements.append(element)
            above.append((depth, element))
    for element in reversed(elements):
        if element.parent:
            element.parent.size += element.size
        if element.role == "deletion":
            _strike_out(element)
    return elements, taken


def _strike_out(element: Element) -> None:
    """Marks its text as Markdown does, or an old price would read as the current one."""
    element.content = [f"~~{part}~~" if isinstance(part, str) else part for part in element.content]
    if element.name:
        element.name = f"~~{element.name}~~"
    for child in element.children:
        if child.role != "deletion":
            _strike_out(child)


def _fill_playwright(element: Element, found: re.Match[str]) -> None:
    element.name = _unescaped(found["name"] or "")
    if found[0].lstrip().startswith("- '"):
        element.name = element.name.replace("''", "'")
    states = found["states"]
    if ref := re.search(r" (\[ref=([^\]]+)\])", states):
        element.mark, element.ref = ref[1], ref[2]
    # The cursor is inherited, and some versions repeat it on all that a link contains.
    inherited = element.parent is not None and element.parent.pointer
    element.pointer = "[cursor=pointer]" in states
    element.clickable = element.pointer and not inherited
    element.states = re.sub(r" \[(?:ref|cursor)=[^\]]*\]", "", states).strip()
    if (found["value"] or "").strip():
        element.content.append(_scalar(found["value"]))


def _fill_devtools(element: Element, found: re.Match[str]) -> None:
    element.ref, element.mark, states = found["ref"], f"uid={found['ref']}", found["rest"]
    if name := _DEVTOOLS_NAME.match(states):
        element.name, states = name[1], states[name.end() :]
    if url := re.search(r' url="([^"]*)"', states):
        element.url, states = url[1], states.replace(url[0], "")
    if value := re.search(r' value="([^"]*)"', states):
        element.content.append(value[1])
        states = states.replace(value[0], "")
    element.states = states.strip()


def _scalar(written: str) -> str:
    written = written.rstrip()
    quoted = len(written) > 1 and written[0] == written[-1] == '"'
    return _unescaped(written[1:-1]) if quoted else written


def _unescaped(written: str) -> str:
    try:
        return str(json.loads(f'"{written}"')) if "\\" in written else written
    except ValueError:
        return written
