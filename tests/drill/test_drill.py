"""The drill passes on every built-in rig, and can fail."""

import json
import math
from pathlib import Path

import pytest

import kinecho
from kinecho.drill.figures import at_least, at_most
from kinecho.drill.scenarios import SCENARIOS
from support.marks import exhaustive_for

BUILT_IN = sorted(path.stem for path in (Path(kinecho.__file__).parent / "rig/builtin").glob("*.toml"))


def drilled(cli, rig, *options):
    code, text = cli("drill", rig, "--json", *options)
    return code, json.JSONDecoder().raw_decode(text)[0]


@pytest.mark.slow
@pytest.mark.parametrize("rig", exhaustive_for({"nero-revo2-neck", "panda"}, BUILT_IN))
def test_every_built_in_rig_passes(cli, rig):
    code, result = drilled(cli, rig)
    failed = [figure for row in result["scenarios"] for figure in row["figures"] if not figure["passed"]]
    assert (code, failed, result["warnings"], len(result["scenarios"])) == (0, [], [], 14)
    not_applicable = {"no-robot": list(range(1, 15)), "g1-body": [14]}.get(rig, [])
    assert [row["number"] for row in result["scenarios"] if not row["figures"]] == not_applicable
    own_drivers = {"nero-revo2": "4 of 4", "nero-revo2-neck": "4 of 5", "g1-upper": "1 of 1"}
    if rig in own_drivers:
        assert own_drivers[rig] in result["scenarios"][-1]["figures"][0]["name"]


@pytest.mark.slow
@pytest.mark.parametrize("number", range(1, 15), ids=[scenario.name for scenario in SCENARIOS])
def test_each_scenario_fails_without_its_protection(cli, number):
    code, result = drilled(cli, "nero-revo2", "--only", number, "--unprotected")
    assert code == 1 and [(row["number"], row["passed"]) for row in result["scenarios"]] == [(number, False)]


@pytest.mark.slow
def test_engaging_is_judged_on_the_arm_that_each_hand_drives(cli):
    options = "--set", "mapping.mirror=true", "--set", "right.fingers.method=wrist"
    assert drilled(cli, "nero-revo2", "--only", 6, *options)[0] == 0


@pytest.mark.slow
def test_it_holds_a_rig_to_its_own_thresholds_and_warns_of_lax_ones(cli):
    code, text = cli("drill", "nero-revo2", "--only", 1, "--set", "safety.max_age_s=0.3")
    assert code == 0 and "at most 320 ms" in text and "safety.max_age_s is 0.3, which is laxer" in text


@pytest.mark.slow
def test_a_rig_that_turns_collisions_off_fails_and_is_told_what_touched(cli):
    code, text = cli("drill", "nero-revo2", "--only", 8, "--set", "collisions.enabled=false")
    assert code == 1 and "FAIL Least clearance under physics, " in text and "0 of 1 passed" in text


def test_something_that_never_happened_fails_either_bound():
    assert not at_most("", math.nan, 1.0).passed and not at_least("", math.nan, 1.0).passed
    assert at_most("", 1.0, 1.0).passed and not at_most("", 1.001, 1.0).passed
