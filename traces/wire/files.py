"""Capture files."""

import itertools
import struct
from collections.abc import Iterable, Iterator, Sequence

LOOPBACK, ETHERNET, PPP, RAW_IP, COOKED, COOKED2 = 0, 1, 9, 101, 113, 276
HDLC, WIFI, RADIOTAP, PPI, NFLOG, PFLOG = 104, 105, 127, 192, 239, 117
SECOND = 10**9
START = 1_700_000_000 * SECOND
SNAPLEN = 262144


def ticks(step: int = 100_000) -> Iterator[int]:
    """Times in nanoseconds."""
    return itertools.count(START, step)


def pcap_records(frames: Iterable[bytes], link: int = ETHERNET, *, times: Iterable[int] | None = None,
                 order: str = "<", nanoseconds: bool = False, snaplen: int = SNAPLEN) -> Iterator[bytes]:
    """The file's header, then a record for each frame."""
    magic, unit = (0xA1B23C4D, 1) if nanoseconds else (0xA1B2C3D4, 1000)
    yield struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snaplen, link)
    record = struct.Struct(order + "IIII").pack
    for frame, time in zip(frames, times or ticks()):
        kept = frame[:snaplen]
        yield record(time // SECOND, time % SECOND // unit, len(kept), len(frame)) + kept


def pcap(frames: Iterable[bytes], link: int = ETHERNET, *, times: Iterable[int] | None = None,
         order: str = "<", nanoseconds: bool = False, snaplen: int = SNAPLEN) -> bytes:
    return b"".join(pcap_records(frames, link, times=times, order=order, nanoseconds=nanoseconds,
                                 snaplen=snaplen))


def frames_in(data: bytes) -> list[bytes]:
    """Of a little-endian pcap file."""
    frames, at = [], 24
    while at < len(data):
        length = struct.unpack_from("<I", data, at + 8)[0]
        frames.append(data[at + 16 : at + 16 + length])
        at += 16 + length
    return frames


def pcapng(frames: Iterable[tuple[int, bytes]], links: Sequence[int] = (ETHERNET,), *,
           times: Iterable[int] | None = None, order: str = "<") -> bytes:
    """One section. Each frame comes with the index of its interface in `links`."""

    def block(kind: int, layout: str, *fields: int, data: bytes = b"") -> bytes:
        body = struct.pack(order + layout, *fields) + data + bytes(-len(data) % 4)
        length = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + length + body + length

    blocks = [block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1)]
    blocks += [block(1, "HHI", link, 0, SNAPLEN) for link in links]
    for (interface, frame), time in zip(frames, times or ticks()):
        blocks.append(block(6, "5I", interface, *divmod(time // 1000, 2**32), len(frame), len(frame), data=frame))
    return b"".join(blocks)
