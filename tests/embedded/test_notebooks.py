"""%jaxfix and `!python -m jaxfix`, in a real ipykernel."""

import os
import re
import sys

import pytest
import wheels
from library_world import MIDDLE, NEW, shop_fixture  # noqa: F401
from notebook import lend_the_test_tools, notebook_fixture  # noqa: F401
from recipes import environment

pytestmark = pytest.mark.registry
RESTART = "Restart the kernel"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
LOADS_A_BINARY = "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), 'xla.so'))\n"


@pytest.fixture
def kernel(shop, notebook, real_jax):
    """Its jax is not the newest, and its jaxlib has a binary as the real one does."""
    binary = next(real_jax.site.glob("numpy/random/_sfc64*.so")).read_bytes()
    for version in (MIDDLE, NEW):
        files = {"jaxlib/__init__.py": f"{LOADS_A_BINARY}__version__ = {version!r}", "jaxlib/xla.so": binary}
        shop.wheels["jaxlib", version] = wheels.build(shop.folder, "jaxlib", version, ["numpy"], files)
    shop.releases("plain", "", "", requires=())
    shop.releases("lib", "import jax")
    shop.have(MIDDLE, plain=1)
    lend_the_test_tools(shop.venv)
    return notebook.start(shop.venv)


def test_a_restart_is_asked_for_exactly_while_a_loaded_package_is_not_the_installed_one(kernel, shop):
    kernel.run("%load_ext jaxfix\nimport jax")
    added = kernel.run("%jaxfix install lib plain==2  # it's new")
    assert "Passed at level cpu" in added.text and RESTART not in added.text and "\x1b" not in added.text
    assert len(added.pieces) > 2 and "Passed" not in added.pieces[0]
    assert RESTART not in kernel.run("import lib, plain\n%jaxfix install lib").text
    assert kernel.run("%jaxfix install -U").text.splitlines()[-1].endswith("earlier jax and jaxlib loaded.")
    assert shop.versions() == {"jax": NEW, "lib": "1", "plain": "2"}

    kernel.run("jax.shard_map", error="AttributeError")
    advice = kernel.run("%jaxfix doctor").text
    assert "stale-kernel" in advice and f"jax {MIDDLE} is loaded, and {NEW} is installed" in advice
    assert "jaxfix install" not in advice
    assert RESTART not in kernel.run("%jaxfix undo").text and shop.versions()["jax"] == MIDDLE


def test_doctor_knows_a_kernel_that_pip_made_stale_before_the_extension_was_loaded(kernel):
    kernel.run("import jax\n%pip install -q -U jax")
    assert "stale-kernel" in kernel.run("%load_ext jaxfix\n%jaxfix doctor").text
    kernel.restart()
    kernel.run("%load_ext jaxfix\nimport jax\njax.tree_map", error="AttributeError")
    failed = kernel.run("%jaxfix install no-such-thing", error="CommandFailed")
    assert failed.traceback == "%jaxfix install failed with status 3." and "no-such-thing" in failed.text
    advice = kernel.run("%jaxfix doctor").text
    assert (
        "last exception was AttributeError" in advice and "python-dep-drift" in advice and "`%jaxfix install" in advice
    )
    kernel.run(f"%jaxfix install jax=={MIDDLE} --no-verify\n%jaxfix undo")
    assert "No fault found" in kernel.run("%jaxfix doctor").text


@on_linux
def test_a_shell_escape_says_so_too(kernel):
    assert RESTART not in kernel.run("!python -m jaxfix install -U --no-verify").text
    assert f"{RESTART} if it has imported any of these: plain." in kernel.run("!python -m jaxfix install plain==2").text
    kernel.run("import jax")
    assert RESTART not in kernel.run("!python -m jaxfix install lib --no-verify").text
    assert "stale-kernel" not in kernel.run("!python -m jaxfix doctor").text
    replaced = kernel.run(f"!python -m jaxfix install jax=={MIDDLE} --no-verify").text
    assert re.search(f"{RESTART} before you go on: .* jax and jaxlib", " ".join(replaced.split()))
    assert "stale-kernel" in kernel.run("!python -m jaxfix doctor").text


@on_linux
@pytest.mark.thorough
def test_a_shell_escape_to_another_python_is_pointed_out(kernel, tmp_path):
    command = f"!{environment(tmp_path / 'other').python} -m jaxfix install plain"
    assert "not the kernel's environment" in " ".join(kernel.run(command).text.split())


@pytest.mark.thorough
def test_a_new_plugin_needs_a_restart_though_no_loaded_file_changed(kernel, shop):
    kernel.run("%load_ext jaxfix\nimport jax\n%jaxfix detect")
    shop.venv.unpack(wheels.build(shop.folder, "jax-cuda12-plugin", MIDDLE))
    assert "earlier jax loaded" in kernel.run("%jaxfix detect").text


@pytest.mark.thorough
def test_an_editable_can_be_imported_in_the_next_cell(kernel, shop, tmp_path):
    (tmp_path / "paper/source").mkdir(parents=True)
    (tmp_path / "paper/source/paper.py").write_text("")
    wheels.project(tmp_path / "paper", "paper", "1", files={"paper.pth": str(tmp_path / "paper/source")})
    kernel.run(f"%load_ext jaxfix\n%jaxfix install --no-verify -e {tmp_path / 'paper'}\nimport paper")
    wheels.build(shop.folder, "paper", "2")
    assert "earlier paper loaded" in kernel.run("%jaxfix install --no-verify paper==2 #new").text
    kernel.run("import jax\njax.shard_map", error="AttributeError")
    assert "stale-kernel" not in kernel.run("%jaxfix doctor").text  # paper has no part in that
    assert "add -y" in kernel.run("%jaxfix uninstall paper", error="CommandFailed").traceback


def test_an_interrupted_cell_leaves_the_environment_as_it_was(kernel, shop):
    kernel.run("%load_ext jaxfix")
    before = shop.venv.bytes()
    line = """%jaxfix install -U --no-verify --prove 'python -c "import time; time.sleep(300)"'"""
    cell = kernel.run(line, error="KeyboardInterrupt", interrupt_at="Running the program")
    assert shop.venv.bytes() == before and "\r  Running the program" in cell.text
    assert "cannot read this line" in kernel.run("%jaxfix install 'flax", error="CommandFailed").traceback


@pytest.mark.thorough
def test_a_user_site_that_the_install_makes_serves_the_next_cell(shop, notebook, tmp_path):
    shop.releases("plain", "version = 1", "version = 2", requires=())
    settings = shop.venv.root / "pyvenv.cfg"
    settings.write_text(settings.read_text().replace("site-packages = false", "site-packages = true"))
    lend_the_test_tools(shop.venv)
    kernel = notebook.start(shop.venv, {**os.environ, "PYTHONUSERBASE": str(tmp_path / "user")})
    assert (
        RESTART
        not in kernel.run("%load_ext jaxfix\n%jaxfix install --user --no-verify jax plain==1\nimport plain").text
    )
    assert (
        RESTART in kernel.run("%jaxfix install --user --no-verify jax plain==2").text
        and "plain" not in shop.venv.versions()
    )


@pytest.mark.thorough
@pytest.mark.skipif(not (3, 10) <= sys.version_info < (3, 13), reason="needs jax 0.4.30 and a later one")
def test_with_real_wheels_an_upgrade_under_a_running_jax_is_not_left_to_fail_in_the_next_cell(venv, notebook):
    venv.install("jax==0.4.30")
    lend_the_test_tools(venv)
    kernel = notebook.start(venv)
    kernel.run("import jax\njax.numpy.ones(3)")
    assert f"{RESTART} before you go on" in " ".join(kernel.run("!python -m jaxfix install -U").text.split())
    assert "jax 0.4.30 is loaded" in kernel.run("%load_ext jaxfix\n%jaxfix doctor").text
    kernel.restart()
    assert "No fault found" in kernel.run("import jax\n%load_ext jaxfix\n%jaxfix doctor").text
