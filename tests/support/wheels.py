"""Tiny wheels, built on the fly."""

import base64
import hashlib
import zipfile


def build(folder, name, version, requires=(), files=None, tag="py3-none-any", python=None, scripts=None):
    stem = name.replace("-", "_")
    info = f"{stem}-{version}.dist-info"
    contents = {f"{stem}/__init__.py": f"__version__ = {version!r}\n"} if files is None else dict(files)
    extras = {line.split('extra == "')[1].rstrip('"') for line in requires if 'extra == "' in line}
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    fields += [f"Requires-Python: {python}"] * bool(python) + [f"Provides-Extra: {extra}" for extra in sorted(extras)]
    contents[f"{info}/METADATA"] = "\n".join(fields + [f"Requires-Dist: {line}" for line in requires]) + "\n"
    contents[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {tag}\n"
    if scripts:
        contents[f"{info}/entry_points.txt"] = "[console_scripts]\n" + "".join(f"{s} = {stem}:main\n" for s in scripts)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stem}-{version}-{tag}.whl"
    write(path, {member: text if isinstance(text, bytes) else text.encode() for member, text in contents.items()}, info)
    return path


def record_line(member, data):
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{member},sha256={digest},{len(data)}\n"


def write(path, contents, info):
    record = ""
    with zipfile.ZipFile(path, "w") as wheel:
        for member, data in contents.items():
            entry = zipfile.ZipInfo(member)
            if member.endswith("/bin/ptxas"):
                entry.external_attr = 0o100755 << 16
            wheel.writestr(entry, data)
            record += record_line(member, data)
        wheel.writestr(zipfile.ZipInfo(f"{info}/RECORD"), f"{record}{info}/RECORD,,\n")


def retag(source, folder, tag):
    """A copy of a wheel under a local version, such as 0.4.25+cuda11.cudnn86."""
    name, version, rest = source.name.split("-", 2)
    old, new = f"{name}-{version}.dist-info", f"{name}-{version}+{tag}.dist-info"
    with zipfile.ZipFile(source) as wheel:
        members = [member for member in wheel.namelist() if not member.endswith(("/", "/RECORD"))]
        contents = {member.replace(old, new): wheel.read(member) for member in members}
    contents[f"{new}/METADATA"] = contents[f"{new}/METADATA"].replace(
        f"Version: {version}".encode(), f"Version: {version}+{tag}".encode()
    )
    folder.mkdir(parents=True, exist_ok=True)
    write(folder / f"{name}-{version}+{tag}-{rest}", contents, new)
    return folder / f"{name}-{version}+{tag}-{rest}"


_BACKEND = """\
import glob, shutil
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    (wheel,) = glob.glob("*.whl")
    shutil.copy(wheel, wheel_directory)
    return wheel
build_editable = build_wheel
"""


def project(folder, *arguments, **options):
    """A source folder whose build gives the wheel that `build` would."""
    build(folder, *arguments, **options)
    (folder / "backend.py").write_text(_BACKEND)
    (folder / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    return folder


def library(folder, name, version, requires=()):
    """One of NVIDIA's wheels. As with the real ones, cuDNN and NCCL of every major share a file."""
    part = name.split("-cu1")[0].replace("nvidia-", "").replace("-", "_")
    files = {"nvidia/__init__.py": "", f"nvidia/{part}/lib/lib{part}.so.2": f"{name} {version}"}
    return build(folder, name, version, requires, files)


def jax(folder, version, majors=(12,), cudnn=">=9.1,<10", numpy="", files=None):
    """jax, jaxlib and plugins, shaped like those from 0.4.30 on."""
    extras = [f'jax-cuda{major}-plugin[with-cuda]=={version}; extra == "cuda{major}"' for major in majors]
    build(folder, "jax", version, [f"jaxlib=={version}", f"numpy{numpy}", "opt-einsum", *extras], files)
    build(folder, "jaxlib", version, ["numpy"])
    for major in majors:
        wheels = [f"nvidia-cudnn-cu{major}{cudnn}", f"nvidia-nccl-cu{major}"]
        needs = [f"jax-cuda{major}-pjrt=={version}", *(f'{wheel}; extra == "with-cuda"' for wheel in wheels)]
        build(folder, f"jax-cuda{major}-plugin", version, needs)
        build(folder, f"jax-cuda{major}-pjrt", version, files={f"jax_plugins/xla_cuda{major}/__init__.py": "#\n"})


def small_world(folder):
    """Three releases of jax, with all they need."""
    build(folder, "jax", "0.4.25", ["numpy", "opt-einsum"])
    build(folder, "jaxlib", "0.4.25", ["numpy"])
    build(folder, "jax-cuda11-plugin", "0.4.25", ["jax-cuda11-pjrt==0.4.25"])
    build(folder, "jax-cuda11-pjrt", "0.4.25")
    jax(folder, "0.5.3")
    jax(folder, "0.8.0", (12, 13), ">=9.8,<10")
    build(folder, "opt-einsum", "3.4.0")
    build(folder, "scipy", "1.12.0")
    build(folder, "ml-dtypes", "0.5.0")
    for version in ("1.26.4", "2.2.0"):
        build(folder, "numpy", version, scripts=["f2py"])
    versions = {
        "cudnn-cu12": "9.1.0.70 9.10.2.21 9.29.0.40",
        "cudnn-cu13": "9.29.0.40",
        "nccl-cu12": "2.27.7",
        "nccl-cu13": "2.32.7",
    }
    versions.update(
        {"cudnn-cu11": "8.9.6.50 9.1.0.70", "cublas-cu11": "11.11.3", "cufft-cu11": "10.9", "nccl-cu11": "2.21.5"}
    )
    versions.update(
        {f"{part}-cu11": "11.8.89" for part in ("cuda-runtime", "cuda-cupti", "cuda-nvcc", "cusolver", "cusparse")}
    )
    for name, listed in versions.items():
        for version in listed.split():
            library(folder, f"nvidia-{name}", version)
