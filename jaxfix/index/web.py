"""Read pages and parts of files, with pip's credentials, proxy and certificates."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urlsplit

from jaxfix import __version__
from jaxfix.base.text import one_line, redact
from jaxfix.model.errors import BadInput, JaxfixError
from jaxfix.model.options import Sources
from jaxfix.rules.causes import Cause
from jaxfix.system.files import MAX_INPUT_BYTES, decode
from jaxfix.system.urls import local_path

if TYPE_CHECKING:
    import httpx

MAX_PAGE_BYTES = 32 * 2**20
SIMPLE = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"


class Unreachable(Exception):
    """A page or a file could not be read. It prints as the URL, without any login, and the problem."""

    def __init__(self, url: str, problem: object, status: int | None = None) -> None:
        super().__init__(f"{redact(url)}: {one_line(str(problem))[:200] or type(problem).__name__}")
        self.status = status


class Reply(NamedTuple):
    """A whole page, or a range of a file."""

    body: bytes
    url: str  # after redirects
    total: int | None = None  # the whole file's size, where only a range of it came


class Web:
    """An HTTP client that reaches an index the way pip is set to. It reads file: URLs too."""

    def __init__(self, sources: Sources, patience: float, budget: float) -> None:
        """`patience` bounds each wait for the server, and `budget` all requests together, in seconds."""
        self._sources = sources
        self._patience = patience
        self._deadline = time.monotonic() + budget
        self._clients: dict[bool, httpx.Client] = {}
        self._guard = threading.Lock()
        self._logins: dict[str, tuple[str, str]] = {}

    def __enter__(self) -> Web:
        return self

    def __exit__(self, *_: object) -> None:
        for client in self._clients.values():
            client.close()

    def get(self, url: str, accept: str = "*/*", span: str | None = None) -> Reply:
        path = local_path(url)
        if path is not None:
            return _read_file(path, url)
        import httpx

        headers = {"Accept": accept, "User-Agent": f"jaxfix/{__version__}"}
        if span:
            headers.update({"Range": f"bytes={span}", "Accept-Encoding": "identity"})
        try:
            self._check_time(url)
            with self._client(url).stream("GET", url, headers=headers, auth=self._login(url)) as response:
                if response.status_code >= 400:
                    raise Unreachable(url, f"HTTP {response.status_code}", response.status_code)
                if int(response.headers.get("Content-Length", 0)) > MAX_PAGE_BYTES:
                    raise _too_large(url)
                body = bytearray()
                for chunk in response.iter_bytes():
                    body += chunk
                    self._check_time(url)
                    if len(body) > MAX_PAGE_BYTES:
                        raise _too_large(url)
                reply = Reply(bytes(body), str(response.url))
                if response.status_code == 206:
                    return reply._replace(total=int(response.headers.get("Content-Range", "").rpartition("/")[2]))
                return reply
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError) as error:
            raise Unreachable(url, error) from None

    def _check_time(self, url: str) -> None:
        if time.monotonic() > self._deadline:
            raise Unreachable(url, "too slow")

    def _login(self, url: str) -> tuple[str, str] | None:
        """As with pip, a login given for one URL serves its whole host, and netrc comes second."""
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        if parts.username is not None:
            self._logins[host] = unquote(parts.username), unquote(parts.password or "")
        if host not in self._logins:
            import netrc

            with contextlib.suppress(OSError, netrc.NetrcParseError):
                entry = netrc.netrc(os.environ.get("NETRC")).authenticators(parts.hostname or "")
                if entry:
                    self._logins[host] = entry[0], entry[2] or ""
        return self._logins.get(host)

    def _client(self, url: str) -> httpx.Client:
        parts = urlsplit(url)
        trusted = bool({parts.hostname, parts.netloc.rpartition("@")[2]} & set(self._sources.trusted_hosts))
        with self._guard:
            if trusted not in self._clients:
                self._clients[trusted] = self._connect(trusted)
            return self._clients[trusted]

    def _connect(self, trusted: bool) -> httpx.Client:
        import ssl

        import certifi
        import httpx

        sources = self._sources
        bundle = sources.cert or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        context = ssl.create_default_context()
        if bundle and os.path.isdir(bundle):
            context.load_verify_locations(capath=bundle)
        else:
            context.load_verify_locations(bundle or certifi.where())
        if trusted:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        if sources.client_cert:
            context.load_cert_chain(sources.client_cert)
        transport = None
        if sources.proxy_url:
            transport = httpx.HTTPTransport(verify=context, proxy=httpx.Proxy(sources.proxy_url))
        return httpx.Client(verify=context, transport=transport, timeout=self._patience, follow_redirects=True)


def fetch_requirements(url: str, sources: Sources) -> str:
    """The text of a requirements file that was named by URL."""
    if sources.offline:
        raise BadInput(f"--offline rules out reading {redact(url)}.", "Save the file and name the copy.")
    try:
        with Web(sources, patience=30, budget=120) as web:
            body = web.get(url).body
    except Unreachable as error:
        raise JaxfixError(
            Cause.DOWNLOAD_FAILED, f"Cannot read the requirements at {error}.", "Check the URL."
        ) from None
    if len(body) > MAX_INPUT_BYTES:
        raise BadInput(f"{redact(url)} is larger than the limit of {MAX_INPUT_BYTES // 2**20} MiB.", "Check the URL.")
    return decode(body)


def _too_large(url: str) -> Unreachable:
    return Unreachable(url, f"larger than the limit of {MAX_PAGE_BYTES // 2**20} MiB")


def _read_file(path: str, url: str) -> Reply:
    if os.path.isdir(path):
        path = os.path.join(path, "index.html")
    try:
        with open(path, "rb") as file:
            body = file.read(MAX_PAGE_BYTES + 1)
    except FileNotFoundError as error:
        raise Unreachable(url, error, status=404) from None
    except (OSError, ValueError) as error:
        raise Unreachable(url, error) from None
    if len(body) > MAX_PAGE_BYTES:
        raise _too_large(url)
    return Reply(body, url)
