"""The findings of `kinecho drill` and `kinecho rig check`, as lines for the terminal."""

from typing import Any

from kinecho.rig.gripper_check import gripper_lines


def scenario_lines(row: dict[str, Any]) -> list[str]:
    """Return one drill scenario's verdict, and each of its figures beside its limit."""
    verdict = "passed" if row["passed"] else "FAILED"
    if not row["figures"]:
        verdict = "does not apply to this rig"
    without = f", without {row['without']}" if row["without"] else ""
    lines = [f"{row['number']}. {row['fault']}{without}: {verdict}"]
    for figure in row["figures"]:
        measured = "never" if figure["measured"] is None else f"{round(figure['measured'], 6):.4g}"
        limit = f"{figure['bound']} {figure['limit']:.4g} {figure['unit']}".rstrip()
        lines.append(f"  {'ok' if figure['passed'] else 'FAIL':4} {figure['name']:68} {measured:>7}  {limit}")
    return [*lines, ""]


def rig_check_lines(found: dict[str, Any]) -> list[str]:
    """Return a rig's reach, clearances and solve time, and then its warnings and problems."""
    lines = [f"{found['rig']}: {found['joints']} joints."]
    for side, reach in found["reach_m"].items():
        ways = ", ".join(f"{way} {100 * metres:.0f}" for way, metres in reach.items())
        lines.append(f"The {side} wrist's reach from home, in cm, without turning: {ways}.")
    for pair in found["clearance_at_home"]:
        lines.append(f"Clearance at home: {1e3 * pair['distance_m']:.0f} mm between {' and '.join(pair['between'])}.")
    lines += gripper_lines(found["grippers"])
    standing = found["standing"]
    if standing:
        moved = f"moves {100 * standing['moved_m']:.1f} cm, and sinks {100 * standing['sank_m']:.1f} cm"
        lines.append(f"In {standing['seconds']:g} s at home under physics, its root {moved}.")
    tick = found["tick"]
    if tick:
        lines.append(
            f"A tick takes {tick['median_us']:.0f} us without fingers, and 99% take under {tick['p99_us']:.0f}, "
            f"of the {tick['period_us']:.0f} that there are."
        )
    lines += [f"Warning: {text}" for text in found["warnings"]]
    lines += [f"Problem: {text}" for text in found["problems"]]
    return lines if found["problems"] else [*lines, "No problems."]
