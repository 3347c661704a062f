"""Whether a local toolkit, a cuDNN or a ptxas can serve a build."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.backends.cuda import lookup
from jaxfix.base.text import Numbers, dotted, numbers
from jaxfix.model import names
from jaxfix.model.machine import Machine, Toolkit
from jaxfix.model.needs import Objection
from jaxfix.model.remarks import Topic, Wordable, remark
from jaxfix.rules import builds, cuda, gpus, libraries
from jaxfix.rules.basis import REPORTED, Basis
from jaxfix.rules.builds import Build
from jaxfix.rules.causes import Cause

_TOLERATED = Basis(REPORTED, "users report both success and failure, as in jax-ml/jax#8731")
_OLD_PTXAS = Basis(REPORTED, "jax-ml/jax#25718 and #25344")


def best(build: Build, jaxlib: Numbers, machine: Machine) -> Toolkit | None:
    """The toolkit of the build's major that comes nearest to serving it."""
    fitting = [kit for kit in machine.toolkits if kit.major == build.major]
    if len(fitting) < 2:
        return next(iter(fitting), None)

    def rank(kit: Toolkit) -> tuple[object, ...]:
        found = list(objections(kit, build, jaxlib, machine))
        limits_broken = sum(objection.hard for objection in found)
        return -limits_broken, kit.on_loader_path, -len(found), numbers(kit.cuda or "")

    return max(fitting, key=rank)


def effortless(build: Build, jaxlib: Numbers, machines: Sequence[Machine]) -> bool:
    """Whether every machine's own toolkit serves this build with nothing for the user to set."""
    for machine in machines:
        kit = best(build, jaxlib, machine)
        if not kit or not kit.complete or not kit.on_loader_path or any(objections(kit, build, jaxlib, machine)):
            return False
        if lacks_nccl(kit, jaxlib, machine) or any(tools_out_of_reach(kit, build, jaxlib, machine)):
            return False
    return True


def lacks_nccl(kit: Toolkit, jaxlib: Numbers, machine: Machine) -> bool:
    return len(machine.gpus_in_use) > 1 and jaxlib >= libraries.FIRST_WITH_NCCL_WHEEL and not kit.has_nccl


def tools_out_of_reach(kit: Toolkit, build: Build, jaxlib: Numbers, machine: Machine) -> Iterator[Objection]:
    """What goes wrong where XLA is left to find this toolkit's ptxas and libdevice by itself."""
    ptxas, lacks_libdevice = lookup.forecast(machine, jaxlib, with_wheels=False, toolkit=kit)
    if lookup.needs_ptxas(jaxlib, build.major, numbers(kit.cuda or "")):
        if ptxas is None:
            yield Objection(Cause.PTXAS_OLD_OR_MISSING, remark(Topic.TOOL_NOT_FOUND, tool="ptxas", root=kit.root))
        elif ptxas.version and ptxas.version != kit.ptxas:
            other = remark(Topic.PTXAS_BEFORE_TOOLKITS, path=ptxas.path)
            yield from ptxas_objections(ptxas.version, build, jaxlib, machine.capabilities, machine.cuda_ceiling, other)
    if lacks_libdevice:
        yield Objection(Cause.LIBDEVICE_MISSING, remark(Topic.TOOL_NOT_FOUND, tool="libdevice", root=kit.root))


def objections(kit: Toolkit | None, build: Build, jaxlib: Numbers, machine: Machine) -> Iterator[Objection]:
    if kit is None or not kit.cuda:
        yield Objection(Cause.CUDA_LIBRARY_MISMATCH, remark(Topic.NO_TOOLKIT, cuda=build.min_cuda, cudnn=build.cudnn))
        return
    release = numbers(kit.cuda)[:2]
    wrong_release = _release_objection(kit, release, build)
    if wrong_release:
        yield wrong_release
    yield from _missing_parts(kit, jaxlib)
    cudnn = remark(Topic.CUDNN_OF_TOOLKIT, root=kit.root)
    yield from cudnn_objections(kit.cudnn, build, jaxlib, machine.capabilities, cudnn)
    if not kit.ptxas:
        yield Objection(Cause.PTXAS_OLD_OR_MISSING, remark(Topic.TOOLKIT_HAS_NO_PTXAS, root=kit.root))
    elif not (wrong_release and wrong_release.hard):  # the age of its ptxas would say the same thing twice
        ptxas = remark(Topic.PTXAS_OF_TOOLKIT, root=kit.root)
        yield from ptxas_objections(kit.ptxas, build, jaxlib, machine.capabilities, None, ptxas)
    if len(machine.gpus_in_use) > 1 and jaxlib >= libraries.FIRST_CHECKING_SEVERAL_GPUS:
        rule = libraries.SEVERAL_GPUS
        # cuBLAS is numbered like its toolkit.
        if kit.cudnn and names.admits(rule.versions, kit.cudnn) and not names.admits(rule.spec, dotted(release)):
            yield Objection(Cause.CUDNN_MISMATCH, remark(Topic.RULE_BROKEN, why=rule.why), basis=rule.basis)
    ceiling = machine.cuda_ceiling
    if build.full_driver and ceiling and ceiling < release:
        why = remark(Topic.DRIVER_BEFORE_TOOLKIT, root=kit.root, cuda=dotted(release))
        yield Objection(Cause.DRIVER_TOO_OLD, why, basis=build.basis)


def _release_objection(kit: Toolkit, release: Numbers, build: Build) -> Objection | None:
    oldest, cause = build.oldest_cuda, Cause.CUDA_LIBRARY_MISMATCH
    if build.exact_cuda and release != oldest:
        why = remark(Topic.TOOLKIT_NOT_EXACT, wanted=dotted(oldest), root=kit.root, cuda=dotted(release))
        return Objection(cause, why, basis=build.basis)
    if release < oldest:
        why = remark(Topic.TOOLKIT_TOO_OLD, wanted=dotted(oldest), root=kit.root, cuda=dotted(release))
        return Objection(cause, why, basis=build.basis)
    if release < numbers(build.min_cuda):
        why = remark(Topic.TOOLKIT_TOLERATED, wanted=build.min_cuda, root=kit.root, cuda=dotted(release))
        return Objection(cause, why, hard=False, basis=_TOLERATED)
    return None


def _missing_parts(kit: Toolkit, jaxlib: Numbers) -> Iterator[Objection]:
    titles = tuple(cuda.TITLES.get(name, name) for name in kit.missing if name not in ("ptxas", "libdevice"))
    if titles:
        yield Objection(Cause.CUDA_LIBRARY_MISMATCH, remark(Topic.TOOLKIT_LACKS, root=kit.root, parts=titles))
    if "libdevice" in kit.missing and jaxlib >= builds.FIRST_WITHOUT_LIBDEVICE:
        yield Objection(Cause.LIBDEVICE_MISSING, remark(Topic.TOOLKIT_LACKS, root=kit.root, parts=("libdevice",)))


def cudnn_objections(
    version: str | None, build: Build, jaxlib: Numbers, capabilities: Sequence[str], cudnn: Wordable
) -> Iterator[Objection]:
    """`cudnn` names the copy in question."""
    if not version:
        why = remark(Topic.CUDNN_MISSING, wanted=build.cudnn, major=build.cudnn_major, cudnn=cudnn)
        yield Objection(Cause.CUDNN_MISMATCH, why)
        return
    have = numbers(version)
    if have[0] != build.cudnn_major or have < numbers(build.cudnn)[: len(have)]:
        why = remark(Topic.CUDNN_UNSUITED, wanted=build.cudnn, major=build.cudnn_major, cudnn=cudnn, version=version)
        yield Objection(Cause.CUDNN_MISMATCH, why, basis=build.basis)
    for rule in libraries.CEILINGS:
        applies = rule.cause is Cause.CUDNN_MISMATCH and names.admits(rule.versions, dotted(jaxlib))
        if applies and not names.admits(rule.spec, version):
            why = remark(Topic.CUDNN_REFUSED, cudnn=cudnn, version=version, why=rule.why)
            yield Objection(rule.cause, why, basis=rule.basis)
    for span in libraries.GPU_RANGES:
        applies = span.library == "cudnn" and any(span.covers(build.major, gpu) for gpu in capabilities)
        if applies and not names.admits(span.versions, version):
            why = remark(Topic.CUDNN_LACKS_GPU, cudnn=cudnn, version=version, why=span.why)
            yield Objection(span.cause, why, basis=span.basis)


def ptxas_objections(
    version: str, build: Build, jaxlib: Numbers, capabilities: Sequence[str], ceiling: Numbers | None, ptxas: Wordable
) -> Iterator[Objection]:
    """`ptxas` names the copy in question, and `ceiling` is the newest CUDA that the driver runs."""
    have, cause = numbers(version)[:2], Cause.PTXAS_OLD_OR_MISSING
    release = dotted(have)
    for gpu in capabilities:
        generation = gpus.generation(gpu)
        if have < numbers(generation.first_ptxas):
            why = remark(
                Topic.PTXAS_BEFORE_GPU, ptxas=ptxas, cuda=release, capability=gpu, wanted=generation.first_ptxas
            )
            yield Objection(cause, why)
        elif generation.last_major and have[0] > generation.last_major:
            yield Objection(cause, remark(Topic.PTXAS_DROPPED_GPU, ptxas=ptxas, cuda=release, capability=gpu))
    if have < build.oldest_cuda:
        why = remark(Topic.PTXAS_BEFORE_BUILD, ptxas=ptxas, cuda=release, wanted=build.min_cuda)
        yield Objection(cause, why, basis=build.basis)
    elif jaxlib >= builds.FIRST_WANTING_NEW_PTXAS and have < builds.NEW_PTXAS:
        why = remark(Topic.PTXAS_MAY_BE_OLD, ptxas=ptxas, cuda=release, wanted=dotted(builds.NEW_PTXAS))
        yield Objection(cause, why, hard=False, basis=_OLD_PTXAS)
    if ceiling and have[0] > ceiling[0]:
        if have[0] <= build.major:  # it is the one that this build needs
            cause = Cause.DRIVER_TOO_OLD
        yield Objection(cause, remark(Topic.PTXAS_PAST_DRIVER, ptxas=ptxas, cuda=release, major=ceiling[0]))
    elif not ceiling and have[0] > build.major:
        yield Objection(cause, remark(Topic.PTXAS_PAST_BUILD, ptxas=ptxas, cuda=release, major=have[0]), hard=False)
