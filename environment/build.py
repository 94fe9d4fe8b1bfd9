"""Build the environment that ``./run`` uses. Needs only Python and pip.

Python comes from conda-forge, through py-rattler, and so does a compiler where there is none.
The rest comes from PyPI, through uv. mmcv has no build for this Python, and is compiled.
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

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ("py-rattler==0.30.2", "uv==0.14.1")
OWNER_MARK = ".o2dnet-environment"
FINISH = """
from o2dnet_mmrotate.workflows.doctor import repair
repair.build_mmcv()
repair.alias_for_mim()
"""


def run(*command: str | Path, **variables: str) -> None:
    quiet = {"PIP_ROOT_USER_ACTION": "ignore", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    environment = {**os.environ, **quiet, "PYTHONNOUSERSITE": "1", **variables}
    subprocess.run(command, env=environment, check=True)


async def replace_with_python(prefix: Path) -> None:
    import rattler

    version = (ROOT / ".python-version").read_text().strip()
    specs = [f"python {version}.* *_cp{version.replace('.', '')}"]  # not the free-threaded build
    if not shutil.which(os.environ.get("CXX", "c++")):
        specs.append("gxx")
    try:
        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
    except Exception as error:  # rattler's errors share no base class
        sys.exit(f"error: {error}")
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
    stamp, python = prefix / ".built", prefix / "bin" / "python"
    prefix.mkdir(parents=True, exist_ok=True)
    fcntl.flock(os.open(prefix, os.O_RDONLY), fcntl.LOCK_EX)
    if stamp.exists() and stamp.read_text() == recipe:
        return  # another ./run built it while this one waited

    print(f"Building the environment in {prefix} (once: 7 GB, a few minutes)", flush=True)
    with tempfile.TemporaryDirectory() as tools:
        run(sys.executable, "-m", "pip", "install", "--quiet", "--target", tools, *TOOLS)
        sys.path.insert(0, tools)
        asyncio.run(replace_with_python(prefix))
        install = (Path(tools, "bin", "uv"), "pip", "install", "-q", "--no-deps", "-p", python)
        run(*install, "--compile-bytecode", "--requirement", ROOT / "environment" / "pip.txt")
        for project in (ROOT, ROOT / "packages" / "aerial-dota"):
            run(*install, "--no-build-isolation", "--editable", project)
    run(python, "-c", FINISH, PATH=os.pathsep.join([str(python.parent), os.environ["PATH"]]))
    stamp.write_text(recipe)


if __name__ == "__main__":
    try:
        build(Path(sys.argv[1]), sys.argv[2])
    except subprocess.CalledProcessError:
        sys.exit("installing failed (see above); run the command again to retry")
    except KeyboardInterrupt:
        sys.exit(130)
    # rattler's worker threads can crash an interpreter that is shutting down.
    sys.stdout.flush()
    os._exit(0)
