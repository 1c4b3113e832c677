"""A private wire for live tests and benchmarks: veth pairs between two namespaces with no other link."""

import ctypes
import os
import socket
import subprocess
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

INTERFACE = "wire0"
PEER_INTERFACE = "peer0"
SENSOR_ADDRESSES, PEER_ADDRESSES = ("198.18.0.1", "2001:2::1"), ("198.18.0.2", "2001:2::2")
CLONE_NEWNET = 0x40000000


def ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True, capture_output=True)


class Namespace(NamedTuple):
    name: str

    @property
    def prefix(self) -> list[str]:
        """What runs a command inside, with the same process ID."""
        return ["ip", "netns", "exec", self.name]

    def ip(self, arguments: str) -> None:
        ip(f"-n {self.name} {arguments}")

    def open_socket(self, family: int, kind: int) -> socket.socket:
        """A socket stays in the namespace of the thread that made it."""

        def enter_and_open() -> socket.socket:
            with open(f"/run/netns/{self.name}", "rb") as handle:
                if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), f"cannot enter {self.name}")
            return socket.socket(family, kind)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_open).result()


class Wire(NamedTuple):
    sender: Namespace
    sensor: Namespace

    def plug(self, interface: str = INTERFACE) -> None:
        self.sender.ip(f"link add {interface} type veth peer name {interface} netns {self.sensor.name}")
        for end in self:
            # Without an address, the kernel sends nothing of its own.
            end.ip(f"link set {interface} addrgenmode none")
            end.ip(f"link set {interface} mtu 65535 up")


@contextmanager
def existing(namespaces: Iterable[Namespace]) -> Iterator[None]:
    """Needs root."""
    with ExitStack() as made:
        for namespace in namespaces:
            ip(f"netns add {namespace.name}")
            made.callback(ip, f"netns delete {namespace.name}")
        yield


@contextmanager
def private_wire() -> Iterator[Wire]:
    wire = Wire(*(Namespace(f"sounder-{os.getpid()}-{end}-end") for end in Wire._fields))
    with existing(wire):
        wire.sensor.ip("link set lo up")
        wire.plug()
        yield wire


@contextmanager
def peer_wire(sensor: Namespace, mtu: int = 1500) -> Iterator[Wire]:
    """From a sensor to its overflow peer, which is that wire's sensor."""
    wire = Wire(sensor, Namespace(f"sounder-{os.getpid()}-peer"))
    with existing([wire.sensor]):
        wire.plug(PEER_INTERFACE)
        for end, (version4, version6) in zip(wire, (SENSOR_ADDRESSES, PEER_ADDRESSES)):
            end.ip(f"link set {PEER_INTERFACE} mtu {mtu}")
            end.ip(f"address add {version4}/24 dev {PEER_INTERFACE}")
            end.ip(f"address add {version6}/64 dev {PEER_INTERFACE} nodad")
        yield wire
