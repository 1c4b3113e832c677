"""Studies as one page, which runs no script and loads nothing."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import NamedTuple

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 420, 250, 46, 16, 10, 42
BAR, BAR_LEFT, BAR_RIGHT, LABEL_ROOM = 24, 128, 44, 30
COLOURS = ("#3d82e6", "#dd9418", "#1ba784", "#a468d8", "#e0608c", "#8b93a1")
VERDICTS = {True: ("good", "Comes out"), False: ("bad", "Does not"), None: ("soft", "Not tested")}
STYLE = """
:root{color-scheme:light dark;--page:#fbfaf8;--card:#fff;--ink:#1d2127;--soft:#616a76;--rule:#e3e1dc;
--good:#17794a;--bad:#c22f2f}
@media(prefers-color-scheme:dark){:root{--page:#14171c;--card:#1b1f26;--ink:#e6e8eb;--soft:#9aa3af;--rule:#303641;
--good:#56c98c;--bad:#ff8080}}
body{margin:0 auto;max-width:72rem;padding:2rem 1rem;background:var(--page);color:var(--ink);
font:15px/1.5 system-ui,sans-serif}
h1{margin:0;font-size:1.7rem}h2{margin:0;font-size:1.15rem}p{margin:.3rem 0;overflow-wrap:anywhere}
.soft{color:var(--soft)}.good{color:var(--good)}.bad{color:var(--bad)}
section{margin-top:1rem;padding:1rem 1.2rem;background:var(--card);border:1px solid var(--rule);border-radius:10px}
.charts{display:flex;flex-wrap:wrap;gap:1rem;justify-content:center;margin:.8rem 0}
figure{margin:0;flex:1 1 19rem;max-width:30rem}figcaption{text-align:center;font-weight:600}
svg{display:block;width:100%}svg text{fill:var(--soft);font-size:13px}.grid{stroke:var(--rule)}
polyline{fill:none;stroke-width:1.8}.paper{fill:none;stroke:var(--ink);stroke-width:1.5}
.legend{text-align:center;font-size:.85rem}.legend span{margin:0 .4rem;display:inline-block}
table{width:100%;border-collapse:collapse}td,th{padding:.25rem .6rem .25rem 0;text-align:left;vertical-align:top}
th{color:var(--soft);font-weight:500}td{border-top:1px solid var(--rule);width:45%}
td:last-child{width:auto;white-space:nowrap;font-weight:600}
"""

Points = Mapping[float, float]


class Lines(NamedTuple):
    title: str
    x_label: str
    series: Mapping[str, Points]
    paper: Sequence[tuple[float, float]] = ()  # points that the paper states
    steps: bool = False  # the values of x stand evenly apart
    logarithmic: bool = False  # in y


class Bars(NamedTuple):
    title: str
    rows: Mapping[str, Mapping[str, float]]  # each a stack of named parts


class Finding(NamedTuple):
    paper: str
    here: str
    holds: bool | None


@dataclass
class Study:
    title: str
    source: str
    method: str
    charts: list[Lines | Bars]
    findings: list[Finding] = field(default_factory=list)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def short(value: float) -> str:
    return f"{value / 1000:.3g}k" if value >= 10000 else f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def round_ticks(highest: float) -> list[float]:
    """From 0 to the first round number that is not below it."""
    highest = highest or 1
    unit = 10.0 ** math.floor(math.log10(highest / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= highest * 0.999)
    return [step * index for index in range(math.ceil(highest / step - 1e-6) + 1)]


def label(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def line_shapes(chart: Lines) -> Iterator[str]:
    points = [point for line in chart.series.values() for point in line.items()] + list(chart.paper)
    xs, ys = sorted({x for x, _ in points}), [y for _, y in points]
    ticks = round_ticks(max(ys))
    if chart.logarithmic:
        ticks = [10.0 ** power for power in range(math.floor(math.log10(min(ys))), int(math.log10(max(ys))) + 2)]

    def x_of(x: float) -> float:
        share = xs.index(x) / max(len(xs) - 1, 1) if chart.steps else (x - xs[0]) / (xs[-1] - xs[0] or 1)
        return LEFT + 8 + share * (WIDTH - LEFT - RIGHT - 16)

    def y_of(y: float) -> float:
        share = math.log(y / ticks[0]) / math.log(ticks[-1] / ticks[0]) if chart.logarithmic else y / ticks[-1]
        return HEIGHT - BOTTOM - share * (HEIGHT - TOP - BOTTOM)

    for tick in ticks:
        yield f'<path class="grid" d="M{LEFT} {y_of(tick):.1f}H{WIDTH - RIGHT}"/>'
        yield label(LEFT - 6, y_of(tick) + 4, "end", short(tick))
    last = -math.inf
    for x in xs:
        if x_of(x) - last >= LABEL_ROOM * (1 if len(xs) < 20 else 2):
            last = x_of(x)
            yield label(last, HEIGHT - BOTTOM + 18, "middle", short(x))
    yield label((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 5, "middle", chart.x_label)
    for index, (name, line) in enumerate(chart.series.items()):
        corners = " ".join(f"{x_of(x):.1f},{y_of(y):.1f}" for x, y in sorted(line.items()))
        yield f'<polyline stroke="{colour(index)}" points="{corners}"/>'
        for x, y in line.items() if len(line) < 20 else ():
            yield (f'<circle fill="{colour(index)}" cx="{x_of(x):.1f}" cy="{y_of(y):.1f}" r="3">'
                   f"<title>{escape(name)} at {short(x)}: {short(y)}</title></circle>")
    for x, y in chart.paper:
        yield (f'<path class="paper" d="M{x_of(x):.1f} {y_of(y) - 6:.1f}l6 6-6 6-6-6z">'
               f"<title>The paper at {short(x)}: {short(y)}</title></path>")


def parts_of(chart: Bars) -> list[str]:
    return list(dict.fromkeys(part for row in chart.rows.values() for part in row))


def bar_shapes(chart: Bars) -> Iterator[str]:
    scale = (WIDTH - BAR_LEFT - BAR_RIGHT) / (max(sum(row.values()) for row in chart.rows.values()) or 1)
    for index, (name, row) in enumerate(chart.rows.items()):
        x, y = float(BAR_LEFT), TOP + index * BAR
        yield label(x - 8, y + 14, "end", name)
        for part, value in row.items():
            yield (f'<rect fill="{colour(parts_of(chart).index(part))}" x="{x:.1f}" y="{y}" '
                   f'width="{value * scale:.1f}" height="{BAR - 5}"><title>{escape(part)}: {short(value)}</title>'
                   "</rect>")
            x += value * scale
        yield label(x + 6, y + 14, "start", short(sum(row.values())))


def figure(chart: Lines | Bars) -> str:
    if isinstance(chart, Lines):
        height, shapes, names = HEIGHT, line_shapes(chart), list(chart.series)
    else:
        height, shapes, names = 2 * TOP + BAR * len(chart.rows), bar_shapes(chart), parts_of(chart)
    legend = [f'<span><b style="color:{colour(index)}">●</b> {escape(name)}</span>' for index, name in enumerate(names)]
    legend += ["<span>◇ the paper</span>"] if isinstance(chart, Lines) and chart.paper else []
    return (f'<figure><figcaption>{escape(chart.title)}</figcaption><svg viewBox="0 0 {WIDTH} {height}" role="img" '
            f'aria-label="{escape(chart.title)}">{"".join(shapes)}</svg>'
            f'<p class="legend">{"".join(legend)}</p></figure>')


def section(study: Study) -> str:
    rows = "".join(f"<tr><td>{escape(finding.paper)}<td>{escape(finding.here)}"
                   f'<td class="{VERDICTS[finding.holds][0]}">{VERDICTS[finding.holds][1]}\n'
                   for finding in study.findings)
    return (f'<section><h2>{escape(study.title)}</h2><p class="soft">{escape(study.source)}</p>'
            f'<p>{escape(study.method)}</p>\n<div class="charts">{"".join(map(figure, study.charts))}</div>\n'
            f"<table><tr><th>In the paper<th>Here<th>\n{rows}</table></section>\n")


def page(studies: Sequence[Study], notes: Sequence[str], warnings: Sequence[str]) -> str:
    verdicts = [finding.holds for study in studies for finding in study.findings]
    return ('<!doctype html>\n<html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width,initial-scale=1">'
            "<meta http-equiv=Content-Security-Policy content=\"default-src 'none';style-src 'unsafe-inline'\">\n"
            f"<title>The papers' studies on Sounder</title><style>{STYLE}</style>\n"
            f"<h1>The papers' studies on Sounder</h1><p>Of {len(verdicts)} findings, {verdicts.count(True)} come out, "
            f"{verdicts.count(False)} do not, and {verdicts.count(None)} are not tested.</p>\n"
            + "".join(f'<p class="soft">{escape(note)}</p>\n' for note in notes)
            + "".join(f'<p class="bad">{escape(warning)}</p>\n' for warning in warnings)
            + "".join(map(section, studies)) + "</html>\n")
