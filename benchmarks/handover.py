"""How often `g1-body` stays on its feet when TWIST2 fails in mid-stride, and the built-in controller takes over.

Each moment is a run of its own, on a simulated clock. The stepping was tuned on a few runs of this walk, such as the
first set's. The other two sets were drawn afterward: they engage at other times, so that the robot's strides differ.
The emulator plays the clip forward and then backward. If you tune on those sets, draw them anew with another seed.
"""

import sys
from pathlib import Path

import numpy as np
from _common import data_folder

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.walking import TWIST2, WALK, after_a_failure

MOMENTS = 20
CLIP_S, BLEND_S = 4.3, 1.2


def drawn(rng, start_s):
    """Return when to fail, counted from engaging, and when to engage, within the pass that starts then."""
    from_s = rng.uniform(0.1, 1.5, MOMENTS)
    return zip(rng.uniform(BLEND_S, CLIP_S - 0.1 - from_s), start_s + from_s, strict=True)


def main():
    data, rng = data_folder(), np.random.default_rng(1)
    sets = {
        "Tuned on": [(at_s, 0.0) for at_s in np.linspace(0.3, 4.1, MOMENTS)],
        "New, forward": drawn(rng, 0.0),
        "New, backward": drawn(rng, CLIP_S),
    }
    for name, moments in sets.items():
        stood, speeds = np.transpose([after_a_failure(data / WALK, data / TWIST2, *moment) for moment in moments])
        falls = ", ".join(f"{speed:.1f}" for speed in speeds[stood == 0.0]) or "none"
        pace = f"at {speeds.min():.1f} to {speeds.max():.1f} m/s (median {np.median(speeds):.1f})"
        print(
            f"{name}: on its feet after {stood.sum():.0f} of {MOMENTS}, {pace}. Falls, by speed: {falls}.", flush=True
        )


if __name__ == "__main__":
    main()
