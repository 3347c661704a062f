"""No pass beside a package that the install asked for, or broke, and that cannot be imported. See library_world.py."""

import sys
import sysconfig

import pytest
import wheels
from harness import Venv
from library_world import MIDDLE, NEW, shop_fixture, tested  # noqa: F401

pytestmark = pytest.mark.registry

HAS_NUMPY_2 = "import importlib.metadata, sys\nif importlib.metadata.version('numpy') >= '2':\n    "
FAILS_WITH_NUMPY_2 = HAS_NUMPY_2 + "raise ValueError('numpy.dtype size changed, may indicate binary incompatibility')"
COMPLAINS_OF_NUMPY_2 = HAS_NUMPY_2 + "sys.stderr.write('A module that was compiled using NumPy 1.x cannot be run in')"
THROUGH_BINDINGS = b"\0numpy.core.multiarray\0_ARRAY_API\0"
FOR_NUMPY_1 = b"\0numpy.core._multiarray_umath\0_ARRAY_API not found\0"
FOR_BOTH = b"\0numpy._core._multiarray_umath" + FOR_NUMPY_1


@pytest.fixture
def shop2(shop):
    """The newest jax needs NumPy 2, which differs from NumPy 1 only in its number."""
    shop.wheels["numpy", "2.2.0"] = wheels.build(
        shop.folder, "numpy", "2.2.0", files={"n.pth": str(shop.folder / "real")}
    )
    shop.publish("jaxlib", NEW, f"__version__ = {NEW!r}", requires=["numpy>=2"])
    return shop


def have(shop, *pins):
    shop.venv.unpack(*(shop.wheels[tuple(pin.split())] for pin in pins))


def with_a_binary(shop, name, contents, requires=("numpy",)):
    files = {f"{name}/__init__.py": "", f"{name}/_fast.abi3.so": contents}
    shop.wheels[name, "1"] = wheels.build(shop.folder, name, "1", requires, files)


@pytest.mark.parametrize("source", [FAILS_WITH_NUMPY_2, COMPLAINS_OF_NUMPY_2], ids=["error", "log"])
def test_a_package_that_was_asked_for_gets_the_numpy_that_it_was_built_for(shop2, source):
    shop2.publish("frame", "1", source, requires=["numpy"])
    result = shop2.install("jax", "frame==1")
    assert (shop2.venv.versions()["numpy"], shop2.versions()["jax"]) == ("1.26.4", MIDDLE)
    assert tested(result.json["verification"]) == {"frame": True}


def test_with_no_pin_its_newer_release_comes_before_an_older_numpy(shop2):
    shop2.releases("frame", FAILS_WITH_NUMPY_2, "", requires=["numpy"])
    have(shop2, "frame 1", "numpy 2.2.0")
    shop2.install("jax", "frame")
    assert shop2.versions() == {"jax": NEW, "frame": "2"}


def test_where_no_numpy_serves_both_there_is_no_pass(shop2):
    shop2.publish("frame", "1", FAILS_WITH_NUMPY_2, requires=["numpy"])
    result = shop2.install(f"jax=={NEW}", "frame", code=4)
    assert result.cause == "python-dep-drift" and "frame 1 does not fit numpy 2.2.0" in result.err
    assert "they replaced nothing" in result.err and "added: jax 0.8.0" in result.err


@pytest.mark.parametrize(
    "contents, requires, jax",
    [
        (FOR_NUMPY_1, [], MIDDLE),
        (THROUGH_BINDINGS, ["numpy"], MIDDLE),
        (THROUGH_BINDINGS, ['numpy; extra == "test"'], NEW),
        (FOR_BOTH, ["numpy"], NEW),
        (b"", ["numpy"], NEW),
    ],
    ids=["as torch", "as contourpy", "as tokenizers", "for both", "empty"],
)
def test_the_binaries_of_an_installed_package_hold_numpy_back_in_the_plan(shop2, contents, requires, jax):
    with_a_binary(shop2, "frame", contents, requires)
    have(shop2, "frame 1", "numpy 1.26.4")
    result = shop2.run("plan", "jax")
    assert result.json["pins"]["jax"] == jax and ("frame 1 was compiled for NumPy 1" in result.err) == (jax == MIDDLE)
    assert not [path for path, _ in shop2.server.requests if "frame" in path]


def test_such_a_package_is_named_in_a_refusal_and_may_move_once_it_is_asked_for(shop2):
    with_a_binary(shop2, "frame", FOR_NUMPY_1)
    have(shop2, "frame 1", "numpy 1.26.4")
    assert "frame 1 was compiled for NumPy 1" in shop2.run("plan", f"jax=={NEW}", code=3).err
    assert shop2.plan("-U", "jax", "frame")["jax"] == MIDDLE
    shop2.publish("frame", "2", "", requires=["numpy"])
    assert shop2.plan(f"jax=={NEW}", "frame") == {"jax": NEW, "frame": "2"}


def test_an_installed_package_that_numpy_2_breaks_is_found_by_its_import(shop2):
    shop2.releases("frame", FAILS_WITH_NUMPY_2, "", requires=["numpy"])
    shop2.publish("plots", "1", "import frame", requires=["frame"])
    shop2.publish("broken", "1", "raise OSError('no display')", requires=["numpy"])
    shop2.publish("apart", "1", "raise SystemExit", requires=[])
    have(shop2, "frame 1", "plots 1", "broken 1", "apart 1", "numpy 1.26.4")
    result = shop2.install("jax")
    assert shop2.versions() == {"jax": MIDDLE, "frame": "1", "plots": "1", "broken": "1", "apart": "1"}
    assert result.json["verification"]["findings"] == []


@pytest.fixture
def board(shop):
    """An installed package that works only with the installed release of its dependency, and does not say so."""
    shop.releases("proto", "name = 1", "", requires=())
    shop.publish("board", "1", "from proto import name", requires=["proto"])
    shop.have(NEW, proto=1, board=1)
    return shop


def test_a_dependency_is_held_for_the_package_that_it_would_break_though_jax_is_not_involved(board):
    for version in "12":
        board.publish("saver", version, "", requires=[f"proto>={version}"])
    verification = board.install("saver").json["verification"]
    assert board.versions() == {"jax": NEW, "proto": "1", "board": "1", "saver": "1"}
    assert (verification["level"], tested(verification)) == ("import", dict.fromkeys(["saver", "board", "proto"], True))


def test_where_it_cannot_be_held_the_install_is_undone(board):
    before = board.venv.bytes()
    result = board.install("proto==2", code=4, PYTHONDONTWRITEBYTECODE="1")
    assert "board 1 worked before this install" in result.err and board.venv.bytes() == before
    kept = board.install("proto==2", "--keep", "-q", code=4)
    assert "as --keep asks" in kept.err and "replaced: proto 1 -> 2" in kept.err


def test_what_a_project_requires_is_imported_and_the_project_is_not(shop2, tmp_path):
    shop2.publish("frame", "1", FAILS_WITH_NUMPY_2, requires=["numpy"])
    files = {"mine/__init__.py": f"open({str(tmp_path / 'ran')!r}, 'w')"}
    project = wheels.project(tmp_path / "mine", "mine", "1", ["jax", "frame"], files)
    assert tested(shop2.install(project).json["verification"]) == {"frame": True}
    assert shop2.venv.versions()["numpy"] == "1.26.4" and not (tmp_path / "ran").exists()


def test_a_compiled_module_is_imported_and_a_package_with_no_module_does_not_spoil_a_remembered_pass(shop):
    wheels.build(shop.folder, "fast", "1", files={f"fast{sysconfig.get_config_var('EXT_SUFFIX')}": "no binary"})
    wheels.build(shop.folder, "data", "1", files={"data/table.csv": ""})
    shop.have(NEW)
    assert "Not shown to work: fast" in shop.install("jax", "fast", "data").json["verification"]["unproven"]
    assert shop.install("jax", "data").json["verification"]["remembered"]


def test_a_failed_first_install_puts_back_what_it_replaced(shop2):
    have(shop2, "numpy 1.26.4")
    shop2.publish("jax", NEW, "raise SystemExit('Unknown flag in XLA_FLAGS: --xla_old')", requires=[f"jaxlib=={NEW}"])
    before = shop2.venv.bytes()
    result = shop2.install("jax", code=4, XLA_FLAGS="--xla_old", PYTHONDONTWRITEBYTECODE="1")
    assert (result.cause, result.json["restored"]) == ("bad-xla-flags", True) and shop2.venv.bytes() == before


REJECTS_OLD_CODE = "def describe():\n    raise TypeError('Descriptors cannot be created directly')"


def test_a_dependency_that_rejects_a_package_goes_back_for_it(shop):
    shop.releases("proto", "describe = int", REJECTS_OLD_CODE, requires=())
    shop.publish("board", "1", "import proto\nproto.describe()", requires=["proto"])
    assert tested(shop.install("jax", "board").json["verification"]) == {"board": True}
    assert shop.versions()["proto"] == "1"


@pytest.mark.parametrize("words", [["-U", "jax", "board"], ["jax", "saver"]], ids=["named", "moved"])
def test_a_package_that_worked_is_not_replaced_by_a_release_that_fails(board, words):
    board.publish("board", "2", "raise RuntimeError('something new')", requires=["proto"])
    board.publish("saver", "1", "", requires=["board"])
    board.publish("saver", "2", "", requires=["board>=2"])
    assert tested(board.install(*words).json["verification"])["board"]
    assert board.versions()["board"] == "1"


def test_extras_count_in_what_is_asked_for_and_in_what_rests_on_a_change(shop):
    shop.releases("proto", "name = 1", "", requires=())
    shop.publish("mid", "1", "", requires=['proto; extra == "p"'])
    shop.publish("board", "1", "from proto import name", requires=["mid[p]"])
    shop.have(NEW, proto=1, mid=1, board=1)
    assert "board 1 worked before" in shop.install("proto==2", code=4).err
    assert tested(shop.install("mid[p]").json["verification"]) == {"mid": True, "proto": True}


def test_a_broken_package_that_another_can_do_without_is_not_that_ones_failure(shop2):
    shop2.publish("arrow", "1", COMPLAINS_OF_NUMPY_2, requires=["numpy"])
    shop2.publish("frame", "1", "import arrow", requires=["numpy"])
    have(shop2, "arrow 1", "numpy 2.2.0")
    verification = shop2.install("jax", "frame").json["verification"]
    assert tested(verification) == {"frame": True} and not verification["findings"]


def test_with_no_jax_the_rule_still_holds_and_what_uv_installs_is_still_imported(shop2):
    with_a_binary(shop2, "frame", FOR_NUMPY_1)
    have(shop2, "frame 1", "numpy 1.26.4")
    assert "frame 1 was compiled for NumPy 1" in shop2.install("-U", "numpy").err
    assert "--allow python-dep-drift" in shop2.install("numpy>=2", code=3).err
    assert shop2.venv.versions()["numpy"] == "1.26.4"
    shop2.releases("proto", "name = 1", "", requires=())
    shop2.publish("board", "1", "from proto import name", requires=["proto"])
    assert tested(shop2.install("--installer", "uv", "board").json["verification"]) == {"board": True}
    assert "goes to pip" in shop2.install("numpy>=2", "--allow", "python-dep-drift").err


def test_nothing_is_said_to_pass_where_the_only_import_failed(shop):
    shop.publish("viewer", "1", "raise OSError('no display')", requires=())
    shop.have(NEW)
    said = shop.install("viewer").err
    assert "Not shown to work: viewer" in said and "Passed" not in said


@pytest.mark.thorough
@pytest.mark.skipif(sys.version_info[:2] not in ((3, 10), (3, 11)), reason="these releases have no wheel")
def test_real_pandas_from_before_numpy_2(tmp_path):
    fresh, old = Venv(tmp_path / "fresh"), Venv(tmp_path / "old")
    fresh.jaxfix("install", "--cpu", "jax==0.4.30", "pandas==1.5.3")
    fresh.run("-c", "import jax, pandas")
    old.pip("install", "numpy==1.24.4", "scipy==1.10.1", "pandas==1.5.3")
    before = old.versions()
    old.jaxfix("install", "--cpu", "jax", code=4, XLA_FLAGS="--xla_no_such_flag=1")
    assert old.versions() == before
    old.jaxfix("install", "--cpu", "jax")
    old.run("-c", "import jax, pandas")
