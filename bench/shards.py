#!/usr/bin/env python3
"""Checks that shards' merged logs are the log of one run, byte for byte, and measures each shard's CPU time.

    bench/shards.py -S et-open.rules mix.pcap flood.pcap --counts 2,3,16
    bench/shards.py -S et-open.rules mix.pcap --counts 4 --rounds 5 --most 40

CPU time is the whole process's, with the loading of the rules, and the least of the rounds.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sensors import ROOT, BenchError

BENCH = ROOT / "bench"


@dataclass(frozen=True)
class Log:
    digest: bytes
    events: int
    size: int


def pieces(source: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: source.read(1 << 20), b"")


def log_of(source: IO[bytes]) -> Log:
    digest, events, size = hashlib.sha256(), 0, 0
    for piece in pieces(source):
        digest.update(piece)
        events += piece.count(b"\n")
        size += len(piece)
    return Log(digest.digest(), events, size)


def cpu_seconds(process: "subprocess.Popen[bytes]") -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise BenchError(f"{process.args!r} failed")
    return float(usage.ru_utime + usage.ru_stime)


def replay(command: list[str], logs: Path) -> float:
    shutil.rmtree(logs, ignore_errors=True)
    with subprocess.Popen([*command, "-l", str(logs)]) as process:
        return cpu_seconds(process)


def merge(binary: str, logs: list[Path]) -> tuple[Log, float]:
    with subprocess.Popen([binary, "merge", "--strict", "-q", *logs], stdout=subprocess.PIPE) as process:
        assert process.stdout
        return log_of(process.stdout), cpu_seconds(process)


def check(options: argparse.Namespace, capture: Path, count: int, folder: Path) -> bool:
    command = [options.sounder, "-q", "-r", str(capture), "-S", options.rules, "--threads", "1",
               "-c", str(BENCH / "settings.yaml"), "--set", "logging.default-log-level=warning",
               *([] if options.alerts_only else ["--include", str(BENCH / "every_event.yaml")])]
    commands = [command, *([*command, "--shard", f"{number}/{count}"] for number in range(1, count + 1))]
    rounds = [[replay(each, folder / str(number)) for number, each in enumerate(commands)]
              for _ in range(options.rounds)]
    whole, *shards = (min(times[number] for times in rounds) for number in range(count + 1))
    first, *logs = (folder / str(number) / "eve.json" for number in range(count + 1))
    with first.open("rb") as file:
        expected = log_of(file)
    merged, merging = merge(options.sounder, logs)
    shares = [100 * seconds / whole for seconds in shards]
    print(f"{capture.name}, {count} shards: {merged.events:,} events merged and {expected.events:,} in one run, "
          f"{'the same' if merged == expected else 'NOT THE SAME'}\n"
          f"  one run {whole:.2f} s; shards {' '.join(f'{share:.1f}%' for share in shares)}; merge {merging:.2f} s\n"
          f"  one run's log {expected.size / 1e6:,.0f} MB; the shards' "
          f"{sum(log.stat().st_size for log in logs) / 1e6:,.0f} MB", flush=True)
    return merged == expected and (options.most is None or max(shares) <= options.most)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("captures", nargs="+", type=Path)
    parser.add_argument("-S", dest="rules", required=True)
    parser.add_argument("--sounder", default=str(ROOT / "build" / "sounder"))
    parser.add_argument("--counts", default="2,3,16", help="the numbers of shards (%(default)s)")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--most", type=float, metavar="PERCENT", help="fail if a shard takes more of one run's time")
    parser.add_argument("--alerts-only", action="store_true", help="leave out the other types of event")
    options = parser.parse_args()
    passed = True
    try:
        for capture in options.captures:
            for count in map(int, options.counts.split(",")):
                with tempfile.TemporaryDirectory() as folder:
                    passed &= check(options, capture, count, Path(folder))
    except (BenchError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
