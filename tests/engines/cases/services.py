"""Programs that build the server's classes themselves, each with a chat template of its own."""

from . import current, legacy, ours, raises

OURS, THEIRS = "{{ messages[0].content }}!", "{{ messages[0].content }}?"


def _engine():
    """As much of one as the classes read, around a real renderer whose own template is THEIRS."""
    from unittest import mock

    from vllm.renderers.hf import HfRenderer
    from vllm.renderers.types import ChatTemplateConfig

    engine = mock.MagicMock()
    engine.model_config.hf_config.model_type = "llama"
    engine.model_config.max_model_len = 8
    engine.renderer = object.__new__(HfRenderer)
    engine.renderer.tokenizer, engine.renderer._executor = mock.MagicMock(), None
    engine.renderer.chat_template_config = ChatTemplateConfig(THEIRS)
    return engine


def _resolved(renderer):
    from vllm.renderers import ChatParams

    params = renderer.resolve_chat_params(ChatParams())
    return params.chat_template, params.chat_template_kwargs


@legacy("official")
def each_service_keeps_its_own_template():
    from vllm.entrypoints.openai.chat_completion.serving import OpenAIServingChat
    from vllm.entrypoints.serve.tokenize.serving import ServingTokenization

    engine = _engine()
    shared = {"engine_client": engine, "models": engine, "request_logger": None, "chat_template_content_format": "auto"}
    defaults = {"enable_thinking": False}
    chat = OpenAIServingChat(response_role="a", chat_template=OURS, default_chat_template_kwargs=defaults, **shared)
    tokenization = ServingTokenization(chat_template=None, **shared)
    assert _resolved(chat.online_renderer.renderer) == _resolved(chat.renderer) == (OURS, defaults)
    assert tokenization.online_renderer.chat_template_config.chat_template is None
    assert _resolved(engine.renderer) == (THEIRS, {})
    engine.renderer.cached = "once"
    assert chat.renderer.cached == "once"


@legacy("official")
def a_renderer_takes_its_template():
    from vllm.entrypoints.serve.tokenize.serving import ServingTokenization
    from vllm.renderers.online_renderer import OnlineRenderer

    engine = _engine()
    settings = {"request_logger": None, "chat_template_content_format": "string"}
    online = OnlineRenderer(engine.model_config, engine.renderer, chat_template=OURS, **settings)
    tokenization = ServingTokenization(engine, online, chat_template="{{ 1 }}", **settings)
    assert _resolved(online.renderer)[0] == OURS and not online.chat_template_config.trust_request_chat_template
    assert _resolved(tokenization.renderer)[0] == "{{ 1 }}"


@current("official")
def todays_classes_share_the_engines_template():
    from vllm.entrypoints.openai.chat_completion.serving import OpenAIServingChat
    from vllm.renderers.online_renderer import OnlineRenderer

    engine = _engine()
    online = OnlineRenderer(engine.model_config, engine.renderer, request_logger=None)
    chat = OpenAIServingChat(engine, engine, "a", online_renderer=online, request_logger=None)
    assert chat.renderer is online.renderer is engine.renderer


@ours("new", "official")
def a_setting_that_has_no_place_is_refused():
    from unittest import mock

    from vllm.entrypoints.openai.serving_embedding import OpenAIServingEmbedding
    from vllm.entrypoints.openai.serving_tokenization import OpenAIServingTokenization
    from vllm.entrypoints.serve.render.serving import OpenAIServingRender

    engine = mock.MagicMock()
    engine.model_config.hf_config.model_type = "llama"
    engine.model_config.max_model_len = 8
    settings = {"request_logger": None, "chat_template": None, "chat_template_content_format": "auto", "unheard_of": 1}
    with raises(TypeError, "unheard_of"):
        OpenAIServingRender(engine.model_config, engine.renderer, **settings)
    for cls in (OpenAIServingTokenization, OpenAIServingEmbedding):
        with raises(TypeError, "unheard_of"):
            cls(engine_client=engine, model_config=engine.model_config, models=engine, **settings)
