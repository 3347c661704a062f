"""Read pages and parts of files, with pip's credentials, patience and retries."""

from __future__ import annotations

import base64
import collections
import contextlib
import enum
import errno
import os
import threading
import time
from functools import partial
from typing import TYPE_CHECKING, Callable, NamedTuple, TypeVar
from urllib.parse import urlsplit

from jaxfix import __version__
from jaxfix.base.text import excerpt, one_line
from jaxfix.index.credentials import Logins
from jaxfix.model.errors import BadInput, JaxfixError
from jaxfix.model.options import Sources
from jaxfix.model.progress import Progress
from jaxfix.rules.causes import Cause
from jaxfix.system import threads
from jaxfix.system.files import MAX_INPUT_BYTES, decode_requirements
from jaxfix.system.urls import local_path

if TYPE_CHECKING:
    import httpx

Result = TypeVar("Result")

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
        self._logins = Logins(sources)
        self._failures: collections.Counter[str] = collections.Counter()  # by host, since its last good answer
        self._has_warned = self._is_closed = False

    def __enter__(self) -> Web:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        if self._client:
            self._client.close()

    def get(self, url: str, accept: str = "*/*", span: str | None = None) -> Reply:
        path = local_path(url)
        if path is not None:
            return _read_file(path, url)
        headers = {"Accept": accept}
        if span:
            headers.update({"Range": f"bytes={span}", "Accept-Encoding": "identity"})
        return self._with_retries(url, headers, partial(self._read, url))

    def probe(self, url: str) -> None:
        """Raise Unreachable unless there is a page. It is not read."""
        self._with_retries(url, {"Accept": SIMPLE}, lambda response: None)

    def save(self, url: str, path: str, digest: tuple[str, str] | None = None) -> None:
        """Download a file of any size. It gets its name only once it is whole, and has this algorithm's digits."""

        def write(response: httpx.Response) -> None:
            import hashlib

            partial_path, state = f"{path}.{threading.get_ident()}.part", hashlib.new(digest[0]) if digest else None
            try:
                with open(partial_path, "wb") as file:
                    for chunk in response.iter_raw():
                        file.write(chunk)
                        if state:
                            state.update(chunk)
                if digest and state and state.hexdigest() != digest[1]:
                    raise Unreachable(url, "it does not have the hash that the index gives", Fault.UNUSABLE)
                os.replace(partial_path, path)
            finally:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(partial_path)

        self._with_retries(url, {"Accept-Encoding": "identity"}, write)

    def _with_retries(self, url: str, headers: dict[str, str], take: Callable[[httpx.Response], Result]) -> Result:
        try:
            host = _host(url)
        except ValueError as error:
            raise Unreachable(url, error, Fault.UNUSABLE) from None
        # A plan makes hundreds of requests, and must not wait out a dead host for each.
        if self._failures[host] >= _FAILURES_BEFORE_GIVING_UP:
            raise Unreachable(url, "the server keeps failing", Fault.BUSY)
        retries = 0
        while True:
            try:
                result = self._request(url, headers, take)
            except Unreachable as error:
                if error.fault not in (Fault.SILENT, Fault.BUSY):
                    raise
                if retries >= self._retries or self._failures[host] or error.pause > _LONGEST_PAUSE or self._is_closed:
                    self._failures[host] += 1
                    raise
                self._wait(error, retries)
                retries += 1
            else:
                self._failures[host] = 0
                return result

    def _wait(self, error: Unreachable, retries: int) -> None:
        """As with pip, the first retry is immediate and each later pause is twice the last."""
        pause = error.pause
        if retries and not pause:
            pause = min(_BACKOFF * 2 ** min(retries, 10), _LONGEST_PAUSE)
        if (pause or error.fault is Fault.SILENT) and not self._has_warned:
            self._has_warned = True
            threads.in_foreground(partial(self._progress.warn, f"Retrying {error}."))
        time.sleep(pause)

    def _request(self, url: str, headers: dict[str, str], take: Callable[[httpx.Response], Result]) -> Result:
        import httpx

        try:
            with self._connected().stream("GET", url, headers=headers) as response:
                if not self._wants_another_login(response):
                    _check_status(url, response)
                    return take(response)
            with self._connected().stream("GET", url, headers=headers) as response:
                _check_status(url, response)
                return take(response)
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError) as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):  # no fault of the server's
                raise
            raise Unreachable(url, error, _fault_of(error)) from None

    def _authorization(self, url: httpx.URL) -> str | None:
        login = self._logins.of(str(url))
        return login and "Basic " + base64.b64encode(":".join(login).encode()).decode()

    def _log_in(self, request: httpx.Request) -> None:
        """Each step of a redirect gets the login of its own host, but none follows a step down from HTTPS."""
        was_secure = request.extensions.get("was_secure")
        request.extensions["was_secure"] = was_secure or request.url.scheme == "https"
        authorization = self._authorization(request.url)
        if authorization and (request.url.scheme == "https" or not was_secure):
            request.headers["Authorization"] = authorization

    def _wants_another_login(self, response: httpx.Response) -> bool:
        if response.status_code != 401:
            return False
        self._logins.note_refusal(str(response.url))
        return self._authorization(response.url) not in (None, response.request.headers.get("Authorization"))

    def _read(self, url: str, response: httpx.Response) -> Reply:
        if int(response.headers.get("Content-Length", 0)) > MAX_PAGE_BYTES:
            raise _too_large(url)
        body, deadline = bytearray(), time.monotonic() + self._timeout * _TIMEOUTS_IN_A_REQUEST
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

    def _connected(self) -> httpx.Client:
        import httpx

        from jaxfix.index.connection import Router

        with self._guard:
            if self._client is None:
                self._client = httpx.Client(
                    transport=Router(self._sources),
                    headers={"User-Agent": f"jaxfix/{__version__}"},
                    trust_env=False,
                    timeout=self._timeout,
                    follow_redirects=True,
                    event_hooks={"request": [self._log_in]},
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
