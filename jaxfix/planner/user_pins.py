"""The pins of a request, and the same request with some of them opened, moved or left out."""

from __future__ import annotations

from typing import AbstractSet, Callable, Iterable, Iterator, Sequence

from jaxfix.candidates.inputs import Inputs
from jaxfix.compat import extras
from jaxfix.compat.demands import intent_of, need_from
from jaxfix.model import names
from jaxfix.model.backend import Accelerator, Backend
from jaxfix.model.moves import Move
from jaxfix.model.request import Entry
from jaxfix.model.stack import Libs
from jaxfix.rules import cuda


def _own(inputs: Inputs) -> Iterator[Entry]:
    """The user's requirements and constraints that hold on the target, and name a release."""
    markers = inputs.platform.markers()
    for entry in inputs.request.entries:
        is_own = not entry.implied and not entry.fixed
        if entry.requirement and not entry.direct and is_own and names.applies(entry.requirement, markers):
            yield entry


def specs(inputs: Inputs) -> dict[str, str]:
    """All that is asked of the version of each package that is given one."""
    found: dict[str, list[Entry]] = {}
    for entry in _own(inputs):
        if entry.requirement and entry.requirement.specifier:
            found.setdefault(entry.name, []).append(entry)
    return {name: _joined(entries) for name, entries in found.items()}


def on_the_stack(inputs: Inputs) -> frozenset[str]:
    return frozenset(name for name in specs(inputs) if names.in_stack(name))


def wish(inputs: Inputs, name: str, versions: Iterable[str]) -> str:
    """The specifier to stay near. Where the user's own pin clashes with a project's, the user's counts."""
    everything = specs(inputs)[name]
    if any(names.admits(everything, version) for version in versions):
        return everything
    return _joined(entry for entry in _own(inputs) if entry.name == name and not entry.of_project) or everything


def _joined(entries: Iterable[Entry]) -> str:
    written = (str(entry.requirement.specifier) for entry in entries if entry.requirement)
    return ",".join(dict.fromkeys(filter(None, written)))


def move(inputs: Inputs, name: str, to: str | None) -> Move:
    """It names only the pins that the new version breaks."""
    entries = [entry for entry in _own(inputs) if entry.name == name]
    pinning = [entry for entry in entries if _joined([entry])] or entries
    broken = [entry for entry in pinning if to and not names.admits(_joined([entry]), to)] or pinning
    return Move(name, _joined(broken), to, next((entry.source for entry in broken if entry.source), ""))


def stack_alone(inputs: Inputs) -> Inputs:
    """Without the other packages that were asked for."""
    entries = tuple(entry for entry in inputs.request.entries if entry.ours)
    return inputs.asking(inputs.request._replace(entries=entries))._replace(incoming=())


def opened(inputs: Inputs, packages: AbstractSet[str]) -> Inputs:
    """With any version of these allowed, and the one nearest to the pin preferred."""
    near = {**inputs.near, **{name: spec for name, spec in specs(inputs).items() if name in packages}}
    inputs = _rewritten(inputs, lambda entry: [entry.asking("")] if entry.name in packages else [entry])
    return inputs._replace(near=near, incoming=tuple(dist for dist in inputs.incoming if dist.name not in packages))


def moved(inputs: Inputs, moves: Iterable[Move]) -> Inputs:
    targets = {each.name: each.to for each in moves if each.to}

    def rewrite(entry: Entry) -> list[Entry]:
        if entry.name not in targets:
            return [entry]
        entry = entry.asking(f"=={targets[entry.name]}")._replace(moved=True)
        # A constraint alone would not replace a package that is installed.
        if entry.constraint and not entry.ours and entry.name in inputs.environment.dists:
            return [entry, Entry.implying(entry.name)]
        return [entry]

    return _rewritten(inputs, rewrite)


def majors(inputs: Inputs, kind: Accelerator) -> set[int]:
    """Those that the request names, by an extra, a tag, a plugin or one of NVIDIA's wheels."""
    return {major for entry in _own(inputs) for major in _majors_of(entry, kind)}


def for_backend(inputs: Inputs, backend: Backend) -> tuple[Inputs, tuple[Move, ...]]:
    """Without what belongs to another major of its kind. A tag is left to be moved with its version."""
    kind = backend.accelerator
    intent, moves = intent_of(entry for entry in _own(inputs) if entry.ours), []

    def rewrite(entry: Entry) -> list[Entry]:
        assert entry.requirement
        if not _majors_of(entry, kind) - {backend.major}:
            return [entry]
        if entry.name not in ("jax", "jaxlib"):
            moves.append(move(inputs, entry.name, None))
            return []
        theirs = _extras_with_a_major(entry, kind)
        for extra, other in theirs.items():
            moves.append(Move(f"{entry.name}[{extra}]", Backend(kind, other).title, backend.title, entry.source))
        return [entry.with_extras(entry.requirement.extras - theirs.keys())] if theirs else [entry]

    changed, named = _rewritten(inputs, rewrite), intent.majors_of(kind)
    if named:  # the wish for a GPU must outlast the words that made it
        extra = backend.name
        if intent.libs is Libs.PIP or (intent.libs and backend.major in named):
            extra += f"-{intent.libs}"
        changed = changed.also_asking([Entry.of(f"jax[{extra}]", constraint=True)._replace(implied=True)])
    return changed, tuple(dict.fromkeys(moves))


def _extras_with_a_major(entry: Entry, kind: Accelerator) -> dict[str, int]:
    assert entry.requirement
    need = need_from(entry.requirement)._replace(spec="")
    intents = {
        extra: extras.read([need._replace(extras=(names.normalise(extra),))]) for extra in entry.requirement.extras
    }
    return {extra: major for extra, intent in sorted(intents.items()) for major in intent.majors_of(kind)}


def _majors_of(entry: Entry, kind: Accelerator) -> set[int]:
    """A constraint on a plugin or a library ties nothing, since it does not bring the package in."""
    if not entry.ours or entry.requirement is None or (entry.constraint and entry.name not in ("jax", "jaxlib")):
        return set()
    if names.is_nvidia(entry.name) and kind is Accelerator.CUDA:
        floor = names.floor(str(entry.requirement.specifier))
        return set(filter(None, [cuda.wheel_major(entry.name, ".".join(map(str, floor)))]))
    return intent_of([entry]).majors_of(kind)


def _rewritten(inputs: Inputs, rewrite: Callable[[Entry], Sequence[Entry]]) -> Inputs:
    own = set(map(id, _own(inputs)))
    entries: list[Entry] = []
    for entry in inputs.request.entries:
        entries += rewrite(entry) if id(entry) in own else [entry]
    return inputs.asking(inputs.request._replace(entries=tuple(entries)))
