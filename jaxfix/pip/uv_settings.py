"""Set uv up with pip's settings, and leave it the user's own where pip has none."""

from __future__ import annotations

import os
import pathlib
import re
from typing import Iterable

from jaxfix.model.errors import BadInput
from jaxfix.model.options import PipOptions, Sources
from jaxfix.system import uv_files
from jaxfix.system.files import read_or_empty
from jaxfix.system.scratch import Scratch
from jaxfix.system.urls import as_url

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_OTHER_PROXY_VARIABLES = ("ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy")


def configuration_folder(scratch: Scratch) -> str:
    """Where uv is to look for a project's settings. A uv.toml counts, and a pyproject.toml, with its pins, does not."""
    here = pathlib.Path(os.path.abspath(os.curdir))
    return str(next((folder for folder in (here, *here.parents) if os.path.isfile(folder / "uv.toml")), scratch.folder))


def files_in_force(scratch: Scratch) -> list[str]:
    """The uv.toml files that uv will read."""
    return uv_files.in_force(os.path.join(configuration_folder(scratch), "uv.toml"))


def refuse_another_destination(files: Iterable[str]) -> None:
    for path in files:
        setting = re.search(r"(?m)^(?:[^#\n]*[.{,])?[ \t]*(target|prefix)[ \t]*=", read_or_empty(path))
        if setting:
            raise BadInput(
                f"{path} sets {setting[1]}, so uv would install outside this environment.",
                "Take that line out, set UV_NO_CONFIG=1, or use --installer pip.",
            )


def variables(options: PipOptions, scratch: Scratch) -> dict[str, str | None]:
    """The variables to set for uv, or with None to unset."""
    chosen: dict[str, str | None] = dict.fromkeys(("UV_CONSTRAINT", "UV_OVERRIDE", "UV_NO_VERIFY_HASHES", "PYTHONPATH"))
    if options.sources.ignores_proxy_variables:
        chosen.update(dict.fromkeys((*_PROXY_VARIABLES, *_OTHER_PROXY_VARIABLES)))
    translated = {**_from_pip(options), **_certificates(options.sources, scratch), **cache(options.sources, scratch)}
    chosen.update((name, value) for name, value in translated.items() if value)
    return chosen


def _from_pip(options: PipOptions) -> dict[str, str | None]:
    sources = options.sources
    settings = {
        "UV_EXTRA_INDEX_URL": " ".join(map(as_url, sources.extra_index_urls)),
        "UV_FIND_LINKS": ",".join(as_url(link).replace(",", "%2C") for link in sources.find_links),
        "UV_INDEX_STRATEGY": "unsafe-best-match",  # pip's way of reading several indexes
        "UV_INSECURE_HOST": " ".join(sources.trusted_hosts),
        "UV_HTTP_TIMEOUT": (options.timeout or "").partition(".")[0],
        "UV_HTTP_RETRIES": options.retries,
        "SSL_CLIENT_CERT": sources.client_cert,
        **dict.fromkeys(_PROXY_VARIABLES, sources.proxy_url),
    }
    if sources.index_url:
        settings["UV_DEFAULT_INDEX"] = as_url(sources.index_url)
        settings["UV_INDEX"] = as_url(sources.index_url)  # where two have a release, the first wins
    if sources.keyring_provider == "subprocess":
        settings["UV_KEYRING_PROVIDER"] = "subprocess"
    return settings


def _certificates(sources: Sources, scratch: Scratch) -> dict[str, str]:
    """pip trusts its bundle beside the system's authorities, which uv takes from one variable with the user's own."""
    if not sources.cert or not os.access(sources.cert, os.R_OK):
        return {}
    if os.path.isdir(sources.cert):
        return {"SSL_CERT_DIR": sources.cert}
    own = os.environ.get("SSL_CERT_FILE", "")
    if own == sources.cert or not os.path.isfile(own):
        return {"SSL_CERT_FILE": sources.cert}
    both = pathlib.Path(scratch.path("authorities.pem"))
    both.write_bytes(b"\n".join(pathlib.Path(path).read_bytes() for path in (own, sources.cert)))
    return {"SSL_CERT_FILE": str(both)}


def cache(sources: Sources, scratch: Scratch) -> dict[str, str]:
    """The install reads what the fetch has cached, so "no cache" means one that is removed afterwards."""
    settings = {"UV_NO_CACHE": "0"}
    if sources.no_cache or uv_files.is_on("UV_NO_CACHE"):
        settings["UV_CACHE_DIR"] = scratch.path("uv")
        if os.environ.get("UV_LINK_MODE") not in ("copy", "clone"):  # symbolic links into it would dangle
            settings["UV_LINK_MODE"] = "hardlink"
    return settings
