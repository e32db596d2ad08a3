"""Times how recipec refuses input past each limit, with 1 GiB of address space.

    python3 benches/limits.py target/release/recipec [WORD...]

Source is built and YAML is checked. A row fails if it takes over two seconds (five for the number of jobs and the
size of the output), or if the run does not end as expected. The WORDs choose rows by name.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

SECONDS = 2
# These limits are known to be passed only once that many jobs, or that much text, have been made.
SLOW_LIMITS = {"deployment": 5, "output size": 5}
ADDRESS_SPACE = 1 << 30
GIVE_UP_SECONDS = 10
MB = 1_000_000

BASE = """model tiny { repo = "example/tiny"; precision = fp8 }
profile base { model = tiny; hardware = h200; engine = sglang; image = "lmsysorg/sglang:v0.5.17"; topology = agg }
"""
JOB = """name: x
model: {path: a, container: b, precision: fp8}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}
"""
BIG_LIST = "let big = range(1, 60000)\n"
TOO_LARGE = "9223372036854775807 + 1"

# The text of each file by its name. The one named `a` is given to recipec.
Files = dict[str, str]


def source(*parts: str) -> Files:
    return {"a.recipe": BASE + "".join(parts) + "\n"}


def recipe(*parts: str) -> Files:
    return source("recipe r : base {\n", *parts, "\n}")


def yaml(*parts: str) -> Files:
    return {"a.yaml": JOB + "".join(parts) + "\n"}


def overrides(*parts: str) -> Files:
    """Lines that are indented continue the base."""
    return {"a.yaml": "base:\n" + "".join(f"  {line}\n" for line in JOB.splitlines()) + "".join(parts) + "\n"}


def each(count: int, template: str) -> str:
    """Repeats the template, with `@` counting from 1 and `^` from 0."""
    return "".join(template.replace("@", str(at + 1)).replace("^", str(at)) for at in range(count))


def listed(count: int, item: str) -> str:
    return "[" + each(count, item + ",") + "]"


def loop(count: int, body: str, variable: str = "i") -> str:
    return f"for {variable} in range(1, {count}) {{ {body} }}\n"


def million(body: str) -> str:
    """Just within the limit on turns."""
    return "\n" + loop(999, loop(999, body, "j"))


def bomb(seed: str, value: str) -> Files:
    return yaml(f"a0: &a0 {seed}\n", each(30, f"a@: &a@ {value}\n"))


def sections(depth: int, inside: str) -> str:
    return "a, b { " * depth + inside + " }" * depth


def heavy(size: int, *parts: str) -> Files:
    return source(f'profile heavy : base {{ flags.served-model-name = "{"x" * size}" }}\n', *parts)


def imports(count: int, padding: str) -> Files:
    chain = {f"{at}.recipe": f'import "{at + 1}.recipe"\n{padding}' for at in range(count)}
    return source('import "0.recipe"') | chain | {f"{count}.recipe": ""}


RECIPES = r'recipe "\(i)" : heavy {}'
BANDS = r'band "\(i)" {}'
TWINS = r'band "\(i)" {}; variant "\(i)" {}'
BIG_TEXT = 'let t0 = "x"\n' + each(19, r'let t@ = "\(t^)\(t^)"' + "\n")

# By the limit that each is past. Input under "none" is huge but within the limits.
CASES: dict[str, dict[str, Callable[[], Files]]] = {
    "file size": {
        "source": lambda: source("#" * 17 * MB),
        "yaml": lambda: yaml("#" * 200 * MB),
    },
    "source size": {
        "statements": lambda: recipe("batch = 1\n" * 1_500_000),
        "line breaks": lambda: source("\n" * 10 * MB),
        "10 MB comment of signs": lambda: source("#" * 10 * MB),
        "10 MB line of lists": lambda: source("let a = []; " * 900_000),
    },
    "parsing": {
        "10 MB of spaces after choices": lambda: source("let a = ", "if a then 1 else " * 200, "1", " " * 10 * MB),
        "10 MB of spaces in brackets": lambda: source("let a = ", "(" * 60, "1", " " * 10 * MB, "x"),
        "10 MB of spaces after a key": lambda: source("a", " " * 10 * MB, "b"),
        "16 MB of tabs after a value": lambda: source("let a = [[[[1", "\t" * 16 * MB, "\n1"),
    },
    "nesting": {
        "10 MB line of brackets": lambda: source("let a = ", "[" * 10 * MB),
        "10 MB line of blocks": lambda: source("a {" * 3_400_000),
        "computed": lambda: source("let v0 = 1\n", each(50_000, "let v@ = [v^]\n")),
        "json": lambda: recipe("""flags.x = '{"a": """, "[" * 250_000, "'; flags.x.b = 1"),
        "yaml 10 MB line of brackets": lambda: yaml("a: ", "[" * 10 * MB),
        "yaml 10 MB line of braces": lambda: yaml("a: ", "{a: " * 2_500_000),
        "yaml 10 MB line of dashes": lambda: yaml("a:\n", "- " * 5 * MB),
        "yaml aliases": lambda: yaml("a0: &a0 x\n", each(100, "a@: &a@ [*a^]\n")),
    },
    "parent chain": {
        "upward": lambda: source("profile p0 {}\n", each(70_000, "profile p@ : p^ {}\n")),
        "downward": lambda: source(each(70_000, "profile p^ : p@ {}\n"), "profile p70000 {}"),
    },
    "import chain": {"files": lambda: imports(1000, each(2000, "let v@ = @\n"))},
    "expression depth": {
        "10 MB line of sums": lambda: source("let a = 1", " + 1" * 2_500_000),
        "10 MB line of nots": lambda: source("let a = ", "not " * 2_500_000, "true"),
    },
    "read chain": {
        "constants": lambda: source(each(95_000, "let v^ = v@\n"), "let v95000 = 1"),
        "super": lambda: recipe("batch = 1\n", "batch = super + 1\n" * 80_000),
        "variables": lambda: recipe("batch = v0\n", each(95_000, "let v^ = v@\n"), "let v95000 = 1"),
    },
    "YAML size": {
        "alias bomb": lambda: bomb("x", "[" + "*a^, " * 9 + "]"),
        "merge bomb": lambda: bomb("{k: x}", "{<<: *a^, l@: *a^, r@: *a^}"),
        "10 MB line of items": lambda: yaml("a: [", "1," * 5 * MB, "]"),
        "10 MB line of maps": lambda: yaml("a: [", "{a: 1}," * 1_500_000, "]"),
        "10 MB line in a list": lambda: yaml("a:\n- [", "[]," * 3_400_000, "]"),
        "keys": lambda: yaml(each(1_200_000, "k@: 1\n")),
        "repeated keys": lambda: yaml("k: 1\n" * 3 * MB),
        "comments": lambda: yaml("#\n" * 8 * MB),
        "comments before an item": lambda: yaml("a:\n", "#\n" * 8 * MB, "  - 1"),
        "anchors": lambda: yaml("a:\n", each(1_100_000, "- &a@ 1\n")),
    },
    "YAML text": {
        "alias bomb": lambda: bomb("x" * MB, "[*a^, *a^]"),
        "10 MB line, twice": lambda: yaml("a: &a ", "x" * 10 * MB, "\nb: *a"),
    },
    "value size": {
        "doubling lists": lambda: source("let v0 = [1]\n", each(64, "let v@ = v^ + v^\n")),
        "doubling trees": lambda: source("let v0 = 1\n", each(64, "let v@ = [v^, v^]\n")),
        "range": lambda: source("let a = range(0, 9223372036854775807)"),
        "10 MB line of items": lambda: source("let a = [", "1, " * 3_400_000, "]"),
    },
    "value text": {
        "doubling strings": lambda: source('let v0 = "x"\n', each(64, r'let v@ = "\(v^)\(v^)"' + "\n")),
        "10 MB word": lambda: source("x" * 10 * MB),
        "10 MB string": lambda: source('let a = "', "x" * 10 * MB, '"'),
        "10 MB string of spaces": lambda: source("let a = '", " " * 10 * MB, "'"),
        "interpolated lists": lambda: source(BIG_LIST, 'let a = "', r"\(big)" * 60_000, '"'),
        "yaml doubling placeholders": lambda: yaml("setup_script: '{p0}'\nsweep:\n", each(40, "  p^: ['{p@}{p@}']\n")),
    },
    "computed values": {
        "lists": lambda: source(BIG_LIST, each(45_000, "let v@ = big + [@]\n")),
        "copies of a text": lambda: source(BIG_TEXT, each(95_000, "let v@ = t19\n")),
        "lists as text": lambda: source(BIG_LIST, each(30_000, r'let v@ = "\(big)"' + "\n")),
        "searches": lambda: source(BIG_LIST, "for a in big if a in big {}"),
        "searches for a text": lambda: source(
            BIG_TEXT, "let l = ", listed(60_000, '""'), million("let t = t19; let u = t in l")
        ),
        "minimums": lambda: source(BIG_LIST, "for l in [big] {", million("let u = min(l)"), "}"),
        "sums in nested loops": lambda: source(million("let u = i" + " + j" * 200)),
        "nots in nested loops": lambda: source(million("let t = true; let u = " + f"{'not ' * 100}t and " * 99 + "t")),
        "texts in nested loops": lambda: source(BIG_TEXT, million("let u = t19")),
        "blanks in nested loops": lambda: source(million('let e = ""; let u = "' + r"\(e)" * 5000 + '"')),
        "turns over a text": lambda: source(BIG_TEXT, loop(999, loop(400, "for t in [t19] {}", "j"))),
        "constants of a loop": lambda: source("for i in [1] {\n", each(95_000, "let v@ = i\n"), "}"),
        "facts": lambda: source(BIG_LIST, each(25_000, "hardware h@ { reserved-ports = big }\n")),
        "bases": lambda: source(
            BIG_LIST, "hardware h { reserved-ports = big }\n", each(49_999, "hardware h@ : h {}\n")
        ),
        "acceptance curves": lambda: source(BIG_LIST, each(35_000, "let v@ = mtp(1, acceptance = big)\n")),
        "unsets times variables": lambda: recipe(
            each(20_000, "env.V@ = 1\n"), each(20_000, "when isl == @ { unset env }\n")
        ),
        "sections": lambda: recipe("flags { ", sections(40, "x = 1"), " }"),
        "sections in a map": lambda: source("let a = { ", sections(40, "x = 1"), " }"),
        "sections of long values": lambda: recipe("flags { ", sections(40, "x = " + listed(9999, "conc")), " }"),
        "sections of unknown names": lambda: recipe("flags { ", sections(40, "x = " + listed(9999, "y")), " }"),
        "sections of long keys": lambda: source("let a = { ", "k" * MB, " { ", sections(15, "x = 1"), " } }"),
        "sections of long texts": lambda: recipe("flags { ", sections(40, f'x = "{"x" * MB}"'), " }"),
        "large bands": lambda: heavy(MB, "recipe r : heavy { ", loop(2000, BANDS), "}"),
        "large points": lambda: heavy(MB, "recipe r : heavy { conc = range(1, 1024); batch = conc }"),
        "large facts at each point": lambda: recipe(
            f'model.repo = "{"x" * MB}"; model.path = "p"; conc = range(1, 1000); batch = conc'
        ),
    },
    "loop": {
        "nested loops": lambda: source(loop(60_000, loop(60_000, loop(60_000, "", "k"), "j"))),
        "nested loops of profiles": lambda: source(loop(2000, loop(2000, r'profile "\(i)-\(j)" {}', "j"))),
        "nested loops of bands": lambda: recipe(loop(2000, loop(2000, r'band "\(i)-\(j)" {}', "j"))),
        "skipped points": lambda: recipe('conc = range(1, 1000); skip conc > 0, "no"\n', loop(1001, BANDS)),
    },
    "deployment": {
        "nested loops": lambda: source(loop(999, loop(999, r'recipe "\(i)-\(j)" : base {}', "j"))),
        "bands times variants": lambda: recipe(loop(317, TWINS)),
        "recipes times bands": lambda: heavy(
            1, "profile heavy2 : heavy { ", loop(317, BANDS), "}\n", loop(317, r'recipe "\(i)" : heavy2 {}')
        ),
        "points": lambda: recipe("conc = range(1, 1000); batch = conc\n", loop(101, BANDS)),
        "points with a skip": lambda: recipe(
            'conc = range(1, 1000); batch = conc; skip conc == 1, "no"\n', loop(101, BANDS)
        ),
        "workloads": lambda: recipe("workload = ", listed(1000, "@k1k"), "\n", loop(101, BANDS)),
        "yaml sweep": lambda: yaml("sweep:\n", each(70, "  p@: [1, 2]\n")),
        "yaml zip": lambda: overrides("zip_override_a: {name: ", listed(100_001, "n@"), "}"),
        "yaml overrides": lambda: overrides(each(100_001, "override_@: {name: n@}\n")),
    },
    "output size": {
        "loop": lambda: heavy(MB, loop(540, RECIPES)),
        "loop of small jobs": lambda: heavy(10_000, loop(60_000, RECIPES)),
        "loop of jobs that all differ": lambda: heavy(10_000, loop(60_000, r'recipe "\(i)" : heavy { batch = i }')),
        "loop of computed texts": lambda: heavy(
            10_000, loop(60_000, r'recipe "\(i)" : heavy { flags.served-model-name = "\(super)\(i)" }')
        ),
        "loop of many variables": lambda: heavy(
            1,
            "profile many : heavy {\n" + each(100, f'env.V@ = "{"x" * 100}"\n') + "}\n",
            loop(60_000, r'recipe "\(i)" : many { env.V1 = i }'),
        ),
        "points that all differ": lambda: heavy(
            10_000, loop(60, r'recipe "\(i)" : heavy { conc = range(1, 1000); batch = conc }')
        ),
        "YAML and scripts together": lambda: heavy(10_000, loop(30_000, r'recipe "\(i)" : heavy { batch = i }')),
        "the fixed text of scripts": lambda: heavy(
            1, loop(2, loop(49_000, f'recipe "\\(i)-\\(j)" : heavy {{ batch = i; env.A = "{"x" * 2100}" }}'), "j")
        ),
        "scripts alone": lambda: source(
            f'profile long : base {{ setup.a = "echo {"x" * 10_000}" }}\n', loop(60_000, r'recipe "\(i)" : long {}')
        ),
        "bands times variants": lambda: heavy(MB, "recipe r : heavy { ", loop(30, TWINS), "}"),
        "small bands times variants": lambda: heavy(8000, "recipe r : heavy { ", loop(300, TWINS), "}"),
        "yaml sweep": lambda: yaml("setup_script: ", "x" * 8000, "\nsweep:\n", each(2, f"  p@: {listed(300, '@')}\n")),
        "yaml placeholders": lambda: yaml(
            "setup_script: '", "{p}" * 900, "'\nsweep:\n  p: [", "x" * 1000, "]\n  q: ", listed(9999, "@")
        ),
        "yaml zip": lambda: overrides(
            "  setup_script: ", "x" * MB, "\nzip_override_a: {name: ", listed(999, "n@"), "}"
        ),
        "yaml overrides": lambda: overrides("  setup_script: ", "x" * MB, "\n", each(999, "override_@: {name: n@}\n")),
    },
    "integer": {
        "10 MB of digits": lambda: source("let a = ", "9" * 10 * MB),
        "after 500,000 words": lambda: recipe("batch = 1\n" * 124_000, "batch = ", TOO_LARGE),
        "after 500,000 brackets": lambda: source(each(3900, f"let v@ = {'[' * 60}{']' * 60}\n"), "let a = ", TOO_LARGE),
        "after 500,000 operators": lambda: source(each(1200, f"let v@ = 1{'+1' * 200}\n"), "let a = ", TOO_LARGE),
        "after 10 MB of spaces": lambda: source("let a = ", " " * 10 * MB, TOO_LARGE),
        "after a 10 MB comment": lambda: source("# ", "x" * 10 * MB, "\nlet a = ", TOO_LARGE),
        "after unknown names": lambda: source(each(95_000, "let value@ = valuf@\n"), "let a = ", TOO_LARGE),
        "on every line": lambda: source(each(70_000, f"let v@ = {TOO_LARGE}\n")),
        "all along one line": lambda: source(each(70_000, f"let v@ = {TOO_LARGE};")),
        "yaml 10 MB of digits": lambda: yaml("a: ", "9" * 10 * MB),
        "yaml after 10 MB of spaces": lambda: yaml("a: ", " " * 10 * MB, "9" * 20),
        "yaml after a 10 MB string": lambda: yaml('a: "', "x " * 5 * MB, '"\nb: ', "9" * 20),
        "yaml after a 10 MB comment": lambda: yaml("#" * 10 * MB, "\na: ", "9" * 20),
        "yaml after a million items": lambda: yaml("a: [", "1," * 999_000, "9" * 20, "]"),
    },
    "decimal": {
        "10 MB of digits": lambda: source("let a = 0.", "1" * 10 * MB),
        "squares": lambda: source("let v0 = 1.1\n", each(64, "let v@ = v^ * v^\n")),
    },
    "concurrency": {
        "source": lambda: recipe("conc = 1..4611686018427387904"),
        "yaml": lambda: yaml("benchmark: {type: sa-bench, isl: 1, osl: 1, concurrencies: [1048577]}"),
    },
    "length": {
        "workload": lambda: recipe("workload = fixed(2147483649, 1)"),
        "word": lambda: recipe("workload = 2097153k1k"),
    },
    "band size": {"in every band": lambda: recipe("conc = range(1, 60000)\n", loop(9999, BANDS))},
    "worker": {
        "source": lambda: recipe("topology = 1p4000000000d"),
        "yaml": lambda: {"a.yaml": JOB.replace("agg_workers: 1", "agg_workers: 4000000000")},
    },
    "node": {
        "source": lambda: recipe("nodes = 4000000000"),
        "yaml": lambda: {"a.yaml": JOB.replace("agg_nodes: 1", "gpus_per_agg: 1, agg_nodes: 4000000000")},
    },
    "worker size": {"product": lambda: recipe("parallel = tp(4096, dp = 4096, pp = 4096)")},
    "segment": {"a million": lambda: recipe('conc = [1, 1048576]; when conc % 2 == 0 { env.EVEN = "1" }')},
    "none": {
        "10 MB line of spaces": lambda: recipe(" " * 10 * MB),
        "yaml 10 MB line of spaces": lambda: yaml(" " * 10 * MB),
    },
}


class Expected(NamedTuple):
    command: list[str]
    status: int
    text: str
    outcome: str


NO_ERROR = {
    "segment": Expected(["show", "--conc", "2"], 0, "the launch script refuses it", "listed points only"),
    "none": Expected(["check"], 0, "no findings", "accepted"),
}


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: int
    status: int


def write(folder: Path, limit: str, name: str) -> None:
    for file, text in CASES[limit][name]().items():
        (folder / file).write_text(text, encoding="utf-8")


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    resource.setrlimit(resource.RLIMIT_CPU, (GIVE_UP_SECONDS, GIVE_UP_SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def measure(command: list[str], folder: Path, log: Path) -> Run:
    with log.open("wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, preexec_fn=cap)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10, process.returncode)


def passes(program: Path, limit: str, name: str, *, by_cpu: bool) -> bool:
    """Runs one case and prints its row."""
    with tempfile.TemporaryDirectory() as temporary:
        folder, log = Path(temporary), Path(temporary, "log")
        # A child's peak memory starts at its parent's, so this process never holds an input.
        writer = multiprocessing.Process(target=write, args=(folder, limit, name))
        writer.start()
        writer.join()
        file = next(folder.glob("a.*"))
        command = ["build"] if file.suffix == ".recipe" else ["check"]
        expected = NO_ERROR.get(limit, Expected(command, 1, f"past the {limit} limit", "named"))
        run = measure([str(program), *expected.command, file.name], folder, log)
        with log.open(encoding="utf-8", errors="replace") as lines:
            is_right = run.status == expected.status and any(expected.text in line for line in lines)
    passed = is_right and (run.cpu_seconds if by_cpu else run.seconds) <= SLOW_LIMITS.get(limit, SECONDS)
    outcome = expected.outcome if is_right else f"not {expected.outcome}, exit status {run.status}"
    figures = f"{run.seconds:7.2f}{run.cpu_seconds:7.2f}{run.peak_mib:6}"
    print(f"{limit:17}{name:31}{figures}  {outcome}{'' if passed else '  FAILED'}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description="Time how recipec refuses input past each limit.")
    parser.add_argument("recipec", type=Path, help="a release build")
    parser.add_argument("words", nargs="*", help="run only the rows whose limit or input holds one of these")
    parser.add_argument("--cpu", action="store_true", help="judge by CPU time, for a busy machine")
    options = parser.parse_intermixed_args()
    rows = [(limit, name) for limit, cases in CASES.items() for name in cases]
    rows = [row for row in rows if any(word in ": ".join(row) for word in options.words or [""])]

    print(f"{'limit':17}{'input':31}{'wall s':>7}{'CPU s':>7}{'MiB':>6}  outcome")
    passed = sum(passes(options.recipec.resolve(), limit, name, by_cpu=options.cpu) for limit, name in rows)
    print(f"{passed} of {len(rows)} passed")
    return 0 if passed == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
