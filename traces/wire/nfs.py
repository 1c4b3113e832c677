"""NFS calls with their replies, for versions 3 and 4."""

import struct

Exchange = tuple[int, int, bytes, bytes]  # version, procedure, arguments, results
HANDLE = b"handle"


def xdr(*parts: int | bytes) -> bytes:
    """A number is a word, and bytes are counted and padded."""
    return b"".join(struct.pack(">I", part) if isinstance(part, int) else
                    struct.pack(">I", len(part)) + part + bytes(-len(part) % 4) for part in parts)


def lookup(name: bytes) -> Exchange:
    return 3, 3, xdr(b"root", name), xdr(0, HANDLE, 0, 0)


def read(offset: int, data: bytes, last: bool) -> Exchange:
    return 3, 6, xdr(HANDLE, 0, offset, len(data)), xdr(0, 0, len(data), last, data)


def write(offset: int, data: bytes) -> Exchange:
    return 3, 7, xdr(HANDLE, 0, offset, len(data), 0, data), xdr(0, 0, 0, len(data), 0, 0, 0)


def commit() -> Exchange:
    return 3, 21, xdr(HANDLE, 0, 0, 0), xdr(0, 0, 0, 0, 0)


def compound(*operations: tuple[int, bytes, bytes]) -> Exchange:
    """Each operation has its number, its arguments and its results."""
    return (4, 1, xdr(b"", 0, len(operations)) + b"".join(xdr(number) + asked for number, asked, _ in operations),
            xdr(0, b"", len(operations)) + b"".join(xdr(number, 0) + told for number, _, told in operations))


def transfer_4(name: bytes, data: bytes) -> list[Exchange]:
    """Looks a file up, reads it, writes it and closes it."""
    state, at_file = bytes(16), (22, xdr(HANDLE), b"")
    return [compound((24, b"", b""), (15, xdr(name), b""), (10, b"", xdr(HANDLE))),
            compound(at_file, (25, state + xdr(0, 0, len(data)), xdr(1, data))),
            compound(at_file, (38, state + xdr(0, 0, 0, data), xdr(len(data), 0, 0, 0))),
            compound(at_file, (5, xdr(0, 0, 0), xdr(0, 0)), (4, xdr(0) + state, state))]


def talk(exchanges: list[Exchange], over_tcp: bool) -> list[bytes]:
    """What the client and the server send in turn."""
    messages = []
    for xid, (version, procedure, arguments, results) in enumerate(exchanges, 1):
        messages += [xdr(xid, 0, 2, 100003, version, procedure, 1, xdr(0, b"pc", 7, 8, 0), 0, b"") + arguments,
                     xdr(xid, 1, 0, 0, b"", 0) + results]
    return [xdr(1 << 31 | len(message)) * over_tcp + message for message in messages]
