"""The helpers that turn messages into a prompt."""

from aliasing.changes import ON_DEMAND, declare

_UTILS = "vllm.entrypoints.chat_utils"

_HOOKS = {"": "requests.chats:keep_developer_role"}
_why = 'the role "developer" goes to the template as it is, and is not made "system"'
DEVELOPER = declare("vllm.renderers.hf:_detect_developer_role_support", "llm", _HOOKS).behaviour(
    "developer messages", "0.22.1", _why
)

for name, order in (
    ("resolve_hf_chat_template", "None, None"),
    ("resolve_chat_template_content_format", ""),
):
    # From 0.15 to 0.21, vLLM's own shim serves the first under its old name, and a guard would not see that.
    resolve = declare(f"{_UTILS}:{name}", "llm" if order else ON_DEMAND)
    _tokenizer = "mock.Mock(name_or_path='a')"
    _arguments = f"{_tokenizer}, 'a', None" if order else f"'a', None, 'string', {_tokenizer}"
    _example = f"\n{name}({_arguments}, trust_remote_code=False)"
    resolve.unused("trust_remote_code", "0.10.0", "the model's configuration has it", example=_example)
    _why = "a stand-in is passed, which names the tokenizer's folder"
    resolve.add("model_config", "0.8.5.post1", _why, adapter="requests.chats:model_config", example=_example)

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
    helper = declare(f"{_UTILS}:{name}")
    helper.stand_in("0.14.1", why, f"requests.chats:{name}")
PAIRS = helper.behaviour("parse_chat_messages_futures gives a pair", "0.10.1.1", "it gives no ids of the media")
