"""The page that shows a rig moving, with its targets and modes. It only watches: nothing on it moves the robot."""

import threading
from dataclasses import dataclass
from html import escape

import numpy as np

from kinecho.app.stage import Puppet, address, close_server, open_server
from kinecho.base.arrays import Array
from kinecho.control.modes import Mode
from kinecho.control.records import LimbRecord, TickRecord
from kinecho.human.samples import TRACKED
from kinecho.rig.rig import Rig
from kinecho.runtime.loop import Loop
from kinecho.sim.world import World

FRAME_S = 1 / 25
_COLOURS = {Mode.FOLLOWING: "#15803d", Mode.PAUSED: "#475569", Mode.HOLDING: "#b45309", Mode.STOPPED: "#b91c1c"}


@dataclass(frozen=True, slots=True)
class _Scene:
    qpos: Array
    limbs: list[LimbRecord]
    message: str
    take: int | None


class Page:
    """The loop leaves its newest state here, and a thread of the page's own draws it."""

    def __init__(self, rig: Rig, world: World, port: int, title: str) -> None:
        self._server = server = open_server(port)
        self.address, self._world, self._title = address(server), world, title
        server.scene.add_grid("/floor", width=4.0, height=4.0, cell_size=0.25, section_size=1.0)
        driven = [rig.assembly.joint_names[joint] for joints in rig.joints.values() for joint in joints]
        moving = world.data.xanchor[[world.model.joint(name).id for name in driven]]
        centre, size_m = (
            (moving.min(axis=0) + moving.max(axis=0)) / 2,
            max(float(np.linalg.norm(np.ptp(moving, axis=0))) + 0.1, 1.2 if "head" in rig.tips else 0.0),
        )
        server.initial_camera.look_at = centre - (0.0, 0.0, 0.1 * size_m)
        server.initial_camera.position = centre + size_m * np.array([0.62, -0.2, 0.13])
        self._puppet = Puppet(server, world.model)
        self._targets = {
            side: server.scene.add_frame(f"/{side}_target", axes_length=0.1, axes_radius=0.003, visible=False)
            for side in TRACKED
        }
        self._panel = server.gui.add_html("")
        self._scene = _Scene(world.data.qpos.copy(), [], "", None)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="page", daemon=True)
        self._thread.start()

    def say(self, message: str) -> None:
        """Show a message until the loop starts."""
        self._scene = _Scene(self._scene.qpos, [], message, None)

    def watch(self, loop: Loop) -> None:
        def note(record: TickRecord) -> None:
            take = loop.takes.count if loop.takes.running else None
            self._scene = _Scene(self._world.data.qpos.copy(), record.limbs, loop.source.status, take)

        loop.watchers.append(note)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        close_server(self._server)

    def _run(self) -> None:
        while not self._closing.wait(FRAME_S):
            if not self._server.get_clients():
                continue
            scene = self._scene
            with self._server.atomic():
                self._puppet.show(scene.qpos)
                for limb in scene.limbs:
                    marker = self._targets[limb.side]
                    marker.visible = limb.target is not None
                    if limb.target is not None:
                        marker.position, marker.wxyz = limb.target
                self._panel.content = self._html(scene)

    def _html(self, scene: _Scene) -> str:
        rows = [f'<div style="font-weight:600">{escape(self._title)}</div>']
        if scene.message:
            rows.append(f'<div style="font-size:1.15em">{escape(scene.message)}</div>')
        for limb in scene.limbs:
            detail = " ".join(limb.explain(reason) for reason in (limb.cause, *limb.notes) if reason)
            rows.append(
                f'<div style="background:{_COLOURS[limb.mode]};color:white;border-radius:6px;padding:8px 12px">'
                f'<div style="font-size:1.3em;font-weight:700">{limb.side.title()}: {limb.mode}</div>'
                f"{escape(detail)}</div>"
            )
        if scene.limbs:
            running = f'<b style="color:{_COLOURS[Mode.STOPPED]}">&#9679; Take {scene.take}</b>'
            rows.append(f"<div>{running if scene.take else 'No take is running.'}</div>")
        return f'<div style="display:grid;gap:8px;padding:4px 12px 10px;overflow-wrap:anywhere">{"".join(rows)}</div>'
