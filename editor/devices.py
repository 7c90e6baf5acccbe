"""Chooses the device and the precision, and the faster kernel for a CPU."""

import platform

import torch
from torch import Tensor, nn

from editor.checkpoints import Checkpoint
from editor.recipe import AskedPrecision, Precision


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def choose_precision(checkpoint: Checkpoint, asked: AskedPrecision, device: str) -> Precision:
    """`auto` is bf16 only where that rounds no weight and the hardware computes in it."""
    if asked != "auto":
        return asked
    if torch.device(device).type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return "bf16" if native and checkpoint.stored_as == "bfloat16" else "fp32"


class OneDnnLinear(nn.Linear):
    """The same fp32 product through oneDNN, which is twice as fast as MKL on AMD processors."""

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled() or input.dtype != torch.float32 or not input.is_cpu:
            return super().forward(input)
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


def use_onednn(model: nn.Module) -> None:
    if torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64"):
        for module in model.modules():
            if type(module) is nn.Linear:
                module.__class__ = OneDnnLinear
