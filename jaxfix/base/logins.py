"""Find the login in a URL, however it is formed, so that it can be mended, left out or hidden.

People paste passwords into URLs as they are, with any of / ? # @ in them. No parser then agrees on where the host
begins, and each prints a different piece of the password in its error. So the secrets that a command is given are
remembered, and are hidden wherever they turn up.
"""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

MASK = "****"
_SHORTEST_SECRET, _SHORTEST_TOKEN = 8, 16  # anything shorter is hidden only in a URL: it may be a word of the output
_SURELY_A_HOST = r"(?:(?:[\w-]+\.)+[A-Za-z]{2,}|[\d.]{7,15}|localhost|\[[0-9A-Fa-f:]+\])(?::\d+)?|[\w.-]+:\d+"
_VARIABLE = r"\$\{[A-Z0-9_]+\}"
_HOST_AND_PORT = rf"(?:\[[:.%\w]+\]|[^\s:@\[\]]*)(?::\d*|:{_VARIABLE})?"
_SECRET_PARAMETER = r"(?i)token|key|secret|sig|pass|auth|credential"
_PROXY_IN_TEXT = r"(?<=proxy[= ])('?)([^\s/:]+:(?!//)\S*)"

_secrets: set[str] = set()
_awkward_logins: set[str] = set()  # those that text gives no sure way to find


class Parts(NamedTuple):
    """A URL cut at its login."""

    start: str  # up to and with the ://
    login: str | None
    rest: str  # from the host on
    is_malformed: bool = False  # no program can use it as it stands


def split(url: str) -> Parts:
    scheme, slashes, body = url.partition("://")
    start = scheme + slashes
    if "@" not in body or scheme.endswith("file"):
        return Parts(start, None, body)
    authority = _up_to_a_path(body)
    host = authority.rpartition("@")[2]
    # git@host:group/project is how ssh writes a path.
    is_malformed = not re.fullmatch(_HOST_AND_PORT, host) and not (scheme.endswith("ssh") and "@" in authority)
    # An @ further on is usually part of the path, or a revision in a repository.
    may_go_on = is_malformed or not re.fullmatch(_SURELY_A_HOST, host) or (":" in authority and "+" not in scheme)
    end = -1
    if may_go_on:
        end = _last_sign_before_a_host(body, len(authority))
    if end < 0 and is_malformed:
        end = body.find("@", len(authority))
    if end < 0:
        end, is_malformed = authority.rfind("@"), False
    if end < 0:
        return Parts(start, None, body)
    return Parts(start, body[:end], body[end + 1 :], is_malformed)


def _up_to_a_path(text: str) -> str:
    return re.split(r"[/?#]", text, maxsplit=1)[0]


def _last_sign_before_a_host(body: str, start: int) -> int:
    found = -1
    for match in re.finditer(r"@([^@/?#\s]{1,255})(?=/|$)", body[start:]):
        is_a_file = match.end() == len(body) - start and match[1].endswith((".whl", ".gz", ".zip", ".txt", ".html"))
        if re.fullmatch(_SURELY_A_HOST, match[1]) and not is_a_file:
            found = start + match.start()
    return found


def _is_secret(parts: Parts) -> bool:
    """The git of git+ssh://git@host is the name of an account that everybody shares."""
    if parts.login is None:
        return False
    return ":" in parts.login or not parts.start.endswith("ssh://")


def mended(url: str) -> str:
    """The URL with its login percent-encoded, if it cannot be read otherwise."""
    parts = split(url)
    if parts.login is None or not (parts.is_malformed or re.search(r"[\[\]\s]", parts.login)):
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


def _without_secret_parameters(query: str) -> str:
    kept = [item for item in query[1:].split("&") if not _is_secret_parameter(item)]
    if not kept:
        return ""
    return "?" + "&".join(kept)


def _is_secret_parameter(item: str) -> bool:
    name, _, value = item.partition("=")
    return bool(re.search(_SECRET_PARAMETER, name)) and not re.fullmatch(_VARIABLE, value)


def remember(url: str) -> None:
    """Hide this URL's login from now on, in any text."""
    parts = split(url)
    if not parts.login or not _is_secret(parts):
        return
    if re.search(r"[/?#\s]", parts.login):
        _awkward_logins.add(parts.login)
    user, _, password = parts.login.partition(":")
    for secret, shortest in ((password, _SHORTEST_SECRET), (user, _SHORTEST_TOKEN)):
        for form in (secret, unquote(secret), _encoded(secret), *re.findall(r"[\w-]+", secret)):
            if len(form) >= shortest and not _may_be_a_word(form):
                _secrets.update((form, form.lower()))  # a piece that is taken for a host is printed in lower case


def _may_be_a_word(text: str) -> bool:
    """A password such as "password" or "tensorflow" must not blank out a package's name."""
    return len(text) < _SHORTEST_TOKEN and bool(re.fullmatch(r"[a-z_-]+|[\d.]+\.\d+", text))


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
