"""SMB 2 requests with their responses, for one file of a share."""

import struct

Exchange = tuple[int, bytes, bytes, int]  # command, request, response, status
FILE_ID = b"F" * 16
END_OF_FILE = 0xC0000011


def create(name: str, size: int = 0) -> Exchange:
    text = name.encode("utf-16le")
    return (5, struct.pack("<H34xIIHH8x", 57, 1, 0, 120, len(text)) + text,
            struct.pack("<H38xQQ8x16s8x", 89, size, size, FILE_ID), 0)


def read(offset: int, data: bytes) -> Exchange:
    """No data means that the file ends before `offset`."""
    request = struct.pack("<H2xIQ16s17x", 49, len(data) or 1, offset, FILE_ID)
    if not data:
        return 8, request, struct.pack("<H7x", 9), END_OF_FILE
    return 8, request, struct.pack("<HBxI8x", 17, 80, len(data)) + data, 0


def write(offset: int, data: bytes) -> Exchange:
    return (9, struct.pack("<HHIQ16s16x", 49, 112, len(data), offset, FILE_ID) + data,
            struct.pack("<H2xI8x", 17, len(data)), 0)


def close() -> Exchange:
    return 6, struct.pack("<H6x16s", 24, FILE_ID), struct.pack("<H58x", 60), 0


def talk(exchanges: list[Exchange]) -> list[bytes]:
    """What the client and the server send in turn."""
    messages = []
    for number, (command, request, response, status) in enumerate(exchanges):
        for side, body in enumerate((request, response)):
            header = struct.pack("<HHIHHI4xQ4xIQ16x", 64, 1, status * side, command, 1, side, number, 1, 5)
            messages.append(b"\xfeSMB" + header + body)
    return [len(message).to_bytes(4, "big") + message for message in messages]
