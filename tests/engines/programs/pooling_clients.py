"""What the clients of an embedding server get for token ids, and from /pooling."""

import json
import tempfile
import urllib.request

import checkpoints
import numpy
from serving import server

IDS = [5, 9, 33, 71, 120, 14]


def post(address, path, **body):
    request = urllib.request.Request(address + path, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as reply:
        (first,) = json.load(reply)["data"]
    return numpy.array(first.get("embedding") or first["data"])


if __name__ == "__main__":
    model = checkpoints.write("qwen3", tempfile.mkdtemp())
    flags = "--runner pooling --convert embed --max-model-len 64 --tokenizer HuggingFaceTB/SmolLM2-135M-Instruct"
    with server(*flags.split(), model=model) as (address, _):
        cut = post(address, "/v1/embeddings", input=IDS, truncate_prompt_tokens=3)
        ends = {"first": IDS[:3], "last": IDS[3:]}
        kept = [end for end, ids in ends.items() if abs(post(address, "/v1/embeddings", input=ids) - cut).max() < 1e-4]
        pooled, whole = (post(address, path, input=IDS) for path in ("/pooling", "/v1/embeddings"))
        is_right = bool(abs(pooled.reshape(-1, len(whole))[-1] - whole).max() < 1e-4)
    print("RESULT", json.dumps({"kept": kept, "shape": pooled.shape, "ends with the embedding": is_right}))
