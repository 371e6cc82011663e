"""A hand clip or a wrist track as a `Source`. It engages by itself, makes one take, and quits."""

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.control.checks import defect
from kinecho.control.interfaces import Traits
from kinecho.human.clips import HandClip
from kinecho.human.hand import WRIST, palm_rotation
from kinecho.human.samples import Action, Event, Sample, Side
from kinecho.human.tracks import WristTrack
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose


class PlaybackSource:
    """The first usable frame is held for `lead_in_s`, so that the fingers have blended in when the take starts."""

    status, emulated = "", False

    def __init__(self, recording: HandClip | WristTrack, side: Side, lead_in_s: float, place: object) -> None:
        clip = isinstance(recording, HandClip)
        frames: Array = recording.keypoints if isinstance(recording, HandClip) else recording.poses
        step_s = float(np.median(np.diff(recording.t))) if len(frames) > 1 else 0.02
        self.traits = Traits(
            sides=(side,),
            wrist=not isinstance(recording, HandClip) or recording.wrist_moves,
            fingers="keypoints" if clip else None,
            max_age_s=max(0.1, 3.0 * step_s),
            repeats_mean_frozen=False,
            delay_s=step_s,
        )
        self._frames, self._side, self._next = frames, side, 0
        first = next((row for row in range(len(frames)) if not defect(self._sample(row, 0, 0), self.traits)), None)
        if first is None:
            raise InputError(
                place, "none of its frames is a usable pose", "Check its units, and that it is near the origin."
            )
        t = recording.t[first:] - recording.t[first]
        lead_in = np.arange(0.0, lead_in_s, 0.02)
        self._times_ns = np.round(1e9 * np.r_[lead_in, lead_in_s + t]).astype(np.int64)
        self._rows = np.r_[np.full(len(lead_in), first), first + np.arange(len(t))]
        self._start_ns: int | None = None
        end_ns = int(self._times_ns[-1]) + round(1e9 * step_s)
        self._cues = [(0, Action.CLUTCH), (round(1e9 * lead_in_s), Action.TAKE), (end_ns, Action.FINISH)]

    def poll(self, now_ns: int) -> tuple[list[Sample], list[Event]]:
        start_ns = self._start_ns = now_ns if self._start_ns is None else self._start_ns
        first, self._next = self._next, int(np.searchsorted(self._times_ns, now_ns - start_ns, "right"))
        events = []
        if self._cues and self._cues[0][0] <= now_ns - start_ns:
            events.append(Event(self._cues.pop(0)[1], self._side))
        due = zip(self._rows[first : self._next].tolist(), self._times_ns[first : self._next].tolist(), strict=True)
        return [self._sample(row, device_ns, start_ns) for row, device_ns in due], events

    def close(self) -> None:
        """There is nothing to release."""

    def _sample(self, row: int, device_ns: int, start_ns: int) -> Sample:
        frame = self._frames[row]
        sample = Sample(self._side, device_ns, start_ns + device_ns)
        if frame.ndim == 1:
            sample.wrist = Pose.from_flat(frame.tolist())
        else:
            sample.keypoints = frame
            if self.traits.wrist:
                sample.wrist = Pose(rot.vec3(frame[WRIST]), rot.from_matrix(palm_rotation(frame, self._side)))
        return sample
