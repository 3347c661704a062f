"""--requirements-from-script: the metadata in a script's comments (PEP 723)."""

from __future__ import annotations

import itertools
from typing import Iterator, Sequence

from jaxfix.base.text import dotted, excerpt
from jaxfix.model import names
from jaxfix.request.formats.contents import Contents
from jaxfix.request.formats.documents import Malformed, load_toml
from jaxfix.request.formats.pyproject import add_from_their_places
from jaxfix.request.formats.uv_project import UvProject

_OPENING, _CLOSING = "# /// script", "# ///"


def read(text: str, any_python: bool, contents: Contents) -> None:
    blocks = list(itertools.islice(_blocks(text.replace("\r\n", "\n").replace("\r", "\n").split("\n")), 2))
    if not blocks:
        raise Malformed(
            f"it has no `{_OPENING}` block", "Add one, as `uv add --script` does, or name the requirements with -r."
        )
    if len(blocks) > 1:
        raise Malformed(f"it has more than one `{_OPENING}` block", "Merge them.")
    metadata = load_toml(blocks[0])
    python = metadata.text("requires-python")
    if not names.requirement(f"python ({python or '>=3'})"):
        raise Malformed(f"`requires-python` cannot be {excerpt(python)!r}", 'Give a range, such as ">=3.11".')
    if not any_python and not names.admits(python, dotted(contents.platform.python)):
        raise Malformed(
            f"it needs Python {excerpt(python)}, and the target has {contents.platform.python_name}",
            "Name another environment with --python, or add --ignore-requires-python.",
        )
    project = UvProject(metadata, contents, has_a_folder=False)
    project.read_settings()
    add_from_their_places(metadata.texts("dependencies"), project.places(), contents)


def _blocks(lines: Sequence[str]) -> Iterator[str]:
    """The TOML of each. A block ends at the last closing line among the comments that follow its opening."""
    runs = itertools.groupby(enumerate(lines), lambda item: item[1].rstrip() == "#" or item[1].startswith("# "))
    for run in (list(run) for is_comment, run in runs if is_comment):
        comments = [line.rstrip() for _, line in run]
        if _OPENING not in comments:
            continue
        start = comments.index(_OPENING)
        first_line = run[start][0] + 1
        ends = [at for at in range(start, len(comments)) if comments[at] == _CLOSING]
        if not ends:
            raise Malformed(
                f"the block that opens on line {first_line} is not closed",
                f"Begin each of its lines with `# `, and end it with `{_CLOSING}`.",
            )
        # The empty lines make an error name the script's own line.
        yield "\n" * first_line + "\n".join(line[len("# ") :] for line in comments[start + 1 : ends[-1]])
