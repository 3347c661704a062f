"""The pins in a project's own metadata, and --relax over pins outside the stack."""

import pytest
from tiny_index import (
    DRIVER_470,
    as_installed,
    changes,
    dist,
    facts,
    folder,
    jax,
    patch,
    plan,
    refusal,
    release,
    releases,
    versions,
    wheel_file,
)

from jaxfix.model.errors import Change
from jaxfix.model.moves import Move
from jaxfix.model.plan import Action
from jaxfix.model.remarks import Topic
from jaxfix.wording.sentences import say

JAXES = [*jax("0.4.25", 11), *jax("0.6.2", 12), *jax("0.10.2", 12, 13)]
LIBS = [release("lib 1", "jax"), release("lib 2", "jax"), release("lib 3", "jax>=0.6"), release("lib 4", "jax>=0.10")]
OFFERED = [*JAXES, *LIBS, *releases("rich", "1", "2")]
PAPER = folder("paper 1", "jax==0.6.2", "lib==3", "rich<2")


def moves(chosen):
    return {move.name: move.to for move in chosen.relaxed}


def test_a_project_is_planned_with_its_requirements():
    chosen = plan(OFFERED, PAPER, always_jax=False, relax=True)
    assert changes(chosen) == ["jax 0.6.2", "jaxlib 0.6.2", "lib 3", "numpy 2.3.0", "paper 1", "rich 1"]
    assert [(pin.name, pin.place) for pin in chosen.packages if pin.requested] == [("paper", PAPER.place)]
    assert (chosen.relaxed, chosen.overruled) == ((), {})


def test_a_projects_extras_count_and_may_ask_for_one_another():
    lines = ("jax", 'paper[gpu]; extra == "all"', 'jax[cuda12]==0.9; extra == "gpu"')
    assert plan(OFFERED, folder("paper 1", *lines)).backend.name == "cpu"
    chosen = plan(OFFERED, folder("paper 1", *lines, extras="[all]"), relax=True)
    assert (chosen.backend.name, moves(chosen)) == ("cuda12", {"jax": "0.10.2"})


def test_a_folder_is_installed_again_and_a_wheel_of_the_same_version_is_not():
    for place, action in ((folder("tool 1"), Action.REINSTALL), (wheel_file("tool 1"), Action.KEEP)):
        (pin,) = plan(OFFERED, place, installed=[dist("tool 1")], always_jax=False).packages
        assert pin.action is action


def test_a_project_that_is_installed_again_is_not_said_to_have_lost_files():
    chosen = plan(OFFERED, folder("paper 1", "jax"), installed=[dist("paper 1", "jax")])
    assert not facts(chosen.reasons, Topic.REINSTALLED_FOR_TWIN)


def test_a_project_that_cannot_work_here_is_refused_with_the_moves_that_would_help():
    error = refusal(OFFERED, PAPER, on=DRIVER_470)
    (way,) = (each for each in error.suggestions if each.change is Change.UNPIN)
    assert way.moves == (Move("jax", "==0.6.2", "0.4.25", "paper 1"), Move("lib", "==3", "2", "paper 1"))


@pytest.mark.parametrize("place", [folder, wheel_file])
def test_relax_moves_a_projects_pins_and_records_the_lines_that_it_overrules(place):
    chosen = plan(OFFERED, place("paper 1", *PAPER.requires), on=DRIVER_470, relax=True)
    assert versions(chosen, "jax", "lib", "rich", "paper") == ("0.4.25", "2", "1", "1")
    assert chosen.overruled == {"paper": {"jax==0.6.2": "0.4.25", "lib==3": "2"}}
    assert [told["source"] for told in facts(chosen.warnings, Topic.PINS_OF_SOURCE_MOVED)] == ["paper 1"]


def test_a_wheel_that_does_not_use_jax_is_no_project_and_its_pins_stay():
    error = refusal(OFFERED, "jax", wheel_file("torch 2.8", "numpy>=2"), on=DRIVER_470, relax=True)
    assert "torch 2.8 needs numpy>=2" in say(error.message)


def test_an_installed_projects_pins_bind_and_relax_moves_them():
    installed = [
        *as_installed(jax("0.6.2")),
        dist("paper 1", "jax==0.6.2", immovable=True, from_place=True, from_folder=True),
    ]
    assert "paper 1 needs jax==0.6.2" in say(refusal(OFFERED, "jax==0.10.2", installed=installed).message)
    chosen = plan(OFFERED, "jax==0.10.2", installed=installed, relax=True)
    assert (chosen.overruled, "paper" in chosen.versions) == ({"paper": {"jax==0.6.2": "0.10.2"}}, False)


def test_a_project_that_is_installed_again_does_not_take_back_its_moved_pins():
    installed = [*as_installed(jax("0.10.2")), dist("numpy 2.3.0"), dist("paper 1", waived=("jax==0.6.2",))]
    assert changes(plan(OFFERED, folder("paper 1", "jax==0.6.2"), installed=installed)) == ["paper 1"]


@pytest.mark.parametrize(
    "requirements, expected",
    [
        (["jax==0.6.2", "lib==4"], {"lib": "3"}),
        (["jax==0.4.25", "lib>=3", "rich==1"], {"lib": "2"}),
        (["jax==0.4.25", "lib", "-c lib==4"], {"lib": "2"}),
        (["jax", "rich==1.5"], {"rich": "2"}),
        (["jax==0.6.2", "lib==4", "app==1"], {"jax": "0.10.2"}),  # one move, where the libraries would take two
    ],
)
def test_relax_moves_a_pin_outside_the_stack_to_the_nearest_release_that_works(requirements, expected):
    offered = [*OFFERED, release("app 1", "lib>=4"), release("app 0.9", "lib")]
    assert moves(plan(offered, *requirements, relax=True, online=True)) == expected


def test_relax_heeds_what_a_library_does_not_declare():
    patches = [patch("lib 3", ">0.7"), patch("lib 2", "")]
    assert moves(plan(OFFERED, "jax==0.6.2", "lib==4", relax=True, patches=patches)) == {"lib": "2"}


def test_relax_moves_the_pin_of_a_dependency_that_a_lock_holds():
    offered = [
        *JAXES,
        release("lib 1", "jax<0.5", "rich==1"),
        release("lib 2", "jax", "rich>=2"),
        *releases("rich", "1", "2", "3"),
    ]
    assert moves(plan(offered, "jax", "lib==1", "rich==1", cuda=12, relax=True)) == {"lib": "2", "rich": "2"}
