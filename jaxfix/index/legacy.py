"""The frozen page of `jaxlib==X+cudaNN.cudnnMM` wheels, as a table."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Iterator

from jaxfix.base.text import Numbers, numbers
from jaxfix.model.releases import File, Files, Index, Release

PAGE = "https://storage.googleapis.com/jax-releases/jax_cuda_releases.html"

# Source: the listing of the jax-releases bucket kept by github.com/jorenham/jax_pep503 (2025-01-14).
_VERSIONS = (
    ["0.1.52"] + [f"0.1.{n}" for n in range(55, 77)]
    + [f"0.3.{n}" for n in (0, 2, 5, 7, 8, 10, 14, 15, 18, 20, 22, 24, 25)]
    + [f"0.4.{n}" for n in range(1, 30) if n not in (5, 8, 15)]
)  # fmt: skip
# tag: (first version, last version)
_TAGS = {
    "cuda100": ("0.1.52", "0.1.56"),
    "cuda101": ("0.1.52", "0.1.70"),
    "cuda102": ("0.1.52", "0.1.71"),
    "cuda110": ("0.1.52", "0.1.71"),
    "cuda111": ("0.1.56", "0.1.72"),
    "cuda112": ("0.1.61", "0.1.65"),
    "cuda11.cudnn805": ("0.1.73", "0.3.25"),
    "cuda11.cudnn82": ("0.1.73", "0.4.7"),
    "cuda11.cudnn86": ("0.4.1", "0.4.25"),
    "cuda12.cudnn88": ("0.4.7", "0.4.11"),
    "cuda12.cudnn89": ("0.4.12", "0.4.28"),
    "cuda12.cudnn91": ("0.4.29", "0.4.29"),
}
# Python 3.N: (first version, last version)
_PYTHONS = {
    6: ("0.1.52", "0.1.69"),
    7: ("0.1.52", "0.3.25"),
    8: ("0.1.52", "0.4.13"),
    9: ("0.1.57", "0.4.29"),
    10: ("0.1.75", "0.4.29"),
    11: ("0.3.24", "0.4.29"),
    12: ("0.4.17", "0.4.29"),
}
# The page has no metadata. These stand in for it until a wheel has been fetched and read.
_REQUIRES = {
    "numpy": ("0.1.52", "0.4.29"),
    "scipy": ("0.1.52", "0.4.29"),
    "absl-py": ("0.1.52", "0.3.22"),
    "flatbuffers>=1.12,<3": ("0.1.58", "0.3.14"),
    "ml-dtypes": ("0.4.7", "0.4.29"),
}
DEPENDENCIES = ("absl-py", "flatbuffers")


@lru_cache(maxsize=None)
def _within(version: str, span: tuple[str, str]) -> bool:
    return numbers(span[0]) <= numbers(version) <= numbers(span[1])


def _files(version: str, tag: str) -> Iterator[File]:
    at = numbers(version)
    arches = ["x86_64"]
    if tag.startswith("cuda12") and at >= (0, 4, 18):
        arches.append("aarch64")
    manylinux = "manylinux2010"
    if at >= (0, 3, 7):
        manylinux = "manylinux2014"
    for minor, span in _PYTHONS.items():
        if _within(version, span):
            for arch in arches:
                yield File(f"jaxlib-{version}+{tag}-cp3{minor}-{_abi(at, minor)}-{manylinux}_{arch}.whl")


def _abi(jaxlib: Numbers, minor: int) -> str:
    if jaxlib < (0, 3, 18):
        return "none"
    if minor < 8:
        return f"cp3{minor}m"
    return f"cp3{minor}"


def _releases(_name: str) -> Iterator[Release]:
    for version in _VERSIONS:
        requires = tuple(line for line, span in _REQUIRES.items() if _within(version, span))
        for tag, span in _TAGS.items():
            if _within(version, span):
                files = Files(partial(_files, version, tag))
                yield Release("jaxlib", f"{version}+{tag}", requires=requires, files=files)


def bundled() -> Index:
    """Its files have no URL: that comes from the page, which is read only when one is wanted."""
    return Index(["jaxlib"], _releases)


def is_page(location: str) -> bool:
    """Whether a `-f` value is the page that old instructions name, or a mirror of it."""
    return location.rstrip("/").endswith(("/jax_cuda_releases.html", "/jax-releases/jax_releases.html"))


def is_beside_the_page(location: str) -> bool:
    """Old instructions name other pages of the same bucket too, and a firewall that drops one drops them all."""
    return location.startswith(PAGE.rpartition("/")[0])
