"""Fill the templates in."""

from __future__ import annotations

import string
from typing import Sequence

from jaxfix.base.text import listed
from jaxfix.model.moves import Move
from jaxfix.model.needs import Need, Objection, ObjectionsTo, Origin
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.rules.basis import REPORTED, Basis
from jaxfix.wording.templates import TEMPLATES

_NEED_TOPICS = {
    Origin.USER: Topic.NEED_OF_USER,
    Origin.NEIGHBOUR: Topic.NEED_OF_PACKAGE,
    Origin.DECLARED: Topic.NEED_OF_PACKAGE,
    Origin.RULE: Topic.NEED_OF_RULE,
}
_FIELDS = string.Formatter()


def say(value: object) -> str:
    """The words for a remark, a need or an objection. Plain text stays as it is."""
    return _Writer().words(value)


def _sourced(value: object, basis: Basis | None) -> object:
    """A statement, with its source if it rests on reports alone."""
    if basis and basis.kind is REPORTED:
        return remark(Topic.ONLY_REPORTED, statement=value, source=basis.source)
    return value


def _with_article(word: str) -> str:
    if word[:1].lower() in "aeiou":
        return f"an {word}"
    return f"a {word}"


class _Writer:
    """Words one value and all that it holds. `templates` describes the format specifications."""

    def __init__(self, about_a_file: bool = False, just_named: str | None = None) -> None:
        self._about_a_file = about_a_file
        self._just_named = just_named  # a package that is "it" if the phrase opens with it

    def words(self, value: object, specification: str = "") -> str:
        if specification == "file":
            return _Writer(about_a_file=True).words(value)
        if specification == "a":
            return _with_article(self.words(value))
        if isinstance(value, Remark):
            return self._filled(value)
        if isinstance(value, Need):
            return self._filled(self._about(value))
        if isinstance(value, Objection):
            return self.words(_sourced(value.why, value.basis))
        if isinstance(value, ObjectionsTo):
            return _Writer(self._about_a_file, value.jax).words(value.objections, "; ")
        if isinstance(value, tuple) and not isinstance(value, Move):
            return self._series(value, specification)
        opens_with_it = value == self._just_named
        self._just_named = None
        if value and opens_with_it:
            return "it"
        return str(value)

    def _filled(self, said: Remark) -> str:
        facts = dict(said.facts)
        pieces = []
        for literal, field, specification, _ in _FIELDS.parse(TEMPLATES[said.topic]):
            if literal:
                self._just_named = None
                pieces.append(literal)
            if field:
                pieces.append(self.words(facts[field], specification or ""))
        return "".join(pieces)

    def _about(self, need: Need) -> Remark:
        topic = _NEED_TOPICS[need.origin]
        if need.moved:
            return remark(Topic.NEED_OF_MOVE, requirement=need.requirement)
        if need.origin in (Origin.NEIGHBOUR, Origin.USER) and need.why:  # they did not say so themselves
            topic = Topic.NEED_OF_RULE
        elif need.origin is Origin.USER and need.by:
            topic = Topic.NEED_OF_PACKAGE
        elif need.origin is Origin.USER and self._about_a_file:
            topic = Topic.NEED_OF_FILE
        return remark(topic, requirement=need.requirement, by=need.by, why=need.why)

    def _series(self, values: Sequence[object], separator: str) -> str:
        words = [self.words(value) for value in values]
        if separator:
            return separator.join(words)
        return listed(words)
