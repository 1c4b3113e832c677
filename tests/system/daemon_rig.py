"""Runs a live sensor on a private wire. Tests import the `rig` fixture from here."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from harness import INSIDE, OUTSIDE, ROOT, TIME_LIMIT, Run, Sounder, rule
from wire import End, ethernet, udp

sys.path.append(str(ROOT / "bench"))

from veth import INTERFACE, Wire, private_wire  # noqa: E402  (it needs the path above)

PATIENCE = 30  # seconds; only a failure reaches it
# LeakSanitizer cannot trace a process that has changed its user.
NO_LEAK_CHECK = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}


def word_rule(word: str, sid: int) -> str:
    return rule(f'content:"{word}";', sid, "alert udp any any -> any any")


def datagrams(word: str, count: int = 1) -> list[bytes]:
    """Each in a flow of its own."""
    return [udp(End(INSIDE.address, 1024 + number), OUTSIDE, word.encode()) for number in range(count)]


RULES = word_rule("apple", 1)


def wait_until(condition: Callable[[], object], explain: Callable[[], str] = str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.01)


def process_status(pid: int | str) -> dict[str, str]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def thread_statuses(pid: int) -> list[dict[str, str]]:
    return [process_status(f"{pid}/task/{thread}") for thread in os.listdir(f"/proc/{pid}/task")]


def is_sanitized(binary: Path) -> bool:
    program = binary.read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


@dataclass
class Sensor:
    process: "subprocess.Popen[bytes]"
    run: Run
    rules: Path
    socket_path: Path
    log: Path

    @property
    def messages(self) -> str:
        return self.log.read_text()

    def wait_for(self, condition: Callable[[], object]) -> None:
        wait_until(lambda: condition() or self.process.poll() is not None, lambda: self.messages)
        assert self.process.poll() is None, self.messages

    def wait_for_message(self, text: str, count: int = 1) -> None:
        self.wait_for(lambda: self.messages.count(text) >= count)

    def wait_for_alerts(self, sid: int, count: int = 1) -> None:
        self.wait_for(lambda: self.run.sids[sid] >= count)

    def connect(self) -> socket.socket:
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(PATIENCE)
        client.connect(str(self.socket_path))
        return client

    def request(self, command: str) -> Any:
        with self.connect() as client, client.makefile() as replies:
            client.sendall(json.dumps({"command": command}).encode())
            return json.loads(replies.readline())

    def ask(self, command: str) -> Any:
        reply = self.request(command)
        assert reply["return"] == "OK", reply
        return reply["message"]

    def counter(self, name: str) -> int:
        value = self.ask("dump-counters")
        for part in name.split("."):
            value = value[part]
        return int(value)

    def stop(self) -> Run:
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.messages
        return self.run


@dataclass
class Rig:
    sounder: Sounder
    wire: Wire
    folder: Path  # short enough for sockets, and open to other users
    cleanup: ExitStack

    def command(self, rules: str, *arguments: str, interface: str | None = INTERFACE) -> tuple[list[str], Path]:
        """A system call that the filter lacks ends this sensor, instead of failing quietly."""
        command, logs = self.sounder.prepare(rules)
        return [*self.wire.sensor.prefix, *command, *(["-i", interface] if interface else []),
                "--set", "security.seccomp=kill", f"--unix-socket={self.folder}/control", *arguments], logs

    def launch(self, command: list[str], logs: Path, environment: dict[str, str] | None = None) -> Sensor:
        log = logs.parent / "stderr"
        with log.open("wb") as file:
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=file, cwd=self.folder,
                                       env=self.sounder.environment | (environment or {}))
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.send_signal, signal.SIGKILL)
        sensor = Sensor(process, Run(0, "", "", logs), logs.parent / "test.rules", self.folder / "control", log)
        sensor.wait_for_message("capturing on")
        return sensor

    def start(self, *arguments: str, rules: str = RULES, interface: str | None = INTERFACE,
              environment: dict[str, str] | None = None) -> Sensor:
        return self.launch(*self.command(rules, *arguments, interface=interface), environment)

    def refusal(self, *arguments: str, interface: str | None = INTERFACE) -> str:
        """What a start that must fail says."""
        return self.sounder.execute(*self.command(RULES, *arguments, interface=interface), status=1).stderr

    def send(self, packets: list[bytes], interface: str = INTERFACE) -> None:
        with self.wire.sender.open_socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
            link.bind((interface, 0))
            for packet in packets:
                link.send(ethernet(packet))

    def client(self, *arguments: str, status: int = 0) -> Run:
        """Runs `sounder ctl` or `sounder top`."""
        command = [str(self.sounder.binary), *arguments, "--socket", str(self.folder / "control")]
        return self.sounder.execute(command, self.folder, status)


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIME_LIMIT, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def rig_on(sounder: Sounder, network: AbstractContextManager[Wire]) -> Iterator[Rig]:
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("needs root and iproute2")
    with ExitStack() as cleanup:
        try:
            wire = cleanup.enter_context(network)
        except subprocess.CalledProcessError as refusal:
            pytest.skip(f"cannot make network namespaces: {refusal.stderr}")
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        yield Rig(Sounder(sounder.binary, folder, sounder.cache), wire, folder, cleanup)


@pytest.fixture(name="rig")
def rig_fixture(sounder: Sounder) -> Iterator[Rig]:
    with rig_on(sounder, private_wire()) as rig:
        yield rig
