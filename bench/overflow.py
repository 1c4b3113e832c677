#!/usr/bin/env python3
"""What does overflow cost, and does it keep the detections of a sensor that has twice its load? Needs root.

    bench/overflow.py mix.pcap et-open.rules

It sends the trace past one worker, and then allows the sensor half the CPU time that this took, alone and with a peer.
The status is 1 unless it loses alone, and with the peer loses no packet and no detection of a replay. Rules with state
across flows are counted apart. With --cost, it hands the whole trace over instead, and compares the CPU times.
"""

import argparse
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from on_wire import CPUS, Sensor, require_tools, sending, sensing
from sensors import ROOT, BenchError, Detection, Task, detections_in, replay_sounder
from veth import INTERFACE, PEER_ADDRESSES, PEER_INTERFACE, SENSOR_ADDRESSES, Wire, peer_wire, private_wire

SENSOR, PEER = SENSOR_ADDRESSES[0], PEER_ADDRESSES[0]
SPANS_FLOWS = re.compile(rb"[(;] *(?:threshold|detection_filter|xbits|hostbits|dataset) *:.*\bsid *: *(\d+)")
LARGE_RING = "af-packet.0.ring-size=262144"  # for all but the throttled sensor
WAYS = [("in trains that the card cuts", "yes", "on"), ("in trains that the kernel cuts", "yes", "off"),
        ("one by one", "no", "on")]
THROTTLE_PERIOD = 0.01  # seconds


@contextmanager
def throttled(sensor: Sensor, share: float) -> Iterator[None]:
    """Stops the process whenever it has had more than this share of a core. Time that it leaves unused lapses."""
    ended = threading.Event()

    def watch() -> None:
        allowed, then = sensor.busy_seconds(), time.monotonic()
        while not ended.wait(THROTTLE_PERIOD):
            used, now = sensor.busy_seconds(), time.monotonic()
            allowed, then = min(allowed, used) + share * (now - then), now
            sensor.process.send_signal(signal.SIGSTOP if used > allowed else signal.SIGCONT)
        sensor.process.send_signal(signal.SIGCONT)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


class Outcome(NamedTuple):
    stats: dict[str, Any]
    detections: set[Detection]
    busy: float  # seconds

    @property
    def lost(self) -> int:
        shed, overflow = self.stats["shed"], self.stats["overflow"]
        return int(self.stats["capture"]["kernel_drops"] + shed["flow_tails"] + shed["flow_starts"]
                   + overflow["send_failed"] + overflow["unconfirmed"])

    @property
    def cost(self) -> str:
        return f"{1e9 * self.busy / self.stats['decoder']['pkts']:,.0f} ns a packet"


def finish(sensor: Sensor, busy_before: float) -> Outcome:
    busy = sensor.busy_seconds() - busy_before
    return Outcome(sensor.stop(), detections_in(str(sensor.logs)), busy)


@dataclass
class Bench:
    options: argparse.Namespace
    wire: Wire
    link: Wire
    folder: Path

    @property
    def task(self) -> Task:
        return Task(self.options.trace, self.options.rules, self.options.settings,
                    (f"cache.folder={self.folder / 'cache'}", *self.options.set))

    def sensor(self, wire: Wire, *assignments: str) -> AbstractContextManager[Sensor]:
        changes = [word for each in (*self.task.assignments, *assignments) for word in ("--set", each)]
        interface = PEER_INTERFACE if wire is self.link else INTERFACE
        return sensing(wire, [self.options.sounder, "-S", str(self.task.rules), *changes],
                       self.folder / wire.sensor.name, self.task.settings, interface=interface)

    def play(self, sensor: Sensor, share: float | None = None) -> tuple[Outcome, float]:
        """Also gives the seconds that sending took."""
        before = sensor.busy_seconds()
        with ExitStack() as stack:
            if share:
                stack.enter_context(throttled(sensor, share))
            sent = stack.enter_context(sending(self.wire, self.options.trace, self.options.rate, self.folder)).finish()
        time.sleep(1)  # for what is still in the rings
        outcome = finish(sensor, before)
        return outcome, 8e-6 * outcome.stats["decoder"]["bytes"] / sent.megabits


def hand_over_all(bench: Bench, trains: str, card_cuts: str) -> Outcome:
    """A veth's sender also pays for receiving, so the far end discards these at once, by their address."""
    near, neighbour = bench.wire.sensor, f"{PEER} dev {PEER_INTERFACE}"
    offload = [*near.prefix, "ethtool", "-K", PEER_INTERFACE, "tx-udp-segmentation"]
    near.ip(f"neighbour replace {neighbour} lladdr 02:00:00:00:00:01")
    subprocess.run([*offload, card_cuts], check=True)
    peer = [f"overflow.peers.0.{each}" for each in (f"address={PEER}", "reports=no", "midstream=yes",
                                                    f"trains={trains}")]
    with bench.sensor(bench.wire, *peer, "overflow.mark=0", LARGE_RING) as sensor:
        outcome, _ = bench.play(sensor)
    near.ip(f"neighbour delete {neighbour}")
    subprocess.run([*offload, "on"], check=True)
    return outcome


def with_peer(bench: Bench, share: float) -> tuple[Outcome, Outcome]:
    # Otherwise the sender's core would run the peer's kernel.
    subprocess.run([*bench.link.sensor.prefix, "tee", f"/sys/class/net/{PEER_INTERFACE}/queues/rx-0/rps_cpus"],
                   input=f"{1 << CPUS[0]:x}", text=True, stdout=subprocess.DEVNULL, check=True)
    with (bench.sensor(bench.link, f"overflow.listen={PEER}", f"overflow.senders={SENSOR}", LARGE_RING) as peer,
          bench.sensor(bench.wire, f"overflow.peers={PEER}") as sensor):
        sensor.wait_for(lambda: "answers" in sensor.messages)
        before = peer.busy_seconds()
        return bench.play(sensor, share)[0], finish(peer, before)


def measure(bench: Bench) -> bool:
    spanning = {int(sid) for sid in SPANS_FLOWS.findall(bench.options.rules.read_bytes())}
    replayed = replay_sounder(bench.options.sounder, bench.task, 1).detections

    def judge(title: str, *outcomes: Outcome) -> bool:
        missing = replayed.difference(*(each.detections for each in outcomes))
        lasting = {each for each in missing if each[0] not in spanning}
        print(f"{title}: {sum(each.lost for each in outcomes):,} packets shed or lost; of {len(replayed):,} detections "
              f"{len(lasting):,} are missing, and {len(missing - lasting):,} of rules with state across flows")
        return not lasting and not any(each.lost for each in outcomes)

    with bench.sensor(bench.wire, LARGE_RING) as sensor:
        whole, seconds = bench.play(sensor)
    judge("unthrottled", whole)
    print(f"inspecting: {whole.cost}")
    for title, trains, card_cuts in WAYS if bench.options.cost else []:
        handed = hand_over_all(bench, trains, card_cuts)
        counts, captured = handed.stats["overflow"], handed.stats["decoder"]
        print(f"handing over {title}: {handed.cost}; {counts['packets_sent']:,} of {captured['pkts']:,} packets went "
              f"in {counts['trains']:,} passes, with {counts['bytes_sent'] / captured['bytes']:.2f} times the bytes")
    if bench.options.cost:
        return True
    share = whole.busy / seconds / 2
    print(f"throttled to {100 * share:.1f}% of a core")
    with bench.sensor(bench.wire) as sensor:
        held_alone = judge("alone", bench.play(sensor, share)[0])
    front, back = with_peer(bench, share)
    held = judge("with a peer", front, back)
    print(f"  {front.stats['overflow']['flows_sent']:,} of {front.stats['flow']['total']:,} flows went, in "
          f"{front.stats['overflow']['packets_sent']:,} packets; the peer counted "
          f"{back.stats['overflow']['packets_received']:,}, and had no room for "
          f"{front.stats['overflow']['flows_kept']:,} flows")
    return held and not held_alone


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trace", type=Path, help="a plain pcap file of Ethernet frames")
    parser.add_argument("rules", type=Path, help="one rule file")
    parser.add_argument("-c", "--settings", type=Path, default=ROOT / "bench" / "settings.yaml")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--rate", type=int, default=300, help="Mb/s (300)")
    parser.add_argument("--mtu", type=int, default=9000, help="of the link to the peer (9000)")
    parser.add_argument("--cost", action="store_true", help="compare the CPU times, in place of the throttled runs")
    parser.add_argument("--sounder", default=str(ROOT / "build" / "sounder"))
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    require_tools()
    with (tempfile.TemporaryDirectory() as folder, private_wire() as wire,
          peer_wire(wire.sensor, options.mtu) as link):
        try:
            sys.exit(not measure(Bench(options, wire, link, Path(folder))))
        except (BenchError, OSError) as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
