"""Names that published packages import and vLLM has dropped."""

from . import current, legacy, raises


@legacy("new", "official", native=("old",))
def a_server_names_the_classes_of_the_v0_engine():
    from vllm.engine.multiprocessing.client import MQLLMEngineClient
    from vllm.executor.executor_base import ExecutorBase
    from vllm.transformers_utils.tokenizer_group import TokenizerGroup
    from vllm.v1.executor.multiproc_executor import MultiprocExecutor

    assert issubclass(MultiprocExecutor, ExecutorBase) and not isinstance("uni", ExecutorBase | MQLLMEngineClient)
    assert not isinstance(object(), TokenizerGroup)


@legacy("new", "official", native=("old",))
def every_service_is_an_openai_serving():
    from vllm.entrypoints.openai.serving_chat import OpenAIServingChat
    from vllm.entrypoints.openai.serving_engine import OpenAIServing
    from vllm.entrypoints.openai.serving_tokenization import OpenAIServingTokenization

    assert issubclass(OpenAIServingChat, OpenAIServing) and issubclass(OpenAIServingTokenization, OpenAIServing)
    assert not isinstance("", OpenAIServing)


@legacy("new", "official")
def a_placeholder_refuses_every_other_use():
    from vllm.executor.executor_base import ExecutorBase

    with raises(TypeError, "was last in release 0.11.0", "cannot be extended", "vllm.v1.executor.abstract.Executor"):
        type("Mine", (ExecutorBase,), {})
    with raises(TypeError, "cannot be built"):
        ExecutorBase()
    with raises(TypeError, "would change nothing in vLLM"):
        ExecutorBase.shutdown = print
    with raises(AttributeError, "was last in release 0.11.0"):
        ExecutorBase.shutdown  # noqa: B018


@legacy("new", "official")
def a_parser_of_0_8():
    import argparse

    from vllm.engine.arg_utils import nullable_str
    from vllm.entrypoints.openai.cli_args import PromptAdapterParserAction

    parser = argparse.ArgumentParser()
    parser.add_argument("--prompt-adapters", type=nullable_str, nargs="+", action=PromptAdapterParserAction)
    parser.add_argument("--host", type=nullable_str)
    assert vars(parser.parse_args(["--host", "None"])) == {"prompt_adapters": None, "host": None}
    with raises(SystemExit):
        parser.parse_args(["--prompt-adapters", "name=path"])


@legacy("new", "official")
def the_configs_of_qwen3_5_are_those_of_transformers():
    import transformers
    from vllm.transformers_utils.configs.qwen3_5 import Qwen3_5Config
    from vllm.transformers_utils.configs.qwen3_5_moe import Qwen3_5MoeTextConfig

    assert (Qwen3_5Config, Qwen3_5MoeTextConfig) == (transformers.Qwen3_5Config, transformers.Qwen3_5MoeTextConfig)
    text = Qwen3_5Config(text_config={"num_hidden_layers": 4}).text_config
    assert text.layer_types == [*["linear_attention"] * 3, "full_attention"] and text.partial_rotary_factor == 0.25


@current("new", "official")
def a_script_with_a_fallback_takes_it():
    import runpy
    import tempfile

    with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
        script.write(
            "try:\n    from vllm.entrypoints.openai.engine.serving import OpenAIServing\n"
            "except ImportError:\n"
            "    from vllm.entrypoints.generate.base.serving import GenerateBaseServing as OpenAIServing\n"
            "class Mine(OpenAIServing): pass\n"
        )
        script.flush()
        assert runpy.run_path(script.name, run_name="mine")["Mine"].__base__.__name__ == "GenerateBaseServing"


@legacy("new", native=("old",))
def a_server_of_ones_own_binds_its_socket_and_gets_the_tokenizers_route():
    from vllm.entrypoints.openai import api_server
    from vllm.entrypoints.openai.cli_args import make_arg_parser
    from vllm.utils import FlexibleArgumentParser

    args = make_arg_parser(FlexibleArgumentParser()).parse_args(["--enable-tokenizer-info-endpoint"])
    api_server.maybe_register_tokenizer_info_endpoint(args)
    assert "/tokenizer_info" in api_server.build_app(args).openapi()["paths"]
    with api_server.create_server_socket(("127.0.0.1", 0)) as listener:
        assert listener.getsockname()[1]
