"""Changes to how the pinned mmcv's source is compiled. None changes what it computes."""

from __future__ import annotations

from pathlib import Path

HEADERS = "#include <torch/extension.h>\n#include <torch/script.h>\n"
UNOPTIMISED = '#pragma GCC optimize("O0")\n'
# Several files each define these for themselves.
REPEATED = (
    "PreCalc",
    "add",
    "bilinear_interpolate",
    "bilinear_interpolate_gradient",
    "pre_calc_for_bilinear_interpolate",
)
LAST = "psamask"  # its macros for min and max would break any file after it


def make_quick_to_compile(source: Path) -> None:
    """Each of its 78 files spends a quarter of a minute on torch's headers, so make them two."""
    bindings = source / "mmcv/ops/csrc/pytorch"
    _join(bindings, UNOPTIMISED + HEADERS)
    _join(bindings / "cpu", HEADERS)
    setup = source / "setup.py"
    text = setup.read_text().replace("-std=c++17", "-std=c++20")  # as torch now needs
    setup.write_text(text.replace("['cxx'] = [", "['cxx'] = ['-O1', '-g0', '-w', "))


def _join(folder: Path, start: str) -> None:
    lines = [start]
    for file in sorted(folder.glob("*.cpp"), key=lambda file: (file.stem == LAST, file)):
        part = file.rename(file.with_suffix(".part"))
        own = [name for name in REPEATED if f" {name}" in part.read_text(encoding="utf-8")]
        lines += [f"#define {name} {name}_{file.stem}" for name in own]
        lines += [f'#include "{part.name}"', *(f"#undef {name}" for name in own)]
    (folder / "all.cpp").write_text("\n".join(lines))
