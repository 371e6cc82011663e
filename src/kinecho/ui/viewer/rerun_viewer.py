"""An episode in Rerun: what its own MCAP loader reads, with solid shapes, the joints' plots and the modes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from kinecho.base.errors import InputError
from kinecho.base.extras import needing
from kinecho.episodes import schema
from kinecho.episodes.shapes import WORLD, Shape, rig_shapes
from kinecho.episodes.writer import DOT_TOPICS, SCENE_TOPIC
from kinecho.rig.recorded import EpisodeData, read_episode
from kinecho.rig.scenery import describe_scenery
from kinecho.ui.viewer.scenes.episode import mode_lines
from kinecho.ui.viewer.scenes.operator import Operator, bones_of
from kinecho.ui.viewer.scenes.sticks import SKIN

_TIMELINE = "message_log_time"


def open_in_rerun(path: Path) -> None:
    """Show an episode in Rerun, and return when its window is closed."""
    with tempfile.TemporaryDirectory() as folder:
        rrd = Path(folder) / "episode.rrd"
        write_rrd(path, rrd)
        flags = ["--new", "--bind", "127.0.0.1", "--hide-welcome-screen"]
        code = subprocess.call([sys.executable, "-m", "rerun_cli", str(rrd), *flags])
    if code not in (0, 130):
        raise InputError("--rerun", f"Rerun ended with code {code}", "It needs a screen. Without one, leave this out.")


def write_rrd(path: Path, rrd: Path) -> None:
    """Write an episode as a Rerun recording."""
    os.environ["CI"] = "1"  # Rerun's only switch for its analytics that leaves the user's own settings alone.
    with needing("rerun", "--rerun"):
        import rerun as rr
        import rerun.blueprint
        import rerun.chunk
    episode = read_episode(path)
    rig = episode.setup.rig
    with rr.RecordingStream("kinecho") as out:
        out.save(rrd, default_blueprint=_layout(rr, list(episode.pictures), list(rig.robot_joints)))
        out.send_recording_name(path.stem.encode(errors="replace").decode())
        _send_ticks(rr, out, episode, {robot: rig.assembly.spans[robot] for robot in rig.robot_joints})
        if not rig.config.robots:
            _send_hands(rr, out, episode)
        replaced = [f"^{topic}" for topic in (DOT_TOPICS, SCENE_TOPIC, schema.TICK_TOPIC)]
        out.send_chunks(rr.chunk.McapReader(path, exclude_topic_regex=replaced, recover=True).stream())
        for frame, shapes in rig_shapes(rig.assembly, describe_scenery(rig)).items():
            for index, shape in enumerate(shapes):
                entity = ["shapes", *frame.split("/"), str(index)]
                out.log(entity, _solid(rr, shape), rr.CoordinateFrame(frame), static=True)
        out.log("/", rr.ViewCoordinates.RIGHT_HAND_Z_UP, rr.CoordinateFrame(WORLD), static=True)


def _layout(rr: Any, cameras: list[str], robots: list[str]) -> Any:
    bp = rr.blueprint
    side = [bp.Spatial2DView(name=name, origin=schema.CAMERA_TOPICS + name) for name in cameras]
    plots = [bp.TimeSeriesView(name=robot, origin=f"/joints/{robot}") for robot in robots]
    top = bp.Horizontal(bp.Spatial3DView(name="Rig"), *([bp.Vertical(*side)] if side else []))
    modes = bp.TextDocumentView(name="Modes", origin="/modes")
    bottom = bp.Horizontal(bp.Tabs(*plots), modes, column_shares=[3, 1]) if plots else modes
    return bp.Blueprint(
        bp.Vertical(top, bottom, row_shares=[2, 1]), bp.TimePanel(timeline=_TIMELINE), collapse_panels=True
    )


def _dates(episode: EpisodeData) -> Any:
    """Return each tick's time on the timeline of Rerun's own loader."""
    first_ns = episode.tick(0).now_ns + episode.file.unix_offset_ns
    return (first_ns + np.round(1e9 * episode.t).astype(np.int64)).astype("datetime64[ns]")


def _send_ticks(rr: Any, out: Any, episode: EpisodeData, spans: dict[str, slice]) -> None:
    times = [rr.TimeColumn(_TIMELINE, timestamp=_dates(episode))]
    modes = ["\n".join(mode_lines(episode.tick(row))) for row in range(len(episode))]
    out.send_columns("/modes", times, rr.TextDocument.columns(text=modes))
    for kind, q in (("sent", episode.sent), ("measured", episode.measured)):
        for robot, span in spans.items():
            out.send_columns(f"/joints/{robot}/{kind}", times, rr.Scalars.columns(scalars=q[:, span]))
            labels = [f"{name.partition('/')[2]} {kind}" for name in episode.joint_names[span]]
            out.log(f"/joints/{robot}/{kind}", rr.SeriesLines(names=labels), static=True)


def _send_hands(rr: Any, out: Any, episode: EpisodeData) -> None:
    operator = Operator(episode.setup)
    for side in operator.sides:
        out.log(f"/hands/{side}", rr.CoordinateFrame(WORLD), static=True)
    for row, date in enumerate(_dates(episode)):
        out.set_time(_TIMELINE, timestamp=date)
        for side, points in operator.hands(episode.hands, first_tick=row, last_tick=row).items():
            out.log(f"/hands/{side}", rr.LineStrips3D(points[bones_of(points)], radii=0.005, colors=SKIN))


def _solid(rr: Any, shape: Shape) -> Any:
    if shape.kind == "mesh":
        return rr.Mesh3D(vertex_positions=shape.vertices, triangle_indices=shape.faces, albedo_factor=shape.rgba)
    w, x, y, z = shape.xyz_wxyz[3:]
    looks = {
        "centers": [shape.xyz_wxyz[:3]],
        "quaternions": [(x, y, z, w)],
        "colors": [shape.rgba],
        "fill_mode": "solid",
    }
    if shape.kind == "cylinder":
        width, _, length = shape.size
        return rr.Cylinders3D(lengths=[length], radii=[0.5 * width], **looks)
    solid = rr.Boxes3D if shape.kind == "box" else rr.Ellipsoids3D
    return solid(half_sizes=[0.5 * np.array(shape.size)], **looks)
