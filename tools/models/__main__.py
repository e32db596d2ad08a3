"""The command line of `python3 -m tools.models`."""

import argparse
import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
CATALOG = HERE.parents[1] / "catalog" / "models.json"
KEY = {
    "file": "written by `python3 -m tools.models`. recipec parses a model's line only when it needs that model",
    "models": "each line has the name, the other spellings, and then the shape and the checkpoints",
    "params": "by part: routed experts, shared experts, dense MLP, query, key and value, output, latent down, "
    "latent up, indexer, linear attention, router, embedding, head, vision encoder",
    "widths": "the mean bytes of a parameter, by the same parts",
    "checkpoints": "the official one first; one without `storage` has the widths that are usual for its format",
    "source": "the configs in the PyPI wheel of aiconfigurator-core 0.12.0, and those in tools/models/sources.toml",
}

Json = dict[str, Any]


def read(recipec: str, folder: Path, source: Json) -> Json:
    """Give what recipec reads from a config of the folder, with the keys of `set` replaced."""
    with tempfile.TemporaryDirectory() as scratch:
        config: Json = {}
        if "config" in source:
            stem = source["config"].replace("/", "--")
            config = json.loads((folder / f"{stem}_config.json").read_text(encoding="utf-8"))
            beside = folder / f"{stem}_hf_quant_config.json"
            if beside.exists():
                Path(scratch, "hf_quant_config.json").write_bytes(beside.read_bytes())
        Path(scratch, "config.json").write_text(json.dumps(config | source.get("set", {})), encoding="utf-8")
        result = subprocess.run([recipec, "catalog-entry", scratch], capture_output=True, text=True, check=False)
    if result.returncode:
        raise ValueError(f"{source.get('config', source['repo'])}:\n{result.stderr}")
    entry: Json = json.loads(result.stdout, parse_float=short_number)
    return entry


def short_number(digits: str) -> float:
    number = round(float(digits), 5)
    return int(number) if number.is_integer() else number


def model_line(recipec: str, folder: Path, name: str, model: Json) -> str:
    shape, checkpoints = None, []
    for source in model["checkpoints"]:
        if "format" in source:
            checkpoints.append(source)
            continue
        if "set" not in source:
            source = {"config": source["repo"]} | source
        entry = read(recipec, folder, source)
        shape = shape or entry["shape"]
        storage = entry["storage"]
        if "bundled_draft" in source:
            storage["bundled_draft"] = source["bundled_draft"] or None
        listed = {"repo": source["repo"], "format": storage["format"], "storage": storage}
        checkpoints.append(listed | ({"assumed": True} if source.get("assumed") else {}))
    if shape is None:
        raise ValueError(f"{name}: no checkpoint has a config")
    details = {"shape": shape | model.get("shape", {}), "checkpoints": checkpoints}
    return "  " + json.dumps([name, *model.get("spellings", []), details], separators=(",", ":"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.models", description="Write catalog/models.json.")
    parser.add_argument("configs", type=Path, help="a folder of files named ORG--NAME_config.json")
    parser.add_argument("--recipec", default="recipec", help="the program whose reader counts them")
    parser.add_argument("--check", action="store_true", help="write nothing, and exit with 1 if the file would change")
    args = parser.parse_args()
    models = tomllib.loads((HERE / "sources.toml").read_text(encoding="utf-8"))
    try:
        lines = [model_line(args.recipec, args.configs, name, model) for name, model in models.items()]
    except (OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    key = json.dumps(KEY, indent=1).replace("\n", "\n ")
    text = f'{{\n "key": {key},\n "models": [\n' + ",\n".join(lines) + "\n ]\n}\n"
    is_same = text == CATALOG.read_text(encoding="utf-8")
    if not args.check:
        CATALOG.write_text(text, encoding="utf-8")
    print(f"{len(lines)} models; the catalog {'is the same' if is_same else 'differs' if args.check else 'changed'}")
    return int(args.check and not is_same)


if __name__ == "__main__":
    sys.exit(main())
