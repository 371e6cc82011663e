"""HTML and SVG as a tree. Text is only ever escaped as it is written, so none can become markup."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

Content = Element | str


def tag(name: str, /, *children: Content, **attributes: str | float) -> Element:
    """Return an element. An attribute's underscores become hyphens, and `kind` is its class."""
    element = Element(name)
    for key, value in attributes.items():
        text = value if isinstance(value, str) else f"{round(value, 1):g}"
        element.set("class" if key == "kind" else key.replace("_", "-"), text)
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def table(titles: Sequence[str], rows: Iterable[Sequence[Content]], kind: str = "") -> Element:
    """Return a table that scrolls sideways if it is too wide."""
    head = tag("thead", tag("tr", *(tag("th", title) for title in titles)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body, kind=kind), kind="scroll")


def key(entries: Iterable[tuple[str, Element]]) -> Element:
    """Return a legend for names and the samples of their marks."""
    items = (tag("span", sample, name) for name, sample in entries)
    return tag("p", *items, kind="key")


def figure(title: str, note: str, *content: Content) -> Element:
    """Return a chart with its caption."""
    return tag("figure", tag("figcaption", tag("b", title), note), *content)
