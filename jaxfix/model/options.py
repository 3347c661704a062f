"""Options, with their types. `request` makes these from what was typed and configured."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from jaxfix.base.enums import StrEnum
from jaxfix.model.routes import Routes


class Sources(NamedTuple):
    """Where packages come from, and how to reach those places."""

    index_url: str | None = None  # None: pip's default
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    named_links: tuple[str, ...] = ()  # those of the request itself, and not of pip's settings, which must be there
    legacy_index: str | None = None  # as given: a URL, a path or "none"; None is JAX's own page
    no_index: bool = False
    offline: bool = False
    trusted_hosts: tuple[str, ...] = ()
    proxy: str | None = None
    cert: str | None = None  # the bundle or folder of authorities, from --cert or from the variables that pip reads
    client_cert: str | None = None
    no_cache: bool = False
    refresh: frozenset[str] = frozenset()  # the projects whose cached list is not to be trusted, or :all:
    no_proxy_env: bool = False
    keyring_provider: str | None = None
    timeout: float | None = None  # None: pip's default
    retries: int | None = None
    routes: Routes = Routes()

    @property
    def addresses(self) -> list[str]:
        """The indexes and the -f places."""
        return list(filter(None, (self.index_url, *self.extra_index_urls, *self.find_links)))

    @property
    def ignores_proxy_variables(self) -> bool:
        """As with pip, --proxy overrides them, and an empty one means no proxy."""
        return self.no_proxy_env or self.proxy is not None

    @property
    def proxy_url(self) -> str | None:
        """pip takes a proxy without a scheme, and others do not."""
        if self.proxy and "://" not in self.proxy:
            return f"http://{self.proxy}"
        return self.proxy


class PipOptions(NamedTuple):
    """pip's options as they stand for this command: those that jaxfix acts on, and those it only hands on."""

    sources: Sources = Sources()
    isolated: bool = False
    verbosity: int = 0
    timeout: str | None = None
    retries: str | None = None
    uploaded_prior_to: str | None = None  # in UTC, as in 2025-01-01T00:00:00+00:00
    ignore_installed: bool = False
    compile: bool = False
    no_compile: bool = False
    warn_conflicts: bool = True
    break_system_packages: bool = False
    require_virtualenv: bool = False
    has_src: bool = False  # --src was given
    has_files: bool = False  # -r or --group was given, though they may list nothing
    configuration: Mapping[str, str] = {}  # PIP_* variables that stand in for pip's files, where those would mislead
    variables: Mapping[str, str] = {}  # the PIP_* settings for every pip that jaxfix runs
    build_flags: tuple[str, ...] = ()  # for a pip that builds packages outside the stack
    resolve_flags: tuple[str, ...] = ()  # for the pip that is handed a request without JAX


class InstallerName(StrEnum):
    """The programs that can unpack wheels."""

    PIP = "pip"
    UV = "uv"


class InstallOptions(NamedTuple):
    """How `install` carries out a plan and judges the result."""

    verify: bool = True
    require_gpu: bool = False
    keep: bool = False
    program: tuple[str, ...] = ()  # the words of --prove
    variables: Mapping[str, str] = {}  # which it sets before them
    seconds: float = 120  # for which it may run
