"""A Python on a machine: which wheels it accepts, and the values of its markers."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from jaxfix.base.text import Numbers, dotted, numbers

ASSUMED_GLIBC, ANY_GLIBC = (2, 28), (2, 99)
_OLD_MANYLINUX = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}


# (sys.platform, platform.system()), where they are not simply the name and its capitalised form.
_SYSTEM_NAMES = {"macos": ("darwin", "Darwin"), "windows": ("win32", "Windows")}
_LAST_PATCH = 99  # stands for the newest release of a Python series


class Platform(NamedTuple):
    """A Python version on an operating system and a processor: all that decides which wheels fit."""

    python: Numbers
    os: str = "linux"
    arch: str = "x86_64"
    glibc: Numbers = ASSUMED_GLIBC  # () for another C library
    macos: Numbers = (14, 0)
    free_threaded: bool = False
    implementation: str = "cpython"

    @property
    def python_name(self) -> str:
        if self.free_threaded:
            return f"{dotted(self.python[:2])}t"
        return dotted(self.python[:2])

    @property
    def abi(self) -> str:
        tag = f"cp{self.python[0]}{self.python[1]}"
        if self.python < (3, 8):
            return f"{tag}m"
        if self.free_threaded:
            return f"{tag}t"
        return tag

    def __str__(self) -> str:
        text = f"Python {self.python_name} on {self.os} {self.arch}"
        if self.os != "linux":
            return text
        if not self.glibc:
            return f"{text}, no glibc"
        return f"{text}, glibc {dotted(self.glibc)}"

    def with_python(self, minor: int, patch: int = _LAST_PATCH, free_threaded: bool = False) -> Platform:
        return self._replace(python=(3, minor, patch), free_threaded=free_threaded, implementation="cpython")

    def accepts(self, filename: str) -> bool:
        """Whether a file can be installed here. The index lists sdists of pure Python only."""
        if not filename.endswith(".whl"):
            return True
        python, abi, platform = filename[:-4].rsplit("-", 3)[1:]
        return _python_fits(self, python, abi) and _platform_fits(self, platform)

    def is_of_its_system(self, platform_tags: str) -> bool:
        """Whether a wheel is for this system and processor, with whichever Python and C library."""
        return _is_of_the_system(self, platform_tags)

    def stands_for(self, other: Platform) -> bool:
        """Whether a pip running here picks wheels that suit the other platform too."""
        return (self.abi, self.os, self.arch, self.glibc) == (other.abi, other.os, other.arch, other.glibc)

    def platform_tags(self) -> list[str]:
        """The tags to give `pip download --platform`."""
        if self.os == "windows" and self.arch == "x86_64":
            return ["win_amd64"]
        if self.os == "windows":
            return ["win_arm64"]
        if self.os == "macos" and self.macos[0] == 10:
            return [f"macosx_10_{self.macos[1]}_{self.arch}"]
        if self.os == "macos":
            return [f"macosx_{self.macos[0]}_0_{self.arch}"]
        if not self.glibc:
            return [f"musllinux_1_2_{self.arch}"]
        tags = [f"manylinux_2_{minor}" for minor in range(self.glibc[1], 4, -1)]
        tags += [name for name, glibc in _OLD_MANYLINUX.items() if glibc <= self.glibc]
        return [f"{tag}_{self.arch}" for tag in (*tags, "linux")]

    def markers(self) -> dict[str, str]:
        platform, system = _SYSTEM_NAMES.get(self.os, (self.os, self.os.title()))
        markers = {
            "implementation_name": self.implementation,
            "implementation_version": dotted(self.python),
            "os_name": "posix",
            "platform_machine": self.arch,
            "platform_python_implementation": "CPython",
            "platform_system": system,
            "python_full_version": dotted(self.python),
            "python_version": dotted(self.python[:2]),
            "sys_platform": platform,
        }
        if self.os == "windows":
            markers["os_name"] = "nt"
            if self.arch == "x86_64":
                markers["platform_machine"] = "AMD64"
        if self.implementation != "cpython":
            markers["platform_python_implementation"] = "PyPy"
        return markers


@lru_cache(maxsize=None)
def _python_fits(target: Platform, pythons: str, abis: str) -> bool:
    return any(_tag_fits(target, python, abi) for python in pythons.split(".") for abi in abis.split("."))


def _tag_fits(target: Platform, python: str, abi: str) -> bool:
    match = re.fullmatch(r"(py|cp)3(\d*)", python)
    if not match or (match[1] == "cp" and target.implementation != "cpython"):
        return False
    minor = int(match[2] or 0)
    stable_abi = "abi3"
    if target.free_threaded:
        stable_abi = "abi3t"
    if abi == stable_abi or (abi == "none" and match[1] == "py"):  # these serve later Pythons too
        return minor <= target.python[1]
    return minor == target.python[1] and abi in ("none", target.abi)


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
def _is_of_the_system(target: Platform, tags: str) -> bool:
    return _platform_fits(target, tags) or _platform_fits(target._replace(glibc=ANY_GLIBC), tags)


@lru_cache(maxsize=None)
def _listed_tags(target: Platform) -> frozenset[str]:
    return frozenset(target.platform_tags())
