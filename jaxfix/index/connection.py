"""Reach a host the way pip does: through the same proxy, trusting the same authorities. Importing this is slow."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import ssl
import threading
import urllib.request
from functools import lru_cache
from typing import Mapping

import certifi
import httpx

from jaxfix.base import logins
from jaxfix.model.options import Sources

_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=64)  # a new connection costs a handshake


class Router(httpx.BaseTransport):
    """Chooses the proxy and the trust for each request, redirects included.

    httpx's own reading of the proxy variables fails on entries that pip takes, even where they do not apply.
    """

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._trusted_hosts = {host.lower() for host in sources.trusted_hosts}
        self._variables = urllib.request.getproxies()
        self._transports: dict[tuple[str | None, bool], httpx.HTTPTransport] = {}
        self._guard = threading.Lock()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        proxy = self._sources.proxy_url or None
        if not self._sources.ignores_proxy_variables:
            proxy = proxy_for(url.scheme, url.host, url.port, self._variables)
        trusted = not {url.host, f"[{url.host}]", url.netloc.decode()}.isdisjoint(self._trusted_hosts)
        with self._guard:
            if (proxy, trusted) not in self._transports:
                context = _trust(self._sources.cert, self._sources.client_cert, trusted)
                self._transports[proxy, trusted] = _transport(proxy, context)
            transport = self._transports[proxy, trusted]
        return transport.handle_request(request)

    def close(self) -> None:
        with self._guard:  # which also waits for a thread inside OpenSSL, where an exit would crash
            for transport in self._transports.values():
                with contextlib.suppress(RuntimeError):  # an old httpcore objects to a request that is under way
                    transport.close()


def proxy_for(scheme: str, host: str, port: int | None, variables: Mapping[str, str]) -> str | None:
    """`variables` holds http_proxy, no_proxy and the like, each under its first word."""
    if any(_covers(entry, host.lower(), port) for entry in variables.get("no", "").lower().replace(",", " ").split()):
        return None
    proxy = variables.get(scheme) or variables.get("all")
    if proxy and "://" not in proxy:
        return f"http://{proxy}"
    return proxy


def _covers(entry: str, host: str, port: int | None) -> bool:
    """Whether an entry of no_proxy, be it a name, a domain, an address or a network, applies to a host."""
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        domain = entry.lstrip("*.")
    forms = (host, f"{host}:{port}", f"[{host}]:{port}")
    return entry == "*" or any(form == domain or form.endswith(f".{domain}") for form in forms)


def _transport(proxy: str | None, context: ssl.SSLContext) -> httpx.HTTPTransport:
    if proxy is None:
        return httpx.HTTPTransport(verify=context, limits=_LIMITS)
    route = httpx.Proxy(logins.mended(proxy))
    if route.url.scheme == "https":
        route.ssl_context = context
    return httpx.HTTPTransport(verify=context, limits=_LIMITS, proxy=route)


@lru_cache(maxsize=None)
def _trust(cert: str | None, client_cert: str | None, trusted_host: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python 3.13 turned this on. It rejects many a company's own authority, and pip leaves it off.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if cert and os.path.isdir(cert):
        context.load_verify_locations(capath=cert)
    else:
        context.load_verify_locations(cert or certifi.where())
    if trusted_host:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if client_cert:
        context.load_cert_chain(client_cert)
    return context
