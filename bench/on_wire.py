"""A live sensor on one core, and tcpreplay on another, over a private wire."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from sensors import BenchError, without_sections
from veth import INTERFACE, Wire

PATIENCE = 600  # seconds, for compiling rules
SETTLING = 0.3  # seconds for a sensor to empty its ring and publish its counts
CPUS = sorted(os.sched_getaffinity(0))
OUTPUTS = """
stats: {enabled: yes, interval: 1}
outputs:
  - eve-log: {enabled: yes, filename: eve.json, types: [alert, stats]}
"""


def require_tools() -> None:
    if os.geteuid() or not shutil.which("tcpreplay") or len(CPUS) < 2:
        sys.exit("this needs root, tcpreplay and two processors")


class Sent(NamedTuple):
    packets: int
    megabits: float  # a second


@contextmanager
def running(command: list[str], log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with log.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield process
        finally:
            process.kill()


@dataclass
class Sender:
    process: "subprocess.Popen[bytes]"
    log: Path

    def finish(self) -> Sent:
        self.process.wait()
        said = self.log.read_text()
        packets, rate = re.search(r"Successful packets: +(\d+)", said), re.search(r"([\d.]+) Mbps", said)
        if not packets or not rate:
            raise BenchError(f"tcpreplay failed:\n{said[-1000:]}")
        time.sleep(SETTLING)
        return Sent(int(packets[1]), float(rate[1]))


@contextmanager
def sending(wire: Wire, trace: Path, megabits: int | None, folder: Path, *arguments: str) -> Iterator[Sender]:
    """Without a rate, it sends as fast as it can."""
    command = [*wire.sender.prefix, "taskset", "-c", str(CPUS[0]), "tcpreplay", "--preload-pcap", "--no-flow-stats",
               "-i", INTERFACE, f"--mbps={megabits}" if megabits else "--topspeed", *arguments, str(trace)]
    with running(command, folder / "tcpreplay.log") as process:
        yield Sender(process, folder / "tcpreplay.log")


@dataclass
class Sensor:
    process: "subprocess.Popen[bytes]"
    logs: Path
    read_to: int = 0
    latest: dict[str, Any] = field(default_factory=dict)

    @property
    def messages(self) -> str:
        return (self.logs / "messages").read_text(errors="replace")

    def busy_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def wait_for(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"the sensor ended or hangs:\n{self.messages[-1000:]}")
            time.sleep(0.05)

    def stats(self) -> dict[str, Any]:
        """The latest, or none. It reads each line of the log once."""
        with (self.logs / "eve.json").open("rb") as lines:
            lines.seek(self.read_to)
            for line in takewhile(lambda line: line.endswith(b"\n"), lines):
                self.read_to += len(line)
                if b'"event_type":"stats"' in line:
                    self.latest = json.loads(line)["stats"]
        return self.latest

    def stop(self) -> dict[str, Any]:
        """Gives the closing stats."""
        self.process.terminate()
        self.process.wait(PATIENCE)
        if self.process.returncode or not self.stats():
            raise BenchError(f"the sensor failed:\n{self.messages[-1000:]}")
        return self.latest


@contextmanager
def sensing(wire: Wire, command: list[str], logs: Path, settings: Path, more: str = "",
            interface: str = INTERFACE) -> Iterator[Sensor]:
    """Sounder or Suricata, with one worker. The outputs in `settings` are replaced, and `more` is added."""
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    (logs / "settings.yaml").write_text(without_sections(settings.read_text(), "outputs", "stats") + OUTPUTS + more)
    with running([*wire.sensor.prefix, "taskset", "-c", str(CPUS[-1]), *command, f"--af-packet={interface}",
                  "--runmode", "single", "-l", str(logs), "-c", str(logs / "settings.yaml")],
                 logs / "messages") as process:
        sensor = Sensor(process, logs)
        sensor.wait_for(lambda: re.search("capturing on|Engine started", sensor.messages))
        yield sensor
