"""The part of a machine file that is about AMD's GPUs and TPUs."""

from __future__ import annotations

from typing import Any

from jaxfix.detect.json_object import JsonObject
from jaxfix.model.accelerators import Amd, AmdGpu, AmdState, Rocm, Tpu
from jaxfix.model.machine import Machine
from jaxfix.rules import amd_gpus

KNOWN_KEYS = frozenset({
    "amd", "tpu", "other_accelerator", "rocm", "state", "problem", "gfx_override", "gfx", "integrated", "visible",
    "indices", "sonames", "folder", "is_default", "generation", "chips", "exposed",
})  # fmt: skip


def to_json(machine: Machine) -> dict[str, Any]:
    return {"other_accelerator": _in_a_word(machine), "amd": _amd_json(machine.amd), "tpu": _tpu_json(machine.tpu)}


def _in_a_word(machine: Machine) -> str | None:
    if machine.tpu:
        return "tpu"
    if machine.amd.gpu_in_sight and machine.amd.rocm != ():
        return "rocm"
    return None


def _amd_json(amd: Amd) -> dict[str, Any]:
    return {
        "gpus": list(map(_gpu_json, amd.gpus)),
        "state": str(amd.state),
        "problem": amd.problem,
        "gfx_override": amd.gfx_override,
        "rocm": None if amd.rocm is None else list(map(_rocm_json, amd.rocm)),
    }


def _gpu_json(gpu: AmdGpu) -> dict[str, Any]:
    return {
        "gfx": gpu.gfx,
        "name": gpu.name,
        "integrated": gpu.integrated,
        "in_use": gpu.in_use,
        "visible": gpu.visible,
        "indices": list(gpu.indices),
    }


def _rocm_json(rocm: Rocm) -> dict[str, Any]:
    return {
        "root": rocm.root,
        "version": rocm.version,
        "sonames": list(rocm.sonames),
        "folder": rocm.folder,
        "is_default": rocm.is_default,
    }


def _tpu_json(tpu: Tpu | None) -> dict[str, Any] | None:
    if tpu is None:
        return None
    return {"generation": tpu.generation, "chips": tpu.chips, "exposed": tpu.exposed}


def read_amd(top: JsonObject) -> Amd:
    amd = top.object("amd")
    if amd is None and top.word("other_accelerator") == "rocm":  # all that the first release wrote
        return Amd(gpus=(AmdGpu(),))
    if amd is None:
        return Amd()
    installations = None
    if amd.values.get("rocm") is not None:
        installations = tuple(map(_read_rocm, amd.objects("rocm")))
    return Amd(
        gpus=tuple(map(_read_gpu, amd.objects("gpus"))),
        rocm=installations,
        state=amd.choice("state", list(AmdState)) or AmdState.READY,
        problem=amd.text("problem"),
        gfx_override=_read_gfx(amd, "gfx_override"),
    )


def _read_gfx(holder: JsonObject, key: str) -> str | None:
    typed = holder.word(key)
    if typed and not typed.startswith(amd_gpus.gfx_of(typed) or " "):
        holder.reject(key, 'a target such as "gfx942"')
    return amd_gpus.gfx_of(typed)


def _read_gpu(gpu: JsonObject) -> AmdGpu:
    gfx = _read_gfx(gpu, "gfx") or amd_gpus.gfx_of(gpu.text("name") or "")
    integrated = gpu.flag("integrated")
    return AmdGpu(
        gfx=gfx,
        name=gpu.text("name"),
        integrated=gfx in amd_gpus.INTEGRATED if integrated is None else integrated,
        in_use=gpu.flag("in_use") is not False,
        indices=gpu.whole_numbers("indices"),
        visible=gpu.flag("visible") is not False,
    )


def _read_rocm(rocm: JsonObject) -> Rocm:
    return Rocm(
        root=rocm.text("root") or "",
        version=rocm.version("version", "7.2.1"),
        sonames=rocm.texts("sonames"),
        folder=rocm.text("folder"),
        is_default=bool(rocm.flag("is_default")),
    )


def read_tpu(top: JsonObject) -> Tpu | None:
    tpu = top.object("tpu")
    if tpu is not None:
        return Tpu(tpu.text("generation"), tpu.whole_number("chips"), tpu.flag("exposed") is not False)
    if top.word("other_accelerator") == "tpu":
        return Tpu()
    return None
