"""Runs a sensor that captures on no interface, and the real suricatasc. Tests import `bench` from here."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from daemon_rig import Sensor
from harness import Run, Sounder
from wire import End, ethernet, pcap, udp
from wire.messages import dns_query

DNS = "alert dns any any -> any any"
PROMPT = b">>> "


def find_suricatasc() -> str:
    """CI unpacks Debian's package, whose service it must not start."""
    stock = os.environ.get("STOCK_SURICATA_YAML")
    unpacked = stock and shutil.which(Path(stock).parents[2] / "usr/bin/suricatasc")
    return unpacked or shutil.which("suricatasc") or pytest.skip("needs suricatasc, from Debian's package suricata")


def queries(*names: str) -> list[bytes]:
    return [udp(End("10.0.0.5", port), End("10.0.0.53", 53), dns_query(name)) for port, name in enumerate(names, 1024)]


def capture_of(*names: str) -> bytes:
    return pcap(map(ethernet, queries(*names)))


class Client:
    """One session of suricatasc."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process = process
        self.commands = self.read().removeprefix("Command list: ").strip().split(", ")

    def read(self) -> str:
        assert self.process.stdout
        output = b""
        while not output.endswith(PROMPT):
            more = self.process.stdout.read(65536)
            assert more, output
            output += more
        return output.removesuffix(PROMPT).decode()

    def send(self, line: str, outcome: str) -> Any:
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())
        heading, _, message = self.read().partition("\n")
        assert heading == outcome, (line, heading, message)
        return json.loads(message)

    def __call__(self, line: str) -> Any:
        return self.send(line, "Success:")

    def refusal(self, line: str) -> Any:
        return self.send(line, "Error:")

    def is_idle(self) -> bool:
        return self("pcap-file-number") == 0 and self("pcap-current") == "None"


@dataclass
class Bench:
    sounder: Sounder
    folder: Path  # short enough for sockets
    cleanup: ExitStack

    def spawn(self, command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
        process = self.cleanup.enter_context(
            subprocess.Popen(command, cwd=self.folder, env=self.sounder.environment, **options))
        self.cleanup.callback(process.kill)
        return process

    def start(self, rules: str, *arguments: str) -> Sensor:
        """A system call that the filter lacks ends this sensor, instead of failing quietly."""
        command, logs = self.sounder.prepare(rules)
        log, socket, pid_file = logs.parent / "stderr", self.folder / "control", logs.parent / "pid"
        with log.open("wb") as file:
            process = self.spawn([*command, "--set", "security.seccomp=kill", f"--unix-socket={socket}", "--pidfile",
                                  str(pid_file), "--data-dir", str(self.folder / "data"), *arguments], stderr=file)
        sensor = Sensor(process, Run(0, "", "", logs), logs.parent / "test.rules", socket, log)
        sensor.wait_for(pid_file.exists)
        return sensor

    def client(self, sensor: Sensor) -> Client:
        return Client(self.spawn([find_suricatasc(), str(sensor.socket_path)], stdin=subprocess.PIPE,
                                 stdout=subprocess.PIPE, bufsize=0))

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def inspect(self, sensor: Sensor, client: Client, *names: str) -> Run:
        """Submits a capture of queries for these names, and waits for its log."""
        logs = self.new_folder()
        (logs / "in.pcap").write_bytes(capture_of(*names))
        client(f"pcap-file {logs}/in.pcap {logs}")
        sensor.wait_for(client.is_idle)
        return Run(0, "", "", logs)


@pytest.fixture(name="bench")
def bench_fixture(sounder: Sounder) -> Iterator[Bench]:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        yield Bench(Sounder(sounder.binary, folder, sounder.cache), folder, cleanup)
