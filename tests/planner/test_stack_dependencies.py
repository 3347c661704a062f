"""Which NumPy, SciPy and NVIDIA wheels go with a jax, and what is said when none can."""

import planning
import pytest
import resolvelib
from planning import box
from tiny_index import DRIVER_530, DRIVER_575, dist, facts, inputs, jax, plan, refusal, release, releases, topics

from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.model.errors import Refusal
from jaxfix.model.needs import Origin
from jaxfix.model.remarks import Topic
from jaxfix.model.stack import Libs
from jaxfix.planner import resolve
from jaxfix.planner.choose import choose
from jaxfix.rules.causes import Cause

JAX = jax("0.6.2", 12)
CUDNN, CUBLAS, CUSOLVER = "nvidia-cudnn-cu12", "nvidia-cublas-cu12", "nvidia-cusolver-cu12"


@pytest.mark.parametrize(
    "version, needs, numpy_3, expected",
    [
        ("0.12.1", ["numpy"], release("numpy 3.0", date="2027-01-01"), "2.3.0"),
        ("0.99.0", ["numpy"], release("numpy 3.0", date="2027-01-01"), "3.0"),
        ("0.99.0", ["numpy"], release("numpy 3.0", date="2027-06-01"), "2.3.0"),
        ("0.99.0", ["numpy"], release("numpy 3.0", date="2027-09-01"), "2.3.0"),
        ("0.99.0", ["numpy"], release("numpy 3.0"), "2.3.0"),
        ("0.99.0", ["numpy"], release("numpy 3.0rc1", date="2027-01-01"), "2.3.0"),
        ("0.99.0", ["numpy>=3"], release("numpy 3.0", date="2027-09-01"), "3.0"),
        ("0.99.0", ["numpy", "absl-py>=3"], release("numpy 3.0", date="2027-09-01"), "2.3.0"),
    ],
)
def test_a_new_numpy_major_is_for_a_jax_past_the_audit_that_came_after_it_or_requires_it(
    version, needs, numpy_3, expected
):
    numpys = [release("numpy 2.3.0"), numpy_3, release("numpy 4.0", date="2029-01-01")]
    assert plan([*jax(version, needs=needs, date="2027-06-01"), *numpys], pre=True).pins["numpy"] == expected


@pytest.mark.parametrize("before", ["3.0", "2.3.0"])
def test_a_jax_that_requires_a_far_numpy_major_gets_no_further_one(before):
    numpys = [release(f"numpy {before}"), release("numpy 4.0"), release("numpy 5.0")]
    assert plan([*jax("0.99.0", needs=["numpy>=4"]), *numpys]).pins["numpy"] == "4.0"


@pytest.mark.parametrize(
    "settings, cudnn",
    [
        ({"on": DRIVER_575}, "9.20.0"),
        ({"on": DRIVER_530}, "9.3.0"),
        ({"cuda": 12}, "9.10.2"),
        ({"on": DRIVER_530, "installed": [dist(f"{CUDNN} 9.20.0")]}, "9.20.0"),
        ({"cuda": 12, "installed": [dist("torch 2.9", f"{CUDNN}>=9.15")]}, "9.20.0"),
    ],
)
def test_a_cautious_cudnn_is_preferred_for_drivers_525_to_534_and_for_an_unknown_gpu(settings, cudnn):
    assert plan(jax("0.4.33", 12), **settings).pins[CUDNN] == cudnn


def test_the_caution_over_cudnn_holds_no_other_library_back():
    assert plan([*JAX, *releases(CUBLAS, "9.0", "12.9")], cuda=12).pins[CUBLAS] == "12.9"


def test_an_unknown_gpu_does_not_hold_a_cuda_11_build_to_the_cudnn_for_kepler():
    offered = [*jax("0.4.3", "cuda11.cudnn86"), *releases("nvidia-cudnn-cu11", "8.6.0", "8.9.6")]
    machine = box("520.61", toolkits=(planning.kit("11.8", "8.9.6"),))
    chosen = plan(offered, "nvidia-cudnn-cu11", on=machine)
    assert (chosen.pins["nvidia-cudnn-cu11"], chosen.warnings) == ("8.9.6", ())


SCIPYS = [*jax("0.6.2", needs=("numpy", "scipy")), release("scipy 1.14", "numpy"), release("scipy 1.16", "numpy>=2")]


@pytest.mark.parametrize("installed, scipy", [([], "1.16"), ([dist("scipy 1.14")], "1.14")])
def test_an_installed_dependency_stays_and_a_missing_one_is_the_newest(installed, scipy):
    assert plan(SCIPYS, installed=installed).pins["scipy"] == scipy


@pytest.mark.parametrize(
    "requirements, installed, winner",
    [
        ([], [dist("scipy 1.16", "ml-dtypes<0.5")], "scipy"),
        (["scipy>=1"], [], "scipy"),
        (["ml-dtypes>=0.4"], [], "ml-dtypes"),
    ],
)
def test_of_two_packages_that_hold_each_other_back_the_one_installed_or_given_a_version_wins(
    requirements, installed, winner
):
    newest = {"scipy": release("scipy 1.16", "ml-dtypes<0.5"), "ml-dtypes": release("ml-dtypes 0.5", "scipy<1.16")}
    offered = [*jax("0.6.2"), *newest.values(), release("scipy 1.14"), release("ml-dtypes 0.4")]
    chosen = plan(offered, "ml-dtypes", "scipy", *requirements, installed=installed)
    assert chosen.pins[winner] == newest[winner].version


@pytest.mark.parametrize(
    "bounded, bounding", [("numpy", "scipy"), (CUBLAS, CUSOLVER), ("nvidia-nvjitlink-cu12", "nvidia-nvshmem-cu12")]
)
def test_a_package_that_others_bound_is_settled_after_them_and_so_only_once(bounded, bounding, monkeypatch):
    pinned = []
    monkeypatch.setattr(resolvelib.BaseReporter, "pinning", lambda _, candidate: pinned.append(str(candidate.release)))
    offered = [*JAX, *releases(bounded, "1.0", "2.0"), release(f"{bounding} 1.0", f"{bounded}<2")]
    plan(offered, bounded, bounding)
    assert [pin for pin in pinned if pin.startswith(bounded)] == [f"{bounded} 1.0"]


def test_a_package_that_was_settled_early_gives_way_to_the_newest_of_a_later_one():
    offered = [
        *JAX,
        *releases("ml-dtypes", "0.4", "0.5"),
        release("scipy 1.14"),
        release("scipy 1.16", "ml-dtypes<0.5"),
    ]
    assert plan(offered, "ml-dtypes", "scipy").pins.items() >= {"ml-dtypes": "0.4", "scipy": "1.16"}.items()


def test_a_release_that_leads_nowhere_is_given_up_for_an_older_one():
    offered = [*jax("0.6.2", needs=("etils",)), release("etils 1.0"), release("etils 2.0", "zipp")]
    assert plan([*offered, release("zipp 3.0", "numpy>=9")]).versions["etils"] == "1.0"


def test_a_constraint_binds_a_package_but_does_not_bring_it_in():
    chosen = plan([*JAX, release("scipy 1.16")], "-c numpy<2", "-c scipy<2", "-c nvidia-nvvm<14")
    assert (chosen.pins, chosen.unresolved) == ({"jax": "0.6.2", "jaxlib": "0.6.2", "numpy": "1.26.4"}, ())


def test_a_dependency_with_an_extra_is_pinned_once_with_what_the_extra_needs():
    offered = [*jax("0.6.2", needs=("etils[epath]", "etils<2")), release("zipp 3.0")]
    offered += [release("etils 1.0", 'zipp; extra == "epath"'), release("etils 2.0")]
    assert [(pin.name, pin.version) for pin in plan(offered).packages[2:]] == [("etils", "1.0"), ("zipp", "3.0")]


def test_a_dependency_that_the_index_does_not_cover_is_listed_as_unresolved():
    offered = [*jax("0.6.2", needs=("numpy", "absl-py>=1")), release("numpy 2.3.0", "mkl")]
    assert plan(offered).unresolved == ("absl-py>=1", "mkl")


def test_a_neighbours_bound_on_an_nvidia_wheel_that_nothing_installs_does_not_bring_it_in():
    chosen = plan(JAX, installed=[dist("torch 2.9", "nvidia-curand-cu12==10.3")])
    assert (chosen.unresolved, list(chosen.versions)) == ((), ["jax", "jaxlib", "numpy"])


SMALL = [*jax("0.6.2", needs=("opt-einsum>=3",)), *releases("opt-einsum", "2.0", "3.3", "3.4")]


@pytest.mark.parametrize("installed, expected", [("3.3", "3.3"), ("2.0", "3.4")])
def test_a_small_dependency_stays_if_jax_accepts_it(installed, expected):
    assert plan(SMALL, installed=[dist(f"opt-einsum {installed}")]).versions["opt-einsum"] == expected


def test_a_neighbours_quarrel_with_an_installed_small_dependency_is_not_the_stacks_to_settle():
    neighbour = dist("tensorflow 2.0", "opt-einsum<3")
    assert plan(SMALL, installed=[neighbour, dist("opt-einsum 3.3")]).versions["opt-einsum"] == "3.3"
    warnings = plan(SMALL, installed=[neighbour]).warnings  # as with pip
    assert [told["dist"] for told in facts(warnings, Topic.BREAKS_PACKAGE)] == ["tensorflow 2.0"]


def test_a_small_dependency_comes_in_a_release_that_suits_the_neighbours_too():
    chosen = plan(SMALL, installed=[dist("tensorflow 2.0", "opt-einsum<3.4")])
    assert (chosen.versions["opt-einsum"], chosen.warnings) == ("3.3", ())


def test_an_old_clash_is_mended_only_for_a_package_that_is_named():
    installed = [dist("numba 0.59", "numpy<2"), dist("numpy 2.3.0")]
    left = plan(JAX, installed=installed)
    assert left.pins["numpy"] == "2.3.0" and Topic.OLD_CLASHES in [each.topic for each in left.reasons]
    assert plan(JAX, "numba", installed=installed).pins["numpy"] == "1.26.4"


def test_condas_numpy_is_kept_even_at_the_price_of_an_older_jax():
    offered = [*jax("0.10.2", needs=("numpy>=2",)), *JAX]
    chosen = plan(offered, installed=[dist("numpy 1.26.4", conda=True)])
    assert (chosen.pins["jax"], chosen.pins["numpy"], chosen.warnings) == ("0.6.2", "1.26.4", ())
    assert plan(offered, installed=[dist("numpy 1.26.4")]).pins["jax"] == "0.10.2"


def test_condas_small_packages_are_replaced_like_any_other():
    chosen = plan(SMALL, installed=[dist("opt-einsum 2.0", conda=True)])
    assert (chosen.versions["opt-einsum"], chosen.warnings) == ("3.4", ())


def test_pips_scipy_moves_before_condas_numpy():
    chosen = plan(SCIPYS, installed=[dist("scipy 1.16", "numpy>=2"), dist("numpy 1.26.4", conda=True)])
    assert (chosen.pins["scipy"], chosen.pins["numpy"]) == ("1.14", "1.26.4")


def test_condas_numpy_is_replaced_with_a_warning_where_nothing_else_works():
    chosen = plan(JAX, "numpy>=2", installed=[dist("numpy 1.26.4", conda=True), dist("scipy 1.14", conda=True)])
    (warning,) = facts(chosen.warnings, Topic.DESPITE)
    assert (chosen.pins["numpy"], warning["objection"].cause) == ("2.3.0", Cause.CONDA_BUILD_OR_MIX)


@pytest.mark.parametrize(
    "requirement, numpy, warnings", [("numpy", "1.26.4", []), ("numpy>=2", "2.3.0", [Topic.GOING_AHEAD])]
)
def test_allow_lifts_an_undeclared_ceiling_only_where_it_must(requirement, numpy, warnings):
    chosen = plan(jax("0.4.25"), requirement, allow=frozenset({Cause.PYTHON_DEP_DRIFT}))
    assert (chosen.pins["numpy"], topics(chosen.warnings)) == (numpy, warnings)


@pytest.mark.parametrize(
    "requirement, allowed", [("numpy>=2", Cause.GPU_TOO_OLD), ("numpy==9", Cause.WHEEL_NOT_RESOLVABLE)]
)
def test_allow_lifts_neither_another_limit_nor_the_users_own_pin(requirement, allowed):
    assert refusal(jax("0.4.25"), requirement, allow=frozenset({allowed}))


def test_libraries_that_do_not_load_together_are_kept_apart_unless_allowed():
    offered = [*JAX, *releases(CUSOLVER, "11.7.3", "11.7.4"), *releases(CUBLAS, "12.8", "12.9")]
    request = (offered, CUSOLVER, f"{CUBLAS}==12.8")
    assert plan(*request, on=DRIVER_575, libs=Libs.PIP).pins[CUSOLVER] == "11.7.3"
    clash = (offered, f"{CUSOLVER}==11.7.4", f"{CUBLAS}==12.8")
    assert refusal(*clash, on=DRIVER_575).cause is Cause.NVIDIA_WHEEL_DRIFT
    assert plan(*clash, on=DRIVER_575, allow=frozenset({Cause.NVIDIA_WHEEL_DRIFT})).pins[CUSOLVER] == "11.7.4"


def clashing(error):
    objection = error.dead_end.objection
    return [(need.origin, need.requirement) for need in dict(objection.why.facts)["needs"]], objection.blames


def test_a_clash_names_only_the_needs_that_cannot_hold_together():
    offered = [*jax("0.4.25", needs=("numpy>=1.22",)), release("scipy 1.14")]
    error = refusal(offered, "numpy>=2", "scipy<1.20", "-c numpy<2.9")
    assert clashing(error) == ([(Origin.USER, "numpy>=2"), (Origin.RULE, "numpy<2")], None)
    assert (error.cause, error.dead_end.unlisted) == (Cause.PYTHON_DEP_DRIFT, False)


def test_of_two_equal_needs_the_neighbours_is_blamed():
    error = refusal(jax("0.6.2", needs=("numpy>=2",)), "numpy<2", installed=[dist("numba 0.59", "numpy<2")])
    assert clashing(error) == ([(Origin.DECLARED, "numpy>=2"), (Origin.NEIGHBOUR, "numpy<2")], "numba 0.59")
    assert error.cause is Cause.PYTHON_DEP_DRIFT


@pytest.mark.parametrize(
    "requirement, topic", [("numpy==2.0.404", Topic.RELEASE_NOT_ON_OFFER), ("scipy", Topic.PROJECT_NOT_ON_OFFER)]
)
def test_a_dependency_that_is_not_on_offer_is_no_clash(requirement, topic):
    dead_end = refusal(JAX, requirement).dead_end
    assert (dead_end.objection.why.topic, dead_end.unlisted) == (topic, True)


def test_a_clash_that_no_one_packages_bounds_explain_is_not_pinned_on_them():
    offered = [*jax("0.6.2", needs=("ml-dtypes", "numpy", "scipy")), release("ml-dtypes 0.4")]
    offered += [release("ml-dtypes 0.5", "numpy<2"), release("numpy 1.26.4", "scipy<1.16"), release("scipy 1.16")]
    offered += [release("numpy 2.3.0", "scipy<1.16")]
    error = refusal([*offered, release("scipy 1.14", "ml-dtypes>=0.5", "numpy>=2")])
    assert (error.dead_end.objection.why.topic, error.dead_end.unlisted) == (Topic.NOTHING_FITS, False)


def test_a_damaged_small_dependency_that_cannot_be_fetched_again_is_named_with_its_version():
    error = refusal(jax("0.6.2", needs=("etils",)), installed=[dist("etils 1.0", damage=("etils.py",))], online=True)
    no_wheel = dict(error.dead_end.objection.why.facts)["parts"][-1]
    assert dict(no_wheel.facts)["release"] == "etils 1.0"


def test_a_bound_that_leaves_only_releases_without_a_wheel_blames_its_author():
    numpys = [release("numpy 1.26.4", tags="cp39-cp39-win_amd64"), release("numpy 2.3.0")]
    objection = refusal([*JAX, *numpys], installed=[dist("numba 0.59", "numpy<2")]).dead_end.objection
    assert (objection.why.topic, objection.blames) == (Topic.NEEDS_LEAVE_NO_WHEEL, "numba 0.59")


def test_the_resolver_gives_up_with_a_refusal(monkeypatch):
    monkeypatch.setattr(resolve, "_MAX_ROUNDS", 1)
    assert refusal(SCIPYS).dead_end.objection.why.topic is Topic.DOES_NOT_SETTLE


@pytest.fixture
def rounds(monkeypatch):
    """An item for each round of the resolver. A search that wanders is stopped, since it could take minutes."""
    counted = []

    def count(_reporter, index):
        counted.append(index)
        assert len(counted) <= 1000

    monkeypatch.setattr(resolvelib.BaseReporter, "starting_round", count)
    return counted


def test_a_package_that_has_clashed_is_settled_before_those_that_have_no_part_in_it(rounds):
    bystanders = [release(f"{name} 1.{minor}") for name in ("absl-py", "etils") for minor in range(20)]
    offered = [*jax("0.6.2", needs=("absl-py", "etils", "numpy", "scipy")), release("scipy 1.16", "numpy>=9")]
    assert choose(ReleaseFinder(inputs([*offered, *bystanders]))).choice is None
    assert 0 < len(rounds) < 100  # there are 400 pairs of bystanders


@pytest.mark.parametrize(
    "pins", [(f"{CUSOLVER}==11.7.4.40", f"{CUBLAS}==12.8.5.5"), (f"{CUSOLVER}>=11.7.4", f"{CUBLAS}<12.9")]
)
def test_a_clash_between_two_libraries_on_the_bundled_index_is_refused_after_little_work(pins, rounds):
    with pytest.raises(Refusal) as raised:
        planning.plan(DRIVER_575, "jax==0.12.1", *pins)
    assert raised.value.cause is Cause.NVIDIA_WHEEL_DRIFT
    assert 0 < len(rounds) < 400  # about 100, with the trials of the ways out
