"""Which pins must move, and how far: the planner alone, on the bundled index."""

import pytest
import tiny_index
from machines import A100, ROCM_7_2, ROCM_BUILD, RTX_5090, V100, node
from planning import LISTING, box, inputs, moves

from jaxfix.model import names
from jaxfix.model.backend import Accelerator, Backend
from jaxfix.model.environment import Dist
from jaxfix.model.errors import Refusal
from jaxfix.model.moves import Move
from jaxfix.model.request import Entry
from jaxfix.planner import distance, relax, user_pins
from jaxfix.planner import planning as planner
from jaxfix.rules import releases
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say


def lock(machine, *requirements, **options):
    return [f"{name}=={version}" for name, version in planner.plan(inputs(machine, *requirements, **options)).pins.items()]  # fmt: skip


def advice(machine, *requirements, **options):
    with pytest.raises(Refusal) as refused:
        planner.plan(inputs(machine, *requirements, **options))
    return refused.value.cause, say(refused.value.message), say(refused.value.remedy)


def test_a_new_gpu_takes_the_first_jax_that_serves_it_and_keeps_the_numpy():
    assert moves(RTX_5090, "jax[cuda12]==0.4.33", "numpy<2") == {"jax": "0.6.0"}
    cause, _, remedy = advice(RTX_5090, "jax[cuda12]==0.4.33", "numpy<2")
    assert cause == "gpu-too-new" and remedy.startswith("Moving 1 pin with --relax (jax 0.4.33 -> 0.6.0)")


def test_a_lock_for_an_old_gpu_moves_cudnn_alone():
    locked = lock(A100, "jax[cuda12]==0.10.2", "nvidia-cudnn-cu12==9.17.*")
    assert moves(V100, *locked) == {"nvidia-cudnn-cu12": "9.10.2.21"}
    assert "would allow jax 0.10.2" in advice(V100, *locked)[2]


def test_two_pins_that_clash_are_named_and_jax_stays():
    _, message, remedy = advice(box(), "jax==0.4.33", "jaxlib==0.4.30")
    assert "jax 0.4.33 needs" in message and "rules out jaxlib 0.4.30" in message
    assert "--relax" in remedy and "refresh" not in remedy
    assert moves(box(), "jax==0.4.33", "jaxlib==0.4.30") == {"jaxlib": "0.4.33"}


def test_a_python_too_old_for_the_gpu_is_named():
    _, _, remedy = advice(RTX_5090, "jax[cuda12]==0.4.30", python=9)
    assert "Python 3.10 with --relax (jax 0.4.30 -> 0.6.0)" in remedy
    assert moves(RTX_5090, "jax[cuda12]==0.4.30", python=9) is None


def test_what_belongs_to_a_cuda_that_cannot_serve_is_left_out():
    found = moves(V100, "jax[cuda13]==0.8.0", "nvidia-cudnn-cu13==9.14.0.64")
    assert found == {"jax[cuda13]": "CUDA 12", "nvidia-cudnn-cu13": None}


def test_nothing_moves_where_the_pins_work_or_are_not_the_trouble():
    assert moves(A100, "jax[cuda12]==0.4.33", "numpy<2") is None
    assert moves(box("390.1", "3.0"), "jax[cuda12]==0.4.33") is None


@pytest.mark.parametrize(
    ("spec", "expected"),
    [("==3", "3 4 2 5 1"), ("<3", "2 1 3 4 5"), ("==2.5", "3 2 4 1 5"), (">=9", "5 4 3 2 1"), ("==3.*", "3 4 2 5 1")],
)
def test_the_nearest_version_comes_first_and_the_newer_of_two(spec, expected):
    offered = tiny_index.releases("lib", *"12345")
    found = [each.version for each in distance.nearest_first(spec, offered, offered)]
    outside = [version for version in expected.split() if not names.admits(spec, version)]
    assert found[-len(outside) :] == outside


def test_a_jaxlib_that_left_the_index_gets_the_archive_and_the_nearest_release():
    _, message, remedy = advice(box(), "jax==0.4.16", "jaxlib==0.4.16", python=10)
    assert releases.ARCHIVE in message and "jaxlib 0.4.16 -> 0.4.18" in remedy


def asking(machine, *entries, **options):
    bare = inputs(machine, **options)
    return bare.also_asking(Entry.of(entry) if isinstance(entry, str) else entry for entry in entries)


def of_project(text):
    return Entry.of(text)._replace(source="paper 1", of_project=True)


def test_only_a_version_that_the_user_gave_for_this_target_is_a_pin():
    others = ("jax", "scipy<1.9; os_name == 'nt'", "tool @ https://example.invalid/t.zip", Entry("./project"))
    asked = asking(box(), "numpy<2", "numpy>1.20", "opt-einsum<4", "flax==0.8", Entry.implying("optax<1"), *others)
    assert user_pins.specs(asked) == {"numpy": "<2,>1.20", "opt-einsum": "<4", "flax": "==0.8"}
    assert user_pins.on_the_stack(asked) == {"numpy"}
    assert user_pins.opened(asked, {"tool", "optax", "scipy"}).request.entries == asked.request.entries


def test_a_typed_pin_wins_over_a_projects_and_the_move_names_the_one_that_broke():
    for typed, theirs in (("0.4.35", "0.4.30"), ("0.4.30", "0.4.35")):
        asked = asking(box(), "numpy<3", f"jax=={typed}", of_project(f"jax=={theirs}"), of_project("jax>=0.4"))
        assert relax.smallest(asked).moves == (Move("jax", f"=={theirs}", typed, "paper 1"),)


def test_a_typed_range_that_admits_a_projects_pin_does_not_pull_it_further():
    assert relax.smallest(asking(RTX_5090, "jax>=0.4", of_project("jax==0.4.33"))).moves[0].to == "0.6.0"
    assert relax.smallest(asking(box(), of_project("jax==0.4.30.7"))).moves[0].to == "0.4.31"


def test_the_clash_with_a_project_names_it():
    with pytest.raises(Refusal) as refused:
        planner.plan(asking(box(), "jax==0.4.35", of_project("jax==0.4.30")))
    assert refused.value.cause == "python-dep-drift" and "paper 1 needs jax==0.4.30" in say(refused.value.message)


@pytest.mark.parametrize(
    ("typed", "implied"),
    [
        ("jax[cuda11_pip]", ["jax[cuda12-pip]"]),
        ("jax[cuda12-local]", ["jax[cuda12-local]"]),
        ("jax[cuda13-local]", ["jax[cuda12]"]),
        ("jax-cuda13-plugin", ["jax[cuda12]"]),
        ("nvidia-cudnn-cu13", []),
    ],
)
def test_the_wish_for_a_gpu_outlasts_its_words_and_a_toolkit_is_kept_within_its_major(typed, implied):
    changed, _ = user_pins.for_backend(inputs(V100, typed), Backend(Accelerator.CUDA, 12))
    assert [entry.text for entry in changed.request.entries if entry.implied] == implied


def test_a_tag_moves_with_its_version_and_a_constraint_ties_no_major():
    assert moves(box("470.82", "7.0"), "jax", "jaxlib==0.4.25+cuda12.cudnn89", python=11) == {
        "jaxlib": "0.4.25+cuda11.cudnn86"
    }
    constraint = Entry.of("nvidia-cudnn-cu13==9.14.0.64", constraint=True)
    assert user_pins.majors(asking(V100, "jax", constraint, "flax[cuda13]"), Accelerator.CUDA) == set()
    assert user_pins.majors(
        asking(V100, Entry.of("jax[cuda13]", constraint=True), "jax-cuda12-plugin"), Accelerator.CUDA
    ) == {12, 13}


@pytest.mark.parametrize(
    "requirements, expected",
    [
        (["jax[rocm60]==0.5.0"], {"jax": "0.7.1", "jax[rocm60]": "ROCm 7"}),
        (["jax==0.5.0", "jax-rocm60-plugin==0.5.0"], {"jax": "0.7.1", "jax-rocm60-plugin": None}),
    ],
)
def test_a_rocm_major_moves_as_a_cuda_major_does(requirements, expected):
    assert moves(node("gfx942", ROCM_7_2), *requirements) == expected


def test_pins_move_to_keep_an_installed_build_and_not_to_gain_one_unasked():
    machine = node("gfx942", ROCM_7_2)
    assert moves(machine, "jax==0.4.30", installed=ROCM_BUILD) == {"jax": "0.7.1"}
    assert "'jax[rocm]' in the command too" in say(planner.plan(inputs(machine, "jax==0.4.30")).target.notice)


def test_a_declared_major_is_kept_and_the_cpu_keeps_every_word():
    assert moves(V100, "jax[cuda13]==0.8.0", cuda=13) is None
    assert moves(box(), "jax[cuda12]==0.4.33", "jaxlib==0.4.30", cpu=True) == {"jaxlib": "0.4.33"}


def test_no_pin_is_moved_to_a_yanked_or_bad_release_but_one_may_stay_there():
    assert LISTING.get("jax", "0.4.32").yanked and "0.4.36" in releases.KNOWN_BAD
    assert moves(box(), "jax==0.4.31.9") == {"jax": "0.4.31"}
    assert moves(box(), "jax==0.4.35.9") == {"jax": "0.4.35"}
    assert moves(box(), "jax==0.4.36", "numpy==1.20.0") == {"numpy": "1.26.0"}


def test_a_limit_that_is_allowed_moves_nothing():
    locked = ("jax[cuda12]==0.10.2", "nvidia-cudnn-cu12==9.17.*", "numpy==1.20.0")
    assert moves(V100, *locked, allow=frozenset({Cause.GPU_TOO_OLD})).keys() == {"numpy"}


def test_a_move_names_the_pins_of_its_own_package_and_the_first_source_among_them():
    filed = Entry.of("numpy>1.20")._replace(source="a.txt")
    asked = asking(box(), "jax==0.4.30", Entry.of("numpy")._replace(source="bare.txt"), "numpy<2", filed, "scipy")
    assert user_pins.move(asked, "numpy", None) == Move("numpy", "<2,>1.20", None, "a.txt")
    assert user_pins.move(asked, "numpy", "1.26.4") == Move("numpy", "<2,>1.20", "1.26.4", "a.txt")
    assert user_pins.move(asked, "numpy", "2.0.0") == Move("numpy", "<2", "2.0.0")
    assert user_pins.move(asking(box(), filed.asking("")), "numpy", None).source == "a.txt"
    assert user_pins.wish(asking(box(), "numpy==1", "jax==1", of_project("jax==2")), "jax", ["1", "2"]) == "==1"
    assert user_pins.moved(asked, [Move("numpy", "<2", None)]).request.entries == asked.request.entries


def test_an_opened_library_asks_for_nothing():
    flax, optax = Dist("flax", "0.8"), Dist("optax", "0.2")
    opened = user_pins.opened(inputs(box(), "flax==0.8")._replace(incoming=(flax, optax)), {"flax"})
    assert (opened.incoming, opened.near) == ((optax,), {"flax": "==0.8"})


def test_the_moves_come_with_the_request_that_they_make():
    for machine, wanted, jax in ((V100, "jax[cuda13]==0.8.0", "0.8.0"), (RTX_5090, "jax==0.4.33", "0.6.0")):
        chosen = planner.plan(relax.smallest(inputs(machine, wanted)).inputs)
        assert (chosen.pins["jax"], chosen.backend.name) == (jax, "cuda12")


def test_two_pins_that_fail_only_together_cost_one_move():
    assert moves(box(), "jax==0.4.33", "numpy==2.2.0", "scipy==1.12.0") == {"scipy": "1.13.0"}


def test_the_nearest_version_has_a_wheel_and_was_not_yanked():
    assert LISTING.get("scipy", "1.11.0").yanked
    assert moves(box(), "jax==0.4.33", "scipy==1.10.1") == {"scipy": "1.11.2"}
    assert moves(box(), "jax==0.5.3", "scipy==1.10.1", python=11) == {"scipy": "1.11.1"}


def test_jax_or_jaxlib_may_stay_beside_another_release_of_the_other():
    assert moves(box(), "jax==0.4.30", "jaxlib==0.4.28", "numpy==1.20.0") == {"numpy": "1.26.0"}


def test_a_pin_that_works_stays_while_its_neighbours_move():
    assert moves(RTX_5090, "jax[cuda12]==0.4.33", "numpy==1.26.4", "scipy==1.13.1", "opt-einsum==3.3.0") == {
        "jax": "0.6.0"
    }
    assert moves(box(), "jax==0.4.32", "jaxlib==0.4.32", "numpy==1.20.0") == {"numpy": "1.26.0"}  # both were yanked


def test_a_plain_jaxlib_pin_gains_no_tag():
    assert moves(box("470.82", "7.0"), "jax==0.4.20", "jaxlib==0.4.30", python=11) == {"jaxlib": "0.4.20"}
