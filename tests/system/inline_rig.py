"""Runs a sensor between a client and a server. Tests import the `path` fixture from here."""

import shutil
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import pytest
from daemon_rig import NO_LEAK_CHECK, PATIENCE, Rig, Sensor, rig_on
from harness import Sounder
from line import Line, pair_settings, private_line
from veth import INTERFACE, Namespace

SOL_PACKET, PACKET_AUXDATA, PACKET_VNET_HDR, PACKET_IGNORE_OUTGOING = 263, 8, 15, 23
ETH_P_ALL, VLAN_VALID, SO_RCVBUFFORCE = 3, 1 << 4, 33
OFFLOADS = struct.Struct("=BBHHHH")  # struct virtio_net_hdr
AS_SERVICE = ("setpriv", "--reuid=nobody", "--inh-caps=+net_raw,+net_admin", "--ambient-caps=+net_raw,+net_admin",
              "--no-new-privs")  # as the packaged unit runs it
SMALL_RING = ("--set", "af-packet.0.ring-size=2048", "--set", "af-packet.1.ring-size=2048")


class Plug:
    """Sends and receives whole frames at one end of the line."""

    def __init__(self, link: socket.socket, interface: str) -> None:
        self.link = link
        for option in (PACKET_AUXDATA, PACKET_VNET_HDR, PACKET_IGNORE_OUTGOING):
            link.setsockopt(SOL_PACKET, option, 1)
        link.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20)
        link.bind((interface, ETH_P_ALL))
        link.settimeout(PATIENCE)

    def send(self, *frames: bytes, offloads: bytes = bytes(OFFLOADS.size)) -> None:
        for frame in frames:
            self.link.send(offloads + frame)

    def receive_with_offloads(self) -> tuple[bytes, bytes]:
        """Puts back the tag that the kernel took off."""
        data, ((_, _, details),), _, _ = self.link.recvmsg(1 << 17, 64)
        status, *_, control, kind = struct.unpack("=IIIHHHH", details)
        offloads, frame = data[: OFFLOADS.size], data[OFFLOADS.size :]
        return (frame[:12] + struct.pack(">HH", kind, control) + frame[12:] if status & VLAN_VALID else frame), offloads

    def receive(self, count: int = 1) -> list[bytes]:
        return [self.receive_with_offloads()[0] for _ in range(count)]


@dataclass
class InPath:
    rig: Rig
    line: Line

    def start(self, rules: str, *arguments: str, as_service: bool = False) -> Sensor:
        command, logs = self.rig.command(rules, "--threads", "2", *arguments, interface=None)
        if as_service:
            for folder in (self.rig.folder, logs.parent, logs):
                shutil.chown(folder, "nobody")
            inside = len(self.line.sensor.prefix)
            command[inside : inside + 1] = [*AS_SERVICE, shutil.copy(self.rig.sounder.binary, self.rig.folder)]
        return self.rig.launch(command, logs, NO_LEAK_CHECK if as_service or "--user" in arguments else None)

    def start_pair(self, rules: str, *arguments: str, as_service: bool = False) -> Sensor:
        return self.start(rules, "--af-packet", *pair_settings(), *SMALL_RING, *arguments, as_service=as_service)

    def start_queue(self, rules: str, *arguments: str, as_service: bool = False) -> Sensor:
        if b"libnetfilter_queue.so" not in self.rig.sounder.binary.read_bytes():
            pytest.skip("built without NFQUEUE")
        return self.start(rules, "-q", "0", *arguments, as_service=as_service)

    def open_socket(self, place: Namespace, family: int, kind: int) -> socket.socket:
        opened = self.rig.cleanup.enter_context(place.open_socket(family, kind))
        opened.settimeout(PATIENCE)
        return opened

    def plugs(self, interface: str = INTERFACE) -> list[Plug]:
        """The client's, and the server's."""
        return [Plug(self.open_socket(place, socket.AF_PACKET, socket.SOCK_RAW), interface)
                for place in (self.line.client, self.line.server)]


@pytest.fixture(name="path")
def path_fixture(sounder: Sounder) -> Iterator[InPath]:
    if not all(map(shutil.which, ("iptables-legacy", "curl", "nginx"))):
        pytest.skip("needs iptables, curl and nginx")
    with rig_on(sounder, private_line()) as rig:
        yield InPath(rig, rig.wire)
