#!/usr/bin/env python3
"""What does a Gb/s of each trace cost a live sensor that logs every type of event? Needs root.

    bench/sizing.py -S et-open.rules office.pcap web.pcap mix.pcap

One worker captures the trace from a veth pair. The CPU time is that of all the sensor's threads, without start-up and
without the kernel's copy into the ring. Figures are of the run with the median time. A run that loses packets fails.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from on_wire import require_tools, sending, sensing
from run import count, print_table
from sensors import ROOT, BenchError
from veth import Wire, private_wire


class Cost(NamedTuple):
    """For each gigabit of traffic, except the peak."""
    cpu_seconds: float
    packets: float
    flows: float
    events: float
    log_bytes: float
    peak_kilobytes: int


def measure(options: argparse.Namespace, wire: Wire, trace: Path, folder: Path) -> Cost:
    events = folder / "events.yaml"
    events.write_text((ROOT / "bench" / "every_event.yaml").read_text() + "        - stats\n")
    command = [options.sounder, "-S", str(options.rules), "--include", str(events)]
    with sensing(wire, command, folder / "logs", options.settings) as sensor:
        before = sensor.busy_seconds()
        with sending(wire, trace, options.rate, folder) as sender:
            sender.finish()
        time.sleep(1)  # for what is still in the ring
        busy = sensor.busy_seconds() - before
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{sensor.process.pid}/status").read_text())
        stats = sensor.stop()
    if stats["capture"]["kernel_drops"] or stats["shed"]["bytes"]:
        raise BenchError(f"{trace}: packets were lost; lower --rate")
    gigabits = stats["decoder"]["bytes"] * 8e-9
    log = (sensor.logs / "eve.json").read_bytes()
    totals = busy, stats["decoder"]["pkts"], stats["flow"]["total"], log.count(b"\n"), len(log)
    return Cost._make([*(total / gigabits for total in totals), int(peak[0])])


def row(trace: Path, cost: Cost) -> dict[str, str]:
    return {"Trace": trace.stem, "Cores": f"{cost.cpu_seconds:.2f}", "Packets a second": f"{cost.packets:,.0f}",
            "New flows": f"{cost.flows:,.0f}", "Events": f"{cost.events:,.0f}",
            "MB of log": f"{cost.log_bytes / 1e6:.1f}", "Peak MB": f"{cost.peak_kilobytes / 1024:,.0f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("traces", nargs="+", type=Path, help="plain pcap files of Ethernet frames")
    parser.add_argument("-S", "--rules", type=Path, required=True)
    parser.add_argument("-c", "--settings", type=Path, default=ROOT / "bench" / "settings.yaml")
    parser.add_argument("--rate", type=count, default=800, help="Mb/s (800)")
    parser.add_argument("--runs", type=count, default=3, help="of each trace (3)")
    parser.add_argument("--sounder", default=str(ROOT / "build" / "sounder"))
    options = parser.parse_args()
    require_tools()
    rows = []
    with tempfile.TemporaryDirectory() as folder, private_wire() as wire:
        for trace in options.traces:
            costs = sorted(measure(options, wire, trace, Path(folder)) for _ in range(options.runs))
            rows.append(row(trace, costs[len(costs) // 2]))
    print_table("For each Gb/s", rows)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as problem:
        sys.exit(f"bench: {problem}")
