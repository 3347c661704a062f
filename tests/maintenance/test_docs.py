import re

import pytest

from tools import tables

PAGES = [*sorted(tables.DOCS.glob("*.md")), tables.DOCS.parent / "README.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert tables.render(text) == text, "run `nox -s docs`"
    assert [
        link for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text) if not (page.parent / link).exists()
    ] == []
