"""Writes the points of a C3D file to standard output."""

import resource
import sys
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

_MAX_MEMORY_BYTES = 8 * 2**30
_BLOCK_BYTES = 512
_SIGNATURE = b"\x50"


def read(path: Path, max_poses: int) -> dict[str, Any]:
    """Return the `labels`, the (frames, points, 3) `positions` with NaN where one is not seen, and their rate."""
    import ezc3d

    with path.open("rb") as raw:
        header = raw.read(18)
    if header[1:2] != _SIGNATURE:
        return {"fault": "this is not a C3D file"}
    first_block = min(int.from_bytes(header[16:18], end) for end in ("little", "big"))
    if path.stat().st_size <= _BLOCK_BYTES * max(first_block - 1, 1):  # ezc3d would read on for ever.
        return {"fault": "it ends before its first frame"}
    file = ezc3d.c3d(str(path))
    positions = file["data"]["points"][:3].T
    frames, count, _ = positions.shape
    if not 0 < frames * count <= max_poses:
        return {"fault": f"it has {frames:,} frames of {count:,} points, and from 1 to {max_poses:,} in all are read"}
    # ezc3d stops without a word where a file is cut short.
    stated = [int.from_bytes(header[8:10], end) - int.from_bytes(header[6:8], end) + 1 for end in ("little", "big")]
    is_intel = int.from_bytes(header[2:4], "little") == count
    if frames < stated[not is_intel]:
        return {"fault": f"it ends after {frames} of its {stated[not is_intel]} frames"}
    labels = list(file.c3d_swig.pointNames())[:count]
    rate_hz = file["header"]["points"]["frame_rate"]
    return {"labels": labels, "positions": positions[:, : len(labels)], "rate_hz": rate_hz}


if __name__ == "__main__":
    with suppress(ValueError):  # A lower limit is in force, or the system has none of this kind.
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    content = BytesIO()
    np.savez(content, **read(Path(sys.argv[1]), int(sys.argv[2])))
    sys.stdout.buffer.write(content.getvalue())
