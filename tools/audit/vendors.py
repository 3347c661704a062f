"""Hold the ROCm table against every plugin wheel, and the TPU table against jax's metadata. libtpu is never fetched."""

from __future__ import annotations

import pathlib
import sys
import zipfile
from functools import partial
from typing import Any, Container, Iterator, Mapping

from jaxfix.backends.tpu.needs import libtpu_for
from jaxfix.index import metadata, store
from jaxfix.index.simple import Indexes
from jaxfix.index.web import Web
from jaxfix.model import names
from jaxfix.model.progress import Progress
from jaxfix.model.releases import Release
from jaxfix.request.options import sources_of
from jaxfix.request.settings import configured
from jaxfix.rules import rocm, tpu
from tools.audit import rocm_code
from tools.audit.common import run, scratch
from tools.audit.store import remembered_until_changed

_PYTHON = "3.12"  # the only one for which every plugin has a wheel
_READ_FROM_THE_WHEELS = ("sonames", "code", "accepted", "looks_in_opt_rocm", "looks_in_wheels")


def plugins() -> Iterator[tuple[int, Release]]:
    """The final releases in the snapshot whose other half is there too, each with its major."""
    index = store.rocm_snapshot()
    for major, tag in rocm.PLUGIN_TAGS.items():
        plugin, pjrt = names.halves_of(f"jax-rocm{tag}-plugin")
        for release in reversed(index.releases(plugin)):
            if index.get(pjrt, release.version) and not names.version(release.version).is_prerelease:
                yield major, release


def _read_wheels(work: pathlib.Path, plugin: Release) -> dict[str, Any]:
    """pip brings the pjrt that the plugin asks for, but where it takes several, the planner pins the same version."""
    pjrt = names.halves_of(plugin.name)[1]
    wanted = [f"{plugin.name}=={plugin.version}"]
    if any(line.endswith(".*") for line in plugin.requires if names.required_name(line) == pjrt):
        wanted.append(f"{pjrt}=={plugin.version}")
    with scratch(work) as folder:
        options = ("--quiet", "--python-version", _PYTHON, "--only-binary", ":all:", "--dest", folder)
        run(sys.executable, "-m", "pip", "download", *options, *wanted)
        for wheel in folder.glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder / "unpacked")
        return rocm_code.read(folder / "unpacked")


def measure_rocm(work: pathlib.Path, skipped: Container[tuple[int, str]] = ()) -> dict[tuple[int, str], Any]:
    reader = [pathlib.Path(rocm_code.__file__)]
    return {
        (major, plugin.version): remembered_until_changed(
            work, "rocm", str(plugin), reader, partial(_read_wheels, work, plugin)
        )
        for major, plugin in plugins()
        if (major, plugin.version) not in skipped
    }


def _rows() -> dict[tuple[int, str], Any]:
    return {(row.major, version): row for row in rocm.BUILDS for version in row.versions}


def _lacking(major: int, version: str, found: Mapping[str, Any]) -> str:
    return f"The table lacks ROCm {major} plugin {version}: {dict(found)}"


def compare_new_rocm(work: pathlib.Path) -> Iterator[str]:
    """Read only the plugins that have no row, and say what each row should hold."""
    for (major, version), found in measure_rocm(work, skipped=_rows()).items():
        yield _lacking(major, version, found)


def compare_rocm(measured: Mapping[tuple[int, str], Mapping[str, Any]]) -> Iterator[str]:
    rows = _rows()
    for major, version in rows.keys() - measured.keys():
        yield f"The table has ROCm {major} plugin {version}, and the snapshot does not."
    for (major, version), found in measured.items():
        row, title = rows.get((major, version)), f"ROCm {major} plugin {version}"
        if row is None:
            yield _lacking(major, version, found)
            continue
        if found["built_for"] not in (None, row.rocm):
            yield f"{title} was built for ROCm {found['built_for']}, and the table says {row.rocm}."
        for field in _READ_FROM_THE_WHEELS:
            listed = getattr(row, field)
            if found[field] != (list(listed) if isinstance(listed, tuple) else listed):
                yield f"{title} has {field} {found[field]}, and the table says {listed}."


def measure_tpu() -> dict[str, str | None]:
    """What each jax from the table's first on asks for, by its own metadata."""
    sources, first = sources_of(configured(sys.prefix)), min(map(names.version, tpu.NIGHTLY_OF_JAX))
    asked = {}
    with Web(sources, Progress()) as web:
        links = sorted(Indexes(sources._replace(extra_index_urls=()), web).links("jax"), key=lambda link: link.is_wheel)
        for version, link in {link.version: link for link in links}.items():
            if names.version(version) >= first:
                requires = tuple(metadata.read(link, web).get("requires-dist", ()))
                need = libtpu_for(Release("jax", "0", requires=requires))  # with no version, the table has no say
                asked[version] = need and need.requirement
    return asked


def compare_tpu(measured: Mapping[str, str | None]) -> Iterator[str]:
    bundled = {jax: f"{tpu.LIBTPU}=={spec}" for jax, spec in store.libtpu_of_jax().items()}
    for jax, asked in measured.items():
        listed = bundled.get(jax) or tpu.requirement_of(jax)
        if asked != listed:
            yield f"jax {jax} asks for {asked}, and the table says {listed}."
