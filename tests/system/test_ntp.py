"""NTP's keywords, events and log."""

from harness import INSIDE, OUTSIDE, Sounder, rule
from wire import End, udp

HEADER = "alert ntp any any -> any any"
SERVER = End(OUTSIDE.address, 123)


def message(version: int, mode: int, stratum: int, reference: bytes) -> bytes:
    return bytes([version << 3 | mode, stratum]) + bytes(10) + reference + bytes(32)


REQUEST = udp(INSIDE, SERVER, message(4, 3, 0, bytes(4)))
ANSWER = udp(SERVER, INSIDE, message(3, 4, 2, b"RATE"))


def test_keywords_see_each_datagram(sounder: Sounder) -> None:
    options = ["ntp.version:>=3;", "ntp.version:4;", "ntp.mode:server;", "ntp.mode:!control;", "ntp.mode:>4;",
               "ntp.stratum:2;", 'ntp.reference_id; content:"RATE";']
    run = sounder([REQUEST, ANSWER], "".join(rule(option, sid, HEADER) for sid, option in enumerate(options, 1)))
    assert run.sids == {1: 2, 2: 1, 3: 1, 4: 2, 6: 1, 7: 1}
    assert run.alerts[-1]["ntp"] == {"version": 3, "mode": 4, "stratum": 2, "reference_id": "52:41:54:45"}


def test_a_short_answer_is_an_event(sounder: Sounder) -> None:
    run = sounder([REQUEST, udp(SERVER, INSIDE, b"\x24\2")],
                  rule("flow:to_client; app-layer-event:ntp.malformed_data;", 1, HEADER))
    assert run.sids == {1: 1}
    assert run.counters["ntp.malformed_data"] == 1
