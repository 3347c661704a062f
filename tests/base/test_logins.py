"""A login is never shown or written, however its URL is formed, and what is no login is left alone."""

import base64
import os
import pathlib
import random
import string
from urllib.parse import unquote, urlsplit

import pytest
import wheels
from harness import jaxfix

from jaxfix.base import logins

NO_LOGINS = [
    "git+ssh://git@example.org/group/repo.git@v1.2#egg=repo",
    "git+ssh://git@example.org:group/repo.git@main",
    "git+https://example.org:8443/repo@release/1.x",
    "git+https://gitlab/group/repo@v1.2",
    "git+https://example.org:${PORT}/repo@main",
    "https://example.org/_packaging/feed@Local/simple/",
    "http://mirror:8080/files/me@work.whl",
    "http://[::1]:8080/simple",
    "http://127.0.0.1:81/files/me@corp.com/tool.whl",
    "git+https://gitlab/group/repo@2024.01.15",
    "git+https://${HOST}/group/repo@release.one/x",
    "git+https://gitlab:8443/repo@release/1.x",
    "file:///home/me@example.org/wheels",
    "project @ https://example.org/project.zip",
]


@pytest.fixture(autouse=True)
def forgetful(monkeypatch):
    monkeypatch.setattr(logins, "_secrets", set())
    monkeypatch.setattr(logins, "_awkward_logins", set())


@pytest.mark.parametrize(
    "text",
    [
        "https://me:s3cr3t@h/simple",
        "https://s3cr3t@h/",
        "https://me:s3@cr3t@h/",
        "https://me:s3/cr3t@h/",
        "https://me:12/cr3t@example.org/simple",
        "https://me:s@3/cr3t@example.org/simple",
        "https://s3/cr3t@example.org",
        "git+https://me:12/cr3t@example.org/r",
        "https://me:12/cr3t@mirror/simple",
        "https://first.last:/cr3t@example.org/x.whl",
        "https://first.last:2024#cr3t@example.org/",
        "https://me@corp.example:42/cr3t@example.org/",
        f"https://{'x' * 5000}cr3t@h/",
        "git+ssh://me:s3cr3t@h/repo@main",
        "https://h/x.whl?token=s3cr3t",
        "https://me:a@one.example,https://me:s3cr3t@two.example",
        "--proxy me:s3/cr3t@h:1",
    ],
    ids=lambda text: text[:50],
)
def test_a_login_that_was_never_given_to_us_is_hidden_too(text):
    shown = logins.hidden(f"see {text} now")
    assert "cr3t" not in shown and shown.startswith("see ") and shown.endswith(" now")


@pytest.mark.parametrize("url", NO_LOGINS)
def test_what_is_no_login_stays(url):
    logins.remember(url)
    assert logins.hidden(url) == logins.removed(url) == logins.mended(url) == url


def test_no_piece_of_any_password_is_shown_or_written():
    chance = random.Random(11)
    for _ in range(400):
        pieces = ["".join(chance.choices(string.ascii_uppercase + "0123", k=8)) + "Z" for _ in range(3)]
        password = (
            "".join(
                piece + chance.choice(["/", "#", "?", "@", ":", "[", "]", " ", "'/", '"#', "&=?", "+;,/"])
                for piece in pieces[:-1]
            )
            + pieces[-1]
        )
        place = chance.choice(["example.org", "127.0.0.1:8080", "mirror:81", "[::1]:9"]) + chance.choice(["", "/a/b"])
        scheme = chance.choice(["https://", "git+https://"])
        url = f"{scheme}me:{password}@{place}"
        logins.remember(url)
        assert logins.removed(url) == scheme + place, url
        shown = logins.hidden(f"No {url} here. Invalid port: {pieces[0]!r}. host={pieces[1].lower()}")
        assert not any(piece.lower() in shown.lower() for piece in pieces) and place in shown, url
        if "@" not in password:  # with one, the URL may be valid as it is, for another host
            mended = urlsplit(logins.mended(url))
            assert unquote(mended.password) == password and place.startswith(mended.netloc.rpartition("@")[2]), url


def test_a_password_that_is_a_plain_word_does_not_blank_that_word_out():
    logins.remember("https://researcher:tensorflow@example.org/")
    logins.remember("https://me:9.10.2.21@example.org/")
    logins.remember("https://the-machine-learning-team:myproject2@example.org/")
    text = "/the-machine-learning-team/researcher/myproject2 tensorflow 9.10.2.21"
    assert logins.hidden(text) == text


def test_a_token_is_hidden_outside_its_url_too():
    logins.remember("https://ghp_A1b2C3d4E5f6G7h8I9j0@example.org/")
    assert logins.hidden("fatal: ghp_A1b2C3d4E5f6G7h8I9j0 was refused") == "fatal: **** was refused"


def test_a_mended_password_goes_to_the_first_host_and_no_other():
    assert logins.mended("https://me:a/b@h.org/u/me@corp.com/x") == "https://me:a%2Fb@h.org/u/me@corp.com/x"


def test_a_url_that_may_hold_a_password_or_a_path_is_not_written(on):
    index = "https://me:12/s3cr3t@localhost/simple"
    result = jaxfix("requirements", "--offline", "--python-version", "3.12", "-i", index, code=2)
    assert "%2F" in result.err and "s3cr3t" not in result.text


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("https://${USER}:${TOKEN}@h.org/x", None),
        ("https://me:${TOKEN}@h.org/x", None),
        ("https://${TOKEN}@h.org/x?key=${KEY}", None),
        ("https://h.org/x?author=me&design=1&sha=0123456789abcdef0123456789abcdef", None),
        ("https://h.org/x?jwt=s3&code=s3&X-Amz-Signature=s3&apikey=s3&t=A1b2C3d4E5f6G7h8I9j0", "https://h.org/x"),
        ("https://${USER}:s3cr3t@h.org/x", "https://h.org/x"),
        ("git+https://s3cr3t@h.org/x@main", "git+https://h.org/x@main"),
        ("p @ https://h.org/x?raw=1&private_token=s3#sha256=0 ; os_name=='a'", "p @ https://h.org/x?raw=1#sha256=0 ; os_name=='a'"),
    ],
)  # fmt: skip
def test_a_file_keeps_variables_and_loses_secrets(given, written):
    assert logins.removed(given) == (written or given)


@pytest.mark.parametrize("login", ["Tok3n" * 600, "me:Pass1/w0rd#More?x"], ids=["long token", "unescaped password"])
def test_a_rejected_login_is_not_shown(venv, index, login):
    index.login = "somebody:else"
    result = venv.install("tool", "-v", "-i", index.url.replace("://", f"://{login}@"), code=1)
    assert "401" in result.err and "Invalid port" not in result.text
    assert not any(piece in result.text for piece in ("Tok3n", "Pass1", "w0rd", "More?", base64.b64encode(login.encode()).decode()))  # fmt: skip


def test_a_password_that_needs_escaping_works_and_reaches_no_file(venv, index, tmp_path):
    index.login = "me:Pass1/w0rd#x"
    root = index.root.replace("://", f"://{index.login}@")
    tool, jax = wheels.build(index.folder, "tool", "1.0"), wheels.build(index.folder, "jax", "0.5.99", ["jaxlib"]).name
    arguments = ("--cpu", "-i", f"{root}/simple", f"tool @ {root}/files/{tool.name}", f"{root}/files/{jax}")
    written = jaxfix("requirements", "-o", tmp_path / "r.txt", *arguments)
    assert f"tool @ {index.root}/files/" in (tmp_path / "r.txt").read_text() and "left out of the file" in written.err
    texts = [written.text, (tmp_path / "r.txt").read_text(), venv.install(*arguments).text]
    origins = [path.read_text() for path in venv.site.glob("*/direct_url.json")]
    cached = [path for path in pathlib.Path(os.environ["JAXFIX_CACHE_DIR"]).rglob("*") if path.is_file()]
    texts += (f"{path} {path.read_text()}" for path in cached)
    assert cached and len(origins) == 2 and not any("w0rd" in text or "Pass1" in text for text in (*texts, *origins))
