"""Reading a Markdown document as notes: one for each list item, paragraph and table row, under its headings."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from atlaso.errors import BadInput
from atlaso.records import MAX_TEXT
from atlaso.system import files

MAX_BYTES = 1 << 20
LONG_ITEM = 400  # characters; a longer item is split by the list inside it
LONGEST_LEAD = 120  # characters; a longer paragraph stands by itself, and does not open each item of its list
LONGEST_CODE = 600

_FRONT_MATTER = r"(?s)\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)"
# What atlaso wrote is its own instructions, or in the memory already: a block of rules, or the rest of a marked file.
_OURS = (
    r"(?ism)<!--\s*atlaso:begin\b.*?(?:<!--\s*atlaso:end\b[^>]*>|\Z)"
    r"|^<!-- (?:Written by `atlaso setup`|atlaso rewrites this file).*"
)
# Only a pointer to something else: a link, a badge, or a host's `@file` import.
_POINTER = r"(?:\[?!?\[[^\]]*\]\([^)]*\)(?:\]\([^)]*\))?\s*)+|@\S+"
_FILE_NAME = r"(?i)[\w .-]+\.mdc?|memory|notes|(?:agent|repository|project) (?:instructions|guidelines|memory)"


class Entry(NamedTuple):
    headings: tuple[str, ...]  # outermost first
    text: str
    lead: str = ""  # the paragraph that opens its list, with which its text begins

    @property
    def in_context(self) -> str:
        titles = [heading for heading in self.headings if not re.fullmatch(_FILE_NAME, heading)][-2:]
        return f"{' / '.join(titles)}: {self.text}" if titles else self.text


def read(path: str) -> str:
    """Gives a file's text, with U+FFFD for each bad character. A file that is full of them is refused."""
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path} is larger than {MAX_BYTES >> 20} MB; split it")
    document = files.decode(content, "replace").rstrip("\x1a")
    if document.count("\ufffd") + document.count("\0") > 10 + len(document) // 10:
        raise BadInput(f"{path} is not UTF-8; save it as UTF-8")
    return document


def front_matter(document: str) -> dict[str, str]:
    """Gives each field on one line, at whatever depth it stands. It is often not valid YAML."""
    found = re.match(_FRONT_MATTER, document)
    fields, name, depth = {"": ""}, "", 0
    for indent, line in re.findall(r"(?m)^([ \t]*)([^#\s].*)", found[1] if found else ""):
        field = re.match(r"(\w[\w-]*):(.*)", line)
        if field and not (fields[name] and len(indent) > depth):
            name, depth = field[1].lower(), len(indent)
            fields[name] = field[2].strip()
        elif len(indent) > depth or line.startswith("- "):
            fields[name] += " " + line.strip().removeprefix("- ")
    return {name: _scalar(value.strip()) for name, value in fields.items() if name and value}


def _scalar(value: str) -> str:
    quoted = re.fullmatch(r"""(["'])(.*)\1""", value)
    if quoted:
        return re.sub(r'\\(["\\])', r"\1", quoted[2]) if quoted[1] == '"' else quoted[2].replace("''", "'")
    return re.sub(r"^[>|][-+\d]*(?: |$)", "", value)


def body(document: str) -> str:
    """Gives it without its front matter, and without what atlaso wrote there."""
    return re.sub(_OURS, "", re.sub(_FRONT_MATTER, "", document)).replace("\xa0", " ")


def paragraphs(text: str) -> list[str]:
    """Gives each block on one line, with only the words of its links. Tables and pictures are left out."""
    lines = (_flat(block) for block in _blocks(text) if block.type != "table")
    return [re.sub(r"!\[[^\]]*\]\([^)]*\)|\[([^\]]+)\](?:\([^)]*\)|\[[^\]]*\])", r"\1", line) for line in lines]


def _blocks(text: str) -> list[SyntaxTreeNode]:
    return SyntaxTreeNode(MarkdownIt("commonmark").enable("table").parse(text)).children


def entries(document: str) -> Iterator[Entry]:
    blocks = _blocks(body(document))
    headings: dict[str, str] = {}
    lead = ""  # a paragraph that opens the block below it
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.type == "heading":
            headings = {tag: title for tag, title in headings.items() if tag < block.tag}
            headings[block.tag] = _flat(block).rstrip(":")
        elif _opens(block, following):
            lead = _flat(block)
            continue
        else:
            for text in _texts(block):
                if any(map(str.isalpha, text)) and not re.fullmatch(_POINTER, text):
                    yield Entry(tuple(headings.values()), f"{lead} {text}".strip()[:MAX_TEXT], lead)
        lead = ""


def _opens(block: SyntaxTreeNode, following: SyntaxTreeNode | None) -> bool:
    if block.type != "paragraph" or not following or following.type in ("paragraph", "heading", "hr", "html_block"):
        return False
    text = _flat(block)
    is_short_enough = len(text) <= LONGEST_LEAD or following.type == "fence"
    return text.endswith((":", "：")) and is_short_enough and bool(_flat(following))


def _texts(block: SyntaxTreeNode) -> Iterator[str]:
    if block.type == "table":
        names, *rows = ([_flat(cell) for cell in row.children] for part in block.children for row in part.children)
        for row in rows:
            yield "; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(names, row, strict=False) if cell)
    elif block.type == "bullet_list":
        for item in block.children:
            inner = [child for child in item.children if child.type == "bullet_list"]
            if inner and len(_flat(item)) > LONG_ITEM:
                own = " ".join(_flat(child) for child in item.children if child not in inner).rstrip(":.")
                yield from (f"{own}: {text}" for child in inner for text in _texts(child))
            else:
                yield _flat(item)
    elif block.type == "ordered_list" and len(_flat(block)) > LONG_ITEM:
        yield from map(_flat, block.children)
    else:  # a short numbered list is mostly steps, which are of no use apart
        yield _flat(block)


def _flat(node: SyntaxTreeNode) -> str:
    """Puts a block on one line. Long code and HTML are left out."""
    if node.type in ("fence", "code_block"):
        code = "; ".join(line.strip() for line in node.content.splitlines() if line.strip())
        return f"`{code}`" if 0 < len(code) <= LONGEST_CODE else ""
    if node.type == "inline":
        text = re.sub(r"(?s)<!--.*?-->|^\[[ xX]\] ", "", node.content)
        return " ".join(re.sub(r"(?<![\w/*])\*\*([^*]{1,300})\*\*", r"\1", text).split())
    parts = [text for child in node.children if (text := _flat(child))]
    if node.type == "ordered_list":
        return " ".join(f"{number}. {text}" for number, text in enumerate(parts, 1))
    return ("; " if node.type == "bullet_list" else " ").join(parts)
