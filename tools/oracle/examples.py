"""Puts each demand's examples to every installed release that the demand is dated for."""

import json
import re
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from tools.catalog.versions import order

from .built import run
from .engines import Engines
from .job import OracleError, Verdict, Worker
from .workers import workers

_IMAGE = re.compile(r'(image = "[^"]*:v)[^"]*')


@dataclass
class _Example:
    demand: str
    release: str
    is_bad: bool
    must_be_refused: bool
    workers: list[Worker]


def compare(engines: Engines, recipec: str, engine: str | None, names: list[str]) -> int:
    """Exits with 1 if an engine refuses a good example. It also lists the demands that no engine confirmed."""
    demands = json.loads(run(recipec, "explain", "--demands", "--format", "json"))
    if missing := set(names) - {demand["demand"] for demand in demands}:
        raise OracleError(f"there is no demand {', '.join(sorted(missing))}")
    wanted = [engine] if engine else ["sglang", "vllm"]
    demands = [each for each in demands if each["engine"] in wanted and (not names or each["demand"] in names)]
    examples = [
        example
        for demand in demands
        for release in engines.releases(demand["engine"])
        if _holds_in(demand, release)
        for example in _build(recipec, demand, release)
    ]
    verdicts = iter(engines.judge([worker for example in examples for worker in example.workers]))
    outcomes: dict[str, list[str]] = defaultdict(list)
    for example in examples:
        verdict = _worst([next(verdicts) for _ in example.workers])
        outcome = _outcome(example, verdict)
        outcomes[example.demand].append(outcome)
        if outcome in ("refused", "no verdict"):
            kind = "bad" if example.is_bad else "good"
            print(f"{example.demand}, {kind}, {example.release}: {outcome}: {verdict.message[:160]}")
    results = {demand["demand"]: _result(outcomes[demand["demand"]]) for demand in demands}
    for result, count in Counter(results.values()).most_common():
        listed = "" if result == "confirmed" else ": " + " ".join(name for name in results if results[name] == result)
        print(f"{count} of {len(demands)} demands {result}{listed}")
    return 1 if "contradicted" in results.values() else 0


def _holds_in(demand: dict[str, Any], release: str) -> bool:
    ranges = demand["releases"]
    return ranges is None or any(order(first) <= order(release) <= order(last) for first, last in ranges)


def _build(recipec: str, demand: dict[str, Any], release: str) -> list[_Example]:
    """Gives nothing if the bad example is no fault in this release, as when a condition changed within the range."""
    examples = []
    for kind in ("bad", "good"):
        with TemporaryDirectory() as folder:
            source = Path(folder, "example.recipe")
            source.write_text(_IMAGE.sub(rf"\g<1>{release}", demand[kind]))
            findings = json.loads(run(recipec, "check", "--format", "json", str(source)))
            own = [finding["severity"] for finding in findings if finding.get("demand") == demand["demand"]]
            errors = sorted({finding["rule"] for finding in findings if finding["severity"] == "error"})
            if (kind == "bad" and not own) or (kind == "good" and errors):
                return []
            # `build` writes nothing while there is an error.
            Path(folder, "recipec.toml").write_text("[rules]\n" + "".join(f'{rule} = "off"\n' for rule in errors))
            built = subprocess.run([Path(recipec).resolve(), "build", "--stdout"], cwd=folder, capture_output=True)
            if built.returncode != 0:
                raise OracleError(f"the {kind} example of {demand['demand']} is not built:\n{built.stderr.decode()}")
        found = [replace(each, release=release) for each in workers(kind, next(yaml.safe_load_all(built.stdout)))]
        examples.append(_Example(demand["demand"], release, kind == "bad", "error" in own, found))
    return examples


def _worst(verdicts: list[Verdict]) -> Verdict:
    return min(verdicts, key=lambda each: ["refuses", "unknown", "accepts"].index(each.verdict))


def _outcome(example: _Example, verdict: Verdict) -> str:
    if verdict.verdict == "unknown":
        return "no verdict"
    if verdict.verdict == "refuses":
        return "agrees" if example.must_be_refused else "refused"
    return "accepted" if example.must_be_refused else "agrees" if not example.is_bad else "warning"


def _result(outcomes: list[str]) -> str:
    if not outcomes:
        return "are for releases that are not installed"
    for outcome, result in [
        ("refused", "contradicted"),
        ("accepted", "are met later than the oracle runs"),
        ("no verdict", "got no verdict"),
        ("warning", "are warnings, which the engines accept"),
    ]:
        if outcome in outcomes:
            return result
    return "confirmed"
