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


# From the list of GPUs in NVIDIA's open-gpu-kernel-modules. The range of a PCI id there gives the chip.
LISTED = {
    "7.5": "T400E, T400 4GB, T500, T600 Laptop GPU, T1000 8GB, T1200 Laptop GPU, Quadro T2000 with Max-Q Design, "
    "DGX Display, CMP 30HX, GeForce MX450, GeForce MX550, GeForce GTX 1630, GeForce GTX 1650 Ti, Quadro RTX 3000",
    "8.0": "AX800, A100-PG509-200, A100-SXM-64GB, PG506-232, PG509-210, A800 40GB Active, A800 80GB PCIe LC",
    "8.6": "RTX A4000H, RTX A400, RTX A1000 6GB Laptop GPU, RTX A2000 12GB, RTX A3000 12GB Laptop GPU, RTX A5500, "
    "A2, A16, A40, A10M, CMP 70HX, CMP 90HX, GeForce MX570 A, GeForce RTX 3050 OEM, GeForce RTX 3050Ti Laptop GPU, "
    "GeForce RTX 3050 4GB Laptop GPU",
    "8.9": "GeForce RTX 3050 A Laptop GPU, GeForce RTX 4090 D, GeForce RTX 4070 Ti SUPER, GeForce RTX 4050 Laptop GPU, "
    "RTX 500 Ada Generation Laptop GPU, RTX 3500 Ada Generation Embedded GPU, RTX 5880 Ada Generation, L2, L4, L20, L40",
    "9.0": "H20 NVL16, H100 NVL, H800 PCIe, H200 NVL, GH200 144G HBM3e",
    "10.0": "B200, GB200",
    "12.0": "GeForce RTX 5090 D v2, GeForce RTX 5050, RTX PRO 500 Blackwell Embedded GPU, RTX PRO 5000 72GB Blackwell",
}


@pytest.mark.parametrize("capability", LISTED)
def test_the_names_on_nvidias_list(capability):
    assert [name for name in LISTED[capability].split(", ") if capability_of(f"NVIDIA {name}") != capability] == []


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
