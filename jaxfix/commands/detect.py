"""`jaxfix detect`: this machine, and where each fact came from."""

from __future__ import annotations

from jaxfix.base.text import listed
from jaxfix.commands import show
from jaxfix.commands.session import Session
from jaxfix.detect import machine_file
from jaxfix.model import names
from jaxfix.rules import cuda


def main(session: Session) -> int:
    session.take_no_arguments()
    session.look_around()
    machine, environment, console = session.host, session.environment, session.console
    stack = {name: dist.version for name, dist in sorted(environment.dists.items()) if names.in_stack(name)}
    platform = environment.platform
    if console.as_json:
        python = {"version": platform.python_name, "abi": platform.abi, "platform_tags": platform.platform_tags()}
        console.document({**machine_file.to_json(machine), "python": {**python, "packages": stack}})
        return 0
    traits = {"WSL2": machine.wsl, "container": machine.container, "login node": machine.login_node}
    traits.update({f"Jetson, L4T {machine.tegra}": bool(machine.tegra), "no AVX": machine.avx is False})
    traits.update(
        {"AVX": bool(machine.avx), f"CUDA {machine.base_image_cuda} base image": bool(machine.base_image_cuda)}
    )
    console.say(f"System:   {', '.join([str(platform), *(name for name, holds in traits.items() if holds)])}")
    console.say(f"Wheels:   {platform.abi}, up to {platform.platform_tags()[0]}")
    console.say(f"GPU:      {show.hardware_text(machine)}")
    if machine.gpu_problem:
        console.say(f"          {machine.gpu_state}: {machine.gpu_problem}", "yellow")
    for kit in machine.toolkits:
        console.say(f"Toolkit:  {show.toolkit_text(kit)}")
        versions = [f"{cuda.TITLES.get(copy.name, copy.name)} {copy.version or '?'}" for copy in kit.libraries]
        console.say(f"          {', '.join(dict.fromkeys(versions)) or 'no libraries'}")
        loader = "on" if kit.on_loader_path else "not on"
        console.say(f"          found by {listed(kit.found_by)}; {loader} the loader's path")
    for copy in machine.shadowing:
        console.say(f"In reach: {copy.path} ({copy.version or 'version unknown'}), by {copy.found_by}")
    console.say(f"Packages: {environment.prefix}")
    console.say(
        f"          {', '.join(f'{name} {version}' for name, version in stack.items()) or 'no part of the stack'}"
    )
    for fact, source in machine.sources.items():
        console.say(f"Source:   {fact} from {source}")
    for note in machine.notes:
        console.say(f"Note:     {note}")
    return 0
