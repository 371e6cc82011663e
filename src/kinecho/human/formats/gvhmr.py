"""GVHMR's `hmr4d_results.pt`: SMPL-X parameters from a video, in a world whose y is up."""

from pathlib import Path

import numpy as np

from kinecho.base.errors import InputError
from kinecho.human.body.capture import Capture, Reading
from kinecho.human.formats.amass import smpl_capture
from kinecho.human.formats.torch_files import mentions, read_tensors

_GROUP = "smpl_params_global"
_KEYS = ("global_orient", "body_pose", "transl", "betas")
_USUAL_HZ = 30.0
_CURE = "Give the hmr4d_results.pt that GVHMR wrote."


def is_gvhmr(path: Path) -> bool:
    """Tell the results from other `.pt` files, such as those that GVHMR leaves on its way to them."""
    return mentions(path, _GROUP)


def read_gvhmr(path: Path, reading: Reading) -> Capture:
    """Read the motion in the world. The file has another, as the camera sees it, which is of no use here."""
    arrays = read_tensors(path, _GROUP, _KEYS, _CURE)
    for key in _KEYS[:3]:
        if key not in arrays:
            raise InputError(path, f"its `{_GROUP}` has no `{key}`", _CURE)
    skeleton, known = smpl_capture(path, arrays | {"fps": np.array(reading.rate_hz(_USUAL_HZ))}, reading)
    return Capture(skeleton, known.model_copy(update={"up": known.up or "y"}))
