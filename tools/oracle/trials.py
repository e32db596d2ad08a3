"""Real jobs with one seeded change each, to measure how many of an engine's refusals `check` reports."""

import copy
import json
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from tools.catalog.versions import order

from .built import run
from .engines import Engines
from .job import OracleError, Recipe, engine_of
from .models import Models
from .workers import workers

IMAGES = {"sglang": "lmsysorg/sglang", "vllm": "vllm/vllm-openai"}
_GPUS = ["h100", "h200", "b200", "b300", "gb200", "gb300"]
_MODELS = [
    ("deepseek-ai/DeepSeek-R1", "fp8"), ("nvidia/DeepSeek-R1-0528-NVFP4-v2", "fp4"),
    ("deepseek-ai/DeepSeek-V4-Pro", "fp4"), ("zai-org/GLM-5-FP8", "fp8"), ("nvidia/GLM-5-NVFP4", "fp4"),
    ("zai-org/GLM-5.2-FP8", "fp8"), ("Qwen/Qwen3.5-397B-A17B-FP8", "fp8"), ("nvidia/Qwen3.5-397B-A17B-NVFP4", "fp4"),
    ("MiniMaxAI/MiniMax-M2.5", "fp8"), ("nvidia/Kimi-K2.5-NVFP4", "fp4"), ("Qwen/Qwen3-32B", "bf16"),
    ("nvidia/NVIDIA-Nemotron-3-Super-120B-A12B-NVFP4", "fp4"), ("nvidia/GLM-5.2-NVFP4", "fp4"),
    ("moonshotai/Kimi-K3", "fp4"), ("nvidia/MiniMax-M2.5-NVFP4", "fp4"), ("openai/gpt-oss-120b", "fp4"),
]  # fmt: skip
_CHANGES = {"add": 36, "swap": 20, "remove": 16, "model": 14, "gpu": 10, "speculation": 4}
# An error under these may be about what the engine would meet after the oracle has stopped.
_MET_LATER = {"weights-fit", "model-shape", "parallel-shape", "prefill-decode-mismatch", "hardware-fact", "speculation"}
# These are about the job around a worker, which the engine does not see.
_OF_JOB = {"world-size", "topology", "sglang-mode-of-role"}
_CATALOG = Path(__file__).parents[2] / "catalog"


@dataclass
class Trial:
    recipe: Recipe
    change: str


def real_jobs(models: Models, paths: list[Path], engine: str, release: str) -> list[Recipe]:
    """Gives the jobs whose model has a config at hand, as they would be written for the release."""
    files = sorted(file for path in paths for file in ([path] if path.is_file() else path.rglob("*.yaml")))
    catalog = json.loads((_CATALOG / f"flags-{engine}.json").read_text())
    jobs = [job for file in files if (job := _job(file, engine, release, catalog))]
    # A cluster's alias would leave open whose checkpoint it is, which the engine knows from the config.
    repositories = {models.folder(repository, precision): (repository, precision) for repository, precision in _MODELS}
    for job in list(jobs):
        if known := repositories.get(models.folder(job["model"]["path"], job["model"]["precision"])):
            job["model"] |= {"path": f"hf:{known[0]}", "precision": known[1]}
        else:
            jobs.remove(job)
    if not jobs:
        raise OracleError(f"these paths hold no plain {engine} job")
    return jobs


def make(models: Models, paths: list[Path], engine: str, release: str, count: int, seed: int) -> list[Trial]:
    """The flags that a change adds or swaps in are drawn from the same jobs."""
    jobs = real_jobs(models, paths, engine, release)
    roles = [role["args"] for job in jobs for role in job["roles"].values()]
    values: dict[str, list[Any]] = defaultdict(list)
    for flag, value in (item for args in roles for item in args.items()):
        if value not in values[flag]:
            values[flag].append(value)
    drafts = [found for args in roles if (found := {k: v for k, v in args.items() if k.startswith("speculative")})]
    dice = random.Random(seed)
    return [_change(copy.deepcopy(dice.choice(jobs)), dice, values, drafts) for _ in range(count)]


def _job(file: Path, engine: str, release: str, catalog: dict[str, Any]) -> Recipe | None:
    """Gives the file's workers as a bare schema 2 job on the release, or `None` if it is not one such job."""
    try:
        recipe = yaml.load(file.read_text(), yaml.CSafeLoader)
        if engine_of(recipe) != engine or recipe["resources"]["gpu_type"] not in _GPUS or not workers("", recipe):
            return None
    except OracleError:
        raise
    except Exception:  # a file of overrides, a fragment, or one that srtctl refuses
        return None
    size, backend, roles = recipe["resources"], recipe.get("backend", {}), recipe.get("roles", {})
    for role, mode in [("prefill", "prefill"), ("decode", "decode"), ("agg", "aggregated")]:
        if size.get(f"{role}_workers"):
            counts = {"nodes": size.get(f"{role}_nodes") or "colocate", "workers": size[f"{role}_workers"]}
            gpus = {"gpus": size[f"gpus_per_{role}"]} if size.get(f"gpus_per_{role}") else {}
            args, env = backend.get(f"{engine}_config", {}).get(mode), backend.get(f"{mode}_environment")
            roles[role] = counts | gpus | {"args": args or {}, "env": env or {}}
    for role in roles.values():
        role["args"] = _respelt(role.get("args", {}), release, catalog)
        role["env"] = _variables(role.get("env", {}), release, catalog)
    model = {"path": recipe["model"]["path"], "precision": recipe["model"]["precision"]}
    return {
        "schema": 2,
        "name": "trial",
        "model": model | {"container": f"{IMAGES[engine]}:v{release}"},
        "resources": {"gpu_type": size["gpu_type"], "gpus_per_node": size.get("gpus_per_node", 4)},
        "engine": engine,
        "roles": roles,
    }


def _respelt(args: dict[str, Any], release: str, catalog: dict[str, Any]) -> dict[str, Any]:
    """Renames or drops the flags that the release lacks, or most trials would fail in its parser."""
    known = {name: flag for flag in catalog["flags"] for name in [flag["name"], *flag.get("aliases", [])]}
    kept = {}
    for key, value in args.items():
        name = "--" + key.replace("_", "-")
        flag = known.get(name) or known.get(name.replace("--no-", "--")) or known.get(name + "rithm")
        if flag is None or value is None or order(flag["first"]) > order(release) or name == "--model-path":
            continue
        if order(flag["last"]) >= order(release):
            kept[name[2:]] = value
        elif re.fullmatch(r"--[\w-]+", flag.get("replacement", "")):
            kept[flag["replacement"][2:]] = value
    if order(release) >= order("1.0.0") and catalog["engine"] == "sglang":
        kept.pop("enable-dp-attention", None)
        if args.get("enable-dp-attention"):
            kept["attn-dp-size"] = kept.pop("dp-size", None) or kept.pop("data-parallel-size", 1)
        if kept.get("moe-a2a-backend") == "flashinfer":
            kept["moe-a2a-backend"] = "flashinfer_nvlink_one_sided"
    return kept


def _variables(env: dict[str, Any], release: str, catalog: dict[str, Any]) -> dict[str, str]:
    """Keeps the variables that the release declares and that size a buffer. Any other costs the oracle an import."""
    lives = {variable["name"]: variable["versions"] for variable in catalog["env"]}
    return {
        name: str(value)
        for name, value in env.items()
        if "TOKENS" in name or "ALLOW" in name
        if any(order(first) <= order(release) <= order(last) for first, last in lives.get(name, []))
    }


def _change(recipe: Recipe, dice: random.Random, values: dict[str, list[Any]], drafts: list[dict[str, Any]]) -> Trial:
    kind = dice.choices(list(_CHANGES), list(_CHANGES.values()))[0]
    role = dice.choice(sorted(recipe["roles"]))
    args = recipe["roles"][role]["args"]
    if kind == "gpu":
        recipe["resources"]["gpu_type"] = gpu = dice.choice(_GPUS)
        return Trial(recipe, f"gpu: {gpu}")
    if kind == "model":
        repository, precision = dice.choice(_MODELS)
        recipe["model"] |= {"path": f"hf:{repository}", "precision": precision}
        return Trial(recipe, f"model: {repository}")
    if kind == "speculation" and drafts:
        args |= dice.choice(drafts)
        return Trial(recipe, f"speculation: {role}")
    swappable = [flag for flag in args if len(values[flag]) > 1]
    if kind == "remove" and args:
        del args[flag := dice.choice(list(args))]
        return Trial(recipe, f"remove: {role} {flag}")
    flag = dice.choice(swappable if kind == "swap" and swappable else [flag for flag in values if flag not in args])
    args[flag] = dice.choice([value for value in values[flag] if value != args.get(flag)])
    return Trial(recipe, f"{kind}: {role} {flag}={args[flag]}")


def score(engines: Engines, recipec: str, trials: list[Trial], keep: Path | None) -> int:
    """Exits with 1 unless 95% of the refusals are caught, and no accepted job gets a false error."""
    found = [workers(str(at), trial.recipe) for at, trial in enumerate(trials)]
    verdicts = iter(engines.judge([worker for each in found for worker in each]))
    errors = _errors(recipec, trials, keep)
    counts: Counter[str] = Counter()
    later: Counter[str] = Counter()
    for at, trial in enumerate(trials):
        own = [next(verdicts) for _ in found[at]]
        refusal = next((each for each in own if each.verdict == "refuses"), None)
        if refusal:
            outcome = "caught" if errors[at] - {"weights-fit"} else "missed"
        elif any(each.verdict == "unknown" for each in own):
            outcome = "unknown"
        else:
            outcome = "false" if errors[at] - _MET_LATER else "accepted"
            later.update(errors[at] & _MET_LATER)
        counts[outcome] += 1
        if outcome in ("missed", "false"):
            detail = refusal.message[:200] if refusal else " ".join(sorted(errors[at]))
            print(f"{outcome} {at} ({trial.change}): {detail}")
    refused, accepted = counts["caught"] + counts["missed"], counts["accepted"] + counts["false"]
    print(f"errors on accepted jobs, about what the engine meets later: {dict(later)}")
    print(f"{counts['caught']} of {refused} refusals caught, and {counts['unknown']} trials have no verdict")
    print(f"{counts['false']} of {accepted} accepted jobs get a false error")
    return 0 if counts["caught"] >= 0.95 * refused and not counts["false"] else 1


def _errors(recipec: str, trials: list[Trial], keep: Path | None) -> dict[int, set[str]]:
    with TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        files = [folder / f"{at}.yaml" for at in range(len(trials))]
        for file, trial in zip(files, trials, strict=True):
            file.write_text(yaml.safe_dump(trial.recipe, sort_keys=False))
        findings = json.loads(run(recipec, "check", "--format", "json", *map(str, files)))
    errors: dict[int, set[str]] = defaultdict(set)
    for finding in findings:
        if finding["severity"] == "error" and not {finding["rule"], finding.get("demand")} & _OF_JOB:
            errors[int(Path(finding["file"]).stem)].add(finding["rule"])
    return errors
