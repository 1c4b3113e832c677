#!/usr/bin/env python3
"""Capacity by the method of Schaelicke et al., for Sounder and, where installed, Suricata. Needs root.

For each size of payload, it finds the most header rules and the most payload rules that one core holds with under 2.5%
loss at a fixed rate, and the highest rate without loss. No rule matches. A + marks a figure that is not the sensor's
limit. With --trace, it finds only the highest rate without loss, for your traces and rules:

    bench/capacity.py --trace web.pcap office.pcap -S et-open.rules

Both sensors get the same small ring, so that it cannot hide an overload, and Sounder sheds nothing.
"""

import argparse
import math
import random
import shutil
import string
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from limits import RateLimit, Trial, highest_rate, most_rules
from on_wire import Sensor, Sent, require_tools, sending, sensing
from sensors import ROOT, BenchError
from veth import INTERFACE, Wire, private_wire

sys.path.append(str(ROOT / "traces"))

from wire import Conversation, End, ethernet, pcap  # noqa: E402  (it needs the path above)

MOST_LOSS = 0.025
RULES_FOR_RATE = 1024
SEGMENTS_PER_FLOW, FLOWS = 500, 8  # so that no flow passes the depth of reassembly
ALPHABET = (string.ascii_letters + string.digits).encode()
PAUSE = 4  # seconds between trials on one sensor
COUNTING = 8  # seconds at most for a sensor to publish a trial's counts
# Each trial sends the same flows again. Those of the last must be gone, or they would pass for retransmissions.
TIMEOUTS = f"{{new: {PAUSE - 1}, established: {PAUSE - 1}, closed: {PAUSE - 1}, bypassed: {PAUSE - 1}}}"


def live_settings(ring: int, folder: Path) -> str:
    return f"""
af-packet:
  - {{interface: {INTERFACE}, ring-size: {ring}, block-size: 131072, use-mmap: yes, tpacket-v3: yes, cluster-id: 99}}
default-packet-size: 1514
capture: {{shed-load: no}}
flow-timeouts: {{default: {TIMEOUTS}, tcp: {TIMEOUTS}, udp: {TIMEOUTS}, icmp: {TIMEOUTS}}}
classification-file: {ROOT / "rules" / "classification.config"}
cache: {{folder: {folder}}}
"""


def header_rule(number: int, dice: random.Random) -> str:
    """Exact values, bounds, ranges and negations in turn. The packets' TTL of 64 fails each."""
    ttl, window, size = dice.randint(3, 60), dice.randint(1, 60000), dice.randint(1, 1400)
    return (f"ttl:{ttl}; window:{window};",
            f"dsize:>{size}; ttl:<{ttl};",
            f"dsize:{size}<>{size + 500}; ttl:{ttl - 2}-{ttl + 1};",
            f"flags:A+; window:!{window}; ttl:>{ttl + 64};")[number % 4]


def payload_rule(number: int, dice: random.Random) -> str:
    """A long literal, or a short one that does occur and is followed by a test that letters and digits fail."""
    long, short = (bytes(dice.choices(ALPHABET, k=length)).decode() for length in (dice.randint(8, 16), 4))
    return (f'content:"{long}";',
            f'content:"{short}"; nocase; fast_pattern; content:"|00|"; distance:0; within:{dice.randint(8, 64)};',
            f'content:"{short}"; nocase; pcre:"/^[a-z]{{1,{dice.randint(2, 20)}}}=/R";',
            f'content:"{short}"; byte_test:1,>,{dice.randint(128, 250)},0,relative;')[number % 4]


RuleMaker = Callable[[int, random.Random], str]


def write_rules(folder: Path, maker: RuleMaker, count: int) -> Path:
    path, dice = folder / "load.rules", random.Random(1)
    path.write_text("".join(f'alert tcp any any -> any any (msg:"load"; {maker(number, dice)} sid:{number + 1};)\n'
                            for number in range(count)))
    return path


def write_trace(path: Path, size: int) -> None:
    dice = random.Random(2)
    talks = [Conversation(End("10.0.0.5", 40000 + flow), End("198.51.100.7", 5001)).open()
             .ask(bytes(dice.choices(ALPHABET, k=size * SEGMENTS_PER_FLOW)), size).close() for flow in range(FLOWS)]
    path.write_bytes(pcap(ethernet(packet) for turn in zip(*(talk.packets for talk in talks)) for packet in turn))


def counts_of(sensor: Sensor) -> tuple[int, int]:
    """The packets that it has decoded, and those that the kernel dropped."""
    stats = sensor.stats()
    return stats.get("decoder", {}).get("pkts", 0), stats.get("capture", {}).get("kernel_drops", 0)


@dataclass
class Bench:
    options: argparse.Namespace
    wire: Wire
    folder: Path
    program: str
    trace: Path
    slowest_offer: float = math.inf  # Mb/s, since tcpreplay may fall short

    def sensor(self, rules: Path) -> AbstractContextManager[Sensor]:
        return sensing(self.wire, [self.program, "-S", str(rules)], self.folder / "logs",
                       ROOT / "bench" / "settings.yaml", live_settings(self.options.ring, self.folder))

    def send(self, megabits: int | None) -> Sent:
        with sending(self.wire, self.trace, megabits, self.folder, "--loop=0", "--unique-ip",
                     f"--duration={self.options.seconds}") as sender:
            return sender.finish()

    def judge(self, title: str, sent: Sent, decoded: int) -> Trial:
        lost = max(sent.packets - decoded, 0)
        if self.options.verbose:
            print(f"  {Path(self.program).name}, {title}, {sent.megabits:,.0f} Mb/s: {lost:,} of {sent.packets:,} lost",
                  file=sys.stderr)
        return Trial(sent.megabits, lost / sent.packets)

    def most_rules(self, maker: RuleMaker) -> str:
        def holds(count: int) -> bool:
            with self.sensor(write_rules(self.folder, maker, count)) as sensor:
                sent = self.send(self.options.rate)
                trial = self.judge(f"{count} x {maker.__name__}", sent, sensor.stop()["decoder"]["pkts"])
            self.slowest_offer = min(self.slowest_offer, trial.megabits)
            return trial.loss < MOST_LOSS

        most = most_rules(holds, self.options.most_rules, 4 if self.options.quick else 1.5)
        return f"{most:,}{'+' * (most == self.options.most_rules)}"

    def highest_rate(self, rules: Path) -> RateLimit:
        def attempt(megabits: int | None) -> Trial:
            decoded, dropped = counts_of(sensor)
            sent = self.send(megabits)
            deadline = time.monotonic() + COUNTING
            time.sleep(PAUSE)
            sensor.wait_for(lambda: sensor.process.poll() is None and (
                sum(counts_of(sensor)) >= decoded + dropped + sent.packets or time.monotonic() > deadline))
            return self.judge(self.trace.stem, sent, counts_of(sensor)[0] - decoded)

        with self.sensor(rules) as sensor:
            return highest_rate(attempt)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trace", type=Path, nargs="+", help="plain pcap files of Ethernet frames")
    parser.add_argument("-S", "--rules", type=Path, help="one rule file, for --trace")
    parser.add_argument("--quick", action="store_true", help="coarser steps and trials of one second")
    parser.add_argument("--sizes", type=int, nargs="+", default=[64, 512, 1000, 1452], help="of payloads, in bytes")
    parser.add_argument("--rate", type=int, default=1000, help="Mb/s to offer while counting rules (1000)")
    parser.add_argument("--seconds", type=int, help="of each trial (5; with --trace, 2)")
    parser.add_argument("--ring", type=int, help="packets in each sensor's ring (2048; with --trace, 8192)")
    parser.add_argument("--most-rules", type=int, default=1 << 20, help="where the search gives up (1048576)")
    parser.add_argument("-v", "--verbose", action="store_true", help="print each trial")
    parser.add_argument("--sounder", default=str(ROOT / "build" / "sounder"))
    parser.add_argument("--suricata", default=shutil.which("suricata"), help='"" leaves it out')
    options = parser.parse_args()
    if bool(options.trace) != bool(options.rules):
        parser.error("--trace and -S go together")
    for path in (*options.trace, options.rules) if options.trace else ():
        if not path.is_file():
            parser.error(f"there is no file {path}")
    options.seconds = options.seconds or (1 if options.quick else 2 if options.trace else 5)
    options.ring = options.ring or (8192 if options.trace else 2048)
    return options


def sensors_of(options: argparse.Namespace) -> list[tuple[str, str]]:
    return [pair for pair in (("Sounder", options.sounder), ("Suricata", options.suricata)) if pair[1]]


def measure_traces(options: argparse.Namespace, wire: Wire, folder: Path) -> None:
    print("| Trace | Sensor | Mb/s without loss |\n" + "|---" * 3 + "|")
    for trace in options.trace:
        for name, program in sensors_of(options):
            limit = Bench(options, wire, folder, program, trace).highest_rate(options.rules)
            print(f"| {trace.stem} | {name} | {limit} |", flush=True)


def measure_sizes(options: argparse.Namespace, wire: Wire, folder: Path) -> None:
    print("| Payload | Sensor | Mb/s offered | Header rules | Payload rules | "
          f"Mb/s without loss, {RULES_FOR_RATE:,} payload rules |\n" + "|---" * 6 + "|")
    for size in options.sizes:
        write_trace(folder / "load.pcap", size)
        for name, program in sensors_of(options):
            bench = Bench(options, wire, folder, program, folder / "load.pcap")
            counts = " | ".join(map(bench.most_rules, (header_rule, payload_rule)))
            limit = bench.highest_rate(write_rules(folder, payload_rule, RULES_FOR_RATE))
            print(f"| {size} | {name} | {bench.slowest_offer:,.0f} | {counts} | {limit} |", flush=True)


def main() -> None:
    options = parse_arguments()
    require_tools()
    with tempfile.TemporaryDirectory() as folder, private_wire() as wire:
        try:
            (measure_traces if options.trace else measure_sizes)(options, wire, Path(folder))
        except (BenchError, OSError) as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
