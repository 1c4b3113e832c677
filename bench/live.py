#!/usr/bin/env python3
"""Does one thread on one core keep up with a live link, also while rules reload? Needs root.

    bench/live.py web.pcap et-open.rules

It sends the trace once with a reload of unchanged rules in the middle, and compares the detections with those of -r.
Then it loops the trace while changed rules compile on the sensor's core, and last it measures an idle sensor.
The status is 1 if a packet was lost or shed, the detections differ, or idling takes 1% of a core.
"""

import argparse
import re
import signal
import sys
import tempfile
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from on_wire import Sensor, Sent, require_tools, sending, sensing
from sensors import ROOT, BenchError, Task, detections_in, replay_sounder
from veth import INTERFACE, Wire, private_wire

DROPPED_RULE_STEP = 50  # leaving out every so-manieth rule changes every large table
MOST_IDLE_PERCENT = 1


@dataclass
class Bench:
    options: argparse.Namespace
    wire: Wire
    folder: Path

    @property
    def task(self) -> Task:
        return Task(self.options.trace, self.folder / "live.rules", self.options.settings,
                    (f"cache.folder={self.folder / 'cache'}", *self.options.set))

    def sensor(self) -> AbstractContextManager[Sensor]:
        task = self.task
        task.rules.write_bytes(self.options.rules.read_bytes())
        changes = [word for assignment in task.assignments for word in ("--set", assignment)]
        command = [self.options.sounder, "-S", str(task.rules), *changes]
        return sensing(self.wire, command, self.folder / "logs", task.settings)

    def wait_for_traffic(self, sensor: Sensor, since: int, more: int) -> None:
        sensor.wait_for(lambda: received_bytes(sensor) - since >= more)


def received_bytes(sensor: Sensor) -> int:
    devices = Path(f"/proc/{sensor.process.pid}/net/dev").read_text()
    return int(devices.partition(f"{INTERFACE}:")[2].split()[0])


def reload_seconds(sensor: Sensor) -> str | None:
    if "the reload failed" in sensor.messages:
        raise BenchError(sensor.messages)
    match = re.search(r"rules reloaded in ([\d.]+) s", sensor.messages)
    return match[1] if match else None


def judge_loss(title: str, sent: Sent, stats: dict[str, Any]) -> bool:
    # An interrupted tcpreplay may not count its last packet.
    missed = max(sent.packets - stats["decoder"]["pkts"], stats["capture"]["kernel_drops"])
    shed = stats["shed"]["flow_tails"] + stats["shed"]["flow_starts"]
    print(f"{title}: {sent.packets:,} packets at {sent.megabits:,.0f} Mb/s, {missed:,} lost "
          f"({stats['capture']['kernel_drops']:,} in the ring), {shed:,} shed")
    return not missed and not shed


def with_unchanged_rules(bench: Bench) -> bool:
    bench.task.rules.write_bytes(bench.options.rules.read_bytes())
    replayed = replay_sounder(bench.options.sounder, bench.task, 1)
    with bench.sensor() as sensor:
        before = received_bytes(sensor)
        with sending(bench.wire, bench.options.trace, bench.options.rate, bench.folder) as sender:
            bench.wait_for_traffic(sensor, before, replayed.bits // 16)
            sensor.process.send_signal(signal.SIGUSR2)
            sender.process.wait()
            in_time = reload_seconds(sensor)
            sent = sender.finish()
        sensor.wait_for(lambda: reload_seconds(sensor))
        held = judge_loss("unchanged rules", sent, sensor.stop())
        print(f"  the reload took {reload_seconds(sensor)} s, and ended {'before' if in_time else 'after'} the trace")
    live, expected = detections_in(str(sensor.logs)), replayed.detections
    print(f"  {len(live):,} detections: {len(expected - live):,} missing and {len(live - expected):,} extra against -r")
    return held and live == expected


def with_changed_rules(bench: Bench) -> bool:
    with bench.sensor() as sensor:
        lines = bench.task.rules.read_bytes().splitlines(keepends=True)
        del lines[DROPPED_RULE_STEP - 1 :: DROPPED_RULE_STEP]
        bench.task.rules.write_bytes(b"".join(lines))
        before = received_bytes(sensor)
        with sending(bench.wire, bench.options.trace, bench.options.loop_rate, bench.folder, "--loop=0", "--unique-ip",
                     f"--duration={bench.options.longest}") as sender:
            bench.wait_for_traffic(sensor, before, 1 << 20)
            sensor.process.send_signal(signal.SIGUSR2)
            sensor.wait_for(lambda: reload_seconds(sensor) or sender.process.poll() is not None)
            seconds = reload_seconds(sensor)
            time.sleep(1)
            sender.process.send_signal(signal.SIGINT)
            sent = sender.finish()
        held = judge_loss("changed rules", sent, sensor.stop())
    print(f"  the reload took {seconds} s" if seconds else f"  the reload did not end in {bench.options.longest} s")
    return held and bool(seconds)


def while_idle(bench: Bench) -> bool:
    with bench.sensor() as sensor:
        before = sensor.busy_seconds()
        time.sleep(bench.options.idle)
        percent: float = 100 * (sensor.busy_seconds() - before) / bench.options.idle
        sensor.stop()
    print(f"idle: {percent:.2f}% of a core")
    return percent < MOST_IDLE_PERCENT


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trace", type=Path, help="a plain pcap file of Ethernet frames")
    parser.add_argument("rules", type=Path, help="one rule file")
    parser.add_argument("-c", "--settings", type=Path, default=ROOT / "bench" / "settings.yaml")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--rate", type=int, default=1200, help="Mb/s with unchanged rules (1200)")
    parser.add_argument("--loop-rate", type=int, default=600, help="Mb/s while changed rules compile (600)")
    parser.add_argument("--longest", type=int, default=180, help="seconds to loop at most (180)")
    parser.add_argument("--idle", type=int, default=10, help="seconds to idle (10)")
    parser.add_argument("--sounder", default=str(ROOT / "build" / "sounder"))
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    require_tools()
    with tempfile.TemporaryDirectory() as folder, private_wire() as wire:
        bench = Bench(options, wire, Path(folder))
        try:
            passed = [step(bench) for step in (with_unchanged_rules, with_changed_rules, while_idle)]
        except (BenchError, OSError) as error:
            sys.exit(str(error))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
