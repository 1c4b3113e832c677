"""Events that Suricata's stock rule files name, and what the log says of the order of actions and of entropy."""

import json
import struct

import pytest
from harness import INSIDE, OUTSIDE, Sounder, connection, rule
from test_mail import dialogue
from test_rules_command import run
from wire import ACK, RST, SERVER, tcp
from wire.company import ber, integer, sequence
from wire.messages import http_request, http_response, tls_client_hello, tls_record, tls_server_hello

ALGORITHM = sequence(ber(6, b"\x2a\3"))
KEY = sequence(ALGORITHM, ber(3, b"\0"))
TLS_EVENTS = ["invalid_tls_header", "invalid_handshake_message", "certificate_invalid_length",
              "certificate_invalid_x509name", "certificate_invalid_string", "certificate_missing_element",
              "certificate_unknown_element"]
SMTP_EVENTS = ["invalid_reply", "invalid_pipelined_sequence", "unparsable_content", "failed_protocol_change"]
GREETED = b"220 hi\r\n", b"EHLO a\r\n", b"250 ok\r\n"


def raised(sounder: Sounder, packets: list[bytes], protocol: str, events: list[str]) -> set[str]:
    rules = "".join(rule(f"app-layer-event:{protocol}.{event};", sid, f"alert {protocol} any any -> any any")
                    for sid, event in enumerate(events, 1))
    return {events[sid - 1] for sid in sounder(packets, rules, "--init-errors-fatal").sids}


def name(tag: int) -> bytes:
    return sequence(ber(0x31, sequence(ber(6, b"\x55\4\3"), ber(tag, b"odd"))))


def certificate(subject: bytes = name(12), last: bytes = KEY) -> bytes:
    time = ber(23, b"250101000000Z")
    signed = sequence(integer(1), ALGORITHM, name(12), sequence(time, time), subject, last)
    return sequence(signed, ALGORITHM, ber(3, b"\0"))


def chain(data: bytes) -> bytes:
    for _ in ("certificate", "list", "message"):
        data = len(data).to_bytes(3, "big") + data
    return tls_record(22, b"\x0b" + data)


@pytest.mark.parametrize("records, events", [
    (chain(certificate()) + tls_record(23, b""), set()),
    (tls_record(22, b""), {"invalid_tls_header"}),
    (chain(certificate(sequence(ber(0x31)))), {"certificate_invalid_x509name"}),
    (chain(certificate(name(30))), {"certificate_invalid_string"}),
    (chain(certificate(last=b"")), {"certificate_missing_element"}),
    (chain(certificate(last=KEY + ber(0xa7))), {"certificate_unknown_element"}),
    (chain(sequence(b"\x30\x7f") + b"more"), {"certificate_invalid_length", "invalid_handshake_message"}),
])
def test_tls_events(sounder: Sounder, records: bytes, events: set[str]) -> None:
    talk = connection().ask(tls_client_hello("a.example")).answer(tls_server_hello() + records)
    assert raised(sounder, talk.close().packets, "tls", TLS_EVENTS) == events


@pytest.mark.parametrize("turns, events", [
    ([b"MAIL FROM:<a>\r\nRCPT TO:<b>\r\n", b"250 ok\r\n550 no\r\n", b"STARTTLS\r\n", b"220 go\r\n"], set()),
    ([b"NOOP\r\n", b"999 what\r\n"], {"invalid_reply"}),
    ([b"STARTTLS\r\nRSET\r\n"], {"invalid_pipelined_sequence"}),
    ([b"BDAT 3\r\na\r\n", b"250 ok\r\n", b"DATA\r\n"], {"unparsable_content"}),
    ([b"STARTTLS\r\n", b"220 go\r\n"] * 2, {"failed_protocol_change"}),
])
def test_smtp_events(sounder: Sounder, turns: list[bytes], events: set[str]) -> None:
    assert raised(sounder, dialogue(25, *GREETED, *turns), "smtp", SMTP_EVENTS) == events


@pytest.mark.parametrize("version, answered", [("8.0", "smtp"), ("7.0", "failed")])
def test_a_greeting_names_smtp(sounder: Sounder, version: str, answered: str) -> None:
    talk = connection().ask(tls_client_hello("a.example")).answer(b"220 a.example ESMTP\r\n")
    (sounder.folder / "s.yaml").write_text(f"suricata-version: '{version}'\noutputs: [{{eve-log: {{types: [flow]}}}}]")
    [flow] = sounder(talk.close().packets, rule('content:"never";'), "-c", "s.yaml").events
    assert (flow["app_proto"], flow["app_proto_tc"]) == ("tls", answered)


@pytest.mark.parametrize("timestamp, alerts", [(0, {1: 1}), (900, {})])
def test_a_reset_with_a_stale_timestamp(sounder: Sounder, timestamp: int, alerts: dict[int, int]) -> None:
    talk = connection()
    for flags, data, offset, stamp in (ACK, b"hello", 0, 900), (ACK | RST, b"", 5, timestamp):
        talk.packets.append(tcp(OUTSIDE, INSIDE, flags, data, seq=talk.next_seq[SERVER] + offset,
                                ack=talk.next_seq[1 - SERVER], options=struct.pack(">4BII", 1, 1, 8, 10, stamp, 0)))
    assert sounder(talk.packets, rule("stream-event:pkt_invalid_timestamp;")).sids == alerts


@pytest.mark.parametrize("option", ["stream-event:wrong_thread;", "stream-event:reassembly_urgent_oob_limit_reached;",
                                    "decode-event:afpacket.trunc_pkt;"])
def test_an_event_that_cannot_arise_loads_with_a_warning(sounder: Sounder, option: str) -> None:
    found = json.loads(run(sounder, rule(option), "check", "--json").stdout)
    assert (found["loaded"], [warning["kind"] for warning in found["warnings"]]) == (1, ["never-fires"])


@pytest.mark.parametrize("order, alerts", [("alert, pass, drop, reject", {2: 1}), ("pass, drop, reject, alert", {})])
def test_pass_spares_the_actions_before_it(sounder: Sounder, order: str, alerts: dict[int, int]) -> None:
    (sounder.folder / "s.yaml").write_text(f"action-order: [{order}]")
    rules = rule('content:"word";', 1, "pass tcp any any -> any any") + rule('content:"word";', 2)
    assert sounder(connection().ask(b"a word").packets, rules, "-c", "s.yaml").sids == alerts


def test_an_alert_tells_the_entropy(sounder: Sounder) -> None:
    talk = connection().ask(http_request()).answer(http_response(b"abcdabcd"))
    rules = rule("file.data; entropy:value > 1;", 1, "alert http any any -> any any")
    [alert] = sounder(talk.close().packets, rules).alerts
    assert alert["metadata"] == {"entropy": {"file_data": 2}}
