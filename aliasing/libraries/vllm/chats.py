"""The helpers that turn messages into a prompt."""

from aliasing.libraries import ON_DEMAND, declare, fix
from aliasing.libraries.vllm.stand_ins.chats import model_config
from aliasing.patching.fixes import OLD_WORK
from aliasing.patching.wrappers import Function

_UTILS = "vllm.entrypoints.chat_utils"

for name, order in (
    ("resolve_hf_chat_template", "None, None"),
    ("resolve_chat_template_content_format", ""),
):
    # From 0.15 to 0.21, vLLM's own shim serves the first under its old name, and the general rules would not see that.
    resolve = declare(f"{_UTILS}:{name}", "llm" if order else ON_DEMAND)
    _tokenizer = "mock.Mock(name_or_path='a')"
    _arguments = f"{_tokenizer}, 'a', None" if order else f"'a', None, 'string', {_tokenizer}"
    _example = f"\n{name}({_arguments}, trust_remote_code=False)"
    resolve.unused("trust_remote_code", "0.10.0", "the model's configuration has it", example=_example)
    _why = "a stand-in is passed, which names the tokenizer's folder"
    resolve.add("model_config", "0.8.5.post1", _why, adapter=model_config, example=_example)

parse = declare(f"{_UTILS}:parse_chat_messages", "llm")
parse.unused("tokenizer", "0.12.0", "messages are parsed without one")
parse.reorder(
    "0.12.0",
    "messages model_config tokenizer content_format",
    when=lambda args, kwargs: not isinstance(args[2], str),
    example="\nparse_chat_messages([], None, None, 'string')",
)
parse.result("0.10.1.1", "it has gained the ids of the media, at its end", lambda result: result[:2])

for name, why in (
    ("apply_hf_chat_template", "a stand-in calls safe_apply_chat_template"),
    ("parse_chat_messages_futures", "a stand-in calls parse_chat_messages"),
):
    declare(f"{_UTILS}:{name}").stand_in("0.14.1", why, "chats")


@fix(
    "developer-messages",
    "vllm.renderers.hf:_detect_developer_role_support",
    last="0.22.1",
    audience=OLD_WORK,
    patch="llm",
    example='llm.chat([{"role": "developer", "content": "Be brief."}])',
)
def keep_developer_role(wrapped: Function, template: str) -> bool:
    """The role "developer" went to the template as it is, and was not made "system"."""
    return True
