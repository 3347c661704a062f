"""Whether a local toolkit, or a ptxas, can serve a build."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.base.text import Numbers, dotted, listed, numbers
from jaxfix.model import names
from jaxfix.model.machine import Machine, Toolkit
from jaxfix.planner.records import Objection, Option
from jaxfix.rules import builds, cuda, gpus, libraries
from jaxfix.rules.basis import REPORTED, Basis
from jaxfix.rules.builds import Build

LIBRARIES, CUDNN, PTXAS = "cuda-library-mismatch", "cudnn-mismatch", "ptxas-old-or-missing"
_TOLERATED = Basis(REPORTED, "users report both success and failure, as in jax-ml/jax#8731")
_OLD_PTXAS = Basis(REPORTED, "jax-ml/jax#25718 and #25344")


def best(option: Option, machine: Machine) -> Toolkit | None:
    """The toolkit of the build's major that comes nearest to serving it."""
    assert option.build
    fitting = [kit for kit in machine.toolkits if numbers(kit.cuda or "")[:1] == (option.build.major,)]

    def rank(kit: Toolkit) -> tuple[object, ...]:
        found = list(objections(option, kit, machine))
        return -sum(objection.hard for objection in found), kit.on_loader_path, -len(found), numbers(kit.cuda or "")

    return max(fitting, key=rank) if len(fitting) > 1 else next(iter(fitting), None)


def effortless(option: Option, machines: Sequence[Machine]) -> bool:
    """Whether every machine's own toolkit serves this build with nothing for the user to set."""
    for machine in machines:
        kit = best(option, machine)
        if not kit or not kit.complete or not kit.on_loader_path or any(objections(option, kit, machine)):
            return False
    return True


def objections(option: Option, kit: Toolkit | None, machine: Machine) -> Iterator[Objection]:
    build, jaxlib = option.build, numbers(option.jaxlib.version)
    assert build
    if kit is None or not kit.cuda:
        yield Objection(
            LIBRARIES, f"it needs a local CUDA {build.min_cuda} toolkit with cuDNN {build.cudnn}, and none was found"
        )
        return
    have, where = numbers(kit.cuda)[:2], f"the toolkit at {kit.root}"
    oldest = numbers(build.tolerated_cuda or build.min_cuda)
    too_old = have < oldest or (build.exact_cuda and have != oldest)
    if too_old:
        wanted = dotted(oldest) + " or later" * (not build.exact_cuda)
        yield Objection(LIBRARIES, f"it needs CUDA {wanted}, and {where} is {dotted(have)}", basis=build.basis)
    elif have < numbers(build.min_cuda):
        yield Objection(
            LIBRARIES, f"it was built for CUDA {build.min_cuda}, and {where} is {dotted(have)}", False, _TOLERATED
        )
    missing = [cuda.TITLES.get(name, name) for name in kit.missing if name not in ("ptxas", "libdevice")]
    if missing:
        yield Objection(LIBRARIES, f"{where} lacks {listed(missing)}")
    if "libdevice" in kit.missing and jaxlib >= builds.FIRST_WITHOUT_LIBDEVICE:
        yield Objection("libdevice-missing", f"{where} lacks libdevice")
    capabilities = [gpu.compute_capability for gpu in machine.gpus_in_use if gpu.compute_capability]
    yield from cudnn_objections(kit.cudnn, build, jaxlib, capabilities, f"the cuDNN of {where}")
    if not kit.ptxas:
        yield Objection(PTXAS, f"{where} has no ptxas")
    elif not too_old:
        yield from ptxas_objections(kit.ptxas, build, jaxlib, capabilities, None, f"the ptxas of {where}")
    if len(machine.gpus_in_use) > 1 and jaxlib >= libraries.FIRST_CHECKING_SEVERAL_GPUS:
        rule = libraries.SEVERAL_GPUS
        if kit.cudnn and names.admits(rule.versions, kit.cudnn) and have >= (12, 9):
            yield Objection(CUDNN, rule.why, basis=rule.basis)
    ceiling = machine.cuda_ceiling
    if build.full_driver and ceiling and ceiling < have:
        yield Objection(
            "driver-too-old", f"it needs a driver as new as {where} (CUDA {dotted(have)})", basis=build.basis
        )


def cudnn_objections(
    version: str | None, build: Build, jaxlib: Numbers, capabilities: Sequence[str], subject: str
) -> Iterator[Objection]:
    wanted = numbers(build.cudnn)
    needs = f"it needs cuDNN {build.cudnn} or a later {wanted[0]}.x"
    if not version:
        yield Objection(CUDNN, f"{needs}, and {subject} is missing")
        return
    have = numbers(version)
    if have[0] != wanted[0] or have < wanted[: len(have)]:
        yield Objection(CUDNN, f"{needs}, and {subject} is {version}", basis=build.basis)
    for rule in libraries.CEILINGS:
        refused = names.requirement(rule.requirement)
        applies = rule.cause == CUDNN and names.admits(rule.versions, dotted(jaxlib))
        if applies and refused and not names.admits(str(refused.specifier), version):
            yield Objection(CUDNN, f"{subject} is {version}: {rule.why}", basis=rule.basis)
    for span in libraries.GPU_RANGES:
        hit = [cc for cc in capabilities if numbers(span.oldest) <= numbers(cc) < numbers(span.before)]
        if span.library == "cudnn" and build.major in span.majors and hit and not names.admits(span.versions, version):
            cause = "gpu-too-old" if span.versions.startswith("<") else "gpu-too-new"
            yield Objection(cause, f"{subject} is {version}, and {span.why}", basis=span.basis)


def ptxas_objections(
    version: str, build: Build, jaxlib: Numbers, capabilities: Sequence[str], ceiling: Numbers | None, subject: str
) -> Iterator[Objection]:
    have, said = numbers(version)[:2], f"{subject} is from CUDA {dotted(numbers(version)[:2])}"
    for capability in capabilities:
        generation = gpus.generation(capability)
        if have < numbers(generation.first_ptxas):
            yield Objection(PTXAS, f"{said}, and a GPU of capability {capability} needs {generation.first_ptxas}")
        elif generation.last_major and have[0] > generation.last_major:
            yield Objection(PTXAS, f"{said}, too new to compile for a GPU of capability {capability}")
    if have < numbers(build.tolerated_cuda or build.min_cuda):
        yield Objection(PTXAS, f"{said}, older than the {build.min_cuda} this build needs", basis=build.basis)
    elif jaxlib >= builds.FIRST_WANTING_NEW_PTXAS and have < builds.NEW_PTXAS:
        yield Objection(PTXAS, f"{said}; this release may need {dotted(builds.NEW_PTXAS)}", False, _OLD_PTXAS)
    if ceiling and have[0] > ceiling[0]:
        yield Objection(PTXAS, f"{said}, and the driver cannot run code from past CUDA {ceiling[0]}")
    elif not ceiling and have[0] > build.major:
        yield Objection(PTXAS, f"{said}, so its code will need a driver for CUDA {have[0]}", False)
