"""Where things are in each model family that can be edited. Imports no torch."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from editor.errors import InputError

Matrix = Literal["gate", "up", "down"]
MATRICES: tuple[Matrix, ...] = get_args(Matrix)


@dataclass(frozen=True)
class Family:
    decoder: str = "model"
    mlp: str = "mlp"
    gate: str = "gate_proj"
    up: str = "up_proj"
    down: str = "down_proj"

    def layer_path(self, layer: int) -> str:
        return f"{self.decoder}.layers.{layer}"

    def mlp_path(self, layer: int) -> str:
        return f"{self.layer_path(layer)}.{self.mlp}"

    def path(self, layer: int, matrix: Matrix) -> str:
        """Always in full: a bare name would match every module that ends in it."""
        return f"{self.mlp_path(layer)}.{getattr(self, matrix)}"


FAMILIES = {"llama": Family(), "mistral": Family(), "qwen2": Family(), "qwen3": Family()}


def family_of(config: dict[str, Any], name: str) -> Family:
    """The family that a model's config.json describes. Any other is refused, never half-edited."""
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise InputError(
            f"{name} is of the family '{kind}', which cannot be edited. "
            f"Choose a model of one of these: {', '.join(FAMILIES)}."
        )
    if config.get("mlp_bias"):
        raise InputError(f"{name} has biases in its MLPs, which a LoRA cannot replace.")
    if config.get("quantization_config"):
        raise InputError(f"{name} is quantised. Use its fp32 or bf16 checkpoint.")
    return FAMILIES[kind]
