"""Messages of the protocols of company networks."""

import struct


def ber(identifier: int, *members: bytes) -> bytes:
    content = b"".join(members)
    length = bytes([len(content)]) if len(content) < 128 else b"\x84" + len(content).to_bytes(4, "big")
    return bytes([identifier]) + length + content


def integer(number: int, identifier: int = 2) -> bytes:
    return ber(identifier, number.to_bytes(number.bit_length() // 8 + 1, "big", signed=True))


def sequence(*members: bytes) -> bytes:
    return ber(0x30, *members)


def _numbered(members: dict[int, bytes]) -> bytes:
    return sequence(*(ber(0xa0 + number, member) for number, member in members.items()))


def _principal(name: bytes) -> bytes:
    return _numbered({0: integer(1), 1: sequence(*(ber(27, part) for part in name.split(b"/")))})


def kerberos_request(client: bytes, service: bytes) -> bytes:
    body = _numbered({1: _principal(client), 2: ber(27, b"EXAMPLE"), 3: _principal(service)})
    return ber(0x6a, _numbered({1: integer(5), 2: integer(10), 4: body}))


def kerberos_reply(client: bytes, service: bytes, encryption: int) -> bytes:
    realm, secret = ber(27, b"EXAMPLE"), _numbered({0: integer(encryption), 2: ber(4, b"secret")})
    ticket = ber(0x61, _numbered({0: integer(5), 1: realm, 2: _principal(service), 3: secret}))
    return ber(0x6b, _numbered({0: integer(5), 1: integer(11), 3: realm, 4: _principal(client), 5: ticket, 6: secret}))


def kerberos_error(code: int) -> bytes:
    return ber(0x7e, _numbered({0: integer(5), 1: integer(30), 6: integer(code), 10: _principal(b"krbtgt")}))


def ldap(number: int, identifier: int, *members: bytes) -> bytes:
    return sequence(integer(number), ber(identifier, *members))


def ldap_search(number: int, base: bytes, *attributes: bytes) -> bytes:
    limits = integer(2, 10) + integer(0, 10) + integer(0) + integer(0) + integer(0, 1)
    wanted = ber(0xa0, ber(0x87, b"cn"), ber(0xa4, ber(4, b"sn"), sequence(ber(0x81, b"a"))))
    return ldap(number, 0x63, ber(4, base), limits, wanted, sequence(*(ber(4, name) for name in attributes)))


def ldap_entry(number: int, name: bytes, *attributes: bytes) -> bytes:
    values = ber(0x31, ber(4, b"value"))
    return ldap(number, 0x64, ber(4, name), sequence(*(sequence(ber(4, each), values) for each in attributes)))


def ldap_result(number: int, identifier: int, code: int, message: bytes = b"") -> bytes:
    return ldap(number, identifier, integer(code, 10), ber(4), ber(4, message))


def snmp_pdu(kind: int) -> bytes:
    name = ber(6, b"\x2b\6\1")
    trap = name + ber(0x40, bytes(4)) + integer(2) + integer(0) + integer(1, 0x43)
    return ber(0xa0 + kind, trap if kind == 4 else integer(0) * 3, sequence(sequence(name, ber(5))))


def snmp(community: bytes, kind: int) -> bytes:
    return sequence(integer(0), ber(4, community), snmp_pdu(kind))


def snmp_3(user: bytes, kind: int) -> bytes:
    security = sequence(ber(4), integer(0), integer(0), ber(4, user), ber(4), ber(4))
    header = sequence(integer(1), integer(1400), ber(4, b"\4"), integer(3))
    return sequence(integer(3), header, ber(4, security), sequence(ber(4), ber(4), snmp_pdu(kind)))


def dhcp(operation: int, options: dict[int, bytes]) -> bytes:
    listed = b"".join(bytes([code, len(value)]) + value for code, value in options.items())
    return bytes([operation, 1, 6]).ljust(236, b"\0") + b"\x63\x82\x53\x63" + listed + b"\xff"


def tftp_request(name: bytes, write: bool = False) -> bytes:
    return bytes([0, 1 + write]) + name + b"\0octet\0"


def tftp_block(number: int, data: bytes) -> bytes:
    return struct.pack(">HH", 3, number) + data


def _tpkt(data: bytes) -> bytes:
    return struct.pack(">BxH", 3, 4 + len(data)) + data


def rdp_negotiation(protocol: int, from_server: bool) -> bytes:
    rest = (b"" if from_server else b"Cookie: mstshash=ann\r\n") + struct.pack("<BxHI", 1 + from_server, 8, protocol)
    return _tpkt(bytes([6 + len(rest), 0xd0 if from_server else 0xe0]) + bytes(5) + rest)


def rdp_connect() -> bytes:
    blocks = struct.pack("<HH", 0xc001, 234) + b"\1" * 230 + struct.pack("<HHI12s", 0xc003, 20, 1, b"rdpdr")
    return _tpkt(b"\2\xf0\x80\x7f" + ber(0x65, ber(4) * 6, ber(4, b"Duca\x80\xfe" + blocks)))


def _chain(*payloads: tuple[int, bytes]) -> bytes:
    following = [kind for kind, _ in payloads[1:]] + [0]
    return b"".join(struct.pack(">BxH", kind, 4 + len(body)) + body for kind, (_, body) in zip(following, payloads))


def ike(version: int, from_server: bool, group: int) -> bytes:
    """An association with one Diffie-Hellman group, a key exchange value of 8 bytes, a nonce and a vendor ID."""
    transform = b"\1\1\0\0" + struct.pack(">HH", 0x8004, group) if version == 1 else struct.pack(">BxH", 4, group)
    proposal = _chain((2, b"\1\1\0\1" + _chain((3, transform))))
    if version == 1:
        body = _chain((1, bytes(8) + proposal), (4, b"keyvalue"), (10, b"nonce"), (13, b"\xab"))
        start = bytes([1, 0x10, 2, 0])
    else:
        body = _chain((33, proposal), (34, bytes(4) + b"keyvalue"), (40, b"nonce"), (43, b"\xab"), (41, b"\0\0\x40\4"))
        start = bytes([33, 0x20, 34, 0x20 if from_server else 8])
    return b"\x11" * 8 + b"\x22" * 8 + start + struct.pack(">II", 0, 28 + len(body)) + body
