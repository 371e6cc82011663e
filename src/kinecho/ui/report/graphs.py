"""The page's sections that are charts."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from kinecho.base.arrays import Array
from kinecho.episodes.analysis.measure import CELL_M
from kinecho.episodes.analysis.report import MAX_AGE_MS, Row, Survey, author, loss
from kinecho.ui.report.charts import curves, heat_map, histogram, line_sample
from kinecho.ui.report.markup import Content, figure, key, tag
from kinecho.ui.report.swatches import DASHES, LINE_COLOURS

_AGES = {
    "input": ("Input age", "From a hand's capture to the tick"),
    "feedback": ("Feedback age", "Of the robots' oldest reading at a tick"),
    "frame": ("Frame age", "From a camera's capture to the tick"),
}
_CURVES: list[tuple[str, str, float | None, Callable[[Row], float]]] = [
    ("Yield", "% of takes", 100.0, lambda row: 0.0 if loss(row) else 100.0),
    ("Duration", "Seconds, for kept takes", None, lambda row: np.nan if loss(row) else row["duration_s"]),
    ("Clean ticks", "% of a take's ticks", 100.0, lambda row: row["clean_tick_pct"]),
]


def learning_curves(rows: list[Row]) -> list[Content]:
    """Return the charts of how each operator's takes changed over time."""
    takes = defaultdict[str, list[Row]](list)
    for row in sorted(rows, key=lambda row: row["started"] or ""):
        takes[author(row)].append(row)
    if not takes:
        return []
    busiest_first = sorted(takes, key=lambda name: -len(takes[name]))
    styles = dict(zip(busiest_first, zip(LINE_COLOURS, DASHES, strict=True), strict=False))
    longest = max(len(own) for own in takes.values())
    window = max(3, longest // 4) | 1  # Odd, so that it has a middle.
    figures = []
    for title, note, top, measure in _CURVES:
        series = {}
        for name, style in styles.items():
            values = np.array([measure(row) for row in takes[name]])
            series[name] = (style, _smooth(values, window))
        figures.append(figure(title, note, curves(series, title, top)))
    busiest = f" These are the {len(styles)} with the most takes." if len(takes) > len(styles) else ""
    note = f"Each operator's takes in order of date, averaged over the nearest {window}.{busiest}"
    return [tag("p", note), tag("div", *figures, kind="row"), key((name, line_sample(x)) for name, x in styles.items())]


def errors_and_ages(survey: Survey) -> list[Content]:
    """Return the histograms of the IK error, and of the ages of samples, readings and frames."""
    figures = []
    errors_mm = survey.errors_mm
    if len(errors_mm):
        edges = np.linspace(-3.0, 3.0, 31)
        counts = np.histogram(np.log10(errors_mm.clip(1.001e-3, 999.0)), edges)[0].astype(float)
        median, p99 = np.percentile(errors_mm, [50, 99])
        note = f"From the target to the worse arm's tip. Median {median:.3g} mm, p99 {p99:.3g} mm"
        figures.append(figure("IK error", note, histogram(edges, counts, "IK error", "mm", log=True)))
    for name, (title, meaning) in _AGES.items():
        ages = survey.ages_ms[name]
        if ages.any():
            median, p99, most = np.searchsorted(ages.cumsum(), ages.sum() * np.array([0.5, 0.99, 1.0])).tolist()
            step = 1 + most // 40
            edges = np.arange(0, max(most + 1, 20) + step, step)
            counts = np.histogram(np.arange(len(ages)), edges - 0.5, weights=ages)[0].astype(float)
            or_more = "+" if p99 == MAX_AGE_MS else ""
            note = f"{meaning}. Median {median} ms, p99 {p99}{or_more} ms"
            figures.append(figure(title, note, histogram(edges.astype(float), counts, title, "ms")))
    note = "Bars are percentages of ticks, or of frames. For each stage's share of the delay, run kinecho latency."
    return [tag("p", note), tag("div", *figures, kind="row")] if figures else []


def coverage(survey: Survey) -> list[Content]:
    """Return the maps of where the wrists' targets went."""
    if not survey.coverage:
        return [tag("p", "No arm followed a person in a kept take, so there are no targets to map.")]
    figures = []
    for rig, (above, beside) in survey.coverage.items():
        across = {(-y - 1, x): count for (x, y), count in above.items()}  # As the operator sees it.
        views = [("from above", "forward", "right", across), ("from the right", "up", "forward", beside)]
        for view, up, right, counts in views:
            title = f"{rig}, {view}"
            note = f"Vertically, metres {up}. {len(counts) * CELL_M**2:.3f} m² visited"
            figures.append(figure(title, note, heat_map(counts, CELL_M, (f"metres {right}", title))))
    note = f"The wrists' targets in kept takes, in {100 * CELL_M:g} cm cells. A stronger colour means more takes."
    return [tag("p", note), tag("div", *figures, kind="pair")]


def _smooth(values: Array, window: int) -> Array:
    """Average the values around each that are not NaN."""

    def window_sums(terms: Array) -> Array:
        return np.convolve(terms, np.ones(window))[window // 2 :][: len(values)]

    sums = window_sums(np.nan_to_num(values))
    counts = window_sums(np.isfinite(values).astype(float))
    return np.where(counts > 0, sums / counts.clip(1), np.nan)
