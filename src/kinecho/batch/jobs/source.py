"""One input file, and what can be told of its kind without retargeting it."""

from functools import cached_property
from pathlib import Path

from kinecho.base.errors import InputError
from kinecho.base.files import array_names
from kinecho.base.tables import TableFile
from kinecho.human.formats.body_formats import BODY_SUFFIXES, is_body_clip
from kinecho.human.formats.hand_clips import SUFFIXES, TABLE_SUFFIXES, VIDEO_SUFFIXES, read_hand_clip

CLIP_SUFFIXES = tuple(dict.fromkeys(BODY_SUFFIXES + SUFFIXES))
"""What a folder is searched for. Videos are not among them, since renders often lie beside clips."""


def may_be_clip(path: Path) -> bool:
    """Whether a file that a search came upon is worth a try. A network's weights share their suffix with a clip."""
    return path.suffix.lower() in SUFFIXES + VIDEO_SUFFIXES or is_body_clip(path)


class Source:
    """An input file. A table is parsed once, for whoever asks first: the choice of a job, or the job's reader."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._suffix = path.suffix.lower()
        if self._suffix not in CLIP_SUFFIXES + VIDEO_SUFFIXES:
            cure = f"Give one of: {', '.join(CLIP_SUFFIXES + VIDEO_SUFFIXES)}."
            raise InputError(path, "this is no kind of clip that kinecho reads", cure)
        self.table = TableFile(path)
        self.is_table = self._suffix in TABLE_SUFFIXES
        self.is_video = self._suffix in VIDEO_SUFFIXES

    @cached_property
    def is_body_clip(self) -> bool:
        """Whether it holds a whole body's motion, or is of a kind that can hold nothing else."""
        return not self.is_video and (self._suffix not in SUFFIXES or is_body_clip(self.path))

    def check_hand_clip(self) -> None:
        """Raise whatever keeps it from being read as a hand's keypoints."""
        read_hand_clip(self.path, side="right", table=self.table)

    @cached_property
    def is_damaged_archive(self) -> bool:
        """Whether it is an `.npz` whose keys cannot be read, so that nothing shows its kind."""
        return self._suffix == ".npz" and not array_names(self.path)

    @cached_property
    def has_body_shape(self) -> bool:
        """Whether it is an `.npz` with AMASS's `betas`, which the files that hold only a subject's shape have too."""
        keys = array_names(self.path) if self._suffix == ".npz" else set()
        return "betas" in keys and "keypoints" not in keys
