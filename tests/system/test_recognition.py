"""Protocols are found after a lost start, after a gap, and behind another protocol."""

import random
import struct
from collections.abc import Callable

import pytest
from harness import INSIDE, OUTSIDE, Run, Sounder, rule
from wire import CLIENT, SERVER, Conversation, End
from wire.messages import (TLS_DATA, dns_query, http_request, http_response, tls_client_hello, tls_record,
                           tls_server_hello)

NOISE = random.Random(1).randbytes(80_000)
SIZES = [1, 2, 3, 7, 1440]
Turns = list[tuple[int, bytes]]


def talks(count: int, port: int = OUTSIDE.port) -> list[Conversation]:
    return [Conversation(End(INSIDE.address, 40000 + number), End(OUTSIDE.address, port))
            for number in range(count)]


def replay(sounder: Sounder, flows: list[Conversation], options: str, protocol: str) -> Run:
    rules = rule(f"flow:established,to_server; {options}", header=f"alert {protocol} any any -> any any")
    return sounder([packet for talk in flows for packet in talk.close().packets], rules)


def alerts_by_flow(run: Run, flows: list[Conversation]) -> list[int]:
    return [sum(alert["src_port"] == talk.ends[CLIENT].port for alert in run.alerts) for talk in flows]


def lose(talk: Conversation, side: int, data: bytes) -> Conversation:
    talk.next_seq[side] += len(data)
    return talk


def say(talk: Conversation, turns: Turns, size: int = 1440) -> Conversation:
    for side, data in turns:
        talk.send(side, data, size)
    return talk


def frame(kind: int, flags: int, stream: int, data: bytes) -> bytes:
    return len(data).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + data


def http2_request(number: int, name: str) -> bytes:
    """Before its path, it refers to the header that the first request put in the table."""
    agent = b"\xbe" if number else b"\x7a\x04curl"
    block = b"\x82\x86" + agent + bytes([4, len(name) + 1]) + f"/{name}".encode()
    return frame(1, 5, 2 * number + 1, block)


def smb_tree_connect(number: int, name: str) -> bytes:
    path = f"\\\\host\\{name}".encode("utf-16-le")
    header = b"\xfeSMB" + struct.pack("<HHIHHIIQIIQ16x", 64, 0, 0, 3, 1, 0, 0, number, 0, 0, 1)
    unit = header + struct.pack("<4H", 9, 0, 72, len(path)) + path
    return struct.pack(">I", len(unit)) + unit


def rpc_request(number: int, name: str) -> bytes:
    stub = name.encode() * 4
    return struct.pack("<4BIHHIIHH", 5, 0, 0, 3, 0x10, 24 + len(stub), 0, number, len(stub), 0, 7) + stub


def dns_over_tcp(number: int, name: str) -> bytes:
    query = dns_query(f"{name}.example.com", ident=number)
    return struct.pack(">H", len(query)) + query


def mail(_: int, name: str) -> bytes:
    return f"MAIL FROM:<{name}@example.com>\r\nRCPT TO:<b@example.com>\r\nDATA\r\n\r\nHi\r\n.\r\n".encode()


def sip_message(_: int, name: str) -> bytes:
    return f"MESSAGE sip:{name}@example.com SIP/2.0\r\nContent-Length: 11\r\n\r\nhello there".encode()


# How a client begins, its numbered messages, and the buffer that shows a message's name.
PROTOCOLS: dict[str, tuple[bytes, Callable[[int, str], bytes], str]] = {
    "http": (b"", lambda _, name: http_request(f"/{name}", method="POST", body=b"a\nUpdate me\nb="), "http.uri"),
    "http2": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b""), http2_request, "http.uri"),
    "tls": (b"", lambda _, name: tls_client_hello(f"{name}.example.com"), "tls.sni"),
    "smb": (b"", smb_tree_connect, "smb.share"),
    "dcerpc": (b"", rpc_request, "dcerpc.stub_data"),
    "dns": (b"", dns_over_tcp, "dns.query"),
    "smtp": (b"EHLO example.com\r\n", mail, "smtp.mail_from"),
    "ftp": (b"USER a\r\n", lambda _, name: f"TYPE I\r\nRETR {name}\r\n".encode(), "ftp.command_data"),
    "sip": (b"", sip_message, "sip.uri"),
}


def assert_found(sounder: Sounder, flows: list[Conversation], protocol: str, times: int = 1) -> Run:
    run = replay(sounder, flows, f'{PROTOCOLS[protocol][2]}; content:"evil";', protocol)
    assert alerts_by_flow(run, flows) == [times] * len(flows)
    return run


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_joined_in_a_download_the_flow_is_found_and_turned_round(sounder: Sounder, protocol: str) -> None:
    flows = talks(len(SIZES))
    for talk, size in zip(flows, SIZES):
        talk.answer(NOISE).ask(NOISE[:50] + b"\r\n").ask(PROTOCOLS[protocol][1](1, "evil"), size)
    assert assert_found(sounder, flows, protocol).counters["app_layer.found_late"] == len(flows)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_first_head_lost_before_a_long_upload(sounder: Sounder, protocol: str) -> None:
    talk, = talks(1)
    lose(talk.open(), CLIENT, bytes(200)).ask(NOISE + b"\r\n").ask(PROTOCOLS[protocol][1](1, "evil"))
    assert_found(sounder, [talk], protocol)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_parser_finds_the_message_after_one_that_lost_its_head(sounder: Sounder, protocol: str) -> None:
    opening, message, _ = PROTOCOLS[protocol]
    first = tls_record(21, b"\1\x70") if protocol == "tls" else message(0, "good")
    spoilt = message(1, "good")
    flows = talks(len(spoilt))
    for lost, talk in enumerate(flows, 1):
        lose(talk.open().ask(opening + first), CLIENT, spoilt[:lost]).ask(spoilt[lost:] + message(2, "evil"))
    assert_found(sounder, flows, protocol)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_message_after_a_gap_may_be_cut(sounder: Sounder, protocol: str) -> None:
    opening, message, _ = PROTOCOLS[protocol]
    first = tls_record(21, b"\1\x70") if protocol == "tls" else message(0, "good")
    flows = talks(len(SIZES))
    for talk, size in zip(flows, SIZES):
        lose(talk.open().ask(opening + first), CLIENT, message(1, "good")).ask(message(2, "evil"), size)
    assert_found(sounder, flows, protocol)


def test_responses_pair_with_their_requests_after_a_late_start(sounder: Sounder) -> None:
    talk, = talks(1)
    talk.answer(NOISE)
    for status in (200, 404, 500):
        talk.ask(http_request(f"/{status}")).answer(http_response(status=f"{status} Status"))
    run = sounder(talk.close().packets, rule('http.stat_code; content:"404";', header="alert http any any -> any any"))
    assert [alert["http"]["url"] for alert in run.alerts] == ["/404"]


def test_full_segment_after_a_run_of_them_is_searched_once_the_peer_has_replied(sounder: Sounder) -> None:
    talk, = talks(1)
    talk.ask(NOISE[:14400]).answer(b"\x7f").ask(http_request("/evil" + "a" * 3000))
    assert_found(sounder, [talk], "http")


def test_messages_sent_back_to_back_are_found_by_the_sample(sounder: Sounder) -> None:
    talk, = talks(1)
    request = http_request("/evil" + "a" * 1000)
    talk.ask(NOISE[:len(request)] + request * 40, size=len(request))
    assert_found(sounder, [talk], "http", times=9)


def test_raw_rule_fires_once_when_the_protocol_is_found_late(sounder: Sounder) -> None:
    talk, = talks(1)
    talk.ask(NOISE[:50]).answer(NOISE[:50]).ask(b"\xff open sesame").ask(http_request())
    run = replay(sounder, [talk], 'content:"open sesame";', "tcp")
    assert (run.sids[1], run.counters["app_layer.found_late"]) == (1, 1)


@pytest.mark.parametrize("port", [53, 135, 443, 445, 8000])
def test_random_bytes_are_no_protocol(sounder: Sounder, port: int) -> None:
    talk, = talks(1, port)
    talk.ask(b"\x7f" * 1100).answer(b"\x7f" * 1100).ask(NOISE, 20).answer(NOISE[::-1], 33)
    assert replay(sounder, [talk], "dsize:1;", "tcp").counters["app_layer.flows"] == 0


def test_unknown_protocol_seen_from_its_start_is_not_searched(sounder: Sounder) -> None:
    talk, = talks(1)
    talk.open().ask(b"\x7f" * 100).answer(b"\x7f" * 100).ask(http_request("/evil"))
    assert_found(sounder, [talk], "http", times=0)


def test_encrypted_flow_is_turned_round_by_its_port(sounder: Sounder) -> None:
    talk, = talks(1, 443)
    talk.answer(tls_record(TLS_DATA, NOISE[:100])).ask(tls_record(TLS_DATA, NOISE[:100]))
    assert {alert["dest_port"] for alert in replay(sounder, [talk], "flags:F+;", "tcp").alerts} == {443}


def test_mail_is_read_when_its_data_command_was_lost(sounder: Sounder) -> None:
    talk, = talks(1)
    lose(talk.open().ask(b"EHLO a\r\nMAIL FROM:<a>\r\nRCPT TO:<b>\r\n"), CLIENT, b"DATA\r\n")
    talk.answer(b"250 a\r\n250 b\r\n250 c\r\n354 go\r\n").ask(b"From: evil\r\n\r\nHi\r\n.\r\n")
    assert replay(sounder, [talk], 'email.from; content:"evil";', "smtp").sids[1] == 1


def test_next_mail_is_read_when_the_end_of_one_was_lost(sounder: Sounder) -> None:
    talk, = talks(1)
    lose(talk.open().ask(b"EHLO a\r\n" + mail(0, "good")[:-5]), CLIENT, b"\r\n.\r\n").ask(mail(1, "evil"))
    assert_found(sounder, [talk], "smtp")


def proxy_v2(extensions: bytes) -> bytes:
    return b"\r\n\r\n\0\r\nQUIT\n\x21\x11" + struct.pack(">H", 12 + len(extensions)) + bytes(12) + extensions


PROXY_V1 = b"PROXY TCP4 192.0.2.1 192.0.2.2 50000 80\r\n"
GRANTED_4, GRANTED_5 = (SERVER, b"\0\x5a" + bytes(6)), (SERVER, b"\5\0\0\1" + bytes(6))
SOCKS_5 = [(CLIENT, b"\5\1\0"), (SERVER, b"\5\0"), (CLIENT, b"\5\1\0\1\xc0\0\2\1\0\x50"), GRANTED_5]
PREAMBLES: dict[str, Turns] = {
    "proxy-1": [(CLIENT, PROXY_V1)],
    "proxy-1-unknown": [(CLIENT, b"PROXY UNKNOWN\r\n")],
    "proxy-2": [(CLIENT, proxy_v2(b""))],
    "proxy-2-long": [(CLIENT, proxy_v2(b"\4\x0b\xb8" + bytes(3000)))],
    "socks-4": [(CLIENT, b"\4\1\0\x50\xc0\0\2\1me\0"), GRANTED_4],
    "socks-4-bind": [(CLIENT, b"\4\2\0\x50\xc0\0\2\1\0"), GRANTED_4, GRANTED_4],
    "socks-4a": [(CLIENT, b"\4\1\0\x50\0\0\0\1\0example.com\0"), GRANTED_4],
    "socks-5": SOCKS_5,
    "socks-5-password": [(CLIENT, b"\5\2\0\2"), (SERVER, b"\5\2"), (CLIENT, b"\1\2me\3pwd"), (SERVER, b"\1\0"),
                         (CLIENT, b"\5\1\0\3\x0bexample.com\0\x50"), (SERVER, b"\5\0\0\4" + bytes(18))],
    "proxy-then-socks": [(CLIENT, PROXY_V1), *SOCKS_5],
}


@pytest.mark.parametrize("name", PREAMBLES)
def test_http_behind_a_preamble(sounder: Sounder, name: str) -> None:
    turns = [*PREAMBLES[name], (CLIENT, http_request("/evil")), (SERVER, http_response(b"ok"))]
    at_once = [(side, b"".join(data for sender, data in turns if sender == side)) for side in (CLIENT, SERVER)]
    flows = talks(2 * len(SIZES))
    for number, talk in enumerate(flows):
        say(talk.open(), at_once if number % 2 else turns, SIZES[number // 2])
    run = assert_found(sounder, flows, "http")
    assert run.counters["http.transactions"] == len(flows)
    assert run.counters["http.response_body_unexpected"] == 0


@pytest.mark.parametrize("header", [PROXY_V1, proxy_v2(b"")], ids=["1", "2"])
@pytest.mark.parametrize("protocol,greeting,speech,buffer", [
    ("smtp", b"220 mx\r\n", b"EHLO evil\r\n", "smtp.helo"),
    ("ftp", b"220 (ftpd)\r\n", b"USER evil\r\n", "ftp.command_data"),
    ("ssh", b"SSH-2.0-server\r\n", b"SSH-2.0-evil\r\n", "ssh.software"),
], ids=["smtp", "ftp", "ssh"])
def test_proxy_header_where_the_server_speaks_first(sounder: Sounder, header: bytes, protocol: str, greeting: bytes,
                                                    speech: bytes, buffer: str) -> None:
    flows = talks(3)
    flows[0].open().ask(header).answer(greeting).ask(speech)
    flows[1].open().answer(greeting).ask(header + speech)
    flows[2].open().answer(greeting).ask(header + speech, size=1)
    assert alerts_by_flow(replay(sounder, flows, f'{buffer}; content:"evil";', protocol), flows) == [1, 1, 1]


def test_tunnel_in_a_flow_without_handshake_is_not_searched_backwards(sounder: Sounder) -> None:
    talk, = talks(1)
    talk.ask(http_request("a:22", method="CONNECT")).answer(b"HTTP/1.1 200 OK\r\n\r\n\x7f\x7f")
    talk.ask(tls_client_hello("evil.example"))
    assert_found(sounder, [talk], "tls")


def test_endless_preambles_are_counted(sounder: Sounder) -> None:
    talk, = talks(1)
    talk.open().ask(PROXY_V1 * 9 + http_request("/evil"))
    assert assert_found(sounder, [talk], "http", times=0).counters["app_layer.too_many_changes"] == 1


LDAP_REQUEST = b"\x30\x1d\2\1\1\x77\x18\x80\x161.3.6.1.4.1.1466.20037"
XMPP_TLS = b" xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>"
# What leads up to the server's answer, its consent, and its refusal.
UPGRADES: dict[str, tuple[Turns, bytes, bytes]] = {
    "smtp": ([(SERVER, b"220 mx\r\n"), (CLIENT, b"EHLO a\r\n"), (SERVER, b"250 mx\r\n"), (CLIENT, b"STARTTLS\r\n")],
             b"220 go\r\n", b"454 no\r\n"),
    "ftp": ([(SERVER, b"220 ready\r\n"), (CLIENT, b"AUTH TLS\r\n")], b"234 go\r\n", b"502 no\r\n"),
    "imap": ([(SERVER, b"* OK ready\r\n"), (CLIENT, b"a1 STARTTLS\r\n")], b"a1 OK go\r\n", b"a1 BAD no\r\n"),
    "pop3": ([(SERVER, b"+OK ready\r\n"), (CLIENT, b"STLS\r\n")], b"+OK go\r\n", b"-ERR no\r\n"),
    "ldap": ([(CLIENT, LDAP_REQUEST)], b"\x30\x84\0\0\0\x10\2\1\1\x78\x84\0\0\0\7\x0a\1\0\4\0\4\0",
             b"\x30\x0c\2\1\1\x78\7\x0a\1\2\4\0\4\0"),
    "xmpp": ([(CLIENT, b"<stream:stream>"), (SERVER, b"<stream:stream>"), (CLIENT, b"<starttls" + XMPP_TLS)],
             b"<proceed" + XMPP_TLS, b"<failure" + XMPP_TLS),
    "postgresql": ([(CLIENT, struct.pack(">IHH", 8, 1234, 5679))], b"S", b"N"),
}


@pytest.mark.parametrize("name", UPGRADES)
def test_tls_after_starttls(sounder: Sounder, name: str) -> None:
    turns, consent, _ = UPGRADES[name]
    turns = [*turns, (SERVER, consent), (CLIENT, tls_client_hello("evil.example")), (SERVER, tls_server_hello())]
    *flows, proxied = talks(len(SIZES) + 1)
    for talk, size in zip(flows, SIZES):
        say(talk.open(), turns, size)
    run = assert_found(sounder, [*flows, say(proxied.open(), SOCKS_5 + turns)], "tls")
    assert run.counters["tls.invalid_ssl_record"] == 0


@pytest.mark.parametrize("name", UPGRADES)
def test_refused_starttls_does_not_end_the_inspection(sounder: Sounder, name: str) -> None:
    turns, _, refusal = UPGRADES[name]
    talk, = talks(1)
    say(talk.open(), turns).answer(refusal).ask(tls_client_hello("a") + tls_record(TLS_DATA, b"x")).ask(b"sesame")
    assert replay(sounder, [talk], 'content:"sesame";', "tcp").sids[1] == 1


@pytest.mark.parametrize("protocol", ["smtp", "ftp"])
def test_clear_text_after_an_accepted_starttls(sounder: Sounder, protocol: str) -> None:
    turns, consent, _ = UPGRADES[protocol]
    opening, message, _ = PROTOCOLS[protocol]
    flows = talks(len(SIZES))
    for talk, size in zip(flows, SIZES):
        say(talk.open(), [*turns, (SERVER, consent), (CLIENT, opening + message(0, "evil"))], size)
    assert assert_found(sounder, flows, protocol).counters["smtp.duplicate_fields"] == 0
