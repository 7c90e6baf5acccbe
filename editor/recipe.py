"""The recipe: a declarative description of a gated write. Imports no torch."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from editor.documents import Schema, fault, read_yaml
from editor.errors import suggest

EDIT, CTRL, ZERO, BASE = "edit", "ctrl", "zero", "base"
RANDOM, PLACEBO, UNGATED, AA = "random", "placebo", "ungated", "aa"
CHAMPION = "champion"
ONLY_GATE = "main"

SpanKind = Literal["prompt", "thought", "answer"]
SPAN_KINDS: tuple[SpanKind, ...] = get_args(SpanKind)
Precision = Literal["fp32", "bf16"]
AskedPrecision = Literal["auto", Precision]


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise fault(
            f"'{name[:50]}' cannot be a name. Start with a letter, and use at most 40 "
            "lower-case letters, digits, '_' and '-'."
        )
    return name


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(_check_name)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed), Field(min_length=1, max_length=32)]
Tools = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(max_length=32)]
Dose = Annotated[float, Field(ge=-10, le=10)]
Whole = Annotated[int, Field(ge=0, le=10_000_000)]


class Range(Schema):
    """Whole numbers from `min` to `max`, both included."""

    min: Whole = 0
    max: Whole | None = None

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.max is not None and self.max < self.min:
            raise fault(f"min ({self.min}) is above max ({self.max}). Swap them.")
        return self

    def holds(self, value: Any) -> Any:
        """Works on a number, or elementwise on an array."""
        return (value >= self.min) & (self.max is None or value <= self.max)


class PositionClass(Schema):
    """The tokens that meet every condition given."""

    within: SpanKind | None = Field(None, alias="in")
    depth: Range | None = None
    sentence_end: bool | None = None
    first: bool | None = None
    last: bool | None = None


class Gate(Schema):
    fires_on: Names
    silent_on: Names
    false_fire_rate: float = Field(0.05, gt=0, le=0.5)
    layers: Range = Range()
    min_auc: float = Field(0.75, ge=0.5, le=1)
    min_firing: float = Field(0.2, ge=0.01, le=1)


class Contrast(Schema):
    toward: Name
    away_from: Name
    average: Literal["pooled", "per_episode"] = "pooled"


class Write(Contrast):
    label: Name | None = Field(None, alias="name")
    gate: Name | None = None
    dose: Dose

    @property
    def name(self) -> str:
        return self.label or self.toward


class Controls(Schema):
    """Those beyond `ctrl`, which is always built and screened."""

    random: int = Field(0, ge=0, le=10)
    placebo: Contrast | None = None
    ungated: bool = False
    zero: bool = False

    @property
    def counting(self) -> list[str]:
        """The arms that the edit must beat."""
        chance = [f"{RANDOM}-{seed}" for seed in range(1, self.random + 1)]
        return [CTRL, *chance] + [PLACEBO] * bool(self.placebo)

    @property
    def informing(self) -> list[str]:
        return [UNGATED] * self.ungated + [ZERO] * self.zero


class Behaviour(Schema):
    """A number that is read off each transcript of a screen."""

    tokens_of: Name | None = None
    per: Literal["span", "call", "episode"] = "span"
    first_call: Tools = ()
    spans_of: Name | None = None
    followed_by: Tools = ()
    before: Tools = ()

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(map(bool, (self.tokens_of, self.first_call, self.spans_of))) != 1:
            raise fault("Give one of tokens_of, first_call and spans_of.")
        if bool(self.spans_of) != bool(self.followed_by):
            raise fault("spans_of and followed_by go together. Give both.")
        return self

    @property
    def position_class(self) -> str | None:
        return self.tokens_of or self.spans_of


class Sampling(Schema):
    per_class: int = Field(64, ge=8, le=100_000)
    max_tokens: int = Field(8192, ge=16, le=1_000_000)
    seed: Whole = 0


class Recipe(Schema):
    kind: Literal["gated_write"]
    model: str = Field(min_length=1, max_length=200)
    episodes: str = Field(min_length=1, max_length=200)
    precision: AskedPrecision = "auto"
    positions: dict[Name, PositionClass] = Field(min_length=1, max_length=32)
    gate: Gate | None = None
    named_gates: dict[Name, Gate] = Field({}, alias="gates", max_length=8)
    writes: tuple[Write, ...] = Field(min_length=1, max_length=16)
    arms: dict[Name, dict[Name, Dose]] = Field({}, max_length=24)
    watch: Annotated[tuple[str, ...], BeforeValidator(_listed)] = Field((), max_length=8)
    sampling: Sampling = Sampling()
    controls: Controls = Controls()
    behaviours: dict[Name, Behaviour] = Field({}, max_length=16)

    @classmethod
    def from_yaml(cls, text: str) -> Self:
        return read_yaml(text).parse(cls)

    @property
    def gates(self) -> dict[str, Gate]:
        return {ONLY_GATE: self.gate} if self.gate else self.named_gates

    def gate_of(self, write: Write) -> str:
        return write.gate or next(iter(self.gates))

    def gate_field(self, name: str) -> tuple[str, ...]:
        return ("gate",) if self.gate else ("gates", name)

    @property
    def doses(self) -> dict[str, dict[str, float]]:
        """Every arm that is built, with its dose of every write."""
        edit = {write.name: write.dose for write in self.writes}
        zero = dict.fromkeys(edit, 0.0)
        others = {arm: zero | doses for arm, doses in self.arms.items()}
        controls = dict.fromkeys(self.controls.counting + self.controls.informing, edit)
        return {EDIT: edit} | controls | {ZERO: zero} | others

    @property
    def contrasts(self) -> dict[str, Contrast]:
        """Every direction that is captured."""
        placebo = {PLACEBO: self.controls.placebo} if self.controls.placebo else {}
        return {write.name: write for write in self.writes} | placebo

    def as_json(self) -> dict[str, Any]:
        """The recipe with every default spelt out. Layout and comments do not change it."""
        return self.model_dump(mode="json", by_alias=True)

    @model_validator(mode="after")
    def _gates_are_sound(self) -> Self:
        if bool(self.gate) == bool(self.named_gates):
            raise fault("Give either 'gate' (one gate) or 'gates' (several, by name).", "gate")
        for name, gate in self.gates.items():
            for side in ("fires_on", "silent_on"):
                for used in getattr(gate, side):
                    _must_be_among(self.positions, used, "class", *self.gate_field(name), side)
            if both := sorted(set(gate.fires_on) & set(gate.silent_on)):
                message = f"'{both[0]}' is under fires_on as well. Keep it on one side."
                raise fault(message, *self.gate_field(name), "silent_on")
        return self

    @model_validator(mode="after")
    def _writes_are_sound(self) -> Self:
        names: list[str] = []
        for index, write in enumerate(self.writes):
            here = ("writes", index)
            _must_be_among(self.positions, write.toward, "class", *here, "toward")
            _must_be_among(self.positions, write.away_from, "class", *here, "away_from")
            if self.positions[write.toward] == self.positions[write.away_from]:
                raise fault("toward and away_from are the same positions. Change one.", *here)
            if write.gate is None and len(self.gates) > 1:
                raise fault(f"Say which gate writes this: {', '.join(self.gates)}.", *here, "gate")
            _must_be_among(self.gates, self.gate_of(write), "gate", *here, "gate")
            if write.name in names:
                raise fault(f"Two writes are called '{write.name}'. Give one a 'name'.", *here)
            names.append(write.name)
        for gate in self.gates:
            if gate not in map(self.gate_of, self.writes):
                raise fault("No write uses this gate. Add one, or remove it.", "gates", gate)
        if not any(write.dose for write in self.writes):
            raise fault("Every dose is 0, which is the zero arm. Give one a dose.", "writes")
        for arm, doses in self.arms.items():
            if arm in (EDIT, CTRL, ZERO, BASE, PLACEBO, UNGATED, AA, CHAMPION) or arm.startswith(
                RANDOM
            ):
                raise fault("This name is kept for a standard arm. Choose another.", "arms", arm)
            for name in doses:
                _must_be_among(names, name, "write", "arms", arm, name)
        return self

    @model_validator(mode="after")
    def _other_parts_name_classes(self) -> Self:
        if placebo := self.controls.placebo:
            for side in ("toward", "away_from"):
                _must_be_among(
                    self.positions, getattr(placebo, side), "class", "controls", PLACEBO, side
                )
            for write in self.writes:
                if write.name == PLACEBO or {write.toward, write.away_from} == {
                    placebo.toward,
                    placebo.away_from,
                }:
                    raise fault(
                        "A placebo must differ from every write, in name and classes.",
                        "controls",
                        PLACEBO,
                    )
        for name, behaviour in self.behaviours.items():
            if behaviour.position_class:
                _must_be_among(
                    self.positions, behaviour.position_class, "class", "behaviours", name
                )
        return self


def rescaled(text: str, scale: float) -> str:
    """The recipe with each write's dose multiplied, and all else as it was typed."""
    document = read_yaml(text)
    doses = {
        document.spans["writes", index, "dose"]: scaled_dose(write.dose, scale)
        for index, write in enumerate(document.parse(Recipe).writes)
    }
    for (start, stop), dose in sorted(doses.items(), reverse=True):
        text = f"{text[:start]}{dose:g}{text[stop:]}"
    return text


def scaled_dose(dose: float, scale: float) -> float:
    return float(f"{dose * scale:g}")


def _must_be_among(known: Any, name: str, noun: str, *place: str | int) -> None:
    if name not in known:
        raise fault(f"There is no {noun} called '{name}'. {suggest(name, known)}", *place)
