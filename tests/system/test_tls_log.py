"""The options of `tls` events, and what Google's QUIC tells."""

import hashlib
import struct

import pytest
from harness import INSIDE, OUTSIDE, Json, Sounder, connection, rule
from wire import End, udp
from wire.messages import tls_client_hello, tls_record, tls_server_hello

HANDSHAKE = tls_client_hello("a.example"), tls_server_hello()


def logged(sounder: Sounder, packets: list[bytes], kind: str, options: str = "{}", *settings: str) -> list[Json]:
    path = sounder.folder / "settings.yaml"
    path.write_text(f"outputs:\n  - eve-log:\n      types:\n        - {kind}: {options}\n")
    run = sounder(packets, rule('content:"never there";'), "-c", str(path),
                  *[word for setting in settings for word in ("--set", setting)])
    return [event[kind] for event in run.events if event["event_type"] == kind]


def session(*before: bytes) -> list[bytes]:
    talk = connection()
    for number, data in enumerate([*before, *HANDSHAKE, tls_record(23, b"secret")]):
        talk.send(number % 2, data)
    return talk.close().packets


@pytest.mark.parametrize(("options", "settings", "keys"), [
    ("{}", [], {"sni", "version", "ja3", "ja3s", "ja4"}),
    ("{extended: no}", [], set()),
    ("{ja4: off}", [], {"sni", "version", "ja3", "ja3s"}),
    ("{}", ["app-layer.protocols.tls.ja3-fingerprints=no"], {"sni", "version", "ja4"}),
    ("{custom: [sni, mistyped, server_handshake]}", [], {"sni", "server_handshake"}),
])
def test_the_options_choose_the_fields(sounder: Sounder, options: str, settings: list[str], keys: set[str]) -> None:
    [event] = logged(sounder, session(), "tls", options, *settings)
    assert set(event) - {"client_alpns"} == keys


def test_a_tunnel_is_named(sounder: Sounder) -> None:
    packets = session(b"CONNECT a.example:443 HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n")
    assert logged(sounder, packets, "tls")[0]["from_proto"] == "http"


def test_a_version_rule_fires_once_for_each_side(sounder: Sounder) -> None:
    talk = connection().ask(HANDSHAKE[0]).answer(HANDSHAKE[1]).ask(tls_record(22, b"\x10\0\0\1x"))
    assert sounder(talk.packets, rule("ssl_version:!sslv2,sslv3;")).sids == {1: 2}


@pytest.mark.parametrize(("header", "version"), [(b"\xc3Q046\x50an-id-08\0\0\0\1", "Q046"),
                                                 (b"\x0dan-id-08Q039\1", "Q039")])
def test_a_hello_of_googles_quic(sounder: Sounder, header: bytes, version: str) -> None:
    tags = b"SNI\0" + struct.pack("<I", 9) + b"UAID" + struct.pack("<I", 14)
    datagram = header + bytes(12) + b"\xa0\1\4\0" + b"CHLO\2\0\0\0" + tags + b"a.exampleagent"
    packets, text = [udp(INSIDE, End(OUTSIDE.address, 443), datagram)], f"{version[2:]},SNI-UAID"
    digest = hashlib.md5(text.encode()).hexdigest()
    assert logged(sounder, packets, "quic") == [
        {"version": version, "sni": "a.example", "ua": "agent", "cyu": [{"hash": digest, "string": text}]}]
    rules = rule(f'quic.cyu.hash; content:"{digest}"; quic.ua; content:"agent";', 1, "alert quic any any -> any any")
    assert sounder(packets, rules).sids == {1: 1}
