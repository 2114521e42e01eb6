"""The classes of plugins and of other people's servers. test_applications.py has them behind a running server."""

import asyncio
import os
from unittest import mock

from . import current, legacy, ours, raises

LATER = ("new", "official")
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object", "properties": {}}}}


def _parser(cls):
    from vllm.tool_parsers import ToolParserManager

    ToolParserManager.register_module("own", module=cls)
    return ToolParserManager.get_tool_parser("own")


@legacy(*LATER)
def an_old_parser_is_built_and_still_constrains_a_chosen_tool():
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
    from vllm.tool_parsers import ToolParser

    class Parser(ToolParser):
        def __init__(self, tokenizer):
            super().__init__(tokenizer)

        def adjust_request(self, request):
            return request

    request = ChatCompletionRequest(messages=[], tools=[TOOL], tool_choice={"function": {"name": "f"}})
    assert _parser(Parser)(mock.Mock(), request.tools).adjust_request(request).structured_outputs.json


@current(*LATER)
def a_current_parser_gets_its_tools():
    from vllm.tool_parsers import ToolParser

    class Parser(ToolParser):
        def __init__(self, tokenizer, tools=None):
            self.given = tools

    assert _parser(Parser)(None, ["a"]).given == ["a"]


def _streamed(parser_class):
    """The reasoning and the content of a reply whose tokens come one by one."""
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
    from vllm.parser.abstract_parser import DelegatingParser

    vocabulary = {"<think>": 1, "why": 2, "</think>": 3, "so": 4, " there": 5}
    tokenizer, request = mock.Mock(get_vocab=lambda: vocabulary), ChatCompletionRequest(messages=[])
    parser = type("Parser", (DelegatingParser,), {"reasoning_parser_cls": parser_class})(tokenizer)
    deltas = [parser.parse_delta(text, [token], request, [9], finished=False) for text, token in vocabulary.items()]
    return ["".join(getattr(each, field, None) or "" for each in deltas) for field in ("reasoning", "content")]


@legacy(*LATER)
def an_old_reasoning_parser_is_streamed_the_answer_with_all_before_it():
    from vllm.reasoning.deepseek_r1_reasoning_parser import DeepSeekR1ReasoningParser

    class Parser(DeepSeekR1ReasoningParser):
        def extract_reasoning_content_streaming(self, *args, **kwargs):
            delta = super().extract_reasoning_content_streaming(*args, **kwargs)
            if delta and delta.content:
                delta.content = delta.content.upper()
            return delta

    assert _streamed(Parser) == ["why", "SO THERE"]


@current(*LATER)
def a_current_reasoning_parser_is_streamed_only_the_reasoning():
    from vllm.reasoning.deepseek_r1_reasoning_parser import DeepSeekR1ReasoningParser

    class Parser(DeepSeekR1ReasoningParser):
        def extract_reasoning_streaming(self, previous_text, current_text, delta_text, *args, **kwargs):
            assert "so" not in current_text
            return super().extract_reasoning_streaming(previous_text, current_text, delta_text, *args, **kwargs)

    assert _streamed(Parser) == ["why", "so there"]


def _connector(init):
    from vllm.distributed.kv_transfer.kv_connector.v1.base import KVConnectorBase_V1

    cls = type("Connector", (KVConnectorBase_V1,), {"__init__": init(KVConnectorBase_V1)})
    cls.__abstractmethods__ = frozenset()
    return cls(mock.Mock(), "role", "caches")._kv_cache_config


@legacy(*LATER)
def an_old_connector():
    assert _connector(lambda base: lambda self, vllm_config, role: base.__init__(self, vllm_config, role)) == "caches"


@current(*LATER)
def a_current_connector():
    assert _connector(lambda base: lambda self, config, role, own: base.__init__(self, config, role, own)) == "caches"


@legacy(*LATER, native=["mid"])
def quantization_configs():
    from vllm.model_executor.layers.quantization.awq import AWQConfig
    from vllm.model_executor.layers.quantization.gptq import GPTQConfig

    assert AWQConfig.from_config({"bits": 4, "group_size": 128, "zero_point": True}).group_size == 128
    assert GPTQConfig.from_config({"bits": 4, "group_size": 64, "desc_act": False, "sym": True}).group_size == 64


@legacy(*LATER)
def a_bad_request_is_returned_as_a_flat_error():
    from vllm.entrypoints.openai.chat_completion.serving import OpenAIServingChat

    service = object.__new__(OpenAIServingChat)
    service._with_kv_transfer_rejection_cleanup = mock.AsyncMock(side_effect=ValueError("too long"))
    service._create_chat_completion = mock.Mock()
    reply = asyncio.run(service.create_chat_completion(mock.Mock(), None))
    assert (reply.code, reply.error.code, reply.message) == (400, 400, "too long")


@current(*LATER)
def a_bug_in_a_servers_subclass_is_no_bad_request():
    from vllm.entrypoints.openai.chat_completion.serving import OpenAIServingChat

    class Own(OpenAIServingChat):
        async def _create_chat_completion(self, *args, **kwargs):
            return int("a bug")

    service = object.__new__(Own)
    service._with_kv_transfer_rejection_cleanup = lambda awaitable, *rest: awaitable
    with raises(ValueError, "a bug"):
        asyncio.run(service.create_chat_completion(mock.Mock(), None))


@ours(*LATER)
def replies_can_be_left_as_they_are():
    import aliasing

    aliasing.uninstall()
    os.environ["ALIASING_EXCLUDE"] = "replies"
    aliasing.install()
    from vllm.entrypoints.openai.chat_completion.protocol import ChatMessage

    assert "reasoning_content" not in ChatMessage(role="assistant", reasoning="a").model_dump()


@legacy(*LATER)
def no_request_can_smuggle_a_processor():
    from vllm.entrypoints.openai.completion.protocol import CompletionRequest

    with raises(ValueError, "may not name code"):
        CompletionRequest(prompt="a", logits_processors=["os.getcwd"])


@ours("newest")
def an_old_processor_class_is_refused_by_a_runner_that_loads_none():
    """The front end loads the classes of entry points too, so their import alone would now succeed."""
    from vllm.v1.sample.logits_processor import LogitsProcessor
    from vllm.v1.worker.gpu.sample.logits_processor import build_custom_logits_processors_params_validator

    class Old(LogitsProcessor):
        def apply(self, logits):
            return logits

    with raises(ValueError, "Old", "last in vLLM 0.33.0"):
        build_custom_logits_processors_params_validator([Old])
