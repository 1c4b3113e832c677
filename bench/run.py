#!/usr/bin/env python3
"""Time Sounder, beside Suricata where it is installed, and compare its schedulers.

Prints Markdown tables. Times leave out start-up, and are medians of interleaved runs.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from chart import Figures, draw, read_figures
from sensors import ROOT, BenchError, Replay, Task, replay_sounder, replay_suricata

KINDS = ("mix", "web", "elephant", "office", "flood")


@dataclass
class Heat:
    """One trace on so many cores."""

    trace: str
    cores: int
    sounder: Replay
    peer: Replay | None

    def gigabits(self, replay: Replay) -> float:
        return self.sounder.bits / replay.seconds / 1e9


def note(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr)


def generate(kind: str, size: str | None) -> Path:
    """Keeps the trace under build/ until the generator changes."""
    path = ROOT / "build" / "traces" / (size or "") / f"{kind}.pcap"
    changed = max(source.stat().st_mtime for source in (ROOT / "traces").rglob("*.py"))
    if not path.exists() or path.stat().st_mtime < changed:
        note(f"generating {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        subprocess.run([sys.executable, ROOT / "traces" / "generate.py", kind, "-o", unfinished,
                        *(["--size", size] if size else [])], check=True)
        unfinished.rename(path)
    return path


def join_rules(paths: list[Path], joined: Path) -> Path:
    """Suricata takes only one file."""
    files = [file for path in paths for file in (sorted(path.glob("*.rules")) if path.is_dir() else [path])]
    joined.write_bytes(b"\n".join(file.read_bytes() for file in files))
    return joined


def typical(replays: list[Replay]) -> Replay:
    return replace(replays[0], seconds=median(replay.seconds for replay in replays),
                   peak_bytes=int(median(replay.peak_bytes for replay in replays)))


def run_heat(args: argparse.Namespace, task: Task, cores: int) -> Heat:
    note(f"{task.trace.stem} on {cores_named(cores)}")
    entrants: list[Callable[[], Replay]] = [partial(replay_sounder, args.sounder, task, cores)]
    if args.peer:
        modes = ["single", "autofp"] if cores > 1 else ["single"]
        entrants += [partial(replay_suricata, args.peer, task, cores, mode) for mode in modes]
    entrants[0]()  # brings the trace into the page cache
    rounds = [[entrant() for entrant in entrants] for _ in range(args.runs)]
    sounder, *peers = (typical(list(replays)) for replays in zip(*rounds))
    peers.sort(key=lambda peer: peer.seconds)
    return Heat(task.trace.stem, cores, sounder, peers[0] if peers else None)


def run_compare(args: argparse.Namespace, task: Task) -> dict[str, Any]:
    note(f"{task.trace.stem} under each scheduler")
    done = subprocess.run([args.sounder, "compare", *task.arguments, "--json", "--threads", str(max(args.cores)),
                           "--runs", str(args.scheduler_runs)], capture_output=True, text=True, check=False)
    if done.returncode:
        raise BenchError(f"sounder compare failed on {task.trace}:\n{done.stderr}")
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def cores_named(cores: int) -> str:
    return f"{cores} core{'s' * (cores > 1)}"


def print_table(title: str, rows: list[dict[str, str]]) -> None:
    widths = {heading: max(len(heading), *(len(row[heading]) for row in rows)) for heading in rows[0]}
    first = next(iter(widths))
    rule = {heading: "-" * (width - 1) + ("-" if heading == first else ":") for heading, width in widths.items()}
    print(f"### {title}\n")
    for row in [{heading: heading for heading in widths}, rule, *rows]:
        cells = (row[heading].ljust(width) if heading == first else row[heading].rjust(width)
                 for heading, width in widths.items())
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def heat_row(heat: Heat) -> dict[str, str]:
    ours, peer = heat.sounder, heat.peer
    if not peer:
        return {"Trace": heat.trace, "Gb/s": f"{heat.gigabits(ours):.2f}", "Peak MB": f"{ours.peak_bytes / 1e6:.0f}",
                "Detections": str(len(ours.detections))}
    return {
        "Trace": heat.trace,
        "Sounder Gb/s": f"{heat.gigabits(ours):.2f}",
        "Suricata Gb/s": f"{heat.gigabits(peer):.2f}",
        "Ratio": f"{peer.seconds / ours.seconds:.1f}×",
        "Sounder MB": f"{ours.peak_bytes / 1e6:.0f}",
        "Suricata MB": f"{peer.peak_bytes / 1e6:.0f}",
        "Same detections": f"{len(ours.detections & peer.detections)} of {len(ours.detections | peer.detections)}",
    }


def scheduler_row(task: Task, result: dict[str, Any]) -> dict[str, str]:
    speedups = {row["scheduler"]: "{median:.2f}× ({low:.2f}–{high:.2f})".format(**row["speedup"])
                for row in result["measured"] if "scheduler" in row}
    return {"Trace": task.trace.stem, **speedups, "Steering": f"{result['stages']['steer']:.1%}"}


def figures_of(heats: list[Heat]) -> Figures:
    groups: dict[str, dict[str, float]] = {}
    for heat in heats:
        for name, replay in ("Suricata", heat.peer), ("Sounder", heat.sounder):
            if replay:
                groups.setdefault(heat.trace, {})[f"{name}, {cores_named(heat.cores)}"] = heat.gigabits(replay)
    return Figures(list(groups[heats[0].trace]), {trace: list(bars.values()) for trace, bars in groups.items()})


def benchmark(args: argparse.Namespace, scratch: Path) -> Figures:
    rules = join_rules(args.rules or [ROOT / "rules"], scratch / "bench.rules")
    traces = args.traces or [generate(kind, args.size) for kind in KINDS]
    tasks = [Task(trace, rules, args.settings, tuple(args.set)) for trace in traces]
    heats: list[Heat] = []
    for cores in args.cores:
        fresh = [run_heat(args, task, cores) for task in tasks]
        print_table(f"On {cores_named(cores)}", [heat_row(heat) for heat in fresh])
        heats += fresh
    if max(args.cores) > 1:
        print_table(f"Schedulers, {max(args.cores)} threads against one",
                    [scheduler_row(task, run_compare(args, task)) for task in tasks])
    return figures_of(heats)


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a number from 1, not {text!r}")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    usable = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, help=f"captures (default: generated {', '.join(KINDS)})")
    parser.add_argument("-S", "--rules", action="append", type=Path, help="a file or folder (default: rules/)")
    parser.add_argument("-c", "--settings", type=Path, default=ROOT / "bench" / "settings.yaml", help="for both")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting, for both")
    parser.add_argument("--size", help="of each generated trace, such as 500M")
    parser.add_argument("--cores", type=lambda text: sorted(set(map(count, text.split(",")))), default=[1, 2][:usable],
                        metavar="LIST", help="default: 1,2")
    parser.add_argument("--runs", type=count, default=3, help="of each sensor (default: 3)")
    parser.add_argument("--scheduler-runs", type=count, default=9, help="of each scheduler (default: 9)")
    parser.add_argument("--sounder", default=str(ROOT / "build" / "sounder"), metavar="PROGRAM")
    parser.add_argument("--peer", default=shutil.which("suricata"), metavar="PROGRAM", help='Suricata; "" for none')
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write the speeds as SVG")
    parser.add_argument("--figures", type=Path, metavar="FILE", help="run nothing: chart this Markdown or CSV table")
    parser.add_argument("--title", default="Speed of inspection", help="of the chart")
    parser.add_argument("--unit", default="Gb/s", help="of the given figures")
    args = parser.parse_args()
    if args.figures and not args.chart:
        parser.error("--figures needs --chart")
    if max(args.cores) > usable:
        parser.error(f"--cores: this machine has {cores_named(usable)}")
    return args


def main() -> None:
    args = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            figures = read_figures(args.figures.read_text()) if args.figures else benchmark(args, Path(scratch))
        if args.chart:
            args.chart.write_text(draw(figures, args.title, args.unit))
    except (BenchError, OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
