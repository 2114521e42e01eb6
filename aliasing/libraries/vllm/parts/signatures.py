"""Lets a worker tell that a pickle came from its own front end. vLLM forbids pickles, since loading one runs code.

The front end makes a key before it starts an engine, and the engine's processes inherit it. It never crosses a socket.
"""

from __future__ import annotations

import hashlib
import hmac
import os
import pickle
import secrets
from typing import Any

_KEY = "ALIASING_LAUNCH_KEY"
_SWITCH = "VLLM_ALLOW_INSECURE_SERIALIZATION"
_LENGTH = hashlib.sha256().digest_size


def make_key() -> None:
    os.environ.setdefault(_KEY, secrets.token_hex(32))


def sign(content: bytes) -> bytes:
    """The content, after its signature."""
    return _signature(content) + content


def refusal(signed: bytes) -> str:
    """Why this process may not unpickle something that was signed like this. Empty if it may."""
    from vllm import envs

    if envs.VLLM_ALLOW_INSECURE_SERIALIZATION:
        return ""
    if _SWITCH in os.environ:
        return f"they reach a worker as a pickle, which {_SWITCH}={os.environ[_SWITCH]} forbids"
    if os.environ.get(_KEY) and hmac.compare_digest(signed[:_LENGTH], _signature(signed[_LENGTH:])):
        return ""
    return f"a worker cannot tell that their pickle is from its own front end. {_SWITCH}=1 lets it load any pickle"


def require_trust(signed: bytes) -> None:
    if reason := refusal(signed):
        raise ValueError(f"This engine cannot take a request's logits_processors: {reason}.")


def load(signed: bytes) -> Any:
    require_trust(signed)
    return pickle.loads(signed[_LENGTH:])


def _signature(content: bytes) -> bytes:
    return hmac.digest(os.environ.get(_KEY, "").encode(), content, "sha256")


def sample() -> str:
    """This process's id, signed, by which a worker can tell beforehand whether it would load our pickles."""
    return sign(str(os.getpid()).encode()).hex()


def is_own_process(signed: bytes) -> bool:
    return signed.hex() == sample()
