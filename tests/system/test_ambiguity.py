"""Traffic that a sensor and a receiver could read differently: the signature is found, or an anomaly is named."""

import gzip
import struct
import zlib
from collections.abc import Callable

import pytest
from harness import INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, Sounder, connection, rule
from wire import ACK, CLIENT, FIN, PSH, RST, SERVER, SYN, URG, Conversation, End, fragments, links, tcp, udp
from wire.messages import http_request, http_response
from wire.packets import fragment, with_extensions

HTTP = "alert http any any -> any any"
IN_DATAGRAM = rule('content:"open sesame, open wide";', 1, "alert udp any any -> any any")
IN_URI = rule('http.uri; content:"/open-sesame";', 1, HTTP)
IN_REQUEST_BODY = rule('http.request_body; content:"open sesame";', 1, HTTP)
IN_FILE = rule('file.data; content:"open sesame";', 1, HTTP)

# IP

TEXT, DECOY = b"open sesame, open wide, please!!", b"open barley, stay shut, please!!"
DATAGRAM, DATAGRAM6 = udp(INSIDE, OUTSIDE, TEXT), udp(INSIDE6, OUTSIDE6, TEXT)
HOP_BY_HOP, ROUTING, OPTIONS = 0, 43, 60

FRAGMENTINGS: dict[str, Callable[[bytes], list[bytes]]] = {
    "tiny": lambda whole: fragments(whole, 8),
    "reversed": lambda whole: fragments(whole, 8)[::-1],
    "interleaved": lambda whole: fragments(whole, 8)[::2] + fragments(whole, 8)[1::2],
    "repeated": lambda whole: [part for part in fragments(whole, 16) for _ in range(3)],
    "overlapping": lambda whole: [fragment(whole, at, at + 16) for at in (8, 0, 16, 24)],
    "in-gre": lambda whole: list(map(links.gre, fragments(whole, 8))),
    "in-vxlan": lambda whole: list(map(links.vxlan, fragments(whole, 8))),
    "of-a-tunnel": lambda whole: fragments(links.gre(whole), 8),
    "inside-and-outside": lambda whole: [outer for ident, inner in enumerate(fragments(whole, 8))
                                         for outer in fragments(links.ip_in_ip(inner), 16, ident)[::-1]],
}


@pytest.mark.parametrize("name", FRAGMENTINGS)
def test_fragments(sounder: Sounder, name: str) -> None:
    run = sounder(FRAGMENTINGS[name](DATAGRAM) + FRAGMENTINGS[name](DATAGRAM6), IN_DATAGRAM)
    assert run.sids == {1: 2}


def test_a_reused_fragment_id(sounder: Sounder) -> None:
    decoy = fragments(udp(INSIDE, OUTSIDE, DECOY), 8)
    assert sounder(decoy + fragments(DATAGRAM, 8), IN_DATAGRAM).sids == {1: 1}
    # The id of a datagram that was never finished.
    assert sounder(decoy[1:3] + fragments(DATAGRAM, 8), IN_DATAGRAM).counters["decoder.ipv4.frag_overlap"] == 1


@pytest.mark.parametrize(("ends", "network"), [((INSIDE, OUTSIDE), "198.51.100.0/24"),
                                               ((INSIDE6, OUTSIDE6), "2001:db8:1::/48")])
def test_fragments_overlap_as_the_receiver_has_them(sounder: Sounder, ends: tuple[End, End], network: str) -> None:
    real, decoy = udp(*ends, TEXT), udp(*ends, DECOY)
    packets = [fragment(decoy, 8, 24), fragment(real, 8, 24), fragment(real, 0, 8), fragment(real, 24, 40)]
    for policy, found in ((f"linux={network}", {1: 1}), (f"windows={network}", {}), ("linux=10.0.0.0/8", {})):
        run = sounder(packets, IN_DATAGRAM, "--set", f"host-os-policy.{policy}")
        assert run.sids == found
        assert run.counters["decoder.ipv4.frag_overlap"] + run.counters["decoder.ipv6.frag_overlap"] == 1


@pytest.mark.parametrize("packets", [
    [with_extensions(DATAGRAM6, HOP_BY_HOP, OPTIONS, ROUTING, OPTIONS)],
    [with_extensions(DATAGRAM6, *[OPTIONS] * 1000)],
    fragments(with_extensions(DATAGRAM6, *[OPTIONS] * 20), 8),
    [with_extensions(part, HOP_BY_HOP, ROUTING) for part in fragments(DATAGRAM6, 8)],
    [fragment(DATAGRAM6, 0, 40)],
], ids=["usual", "endless", "over-fragments", "before-fragments", "atomic-fragment"])
def test_extension_chains(sounder: Sounder, packets: list[bytes]) -> None:
    assert sounder(packets, IN_DATAGRAM).sids == {1: 1}


def test_fragments_of_fragments(sounder: Sounder) -> None:
    inner = fragments(DATAGRAM6, 16)
    run = sounder([part for ident, outer in enumerate(inner, 2) for part in fragments(outer, 8, ident)], IN_DATAGRAM)
    assert run.counters["decoder.ipv6.exthdr_dupl_fh"] == len(inner)


# TCP. The rule is on a parser's buffer, so inspecting packets one by one does not find it.

REQUEST = http_request("/open-sesame")
HEAD, TAIL = REQUEST[:10], REQUEST[10:]
CHAFF = b"x" * 20
FAR = 1 << 30


def fresh() -> Conversation:
    return Conversation(INSIDE, OUTSIDE)


def forge(talk: Conversation, side: int, flags: int, data: bytes = b"", offset: int = 0) -> Conversation:
    """Adds a segment that its receiver ignores."""
    talk.packets.append(talk.segment(side, flags, data, offset))
    return talk


def spoil_last(talk: Conversation) -> Conversation:
    packet = talk.packets[-1]
    talk.packets[-1] = packet[:36] + bytes([packet[36] ^ 1]) + packet[37:]
    return talk


def stamped(*segments: tuple[int, bytes, int]) -> Conversation:
    """The client's segments, each with its offset and its timestamp."""
    talk = connection()
    for offset, data, timestamp in segments:
        talk.packets.append(tcp(INSIDE, OUTSIDE, ACK | PSH, data, seq=talk.next_seq[CLIENT] + offset,
                                ack=talk.next_seq[SERVER], options=struct.pack(">4BII", 1, 1, 8, 10, timestamp, 0)))
    talk.next_seq[CLIENT] += len(REQUEST)
    return talk.step(SERVER, ACK)


def split_open() -> Conversation:
    talk = fresh().step(CLIENT, SYN).step(SERVER, ACK).step(SERVER, SYN)
    return forge(talk, CLIENT, SYN | ACK, offset=-1).step(SERVER, ACK)


def simultaneous_open() -> Conversation:
    talk = fresh().step(CLIENT, SYN).step(SERVER, SYN)
    return forge(forge(talk, CLIENT, SYN | ACK, offset=-1), SERVER, SYN | ACK, offset=-1)


def between_halves(flags: int, data: bytes = b"", offset: int = 0, side: int = CLIENT) -> Conversation:
    return forge(connection().ask(HEAD), side, flags, data, offset).ask(TAIL)


def after_an_exchange() -> Conversation:
    return connection().ask(http_request()).answer(http_response(b"hello"))


def acknowledged_fin() -> Conversation:
    talk = after_an_exchange().step(CLIENT, FIN | ACK).step(SERVER, ACK)
    talk.next_seq[CLIENT] -= 1
    return talk


def forged_reopening(offset: int) -> Conversation:
    return forge(forge(after_an_exchange(), CLIENT, RST, offset=FAR), CLIENT, SYN, offset=offset)


SYN_RESENT = "stream.3whs_syn_resend_diff_seq_on_syn_recv"
OVERLAP = "stream.reassembly_overlap_different_data"
AFTER_CLOSE = "stream.pkt_after_close"
# Each with the anomaly that it must raise as well, if any.
STREAMS: dict[str, tuple[Conversation, str | None]] = {
    "one-byte-segments": (connection().ask(REQUEST, 1), None),
    "overlap-of-waiting-bytes": (connection().scatter(CLIENT, [(10, TAIL), (10, CHAFF), (0, HEAD)]), OVERLAP),
    "overlap-of-delivered-bytes": (connection().scatter(CLIENT, [(0, HEAD), (0, CHAFF[:10] + TAIL)]), OVERLAP),
    "syn-before-the-real-one": (forge(fresh(), CLIENT, SYN, offset=FAR).open().ask(REQUEST), SYN_RESENT),
    "syn-with-data-before-the-real-one": (forge(fresh(), CLIENT, SYN, CHAFF, FAR).open().ask(REQUEST), SYN_RESENT),
    "syn-after-the-real-one": (forge(fresh().step(CLIENT, SYN), CLIENT, SYN, offset=FAR)
                               .step(SERVER, SYN | ACK).ask(REQUEST), SYN_RESENT),
    "syn-after-the-answer": (forge(fresh().step(CLIENT, SYN).step(SERVER, SYN | ACK), CLIENT, SYN, offset=500)
                             .ask(REQUEST), SYN_RESENT),
    "syn-amid-data": (between_halves(SYN, offset=FAR), "stream.est_syn_resend_diff_seq"),
    "syn-with-data-amid-data": (between_halves(SYN, CHAFF, -1), "stream.est_syn_resend_diff_seq"),
    "split-open": (split_open().ask(REQUEST), None),
    "simultaneous-open": (simultaneous_open().ask(REQUEST), None),
    "fast-open": (fresh().step(CLIENT, SYN, HEAD).step(SERVER, SYN | ACK).ask(TAIL), None),
    "fast-open-declined": (forge(fresh(), CLIENT, SYN, CHAFF).open().ask(REQUEST), OVERLAP),
    "urgent-data": (connection().step(CLIENT, ACK | URG, HEAD).ask(TAIL), "stream.reassembly_urgent_data"),
    "reset-outside-the-window": (between_halves(RST, offset=FAR), None),
    "reset-in-place": (between_halves(RST | ACK), AFTER_CLOSE),
    "reset-with-data": (between_halves(RST | ACK, CHAFF), "stream.rst_with_data"),
    "reset-from-the-server": (between_halves(RST | ACK, side=SERVER), None),
    "fin-outside-the-window": (between_halves(FIN | ACK, offset=FAR), None),
    "fin-in-place": (between_halves(FIN | ACK), AFTER_CLOSE),
    "fin-with-a-forged-answer": (acknowledged_fin().ask(HEAD).ask(TAIL), AFTER_CLOSE),
    "fin-in-a-one-sided-flow": (forge(fresh().step(CLIENT, SYN).step(CLIENT, ACK, http_request()), CLIENT, FIN | ACK)
                                .step(CLIENT, ACK, REQUEST), AFTER_CLOSE),
    "reset-then-far-syn": (forged_reopening(FAR).ask(HEAD).ask(TAIL), "stream.data_far_from_syn"),
    "reset-then-near-syn": (forged_reopening(500).ask(HEAD).ask(TAIL), "stream.data_far_from_syn"),
    "reset-then-earlier-syn": (forged_reopening(-500).ask(HEAD).ask(TAIL), None),
    "data-outside-the-window": (between_halves(ACK, CHAFF, FAR), "stream.est_packet_out_of_window"),
    "first-data-outside-the-window": (forge(connection(), CLIENT, ACK, CHAFF, FAR).ask(REQUEST),
                                      "stream.est_packet_out_of_window"),
    "data-far-ahead": (between_halves(ACK, CHAFF, 2 << 20), None),
    "wrong-checksum": (spoil_last(forge(connection().ask(HEAD), CLIENT, ACK, CHAFF)).ask(TAIL, 4),
                       "stream.pkt_bad_checksum"),
    "wrong-checksum-first": (spoil_last(forge(connection(), CLIENT, ACK, CHAFF)).ask(REQUEST),
                             "stream.pkt_bad_checksum"),
    "wrong-checksum-accepted": (spoil_last(connection().step(CLIENT, ACK, HEAD)).ask(TAIL), "stream.pkt_bad_checksum"),
    "stale-timestamp": (stamped((0, HEAD, 900), (10, CHAFF, 5), (10, CHAFF, 6), (10, TAIL, 901)),
                        "stream.pkt_invalid_timestamp"),
    "stale-timestamp-accepted": (stamped((0, HEAD, 900), (10, TAIL, 5)), "stream.pkt_invalid_timestamp"),
}


@pytest.mark.parametrize("name", STREAMS)
def test_stream(sounder: Sounder, name: str) -> None:
    talk, anomaly = STREAMS[name]
    run = sounder(talk.packets, IN_URI)
    assert run.sids == {1: 1}
    assert not anomaly or run.counters[anomaly] > 0


def test_bytes_that_replace_delivered_ones_are_inspected_as_a_packet(sounder: Sounder) -> None:
    """As after a segment whose time to live ran out behind the sensor."""
    run = sounder(forge(connection(), CLIENT, ACK, CHAFF).ask(b"open sesame").packets, rule('content:"sesame";'))
    assert run.sids == {1: 1}
    assert run.counters[OVERLAP] == 1


# One old segment, then a new one that starts earlier, one that ends later, and one that is the same.
CONTESTS = [(4, b"a"), (3, b".B"), (5, b"c"), (5, b"D."), (7, b"e"), (7, b"F"), (0, b"<<<"), (8, b">>>")]


@pytest.mark.parametrize(("system", "reading"), [("first", ".ac.e"), ("windows", ".Bc.e"), ("bsd", ".Bc.e"),
                                                 ("linux", ".BD.e"), ("solaris", ".BD.F"), ("last", ".BD.F")])
def test_segments_overlap_as_the_receiver_has_them(sounder: Sounder, system: str, reading: str) -> None:
    other = "last" if system == "first" else "first"
    run = sounder(connection().scatter(CLIENT, CONTESTS).packets, rule(f'content:"<<<{reading}>>>";'),
                  "--set", f"host-os-policy.{other}=0.0.0.0/0", "--set", f"host-os-policy.{system}={OUTSIDE.address}")
    assert run.sids == {1: 1}


# HTTP

REQUESTS = {
    "percent-u": http_request("/open%u002dsesame"),
    "percent-u-full-width": http_request("/%uff4fpen-sesame"),
    "dot-segments": http_request("/open/..//./open-sesame"),
    "bare-line-feeds": http_request().replace(b"\r\n", b"\n") + REQUEST.replace(b"\r\n", b"\n"),
    "leading-empty-lines": b"\r\n\r\n" + REQUEST,
    "tabs": b"GET\t/open-sesame\tHTTP/1.1\r\nHost: a\r\n\r\n",
    "version-0.9": b"GET /open-sesame\r\n",
}


@pytest.mark.parametrize("name", REQUESTS)
@pytest.mark.parametrize("size", [1, 1000])
def test_request(sounder: Sounder, name: str, size: int) -> None:
    assert sounder(connection().ask(REQUESTS[name], size).close().packets, IN_URI).sids == {1: 1}


def test_a_first_line_cut_anywhere(sounder: Sounder) -> None:
    places = range(1, REQUEST.index(b"\n") + 2)
    packets = [packet for at in places
               for packet in connection(INSIDE._replace(port=40000 + at)).ask(REQUEST[:at]).ask(REQUEST[at:]).packets]
    assert sounder(packets, IN_URI).sids == {1: len(places)}


def test_double_encoding(sounder: Sounder) -> None:
    packets = connection().ask(http_request("/open%252dsesame")).packets
    assert sounder(packets, IN_URI).counters["http.uri_still_encoded"] == 1
    twice = "app-layer.protocols.http.libhtp.default-config.double-decode-path=yes"
    assert sounder(packets, IN_URI, "--set", twice).sids == {1: 1}


CHUNKED = "Transfer-Encoding: chunked"
CHUNKS = b"7\r\nopen se\r\n4\r\nsame\r\n0\r\n\r\n"
BODIES = {
    "two-lengths": (["Content-Length: 11", "Content-Length: 0"], b"open sesame",
                    "http.duplicate_content_length_field_in_request"),
    "two-lengths-short-first": (["Content-Length: 0", "Content-Length: 11"], b"open sesame",
                                "http.duplicate_content_length_field_in_request"),
    "length-and-chunks": (["Content-Length: 4", CHUNKED], CHUNKS, "http.chunked_with_content_length"),
    "chunk-extensions": ([CHUNKED], CHUNKS.replace(b"7", b'7;a="b"'), "http.request_chunk_extension"),
    "chunk-size-padded": ([CHUNKED], CHUNKS.replace(b"7", b" " + b"0" * 40 + b"7 \t"), None),
    "chunks-with-bare-line-feeds": ([CHUNKED], CHUNKS.replace(b"\r\n", b"\n"), None),
    "chunked-spelt-oddly": (["transfer-encoding :\tChUnKeD"], CHUNKS, None),
    "chunked-on-a-folded-line": (["Transfer-Encoding:", " chunked"], CHUNKS, None),
}


@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize("size", [1, 1000])
def test_request_body(sounder: Sounder, name: str, size: int) -> None:
    headers, body, anomaly = BODIES[name]
    request = http_request("/", *headers, method="POST") + body
    run = sounder(connection().ask(request, size).close().packets, IN_REQUEST_BODY)
    assert run.sids == {1: 1}
    assert not anomaly or run.counters[anomaly] == 1


def test_a_chunk_size_that_is_no_number(sounder: Sounder) -> None:
    request = http_request("/", CHUNKED, method="POST") + b"zz\r\nabc\r\n0\r\n\r\n"
    run = sounder(connection().ask(request).ask(REQUEST).close().packets, IN_URI)
    assert run.sids == {1: 1}
    assert run.counters["http.invalid_request_chunk_len"] == 1


PAGE = b"<p>open sesame</p>" * 3
GZIPPED = gzip.compress(PAGE)
RESPONSES = {
    "gzip-over-deflate": http_response(gzip.compress(zlib.compress(PAGE)), "Content-Encoding: deflate, gzip"),
    "encodings-in-two-headers": http_response(gzip.compress(GZIPPED), *["Content-Encoding: gzip"] * 2),
    "deflate-without-its-header": http_response(zlib.compress(PAGE)[2:-4], "Content-Encoding: deflate"),
    "not-compressed-after-all": http_response(PAGE, "Content-Encoding: gzip"),
    "gzip-in-one-byte-chunks": b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
    + b"".join(b"1\r\n%c\r\n" % byte for byte in GZIPPED) + b"0\r\n\r\n",
    "bare-line-feeds": http_response(PAGE).replace(b"\r\n", b"\n"),
    "version-0.9": PAGE,
}


@pytest.mark.parametrize("name", RESPONSES)
@pytest.mark.parametrize("size", [1, 1000])
def test_response(sounder: Sounder, name: str, size: int) -> None:
    assert sounder(connection().ask(http_request()).answer(RESPONSES[name], size).close().packets,
                   IN_FILE).sids == {1: 1}


def test_a_second_gzip_member(sounder: Sounder) -> None:
    response = http_response(gzip.compress(b"harmless") + GZIPPED, "Content-Encoding: gzip")
    run = sounder(connection().ask(http_request()).answer(response).packets, IN_FILE)
    assert run.sids == {1: 1}
    assert not run.counters["http.bytes_after_compressed_body"]


def test_more_encodings_than_are_undone(sounder: Sounder) -> None:
    response = http_response(gzip.compress(gzip.compress(gzip.compress(GZIPPED))), *["Content-Encoding: gzip"] * 4)
    run = sounder(connection().ask(http_request()).answer(response).packets, IN_FILE)
    assert run.counters["http.too_many_encoding_layers"] == 1


def test_http2_headers_over_many_frames(sounder: Sounder) -> None:
    headers, settings, continuation, end_stream, end_headers = 1, 4, 9, 1, 4

    def frame(kind: int, flags: int, data: bytes = b"", stream: int = 1) -> bytes:
        return len(data).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + data

    block = b"\x82\x86\x04\x0c/open-sesame\x01\x01a"  # GET, http, the path and the authority
    request = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(settings, 0, stream=0) + frame(headers, end_stream)
    request += b"".join(frame(continuation, 0, bytes([byte])) for byte in block) + frame(continuation, end_headers)
    assert sounder(connection().ask(request, 7).close().packets, IN_URI).sids == {1: 1}
