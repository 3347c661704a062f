"""Hold the rules against the measurements. Each function yields one sentence per contradiction, and nothing is stored.

The `measure` function of each part describes the data that is judged here.
"""

from __future__ import annotations

from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from jaxfix.rules import builds, cuda, libraries, releases
from jaxfix.rules.basis import REPORTED
from tools.audit import gpu_code, predictions
from tools.audit.experiments import State, compiled
from tools.audit.forbidden import PLAN_SECONDS, Answer, Outcome
from tools.audit.local import Case, Toolkit
from tools.audit.monolith import EXPECTED as EXPECTED_OF_MONOLITH
from tools.audit.monolith import VERSION as MONOLITH
from tools.audit.stacks import PLUGIN_LIBRARIES, Combination
from tools.audit.versions import admits, dotted, numbers

Data = Mapping[str, Any]


class ExpectedRefusal(NamedTuple):
    """Why jaxfix is right to refuse a plugin that is on the index, and the cause that it should give."""

    cause: str
    reason: str


# By release of jax and CUDA major. Every other combination must install.
EXPECTED_REFUSALS = {
    ("0.4.22", 12): ExpectedRefusal("wheel-not-resolvable", "the index has no jax-cuda12-pjrt 0.4.22"),
}
# A library that fails to load takes with it those that link to it.
_LINKED_FROM = {"cusparse": ("cusolver",)}


# The parts `stacks` and `local`


def coverage(every: Sequence[Combination]) -> Iterator[str]:
    """What the rules or the expected refusals speak of must be among the combinations."""
    if not any(numbers(combination.release.jax) == builds.LAST_AUDITED for combination in every):
        yield f"the rules call jax {dotted(builds.LAST_AUDITED)} audited, and no combination tries it"
    plugins = {(combination.release.jaxlib, combination.major) for combination in every}
    for build in builds.BUILDS:
        if build.kind == builds.PLUGIN and (build.first, build.major) not in plugins:
            yield f"the rules describe the CUDA {build.major} plugin {build.first}, and no combination tries it"
    tried = {(combination.release.jax, combination.major) for combination in every}
    for jax, major in EXPECTED_REFUSALS:
        if (jax, major) not in tried:
            yield f"jax {jax} on CUDA {major} is an expected refusal, and no combination tries it"


def stacks(results: Mapping[Combination, Data]) -> Iterator[str]:
    for combination, result in results.items():
        for problem in _stack(combination, result):
            yield f"{combination}: {problem}"


def _stack(combination: Combination, result: Data) -> Iterator[str]:
    release, major, _ = combination
    expected = EXPECTED_REFUSALS.get((release.jax, major))
    error = result["install"].get("error")
    if error:
        if not expected or error["cause"] != expected.cause:
            yield f"refused ({error['cause']}): {error['message']}"
        return
    if expected:
        yield f"installed, though a refusal was expected because {expected.reason}"
    pins = result["install"]["pins"]
    if pins["jax"] != release.jax:
        yield f"jax {pins['jax']} was installed instead"
    backend = "cpu"
    if major:
        backend = f"cuda{major}"
    if result["install"]["backend"] != backend:
        yield f"the back end is {result['install']['backend']}"
        return
    yield from _smoke_test(result)
    if major:
        yield from _plugin_libraries(pins["jaxlib"], major, result["plugin"])
        yield from _plugin_kernels(pins["jaxlib"], major, result["kernels"])


def _highest_level(install: Data) -> str:
    """The level of the smoke test that an install must reach on a machine with no GPU."""
    if install["backend"] == "cpu":
        return "cpu"
    if numbers(install["pins"]["jaxlib"]) < builds.FIRST_WITH_COMPILE:
        return "load"
    return "compile"


def _smoke_test(result: Data) -> Iterator[str]:
    verification = result["verify"]
    if not verification["passed"]:
        failed = [f"{check['name']}: {check['detail']}" for check in verification["checks"] if not check["passed"]]
        yield f"the smoke test failed ({'; '.join(failed)})"
    level = _highest_level(result["install"])
    if verification["level"] != level:
        yield f"the smoke test ran at level {verification['level']}, not {level}"


def _cudart_version(code: int) -> tuple[int, ...]:
    return code // 1000, code % 1000 // 10


def _cudnn_version(code: int) -> tuple[int, ...]:
    unit = 1000
    if code >= 90000:  # cuDNN 9 gave the minor version a second digit.
        unit = 10000
    return code // unit, code % unit // 100, code % 100


def _plugin_libraries(jaxlib: str, major: int, plugin: Data) -> Iterator[str]:
    if plugin["error"]:
        yield f"the plugin could not be asked about its libraries: {plugin['error']}"
        return
    build = builds.build_for(jaxlib, major)
    constants = [
        ("CUDA", _cudart_version(plugin["built"]["cuda_runtime"]), numbers(build.built_cuda)),
        ("cuDNN", _cudnn_version(plugin["built"]["cudnn"]), numbers(build.cudnn)),
    ]
    for title, built, ruled in constants:
        if built[: len(ruled)] != ruled:
            yield f"built with {title} {dotted(built)}; the rules say {dotted(ruled)}"
    for library, spelling in PLUGIN_LIBRARIES.items():
        stem, suffixes = cuda.SONAMES[library]
        suffix = suffixes.get(major)
        if library == "cudnn":
            suffix = str(numbers(build.cudnn)[0])
        if suffix and spelling in plugin["built"]:
            loaded = [name for name in plugin["loaded"] if name.startswith(f"{stem}.so")]
            if not any(name.startswith(f"{stem}.so.{suffix}") for name in loaded):
                yield f"the plugin loaded {loaded}; the rules say {stem}.so.{suffix}"


def _plugin_kernels(jaxlib: str, major: int, kernels: Data) -> Iterator[str]:
    allowed = predictions.plugin_gpus(jaxlib, major)
    for gpu in predictions.x86_gpus():
        if gpu.basis.kind == REPORTED:
            continue  # No release names these GPUs among its targets, so its kernels say nothing about them.
        has_code = gpu_code.has_machine_code(kernels, gpu.capability)
        if has_code and gpu not in allowed:
            yield f"the plugin has machine code for {gpu.capability}, which the rules forbid"
        if not has_code and gpu in allowed:
            yield f"the plugin has no machine code for {gpu.capability}, which the rules allow"


def local(results: Mapping[Case, Data]) -> Iterator[str]:
    for case, result in results.items():
        for problem in _local_case(case, result):
            yield f"{case.name}: {problem}"


def _read_correctly(toolkit: Toolkit, found: Data | None) -> bool:
    if not found or found["cuda"] != toolkit.cuda or found.get("missing"):
        return False
    if toolkit.cudnn and found["cudnn"]:
        return admits(f"=={toolkit.cudnn}.*", found["cudnn"])
    return found["cudnn"] == toolkit.cudnn


def _local_case(case: Case, result: Data) -> Iterator[str]:
    for toolkit in case.toolkits:
        found = result["toolkits"].get(toolkit.folder)
        if not _read_correctly(toolkit, found):
            yield f"{toolkit.folder} was read as {found}"
    install = result["install"]
    error = install.get("error")
    if error:
        if error["cause"] != case.refusal:
            yield f"refused ({error['cause']}): {error['message']}"
        return
    if install["backend"] != case.backend:
        yield f"installed for {install['backend']}; expected {case.backend or 'a refusal'}"
    for package in install["pins"]:
        if cuda.library_of(package):
            yield f"pip's {package} was installed"
    yield from _smoke_test(result)


# The part `libraries`


def links(floors: Data) -> Iterator[str]:
    """The oldest release that defines the symbols a library imports must be the oldest that the rules allow."""
    for package, versions in floors.items():
        for version, linked in versions.items():
            for other, found in linked.items():
                allowed = [
                    candidate
                    for candidate in floors[other]
                    if not predictions.bounds_broken(libraries.LINKS, {package: version, other: candidate})
                ]
                ruled = next(iter(allowed), None)
                if found["oldest"] != ruled:
                    yield f"{package} {version} needs {other} from {found['oldest']}; the rules say from {ruled}"
                for lacking in found["newer_but_lacking"]:
                    if lacking in allowed:
                        yield f"{package} {version} is allowed with {other} {lacking}, which lacks its symbols"


def loads(measured: Data) -> Iterator[str]:
    """A library must fail to load exactly when the rules forbid it beside the others in its set."""
    for requirements, result in measured.items():
        explained = set()
        for link in predictions.bounds_broken(libraries.LINKS, result["versions"]):
            library = cuda.library_of(link.package)
            assert library
            if not _errors_of(library, result):
                yield f"{requirements}: {link.package} loads, though the rules ask for {link.requirement}"
            for failing in (library, *_LINKED_FROM.get(library, ())):
                explained.update(_errors_of(failing, result))
        for filename, message in result["errors"].items():
            if filename not in explained:
                yield f"{requirements}: the rules allow this set, and {filename} does not load: {message}"


def _errors_of(library: str, result: Data) -> list[str]:
    stem, _ = cuda.SONAMES[library]
    return [filename for filename in result["errors"] if filename.startswith(f"{stem}.so")]


def gpu_ranges(targets: Data) -> Iterator[str]:
    """A cuDNN or NCCL that the rules allow for a GPU must hold code for it. One that they forbid must hold none."""
    for library in ("cudnn", "nccl"):
        for major in cuda.MIN_DRIVER:
            package = cuda.wheel_name(library, major)
            for version, code in targets.get(package, {}).items():
                if numbers(version) >= numbers(_oldest_in_use(library, major)):
                    for problem in _gpu_range(library, major, version, code):
                        yield f"{package} {version} {problem}"


def _oldest_in_use(library: str, major: int) -> str:
    """No plan takes an older release, whatever the GPU."""
    if library == "nccl":
        return libraries.floors(f"{major}.0")["nccl"]
    with_wheels = [build for build in builds.BUILDS if numbers(build.first) >= builds.FIRST_WITH_PIP_LIBRARIES]
    return min((build.cudnn for build in with_wheels if build.major == major), key=numbers)


def _gpu_range(library: str, major: int, version: str, code: Data) -> Iterator[str]:
    if not code["sass"]:
        yield "holds no machine code that the audit can read"
        return
    for gpu in predictions.x86_gpus():
        if gpu.basis.kind == REPORTED or not predictions.major_serves(major, gpu):
            continue
        allowed = predictions.ranges_allow(library, major, version, gpu)
        has_machine_code = gpu_code.has_machine_code(code, gpu.capability)
        # PTX alone contradicts neither side: only a GPU can show whether the driver's compilation of it works.
        if allowed and not has_machine_code and not gpu_code.has_ptx(code, gpu.capability):
            yield f"is allowed for {gpu.capability}, and has no code for it"
        if not allowed and has_machine_code:
            yield f"is forbidden for {gpu.capability}, and has machine code for it"


# The parts `compilers` and `old`


def _expected_ptxas(jax: str) -> list[str]:
    if numbers(jax) >= builds.FIRST_WITHOUT_PTXAS:
        return []
    if numbers(jax) >= builds.FIRST_PREFERRING_WHEEL_PTXAS:
        return ["wheel"]
    return ["path"]


def compilers(measured: Data) -> Iterator[str]:
    """Compiling for an absent GPU must work from the release that the rules name, with the ptxas that they name."""
    for jax, cases in measured.items():
        default = cases["default"]
        should_compile = numbers(jax) >= builds.FIRST_WITH_COMPILE
        if not compiled(default):
            if should_compile:
                yield f"jax {jax} cannot compile for an absent GPU: {default['error']}"
        elif not should_compile:
            yield f"jax {jax} can compile for an absent GPU, and the rules say that it cannot"
        elif default["ptxas"] != _expected_ptxas(jax):
            yield f"jax {jax} compiled with the ptxas of {default['ptxas']}; the rules say {_expected_ptxas(jax)}"


def ceilings(measured: Data) -> Iterator[str]:
    """An old jax must work with the NumPy and SciPy that the rules allow, and with none that they forbid."""
    for jaxlib, found in measured.items():
        for jax, result in found["jax"].items():
            for problem in _ceiling(jax, jaxlib, result):
                yield f"jax {jax} on jaxlib {jaxlib} {problem}"


def _ceiling(jax: str, jaxlib: str, result: Data) -> Iterator[str]:
    pair = {"jax": jax, "jaxlib": jaxlib}
    if result["passed_with"]:
        for bound in predictions.bounds_broken(releases.CEILINGS, {**pair, **result["passed_with"]}):
            yield f"works with {result['passed_with']}, though the rules ask for {bound.requirement}"
    elif not admits(releases.accepted_jaxlibs(jax), jaxlib):
        return  # conda-forge lacks the jaxlib of the oldest releases, and failing on another one shows nothing.
    for trial in result["failed"]:
        if not predictions.bounds_broken(releases.CEILINGS, {**pair, **trial["versions"]}):
            yield f"fails with {trial['versions']}, which the rules allow: {trial['error']}"
            return
    if not result["passed_with"]:
        yield "fails under every ceiling that was tried"


# The part `forbidden`


def forbidden(outcomes: Mapping[str, Sequence[Outcome]]) -> Iterator[str]:
    """A forbidden set must fail and the planner must not offer it. The allowed set beside it must not fail."""
    for kind, of_kind in outcomes.items():
        if not of_kind:
            yield f"no limit of the kind '{kind}' was tried"
        for name, bad, good in of_kind:
            if bad.evidence.state is State.WORKS:
                yield f"{name} is forbidden, and works. {bad.evidence.detail}".strip()
            if bad.answer is Answer.OFFERS:
                yield f"{name} is forbidden, and the planner offers it"
            if Answer.HANGS in (bad.answer, good.answer):
                yield f"{name}: the planner gave no answer in {PLAN_SECONDS} seconds"
            if good.evidence.state is State.FAILS:
                yield f"{name} is forbidden, and the allowed set beside it fails: {good.evidence.detail}"


def unproved(outcomes: Mapping[str, Sequence[Outcome]]) -> Iterator[str]:
    """The trials that contradict nothing and yet show less than the others."""
    for of_kind in outcomes.values():
        for name, bad, good in of_kind:
            if bad.evidence.state is State.ONLY_PTX:
                yield f"{name} might run by way of PTX: {bad.evidence.detail}"
            if good.evidence.state is State.ONLY_PTX:
                yield f"{name}: the allowed set beside it has only PTX for that GPU"
            if good.answer is Answer.REFUSES:
                yield f"{name}: the planner refuses the allowed set too, so its refusal may have another cause"


def messages(found: Mapping[str, bool]) -> Iterator[str]:
    yield from (f"Its source does not hold this pattern: {pattern}" for pattern in found if not found[pattern])


def monolith(result: Data) -> Iterator[str]:
    jaxlib = result["install"].get("pins", {}).get("jaxlib")
    if jaxlib != MONOLITH:
        yield f"jaxfix did not install jaxlib {MONOLITH}: {result['install'].get('error') or jaxlib}"
    for name, verify in result["cases"].items():
        outcome = verify["level"] if verify["passed"] else verify["error"]["cause"]
        if outcome != EXPECTED_OF_MONOLITH[name]:
            yield f"jaxlib {MONOLITH}, {name}: {outcome}, and not {EXPECTED_OF_MONOLITH[name]}"
