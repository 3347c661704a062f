"""Turn a dead end into a refusal with a way forward. Every suggestion is tried before it is made."""

from __future__ import annotations

from typing import Iterable, Iterator, NamedTuple

from jaxfix.base.text import dotted, listed, numbers
from jaxfix.index import legacy
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError, Refusal
from jaxfix.model.machine import Toolkit
from jaxfix.planner import explain
from jaxfix.planner.choose import Outcome, choose
from jaxfix.planner.options import Options
from jaxfix.planner.records import USER, Inputs, Objection, Option
from jaxfix.rules import cuda

# What the builds from before pip's libraries run on.
_OLD_TOOLKITS = (("11.8", "8.6"), ("11.4", "8.2"), ("11.1", "8.0.5"), ("10.2", "7.6"))


class Suggestion(NamedTuple):
    change: str  # libs, cuda, legacy, unpin, separate, toolkit, gpu, python, driver, glibc, cpu or allow
    value: str
    text: str


class NoPlan(Refusal):
    def __init__(self, cause: str, message: str, remedy: str, suggestions: tuple[Suggestion, ...]) -> None:
        super().__init__(cause, message, remedy)
        self.suggestions = suggestions

    def to_json(self) -> dict[str, object]:
        return {**super().to_json(), "suggestions": [suggestion._asdict() for suggestion in self.suggestions]}


def attempt(inputs: Inputs) -> Option | None:
    try:
        choice = choose(inputs).choice
    except JaxfixError:
        return None
    return choice.option if choice else None


def refusal(inputs: Inputs, outcome: Outcome) -> NoPlan:
    miss = explain.nearest(outcome.rejections)
    if miss:
        objection = miss.objections[0]
        why = explain.said_of(miss.option, miss.objections)
        message = f"No JAX can work here. The nearest is {explain.label(miss.option)}: {why}."
    else:
        objection = _nothing_offered(outcome)
        message = objection.text
    found: list[Suggestion] = []
    for group in _trials(inputs, outcome, objection):
        if len(found) < 3:
            found += _first_that_works(group)
    last = [(Suggestion("cpu", "", "--cpu"), _with(inputs, cpu=True, cuda=None, driver=None, gpus=()))]
    found += _first_that_works(last if outcome.target.gpu else [])
    sentences = [suggestion.text for suggestion in found]
    if objection.waivable and attempt(_with(inputs, allow=inputs.request.allow | {objection.cause})):
        found.append(
            Suggestion("allow", objection.cause, f"If this limit is wrong, --allow {objection.cause} lifts it.")
        )
        sentences.append(found[-1].text)
    fallback = (
        "Check the versions and the index that pip uses. `jaxfix refresh` rereads it; -f DIR adds your own wheels."
    )
    return NoPlan(objection.cause, message, " ".join(sentences) or fallback, tuple(found))


def _nothing_offered(outcome: Outcome) -> Objection:
    """Why there was not even one option to weigh."""
    target, shelf = outcome.target, outcome.shelf
    asked = [need for need in shelf.jax_needs if need.kind == USER and need.spec]
    kind = f"CUDA {target.major}" if target.major else "CUDA" if target.gpu else "CPU"
    cause, text = "wheel-not-resolvable", f"No {kind} build of JAX is on offer"
    text += f" that matches {listed(need.name + need.spec for need in asked)}." if asked else "."
    jaxes, jaxlibs = (shelf.admitted(n, frozenset(a.spec for a in asked if a.name == n)) for n in ("jax", "jaxlib"))
    if jaxes and asked:
        accepted = Options(shelf, target).accepted_range(jaxes[0])
        fitting = [r for r in shelf.offered("jaxlib") if names.admits(accepted, r.version.partition("+")[0])]
        if jaxes[0].yanked:
            text += f" {jaxes[0]} was yanked by its authors."
        elif jaxlibs and fitting and not any(release in fitting for release in jaxlibs):
            cause, text = "version-skew", f"{jaxes[0]} needs jaxlib{accepted}, which rules out {jaxlibs[0]}."
        elif all("+" in release.version for release in fitting) and not target.gpu:
            text += (
                " The index no longer has its jaxlib; JAX's installation guide names an archive for --extra-index-url."
            )
    return Objection(cause, text, waivable=False)


def _first_that_works(trials: Iterable[tuple[Suggestion, Inputs]]) -> list[Suggestion]:
    for suggestion, changed in trials:
        option = attempt(changed)
        if option:
            return [suggestion._replace(text=f"{suggestion.text} would allow {explain.label(option)}.")]
    return []


def _with(inputs: Inputs, **changes: object) -> Inputs:
    return inputs._replace(request=inputs.request._replace(**changes))  # type: ignore[arg-type]


def _trials(inputs: Inputs, outcome: Outcome, objection: Objection) -> Iterator[list[tuple[Suggestion, Inputs]]]:
    """Groups of alternatives, the smallest change first."""
    request, target, environment = inputs.request, outcome.target, inputs.environment
    if target.gpu and target.libs:
        other = "pip" if target.libs == "local" else "local"
        yield [(Suggestion("libs", other, f"--libs {other}"), _with(inputs, libs=other))]
    if target.gpu and target.major:
        majors = [major for major in sorted(cuda.MIN_DRIVER, reverse=True) if major != target.major]
        yield [(Suggestion("cuda", str(major), f"--cuda {major}"), _with(inputs, cuda=major)) for major in majors]
    if target.gpu and not request.legacy:
        yield [
            (
                Suggestion("legacy", "", "A reachable --legacy-index"),
                _with(inputs, legacy=True)._replace(catalog=inputs.catalog.plus(legacy.bundled())),
            )
        ]
    pinned = sorted({need.name for need in outcome.shelf.demands.needs if need.kind == USER and need.spec})
    yield [_unpinned(inputs, group) for group in [*([name] for name in pinned[:8]), *[pinned] * (len(pinned) > 1)]]
    if objection.blames:
        text = f"Leaving out {objection.blames}, or a separate environment,"
        yield [
            (
                Suggestion("separate", objection.blames, text),
                inputs._replace(environment=environment.emptied(), incoming=()),
            )
        ]
    if target.gpu and target.libs != "pip" and objection.cause != "driver-too-old" and not objection.blames:
        yield [_with_toolkit(inputs, *pair) for pair in _OLD_TOOLKITS]
    if len(target.capabilities) > 1:
        ordered = sorted(target.capabilities, key=numbers, reverse=True)
        yield [
            (Suggestion("gpu", cc, f"Serving one kind of GPU (--gpu {cc})"), _with(inputs, gpus=(cc,)))
            for cc in ordered
        ]
    if not objection.blames:
        now = environment.platform.python[1]
        minors = sorted(
            (minor for minor in range(8, max(now, 14) + 1) if minor != now), key=lambda m: (abs(m - now), -m)
        )
        yield [_on_python(inputs, minor) for minor in minors]
    ceilings = [ceiling for ceiling in (m.cuda_ceiling for m in target.machines) if ceiling]
    branches = [
        branch for branch in (470, 520, 535, 580) if ceilings and min(ceilings) < cuda.ceiling_of_branch(str(branch))
    ]
    yield [(Suggestion("driver", str(b), f"Driver {b} or later"), _with(inputs, driver=str(b))) for b in branches]
    if target.platform.os == "linux" and target.platform.glibc < (2, 28):
        machines = tuple(machine._replace(glibc="2.28", musl=False) for machine in inputs.machines)
        newer = environment._replace(platform=environment.platform._replace(glibc=(2, 28)))
        text = f"A container with glibc 2.28 in place of {dotted(target.platform.glibc) or 'musl'}"
        yield [(Suggestion("glibc", "2.28", text), inputs._replace(machines=machines, environment=newer))]


def _unpinned(inputs: Inputs, group: list[str]) -> tuple[Suggestion, Inputs]:
    entries = []
    for entry in inputs.request.entries:
        if entry.name in group and entry.requirement:
            entry = entry._replace(requirement=names.requirement(f"{entry.name}[{','.join(entry.requirement.extras)}]"))
        entries.append(entry)
    text = f"Leaving the version of {listed(group) if len(group) < 4 else 'each package'} open"
    return Suggestion("unpin", " ".join(group), text), _with(inputs, entries=tuple(entries))


def _with_toolkit(inputs: Inputs, version: str, cudnn: str) -> tuple[Suggestion, Inputs]:
    kit = Toolkit(f"/usr/local/cuda-{version}", version, cudnn, version)
    machines = tuple(machine._replace(toolkits=(*machine.toolkits, kit)) for machine in inputs.machines)
    text = f"A local CUDA {version} with cuDNN {cudnn}"
    return Suggestion("toolkit", f"{version} {cudnn}", text), inputs._replace(machines=machines)


def _on_python(inputs: Inputs, minor: int) -> tuple[Suggestion, Inputs]:
    platform = inputs.environment.platform._replace(
        python=(3, minor, 99), free_threaded=False, implementation="cpython"
    )
    # The neighbours come along, or their absence would get the credit.
    others = {name: dist for name, dist in inputs.environment.dists.items() if not names.in_stack(name)}
    environment = inputs.environment.emptied()._replace(platform=platform, dists=others)
    return Suggestion("python", f"3.{minor}", f"Python 3.{minor}"), inputs._replace(environment=environment)
