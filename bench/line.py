"""A client, a sensor and a web server in a row: three namespaces with no other link. For tests and benchmarks."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from veth import INTERFACE, Namespace, existing

NEAR, FAR = "near0", "far0"  # the sensor's interfaces, towards the client and the server
CLIENT, SERVER = "10.0.0.5", "198.51.100.7"
CLIENT6, SERVER6 = "2001:db8::5", "2001:db8:1::7"
GATEWAYS = {CLIENT: "10.0.0.1", SERVER: "198.51.100.1", CLIENT6: "2001:db8::1", SERVER6: "2001:db8:1::1"}
PATIENCE = 30  # seconds

NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{}}
http {{
    access_log {access_log};
    client_body_temp_path {folder}; fastcgi_temp_path {folder}; proxy_temp_path {folder};
    scgi_temp_path {folder}; uwsgi_temp_path {folder};
    keepalive_requests 100; sendfile on; gzip on; gzip_types text/plain;
    server {{ listen 80; listen [::]:80; root {folder}; }}
}}
"""


def run_in(place: Namespace, command: str) -> str:
    return subprocess.run([*place.prefix, *command.split()], check=True, capture_output=True, text=True).stdout


def configure(place: Namespace, commands: list[str]) -> None:
    subprocess.run(["ip", "-n", place.name, "-batch", "-"], input="\n".join(commands), check=True, text=True,
                   capture_output=True)


def with_address(interface: str, address: str) -> str:
    return f"address add {address}/64 dev {interface} nodad" if ":" in address else (
        f"address add {address}/24 brd + dev {interface}")


def pair_settings(mode: str = "ips", pairs: tuple[tuple[str, str], ...] = ((NEAR, FAR),)) -> list[str]:
    ports = [ends for one, other in pairs for ends in ((one, other), (other, one))]
    return [word for number, (own, peer) in enumerate(ports)
            for key, value in (("interface", own), ("copy-mode", mode), ("copy-iface", peer))
            for word in ("--set", f"af-packet.{number}.{key}={value}")]


class Line(NamedTuple):
    client: Namespace
    sensor: Namespace
    server: Namespace

    def plug(self, near: str = NEAR, far: str = FAR, outer: str = INTERFACE, mtu: int = 1500) -> None:
        ends = ((near, self.client), (far, self.server))
        # Without an address, the kernel sends nothing of its own.
        configure(self.sensor, [command for port, host in ends for command in (
            f"link add {port} mtu {mtu} type veth peer name {outer} mtu {mtu} netns {host.name}",
            f"link set {port} addrgenmode none", f"link set {port} up")])
        for _, host in ends:
            configure(host, [f"link set {outer} addrgenmode none", f"link set {outer} up"])

    def address(self, routed: bool) -> None:
        """The sensor routes between the two hosts, or else they take each other for neighbours."""
        for host, port, addresses in ((self.client, NEAR, (CLIENT, CLIENT6)), (self.server, FAR, (SERVER, SERVER6))):
            commands = [with_address(INTERFACE, address) for address in addresses]
            for address in addresses:
                way = f"via {GATEWAYS[address]}" if routed else f"dev {INTERFACE}"
                commands.append(f"route add {'::' if ':' in address else '0.0.0.0'}/0 {way}")
            configure(host, commands)
            if routed:
                configure(self.sensor, [with_address(port, address)
                                        for address in (*map(GATEWAYS.__getitem__, addresses), "fe80::1")])
        if routed:
            subprocess.run([*self.sensor.prefix, "tee", "/proc/sys/net/ipv4/ip_forward",
                            "/proc/sys/net/ipv6/conf/all/forwarding"], input=b"1", check=True, capture_output=True)

    def firewall(self, rule: str, versions: tuple[str, ...] = ("iptables", "ip6tables")) -> None:
        """The legacy tools work also where nftables has no queue."""
        for tool in versions:
            run_in(self.sensor, f"{tool}-legacy -w {rule}")

    @contextmanager
    def serving(self, folder: Path, access_log: Path | None = None, prefix: tuple[str, ...] = ()) -> Iterator[None]:
        settings = folder / "nginx.conf"
        settings.write_text(NGINX.format(folder=folder, access_log=access_log or "off"))
        with subprocess.Popen([*self.server.prefix, *prefix, "nginx", "-e", "stderr", "-c", str(settings)]) as server:
            try:
                deadline = time.monotonic() + PATIENCE
                while not (folder / "nginx.pid").exists():  # it is written once the sockets listen
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise OSError("nginx did not start")
                    time.sleep(0.005)
                yield
            finally:
                server.kill()
                (folder / "nginx.pid").unlink(missing_ok=True)


@contextmanager
def private_line() -> Iterator[Line]:
    """Needs root. Nothing is plugged in yet."""
    line = Line(*(Namespace(f"sounder-{os.getpid()}-line-{place}") for place in Line._fields))
    with existing(line):
        line.sensor.ip("link set lo up")
        yield line
