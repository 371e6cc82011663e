"""Version 1 of an episode that was steered from the page, whose `source.json` says that it has no tremor."""

from pathlib import Path

import kinecho
from kinecho.control.input_file import INPUT_FILE, spec_from_json
from kinecho.episodes.reader import Episode

EPISODE = Path(__file__).parent / "v1/episode-steered.mcap"


def test_a_steered_episode_still_opens_and_replays():
    assert not spec_from_json(Episode(EPISODE).files[INPUT_FILE], EPISODE, "").tremor
    assert kinecho.replay(EPISODE).largest_difference < 1e-6
