"""Usage: old_clients.py FOLDER   Asks ``vllm serve`` as clients of 0.10.2 did. FOLDER has that release's parsers."""

import json
import sys

import httpx
import openai
import transformers
from serving import SMOL, server

ASK = {"model": "m", "messages": [{"role": "user", "content": "The weather in Oslo?"}], "temperature": 0}
SCHEMA = {
    "type": "object",
    "properties": {"city": {"enum": ["Oslo"]}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
CALL = '[weather(city="Oslo")]'


def outcome(ask):
    try:
        return ask()
    except openai.APIStatusError as error:
        return error.status_code
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        return {"error": repr(error)}


def each_of(address, **questions):
    client = openai.OpenAI(base_url=f"{address}/v1", api_key="none", max_retries=0)
    return {name: outcome(lambda ask=ask: ask(client)) for name, ask in questions.items()}


def chat(client, extra=None, **options):
    reply = client.chat.completions.create(**{**ASK, "max_tokens": 40, **options}, extra_body=extra)
    return reply if options.get("stream") else reply.choices[0].message


def streamed(client, field):
    deltas = [each.choices[0].delta for each in chat(client, stream=True, max_tokens=5)]
    return "".join(getattr(each, field, None) or "" for each in deltas)


def called(message):
    return [message.tool_calls[0].function.name, json.loads(message.tool_calls[0].function.arguments)]


def plain():
    parser = "--tool-call-parser", "own", "--tool-parser-plugin", f"{sys.argv[1]}/legacy_pythonic_tool_parser.py"
    with server("--disable-log-requests", "--enable-auto-tool-choice", *parser, VLLM_MAX_STOP_STRINGS="64") as (
        address,
        _,
    ):
        found = each_of(
            address,
            empty_tools=lambda client: chat(client, tools=[], max_tokens=4).content,
            empty_tool_calls=lambda client: chat(client, max_tokens=1).tool_calls,
            many_stops=lambda client: chat(client, stop=[*"1234567", " in"]).content,
            guided_beside_a_format=lambda client: json.loads(
                chat(client, {"guided_json": SCHEMA}, response_format={"type": "text"}).content
            ),
            named_tool=lambda client: called(chat(client, tools=TOOLS, tool_choice=TOOLS[0])),
            plugins_call=lambda client: called(chat(client, {"guided_choice": [CALL]}, tools=TOOLS)),
            code_by_name=lambda client: chat(client, {"logits_processors": ["os.getcwd"]}).content,
        )
        names = {line.partition("{")[0] for line in httpx.get(f"{address}/metrics", trust_env=False).text.splitlines()}
        wanted = {"vllm:gpu_cache_usage_perc", "vllm:time_per_output_token_seconds_count"}
        return {**found, "metrics": sorted(names & wanted)}


def reasoning():
    """To this parser, all is thought until the model says otherwise."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.save_pretrained(folder := f"{sys.argv[1]}/tokenizer-{transformers.__version__}")
    with server("--reasoning-parser", "deepseek_r1", "--tokenizer", folder) as (address, _):
        return each_of(
            address,
            reasoning=lambda client: chat(client, max_tokens=5).reasoning_content,
            streamed_reasoning=lambda client: streamed(client, "reasoning_content"),
        )


def pooling():
    with server("--task", "embed") as (address, _):

        def length(client, **extra):
            vector = client.embeddings.create(model="m", input="Oslo", extra_body=extra).data[0].embedding
            return round(sum(each**2 for each in vector) ** 0.5)

        return each_of(address, normalized=length, unnormalized=lambda client: length(client, normalize=False))


if __name__ == "__main__":
    print("RESULT", json.dumps({**plain(), **reasoning(), **pooling()}))
