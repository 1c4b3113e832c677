#!/usr/bin/env python3
"""Write a capture of harmless traffic with attacks that the starter rules find.

The same kind, seed and size give the same file.
"""

import argparse
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from attacks import ATTACKS, Hosts
from traffic import Flow, Traffic
from wire import ethernet
from wire.files import pcap_records, ticks

Weights = dict[Callable[[Traffic], Flow], int]


class Kind(NamedTuple):
    help: str
    flows: Weights
    at_once: int = 64
    size: int = 100 << 20
    step: int = 10_000  # nanoseconds from one packet to the next
    attacks: tuple[int, ...] = tuple(ATTACKS)


DEMO_ATTACKS = (9100004, 9100001, 9100021, 9100123, 9100100, 9100120, 9100160, 9100140, 9100220,
                9100200, 9100300, 9100242, 9100240)
WEB_FLOWS: Weights = {Traffic.http: 4, Traffic.tls: 3, Traffic.dns: 5}
OTHER_FLOWS: Weights = {Traffic.ssh: 1, Traffic.mail: 1, Traffic.media: 1, Traffic.ping: 1}
OFFICE_FLOWS: Weights = {Traffic.tls: 36, Traffic.quic: 18, Traffic.dns: 30, Traffic.http: 2, **OTHER_FLOWS}
KINDS = {
    "demo": Kind("a short break-in amid browsing", WEB_FLOWS, 3, 100 << 10, 20_000_000, DEMO_ATTACKS),
    "mix": Kind("web, mail, SSH, media and pings", WEB_FLOWS | OTHER_FLOWS, 256),
    "web": Kind("HTTP with gzip, TLS and DNS", WEB_FLOWS),
    "office": Kind("an uplink on which nine bytes in ten are TLS or QUIC", OFFICE_FLOWS, 256),
    "elephant": Kind("one long connection", {Traffic.elephant: 1}, 1),
    "flood": Kind("small packets, each a new flow", {Traffic.flood: 1}, 1, 30 << 20, 1000),
}


def background(kind: Kind, traffic: Traffic) -> Iterator[bytes]:
    """Interleaves flows without end."""

    def new_flow() -> Flow:
        return traffic.random.choices(list(kind.flows), list(kind.flows.values()))[0](traffic)

    flows = [new_flow() for _ in range(kind.at_once)]
    while True:
        slot = traffic.random.randrange(len(flows))
        if packet := next(flows[slot], None):
            yield packet
        else:
            flows[slot] = new_flow()


def packets(kind: Kind, seed: int, size: int) -> Iterator[bytes]:
    """About `size` bytes, with the attacks evenly apart and each between hosts of its own."""
    harmless, written = background(kind, Traffic(seed, small=size < 1 << 20)), 0
    for number, sid in enumerate(kind.attacks, 1):
        while written < size * number // len(kind.attacks):
            packet = next(harmless)
            written += len(packet) + 30  # with its Ethernet and record headers
            yield packet
        yield from ATTACKS[sid](Hosts(f"10.0.2.{number}", f"203.0.113.{number}"))


def records(name: str, seed: int = 1, size: int | None = None) -> Iterator[bytes]:
    kind = KINDS[name]
    return pcap_records(map(ethernet, packets(kind, seed, size or kind.size)), times=ticks(kind.step))


def byte_count(text: str) -> int:
    match = re.fullmatch(r"([1-9]\d*) ?([kmg]?)b?", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(f"expected a size such as 500k, 200M or 1G, not {text!r}")
    return int(match[1]) << {"": 0, "k": 10, "m": 20, "g": 30}[match[2]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS, help="; ".join(f"{name}: {kind.help}" for name, kind in KINDS.items()))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=byte_count, help="of the harmless traffic, such as 200M")
    parser.add_argument("-o", "--output", type=Path, help="the file to write (default: KIND.pcap)")
    args = parser.parse_args()
    path = args.output or Path(f"{args.kind}.pcap")
    try:
        with path.open("wb") as file:
            file.writelines(records(args.kind, args.seed, args.size))
    except OSError as error:
        sys.exit(f"cannot write {path}: {error.strerror}")


if __name__ == "__main__":
    main()
