"""What an export wrote and what it left out, as values and in words."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from kinecho.datasets.folder import MANIFEST
from kinecho.datasets.formats import FORMATS
from kinecho.episodes.selection import LeftOut

_MAX_LISTED_GAPS = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class WrittenEpisode:
    """One episode of a dataset. A take with gaps gives several."""

    take: Path
    length: int
    """In rows."""
    from_s: float
    """The time of its first row, from the take's first tick."""
    until_s: float


@dataclass(frozen=True, slots=True)
class ExportResult:
    """What `kinecho.export` did. Printing it gives what the command prints."""

    path: Path
    manifest: dict[str, Any] = field(repr=False)
    """The content of the dataset's `meta/kinecho.json`."""

    @property
    def fps(self) -> int:
        """Rows a second."""
        return int(self.manifest["fps"])

    @property
    def takes(self) -> list[Path]:
        """The files that went in."""
        return [Path(take["file"]) for take in self.manifest["takes"]]

    @property
    def episodes(self) -> list[WrittenEpisode]:
        """The dataset's episodes, in its own order."""
        takes = self.takes
        return [
            WrittenEpisode(take=takes[row["take"]], length=row["length"], from_s=row["from_s"], until_s=row["until_s"])
            for row in self.manifest["episodes"]
        ]

    @property
    def frames(self) -> int:
        """The rows of all episodes together, without any padding."""
        return sum(episode["length"] for episode in self.manifest["episodes"])

    @property
    def left_out(self) -> list[LeftOut]:
        """Every file that did not go in, with the cause and the cure."""
        return [LeftOut(Path(row["file"]), row["cause"], row["cure"]) for row in self.manifest["left_out"]]

    def lines(self) -> Iterator[str]:
        """Yield all that a user should know of the export, a sentence or two at a time."""
        manifest = self.manifest
        for take in self.left_out:
            yield f"Left out {take.path}: {take.cause}. {take.cure}"
        yield from _cuts(manifest)
        if manifest["options"]["compensate"] and (manifest["joint_names"] or manifest["cameras"]):
            yield from _compensation(manifest)
        yield from _provenance(manifest["takes"])
        yield from _columns(manifest)
        padded_for = FORMATS[manifest["format"]].padded_for
        lengths = {episode["length"] for episode in manifest["episodes"]}
        if padded_for and len(lengths) > 1 and not manifest["options"]["pad"]:
            yield f"The episodes differ in length. For {padded_for}, which needs them equal, add --pad."
        outcomes = Counter(take["outcome"] for take in manifest["takes"])
        by_outcome = ", ".join(f"{count} {name}" for name, count in outcomes.most_common())
        files = _count(outcomes.total() + len(manifest["left_out"]), "take")
        yield (
            f"Wrote {_count(len(manifest['episodes']), 'episode')} to {self.path}: {self.frames} frames at "
            f"{self.fps} fps, from {outcomes.total()} of {files} ({by_outcome})."
        )

    def __str__(self) -> str:
        return "\n".join(self.lines())


def _cuts(manifest: dict[str, Any]) -> Iterator[str]:
    """Say where takes were cut, bridged or trimmed."""
    takes = manifest["takes"]
    pieces = Counter(episode["take"] for episode in manifest["episodes"])
    for number, take in enumerate(takes):
        if "cycles" in take:
            lost = ", ".join(f"{s:.1f} s {cause.replace('_', ' ')}" for cause, s in take["left_out_s"].items())
            yield f"Cut {take['file']} into {_count(take['cycles'], 'cycle')}. Left out: {lost or 'nothing'}."
        gaps = [f"in {gap['stream']} from {gap['at_s']:.2f} to {gap['until_s']:.2f} s" for gap in take["gaps"]]
        if gaps:
            listed = ", ".join(gaps[:_MAX_LISTED_GAPS]) + (", ..." if len(gaps) > _MAX_LISTED_GAPS else "")
            left = _count(pieces[number], "episode")
            yield f"Cut {take['file']} at {_count(len(gaps), 'gap')} ({listed}), which left {left}."
        if take["split_at_s"]:
            times = ", ".join(f"{at_s:.2f}" for at_s in take["split_at_s"])
            minutes = (FORMATS[manifest["format"]].max_episode_s or 0.0) / 60
            limit = f"an episode of the format {manifest['format']} may last at most {minutes:g} minutes"
            yield f"Split {take['file']} at {times} s, since {limit}."
    bridged = [take for take in takes if take["bridged"]]
    if bridged:
        worst = max(bridged, key=lambda take: take["longest_bridged_s"])
        yield (
            f"Bridged {_count(sum(take['bridged'] for take in bridged), 'short gap')} in ticks or frames, the longest "
            f"of {1e3 * worst['longest_bridged_s']:.0f} ms in {worst['file']}. --max-gap sets the limit."
        )
    if manifest["options"]["trim_idle"]:
        yield f"Trimmed {sum(take['trimmed_s'] for take in takes):.1f} s of idling."


def _compensation(manifest: dict[str, Any]) -> Iterator[str]:
    takes = manifest["takes"]
    for number, timing in enumerate(manifest["timings"]):
        files = [take["file"] for take in takes if take["timing"] == number]
        if files:
            which = f" in {_count(len(files), 'take')} set up like {files[0]}" if len(files) < len(takes) else ""
            yield f"Delays taken out{which}: {_delays(timing)}."


def _provenance(takes: list[dict[str, Any]]) -> Iterator[str]:
    """Say which takes are not what a user would assume."""
    scripted = sum(take["scripted"] for take in takes)
    if scripted:
        share = "every take" if scripted == len(takes) else f"{scripted} of {len(takes)} takes"
        yield f"Not made by a person, but scripted: {share}, marked in {MANIFEST}."
    real = sum(take["robot"] == "real" for take in takes)
    if 0 < real < len(takes):
        yield f"On a real robot: {real} of {len(takes)} takes, marked in {MANIFEST}. The others are simulated."
    for key, words in (("retargeted_from", "Retargeted from other takes"), ("policy", "Driven at times by a policy")):
        marked = sum(bool(take[key]) for take in takes)
        if marked:
            yield f"{words}: {_count(marked, 'take')}, marked in {MANIFEST}."
    without_task = sum(not take["task"] for take in takes)
    if without_task:
        yield f"No task is named in {_count(without_task, 'take')}. Name it with --task TEXT."


def _columns(manifest: dict[str, Any]) -> Iterator[str]:
    """Say what the numbers are, where they are not just the rig's joints in radians and metres."""
    naming = manifest["naming"]
    if naming["names"] == "lerobot":
        yield (
            f"The joints have the names and units of LeRobot's {naming['robot_type']}: {naming['units']}. "
            "For radians and metres, add --names kinecho."
        )
        if manifest["options"]["compensate"]:
            yield "LeRobot itself records and runs with the delays left in. To match that, add --no-compensate."
    if manifest["tips"]:
        links = ", ".join(manifest["tips"].values())
        yield f"Added the pose of {links} in the rig's world, as metres and the first two rows of the rotation matrix."
    if manifest["options"].get("person"):
        alone = "" if manifest["joint_names"] else " The state is their wrists and fingertips, and the action the next."
        yield f"The person's wrists and keypoints are in `observation.person.*`.{alone}"
        unseen = sum(not take["has_person"] for take in manifest["takes"])
        if unseen:
            yield f"No person was tracked in {_count(unseen, 'take')}, as `observation.person.tracked` shows."
    action = manifest["options"]["action"]
    if action != "joints":
        meaning = manifest["columns"]["action"]["meaning"]
        yield f"The absolute joints are in `action.joints`, and `action` holds this: {meaning}"
    if action.startswith("relative"):
        yield "It is relative already, so do not train on it with --policy.use_relative_actions=true."
    elif manifest["options"]["relative"]:
        yield (
            "Added actions relative to their row's state, in columns of their own. The column `action` is absolute: "
            "give that one to a trainer that makes actions relative itself."
        )


def _delays(timing: dict[str, Any]) -> str:
    """List each robot's and camera's delay. A robot's is the median of its joints'."""
    cameras = {f"camera {name}": delay_s for name, delay_s in timing["cameras_s"].items()}
    known = defaultdict[str, list[float]](list)
    for name, delay_s in (timing["joints_s"] | cameras).items():
        known[name.partition("/")[0]] += [] if delay_s is None else [delay_s]
    text = ", ".join(f"{name} {1e3 * median(delays):.0f} ms" for name, delays in known.items() if delays) or "none"
    unknown = [name for name, delays in known.items() if not delays]
    if unknown:
        text += f". Too little moved to measure {', '.join(unknown)}: give any delay with --delay NAME=SECONDS"
    return text


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}" if number == 1 else f"{number} {thing}s"
