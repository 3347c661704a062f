"""On random graphs where none of its rules binds, jaxfix would install what a current pip would."""

import collections
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import graphs
import loopback
import pytest
from graphs import Graph, Release
from harness import Venv
from packaging.utils import canonicalize_name
from packaging.version import Version

QUICK, ALL = 6, 200
SEEDS = [*range(QUICK), *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(QUICK, ALL))]
# Earlier ones search in another order, and have other rules for pre-releases.
CURRENT_PIP = Version("26")
PIP_REFUSALS = ("ResolutionImpossible", "No matching distribution", "requires a different Python")
# resolvelib can go round a cycle among packages that it has dropped.
PIP_CRASH = "RecursionError"
# Both answers are valid, and differ for this reason.
EXPLAINED = {
    9: "the only solution has a pre-release, which is on offer only if the one release that names it is tried first",
}


@pytest.fixture
def empty_index(tmp_path, monkeypatch, on):
    server = loopback.Index(tmp_path / "index")
    monkeypatch.setenv("PIP_INDEX_URL", server.url)
    yield server
    server.close()


def ask_pip(venv, arguments):
    """Name -> version of what would be installed, or None for a refusal; and what was said."""
    command = [sys.executable, "-m", "pip", "--python", venv.python, "install", "--dry-run", "-q", "--report", "-"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=120)
    if done.returncode:
        assert any(words in done.stderr for words in (*PIP_REFUSALS, PIP_CRASH)), done.stderr
        return None, done.stderr
    found = [item["metadata"] for item in json.loads(done.stdout)["install"]]
    return {canonicalize_name(item["name"]): item["version"] for item in found}, done.stderr


def ask_jaxfix(venv, arguments):
    result = venv.jaxfix("plan", "--cpu", "--json", "--installer", "pip", *arguments, code=None)
    if result.code:
        assert result.code == 3, result.text
        return None, f"exit {result.code}: {result.json['error']}"
    plan = result.json
    assert plan["backend"] == "cpu", result.text
    return {name: plan["packages"][name] for name in plan["install"]}, "\n".join(
        map(str, plan["reasons"] + plan["warnings"])
    )


def describe(graph, who, answer, said):
    faults = graphs.faults(graph, answer)
    lines = [f"{who}: {'refuses' if answer is None else dict(sorted(answer.items()))}"]
    lines += [f"  NOT VALID: {fault}" for fault in faults] or ["  valid"]
    lines += [f"  breaks an installed package: {need}" for need in graphs.breaks(graph, answer)]
    return "\n".join(lines + [f"  > {line}" for line in said.splitlines() if line])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_plan_is_pips(empty_index, tmp_path, seed):
    graph = graphs.generate(seed)
    venv = Venv(tmp_path / "env", pip=False)
    arguments = graph.lay_out(empty_index, venv, tmp_path)
    if Version(metadata.version("pip")) < CURRENT_PIP:
        assert not graphs.faults(graph, ask_jaxfix(venv, arguments)[0]), graph
        pytest.skip("jaxfix's answer is valid, but this pip is too old to compare with")
    with ThreadPoolExecutor() as pool:
        by_pip = pool.submit(ask_pip, venv, arguments)
        ours, we_said = ask_jaxfix(venv, arguments)
    theirs, pip_said = by_pip.result()

    report = "\n".join([str(graph), describe(graph, "jaxfix", ours, we_said), describe(graph, "pip", theirs, pip_said)])
    if graphs.faults(graph, ours):
        pytest.fail(f"jaxfix's answer to seed {seed} is not valid\n{report}", pytrace=False)
    if PIP_CRASH in pip_said:
        pytest.skip(f"jaxfix's answer is valid, and pip ends in a {PIP_CRASH}")
    if graphs.faults(graph, theirs):
        pytest.skip(f"jaxfix's answer is valid, and pip's is not: {graphs.faults(graph, theirs)}")
    if ours and len(graphs.breaks(graph, ours)) < len(graphs.breaks(graph, theirs)):
        return  # by one of its rules, jaxfix spares an installed package
    if ours != theirs and seed in EXPLAINED:
        pytest.xfail(EXPLAINED[seed])
    if ours != theirs:
        pytest.fail(f"jaxfix and pip differ on seed {seed}\n{report}", pytrace=False)


def test_the_seeds_reach_every_feature():
    counts = collections.Counter()
    for seed in range(ALL):
        counts.update({name: int(is_met) for name, is_met in graphs.features(graphs.generate(seed)).items()})
    assert min(counts.values()) >= 5, counts
    assert counts["backtracking"] >= ALL // 4, counts
    assert ALL // 10 <= counts["no plain solution"] <= ALL // 3, counts


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ({"top": "1.0", "leaf": "2.0"}, None),
        (None, "there is a solution"),
        ({"top": "1.0"}, "is not met"),
        ({"top": "1.0", "leaf": "1.0"}, "is not met"),
        ({"top": "1.0", "leaf": "3.0"}, "leaf!=3.0 is not met"),
        ({"top": "1.0", "leaf": "4.0"}, "yanked"),
        ({"top": "1.0", "leaf": "5.0"}, "another Python"),
        ({"top": "1.0", "leaf": "6.0rc1"}, "pre-release"),
        ({"top": "1.0", "leaf": "7.0"}, "not on the index"),
        ({"top": "1.0", "leaf": "2.0", "spare": "1.0"}, "nothing needs spare"),
    ],
)
def test_the_judge_finds_each_kind_of_fault(answer, fault):
    releases = [
        Release("top", "1.0", ('top[a]; extra == "all"', 'leaf>=2; extra == "a"', 'spare; python_version < "3"')),
        Release("spare", "1.0"),
        *(Release("leaf", version) for version in ("1.0", "2.0", "3.0", "6.0rc1")),
        Release("leaf", "4.0", yanked=True),
        Release("leaf", "5.0", python=graphs.OTHER_PYTHON),
    ]
    found = graphs.faults(Graph(releases, {}, ["top[all]"], ["leaf!=3.0"], [], False), answer)
    assert fault in "\n".join(found) if fault else not found
