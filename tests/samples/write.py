"""Have a checkout of jaxfix write the samples: `python tests/samples/write.py CHECKOUT FOLDER`. Needs NumPy."""

import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import cuda_rig
import loopback
import sample_scenes as scenes
import wheels
from harness import Venv, jaxfix, wait_for

TOOLKIT = {
    "cudart.so.12": "6.77", "cublas.so.12": "6.4.1", "cufft.so.11": "3.0.4", "cusolver.so.11": "7.1.2",
    "cusparse.so.12": "5.4.2", "cupti.so.12": "6.80", "nvJitLink.so.12": "6.85", "cudnn.so.9": "5.1", "nccl.so.2": "23.4",
}  # fmt: skip
# Holds pip still at the moment it writes the last file of tool 2.0.
PAUSE = """\
import os, sys, time
def hook(event, arguments):
    if event == "open" and arguments[1] == "w" and str(arguments[0]).endswith("last.py"):
        open(os.environ["PAUSED"], "a").close()
        time.sleep(120)
sys.addaudithook(hook)
"""


def put(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    path.chmod(0o755)


def add_library(folder, soname, rest):
    put(folder / f"lib{soname}.{rest}", b"")
    (folder / f"lib{soname}").symlink_to(f"lib{soname}.{rest}")


def machine_file(folder, out):
    for soname, rest in TOOLKIT.items():
        add_library(folder / "cuda-12.6/lib64", soname, rest)
    put(folder / "cuda-12.6/bin/ptxas", cuda_rig.ptxas("12.6.85"))
    put(folder / "cuda-12.6/nvvm/libdevice/libdevice.10.bc", b"")
    add_library(folder / "old", "nvJitLink.so.12", "1.105")
    put(folder / "bin/ptxas", cuda_rig.ptxas("11.8.89"))
    variables = {"CUDA_HOME": str(folder / "cuda-12.6"), "LD_LIBRARY_PATH": "driver:old"}
    found = Venv(folder / "env", pip=False).jaxfix("detect", "--json", **variables)
    (out / "machine.json").write_text(found.out)


def cached_index(folder, out):
    for version, python in {"0.5.97": ">=3.10", "0.5.98": ">=3.12", "0.5.99": ">=3.10"}.items():
        wheels.build(folder / "index", "jax", version, [f"jaxlib=={version}", "numpy<2"], python=python)
        wheels.build(folder / "index", "jaxlib", version)
    for version in ("1.26.4", "2.2.0"):
        wheels.build(folder / "index", "numpy", version)
    server = loopback.Index(folder / "index", scenes.INDEX_PORT)
    server.details = {"jax-": {"upload-time": "2025-03-19T12:00:00Z"}, "jax-0.5.99": {"yanked": True}}
    try:
        jaxfix("refresh", "--index-url", scenes.INDEX_URL)
    finally:
        server.close()
    for written in (folder / "cache").glob("index-*"):  # only 0.1.0 writes it
        shutil.copy(written, out)


def cached_projects(folder, out):
    wheels.build(folder / "index", "jax", "0.5.96", ["jaxlib==0.5.96", "numpy", "sample-tool"], python=">=3.10")
    for name, version in {"jaxlib": "0.5.96", "numpy": "1.26.96", "sample-part": "2.0"}.items():
        wheels.build(folder / "index", name, version)
    wheels.build(folder / "index", "sample-tool", "1.0", ["sample-part>=2"])
    server = loopback.Index(folder / "index", scenes.INDEX_PORT)
    source = ("--index-url", scenes.INDEX_URL, "--cpu", "--python-version", "3.12")
    try:
        jaxfix("plan", *source)
        server.mishaps["/"] = ["hang"] * 99
        jaxfix("plan", *source, "--timeout", "0.2", "--retries", "0", "jax", "six", code=None)
    finally:
        server.close()
    for written in (folder / "cache").glob("projects-*"):
        shutil.copytree(written, out / written.name)


def remembered_pass(folder, out):
    import numpy

    venv = scenes.satisfied_environment(folder)
    # For this one run, a stand-in that works answers for the hollow packages.
    put(folder / "working/jax/__init__.py", (scenes.SAMPLES.parent / "support" / "stand_in_jax.py").read_bytes())
    put(folder / "working/jaxlib.py", b"__version__ = '0.5.3'")
    (folder / "working/numpy").symlink_to(Path(numpy.__file__).parent)
    hook = f"import sys; sys.path.insert(0, {str(folder / 'working')!r}); import jax; del sys.path[0]\n"
    (venv.site / "working.pth").write_text(hook)
    scenes.satisfied_install(venv)
    shutil.copy(folder / "cache" / scenes.name_of_pass(venv), out / "passed.json")


def killed_install(folder, out):
    venv, source = Venv(folder / "env", pip=False), ("--no-index", "-f", folder / "wheels", "--no-compile", "--cpu")
    wheels.build(folder / "wheels", "numpy", "2.2.0")
    for version in ("0.5.3", "0.8.0"):
        wheels.build(folder / "wheels", "jax", version, [f"jaxlib=={version}", "numpy"])
        wheels.build(folder / "wheels", "jaxlib", version)
    old = {"tool/__init__.py": "# 1.0\n", "tool/gone/old.py": "# old\n", "tool-1.0.data/scripts/tool": "one\n"}
    new = {"tool-2.0.data/scripts/tool": "two\n", "tool-2.0.data/data/share/tool/page.1": "page\n"}
    new.update({"tool/__init__.py": "# 2.0\n", "tool/new/deep.py": "# new\n", "tool-2.0.data/data/share/last.py": ""})
    wheels.build(folder / "wheels", "tool", "1.0", files=old)
    wheels.build(folder / "wheels", "tool", "2.0", files=new)
    venv.install(*source, "jax==0.5.3", "tool==1.0")
    (venv.site / "jax/notes.txt").write_text("the user's own file\n")
    (venv.site / "pause.py").write_text(PAUSE)
    (venv.site / "pause.pth").write_text("import pause\n")
    before = scenes.read_tree(venv)
    process = venv.start("install", "--no-verify", *source, "-U", "jax", "tool", PAUSED=str(folder / "paused"))
    wait_for((folder / "paused").exists)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    for name, tree in {"before": before, "killed": scenes.read_tree(venv)}.items():
        lines = ",\n".join(f"{json.dumps(path)}: {json.dumps(entry)}" for path, entry in tree.items())
        (out / f"install-{name}.json").write_text(f"{{\n{lines}\n}}\n")


def main():
    checkout, out = (Path(argument).resolve() for argument in sys.argv[1:])
    for write in (machine_file, cached_index, cached_projects, remembered_pass, killed_install):
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
            scenes.enter_fixed_machine(Path(folder).resolve(), checkout, monkeypatch)
            write(Path(folder).resolve(), out)


if __name__ == "__main__":
    main()
