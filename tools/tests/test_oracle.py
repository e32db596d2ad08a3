"""The parts of tools/oracle that need no engine."""

import json
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory

from tools.oracle.built import parse_server
from tools.oracle.engines import Engines
from tools.oracle.job import OracleError, Worker


def worker(release: str | None, model: str = "dsr1") -> Worker:
    return Worker("job/agg", "sglang", release, "h200", model, "fp8", [])


class OracleTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(TemporaryDirectory()))
        for name in ("deepseek-ai--DeepSeek-R1", "nvidia--DeepSeek-V3.1-NVFP4"):
            (self.folder / f"{name}_config.json").write_text(json.dumps({"name": name, "auto_map": {}}))
        for release in ("0.5.17", "1.0.1"):
            (self.folder / f"sglang-{release}/bin").mkdir(parents=True)
            (self.folder / f"sglang-{release}/bin/python").touch()
        self.engines = Engines(self.folder, self.folder)

    def test_a_worker_goes_to_its_release_or_the_next(self) -> None:
        releases = [None, "0.5.8", "0.5.17", "0.5.18", "2.0.0"]
        nearest = [self.engines.nearest(worker(release)) for release in releases]
        self.assertEqual(nearest, ["0.5.17", "0.5.17", "0.5.17", "1.0.1", "1.0.1"])

    def test_an_alias_gets_the_config_of_its_precision_without_remote_code(self) -> None:
        folder = self.engines.models.folder("/models/dsr1", "fp4")
        assert folder is not None
        self.assertEqual(json.loads((folder / "config.json").read_text()), {"name": "nvidia--DeepSeek-V3.1-NVFP4"})
        self.assertIsNone(self.engines.models.folder("hf:amd/DeepSeek-R1-MXFP4", "fp4"))

    def test_a_model_without_a_config_gets_no_verdict(self) -> None:
        [verdict] = self.engines.judge([worker("0.5.17", "my-model")])
        self.assertEqual((verdict.verdict, verdict.message), ("unknown", "no config of my-model is at hand"))

    def test_a_folder_without_configs_is_refused(self) -> None:
        with self.assertRaisesRegex(OracleError, "has no model configs"):
            Engines(self.folder, self.folder / "sglang-1.0.1")

    def test_a_dry_run_gives_the_flags_and_variables_of_a_server(self) -> None:
        line = r"env A=1 B=x\ y python3 -m sglang.launch_server --model-path m --tp-size 8"
        self.assertEqual(parse_server(line), (["--tp-size", "8"], {"A": "1", "B": "x y"}))
        self.assertEqual(parse_server("vllm serve m --port 1"), (["--port", "1"], {}))
        self.assertIsNone(parse_server("srtctl apply -f job.yaml"))
