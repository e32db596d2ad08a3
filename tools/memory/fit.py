"""Fits the constants of `catalog/memory.json` by least absolute error, which a few wild rows cannot pull."""

import math
import statistics

from .observations import Measure

_ROUNDS = 20


def fit(measures: list[Measure], start: dict[str, float]) -> dict[str, float]:
    """Give the constants that some measure bears on. The others are left out."""
    constants = dict(start)
    # The weights alone decide their margin, or it would trade off against the overheads.
    evidence = {
        name: [it for it in measures if name in it.slopes and (it.kind == "weights") == (name == "weights_margin")]
        for name in start
    }
    for _ in range(_ROUNDS):
        for name, own in evidence.items():
            if own:
                exact = [(constants[name] - it.error(constants) / it.slopes[name], abs(it.slopes[name])) for it in own]
                constants[name] = max(_weighted_median(exact), 0)
    return {name: value for name, value in constants.items() if evidence[name]}


def held_out_errors(measures: list[Measure], start: dict[str, float]) -> list[tuple[Measure, float]]:
    """Give each measure's error under constants that were fitted without its source."""
    errors = []
    for source in sorted({it.source for it in measures}):
        fitted = fit([it for it in measures if it.source != source], start)
        # An overhead that only this source bears on is taken from the other overheads for as many GPUs.
        stand_ins = {}
        for name in start.keys() - fitted.keys():
            alike = [value for other, value in fitted.items() if _kind(other) == _kind(name)]
            stand_ins[name] = statistics.median(alike) if alike else 0
        fitted |= stand_ins
        errors += [(it, it.error(fitted)) for it in measures if it.source == source]
    return errors


def summary(errors: list[tuple[Measure, float]]) -> str:
    parts = []
    for kind in ("weights", "pool"):
        sizes = sorted(abs(error) for it, error in errors if it.kind == kind)
        if sizes:
            tail = sizes[math.ceil(0.9 * len(sizes)) - 1]
            parts.append(f"{kind} {len(sizes)} rows, {statistics.median(sizes):.1%} / {tail:.1%}")
    return "; ".join(parts)


def _kind(name: str) -> str:
    if name.endswith("_one_gpu"):
        return "one GPU"
    return "several GPUs" if name.endswith(("_start", "_start_amd", "_fixed")) else name


def _weighted_median(values: list[tuple[float, float]]) -> float:
    left = sum(weight for _, weight in values) / 2
    for value, weight in sorted(values):
        left -= weight
        if left <= 0:
            return value
    return max(values)[0]
