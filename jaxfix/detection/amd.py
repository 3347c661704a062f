"""AMD's GPUs, from the topology that the kernel's KFD driver publishes. It takes no root and starts no GPU."""

from __future__ import annotations

import os
import re
from typing import Mapping, NamedTuple, Sequence

from jaxfix.detection.host import head
from jaxfix.model.accelerators import Amd, AmdGpu, AmdState
from jaxfix.rules import amd_gpus
from jaxfix.system.files import list_folder

NODES = "/sys/class/kfd/kfd/topology/nodes"
_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


class Node(NamedTuple):
    """A GPU as the topology lists it: a whole card, or one partition of it."""

    gfx: str | None
    card: tuple[int, ...]  # the same for the partitions of one card
    uuid: str
    render_minor: int | None


def parse_node(text: str, number: int) -> Node | None:
    """None for a processor."""
    values = {key: int(value) for key, value in re.findall(r"(?m)^(\w+) +([0-9]{1,20})\s*$", text)}
    if not values.get("simd_count") or values.get("vendor_id") != amd_gpus.PCI_VENDOR:
        return None
    gfx, target = None, values.get("gfx_target_version", 0)  # old kernels do not give it
    if 60000 <= target < 1000000:
        gfx = amd_gpus.gfx_name(target // 10000, target // 100 % 100, target % 100)
    card: tuple[int, ...] = (number,)
    if values.get("location_id"):  # its last three bits count the partitions
        card = (values.get("domain", 0), values["location_id"] >> 3)
    return Node(gfx, card, f"GPU-{values.get('unique_id', 0):016x}", values.get("drm_render_minor") or None)


def chosen(value: str | None, nodes: Sequence[Node]) -> list[Node]:
    """Those that a variable lists, by index or UUID. ROCm stops at the first entry that names none."""
    if value is None:
        return list(nodes)
    found: list[Node] = []
    for entry in (entry.strip() for entry in value.split(",")):
        if re.fullmatch("[0-9]{1,6}", entry):
            matches = list(nodes[int(entry) : int(entry) + 1])
        else:
            matches = [node for node in nodes if len(entry) > 4 and node.uuid.lower().startswith(entry.lower())]
        if len(matches) != 1 or any(node is matches[0] for node in found):
            break
        found += matches
    return found


def describe(root: str, env: Mapping[str, str]) -> Amd:
    numbers = sorted(int(name) for name in list_folder(root + NODES) if re.fullmatch("[0-9]{1,9}", name))
    texts = {number: head(f"{root}{NODES}/{number}/properties") for number in numbers}
    nodes = list(filter(None, (parse_node(text, number) for number, text in texts.items())))
    if not nodes and not all(texts.values()):  # the kernel lets nobody read about a GPU that their cgroup denies
        return Amd(
            (AmdGpu(),), state=AmdState.NOT_EXPOSED, problem="The kernel lists a GPU that this process may not use."
        )
    if not nodes:
        return Amd()
    reachable, state, problem = _reachable(root, nodes)
    # HIP counts among those that the runtime below it has left.
    variables = [
        "ROCR_VISIBLE_DEVICES",
        "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in env else "CUDA_VISIBLE_DEVICES",
    ]
    visible = reachable
    for variable in variables:
        visible = chosen(env.get(variable), visible)
        if not visible and state is AmdState.READY:
            state, problem = AmdState.HIDDEN, f"{variable} hides every AMD GPU."
    gpus = _cards(nodes, reachable, visible or reachable or nodes)
    return Amd(gpus, state=state, problem=problem, gfx_override=amd_gpus.gfx_of_override(env.get(_OVERRIDE, "")))


def _reachable(root: str, nodes: Sequence[Node]) -> tuple[list[Node], AmdState, str | None]:
    """A container or a job is given the render nodes of only some GPUs, and ROCm counts no other."""

    def files_of(node: Node) -> list[str]:
        if node.render_minor is None:
            return ["/dev/kfd"]
        return ["/dev/kfd", f"/dev/dri/renderD{node.render_minor}"]

    def closed(node: Node) -> list[str]:
        return [path for path in files_of(node) if not os.access(root + path, os.R_OK | os.W_OK)]

    exposed = [node for node in nodes if all(os.path.exists(root + path) for path in files_of(node))]
    reachable = [node for node in exposed if not closed(node)]
    if reachable:
        return reachable, AmdState.READY, None
    if exposed:
        return [], AmdState.NO_ACCESS, f"This user may not read and write {closed(exposed[0])[0]}."
    return [], AmdState.NOT_EXPOSED, f"The kernel lists an AMD GPU, but there is no {closed(nodes[0])[0]}."


def _cards(nodes: Sequence[Node], reachable: Sequence[Node], visible: Sequence[Node]) -> tuple[AmdGpu, ...]:
    cards: dict[tuple[int, ...], AmdGpu] = {}
    for node in nodes:
        indices = tuple(index for index, other in enumerate(reachable) if other.card == node.card)
        is_visible = any(other.card == node.card for other in visible)
        cards[node.card] = AmdGpu(node.gfx, None, node.gfx in amd_gpus.INTEGRATED, is_visible, indices, is_visible)
    has_a_real_one = any(gpu.visible and not gpu.integrated for gpu in cards.values())
    return tuple(gpu._replace(in_use=False) if gpu.integrated and has_a_real_one else gpu for gpu in cards.values())
