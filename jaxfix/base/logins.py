"""Find the login in a URL, however it is formed, so that it can be mended, left out or hidden.

People paste passwords into URLs as they are, with any of / ? # @ in them. No parser then agrees on where the host
begins, and each prints a different piece of the password in its error. So the secrets that a command is given are
remembered, and are hidden wherever they turn up.
"""

from __future__ import annotations

import enum
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

MASK = "****"
_SHORTEST_PIECE, _SHORTEST_TOKEN = 8, 20  # anything shorter is hidden only in a URL: it may be a word of the output
_VARIABLE = r"\$\{[A-Z0-9_]+\}"
_PORT = rf"(?::\d*|:{_VARIABLE})?"
_HOST_AND_PORT = rf"(?:\[[:.%\w]+\]|[^\s:@\[\]]*){_PORT}"
_SURELY_A_HOST = rf"(?:(?:[\w-]+\.)+[A-Za-z]{{2,}}|(?:\d+\.){{3}}\d+|localhost|\[[0-9A-Fa-f:]+\]|{_VARIABLE}){_PORT}"
_GUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_FILE_ENDINGS = (".whl", ".gz", ".zip", ".txt", ".html")
_SECRET_PARAMETER = r"(?i)token|secret|passw|credential|signature|key$|(?:^|[-_])(?:sig|auth|jwt|code|pwd|pass)$"
_PLAIN_PARAMETERS = ("sha", "ref", "path", "file", "filename", "id")  # their values can be as long as a token
_PROXY_IN_TEXT = r"(?<=proxy[= ])('?)([^\s/:=]{1,256}:(?!//)\S*)"

_secrets: set[str] = set()
_awkward_logins: set[str] = set()  # those that text gives no sure way to find


class Form(enum.Enum):
    """How a URL holds its login, if it has one."""

    SOUND = enum.auto()
    MALFORMED = enum.auto()  # no program can use it as it stands
    AMBIGUOUS = enum.auto()  # https://name:12/word@example.org has a port and a path, or else a password


class Parts(NamedTuple):
    """A URL cut at its login."""

    start: str  # up to and with the ://
    login: str | None
    rest: str  # from the host on
    form: Form = Form.SOUND


def split(url: str) -> Parts:
    scheme, slashes, body = url.partition("://")
    start = scheme + slashes
    if "@" not in body or scheme.endswith("file"):
        return Parts(start, None, body)
    authority = re.split(r"[/?#]", body, maxsplit=1)[0]
    host = authority.rpartition("@")[2]
    is_ssh_path = scheme.endswith("ssh") and "@" in authority  # git@host:group/project
    end, form = -1, Form.SOUND
    if not re.fullmatch(_HOST_AND_PORT, host) and not is_ssh_path:
        end, form = _sign_before_a_host(body, len(authority), any_name=False), Form.MALFORMED
        if end < 0:
            end = body.find("@", len(authority))
    elif _may_be_a_user(host) and not is_ssh_path:
        # In a repository's URL, what follows an @ is usually a revision.
        any_name = ":" in authority and "+" not in scheme and "." not in host
        end, form = _sign_before_a_host(body, len(authority), any_name), Form.AMBIGUOUS
    if end < 0:
        end, form = authority.rfind("@"), Form.SOUND
    if end < 0:
        return Parts(start, None, body)
    return Parts(start, body[:end], body[end + 1 :], form)


def _may_be_a_user(host: str) -> bool:
    """first.last:12 reads as a host with its port, or as a user with the start of a password."""
    return not re.fullmatch(_SURELY_A_HOST, host) or bool(re.fullmatch(r"(?:[\w-]+\.)+[A-Za-z]+:\d*", host))


def _sign_before_a_host(body: str, start: int, any_name: bool) -> int:
    """The first @ after `start` that a host follows, or -1. With `any_name`, a bare word before a path will do too."""
    fallback = -1
    for match in re.compile(r"@([^@/?#\s]{1,255})(/|$)").finditer(body, start):
        if not match[2] and match[1].endswith(_FILE_ENDINGS):
            continue
        if re.fullmatch(rf"{_SURELY_A_HOST}|[\w.-]+:\d+", match[1]):
            return match.start()
        if any_name and match[2]:
            fallback = match.start()
    return fallback


def _is_secret(parts: Parts) -> bool:
    """The git of git+ssh://git@host is the name of an account that everybody shares."""
    if parts.login is None:
        return False
    return ":" in parts.login or not parts.start.endswith("ssh://")


def mended(url: str) -> str:
    """The URL with its login percent-encoded, if it cannot be read otherwise."""
    parts = split(url)
    if parts.login is None or not (parts.form is Form.MALFORMED or re.search(r"[\[\]\s]", parts.login)):
        return url
    user, colon, password = parts.login.partition(":")
    return f"{parts.start}{_encoded(user)}{colon}{_encoded(password)}@{parts.rest}"


def _encoded(text: str) -> str:
    return quote(text, safe="%${}", errors="surrogateescape")


def removed(url: str) -> str:
    """The URL as it may be written to a file. A variable such as ${TOKEN} is no secret, and stays."""
    parts = split(url)
    if _is_secret(parts) and not re.fullmatch(f"(?:[^:]*:)?{_VARIABLE}|{_VARIABLE}:", parts.login or ""):
        url = parts.start + parts.rest
    if not parts.start.endswith("://"):
        return url
    return re.sub(r"\?[^\s#]*", lambda query: _without_secret_parameters(query[0]), url, count=1)


def bare(url: str) -> str:
    """An index's URL in the form by which two are compared: with no login, and no slash at its end."""
    return removed(url).rstrip("/")


def _without_secret_parameters(query: str) -> str:
    kept = [item for item in query[1:].split("&") if not _is_secret_parameter(item)]
    if not kept:
        return ""
    return "?" + "&".join(kept)


def _is_secret_parameter(item: str) -> bool:
    name, _, value = item.partition("=")
    may_be_a_token = _may_be_a_token(value) and name not in _PLAIN_PARAMETERS
    return (may_be_a_token or bool(re.search(_SECRET_PARAMETER, name))) and not re.fullmatch(_VARIABLE, value)


def remember(url: str) -> None:
    """Hide this URL's login from now on, in any text."""
    parts = split(url)
    if not parts.login or not _is_secret(parts):
        return
    user, _, password = parts.login.partition(":")
    forms = [form for secret in (user, password) for form in (secret, unquote(secret), _encoded(secret))]
    _secrets.update(filter(_may_be_a_token, forms))
    if re.search(r"[/?#\[\]\s]", parts.login) or re.search("[@:]", password):
        _awkward_logins.add(parts.login)
        pieces = [piece for piece in re.findall(r"[\w-]+", password or user) if len(piece) >= _SHORTEST_PIECE]
        _secrets.update(pieces, map(str.lower, pieces))  # one that is taken for a host is printed in lower case


def remember_index(url: str) -> None:
    _secrets.update(tokens_in_path(url))


def tokens_in_path(url: str) -> list[str]:
    """Some private indexes have one there. A folder named by a GUID, as at Azure, is no secret."""
    parts = split(url)
    if not parts.start.startswith("http"):
        return []
    folders = parts.rest.partition("?")[0].split("/")[1:]
    return [run for folder in folders if not re.fullmatch(_GUID, folder) for run in random_runs(folder)]


def random_runs(text: str) -> list[str]:
    """The stretches of letters and digits that look like no word, name or number."""
    runs = re.findall(r"[A-Za-z0-9]{10,}", text)
    return [run for run in runs if not run.isdigit() and len(re.findall(r"[A-Z0-9]", run)) >= 4]


def _may_be_a_token(text: str) -> bool:
    """A password such as "tensorflow" or "myproject2" must not blank out the name of a package or a folder."""
    return len(text) >= _SHORTEST_TOKEN and not re.fullmatch(r"[a-z._-]+", text)


def hidden(text: str) -> str:
    """Text without the login or the query of any URL in it, since either can hold a token, or any remembered secret."""
    for login in _awkward_logins:
        text = text.replace(f"{login}@", f"{MASK}@")
    if "@" in text:
        text = re.sub(_PROXY_IN_TEXT, lambda match: match[1] + _masked(f"://{match[2]}")[len("://") :], text)
    if "://" in text:
        text = re.sub(r"\S+", lambda word: masked(word[0]), text)
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def masked(word: str) -> str:
    """The same for one word, which may hold several URLs, and with no regard to what is remembered."""
    if "://" not in word:
        return word
    starts = [match.start() for match in re.finditer(r"(?<=[,;='\"(|])[A-Za-z][\w+.-]{0,30}://", word)]
    pieces = (word[start:end] for start, end in zip([0, *starts], [*starts, len(word)]))
    before, slashes, after = "".join(map(_masked, pieces)).partition("://")
    return before + slashes + re.sub(r"\?[^#'\")]+", f"?{MASK}", after)


def _masked(url: str) -> str:
    parts = split(url)
    if not _is_secret(parts):
        return url
    return f"{parts.start}{MASK}@{parts.rest}"
