import re

import pytest
from recipes import anchors

from jaxfix.request.table import COMMAND_OPTIONS, OWN_OPTIONS
from tools import tables

ROOT = tables.DOCS.parent
PAGES = [*sorted(tables.DOCS.glob("*.md")), ROOT / "README.md", ROOT / "CHANGELOG.md"]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def dead_links(page):
    dead = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", read(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(read(target))):
            dead.append(link)
    return dead


@every_page
def test_generated_tables_are_current(page):
    assert tables.render(read(page)) == read(page), "run `nox -s docs`"


@every_page
def test_links_lead_to_a_page_and_a_heading(page):
    assert dead_links(page) == []


def test_a_dead_link_is_noticed(tmp_path):
    (tmp_path / "a.md").write_text("# It's `--so`\n```sh\n# note\n```\n[](#its---so) [](#note) [](a.md#no) [](b.md)")
    assert dead_links(tmp_path / "a.md") == ["#note", "a.md#no", "b.md"]


def test_the_readme_links_to_every_page_and_every_recipe():
    recipes = re.sub(r"(?m)^###.*", "", read(tables.DOCS / "recipes.md"))
    wanted = [f"docs/{page.name}" for page in tables.DOCS.glob("*.md")]
    wanted += [f"docs/recipes.md#{anchor}" for anchor in anchors(recipes)[1:]]
    assert [link for link in wanted if f"({link})" not in read(ROOT / "README.md")] == []


def test_the_reference_has_every_option():
    options = [*OWN_OPTIONS, *(option for own in COMMAND_OPTIONS.values() for option in own)]
    written = set(re.findall(r"--([\w-]+)", read(tables.DOCS / "commands.md")))
    assert [option.name for option in options if option.name not in written] == []
