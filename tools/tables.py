"""Write the tables in docs/ that come from the rules and the options. Each replaces a marked part of its page."""

from __future__ import annotations

import itertools
import pathlib
import re
from typing import Iterable, Iterator, Sequence

from jaxfix.base.text import numbers
from jaxfix.index import legacy, store
from jaxfix.libraries import measured
from jaxfix.request.table import PIP_OPTIONS, Handling
from jaxfix.rules import builds, cuda, gpus, libraries, releases, rocm, tpu

DOCS = pathlib.Path(__file__).resolve().parent.parent / "docs"
_LANDMARKS = ("0.4.13", "0.4.25", "0.4.33")  # the oldest jaxlib on the index, and the last for some drivers
_HANDLING = {
    Handling.READ: "jaxfix acts on it as pip would",
    Handling.NETWORK: "holds for every pip that jaxfix runs",
    Handling.BUILD: "holds for the packages outside the stack",
    Handling.IGNORED: "accepted, with no effect",
    Handling.REFUSED: "refused, exit 2",
}


def _table(head: str, rows: Iterable[Sequence[str]]) -> str:
    lines = [head.split(" | "), ["---"] * (head.count("|") + 1), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _span(versions: Sequence[str]) -> str:
    return versions[0] if versions[0] == versions[-1] else f"{versions[0]} to {versions[-1]}"


def _builds() -> Iterator[tuple[tuple[int, str], str, tuple[str, ...]]]:
    """Each jax with each of its CUDA builds: (the build's kind, jax, the row's other cells)."""
    index = store.snapshot().plus(legacy.bundled())
    for jax in (release for release in reversed(index.releases("jax")) if not release.yanked):
        declared = [line for line in jax.requires if line.startswith("jaxlib")]
        own = re.findall(r">=([\d.]+)", declared[0])[0] if declared else releases.paired_jaxlib(jax.version)
        version = jax.version if declared and index.get("jaxlib", jax.version) else own
        tagged = [r for r in index.releases("jaxlib") if r.version.startswith(f"{version}+")]
        wheels = [(builds.tag_major(release.version) or 0, release) for release in tagged]
        for major in cuda.MIN_DRIVER:
            plugin = index.get(f"jax-cuda{major}-plugin", version)
            wheels += [(major, plugin)] if plugin and index.get(f"jax-cuda{major}-pjrt", version) else []
        for major, wheel in wheels:
            build = builds.build_for(wheel.version, major)
            minors = sorted({int(n) for file in wheel.files for n in re.findall(r"-cp3(\d+)-", file.filename)})
            served = [
                row.capability
                for row in gpus.GENERATIONS
                if numbers(row.first_ptxas)[0] <= major <= (row.last_major or 99)
                and numbers(builds.oldest_gpu(numbers(version))) <= numbers(row.capability)
                and numbers(row.first_jaxlib) <= numbers(version)
                and not (build.exact_cuda and numbers(row.first_ptxas) > numbers(build.min_cuda))
            ]
            cells = (
                build.min_cuda + "+" * (not build.exact_cuda),
                f"{build.cudnn}+",
                "the toolkit's own" if build.full_driver else f"{cuda.MIN_DRIVER[major]}+",
                _span(served),
                _span([f"3.{minor}" for minor in minors]),
                build.basis.kind,
            )
            yield (major, build.kind), jax.version, cells


def compatibility() -> str:
    rows = []
    for (_, kind), same in itertools.groupby(sorted(_builds(), key=lambda item: item[0]), lambda item: item[0]):
        for cells, run in itertools.groupby(same, lambda item: item[2]):
            name = "plugin" if kind == builds.PLUGIN else f"`+{kind}`"
            rows.append((_span([jax for _, jax, _ in run]), name, *cells))
    rows.sort(key=lambda row: (numbers(row[2])[0], row[1] == "plugin", numbers(row[0])), reverse=True)
    return _table("jax | Build | CUDA | cuDNN | Driver | GPU capability | Python | Basis", rows)


def generations() -> str:
    rows = (
        (
            row.capability,
            row.family,
            row.first_ptxas,
            str(row.last_major or ""),
            row.first_jaxlib.strip("0") and row.first_jaxlib,
            row.basis.kind,
        )
        for row in gpus.GENERATIONS
    )
    return _table("Capability | Family | First CUDA | Last CUDA | First jax | Basis", rows)


def bounds() -> str:
    table = (*releases.CEILINGS, *libraries.CEILINGS, libraries.SEVERAL_GPUS)
    rows = [(f"`{b.package}{b.versions}`", f"`{b.requirement}`", b.why, b.basis.kind) for b in table]
    for span in libraries.GPU_RANGES:
        gpu = f"below {span.before}" if span.oldest == "0" else f"from {span.oldest}"
        when = f"{'several GPUs' if span.several_gpus_only else 'a GPU'} {gpu}"
        rows.append((when, f"{cuda.TITLES[span.library]} `{span.versions}`", span.why, span.basis.kind))
    rows += [
        (f"`{b.package}{b.versions}`", f"`{b.requirement}`", "imported symbols", b.basis.kind) for b in libraries.LINKS
    ]
    rows += [
        (f"`jax=={v}`", "skipped unless asked for", f"it {f.what}", f.basis.kind) for v, f in releases.KNOWN_BAD.items()
    ]
    return _table("With | jaxfix adds | Why | Basis", rows)


def _gfx(names: Iterable[str]) -> str:
    return ", ".join(sorted((name[len("gfx") :] for name in names), key=lambda name: (len(name), name)))


def _rocm_rows() -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each plugin release: (its name, its version, the row's other cells)."""
    index = store.rocm_snapshot()
    for build in rocm.BUILDS:
        name = f"jax-rocm{rocm.PLUGIN_TAGS[build.major]}-plugin"
        telling = [soname for soname in build.sonames if re.search(r"amdhip|_smi|sysdeps_drm\.", soname)]
        for release in filter(None, (index.get(name, version) for version in build.versions)):
            minors = sorted({int(n) for file in release.files for n in re.findall(r"-cp3(\d+)-", file.filename)})
            cells = (
                build.rocm,
                _span([f"3.{minor}" for minor in minors]),
                _gfx(filter(build.serves, build.accepted)),
                ", ".join(f"`{soname}`" for soname in telling),
            )
            yield name, release.version, cells


def rocm_plugins() -> str:
    rows = []
    for (name, cells), run in itertools.groupby(_rocm_rows(), lambda row: (row[0], row[2])):
        rows.append((f"`{name}`", _span([version for _, version, _ in run]), *cells))
    return _table("Plugin | Releases | Built for ROCm | Python | GPUs (gfx) | Links, among others", reversed(rows))


def libtpu() -> str:
    asked = store.libtpu_of_jax()
    runs = itertools.groupby(asked, asked.get)
    rows = [(_span(list(run)), f"`{spec}`") for spec, run in runs]
    nightly = (_span(list(tpu.NIGHTLY_OF_JAX)), "a `libtpu-nightly` from Google's page, which you add with `-f`")
    return _table("jax | libtpu", [*reversed(rows), nightly])


def newest_libraries() -> str:
    table = measured.bundled()
    last_of_each_series = {numbers(jax)[:2]: jax for jax in table.jaxes}
    jaxes = sorted({*_LANDMARKS, *last_of_each_series.values()}, key=numbers)
    rows = []
    for name in table.libraries:
        fitting = (table.fitting(name, jax) for jax in jaxes)
        rows.append((name, *(spans[-1].version if spans else "none" for spans in fitting)))
    return _table(" | ".join(["Library", *jaxes]), rows)


def library_spans() -> str:
    rows = []
    for name, spans in measured.bundled().libraries.items():
        for (oldest, newest), run in itertools.groupby(reversed(spans), lambda span: (span.oldest, span.newest)):
            jaxes = _span([oldest, newest]) if oldest else "none that was tried"
            rows.append((name, _span([span.version for span in run][::-1]), jaxes))
    return _table("Library | Releases | Work with jax", rows)


def pip_options() -> str:
    rows = []
    for handling, meaning in _HANDLING.items():
        chosen = [option for option in PIP_OPTIONS if option.handling == handling]
        rows.append((", ".join(f"`{f'-{o.short}/' * bool(o.short)}--{o.name}`" for o in chosen), meaning))
    return _table("Options | What jaxfix does", rows)


def render(page: str) -> str:
    functions = (compatibility, generations, bounds, rocm_plugins, libtpu, newest_libraries, library_spans, pip_options)
    tables = {function.__name__: function for function in functions}
    marked = r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(marked, lambda match: match[1] + tables[match[2]]() + match[3], page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        path.write_text(render(path.read_text(encoding="utf-8")), encoding="utf-8")
