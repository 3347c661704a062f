"""pip and uv behind one seam: fetch, remove, install. Neither resolves anything here."""

from __future__ import annotations

import os
import re
import shutil
import sys
import zipfile
from typing import NamedTuple, Protocol, Sequence

from jaxfix.environment import dists
from jaxfix.index import metadata
from jaxfix.model.environment import Layout
from jaxfix.model.errors import BadInput, JaxfixError
from jaxfix.model.progress import Progress
from jaxfix.pip import fetch
from jaxfix.pip.fetch import FetchFailed, Parcel
from jaxfix.pip.runner import Pip, failure
from jaxfix.request.settings import as_url
from jaxfix.system import calls, process

_WORTH_SPLITTING = 50 * 10**6


class Cargo(NamedTuple):
    """A wheel that has been fetched."""

    paths: tuple[str, ...]  # where its files will go
    size: int  # unpacked
    requires: tuple[str, ...]
    effort: int = 0


class Installer(Protocol):
    def fetch(self, parcels: Sequence[Parcel], folder: str) -> dict[str, Cargo]: ...
    def uninstall(self, names: Sequence[str]) -> None: ...
    def install(self, parcels: Sequence[Parcel], replacing: bool) -> None: ...


def _destination(member: str, layout: Layout) -> str:
    top, _, rest = member.partition("/")
    if not top.endswith(".data"):
        return os.path.normpath(os.path.join(layout.platlib, member))
    scheme, _, rest = rest.partition("/")
    return os.path.normpath(os.path.join(layout._asdict().get(scheme, os.path.join(layout.data, "include")), rest))


def _scripts(wheel: zipfile.ZipFile) -> list[str]:
    """The programs that an installer makes from a wheel's entry points."""
    listing = [
        name for name in wheel.namelist() if name.endswith(".dist-info/entry_points.txt") and name.count("/") == 1
    ]
    text = "".join(wheel.read(name).decode("utf-8", "replace") for name in listing)
    sections = re.findall(
        r"^\[(?:console|gui)_scripts\]$(.*?)(?=^\[|\Z)", text.replace("\r", ""), re.MULTILINE | re.DOTALL
    )
    found = re.findall(r"^\s*([^\s=/]+)\s*=", "".join(sections), re.MULTILINE)
    return [name + ".exe" * (os.name == "nt") for name in found]


class WithPip:
    def __init__(self, pip: Pip, progress: Progress) -> None:
        self._pip, self._progress = pip, progress
        self._folder = ""
        self._cargo: dict[str, Cargo] = {}

    def fetch(self, parcels: Sequence[Parcel], folder: str) -> dict[str, Cargo]:
        wheels = fetch.fetch(parcels, folder, self._pip, self._progress)
        for name in set(os.listdir(folder)) - set(map(os.path.basename, wheels.values())):
            path = os.path.join(folder, name)
            shutil.rmtree(path) if os.path.isdir(path) else os.unlink(path)
        self._folder = folder
        self._cargo = {parcel.name: self._inspect(parcel, wheels[parcel.name]) for parcel in parcels}
        return self._cargo

    def _inspect(self, parcel: Parcel, path: str) -> Cargo:
        try:
            with zipfile.ZipFile(path) as wheel:
                members = [member for member in wheel.infolist() if not member.is_dir()]
                scripts = _scripts(wheel)
            requires = metadata.of_wheel(path).get("requires-dist", [])
        except (zipfile.BadZipFile, ValueError) as error:
            os.unlink(path)
            broken = JaxfixError("download-failed", f"{os.path.basename(path)} is damaged: {error}.", "Fetch it again.")
            raise FetchFailed(broken, [parcel]) from None
        size = sum(member.file_size for member in members)
        # Compiling a byte of Python takes as long as unpacking about thirty.
        effort = size + 30 * sum(member.file_size for member in members if member.filename.endswith(".py"))
        paths = tuple(_destination(member.filename, self._pip.environment.layout) for member in members)
        paths += tuple(os.path.join(self._pip.environment.layout.scripts, name) for name in scripts)
        return Cargo(paths, size, tuple(requires), effort)

    def uninstall(self, names: Sequence[str]) -> None:
        hidden = self._pip.outsiders_hidden()
        self._pip.check(["uninstall", "--yes", *names], "remove the old packages", self._progress.detail, **hidden)

    def install(self, parcels: Sequence[Parcel], replacing: bool) -> None:
        lanes = [list(parcels)] if replacing else self._lanes(parcels)
        results = process.in_parallel(lambda lane: self._install(lane, replacing), lanes)
        for lane, done in zip(lanes, results):
            # One pip can trip over another's half-written metadata; alone, the result is final.
            if done.code != 0 and (len(lanes) == 1 or (done := self._install(lane, replacing)).code != 0):
                raise failure("pip", "install the wheels", done)

    def _lanes(self, parcels: Sequence[Parcel]) -> list[list[Parcel]]:
        """Share the wheels among the cores. Wheels that write the same files must go one after another."""
        cargo = [self._cargo[parcel.name] for parcel in parcels]
        paths = [path for item in cargo for path in item.paths if not path.endswith("__init__.py")]
        if sum(item.size for item in cargo) < _WORTH_SPLITTING or len(paths) != len(set(paths)):
            return [list(parcels)]
        lanes: list[list[Parcel]] = [[] for _ in range(min(calls.cores(), 4, len(parcels)))]
        for parcel in sorted(parcels, key=lambda parcel: -self._cargo[parcel.name].effort):
            min(lanes, key=lambda lane: sum(self._cargo[other.name].effort for other in lane)).append(parcel)
        return lanes

    def _install(self, parcels: Sequence[Parcel], replacing: bool) -> process.Finished:
        # By name, not by path: a path would be recorded, and `pip freeze` would print it.
        arguments = [*self._pip.install_arguments(), "--force-reinstall" if replacing else "--ignore-installed"]
        arguments += ["--ignore-requires-python", *(parcel.pin for parcel in parcels)]
        local = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": as_url(self._folder), "PIP_NO_BINARY": ":none:"}
        return self._pip.run(
            arguments, self._progress.detail, **local, **self._pip.outsiders_hidden(), PIP_UPLOADED_PRIOR_TO=None
        )


def find_uv() -> str | None:
    return shutil.which("uv") or shutil.which("uv", path=os.path.dirname(sys.executable))


class WithUv:
    def __init__(self, pip: Pip, progress: Progress) -> None:
        uv = find_uv()
        if not uv:
            raise BadInput(
                "--installer uv needs uv, and there is none on PATH.", "Install uv, or leave the option out."
            )
        if pip.environment.user:
            raise BadInput("uv cannot install into the user site.", "Use --installer pip, or a virtual environment.")
        self._uv, self._pip, self._progress = uv, pip, progress

    def _variables(self) -> dict[str, str]:
        """pip's settings under uv's names."""
        settings = self._pip.settings
        sources = settings.sources
        proxy = sources.proxy and (sources.proxy if "://" in sources.proxy else f"http://{sources.proxy}")
        given = {
            "UV_DEFAULT_INDEX": sources.index_url and as_url(sources.index_url),
            "UV_EXTRA_INDEX_URL": " ".join(map(as_url, sources.extra_index_urls)),
            "UV_FIND_LINKS": ",".join(as_url(link).replace(",", "%2C") for link in settings.every("find-links")),
            "UV_INDEX_STRATEGY": "unsafe-best-match",  # pip's way of reading several indexes
            "UV_INSECURE_HOST": " ".join(sources.trusted_hosts),
            "UV_HTTP_TIMEOUT": (settings.one("timeout") or "").partition(".")[0],
            "UV_HTTP_RETRIES": settings.one("retries"),
            "UV_KEYRING_PROVIDER": "subprocess" if settings.one("keyring-provider") == "subprocess" else None,
            "UV_CACHE_DIR": os.path.join(self._pip.scratch(), "uv") if sources.no_cache else None,
            "UV_NO_CACHE": "0" if sources.no_cache else None,
            "SSL_CERT_DIR" if os.path.isdir(sources.cert or "") else "SSL_CERT_FILE": sources.cert,
            "SSL_CLIENT_CERT": sources.client_cert,
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), proxy),
        }
        return process.environment(
            **{name: value for name, value in given.items() if value},
            UV_CONSTRAINT=None,
            UV_OVERRIDE=None,
            UV_NO_CONFIG="1",
            PYTHONPATH=None,
        )

    def _run(self, verb: str, *arguments: str) -> process.Finished:
        settings = self._pip.settings
        command = [self._uv, "pip", verb, "--python", self._pip.environment.executable, "--color", "never", *arguments]
        command += ["--break-system-packages"] * ("break-system-packages" in settings)
        command += ["--no-index"] * (verb == "install" and ("no-index" in settings or "offline" in settings))
        return process.run(command, env=self._variables(), on_line=self._progress.detail)

    def _listing(self, parcels: Sequence[Parcel]) -> list[str]:
        path = os.path.join(self._pip.scratch(), "uv-requirements.txt")
        with open(path, "w", encoding="utf-8") as file:
            # Found by name on its page, a wheel leaves no URL in `pip freeze`.
            for parcel in parcels:
                if parcel.page:
                    file.write(f"--find-links {fetch.escaped(parcel.page)}\n")
                file.write(fetch.requirement_line(parcel, by_url=not parcel.page) + "\n")
        return ["--no-deps", "--requirement", path]

    def fetch(self, parcels: Sequence[Parcel], folder: str) -> dict[str, Cargo]:
        """uv has no download command. Installing links into a spare folder fills its cache."""
        stage = os.path.join(self._pip.scratch(), "stage")
        shutil.rmtree(stage, ignore_errors=True)
        mode = "hardlink" if os.name == "nt" else "symlink"
        done = self._run("install", "--target", stage, "--link-mode", mode, *self._listing(parcels))
        if done.code != 0:
            blamed = [parcel for parcel in parcels if parcel.version in done.out] or parcels
            raise FetchFailed(failure("uv", "fetch the wheels", done), blamed)
        layout = self._pip.environment.layout
        cargo = {}
        for dist in dists.in_folder(stage):
            files = dists.recorded(dist)
            paths = [os.path.join(layout.data if name[:4] == "bin/" else layout.platlib, name) for name in files]
            cargo[dist.name] = Cargo(
                tuple(map(os.path.normpath, paths)), sum(filter(None, files.values())), dist.requires
            )
        return cargo

    def uninstall(self, names: Sequence[str]) -> None:
        done = self._run("uninstall", *names)
        if done.code != 0:
            raise failure("uv", "remove the old packages", done)

    def install(self, parcels: Sequence[Parcel], replacing: bool) -> None:
        arguments = self._listing(parcels) + ["--compile-bytecode"] * ("compile" in self._pip.settings)
        if replacing:
            self.uninstall([parcel.name for parcel in parcels])
        done = self._run("install", "--offline", *arguments)
        if done.code != 0:  # an index may forbid caching
            done = self._run("install", *arguments)
        if done.code != 0:
            raise failure("uv", "install the wheels", done)
