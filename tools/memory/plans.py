"""`recipec plan` on real configs, and against the layouts that InferenceX runs."""

import re
from collections import Counter
from pathlib import Path

from .program import Json, ask, run

_SIZES = ("tp", "ep", "pp", "dcp", "dp_attention")


def of_configs(recipec: str, configs: Path, output: Path, engines: list[str]) -> bool:
    """Write a recipe for each config, GPU and engine. Each must have no finding, unless nothing fits."""
    counts: Counter[str] = Counter()
    for config in sorted(configs.glob("*_config.json")):
        name = config.name.removesuffix("_config.json")
        if name.endswith("_hf_quant"):
            continue
        for hardware, engine in ((hardware, engine) for hardware in ("h200", "gb300") for engine in engines):
            recipe = output / f"{name}-{hardware}-{engine}" / "plan.recipe"
            options = ("--hardware", hardware, "--engine", engine, "--workload", "8k1k", "-o", recipe)
            result = run(recipec, "plan", config, *options)
            if result.returncode == 2 and "cannot count" in result.stderr:
                print(f"{name}: {result.stderr.splitlines()[0]}")
                counts["configs refused by name"] += 1
                break
            if result.returncode == 1 and "nothing fits" in result.stderr:
                print(f"{name} on {hardware} with {engine}: nothing fits")
                counts["plans where nothing fits"] += 1
            elif result.returncode:
                print(f"{name} on {hardware} with {engine}:\n{result.stderr}")
                counts["failures"] += 1
            else:
                counts["recipes"] += 1
        else:
            counts["configs read"] += 1
    checked = run(recipec, "check", "--deny-warnings", output)
    print(checked.stderr + ", ".join(f"{count} {what}" for what, count in counts.items()))
    return not counts["failures"] and not checked.returncode


def of_upstream(recipec: str, tree: Path) -> bool:
    """Count the distinct layouts of single-node keys that a plan lists too. At least 95% must be."""
    listed, missed, unknown = set(), set(), set()
    plans: dict[tuple[str, ...], Json | None] = {}
    for row in ask(recipec, "list", tree)["rows"]:
        for job in row["jobs"] if row["key"] else []:
            if job["nodes"] != 1 or list(job["roles"]) != ["agg"] or not job["engine"]:
                continue
            model = job["model"].removeprefix("hf:")
            call = (model, "--hardware", job["hardware"], "--engine", job["engine"], "--workload", row["workload"])
            if call not in plans:
                plans[call] = _plan(recipec, call)
            plan, layout = plans[call], job["roles"]["agg"]["parallel"]
            sizes = tuple(layout[size] for size in _SIZES)
            if plan is None:
                unknown.add(f"{model} on {job['hardware']}")
            elif any(
                it["role"] == "agg" and tuple(it["parallel"][size] for size in _SIZES) == sizes
                for it in plan["layouts"]
            ):
                listed.add((row["key"], row["workload"], sizes))
            elif (row["key"], row["workload"], sizes) not in missed:
                missed.add((row["key"], row["workload"], sizes))
                print(f"{row['key']} {row['workload']} {dict(zip(_SIZES, sizes, strict=True))}: {_why(plan, layout)}")
    total = len(listed) + len(missed)
    print(f"{len(listed)} of {total} layouts are listed; not planned: {', '.join(sorted(unknown)) or 'none'}")
    return total > 0 and len(listed) >= 0.95 * total


def _plan(recipec: str, call: tuple[str, ...]) -> Json | None:
    try:
        return ask(recipec, "plan", *call, "--nodes", 1)
    except ValueError:
        return None


def _why(plan: Json, layout: Json) -> str:
    form = "tp" if layout["ep"] == 1 else "dep" if layout["dp_attention"] else "tep"
    name = re.compile(rf"{form}\({layout['tp']}(, dp-attention = true)?\)")
    reasons = (it["reason"] for it in plan["refused"] if it["role"] == "agg" and name.fullmatch(it["name"]))
    return next(reasons, "it is not tried")
