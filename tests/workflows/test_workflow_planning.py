"""The loop that plans, tries the plan, and plans again without what failed."""

import pytest
import wheels
from planning import box
from workflow_world import CUDA_11, CUDA_12, NO_GPU, TAGGED, world_fixture  # noqa: F401

from jaxfix.index.listings import Listings
from jaxfix.model.errors import BadInput, Change, JaxfixError, Refusal
from jaxfix.model.releases import File
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.wheels import PinnedPackage
from jaxfix.pip.failures import unusable_wheel
from jaxfix.rules.causes import Cause
from jaxfix.workflows import changeset, planning

UNLISTED = "0.4.25+cuda11.cudnn87"  # a build that JAX never published


def plan(world, *requirements, **facts):
    return planning.plan(world.task(*requirements, **facts), world.services)


class Attempts:
    """Raises each error in turn, then succeeds."""

    def __init__(self, *errors):
        self.errors, self.plans = list(errors), []

    def __call__(self, proposal):
        self.plans.append(proposal.plan)
        if self.errors:
            raise self.errors.pop(0)
        return proposal.plan

    def on(self, world, *requirements, fetching=True, **facts):
        return planning.plan_and_try(world.task(*requirements, fetching=fetching, **facts), world.services, self)


def not_fetched(name, version):
    return unusable_wheel(PinnedPackage(name, version), "The connection was reset.")


def pip_failure():
    return JaxfixError(Cause.PIP_FAILED, "pip failed.", "Try again.")


def hints(caught):
    return [hint.topic for hint in caught.value.hints]


@pytest.mark.parametrize(
    "own, facts, read",
    [
        (False, {}, []),
        (False, {"fetching": True}, ["default"]),
        (True, {}, ["own"]),
        (True, {"offline": True}, []),
    ],
    ids=["plan", "install", "plan with the user's page", "offline plan"],
)
def test_the_bundled_list_of_cuda_wheels_serves_until_the_page_matters(world, own, facts, read):
    page = world.page("own" if own else "default", TAGGED)
    chosen = plan(world, legacy_index=page if own else None, **facts)
    (jaxlib,) = (pin for pin in chosen.changes if pin.name == "jaxlib")
    assert (jaxlib.version, world.pages_read, bool(jaxlib.files[0].url)) == (TAGGED, read, bool(read))


@pytest.mark.parametrize("own", [False, True], ids=["JAX's page", "the user's page"])
def test_no_page_is_read_for_a_plan_that_it_could_not_change(world, own):
    facts = {"fetching": True, "legacy_index": world.page("own", TAGGED) if own else None}
    assert plan(world, "jax==0.4.25", machine=NO_GPU, **facts).pins["jaxlib"] == "0.4.25"
    assert plan(world, machine=CUDA_12, **facts).pins["jax-cuda12-plugin"] == "0.4.26"
    assert plan(world, find_links=world.folder(TAGGED), **facts).pins["jaxlib"] == TAGGED
    assert world.pages_read == []


@pytest.mark.parametrize(
    "page, tag, jaxlib, read",
    [
        ("own", "py3-none-any", TAGGED, ["own"]),
        ("own", "cp39-none-any", "0.4.25", ["own"]),
        ("default", "py3-none-any", "0.4.25", []),
    ],
    ids=["it has one", "it has none", "JAX's page is frozen"],
)
def test_the_users_page_may_have_a_wheel_for_a_python_that_the_list_lacks(world, page, tag, jaxlib, read):
    chosen = plan(world, python=13, fetching=True, legacy_index=world.page(page, TAGGED, tag=tag))
    assert (chosen.pins["jaxlib"], world.pages_read) == (jaxlib, read)


def test_the_users_page_is_read_before_a_refusal_even_for_an_offline_install(world):
    facts = {"offline": True, "fetching": True, "find_links": world.folder(stack=True)}
    chosen = plan(world, f"jaxlib=={UNLISTED}", legacy_index=world.page("own", UNLISTED), **facts)
    assert chosen.pins["jaxlib"] == UNLISTED


@pytest.mark.parametrize("page, read", [("own", ["own"]), ("default", [])])
def test_a_refusal_stands_after_one_look_at_the_users_page_and_none_at_jaxs(world, page, read):
    with pytest.raises(Refusal):
        plan(world, "jax==0.4.99", fetching=True, legacy_index=world.page(page, TAGGED))
    assert world.pages_read == read


@pytest.mark.parametrize("turned_off", [True, False], ids=["turned off", "read"])
def test_a_refusal_suggests_the_legacy_page_only_where_none_was_read(world, turned_off):
    with pytest.raises(Refusal) as caught:
        plan(world, f"jaxlib=={TAGGED}", legacy_index="none" if turned_off else world.page("own", UNLISTED))
    assert (Change.LEGACY in [suggestion.change for suggestion in caught.value.suggestions]) == turned_off


def test_a_wheel_given_by_its_path_needs_no_page(world):
    wheel = wheels.build(world.root, "jaxlib", UNLISTED, ["numpy"])
    assert plan(world, str(wheel), fetching=True).pins["jaxlib"] == UNLISTED and not world.pages_read


def test_the_plugin_serves_where_the_page_cannot_be_read(world):
    assert plan(world, fetching=True).pins["jax-cuda11-plugin"] == "0.4.25"
    assert "Going on without the +cuda wheels" in world.notes[0]


def test_the_plugin_stands_in_for_a_cuda_wheel_that_will_not_come(world):
    world.page("default", TAGGED)
    attempts = Attempts(not_fetched("jaxlib", TAGGED))
    chosen = attempts.on(world)
    assert [tried.pins["jaxlib"] for tried in attempts.plans] == [TAGGED, "0.4.25"]
    assert chosen.pins["jax-cuda11-plugin"] == "0.4.25"
    assert world.notes == [remark(Topic.FELL_BACK_ON_PLUGIN, version="0.4.25")]


def test_a_cuda_wheel_from_the_users_folder_stands_in_too(world):
    world.page("default", TAGGED)
    spare = "0.4.25+cuda11.cudnn82"
    chosen = Attempts(not_fetched("jaxlib", TAGGED)).on(world, find_links=world.folder(spare))
    assert chosen.pins["jaxlib"] == spare and world.notes == [remark(Topic.FELL_BACK_ON_JAXLIB, version=spare)]


@pytest.mark.parametrize(
    "requirement, own_link",
    [(f"jaxlib=={TAGGED}", False), ("jax", True)],
    ids=["the tag was asked for", "it is the user's own link"],
)
def test_the_failed_download_is_the_error_where_nothing_can_stand_in(world, requirement, own_link):
    world.page("default", TAGGED)
    error = not_fetched("jaxlib", TAGGED)
    attempts = Attempts(error)
    with pytest.raises(JaxfixError) as caught:
        attempts.on(world, requirement, find_links=world.folder(TAGGED) if own_link else ())
    assert caught.value is error and len(attempts.plans) == 1 and not world.notes


@pytest.mark.parametrize(
    "error, facts",
    [
        (not_fetched("numpy", "1.26.4"), {}),
        (pip_failure(), {"machine": NO_GPU}),
        (pip_failure(), {"offline": True, "fetching": False}),
    ],
    ids=["another download", "pip", "pip offline"],
)
def test_any_other_failure_of_an_attempt_is_final(world, error, facts):
    attempts = Attempts(error)
    with pytest.raises(JaxfixError) as caught:
        attempts.on(world, legacy_index=world.page("own", TAGGED), **facts)
    assert caught.value is error and len(attempts.plans) == 1 and not world.notes


@pytest.mark.parametrize(
    "requirement, facts, expected",
    [
        ("jax==0.4.99", {"offline": True}, [Topic.TRY_REFRESH]),
        ("jax==0.4.99", {}, []),  # the index has just been read
        ("jax", {"no_index": True}, [Topic.FILL_A_FOLDER]),
        ("jaxlib==0.4.26", {"machine": CUDA_11, "offline": True}, []),  # it is listed, and the driver is too old
        ("jax[cuda12]", {"machine": box(os="macos"), "offline": True}, []),
    ],
)
def test_a_refusal_mentions_the_index_only_where_that_may_help(world, requirement, facts, expected):
    with pytest.raises(Refusal) as caught:
        plan(world, requirement, **{"machine": NO_GPU, **facts})
    assert hints(caught) == expected


def test_the_refusal_of_a_plan_that_was_found_is_not_blamed_on_the_lack_of_an_index(world):
    attempts = Attempts(Refusal(Cause.GPU_NOT_EXPOSED, "No GPU is visible.", "Run it elsewhere."))
    with pytest.raises(Refusal) as caught:
        attempts.on(world, machine=NO_GPU, no_index=True, find_links=world.folder("0.4.25", stack=True))
    assert caught.value.cause is Cause.GPU_NOT_EXPOSED and not hints(caught)


def test_a_refusal_with_no_other_way_forward_names_refresh_once(world):
    with pytest.raises(Refusal) as caught:
        plan(world, "jax", "nvidia-cublas-cu12", machine=NO_GPU)
    assert caught.value.remedy.topic is Topic.CHECK_THE_INDEX and not hints(caught)


def test_bad_input_is_not_blamed_on_the_lack_of_an_index(world):
    with pytest.raises(BadInput) as caught:
        plan(world, "jax[cuda12,cuda13]", no_index=True, offline=True)
    assert not hints(caught) and not world.notes


def test_an_offline_plan_uses_what_is_cached_and_names_the_rest(world):
    request = ("jax<0.4.26", "unheard-of", "opt-einsum>3", "-c opt-einsum<3.4")
    plan(world, *(line for line in request if line != "unheard-of"), machine=NO_GPU)
    chosen = plan(world, *request, machine=NO_GPU, offline=True)
    assert (chosen.versions["jax"], chosen.versions["opt-einsum"]) == ("0.4.25", "3.3.0")
    assert remark(Topic.PLANNED_WITHOUT, requirements="unheard-of") in chosen.warnings


@pytest.mark.parametrize("offline", [False, True], ids=["online", "offline install"])
def test_a_missing_package_is_final_where_all_was_read_or_wheels_are_wanted(world, offline):
    links = world.folder("0.4.25", stack=True)
    with pytest.raises(Refusal) as caught:
        plan(world, "jax", "unheard-of", machine=NO_GPU, offline=offline, fetching=offline, find_links=links)
    assert "unheard-of" in str(caught.value.message) and not world.notes


def test_a_second_failed_download_is_final(world):
    world.page("default", TAGGED)
    spare = "0.4.25+cuda11.cudnn82"
    second = not_fetched("jaxlib", spare)
    attempts = Attempts(not_fetched("jaxlib", TAGGED), second)
    with pytest.raises(JaxfixError) as caught:
        attempts.on(world, find_links=world.folder(spare))
    assert caught.value is second and world.topics == [Topic.FELL_BACK_ON_JAXLIB]


@pytest.mark.parametrize("unfit, jaxlib", [(2, "0.4.25+cuda11.cudnn84"), (3, "0.4.25")])
def test_cuda_wheels_that_belie_the_table_are_passed_over_before_any_attempt(world, unfit, jaxlib):
    versions = [f"0.4.25+cuda11.cudnn8{last}" for last in "654"]
    page = world.page("own", *versions)
    world.page("spare", *versions[:unfit], requires=["numpy>=9"])  # it writes the same files
    attempts = Attempts()
    assert attempts.on(world, legacy_index=page).pins["jaxlib"] == jaxlib and len(attempts.plans) == 1


@pytest.fixture
def rereads(world, monkeypatch):
    """The cached index is stale: the real one has lost jax 0.4.26. This lists the times that it was read."""
    plan(world, machine=NO_GPU)
    world.withdraw("jax", "0.4.26")
    times, refresh = [], Listings.refresh

    def counting(repository, name):
        if name == "jax":
            times.append(1)
        return refresh(repository, name)

    monkeypatch.setattr(Listings, "refresh", counting)
    return times


def missing_wheel(name, url=None, version="0.4.25"):
    return unusable_wheel(PinnedPackage(name, version, File("", url=url)), "It is missing.")


def test_a_refusal_rereads_a_stale_index_once(world, rereads):
    with pytest.raises(Refusal):
        plan(world, "jax==0.4.99", machine=NO_GPU)
    assert len(rereads) == 1


def test_a_missing_wheel_is_planned_around_if_the_index_has_lost_it(world, rereads):
    attempts = Attempts(missing_wheel("jax", version="0.4.26"))
    attempts.on(world, machine=NO_GPU)
    assert [each.pins["jax"] for each in attempts.plans] == ["0.4.26", "0.4.25"]


@pytest.mark.parametrize(
    ("error", "times"),
    [(missing_wheel("jaxlib"), 1), (missing_wheel("flax"), 0), (missing_wheel("jaxlib", "file:///a.whl"), 0), (BadInput("", ""), 0)],
    ids=["still listed", "not of the stack", "not from the index", "no download"],
)  # fmt: skip
def test_a_failure_that_the_index_does_not_explain_is_final(world, rereads, error, times):
    attempts = Attempts(error)
    with pytest.raises(JaxfixError) as caught:
        attempts.on(world, "jax==0.4.25", machine=NO_GPU)
    assert caught.value is error and (len(attempts.plans), len(rereads)) == (1, times)


def test_a_file_that_was_replaced_since_it_was_listed_is_planned_anew(world):
    plan(world, machine=NO_GPU)
    world.publish("jaxlib", "0.4.26", "numpy<1.26")
    changes = planning.plan_and_try(world.task(machine=NO_GPU, fetching=True), world.services, changeset.of_plan)
    assert "numpy===1.25.2" in [package.requirement for package in changes.to_fetch]
