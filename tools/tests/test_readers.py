"""Each package's ways of declaring a flag."""

import json

from .support import CatalogTest, sglang_files


class SglangTest(CatalogTest):
    def test_reads_calls_without_running_them(self) -> None:
        server_args = """
            raise SystemExit("the wheel was imported")
            BASE = ["a", "b"]
            class ServerArgs:
                tp_size: int = 2 ** 3
                def add_cli_args(parser):
                    parser.add_argument("--tensor-parallel-size", "--tp-size", type=int,
                                        default=ServerArgs.tp_size)
                    parser.add_argument("--kernel", choices=[*BASE, "c"], default=pick())
                    parser.add_argument("--parser", choices=plugins())
                    parser.add_argument("--sizes", type=int, nargs="+")
                    parser.add_argument("--old", action=DeprecatedAction)
        """
        self.add(self.wheel("0.1", sglang_files() | {"sglang/srt/server_args.py": server_args}))
        flags = self.entries("flags")
        self.assert_has(flags["--tensor-parallel-size"], aliases=["--tp-size"], default=8)
        self.assert_has(flags["--kernel"], choices=["a", "b", "c"], default_computed=True)
        self.assert_has(flags["--parser"], choices=None, choices_dynamic=True)
        self.assert_has(flags["--sizes"], type="list", item="int")
        self.assert_has(flags["--old"], type="bool", no_effect_or_error=True, deprecated=True)

    def test_reads_annotated_fields_and_removed_flags(self) -> None:
        self.add(self.wheel("0.1", sglang_files('"--gone", action="store_true"')))
        files = sglang_files() | {
            "sglang/srt/server_args.py": """
                from .groups.parallel import Parallel
                _INPUT_NAMESPACES = [Parallel]
                REMOVED_FLAGS = {"--gone": "use --size 2 instead of --gone"}
            """,
            "sglang/srt/groups/choices.py": "MODES = ('x', 'y')",
            "sglang/srt/groups/parallel.py": """
                from sglang.srt.groups.choices import MODES
                class Parallel:
                    size: A[int, Arg(aliases=["--width"])] = 1
                    mode: A[Optional[str], Arg(cli_name="--how", choices=list(MODES))] = None
                    level: A[Literal[1, 2], "help"] = 1
                    hidden: A[bool, Arg(no_cli=True)] = False
                    plain: int = 0
            """,
        }
        self.add(self.wheel("0.2", files))
        flags = self.entries("flags")
        self.assertEqual(list(flags), ["--gone", "--how", "--level", "--size"])
        self.assert_has(flags["--size"], type="int", aliases=["--width"])
        self.assert_has(flags["--how"], dest="mode", choices=["x", "y"])
        self.assert_has(flags["--level"], type="int", choices=[1, 2])
        self.assert_has(flags["--gone"], last="0.1", rejected_since="0.2", replacement="--size 2")

    def test_names_that_refer_to_each_other_are_not_constant(self) -> None:
        files = sglang_files('"--x", choices=A')
        files["sglang/srt/server_args.py"] += "A = B + [1]\nB = A\n"
        self.add(self.wheel("0.1", files))
        self.assert_has(self.entries("flags")["--x"], choices_dynamic=True)


class VllmTest(CatalogTest):
    package = "vllm"

    def test_follows_kwargs_to_the_config_classes(self) -> None:
        files = {
            "vllm/engine/arg_utils.py": """
                from vllm.config import Model
                if name == "max_len":
                    kwargs[name]["type"] = human_readable_int
                model_kwargs = get_kwargs(Model)
                group.add_argument("--max-len", "-m", **model_kwargs["max_len"])
                group.add_argument("--eager", **{**model_kwargs["eager"], "default": None})
                group.add_argument("--dtype", **model_kwargs["dtype"])
                group.add_argument("--draft", **model_kwargs["draft"])
                backend_kwargs = model_kwargs["backend"]
                backend_kwargs["type"] = lambda text: text.lower()
                group.add_argument("--backend", **backend_kwargs)
            """,
            "vllm/config/__init__.py": "from .model import Model",
            "vllm/config/model.py": """
                DType = Literal["half", Literal["fp8"]]
                @config
                class Draft:
                    method: Literal["mtp"] | str = "mtp"
                    _private: int = 0
                @config
                class Model:
                    max_len: int = Field(default=8, ge=1)
                    eager: bool = True
                    dtype: DType | None = None
                    draft: SkipValidation[Draft] = Field(default_factory=Draft)
                    backend: Literal["a"] = "a"
            """,
            "vllm/entrypoints/openai/cli_args.py": """
                class Base:
                    api_keys: list[str] | None = None
                class FrontendArgs(Base):
                    port: int = 8000
            """,
            "vllm/envs.py": 'environment_variables: dict = {"VLLM_A": lambda: 1}',
        }
        self.add(self.wheel("0.1.0", files))
        flags = self.entries("flags")
        self.assert_has(flags["--max-len"], type="size_int", default=8, ge=1, aliases=["-m"])
        self.assert_has(flags["--eager"], type="bool", negatable=True, default=None)
        self.assert_has(flags["--dtype"], choices=["half", "fp8"], group="engine")
        self.assert_has(flags["--draft"], type="json", schema="Draft", default_computed=True)
        self.assert_has(flags["--backend"], choices=None, suggested=["a"])
        self.assert_has(flags["--api-keys"], type="list", item="string", group="frontend")
        keys = self.entries("nested", "Draft")
        self.assertEqual(list(keys), ["method"])
        self.assert_has(keys["method"], choices=None, suggested=["mtp"])
        self.assertEqual(list(self.entries("env")), ["VLLM_A"])


class DynamoTest(CatalogTest):
    package = "dynamo"

    def test_reads_each_component_and_the_pins(self) -> None:
        files = {
            "dynamo/common/configuration/groups/runtime_args.py": """
                add_negatable_bool_argument(g, flag_name="--trace", env_var="DYN_T", default=False)
            """,
            "dynamo/sglang/args.py": 'DYNAMO_ARGS = {"n": {"flags": ["--n"], "type": int}}',
            "dynamo/frontend/main.py": """
                add_argument(g, flag_name="--port", obsolete_flag="--http", arg_type=int)
            """,
        }
        pins = "Requires-Dist: sglang[all]==0.5.8; extra == 'sglang'\nRequires-Dist: ray==2\n"
        self.add(self.wheel("1.0.0", files, pins))
        worker = self.entries("components", "sglang")
        self.assert_has(worker["--trace"], type="bool", negatable=True, env="DYN_T")
        self.assert_has(worker["--n"], type="int")
        self.assertEqual(list(self.entries("components", "vllm")), ["--trace"])
        frontend = self.entries("components", "frontend")
        self.assertEqual(list(frontend), ["--port"])
        self.assert_has(frontend["--port"], type="int", aliases=["--http"])
        catalog = json.loads(self.path.read_text())
        self.assertEqual(catalog["engine_pins"], {"1.0.0": {"sglang": "0.5.8"}})
