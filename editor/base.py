"""A base model, loaded and frozen, with its tokenizer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM

from editor.checkpoints import Checkpoint, find_checkpoint, fingerprint
from editor.devices import best_device, choose_precision, use_onednn
from editor.errors import InputError
from editor.evidence import BaseIdentity
from editor.families import Family, Matrix
from editor.recipe import AskedPrecision
from editor.rendering import Chat

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
BATCH_TOKENS = 1200

ItemT = TypeVar("ItemT")


@dataclass(frozen=True, eq=False)
class Base:
    model: Any
    chat: Chat
    family: Family
    identity: BaseIdentity
    taken: dict[int, list[int]] = field(default_factory=dict)
    """By layer: the neurons that a champion has replaced."""

    @classmethod
    def load(
        cls,
        source: str | Path | Checkpoint,
        precision: AskedPrecision = "auto",
        device: str | None = None,
    ) -> Self:
        """From a Hub name or a folder. Takes a CUDA device if there is one, unless told."""
        checkpoint = find_checkpoint(str(source)) if not isinstance(source, Checkpoint) else source
        device = device or best_device()
        precision = choose_precision(checkpoint, precision, device)
        folder = checkpoint.download()
        chat = Chat.load(folder, checkpoint.source)
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=DTYPES[precision],
            device_map=device,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        model, report = loaded
        if report["missing_keys"]:
            # transformers fills these with random numbers and carries on.
            raise InputError(f"{checkpoint.source} lacks {min(report['missing_keys'])}.")
        model.eval().requires_grad_(False)
        use_onednn(model)
        identity = BaseIdentity(
            source=checkpoint.source,
            revision=checkpoint.revision,
            fingerprint=fingerprint(folder),
            precision=precision,
            layers=model.config.num_hidden_layers,
            width=model.config.hidden_size,
            context=chat.context,
        )
        return cls(model, chat, checkpoint.family, identity)

    @property
    def device(self) -> torch.device:
        return self.model.device

    @property
    def decoder(self) -> nn.Module:
        return self.module(self.family.decoder)

    @cached_property
    def norms(self) -> dict[str, float]:
        """The Frobenius norm of every weight matrix, by parameter name."""
        return {
            name: float(weight.norm(dim=1, dtype=torch.float32).double().norm())
            for name, weight in self.model.named_parameters()
            if weight.ndim == 2
        }

    def module(self, path: str) -> Any:
        return self.model.get_submodule(path)

    def weight(self, layer: int, matrix: Matrix) -> Tensor:
        return self.module(self.family.path(layer, matrix)).weight

    def activation(self, gate: Tensor, up: Tensor) -> Tensor:
        """What a neuron gives for the products of its gate and up rows with the input."""
        return self.module(self.family.mlp_path(0)).act_fn(gate) * up

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def pad(self, rows: Sequence[Any]) -> Tensor:
        """Pads on the right, which causal attention never lets a real token see."""
        padded = nn.utils.rnn.pad_sequence([torch.as_tensor(row) for row in rows], batch_first=True)
        return padded.to(self.device)

    def hidden(self, ids: Tensor) -> Tensor:
        """[batch, time] to the last hidden state, [batch * time, width]."""
        return self.decoder(input_ids=ids, use_cache=False).last_hidden_state.flatten(0, 1)

    def logits(self, hidden: Tensor) -> Tensor:
        return self.model.get_output_embeddings()(hidden).float()


def by_length(items: Sequence[ItemT], lengths: Sequence[int]) -> Iterator[list[ItemT]]:
    """Batches of like length, longest first, of at most BATCH_TOKENS with their padding."""
    order = sorted(range(len(items)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        size = max(1, BATCH_TOKENS // lengths[order[start]])
        yield [items[index] for index in order[start : start + size]]
        start += size


@contextmanager
def hooks() -> Iterator[list[Any]]:
    """Collects hook handles, and removes the hooks on the way out."""
    handles: list[Any] = []
    try:
        yield handles
    finally:
        for handle in handles:
            handle.remove()
