"""Which libraries a smoke test tries, in which children, and what counts. The children are scripted."""

import json

import pytest
from planning import box
from verifier_bench import CRASH, HANG, bench_fixture  # noqa: F401

from jaxfix.model.accelerators import Tpu
from jaxfix.model.environment import Environment
from jaxfix.model.platforms import Platform
from jaxfix.model.request import Entry, Request
from jaxfix.model.verification import Level, Verification
from jaxfix.rules.causes import Cause
from jaxfix.system import calls, process
from jaxfix.verifier import library_checks, library_child, memory, scope
from jaxfix.verifier.child import Python
from jaxfix.verifier.library_child import Job

MISFIT = AttributeError("module 'jax' has no attribute 'tree_map'")
NO_DISPLAY = RuntimeError("no display")
LEAVES = "ends the process with status 0"
SPOILT, NEEDS_GPU, SLOW, CANNOT_START = "fails after another", "needs the GPU", "takes 30 s", "cannot start"


class Children:
    def __init__(self, bench):
        self.bench, self.answers, self.starts, self.now = bench, {}, [], 0
        self.frames, self.platforms = [], set()

    def add(self, name, *requires, files=None):
        self.bench.add(name, "1", {f"{name}/__init__.py": "import jax"} if files is None else files)
        self.bench.dists[name] = self.bench.dists[name]._replace(requires=requires or ("jax",))

    def installation(self, plugin=None, **wishes):
        self.bench.add("jax", "0.8.0")
        return self.bench.installation(plugin=plugin, **wishes)

    def run(self, command, timeout, env):
        job, out = json.loads(command[-1]), 'noise\n{"begun" by a library\n{not ours}\n'
        self.starts.append([name for name, _, _ in job["libraries"]])
        self.platforms.add(env.get("JAX_PLATFORMS"))
        assert len(self.starts) < 10
        for position, (name, _, can_wait) in enumerate(job["libraries"]):
            answer = self.answers.get(name)
            if answer == CANNOT_START:
                return process.Finished(1, out, "")
            if can_wait and job["deadline"] is not None and self.now > job["deadline"]:
                break
            out += json.dumps({"begun": name}) + "\n"
            if answer == CRASH:
                return process.Finished(-11, out, "")
            if answer == LEAVES:
                return process.Finished(0, out, "")
            if answer == HANG:
                return process.Finished(1, out, "Timeout (0:01:30)!")
            if (answer == SPOILT and position) or (answer == NEEDS_GPU and env.get("JAX_PLATFORMS") == "cpu"):
                answer = NO_DISPLAY
            if isinstance(answer, Exception):
                error = {"type": type(answer).__name__, "message": str(answer), "frames": self.frames}
                return process.Finished(0, out + json.dumps({"ended": name, "errors": [error]}), "")
            self.now += 30 * (answer == SLOW)
            out += json.dumps({"ended": name}) + "\n"
        return process.Finished(0, out, "")


@pytest.fixture
def children(bench, monkeypatch):
    scripted = Children(bench)
    monkeypatch.setattr(process, "run", scripted.run)
    monkeypatch.setattr(calls, "cores", lambda: 1)
    monkeypatch.setattr(library_child.time, "time", lambda: scripted.now)
    return scripted


def errors(names, seconds=None, can_wait=""):
    found = library_child.run(
        Python(Environment(Platform((3, 12, 0)))), [Job(name, [name], name in can_wait) for name in names], {}, seconds
    )
    return {name: "".join(map(str, chain)) for name, chain in found.items()}


def names(libraries):
    return [library.name for library in libraries]


def test_the_libraries_are_shared_among_the_cores(children, monkeypatch):
    monkeypatch.setattr(calls, "cores", lambda: 2)
    assert errors("abcdefghi") == dict.fromkeys("abcdefghi", "") and errors("xyz")
    assert sorted(map("".join, children.starts)) == ["acegi", "bdfh", "xyz"]
    assert errors("") == {}


def test_a_failure_counts_only_in_a_fresh_process(children):
    children.answers.update(b=SPOILT, c=NO_DISPLAY, d=CRASH)
    assert errors("abcde") == {"a": "", "b": "", "c": "RuntimeError: no display", "d": "no answer: the process crashed (SIGSEGV)", "e": ""}  # fmt: skip


def test_a_hang_is_not_waited_for_twice(children):
    children.answers["b"] = HANG
    assert errors("abc")["b"] == "no answer: it took more than 90 s" and children.starts == [list("abc"), ["c"]]


@pytest.mark.parametrize("answer", [CANNOT_START, LEAVES])
def test_a_child_that_gives_no_answer_is_no_pass(children, answer):
    children.answers["a"] = answer
    assert errors("a")["a"].startswith("no answer")


def test_time_that_runs_out_as_the_child_starts_is_no_failure(children, monkeypatch):
    children.now = 21
    monkeypatch.setattr(library_child.time, "time", lambda: 0)
    assert errors("a", seconds=20, can_wait="a") == {}


def test_time_runs_out_only_for_those_that_can_wait(children):
    children.answers.update(a=SLOW, b=NO_DISPLAY)
    assert errors("abcd", seconds=20, can_wait="cd").keys() == set("ab") and children.starts[-1] == list("bcd")
    assert errors("abcd", seconds=40, can_wait="cd").keys() == errors("abcd", can_wait="cd").keys() == set("abcd")


@pytest.fixture
def crowded(children):
    for name, *requires in [("asked", "jax", "pulled"), ("pulled",), ("flax",), ("near", "jax", "rich"), ("far",)]:
        children.add(name, *requires)
    children.add("rich", "pygments")
    return children.installation().environment


@pytest.mark.parametrize(
    "changed, tried, must_fit, untouched",
    [
        ({"rich"}, ["asked", "pulled", "near"], {"asked", "pulled"}, ["flax", "far"]),
        ({"far"}, ["asked", "far", "pulled"], {"asked", "pulled", "far"}, ["flax", "near"]),
        ({"numpy"}, ["asked", "pulled", "flax", "far", "near"], {"asked", "pulled"}, []),
        (set(), ["asked", "pulled", "flax", "far", "near"], {"asked", "pulled"}, []),
    ],
)
def test_an_install_tries_what_it_brings_and_what_rests_on_its_changes(crowded, changed, tried, must_fit, untouched):
    found = scope.of_install(crowded, Request((Entry.of("asked"), Entry("./folder"))), changed)
    assert (names(found.libraries), found.must_fit, names(found.untouched)) == (tried, must_fit, untouched)


def test_before_an_install_what_may_break_is_tried_but_no_library_that_changes(crowded):
    assert names(scope.of_bystanders(crowded, {"rich", "pulled"}).libraries) == ["asked", "near", "rich"]


def test_the_users_own_code_is_left_out(children):
    children.add("mine")
    children.bench.write(f"{children.bench.dists['mine'].info}/direct_url.json", '{"dir_info": {}}')
    children.add("user", "jax", "mine")
    children.add("optional", "jax", "mine; extra == 'more'")
    children.add("from-conda")
    for name, text in [("direct_url.json", '{"dir_info": {}}'), ("INSTALLER", "conda")]:
        children.bench.write(f"{children.bench.dists['from-conda'].info}/{name}", text)
    found = scope.of_everything(children.installation().environment)
    assert (found.asked, names(found.users_own)) == ({"from-conda", "optional"}, ["mine", "user"])


def verdict(installation, **changes):
    wanted = scope.of_everything(installation.environment)._replace(**changes)
    return library_checks.added_to(Verification(Level.CPU, ()), library_checks.run(installation, wanted), wanted)


@pytest.mark.parametrize(
    "answer, changes, allow, passes",
    [
        (MISFIT, {}, [], False),
        (MISFIT, {"asked": set()}, [], True),
        (MISFIT, {"asked": set(), "worked_before": {"lib"}}, [], False),
        (MISFIT, {}, [Cause.PYTHON_DEP_DRIFT], True),
        (NO_DISPLAY, {}, [], True),
        (NO_DISPLAY, {"worked_before": {"lib"}}, [], False),
    ],
)
def test_a_misfit_fails_the_test_if_it_was_asked_for_or_used_to_work(children, answer, changes, allow, passes):
    children.add("lib")
    children.answers["lib"] = answer
    result = verdict(children.installation(allow=frozenset(allow)), **changes)
    assert (result.passed, result.unproven) == (passes, "Not shown to work: lib." if passes else None)


def test_a_pass_is_not_remembered_while_a_library_does_not_fit(children):
    children.add("lib")
    installation = children.installation()
    for answer, is_remembered in [(NO_DISPLAY, True), (MISFIT, False)]:
        children.answers["lib"] = answer
        passing = library_checks.Check(library_checks.CheckKind.JIT, passed=True)
        memory.remember(installation, verdict(installation, asked=set())._replace(checks=(passing,)))
        assert bool(memory.recall(installation)) is is_remembered


def test_what_was_left_out_is_named(children):
    for name in ("a", "b", "flax"):
        children.add(name, files={} if name == "flax" else None)
    children.add("hollow", files={})
    children.answers["a"] = SLOW
    result = verdict(children.installation(), asked={"flax"}, seconds=20)
    assert [check.argument for check in result.checks] == ["flax", "a"]
    assert result.unproven.startswith("Left out for lack of time: b.")
    assert verdict(children.installation(), asked={"flax"}, worked_before={"b"}, seconds=20).unproven is None


def test_a_library_does_not_clash_with_one_that_fails_by_itself(children):
    for name in ("app", "viewer"):
        children.add(name)
    children.answers.update(app=KeyError("DISPLAY"), viewer=KeyError("DISPLAY"))
    children.frames = [[str(children.bench.site / "viewer/__init__.py"), 9]]
    assert verdict(children.installation()).passed
    children.answers.update(app=MISFIT, viewer=MISFIT)
    assert not verdict(children.installation(), asked={"app"}).passed
    children.answers.update(app=KeyError("DISPLAY"), viewer=None)
    assert not verdict(children.installation()).passed


def test_a_misfit_keeps_its_explanation_though_it_used_to_work(children):
    children.add("lib")
    children.answers["lib"] = MISFIT
    assert verdict(children.installation(), worked_before={"lib"}).library_failures[0].trouble.name == "JAX"


def test_a_library_is_entered_below_its_top_only_if_it_cannot_do_without_jax(children):
    files = {"lib/__init__.py": "", "lib/nn.py": "import jax"}
    for name, needs, modules in [("lib", "jax", ["lib", "lib.nn"]), ("lib", "jax; extra == 'x'", ["lib"]), ("flax", "jax", ())]:  # fmt: skip
        children.add(name, needs, files=files)
        environment = children.installation().environment
        code = library_checks.Code.of_installed(environment.dists[name])
        assert library_checks.job_for(environment.dists[name], code, environment).modules == modules


@pytest.mark.parametrize(
    "plugin, host, on_the_gpu", [(None, box("575.57", "8.0"), []), (12, box(), []), (12, box("575.57", "8.0"), ["a"])]
)
def test_a_library_that_needs_the_gpu_gets_it_if_there_is_one(children, plugin, host, on_the_gpu):
    for name in "abc":
        children.add(name)
    children.answers.update(a=NEEDS_GPU, b=NO_DISPLAY, c=MISFIT)
    result = verdict(children.installation(plugin, host=host))
    assert [check.argument for check in result.checks if check.passed] == on_the_gpu
    assert names(failure.library for failure in result.library_failures) == [n for n in "abc" if n not in on_the_gpu]
    assert children.starts.count(["c"]) == 1 and (["a", "b"] in children.starts) == bool(on_the_gpu)
    assert children.platforms <= {"cpu", "cuda,cpu"}  # or a libtpu beside the plugin would start


def test_no_library_gets_the_tpu_which_serves_one_process(children):
    children.add("a")
    children.bench.add("libtpu", "0.0.24")
    children.answers["a"] = NEEDS_GPU
    assert verdict(children.installation(host=box(tpu=Tpu()))).library_failures and children.platforms == {"cpu"}
