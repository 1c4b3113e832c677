"""Link layers, which make a frame of a packet, and tunnels, which make another packet."""

import struct
from collections.abc import Sequence

from .packets import End, ip, udp

MACS = bytes.fromhex("020000000002 020000000001")
NEAR, FAR = "192.0.2.1", "192.0.2.2"  # the ends of every tunnel


def _by_version(packet: bytes, four: int, six: int) -> int:
    return six if packet[0] >> 4 == 6 else four


def ether_type(packet: bytes) -> bytes:
    return b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"


def ethernet(packet: bytes, vlans: Sequence[int] = ()) -> bytes:
    """Padded to Ethernet's least length, as on the wire."""
    tags = b"".join(struct.pack(">HH", 0x8100 if depth == len(vlans) else 0x88A8, vlan)
                    for depth, vlan in enumerate(vlans, 1))
    return (MACS + tags + ether_type(packet) + packet).ljust(60, b"\0")


def loopback(packet: bytes) -> bytes:
    return struct.pack("<I", _by_version(packet, 2, 30)) + packet


def cooked(packet: bytes) -> bytes:
    return struct.pack(">HHH8x", 0, 1, 6) + ether_type(packet) + packet


def cooked2(packet: bytes) -> bytes:
    return ether_type(packet) + struct.pack(">HIHBB8x", 0, 2, 1, 0, 6) + packet


def ppp(packet: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, 3, _by_version(packet, 0x21, 0x57)) + packet


def pppoe(packet: bytes) -> bytes:
    return MACS + struct.pack(">HBBHH", 0x8864, 0x11, 0, 1, len(packet) + 2) + ppp(packet)[2:]


def mpls(packet: bytes) -> bytes:
    return MACS + struct.pack(">HII", 0x8847, 100 << 12 | 64, 200 << 12 | 0x100 | 64) + packet


def nsh(packet: bytes) -> bytes:
    return MACS + struct.pack(">HHBBI", 0x894F, 0x0FC2, 2, _by_version(packet, 1, 2), 0x1FF) + packet


def ip_in_ip(packet: bytes, near: str = NEAR, far: str = FAR) -> bytes:
    return ip(near, far, _by_version(packet, 4, 41), packet)


def gre(packet: bytes) -> bytes:
    return ip(NEAR, FAR, 47, b"\x20\x00" + ether_type(packet) + struct.pack(">I", 7) + packet)


def erspan(packet: bytes, kind: int) -> bytes:
    """Of type I, II or III."""
    header = {1: "0000 88be", 2: "1000 88be 00000001 10000001 00000000",
              3: "1000 22eb 00000001 20000001 00000000 00000000"}[kind]
    return ip(NEAR, FAR, 47, bytes.fromhex(header) + ethernet(packet))


def vxlan(packet: bytes, vni: int = 1) -> bytes:
    return udp(End(NEAR, 50000), End(FAR, 4789), struct.pack(">II", 8 << 24, vni << 8) + ethernet(packet))


def geneve(packet: bytes, vni: int = 1) -> bytes:
    """With one empty option."""
    header = struct.pack(">BBHIHBB", 1, 0, 0x6558, vni << 8, 0xFFFF, 1, 0)
    return udp(End(NEAR, 50000), End(FAR, 6081), header + ethernet(packet))


def teredo(packet: bytes) -> bytes:
    return udp(End(NEAR, 50000), End(FAR, 3544), packet)


def hdlc(packet: bytes) -> bytes:
    return b"\x0f\0" + ether_type(packet) + packet


def snap(packet: bytes) -> bytes:
    return b"\xaa\xaa\3\0\0\0" + ether_type(packet) + packet


def llc(packet: bytes, tags: bytes = b"") -> bytes:
    """An 802.3 frame, which has a length in place of a type."""
    return MACS + tags + struct.pack(">H", len(snap(packet))) + snap(packet)


def macsec(packet: bytes, sci: bytes = b"", flags: int = 0) -> bytes:
    body = ether_type(packet) + packet
    tag = struct.pack(">HBBI", 0x88E5, flags | (0x20 if sci else 0), len(body) if len(body) < 48 else 0, 1)
    return MACS + tag + sci + body + b"sixteen-byte ICV"


def wifi_header(flags: int = 1, qos: int | None = 0) -> bytes:
    """Of a data frame. The flags say whether it has a fourth address (3) and HT control (0x80)."""
    header = bytes([0x08 if qos is None else 0x88, flags, 0, 0]) + MACS + MACS[:6] + bytes(2)
    header += MACS[6:] if flags & 3 == 3 else b""
    return header if qos is None else header + bytes([qos, 0]) + bytes(4 if flags & 0x80 else 0)


def wifi(packet: bytes, flags: int = 1, qos: int | None = 0) -> bytes:
    return wifi_header(flags, qos) + snap(packet)


def amsdu(packets: Sequence[bytes]) -> bytes:
    body = b""
    for packet in packets:
        body += bytes(-len(body) % 4) + llc(packet)
    return wifi_header(qos=0x80) + body


def radiotap(frame: bytes, flags: int = 0) -> bytes:
    """With a second bitmap, so that the timestamp before the flags needs padding."""
    header = struct.pack("<HHII4xQB", 0, 25, 1 << 31 | 3, 0, 2**64 - 1, flags)
    return header + frame + (b"FCS!" if flags & 0x10 else b"")


def ppi(frame: bytes, link: int = 105, flags: int = 0) -> bytes:
    return struct.pack("<HHIHHQH10x", 0, 32, link, 2, 20, 0, flags) + frame + (b"FCS!" if flags & 1 else b"")


def nflog(packet: bytes, order: str = "<") -> bytes:
    attributes = ((1, ether_type(packet) + b"\1\0"), (10, b"drop\0"), (9, packet))
    return bytes([_by_version(packet, 2, 10), 0, 0, 1]) + b"".join(
        struct.pack(order + "HH", 4 + len(value), kind) + value + bytes(-len(value) % 4) for kind, value in attributes)


def pflog(packet: bytes, length: int = 61) -> bytes:
    return bytes([length, _by_version(packet, 2, 24)]).ljust(length + -length % 4, b"\0") + packet


def to_port(port: int, payload: bytes) -> bytes:
    return udp(End(NEAR, 50000), End(FAR, port), payload)


def tzsp(frame: bytes, encapsulation: int = 1) -> bytes:
    """With padding and one tag."""
    return to_port(37008, struct.pack(">BBH", 1, 0, encapsulation) + b"\0\x0a\1\1\1" + frame)


def gtp(packet: bytes, extensions: int = 0) -> bytes:
    options = bytes(3) + b"\x85\1\0\x09" * extensions + b"\0" if extensions else b""
    header = struct.pack(">BBHI", 0x34 if extensions else 0x30, 255, len(options + packet), 7)
    return to_port(2152, header + options + packet)


def capwap(frame: bytes, native: bool = False) -> bytes:
    """With the radio's address."""
    return to_port(5247, struct.pack(">II", 4 << 19 | 1 << 9 | native << 8 | 0x10, 0) + b"\6radio!\0" + frame)


def l2tp2(packet: bytes) -> bytes:
    """With every optional field."""
    return to_port(1701, struct.pack(">7H3x", 0x4A02, 17 + len(ppp(packet)), 1, 2, 3, 4, 3) + ppp(packet))


def l2tp3(frame: bytes, cookie: bytes = b"", in_udp: bool = False) -> bytes:
    session = struct.pack(">I", 9) + cookie + frame
    return to_port(1701, b"\0\3\0\0" + session) if in_udp else ip(NEAR, FAR, 115, session)


def gre_of_type(kind: int, body: bytes) -> bytes:
    return ip(NEAR, FAR, 47, struct.pack(">HH", 0, kind) + body)
