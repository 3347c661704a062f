"""--prove with real pip, on small projects: each kind of drift, each failure of the program's own, and its processes."""

import json
import signal
import subprocess
import sys

import pytest
import wheels
from harness import cases, wait_for
from library_world import shop_fixture  # noqa: F401
from small_projects import bench_fixture, is_running  # noqa: F401

from jaxfix.workflows.mending import MAX_TRIES

OLD_STEP, NEW_STEP = "def step(x, seed=0): pass", "def step(x): pass"
CALLS_WITH_SEED = "import arena\narena.step(1, seed=2)"
OLD_ENV = "class Env:\n    def seed(self): pass\n    def step(self): return 1, 2"
NEW_ENV = "class Env:\n    def step(self): return 1, 2, 3"
WITH_PID = "import os, time\nopen('pid', 'a').write(f'{os.getpid()} ')\n"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def pids(bench):
    return list(map(int, (bench.folder / "pid").read_text().split()))


def test_a_program_that_works_runs_once_and_only_when_asked(bench):
    bench.write("import sys, jax\nprint('in', sys.prefix, sys.argv[1:])")
    assert "program" not in bench.install("--code", ".").json and bench.runs == 0
    result = bench.prove(command="python train.py a=' ; ' '$HOME' '*'")
    program = result.json["program"]
    assert (program["outcome"], program["tries"], bench.runs) == ("finished", 1, 1)
    assert program["output"] == f"in {bench.venv.root} ['a= ; ', '$HOME', '*']"
    assert "jaxfix requirements" in result.err.splitlines()[-1]


@pytest.mark.parametrize(
    "old, new, program",
    cases(
        (OLD_STEP, NEW_STEP, CALLS_WITH_SEED),
        thorough=[
            ("def step(x): pass", "def step(x, key): pass", "from arena import step\nstep(1)"),
            (OLD_ENV, NEW_ENV, "import arena\nenv = arena.Env()\nenv.seed()"),
            (OLD_ENV, NEW_ENV, "import arena\nenv = arena.Env()\na, b = env.step()"),
            ("def f(): pass", "def f(): raise ValueError('mode is no longer supported')", "import arena\narena.f()"),
            ("", "raise ImportError('_fast.so: undefined symbol: x')", "import arena"),
        ],
    ),
)
def test_drift_that_no_file_shows_is_found_by_halves(bench, old, new, program):
    bench.publish("arena", [old] * 5 + [new] * 11)
    bench.write(program)
    result = bench.prove("arena")
    assert bench.version("arena") == "5" and result.json["packages"]["arena"] == "5"
    assert 3 < result.json["program"]["tries"] == bench.runs == result.err.count("  Try ") <= 9
    assert "arena<=5 is added: the program failed with arena 16" in " ".join(result.json["reasons"])
    assert not bench.venv.leftovers() and not bench.venv.missing_files()


def test_a_missing_name_takes_one_more_try_however_many_releases_there_are(bench):
    bench.publish("arena", ["make = 1"] * 5 + [""] * 11)
    bench.write("import arena\ngetattr(arena, 'make')")
    assert bench.prove("arena").json["program"]["tries"] == 2 and bench.version("arena") == "5"


def test_the_date_of_the_project_says_where_to_begin(bench):
    bench.publish("arena", [OLD_STEP] * 2 + [NEW_STEP] * 14, years=[2021, 2022, *[2024] * 14])
    bench.write(CALLS_WITH_SEED, year=2022)
    assert "Try 2 of at most 16, with arena 2: it exited with status 0" in bench.prove("arena").err


def test_the_last_commit_counts_before_the_files(bench):
    bench.publish("arena", [OLD_STEP] * 2 + [NEW_STEP] * 2, years=[2021, 2022, 2024, 2025])
    bench.write(CALLS_WITH_SEED)
    who = ["-c", "user.name=x", "-c", "user.email=x@localhost"]
    for words in (["init"], ["add", "."], [*who, "commit", "-m", "x"]):
        env = {"GIT_COMMITTER_DATE": "2021-09-01T00:00:00Z", "PATH": "/usr/bin:/bin"}
        subprocess.run(["git", *words], env=env, check=True, capture_output=True)
    assert "Try 2 of at most 16, with arena 1:" in bench.prove("arena").err and bench.version("arena") == "2"


def test_where_no_one_package_is_to_blame_all_are_taken_from_the_projects_time(bench):
    bench.publish("base", ["ok = True", "ok = False"], years=[2021, 2025])
    source = "import base\nif not base.ok: raise TypeError('no')"
    bench.publish("arena", [source], requires=["base"], years=[2021])
    bench.date_the_rest(2020)
    bench.write("import arena", year=2022)
    result = bench.prove("arena")
    assert bench.version("base") == "1" and "all are from before 2022-09-0" in " ".join(result.json["reasons"])


def test_one_failure_is_mended_after_another(bench):
    bench.publish("arena", [OLD_STEP, NEW_STEP])
    bench.publish("plots", ["def draw(ax=None): pass", "def draw(): pass"])
    bench.write(CALLS_WITH_SEED + "\nimport plots\nplots.draw(ax=1)")
    assert bench.prove("arena", "plots").json["program"]["tries"] == 3
    assert (bench.version("arena"), bench.version("plots")) == ("1", "1")


@pytest.mark.parametrize(
    "broken",
    cases(
        "raise RuntimeError('no')",
        "import weird",
        thorough=["import os; os.abort()", "raise ImportError('undefined symbol: y')"],
    ),
)
def test_a_release_that_fails_sooner_is_no_cure(bench, broken):
    bench.publish("arena", [OLD_STEP, OLD_STEP, broken, NEW_STEP])
    bench.write(CALLS_WITH_SEED)
    bench.prove("arena")
    assert bench.version("arena") == "2"


@pytest.mark.parametrize("guard", ["", "os.path.exists('out') and exit('FileExistsError')"])
def test_a_program_that_cannot_be_repeated_is_not_taken_for_cured(bench, guard):
    bench.publish("arena", [NEW_STEP] * 2)
    bench.write(f"import os\n{guard}\nos.mkdir('out')\n" + CALLS_WITH_SEED)
    result = bench.prove("arena", code=4)
    assert result.cause == "python-dep-drift" and "FileExistsError" in result.err and not bench.venv.versions()


def test_an_older_release_gets_the_known_package_that_it_imports(bench):
    bench.publish("six", [""])
    bench.publish("arena", ["import six\n" + OLD_STEP, NEW_STEP])
    bench.write(CALLS_WITH_SEED)
    bench.prove("arena")
    assert (bench.version("arena"), bench.version("six")) == ("1", "1")


@pytest.mark.thorough
def test_an_import_that_a_package_mends_is_no_line_to_edit(bench):
    bench.publish("six", [""])
    bench.publish("arena", [NEW_STEP])
    bench.write("__import__('six')\n" + CALLS_WITH_SEED)
    assert [edit[:10] for edit in bench.prove("arena", code=4).json["program"]["edits"]] == ["train.py:3"]


@pytest.mark.thorough
def test_the_failure_of_a_release_that_was_only_tried_is_no_line_to_edit(bench):
    bench.publish("arena", ["raise ImportError('_x.so: undefined symbol: y')", NEW_STEP])
    bench.write(CALLS_WITH_SEED)
    assert [edit[:10] for edit in bench.prove("arena", code=4).json["program"]["edits"]] == ["train.py:2"]


@pytest.mark.thorough
def test_with_hashes_an_undeclared_import_is_left_to_the_user(bench):
    bench.publish("tqdm", [""])
    bench.venv.jaxfix("requirements", "--generate-hashes", "-o", "hashed.txt")
    bench.write("import tqdm")
    result = bench.venv.install("-r", "hashed.txt", "--prove", "python train.py", code=4)
    assert result.cause == "program-failed" and "tqdm" in result.json["error"]["remedy"] and bench.version("jax")


def test_the_command_is_not_copied_into_a_lock(bench):
    assert "s3cret" not in bench.venv.jaxfix("requirements", JAXFIX_PROVE="KEY=s3cret python t.py").text


@pytest.mark.thorough
def test_a_release_that_lacks_a_later_name_is_too_far_back(bench):
    sources = [OLD_STEP] * 2 + [OLD_STEP + "\nreset = 1", NEW_STEP + "\nreset = 1"]
    bench.publish("arena", sources, years=[2021, 2021, 2023, 2024])
    bench.write("import arena\ngetattr(arena, 'reset')\narena.step(1, seed=2)", year=2021)
    bench.prove("arena")
    assert bench.version("arena") == "3"
    program = bench.prove("arena!=3", "-U", code=4).json["program"]
    assert [edit[:10] for edit in program["edits"] if edit.startswith("train.py")] == ["train.py:3"]
    assert "keyword argument" in program["output"]


def test_no_try_breaks_an_installed_package(bench):
    bench.publish("arena", [OLD_STEP, NEW_STEP])
    bench.publish("viewer", [""], requires=["arena>=2"])
    bench.install("viewer")
    bench.write(CALLS_WITH_SEED)
    bench.prove("arena", code=4)
    assert (bench.runs, bench.version("arena")) == (1, "2")


def test_a_binary_for_numpy_1_gets_it(bench):
    check = "import numpy\nif numpy.__version__ > '2': raise ValueError('numpy.dtype size changed, may indicate')"
    bench.publish("frame", [check], requires=["numpy"])
    bench.write("import frame")
    assert bench.prove("frame").json["program"]["tries"] == 2 and bench.version("numpy") == "1.26.4"


def test_a_package_that_needs_pkg_resources_gets_a_setuptools_with_it(bench):
    bench.publish("setuptools", [{"pkg_resources/__init__.py": ""}, {"setuptools/__init__.py": ""}], first=81)
    bench.publish("arena", ["import pkg_resources"])
    bench.write("import arena")
    assert bench.prove("arena").json["packages"]["setuptools"] == "81"


def test_an_installed_release_that_is_too_old_moves_up(bench):
    bench.publish("arena", [NEW_STEP, OLD_STEP])
    bench.install("arena==1")
    bench.write(CALLS_WITH_SEED)
    bench.prove("arena")
    assert bench.version("arena") == "2"


def test_a_pin_moves_only_with_relax_and_no_further_than_it_must(bench):
    bench.publish("arena", [OLD_STEP, OLD_STEP, NEW_STEP, NEW_STEP])
    bench.write(CALLS_WITH_SEED)
    before, held = bench.venv.bytes(), bench.prove("arena==4", code=4)
    assert bench.venv.bytes() == before and held.json["program"]["tries"] == 1 and "With --relax" in held.err
    assert bench.prove("arena==4", "--relax").json["relaxed"] == {"arena": {"from": "4", "to": "2"}}


def test_if_nothing_works_the_environment_is_as_it_was_and_the_line_is_named(bench):
    bench.publish("arena", [NEW_STEP] * 3)
    bench.install("arena==3", "numpy<2")
    bench.write(CALLS_WITH_SEED)
    before, result = bench.venv.bytes(), bench.prove("arena", "scipy", code=4)
    assert bench.venv.bytes() == before and result.json["restored"] and result.cause == "python-dep-drift"
    assert result.json["program"]["edits"] == [
        "train.py:2: TypeError: step() got an unexpected keyword argument 'seed'"
    ]
    assert "Passed" not in result.err and "lock" not in result.err
    bench.prove("arena", "scipy", "--keep", code=4)
    assert (bench.version("arena"), bench.version("scipy")) == ("3", "1.12.0")


@pytest.mark.thorough
def test_the_search_stops_within_its_limit(bench):
    for name in "abcde":
        bench.publish(f"{name}lib", [OLD_STEP] + [NEW_STEP] * 19)
    bench.write("\n".join(f"import {name}lib\n{name}lib.step(1, seed=2)" for name in "abcde"))
    result = bench.prove(*(f"{name}lib" for name in "abcde"), code=4)
    assert MAX_TRIES // 2 < result.json["program"]["tries"] == bench.runs <= MAX_TRIES and not bench.venv.versions()


@pytest.mark.parametrize(
    "program, shown",
    cases(
        ("open('data/train.csv')", "FileNotFoundError"),
        ("import arena\narena.stpe(1)", "has no attribute 'stpe'"),
        thorough=[
            ("import argparse\nargparse.ArgumentParser().parse_args(['--lr'])", "unrecognized arguments"),
            ("import arena\nassert arena.step(1), 'the loss went up'", "the loss went up"),
            ("import os\nos.abort()", "crashed (SIGABRT)"),
        ],
    ),
)
def test_a_failure_of_the_programs_own_stops_at_once_and_keeps_the_install(bench, program, shown):
    bench.publish("arena", [OLD_STEP] * 3)
    bench.write(program)
    result = bench.prove("arena", code=4)
    assert (bench.runs, bench.version("arena"), result.cause) == (1, "3", "program-failed")
    assert result.json["program"]["outcome"] == "failed" and shown in result.err and not result.json["restored"]


def test_a_failure_of_its_own_behind_a_drift_keeps_the_versions_that_got_there(bench):
    bench.publish("arena", [OLD_STEP, NEW_STEP])
    bench.write(CALLS_WITH_SEED + "\nopen('data.csv')")
    assert bench.prove("arena", code=4).cause == "program-failed" and bench.version("arena") == "1"


def test_no_package_is_installed_for_bearing_the_name_of_an_import(bench):
    bench.publish("helpers", [""])
    bench.write("import helpers")
    result = bench.prove(code=4)
    assert bench.version("jax") and not bench.version("helpers") and bench.runs == 1
    assert not [path for path, _ in bench.index.requests if "helpers" in path]
    assert f"jaxfix install --python {bench.venv.root} helpers" in result.json["error"]["remedy"]


def test_a_program_of_another_environment_is_not_run_in_place_of_a_missing_one(bench, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/fit").write_text(f"#!{sys.executable}\n")
    (tmp_path / "bin/fit").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:/usr/bin:/bin")
    assert "this environment has no fit" in bench.prove(command="env A=1 fit", code=4).err
    bench.write(f"#!{sys.executable}\nimport os, sys\nprint(sys.prefix, os.environ['A'])", "show")
    assert bench.prove(command="A=2 ./show").json["program"]["output"] == f"{bench.venv.root} 2"
    wheels.build(bench.index.folder, "fitter", "1", files={"fitter/__init__.py": "def main(): pass"}, scripts=["fit"])
    bench.prove("fitter", command="env A=1 fit")


@on_linux
def test_a_program_that_hangs_is_ended_and_has_only_started(bench):
    bench.write(WITH_PID + "import signal\nsignal.signal(15, signal.SIG_IGN)\nprint('step 1')\ntime.sleep(600)")
    result = bench.prove("--prove-for", "3")
    assert result.json["program"]["outcome"] == "started" and "step 1" in result.err and "Passed" not in result.err
    assert not any(map(is_running, pids(bench)))


def test_a_program_that_has_failed_is_not_saved_by_a_thread_that_lives_on(bench):
    bench.write("import threading, time\nthreading.Thread(target=time.sleep, args=[600]).start()\nopen('data.csv')")
    assert bench.prove("--prove-for", "3", code=4).json["program"]["outcome"] == "failed"


@on_linux
@pytest.mark.parametrize("ending", cases("", thorough=["time.sleep(600)"]))
def test_the_children_of_a_program_end_with_it_even_if_they_have_left_its_session(bench, ending):
    child = "if not os.fork():\n    {}\n    open('pid', 'a').write(f'{{os.getpid()}} ')\n    time.sleep(600)\n"
    children = child.format("pass") + child.format("os.setsid(); os.fork() and os._exit(0)")
    waiting = "while len(open('pid').read().split()) < 3: time.sleep(0.01)\n"
    bench.write(WITH_PID + children + waiting + ending)
    outcome = bench.prove("--prove-for", "3" if ending else "120").json["program"]["outcome"]
    assert outcome == ("started" if ending else "finished") and len(pids(bench)) == 3
    assert not any(map(is_running, pids(bench)))


@on_linux
def test_ctrl_c_during_a_try_ends_the_program_and_leaves_the_environment_as_it_was(bench):
    bench.publish("arena", [OLD_STEP, NEW_STEP])
    bench.install("arena")
    bench.write(f"{CALLS_WITH_SEED}\n{WITH_PID}time.sleep(600)")
    before = bench.venv.bytes()
    child = bench.venv.start("install", "--no-verify", "--json", "arena", "scipy", "--prove", "python train.py")
    wait_for(lambda: (bench.folder / "pid").exists() and pids(bench))
    assert bench.version("arena") == "1"
    child.send_signal(signal.SIGINT)
    assert json.loads(child.communicate()[0])["error"]["cause"] == "interrupted" and child.returncode == 130
    assert bench.venv.bytes() == before and not any(map(is_running, pids(bench)))


@on_linux
def test_the_program_does_not_outlive_a_killed_jaxfix(bench):
    bench.write(WITH_PID + "time.sleep(300)")
    child = bench.venv.start("install", "--no-verify", "jax", "--prove", "python train.py")
    wait_for(lambda: (bench.folder / "pid").exists() and pids(bench))
    child.kill()
    child.communicate()
    wait_for(lambda: not any(map(is_running, pids(bench))))


@pytest.mark.registry
def test_the_program_runs_after_the_smoke_test_and_can_move_jax(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text("import jax\njax.clip(1, a_max=2)")
    result = shop.install("--prove", "python train.py").json
    assert shop.versions() == {"jax": "0.5.3"} and result["verification"]["passed"]
    assert result["program"]["outcome"] == "finished"


@pytest.mark.parametrize(
    "words, said",
    [
        (["--prove", "python a.py && python b.py"], "no shell"),
        (["--prove", "python a.py > log"], "no shell"),
        (["--prove", "env A=1"], "needs a command"),
        (["--prove", "python 'a.py"], "quotation"),
        (["--prove", " "], "needs a command"),
        (["--prove", "python", "--prove-for", "0"], "seconds"),
        (["--prove", "python", "--prove-for", "nan"], "seconds"),
        (["--prove-for", "5"], "needs a program"),
    ],
)
def test_a_command_that_cannot_be_meant_is_refused_before_anything_changes(bench, words, said):
    assert said in bench.install(*words, code=2).err and not bench.venv.versions()
