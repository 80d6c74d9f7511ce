"""`hf://owner/name[@revision][/path]`: a repository on the Hugging Face hub."""

import glob
import re
from pathlib import Path

from melserve.models.errors import VoiceError

SCHEME = "hf://"

_ADDRESS = re.compile(
    r"hf://(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)(?:@(?P<revision>[\w.-]+))?(?P<path>(?:/[^/]+)*)/?"
)
_NEVER_NEEDED = ["*.png", "*.jpg", "*.wav", "*.mp3", "*.flac", "*.md", "*.py", "*tfevents*"]
# Toolkits keep these small files in many places, some of them far from the weights.
_CONFIGS_AND_STATISTICS = [
    "*.yaml", "*.yml", "*config.json", "*vocab.json", "*speakers.json", "*spk2sid", "*_id_map.txt",
    "*stats.json", "*stats.npy", "*stats.h5",
]  # fmt: skip


def parse(source: str) -> re.Match[str]:
    address = _ADDRESS.fullmatch(source)
    if address is None or ".." in address["path"].split("/"):
        raise VoiceError(f"{source} is not of the form hf://owner/name[@revision][/path]")
    return address


def download(source: str) -> Path:
    """Into the hub's own cache, with its own settings for tokens, mirrors and offline use."""
    from huggingface_hub import snapshot_download

    address = parse(source)
    path = address["path"].lstrip("/")
    wanted = [glob.escape(path), f"{glob.escape(path)}/*", *_CONFIGS_AND_STATISTICS]
    try:
        folder = snapshot_download(
            f"{address['owner']}/{address['name']}",
            revision=address["revision"],
            allow_patterns=wanted if path else None,
            ignore_patterns=_NEVER_NEEDED,
        )
    except Exception as error:  # the hub's HTTP library, and so its errors, change by version
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise VoiceError(f"cannot download {source}: {cause}") from error
    return Path(folder, path)
