"""A task's report, as one HTML file with no script and nothing to fetch."""

import math
from collections.abc import Callable, Iterator, Sequence
from html import escape
from importlib import resources
from string import Template

from lanewise.chips import Chip, Tpu
from lanewise.metrics import written
from workflows.loop.candidates import Candidate, Figure

_WIDTH, _HEIGHT, _MARGIN = 640, 260, 64

Scale = Callable[[float], float]


def page(name: str, chip: Chip, candidates: Sequence[Candidate]) -> str:
    figured = [(each, each.figure) for each in candidates if each.figure and each.figure.value > 0]
    return Template((resources.files(__package__) / "page.html").read_text()).substitute(
        title=escape(f"{name} on {chip.name}"),
        progress=_progress(figured) if figured else "<p>No candidate has a figure.</p>",
        tree=_tree(candidates, None),
        roofline=_roofline(figured, chip),
    )


def _tree(candidates: Sequence[Candidate], parent: str | None) -> str:
    items = (
        f'<li><b class="{each.decision}">{escape(each.id)}</b> {escape(each.title)}: '
        f"{each.figure or 'no figure'}, {each.decision} <small>{escape(each.why)}</small>"
        f"{_tree(candidates, each.id)}</li>"
        for each in candidates
        if each.parent == parent
    )
    return f"<ul>{''.join(items)}</ul>"


def _progress(figured: Sequence[tuple[Candidate, Figure]]) -> str:
    values = [figure.value for _, figure in figured]
    y, best, steps = _log_scale(values, _HEIGHT - 30, 20), values[0], []

    def x(at: float) -> float:
        return _MARGIN + 16 + at * (_WIDTH - _MARGIN - 32) / max(len(values) - 1, 1)

    for at, (candidate, figure) in enumerate(figured):
        steps.append((x(at), y(best)))
        best = figure.value if candidate.decision == "promoted" else best
        steps.append((x(at), y(best)))
    unit = figured[0][1].unit
    ticks = {
        written(value, "seconds" if unit == "seconds" else "count"): y(value) for value in (min(values), max(values))
    }
    dots = (_dot(x(at), y(figure.value), candidate) for at, (candidate, figure) in enumerate(figured))
    origin = "Measured" if figured[0][1].origin == "device" else "Estimated"
    return _plot(
        f"{origin} {unit} of each candidate in turn, on a log scale. The line is the best so far.",
        ticks,
        {},
        [_line(steps), *dots],
    )


def _roofline(figured: Sequence[tuple[Candidate, Figure]], chip: Chip) -> str:
    points = [(each, f.flops / f.dram_bytes, f.flops / f.value) for each, f in figured if f.flops and f.dram_bytes]
    if not points or not isinstance(chip, Tpu):
        return "<p>These figures have no count of operations, so there is no roofline to draw.</p>"
    peak, bandwidth = chip.bf16_flops, chip.hbm_bytes_per_second
    ridge = peak / bandwidth
    left, right = min(ridge, *(point[1] for point in points)) / 4, max(ridge, *(point[1] for point in points)) * 4
    rates = [peak, left * bandwidth, *(point[2] for point in points)]
    x, y = _log_scale([left, right], _MARGIN, _WIDTH - 16), _log_scale(rates, _HEIGHT - 30, 20)
    roof = _line([(x(left), y(left * bandwidth)), (x(ridge), y(peak)), (x(right), y(peak))])
    dots = (_dot(x(intensity), y(rate), candidate) for candidate, intensity, rate in points)
    return _plot(
        "Estimated FLOPs a second against FLOPs a byte, under the chip's peaks for bfloat16 and for HBM.",
        {written(rate, "per second"): y(rate) for rate in (min(rates), peak)},
        {written(value, "count"): x(value) for value in (left, ridge)},
        [roof, *dots],
    )


def _log_scale(values: Sequence[float], start: float, end: float) -> Scale:
    low, high = math.log(min(values)), math.log(max(values))
    return lambda value: start + (end - start) * ((math.log(value) - low) / (high - low) if high > low else 0.5)


def _line(points: Sequence[tuple[float, float]]) -> str:
    return f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}"/>'


def _dot(x: float, y: float, candidate: Candidate) -> str:
    words = escape(f"{candidate.id}: {candidate.title}, {candidate.figure}")
    return f'<circle class="{candidate.decision}" cx="{x:.1f}" cy="{y:.1f}" r="5"><title>{words}</title></circle>'


def _labels(up: dict[str, float], across: dict[str, float]) -> Iterator[str]:
    yield from (f'<text x="{_MARGIN - 4}" y="{y + 4:.1f}" text-anchor="end">{words}</text>' for words, y in up.items())
    yield from (
        f'<text x="{x:.1f}" y="{_HEIGHT - 6}" text-anchor="middle">{words}</text>' for words, x in across.items()
    )


def _plot(caption: str, up: dict[str, float], across: dict[str, float], marks: list[str]) -> str:
    axes = f'<path d="M{_MARGIN} 8V{_HEIGHT - 20}H{_WIDTH}"/>'
    drawing = "".join([axes, *_labels(up, across), *marks])
    picture = f'<svg role="img" viewBox="0 0 {_WIDTH} {_HEIGHT}">{drawing}</svg>'
    return f"<figure>{picture}<figcaption>{caption}</figcaption></figure>"
