#!/usr/bin/env python3
"""What does a sensor in the path cost, beside Suricata in its place? Needs root, wrk, nginx and two processors.

    bench/inline.py et-open.rules

A client, the sensor and a web server are in three network namespaces, and every `alert` rule is made a `drop`.
The sensor has one processor, and the client and the server share another. Figures are medians of interleaved runs.
The status is 1 if Sounder adds more to a round trip than Suricata, at the median or the 99th percentile, or moves
less than three times as much for its CPU time.
"""

import argparse
import json
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from line import FAR, NEAR, SERVER, Line, configure, private_line, run_in
from on_wire import CPUS, Sensor, running
from sensors import ROOT, BenchError
from veth import INTERFACE

LEAST_RATIO = 3
SIZES = {"small": 256, "bulk": 8 << 20}
CONNECTIONS = {"small": 64, "bulk": 4}
HEADERS = ("Host: www.example.com", "Accept: */*",
           "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0")
PAUSE = 0.002  # seconds between the requests whose round trips are timed
ON_HOSTS_CPU = ("taskset", "-c", str(CPUS[0]))
WAYS_IN = f"""
af-packet:
  - {{interface: {NEAR}, copy-iface: {FAR}, cluster-id: 98}}
  - {{interface: {FAR}, copy-iface: {NEAR}, cluster-id: 99}}
  - {{interface: default, copy-mode: ips, threads: 1, defrag: no, use-mmap: yes, ring-size: 32768}}
nfq: {{batchcount: 20}}
"""
WRK_REPORT = """
done = function(totals)
    local failed = totals.errors
    io.write(string.format("totals %d %d %d %d\\n", totals.requests, totals.bytes, totals.duration,
                           failed.connect + failed.read + failed.write + failed.status))
end
"""


class Figures(NamedTuple):
    median: float  # of the round trip, in microseconds
    tail: float
    bulk: float  # Gb/s
    bulk_for_cpu: float  # Gb for each second of the sensor's CPU time
    small: float  # requests a second
    small_for_cpu: float


@dataclass
class Bench:
    options: argparse.Namespace
    line: Line
    way: str
    folder: Path

    def connect(self) -> None:
        self.line.plug()
        self.line.address(routed=self.way == "queue")
        for host in (self.line.client, self.line.server):
            # Otherwise a veth runs the receiver's TCP within the sensor's call to send, and on its account.
            subprocess.run([*host.prefix, "tee", f"/sys/class/net/{INTERFACE}/queues/rx-0/rps_cpus"], check=True,
                           input=",".join(f"{1 << CPUS[0] >> shift & 0xFFFFFFFF:x}"
                                          for shift in range(CPUS[0] // 32 * 32, -1, -32)).encode(),
                           capture_output=True)

    def set_offloads(self, on: bool) -> None:
        state = "on" if on else "off"
        for host in (self.line.client, self.line.server):
            run_in(host, f"ethtool -K {INTERFACE} tx {state} tso {state} gso {state}")

    @contextmanager
    def kernel_alone(self) -> Iterator[None]:
        self.set_offloads(self.options.offloads)
        if self.way == "pair":
            configure(self.line.sensor, ["link add plain type bridge", f"link set {NEAR} master plain",
                                         f"link set {FAR} master plain", "link set plain up"])
        yield
        if self.way == "pair":
            self.line.sensor.ip("link delete plain")

    @contextmanager
    def sensing(self, command: list[str]) -> Iterator[Sensor]:
        logs = self.folder / "logs"
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir()
        way_in = ["-q", "0"] if self.way == "queue" else ["--af-packet"]
        changes = [word for assignment in self.options.set for word in ("--set", assignment)]
        with running([*self.line.sensor.prefix, "taskset", "-c", str(CPUS[-1]), *command, *way_in, *changes, "-l",
                      str(logs), "-S", str(self.folder / "drop.rules"), "-c", str(self.folder / "settings.yaml")],
                     logs / "messages") as process:
            sensor = Sensor(process, logs)
            sensor.wait_for(lambda: re.search("capturing on|Engine started", sensor.messages))
            if self.way == "queue":
                self.line.firewall("-A FORWARD -j NFQUEUE")
            yield sensor
            self.line.firewall("-F")
        fired = {json.loads(line)["alert"]["signature"] for line in (logs / "eve.json").read_text().splitlines()}
        if fired:
            raise BenchError(f"{command[0]} did not pass the benchmark's traffic; leave out these rules: {fired}")

    def sounder(self) -> AbstractContextManager[Sensor]:
        self.set_offloads(self.options.offloads)
        return self.sensing([self.options.sounder, "--threads", "1"])

    def suricata(self) -> AbstractContextManager[Sensor]:
        self.set_offloads(self.options.offloads and self.way == "queue")  # its pairs cannot forward merged frames
        return self.sensing([self.options.peer, "--runmode", "workers", "--set",
                             f"classification-file={ROOT / 'rules' / 'classification.config'}"])

    def round_trips(self) -> list[float]:
        """Of small requests, one at a time."""
        request = "\r\n".join(("GET /small HTTP/1.1", *HEADERS, "", "")).encode()
        body, times = (self.folder / "small").read_bytes(), list[float]()
        while len(times) < self.options.trips:
            with self.line.client.open_socket(socket.AF_INET, socket.SOCK_STREAM) as client:
                client.settimeout(10)
                client.connect((SERVER, 80))
                for _ in range(50):
                    time.sleep(PAUSE)
                    start, answer = time.perf_counter(), b""
                    client.sendall(request)
                    while not answer.endswith(body):
                        if not (more := client.recv(4096)):
                            raise BenchError("the server closed the connection")
                        answer += more
                    times.append((time.perf_counter() - start) * 1e6)
        return times

    def load(self, kind: str, sensor: Sensor | None) -> tuple[float, float]:
        """Gb or requests: for each second, and for each second of the sensor's CPU time."""
        before = sensor.busy_seconds() if sensor else 0
        said = subprocess.run([*self.line.client.prefix, "wrk", "-t1", f"-c{CONNECTIONS[kind]}",
                               f"-d{self.options.seconds}", "-s", str(self.folder / "report.lua"),
                               *(f"-H{header}" for header in HEADERS), f"http://{SERVER}/{kind}"],
                              check=True, capture_output=True, text=True, timeout=self.options.seconds + 60).stdout
        used = sensor.busy_seconds() - before if sensor else 0
        requests, size, microseconds, failures = map(int, said.partition("totals")[2].split())
        if failures or not size:
            raise BenchError(f"requests failed:\n{said}")
        work = size * 8 / 1e9 if kind == "bulk" else requests
        return work / microseconds * 1e6, work / used if sensor else 0

    def measure(self, sensor: Sensor | None) -> Figures:
        os.sched_setaffinity(0, CPUS[:1])
        times = self.round_trips()
        small, bulk = self.load("small", sensor), self.load("bulk", sensor)
        return Figures(median(times), quantiles(times, n=100)[-1], *bulk, *small)

    def compare(self) -> list[Figures]:
        """Of the kernel alone, Sounder and Suricata."""
        runs: list[list[Figures]] = [[], [], []]
        self.connect()
        with self.line.serving(self.folder, prefix=ON_HOSTS_CPU):
            for _ in range(self.options.runs):
                for results, start in zip(runs, (self.kernel_alone, self.sounder, self.suricata)):
                    with start() as sensor:
                        results.append(self.measure(sensor))
        return [Figures(*(median(column) for column in zip(*results))) for results in runs]


def report(way: str, alone: Figures, own: Figures, peer: Figures) -> bool:
    print(f"\nThrough a {way}. Without a sensor, a round trip takes {alone.median:,.0f} µs "
          f"({alone.tail:,.0f} µs at the 99th percentile).\n")
    print("| Sensor | Added, median | Added, 99th percentile | Bulk | For a CPU second | Small requests "
          "| For a CPU second |\n|---|--:|--:|--:|--:|--:|--:|")
    for name, each in (("Sounder", own), ("Suricata", peer)):
        print(f"| {name} | {each.median - alone.median:,.0f} µs | {each.tail - alone.tail:,.0f} µs "
              f"| {each.bulk:.2f} Gb/s | {each.bulk_for_cpu:.2f} Gb "
              f"| {each.small:,.0f}/s | {each.small_for_cpu:,.0f} |")
    bulk, small = own.bulk_for_cpu / peer.bulk_for_cpu, own.small_for_cpu / peer.small_for_cpu
    print(f"| Ratio | | | | {bulk:.1f} | | {small:.1f} |")
    missed = [target for target, held in (
        ("the median round trip", own.median <= peer.median), ("the 99th percentile", own.tail <= peer.tail),
        ("bulk throughput", bulk >= LEAST_RATIO), ("small requests", small >= LEAST_RATIO)) if not held]
    if missed:
        print(f"\nMissed: {', '.join(missed)}.")
    return not missed


def write_files(folder: Path, rules: Path, settings: Path) -> None:
    (folder / "settings.yaml").write_text(settings.read_text() + WAYS_IN)
    (folder / "drop.rules").write_bytes(re.sub(rb"(?m)^alert ", b"drop ", rules.read_bytes()))
    (folder / "report.lua").write_text(WRK_REPORT)
    for name, size in SIZES.items():
        (folder / name).write_bytes(random.Random(1).randbytes(size))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rules", type=Path, help="one rule file")
    parser.add_argument("-c", "--settings", type=Path, default=ROOT / "bench" / "settings.yaml", help="for both")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting, for both")
    parser.add_argument("--way", choices=("pair", "queue"), help="only this way in")
    parser.add_argument("--offloads", action="store_true",
                        help="let the hosts send merged frames, except through Suricata's pair")
    parser.add_argument("--runs", type=int, choices=range(1, 21), default=3, metavar="N", help="of each sensor (3)")
    parser.add_argument("--seconds", type=int, choices=range(1, 61), default=4, metavar="N", help="of each load (4)")
    parser.add_argument("--trips", type=int, choices=range(100, 20001), default=2000, metavar="N",
                        help="round trips to time (2000)")
    parser.add_argument("--sounder", default=str(ROOT / "build" / "sounder"), metavar="PROGRAM")
    parser.add_argument("--peer", default="suricata", metavar="PROGRAM")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    tools = ("ethtool", "iptables-legacy", "nginx", "wrk", options.peer)
    if os.geteuid() or len(CPUS) < 2 or not all(map(shutil.which, tools)):
        sys.exit(f"this needs root, two processors, and these programs: {', '.join(tools)}")
    held = []
    try:
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), options.rules, options.settings)
            for way in [options.way] if options.way else ["pair", "queue"]:
                with private_line() as line:
                    held.append(report(way, *Bench(options, line, way, Path(folder)).compare()))
    except (BenchError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bench: {error}")
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
