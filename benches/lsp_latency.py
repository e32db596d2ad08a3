"""Times `recipec lsp` from an edit to its diagnostics.

    recipec import srt-slurm/recipes -o imported
    python3 benches/lsp_latency.py target/release/recipec imported

Each `.recipe` file of the folder is opened in turn and stays open, so an edit to a shared file
is also checked in all that import it. Each edit changes one digit, and the next changes it back.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

VALUE_DIGIT = re.compile(r"= \d*([1-8])\b")


class Server:
    """The server, and the version of the last text that it was sent."""

    def __init__(self, program: str, folder: Path) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([program, "lsp"], stdin=pipe, stdout=pipe)
        self.version = 0
        self.send("initialize", {"capabilities": {}, "rootUri": folder.as_uri()}, id=1)
        self.send("initialized", {})

    def send(self, method: str, params: object, **more: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        assert self.process.stdin
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        length = int(self.process.stdout.readline().split()[1])
        return json.loads(self.process.stdout.read(length + len("\r\n")))

    def time(self, path: Path, text: str, *, opening: bool = False) -> float:
        """Sends a file's text, and gives the milliseconds until its diagnostics arrive.

        The server checks all that an edit reaches before it sends any of them.
        """
        self.version += 1
        document = {"uri": path.as_uri(), "version": self.version}
        start = time.perf_counter()
        if opening:
            item = document | {"languageId": "recipe", "text": text}
            self.send("textDocument/didOpen", {"textDocument": item})
        else:
            change = {"textDocument": document, "contentChanges": [{"text": text}]}
            self.send("textDocument/didChange", change)
        while self.receive().get("params", {}).get("version") != self.version:
            pass
        return (time.perf_counter() - start) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description="Time `recipec lsp` from an edit to diagnostics.")
    parser.add_argument("recipec", help="a release build")
    parser.add_argument("folder", type=Path, help="the workspace")
    parser.add_argument("--edits", type=int, default=10, help="pairs of edits in each file")
    options = parser.parse_args()
    folder = options.folder.resolve()
    texts = {path: path.read_text(encoding="utf-8") for path in sorted(folder.rglob("*.recipe"))}
    if not texts:
        parser.error(f"{folder} has no .recipe files")

    server = Server(options.recipec, folder)
    opens = [server.time(path, text, opening=True) for path, text in texts.items()]
    edits = []
    choose = random.Random(0).choice
    for path, text in texts.items():
        digits = [match.start(1) for match in VALUE_DIGIT.finditer(text)]
        for at in (choose(digits) for _ in range(options.edits) if digits):
            edited = f"{text[:at]}{int(text[at]) + 1}{text[at + 1 :]}"
            edits += [server.time(path, edited), server.time(path, text)]
    server.send("shutdown", None, id=2)
    server.send("exit", None)
    server.process.communicate()

    print(f"{len(texts)} files, {sum(text.count(chr(10)) for text in texts.values())} lines")
    for name, times in (("open", opens), ("edit", edits)):
        p95 = sorted(times)[int(len(times) * 0.95)]
        median = statistics.median(times)
        print(f"{name}: {len(times)}, median {median:.1f} ms, p95 {p95:.1f}, max {max(times):.1f}")


if __name__ == "__main__":
    main()
