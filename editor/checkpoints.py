"""Finds a model's files, on the Hugging Face Hub or in a folder. Imports no torch."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from editor.errors import InputError
from editor.families import Family, family_of
from editor.hashing import digest

WEIGHT_FILES = ("model*.safetensors", "model.safetensors.index.json")
SMALL_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer*.json",
    "tokenizer.model",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "merges.txt",
    "chat_template.jinja",
)
FILES = WEIGHT_FILES + SMALL_FILES


@dataclass(frozen=True)
class Checkpoint:
    source: str
    revision: str
    """The Hub commit, or "" for a folder."""
    family: Family
    stored_as: str

    def download_tokenizer(self) -> Path:
        return _folder(self.source, self.revision, SMALL_FILES)

    def download(self) -> Path:
        folder = _folder(self.source, self.revision, FILES)
        if not any(folder.glob("model*.safetensors")):
            raise InputError(f"{self.source} has no safetensors weights, and no others are loaded.")
        return folder


def find_checkpoint(source: str, revision: str = "") -> Checkpoint:
    """Pins the revision and checks the family, from config.json alone."""
    folder = _folder(source, revision, ("config.json",))
    try:
        config = dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        raise InputError(f"{source} has no readable config.json, so it is not a model.") from None
    pinned = "" if os.path.isdir(source) else folder.name
    stored_as = str(config.get("dtype") or config.get("torch_dtype"))
    return Checkpoint(source, pinned, family_of(config, source), stored_as)


def fingerprint(folder: Path) -> str:
    """Of every file that decides what the model computes: weights, config and tokenizer."""
    hashes = {}
    for path in {path for pattern in FILES for path in folder.glob(pattern)}:
        with path.open("rb") as file:
            hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(hashes)


def stamps(source: str, revision: str) -> list[str]:
    """They change when a folder's files do. A Hub revision never changes."""
    paths = [] if revision else sorted({p for pattern in FILES for p in Path(source).glob(pattern)})
    return [f"{path.name} {path.stat().st_mtime_ns} {path.stat().st_size}" for path in paths]


def _folder(source: str, revision: str, patterns: tuple[str, ...]) -> Path:
    if os.path.isdir(source):
        return Path(source)
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(source, revision=revision or None, allow_patterns=[*patterns])
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"The model '{source}' is not a folder here, and the Hugging Face Hub did not serve "
            f"it ({type(error).__name__}). Check the spelling and the network, and set HF_TOKEN "
            "if the model is gated."
        ) from error
