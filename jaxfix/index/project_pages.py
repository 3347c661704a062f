"""Read the project pages of one index, and tell afterwards which of them may not have shown everything."""

from __future__ import annotations

import enum

from jaxfix.index import pages
from jaxfix.index.pages import Ending
from jaxfix.index.web import SIMPLE, Fault, Unreachable, Web
from jaxfix.model.links import Link
from jaxfix.system.urls import as_url


class _Answer(enum.Enum):
    """What came of asking for a page. The value of a doubtful one says so in words."""

    WHOLE = "whole"
    ABSENT = "absent"
    DENIED = "HTTP 403"
    EMPTY = "the page lists no files"
    UNCLOSED = "the page ends without its closing tag"
    CUT = "the page was cut off"


_ANSWER_FOR = {Ending.CLOSED: _Answer.WHOLE, Ending.UNCLOSED: _Answer.UNCLOSED, Ending.CUT: _Answer.CUT}


class ProjectPages:
    """One index. Some deny a project that they lack, and some never close a page, so a single answer proves little."""

    def __init__(self, index_url: str, web: Web) -> None:
        self._root, self._web = as_url(index_url).rstrip("/"), web
        self._answers: dict[str, _Answer] = {}

    def links(self, name: str) -> list[Link]:
        links, answer = self._read(name)
        if answer not in (_Answer.WHOLE, _Answer.ABSENT):
            links, answer = self._read(name)
        self._answers[name] = answer
        return links

    def doubts(self) -> dict[str, Unreachable]:
        """The projects of which the index may hold more than it showed, each with the reason."""
        return {
            name: Unreachable(self._url(name), answer.value, Fault.BUSY)
            for name, answer in self._answers.items()
            if answer not in (_Answer.WHOLE, _Answer.ABSENT) and not self._is_its_habit(answer)
        }

    def denied(self) -> set[str]:
        return {name for name, answer in self._answers.items() if answer is _Answer.DENIED}

    def taken_on_trust(self) -> set[str]:
        """The projects for which an odd answer was believed, because that seems to be this index's way."""
        return {name for name, answer in self._answers.items() if self._is_its_habit(answer)}

    def _is_its_habit(self, answer: _Answer) -> bool:
        seen = list(self._answers.values())
        if answer is _Answer.EMPTY:  # some indexes have a page for any name
            return True
        if answer is _Answer.DENIED:  # as object storage does, which never says 404
            return seen.count(answer) > 2 and _Answer.ABSENT not in seen
        return answer is _Answer.UNCLOSED and seen.count(answer) > 1 and _Answer.WHOLE not in seen

    def _url(self, name: str) -> str:
        return f"{self._root}/{name}/"

    def _read(self, name: str) -> tuple[list[Link], _Answer]:
        url = self._url(name)
        try:
            reply = self._web.get(url, SIMPLE)
        except Unreachable as error:
            if error.status == 403:
                return [], _Answer.DENIED
            if error.fault is Fault.ABSENT:
                return [], _Answer.ABSENT
            raise
        answer = _ANSWER_FOR[pages.ending(reply.body)]
        if url.startswith("file:"):
            answer = _Answer.WHOLE
        try:
            links = [link for link in pages.parse(reply.body, reply.url) if link.name == name]
        except ValueError as error:
            if answer is _Answer.CUT:
                return [], answer
            raise Unreachable(url, error, Fault.UNUSABLE) from None
        if not links and answer is _Answer.WHOLE:
            return [], _Answer.EMPTY
        return links, answer
