"""Every command in the README and the recipes runs as it is written. tests/support/recipes.py says how to add a scene."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import loopback
import pytest
import recipes
import wheels
from harness import Venv
from notebook import lend_the_test_tools, notebook_fixture  # noqa: F401
from recipes import Command, Desk, environment, recipe_fixture, scene  # noqa: F401

A100, V100, RTX_5090 = "8.0", "7.0", "12.0"
ON_CUDA = {"jax": "0.8.0", "jax-cuda12-plugin": "0.8.0", "nvidia-cudnn-cu12": "9.10.2.21"}
TRAIN = """\
import argparse, jax
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--steps", type=int)
parser.parse_args()
with open("trained", "w") as file:
    file.write(jax.devices()[0].platform)
"""


def test_every_section_with_commands_has_a_scene_and_no_other():
    assert recipes.sections_with_scenes() == set(recipes.sections())


def test_commands_are_found_in_blocks_and_in_prose():
    page = (
        "# A b's\n`jaxfix plan\n-U` `--gpu` `%jaxfix doctor`\n```sh\n# note\na \\\nb\n```\n```json\n{}\n```\n"
        "## None\n## C\n```console\n$ c\nout\n$ d\n```\n```python\n# e\nf()\n```\n"
    )
    assert recipes.commands_by_anchor(page) == {
        "a-bs": [Command("sh", "jaxfix plan -U"), Command("ipython", "%jaxfix doctor"), Command("sh", "a  b")],
        "c": [Command("sh", "c", "out\n"), Command("sh", "d"), Command("python", "# e\nf()\n")],
    }
    with pytest.raises(AssertionError, match="what language"):
        recipes.commands_by_anchor("# A\n```bash\nls\n```\n")


def test_a_scene_that_leaves_a_command_fails():
    def idle(recipe):
        pass

    with pytest.raises(AssertionError, match="did not run"):
        scene("a#b")(idle)(recipe=recipes.Recipe([Command("sh", "ls")]))


class Lab(Desk):
    """A desk with a stand-in driver, and an index of the rig's tiny wheels: jax 0.5.3 and 0.8.0 on CUDA 12, and flax."""

    def __init__(self, home, rig, numpy):
        super().__init__(home)
        self.rig, self.index = rig, loopback.Index(rig.wheels)
        rig.publish("0.5.3")
        (home / "real").mkdir()
        (home / "real" / "numpy").symlink_to(numpy)
        wheels.build(rig.wheels, "numpy", "2.2.0", files={"numpy.pth": str(home / "real")})
        wheels.build(rig.wheels, "flax", "0.12.0", ["jax"], {"flax/__init__.py": "import jax"})
        for name in [name for name in self.variables if name.startswith(("PIP_", "UV_"))]:
            del self.variables[name]
        self.variables.update(HOME=str(home), PIP_CONFIG_FILE=os.devnull, PIP_DISABLE_PIP_VERSION_CHECK="1")
        self.variables.update(PIP_INDEX_URL=self.index.url, PIP_RETRIES="0", UV_DEFAULT_INDEX=self.index.url)
        self.variables.update(UV_PYTHON_DOWNLOADS="never", SSL_CERT_FILE=os.devnull, REQUESTS_CA_BUNDLE=str(home))
        self.plug_in(None)
        self.activate(environment(home / "env"))
        (self.folder / "train.py").write_text(TRAIN)

    def plug_in(self, capability):
        if capability:
            self.rig.plug_in(capability)
        else:
            self.rig.unplug()
        self.variables.update({name: value for name, value in self.rig.variables.items() if name != "PATH"})

    def trained_on(self):
        platform = (self.folder / "trained").read_text()
        (self.folder / "trained").unlink()
        return platform


@pytest.fixture
def lab(tmp_path, rig, real_jax):
    lab = Lab(tmp_path / "home", rig, real_jax.site / "numpy")
    yield lab
    lab.index.close()


@pytest.fixture
def clone(lab, once):
    """`jaxfix/` in the working folder, and real wheels of what it needs on the lab's index."""

    def fetch(folder):
        command = [sys.executable, "-m", "pip", "wheel", "-q", "-w", folder, "flit_core", recipes.ROOT]
        subprocess.run(command, check=True)

    for wheel in once("wheels-for-jaxfix", fetch).glob("*.whl"):
        if not wheel.name.startswith("jaxfix-"):
            shutil.copy(wheel, lab.rig.wheels / re.sub(r"^[^-]+", lambda name: name[0].lower(), wheel.name))
    recipes.copy_jaxfix(lab.folder / "jaxfix")


@pytest.fixture
def desk(tmp_path):
    """With the index that pip is configured to use, and no stand-ins."""
    return Desk(tmp_path / "home")


def has(env, versions):
    return versions.items() <= env.versions().items()


def old_project(lab):
    """Its jax is too old for the GPU."""
    lab.plug_in(RTX_5090)
    wheels.project(lab.folder, "paper", "1", ["jax==0.5.3"])
    (lab.folder / "requirements.txt").write_text("jax==0.5.3\n")


@pytest.mark.registry
@scene("README.md#jaxfix")
def test_from_a_clone_to_a_running_program(recipe, lab):
    old_project(lab)
    recipe.run(lab)
    assert has(Venv.at(lab.folder / ".venv"), {**ON_CUDA, "paper": "1"}) and lab.trained_on() == "gpu"


@pytest.mark.registry
@pytest.mark.thorough
@scene("README.md#set-up")
def test_setting_up(recipe, desk, tmp_path):
    recipes.copy_jaxfix(desk.folder)
    desk.activate(environment(tmp_path / "system", with_jaxfix=False))
    desk.call("pip", "install", "pipx")
    del desk.variables["VIRTUAL_ENV"]
    desk.variables.update(PIPX_HOME=str(tmp_path / "pipx"), PIPX_BIN_DIR=str(desk.tools), PIPX_MAN_DIR=str(tmp_path))
    recipe.run(desk, through="python3 -m venv")
    env = Venv.at(desk.folder / ".venv")
    assert env.run("-c", "import jax.numpy; print(jax.numpy.ones(3).sum())") == "3.0\n"

    desk.variables["PYTEST_ADDOPTS"] = "tests/base"  # one folder stands for the suite, of which this test is a part
    assert " passed" in recipe.run(desk, through="python3 tools/dev.py").text

    recipe.run(desk)
    desk.activate(Venv(tmp_path / "other"))
    assert "jax" in desk.call("jaxfix", "plan", "--json").json["pins"]
    assert str(desk.env.root) in desk.call("jaxfix", "plan").text


@pytest.mark.registry
@scene("README.md#everyday-use")
def test_everyday_use(recipe, lab):
    lab.plug_in(A100)
    (lab.folder / "job.out").write_text("CUDA driver version is insufficient for CUDA runtime version\n")
    recipe.run(lab, through="jaxfix install")
    assert has(lab.env, ON_CUDA)
    assert "jax 0.8.0" in recipe.run(lab, through="jaxfix doctor").text
    assert "driver-too-old" in lab.call(*shlex.split(recipe.take().text), code=4).text
    recipe.run(lab)
    assert (lab.env.site / "jaxfix-persist.pth").exists()


@scene("README.md#see-a-plan-first")
def test_the_plan_is_as_shown(recipe, desk, tmp_path):
    desk.activate(environment(tmp_path / "env"))
    desk.variables.update(JAXFIX_OFFLINE="1", PYTHON_VERSION="3.12")  # the releases are those of the bundled index
    recipe.run(desk)


@pytest.mark.registry
@pytest.mark.thorough
@scene("docs/recipes.md#somebody-elses-project")
def test_somebody_elses_project(recipe, lab):
    old_project(lab)
    for expected in ({**ON_CUDA, "paper": "1"}, ON_CUDA):
        shutil.rmtree(lab.folder / ".venv", ignore_errors=True)
        done = recipe.run(lab, through="jaxfix install")
        assert has(Venv.at(lab.folder / ".venv"), expected) and lab.trained_on() == "gpu"
        for seeded in (lab.folder / ".venv").glob("lib/*/*/setuptools-*.dist-info"):  # before Python 3.12
            wheels.build(lab.rig.wheels, *seeded.stem.split("-"))
        lab.line(shlex.split(re.search(r"jaxfix requirements [^`]*", done.out.splitlines()[-1])[0]))
        assert "jax==0.8.0" in (lab.folder / "requirements.lock.txt").read_text()
        (lab.folder / "requirements.lock.txt").unlink()


@pytest.mark.registry
@scene("docs/recipes.md#docker")
def test_a_slim_image(recipe, lab, clone):
    recipe.run(lab, through="RUN")
    assert has(lab.env, ON_CUDA)
    health = recipe.take()
    with pytest.raises(AssertionError, match="GPU"):
        lab.type(health)
    lab.plug_in(A100)
    lab.type(health)


@pytest.mark.registry
@pytest.mark.thorough
@scene("docs/recipes.md#a-multi-stage-image")
def test_a_multi_stage_image(recipe, lab, clone):
    recipe.run(lab)
    assert has(lab.env, ON_CUDA) and "jaxfix" not in lab.env.versions()
    lab.plug_in(A100)
    lab.call("python", "train.py")
    assert lab.trained_on() == "gpu"


@pytest.mark.registry
@pytest.mark.thorough
@scene("docs/recipes.md#a-cuda-base-image")
def test_a_cuda_base_image(recipe, lab, clone):
    """The stand-in image has NVIDIA's variables and no toolkit, so it gets pip's libraries."""
    asked = []
    lab.stand_ins["apt-get"] = lambda *words: asked.append(words)
    recipe.run(lab)
    assert asked == [("update",), ("install", "-y", "python3-venv")]
    assert has(Venv.at(lab.image / "opt" / "env"), ON_CUDA)


@pytest.mark.registry
@scene("docs/recipes.md#a-cluster")
def test_a_cluster(recipe, lab):
    def srun(partition, gres, *command):
        assert gres == "--gres=gpu:1"
        lab.plug_in({"--partition=a100": A100, "--partition=v100": V100}[partition])
        done = lab.call(*command)
        lab.plug_in(None)
        return done

    lab.stand_ins["srun"] = srun
    (lab.tools / "sbatch").touch(0o755)  # the sign of a login node
    wheels.library(lab.rig.wheels, "nvidia-cudnn-cu12", "9.29.0.40")  # which only the A100 could use
    recipe.run(lab, through="jaxfix install --machine")
    assert json.loads((lab.folder / "v100.json").read_text())["gpus"][0]["compute_capability"] == V100
    assert has(lab.env, ON_CUDA)
    recipe.run(lab, through="jaxfix install")
    assert has(lab.env, {**ON_CUDA, "flax": "0.12.0"})
    lab.plug_in(V100)
    recipe.run(lab)
    assert lab.trained_on() == "gpu"


@pytest.mark.registry
@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
@scene("docs/recipes.md#conda")
def test_conda(recipe, desk):
    """micromamba plays conda. The packages are all real."""

    def conda(command, *words):
        if command == "activate":
            return desk.activate(Venv.at(desk.home / "envs" / words[0]), "CONDA_PREFIX")
        return desk.call(shutil.which("micromamba"), command, "--override-channels", *words)

    desk.stand_ins["conda"] = conda
    desk.variables.update(MAMBA_ROOT_PREFIX=str(desk.home), CONDA_REGISTER_ENVS="false")
    recipes.copy_jaxfix(desk.folder / "jaxfix")
    (desk.folder / "environment.yml").write_text("dependencies: [python=3.12, ffmpeg, jax=0.8.0, pip: [einops]]\n")
    recipe.run(desk, through="jaxfix install")
    assert desk.call("python", "-c", "import jax.numpy; print(jax.numpy.ones(3).sum())").out == "3.0\n"
    assert "ffmpeg" in recipe.run(desk).text
    assert desk.call("python", "-c", "import einops, jax; print(jax.__version__)").out == "0.8.0\n"


@pytest.mark.registry
@scene("docs/recipes.md#a-uv-project")
def test_a_uv_project(recipe, lab, clone):
    lab.plug_in(V100)
    wheels.library(lab.rig.wheels, "nvidia-cudnn-cu12", "9.29.0.40")  # which a V100 cannot use
    (lab.folder / "jaxfix").rename(lab.home / "jaxfix")
    (lab.tools / "uvx").symlink_to(os.path.join(os.path.dirname(sys.executable), "uvx"))
    (lab.folder / "pyproject.toml").write_text('[project]\nname = "mine"\nversion = "1"\nrequires-python = ">=3.8"\n')
    for name in ("realpath", "dirname"):  # uvx's scripts use them
        (lab.tools / name).symlink_to(shutil.which(name))
    lab.variables["PATH"] = str(lab.tools)
    del lab.variables["VIRTUAL_ENV"]
    recipe.run(lab, through="uv run")
    assert lab.trained_on() == "gpu"
    shown = re.search(r"```toml\n(.*?)```", (recipes.ROOT / "docs/recipes.md").read_text("utf-8"), re.S)[1]
    written = (lab.folder / "pyproject.toml").read_text().replace(os.uname().machine, "x86_64")
    assert [line for line in shown.splitlines() if line.rstrip("…") not in written] == []
    recipe.run(lab)
    assert has(Venv.at(lab.folder / ".venv"), {**ON_CUDA, "flax": "0.12.0"})


@pytest.mark.registry
@scene("docs/recipes.md#notebooks")
def test_notebooks(recipe, lab, clone, notebook):
    lab.call("jaxfix", "install", "--no-verify", "jax==0.5.3")
    lend_the_test_tools(lab.env)
    notebook.folder = lab.folder
    kernel = notebook.start(lab.env, lab.variables)
    assert "Passed" in kernel.run(recipe.take().text).text and has(lab.env, {"jax": "0.5.3", "flax": "0.12.0"})
    kernel.run(
        "import jax\nraise RuntimeError('CUDA driver version is insufficient for CUDA runtime version')", "RuntimeError"
    )
    assert "driver-too-old" in kernel.run(recipe.take().text).text
    assert "Passed" in kernel.run(recipe.take().text).text and has(lab.env, {"jax": "0.8.0"})
    assert lab.call("python", "-c", recipe.take().text).out == "0.8.0 cpu\n"


@pytest.mark.registry
@scene("docs/recipes.md#going-back")
def test_going_back(recipe, lab):
    lab.call("jaxfix", "install", "--no-verify", "jax==0.5.3")
    before = lab.env.versions()
    recipe.run(lab, through="jaxfix install")
    assert has(lab.env, {"jax": "0.8.0"})
    recipe.run(lab)
    assert lab.env.versions() == before


@pytest.mark.registry
@scene("docs/recipes.md#a-mirror")
def test_a_mirror(recipe, lab):
    settings = lab.home / ".config" / "pip" / "pip.conf"
    lab.variables.update(MIRROR_URL=lab.variables.pop("PIP_INDEX_URL"), PIP_CONFIG_FILE=str(settings))
    recipe.run(lab, through="pip config")
    assert f"[global]\nindex-url = {lab.index.url}\n" in settings.read_text()
    recipe.run(lab)
    assert has(lab.env, {"jax": "0.8.0"}) and "jax-0.8.0-py3-none-any.whl" in lab.index.downloads()


@pytest.mark.registry
@pytest.mark.thorough
@scene("docs/recipes.md#a-machine-with-no-network")
def test_a_machine_with_no_network(recipe, lab, clone):
    lab.plug_in(A100)
    recipe.run(lab, through="jaxfix detect")
    lab.plug_in(None)
    recipe.run(lab, through="pip wheel")
    lab.plug_in(A100)
    lab.activate(environment(lab.home / "far", with_jaxfix=False))
    lab.variables["JAXFIX_CACHE_DIR"] = str(lab.home / "far-cache")
    lab.index.requests.clear()
    recipe.run(lab)
    assert has(lab.env, ON_CUDA) and lab.index.requests == []


@pytest.mark.registry
@scene("docs/recipes.md#a-lock-file")
def test_a_lock_file(recipe, lab):
    wheels.library(lab.rig.wheels, "nvidia-cudnn-cu12", "9.29.0.40")  # which a V100 cannot use
    recipe.run(lab, through="pip install")
    locked = lab.env.versions()
    assert has(lab.env, {**ON_CUDA, "flax": "0.12.0"})
    recipe.run(lab, through="jaxfix requirements --format pylock")
    lab.activate(environment(lab.home / "other", with_jaxfix=False))
    recipe.run(lab)
    assert lab.env.versions() == locked
