"""Requests that cannot be met with any jax, or with none."""

import pytest
import resolvelib
from planning import without_advice
from tiny_index import DRIVER_580, as_installed, inputs, jax, plan, refusal, release, releases

from jaxfix.model.errors import Change, Refusal
from jaxfix.wording.sentences import say

JAXES = [each for minor in range(5, 11) for each in jax(f"0.{minor}.0", 12, 13)]
OFFERED = [
    *JAXES,
    *releases("dep", "1", "2"),
    *(release(f"low {version}", "dep<2") for version in "123"),
    release("high 1", "dep>=2"),
    release("app 1", "absent>=1"),
    release("ahead 1", "dep>=9"),
    release("future 1", requires_python=">=3.13"),
]


@pytest.mark.parametrize(
    "requirements, why",
    [
        (["low", "high"], "low 3 needs dep<2, but high 1 needs dep>=2"),
        (["low", "dep>=2"], "you asked for dep>=2, but low 3 needs dep<2"),
        (["dep<2", "dep>=2"], "you asked for dep>=2, but you asked for dep<2"),
        (["dep==9"], "you asked for dep==9, and no such release is on offer"),
        (["ahead"], "ahead 1 needs dep>=9, and no such release is on offer"),
        (["absent"], "you asked for absent, and no such release is on offer"),
        (["app"], "app 1 needs absent>=1, and no such release is on offer"),
        (["future"], "future 1 needs Python >=3.13, and this is 3.12"),
    ],
)
@pytest.mark.parametrize("always_jax", [True, False])
def test_an_impasse_names_what_clashes_and_blames_no_jax(requirements, why, always_jax):
    error = refusal(OFFERED, *requirements, online=True, always_jax=always_jax)
    start, _, parts = say(error.message).rstrip(".").partition(": ")
    assert (start, sorted(parts.split(", but "))) == ("The requirements cannot be met", sorted(why.split(", but ")))
    assert (error.exit_code, error.is_pips_to_refuse) == (3, not always_jax)


def test_the_ways_out_of_an_impasse_are_no_changes_to_the_machine():
    def ways_out(*requirements):
        error = refusal(OFFERED, "jax", *requirements, on=DRIVER_580, online=True)
        return [(each.change, each.value) for each in error.suggestions]

    assert ways_out("low", "dep>=2") == [(Change.UNPIN, "dep")]
    assert ways_out("future") == [(Change.PYTHON, "3.13")]
    assert ways_out("low", "high") == []


def test_a_clash_is_not_put_down_to_the_index():
    assert "refresh" not in say(refusal(OFFERED, "jax", "low", "high", online=True).remedy)


def test_an_impasse_is_not_met_again_under_every_jax(monkeypatch):
    started = []
    monkeypatch.setattr(resolvelib.BaseReporter, "starting", lambda _: started.append(1))
    with pytest.raises(Refusal):
        without_advice(inputs(OFFERED, "jax", "low", "high", on=DRIVER_580))
    assert len(started) == 2  # with the best jax, and alone


def test_relax_lifts_an_impasse_beside_an_installed_jax_and_leaves_that_alone():
    installed = as_installed([*jax("0.5.0"), release("numpy 2.3.0")])
    chosen = plan(OFFERED, "low", "dep==2", installed=installed, relax=True, always_jax=False, on=DRIVER_580)
    assert [str(pin) for pin in chosen.changes] == ["dep 1", "low 3"]


def test_offline_what_is_unknown_is_no_impasse():
    assert plan(OFFERED, "app").unresolved == ("absent>=1",)
