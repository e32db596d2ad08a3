"""The command line of `python3 -m tools.memory`."""

import argparse
import json
import sys
from pathlib import Path

from . import fit, observations, plans

CATALOG = Path(__file__).parents[2] / "catalog" / "memory.json"


def refit(recipec: str, path: Path, write: bool) -> None:
    catalog = json.loads(CATALOG.read_text(encoding="utf-8"))
    current = catalog["constants"]
    measures = observations.measures(recipec, path, current)
    fitted = current | {name: float(f"{value:.3g}") for name, value in fit.fit(measures, current).items()}
    for name, value in current.items():
        print(f"{name:22} {value:6} -> {fitted[name]}")
    held_out = fit.held_out_errors(measures, current)
    print("the median and the 90th percentile of the absolute error")
    for source in sorted({it.source for it in measures}):
        print(f"  {source}, left out: {fit.summary([(it, error) for it, error in held_out if it.source == source])}")
    print("each source left out:", fit.summary(held_out))
    print("the catalog's constants:", fit.summary([(it, it.error(current)) for it in measures]))
    print("the refitted constants:", fit.summary([(it, it.error(fitted)) for it in measures]))
    if write:
        CATALOG.write_text(json.dumps(catalog | {"constants": fitted}, indent=1) + "\n", encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.memory", description="Measure estimates and plans.")
    parser.add_argument("--recipec", default="recipec", help="the program, built from this checkout")
    commands = parser.add_subparsers(dest="command", required=True)
    of_fit = commands.add_parser("fit", help="refit the constants to what engines logged")
    of_fit.add_argument("observations", type=Path, help="a JSON object on each line: see docs/memory.md")
    of_fit.add_argument("--write", action="store_true", help="put them into catalog/memory.json")
    of_configs = commands.add_parser("configs", help="plan each config of a folder on an H200 and a GB300")
    of_configs.add_argument("configs", type=Path, help="a folder of files named ORG--NAME_config.json")
    of_configs.add_argument("output", type=Path, help="a new folder for the recipes")
    of_configs.add_argument("--engines", nargs="+", default=["sglang", "vllm", "trtllm"])
    of_upstream = commands.add_parser("upstream", help="look for InferenceX's single-node layouts in plans")
    of_upstream.add_argument("tree", type=Path, help="a checkout of InferenceX")
    args = parser.parse_args()
    try:
        if args.command == "configs":
            return int(not plans.of_configs(args.recipec, args.configs, args.output, args.engines))
        if args.command == "upstream":
            return int(not plans.of_upstream(args.recipec, args.tree))
        refit(args.recipec, args.observations, args.write)
    except (OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
