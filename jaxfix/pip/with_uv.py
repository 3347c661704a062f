"""uv as the installer."""

from __future__ import annotations

import os
import shutil
from typing import Sequence

from jaxfix.environment import dists
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.options import InstallerName, PipOptions
from jaxfix.model.progress import Progress
from jaxfix.model.wheels import PinnedPackage, WheelContents, Wheelhouse
from jaxfix.pip.arguments import requirement_line, requirements_file
from jaxfix.pip.failures import FetchFailed, Operation, ToolFailed
from jaxfix.pip.programs import find_uv
from jaxfix.system import process
from jaxfix.system.scratch import Scratch
from jaxfix.system.urls import as_url, escaped


class UvInstaller:
    """An `Installer` that fills uv's cache, and then installs from it with no network."""

    def __init__(self, environment: Environment, options: PipOptions, scratch: Scratch, progress: Progress) -> None:
        self._uv = find_uv() or "uv"
        self._environment, self._options, self._scratch, self._progress = environment, options, scratch, progress

    def fetch(self, packages: Sequence[PinnedPackage], folder: str) -> Wheelhouse:
        """uv has no download command. Installing links into a spare folder fills its cache."""
        stage = self._scratch.path("stage")
        shutil.rmtree(stage, ignore_errors=True)
        mode = "hardlink" if os.name == "nt" else "symlink"
        done = self._install(packages, "--target", stage, "--link-mode", mode)
        if done.code != 0:
            blamed = [package for package in packages if package.version in done.out] or packages
            raise FetchFailed(ToolFailed(InstallerName.UV, Operation.FETCH, "the wheels", done), blamed)
        return Wheelhouse(folder, tuple(packages), {dist.name: self._contents(dist) for dist in dists.in_folder(stage)})

    def _contents(self, staged: Dist) -> WheelContents:
        layout, files = self._environment.layout, dists.recorded(staged)
        paths = []
        for name in files:
            root = layout.platlib
            if name.startswith("bin/"):
                root = layout.data
            paths.append(os.path.normpath(os.path.join(root, name)))
        return WheelContents(tuple(paths), sum(filter(None, files.values())), staged.requires)

    def uninstall(self, names: Sequence[str]) -> None:
        done = self._run("uninstall", *names)
        if done.code != 0:
            raise ToolFailed(InstallerName.UV, Operation.REMOVE, "the old packages", done)

    def install(self, packages: Sequence[PinnedPackage], wheelhouse: Wheelhouse, replacing: bool) -> None:
        flags = []
        if self._options.compile:
            flags.append("--compile-bytecode")
        if replacing:
            self.uninstall([package.name for package in packages])
        done = self._install(packages, "--offline", *flags)
        if done.code != 0:  # an index may forbid caching
            done = self._install(packages, *flags)
        if done.code != 0:
            raise ToolFailed(InstallerName.UV, Operation.INSTALL, "the wheels", done)

    def _install(self, packages: Sequence[PinnedPackage], *flags: str) -> process.Finished:
        lines = []
        for package in packages:
            if package.page:  # found by name on its page, a wheel leaves no URL in `pip freeze`
                lines.append(f"--find-links {escaped(package.page)}")
            lines.append(requirement_line(package, by_url=not package.page))
        words = [*flags, "--no-deps", "--requirement", requirements_file(lines, self._scratch)]
        if self._options.sources.no_index or self._options.sources.offline:
            words.append("--no-index")
        return self._run("install", *words)

    def _run(self, verb: str, *words: str) -> process.Finished:
        command = [self._uv, "pip", verb, "--python", self._environment.executable, "--color", "never", *words]
        if self._options.break_system_packages:
            command.append("--break-system-packages")
        settings: dict[str, str | None] = {name: value for name, value in self._settings().items() if value}
        settings.update(UV_CONSTRAINT=None, UV_OVERRIDE=None, UV_NO_CONFIG="1", PYTHONPATH=None)
        return process.run(command, env=process.environment(**settings), on_line=self._progress.detail)

    def _settings(self) -> dict[str, str | None]:
        """pip's settings under uv's names. An empty one leaves the user's own variable as it is."""
        options, sources = self._options, self._options.sources
        settings = {
            "UV_EXTRA_INDEX_URL": " ".join(map(as_url, sources.extra_index_urls)),
            "UV_FIND_LINKS": ",".join(as_url(link).replace(",", "%2C") for link in sources.find_links),
            "UV_INDEX_STRATEGY": "unsafe-best-match",  # pip's way of reading several indexes
            "UV_INSECURE_HOST": " ".join(sources.trusted_hosts),
            "UV_HTTP_TIMEOUT": (options.timeout or "").partition(".")[0],
            "UV_HTTP_RETRIES": options.retries,
            "SSL_CLIENT_CERT": sources.client_cert,
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), sources.proxy_url),
        }
        if sources.index_url:
            settings["UV_DEFAULT_INDEX"] = as_url(sources.index_url)
        if options.keyring_provider == "subprocess":
            settings["UV_KEYRING_PROVIDER"] = "subprocess"
        if sources.no_cache:  # the install reads what the fetch has cached
            settings.update(UV_CACHE_DIR=self._scratch.path("uv"), UV_NO_CACHE="0")
        if os.path.isdir(sources.cert or ""):
            settings["SSL_CERT_DIR"] = sources.cert
        else:
            settings["SSL_CERT_FILE"] = sources.cert
        return settings
