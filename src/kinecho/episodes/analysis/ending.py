"""How a take ended, and whether the simulation denies the success that its label claims."""

import re
from dataclasses import dataclass

from kinecho.episodes.labels import Labels
from kinecho.episodes.reader import Episode
from kinecho.sim.tasks.layout import TaskLayout


@dataclass(frozen=True, slots=True, kw_only=True)
class Ending:
    """What is known of a take only once it has ended."""

    cut: bool
    """Whether the recording was interrupted."""
    outcome: str = "interrupted"
    task: str = ""
    """What the operator said they were doing."""
    task_done: bool | None = None
    """What the physics said of the scene's own task. None where nothing was simulated."""

    @staticmethod
    def of(episode: Episode, labels: Labels) -> "Ending":
        """Call once the episode has been read to its end."""
        cut = episode.outcome == "interrupted"
        return Ending(cut=cut, outcome=labels.outcome, task=labels.task, task_done=episode.task_done)

    def is_denied(self, scene_task: TaskLayout | None, *, played: bool) -> bool:
        """Return whether this claims a success at the scene's own task, which the physics saw was not done.

        A take that names no task is at the scene's, unless it was `played` from a recording, whose maker never saw
        this scene. Only a take whose task is about something else is one that the simulation knows nothing about.
        """
        if self.outcome != "success" or self.task_done is not False or scene_task is None:
            return False
        if not _words(self.task):
            return not played
        return is_about(self.task, scene_task)


def is_about(text: str, task: TaskLayout) -> bool:
    """Return whether a text is the task's own, or names one of its objects or the furniture that it describes.

    A layout does not list the things of an MJCF scene, so no text can be shown to be about something else there.
    """
    if task.mjcf or not task.objects:
        return True
    words = _words(text)
    described = _words(task.description)
    if words in (described, _words(task.name)):
        return True
    subjects = {word for name in task.object_names for word in _words(name)}
    subjects |= {word for box in task.furniture for word in _words(box.name) if word in described}
    return any(subject + plural in words for subject in subjects for plural in ("", "s", "es"))


def _words(text: str) -> list[str]:
    """Return a text's words. Case, punctuation, numbers and articles do not make another task."""
    return [word for word in re.findall(r"[^\W\d_]+", text.casefold()) if word not in ("a", "the")]
