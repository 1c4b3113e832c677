#!/usr/bin/env python3
"""Measure what a device leaves to the host: processor time, bytes moved, and busy lanes.

The host is one worker on a core of its own. PoCL's threads stand for the device, so they get the other cores and their
time is not counted. Times leave out start-up, and are the least of interleaved runs. Each run must write the same log.
"""

import argparse
import filecmp
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

from run import KINDS, count, generate, join_rules, note, print_table
from sensors import ROOT, BenchError, Task

Summary = dict[str, Any]
WAYS: dict[str, list[str]] = {
    "default": [],
    "offload": ["--offload", "flows"],
    "unsorted": ["--offload", "flows", "--set", "debug.offload-sort=no"],
    "hyperscan": ["--matcher", "hyperscan"],
    "opencl": ["--matcher", "opencl"],
}


@dataclass
class Replayer:
    sounder: str
    task: Task
    logs: Path

    def run(self, way: str) -> Summary:
        *others, host = sorted(os.sched_getaffinity(0))
        log, first, summary = (self.logs / name for name in ("eve.json", "first.json", "summary.json"))
        command = [self.sounder, *self.task.arguments, *WAYS[way], "-l", str(self.logs), "--summary", str(summary),
                   "--threads", "1", "--cpus", str(host)]
        done = subprocess.run(command, capture_output=True, text=True, check=False,
                              env={"POCL_MAX_PTHREAD_COUNT": str(len(others) or 1)} | os.environ,
                              preexec_fn=lambda: os.sched_setaffinity(0, others or [host]))
        if done.returncode:
            raise BenchError(f"{' '.join(command)} failed:\n{done.stderr}")
        if first.exists() and not filecmp.cmp(log, first, shallow=False):
            raise BenchError(f"{self.task.trace}: the log differs with {' '.join(WAYS[way]) or 'the default'}")
        log.replace(first)
        result: Summary = json.loads(summary.read_text())
        return result

    def quickest(self, ways: list[str], runs: int) -> list[Summary]:
        note(f"{self.task.trace.stem}: {', '.join(ways)}")
        self.run("default")  # brings the trace into the page cache
        rounds = [[self.run(way) for way in ways] for _ in range(runs)]
        return [min(summaries, key=itemgetter("cpu_seconds")) for summaries in zip(*rounds)]


def nanoseconds_a_byte(summary: Summary) -> str:
    return f"{summary['cpu_seconds'] * 1e9 / summary['bytes']:.2f}"


def share(summary: Summary, part: str, *whole: str) -> float:
    counters = summary["counters"]
    return float(counters.get(part, 0) / max(sum(counters.get(name, 0) for name in whole), 1))


def offload_row(replayer: Replayer, runs: int) -> dict[str, str]:
    default, offload = replayer.quickest(["default", "offload"], runs)
    lanes = "offload.lanes_busy", "offload.lanes_all"
    raw = "offload.scanned_bytes", "offload.cpu.scanned_bytes"
    return {
        "Trace": replayer.task.trace.stem,
        "Default, ns a byte": nanoseconds_a_byte(default),
        "Offloaded": nanoseconds_a_byte(offload),
        "Ratio": f"{offload['cpu_seconds'] / default['cpu_seconds']:.2f}",
        "Raw bytes scanned there": f"{share(offload, raw[0], *raw):.0%}",
        "Bytes sent": f"{share(offload, 'offload.bytes_to_device', 'decoder.bytes'):.2f}",
        "Bytes back": f"{share(offload, 'offload.bytes_from_device', 'decoder.bytes'):.2f}",
        "Busy lanes": f"{share(offload, *lanes):.0%}",
        "Unsorted": f"{share(replayer.run('unsorted'), *lanes):.0%}",
    }


def matcher_row(replayer: Replayer, runs: int) -> dict[str, str]:
    default, hyperscan, opencl = replayer.quickest(["default", "hyperscan", "opencl"], runs)
    return {
        "Trace": replayer.task.trace.stem,
        "`auto`, ns a byte": nanoseconds_a_byte(default),
        "`hyperscan`": nanoseconds_a_byte(hyperscan),
        "`opencl`": nanoseconds_a_byte(opencl),
        "Times Hyperscan": f"{hyperscan['cpu_seconds'] / opencl['cpu_seconds']:.2f}",
        "Work items a batch": f"{share(opencl, 'device.work_items', 'device.batches'):,.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("traces", nargs="*", type=Path, help=f"without any, it generates {', '.join(KINDS)}")
    parser.add_argument("-S", "--rules", action="append", type=Path, help="a file or folder; may be repeated (rules/)")
    parser.add_argument("-c", "--settings", type=Path, default=ROOT / "bench" / "settings.yaml")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="one more setting")
    parser.add_argument("--size", help="of each generated trace, such as 50M")
    parser.add_argument("--runs", type=count, default=5, help="of each way (default: 5)")
    parser.add_argument("--matchers", action="store_true", help="measure --matcher opencl instead")
    parser.add_argument("--sounder", default=str(ROOT / "build" / "sounder"))
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        rules = join_rules(args.rules or [ROOT / "rules"], Path(scratch, "bench.rules"))
        for trace in args.traces or [generate(kind, args.size) for kind in KINDS]:
            replayer = Replayer(args.sounder, Task(trace, rules, args.settings, tuple(args.set)),
                                Path(tempfile.mkdtemp(dir=scratch)))
            rows.append((matcher_row if args.matchers else offload_row)(replayer, args.runs))
    print_table("The host's share of the work", rows)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as problem:
        sys.exit(f"bench: {problem}")
