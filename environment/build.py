"""Build the environment that ``./run`` uses. Needs only Python and pip.

Python, torch and a prebuilt mmcv come from conda-forge, through py-rattler; the rest from PyPI.
"""

from __future__ import annotations

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
RATTLER = "py-rattler==0.30.0"
OWNER_MARK = ".o2dnet-environment"
NO_CUDA_BUILD = """\
This machine has an NVIDIA GPU, but no CUDA build of torch and mmcv could be installed:
{reason}
Install into a CUDA environment of your own (README.md, "Install"),
or choose the CPU with: O2DNET_DEVICE=cpu ./run ..."""


def wanted_device() -> str:
    chosen = os.environ.get("O2DNET_DEVICE")
    if chosen:
        if chosen not in ("cpu", "cuda"):
            sys.exit(f"O2DNET_DEVICE must be cpu or cuda, not {chosen!r}")
        return chosen
    if shutil.which("nvidia-smi"):
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True)
        if listing.returncode == 0 and listing.stdout and "No devices" not in listing.stdout:
            return "cuda"
    return "cuda" if Path("/dev/nvidia0").exists() else "cpu"


def pip_install(python: Path | str, *arguments: str | Path) -> None:
    options = ["--quiet", "--no-deps", "--disable-pip-version-check", "--no-warn-script-location"]
    subprocess.run(
        [python, "-m", "pip", "install", *options, *arguments],
        env={**os.environ, "PIP_ROOT_USER_ACTION": "ignore", "PYTHONNOUSERSITE": "1"},
        check=True,
    )


async def replace_with_conda_packages(prefix: Path, device: str) -> None:
    import rattler

    lines = (HERE / "conda.txt").read_text().splitlines()
    specs = [line.format(device=device) for line in lines if line and not line.startswith("#")]
    try:
        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
    except Exception as error:  # rattler's errors share no base class
        sys.exit(NO_CUDA_BUILD.format(reason=error) if device == "cuda" else f"error: {error}")
    # onedl-mmengine, from PyPI, takes the place of the mmengine that mmcv asks for.
    records = [record for record in records if record.name.normalized != "mmengine"]
    make_empty(prefix)
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def make_empty(prefix: Path) -> None:
    """Clear an earlier build, and nothing that is not one."""
    mark = prefix / OWNER_MARK
    leftovers = [entry for entry in prefix.iterdir() if entry != mark]
    if leftovers and not mark.exists():
        sys.exit(f"{prefix} holds other files; set O2DNET_ENV to a new folder")
    mark.touch()
    (prefix / ".built").unlink(missing_ok=True)
    for entry in leftovers:
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink(missing_ok=True)


def build(prefix: Path, recipe: str) -> None:
    device = wanted_device()
    stamp = prefix / ".built"
    prefix.mkdir(parents=True, exist_ok=True)
    fcntl.flock(os.open(prefix, os.O_RDONLY), fcntl.LOCK_EX)
    if stamp.exists() and stamp.read_text() == f"{recipe} {device}":
        return  # another ./run built it while this one waited

    print(f"Building the {device} environment in {prefix} (once, a minute or two)")
    with tempfile.TemporaryDirectory() as tools:
        pip_install(sys.executable, "--target", tools, RATTLER)
        sys.path.insert(0, tools)
        asyncio.run(replace_with_conda_packages(prefix, device))
    python = prefix / "bin" / "python"
    pip_install(python, "--no-compile", "--requirement", HERE / "pip.txt")
    for project in (HERE.parent, HERE.parent / "packages" / "aerial-dota"):
        pip_install(python, "--no-build-isolation", "--editable", project)
    alias = "from o2dnet_mmrotate.workflows.doctor.repair import alias_for_mim; alias_for_mim()"
    subprocess.run([python, "-c", alias], check=True)
    stamp.write_text(f"{recipe} {device}")


if __name__ == "__main__":
    try:
        build(Path(sys.argv[1]), sys.argv[2])
    except subprocess.CalledProcessError:
        sys.exit("pip failed (see above); run the command again to retry")
    except KeyboardInterrupt:
        sys.exit(130)
    # rattler's worker threads can crash an interpreter that is shutting down.
    sys.stdout.flush()
    os._exit(0)
