"""A machine with AMD GPUs or TPU chips, as far as files show one: sysfs, device nodes and a ROCm that does nothing."""

import os
import re
import subprocess
import sys
import zipfile

# What the KFD topology says of each: gfx_target_version, simd_count and device_id.
MI210 = (90010, 416, 0x740F)
MI300 = (90402, 1216, 0x74A1)
RX_7900_XTX = (110000, 192, 0x744C)
RX_6700_XT = (100301, 80, 0x73DF)
RYZEN_IGPU = (100306, 4, 0x164E)
STRIX_HALO = (110501, 80, 0x1586)

_OF_THE_SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so|ld-linux")
_LOOK_UNDER = (
    "import functools, sys; from jaxfix.detection import look; from jaxfix.cli.app import main; "
    "look.detect = functools.partial(look.detect, sys.argv.pop(1)); sys.exit(main())"
)


def jaxfix_on(root):
    """The command that runs jaxfix with `root` as the place of /sys, /dev and /opt."""
    return [sys.executable, "-c", _LOOK_UNDER, str(root)]


def _write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def lay_out_gpus(root, *gpus, locations=None):
    """Node 0 is the CPU. The partitions of one card share its location."""
    nodes = root / "sys/class/kfd/kfd/topology/nodes"
    _write(nodes / "0/properties", "cpu_cores_count 32\nsimd_count 0\ngfx_target_version 0\nvendor_id 0\n")
    for number, (target, simds, device) in enumerate(gpus, 1):
        location = locations[number - 1] if locations else 256 * number
        lines = [
            *("cpu_cores_count 0", f"simd_count {simds}", "wave_front_size 64", f"gfx_target_version {target}"),
            *("vendor_id 4098", f"device_id {device}", f"location_id {location}", "domain 0"),
            *(f"drm_render_minor {127 + number}", "local_mem_size 0", f"unique_id {0xABC0 + number}"),
        ]
        _write(nodes / f"{number}/properties", "\n".join(lines) + "\n")
        _write(root / f"dev/dri/renderD{127 + number}")
    _write(root / "dev/kfd")


def lay_out_tpus(root, device="0x0063", count=4):
    for number in range(count):
        for name, value in {"vendor": "0x1ae0", "device": device, "class": "0xff0000"}.items():
            _write(root / f"sys/bus/pci/devices/0000:00:{4 + number:02x}.0/{name}", f"{value}\n")


def lay_out_rocm(root, version, sonames, at="opt/rocm"):
    """An installation whose libraries are empty files, which is all that detection looks at."""
    _write(root / at / ".info/version", f"{version}-81\n")
    for soname in sonames:
        _write(root / at / "lib" / soname)
    return root / at


def _readelf(path, option):
    return subprocess.run(["readelf", "--wide", option, path], capture_output=True, text=True, check=True).stdout


def _answer(function):
    return '(long) "a stub"' if re.search("Error(String|Name)", function) else "1"


def build_stubs(folder, binaries):
    """Libraries with the names that these binaries link, and with each of their functions. Every call fails."""
    sonames, symbols = set(), set()
    for binary in binaries:
        sonames.update(re.findall(r"\(NEEDED\).*\[(.+)\]", _readelf(binary, "--dynamic")))
        undefined = re.findall(r"GLOBAL +DEFAULT +UND +(\w+)(\S*)", _readelf(binary, "--dyn-syms"))
        symbols.update(name for name, tag in undefined if not re.match(r"@(GLIBC|CXXABI|GCC)", tag))
    symbols = {name for name in symbols if not re.match(r"_?Py", name)}
    folder.mkdir(parents=True, exist_ok=True)
    source = "".join(f"long {name}() {{ return {_answer(name)}; }}\n" for name in sorted(symbols))
    compile_ = ["gcc", "-shared", "-fPIC", "-fno-builtin", "-w", "-x", "c", "-"]
    # The loader takes a versioned symbol from a library without versions only if that is not the one it was linked to.
    subprocess.run([*compile_, "-o", folder / "libstubs.so"], input=source, text=True, check=True)
    for soname in sonames:
        if not _OF_THE_SYSTEM.match(soname):
            linking = ["-Wl,--no-as-needed", f"-L{folder}", "-lstubs", "-Wl,-rpath,$ORIGIN", f"-Wl,-soname,{soname}"]
            subprocess.run([*compile_, *linking, "-o", folder / soname], input="", text=True, check=True)


def stubs_for_wheels(folder, wheels, scratch):
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(scratch, [name for name in archive.namelist() if name.endswith(".so")])
    build_stubs(folder, list(map(os.fspath, scratch.rglob("*.so"))))
