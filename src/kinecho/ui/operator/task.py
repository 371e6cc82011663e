"""The task as the page shows it: what to do, and what the physics says of it so far."""

from kinecho.control.interfaces import Robot
from kinecho.episodes.analysis.ending import is_about
from kinecho.sim.tasks.layout import TaskLayout


def task_status(said: str, scene_task: TaskLayout | None, robot: Robot) -> dict[str, object]:
    """Return the task's sentence, its stages and whether it is done. Call it on the loop's thread.

    `said` is what the operator says they are doing. If that is not the scene's task, the physics cannot judge it.
    """
    if scene_task is None or robot.kind == "real" or (said and not is_about(said, scene_task)):
        return {"text": said, "done": None, "stages": []}
    stages = [{"name": name.replace("_", " "), "reached": reached} for name, reached in robot.task_stages().items()]
    return {"text": said or scene_task.description, "done": robot.task_done(), "stages": stages}
