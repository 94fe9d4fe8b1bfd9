"""o2dnet train against YOLO26n-obb and RTMDet-R tiny: accuracy for the time given, then speed.

    ./run pip install --no-deps --target work_dirs/ultralytics -r benchmarks/race/requirements.txt
    PYTHONPATH=work_dirs/ultralytics ./run python benchmarks/peers.py DATA

DATA has train and test splits; the figures are of dota-tiles/horizontal. Finished runs are kept,
so it resumes. Prints Markdown tables.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from race.entrants import ENTRANTS
from race.speed import FILES, speed_table


def train(name: str, data: Path, minutes: float, out: Path) -> None:
    """Each in a process of its own, so that none inherits another's warm caches."""
    if not (out / "result.json").exists():
        command = [sys.executable, "-m", "race.training", name, data, str(60 * minutes), out]
        subprocess.run(command, cwd=Path(__file__).parent, stdout=sys.stderr, check=True)


def accuracy_table(out: Path) -> str:
    rows = ["| Entrant | File | Minutes | mAP50 | mAP75 |", "|---" * 5 + "|"]
    for path in sorted(out.glob("*/result.json")):
        result = json.loads(path.read_text())
        for file, (ap50, ap75) in result["scores"].items():
            minutes = result["seconds"] / 60
            rows.append(f"| {path.parent.name} | {file} | {minutes:g} | {ap50:.1f} | {ap75:.1f} |")
    return "\n".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("work_dirs/peers"))
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--only", nargs="*", choices=ENTRANTS, default=list(ENTRANTS))
    parser.add_argument("--jobs", type=int, default=1, help="runs at once")
    parser.add_argument("--also-time", nargs="+", default=[], help="such as aerial-dota")
    parser.add_argument("--no-timing", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    data, out = options.data.absolute(), options.out.absolute()

    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda name: train(name, data, options.minutes, out / name), options.only))
    print(accuracy_table(out), end="\n\n", flush=True)
    if not options.no_timing:
        trained = {name: out / file for name, file in FILES.items() if (out / file).exists()}
        print(speed_table({**trained, **{name: Path(name) for name in options.also_time}}, data))


if __name__ == "__main__":
    main()
