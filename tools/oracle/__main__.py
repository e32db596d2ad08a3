"""The command line: `python3 -m tools.oracle built recipes examples`."""

import argparse
import json
import os
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from . import built, edits, examples, trials
from .engines import Engines
from .job import OracleError, Worker


def main(argv: list[str]) -> int:
    """Exits with 0 if the engines agree, 1 if they do not, and 2 on any other fault."""
    options = _parser().parse_args(argv)
    try:
        if options.engines is None:
            raise OracleError("name the folder of the engines with --engines or RECIPEC_ENGINES; see docs/oracle.md")
        if options.command == "trials" and options.engine is None:
            raise OracleError("trials are for one engine: name it with --engine")
        engines = Engines(options.engines, options.engines / "models")
        if options.command == "examples":
            return examples.compare(engines, options.recipec, options.engine, options.names)
        if options.command == "trials":
            trial_set = trials.make(
                engines.models, options.paths, options.engine, options.release, options.count, options.seed
            )
            return trials.score(engines, options.recipec, trial_set, options.keep)
        if options.command == "edits":
            names = [options.engine] if options.engine else ["sglang", "vllm"]
            return edits.score(
                engines, options.recipec, options.edit, options.paths, names, options.count, options.seed
            )
        if options.command == "yaml":
            workers = [worker for path in options.paths for worker in built.of_yaml(path)]
        else:
            workers = [worker for path in options.paths for worker in built.of_source(options.recipec, path)]
        return _report(engines, [each for each in workers if options.engine in (None, each.engine)], options.json)
    except (OracleError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python3 -m tools.oracle", description="Put jobs to the real SGLang and vLLM. No GPU is needed."
    )
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument(
        "--engines",
        type=Path,
        default=os.environ.get("RECIPEC_ENGINES"),
        metavar="DIR",
        help="holds an environment for each release, such as sglang-1.0.1, and the configs in models/",
    )
    common.add_argument("--recipec", default="target/debug/recipec", metavar="FILE", help="the binary")
    common.add_argument("--engine", choices=["sglang", "vllm"], help="ask only this engine")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in [
        ("built", "each worker that .recipe files or folders build, from the YAML and from the script"),
        ("yaml", "each worker of srt-slurm files"),
    ]:
        command = commands.add_parser(name, parents=[common], help=summary)
        command.add_argument("paths", type=Path, nargs="+", metavar="PATH")
        command.add_argument("--json", action="store_true", help="print a line of JSON for every worker")
    command = commands.add_parser("examples", parents=[common], help="the bad and the good example of each demand")
    command.add_argument("names", nargs="*", metavar="DEMAND", help="only these")
    command = commands.add_parser("edits", parents=[common], help="what `mtp` or `bump` makes of seeded jobs")
    command.add_argument("edit", choices=["mtp", "bump"])
    command.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="srt-slurm YAML, or folders of it")
    command.add_argument("--count", type=int, default=100)
    command.add_argument("--seed", type=int, default=0)
    command = commands.add_parser("trials", parents=[common], help="seeded changes of real jobs, against `check`")
    command.add_argument("release", help="the release to ask")
    command.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="srt-slurm YAML, or folders of it")
    command.add_argument("--count", type=int, default=1000)
    command.add_argument("--seed", type=int, default=0)
    command.add_argument("--keep", type=Path, metavar="DIR", help="write the trials there, to look at the misses")
    return parser


def _report(engines: Engines, workers: list[Worker], as_json: bool) -> int:
    verdicts = engines.judge(workers)
    for worker, verdict in zip(workers, verdicts, strict=True):
        if as_json:
            print(json.dumps({"id": worker.name, **asdict(verdict)}))
        elif verdict.verdict != "accepts":
            print(f"{worker.name}: {worker.engine} {verdict.release} {verdict.verdict}: {verdict.message}")
    counts = Counter(verdict.verdict for verdict in verdicts)
    summary = f"{counts['accepts']} accepted, {counts['refuses']} refused, {counts['unknown']} unknown"
    print(f"{len(workers)} workers: {summary}", file=sys.stderr)
    return 1 if counts["refuses"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
