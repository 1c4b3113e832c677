"""A live sensor with an overflow peer behind it: another sensor, or a socket that the test answers from."""

import shutil
import socket
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pytest
from daemon_rig import PATIENCE, Rig, Sensor, output_of, rig_on
from harness import Sounder
from veth import INTERFACE, PEER_ADDRESSES, PEER_INTERFACE, SENSOR_ADDRESSES, peer_wire

SENSOR, PEER = SENSOR_ADDRESSES[0], PEER_ADDRESSES[0]
PORT = 4789
PROBE, REPORT = 1, 2
FORM = struct.Struct(">4sBBBxQQQQ")


def settings(*assignments: str) -> list[str]:
    return [word for assignment in assignments for word in ("--set", assignment)]


# Only the tests of silence want a peer given up, however loaded the machine is.
PATIENT = settings("overflow.timeout=600000")
HAND_ALL = settings("overflow.mark=0")


class Message(NamedTuple):
    magic: bytes
    version: int
    kind: int
    room: int
    token: int
    serial: int
    sent: int
    received: int


def peer_seen_by(sensor: Sensor) -> Any:
    return sensor.ask("overview")["peers"][0]


@dataclass
class Pair:
    front: Rig
    back: Rig
    link: socket.socket  # kept open, since closing one takes many milliseconds

    def start_peer(self, rules: str, *arguments: str, family: int = 0) -> Sensor:
        place = settings(f"overflow.listen={PEER_ADDRESSES[family]}", f"overflow.senders={SENSOR_ADDRESSES[family]}")
        return self.back.start(*place, *arguments, rules=rules, interface=PEER_INTERFACE)

    def start_sensor(self, rules: str, *arguments: str, family: int = 0) -> Sensor:
        """Returns once its peer has room."""
        sensor = self.front.start(*settings(f"overflow.peers={PEER_ADDRESSES[family]}"), *PATIENT, *arguments,
                                  rules=rules)
        sensor.wait_for(lambda: peer_seen_by(sensor)["room_percent"])
        return sensor

    def cut_trains(self) -> None:
        """As a real link does."""
        if not shutil.which("ethtool"):
            pytest.skip("needs ethtool")
        output_of(*self.front.wire.sensor.prefix, "ethtool", "-K", PEER_INTERFACE, "tx-udp-segmentation", "off")

    def play(self, frames: list[bytes]) -> None:
        for frame in frames:
            self.link.send(frame)


@pytest.fixture(name="pair")
def pair_fixture(rig: Rig, sounder: Sounder) -> Iterator[Pair]:
    with (rig_on(sounder, peer_wire(rig.wire.sensor)) as back,
          rig.wire.sender.open_socket(socket.AF_PACKET, socket.SOCK_RAW) as link):
        link.bind((INTERFACE, 0))
        yield Pair(rig, back, link)


@dataclass
class MockPeer:
    """It acts only while the test waits."""

    port: socket.socket
    room: int | None = 100  # None for silence
    distort: Callable[[Message], list[bytes]] = lambda report: [FORM.pack(*report)]
    frames: list[bytes] = field(default_factory=list)

    def serve_until(self, condition: Callable[[], object]) -> None:
        for _ in range(PATIENCE * 40):  # of probes
            if condition():
                return
            self.serve_one()
        pytest.fail("the sensor never got there")

    def serve_one(self) -> None:
        data, source = self.port.recvfrom(65536)
        if not data.startswith(b"SNDO"):
            self.frames.append(data[8:].rstrip(b"\xa5"))
        elif self.room is not None:
            probe = Message(*FORM.unpack_from(data))
            assert (probe.version, probe.kind) == (1, PROBE)
            for answer in self.distort(probe._replace(kind=REPORT, room=self.room, received=len(self.frames))):
                self.port.sendto(answer, source)


@pytest.fixture(name="mock")
def mock_fixture(pair: Pair) -> Iterator[MockPeer]:
    with pair.back.wire.sensor.open_socket(socket.AF_INET, socket.SOCK_DGRAM) as port:
        port.bind((PEER, PORT))
        port.settimeout(PATIENCE)
        yield MockPeer(port)
