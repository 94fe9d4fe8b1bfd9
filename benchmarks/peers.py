"""o2dnet_tiny against YOLO26n-obb and RTMDet-R tiny: accuracy for equal training time, then speed.

    ./run pip install --no-deps --target work_dirs/ultralytics -r benchmarks/race/requirements.txt
    PYTHONPATH=work_dirs/ultralytics ./run python benchmarks/peers.py DATA

DATA holds ssdd/ and dota-dense/. Finished runs are kept, so it resumes. Prints Markdown tables.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from race.entrants import DATA_SETS, ENTRANTS
from race.speed import speed_table


def train(name: str, data: Path, minutes: float, out: Path) -> None:
    """Each in a process of its own, so that none inherits another's warm caches."""
    if not (out / "result.json").exists():
        command = [sys.executable, "-m", "race.training", name, data, str(60 * minutes), out]
        subprocess.run(command, cwd=Path(__file__).parent, stdout=sys.stderr, check=True)


def accuracy_table(names: list[str], out: Path) -> str:
    rows = ["| Entrant | Data | File | Minutes | Images a second | AP50 | AP75 |", "|---" * 7 + "|"]
    for data in DATA_SETS:
        for name in names:
            result = json.loads((out / data / name / "result.json").read_text())
            pace = f"{result['seconds'] / 60:g} | {result['images_a_second']:.1f}"
            for file, (ap50, ap75) in result["scores"].items():
                rows.append(f"| {name} | {data} | {file} | {pace} | {ap50:.1f} | {ap75:.1f} |")
    return "\n".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("work_dirs/peers"))
    parser.add_argument(
        "--minutes", type=float, nargs=2, default=[8, 3], help="on SSDD and on dota-dense"
    )
    parser.add_argument("--only", nargs="+", choices=ENTRANTS, default=list(ENTRANTS))
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    parser.add_argument("--no-timing", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    data, out = options.data.absolute(), options.out.absolute()

    runs = [
        (name, data / folder, minutes, out / folder / name)
        for folder, minutes in zip(DATA_SETS, options.minutes)
        for name in options.only
    ]
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda run: train(*run), runs))
    print(accuracy_table(options.only, out), end="\n\n", flush=True)
    if not options.no_timing:
        print(speed_table(out / "dota-dense", data / "dota-dense"))


if __name__ == "__main__":
    main()
