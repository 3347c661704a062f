"""Which releases the planner may choose from, and why one cannot be installed."""

import pytest
from planning import box
from tiny_index import as_installed, dist, inputs, jax, plan, refusal, release, releases, wheel_file

from jaxfix.model.plan import Action
from jaxfix.model.releases import File, Files
from jaxfix.model.remarks import Topic
from jaxfix.planner import planning as planner
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say

JAX = jax("0.6.2")


def pin_of(chosen, name):
    return next(pin for pin in chosen.packages if pin.name == name)


@pytest.mark.parametrize(
    "requirement, settings, numpy",
    [
        ("numpy", {}, "2.1.0"),
        ("numpy>=2", {}, "2.1.0"),
        ("numpy==2.*", {}, "2.1.0"),
        ("numpy", {"pre": True}, "2.3.0rc1"),
        ("numpy>=2.0.0rc1", {}, "2.3.0rc1"),
        ("numpy==2.2.0", {}, "2.2.0"),
        ("numpy", {"installed": [dist("numpy 2.2.0")]}, "2.2.0"),
        ("numpy", {"installed": [dist("numpy 2.3.0rc1")], "force": True}, "2.3.0rc1"),
    ],
)
def test_as_with_pip_yanked_releases_and_prereleases_count_only_if_named_or_installed(requirement, settings, numpy):
    offered = [*JAX, release("numpy 2.1.0"), release("numpy 2.2.0", yanked=True), release("numpy 2.3.0rc1")]
    assert plan(offered, requirement, **settings).pins["numpy"] == numpy


@pytest.mark.parametrize("damage, wanted", [((), "2.3.0"), (("jax/core.py",), "1.26.4")])
def test_an_installed_package_speaks_for_itself_unless_it_is_damaged(damage, wanted):
    own = dist("jax 0.6.2", "jaxlib==0.6.2", "numpy>=2", damage=damage)
    assert plan(jax("0.6.2", needs=("numpy<2",)), installed=[own]).pins["numpy"] == wanted


def test_an_installed_package_is_not_weighed_again_as_the_index_describes_it():
    own = dist("scipy 1.15.0", "numpy>=3")
    offered = [*jax("0.6.2", needs=("scipy",)), *releases("scipy", "1.14.0", "1.15.0")]
    assert plan(offered, installed=[own]).pins["scipy"] == "1.14.0"


@pytest.mark.parametrize(
    "requirements, settings, moved",
    [
        (["jax"], {}, []),
        (["jax"], {"upgrade": True}, ["jax", "jaxlib"]),
        (["jaxlib"], {"upgrade": True}, ["jax", "jaxlib"]),
        (["numpy"], {"upgrade": True}, ["numpy"]),
        (["jax"], {"upgrade": True, "eager": True}, ["jax", "jaxlib", "numpy"]),
    ],
)
def test_upgrade_moves_what_was_named_and_jax_moves_with_jaxlib(requirements, settings, moved):
    installed = [*as_installed(jax("0.5.3")), dist("numpy 1.26.4")]
    chosen = plan([*JAX, *jax("0.5.3")], *requirements, installed=installed, **settings)
    assert [pin.name for pin in chosen.changes] == moved


def test_upgrade_leaves_condas_jax_alone():
    chosen = plan([*JAX, *jax("0.5.3")], installed=as_installed(jax("0.5.3"), conda=True), upgrade=True)
    assert chosen.pins["jax"] == "0.5.3"


@pytest.mark.parametrize(
    "settings, numpy",
    [
        ({"installed": [dist("numpy 2.9")]}, "2.9"),
        ({"installed": [dist("numpy 2.9", damage=("numpy/core.py",))]}, "2.3.0"),
        ({"installed": [dist("numpy 2.9")], "force": True}, "2.3.0"),
        ({"installed": [dist("numpy 2.9", conda=True)], "force": True}, "2.9"),
    ],
)
def test_a_version_that_is_not_on_offer_serves_unless_it_would_have_to_be_fetched(settings, numpy):
    assert plan(JAX, **settings).pins["numpy"] == numpy


def test_a_place_is_the_only_release_of_its_project():
    chosen = plan(JAX, wheel_file("numpy 2.1"), force=True)
    assert (chosen.pins["numpy"], pin_of(chosen, "numpy").is_on_disk) == ("2.1", True)
    assert "numpy>=2.2" in say(refusal(JAX, wheel_file("numpy 2.1"), "numpy>=2.2").message)


@pytest.mark.parametrize("newest", [{"requires_python": ">=3.13"}, {"tags": "cp312-cp312-win_amd64"}])
def test_a_release_for_another_python_or_platform_is_passed_over(newest):
    assert plan([*JAX, release("numpy 2.1.0"), release("numpy 2.2.0", **newest)]).pins["numpy"] == "2.1.0"


def test_a_pin_lists_the_files_that_suit_with_the_one_that_pip_would_take_first():
    platforms = ["manylinux1_x86_64", "manylinux2014_x86_64", "manylinux_2_28_x86_64", "win_amd64"]
    files = [File(f"numpy-2.3.0-cp312-cp312-{platform}.whl") for platform in platforms]
    own = File("numpy-2.3.0-py3-none-any.whl", url="file:///wheels/numpy-2.3.0-py3-none-any.whl")
    pin = pin_of(plan([*JAX, release("numpy 2.3.0", files=Files.of(*files, own))]), "numpy")
    assert (pin.action, pin.files) == (Action.INSTALL, (files[2], files[1], files[0], own))


def test_of_two_wheels_that_suit_as_well_the_one_on_disk_comes_first():
    name = "numpy-2.3.0-py3-none-any.whl"
    files = File(name), File(name, url=f"file:///wheels/{name}")
    assert pin_of(plan([*JAX, release("numpy 2.3.0", files=Files.of(*files))]), "numpy").files == files[::-1]


ARM = box(arch="aarch64")
MAC = box(os="macos", arch="arm64")
UNRESOLVABLE = Cause.WHEEL_NOT_RESOLVABLE


@pytest.mark.parametrize(
    "tags, machine, cause, topic, some_facts",
    [
        ("cp312-cp312-manylinux_2_27_x86_64 cp312-cp312-manylinux_2_31_x86_64", box(glibc="2.17"),
         Cause.GLIBC_TOO_OLD, Topic.NEEDS_GLIBC, {"release": "jaxlib 0.6.2", "wanted": "2.27", "glibc": "2.17"}),
        ("cp312-cp312-manylinux2014_x86_64", box(glibc="2.12"), Cause.GLIBC_TOO_OLD, Topic.NEEDS_GLIBC, {"wanted": "2.17"}),
        ("cp312-cp312-manylinux1_x86_64", box(musl=True), Cause.GLIBC_TOO_OLD, Topic.NEEDS_GLIBC_AT_ALL, {"wanted": "2.5"}),
        ("cp312-cp312-manylinux2014_x86_64", ARM, Cause.AARCH64_WHEEL_GAP, Topic.NO_WHEEL, {"platform": "aarch64"}),
        ("cp312-cp312-manylinux2014_x86_64", box(arch="ppc64le"), UNRESOLVABLE, Topic.NO_WHEEL, {}),
        ("cp312-cp312-manylinux2014_x86_64", MAC, UNRESOLVABLE, Topic.NO_WHEEL, {}),
        ("cp312-cp312-win_amd64", ARM, UNRESOLVABLE, Topic.NO_WHEEL, {}),
        ("py3-none-win_amd64", box(), UNRESOLVABLE, Topic.NO_WHEEL, {}),
        ("cp39-cp39-manylinux2014_x86_64 cp310-cp310-manylinux2014_x86_64", box(),
         UNRESOLVABLE, Topic.OTHER_PYTHONS, {"pythons": ("3.9", "3.10"), "python": "3.12"}),
    ],
)  # fmt: skip
def test_a_missing_wheel_is_put_down_to_the_fact_that_binds(tags, machine, cause, topic, some_facts):
    objection = refusal(jax("0.6.2", tags=tags), on=machine).dead_end.objection
    assert (objection.cause, objection.why.topic) == (cause, topic)
    assert some_facts.items() <= dict(objection.why.facts).items()


def test_a_release_for_later_pythons_says_which():
    why = refusal(jax("0.6.2", requires_python=">=3.13")).dead_end.objection.why
    assert why.topic is Topic.NEEDS_PYTHON
    assert dict(why.facts) == {"release": "jax 0.6.2", "wanted": ">=3.13", "python": "3.12"}


@pytest.mark.parametrize("versions, named", [(["2.3.0"], "numpy 2.3.0"), (["2.2.0", "2.3.0"], "numpy")])
def test_a_dependency_without_a_wheel_is_named_with_its_version_if_there_is_only_one(versions, named):
    numpys = [release(f"numpy {version}", tags="cp312-cp312-win_amd64") for version in versions]
    why = refusal([*JAX, *numpys]).dead_end.objection.why
    assert why.topic is Topic.NEEDS_LEAVE_NO_WHEEL
    assert dict(dict(why.facts)["parts"][-1].facts)["release"] == named


def test_planning_leaves_its_inputs_fit_for_another_plan():
    given = inputs(JAX, installed=[dist("numpy 2.9")])
    assert planner.plan(given) == planner.plan(given)
    assert [each.version for each in given.listing.releases("numpy")] == ["2.3.0", "1.26.4"]
