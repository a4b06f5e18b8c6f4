import re

import pytest

from scripts import reference

PAGES = [*reference.DOCS.parent.glob("*.md"), *reference.DOCS.rglob("*.md")]


@pytest.mark.parametrize(("name", "text"), reference.pages().items(), ids=lambda value: value[:12])
def test_the_references_match_the_program(name, text):
    assert (reference.DOCS / name).read_text(encoding="utf-8") == text, "run python -m scripts.reference"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert PAGES and broken == []
