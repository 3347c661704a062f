"""pyproject.toml: the project's dependencies, without the project."""

from __future__ import annotations

from typing import Sequence

from jaxfix.model import names
from jaxfix.request.formats import poetry
from jaxfix.request.formats.contents import Contents, with_extras
from jaxfix.request.formats.documents import Malformed, Table


def read(document: Table, contents: Contents) -> None:
    project, uv = document.table("project"), document.table("tool", "uv")
    in_files = document.table("tool", "setuptools", "dynamic", "dependencies").one_or_more("file")
    of_poetry = poetry.main_dependencies(document)
    is_dynamic = "dependencies" in project.texts("dynamic")
    contents.check_python(project.text("requires-python"))
    if "dependencies" in project:
        sources = {names.normalise(name): uv.table("sources").one_or_more(name) for name in uv.table("sources")}
        for line in project.texts("dependencies"):
            if not poetry.add_from_its_source(line, of_poetry, contents):
                _add(line, sources.get(names.required_name(line), ()), contents)
    elif list(of_poetry) or "dependencies" in document.table("tool", "poetry"):
        poetry.read_dependencies(of_poetry, contents)
    elif is_dynamic and in_files:
        contents.includes += (contents.beside(path) for path in in_files if isinstance(path, str))
    elif is_dynamic or "project" not in document:
        raise Malformed(
            "it lists no dependencies under [project] or [tool.poetry]",
            "If setup.py or the build works them out, give the folder instead, as in `jaxfix install -e .`",
        )
    for line in uv.texts("constraint-dependencies"):
        contents.add(line, constraint=True)
    contents.note_extras([*project.table("optional-dependencies"), *document.table("tool", "poetry", "extras")])
    contents.note_overrides(list(map(names.required_name, uv.texts("override-dependencies"))))


def _add(line: str, sources: Sequence[str | Table], contents: Contents) -> None:
    """uv may be told to take a dependency from another place than the index."""
    wanted = contents.parsed(line)
    tables = (each for each in sources if isinstance(each, Table) and "extra" not in each)
    source = next((each for each in tables if contents.holds(each.text("marker"))), None)
    if source is None or not names.applies(wanted, contents.platform.markers()):
        contents.add(line)
    elif "workspace" in source:
        contents.note(f"takes {wanted.name} from its workspace, so it is left out. Add its folder with -e.")
    elif not contents.add_from_a_source(with_extras(wanted.name, wanted.extras), source):
        contents.add(line)
        contents.note_own_index([wanted.name])
