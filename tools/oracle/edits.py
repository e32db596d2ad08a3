"""Seeded runs of `mtp` and `bump`, whose results the real engines must accept if the command exits with 0."""

import json
import random
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from . import trials
from .engines import Engines
from .job import OracleError, Recipe, Verdict
from .workers import workers

# Releases that a bump starts from, beside the installed ones. No engine judges these baselines, so they are real jobs
# without a seeded change.
_EARLIER = {"sglang": "0.5.12", "vllm": "0.20.1"}
_METHODS = {"mtp": 12, "eagle3": 3, "dspark": 2, "dflash": 1, "ngram": 2}
_TRIES_FOR_EACH_RESULT = 8
# The config that stands in for every draft is no DFlash model, so vLLM's refusal of it says nothing about the job.
_STAND_IN_REFUSED = "['DFlashQwen3ForCausalLM'] are not supported"


@dataclass
class Edit:
    baseline: Recipe
    arguments: list[str]
    """The command and its options, without a path."""
    as_source: bool
    """The baseline is imported first, and the result is what the edited source builds."""


def score(
    engines: Engines, recipec: str, command: str, paths: list[Path], names: list[str], count: int, seed: int
) -> int:
    """Exits with 1 if an engine refuses a result and not its baseline, or fewer than `count` results were accepted."""
    counts: Counter[str] = Counter()
    edits = _edits(engines, command, paths, names, count * _TRIES_FOR_EACH_RESULT, random.Random(seed))
    while missing := max(0, count - counts["accepted"] - counts["refused"]):
        # Each round costs the engines' imports, so it is a little larger than it must be.
        results = _results(recipec, edits, missing + missing // 4, counts)
        if not results:
            break
        verdicts = _judge(engines, [result for _, result in results])
        refused = [(edit, verdict) for (edit, _), verdict in zip(results, verdicts, strict=True) if verdict]
        counts["accepted"] += len(results) - len(refused)
        for _, verdict in refused:
            if _STAND_IN_REFUSED in verdict.message:
                verdict.verdict = "unknown"
        before = _judge(engines, [edit.baseline for edit, verdict in refused if verdict.verdict == "refuses"])
        for edit, verdict in refused:
            if verdict.verdict == "unknown":
                counts["without a verdict"] += 1
            elif (old := before.pop(0)) and old.verdict == "refuses" and old.release == _release(edit.baseline):
                counts["refused before the edit too"] += 1
            else:
                counts["refused"] += 1
                print(f"{' '.join(edit.arguments)}: {verdict.message}\n  {json.dumps(edit.baseline)}")
    print(f"{command}: " + ", ".join(f"{number} {outcome}" for outcome, number in counts.most_common()))
    return 0 if counts["accepted"] >= count and not counts["refused"] else 1


def _edits(
    engines: Engines, command: str, paths: list[Path], names: list[str], count: int, dice: random.Random
) -> Iterator[Edit]:
    """Each pool has the baselines of one release, and the images that they may move to."""
    pools: list[tuple[list[Recipe], list[str]]] = []
    for engine in names:
        installed = engines.releases(engine)
        images = [f"{trials.IMAGES[engine]}:v{release}" for release in installed]
        for at, release in enumerate(installed if command == "mtp" else installed[:-1]):
            changed = trials.make(engines.models, paths, engine, release, count, dice.randrange(2**32))
            pools.append(([trial.recipe for trial in changed], images[at + 1 :]))
        if command == "bump" and installed:
            pools.append((trials.real_jobs(engines.models, paths, engine, _EARLIER[engine]), images))
    if not pools:
        raise OracleError("no engine is installed; see docs/oracle.md")
    for _ in range(count):
        baselines, images = dice.choice(pools)
        baseline = dice.choice(baselines)
        if command == "mtp":
            yield Edit(_without_speculation(baseline), _mtp_arguments(dice), dice.random() < 0.5)
        else:
            yield Edit(baseline, ["bump", baseline["model"]["container"], dice.choice(images)], dice.random() < 0.5)


def _without_speculation(recipe: Recipe) -> Recipe:
    roles = {
        name: role | {"args": {flag: value for flag, value in role["args"].items() if "specul" not in flag}}
        for name, role in recipe["roles"].items()
    }
    return recipe | {"roles": roles}


def _mtp_arguments(dice: random.Random) -> list[str]:
    method = dice.choices(list(_METHODS), list(_METHODS.values()))[0]
    arguments = ["mtp", "--method", method, "--steps", str(dice.randint(1, 5))]
    if method not in ("mtp", "ngram"):
        arguments += ["--draft", "example/draft"]
    if dice.random() < 0.3:
        arguments += ["--batch-divisor", str(dice.choice([2, 4]))]
    if dice.random() < 0.2:
        arguments += ["--memory", "0.8"]
    return arguments


def _results(recipec: str, edits: Iterator[Edit], count: int, counts: Counter[str]) -> list[tuple[Edit, Recipe]]:
    results = []
    for edit in edits:
        with TemporaryDirectory() as scratch:
            result = _run(str(Path(recipec).resolve()), edit, Path(scratch))
        if isinstance(result, str):
            counts[result] += 1
        else:
            results.append((edit, result))
        if len(results) == count:
            break
    return results


def _run(recipec: str, edit: Edit, folder: Path) -> Recipe | str:
    """Gives the edited job, or why there is none."""

    def succeeds(*arguments: str) -> bool:
        done = subprocess.run([recipec, *arguments], cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode not in (0, 1):
            raise OracleError(f"recipec {' '.join(arguments)} failed:\n{done.stderr}")
        return done.returncode == 0

    (folder / "jobs").mkdir()
    (folder / "jobs/a.yaml").write_text(yaml.safe_dump(edit.baseline, sort_keys=False))
    if not succeeds("check", "jobs") or (edit.as_source and not succeeds("import", "jobs", "-o", "source")):
        return "baselines with an error"
    file = next(folder.glob("source/*.recipe")) if edit.as_source else folder / "jobs/a.yaml"
    if not succeeds(*edit.arguments, str(file)):
        return "that did not exit with 0"
    if edit.as_source and not succeeds("build", "source", "-o", "built"):
        raise OracleError(f"{' '.join(edit.arguments)} left source that does not build: {json.dumps(edit.baseline)}")
    name = "a-mtp.yaml" if edit.arguments[0] == "mtp" else "a.yaml"
    result: Recipe = yaml.safe_load((folder / ("built/srt-slurm" if edit.as_source else "jobs") / name).read_text())
    return result


def _judge(engines: Engines, recipes: list[Recipe]) -> list[Verdict | None]:
    """Gives for each job the worst verdict of its workers, or `None` if all are accepted."""
    found = [workers("", recipe) for recipe in recipes]
    verdicts = iter(engines.judge([worker for each in found for worker in each]))
    own = [[next(verdicts) for _ in each] for each in found]
    return [
        min((it for it in each if it.verdict != "accepts"), key=lambda it: it.verdict, default=None) for each in own
    ]


def _release(recipe: Recipe) -> str:
    return str(recipe["model"]["container"].rpartition(":v")[2])
