"""What engines logged, beside the terms of recipec's estimate for the same worker."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .program import Json, ask

GIB = 2**30
_IMAGES = {
    "sglang": "lmsysorg/sglang:v",
    "vllm": "vllm/vllm-openai:v",
    "trtllm": "nvcr.io/nvidia/tensorrt-llm/release:",
}
_FRACTION_TERM = "outside the memory fraction"
_CAP_TERM = "beyond the pool's stated size"


@dataclass(frozen=True)
class Measure:
    """One logged figure. The estimate of it, as a multiple of it, is `base` plus each constant times its slope."""

    source: str
    kind: str
    base: float
    slopes: dict[str, float]

    def error(self, constants: dict[str, float]) -> float:
        return self.base + sum(slope * constants[name] for name, slope in self.slopes.items()) - 1


def measures(recipec: str, path: Path, constants: dict[str, float]) -> list[Measure]:
    """`constants` are those that recipec was built with. A figure that it does not estimate is left out."""
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
    with tempfile.TemporaryDirectory() as scratch:
        for number, row in enumerate(rows):
            Path(scratch, f"{number}.yaml").write_text(json.dumps(_job(row)), encoding="utf-8")
        estimates = ask(recipec, "explain", "memory", scratch)["estimates"]
    found = []
    for estimate in estimates:
        for point in estimate["points"]:
            found += _measures(rows[int(Path(point["file"]).stem)], estimate, constants)
    return found


def _job(row: Json) -> Json:
    engine, per_node = row["engine"], 4 if row["gpu"].startswith("gb") else 8
    tag = row["version"] if re.fullmatch(r"[\d.]+(rc\d+|post\d+)*", row["version"]) else "-nightly"
    role = {"nodes": (row["gpus"] - 1) // per_node + 1, "workers": 1, "gpus": row["gpus"], "args": row["flags"]}
    return {
        "schema": 2,
        "name": "observed",
        # The repository tells the checkpoint, so the precision is only a label.
        "model": {"path": "hf:" + row["model"], "container": _IMAGES[engine] + tag, "precision": "bf16"},
        "resources": {"gpu_type": row["gpu"], "gpus_per_node": per_node},
        "engine": engine,
        "roles": {"agg": role | {"env": {name: str(value) for name, value in row.get("env", {}).items()}}},
    }


def _measures(row: Json, estimate: Json, constants: dict[str, float]) -> list[Measure]:
    memory, terms = estimate["memory"], estimate["terms"]
    names = [term["name"] for term in terms]
    fitted = [
        (at, term["fitted"], term["bytes"] / constants[term["fitted"]])
        for at, term in enumerate(terms)
        if term["fitted"]
    ]

    def measure(kind: str, estimated: float, logged: float, slopes: dict[str, float]) -> Measure:
        base = estimated - sum(slope * constants[name] for name, slope in slopes.items())
        return Measure(row["group"], kind, base / logged, {name: slope / logged for name, slope in slopes.items()})

    found = []
    if memory["weights_bytes"] and "weights_gib_per_gpu" in row:
        slopes = {name: -slope for _, name, slope in fitted if name == "weights_margin"}
        found.append(measure("weights", memory["weights_bytes"], row["weights_gib_per_gpu"] * GIB, slopes))
    logged = _logged_pool(row, memory)
    if memory["kv_bytes"] and logged > 0:
        # What is taken before the fraction applies costs the pool only that fraction.
        fraction_at = names.index(_FRACTION_TERM) if _FRACTION_TERM in names else 0
        slopes = {name: slope * (estimate["fraction"] if at < fraction_at else 1) for at, name, slope in fitted}
        found.append(measure("pool", memory["kv_bytes"], logged, {} if _CAP_TERM in names else slopes))
    return found


def _logged_pool(row: Json, memory: Json) -> float:
    """In bytes. SGLang's figure in GiB leaves out a draft's cache, and vLLM's in tokens is not always a quotient."""
    has_tokens = "kv_tokens_per_rank" in row and memory["kv_tokens"]
    if has_tokens and (row["engine"] != "vllm" or "kv_gib_per_gpu" not in row):
        return float(row["kv_tokens_per_rank"] * memory["kv_bytes"] / memory["kv_tokens"])
    return float(row.get("kv_gib_per_gpu", 0) * GIB)
