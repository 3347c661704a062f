"""When an install is tested, remembered, kept and undone. The installer and the smoke test are scripted."""

import zipfile

import pytest
from planning import box
from workflow_world import CUDA_11, NO_GPU, TAGGED, world_fixture  # noqa: F401

from jaxfix import backends
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.errors import JaxfixError, Refusal
from jaxfix.model.findings import Severity, finding
from jaxfix.model.libraries import Lessons, LibraryFailure, Trouble
from jaxfix.model.needs import Patch, on_jax
from jaxfix.model.options import InstallerName, InstallOptions
from jaxfix.model.plan import Action, Pin, Plan, Target
from jaxfix.model.platforms import Platform
from jaxfix.model.remarks import Topic
from jaxfix.model.verification import Check, CheckKind, Level, Verification
from jaxfix.model.wheels import WheelContents, Wheelhouse
from jaxfix.pip import installers, wheel_files
from jaxfix.pip.failures import FetchFailed
from jaxfix.rules.causes import Cause
from jaxfix.system.urls import local_path
from jaxfix.workflows import attempts, install, library_trials

PASS = Verification(Level.CPU, (Check(CheckKind.JIT).passing(""),))
FAILURE = Verification(Level.CPU, (Check(CheckKind.JIT).failing("no libdevice", Cause.LIBDEVICE_MISSING),))
LOGIN_NODE = box(toolkits=CUDA_11.toolkits)


class Installs:
    """Runs installs, and stands in for their installer: each package is a record and nothing more."""

    def __init__(self, world):
        self.world = world
        self.verdict = PASS
        self.fetched, self.tested, self.plans = [], [], []

    def run(self, *requirements, machine=NO_GPU, options=None, **facts):
        return self.run_task(self.world.task(*requirements, machine=machine, **facts), machine, **options or {})

    def run_task(self, task, host, **options):
        task, options = task._replace(installer=InstallerName.PIP), InstallOptions(**options)
        return install.install(task, options, host, self.world.services, lambda plan, _: self.plans.append(plan))

    def versions(self):
        return dict(info.stem.split("-") for info in self.world.site.glob("*.dist-info"))

    def smoke_test(self, installation, require_gpu):
        self.tested.append(installation)
        return self.verdict

    def fetch(self, packages, folder):
        self.fetched.append([package.name for package in packages])
        contents = {}
        for package in packages:
            paths = tuple(str(self._info(package) / name) for name in ("METADATA", "RECORD"))
            contents[package.name] = WheelContents(paths, 100)
        return Wheelhouse(folder, tuple(packages), contents)

    def outlive(self, projects):
        pass

    def install(self, packages, wheelhouse):
        for package in packages:
            info = self._info(package)
            info.mkdir()
            requires = "".join(f"Requires-Dist: {line}\n" for line in self._requires(package))
            (info / "METADATA").write_text(f"Name: {package.name}\nVersion: {package.version}\n{requires}")
            (info / "RECORD").write_text(f"{info.name}/METADATA,,\n{info.name}/RECORD,,\n")

    def _info(self, package):
        return self.world.site / f"{package.name.replace('-', '_')}-{package.version}.dist-info"

    def _requires(self, package):
        with zipfile.ZipFile(local_path(package.url)) as wheel:
            return wheel_files.metadata(wheel).get("requires-dist", ())


@pytest.fixture
def installs(world, monkeypatch):
    scripted = Installs(world)
    monkeypatch.setattr(installers, "create", lambda name, pip, save: scripted)
    monkeypatch.setattr(backends, "prove", scripted.smoke_test)
    return scripted


def failed(*findings):
    return FAILURE._replace(findings=findings)


def test_a_failure_is_undone_unless_kept_or_caused_outside_the_packages_or_nothing_is_lost():
    empty = Environment(Platform((3, 11, 9)))
    with_jax = empty._replace(dists={name: Dist(name, "0.4.25") for name in ("jax", "jaxlib")})
    adding = Plan(Target(empty.platform), None, packages=(Pin("jax", "0.8.0", Action.INSTALL),))
    replacing = adding._replace(packages=(Pin("numpy", "2.2.0", Action.INSTALL, previous="1.26.4"),))

    def restores(result, before=with_jax, plan=adding, **options):
        return attempts.reason_to_keep(result, plan, before, InstallOptions(**options)) is None

    inside, outside = finding(Cause.CUDNN_MISMATCH, ""), finding(Cause.ENV_HIDES_GPU, "")
    assert restores(failed(inside)) and restores(failed())
    assert not restores(failed(inside), keep=True) and not restores(failed(inside), before=empty)
    assert restores(failed(inside), empty, replacing) and restores(
        failed(inside), empty, adding._replace(remove=("x",))
    )
    broken = LibraryFailure(Dist("a", "1"), "", Trouble.DISTURBED, Dist("a", "1"), counts=True, worked_before=True)
    assert restores(failed(outside)._replace(library_failures=(broken,)), empty)
    for cause in ("bad-xla-flags", "cpu-no-avx", "disk-full"):  # the earlier packages may have worked in spite of these
        assert restores(failed(finding(Cause(cause), ""))), cause
    for cause in ("driver-not-ready", "env-hides-gpu", "gpu-memory-exhausted", "system-libs-shadow-pip"):
        assert not restores(failed(finding(Cause(cause), ""))), cause
    assert not restores(failed(inside._replace(outside_packages=True)))
    assert restores(failed(outside._replace(outside_packages=False)))
    assert restores(failed(outside), plan=adding._replace(target=adding.target._replace(optional=True)))
    # Only the first fault counts.
    assert restores(failed(inside, outside)) and not restores(failed(outside, inside))
    assert restores(failed(outside._replace(severity=Severity.WARNING), inside))


def test_a_first_install_that_fails_stays_and_an_upgrade_that_fails_is_undone(installs):
    installs.verdict = FAILURE
    assert not installs.run("jax==0.4.25").restored
    result = installs.run("jax==0.4.26")
    assert result.restored and installs.versions()["jax"] == "0.4.25"
    assert installs.tested[-1].environment.dists["jax"].version == "0.4.26"
    assert [found.cause for found in result.verification.findings] == [Cause.LIBDEVICE_MISSING]


def test_require_gpu_refuses_a_cpu_plan_before_anything_is_fetched(installs):
    with pytest.raises(Refusal) as caught:
        installs.run(options={"require_gpu": True})
    assert caught.value.cause is Cause.GPU_NOT_EXPOSED and not installs.fetched


def test_nothing_is_tested_with_no_verify_without_jax_or_with_part_of_it(installs):
    assert (
        installs.run(
            "opt-einsum", offline=True, find_links=(str(installs.world.root / "index/opt-einsum"),)
        ).verification
        is None
    )
    task = installs.world.task("jax", machine=NO_GPU)
    assert installs.run_task(task._replace(request=task.request._replace(no_deps=True)), NO_GPU).verification is None
    assert installs.run(options={"verify": False}).verification is None
    assert "jaxlib" in installs.versions() and not installs.tested


def test_an_install_with_nothing_to_do_recalls_a_pass_and_a_reinstall_does_not(installs):
    assert not installs.run().verification.remembered
    assert installs.run().verification.remembered == ("jit",) and len(installs.tested) == 1
    task = installs.world.task(machine=NO_GPU)
    assert not installs.run_task(
        task._replace(request=task.request._replace(force=True)), NO_GPU
    ).verification.remembered


def test_no_cache_dir_neither_stores_a_pass_nor_recalls_one(installs):
    for no_cache in (True, False, True):
        assert not installs.run(no_cache=no_cache).verification.remembered


def test_require_gpu_takes_no_earlier_pass_and_its_failure_ends_that_pass(installs):
    facts = {"machine": CUDA_11, "legacy_index": "none"}
    installs.run(**facts)
    installs.verdict = FAILURE
    assert not installs.run(options={"require_gpu": True}, **facts).verification.passed
    assert not installs.run(**facts).verification.passed


@pytest.mark.parametrize(
    "host, requirement, declared, from_file, expected",
    [
        (CUDA_11, "jax", {}, False, (False, False, ("8.0",))),
        (CUDA_11, "jax", {"gpus": ("7.0",)}, False, (True, False, ("7.0",))),
        (CUDA_11, "jax", {}, True, (True, False, ("8.0",))),
        (LOGIN_NODE, "jax[cuda11_local]", {}, False, (True, False, ())),
        (NO_GPU, "jax", {}, False, (False, True, ())),
        (CUDA_11, "jax", {"cpu": True}, False, (False, True, ("8.0",))),
    ],
    ids=["this GPU", "--gpu", "--machine", "an extra with no GPU here", "no GPU", "--cpu"],
)
def test_the_smoke_test_is_told_the_target_of_the_plan(installs, host, requirement, declared, from_file, expected):
    task = installs.world.task(requirement, machine=host, legacy_index="none")
    installs.run_task(task._replace(request=task.request._replace(**declared), machines_from_files=from_file), host)
    (tested,) = installs.tested
    assert (tested.gpu_declared, tested.cpu_wanted, tested.capabilities) == expected


@pytest.mark.parametrize("requires, numpy", [("numpy", "1.26.4"), ("numpy>=1.22", "1.26.4"), ("numpy<1.26", "1.25.2")])
def test_a_cuda_wheels_own_requirements_correct_the_plan_before_anything_is_fetched(installs, requires, numpy):
    installs.world.page("default", TAGGED, requires=[requires])
    installs.run(machine=CUDA_11)
    assert (installs.versions()["numpy"], len(installs.plans), len(installs.fetched)) == (numpy, 1, 1)


def test_a_cuda_wheel_that_stays_is_not_fetched_again(installs):
    installs.world.page("default", TAGGED)
    installs.run(machine=CUDA_11)
    installs.run("jax", "numpy<1.26", machine=CUDA_11)
    assert installs.fetched[-1] == ["numpy"] and installs.versions()["jaxlib"] == TAGGED


def test_an_installer_that_says_yes_and_installs_nothing_is_not_believed(installs, monkeypatch):
    installs.run("jax==0.4.25")
    monkeypatch.setattr(installs, "install", lambda packages, wheelhouse: None)
    with pytest.raises(JaxfixError) as failure:
        installs.run("jax==0.4.26")
    assert failure.value.cause is Cause.PIP_FAILED and installs.versions()["jax"] == "0.4.25"


LIB = Dist("lib", "1")
MISFIT = LibraryFailure(LIB, "ImportError", Trouble.JAX, LIB, counts=True)
LIBRARY_FAILS = Verification(Level.CPU, (Check(CheckKind.LIBRARY, "lib").failing("", Cause.PYTHON_DEP_DRIFT),))


def older_jax(spec="<0.4.26"):
    return Lessons(patches=(Patch("lib", "1", "1", on_jax(spec)),))


@pytest.fixture
def learning(installs, monkeypatch):
    """A library fails with the versions of jax in `unfit`, and each failure teaches the next of `lessons`."""
    installs.world.publish("lib", "1", "jax")
    installs.unfit, installs.lessons, installs.taught = {"0.4.26"}, [older_jax()], []
    installs.verdict = LIBRARY_FAILS._replace(library_failures=(MISFIT, MISFIT._replace(counts=False)))

    def prove(installation, *_):
        installs.tested.append(installation.environment.dists["jax"].version)
        return installs.verdict if installs.tested[-1] in installs.unfit else PASS

    def lessons_from(failures, *_):
        installs.taught.append(failures)
        return installs.lessons.pop(0) if installs.lessons else Lessons()

    monkeypatch.setattr("jaxfix.workflows.examine.prove", prove)
    monkeypatch.setattr(library_trials, "lessons_from", lessons_from)
    return installs


def test_a_failed_library_leads_to_another_plan(learning):
    assert learning.run("lib").verification.passed and learning.taught == [[MISFIT]]
    assert learning.tested == ["0.4.26", "0.4.25"] and learning.versions()["jax"] == "0.4.25"


def test_an_install_with_nothing_to_do_mends_a_library_too(learning):
    learning.run("lib", options={"verify": False})
    assert learning.run("lib").verification.passed and learning.versions()["jax"] == "0.4.25"


def test_a_failure_of_jax_itself_is_not_a_librarys(learning):
    learning.verdict = learning.verdict._replace(checks=(*FAILURE.checks, *LIBRARY_FAILS.checks))
    learning.run("lib")
    assert learning.tested == ["0.4.26"] and not learning.taught


def test_with_hashes_there_is_nothing_else_to_try(learning, world, monkeypatch):
    monkeypatch.setattr("jaxfix.workflows.hashes.require", lambda *_: None)
    task = world.task("lib", machine=NO_GPU)
    learning.run_task(task._replace(request=task.request._replace(require_hashes=True)), NO_GPU)
    assert learning.tested == ["0.4.26"] and not learning.taught


def test_a_failure_that_teaches_nothing_is_final(learning):
    learning.lessons.clear()
    assert not learning.run("lib").verification.passed and learning.tested == ["0.4.26"]


@pytest.mark.parametrize(
    "lessons, tested",
    [
        ([older_jax()], ["0.4.26", "0.4.25", "0.4.26"]),
        ([older_jax("<0.1"), older_jax()], ["0.4.26", "0.4.26"]),
        ([older_jax()] * 9, ["0.4.26", "0.4.25", "0.4.25", "0.4.25", "0.4.26"]),
    ],
)
def test_when_nothing_helps_what_stays_is_what_was_asked_for(learning, world, lessons, tested):
    learning.unfit, learning.lessons = {"0.4.25", "0.4.26"}, list(lessons)
    assert not learning.run("lib").verification.passed and learning.tested == tested
    assert learning.versions()["jax"] == "0.4.26" and world.topics == [Topic.NOTHING_ELSE_FITS]


def test_a_guess_that_fails_for_another_reason_does_not_stay_either(learning, monkeypatch):
    verdicts = iter([learning.verdict, FAILURE, learning.verdict])
    monkeypatch.setattr("jaxfix.workflows.examine.prove", lambda *_: next(verdicts))
    assert not learning.run("lib").verification.passed and learning.versions()["jax"] == "0.4.26"


def test_a_guess_that_cannot_be_fetched_is_given_up_and_another_error_is_not_hidden(learning, monkeypatch):
    fetch, error = learning.fetch, JaxfixError(Cause.DISK_FULL, "Full.", "Make room.")

    def fetch_only_the_newest(packages, folder):
        if any(package.version == "0.4.25" for package in packages):
            raise error
        return fetch(packages, folder)

    monkeypatch.setattr(learning, "fetch", fetch_only_the_newest)
    with pytest.raises(JaxfixError, match="Full"):
        learning.run("lib")
    error, learning.lessons = FetchFailed(error, []), [older_jax()]
    assert not learning.run("lib").verification.passed and learning.versions()["jax"] == "0.4.26"
