"""A LoRA adapter, to and from the files of a PEFT folder. Imports no torch."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from editor.errors import InputError
from editor.hashing import digest, sha256
from editor.statistics import Floats

CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
BASE_RECORD = "base_fingerprint.txt"
FILE_NAMES = (CONFIG, WEIGHTS, BASE_RECORD)
KEY = re.compile(r"base_model\.model\.(.+)\.lora_([AB])\.weight")

Files = dict[str, bytes]


@dataclass(frozen=True)
class Factors:
    """The weight changes by `b @ a`."""

    a: Floats  # [rank, inputs]
    b: Floats  # [outputs, rank]


@dataclass(frozen=True)
class Adapter:
    factors: dict[str, Factors]
    source: str
    revision: str
    fingerprint: str

    @property
    def rank(self) -> int:
        return len(next(iter(self.factors.values())).a)

    def config(self) -> dict[str, Any]:
        return {
            "base_model_name_or_path": self.source,
            "bias": "none",
            "inference_mode": True,
            "lora_alpha": self.rank,
            "lora_dropout": 0.0,
            "peft_type": "LORA",
            "r": self.rank,
            "revision": self.revision or None,
            "target_modules": sorted(self.factors),
            "task_type": "CAUSAL_LM",
        }

    def files(self) -> Files:
        tensors = {
            f"base_model.model.{module}.lora_{side}.weight": np.ascontiguousarray(tensor)
            for module, pair in self.factors.items()
            for side, tensor in (("A", pair.a), ("B", pair.b))
        }
        return {
            CONFIG: (json.dumps(self.config(), indent=2) + "\n").encode(),
            WEIGHTS: safetensors.numpy.save(tensors, {"format": "pt"}),
            BASE_RECORD: f"{self.fingerprint}\n".encode(),
        }

    @classmethod
    def from_files(cls, files: Files) -> Self:
        """Refuses whatever PEFT would load with only a warning, or would scale."""
        config = json.loads(files[CONFIG])
        sides: dict[str, dict[str, Floats]] = {}
        for key, tensor in safetensors.numpy.load(files[WEIGHTS]).items():
            if not (match := KEY.fullmatch(key)):
                raise InputError(f"The adapter's tensor '{key}' is not named as PEFT expects.")
            if not np.isfinite(tensor).all():
                raise InputError(f"The adapter's tensor '{key}' is not finite.")
            sides.setdefault(match[1], {})[match[2]] = tensor
        for module, pair in sides.items():
            if len(pair) != 2:
                raise InputError(f"The adapter has only one of the two factors of {module}.")
            if pair["A"].shape[:-1] != (config["r"],) or pair["B"].shape[1:] != (config["r"],):
                raise InputError(f"The factors of {module} do not have rank {config['r']}.")
        if not sides:
            raise InputError("The adapter holds no tensors.")
        adapter = cls(
            {module: Factors(sides[module]["A"], sides[module]["B"]) for module in sorted(sides)},
            config["base_model_name_or_path"],
            config["revision"] or "",
            files[BASE_RECORD].decode().strip(),
        )
        expected = adapter.config()
        for key in sorted(config.keys() | expected.keys()):
            if config.get(key) != expected.get(key):
                raise InputError(f"'{key}' in {CONFIG} does not agree with the adapter's tensors.")
        return adapter

    def fingerprint_on_top(self) -> str:
        """That of its base with this adapter in it."""
        return digest([self.fingerprint, sha256(self.files()[WEIGHTS])])

    def stacked(self, later: "Adapter") -> "Adapter":
        """One adapter that does both. `later` must have been built on top of this one."""
        if later.fingerprint != self.fingerprint_on_top():
            raise InputError("The edit was not built on this champion, and may hold its neurons.")
        parts: dict[str, list[tuple[Floats, Floats]]] = {}
        for adapter in (self, later):
            for module, pair in adapter.factors.items():
                used = (ab for ab in zip(pair.a, pair.b.T, strict=True) if ab[0].any())
                parts.setdefault(module, []).extend(used)
        rank, factors = max(map(len, parts.values())), {}
        for module, pairs in parts.items():
            a, b = (
                np.pad(side, ((0, rank - len(pairs)), (0, 0))) for side in zip(*pairs, strict=True)
            )
            factors[module] = Factors(a, b.T)
        return replace(self, factors=factors)

    def save(self, folder: str | Path) -> None:
        write_files(self.files(), Path(folder))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        return cls.from_files({name: Path(folder, name).read_bytes() for name in FILE_NAMES})


def write_files(files: Files, folder: Path) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
