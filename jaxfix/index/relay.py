"""An index on the loopback interface that obeys the routes, for the pip that fetches a build's tools.

pip pools all its indexes, so given the private ones beside the public one it could take a stranger's build tool. Which
tools a build wants shows only as it runs. The pages here link to the real files, which pip fetches by itself.
"""

from __future__ import annotations

import html
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Callable, Mapping

from jaxfix.index.routing import Router
from jaxfix.index.simple import Indexes
from jaxfix.index.web import Unreachable, Web
from jaxfix.model import names
from jaxfix.model.links import Link
from jaxfix.model.options import Sources


class Relay:
    """Serves from its making until `close`. The links may hold logins, so its address has a secret in it.

    `linked` has the files of the -f places, for the packages that may come from there.
    """

    def __init__(
        self, sources: Sources, web: Web, linked: Mapping[str, list[Link]], warn: Callable[[str], None]
    ) -> None:
        router, root = Router(sources, Indexes(sources, web), web), f"/{secrets.token_hex(16)}/"

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                links: list[Link] = []
                try:
                    if self.path.startswith(root):
                        name = names.normalise(self.path[len(root) :].strip("/"))
                        links = [*router.links(name), *linked.get(name, ())]
                except Unreachable as error:
                    warn(f"Cannot read {error}.")
                body = f"<!DOCTYPE html><html><body>{''.join(map(_anchor, links))}</body></html>".encode()
                self.send_response(200 if links else 404)
                self.send_header("Content-Type", "text/html; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}{root}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def _anchor(link: Link) -> str:
    url = f"{link.url}#{'='.join(link.digest)}" if link.digest else link.url
    facts = {"href": url, "data-requires-python": link.requires_python, "data-upload-time": link.uploaded}
    attributes = [f'{key}="{html.escape(value)}"' for key, value in facts.items() if value]
    if link.yanked:
        attributes.append('data-yanked=""')
    return f"<a {' '.join(attributes)}>{html.escape(link.filename)}</a>\n"
