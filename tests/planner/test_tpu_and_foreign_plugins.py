"""TPUs, and the plugins of which jaxfix knows little: Apple's and Intel's."""

import random

import pytest
import tiny_index
from machines import ROCM_6_4, ROCM_7_2, node
from planning import after, box, plan, refusal, said, ways_out
from tiny_index import dist, facts, release, topics

from jaxfix.cli import show
from jaxfix.model.accelerators import Tpu
from jaxfix.model.errors import Change, Refusal
from jaxfix.model.remarks import Topic
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say

TPU_VM = box(tpu=Tpu("v5e", 4))
MAC = box(os="macos", arch="arm64", macos="15.3")
TORCH_XLA = dist("torch-xla 2.8.0", 'libtpu==0.0.17; extra == "tpu"')


@pytest.mark.parametrize(
    "requirement, python, jax, libtpu",
    [
        ("jax", 11, "0.10.2", "0.0.42"),
        ("jax", 10, "0.6.2", "0.0.17"),
        ("jax==0.7.2", 12, "0.7.2", "0.0.23"),
        ("jax==0.4.38", 12, "0.4.38", "0.0.7"),  # its extra also names a nightly that no index has
        ("libtpu==0.0.32", 12, "0.8.3", "0.0.32"),
    ],
)
def test_libtpu_is_the_one_that_the_release_asks_for(requirement, python, jax, libtpu):
    chosen = plan(TPU_VM, "jax", requirement, python=python)
    assert (chosen.backend.name, chosen.libs, chosen.pins["jax"], chosen.pins["libtpu"]) == ("tpu", None, jax, libtpu)
    assert chosen.unresolved == ("requests",) and chosen.target.notice is None


def test_the_metadata_of_a_release_outranks_the_table_and_the_newest_fix_is_taken():
    lines = ('libtpu-nightly==0.1.dev1; extra == "tpu"', 'libtpu==0.0.99.*; extra == "tpu"')
    offered = [*tiny_index.jax("0.6.2", needs=lines), *tiny_index.releases("libtpu", "0.0.17", "0.0.99", "0.0.99.1")]
    assert tiny_index.plan(offered, on=TPU_VM).pins["libtpu"] == "0.0.99.1"


def test_a_jax_whose_libtpu_is_unknown_or_absent_is_passed_over():
    offered = [*tiny_index.jax("0.99.0"), *tiny_index.jax("0.7.0"), *tiny_index.jax("0.6.2"), release("libtpu 0.0.17")]
    chosen = tiny_index.plan(offered, "jax[tpu]")
    assert chosen.pins["jax"] == "0.6.2" and "which libtpu" in said(chosen.reasons)


@pytest.mark.parametrize("requirements, options", [(["jax[tpu]"], {}), ([], {"tpu": True}), (["jax", "libtpu"], {})])
def test_a_tpu_can_be_declared_for_an_image(requirements, options):
    assert plan(box(login_node=True), *requirements, **options).pins == plan(TPU_VM).pins


def test_each_vendor_has_its_own_majors():
    assert plan(node("gfx942", ROCM_7_2), "jax[cuda12,rocm,rocm7]").backend.name == "rocm7"


def test_a_declared_tpu_outranks_a_gpu_but_a_bare_libtpu_does_not():
    assert plan(box("580.65", "8.0"), "jax[tpu]").backend.name == "tpu"
    beside = plan(box("580.65", "8.0"), "jax", "libtpu")
    assert beside.backend.name == "cuda13" and "libtpu" in beside.pins


def test_an_old_jax_needs_googles_page_and_gets_its_nightly_from_it():
    assert "libtpu_releases.html" in say(refusal(box(), "jax[tpu]==0.4.30").message)
    offered = [
        *tiny_index.jax("0.4.30"),
        *tiny_index.releases("libtpu-nightly", "0.1.dev20240617+default", "0.1.dev20241002"),
    ]
    assert tiny_index.plan(offered, "jax[tpu]").pins["libtpu-nightly"] == "0.1.dev20240617+default"


@pytest.mark.parametrize("machine, requirement", [(TPU_VM, "jax==0.4.30"), (TPU_VM._replace(arch="aarch64"), "jax")])
def test_a_tpu_that_cannot_be_served_gets_the_cpu_build_unless_it_was_asked_for(machine, requirement):
    chosen = plan(machine, requirement)
    assert chosen.pins == plan(machine._replace(tpu=None), requirement).pins
    assert "No TPU build can work here" in say(chosen.target.notice)
    assert Change.CPU in [each.change for each in refusal(machine, requirement, tpu=True).suggestions]


def test_an_old_glibc_holds_libtpu_back():
    assert plan(TPU_VM._replace(glibc="2.28")).pins["libtpu"] == "0.0.10"


def test_an_installed_tpu_build_keeps_its_kind_and_a_wrong_libtpu_is_mended():
    installed = after(plan(TPU_VM, "jax==0.8.0"))
    assert plan(box(), installed=installed).is_satisfied and plan(box(), installed=installed, cpu=True).remove == (
        "libtpu",
    )
    mended = plan(TPU_VM, installed=with_libtpu("0.0.17"))
    assert [(pin.name, pin.version) for pin in mended.changes] == [("libtpu", "0.0.24")]
    assert "libtpu 0.0.17 is replaced" in said(mended.reasons)
    assert Change.CPU in ways_out(refusal(TPU_VM, "jax==0.4.30", installed=installed))


def with_libtpu(version):
    installed = after(plan(TPU_VM, "jax==0.8.0"))
    return [each._replace(version=version) if each.name == "libtpu" else each for each in installed]


def test_a_later_libtpu_that_the_user_chose_stays_with_a_warning_until_the_extra_is_asked_for():
    for chosen in (plan(TPU_VM, installed=with_libtpu("0.0.32")), plan(TPU_VM, "jax==0.8.0", "libtpu==0.0.32")):
        assert (chosen.pins["jax"], chosen.pins["libtpu"]) == ("0.8.0", "0.0.32")
        assert "a later libtpu may not work" in said(chosen.warnings)
    assert plan(TPU_VM, "jax[tpu]", installed=with_libtpu("0.0.32")).pins["libtpu"] == "0.0.24"
    assert refusal(TPU_VM, "jax==0.8.0", "libtpu==0.0.17").cause


@pytest.mark.parametrize("machine", [box(), box("580.65", "8.0"), TPU_VM])
@pytest.mark.parametrize("leftover", ["libtpu 0.0.11", "libtpu-nightly 0.1.dev20241002"])
def test_a_libtpu_from_before_jax_is_settled_by_the_first_install(machine, leftover):
    installed = after(plan(machine, installed=[dist(leftover)]), [dist(leftover)])
    assert leftover not in map(str, installed) and plan(machine, installed=installed).is_satisfied


@pytest.mark.parametrize("machine, libtpu", [(box(), "0.0.24"), (TPU_VM, "0.0.11")])
def test_a_libtpu_that_has_no_chips_or_is_no_use_to_the_installed_jax_refuses_no_pin(machine, libtpu):
    chosen = plan(machine, "jax==0.4.28", installed=with_libtpu(libtpu))
    assert (chosen.backend.name, chosen.remove) == ("cpu", ("libtpu",))
    assert "No TPU build can work here" in say(chosen.target.notice)


def test_a_named_libtpu_costs_nobody_a_cuda_build_and_is_refused_only_on_the_chips():
    assert plan(box(), "jax", "libtpu", installed=after(plan(box("580.65", "8.0")))).remove == ()
    assert plan(box(base_image_cuda="12.4.1"), "jax", "libtpu").backend.name == "cuda12"
    assert plan(box(), "jax==0.6.2", "libtpu==0.0.11").backend.name == "cpu"
    assert refusal(TPU_VM, "jax==0.6.2", "libtpu==0.0.11").cause is Cause.VERSION_SKEW


def test_a_libtpu_of_condas_is_not_removed():
    assert plan(box("580.65", "8.0"), installed=[dist("libtpu 0.0.11", conda=True)]).remove == ()


def test_a_libtpu_that_does_not_exist_is_no_reason_to_try_a_jax_that_names_none():
    offered = [*tiny_index.jax("0.99.0"), release("libtpu 0.0.17")]
    error = tiny_index.refusal(offered, "jax[tpu]", "libtpu==0.0.99")
    assert error.dead_end.objection.why.topic is Topic.LIBTPU_UNKNOWN


def test_the_empty_nightly_is_no_later_libtpu():
    libtpus = [dist("libtpu 0.0.2"), dist("libtpu-nightly 0.1.dev20241010+nightly.cleanup")]
    chosen = plan(TPU_VM, installed=[*after(plan(box(), "jax==0.4.34")), *libtpus])
    assert "libtpu" in chosen.pins and chosen.remove == ("libtpu-nightly",)


def test_a_pin_does_not_cost_the_tpu_build_that_shares_its_libtpu():
    shared = [TORCH_XLA, dist("libtpu 0.0.17")]
    installed = after(plan(TPU_VM, installed=shared), shared)
    assert Change.CPU in ways_out(refusal(TPU_VM, "jax==0.8.0", installed=installed))


def test_only_a_libtpu_that_the_user_installs_on_linux_is_a_hint():
    offered = [*tiny_index.jax("0.6.2"), release("libtpu 0.0.17")]
    assert tiny_index.plan(offered, "jax", "libtpu").backend.name == "tpu"
    assert tiny_index.plan(offered, "jax", "-c libtpu==0.0.17").backend.name == "cpu"
    assert tiny_index.plan(offered, "jax", "libtpu", on=MAC).backend.name == "cpu"
    assert plan(box(), "jax", "torch-xla[tpu]", installed=[TORCH_XLA]).backend.name == "cpu"
    assert refusal(box(), "jax[tpu]==0.6.2", "libtpu==0.0.11").cause is Cause.VERSION_SKEW


def test_the_target_is_the_machines_that_have_chips_or_else_all():
    assert plan([box(), TPU_VM]).target.machines == (TPU_VM,)
    assert plan(box(), tpu=True).target.machines == (box(),)


def test_a_later_libtpu_goes_with_its_jax_and_only_a_replaced_one_is_said_to_be():
    moved = plan(TPU_VM, "jax==0.7.1", "numpy<2", installed=with_libtpu("0.0.32"))
    assert moved.pins["libtpu"] == "0.0.20"
    assert [each["dist"] for each in facts(moved.reasons, Topic.LIBTPU_REPLACED)] == ["libtpu 0.0.32"]
    for installed in ([], with_libtpu("0.0.24")):
        assert Topic.LIBTPU_REPLACED not in topics(plan(TPU_VM, installed=installed).reasons)
    assert plan(box(), "jax", "libtpu", installed=with_libtpu("0.0.32")).is_satisfied


def test_a_later_libtpu_overrides_the_pin_only_if_it_is_the_users_and_exists():
    offered = [*tiny_index.jax("0.6.2"), *tiny_index.releases("libtpu", "0.0.17", "0.0.17.1", "0.0.20")]
    assert not tiny_index.plan(offered, "jax[tpu]", "libtpu==0.0.17.1").warnings
    assert tiny_index.refusal(offered, "jax[tpu]", installed=[dist("other 1.0", "libtpu==0.0.20")]).cause
    assert "later libtpu" not in say(tiny_index.refusal(offered, "jax[tpu]", "libtpu==0.0.99").message)
    assert "libtpu_releases" not in say(tiny_index.refusal(offered[:-3], "jax[tpu]").message)


def test_a_later_nightly_can_be_named_and_so_can_a_libtpu_for_a_jax_that_names_none():
    nightlies = tiny_index.releases("libtpu-nightly", "0.1.dev20240101", "0.1.dev20240617", "0.1.dev20241002")
    old = [*tiny_index.jax("0.4.30"), *nightlies]
    assert "a later libtpu" in said(tiny_index.plan(old, "jax[tpu]", "libtpu-nightly==0.1.dev20241002").warnings)
    assert tiny_index.refusal(old, "jax[tpu]", "libtpu-nightly==0.1.dev20240101").cause is Cause.VERSION_SKEW
    new = [*tiny_index.jax("0.99.0"), release("libtpu 0.0.99")]
    chosen = tiny_index.plan(new, "jax[tpu]", "libtpu==0.0.99", installed=[dist("libtpu 0.0.17")])
    assert "not known which libtpu" in said(chosen.warnings)


def test_a_libtpu_that_the_metadata_gives_by_its_address_is_taken_from_the_table():
    line = 'libtpu-nightly @ https://example.invalid/libtpu_nightly-0.1.dev1-py3-none-any.whl ; extra == "tpu"'
    offered = [
        *tiny_index.jax("0.4.30", needs=(line,)),
        *tiny_index.releases("libtpu-nightly", "0.1.dev20240617", "0.1.dev20241002"),
    ]
    assert tiny_index.plan(offered, "jax[tpu]").pins["libtpu-nightly"] == "0.1.dev20240617"


def test_the_tpu_is_not_blamed_for_a_jax_that_goes_back_for_another_reason():
    chosen = plan(TPU_VM, "jax", "numpy<2", installed=after(plan(box())))
    assert chosen.pins["jax"] == "0.7.1" and not chosen.warnings


def test_a_container_without_its_hosts_tpu_gets_the_cpu_build_and_the_reason():
    machine = box(tpu=Tpu("v5e", 4, exposed=False))
    assert plan(machine).backend.name == "cpu" and "--privileged" in say(plan(machine).target.notice)
    assert plan(machine, tpu=True).backend.name == "tpu"


def test_another_frameworks_libtpu_is_neither_removed_nor_replaced_nor_a_sign():
    installed = [TORCH_XLA, dist("libtpu 0.0.17")]
    assert plan(TPU_VM, installed=installed).pins["jax"] == "0.6.2"
    for machine, backend in ((box(), "cpu"), (box("580.65", "8.0"), "cuda13")):
        chosen = plan(machine, installed=installed)
        assert (chosen.backend.name, chosen.remove) == (backend, ())


def test_a_package_that_asks_for_a_tpu_binds_only_when_it_is_being_installed():
    trainer = dist("trainer 1.0", "jax[tpu]==0.4.30")
    assert plan(box(), installed=[trainer]).backend.name == "cpu"
    assert refusal(box(), "jax", "trainer", installed=[trainer]).cause


@pytest.mark.parametrize(
    "requirements, installed", [(["jax-metal"], []), ([], [dist("jax-metal 0.1.1", "jax>=0.4.34")])]
)
def test_jax_metal_caps_jax_and_gets_a_word_on_its_state(requirements, installed):
    chosen = plan(MAC, "jax", *requirements, installed=installed)
    assert (chosen.pins["jax"], chosen.pins["jaxlib"]) == ("0.5.0", "0.5.0")
    assert (topics(chosen.warnings), chosen.target.notice) == ([Topic.METAL_IS_ABANDONED], None)
    assert "jax-metal needs jax<=0.5.0" in said(chosen.reasons)
    assert show.headline(chosen) == "jax 0.5.0 with jax-metal"


def test_a_later_jax_beside_jax_metal_is_refused_unless_that_is_allowed():
    assert refusal(MAC, "jax==0.6.2", "jax-metal").cause is Cause.MACOS
    assert plan(MAC, "jax==0.6.2", "jax-metal", allow={Cause.MACOS}).pins["jax"] == "0.6.2"


def test_intel_macs_end_at_0_4_38():
    assert plan(MAC._replace(arch="x86_64")).pins["jax"] == "0.4.38"
    assert plan(MAC).pins["jax"] == plan(box()).pins["jax"]


def test_an_accelerators_extra_that_jax_lacks_is_refused():
    error = refusal(box(), "jax[oneapi]", python=11)
    assert error.dead_end.objection.why.topic is Topic.LACKS_EXTRA
    assert [(each.change, each.value) for each in error.suggestions] == [(Change.PYTHON, "3.12")]
    assert refusal(MAC, "jax[metal]").message.topic is Topic.NO_SUCH_EXTRA


def test_a_foreign_extra_brings_its_plugin_beside_the_cpu_build_and_the_plugin_has_its_say():
    extra = ('jax-oneapi-plugin; extra == "oneapi"',)
    offered = [each for version in ("0.11.2", "0.12.0") for each in tiny_index.jax(version, 13, needs=extra)]
    offered += [*tiny_index.jax("0.10.2"), release("jax-oneapi-plugin 0.11.2", "jaxlib==0.11.2")]
    chosen = tiny_index.plan(offered, "jax[oneapi]", on=box("580.65", "8.0"))
    assert (chosen.backend.name, chosen.versions["jax-oneapi-plugin"]) == ("cpu", "0.11.2")
    assert show.headline(chosen) == "jax 0.11.2 with jax[oneapi]"


def test_the_first_jax_with_an_extra_serves_and_a_package_that_stays_binds_nobody_to_it():
    assert plan(box(), "jax[oneapi]==0.11.0").pins["jax"] == "0.11.0"
    assert plan(box(), "jax==0.8.0", installed=[dist("trainer 1.0", "jax[oneapi]")]).pins["jax"] == "0.8.0"


ANY_MACHINE = [
    *(box(), box("575.57", "8.0"), TPU_VM, box(tpu=Tpu(exposed=False))),
    *(node("gfx942", ROCM_7_2), node("gfx90a", ROCM_6_4), node("gfx1100"), node("gfx803", ROCM_7_2)),
]


@pytest.mark.parametrize("seed", range(40))
def test_after_a_move_to_any_machine_one_install_settles_it_and_only_a_pin_is_refused(seed):
    chance = random.Random(seed)
    before, now = chance.choice(ANY_MACHINE), chance.choice(ANY_MACHINE)
    installed = after(plan(before, chance.choice(["jax", "jax==0.7.1", "jax==0.5.0"])))
    requirement = chance.choice(["jax", "jax", "jax==0.4.30", "jax==0.8.0"])
    try:
        chosen = plan(now, requirement, installed=installed, upgrade=chance.random() < 0.3)
    except Refusal as error:
        kind = plan(now, installed=installed).backend.accelerator
        assert requirement != "jax" and Change.CPU in ways_out(error) and kind in (*now.accelerators, "cuda")
        return
    again = plan(now, requirement, installed=after(chosen, installed))
    assert again.is_satisfied and again.backend == chosen.backend
