"""What the user and the other packages ask of the stack, and what their extras mean."""

import pytest
from packaging.requirements import Requirement
from stacks import MARKERS, demands_of, dist

from jaxfix.compat import demands, dependents, extras
from jaxfix.compat.extras import Intent
from jaxfix.model.backend import TPU_BACKEND, Accelerator, Backend
from jaxfix.model.environment import Dist
from jaxfix.model.needs import Need, Origin
from jaxfix.model.remarks import Topic
from jaxfix.model.request import Entry
from jaxfix.model.stack import Libs
from jaxfix.rules.causes import Cause


def intent_of(*requirements):
    return demands.intent_of(map(Entry.of, requirements))


def gpu(*majors, kind=Accelerator.CUDA, **more):
    return Intent(frozenset(Backend(kind, major) for major in majors or [None]), **more)


def amd(*majors, **more):
    return gpu(*majors, kind=Accelerator.ROCM, **more)


@pytest.mark.parametrize(
    ("requirement", "intent"),
    [
        ("jax", Intent()),
        ("./project", Intent()),
        ("jax[cpu]", Intent(cpu=True)),
        ("jax[cuda]", gpu()),
        ("jax[cuda12]", gpu(12)),
        ("jax[cuda111]", gpu(11)),
        ("jax[cuda11_cudnn82]", gpu(11)),
        ("jax[cuda12_pip]", gpu(12, libs=Libs.PIP)),
        ("jax[cuda13-local]", gpu(13, libs=Libs.LOCAL)),
        ("jax[cuda12,cuda13]", gpu(12, 13)),
        ("jaxlib[cuda12]", gpu(12)),
        ("jaxlib==0.4.25+cuda11.cudnn86", gpu(11)),
        ("jaxlib!=0.4.25+cuda11.cudnn86", Intent()),
        ("jax-cuda12-plugin!=0.4.36", gpu(12)),
        ("jax-cuda12-plugin", gpu(12)),
        ("jax-cuda12-plugin[with_cuda]", gpu(12, libs=Libs.PIP)),
        ("other[cuda12,with-cuda]", Intent()),
        ("jax[k8s]", Intent(others=("k8s",))),
        ("jax[tpu]", Intent(frozenset([TPU_BACKEND]))),
        ("libtpu", Intent()),
        ("jax[rocm]", amd()),
        ("jax[rocm60]", amd(6)),
        ("jax[rocm10]", amd(10)),
        ("jax[rocm7-local]", amd(7, libs=Libs.LOCAL)),
        ("jax[rocm7_device_gfx90a]", amd(7, amd_gpus=("gfx90a",))),
        ("jax-rocm60-pjrt", amd(6)),
        ("jax-rocm7-plugin[with-rocm]", amd(7, libs=Libs.PIP)),
        ("jaxlib==0.4.30+rocm621", amd(6)),
        ("jax[oneapi]", Intent(foreign=("oneapi",), others=("oneapi",))),
    ],
)
def test_a_requirement_of_any_year_is_read_as_what_was_meant(requirement, intent):
    assert intent_of(requirement) == intent


@pytest.mark.parametrize(
    ("extra", "intent", "warning"),
    [
        ("gpu", gpu(), Topic.EXTRA_READ_AS_GPU),
        ("cu12", gpu(12), Topic.EXTRA_READ_AS_GPU),
        ("docs", Intent(others=("docs",)), Topic.EXTRA_UNKNOWN),
    ],
)
def test_an_extra_that_jax_never_had_is_guessed_at_with_a_warning(extra, intent, warning):
    found = intent_of(f"jax[{extra}]")
    assert found._replace(warnings=()) == intent
    assert [each.topic for each in found.warnings] == [warning]


def test_only_the_extras_that_bring_no_build_are_left_to_jaxs_metadata():
    assert intent_of("jax[cuda12,k8s,xprof]").others == ("k8s", "xprof")


def test_a_constraint_on_a_plugin_asks_for_no_gpu():
    assert extras.read([Need("jax-cuda12-plugin", "<0.7", Origin.USER, installs=False)]) == Intent()


def needs(*installed, **request):
    """Each requirement, and whether it brings its package in."""
    return {need.requirement: need.installs for need in demands_of(*installed, **request).needs}


def test_the_users_requirements_install_and_their_constraints_only_bind():
    found = needs(asked=["jax<0.7", "flax"], constraints=["numpy<2", "rich<14"])
    assert found == {"jax<0.7": True, "flax": True, "numpy<2": False, "rich<14": False}


def test_what_a_neighbour_asks_of_other_packages_is_left_to_the_resolution():
    assert needs(dist("einops", "1", "opt_einsum>=3", "rich", "numpy")) == {"numpy": False}


def test_paths_urls_and_requirements_for_other_platforms_ask_nothing():
    flax = dist("flax", "1", "jax>=0.4")
    asked = ["./project", "flax @ file:///flax", 'flax; os_name == "nt"', 'numpy<2; os_name == "nt"']
    assert needs(flax, asked=asked) == {"jax>=0.4": False}


def test_a_neighbour_binds_the_stack_and_brings_it_in_only_if_it_is_wanted():
    flax, optax = dist("flax", "1", "optax", "rich"), dist("optax", "1", "jax>=0.4", "nvidia-nvtx-cu12")
    staying = {"jax>=0.4": False, "nvidia-nvtx-cu12": False}
    wanted = {"jax>=0.4": True, "nvidia-nvtx-cu12": False}  # the resolution brings the wheels that JAX does not use
    assert needs(flax, optax) == staying
    assert needs(flax, optax, constraints=["flax"]) == {"flax": False, **staying}
    assert needs(flax, optax, asked=["flax"]) == {"flax": True, **wanted}
    assert needs(dist("optax", "0", "jax<0.3"), incoming=[optax]) == wanted


def test_the_stack_and_nvidias_wheels_are_not_neighbours():
    assert needs(dist("scipy", "1", "numpy<2"), dist("nvidia-cufile-cu12", "1", "nvidia-cublas-cu12")) == {}


def test_each_need_says_who_makes_it_and_what_to_call_its_failure():
    found = demands_of(dist("torch", "2", "numpy", "nvidia-cudnn-cu12", "jaxlib"), asked=["nvidia-cublas-cu12"])
    assert [(need.name, need.origin, need.by, need.cause) for need in found.needs] == [
        ("nvidia-cublas-cu12", Origin.USER, "", Cause.WHEEL_NOT_RESOLVABLE),
        ("numpy", Origin.NEIGHBOUR, "torch 2", Cause.PYTHON_DEP_DRIFT),
        ("nvidia-cudnn-cu12", Origin.NEIGHBOUR, "torch 2", Cause.FRAMEWORK_PINS_NVIDIA_WHEELS),
        ("jaxlib", Origin.NEIGHBOUR, "torch 2", Cause.PYTHON_DEP_DRIFT),
    ]
    assert [need.name for need in found.on_jax] == ["jaxlib"]
    assert found.on("numpy") == [found.needs[1]]


def test_the_pins_of_nvidias_metapackage_are_blamed_on_whoever_chose_its_extras():
    toolkit = dist("cuda-toolkit", "13.0", 'nvidia-cublas==13.1.0.3; extra == "cublas"')
    bystanders = (dist("plain", "1", "cuda-toolkit"), dist("client", "1", "httpx[http2]", "mine[all]"))
    torch, mine = dist("torch", "2.16", "cuda-toolkit[cublas]==13.0"), dist("mine", "1", "numpy")
    found = demands_of(*bystanders, toolkit, torch, mine)
    assert [need.by for need in found.needs] == ["torch 2.16 (through cuda-toolkit)", "mine 1"]
    assert [need.by for need in demands_of(toolkit, asked=["cuda-toolkit[cublas]"]).needs] == ["", "cuda-toolkit 13.0"]


def test_nvidias_wheels_are_held_by_a_neighbour_or_a_request_with_their_dependencies():
    installed = (
        dist("torch", "2", "numpy", "nvidia-cusolver-cu12"),
        dist("nvidia-cusolver-cu12", "11", "nvidia-cusparse-cu12"),
        dist("nvidia-cusparse-cu12", "12", "nvidia-nvjitlink-cu12", "nvidia-cusolver-cu12"),
    )
    held = demands_of(*installed, asked=["nvidia-nccl-cu12"], constraints=["nvidia-cudnn-cu12<9"]).held
    assert held == {"nvidia-cusolver-cu12", "nvidia-cusparse-cu12", "nvidia-nvjitlink-cu12", "nvidia-nccl-cu12"}


def ties(*installed, **request):
    return [(tie.major, tie.cause, tie.blames, tie.through_wheels) for tie in demands_of(*installed, **request).ties]


@pytest.mark.parametrize(
    ("version", "requirement", "expected"),
    [
        ("2", "numpy>=2", []),
        ("2+cpu", "jax[cpu]", []),
        ("2", "nvidia-ml-py>=12", []),
        ("2+cu118", "numpy", [(11, Cause.FRAMEWORK_PINS_NVIDIA_WHEELS, "torch 2+cu118", False)]),
        ("2", "nvidia-cudnn-cu12==9.1.0.70", [(12, Cause.FRAMEWORK_PINS_NVIDIA_WHEELS, "torch 2", True)]),
        ("2", "nvidia-cufft==12.0.0.15", [(13, Cause.FRAMEWORK_PINS_NVIDIA_WHEELS, "torch 2", True)]),
        ("2", "nvidia-cublas>=14", [(14, Cause.FRAMEWORK_PINS_NVIDIA_WHEELS, "torch 2", True)]),
        ("2", "jax-cuda12-plugin", [(12, Cause.FRAMEWORK_PINS_NVIDIA_WHEELS, "torch 2", False)]),
        ("2", "jax[cuda13]", [(13, Cause.DUAL_CUDA_PLUGINS, "torch 2", False)]),
    ],
)
def test_a_neighbour_ties_the_environment_to_its_cuda_major(version, requirement, expected):
    assert ties(dist("torch", version, requirement)) == expected


def test_a_neighbour_that_brings_a_plugin_is_not_said_to_ask_for_an_extra():
    (tie,) = demands_of(incoming=[dist("app", "1", "jax-cuda12-plugin")]).ties
    assert tie.why.requirement == "jax-cuda12-plugin"


def test_the_user_ties_it_by_asking_for_a_wheel_and_not_by_a_constraint():
    assert ties(asked=["jax-cuda12-plugin"]) == [(12, Cause.DUAL_CUDA_PLUGINS, None, False)]
    assert ties(constraints=["jax-cuda12-plugin", "nvidia-cudnn-cu12<9"]) == []
    assert ties(asked=["jax[cuda12]"]) == []  # that is a declared target


class Present(dict):
    """Packages by name. A walk that goes round in a circle fails at once, where it would otherwise hang."""

    lookups = 0

    def __getitem__(self, name):
        self.lookups += 1
        assert self.lookups < 1000
        return super().__getitem__(name)


def by_name(installed):
    return Present((each.name, each) for each in installed)


def extras_in_force(*installed, asked=()):
    found = dependents.active_extras(by_name(installed), map(Requirement, asked), MARKERS)
    return {name: active for name, active in found.items() if active}


def test_an_extra_is_in_force_if_the_user_or_another_package_asks_for_it():
    app = dist("app", "1", 'lib[gpu]; extra == "all"', "absent[x]")
    lib = dist("lib", "1", 'app[all]; extra == "gpu"', 'jax[cuda12]; extra == "gpu"')
    assert extras_in_force(app, lib) == {}
    assert extras_in_force(app, lib, dist("jax"), asked=["App[all]"]) == {"app": {"all"}, "lib": {"gpu"}}
    assert extras_in_force(dist("lib"), dist("user", "1", "lib[a_b]")) == {"lib": {"a_b", "a-b"}}
    assert extras_in_force(dist("lib"), dist("jax", "1", "lib[gpu]")) == {}


def test_two_packages_may_ask_for_each_others_extras():
    assert extras_in_force(dist("hen", "1", "egg[a]"), dist("egg", "1", "hen[b]")) == {"egg": {"a"}, "hen": {"b"}}


def test_an_extra_shows_in_that_all_of_its_nvidia_wheels_are_there_as_pinned():
    pins = ('nvidia-cudnn-cu12==9.3; extra == "and-cuda"', 'nvidia-nccl-cu12==2.23; extra == "and-cuda"')
    tensorflow = dist("tensorflow", "2", *pins, 'rich; extra == "docs"', "nvidia-ml-py")
    others = (tensorflow, dist("rich"), dist("nvidia-cudnn-cu12", "9.3"))
    assert extras_in_force(*others, dist("nvidia-nccl-cu12", "2.23")) == {"tensorflow": {"and-cuda"}}
    assert extras_in_force(*others, dist("nvidia-nccl-cu12", "2.27")) == {}
    assert extras_in_force(*others) == {}


def test_what_a_request_reaches_follows_extras_and_circles_and_stops_at_the_stack():
    installed = (
        dist("flax", "1", "optax", "absent", 'rich; extra == "all"', 'pytest; extra == "test"'),
        dist("optax", "1", "flax", "jax"),
        dist("jax", "1", "opt-einsum"),
    )
    found = dependents.reachable(by_name(installed), [Requirement("Flax")], {"flax": {"all"}}, MARKERS)
    assert found == {"flax", "optax", "absent", "rich", "jax"}


def test_of_many_neighbours_the_first_ten_count_and_the_first_ten_against_each_version():
    lines = ["jax"] * 12 + ["jax<2"] * 12 + ["jax<1", "numpy"]
    installed = {f"p{number}": Dist(f"p{number}", "1", (line,)) for number, line in enumerate(lines)}
    entries = [Entry.of(f"jax>=0.0.{number}") for number in range(12)]
    found = demands.without_repeats(demands.collect(installed, {}, entries), lambda name: {"0.5", "1.5", "2.5"})

    def numbers_of(needs):
        return [int(need.by[1:].split()[0]) for need in needs if need.by]

    assert numbers_of(found.needs) == [*range(10), *range(12, 22), 24, 25]
    assert numbers_of(found.on_jax) == numbers_of(found.needs)[:-1] and numbers_of(found.repeats) == [10, 11, 22, 23]
    assert len(found.needs) == len(numbers_of(found.needs)) + len(entries)
