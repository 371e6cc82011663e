"""What `kinecho retarget` prints."""

import sys
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from kinecho.app.terminal import plain
from kinecho.base.arrays import announcing_compilation
from kinecho.base.errors import InputError
from kinecho.human.samples import FINGERS
from kinecho.robots.hands import Hand
from kinecho.runtime.retargeting import Job, Result

_FIGURES = {
    "follow": "follow {:.3f}",
    "jerk_mrad": "jerk {:.0f} mrad",
    "false_pinch_pct": "false pinches {:.1f}%",
    "crossed_pct": "crossed fingers {:.1f}%",
}


def retarget_all(job: Job, targets: dict[Path, Path], save_map: Path | None) -> int:
    """A bad clip is reported, and the others are still done."""
    shown, failures, console = None, 0, Console(stderr=True)
    with announcing_compilation(lambda text: print(text, flush=True)):
        job.retargeter(job.side)
        for source, target in targets.items():
            try:
                with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
                    task = bar.add_task("Solving", total=1.0)
                    result = job.run(source, target, lambda share, task=task: bar.update(task, completed=share))  # type: ignore[misc]
            except InputError as error:
                print(f"kinecho: {plain(error)}", file=sys.stderr)
                failures += 1
                continue
            lines = [] if result.hand.layout == shown else _hand_lines(result.hand)
            if lines and save_map is not None:
                result.hand.layout.save(save_map)
                lines.append(f"Saved this to {save_map}. Correct it there, and pass it with --map.")
            elif lines and result.hand.doubts:
                lines.append("To correct it, write it out with --save-map FILE, and pass that with --map.")
            shown = result.hand.layout
            print("\n".join(map(plain, [*lines, *_result_lines(result, source, target)])), flush=True)
    return 2 if failures else 0


def _hand_lines(hand: Hand) -> list[str]:
    layout, model = hand.layout, hand.model
    kind = "gripper" if hand.is_gripper else f"{hand.side} hand with {len(hand.fingers)} fingers"
    lines = [f"{model.description.place} is a {kind}: {len(hand.joints)} driven joints, {len(model.mimics)} mimic."]
    lines.append(f"  {'palm':7}{layout.palm}, facing {layout.palm_normal}, fingers along {layout.finger_direction}")
    names = ("jaw", "jaw") if hand.is_gripper else FINGERS
    lines += [f"  {name:7}{tip}" for name, tip in zip(names, layout.tips or (), strict=False)]
    if still := [name for name in model.joints if name not in hand.joints]:
        lines.append(f"  {'still':7}{', '.join(still)}")
    return lines + [f"Unsure: {doubt}" for doubt in hand.doubts]


def _result_lines(result: Result, source: Path, target: Path) -> list[str]:
    motion, figures = result.motion, result.figures
    lines = [f"{source} -> {target}: {len(motion.t)} frames, {motion.t[-1]:.1f} s, by the {result.method} method."]
    if gaps := [f"{name} {figures[key]:.1f}" for name in FINGERS if (key := f"{name}_pinch_mm") in figures]:
        lines.append(f"  pinch gap in mm: {', '.join(gaps)}")
    if others := [form.format(figures[key]) for key, form in _FIGURES.items() if key in figures]:
        lines.append(f"  {', '.join(others)}")
    return lines + [f"  {note}" for note in result.notes]
