"""The smoke test of libraries, the plans that follow its failure, and doctor's commands. See library_world.py."""

import sys
import time

import pytest
import wheels
from harness import cases, jaxfix
from library_world import (
    AFTER_OLD_BY_KEYWORD,
    ANY_JAX,
    BEFORE_NEW,
    BEFORE_NEW_BY_KEYWORD,
    BEFORE_NEW_UNSEEN,
    MIDDLE,
    NEW,
    OLD,
    ONLY_NEW,
    ONLY_NEW_UNSEEN,
    shop_fixture,  # noqa: F401
    tested,
)

pytestmark = pytest.mark.registry


def test_a_library_that_fails_gives_way_to_the_newest_that_works(shop):
    shop.releases("lib", ANY_JAX, ANY_JAX, AFTER_OLD_BY_KEYWORD, AFTER_OLD_BY_KEYWORD)
    shop.publish("app", "1", "import lib", requires=["lib"])
    result = shop.install(f"jax=={OLD}", "app")
    assert shop.versions() == {"jax": OLD, "app": "1", "lib": "2"} and tested(result.json["verification"]) == {"app": True, "lib": True}  # fmt: skip
    assert "unexpected keyword argument 'max'" in result.err and result.json["others"]["lib"] == "2"
    assert len(shop.server.downloads()) == len(set(shop.server.downloads()))


@pytest.mark.parametrize("source", cases(BEFORE_NEW_UNSEEN, thorough=[BEFORE_NEW_BY_KEYWORD]))
def test_jax_moves_when_no_release_of_the_library_works(shop, source):
    shop.releases("lib", source, source)
    shop.install("jax", "lib")
    assert shop.versions() == {"jax": MIDDLE, "lib": "2"}


@pytest.mark.parametrize("obstacle", cases("a dependent", thorough=["an undeclared import", "a date"]))
def test_jax_moves_when_the_other_release_is_no_way_out(shop, obstacle):
    shop.releases("lib", {"an undeclared import": "import absent"}.get(obstacle, ANY_JAX), BEFORE_NEW_BY_KEYWORD)
    shop.publish("app", "1", "", requires=["lib>=2" if obstacle == "a dependent" else "lib"])
    shop.have(MIDDLE, lib=2, app=1)
    variables = {}
    if obstacle == "a date":
        shop.server.details = {"": {"upload-time": "2024-01-01T00:00:00Z"}, "lib-1": {"upload-time": "2026-01-01T00:00:00Z"}}  # fmt: skip
        variables["PIP_UPLOADED_PRIOR_TO"] = "2025-01-01"
    shop.install("-U", "jax", **variables)
    assert shop.versions() == {"jax": MIDDLE, "lib": "2", "app": "1"}


def test_a_retry_keeps_jax_and_heeds_markers_and_only_deps(shop):
    shop.releases("lib", ANY_JAX, BEFORE_NEW_UNSEEN)
    shop.publish("top", "1", requires=["jax", "lib"])
    shop.have(NEW)
    shop.install("--only-deps", "top", "lib==9; python_version < '3'")
    assert shop.versions() == {"jax": NEW, "lib": "1"}


def test_an_install_that_breaks_a_library_in_any_way_is_undone(shop):
    shop.releases("helper", "name = 1", "", requires=())
    shop.releases("lib", "import jax\nfrom helper import name", requires=["jax", "helper"])
    shop.have(NEW, lib=1, helper=1)
    result = shop.install("jax", "helper==2", code=4)
    assert "lib 1 worked before this install" in result.err and shop.versions()["helper"] == "1"


def test_when_nothing_fits_the_environment_is_as_it_was(shop):
    shop.releases("lib", ONLY_NEW_UNSEEN)
    shop.have(OLD)
    before = shop.venv.bytes()
    result = shop.install(f"jax=={OLD}", "lib", code=4)
    assert result.json["restored"] and result.cause == "python-dep-drift" and "Passed" not in result.text
    assert {path: kept for path, kept in shop.venv.bytes().items() if "__pycache__" not in path} == {
        path: kept for path, kept in before.items() if "__pycache__" not in path
    }
    waived = shop.install(f"jax=={OLD}", "lib", "--allow", "python-dep-drift").json["verification"]
    assert [found["severity"] for found in waived["findings"]] == ["warning"]


def test_a_fault_of_its_own_is_a_warning(shop):
    shop.releases("viewer", ANY_JAX, "import jax\nraise RuntimeError('no display')")
    shop.releases("plotter", "import jax\nimport absent_extra")
    result = shop.install("viewer", "plotter").json["verification"]
    assert shop.versions() == {"jax": NEW, "viewer": "2", "plotter": "1"}
    assert {(found["cause"], found["severity"], found["package"]) for found in result["findings"]} == {
        ("library-failed", "warning", name) for name in ("viewer", "plotter")
    }
    assert "Not shown to work: plotter" in result["unproven"]


def test_a_crash_or_a_hang_costs_only_its_own_library(shop):
    sources = {"a": "import os; os.abort()", "b": ANY_JAX, "c": "import time; time.sleep(60)", "d": "print('{')"}
    sources.update(e="import sys; sys.exit(0)", f="import sys; sys.modules['jax'] = None", g=ANY_JAX)
    sources["h"] = "import os, subprocess, time\nsubprocess.Popen(['sleep', '30'])\nos.fork() or time.sleep(30) or os._exit(0)"  # fmt: skip
    for name, source in sources.items():
        shop.releases(name, source)
    shop.have(NEW, **dict.fromkeys(sources, 1))
    started = time.monotonic()
    result = shop.run("verify", JAXFIX_CHECK_TIMEOUT="3").json
    assert time.monotonic() - started < 15
    assert tested(result) == dict.fromkeys("bdfgh", True)
    assert {found["package"] for found in result["findings"]} == set("ace")


def test_an_install_answers_for_what_it_breaks_and_not_for_what_was_broken(shop):
    shop.releases("worked", BEFORE_NEW_UNSEEN, ANY_JAX)
    shop.releases("broken", "import jax\ngetattr(jax, 'linear_util')", ANY_JAX)
    shop.have(MIDDLE, worked=1, broken=1)
    result = shop.install("-U", "jax").json["verification"]
    assert shop.versions() == {"jax": NEW, "worked": "2", "broken": "1"}
    assert [(found["package"], found["severity"]) for found in result["findings"]] == [("broken", "warning")]


def test_an_install_tries_only_what_it_touches_and_verify_tries_a_hundred(shop, tmp_path):
    many = [f"lib{number}" for number in range(100)]
    for name in many:
        shop.releases(name, f"import jax\nopen({str(tmp_path / 'imported')!r}, 'a').write('x')")
    shop.releases("extra", ANY_JAX)
    shop.have(NEW, **dict.fromkeys(many, 1))
    result = shop.install("extra").json["verification"]
    assert tested(result) == {"extra": True} and not (tmp_path / "imported").exists()
    assert "does not touch them: lib0" in result["unproven"]
    started = time.monotonic()
    assert tested(shop.run("verify").json) == dict.fromkeys([*many, "extra"], True)
    assert time.monotonic() - started < 15


def test_a_remembered_pass_covers_the_libraries(shop):
    shop.releases("lib", ANY_JAX, ONLY_NEW_UNSEEN)
    shop.have(MIDDLE, lib=1)
    shop.install("jax", "lib")
    again = shop.install("jax", "lib").json["verification"]
    assert again["remembered"] and tested(again) == {"lib": True}
    shop.venv.pip("install", "lib==2")
    assert not shop.install("jax", "lib").json["verification"]["remembered"]
    assert shop.versions() == {"jax": MIDDLE, "lib": "1"}


def test_the_users_own_code_is_never_run(shop, tmp_path):
    files = {"mine/__init__.py": f"import jax\nopen({str(tmp_path / 'ran')!r}, 'w')"}
    shop.releases("user", "import mine", requires=["jax", "mine"])
    result = shop.install(wheels.project(tmp_path / "mine", "mine", "1", ["jax"], files), "user").json["verification"]
    shop.run("doctor")
    assert "your own code: mine and user" in result["unproven"] and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "jax, sources, have, verdict, after",
    cases(
        (NEW, [BEFORE_NEW], 1, "0.8.0 is too new", {"jax": MIDDLE, "lib": "1"}),
        (MIDDLE, [ANY_JAX, ONLY_NEW], 2, "0.5.3 is too old", {"jax": MIDDLE, "lib": "1"}),
        thorough=[
            (NEW, [BEFORE_NEW, ANY_JAX], 1, "0.8.0 is too new", {"jax": NEW, "lib": "2"}),
            (MIDDLE, [ONLY_NEW], 1, "0.5.3 is too old", {"jax": NEW, "lib": "1"}),
            (OLD, [ANY_JAX, AFTER_OLD_BY_KEYWORD], 2, "does not fit jax 0.4.25", {"jax": OLD, "lib": "1"}),
        ],
    ),
)
def test_doctors_command_mends_what_plain_pip_broke(shop, jax, sources, have, verdict, after):
    shop.releases("lib", *sources)
    shop.publish("outer", "1", "import lib", requires=["jax", "lib"])
    shop.have(jax, lib=have, outer=1)
    (found,) = shop.run("doctor", code=4).json["findings"]
    assert (found["cause"], found["package"]) == ("python-dep-drift", "lib") and verdict in found["summary"]
    assert found["symptoms"][0].startswith("outer 1: ")
    jaxfix(*found["command"][1:])
    assert shop.versions() == {**after, "outer": "1"}
    assert shop.run("doctor").json["findings"] == []


def test_an_error_is_about_jax_only_if_the_object_is_jaxs(shop):
    shop.publish("jax", NEW, shop.source_of_jax + "_module('core', Config=type('Config', (), {'__module__': 'jax.core'}))", requires=())  # fmt: skip
    shop.releases("theirs", "import jax\nconfig = jax.core.Config()\nconfig.gone")
    shop.releases("own", "import jax\nclass Config: pass\nConfig().gone")
    shop.have(NEW, theirs=1, own=1)
    findings = shop.run("doctor", code=4).json["findings"]
    faults = {found["package"] for found in findings if found["severity"] == "fault"}
    assert faults == ({"theirs"} if sys.version_info >= (3, 10) else {"theirs", "own"})


@pytest.mark.registry
def test_an_install_with_nothing_to_do_tries_only_a_few_libraries_that_are_in_doubt(shop):
    unknown = {f"lib{number}": 1 for number in range(6)}
    for name in unknown:
        shop.releases(name, "import jax")
    shop.publish("optax", "0.2.4", "raise SystemExit('the table shows that it fits')")
    shop.have(MIDDLE, optax="0.2.4", **unknown)
    verification = shop.install().json["verification"]
    assert list(tested(verification)) == ["lib0", "lib1", "lib2"] and not verification["findings"]
    assert "lack of time" not in verification["unproven"] and "lib5" in verification["unproven"]
