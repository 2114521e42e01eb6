"""Stand-ins for what ``transformers.utils.hub`` had."""

from urllib.parse import urlsplit

from huggingface_hub.constants import HF_HUB_CACHE

#: Where transformers 5 keeps its downloads. It no longer reads the variable of this name.
TRANSFORMERS_CACHE: str = HF_HUB_CACHE


def is_remote_url(url_or_filename: str) -> bool:
    return urlsplit(url_or_filename).scheme in {"http", "https"}
