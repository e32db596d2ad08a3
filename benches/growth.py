"""Runs every command on input of the usual size and on ten times as much, and compares the two runs.

    python3 benches/growth.py target/release/recipec [WORD...]

A row fails if its CPU time or its peak memory grows more than twelvefold, or if the command does not end as expected.
Both figures are the child's own, so they hold on a busy machine. The WORDs choose rows by name.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

TIMES = 10
MOST_GROWTH = 12
OLD, NEW = "lmsysorg/sglang:v0.5.8", "lmsysorg/sglang:v1.0.1"
# These read no input that could grow: at most one model's config.
WITHOUT_INPUT = {"init", "plan", "catalog-entry", "schema", "completions", "help"}

# Each file's path and text.
Files = Iterator[tuple[str, str]]

BASE = f"""model m : deepseek-r1 {{ repo = "deepseek-ai/DeepSeek-R1-0528"; precision = fp8 }}
profile base {{
  model = m; hardware = b200; engine = sglang; image = "{OLD}"
  topology = agg; workload = 8k1k; parallel = tp(8); conc = 4..32
}}
"""


def job(number: int) -> str:
    return f"""name: job-{number}
model: {{path: dsr1, container: "{OLD}", precision: fp8}}
resources: {{gpu_type: b200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}}
backend:
  sglang_config:
    aggregated:
      tp-size: 8
      max-running-requests: {64 + number % 64}
      cuda-graph-max-bs: 128
      stream-interval: {number + 1}
benchmark: {{type: sa-bench, isl: 2048, osl: 1024, concurrencies: "4x8"}}
"""


def recipe(number: int) -> str:
    return f"""recipe r{number} : base {{
  batch = {64 + number % 64}
  flags.cuda-graph-max-bs = 128
  flags.stream-interval = {number + 1}
  inferencex {{ runner = "b200"; model-prefix = "m{number}" }}
}}
"""


def yaml_files(count: int) -> Files:
    for number in range(count):
        yield f"recipes/{number // 10}/job-{number}.yaml", job(number)


def override_file(count: int) -> Files:
    base = "".join(f"  {line}\n" for line in job(0).splitlines() if "cuda-graph" not in line)
    variant = """override_v{0}:
  name: v{0}
  backend:
    sglang_config:
      aggregated:
        max-running-requests: {1}
        cuda-graph-max-bs: 128
        stream-interval: {0}
"""
    yield "recipes/a.yaml", "base:\n" + base + "".join(variant.format(at + 1, 64 + at % 64) for at in range(count))


def source_files(count: int) -> Files:
    yield "recipes/base.recipe", BASE
    for number in range(count):
        yield f"recipes/r{number}.recipe", 'import "base.recipe"\n' + recipe(number)


def source_file(count: int) -> Files:
    yield "recipes/a.recipe", BASE + "".join(recipe(number) for number in range(count))


def tree(count: int) -> Files:
    """An InferenceX 2.x checkout, with a fragment and a changelog entry for each key."""
    entry = f"""key{{0}}:
  image: {OLD}
  model: deepseek-ai/DeepSeek-R1-0528
  model-prefix: dsr1
  runner: b200
  precision: fp8
  framework: sglang
  multinode: false
  srt-recipe-dir: dsr1/{{0}}
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - {{{{ tp: 8, conc-list: [4, 8], srt-recipe: agg.yaml }}}}
"""
    fragment = """schema: 2
name: key{0}
resources:
  gpu_type: b200
  gpus_per_node: 8
frontend:
  type: sglang
  enable_multiple_frontends: false
engine: sglang
roles:
  agg:
    nodes: 1
    workers: 1
    gpus: 8
    args:
      tensor-parallel-size: 8
      max-running-requests: 64
      cuda-graph-max-bs: 128
      stream-interval: {1}
"""
    logged = """- config-keys:
    - key{0}
  description:
    - "First run"
  pr-link: https://github.com/SemiAnalysisAI/InferenceX/pull/{1}
"""
    yield "configs/nvidia-master.yaml", "\n".join(entry.format(number) for number in range(count))
    yield "perf-changelog.yaml", "\n".join(logged.format(number, number + 1) for number in range(count))
    for number in range(count):
        yield f"benchmarks/single_node/srt-slurm-recipes/dsr1/{number}/agg.yaml", fragment.format(number, number + 1)


def result_rows(count: int) -> Files:
    """A curve of five points for each of so many workloads, as InferenceX's API gives them, and their source."""
    points = [(1, 110.0, 27.0), (2, 105.0, 50.0), (4, 100.0, 95.0), (16, 45.0, 170.0), (32, 38.0, 290.0)]
    recipes, rows = [], []
    for number in range(count):
        isl = 1024 + number
        recipes.append(f"recipe r{number} : base {{ workload = fixed({isl}, 1024); conc = [1, 2, 4, 16, 32] }}\n")
        for conc, speed, throughput in points:
            latency = conc * 0.9 * (isl + 1024) / (throughput * 8)
            metrics = {"tput_per_gpu": throughput, "median_intvty": speed, "mean_ttft": latency / 20}
            rows.append(
                {"model": "dsr1", "hardware": "b200", "framework": "dynamo-sglang", "precision": "fp8"}
                | {"spec_method": "none", "disagg": False, "is_multinode": False, "date": "2026-05-01"}
                | {"isl": isl, "osl": 1024, "conc": conc, "decode_tp": 8, "decode_ep": 1, "decode_dp_attention": False}
                | {"num_prefill_gpu": 8, "num_decode_gpu": 8}
                | {"metrics": metrics | {"mean_e2el": latency, "median_e2el": latency}}
            )
    yield "rows.json", json.dumps(rows)
    yield "recipes/a.recipe", BASE + "".join(recipes)


class Row(NamedTuple):
    # A shell command, after the program's name. It may have several steps, and only the last is measured.
    command: str
    status: int = 0
    # A pattern and its replacement, for every file after the commit.
    edit: tuple[str, str] | None = None


CHANGED = (r"(max-bs\W+)128", r"\g<1>256")
MISSPELT = ("cuda-graph-max-bs", "cuda-graph-max-sb")
FOR_ALL = [
    Row("check"),
    Row("check --format sarif", 1, MISSPELT),
    Row("check --fix", 0, MISSPELT),
    Row("check --base HEAD --only-new", 1, MISSPELT),
    Row("list"),
    Row("diff HEAD", 0, CHANGED),
    Row(f"bump {OLD} {NEW}"),
]
FOR_SOURCE = [
    Row("build"),
    Row("build && build --check"),
    Row("fmt"),
    Row("show --recipe r1"),
    Row("explain batch --recipe r1"),
]


class Shape(NamedTuple):
    files: Callable[[int], Files]
    usual: int
    rows: list[Row]


# The usual sizes are about those of the upstream repositories, and above those of their largest files.
SHAPES = {
    "YAML files": Shape(
        yaml_files,
        500,
        [
            *FOR_ALL,
            Row("show --recipe job-1"),
            Row("import recipes -o source"),
            Row("mtp recipes/*/*.yaml --batch-divisor 2"),
        ],
    ),
    "overrides": Shape(
        override_file,
        120,
        [
            *FOR_ALL,
            Row("import recipes -o source"),
            Row("mtp recipes/a.yaml --batch-divisor 2"),
            Row("lsp recipes/a.yaml"),
        ],
    ),
    "source files": Shape(source_files, 100, [*FOR_ALL, *FOR_SOURCE, Row("mtp recipes/r*.recipe --batch-divisor 2")]),
    "recipes": Shape(
        source_file,
        100,
        [*FOR_ALL, *FOR_SOURCE, Row("mtp recipes/a.recipe --batch-divisor 2"), Row("lsp recipes/a.recipe")],
    ),
    "master keys": Shape(
        tree,
        150,
        [
            *FOR_ALL,
            Row("show --key key1 --conc 4"),
            Row("changelog", 0, CHANGED),
            Row("mtp --key '*'"),
            Row("import . --key '*' -o source"),
            Row("import . --key '*' -o source && build source --force"),
        ],
    ),
    "curves": Shape(
        result_rows,
        100,
        [
            Row("results rows.json --plot a.svg"),
            Row("results rows.json --recipes ."),
            Row("results rows.json --recipes . --apply add"),
            Row("compare rows.json rows.json"),
        ],
    ),
}


class Cost(NamedTuple):
    cpu_seconds: float
    peak_mib: float


def prepare(folder: Path, shape: Shape, count: int) -> None:
    for name, text in shape.files(count):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "commit.gpgsign=false"]
    for step in ("init -q", "add -A", "commit -q --no-verify -m input", "repack -adq"):
        subprocess.run([*git, "-c", "gc.auto=0", *step.split()], cwd=folder, check=True)


def editor_session(path: Path) -> bytes:
    """Opens a file, asks for its hints, and ends."""
    document = {"uri": path.as_uri(), "languageId": "", "version": 1, "text": path.read_text(encoding="utf-8")}
    whole = {"start": {"line": 0, "character": 0}, "end": {"line": 50, "character": 0}}
    messages: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "initialized", "params": {}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 2, "method": "textDocument/inlayHint", "params": {"textDocument": document, "range": whole}},
        {
            "id": 3,
            "method": "textDocument/codeAction",
            "params": {"textDocument": document, "range": whole, "context": {"diagnostics": []}},
        },
        {"id": 4, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}).encode() for message in messages]
    return b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)


def measure(program: Path, row: Row, original: Path) -> Cost:
    """Runs a row on a copy of its input."""
    with tempfile.TemporaryDirectory() as temporary:
        folder, log, typed = (Path(temporary, name) for name in ("copy", "log", "input"))
        shutil.copytree(original, folder)
        if row.edit:
            for path in [*folder.rglob("*.recipe"), *folder.rglob("*.yaml")]:
                path.write_text(re.sub(row.edit[0], row.edit[1], path.read_text(encoding="utf-8")), encoding="utf-8")
        typed.touch()
        for step in row.command.split(" && "):
            command, _, file = step.partition(" ")
            if command == "lsp":
                typed.write_bytes(editor_session(folder / file))
            with log.open("wb") as output, typed.open("rb") as keys:
                line = ["sh", "-c", f'exec "$0" {command if command == "lsp" else step}', str(program)]
                process = subprocess.Popen(line, cwd=folder, stdin=keys, stdout=output, stderr=output)
                _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != row.status:
                raise RuntimeError(f"exit status {process.returncode}: {log.read_text(errors='replace')[-600:]}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def passes(program: Path, name: str, row: Row, inputs: list[Path], rounds: int) -> bool:
    """Runs one row and prints it. Each figure is the least of the rounds, since noise only adds."""
    label = f"{name:14}{row.command.split(' && ')[-1].replace(f' {OLD} {NEW}', ''):44}"
    try:
        runs = [[measure(program, row, folder) for _ in range(rounds)] for folder in inputs]
    except RuntimeError as error:
        print(f"{label}FAILED with {error}", flush=True)
        return False
    seconds = [min(cost.cpu_seconds for cost in costs) for costs in runs]
    memory = [min(cost.peak_mib for cost in costs) for costs in runs]
    slower, larger = seconds[1] / seconds[0], memory[1] / memory[0]
    passed = max(slower, larger) <= MOST_GROWTH
    figures = f"{seconds[0]:8.3f}{seconds[1]:8.3f}{slower:6.1f}x{memory[0]:7.0f}{memory[1]:7.0f}{larger:6.1f}x"
    print(f"{label}{figures}{'' if passed else '  FAILED'}", flush=True)
    return passed


def commands_without_a_row(program: Path) -> set[str]:
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=True).stdout
    listed = re.findall(r"^  (\S+)", usage.partition("Commands:\n")[2].partition("\n\n")[0], flags=re.M)
    measured = {row.command.split(" && ")[-1].split()[0] for shape in SHAPES.values() for row in shape.rows}
    return set(listed) - measured - WITHOUT_INPUT


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare each command's cost at the usual size and at ten times that.")
    parser.add_argument("recipec", type=Path, help="a release build")
    parser.add_argument("words", nargs="*", help="run only the rows whose input or command holds one of these")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each row and size (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the usual sizes")
    options = parser.parse_intermixed_args()
    program, verdicts = options.recipec.resolve(), []

    print(f"{'input':14}{'command':44}{'CPU s':>8}{'at 10x':>8}{'':7}{'MiB':>7}{'at 10x':>7}")
    for name, shape in SHAPES.items():
        rows = [row for row in shape.rows if any(word in f"{name}: {row.command}" for word in options.words or [""])]
        if not rows:
            continue
        with tempfile.TemporaryDirectory() as temporary:
            inputs = [Path(temporary, "usual"), Path(temporary, "larger")]
            for folder, times in zip(inputs, (1, TIMES), strict=True):
                prepare(folder, shape, round(shape.usual * options.scale) * times)
            verdicts += [passes(program, name, row, inputs, options.rounds) for row in rows]
    missing = commands_without_a_row(program)
    print(f"{sum(verdicts)} of {len(verdicts)} passed" + "".join(f"; `{it}` has no row" for it in sorted(missing)))
    return 0 if verdicts and all(verdicts) and not missing else 1


if __name__ == "__main__":
    sys.exit(main())
