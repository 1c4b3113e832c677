"""Matches that are longer than a window: what is found, and what is counted and explained."""

import gzip
import json
import random

import pytest
from harness import SCHEDULERS, Sounder, connection, rule
from test_explain import answer, obstacle
from test_rules_command import warnings
from wire import ACK, CLIENT, PSH, SERVER, Conversation
from wire.messages import http_request, http_response

HTTP = "alert http any any -> any any"
UNLIMITED = ("--set", "app-layer.protocols.http.libhtp.default-config.response-body-limit=0",
             "--set", "stream.reassembly.depth=0")
# The longer literal is the one that is scanned for, so it comes first in one rule and last in the other.
FAR = {"rare-first": (b"ALPHA-QZX-1", b"end"), "rare-last": (b"top", b"OMEGA-QZX-1")}


def text(length: int) -> bytes:
    return bytes(random.Random(length).choices(b"abc ", k=length))


def far_rule(first: bytes, last: bytes, buffer: str = "") -> str:
    return f'{buffer} content:"{first.decode()}"; content:"{last.decode()}"; distance:0;'


def burst(talk: Conversation, side: int, data: bytes, every: int = 0, push: bool = True) -> Conversation:
    """Segments of 1,400 bytes. The receiver acknowledges `every` so many, and the last."""
    for number, at in enumerate(range(0, len(data), 1400), 1):
        last = at + 1400 >= len(data)
        talk.step(side, ACK | PSH * (last and push), data[at : at + 1400])
        if last or (every and number % every == 0):
            talk.step(1 - side, ACK)
    return talk


@pytest.mark.parametrize("push", [True, False])
@pytest.mark.parametrize("distance", [3000, 60_000, 900_000])
@pytest.mark.parametrize("order", FAR)
def test_contents_in_one_burst(sounder: Sounder, order: str, distance: int, push: bool) -> None:
    first, last = FAR[order]
    talk = connection().ask(text(20_000))
    packets = burst(talk, CLIENT, first + text(distance) + last + text(5000), push=push).packets
    run = sounder([*packets, *talk.ask(text(9000)).close().packets[len(packets):]], rule(far_rule(first, last)))
    assert run.sids == {1: 1}
    assert run.alerts[0]["timestamp"] <= sounder(packets, rule(far_rule(first, last))).alerts[0]["timestamp"]
    assert not run.counters["detect.reach_exceeded"]
    assert run.counters["detect.scanned_bytes"] < 1.1 * (distance + 34_000)


def test_contents_in_the_wrong_order_do_not_match(sounder: Sounder) -> None:
    first, last = FAR["rare-last"]
    packets = burst(connection(), CLIENT, last + text(9000) + first).close().packets
    assert not sounder(packets, rule(far_rule(first, last))).sids


def test_one_sided_traffic(sounder: Sounder) -> None:
    first, last = FAR["rare-last"]
    talk = connection()
    pieces = [first, *[text(1400)] * 30, last]
    packets = [talk.segment(CLIENT, ACK, piece, sum(map(len, pieces[:n]))) for n, piece in enumerate(pieces)]
    assert sounder(packets, rule(far_rule(first, last))).sids == {1: 1}


@pytest.mark.parametrize("every", [0, 1, 2, 5])
@pytest.mark.parametrize(("options", "data"), [
    ('content:"LOGIN "; isdataat:3000,relative; content:!"|0a|"; within:3000;', b"LOGIN " + text(3100)),
    ('content:"LOGIN "; isdataat:40000,relative;', b"LOGIN " + text(40_100)),
    (r'content:"LOGIN "; pcre:"/^[^\n]{9000}/R";', b"LOGIN " + text(9100)),
    ('content:"top"; content:"OMEGA-QZX-1"; distance:7000; within:30;', b"top" + text(7010) + b"OMEGA-QZX-1"),
], ids=["overflow", "long-overflow", "expression", "distance"])
def test_a_stated_length_does_not_depend_on_acknowledgements(sounder: Sounder, options: str, data: bytes,
                                                             every: int) -> None:
    talk = burst(connection(), CLIENT, text(12_345) + data, every).close()
    assert sounder(talk.packets, rule(options)).sids == {1: 1}
    short = burst(connection(), CLIENT, text(12_345) + data[:-120], every).close()
    assert not sounder(short.packets, rule(options)).sids


def test_many_stated_lengths(sounder: Sounder) -> None:
    rules = "".join(rule(f'content:"LOGIN "; isdataat:{3000 + 100 * n},relative;', n,
                         f"alert tcp any any -> any {8000 if n == 1 else 9000 + n}") for n in range(1, 60))
    packets = burst(connection(), CLIENT, text(7000) + b"LOGIN " + text(3200), 1).close().packets
    assert sounder(packets, rules).sids == {1: 1}


def test_an_anchored_rule_sees_its_whole_burst(sounder: Sounder) -> None:
    rules = rule('content:"HEAD"; depth:4; content:"OMEGA-QZX-1"; distance:0;')
    for start, expected in ((b"HEAD", {1: 1}), (b" HEAD", {})):
        packets = burst(connection(), CLIENT, start + text(20_000) + b"OMEGA-QZX-1").close().packets
        assert sounder(packets, rules).sids == expected


def test_a_long_match_sets_its_flowbit_before_the_reply(sounder: Sounder) -> None:
    first, last = FAR["rare-last"]
    rules = (rule(far_rule(first, last) + "flowbits:set,asked; flowbits:noalert;", 1) +
             rule('content:"granted"; flowbits:isset,asked;', 2))
    talk = burst(connection(), CLIENT, first + text(9000) + last, push=False).answer(b"granted")
    assert sounder(talk.packets, rules).sids == {2: 1}


def test_what_lies_beyond_the_reach_is_counted_and_explained(sounder: Sounder) -> None:
    first, last = FAR["rare-first"]
    rules = rule(far_rule(first, last))
    packets = burst(connection(), CLIENT, first + text(30_000) + last, 2).close().packets
    run = sounder(packets, rules)
    assert not run.sids
    assert run.counters["detect.reach_exceeded"] == 1
    assert "detect.look-back" in obstacle(answer(sounder, packets, rules), "reach")
    assert sounder(packets, rules, "--set", "detect.look-back=32kb").sids == {1: 1}


def test_a_burst_is_cut_at_the_reach(sounder: Sounder) -> None:
    first, last = FAR["rare-last"]
    packets = burst(connection(), CLIENT, first + text(30_000) + last).close().packets
    run = sounder(packets, rule(far_rule(first, last)), "--set", "detect.reach=16kb")
    assert not run.sids
    assert run.counters["detect.reach_exceeded"] == 1


def download(body: bytes, zipped: bool = False) -> list[bytes]:
    response = http_response(gzip.compress(body), "Content-Encoding: gzip") if zipped else http_response(body)
    return connection().ask(http_request()).answer(response).close().packets


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("tail", [0, 1000, 200_000])
@pytest.mark.parametrize("order", FAR)
def test_contents_far_apart_in_a_body(sounder: Sounder, order: str, tail: int, zipped: bool) -> None:
    first, last = FAR[order]
    run = sounder(download(first + text(95_000) + last + text(tail), zipped),
                  rule(far_rule(first, last, "file.data;"), 1, HTTP))
    assert run.sids == {1: 1}
    assert run.counters["detect.scanned_bytes"] < 115_000


def test_a_request_body_that_ends_with_a_window(sounder: Sounder) -> None:
    first, last = FAR["rare-first"]
    body = (first + text(60_000) + last).ljust(64 << 10, b".")
    head = b"PATCH / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % len(body)
    rules = rule(far_rule(first, last, "http.request_body;"), 1, HTTP)
    assert sounder(connection().ask(head + body).close().packets, rules).sids == {1: 1}


def test_two_bodies_do_not_make_one_match(sounder: Sounder) -> None:
    first, last = FAR["rare-first"]
    talk = connection()
    for body in (first + text(60_000), text(60_000) + last):
        talk.ask(http_request()).answer(http_response(body))
    assert not sounder(talk.close().packets, rule(far_rule(first, last, "file.data;"), 1, HTTP)).sids


@pytest.mark.parametrize("order", FAR)
@pytest.mark.parametrize("lead", range(0, 300_000, 37_000))
def test_a_match_within_the_reach_is_found_anywhere_in_a_file(sounder: Sounder, order: str, lead: int) -> None:
    first, last = FAR[order]
    packets = download(text(lead) + first + text(65_000) + last + text(300_000), zipped=True)
    rules = rule(far_rule(first, last, "file.data;"), 1, HTTP)
    assert sounder(packets, rules, *UNLIMITED, "--set", "detect.reach=64kb").sids == {1: 1}


@pytest.mark.parametrize("order", FAR)
def test_a_match_beyond_the_reach_of_a_file(sounder: Sounder, order: str) -> None:
    first, last = FAR[order]
    packets = download(first + text(400_000) + last, zipped=True)
    rules = rule(far_rule(first, last, "file.data;"), 1, HTTP)
    settings = (*UNLIMITED[1::2], "detect.reach=64kb")
    run = sounder(packets, rules, *UNLIMITED, "--set", settings[-1])
    assert not run.sids
    assert run.counters["detect.reach_exceeded"] == 1
    assert "detect.reach" in obstacle(answer(sounder, packets, rules, *settings), "reach")


@pytest.mark.parametrize("raw", ["X-Odd", "X-Odd: a long and rather rare header"])
def test_a_body_rule_sees_the_raw_head_of_its_message(sounder: Sounder, raw: str) -> None:
    response = http_response(text(30_000) + b"mark", "X-Odd: a long and rather rare header")
    talk = burst(connection().ask(http_request()), SERVER, response, 2).close()
    assert sounder(talk.packets, rule(f'content:"{raw}"; file.data; pcre:"/m.rk/";', 1, HTTP)).sids == {1: 1}


def test_a_rule_fires_in_a_tunnel_as_it_did_before_it(sounder: Sounder) -> None:
    talk = connection().ask(b"CONNECT a:80 HTTP/1.1\r\nHost: a\r\n\r\n").answer(b"HTTP/1.1 200 OK\r\n\r\n")
    rules = rule('content:"HTTP/1.1"; http.header_names; content:"Host";', 1, HTTP)
    assert sounder(talk.ask(http_request()).close().packets, rules).sids == {1: 2}


def test_long_matches_give_one_answer(sounder: Sounder) -> None:
    first, last = FAR["rare-last"]
    talk = connection()
    for number in range(12):
        body = text(7000 * number) + first + text(50_000) + last
        burst(talk.ask(http_request()), SERVER, http_response(body), 0 if number % 2 else 7)
    rules = rule(far_rule(first, last)) + rule(far_rule(first, last, "file.data;"), 2, HTTP)
    runs = [sounder(talk.packets, rules, *UNLIMITED, "--scheduler", scheduler, "--threads", "3",
                    "--reassign-threshold", "1") for scheduler in SCHEDULERS]
    assert runs[0].sids == {1: 6, 2: 12}
    assert len({json.dumps(run.events) for run in runs}) == 1


def test_rules_check_warns_of_a_rule_that_needs_more(sounder: Sounder) -> None:
    rules = (rule('content:"LOGIN "; isdataat:2000000,relative;') +
             rule('content:"LOGIN "; isdataat:200000,relative;', 2))
    assert warnings(sounder, rules) == {(1, "beyond-reach")}
