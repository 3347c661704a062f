"""Look up each of doctor's patterns in the programs that are supposed to print it.

jaxfix/rules/diagnoses.toml gives each pattern's source. That is a report, or a wheel that must hold its fixed words.
"""

from __future__ import annotations

import ast
import contextlib
import io
import itertools
import pathlib
import re
import sys
import sysconfig
import tokenize
import warnings
import zipfile
from typing import Iterable, Iterator, Mapping

from jaxfix.rules import diagnoses
from tools.audit import internals
from tools.audit.common import run, scratch

REPORT = r"[\w.-]+/[\w.-]+#\d+"  # a thread on GitHub, which may be about another package than JAX
THIS_SYSTEM = "Python and glibc"
_SHORTEST_PHRASE = 6  # anything shorter is found everywhere
_PRINTABLE = re.compile(rb"[\t\n\x20-\x7e]{6,}")
_PLATFORMS = ("manylinux2010", "manylinux2014", "manylinux_2_25", "manylinux_2_27", "manylinux_2_28", "manylinux1")
# Each with a Python that it has a wheel for. A release of jax is read together with its jaxlib and plugin.
_JAX = {"0.4.23": "3.11", "0.4.30": "3.11", "0.4.38": "3.11", "0.6.2": "3.11", "0.8.0": "3.12", "0.12.1": "3.12"}
_PARTS = ("jax", "jaxlib", "jax-cuda12-plugin", "jax-cuda12-pjrt")
SOURCES: dict[str, tuple[str, ...]] = {
    **{f"jax {version}": (python, *(f"{name}=={version}" for name in _PARTS)) for version, python in _JAX.items()},
    "jax 0.4.18": ("3.10", "jax==0.4.18", "jaxlib==0.4.18"),
    "jaxlib 0.4.13": ("3.10", "jaxlib==0.4.13"),
    "jax 0.10.2": ("3.12", "jax-cuda12-pjrt==0.10.2"),
    "jax 0.5.0 for ROCm": ("3.12", "jax-rocm60-plugin==0.5.0", "jax-rocm60-pjrt==0.5.0"),
    "jax 0.12.0 for ROCm": ("3.12", "jax-rocm7-plugin==0.12.0", "jax-rocm7-pjrt==0.12.0"),
    **{f"pip {version}": ("3.12", f"pip=={version}") for version in ("21.3.1", "24.0", "26.3.1")},
    # JAX and pip pass on the words of these, or stand beside them in a log.
    "CUDA runtime": ("3.12", "nvidia-cuda-runtime-cu12==12.9.79"),
    "cuBLAS": ("3.12", "nvidia-cublas-cu12==12.1.3.1"),
    "cuDNN": ("3.12", "nvidia-cudnn-cu12==9.10.2.21"),
    "NCCL": ("3.12", "nvidia-nccl-cu12==2.27.7"),
    "ptxas and nvlink": ("3.12", "nvidia-cuda-nvcc==13.0.88"),
    "NumPy 2": ("3.12", "numpy==2.2.6"),
    "uv": ("3.12", "uv==0.9.5"),
    "Poetry": ("3.12", "poetry==2.1.3"),
    "torch": ("3.12", "torch==2.5.1"),
    "TensorFlow": ("3.11", "tensorflow==2.15.1"),
}  # fmt: skip


def phrases(text: str) -> list[bytes]:
    """The fixed words of a pattern. What stands in braces is filled in when the message is made."""
    return [phrase for phrase in internals.fixed_words(text) if len(phrase) >= _SHORTEST_PHRASE]


def sources() -> dict[str, str]:
    """The source that each pattern names."""
    return {text: source for row in diagnoses.document()["message"] for text, source in row["texts"].items()}


def _literals(source: bytes) -> Iterator[str]:
    """The strings of a file that cannot be parsed. Those that stand side by side are joined, as Python does."""
    with contextlib.suppress(SyntaxError, UnicodeDecodeError, tokenize.TokenError):
        tokens = (token for token in tokenize.tokenize(io.BytesIO(source).readline) if token.type != tokenize.NL)
        for is_string, run_of_tokens in itertools.groupby(tokens, lambda token: token.type == tokenize.STRING):
            if is_string:
                yield "".join(token.string.lstrip("bfruBFRU").strip("'\"") for token in run_of_tokens)


def _strings(name: str, data: bytes) -> Iterator[str]:
    """Python's are read from the syntax, which joins those that are written over several lines."""
    if name.endswith(".py"):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                nodes = list(ast.walk(ast.parse(data)))
        except SyntaxError:  # written for a later Python than this one
            yield from _literals(data)
            return
        yield from (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    elif data.startswith(b"\x7fELF"):
        yield from (match.decode() for match in _PRINTABLE.findall(data))


def text_of(files: Iterable[tuple[str, bytes]]) -> bytes:
    """Every string, as patterns are matched against it, one to a line."""
    found = {internals.as_matched(string) for name, data in files for string in _strings(name, data)}
    return b"\n".join(found)


def _files_of(work: pathlib.Path, python: str, *requirements: str) -> Iterator[tuple[str, bytes]]:
    platforms = [f"--platform={name}_x86_64" for name in _PLATFORMS]
    with scratch(work) as folder:
        options = ["--no-deps", "--only-binary=:all:", f"--python-version={python}", *platforms, "--dest", folder]
        run(sys.executable, "-m", "pip", "download", *options, *requirements)
        for wheel in folder.glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                yield from ((name, archive.read(name)) for name in archive.namelist())


def _files_of_this_system() -> Iterator[tuple[str, bytes]]:
    """The interpreter, its import machinery and the loader, which word the errors of a failed import."""
    paths = {line.split(None, 5)[-1] for line in pathlib.Path("/proc/self/maps").read_text().splitlines()}
    own = [path for path in paths if re.search(r"/(ld-|libc[.-]|libpython|python)[^/]*$", path)]
    for path in (*own, *pathlib.Path(sysconfig.get_path("stdlib"), "importlib").glob("_bootstrap*.py")):
        yield str(path), pathlib.Path(path).read_bytes()


def _texts(work: pathlib.Path) -> Iterator[tuple[str, bytes]]:
    yield THIS_SYSTEM, text_of(_files_of_this_system())
    for name, source in SOURCES.items():
        path = work / "messages" / re.sub(r"\W+", "_", " ".join(source))
        if not path.exists():
            text = text_of(_files_of(work, *source))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_bytes(text)
            path.with_suffix(".part").replace(path)
            print(f"  read {name}", flush=True)
        yield name, path.read_bytes()


def look_up(named: Mapping[str, str], texts: Iterable[tuple[str, bytes]]) -> dict[str, bool]:
    """For each pattern that cites no report, whether the source that it names holds it."""
    found = {pattern: False for pattern, source in named.items() if not re.fullmatch(REPORT, source)}
    for name, text in texts:
        for pattern in found:
            if named[pattern] == name:
                found[pattern] = bool(phrases(pattern)) and all(phrase in text for phrase in phrases(pattern))
    return found


def measure(work: pathlib.Path) -> dict[str, bool]:
    return look_up(sources(), _texts(work))
