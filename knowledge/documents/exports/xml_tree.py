"""XML as a tree that knows its line numbers, with no entities and under caps on depth and size."""

from collections.abc import Callable, Iterator
from xml.parsers import expat

from msgspec import Struct

from fieldhand.config.errors import Invalid
from fieldhand.knowledge.documents.exports.text import damaged, natural

DEEPEST = 100
MOST_ELEMENTS = 1_000_000


class Node(Struct, gc=False):
    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Node"] = []
    text: str = ""

    def __getitem__(self, attribute: str) -> str:
        return self.attributes.get(attribute, "")

    def number(self, attribute: str, default: int = 0) -> int:
        return natural(self[attribute], self.line) if self[attribute] else default

    def at(self, path: str) -> list["Node"]:
        nodes = [self]
        for tag in path.split("/"):
            nodes = [child for node in nodes for child in node.children if tag in (child.tag, "*")]
        return nodes

    def text_at(self, path: str) -> str:
        return next((text for node in self.at(path) if (text := node.text.strip())), "")

    def find(self, *tags: str) -> Iterator["Node"]:
        """The outermost of such elements, at any depth."""
        if self.tag in tags:
            yield self
        else:
            for child in self.children:
                yield from child.find(*tags)


def parse_xml(text: str, ignore: Callable[[str, dict[str, str]], bool] | None = None) -> Node:
    """An element that `ignore` picks is left out with all that it holds. Tags lose their prefixes."""
    parser = expat.ParserCreate()
    top = Node("", {}, 0)
    open_nodes: list[Node | None] = [top]
    kept = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal kept
        if len(open_nodes) > DEEPEST:
            raise Invalid(f"line {parser.CurrentLineNumber}: elements are nested more than {DEEPEST} deep")
        node, parent = None, open_nodes[-1]
        if parent is not None and not (ignore and ignore(tag, attributes)):
            if (kept := kept + 1) > MOST_ELEMENTS:
                raise Invalid(f"it has more than {MOST_ELEMENTS:,} XML elements; export it in parts")
            node = Node(tag.rpartition(":")[2] if ":" in tag else tag, attributes, parser.CurrentLineNumber)
            parent.children.append(node)
        open_nodes.append(node)

    def characters(more: str) -> None:
        if (node := open_nodes[-1]) is not None and not node.children:
            node.text += more

    def refuse_declaration(*_: object) -> None:
        raise Invalid("it declares XML entities or defaults, which no export does and which are not read")

    parser.buffer_text, parser.buffer_size = True, 1 << 20
    parser.StartElementHandler, parser.CharacterDataHandler = start, characters
    parser.EndElementHandler = lambda _: open_nodes.pop()
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse_declaration
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise damaged(f"the XML is damaged ({expat.ErrorString(error.code)})", error.lineno) from None
    return top.children[0]
