"""`kinecho retarget`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from kinecho.cli.options import Overwrite

_Rate = Annotated[float, Parameter(validator=validators.Number(gte=2, lte=2000))]


def retarget(
    *inputs: Path,
    robot: str | None = None,
    rig: str | None = None,
    out: Annotated[Path, Parameter(name=["--out", "-o"])],
    method: str | None = None,
    live: bool = False,
    fps: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lte=2000))] = None,
    input_fps: _Rate | None = None,
    tip: str | None = None,
    place: bool = False,
    table: float | None = None,
    touch: Annotated[tuple[str, ...], Parameter(show_default=False, allow_leading_hyphen=True)] = (),
    side: Literal["left", "right"] | None = None,
    map_file: Annotated[Path | None, Parameter(name="--map")] = None,
    save_map: Path | None = None,
    body_model: Path | None = None,
    terrain: Path | None = None,
    scale_terrain: bool = False,
    object_mesh: Annotated[Path | None, Parameter(name="--object")] = None,
    object_poses: Path | None = None,
    calibration: Path | None = None,
    layout: Annotated[str, Parameter(name="--format")] = "kinecho",
    track: Literal["filter", "save", "refine"] | None = None,
    policy: Path | None = None,
    workers: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=1024))] = None,
    scheduler: str | None = None,
    redo: bool = False,
    overwrite: Overwrite = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    overrides: Annotated[tuple[str, ...], Parameter(name="--set", show_default=False)] = (),
) -> int:
    """Turn body clips, hand clips or wrist tracks into a robot's motion, and print how well it went.

    With --rig, cut recordings of a person at work into cycles, and plan each into an episode for that rig.

    Parameters
    ----------
    inputs
        Body clips (BVH, FBX, C3D, AMC, AMASS .npz, GVHMR .pt, or joint positions in .npy or CSV),
        hand clips (.npz, .npy, CSV or JSON), wrist tracks (CSV), or folders of them.
        Also videos of a person or a hand, after `kinecho setup mediapipe`.
    robot
        A built-in robot, such as g1, allegro-right or nero, or any robot's URDF or MJCF file.
    rig
        A built-in rig or a rig file. The inputs may then also be episodes, made with another rig or with none.
    out
        The motion file. With several clips or a folder, a folder.
    method
        For bodies: planted (the default), frame or smooth.
        For hands: pinch (the default), vector, dexpilot, position, curl, gex or gripper. For arms: spare, dls, human.
        For any of them, wrist carries over the wrists alone. Other packages can add hand methods.
    live
        Go frame by frame, as teleoperation does, never reading ahead. With --rig, replay each episode whole.
    fps
        Resample the motion. By default there is one row an input frame, or the format's usual rate.
    input_fps
        The rate of a clip that has no times. By default 30, or 120 for AMC.
    tip
        The link whose poses a wrist track holds.
    place
        The wrist track is in a room's frame, with z up. Find where the arm should stand, and slow it where it must.
    table
        Pin placed work by the height of the table in the room, in metres. A lone arm stands on that table.
    touch
        Pin it by two points instead. Give this twice, as X,Y,Z=X,Y,Z: in the room, and then for the robot.
    side
        The person's hand, in place of what the clip says or its shape suggests. For human, which arm it is.
    map_file
        A map that corrects what was found, or a dex-retargeting YAML config.
    save_map
        Write what was found to this TOML file, to correct it and pass it to --map.
    body_model
        Your own SMPL-X, SMPL-H or SMPL model, as .npz, to give AMASS clips their true bone lengths.
    terrain
        For bodies: the steps, slopes and seats under the person, as a mesh or MJCF. By default they are inferred.
    scale_terrain
        Shrink that terrain as the person is shrunk to the robot. By default the robot meets it at its true size.
    object_mesh
        For bodies: the mesh of an object that the person handles. The robot's hands hold it at its true size.
    object_poses
        That object's poses in the clip's world, as a CSV of t, x, y, z, qw, qx, qy and qz.
    calibration
        The videos are views of one take, from the cameras in this Qualisys .qca.txt, or Pose2Sim or Anipose .toml.
    layout
        For bodies, also unitree (CSV), gmr (pickle), mjlab, beyondmimic or uh1.
    track
        For bodies: play each motion under physics, and reject those that the robot cannot do.
        With save, also write what the robot did, in the motion's place.
        With refine, search for the commands as `kinecho refine` does, and write the refined motion.
    policy
        The learned balance controller for --track, as in `kinecho track`.
    workers
        How many clips to solve at once. By default, one for each core.
    scheduler
        The address of a Dask scheduler, to solve the clips on its workers.
    redo
        Solve again the clips that an earlier run into this folder has done, also those that have changed since.
    as_json
        Print JSON alone: each clip's verdict, figures, and causes with their times.
    overrides
        KEY=VALUE. For hands: scale. For arms: stuck, lever_m, position_first, max_speed, max_accel and
        clearance_m.
        For human, also forward, up and weights. For a person's video: start_s, end_s, person and fov_deg.
    """
    from kinecho.balance.network import policy_files
    from kinecho.batch.jobs.request import Request
    from kinecho.batch.retargeting import RunOptions, retarget_files
    from kinecho.retarget.formats.formats import choose_format
    from kinecho.ui.terminal.retargeting import RetargetJson, RetargetPrinter

    weights, manifest = policy_files(policy) if policy and track else (policy, None)
    request = Request(
        robot=robot,
        method=method,
        live=live,
        fps=fps,
        input_fps=input_fps,
        side=side,
        tip=tip,
        place=place,
        table=table,
        touch=touch,
        map_file=map_file,
        overrides=overrides,
        body_model=body_model,
        terrain=terrain,
        scale_terrain=scale_terrain,
        object=object_mesh,
        object_poses=object_poses,
        calibration=calibration,
        format=choose_format(layout),
        physics=track,
        policy=weights,
        policy_manifest=manifest,
    )
    options = RunOptions(save_map=save_map, workers=workers, scheduler=scheduler, redo=redo, overwrite=overwrite)
    if rig is not None:
        from kinecho.batch.shifts.run import for_rig, retarget_to_rig
        from kinecho.ui.terminal.retargeting_rig import RigJson, RigPrinter

        loaded, rig_options = for_rig(rig, request, options)
        rig_printer = RigJson() if as_json else RigPrinter()
        result = retarget_to_rig(inputs, loaded, out, rig_options, rig_printer)
        rig_printer.summarise(result)
        return 2 if result.errors else 0
    printer = RetargetJson() if as_json else RetargetPrinter()
    summary = retarget_files(inputs, out, request, options, printer)
    printer.summarise(summary)
    return 2 if summary.verdicts["failed"] else 0
