"""Find the login for a URL in pip's order: its own, its index's, netrc's, and after a refusal, a keyring's."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
from typing import NamedTuple, Tuple
from urllib.parse import unquote, urlsplit

from jaxfix.model.options import Sources
from jaxfix.system import process
from jaxfix.system.files import which
from jaxfix.system.threads import Memo

Login = Tuple[str, str]


class _Address(NamedTuple):
    """A URL taken apart at its login."""

    bare: str  # without the login
    host: str  # with the port
    hostname: str
    user: str | None
    password: str | None

    @classmethod
    def of(cls, url: str) -> _Address:
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        user, password = (text and unquote(text) for text in (parts.username, parts.password))
        return cls(parts._replace(netloc=host).geturl(), host, parts.hostname or "", user, password)


class Logins:
    """The logins of one command. As with pip, one that was given for a URL serves the rest of its host too."""

    def __init__(self, sources: Sources) -> None:
        self._provider = sources.keyring_provider or "auto"
        self._indexes = []
        with_logins = (source.url for source in sources.routes.sources if "@" in source.url)
        for url in filter(None, (sources.index_url, *sources.extra_index_urls, *with_logins)):
            with contextlib.suppress(ValueError):  # reading that index reports it
                self._indexes.append(_Address.of(url.rstrip("/") + "/"))
        self._seen: dict[str, Login] = {}  # by host
        self._have_refused: set[str] = set()
        self._in_netrc, self._in_keyring = Memo(_from_netrc), Memo(self._from_keyring)

    def of(self, url: str) -> Login | None:
        address = _Address.of(url)
        index = self._index_of(address)
        user = address.user
        for each in filter(None, (address, index)):
            if each.user is not None and each.password is not None:
                self._seen[each.host] = each.user, each.password
                return each.user, each.password
            user = each.user or user
        login = None
        if address.host in self._have_refused:
            login = (index and self._in_keyring((index.bare, user))) or self._in_keyring((address.host, user))
        login = login or self._in_netrc(address.hostname)
        if login:
            return login
        if user:  # a token, or a name whose password is in a keyring
            self._seen[address.host] = user, ""
            return user, ""
        return self._seen.get(address.host)

    def note_refusal(self, url: str) -> None:
        """A keyring may be slow or locked, so it is asked only once the server has said that it wants a login."""
        self._have_refused.add(_Address.of(url).host)

    def _index_of(self, address: _Address) -> _Address | None:
        """One host may have several indexes, each with its own login."""
        near = [index for index in self._indexes if index.host == address.host]
        return max(near, key=lambda index: _steps_shared(index.bare, address.bare), default=None)

    def _from_keyring(self, account: tuple[str, str | None]) -> Login | None:
        if self._provider in ("auto", "import"):
            with contextlib.suppress(ImportError):
                return _by_import(*account)
        if self._provider in ("auto", "subprocess"):
            return _by_command(*account)
        return None


def _steps_shared(first: str, second: str) -> int:
    steps = zip(first.split("/"), second.split("/"))
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], steps)))


def _from_netrc(host: str) -> Login | None:
    import netrc

    # Given no path, the module refuses a file that others may read, and pip does not.
    named = os.environ.get("NETRC")
    paths = map(os.path.expanduser, ("~/.netrc", "~/_netrc") if named is None else (named,))
    for path in filter(os.path.exists, paths):
        with contextlib.suppress(OSError, ValueError, netrc.NetrcParseError):
            entry = netrc.netrc(path).authenticators(host)
            if entry and any(entry):
                return entry[0] or entry[1] or "", entry[2] or ""
        break
    return None


def _by_import(service: str, user: str | None) -> Login | None:
    import importlib

    try:
        found = importlib.import_module("keyring").get_credential(service, user)
    except ImportError:
        raise
    except Exception:  # its backends raise what they like
        return None
    if found is None:
        return None
    return found.username, found.password


def _by_command(service: str, user: str | None) -> Login | None:
    program = which("keyring")
    if not program or (user or "").startswith("-"):
        return None
    account, env = ["get", service, *filter(None, [user])], process.environment(PYTHONIOENCODING="utf-8")
    done = process.run([program, "--mode=creds", "--output=json", *account], timeout=60, env=env)
    with contextlib.suppress(ValueError, KeyError, TypeError):
        found = json.loads(done.out)
        return str(found["username"]), str(found["password"])
    if user and done.code == 2:  # before 25.2.1 it lacks those options, and can only find a known user's password
        done = process.run([program, *account], timeout=60, env=env)
        if done.code == 0 and done.out.strip():
            return user, done.out.rstrip("\r\n")
    return None
