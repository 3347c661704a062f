"""Each of the audit's comparisons can pass and can fail. The measurements are made up, and nothing is downloaded."""

import json
import re
import shutil

import pytest

from jaxfix.rules import builds, gpus, libraries, releases, rocm
from tools.audit import __main__ as audit
from tools.audit import (
    catalog,
    command,
    compare,
    experiments,
    forbidden,
    internals,
    local,
    messages,
    monolith,
    stacks,
    store,
)
from tools.audit import libraries as library_part
from tools.audit.catalog import JaxRelease
from tools.audit.experiments import Evidence, State
from tools.audit.forbidden import Answer, Observed, Outcome
from tools.audit.stacks import Combination


def release(version, majors=(12,)):
    return JaxRelease(version, version, (12,), majors)


def only(contradictions):
    (contradiction,) = contradictions
    return contradiction


# Installs

CUDA = Combination(release("0.6.2"), 12, "8.0")
CPU = Combination(release("0.6.2"))
NO_PJRT = Combination(release("0.4.22"), 12, "8.0")
SONAMES = ["libcudart.so.12", "libcudnn.so.9"]


def installed(jax="0.6.2", backend="cuda12", level="compile"):
    return {
        "install": {"backend": backend, "pins": {"jax": jax, "jaxlib": jax}},
        "verify": {"level": level, "passed": True, "checks": []},
        "plugin": {"error": None, "built": {"cuda_runtime": 12080, "cudnn": 90800}, "loaded": SONAMES},
        "kernels": {"sass": [50, 60, 70, 80, 90, 100, 120], "ptx": [120]},
    }


def refused(cause):
    return {"install": {"error": {"cause": cause, "message": "No."}}}


def test_sound_installs_and_the_expected_refusal_pass():
    results = {CUDA: installed(), CPU: installed(backend="cpu", level="cpu"), NO_PJRT: refused("wheel-not-resolvable")}
    assert list(compare.stacks(results)) == []
    assert audit.install_figures(results.values()) == [
        "3 tried: 2 installed and 1 refused.",
        "1 of the installs are CPU builds, and 1 are CUDA builds.",
        "All 2 were verified with the corrections of `jaxfix run`: 1 passed at level compile, 0 at load and 1 at cpu, and 0 failed.",
    ]


@pytest.mark.parametrize(
    ("combination", "cause"), [(CUDA, "wheel-not-resolvable"), (CPU, "version-skew"), (NO_PJRT, "gpu-too-old")]
)
def test_any_other_refusal_is_a_contradiction(combination, cause):
    assert "refused" in only(compare.stacks({combination: refused(cause)}))


def test_an_expected_refusal_that_installs_is_a_contradiction(monkeypatch):
    monkeypatch.setitem(compare.EXPECTED_REFUSALS, ("0.6.2", 12), compare.ExpectedRefusal("any", "it is gone"))
    assert "a refusal was expected" in only(compare.stacks({CUDA: installed()}))


@pytest.mark.parametrize(
    ("section", "change", "words"),
    [
        ("install", {"backend": "cpu"}, "the back end is cpu"),
        ("install", {"pins": {"jax": "0.6.0", "jaxlib": "0.6.0"}}, "0.6.0 was installed instead"),
        ("verify", {"passed": False, "checks": [{"name": "fft", "passed": False, "detail": "wrong"}]}, "fft: wrong"),
        ("verify", {"level": "load"}, "at level load, not compile"),
        ("plugin", {"error": "ImportError"}, "ImportError"),
        ("plugin", {"built": {"cuda_runtime": 12090, "cudnn": 90800}}, "built with CUDA 12.9"),
        ("plugin", {"built": {"cuda_runtime": 12080, "cudnn": 91002}}, "built with cuDNN 9.10.2"),
        ("plugin", {"loaded": ["libcudart.so.12", "libcudnn.so.8"]}, "the rules say libcudnn.so.9"),
        ("plugin", {"loaded": ["libcudnn.so.9"]}, "the rules say libcudart.so.12"),
        ("kernels", {"sass": [50, 60, 70, 80, 90, 100]}, "no machine code for 12.0"),
        ("kernels", {"sass": [37, 50, 60, 70, 80, 90, 100, 120]}, "for 3.7, which the rules forbid"),
    ],
)
def test_a_fault_in_an_install_is_a_contradiction(section, change, words):
    result = installed()
    result[section].update(change)
    assert words in only(compare.stacks({CUDA: result}))


def test_a_release_is_tried_even_when_the_rules_allow_it_no_gpu(monkeypatch):
    assert [found.capability for found in stacks.combinations([release("0.5.3")])] == [None, "5.0", "9.0"]
    monkeypatch.setattr(gpus, "GENERATIONS", [gpu._replace(first_jaxlib="99") for gpu in gpus.GENERATIONS])
    assert [found.capability for found in stacks.combinations([release("0.5.3")])] == [None, "8.0"]


def test_every_jaxlib_on_the_index_is_in_a_combination():
    every = list(stacks.combinations(catalog.jax_releases()))
    assert {found.release.jaxlib for found in every} == {found.version for found in internals.published("jaxlib")}
    assert list(compare.coverage(every)) == []


@pytest.mark.parametrize(
    ("gone", "words"),
    [(builds.LAST_AUDITED, "audited"), ((0, 6, 0), "plugin 0.6.0"), ((0, 4, 22), "expected refusal")],
)
def test_a_release_that_drops_out_of_the_combinations_is_noticed(gone, words):
    left = [found for found in catalog.jax_releases() if found.jax != ".".join(map(str, gone))]
    assert words in "\n".join(compare.coverage(list(stacks.combinations(left))))


TOOLKIT = local.Toolkit("kit", "12.9", "9.10", ())
SERVED = local.Case("served", (TOOLKIT,), backend="cuda12")
UNSERVED = local.Case("unserved", (TOOLKIT,), refusal="cudnn-mismatch")


def on_toolkit(result, **changes):
    return {**result, "toolkits": {"kit": {"cuda": "12.9", "cudnn": "9.10.2", "missing": [], **changes}}}


def test_local_toolkits_that_behave_as_expected_pass():
    assert list(compare.local({SERVED: on_toolkit(installed()), UNSERVED: on_toolkit(refused("cudnn-mismatch"))})) == []


@pytest.mark.parametrize(
    ("case", "result", "words"),
    [
        (SERVED, on_toolkit(refused("cudnn-mismatch")), "refused"),
        (UNSERVED, on_toolkit(refused("gpu-too-old")), "refused"),
        (UNSERVED, on_toolkit(installed()), "expected a refusal"),
        (SERVED, on_toolkit(installed(backend="cuda11")), "expected cuda12"),
        (SERVED, on_toolkit(installed(level="load")), "at level load"),
        (SERVED, on_toolkit(installed(), cuda="12.8"), "was read as"),
        (SERVED, on_toolkit(installed(), cudnn="9.1.0"), "was read as"),
        (SERVED, on_toolkit(installed(), cudnn=None), "was read as"),
        (SERVED, on_toolkit(installed(), missing=["cufft"]), "was read as"),
    ],
)
def test_a_local_toolkit_that_does_not_is_a_contradiction(case, result, words):
    assert words in only(compare.local({case: result}))


def test_a_local_install_may_bring_none_of_pips_libraries():
    result = on_toolkit(installed())
    result["install"]["pins"]["nvidia-cublas-cu12"] = "12.9.1.4"
    assert "nvidia-cublas-cu12" in only(compare.local({SERVED: result}))


# NVIDIA's wheels

CUBLAS, CUSOLVER = "nvidia-cublas-cu12", "nvidia-cusolver-cu12"
OLD_CUBLAS, NEW_CUBLAS = "12.8.5.5", "12.9.0.13"


def floors(cusolver, oldest, lacking=()):
    linked = {CUBLAS: {"oldest": oldest, "newer_but_lacking": lacking}}
    return {CUSOLVER: {cusolver: linked}, CUBLAS: {OLD_CUBLAS: {}, NEW_CUBLAS: {}}}


def test_symbols_must_give_the_floor_that_the_rules_give():
    assert list(compare.links(floors("11.7.4.40", NEW_CUBLAS))) == []
    assert list(compare.links(floors("11.7.3.90", OLD_CUBLAS))) == []
    assert only(compare.links(floors("11.7.4.40", OLD_CUBLAS)))
    assert only(compare.links(floors("11.7.3.90", NEW_CUBLAS)))
    assert only(compare.links(floors("11.7.4.40", None)))
    assert "lacks its symbols" in only(compare.links(floors("11.7.3.90", OLD_CUBLAS, [NEW_CUBLAS])))


def loaded(versions, *failing):
    return {"a set": {"versions": versions, "errors": dict.fromkeys(failing, "undefined symbol")}}


def test_a_set_must_load_exactly_when_the_rules_allow_it():
    allowed = {CUSOLVER: "11.7.4.40", CUBLAS: NEW_CUBLAS}
    not_allowed = {CUSOLVER: "11.7.4.40", CUBLAS: OLD_CUBLAS}
    assert list(compare.loads(loaded(allowed))) == []
    assert list(compare.loads(loaded(not_allowed, "libcusolver.so.11"))) == []
    assert "does not load" in only(compare.loads(loaded(allowed, "libcusolver.so.11")))
    assert "loads, though" in only(compare.loads(loaded(not_allowed)))
    assert "libcufft" in only(compare.loads(loaded(not_allowed, "libcusolver.so.11", "libcufft.so.11")))


def test_cusolver_may_fail_because_cusparse_does():
    versions = {"nvidia-cusparse-cu12": "12.5.7.53", "nvidia-nvjitlink-cu12": "12.6.85"}
    assert list(compare.loads(loaded(versions, "libcusparse.so.12", "libcusolver.so.11"))) == []


FROM_TURING = [75, 80, 90, 100, 120]


def ranges(package, version, sass, ptx=()):
    return list(compare.gpu_ranges({package: {version: {"sass": sass, "ptx": ptx}}}))


def test_cudnn_must_hold_code_for_exactly_the_gpus_that_the_rules_allow():
    assert ranges("nvidia-cudnn-cu12", "9.11.0.98", FROM_TURING) == []
    assert "forbidden for 7.0" in only(ranges("nvidia-cudnn-cu12", "9.11.0.98", [70, *FROM_TURING]))
    assert "allowed for 7.0" in only(ranges("nvidia-cudnn-cu12", "9.10.2.21", [50, 60, *FROM_TURING]))
    assert "can read" in only(ranges("nvidia-cudnn-cu12", "9.11.0.98", []))


def test_ptx_alone_contradicts_neither_side():
    assert ranges("nvidia-cudnn-cu12", "9.6.0.74", [50, 60, 70, 80, 90], ptx=[90]) == []
    assert ranges("nvidia-cudnn-cu12", "9.7.0.66", [50, 60, 70, 80, 90], ptx=[90]) == []


def test_nccl_for_cuda_13_is_read_and_judged():
    assert "nvidia-nccl-cu13" in library_part.NCCL
    assert ranges("nvidia-nccl-cu13", "2.28.3", FROM_TURING) == []
    assert "allowed for 7.5" in only(ranges("nvidia-nccl-cu13", "2.28.3", FROM_TURING[1:]))


# Compilers and old releases


@pytest.mark.parametrize(
    ("jax", "error", "ptxas", "contradictions"),
    [
        ("0.4.36", "needs a device", [], 0),
        ("0.4.38", None, ["path"], 0),
        ("0.8.2", "Could not find memory addressable by device", ["wheel"], 0),
        ("0.12.0", None, [], 0),
        ("0.4.36", None, ["path"], 1),
        ("0.4.38", "needs a device", [], 1),
        ("0.5.0", None, ["path"], 1),
        ("0.12.0", None, ["wheel"], 1),
    ],
)
def test_compilers(jax, error, ptxas, contradictions):
    assert len(list(compare.compilers({jax: {"default": {"error": error, "ptxas": ptxas}}}))) == contradictions


def ceilings(passed_with, *failed_with, jaxlib="0.4.12"):
    failed = [{"versions": versions, "error": "AttributeError"} for versions in failed_with]
    return list(compare.ceilings({jaxlib: {"jax": {"0.4.12": {"passed_with": passed_with, "failed": failed}}}}))


def test_ceilings_must_be_both_sufficient_and_necessary():
    below = {"numpy": "1.26.4", "scipy": "1.12.0"}
    above = {"numpy": "1.26.4", "scipy": "1.13.1"}
    assert ceilings(below, above) == []
    assert "the rules ask for scipy<1.13" in only(ceilings(above))
    assert "which the rules allow" in only(ceilings({**below, "scipy": "1.11.4"}, above, below))
    assert "every ceiling" in only(ceilings(None, above))
    assert ceilings(None, below, jaxlib="0.1.75") == []


# Forbidden sets


def judged(bad=State.FAILS, good=State.WORKS, for_bad=Answer.REFUSES, for_good=Answer.OFFERS):
    outcome = Outcome("a set", Observed(for_bad, Evidence(bad)), Observed(for_good, Evidence(good)))
    return list(compare.forbidden({"kind": [outcome]})), list(compare.unproved({"kind": [outcome]}))


def test_a_forbidden_set_must_fail_and_be_refused_while_its_neighbour_works():
    assert judged() == ([], [])
    assert "and works" in only(judged(bad=State.WORKS)[0])
    assert "the planner offers it" in only(judged(for_bad=Answer.OFFERS)[0])
    assert "no answer" in only(judged(for_bad=Answer.HANGS)[0])
    assert "beside it fails" in only(judged(good=State.FAILS)[0])
    assert "no limit" in only(compare.forbidden({"kind": []}))


@pytest.mark.parametrize("change", [{"bad": State.ONLY_PTX}, {"good": State.ONLY_PTX}, {"for_good": Answer.REFUSES}])
def test_a_trial_that_shows_less_is_called_unproved(change):
    contradictions, unproved = judged(**change)
    assert (len(contradictions), len(unproved)) == (0, 1)


@pytest.mark.parametrize(
    ("capability", "state"), [("8.6", State.WORKS), ("7.0", State.FAILS), ("10.0", State.ONLY_PTX)]
)
def test_what_gpu_code_shows(capability, state):
    assert experiments.code_evidence({"sass": [75, 80, 90], "ptx": [90]}, capability).state is state


@pytest.fixture
def supplies(tmp_path):
    def versions_of(package):
        return [found.version for found in internals.published(package)]

    return forbidden.Supplies(experiments.Laboratory(tmp_path, tmp_path), catalog.jax_releases(), versions_of)


@pytest.mark.parametrize(
    ("trials", "name"),
    [
        (forbidden.gpu_libraries, "nvidia-cudnn-cu12 9.11.0.98 for 7.0"),
        (forbidden.gpu_libraries, "nvidia-nccl-cu12 2.28.3 for 5.0"),
        (forbidden.ptxas, "ptxas 12.6.85 for 10.0"),
        (forbidden.ptxas, "ptxas 13.0.48 for 7.0"),
        (forbidden.cuda_majors, "on CUDA 13 for 7.0"),
        (forbidden.new_gpus, "jax 0.5.3 for 12.0"),
        (forbidden.links, "nvidia-cusolver-cu12 11.7.4.40 with nvidia-cublas-cu12 12.8.5.5"),
        (forbidden.ceilings, "jax 0.4.25 with numpy 2.0.0"),
        (forbidden.ceilings, "jax 0.4.23 with scipy 1.13.0"),
        (forbidden.ceilings, "jax 0.4.35 with nvidia-cuda-nvcc-cu12 12.9.41"),
        (forbidden.cudnn_majors, "jax 0.4.28 with cuDNN 9.1.0.70"),
        (forbidden.known_bad, "jax 0.6.1"),
    ],
)
def test_each_kind_of_limit_gives_trials(supplies, trials, name):
    assert trials in forbidden.KINDS.values()
    assert any(trial.name.endswith(name) for trial in trials(supplies))


def test_a_trial_moves_with_its_rule(supplies, monkeypatch):
    monkeypatch.setattr(releases, "CEILINGS", [releases.CEILINGS[0]._replace(versions="<0.4.30")])
    trial = next(forbidden.ceilings(supplies))
    assert trial.forbidden.pins == {"jax": "0.4.29", "jaxlib": "0.4.29", "numpy": "2.0.0"}
    assert trial.allowed.pins == {"jax": "0.4.29", "jaxlib": "0.4.29", "numpy": "1.26.4"}


def test_the_real_planner_is_asked_about_both_sides(tmp_path, monkeypatch):
    def side(cudnn):
        target = ["--offline", "--machine", str(machine), "--cuda", "12", "--libs", "pip", "--gpu", "7.0"]
        return forbidden.Side({"nvidia-cudnn-cu12": cudnn}, target, lambda: Evidence(State.WORKS))

    machine = tmp_path / "machine.json"
    machine.write_text(json.dumps({"format": 1, "os": "linux", "arch": "x86_64", "glibc": "2.35"}))

    class OnPython312(command.Jaxfix):
        def plan(self, arguments, seconds):
            return super().plan([*arguments, "--python-version", "3.12"], seconds)

    trial = forbidden.Trial("", side("9.11.0.98"), side("9.10.2.21"))
    outcome = forbidden.try_both(OnPython312(tmp_path), trial)
    assert (outcome.forbidden.answer, outcome.allowed.answer) == (Answer.REFUSES, Answer.OFFERS)
    monkeypatch.setattr(forbidden, "PLAN_SECONDS", 0.001)
    assert forbidden.try_both(OnPython312(tmp_path), trial).forbidden.answer is Answer.HANGS


# What is stored


@pytest.fixture
def rules_copy(tmp_path):
    return shutil.copytree(internals.PACKAGE_FOLDER / "rules", tmp_path / "package" / "rules")


@pytest.mark.parametrize("part", [stacks, local])
def test_a_changed_rule_discards_stored_installs(part, rules_copy, tmp_path, monkeypatch):
    assert internals.PACKAGE_FOLDER in part.SOURCES
    installs = []

    def install(shared, what):
        installs.append(what)
        return {"install": {}, "run": len(installs)}

    def measure():
        if part is stacks:
            return stacks.measure(tmp_path / "work", [CUDA])[CUDA]["run"]
        return local.measure(tmp_path / "work")[SERVED]["run"]

    monkeypatch.setattr(part, "SOURCES", [rules_copy.parent])
    monkeypatch.setattr(part, "_install", install)
    monkeypatch.setattr(stacks, "_trim_cache", lambda shared, out_of_use: None)
    monkeypatch.setattr(local, "CASES", [SERVED])
    assert [measure(), measure()] == [1, 1]
    with (rules_copy / "gpus.py").open("a") as file:
        file.write("GENERATIONS = ()\n")
    assert [measure(), measure()] == [2, 2]


def test_a_result_is_not_stored_if_a_source_changed_while_it_was_measured(rules_copy, tmp_path):
    rule = rules_copy / "new.py"
    store.remembered_until_changed(tmp_path, "kind", "key", [rules_copy], rule.touch)
    rule.unlink()
    assert store.remembered_until_changed(tmp_path, "kind", "key", [rules_copy], lambda: "again") == "again"


def test_a_stored_measurement_is_judged_by_the_rules_of_the_day(tmp_path, monkeypatch, capsys):
    def measure(work):
        sets = store.remembered(work, "loads", "key", observations.pop)
        return {"floors": {}, "targets": {}, "loads": sets}

    observations = [loaded({CUSOLVER: "11.7.4.40", CUBLAS: OLD_CUBLAS}, "libcusolver.so.11")]
    monkeypatch.setenv("JAXFIX_AUDIT_DIR", str(tmp_path))
    monkeypatch.setattr(library_part, "measure", measure)
    assert audit.main(["libraries"]) == 0
    monkeypatch.setattr(libraries, "LINKS", ())
    assert audit.main(["libraries"]) == 1
    assert "libcusolver.so.11 does not load" in capsys.readouterr().out


# The command line


def test_releases_can_be_chosen_and_a_refusal_fails_the_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JAXFIX_AUDIT_DIR", str(tmp_path))
    monkeypatch.setattr(stacks, "measure", lambda work, wanted: dict.fromkeys(wanted, refused("gpu-too-old")))
    assert audit.main(["stacks", "--jax", "0.5.3"]) == 1
    assert "stacks: 3 contradictions" in capsys.readouterr().out


def test_every_comparison_reaches_the_report(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JAXFIX_AUDIT_DIR", str(tmp_path))
    for part in (stacks, local, forbidden, audit.compilers, audit.old_releases, messages):
        monkeypatch.setattr(part, "measure", lambda *arguments: {})
    monkeypatch.setattr(library_part, "measure", lambda work: {"floors": {}, "targets": {}, "loads": {}})
    monkeypatch.setattr(monolith, "measure", lambda work: {"cases": {}})
    monkeypatch.setattr(audit.vendors, "measure_rocm", lambda work: {})
    monkeypatch.setattr(audit.vendors, "measure_tpu", lambda: {"0.6.2": "libtpu==0.0.1"})
    comparisons = ("coverage", "stacks", "local", "links", "gpu_ranges", "loads", "forbidden", "compilers", "ceilings")
    comparisons += ("monolith", "messages")
    for name in comparisons:
        monkeypatch.setattr(compare, name, lambda *measured, name=name: [name])
    assert audit.main([]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert [name for name in comparisons if f"  CONTRADICTION: {name}" not in lines] == []
    assert any("the snapshot does not" in line for line in lines) and any("libtpu==0.0.1," in line for line in lines)


@pytest.mark.parametrize("arguments", [["stack"], ["stacks", "--jax", "0.4.99"]])
def test_a_misspelt_choice_is_an_error_and_not_an_empty_pass(arguments):
    with pytest.raises(SystemExit, match="2"):
        audit.main(arguments)


def test_a_pattern_must_be_in_one_wheel_or_cite_a_report():
    python = b'raise Error(f"Device {number} is of " "insufficient compute capability")'
    binary = b"\x7fELF\0XLA FFI handler registration for %s failed\0"
    texts = [("jax", messages.text_of([("a.py", python), ("b.so", binary), ("c.txt", b"only a document")]))]
    found = ["is of insufficient compute capability", "handler registration for {*:x} failed"]
    absent = ["has insufficient compute capability", "handler registration failed", "only a document", "{a|b}"]
    named = {**dict.fromkeys([*found, *absent], "jax"), "registration for": "pip", "anything": "jax-ml/jax#1"}
    result = messages.look_up(named, texts)
    assert result == {**dict.fromkeys(found, True), **dict.fromkeys([*absent, "registration for"], False)}
    assert len(list(compare.messages(result))) == 5


def test_each_pattern_names_a_wheel_of_the_audit_or_a_report():
    others = set(messages.sources().values()) - {messages.THIS_SYSTEM, *messages.SOURCES}
    assert others and all(re.fullmatch(messages.REPORT, source) for source in others)


def test_the_monolith_must_install_and_behave():
    passed, failed = {"passed": True, "level": "load"}, {"passed": False, "error": {"cause": "cudnn-mismatch"}}
    result = {
        "install": {"pins": {"jaxlib": monolith.VERSION}},
        "cases": {"as installed": passed, "cuDNN taken away": failed},
    }
    assert not list(compare.monolith(result))
    assert len(list(compare.monolith({**result, "cases": {"as installed": failed, "cuDNN taken away": passed}}))) == 2
    assert len(list(compare.monolith({"install": {"error": "refused"}, "cases": {}}))) == 1


# The ROCm and TPU tables


def as_in_the_table():
    return {
        (row.major, version): {
            **{field: list(getattr(row, field)) for field in ("sonames", "code", "accepted")},
            **{"built_for": None, "looks_in_opt_rocm": row.looks_in_opt_rocm, "looks_in_wheels": row.looks_in_wheels},
        }
        for row in rocm.BUILDS
        for version in row.versions
    }


def test_the_rocm_table_has_just_the_whole_plugins_of_the_snapshot():
    assert {(major, release.version) for major, release in audit.vendors.plugins()} == as_in_the_table().keys()
    assert list(audit.vendors.compare_rocm(as_in_the_table())) == []


@pytest.mark.parametrize(
    "field, value",
    [("sonames", []), ("code", ["gfx942"]), ("accepted", ["gfx942"]), ("looks_in_wheels", False), ("built_for", "7.3")],
)
def test_a_rocm_wheel_that_differs_from_its_row_is_a_contradiction(field, value):
    measured = as_in_the_table()
    measured[7, "0.11.1"][field] = value
    measured[7, "0.99.0"] = measured[7, "0.12.0"]
    differs, lacking = audit.vendors.compare_rocm(measured)
    assert "0.11.1" in differs and "lacks ROCm 7 plugin 0.99.0" in lacking


def test_a_jax_that_asks_for_another_libtpu_than_the_table_is_a_contradiction():
    asked = {"0.6.2": "libtpu==0.0.17.*", "0.7.0": "libtpu==0.0.20.*", "0.99.0": "libtpu==0.0.99.*"}
    assert [line.split()[1] for line in audit.vendors.compare_tpu(asked)] == ["0.7.0", "0.99.0"]
