"""Machine files: the JSON that `detect --json` writes and `--machine` reads."""

from __future__ import annotations

import json
import os
import re
from typing import Any, NoReturn, Sequence

from jaxfix.base.text import dotted, listed, numbers, one_line
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import Driver, Gpu, GpuState, Library, Machine, Toolkit
from jaxfix.rules.cuda import TITLES
from jaxfix.rules.gpus import capability_of
from jaxfix.system import files

FORMAT = 1
MAX_NESTING = 32

_REWRITE = "`jaxfix detect --json > machine.json` writes a machine file; run it on the machine to plan for."
_SYSTEMS = ("linux", "macos", "windows")
_ALIASES = {"darwin": "macos", "win32": "windows", "amd64": "x86_64", "x64": "x86_64", "x86-64": "x86_64"}
_TELLING_KEYS = ("os", "arch", "glibc", "driver", "gpus", "toolkits", "gpu_state")
_KNOWN_KEYS = {"format", *Machine._fields, *Driver._fields, *Gpu._fields, *Toolkit._fields, *Library._fields}
_FOUND_BY = ("LD_PRELOAD", "LD_LIBRARY_PATH", "PATH", "loader", "toolkit")
_VERSION = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9}){0,4}")
_STRING_OR_BRACKET = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[\[\]{}]', re.S)
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udc7f\udd00-\udfff]")  # not the bytes of file names


def to_json(machine: Machine) -> dict[str, Any]:
    homes = {path.rstrip("/\\") for home in [os.path.expanduser("~")] for path in (home, os.path.realpath(home))}
    choices = "|".join(re.escape(home) for home in sorted(homes, key=len, reverse=True) if len(home) > 1)
    home = re.compile(rf"(?<![\w./~-])(?:{choices or '(?!)'})(?![\w-]|\.\w)")

    def plain(value: Any) -> Any:
        if hasattr(value, "_asdict"):
            value = value._asdict()
        if hasattr(value, "items"):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, tuple):
            return [plain(item) for item in value]
        return home.sub("~", value) if isinstance(value, str) else value

    return {"format": FORMAT, **plain(machine)}


class _Number(str):
    """A JSON number as it was typed, since 12.10 is not 12.1."""


class _Record:
    """One JSON object, whose getters name the key that is wrong."""

    def __init__(self, value: object, path: str, where: str = "") -> None:
        self._path = path
        self._where = where
        self.values: dict[str, Any] = value if isinstance(value, dict) else {}
        if not isinstance(value, dict):
            self._reject(where.rstrip("."), value, "an object")

    def _reject(self, key: str, value: object, wanted: str) -> NoReturn:
        if isinstance(value, (dict, list)):
            shown = "an object" if isinstance(value, dict) else "a list"
        else:
            shown = value if isinstance(value, _Number) else json.dumps(value)
        raise BadInput(
            f'In the machine file {self._path}, "{key}" is {one_line(shown)[:60]}, but should be {wanted}.',
            f"Correct it, or remove it if the fact is unknown. {_REWRITE}",
        )

    def reject(self, key: str, wanted: str) -> NoReturn:
        self._reject(self._where + key, self.values.get(key), wanted)

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, str):
            self.reject(key, "text")
        return _UNSAFE.sub("?", value) if value else None

    def required(self, key: str) -> str:
        return self.text(key) or self.reject(key, "text")

    def choice(self, key: str, choices: Sequence[str]) -> str | None:
        typed = (self.text(key) or "").strip().lower()
        value = {choice.lower(): choice for choice in choices}.get(_ALIASES.get(typed, typed))
        if typed and not value:
            self.reject(key, listed(map(json.dumps, choices), "or"))
        return value

    def version(self, key: str, example: str, least_parts: int = 1) -> str | None:
        value = self.values.get(key)
        typed = str(value).strip() if isinstance(value, str) else value
        if typed is None or typed == "":
            return None
        if not isinstance(typed, str) or not _VERSION.fullmatch(typed) or len(numbers(typed)) < least_parts:
            self.reject(key, f'a version such as "{example}"')
        return typed

    def cuda(self, key: str, least_parts: int = 2) -> str | None:
        version = self.version(key, "12.4", least_parts)
        if version and not 0 < numbers(version)[0] < 100:  # a driver's version, or CUDA's own 12040
            self.reject(key, 'a CUDA version such as "12.4"')
        return version

    def count(self, key: str) -> int | None:
        value = self.values.get(key)
        if value is None:
            return None
        if not isinstance(value, str) or not re.fullmatch(r"[0-9]{1,15}(?:\.0+)?", value.strip()):
            self.reject(key, "a whole number")
        return int(float(value))

    def flag(self, key: str) -> bool | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, bool):
            self.reject(key, "true or false")
        return value

    def _list(self, key: str) -> list[Any]:
        value = self.values.get(key)
        if value is not None and not isinstance(value, list):
            self.reject(key, "a list")
        return value or []

    def texts(self, key: str) -> tuple[str, ...]:
        items = _Record({f"{key}[{at}]": item for at, item in enumerate(self._list(key))}, self._path, self._where)
        return tuple(map(items.required, items.values))

    def record(self, key: str) -> _Record | None:
        value = self.values.get(key)
        return None if value is None else _Record(value, self._path, f"{self._where}{key}.")

    def records(self, key: str) -> list[_Record]:
        return [_Record(item, self._path, f"{self._where}{key}[{at}].") for at, item in enumerate(self._list(key))]


def read(path: str) -> Machine:
    top = _Record(_document(path), path)
    driver = top.record("driver")
    gpus = tuple(map(_gpu, top.records("gpus")))
    system = top.choice("os", _SYSTEMS) or "linux"
    sources = top.record("sources")
    machine = Machine(
        os=system,
        arch=_arch(top, system),
        glibc=top.version("glibc", "2.31", 2),
        musl=bool(top.flag("musl")),
        macos=top.version("macos", "14.5"),
        avx=top.flag("avx"),
        driver=_driver(driver) if driver else None,
        gpus=gpus,
        gpu_problem=top.text("gpu_problem"),
        toolkits=tuple(map(_toolkit, top.records("toolkits"))),
        shadowing=_libraries(top, "shadowing"),
        tegra=top.text("tegra"),
        wsl=bool(top.flag("wsl")),
        container=bool(top.flag("container")),
        base_image_cuda=top.version("base_image_cuda", "12.4.1"),
        login_node=bool(top.flag("login_node")),
        other_accelerator=top.text("other_accelerator"),
        sources={one_line(fact): text for fact in sources.values if (text := sources.text(fact))} if sources else {},
        notes=top.texts("notes"),
    )
    implied = GpuState.READY if gpus or machine.driver not in (None, Driver()) else GpuState.NO_GPU
    return machine._replace(gpu_state=GpuState(top.choice("gpu_state", list(GpuState)) or implied))


def _document(path: str) -> dict[str, Any]:
    text = files.read_input(path, "machine file")
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(token[0], 0)
        if depth > MAX_NESTING:
            raise BadInput(f"The machine file {path} is nested deeper than the limit of {MAX_NESTING}.", _REWRITE)
    if not text.strip():
        raise BadInput(f"The machine file {path} is empty.", _REWRITE)

    def without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and key in _KNOWN_KEYS and found[key] != value:
                raise BadInput(f'The machine file {path} gives "{key}" two values.', "Remove one of them.")
            found[key] = value
        return found

    try:
        document = json.loads(text, parse_int=_Number, parse_float=_Number, object_pairs_hook=without_conflicts)
    except json.JSONDecodeError as error:
        raise BadInput(
            f"The machine file {path} is not JSON: {error.msg} (line {error.lineno}, column {error.colno}).",
            f"Correct that place. {_REWRITE}",
        ) from None
    if isinstance(document, dict):
        stated = _Record(document, path).count("format")
        if stated is not None and stated > FORMAT:
            raise BadInput(
                f'The machine file {path} has "format" {stated}, and this jaxfix reads format {FORMAT}.',
                "Upgrade with `pip install -U jaxfix`, or write the file again with this version.",
            )
        if any(key in document for key in _TELLING_KEYS):
            return document
    keys = listed(map(json.dumps, _TELLING_KEYS[:-1]), "or")
    raise BadInput(f"{path} is not a machine file, which is a JSON object with {keys}.", _REWRITE)


def _arch(top: _Record, system: str) -> str:
    typed = (top.text("arch") or "x86_64").strip().lower()
    if typed in ("arm64", "aarch64"):
        return "aarch64" if system == "linux" else "arm64"
    arch = _ALIASES.get(typed, typed)
    return (
        arch if re.fullmatch(r"[a-z][a-z0-9_]{1,19}", arch) else top.reject("arch", '"x86_64", "aarch64" or the like')
    )


def _driver(record: _Record) -> Driver:
    return Driver(record.version("version", "550.54.14"), record.cuda("cuda"), bool(record.flag("forward_compatible")))


def _gpu(record: _Record) -> Gpu:
    name = (record.text("name") or "").strip() or None
    capability = record.version("compute_capability", "8.6")
    parts = numbers(capability or "")
    # Some JSON writers turn 8.0 into 8. From 20 up it is more likely 8.6 without its dot.
    if len(parts) > 2 or (parts and not 0 < parts[0] < 20) or parts[1:] > (9,):
        record.reject("compute_capability", 'a compute capability such as "8.6"')
    # nvidia-smi cuts long names short, perhaps in the middle of the model number.
    whole_words = " ".join((name or "").split()[: -1 if (name or "").endswith("...") else None])
    return Gpu(
        name=name,
        compute_capability=dotted((*parts, 0)[:2]) if parts else capability_of(whole_words),
        memory_total_mib=record.count("memory_total_mib"),
        memory_free_mib=record.count("memory_free_mib"),
        in_use=record.flag("in_use") is not False,
    )


def _libraries(holder: _Record, key: str) -> tuple[Library, ...]:
    found = (
        Library(
            record.required("name").strip().lower(),
            record.required("path"),
            record.version("version", "12.4.127"),
            record.choice("found_by", _FOUND_BY),
        )
        for record in holder.records(key)
    )
    # Like an unknown key, a library that only a later jaxfix knows is ignored.
    return tuple(library for library in found if library.name in TITLES)


def _toolkit(record: _Record) -> Toolkit:
    cuda = record.cuda("cuda")
    return Toolkit(
        root=record.text("root") or "/usr/local/cuda",
        cuda=cuda,
        cudnn=record.version("cudnn", "9.1.0", 2),
        ptxas=record.version("ptxas", "12.4.131", 2) if "ptxas" in record.values else cuda,
        missing=record.texts("missing"),
        on_loader_path=record.flag("on_loader_path") is not False,
        libraries=_libraries(record, "libraries"),
        found_by=record.texts("found_by"),
    )
