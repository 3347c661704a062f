"""Standard streams that are closed, full or gone, addresses that are none, and inputs of great size."""

import os
import pty
import subprocess
import sys
import time

import pytest
import tiny_index
from harness import jaxfix, wait_for
from tiny_index import DRIVER_580, dist, jax, releases

from jaxfix.model.errors import BadInput
from jaxfix.request.files import RequirementsReader
from jaxfix.request.settings import Settings
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say

PLAN = ("plan", "--offline", "--python-version", "3.12")


def broken(how, descriptor):
    """A function that spoils one stream of a child before it starts."""

    def spoil():
        if how == "closed":
            return os.close(descriptor)
        if how == "full":
            return os.dup2(os.open("/dev/full", os.O_WRONLY), descriptor)
        reader, writer = os.pipe() if how == "unread" else pty.openpty()
        os.close(reader)
        os.dup2(writer, descriptor)

    return spoil


def run(how, descriptor, *arguments):
    command = [sys.executable, "-m", "jaxfix", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=broken(how, descriptor))
    assert not any(word in done.stdout + done.stderr for word in ("Traceback", "internal-error", "Exception ignored"))
    return done


@pytest.mark.parametrize(
    ("how", "arguments", "code", "is_told"),
    [("closed", PLAN, 1, True), ("full", (*PLAN, "--json"), 1, True), ("full", ("requirements", *PLAN[1:]), 1, True),
     ("closed", ("--help",), 1, True), ("unread", PLAN, 1, False), ("hung up", PLAN, 129, False), ("full", (*PLAN, "--json", "jax<0.1"), 3, False)],
)  # fmt: skip
def test_an_answer_that_cannot_be_written_is_a_failure(on, how, arguments, code, is_told):
    done = run(how, 1, *arguments)
    assert (done.returncode, "Standard output could not be written" in done.stderr) == (code, is_told)


@pytest.mark.parametrize("how", ["closed", "full", "unread"])
def test_lost_warnings_and_errors_change_nothing_else(on, how):
    assert '"pins"' in run(how, 2, *PLAN, "--json").stdout
    done = run(how, 2, "plan", "--no-such-option")
    assert (done.returncode, done.stdout) == (2, "")


def test_a_closed_input_matters_only_where_it_is_read(on):
    assert run("closed", 0, *PLAN).returncode == 0
    assert run("closed", 0, "doctor", "--log", "-").returncode == 2


@pytest.mark.parametrize("how", ["closed", "full"])
def test_an_install_does_not_depend_on_being_heard(venv, index, how):
    done = run(how, 1, "install", "--python", venv.python, "--no-verify")
    assert done.returncode == 0 and "install itself is complete" in done.stderr and venv.versions()["jax"] == "0.8.0"


def test_a_dropped_terminal_undoes_the_install_and_exits_129(venv, index):
    import fcntl
    import termios

    index.faults["jaxlib"] = "stall"
    before, (master, terminal) = venv.bytes(), pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "jaxfix", "install", "--python", venv.python],
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    os.close(terminal)
    wait_for(index.stalled.is_set)
    os.close(master)
    assert process.wait(60) == 129 and venv.bytes() == before


@pytest.mark.parametrize(
    "arguments",
    ["file://[x", "p@http://[x/p.zip", "-i http://h:port/", "-f http://[x", "-r http://[x", "-e git+https://[x", "--legacy-index file://[x", "-r file:///a%00b"],
)  # fmt: skip
def test_a_malformed_url_is_bad_input(on, arguments):
    assert jaxfix(*PLAN, "--json", *arguments.split(), code=2).cause == "bad-input"


def growth(work, size):
    """How many times as long eight times the input takes: about 8 if that is linear, and 64 if it is quadratic."""

    def seconds(size):
        start = time.process_time()
        work(size)
        return time.process_time() - start

    return seconds(8 * size) / max(min(seconds(size), seconds(size)), 0.004)


@pytest.mark.parametrize(
    ("start", "repeated"),
    [("-f ", "a"), ("-f '", "a b"), ("-f ", "‘a "), ("--", "x"), ("jax==1", " --hash=sha256:ab"), ("./", "["), ("", "a.whl["),
     ("-i http://", "a@"), ("@ ", "proxy="), ("", "--trusted-host h\n")],
)  # fmt: skip
def test_the_time_to_read_a_file_is_linear(tmp_path, start, repeated):
    def read(size):
        (tmp_path / "r.txt").write_text(
            start + repeated * (size // len(repeated.encode())) + "'" * ("'" in start), "utf-8"
        )
        try:
            RequirementsReader(Settings({}), None).read(str(tmp_path / "r.txt"), constraint=False)
        except BadInput as error:
            assert len(error.message) < 5000

    assert growth(read, 2**16) < 24


@pytest.mark.parametrize("needs", [["numpy>=1.20", "jax"], ["jax<0.3.{}"], ["numpy<1.{}.5"], ["numpy!=1.{}.9"]])
def test_the_time_of_a_refusal_is_linear_and_its_text_is_short(needs):
    offered = [*jax("0.6.0", 12), *jax("0.5.3", 12), *releases("numpy", "1.26.4", "2.3.0")]

    def refuse(count):
        installed = [dist(f"p{number} 1.0", *(need.format(number) for need in needs)) for number in range(count)]
        refusal = tiny_index.refusal(offered, "jax>=0.5", "numpy<1.10", on=DRIVER_580, installed=installed)
        assert len(say(refusal.message)) < 1000

    assert growth(refuse, 150) < 24


def test_the_one_package_that_binds_is_named_among_thousands():
    installed = [dist(f"p{number} 1.0", "jax>=0.1") for number in range(2000)] + [dist("z 1.0", "jax<0.6")]
    offered = [*jax("0.6.0"), *jax("0.5.3")]
    assert tiny_index.plan(offered, installed=installed).pins["jax"] == "0.5.3"
    assert "z 1.0" in say(tiny_index.refusal(offered, "jax>=0.6", installed=installed).message)


def test_every_package_that_allow_lets_a_plan_break_is_named():
    installed = [dist(f"p{number} 1.0", "jax<0.6") for number in range(30)]
    allow = frozenset({Cause.PYTHON_DEP_DRIFT})
    warnings = " ".join(map(say, tiny_index.plan(jax("0.6.0"), installed=installed, allow=allow).warnings))
    assert all(f"p{number} 1.0" in warnings for number in range(30))
