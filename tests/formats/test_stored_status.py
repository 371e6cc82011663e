import json
from pathlib import Path

import pytest

from support.emulated import emulating


def test_an_emulators_status_still_has_what_version_1_had(tmp_path):
    stored = json.loads((Path(__file__).parent / "v1" / "emulator-status.json").read_text())
    with emulating(tmp_path, "nero") as (_, _, status):
        assert {key: status()[key] for key in stored} == {key: pytest.approx(value) for key, value in stored.items()}
