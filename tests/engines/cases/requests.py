"""What a client of the server can send gets no further with aliasing than without it."""

from cases import ours, raises


@ours("new", "official")
def no_key_of_a_request_reaches_our_state():
    from unittest import mock

    from vllm.entrypoints.openai.completion.protocol import CompletionRequest
    from vllm.v1.engine.input_processor import InputProcessor

    for name in ("keep", "best_of", "logits_processors", "truncate_prompt_tokens"):
        for value in ([1], 3, "a"):
            request = CompletionRequest(prompt="a", n=2, vllm_xargs={f"_aliasing_{name}": value})
            params = request.to_sampling_params(2, {})
            assert (params.best_of, params.logits_processors, params.truncate_prompt_tokens) == (None, None, None)
            with raises(ValueError, "is reserved"):
                InputProcessor.process_inputs(mock.Mock(), "id", {"prompt_token_ids": [1]}, params, ())
