"""Read pages and parts of files, with pip's credentials, patience and retries."""

from __future__ import annotations

import collections
import contextlib
import enum
import os
import threading
import time
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urlsplit

from jaxfix import __version__
from jaxfix.base.text import excerpt, one_line
from jaxfix.model.errors import BadInput, JaxfixError
from jaxfix.model.options import Sources
from jaxfix.model.progress import Progress
from jaxfix.rules.causes import Cause
from jaxfix.system.files import MAX_INPUT_BYTES, decode_requirements
from jaxfix.system.urls import local_path

if TYPE_CHECKING:
    import httpx

MAX_PAGE_BYTES = 32 * 2**20
SIMPLE = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"

_PIP_TIMEOUT, _PIP_RETRIES, _BACKOFF = 15.0, 5, 0.25
_LONGEST_PAUSE = 120
_TIMEOUTS_IN_A_REQUEST = 20  # a page that trickles in must still end
_FAILURES_BEFORE_GIVING_UP = 6
_BUSY_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 520, 527})
_ABSENT_STATUSES = frozenset({404, 410})


class Fault(enum.Enum):
    """Why something could not be read, and so whether it is worth asking again."""

    SILENT = enum.auto()  # no connection, or no answer in time
    BUSY = enum.auto()  # an error on the server's side, or an answer that broke off
    REFUSED = enum.auto()  # a login, a certificate or a setting is wrong, or access is denied
    ABSENT = enum.auto()
    UNUSABLE = enum.auto()  # it arrived, and is not what it should be


class Unreachable(Exception):
    """A page or a file could not be read. It prints as the URL, without any login, and the problem."""

    def __init__(self, url: str, problem: object, fault: Fault, status: int | None = None, pause: float = 0) -> None:
        super().__init__(f"{excerpt(url, 400)}: {one_line(str(problem))[:200] or type(problem).__name__}")
        self.fault = fault
        self.status = status
        self.pause = pause  # how long the server asked to be left alone

    @property
    def is_lasting(self) -> bool:
        """Whether it tells what the index holds, and not how it happens to be doing."""
        return self.fault in (Fault.ABSENT, Fault.UNUSABLE)


class Reply(NamedTuple):
    """A whole page, or a range of a file."""

    body: bytes
    url: str  # after redirects
    total: int | None = None  # the whole file's size, where only a range of it came
    is_measured: bool = True  # the server said where it ends, so it cannot have been cut off unnoticed


class Web:
    """An HTTP client that reaches an index the way pip is set to. It reads file: URLs too."""

    def __init__(self, sources: Sources, progress: Progress) -> None:
        self._sources, self._progress = sources, progress
        self._timeout = sources.timeout or _PIP_TIMEOUT
        self._retries = _PIP_RETRIES if sources.retries is None else sources.retries
        self._client: httpx.Client | None = None
        self._guard = threading.Lock()
        self._logins: dict[str, tuple[str, str]] = {}
        self._failures: collections.Counter[str] = collections.Counter()  # by host, since its last good answer
        self._has_warned = False

    def __enter__(self) -> Web:
        return self

    def __exit__(self, *_: object) -> None:
        if self._client:
            self._client.close()

    def get(self, url: str, accept: str = "*/*", span: str | None = None) -> Reply:
        try:
            path, host = local_path(url), _host(url)
        except ValueError as error:
            raise Unreachable(url, error, Fault.UNUSABLE) from None
        if path is not None:
            return _read_file(path, url)
        headers = {"Accept": accept, "User-Agent": f"jaxfix/{__version__}"}
        if span:
            headers.update({"Range": f"bytes={span}", "Accept-Encoding": "identity"})
        # A crawl makes hundreds of requests, and must not wait out a dead host for each.
        if self._failures[host] >= _FAILURES_BEFORE_GIVING_UP:
            raise Unreachable(url, "the server keeps failing", Fault.BUSY)
        retries = 0
        while True:
            try:
                reply = self._request(url, headers)
            except Unreachable as error:
                if error.fault not in (Fault.SILENT, Fault.BUSY):
                    raise
                if retries >= self._retries or self._failures[host] or error.pause > _LONGEST_PAUSE:
                    self._failures[host] += 1
                    raise
                self._wait(error, retries)
                retries += 1
            else:
                self._failures[host] = 0
                return reply

    def _wait(self, error: Unreachable, retries: int) -> None:
        """As with pip, the first retry is immediate and each later pause is twice the last."""
        pause = error.pause
        if retries and not pause:
            pause = min(_BACKOFF * 2 ** min(retries, 10), _LONGEST_PAUSE)
        if (pause or error.fault is Fault.SILENT) and not self._has_warned:
            self._has_warned = True
            self._progress.warn(f"Retrying {error}.")
        time.sleep(pause)

    def _request(self, url: str, headers: dict[str, str]) -> Reply:
        import httpx

        deadline = time.monotonic() + self._timeout * _TIMEOUTS_IN_A_REQUEST
        try:
            with self._connected().stream("GET", url, headers=headers, auth=self._login(url)) as response:
                _check_status(url, response)
                body = bytearray()
                for chunk in response.iter_bytes():
                    body += chunk
                    if time.monotonic() > deadline:
                        raise Unreachable(url, "too slow", Fault.REFUSED)
                    if len(body) > MAX_PAGE_BYTES:
                        raise _too_large(url)
                is_measured = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
                reply = Reply(bytes(body), str(response.url), is_measured=is_measured)
                if response.status_code == 206:
                    return reply._replace(total=int(response.headers.get("Content-Range", "").rpartition("/")[2]))
                return reply
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError) as error:
            raise Unreachable(url, error, _fault_of(error)) from None

    def _login(self, url: str) -> tuple[str, str] | None:
        """As with pip, a login given for one URL serves its whole host, and netrc comes second."""
        parts, host = urlsplit(url), _host(url)
        if parts.username is not None:
            self._logins[host] = unquote(parts.username), unquote(parts.password or "")
        if host not in self._logins:
            import netrc

            with contextlib.suppress(OSError, netrc.NetrcParseError):
                entry = netrc.netrc(os.environ.get("NETRC")).authenticators(parts.hostname or "")
                if entry:
                    self._logins[host] = entry[0], entry[2] or ""
        return self._logins.get(host)

    def _connected(self) -> httpx.Client:
        import httpx

        from jaxfix.index.connection import Router

        with self._guard:
            if self._client is None:
                self._client = httpx.Client(
                    transport=Router(self._sources), trust_env=False, timeout=self._timeout, follow_redirects=True
                )
            return self._client


def fetch_requirements(url: str, sources: Sources, progress: Progress) -> str:
    """The text of a requirements file that was named by URL."""
    if sources.offline:
        raise BadInput(f"--offline rules out reading {url}.", "Save the file and name the copy.")
    try:
        with Web(sources, progress) as web:
            body = web.get(url).body
    except Unreachable as error:
        raise JaxfixError(
            Cause.DOWNLOAD_FAILED, f"Cannot read the requirements at {error}.", "Check the URL."
        ) from None
    if len(body) > MAX_INPUT_BYTES:
        raise BadInput(f"{url} is larger than the limit of {MAX_INPUT_BYTES // 2**20} MiB.", "Check the URL.")
    return decode_requirements(body)


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def _check_status(url: str, response: httpx.Response) -> None:
    status = response.status_code
    if status in _BUSY_STATUSES:
        raise Unreachable(url, f"HTTP {status}", Fault.BUSY, status, _pause_asked_for(response))
    if status in _ABSENT_STATUSES:
        raise Unreachable(url, f"HTTP {status}", Fault.ABSENT, status)
    if status >= 400:
        raise Unreachable(url, f"HTTP {status}", Fault.REFUSED, status)
    if int(response.headers.get("Content-Length", 0)) > MAX_PAGE_BYTES:
        raise _too_large(url)


def _pause_asked_for(response: httpx.Response) -> float:
    """Retry-After holds seconds or a date."""
    from email import utils

    text = response.headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    date = utils.parsedate_tz(text)
    with contextlib.suppress(OverflowError, ValueError):
        if date:
            return max(0, utils.mktime_tz(date) - time.time())
    return 0


def _fault_of(error: Exception) -> Fault:
    import httpx

    if isinstance(error, httpx.ConnectError) and "CERTIFICATE_VERIFY_FAILED" in str(error):
        return Fault.REFUSED
    if isinstance(error, (httpx.ConnectError, httpx.TimeoutException)):
        return Fault.SILENT
    if isinstance(error, (httpx.NetworkError, httpx.RemoteProtocolError, httpx.DecodingError, httpx.ProxyError)):
        return Fault.BUSY
    return Fault.REFUSED


def _too_large(url: str) -> Unreachable:
    return Unreachable(url, f"larger than the limit of {MAX_PAGE_BYTES // 2**20} MiB", Fault.UNUSABLE)


def _read_file(path: str, url: str) -> Reply:
    if os.path.isdir(path):
        path = os.path.join(path, "index.html")
    try:
        with open(path, "rb") as file:
            body = file.read(MAX_PAGE_BYTES + 1)
    except FileNotFoundError as error:
        raise Unreachable(url, error, Fault.ABSENT) from None
    except (OSError, ValueError) as error:
        raise Unreachable(url, error, Fault.REFUSED) from None
    if len(body) > MAX_PAGE_BYTES:
        raise _too_large(url)
    return Reply(body, url)
