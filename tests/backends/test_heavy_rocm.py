"""Real ROCm plugins, on a laid-out KFD tree with stub libraries. Run by `nox -s heavy`. No GPU is involved."""

import subprocess
import sys

import pytest
import rocm_rig
from harness import Venv
from test_vendor_installs import under

from tools import pythons

pytestmark = pytest.mark.heavy
MACHINES = {
    "MI300": ([rocm_rig.MI300] * 2, "7.14.0", "jax-rocm7-plugin", "0.12.0", "mi300x", "compile"),
    "RX 7900 XTX": ([rocm_rig.RYZEN_IGPU, rocm_rig.RX_7900_XTX], "7.2.1", "jax-rocm7-plugin", "0.11.1", "RX 7900 XTX", "compile"),
    "ROCm 6": ([rocm_rig.MI210], "6.4.1", "jax-rocm60-plugin", "0.5.0", "gfx90a", "load"),
}  # fmt: skip


@pytest.mark.parametrize("gpus, rocm, plugin, version, name, level", MACHINES.values(), ids=MACHINES)
def test_the_plugin_is_chosen_and_installed_and_passes_only_what_ran(
    tmp_path, gpus, rocm, plugin, version, name, level
):
    if not pythons.find(12):
        pytest.skip("needs Python 3.12")
    root, venv = tmp_path / "root", Venv(tmp_path / "env", pythons.find(12))
    options = ["--quiet", "--python-version", "3.12", "--only-binary", ":all:", "--dest", tmp_path / "wheels"]
    subprocess.run([sys.executable, "-m", "pip", "download", *options, f"{plugin}=={version}"], check=True)
    libraries = rocm_rig.lay_out_rocm(root, rocm, []) / "lib"
    rocm_rig.stubs_for_wheels(libraries, (tmp_path / "wheels").glob("*.whl"), tmp_path / "unpacked")
    rocm_rig.lay_out_gpus(root, *gpus)
    variables = {"LD_LIBRARY_PATH": str(libraries)}

    status, result = under(root, "install", "--python", venv.python, **variables)
    installed = venv.versions()
    assert [installed[each] for each in ("jax", "jaxlib", plugin, plugin.replace("plugin", "pjrt"))] == [version] * 4
    checks = {check["name"]: check["passed"] for check in result["verification"]["checks"]}
    assert (status, result["verification"]["level"]) == (4, "gpu")
    assert checks == {"import": True, "devices": False, "load rocm": True}

    # The same environment in an image build, which has the libraries and no GPU.
    status, result = under(tmp_path / "image", "verify", "--python", venv.python, "--gpu", name, **variables)
    assert (status, result["level"]) == (0, level)
    (libraries / "librccl.so.1").unlink()
    status, result = under(tmp_path / "image", "verify", "--python", venv.python, "--gpu", name, **variables)
    assert status == 4 and "librccl.so.1" in result["findings"][0]["evidence"]
