"""A suggested command can be pasted: it names the environment and the target that the user named."""

import re

import pytest

from jaxfix.cli.results import for_pasting
from jaxfix.doctor.messages import RULES
from jaxfix.model.findings import finding
from jaxfix.request.settings import Settings
from jaxfix.rules.causes import CAUSES, Cause
from jaxfix.rules.cuda_errors import CUDA_ERRORS
from jaxfix.rules.remedies import RUN, Remedy, install

TYPED = Settings({"python": ["/opt/my env"], "cuda": ["13"], "gpu": ["a100", "t4"]})


def pasted(remedy):
    return for_pasting([finding(Cause.VERSION_SKEW, "seen", remedy=remedy)], TYPED)[0].remedy


@pytest.mark.parametrize(
    "command, text",
    [
        (install("-U"), "install --python '/opt/my env' --cuda 13 --gpu a100 --gpu t4 -U"),
        (install("--cuda", "12"), "install --python '/opt/my env' --gpu a100 --gpu t4 --cuda 12"),
        (install("--cpu"), "install --python '/opt/my env' --cpu"),
        (RUN, "run --python '/opt/my env' -- COMMAND"),
    ],
)
def test_a_command_gains_the_options_that_do_not_contradict_it(command, text):
    assert pasted(Remedy("Run {}.", command)) == f"Run `jaxfix {text}`."


def test_text_that_only_looks_like_a_command_is_left_alone():
    assert pasted("Delete /opt/`jaxfix install`/{}.") == "Delete /opt/`jaxfix install`/{}."


def test_every_command_in_the_tables_is_one_that_can_be_completed():
    remedies = [row.remedy for row in (*CAUSES.values(), *CUDA_ERRORS.values(), *RULES) if row.remedy]
    suggested = [
        command for remedy in remedies for command in re.findall("`jaxfix (?:install|run).*?`", pasted(remedy))
    ]
    assert len(suggested) > 30 and all("--python" in command for command in suggested)
