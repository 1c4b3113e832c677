"""What the papers' studies share: their inputs, and runs of `sounder compare`."""

import json
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from run import generate, note
from sensors import BenchError

Json = dict[str, Any]
CLEAR = 1.02  # a smaller lead is not called one, as in `sounder compare`
NEAR = 0.25  # of a figure in a paper


def words_of(flags: Mapping[str, object]) -> list[str]:
    """A flag's value is a single one, a list, True for a switch, or a dictionary of settings."""
    words = []
    for name, value in flags.items():
        flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
        if isinstance(value, dict):
            words += [word for key, setting in value.items() for word in (flag, f"{key}={setting}")]
        elif isinstance(value, (list, tuple)):
            words += [flag, ",".join(map(str, value))]
        else:
            words += [flag] if value is True else [flag, str(value)]
    return words


@dataclass
class Lab:
    sounder: str
    rules: Path  # one file
    settings: Path
    traces: dict[str, Path]  # by kind; the others are generated
    size: str
    runs: int
    megahertz: float | None
    scratch: Path
    busiest: float = 0  # the greatest share of the processors that other programs took
    results: dict[tuple[str, ...], Json] = field(default_factory=dict)

    def trace(self, kind: str) -> Path:
        return self.traces.get(kind) or generate(kind, self.size)

    def execute(self, words: list[str]) -> str:
        done = subprocess.run([self.sounder, *words], capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            raise BenchError(f"sounder failed:\n{done.stderr}")
        return done.stdout

    def counters(self, trace: Path, **flags: object) -> dict[str, int]:
        """Of a replay by the sensor itself."""
        summary = self.scratch / "summary.json"
        words = words_of({"r": trace, "S": self.rules, "c": self.settings, "l": self.scratch / "logs", "threads": 1,
                          "summary": summary, **flags})
        note(" ".join(words))
        self.execute(words)
        return dict(json.loads(summary.read_text())["counters"])

    def run(self, **flags: object) -> Json:
        """Equal runs are made once."""
        words = ["--json", *words_of(flags)]
        if tuple(words) not in self.results:
            note(f"compare {' '.join(words[1:])}")
            self.results[tuple(words)] = json.loads(self.execute(["compare", *words]))
        result = self.results[tuple(words)]
        self.busiest = max(self.busiest, result.get("others_share_of_processors", 0))
        return result

    def compare(self, trace: Path, **flags: object) -> Json:
        return self.run(**{"r": trace, "S": self.rules, "c": self.settings, "runs": self.runs, "threads": 1, **flags})


def near(here: float, least: float, most: float | None = None) -> bool:
    """Whether it agrees with a paper's figure, or with its range."""
    return (1 - NEAR) * least <= here <= (1 + NEAR) * (most or least)


def rows_of(rows: Iterable[Json], **wanted: object) -> list[Json]:
    return [row for row in rows if all(row[key] == value for key, value in wanted.items())]


def curve(result: Json, x: str, y: str = "speedup", **wanted: object) -> dict[float, float]:
    """Of the predictions that have the wanted values."""
    return {row[x]: row[y] for row in rows_of(result["predicted"], **wanted)}


def over(line: dict[float, float], x: float) -> dict[float, float]:
    """As multiples of its value at x."""
    return {at: value / line[x] for at, value in line.items()}


def processor_gigabits(result: Json, row: Json) -> float:
    """By the processor's time, which other programs do not lengthen."""
    return float(8 * result["trace"]["bytes"] * result["loops"] / row["processor_seconds"] / 1e9)
