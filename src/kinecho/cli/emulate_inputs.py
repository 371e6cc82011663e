"""`kinecho emulate` for the built-in inputs. Each runs until Ctrl-C, and those that take a clip play it to and fro."""

import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Protocol

from cyclopts import Parameter

from kinecho.base.errors import InputError
from kinecho.base.extras import needing
from kinecho.cli.options import Overrides, Port, Seed
from kinecho.spatial.axes import Axis

if TYPE_CHECKING:
    from kinecho.devices.inputs.playback.performance import Moment, Performance

Clip = Annotated[Path | None, Parameter(help="Motion capture or a hand clip. Without one, the hands sway.")]
Up = Annotated[Axis | None, Parameter(allow_leading_hyphen=True, help="The clip's up axis, if it states none.")]
Forward = Annotated[Axis | None, Parameter(allow_leading_hyphen=True, help="The clip's forward axis.")]


class _Sender(Protocol):
    address: str

    def send(self, moment: "Moment") -> None: ...

    def close(self) -> None: ...


def rokoko(
    *,
    act: Literal["calibrate", "sway", "takes"] = "calibrate",
    port: Port = 12276,
    rcsp_port: Port = 45451,
    solver_port: Port | None = None,
    gloves: Literal["both", "left", "right"] = "both",
    seed: Seed = 0,
    noise_mm: float = 0.2,
    loss: float = 0.0,
    dropout_s: float = 0.0,
    saturation: float = 0.0,
    warp: float = 0.0,
    flip: Literal["none", "left", "right", "both", "random"] = "none",
    tilt_deg: float = 30.0,
    distance_m: float = 0.7,
) -> int:
    """Serve Smartgloves II and a Coil Pro, worn by a virtual person, until Ctrl-C.

    Parameters
    ----------
    act
        What the wearer does. `calibrate` goes through each calibration that kinecho starts, and sways otherwise.
        `sway` presses no button. `takes` engages, and makes one take after another.
    port
        The motion port (RGMP). 0 takes any free one.
    rcsp_port
        The command port (RCSP).
    solver_port
        The hand solver's port. By default 12277, or any free one if the motion port is not the usual one.
    gloves
        Which gloves are switched on.
    seed
        Chooses the stream order, flag bits, clocks and the Coil's heading.
    noise_mm
        Noise on every position.
    loss
        The share of frames that are lost.
    dropout_s
        Go silent for this long, every five seconds.
    saturation
        The share of frames that are saturated.
    warp
        Stretch distances beyond 1.1 m by this share. Try 0.48, with --distance-m 1.
    flip
        Which gloves are half a turn round. With random, each picks again after every dropout.
    tilt_deg
        The Coil's tilt. 0 is level.
    distance_m
        From the hands to the Coil.
    """
    from kinecho.base.schema import validate
    from kinecho.devices.inputs.rokoko import rgmp, solved
    from kinecho.devices.inputs.rokoko.acts import perform
    from kinecho.devices.inputs.rokoko.emulator import Conditions, Emulator
    from kinecho.devices.inputs.rokoko.server import EmulatorServer
    from kinecho.devices.inputs.rokoko.wearer import Wearer
    from kinecho.human.samples import SIDES

    given = {"noise_mm": noise_mm, "loss": loss, "dropout_s": dropout_s, "saturation": saturation, "warp": warp}
    given |= {"tilt_deg": tilt_deg, "distance_m": distance_m}
    conditions = validate(Conditions, {**given, "flip": flip}, "the options", "See --help.")
    wearer = Wearer(seed)
    sides = [side for side in SIDES if gloves in (side, "both")]
    wearer.act = perform(act, wearer, sides)
    if solver_port is None:
        solver_port = solved.PORT if port == rgmp.PORT else 0
    with closing(EmulatorServer(Emulator(wearer, conditions, seed, sides), port, rcsp_port, solver_port)) as server:
        print(f"Serving gloves at {server.address}")
        print(
            f"For the hand solver's fingers, use {replace(server.address, solver_port=server.solver_port)}", flush=True
        )
        with suppress(KeyboardInterrupt):
            while server.running:
                time.sleep(0.2)
            return 1
    return 0


def webxr(url: str, clip: Clip = None, /, *, up: Up = None, forward: Forward = None) -> int:
    """Be a headset with bare hands, at the address that `kinecho run --input webxr://` printed. It presses nothing."""
    from kinecho.devices.inputs.webxr.emulator import Headset

    return _perform(_load(clip, up, forward), Headset(url), "a headset")


def natnet(
    clip: Clip = None,
    /,
    *,
    up: Up = None,
    forward: Forward = None,
    port: Port = 1510,
    bodies: bool = False,
    local: bool = False,
    protocol: Literal["3.0", "3.1", "4.0", "4.1", "4.2", "4.5"] = "4.5",
    multicast: bool = False,
    data_port: Port = 1511,
) -> int:
    """Serve OptiTrack's Motive on loopback, with one skeleton among a lab's other equipment.

    Parameters
    ----------
    bodies
        Stream three rigid bodies instead.
    local
        Give each bone in its parent's frame.
    protocol
        NatNet's version. Motive 3.5 speaks 4.5.
    multicast
        Send frames to Motive's usual group, and not to each client.
    data_port
        The group's port.
    """
    from kinecho.devices.inputs.natnet.codec import GROUP
    from kinecho.devices.inputs.natnet.emulator import Motive, Server

    if multicast and not data_port:
        raise InputError("--data-port 0", "a multicast group needs a port", "Give one, such as 1511.")
    performance = _load(clip, up, forward)
    motive = Motive(
        performance.moment(0),
        skeleton=not bodies,
        local=local,
        version=[int(part) for part in protocol.split(".")],
        multicast=(GROUP, data_port) if multicast else None,
    )
    return _perform(performance, Server(motive, port), "Motive")


def studio(
    clip: Clip = None,
    /,
    *,
    up: Up = None,
    forward: Forward = None,
    port: Port = 14043,
    plain: bool = False,
    suit_only: bool = False,
) -> int:
    """Send Rokoko Studio's stream to a port of loopback.

    Parameters
    ----------
    plain
        Send JSON without LZ4.
    suit_only
        Leave out the fingers.
    """
    with needing("mocap", "kinecho emulate studio"):
        from kinecho.devices.inputs.studio.emulator import Sender

    return _perform(_load(clip, up, forward), Sender(port, gloves=not suit_only, packed=not plain), "Studio's stream")


def webcam(
    clip: Clip = None,
    /,
    *,
    up: Up = None,
    forward: Forward = None,
    port: Port = 12290,
    body: bool = False,
    cameras: int = 1,
    depth: bool = False,
    noise_mm: float = 1.0,
    swaps: float = 0.0,
    loss: float = 0.0,
    seed: Seed = 0,
) -> int:
    """Serve what MediaPipe would find in cameras around a person. It needs no MediaPipe.

    Parameters
    ----------
    body
        Serve the operator's body, as for g1-upper, and not their hands.
    depth
        The cameras also measure depth.
    swaps
        The share of hands that are taken for the other side, or of pictures that show another person.
    loss
        The share that are missed.
    """
    from kinecho.base.schema import validate
    from kinecho.devices.inputs.webcam.emulator import Cameras, Flaws, PoseCamera, Server

    given = {"cameras": cameras, "depth": depth, "noise_mm": noise_mm, "swaps": swaps, "loss": loss}
    flaws = validate(Flaws, given, "the options", "See --help.")
    seeing = PoseCamera(flaws, seed) if body else Cameras(flaws, seed)
    return _perform(_load(clip, up, forward), Server(seeing, port), "cameras")


def servos(
    address: str,
    motion: Path | None = None,
    /,
    *,
    rig: str = "nero-revo2",
    calibration: Path = Path("servos.json"),
    link: Path | None = None,
    fault: Literal["silent", "garbled", "voltage", "overheating", "overload", "encoder"] | None = None,
    after_s: float = 0.0,
    for_s: float | None = None,
    seed: Seed = 0,
    overrides: Overrides = (),
) -> int:
    """Serve a leader arm or an exoskeleton on a pseudo-terminal, with its servos put on at random.

    Parameters
    ----------
    address
        As for --input, without the port: dynamixel://?gripper=8, or feetech://?model=ex12
    motion
        Its joints, from `kinecho retarget`. Without one, they sway.
    rig
        Whose arm it leads.
    calibration
        Where to write how its servos are put on, so that it needs no calibrating. A file that is there is used.
    link
        A fixed name for the pseudo-terminal.
    seed
        Chooses how the servos are put on.
    """
    from urllib.parse import quote

    from kinecho.cli.emulate_robots import Common, serve_one
    from kinecho.devices.inputs.address import scheme_of
    from kinecho.devices.inputs.servos.calibration import ServoCalibration
    from kinecho.devices.inputs.servos.emulator import ServoEmulator, mounting, moved_by
    from kinecho.devices.inputs.servos.input import ServoInput
    from kinecho.rig.devices import build_input
    from kinecho.rig.rig import Rig

    device = build_input(address, Rig.load(rig, overrides)) if "://" in address else None
    if not isinstance(device, ServoInput):
        raise InputError(address, "these are no servos", "Write dynamixel:// or feetech://, and any options.")
    linkage = device.linkage
    conditions = Common().conditions(fault, after_s, for_s)
    hand = moved_by(motion, linkage)
    if not calibration.exists():
        mounting(linkage.ids, gripper=len(linkage.ids) > len(linkage.joints), seed=seed).save(calibration)
    mounted = ServoCalibration.load(calibration, linkage)
    emulator = ServoEmulator(scheme_of(address), mounted, hand, conditions, link)
    options = filter(None, (address.partition("?")[2], f"calibration={quote(str(calibration.absolute()))}"))
    emulator.address += f"?{'&'.join(options)}"
    return serve_one(f"a {linkage.side} {linkage.spec.name}", emulator, Common())


def spacemouse(*, model: Literal["navigator", "wireless"] = "wireless", port: Port = 12280) -> int:
    """Serve a SpaceMouse's HID reports, as a hand sways its cap and works its buttons.

    Parameters
    ----------
    model
        A SpaceNavigator has two reports for its cap, and a SpaceMouse Wireless has one.
    """
    from kinecho.devices.inputs.spacemouse.emulator import PERIOD_S, Server, SpaceMouse, swaying
    from kinecho.teleop.signals import quit_on_signals

    device = SpaceMouse(model)
    quitting = threading.Event()
    with closing(Server(port)) as server, quit_on_signals(lambda _: quitting.set()):
        print(f"Serving a SpaceMouse at {server.address}", flush=True)
        began_s = time.monotonic()
        while not quitting.wait(PERIOD_S):
            server.send(device.reports(swaying(time.monotonic() - began_s)))
    return 0


COMMANDS = (rokoko, webxr, webcam, natnet, studio, servos, spacemouse)


def _load(clip: Path | None, up: Up, forward: Forward) -> "Performance":
    from kinecho.devices.inputs.playback.performance import Performance

    return Performance.load(clip, up, forward)


def _perform(performance: "Performance", sender: _Sender, what: str) -> int:
    from kinecho.base.console import plain
    from kinecho.teleop.signals import quit_on_signals

    quitting = threading.Event()
    with closing(sender), quit_on_signals(lambda _: quitting.set()):
        print(plain(f"Serving {what} at {sender.address}"), flush=True)
        for moment in performance.in_real_time():
            if quitting.is_set():
                break
            sender.send(moment)
    return 0
