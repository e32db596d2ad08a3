"""Time recipec beside its peers. `benches/run` installs the peers and calls this."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import yaml

WORKLOAD = Path(__file__).resolve().parent / "workload"
# The request cap of the decode workers repeats after this many jobs.
SHARED_PERIOD = 32

# Loads every recipe below a folder with srtctl's own validator, in one process.
SRTCTL_FOLDER = """
import pathlib, sys
from srtctl.core.config import validate_config_file
for path in sorted(pathlib.Path(sys.argv[1]).rglob("*.yaml")):
    validate_config_file(path)
"""


@dataclass
class Contender:
    name: str
    command: list[str]
    seconds: list[float] = field(default_factory=list)
    peak_mib: float = 0.0

    def run(self, output: Path) -> None:
        with output.open("wb") as stdout:
            start = time.perf_counter()
            child = subprocess.Popen(self.command, stdout=stdout, stderr=subprocess.DEVNULL, cwd=output.parent)
            _, status, usage = os.wait4(child.pid, 0)
            self.seconds.append(time.perf_counter() - start)
        # `check` exits with 1 when it finds a fault, which real recipes have.
        if os.waitstatus_to_exitcode(status) not in ((0, 1) if "check" in self.command else (0,)):
            sys.exit(f"{self.name} failed: {self.command}")
        self.peak_mib = max(self.peak_mib, usage.ru_maxrss / 1024)


def race(title: str, contenders: list[Contender], rounds: int, scratch: Path) -> None:
    """Run them in turns, so that a change in the machine's load touches all alike."""
    for _ in range(rounds):
        for contender in contenders:
            contender.run(scratch / contender.name)
    print(f"\n{title} (median of {rounds})")
    first = statistics.median(contenders[0].seconds)
    for contender in contenders:
        seconds = statistics.median(contender.seconds)
        print(f"  {contender.name:10} {seconds:8.3f} s {seconds / first:7.1f}x {contender.peak_mib:6.0f} MiB")


def builders(recipec: str, count: int, period: int, scratch: Path) -> list[Contender]:
    source = scratch / "sweep.recipe"
    text = (WORKLOAD / "sweep.recipe").read_text()
    source.write_text(text.replace("count = 4", f"count = {count}").replace("period = 32", f"period = {period}"))
    arguments = {"count": str(count), "period": str(period)}
    jsonnet = f"rjsonnet.evaluate_file({str(WORKLOAD / 'sweep.jsonnet')!r}, tla_codes={arguments})"
    pkl = ["pkl", "eval", "-p", f"count={count}", "-p", f"period={period}", str(WORKLOAD / "sweep.pkl")]
    return [
        Contender("recipec", [recipec, "build", "--stdout", str(source)]),
        Contender("pkl", pkl),
        Contender("jrsonnet", [sys.executable, "-c", f"import json, rjsonnet; print(json.loads({jsonnet}))"]),
    ]


def race_checkers(recipec: str, folder: Path, rounds: int, scratch: Path) -> None:
    files = sorted(folder.rglob("*.yaml"))
    whole = [
        Contender("check", [recipec, "check", str(folder)]),
        Contender(
            "srtctl", [str(Path(shutil.which("srtctl") or "").with_name("python")), "-c", SRTCTL_FOLDER, str(folder)]
        ),
    ]
    race(f"Checking {len(files)} files", whole, rounds, scratch)
    # srtctl would look an `identity` up online, and expands the other two kinds.
    plain = next(path for path in files if not {"identity", "base", "sweep"} & yaml.safe_load(path.read_bytes()).keys())
    one = [
        Contender("check", [recipec, "check", str(plain)]),
        Contender("srtctl", ["srtctl", "dry-run", "-f", str(plain)]),
    ]
    race("Checking one file", one, rounds, scratch)


def documents(path: Path) -> list[str]:
    with path.open("rb") as stream:
        return [
            json.dumps(document, sort_keys=True) for document in yaml.load_all(stream, yaml.CSafeLoader) if document
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipec", type=Path, help="a release binary")
    parser.add_argument("--jobs", type=int, default=5000, help="how many jobs to build")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--recipes", type=Path, help="a folder of schema-1 YAML to check beside srtctl, from PATH")
    args = parser.parse_args()
    if args.recipes and not shutil.which("srtctl"):
        parser.error("--recipes needs srtctl on PATH")
    recipec = str(args.recipec.resolve())
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        outputs = []
        for period, workers in [(SHARED_PERIOD, "share their workers"), (args.jobs, "each have another decode worker")]:
            own = scratch / workers
            own.mkdir()
            contenders = builders(recipec, args.jobs, period, own)
            race(f"Building {args.jobs} jobs that {workers}", contenders, args.rounds, own)
            outputs.append([own / contender.name for contender in contenders])
        if args.recipes:
            race_checkers(recipec, args.recipes.resolve(), args.rounds, scratch)
        # Last, because a child's peak memory starts from the size of this process.
        for files in outputs:
            ours, *theirs = map(documents, files)
            if len(ours) != args.jobs or any(other != ours for other in theirs):
                sys.exit("the builders did not give the same jobs")
        print("\nAll builders gave the same jobs.")


if __name__ == "__main__":
    main()
