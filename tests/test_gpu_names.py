from __future__ import annotations

import pytest

from jaxfix.model.errors import BadInput
from jaxfix.request.gpu_names import parse_gpu
from jaxfix.rules.gpus import capability_of

NAMES = {
    "3.0": ["GeForce GTX 680", "Quadro K4200"],
    "3.5": ["Tesla K40m", "Tesla K20Xm", "GeForce GTX TITAN", "GeForce GTX TITAN Black", "GeForce GT 710"],
    "3.7": ["Tesla K80"],
    "5.0": ["GeForce GTX 750 Ti", "GeForce GTX 960M", "GeForce 940M", "GeForce 940MX", "Quadro M2000M"],
    "5.2": ["GeForce GTX TITAN X", "GeForce GTX 970M", "GeForce GTX 965M", "Quadro M2000", "Tesla M60"],
    "5.3": ["NVIDIA Tegra X1"],
    "6.0": ["Tesla P100-PCIE-16GB", "Quadro GP100"],
    "6.1": ["TITAN X (Pascal)", "NVIDIA TITAN Xp", "Quadro P520", "Quadro P1000", "P106-100", "GeForce MX330"],
    "7.0": ["Tesla V100S-PCIE-32GB", "GRID V100DX-16Q", "NVIDIA TITAN V"],
    "7.5": ["NVIDIA T4G", "NVIDIA T550 Laptop GPU", "Quadro RTX 5000", "GeForce GTX 1660 SUPER", "GRID RTX6000P-6Q"],
    "8.0": ["NVIDIA A100 80GB PCIe MIG 1g.10gb", "GRID A100D-40C", "NVIDIA A800-SXM4-80GB", "NVIDIA A30"],
    "8.6": ["NVIDIA A10G", "NVIDIA RTX A500 Laptop GPU", "NVIDIA RTX A4500", "NVIDIA GeForce RTX 2050"],
    "8.7": ["Orin (nvgpu)", "Jetson Orin Nano"],
    "8.9": ["NVIDIA L40S", "NVIDIA RTX 4000 SFF Ada Generation", "NVIDIA RTX 2000E Ada Generation"],
    "9.0": ["NVIDIA H100 80GB HBM3", "NVIDIA H100L-94C", "NVIDIA H20-3e", "NVIDIA GH200 480GB"],
    "10.3": ["NVIDIA B300 SXM6 AC"],
    "12.0": ["NVIDIA GeForce RTX 5090", "NVIDIA RTX PRO 6000 Blackwell Server Edition", "NVIDIA RTX 6000D"],
    "12.1": ["NVIDIA GB10"],
    # Cut short, or sold with chips of two generations.
    None: ["", "NVIDIA GeForce ...", "NVIDIA RTX 6000", "GeForce GT 730"],
}


@pytest.mark.parametrize("capability", NAMES)
def test_names_as_the_driver_gives_them(capability):
    assert {name: capability_of(name) for name in NAMES[capability]} == dict.fromkeys(NAMES[capability], capability)


@pytest.mark.parametrize("typed", ["8.6", "86", "sm_86", " RTX3090 ", "3090", "rtx-3080-ti", "a6000"])
def test_names_as_people_type_them(typed):
    assert parse_gpu(typed) == "8.6"


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(BadInput) as caught:
        parse_gpu("a1oo")
    assert "a100" in caught.value.remedy
