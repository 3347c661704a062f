"""`jaxfix detect`: this machine, and where each fact came from."""

from __future__ import annotations

from typing import Iterator

from jaxfix.base.text import listed
from jaxfix.cli import inputs, show
from jaxfix.cli.console import Colour, Console
from jaxfix.cli.invocation import Invocation
from jaxfix.detection import machine_file
from jaxfix.model import names
from jaxfix.model.accelerators import Amd
from jaxfix.model.environment import Environment
from jaxfix.model.machine import Machine, Toolkit
from jaxfix.rules import cuda


def main(invocation: Invocation) -> int:
    invocation.arguments.take_no_words()
    environment, machine = inputs.without_requirements(invocation).environment, invocation.host()
    if not invocation.console.as_json:
        _show(invocation.console, machine, environment)
        return 0
    platform = environment.platform
    python = {
        "version": platform.python_name,
        "abi": platform.abi,
        "platform_tags": platform.platform_tags(),
        "packages": _stack(environment),
    }
    invocation.console.document({**machine_file.to_json(machine), "python": python})
    return 0


def _stack(environment: Environment) -> dict[str, str]:
    return {name: dist.version for name, dist in sorted(environment.dists.items()) if names.in_stack(name)}


def _show(console: Console, machine: Machine, environment: Environment) -> None:
    platform = environment.platform
    console.say(f"System:   {', '.join([str(platform), *_traits(machine)])}")
    console.say(f"Wheels:   {platform.abi}, up to {platform.platform_tags()[0]}")
    console.say(f"GPU:      {show.hardware_text(machine)}")
    if machine.gpu_problem:
        console.say(f"          {machine.gpu_state}: {machine.gpu_problem}", Colour.YELLOW)
    _show_amd(console, machine.amd)
    for kit in machine.toolkits:
        _show_toolkit(console, kit)
    for copy in machine.shadowing:
        console.say(f"In reach: {copy.path} ({copy.version or 'version unknown'}), by {copy.found_by}")
    packages = ", ".join(f"{name} {version}" for name, version in _stack(environment).items())
    console.say(f"Packages: {environment.prefix}")
    console.say(f"          {packages or 'no part of the stack'}")
    for fact, source in machine.sources.items():
        console.say(f"Source:   {fact} from {source}")
    for note in machine.notes:
        console.say(f"Note:     {note}")


def _traits(machine: Machine) -> Iterator[str]:
    if machine.wsl:
        yield "WSL2"
    if machine.container:
        yield "container"
    if machine.login_node:
        yield "login node"
    if machine.tegra:
        yield f"Jetson, L4T {machine.tegra}"
    if machine.avx:
        yield "AVX"
    elif machine.avx is False:
        yield "no AVX"
    if machine.base_image_cuda:
        yield f"CUDA {machine.base_image_cuda} base image"


def _show_amd(console: Console, amd: Amd) -> None:
    if amd.problem:
        console.say(f"          {amd.state}: {amd.problem}", Colour.YELLOW)
    for gpu in amd.gpus:
        if gpu not in amd.gpus_in_use:
            console.say(f"          not in use: AMD {gpu.gfx} ({'integrated' if gpu.visible else 'not visible'})")
    if amd.gfx_override:
        console.say(f"          HSA_OVERRIDE_GFX_VERSION makes it pass for {amd.gfx_override}")
    for rocm in amd.rocm or ():
        loader = "not on" if rocm.folder else "on"
        console.say(f"Toolkit:  {rocm.title}, with {len(rocm.sonames)} libraries; {loader} the loader's path")


def _show_toolkit(console: Console, kit: Toolkit) -> None:
    versions = [f"{cuda.TITLES.get(copy.name, copy.name)} {copy.version or '?'}" for copy in kit.libraries]
    loader = "on" if kit.on_loader_path else "not on"
    console.say(f"Toolkit:  {show.toolkit_text(kit)}")
    console.say(f"          {', '.join(dict.fromkeys(versions)) or 'no libraries'}")
    console.say(f"          found by {listed(kit.found_by)}; {loader} the loader's path")
