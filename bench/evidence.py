#!/usr/bin/env python3
"""Times a replay that stores all packets and files, beside Suricata, and `extract` on a large store.

    bench/evidence.py web.pcap -c suricata.yaml -S et-open.rules --store-size 10

The outputs in the settings are replaced. Exits 1 if Sounder is not three times as fast, or if an
extraction takes a second.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from sensors import ROOT, BenchError, Task, replay_sounder, replay_suricata, without_sections

STORING = """
outputs:
  - eve-log: {enabled: yes, filetype: regular, filename: eve.json, types: [alert]}
  - pcap-log: {enabled: yes, filename: log.pcap, limit: 1000mb, mode: normal, conditional: all}
  - file-store: {enabled: yes, version: 2, force-filestore: yes, stream-depth: 0}
"""
RECORDING = """
outputs:
  - eve-log: {types: [flow]}
  - pcap-log: {filename: log.pcap, limit: 1000mb, compression: %s}
"""
SAMPLED_FLOWS = 20


class Flow(NamedTuple):
    packets: int
    id: int


def race(options: argparse.Namespace, folder: Path) -> bool:
    settings = folder / "storing.yaml"
    settings.write_text(without_sections(options.settings.read_text(), "outputs") + STORING)
    task = Task(options.capture, options.rules, settings, ())
    times = [(replay_sounder(options.sounder, task, 1).seconds,
              replay_suricata(options.suricata, task, 1, "single").seconds) for _ in range(options.runs)]
    ours, theirs = (median(run[engine] for run in times) for engine in (0, 1))
    print(f"storing everything, one core: Sounder {ours:.2f} s, Suricata {theirs:.2f} s, ratio {theirs / ours:.2f}")
    return theirs >= 3 * ours


def evict_from_cache(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_extraction(options: argparse.Namespace, logs: Path, flow: Flow, cold: bool) -> float:
    if cold:
        evict_from_cache(logs)
    start = time.monotonic()
    done = subprocess.run([options.sounder, "extract", "--flow-id", str(flow.id), "-l", logs, "-w", os.devnull],
                          capture_output=True, text=True, check=True)
    seconds = time.monotonic() - start
    if f"wrote {flow.packets} packets" not in done.stderr:
        raise BenchError(f"flow {flow.id} has {flow.packets} packets, but: {done.stderr}")
    return seconds


def extract(options: argparse.Namespace, folder: Path) -> bool:
    settings, logs = folder / "recording.yaml", folder / "logs"
    settings.write_text(RECORDING % options.compression)
    loops = -(-int(options.store_size * 1e9) // options.capture.stat().st_size)
    subprocess.run([options.sounder, "-c", settings, "--disable-detection", "-r", options.capture, "--loop", str(loops),
                    "-l", logs, "--quiet"], check=True)
    with (logs / "eve.json").open() as lines:
        flows = [Flow(event["flow"]["pkts_toserver"] + event["flow"]["pkts_toclient"], event["flow_id"])
                 for event in map(json.loads, lines) if event["proto"] == "TCP"]
    chosen = [max(flows), *random.Random(1).choices(flows, k=SAMPLED_FLOWS - 1)]
    stored, indexed = (sum(path.stat().st_size for path in logs.glob(name)) for name in ("log.pcap.*", ".*.idx"))
    print(f"{stored / 1e9:.1f} GB stored in {len(flows):,} TCP flows, with {indexed / 1e6:.0f} MB of indexes")
    slowest = 0.0
    for cold in (False, True):
        times = [time_extraction(options, logs, flow, cold) for flow in chosen]
        print(f"extract, {'from the disk' if cold else 'as written'}: median {median(times):.3f} s, "
              f"slowest {max(times):.3f} s")
        slowest = max(slowest, *times)
    return slowest < 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("capture", type=Path)
    parser.add_argument("-c", "--settings", type=Path, default=ROOT / "bench" / "settings.yaml")
    parser.add_argument("-S", "--rules", type=Path, default=ROOT / "rules" / "web.rules")
    parser.add_argument("--runs", type=int, default=3, help="of each engine; 0 leaves the race out (3)")
    parser.add_argument("--store-size", type=float, default=10, help="GB to extract from; 0 leaves that out (10)")
    parser.add_argument("--compression", default="none", choices=["none", "lz4", "zstd"])
    parser.add_argument("--sounder", default=str(ROOT / "build" / "sounder"))
    parser.add_argument("--suricata", default=shutil.which("suricata"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        try:
            fast = not (options.runs and options.suricata) or race(options, Path(folder))
            found = not options.store_size or extract(options, Path(folder))
        except (BenchError, OSError, subprocess.CalledProcessError) as error:
            sys.exit(str(error))
    sys.exit(not (fast and found))


if __name__ == "__main__":
    main()
