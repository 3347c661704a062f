"""Results kept between runs. Only what was observed is stored: verdicts are worked out again on every run."""

from __future__ import annotations

import hashlib
import json
import os
import pathlib
import re
import tempfile
from typing import Any, Callable, Iterable


def _path(work: pathlib.Path, kind: str, key: str) -> pathlib.Path:
    return work / kind / (re.sub(r"[^\w.+-]+", "_", key) + ".json")


def _write(path: pathlib.Path, data: Any) -> None:
    text = json.dumps(data)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Renamed into place: an interrupted run must not leave half a result.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, suffix=".part", delete=False) as partial:
        partial.write(text)
    os.replace(partial.name, path)


def remembered(work: pathlib.Path, kind: str, key: str, measure: Callable[[], Any]) -> Any:
    """A measurement in which jaxfix has no part. It is taken only if work/kind/key.json is missing."""
    path = _path(work, kind, key)
    if not path.exists():
        _write(path, measure())
    return json.loads(path.read_text())


def digest(sources: Iterable[pathlib.Path]) -> str:
    """A hash of the names and contents of these files, and of the files in these folders."""
    state = hashlib.sha256()
    for source in sources:
        for path in [source, *sorted(source.rglob("*"))]:
            if path.is_file() and "__pycache__" not in path.parts:
                state.update(path.relative_to(source.parent).as_posix().encode())
                state.update(hashlib.sha256(path.read_bytes()).digest())
    return state.hexdigest()


def remembered_until_changed(
    work: pathlib.Path, kind: str, key: str, sources: list[pathlib.Path], measure: Callable[[], Any]
) -> Any:
    """A measurement that depends on source files. It is taken again whenever one of them has changed."""
    path = _path(work, kind, key)
    before = digest(sources)
    if path.exists():
        stored = json.loads(path.read_text())
        if stored.get("digest") == before:
            return stored["result"]
    result = json.loads(json.dumps(measure()))
    # If a source was edited meanwhile, nobody can say which version gave this result.
    if digest(sources) == before:
        _write(path, {"digest": before, "result": result})
    return result
