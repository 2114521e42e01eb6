"""What a client of the server can send gets no further with aliasing than without it."""

from . import current, ours, raises


@ours("new", "official")
def no_key_of_a_request_reaches_our_state():
    from vllm.entrypoints.openai.completion.protocol import CompletionRequest

    from aliasing.libraries.vllm.sampling import carried

    for name in ("keep", "release", "best_of", "logits_processors", "truncate_prompt_tokens"):
        for value in ([1], 3, "a"):
            request = CompletionRequest(prompt="a", n=2, vllm_xargs={f"_aliasing_{name}": value})
            params = request.to_sampling_params(2, {})
            assert (params.best_of, params.logits_processors, params.truncate_prompt_tokens) == (None, None, None)
            assert carried(params, f"_aliasing_{name}") is None


@ours("new")
def a_worker_loads_only_its_own_front_ends_pickles():
    import os
    import pickle

    from aliasing.libraries.vllm.parts import signatures

    signatures.make_key()
    signed = signatures.sign(pickle.dumps([max]))
    assert signatures.load(signed) == [max]
    for forged in (pickle.dumps([max]), bytes(32) + pickle.dumps([max]), signed[:32] + pickle.dumps([min])):
        with raises(ValueError, "VLLM_ALLOW_INSECURE_SERIALIZATION=1"):
            signatures.load(forged)
    os.environ["VLLM_ALLOW_INSECURE_SERIALIZATION"] = "0"
    with raises(ValueError, "VLLM_ALLOW_INSECURE_SERIALIZATION=0 forbids"):
        signatures.load(signed)
    del os.environ["ALIASING_LAUNCH_KEY"], os.environ["VLLM_ALLOW_INSECURE_SERIALIZATION"]
    with raises(ValueError, "its own front end"):
        signatures.load(signatures.sign(pickle.dumps([max])))
    os.environ["VLLM_ALLOW_INSECURE_SERIALIZATION"] = "1"
    assert signatures.load(signed) == [max]


@current("new", "official")
def vllms_limits_on_a_request_stay():
    import os

    os.environ["ALIASING_WRITTEN_FOR"] = "0.10.2"
    from vllm.entrypoints.openai.completion.protocol import CompletionRequest

    for asked, words in (({"temperature": 1e300}, "temperature"), ({"stop": list("abcde")}, "at most 4")):
        with raises(Exception, words):
            CompletionRequest(prompt="a", **asked).to_sampling_params(2, {})


@ours("new")
def stops_that_were_assigned_are_checked():
    from unittest import mock

    from vllm import SamplingParams
    from vllm.v1.engine.input_processor import InputProcessor

    params = SamplingParams(best_of=1)
    params.stop = ["abc", ""]
    with raises(Exception, "empty string"):
        InputProcessor.process_inputs(mock.Mock(), "id", {"prompt_token_ids": [1]}, params, ())


@ours("new")
def code_that_saw_no_metrics_is_warned_that_it_now_does():
    import os
    import warnings

    from vllm.v1.metrics.stats import RequestStateStats

    for release, count in (("0.13.0", 0), ("0.10.2", 1)):
        os.environ["ALIASING_WRITTEN_FOR"] = release
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            assert RequestStateStats().finished_time is None
        assert sum("metrics were None" in str(each.message) for each in said) == count
