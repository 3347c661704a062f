"""A package index on the loopback interface, with faults on demand."""

import base64
import hashlib
import html
import json
import pathlib
import re
import shutil
import tempfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import wheels as _wheels


def sdist(folder, name, version, requires=(), kind="gztar"):
    """An sdist that pip can build with no index. `kind` is "gztar" or "zip"."""
    stem = f"{name.replace('-', '_')}-{version}"
    with tempfile.TemporaryDirectory() as root:
        _wheels.project(pathlib.Path(root, stem), name, version, requires)
        return pathlib.Path(shutil.make_archive(str(folder / stem), kind, root, stem))


class _Server(ThreadingHTTPServer):
    # A plan opens many connections at once, and one that finds the queue full waits a second to try again.
    request_queue_size = 128


class Index:
    """Serves the wheels and sdists in a folder at /simple/, and any file in it at /files/."""

    def __init__(self, folder, port=0, tls=None):
        self.folder = folder
        self.html = False
        self.metadata = False
        self.login = None
        self.faults = {}  # the start of a file name -> "404", "truncate", "corrupt" or "stall"
        self.mishaps = {}  # the start of a path -> what befalls its next requests: a status, "slow", "hang", "drop", "cut", "notice" or a page
        self.ranges = True  # False: they are ignored; a status: they are refused with it
        self.redirects = {}  # the start of a path -> the URL that takes its place
        self.missing_status = 404  # for a project that it lacks
        self.details = {}  # the start of a file name -> more keys for its entry in a page
        self.requests = []
        self.stalled, self.resume = threading.Event(), threading.Event()
        self._server = _Server(("127.0.0.1", port), type("Handler", (_Handler,), {"index": self}))
        self._server.handle_error = lambda *_: None
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
            self.root = self.root.replace("http:", "https:")
        self.url = f"{self.root}/simple"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.resume.set()
        self._server.shutdown()
        self._server.server_close()

    def downloads(self):
        """The wheels that were asked for whole."""
        return [path.rpartition("/")[2] for path, ranged in self.requests if path.endswith(".whl") and not ranged]

    def legacy_page(self, *wheels):
        lines = [
            f'<a href="{self.root}/files/{wheel.relative_to(self.folder)}">cuda11/{wheel.name}</a><br>'
            for wheel in wheels
        ]
        (self.folder / "jax_cuda_releases.html").write_text(
            "<html><head></head><body>\n" + "\n".join(lines) + "\n</body></html>"
        )
        return f"{self.root}/files/jax_cuda_releases.html"


def _anchor(file):
    fragment = "".join(f"#{algorithm}={digits}" for algorithm, digits in file["hashes"].items())
    extra = ' data-core-metadata="true"' * bool(file["core-metadata"])
    for key in ("yanked", "upload-time", "requires-python"):
        if file.get(key):
            extra += f" data-{key}" if file[key] is True else f' data-{key}="{html.escape(file[key])}"'
    return f'<a href="{file["url"]}{fragment}"{extra}>{file["filename"]}</a>\n'


class _Handler(BaseHTTPRequestHandler):
    is_cut = False

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", kind="application/octet-stream", length=None, **headers):
        if self.is_cut:  # with no length, so that the client sees no error
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            return self.wfile.write(body[: body.rfind(b"<a ") if b"<a " in body else len(body) // 2])
        self.send_response(status)
        for name, value in {
            "Content-Type": kind,
            "Content-Length": len(body) if length is None else length,
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        index, path = self.index, unquote(re.sub(r"^http://[^/]+", "", self.path))
        index.requests.append((path, "Range" in self.headers or self.command == "HEAD"))
        if index.login and self.headers["Authorization"] != "Basic " + base64.b64encode(index.login.encode()).decode():
            return self.reply(401)
        mishap = next(
            (queue.pop(0) for start, queue in index.mishaps.items() if queue and path.startswith(start)), None
        )
        if isinstance(mishap, int):
            return self.reply(mishap, **({"Retry_After": 3} if mishap == 429 else {}))
        if mishap == "slow":
            index.resume.wait(0.6)
        if mishap == "hang":
            index.stalled.set()
            index.resume.wait(60)
        for start, target in index.redirects.items():
            if path.startswith(start):
                return self.reply(302, Location=target + path[len(start) :])
        if mishap == "drop":
            return self.reply(200, b"half", length=99)
        if mishap == "notice":
            mishap = b"<html><body>Back soon</body></html>"
        if isinstance(mishap, bytes):
            return self.reply(200, mishap, "text/html")
        self.is_cut = mishap == "cut"
        if path.startswith("/simple/"):
            return self.project(path.split("/")[2])
        file = index.folder / path[len("/files/") :]
        if path.endswith(".metadata"):
            with zipfile.ZipFile(str(file)[: -len(".metadata")]) as wheel:
                return self.reply(
                    200, wheel.read(next(name for name in wheel.namelist() if name.endswith("/METADATA")))
                )
        return self.file(file) if file.is_file() else self.reply(404)

    do_HEAD = do_GET

    def project(self, name):
        wheels = sorted(self.index.folder.glob(f"{name.replace('-', '_')}-*.whl"))
        for ending in ("tar.gz", "zip"):
            wheels += sorted(self.index.folder.glob(f"{name.replace('-', '_')}-[0-9]*.{ending}"))
        files = [
            {"filename": wheel.name, "url": f"../../files/{wheel.name}", "size": wheel.stat().st_size, "core-metadata": self.index.metadata and wheel.suffix == ".whl",
             "hashes": {"sha256": hashlib.sha256(wheel.read_bytes()).hexdigest()}}
            for wheel in wheels
        ]  # fmt: skip
        if not files:
            return self.reply(self.index.missing_status)
        for file in files:
            for start, details in self.index.details.items():
                if file["filename"].startswith(start):
                    file.update(details)
        if self.index.html or "json" not in self.headers.get("Accept", ""):
            page = "".join(map(_anchor, files))
            return self.reply(200, f"<!DOCTYPE html><html><body>{page}</body></html>".encode(), "text/html")
        body = json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files})
        return self.reply(200, body.encode(), "application/vnd.pypi.simple.v1+json")

    def file(self, file):
        data = file.read_bytes()
        span = re.fullmatch(r"bytes=(\d*)-(\d+)", self.headers.get("Range", ""))
        if span and self.index.ranges not in (True, False):
            return self.reply(self.index.ranges)
        if span and self.index.ranges:
            start, end = (
                (int(span[1]), min(int(span[2]) + 1, len(data)))
                if span[1]
                else (max(0, len(data) - int(span[2])), len(data))
            )
            return self.reply(206, data[start:end], Content_Range=f"bytes {start}-{end - 1}/{len(data)}")
        fault = next((fault for start, fault in self.index.faults.items() if file.name.startswith(start)), None)
        if fault == "stall":
            self.index.stalled.set()
            self.index.resume.wait(60)
        if fault == "404":
            return self.reply(404)
        body = {"truncate": data[: len(data) // 2], "corrupt": data.replace(b"__version__", b"__VERSION__")}.get(
            fault, data
        )
        return self.reply(200, body, "text/html" if file.suffix == ".html" else "application/octet-stream", len(data))
