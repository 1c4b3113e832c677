"""A short session of MQTT, PostgreSQL, RFB, BitTorrent's DHT and each industrial protocol."""

import struct

Turns = list[tuple[int, bytes]]  # the sender is 0 for the client and 1 for the server


def mqtt(head: int, *parts: bytes | str) -> bytes:
    body = b"".join(struct.pack(">H", len(part)) + part.encode() if isinstance(part, str) else part for part in parts)
    return bytes([head, len(body)]) + body


def pgsql(letter: bytes, body: bytes) -> bytes:
    return letter + struct.pack(">I", len(body) + 4) + body


def dnp3_checked(block: bytes) -> bytes:
    crc = 0
    for byte in block:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xA6BC * (crc & 1)
    return block + struct.pack("<H", crc ^ 0xFFFF)


def dnp3(fragment: bytes) -> bytes:
    segment = b"\xc0" + fragment
    head = struct.pack("<2sBBHH", b"\5\x64", len(segment) + 5, 0xC4 if fragment[1] < 129 else 0x44, 1, 2)
    return dnp3_checked(head) + b"".join(dnp3_checked(segment[at:at + 16]) for at in range(0, len(segment), 16))


def enip(command: int, data: bytes = b"") -> bytes:
    return struct.pack("<HH20x", command, len(data)) + data


def cip(message: bytes) -> bytes:
    return enip(0x6F, struct.pack("<6xH4xHH", 2, 0xB2, len(message)) + message)


def modbus(number: int, pdu: bytes) -> bytes:
    return struct.pack(">HHHB", number, 0, len(pdu) + 1, 10) + pdu


IDENTITY = struct.pack("<H16xHHHBBHI", 1, 1, 12, 58, 4, 3, 0x30, 77) + b"\3PLC\3"

# Each protocol's port and turns.
SESSIONS: dict[str, tuple[int, Turns]] = {
    "mqtt": (1883, [
        (0, mqtt(0x10, "MQTT", b"\5\xc6\0\x3c\3\x21\0\x14", "pump", b"\0", "last", "words", "bob", "secret")),
        (1, mqtt(0x20, b"\1\0\0")),
        (0, mqtt(0x82, b"\0\1\0", "a/b", b"\0", "c/#", b"\1")), (1, mqtt(0x90, b"\0\1\0\0\x87")),
        (0, mqtt(0x35, "a/b", b"\0\2\0open")), (1, mqtt(0x50, b"\0\2")),
        (0, mqtt(0x62, b"\0\2")), (1, mqtt(0x70, b"\0\2")),
        (0, mqtt(0xA2, b"\0\3\0", "a/b")), (1, mqtt(0xB0, b"\0\3\0\x11")), (0, mqtt(0xE0))]),
    "pgsql": (5432, [
        (0, pgsql(b"", struct.pack(">HH", 1234, 5679))), (1, b"N"),
        (0, pgsql(b"", b"\0\3\0\0user\0bob\0database\0d\0\0")), (1, pgsql(b"R", b"\0\0\0\5salt")),
        (0, pgsql(b"p", b"md5\0")), (1, pgsql(b"R", bytes(4)) + pgsql(b"K", bytes(8)) + pgsql(b"Z", b"I")),
        (0, pgsql(b"Q", b"COPY t FROM STDIN\0")), (1, pgsql(b"G", b"\0\0\1\0\0")),
        (0, pgsql(b"d", b"1\n") + pgsql(b"c", b"")), (1, pgsql(b"C", b"COPY 1\0") + pgsql(b"Z", b"I")),
        (0, pgsql(b"P", b"\0DROP TABLE t\0\0\0") + pgsql(b"S", b"")), (1, pgsql(b"E", b"Mno\0\0") + pgsql(b"Z", b"I")),
        (0, pgsql(b"X", b""))]),
    "dnp3": (20000, [
        (0, dnp3(b"\xc0\5\x0c\1\x17\1\7\3\1" + bytes(9))), (1, dnp3(b"\xc0\x81\x90\0\x1e\5\0\0\0\1\0\0\xc0\x3f")),
        (0, dnp3(b"\xc1\x1b\x46\3\x5b\1\x1d\0\x1a\0\3\0" + bytes(22) + b"a.x")), (0, dnp3(b"\xc2\x0d"))]),
    "enip": (44818, [
        (0, enip(0x63)), (1, enip(0x63, struct.pack("<HHH", 1, 12, len(IDENTITY)) + IDENTITY)),
        (0, enip(4)), (1, enip(4, struct.pack("<5H16s", 1, 0x100, 20, 1, 0x120, b"Communications"))),
        (0, cip(b"\x52\2\x20\6\x24\1\0\0\x08\0\x10\3\x20\xf6\x24\2\x30\6")), (1, cip(b"\x90\0\1\1\4\2"))]),
    "modbus": (502, [
        (0, modbus(1, b"\x10\0\x63\0\2\4\0\5\1\0")), (1, modbus(1, b"\x10\0\x63\0\2")),
        (0, modbus(2, b"\1\0\0\0\x08")), (1, modbus(2, b"\x81\2")),
        (0, modbus(3, b"\x08\0\4\0\0")), (0, modbus(4, b"\x5a\0"))]),
    "rfb": (5900, [
        (1, b"RFB 003.008\n"), (0, b"RFB 003.008\n"), (1, b"\1\2"), (0, b"\2"), (1, bytes(16)), (0, bytes(16)),
        (1, bytes(4)), (0, b"\1"), (1, bytes(23) + b"\4desk")]),
    "bittorrent_dht": (6881, [
        (0, b"d1:ad2:id1:A6:target1:Be1:q9:find_node1:t1:a1:y1:qe"),
        (1, b"d1:rd2:id1:B5:nodes26:" + bytes(26) + b"6:valuesl6:123456ee1:t1:a1:y1:re")]),
}  # fmt: skip
