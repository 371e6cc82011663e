"""`source.json`: an input's spec as an episode stores it."""

import json

from kinecho.base.schema import Document, validate
from kinecho.control.input_spec import CombinedSpec, InputSpec, Timing
from kinecho.human.samples import (
    BodySample,
    FingerFormat,
    FingertipSample,
    GloveSample,
    HandSample,
    HeadSample,
    JointSample,
    Sample,
    SolvedGloveSample,
    Tracked,
)
from kinecho.spatial.rotations import Quat

INPUT_FILE = "source.json"


class _StoredSpec(Document):
    """The file's keys. Stored episodes depend on their names and defaults."""

    sides: tuple[Tracked, ...]
    wrist: bool
    fingers: FingerFormat | None
    max_age_s: float
    repeats_mean_frozen: bool
    delay_s: float
    palm_wxyz: Quat | None = None
    recorded: bool = False
    kind: str = "glove"
    joints: int = 0
    spiky: bool = False
    tremor: bool = True
    origin: int = 0
    feeds: "tuple[_StoredSpec, ...]" = ()


def spec_to_json(spec: InputSpec) -> str:
    """Return the text of `source.json`."""
    stored = _stored(spec, spec.origins[0])
    if spec.is_combined:
        feeds = tuple(map(_stored, spec.feeds, spec.origins))
        stored = stored.model_copy(update={"feeds": feeds})
    return stored.model_dump_json()


def spec_from_json(text: str | bytes, place: object, cure: str) -> InputSpec:
    """Read `source.json`. Raise `ValueError` if it is no JSON, and `InputError` if its keys are wrong."""
    stored = validate(_StoredSpec, json.loads(text), place, cure)
    if not stored.feeds:
        return _spec(stored)
    combined = CombinedSpec.of([(feed.origin, _spec(feed)) for feed in stored.feeds])
    return combined.played_back() if stored.recorded else combined


def _stored(spec: InputSpec, origin: int) -> _StoredSpec:
    return _StoredSpec(
        sides=spec.sides,
        wrist=spec.has_pose,
        fingers=spec.finger_format,
        max_age_s=spec.timing.max_age_s,
        repeats_mean_frozen=spec.feeds[0].can_freeze,
        delay_s=spec.timing.delay_s,
        palm_wxyz=spec.palm_wxyz,
        recorded=spec.timing.recorded,
        kind=spec.name,
        joints=spec.joints,
        spiky=spec.timing.spiky,
        tremor=spec.tremor,
        origin=origin,
    )


def _spec(stored: _StoredSpec) -> InputSpec:
    types: dict[Tracked, type[Sample]] = {"head": HeadSample, "body": BodySample}
    return InputSpec(
        {side: types.get(side, _hand_type(stored)) for side in stored.sides},
        name=stored.kind,
        motion=stored.wrist or stored.joints > 0,
        fingers=stored.fingers is not None,
        joints=stored.joints,
        palm_wxyz=stored.palm_wxyz,
        tremor=stored.tremor,
        timing=Timing(
            max_age_s=stored.max_age_s,
            delay_s=stored.delay_s,
            repeats_mean_frozen=stored.repeats_mean_frozen,
            spiky=stored.spiky,
            recorded=stored.recorded,
        ),
    )


def _hand_type(stored: _StoredSpec) -> type[Sample]:
    """The file names what a hand's samples carry, from which their type follows."""
    if stored.joints:
        return JointSample
    if stored.fingers is FingerFormat.TIPS:
        return FingertipSample
    if stored.fingers is FingerFormat.SENSORS:
        return GloveSample
    if stored.kind == "glove" and not stored.recorded:  # Recordings are stored under the default kind too.
        return SolvedGloveSample if stored.fingers else GloveSample
    return HandSample
