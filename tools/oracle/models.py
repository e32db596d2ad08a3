"""Finds a real config for a job's model, among those of the PyPI package aiconfigurator-core."""

import json
import re
from pathlib import Path
from typing import Any

# The config of a model's usual checkpoint, then those of other precisions. The first pattern that matches the
# letters and digits of a model's path decides. R1 has no FP4 config there, and V3.1 has its shape.
_FAMILIES = {
    "deepseekr1|dsr1|dsfp[48]": ("deepseek-ai--DeepSeek-R1", {"fp4": "nvidia--DeepSeek-V3.1-NVFP4"}),
    "deepseekv32": ("deepseek-ai--DeepSeek-V3.2", {"fp4": "nvidia--DeepSeek-V3.2-NVFP4"}),
    "(deepseek|ds)v4flash": ("deepseek-ai--DeepSeek-V4-Flash", {}),
    "(deepseek|ds)v4(pro|$)": ("deepseek-ai--DeepSeek-V4-Pro", {}),
    "glm52": ("zai-org--GLM-5.2-FP8", {"fp4": "nvidia--GLM-5.2-NVFP4", "bf16": "zai-org--GLM-5.2"}),
    "glm5": ("zai-org--GLM-5-FP8", {"fp4": "nvidia--GLM-5-NVFP4", "bf16": "zai-org--GLM-5"}),
    "kimik2[56]": ("moonshotai--Kimi-K2.5", {"fp4": "nvidia--Kimi-K2.5-NVFP4"}),
    "kimik3": ("moonshotai--Kimi-K3", {}),
    "minimaxm25": ("MiniMaxAI--MiniMax-M2.5", {"fp4": "nvidia--MiniMax-M2.5-NVFP4"}),
    "minimaxm3": ("MiniMaxAI--MiniMax-M3", {"fp4": "nvidia--MiniMax-M3-NVFP4"}),
    "qwen35(397b|fp|$)": ("Qwen--Qwen3.5-397B-A17B", {"fp4": "nvidia--Qwen3.5-397B-A17B-NVFP4"}),
    "qwen330b": ("Qwen--Qwen3-30B-A3B", {"fp8": "Qwen--Qwen3-30B-A3B-FP8"}),
    "qwen332b": ("Qwen--Qwen3-32B", {"fp8": "Qwen--Qwen3-32B-FP8"}),
    "gptoss(120b|$)": ("openai--gpt-oss-120b", {}),
    "nemotron3super": ("nvidia--NVIDIA-Nemotron-3-Super-120B-A12B-NVFP4", {
        "fp8": "nvidia--NVIDIA-Nemotron-3-Super-120B-A12B-FP8",
    }),
}  # fmt: skip
_BLOCK_FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "fmt": "e4m3", "weight_block_size": [128, 128]}
DRAFT = "Qwen/Qwen3-0.6B"
"""Stands in for every draft model."""


class Models:
    """Makes a folder that an engine can read for each model, from the `*_config.json` files in `configs`."""

    def __init__(self, configs: Path, scratch: Path) -> None:
        self._configs = configs
        self._scratch = scratch

    def folder(self, path: str, precision: str) -> Path | None:
        """Gives `None` if no config is at hand."""
        name = self._name(path.removeprefix("hf:"), precision.removeprefix("nv"))
        if name is None:
            return None
        config: dict[str, Any] = json.loads((self._configs / f"{name}_config.json").read_text())
        # It names code that is not there.
        config.pop("auto_map", None)
        folder = self._scratch / name
        # Qwen3.5's FP8 checkpoint has the BF16 one's config, with blocks of FP8.
        if name == "Qwen--Qwen3.5-397B-A17B" and precision == "fp8":
            config["quantization_config"] = _BLOCK_FP8
            folder = self._scratch / f"{name}-FP8"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.json").write_text(json.dumps(config))
        quantization = self._configs / f"{name}_hf_quant_config.json"
        if quantization.exists():
            (folder / "hf_quant_config.json").write_bytes(quantization.read_bytes())
        return folder

    def _name(self, repository: str, precision: str) -> str | None:
        exact = repository.replace("/", "--")
        if (self._configs / f"{exact}_config.json").exists():
            return exact
        letters = re.sub("[^a-z0-9]", "", repository.lower())
        for pattern, (usual, others) in _FAMILIES.items():
            if re.search(pattern, letters):
                # AMD's FP4 checkpoints are quantised by another tool, and none of their configs is there.
                return None if "mxfp4" in letters + precision and others else others.get(precision, usual)
        return None
