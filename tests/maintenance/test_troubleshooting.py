from __future__ import annotations

import pytest

from jaxfix.doctor.log_templates import example, parse
from jaxfix.doctor.logs import explain_text
from jaxfix.doctor.messages import CLUE_RULES, RULES
from jaxfix.doctor.messages.rule import Clue
from jaxfix.rules.causes import CAUSES
from tools import troubleshooting


def test_the_page_is_in_step() -> None:
    page = troubleshooting.PAGE.read_text(encoding="utf-8")
    assert page == troubleshooting.render(), "run python tools/troubleshooting.py"


@pytest.mark.parametrize("cause", sorted({rule.cause for rule in RULES}))
def test_each_example_gives_its_own_cause_and_no_other(cause: str) -> None:
    examples = [example(text) for rule in RULES if rule.cause == cause for text in rule.texts]
    found = {text: [finding.cause for finding in explain_text(text)] for text in examples}
    assert found == {text: [cause] for text in examples}


def test_rules_name_only_known_causes_and_clues() -> None:
    clues = {rule.clue for rule in CLUE_RULES} | {Clue.AMPLE_MEMORY}  # a reader gives this one
    for rule in RULES:
        for cause in (rule.cause, *rule.follows, *rule.when.values()):
            assert any(cause is known for known in CAUSES), cause  # an equal string will not do
        assert set(rule.when) <= clues


def test_few_templates_are_too_short_for_sampling() -> None:
    # Each of these costs a pass of its own over the log.
    assert sum(not parse(text).alignments for rule in (*RULES, *CLUE_RULES) for text in rule.texts) <= 25


def test_a_cause_outside_the_packages_says_that_reinstalling_does_not_help() -> None:
    assert all("reinstalling" in cause.remedy.lower() for cause in CAUSES.values() if cause.outside_packages)
