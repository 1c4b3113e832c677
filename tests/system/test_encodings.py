"""Compressed bodies of requests and responses, over HTTP/1 and HTTP/2."""

import gzip
import random
import struct
import subprocess

import pytest
from harness import Sounder, connection, rule
from wire import CLIENT, SERVER
from wire.messages import http_request, http_response

HEADER = "alert http any any -> any any"
RULES = (rule('flow:to_server; http.request_body; content:"needle needle";', 1, HEADER)
         + rule('flow:to_client; file.data; content:"needle needle";', 2, HEADER))
# The match spans the parts, and the first is longer than a batch when it is compressed.
PARTS = random.Random(1).randbytes(30000).hex().encode() + b"needle ", b"", b"needle" + b"." * 99


def zstd(plain: bytes, *options: str) -> bytes:
    return subprocess.run(["zstd", "-c", *options], input=plain, capture_output=True, check=True).stdout


def encode(encodings: str) -> bytes:
    parts: tuple[bytes, ...] = PARTS
    for name in encodings.split(", "):
        body = b"".join(gzip.compress(part) if name == "gzip" else zstd(part, "--long=27") for part in parts)
        parts = body[:9], body[9:]
    return body


def frame(kind: int, flags: int, payload: bytes, stream: int = 1) -> bytes:
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def http2_message(start: bytes, encodings: str, body: bytes) -> bytes:
    content_encoding = b"\x0f\x0b" + bytes([len(encodings)]) + encodings.encode()
    data = b"".join(frame(0, 0, body[at:at + 9000]) for at in range(0, len(body), 9000))
    return frame(4, 0, b"", 0) + frame(1, 4, start + content_encoding) + data + frame(0, 1, b"")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("encodings", ["zstd", "gzip", "zstd, gzip", "gzip, zstd, zstd"])
def test_every_frame_and_member_is_inspected(sounder: Sounder, version: int, encodings: str) -> None:
    body, header = encode(encodings), f"Content-Encoding: {encodings}"
    if version == 1:
        request = http_request("/", header, f"Content-Length: {len(body)}", method="POST") + body
        response = http_response(body, header)
    else:
        request = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + http2_message(b"\x83\x84\x86", encodings, body)
        response = http2_message(b"\x88", encodings, body)
    run = sounder(connection().send(CLIENT, request).send(SERVER, response).close().packets, RULES)
    assert run.sids == {1: 1, 2: 1}
    assert not run.counters["http.gzip_decompression_failed"] + run.counters["http.bytes_after_compressed_body"]
