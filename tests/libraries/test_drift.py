"""Real failures of small programs, under Python, pytest and unittest: which are drift, and who is to blame."""

import random
import subprocess
import sys
import textwrap

import pytest
import wheels
from harness import Venv

from jaxfix.environment import interpreter, survey
from jaxfix.libraries import tracebacks
from jaxfix.libraries.drift import DriftFinder

PACKAGES = {
    "arena": """
        class Env:
            def step(self): return 1, 2, 3
        def make(name): return Env()
        def load(path): return open(path)
        def check(x): raise ValueError(f"shapes {x} and (3,) are incompatible")
        def drop(rate): raise ValueError("dropout requires a rate between 0.0 and 1.0")
        def fetch(): raise FileNotFoundError("the checkpoint was removed")
        def insist(): assert False, "the mask was removed"
        def aging(): __import__("warnings").warn("use another", DeprecationWarning)
        def old(): raise ValueError("`mode` was removed in 2.0")
    """,
    "wrapper": "import arena\ndef run(): arena.make('x', seed=1)\ndef peek(): arena.gone",
    "stale": "raise TypeError('Descriptors cannot be created directly.')",
    "needy": "raise ImportError('libGL.so.1: cannot open shared object file')",
}
LOGS_AND_GOES_ON = "import traceback\ntry:\n    arena.gone\nexcept Exception:\n    traceback.print_exc()\n"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift")
    venv = Venv(folder / "env", pip=False)
    for name, source in PACKAGES.items():
        venv.unpack(wheels.build(folder, name, "1", files={f"{name}/__init__.py": textwrap.dedent(source)}))
    return survey.survey(interpreter.ask(str(venv.python)))


@pytest.fixture
def judged(environment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def judge(source, *words):
        (tmp_path / "test_it.py").write_text("import arena\n" + source)
        python = sys.executable if "pytest" in words else environment.executable
        variables = {"PYTHONPATH": environment.layout.purelib, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run([python, *words, "test_it.py"], capture_output=True, text=True, env=variables)
        assert done.returncode
        return DriftFinder(environment).find(done.stdout + done.stderr)

    return judge


@pytest.mark.parametrize(
    "source, subject, suspects",
    [
        ("arena.gone", "arena.gone", "arena"),
        ("from arena import gone", "arena.gone", "arena"),
        ("import arena.gone", "arena.gone", "arena"),
        ("import absent.part", "absent", ""),
        ("arena.make('x', seed=1)", "seed", "arena"),
        ("arena.make()", "name", "arena"),
        ("arena.make('x').seed()", "seed", "arena"),
        ("a, b = arena.make('x').step()", "ValueError", "arena"),
        ("arena.old()", "ValueError", "arena"),
        ("import wrapper; wrapper.run()", "seed", "arena wrapper"),
        ("import wrapper; wrapper.peek()", "arena.gone", "arena wrapper"),
        ("import warnings; warnings.simplefilter('error'); arena.aging()", "DeprecationWarning", "arena"),
        ("import stale", "TypeError", "stale"),
    ],
)
def test_drift_is_traced_to_its_line_and_its_packages(judged, source, subject, suspects):
    drift = judged(source)
    assert (drift.place, drift.subject) == ("test_it.py:2", subject)
    assert [dist.name for dist in drift.suspects] == suspects.split()


@pytest.mark.parametrize(
    "source",
    [
        "arena.load('data.csv')",
        "arena.fetch()",
        "arena.insist()",
        "arena.check((2,))",
        "assert hasattr(arena, 'gone'), \"module 'arena' has no attribute 'gone'\"",
        "{}['lr']",
        "arena.drop(2)",
        "import os; os.mkdir('src'); open('src/models.py', 'w'); import models",
        "None.shape",
        "[].shape",
        "import os; os.gone",
        "def make(a): pass\nmake(b=1)",
        "class Env: pass\nEnv().seed()",
        "a, b = [1, 2, 3]",
        "import needy",
        "raise SystemExit('no GPU')",
        LOGS_AND_GOES_ON + "raise SystemExit('no data')",
        LOGS_AND_GOES_ON + "open('data.csv')",
        "try:\n    arena.gone\nexcept AttributeError:\n    {}['lr']",
    ],
)
def test_the_programs_own_failures_are_no_drift(judged, source):
    assert judged(source) is None


@pytest.mark.parametrize(
    "source",
    [
        LOGS_AND_GOES_ON + "    raise SystemExit(1)",
        "try:\n    arena.gone\nexcept AttributeError as error:\n    raise RuntimeError('setup failed') from error",
        "class A:\n    def __del__(self): 1 / 0\na = A()\nimport atexit; atexit.register(print, 'synced')\narena.gone",
        "import multiprocessing as m\ndef f(x): arena.gone\nif __name__ == '__main__': m.Pool(1).map(f, [1])",
        "import atexit; atexit.register(print, 'synced')\ntry:\n    arena.gone\nexcept KeyboardInterrupt:\n    pass",
        LOGS_AND_GOES_ON + "    status = 1\nraise SystemExit(status)",
        "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import arena; arena.gone'], check=True)",
    ],
    ids=["logged and fatal", "wrapped", "noise after it", "in a worker", "in another try", "logged last", "launched"],
)
def test_drift_is_found_however_the_program_reports_it(judged, source):
    assert judged(source).subject == "arena.gone"


def test_under_a_test_runner_any_failure_counts(judged):
    tests = (
        "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): arena.gone\n    def test_b(self): assert 0"
    )
    for runner in (["-m", "unittest"], ["-m", "pytest", "--tb=native"]):
        assert judged(tests, *runner).place == "test_it.py:4"
    assert judged("from arena import gone", "-m", "pytest", "--tb=native").place == "test_it.py:2"


def test_no_damage_to_the_output_is_an_error(environment):
    pieces = ["Traceback (most recent call last):", '  File "x.py", line 1, in f', '  File "<string>", line 99999']
    pieces += ["TypeError: f() takes 1", "E   AttributeError: module 'arena' has no attribute 'x'", "ImportError", ""]
    pieces += [
        "__ t __",
        "a.py:1: in f",
        "\x1b[31m\0",
        "The above exception was the direct cause",
        '  File "\0", line 1',
    ]
    pieces += [
        "ValueError: too many values to unpack",
        "ValueError: was removed",
        "ModuleNotFoundError: No module named '.'",
    ]
    finder, found = DriftFinder(environment), set()
    for seed in range(1000):
        text = "\n".join(random.Random(seed).choices(pieces, k=9))
        assert all(raised.frames for chain in tracebacks.failures(text) for raised in chain)
        found.add(finder.find(text) is None)
    assert found == {True, False}


@pytest.mark.skipif(sys.version_info < (3, 11), reason="this Python still takes them")
@pytest.mark.parametrize(
    "source",
    [
        "import dataclasses\n@dataclasses.dataclass\nclass State:\n    x: bytearray = bytearray()",
        "from collections import Mapping",
    ],
)
def test_what_only_an_older_python_takes_blames_no_package(judged, source):
    assert judged(source).is_of_python


def test_a_command_with_no_file_of_its_own_is_read_too(judged):
    assert [dist.name for dist in judged("", "-c", "import arena; arena.make('x', seed=1)").suspects] == ["arena"]
    assert judged("", "-m", "absent").module == "absent"


def test_an_exception_of_any_class_is_found_and_a_quoted_one_is_not():
    frame = 'Traceback (most recent call last):\n  File "x.py", line 1, in f\n    g(\n)\n'
    quoted = "".join(f"    {line}\n" for line in f"{frame}KeyError: 1".splitlines())
    ((raised,),) = tracebacks.failures(f"{frame}pkg_resources.VersionConflict: a\n{quoted}")
    assert raised.kind == "VersionConflict"
