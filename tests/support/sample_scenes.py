"""The surroundings in which the files in samples/ were written, and in which test_formats.py reads them back.

The samples depend on every value here, so none may change.
"""

import os
import stat
import zlib
from pathlib import Path

import fake_driver
from harness import Venv, jaxfix

SAMPLES = Path(__file__).parents[1] / "samples"
INDEX_PORT = 48731
INDEX_URL = f"http://127.0.0.1:{INDEX_PORT}/simple"

# Makes this machine's own toolkits invisible to a Python process.
_HIDE_TOOLKITS = """\
import sys
def hook(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and arguments[0] in ("/usr/local", "/opt", "/etc/ld.so.cache"):
        raise FileNotFoundError(2, "hidden", arguments[0])
sys.addaudithook(hook)
"""
# The paths are relative because a remembered pass depends on their text.
_VARIABLES = {
    "PATH": "bin",
    "LD_LIBRARY_PATH": "driver",
    "PYTHONPATH": "hook",
    "PYTHONDONTWRITEBYTECODE": "1",
    "XLA_FLAGS": "--xla_gpu_autotune_level=0",
    "FAKE_DRIVER": "560.35.03",
    "FAKE_CUDA": "12060",
    "FAKE_GPUS": "70,86",
}
_MTIME_NS = 1_700_000_000_123_456_000
# distribution: (version, requirements, one file)
_INSTALLED = {
    "jax": ("0.5.3", ["jaxlib==0.5.3", "numpy", "opt-einsum"], "jax/__init__.py"),
    "jaxlib": ("0.5.3", ["numpy"], "jaxlib/xla_extension.so"),
    "jax_cuda12_plugin": ("0.5.3", ["jax-cuda12-pjrt==0.5.3"], "jax_cuda12_plugin/_prng.so"),
    "jax_cuda12_pjrt": ("0.5.3", [], "jax_plugins/xla_cuda12/__init__.py"),
    "numpy": ("2.2.0", [], "numpy/__init__.py"),
    "opt_einsum": ("3.4.0", [], "opt_einsum/__init__.py"),
    "tool": ("1.0", [], "tool.py"),
}
_TARGET = """{"format": 1, "os": "linux", "arch": "%s", "glibc": "2.36",
"driver": {"version": "560.35.03", "cuda": "12.6"}, "gpus": [{"name": "NVIDIA A40", "compute_capability": "8.6"}],
"toolkits": [{"root": "/opt/sample/cuda", "cuda": "12.6", "cudnn": "9.5.1", "found_by": ["CUDA_HOME"], "libraries":
[{"name": "cudnn", "path": "/opt/sample/cuda/lib64/libcudnn.so.9", "version": "9.5.1", "found_by": "toolkit"}]}],
"shadowing": [{"name": "ptxas", "path": "/opt/sample/cuda/bin/ptxas", "version": "12.6.85", "found_by": "PATH"}]}"""


def enter_fixed_machine(folder, checkout, monkeypatch):
    """Work in `folder`, with the jaxfix of `checkout`, on a machine that is the same everywhere."""
    fake_driver.build(folder / "driver", nvml=True)
    (folder / "hook").mkdir()
    (folder / "hook" / "sitecustomize.py").write_text(_HIDE_TOOLKITS)
    (folder / "jaxfix").symlink_to(checkout / "jaxfix")
    monkeypatch.chdir(folder)
    for name in list(os.environ):
        monkeypatch.delenv(name)
    own = {"HOME": str(folder), "JAXFIX_CACHE_DIR": str(folder / "cache"), "JAXFIX_LEGACY_INDEX": "none"}
    for name, value in {**_VARIABLES, **own, "PIP_CONFIG_FILE": os.devnull}.items():
        monkeypatch.setenv(name, value)


def satisfied_environment(folder):
    """JAX on a local CUDA 12, with fixed sizes and times. It is hollow, and cannot pass a smoke test."""
    venv = Venv(folder / "env", pip=False)
    for name, (version, requires, file) in _INSTALLED.items():
        info = venv.site / f"{name}-{version}.dist-info"
        info.mkdir()
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        (info / "METADATA").write_text("\n".join(fields + [f"Requires-Dist: {line}" for line in requires]) + "\n")
        (info / "RECORD").write_text(f"{file},,2\n")
        (venv.site / file).parent.mkdir(parents=True, exist_ok=True)
        (venv.site / file).write_text("#\n")
        os.utime(venv.site / file, ns=(_MTIME_NS, _MTIME_NS))
    (folder / "target.json").write_text(_TARGET % os.uname().machine)
    return venv


def satisfied_install(venv, **options):
    return jaxfix("install", "--python", venv.python, "--no-index", "--machine", "target.json", "--json", **options)


def name_of_pass(venv):
    """The name in the cache of an environment's remembered pass."""
    site = str(venv.site.resolve()).encode()
    return f"passed-{zlib.crc32(site):08x}{zlib.adler32(site):08x}"


def read_tree(venv):
    """What installs have put in an environment: {path from site-packages: [mode, text]}. A folder has no text."""
    paths = [*venv.site.rglob("*"), *venv.root.glob("bin/tool*"), *venv.root.glob("share/**/*")]
    paths += venv.root.glob("share")
    tree = {}
    for path in sorted(paths):
        text = path.read_bytes().decode() if path.is_file() else None
        tree[os.path.relpath(path, venv.site)] = [f"{stat.S_IMODE(path.stat().st_mode):o}", text]
    return tree


def write_tree(venv, tree):
    for name, (mode, text) in sorted(tree.items()):
        path = venv.site / name
        if text is None:
            path.mkdir()
        else:
            path.write_bytes(text.encode())
        path.chmod(int(mode, 8))
