"""An installed JAX as folders of tiny files, with scripted child processes. Nothing is run, and no GPU is involved.

A test module imports the `bench` fixture. The system's folders, such as /usr/local/cuda and /dev, lie inside it.
"""

import json
import struct
from pathlib import Path
from typing import NamedTuple

import pytest
from cuda_rig import EVERY_GPU

from jaxfix.backends.cuda import lookup, smoke
from jaxfix.model.environment import Dist, Environment, Layout
from jaxfix.model.installation import Installation
from jaxfix.model.machine import Machine
from jaxfix.model.platforms import Platform
from jaxfix.system import process

LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
# What a check may do, apart from giving its facts or raising an error.
CRASH, HANG, CRASH_AFTERWARDS = "crash", "hang", "crash afterwards"
_SEGFAULT = -11
_PROGRAM_DATA, _STRINGS, _SYMBOLS = 1, 3, 11
_SYMBOL_BYTES = 24


def _elf(names, kind, content):
    """A library with one section, which has the first of the names."""
    table = 64 + len(names) + len(content)
    header = b"\x7fELF\x02\x01".ljust(40, b"\0") + struct.pack("<Q10xHHH", table, 64, 3, 1)
    rows = [(0, 0, 0, 0, 0), (0, _STRINGS, 64, len(names), 0), (1, kind, 64 + len(names), len(content), 1)]
    return header + names + content + b"".join(struct.pack("<II16xQQI12xQ", *row, _SYMBOL_BYTES) for row in rows)


def library(code=EVERY_GPU):
    return _elf(b"\0.nv_fatbin\0", _PROGRAM_DATA, code)


def nvjitlink(release):
    """An nvJitLink that defines the interface of a CUDA release, such as "12.6"."""
    symbol = f"__nvJitLinkCreate_{release.replace('.', '_')}"
    return _elf(f"\0.dynsym\0{symbol}\0".encode(), _SYMBOLS, struct.pack("<I2xH16x", len("\0.dynsym\0"), 1))


class Start(NamedTuple):
    """One start of the smoke probe."""

    checks: list
    job: dict
    env: dict


class Bench:
    def __init__(self, root):
        self.root, self.prefix, self.site = root, root / "env", root / "env/site"
        self.dists = {}
        self.answers = {}  # by the name of a check; any other passes with no facts
        self.noise = self.log = ""  # what else the probe writes to its two streams
        self.starts = []

    def write(self, path, contents=""):
        """A ptxas holds its version. The path is relative to the bench."""
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        if path.name == "ptxas":
            path.chmod(0o755)
        return str(path)

    def add(self, name, version, files=None):
        """Install a distribution. A file whose contents are None is recorded, and is missing."""
        info = self.site / f"{name}-{version}.dist-info"
        self.dists[name] = Dist(name, version, info=str(info))
        if files:
            self.write(info / "RECORD", "".join(f"{path},,\n" for path in files))
            for path, contents in files.items():
                if contents is not None:
                    self.write(self.site / path, contents)

    def installation(self, jaxlib="0.8.0", plugin=12, host=None, target=None, **wishes):
        """A jaxlib with a +cuda tag gets no plugin."""
        self.add("jaxlib", jaxlib)
        if plugin and "+" not in jaxlib:
            self.add(f"jax-cuda{plugin}-plugin", jaxlib)
        layout = Layout(str(self.site), str(self.site), "", "")
        environment = Environment(Platform((3, 11, 9)), dict(self.dists), "python", str(self.prefix), layout)
        host = host or Machine()
        return Installation(environment, host, (target or host,), **wishes)

    def run(self, command, timeout, env):
        if command[-1] == "--version":
            version = Path(command[0]).read_text()
            if not version:
                return process.Finished(127, "", "Exec format error")
            return process.Finished(0, f"Cuda compilation tools, release {version.rpartition('.')[0]}, V{version}", "")
        job = json.loads(command[-1])
        self.starts.append(Start([" ".join(check).strip() for check in job["checks"]], job, env))
        return self._probe(self.starts[-1].checks)

    def _probe(self, checks):
        out = self.noise
        for number, name in enumerate(checks):
            answer = self.answers.get(name, {})
            if callable(answer):  # it depends on the variables
                answer = answer(self.starts[-1].env)
            out += _event(number=number)
            if answer == CRASH:
                return process.Finished(_SEGFAULT, out, self.log)
            if answer == HANG:
                return process.Finished(1, out, self.log + "Timeout (0:03:00)!\n")
            if answer == CRASH_AFTERWARDS:
                return process.Finished(_SEGFAULT, out + _event(number=number, passed=True), self.log)
            if isinstance(answer, Exception):
                out += _event(number=number, passed=False, error=str(answer))
                if name in ("import", "devices"):
                    break
            else:
                out += _event(number=number, passed=True, facts=answer)
        return process.Finished(0, out, self.log)


def _event(**facts):
    return f"\njaxfix-check {json.dumps(facts)}\n"


@pytest.fixture(name="bench")
def bench_fixture(tmp_path, monkeypatch):
    def moved(paths):
        return [path if path.startswith(str(tmp_path)) else f"{tmp_path}{path}" for path in paths]

    bench = Bench(tmp_path)
    monkeypatch.setattr(process, "run", bench.run)
    monkeypatch.setattr(lookup, "SYSTEM_ROOTS", moved(lookup.SYSTEM_ROOTS))
    monkeypatch.setattr(smoke, "_DEVICE_FILES", moved(smoke._DEVICE_FILES))
    monkeypatch.setenv("PATH", str(tmp_path / "path/bin"))
    return bench
