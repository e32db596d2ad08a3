"""Turns an srt-slurm job into its workers' command lines, with the command builder of srtctl 1.0.68."""

# mypy: disable-error-code="import-not-found, import-untyped"

from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .job import OracleError, Recipe, Worker, engine_of, release_of

# The oracles run each engine's own parser, which lacks the flags of Dynamo's workers.
_DYNAMO_FLAGS = {
    "sglang": ("--request-plane", "--custom-jinja-template", "--use-sglang-tokenizer"),
    "vllm": (
        "--model", "--disaggregation-mode", "--request-plane", "--custom-jinja-template", "--use-vllm-tokenizer",
        "--is-prefill-worker", "--is-decode-worker", "--enable-multimodal", "--frontend-decoding",
    ),
}  # fmt: skip


def workers(name: str, recipe: Recipe) -> list[Worker]:
    """Gives the first process of each role, named `NAME/ROLE`. Other engines than SGLang and vLLM have none."""
    engine = engine_of(recipe)
    if engine not in _DYNAMO_FLAGS:
        return []
    try:
        import srtctl.core.slurm
        from srtctl.core.schema import ResourceConfig
    except ImportError as error:
        raise OracleError("this Python lacks srtctl 1.0.68; see docs/oracle.md") from error
    srtctl.core.slurm.get_hostname_ip = lambda *args: "127.0.0.1"

    resources, backend = _as_schema_1(recipe, engine)
    size = ResourceConfig.Schema().load(resources)
    commands = _sglang(size, backend) if engine == "sglang" else _vllm(size, backend, recipe)
    shared = {key: str(value) for key, value in recipe.get("environment", {}).items()}
    model, precision = recipe["model"]["path"], recipe["model"].get("precision", "")
    return [
        Worker(f"{name}/{role}", engine, release_of(recipe), size.gpu_type, model, precision, args, env | shared)
        for role, args, env in commands
    ]


def _as_schema_1(recipe: Recipe, engine: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Gives the `resources` and `backend` of a recipe, in the only layout that srtctl 1.0.68 reads."""
    resources, backend = dict(recipe["resources"]), dict(recipe.get("backend", {}))
    if isinstance(recipe.get("engine"), dict):
        backend |= recipe["engine"]
    for name, role in recipe.get("roles", {}).items():
        mode = "aggregated" if name == "agg" else name
        resources[f"{name}_nodes"] = 0 if role.get("nodes") == "colocate" else role.get("nodes")
        resources[f"{name}_workers"] = role.get("workers")
        resources[f"gpus_per_{name}"] = role.get("gpus")
        backend[f"{mode}_environment"] = role.get("env", {})
        backend.setdefault(f"{engine}_config", {})[mode] = role.get("args", {})
    for key in [key for key in backend if key.endswith("_environment")]:
        backend[key] = {name: str(value) for name, value in backend[key].items()}
    return resources, backend


def _endpoints(size: Any, backend: Any) -> Any:
    return backend.allocate_endpoints(
        size.num_prefill, size.num_decode, size.num_agg,
        size.gpus_per_prefill, size.gpus_per_decode, size.gpus_per_agg,
        size.gpus_per_node, [f"node{number}" for number in range(size.total_nodes)], size.spread_workers,
    )  # fmt: skip


def _sglang(size: Any, fields: dict[str, Any]) -> Iterator[tuple[str, list[str], dict[str, str]]]:
    from marshmallow import EXCLUDE
    from srtctl.backends.sglang import SGLangProtocol

    backend = SGLangProtocol.Schema().load(fields, unknown=EXCLUDE)
    runtime = SimpleNamespace(model_path=Path("model"), is_hf_model=True)
    for endpoint in _endpoints(size, backend):
        if endpoint.index == 0:
            processes = backend.endpoints_to_processes([endpoint])
            command = backend.build_worker_command(processes[0], processes, runtime, frontend_type="sglang")
            args = _without(command[command.index("--model-path") + 2 :], _DYNAMO_FLAGS["sglang"])
            yield endpoint.mode, args, backend.get_environment_for_mode(endpoint.mode)


def _vllm(size: Any, fields: dict[str, Any], recipe: Recipe) -> Iterator[tuple[str, list[str], dict[str, str]]]:
    from marshmallow import EXCLUDE
    from srtctl.backends.vllm import VLLMProtocol

    backend = VLLMProtocol.Schema().load(fields, unknown=EXCLUDE)
    frontend = recipe.get("frontend", {}).get("type", "dynamo")
    processes = backend.endpoints_to_processes(_endpoints(size, backend), frontend_type=frontend)
    runtime = SimpleNamespace(
        model_path=Path("model"), is_hf_model=True, network_interface=None, frontend_port=8000, request_plane="tcp"
    )
    for mode in dict.fromkeys(process.endpoint_mode for process in processes):
        first = [each for each in processes if (each.endpoint_mode, each.endpoint_index) == (mode, 0)]
        command = backend.build_worker_command(first[0], first, runtime, frontend)
        env = backend.get_environment_for_mode(mode)
        if backend.set_cuda_visible_devices and len(first[0].gpu_indices) < size.gpus_per_node:
            env["CUDA_VISIBLE_DEVICES"] = first[0].cuda_visible_devices
        yield mode, command[3:] if command[0] == "vllm" else _without(command[3:], _DYNAMO_FLAGS["vllm"]), env


def _without(words: list[str], flags: tuple[str, ...]) -> list[str]:
    """Drops these flags and every `--dyn-` flag, with their values."""
    kept, keep = [], True
    for word in words:
        if word.startswith("--"):
            keep = word not in flags and not word.startswith("--dyn-")
        if keep:
            kept.append(word)
    return kept
