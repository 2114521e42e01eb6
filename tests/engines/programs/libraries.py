"""Published libraries of 2024 and 2025, unchanged. Each gives True if it agrees with vLLM asked directly."""

import os
import re

from forks import report
from generations import SMALL, SMOL
from vllm import LLM, SamplingParams

TEXT = "The capital of France is"
REST = {name: value for name, value in SMALL.items() if name != "dtype"}


def direct(llm, **options):
    return llm.generate(TEXT, SamplingParams(temperature=0, max_tokens=8, **options))[0].outputs[0].text


def lm_eval():
    from lm_eval.api.instance import Instance
    from lm_eval.models.vllm_causallms import VLLM

    model = VLLM(SMOL, device="auto", **SMALL)
    (text,) = model.generate_until([Instance("generate_until", {}, (TEXT, {"until": ["@"], "max_gen_toks": 8}), 0)])
    right, wrong = model.loglikelihood([Instance("loglikelihood", {}, (TEXT, each), 0) for each in (" Paris", " cat")])
    return text == direct(model.model) and right[0] > wrong[0] + 3


def langchain():
    from langchain_community.llms import VLLM

    model = VLLM(model=SMOL, dtype="float32", temperature=0, max_new_tokens=8, vllm_kwargs=REST)
    return model.invoke(TEXT) == direct(model.client)


def llama_index():
    from llama_index.llms.vllm import Vllm

    model = Vllm(
        SMOL, dtype="float32", temperature=0, max_new_tokens=8, best_of=1, vllm_kwargs={**REST, "swap_space": 1}
    )
    return model.complete(TEXT).text == direct(model._client)


def lm_format_enforcer():
    from lmformatenforcer import RegexParser
    from lmformatenforcer.integrations.vllm import build_vllm_logits_processor

    llm = LLM(SMOL, **SMALL)
    text = direct(llm, logits_processors=[build_vllm_logits_processor(llm, RegexParser("[0-9]{3}"))])
    return bool(re.fullmatch("[0-9]{3}", text))


def logits_processor_zoo():
    from logits_processor_zoo.vllm import MultipleChoiceLogitsProcessor

    llm = LLM(SMOL, **SMALL)
    return direct(llm, logits_processors=[MultipleChoiceLogitsProcessor(llm.get_tokenizer(), ["7", "9"])])[0] in "79"


def outlines():
    from outlines import generate, models, samplers

    return generate.choice(models.vllm(SMOL, **SMALL), ["Oslo", "Lima"], samplers.greedy())(TEXT) in ("Oslo", "Lima")


if __name__ == "__main__":
    os.environ["OUTLINES_CACHE_DIR"] = os.path.join(os.environ["VLLM_CACHE_ROOT"], "outlines")
    report(lm_eval, langchain, llama_index, lm_format_enforcer, logits_processor_zoo, outlines)
