"""What GPUs, drivers and other packages have against a stack."""

import pytest
from stacks import built, demands_of, dist, facts, machine, stack, topics

from jaxfix.backends.cuda import hardware
from jaxfix.backends.cuda import limits as cuda_limits
from jaxfix.compat import limits
from jaxfix.model.machine import Driver, Toolkit
from jaxfix.model.remarks import Topic
from jaxfix.model.stack import Libs
from jaxfix.rules.causes import Cause


@pytest.mark.parametrize(
    ("gpu", "jaxlib", "major", "expected"),
    [
        ("3.5", "0.4.3+cuda11.cudnn86", 11, None),
        ("3.5", "0.4.4+cuda11.cudnn86", 11, (Cause.GPU_TOO_OLD, Topic.JAX_DROPPED_GPU)),
        ("3.7", "0.4.30", 12, (Cause.GPU_TOO_OLD, Topic.CUDA_DROPPED_GPU)),
        ("5.0", "0.4.20+cuda12.cudnn89", 12, (Cause.GPU_TOO_OLD, Topic.JAX_DROPPED_GPU)),
        ("5.0", "0.4.21+cuda12.cudnn89", 12, None),
        ("7.0", "0.12.1", 12, None),
        ("7.0", "0.12.1", 13, (Cause.GPU_TOO_OLD, Topic.CUDA_DROPPED_GPU)),
        ("7.5", "0.12.1", 13, None),
        ("12.0", "0.5.3", 12, (Cause.GPU_TOO_NEW, Topic.GPU_NEEDS_JAX)),
        ("12.0", "0.6.0", 12, None),
        ("11.0", "0.10.2", 12, (Cause.GPU_TOO_NEW, Topic.GPU_NEEDS_CUDA)),
        ("11.0", "0.10.2", 13, None),
    ],
)
def test_each_gpu_has_its_span_of_jax_and_cuda(gpu, jaxlib, major, expected):
    found = hardware.gpu_objections(*built(jaxlib, major), [gpu])
    assert [(objection.cause, objection.why.topic) for objection in found] == list(filter(None, [expected]))


def test_a_gpu_newer_than_the_tables_is_given_no_family():
    known, unknown = hardware.gpu_objections(*built("0.5.3"), ["12.0", "14.0"])
    assert facts(known)["gpu"].topic is Topic.GPU
    assert facts(unknown)["gpu"].topic is Topic.UNKNOWN_GPU


@pytest.mark.parametrize(
    ("jaxlib", "major", "too_old", "enough"),
    [
        ("0.4.25+cuda11.cudnn86", 11, Driver("450.80.01"), Driver("450.80.02")),
        ("0.6.2", 12, Driver("525.60.11"), Driver("525.60.13")),
        ("0.6.2", 12, Driver("520"), Driver("525")),
        ("0.6.2", 12, Driver(None, "11.8"), Driver(None, "12.0")),
        ("0.7.2", 13, Driver("575.51.03"), Driver("580.65.06")),
        ("0.1.71+cuda110", 11, Driver("440.33"), Driver("450.51.05")),  # the toolkit's own driver is enough
        ("0.1.56+cuda100", 10, Driver("396.26"), Driver("410.48")),
    ],
)
def test_each_cuda_major_has_an_exact_driver_floor(jaxlib, major, too_old, enough):
    build, _ = built(jaxlib, major)
    assert hardware.driver_objection(build, machine(too_old)).cause is Cause.DRIVER_TOO_OLD
    assert hardware.driver_objection(build, machine(enough)) is None


def test_an_unknown_driver_is_not_too_old():
    assert hardware.driver_objection(built("0.7.2", 13)[0], machine()) is None


def test_an_old_driver_is_described_by_what_is_known_of_it():
    by_version = hardware.driver_objection(built("0.6.2")[0], machine("470.42.01"))
    assert (by_version.why.topic, facts(by_version)["floor"]) == (Topic.DRIVER_BELOW_FLOOR, "525.60.13")
    assert facts(by_version)["driver"] == (Topic.DRIVER_VERSION, (("version", "470.42.01"),))
    by_ceiling = hardware.driver_objection(built("0.1.56+cuda100")[0], machine(Driver(None, "9.2")))
    assert by_ceiling.why.topic is Topic.DRIVER_BEFORE_MAJOR  # CUDA 10 has no floor
    assert facts(by_ceiling)["driver"] == (Topic.DRIVER_CEILING, (("ceiling", "9.2"),))


def test_a_cuda_10_build_that_only_its_name_describes_has_no_driver_floor():
    assert hardware.driver_objection(built("0.1.72+cuda103")[0], machine("440.33")) is None


def test_the_shaky_drivers_are_525_to_534():
    versions = ("520.61.05", "525.60.13", "534.99", "535.54.03")
    assert [hardware.has_shaky_driver(machine(version)) for version in versions] == [False, True, True, False]
    ceilings = ("11.8", "12.0", "12.1", "12.2", None)
    shaky = [ceiling for ceiling in ceilings if hardware.has_shaky_driver(machine(Driver(None, ceiling)))]
    assert shaky == ["12.0", "12.1"]


def against(chosen, *machines):
    return list(cuda_limits.machine_objections(chosen, machines))


def test_every_machine_and_every_gpu_counts():
    found = against(stack("0.7.2", 13), machine("580", "9.0"), machine("570.26", "9.0", "7.0"))
    assert [objection.cause for objection in found] == [Cause.GPU_TOO_OLD, Cause.DRIVER_TOO_OLD]


def test_a_shaky_driver_prefers_jax_0_4_33_and_forbids_nothing():
    assert against(stack("0.4.33", 12), machine("525.60.13")) == []
    assert against(stack("0.4.34", 12), machine("535.54.03")) == []
    (shaky,) = against(stack("0.4.34", 12), machine("525.60.13"))
    assert (shaky.why.topic, shaky.hard) == (Topic.SHAKY_DRIVER, False)


def test_jaxlib_looks_for_pips_libraries_from_0_4_7():
    assert against(stack("0.4.7+cuda11.cudnn86"), machine("535")) == []
    (early,) = against(stack("0.4.6+cuda11.cudnn86"), machine("535"))
    assert (early.why.topic, early.waivable) == (Topic.BEFORE_PIP_LIBRARIES, False)


def test_a_build_that_needs_its_toolkits_driver_needs_that_of_11_8_with_pips_libraries():
    strict, lenient = "0.4.7+cuda11.cudnn82", "0.4.7+cuda11.cudnn86"
    assert topics(against(stack(strict), machine("515.43.04"))) == [Topic.DRIVER_BEFORE_WHEELS]
    assert against(stack(strict), machine("520.61.05")) == []
    assert against(stack(strict), machine()) == []
    assert against(stack(lenient), machine("515.43.04")) == []
    own = Toolkit("/cuda", "11.4", "8.2.4", "11.4")
    assert against(stack(strict, libs=Libs.LOCAL), machine("470.42.01", toolkits=(own,))) == []


def test_local_libraries_need_a_toolkit():
    assert topics(against(stack("0.6.2", 12, Libs.LOCAL), machine("575"))) == [Topic.NO_TOOLKIT]


def from_packages(chosen, *installed, **request):
    asked = demands_of(*installed, **request)
    found = list(limits.package_objections(chosen, asked))
    if chosen.build:
        found += cuda_limits.other_major(chosen, asked)
    return found


def test_a_neighbour_whose_range_of_jax_is_broken_is_blamed():
    flax = dist("flax", "0.10", "jax>=0.4.27")
    assert from_packages(stack("0.4.27"), flax) == []
    (broken,) = from_packages(stack("0.4.26"), flax)
    assert (broken.why.topic, broken.blames, broken.waivable) == (Topic.NEED_BROKEN, "flax 0.10", True)


def test_no_allowance_breaks_the_users_own_pin():
    assert from_packages(stack("0.4.30"), asked=["jaxlib==0.4.30"]) == []
    (broken,) = from_packages(stack("0.4.31"), asked=["jaxlib==0.4.30"])
    assert (broken.why.topic, broken.blames, broken.waivable) == (Topic.NEED_BROKEN, None, False)


def test_a_tagged_jaxlib_does_not_stand_in_for_a_plugin_that_was_asked_for():
    tagged, plugin = stack("0.4.25+cuda12.cudnn89"), ["jax-cuda12-plugin"]
    assert topics(from_packages(tagged, asked=plugin)) == [Topic.NEED_BROKEN]
    assert from_packages(stack("0.4.25", 12), asked=plugin) == []
    assert from_packages(tagged, constraints=plugin) == []
    assert from_packages(stack("0.4.25"), constraints=plugin) == []


def test_an_environment_has_one_cuda_major_and_that_is_said_once():
    neighbours = (dist("torch", "2.0.1+cu118"), dist("torchvision", "0.15.2+cu118"))
    assert from_packages(stack("0.4.25+cuda11.cudnn86"), *neighbours) == []
    assert from_packages(stack("0.4.25"), *neighbours) == []
    (tie,) = from_packages(stack("0.6.2", 12), *neighbours)
    assert (tie.cause, tie.blames) == (Cause.FRAMEWORK_PINS_NVIDIA_WHEELS, "torch 2.0.1+cu118")
    assert topics(from_packages(stack("0.7.2", 13), asked=["jax-cuda12-plugin"])) == [Topic.ONE_CUDA_MAJOR]


@pytest.mark.parametrize(
    ("jax", "major", "skipped"),
    [("0.4.35", 12, True), ("0.4.35", None, False), ("0.4.36", None, True), ("0.4.38", 12, False)],
)
def test_a_known_bad_release_is_skipped_where_its_flaw_shows(jax, major, skipped):
    found = [(objection.why.topic, objection.hard) for objection in from_packages(stack(jax, major))]
    assert found == ([(Topic.KNOWN_BAD, False)] if skipped else [])
