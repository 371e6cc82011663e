"""The rig file's `[task]` table: where things start, the stages, and what counts as success."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kinecho.base.schema import Document
from kinecho.human.samples import Side

MAX_CONDITIONS = 200
_NEAR_M = 0.05
_OF_OBJECT = ("on", "inside", "near", "lifted_m", "held_by", "touching", "upright", "let_go", "at_rest")


def _as_list(value: object) -> object:
    return [value] if isinstance(value, dict | Document) else value


def _as_range(value: object) -> object:
    return (value, value) if isinstance(value, int | float) else value


def _as_start(value: object) -> object:
    return {"value": value} if isinstance(value, int | float | list | tuple) else value


def _in_order(ends: tuple[float, float]) -> tuple[float, float]:
    return min(ends), max(ends)


_Name = Annotated[str, Field(min_length=1, max_length=200)]
_Number = Annotated[float, Field(strict=True)]
_Coordinate = Annotated[_Number, Field(ge=-30, le=30)]
_Angle = Annotated[_Number, Field(ge=-6.3, le=6.3)]
_Distance = Annotated[_Number, Field(gt=0, le=2)]
_Range = Annotated[tuple[_Coordinate, _Coordinate], BeforeValidator(_as_range), AfterValidator(_in_order)]
_Turns = Annotated[tuple[_Angle, _Angle], BeforeValidator(_as_range), AfterValidator(_in_order)]
Conditions = Annotated[tuple["Condition", ...], BeforeValidator(_as_list)]
"""All of them must hold. One alone needs no list."""


class Condition(Document):
    """Something that holds or does not, at one instant: of an object, of a joint, or of other conditions."""

    object: _Name | None = None
    on: _Name | None = None
    inside: _Name | None = None
    near: _Name | None = None
    within_m: _Distance = _NEAR_M
    lifted_m: _Distance | None = None
    held_by: Side | Literal["both", "either"] | None = None
    touching: _Name | None = None
    upright: bool | None = None

    joint: _Name | None = None
    above: _Number | None = None
    below: _Number | None = None

    let_go: bool | None = None
    at_rest: bool | None = None
    """By default, both are asked of an object that is put somewhere, and of nothing else."""

    any_of: tuple[Conditions, ...] = ()
    none_of: tuple[Conditions, ...] = ()

    @property
    def target(self) -> str | None:
        """Where the object is to be."""
        return self.on or self.inside or self.near

    @property
    def is_put(self) -> bool:
        """Whether the object is to be left somewhere, and not to be held there."""
        is_held = self.lifted_m is not None or self.held_by is not None or self.touching == "robot"
        return self.target is not None and not is_held

    def nested(self) -> Iterator["Condition"]:
        """Yield this condition, and each one within it."""
        yield self
        for conditions in (*self.any_of, *self.none_of):
            for condition in conditions:
                yield from condition.nested()

    @model_validator(mode="after")
    def _check_it_asks_something(self) -> Self:
        asked = [key for key in _OF_OBJECT if getattr(self, key) is not None]
        has_bound = self.above is not None or self.below is not None
        groups = (*self.any_of, *self.none_of)
        if [self.object is not None, self.joint is not None, bool(groups)].count(True) != 1:
            raise ValueError("a condition names one `object`, or one `joint`, or has `any_of` or `none_of`")
        if not all(groups):
            raise ValueError("it holds an empty list")
        if self.object is not None and not (self.let_go or self.at_rest or set(asked) - {"let_go", "at_rest"}):
            raise ValueError(f"it asks nothing of the object, and needs one of {', '.join(_OF_OBJECT)}")
        if self.object is None and (stray := [x for x in asked if groups or x not in ("let_go", "at_rest")]):
            raise ValueError(f"`{stray[0]}` goes with an `object`")
        if has_bound != (self.joint is not None):
            raise ValueError("a `joint` needs `above` or `below`, and they need a `joint`")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError(f"no value is both above {self.above:g} and below {self.below:g}")
        if self.near is None and self.within_m != _NEAR_M:
            raise ValueError("`within_m` goes with `near`")
        if self.object is not None and self.object in (self.on, self.inside, self.near, self.touching):
            raise ValueError(f"it compares {self.object!r} with itself")
        if self.let_go and (self.lifted_m or self.held_by):
            raise ValueError("nothing is both held and let go")
        return self


class StartKeys(Document):
    """`[task.start.NAME]`: the region in which a loose object starts, or the range of a joint's `value`."""

    x: _Range | None = None
    y: _Range | None = None
    yaw: _Turns = (0.0, 0.0)
    on: _Name | None = None
    gap_m: Annotated[_Number, Field(ge=0, le=1)] = 0.02
    value: _Range | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.value is not None and (self.x or self.y or self.on or any(self.yaw)):
            raise ValueError("a joint has a `value`, and an object has a place, but it has both")
        return self


class TaskKeys(Document):
    """`[task]`: a task over the things of the rig's own scene."""

    description: str = Field(pattern=r"\w", max_length=500)
    """What is to be done, in one sentence."""
    start: dict[_Name, Annotated[StartKeys, BeforeValidator(_as_start)]] = Field(default_factory=dict, max_length=64)
    stages: dict[_Name, Conditions] = Field(default_factory=dict, max_length=32)
    """Each must be reached, in this order."""
    success: Conditions = ()
    """What must hold at the end. By default, the last stage."""

    @property
    def ending(self) -> tuple[Condition, ...]:
        """What must hold at the end."""
        return self.success or list(self.stages.values())[-1]

    def conditions(self) -> Iterator[tuple[str, Condition]]:
        """Yield every condition, with the key under which it stands."""
        groups = {f"stages.{stage}": conditions for stage, conditions in self.stages.items()}
        for key, conditions in (groups | {"success": self.success}).items():
            for condition in conditions:
                yield from ((key, each) for each in condition.nested())

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if not self.success and not self.stages:
            raise ValueError("it has no `success`, so nothing says when it is done")
        for stage, conditions in self.stages.items():
            if not conditions:
                raise ValueError(f"the stage {stage!r} has no condition")
        if len(list(self.conditions())) > MAX_CONDITIONS:
            raise ValueError(f"it has more than {MAX_CONDITIONS} conditions")
        return self
