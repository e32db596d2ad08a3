"""Time `recipec results` beside Python that only loads the same files, and then on ten times the rows."""

import argparse
import gzip
import json
import sys
import tempfile
from pathlib import Path

from compare import Contender, race

COPIES = 10

LOAD = """
import csv, gzip, json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.*"):
    if path.suffix == ".csv":
        list(csv.reader(path.open()))
    elif ".json" in path.suffixes:
        json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
"""


def write_copies(rows: Path, folder: Path, field: str) -> None:
    """Copy each file as it was saved, with a digit of one field changed so that no row repeats another."""
    folder.mkdir()
    for path in rows.rglob("*.json*"):
        is_packed = path.suffix == ".gz"
        content = json.loads(gzip.decompress(path.read_bytes()) if is_packed else path.read_bytes())
        if not isinstance(content, list):
            continue
        for copy in range(COPIES):
            if field == "date":
                changed = [row | {"date": f"20{copy}" + row.get("date", "2025-10-15")[3:]} for row in content]
            else:
                changed = [row | {"framework": f"{row['framework']}{copy}"} for row in content]
            text = json.dumps(changed, indent=2).encode()
            (folder / f"copy{copy}_{path.name}").write_bytes(gzip.compress(text, 6) if is_packed else text)


def write_large_result(path: Path, size: int) -> None:
    """Write a client's result that is nearly all per-request lists."""
    request = json.dumps([0.012345678901234567] * 1000)
    with path.open("w") as file:
        file.write('{"max_concurrency": 64, "total_token_throughput": 9000.0, "itls": [')
        for _ in range(size // len(request)):
            file.write(request + ",")
        file.write('[]], "median_tpot_ms": 12.3}')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipec", type=Path, help="a release binary")
    parser.add_argument("rows", type=Path, help="a folder of InferenceX's rows")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--large", type=int, default=0, metavar="MB", help="also read one client's result of this size")
    args = parser.parse_args()
    results, rows = [str(args.recipec.resolve()), "results", "--all-runs"], str(args.rows.resolve())
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # First, because a child's peak memory starts from the size of this process.
        if args.large:
            large = scratch / "results_concurrency_64_gpus_8.json"
            write_large_result(large, args.large * 10**6)
            race(f"One result of {args.large} MB", [Contender("large", [*results, str(large)])], 1, scratch)
        contenders = [
            Contender("python", [sys.executable, "-c", LOAD, rows]),
            Contender("text", [*results, rows]),
            Contender("json", [*results, rows, "--format", "json"]),
        ]
        race("Loading the rows, and reporting them", contenders, args.rounds, scratch)

        contenders = [Contender("once", [*results, rows])]
        for name, field in [("curves", "framework"), ("runs", "date")]:
            write_copies(args.rows, scratch / f"more-{name}", field)
            contenders.append(Contender(name, [*results, str(scratch / f"more-{name}")]))
        race(f"{COPIES} times the rows, as more curves and as more runs of each", contenders, args.rounds, scratch)


if __name__ == "__main__":
    main()
