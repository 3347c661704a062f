"""A Python on a machine: which wheels it accepts, and the values of its markers."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from jaxfix.base.text import Numbers, dotted, numbers

ASSUMED_GLIBC = (2, 28)
_OLD_MANYLINUX = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}


class Platform(NamedTuple):
    python: Numbers
    os: str = "linux"
    arch: str = "x86_64"
    glibc: Numbers = ASSUMED_GLIBC  # () for another C library
    macos: Numbers = (14, 0)
    free_threaded: bool = False
    implementation: str = "cpython"

    @property
    def python_name(self) -> str:
        return dotted(self.python[:2]) + "t" * self.free_threaded

    @property
    def abi(self) -> str:
        return f"cp{self.python[0]}{self.python[1]}{'m' * (self.python < (3, 8))}{'t' * self.free_threaded}"

    def __str__(self) -> str:
        libc = f", glibc {dotted(self.glibc)}" if self.glibc else ", no glibc"
        return f"Python {self.python_name} on {self.os} {self.arch}{libc if self.os == 'linux' else ''}"

    def accepts(self, filename: str) -> bool:
        """Whether a file can be installed here. The index lists sdists of pure Python only."""
        if not filename.endswith(".whl"):
            return True
        python, abi, platform = filename[:-4].rsplit("-", 3)[1:]
        return _python_fits(self, python, abi) and _platform_fits(self, platform)

    def stands_for(self, other: Platform) -> bool:
        """Whether a pip running here picks wheels that suit the other platform too."""
        return (self.abi, self.os, self.arch, self.glibc) == (other.abi, other.os, other.arch, other.glibc)

    def platform_tags(self) -> list[str]:
        """The tags to give `pip download --platform`."""
        if self.os == "windows":
            return ["win_amd64" if self.arch == "x86_64" else "win_arm64"]
        if self.os == "macos":
            return [f"macosx_{self.macos[0]}_{self.macos[1] if self.macos[0] == 10 else 0}_{self.arch}"]
        if not self.glibc:
            return [f"musllinux_1_2_{self.arch}"]
        tags = [f"manylinux_2_{minor}" for minor in range(self.glibc[1], 4, -1)]
        tags += [name for name, glibc in _OLD_MANYLINUX.items() if glibc <= self.glibc]
        return [f"{tag}_{self.arch}" for tag in (*tags, "linux")]

    def markers(self) -> dict[str, str]:
        platform, system = {"macos": ("darwin", "Darwin"), "windows": ("win32", "Windows")}.get(
            self.os, (self.os, self.os.title())
        )
        return {
            "implementation_name": self.implementation,
            "implementation_version": dotted(self.python),
            "os_name": "nt" if self.os == "windows" else "posix",
            "platform_machine": "AMD64" if (self.os, self.arch) == ("windows", "x86_64") else self.arch,
            "platform_python_implementation": "CPython" if self.implementation == "cpython" else "PyPy",
            "platform_system": system,
            "python_full_version": dotted(self.python),
            "python_version": dotted(self.python[:2]),
            "sys_platform": platform,
        }


@lru_cache(maxsize=None)
def _python_fits(target: Platform, pythons: str, abis: str) -> bool:
    for tag in pythons.split("."):
        match = re.fullmatch(r"(py|cp)3(\d*)", tag)
        if not match or (match[1] == "cp" and target.implementation != "cpython"):
            continue
        minor = int(match[2] or 0)
        for abi in abis.split("."):
            stable = abi == ("abi3t" if target.free_threaded else "abi3") or (abi == "none" and match[1] == "py")
            if minor <= target.python[1] if stable else minor == target.python[1] and abi in ("none", target.abi):
                return True
    return False


@lru_cache(maxsize=None)
def _platform_fits(target: Platform, tags: str) -> bool:
    for tag in tags.split("."):
        if tag == "any":
            return True
        if target.os == "macos":
            match = re.fullmatch(rf"macosx_(\d+)_(\d+)_(?:{re.escape(target.arch)}|universal2)", tag)
            if match and numbers(f"{match[1]}.{match[2]}") <= (*target.macos, 0):
                return True
        elif tag in _listed_tags(target):
            return True
    return False


@lru_cache(maxsize=None)
def _listed_tags(target: Platform) -> frozenset[str]:
    return frozenset(target.platform_tags())
