"""Prints, as JSON, how the jobs of two folders differ: compare.py JUDGES BY_YAML BY_SOURCE."""

import json
import sys
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, sys.argv[1])
import same_recipes


def jobs(folder):
    """The jobs by folder and name. `-mtp` goes last, since srtctl puts an override's name after that of its base."""
    found = defaultdict(list)
    for path, file in same_recipes.recipes(Path(folder)).items():
        is_group = "base" in file
        for job in same_recipes.override_jobs(file) if is_group else [file]:
            job = same_recipes.normal(job)
            job["name"] = job["name"].replace("-mtp", "") + "-mtp" * job["name"].count("-mtp")
            found[f"{path.parent}/{job['name']}"].append(job)
    return found


by_yaml, by_source = map(jobs, sys.argv[2:])
report = {"same": 0, "different": [], "only_yaml": [], "only_source": []}
for name in sorted(by_yaml.keys() | by_source.keys()):
    ours, theirs = list(by_yaml[name]), list(by_source[name])
    for job in [job for job in ours if job in theirs]:
        if job in theirs:
            ours.remove(job)
            theirs.remove(job)
            report["same"] += 1
    pairs = zip(ours, theirs, strict=False)
    report["different"] += [f"{name}: {same_recipes.first_difference(*pair)}" for pair in pairs]
    report["only_yaml"] += [name] * (len(ours) - len(theirs))
    report["only_source"] += [name] * (len(theirs) - len(ours))
print(json.dumps(report))
