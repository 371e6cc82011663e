"""Version 1 of a motion's review, of a take's summary, and of its folders of meshes."""

from pathlib import Path

import kinecho
from kinecho.episodes import schema
from kinecho.episodes.analysis.summary import Summary
from kinecho.episodes.mesh_folders import recorded_mesh_folders
from kinecho.episodes.reader import Episode
from kinecho.retarget.review import carried_review

V1 = Path(__file__).parent / "v1"


def test_a_version_1_review_still_belongs_to_its_motion():
    review = carried_review(kinecho.Motion.load(V1 / "reviewed-motion.npz"))
    assert [str(cause) for cause in review.causes] == [
        "40% of its rows had no pose (worst at 0.00 s)",
        "the tip is off target 100% of the time (worst at 0.36 s)",
    ]
    assert "Position error" in [curve.name for curve in review.curves]


def test_a_version_1_summary_and_folders_of_meshes_open_whole():
    episode = Episode(V1 / "episode-summary.mcap")
    summary = Summary.model_validate_json(episode.read_end()[schema.SUMMARY_RECORD]["json"])
    assert (episode.outcome, summary.duration_s, summary.findings[0].cause) == ("failure", 0.1, "idling")
    assert summary.curves[1].peak == (0.08, 0.05) and recorded_mesh_folders(episode) == {"arm": Path("/robots/so101")}
