"""The table of jobs: which kind an input needs."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from kinecho.base.errors import InputError
from kinecho.batch.jobs.arms import ArmJob
from kinecho.batch.jobs.bodies import BodyJob
from kinecho.batch.jobs.hands import HandJob, takes_glove_angles
from kinecho.batch.jobs.job import Job
from kinecho.batch.jobs.placing import PlacedArmJob
from kinecho.batch.jobs.request import Request
from kinecho.batch.jobs.source import Source
from kinecho.batch.jobs.videos import VideoJob
from kinecho.batch.jobs.wrists import wrist_job
from kinecho.human.formats.wrist_tracks import is_wrist_track, read_wrist_track
from kinecho.retarget.wrists import METHOD as WRIST_METHOD
from kinecho.robots.catalog import load_robot
from kinecho.robots.humanoid.recognise import is_humanoid


class JobKind(NamedTuple):
    """One kind of job, and the inputs that it is for."""

    accepts: Callable[[Source, Request], bool]
    build: Callable[[Request], Job]


def names_a_humanoid(request: Request) -> bool:
    """Return whether the request's robot can be loaded, and is a humanoid."""
    with suppress(InputError):
        return request.robot is not None and is_humanoid(load_robot(request.robot))
    return False


def _is_wrist_track(source: Source, request: Request) -> bool:
    if not source.is_table or takes_glove_angles(request.method):
        return False
    return bool(request.tip) or is_wrist_track(source.table)


def _wants_wrists_only(source: Source, request: Request) -> bool:
    return request.method == WRIST_METHOD


def _is_body_clip(source: Source, request: Request) -> bool:
    """Where a file does not show its kind, the robot chooses the reader that will name the fault."""
    if source.is_damaged_archive:
        return names_a_humanoid(request)
    return source.is_body_clip or (source.has_body_shape and names_a_humanoid(request))


def takes_body_videos(request: Request) -> bool:
    """Whether a video is searched for a whole body, and not for a hand."""
    if request.calibration is not None:
        return True
    return request.side is None and request.method != WRIST_METHOD and names_a_humanoid(request)


_ARM = JobKind(_is_wrist_track, ArmJob)
_VIDEO = JobKind(lambda source, request: source.is_video and takes_body_videos(request), VideoJob)
_BODY = JobKind(_is_body_clip, BodyJob)
_HAND = JobKind(lambda source, request: True, HandJob)
JOB_KINDS = (
    JobKind(lambda source, request: request.places, PlacedArmJob),
    _ARM,
    JobKind(_wants_wrists_only, wrist_job),
    _VIDEO,
    _BODY,
    _HAND,
)
"""An input goes to the first that accepts it."""


def second_choice(kind: JobKind, source: Source, request: Request) -> JobKind:
    """Return the kind to try when the request allows no job of the first. Raise if the file is the one at fault.

    A file that shows no kind is taken for a hand's, or if it is a narrow table, for a wrist's. The robot and the
    options are blamed only if that proves true.
    """
    if kind is _ARM and not request.tip:
        read_wrist_track(source.table)
    if kind is not _HAND or takes_glove_angles(request.method):
        return kind
    if source.is_video:
        return _VIDEO if names_a_humanoid(request) else kind
    try:
        source.check_hand_clip()
    except InputError:
        if names_a_humanoid(request):
            return _BODY
        raise
    return kind
