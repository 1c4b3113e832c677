"""When rules fire, in which order they take effect, and how often."""

import pytest
from harness import INSIDE, OUTSIDE, Sounder, connection, rule
from wire import ACK, CLIENT, PSH, SERVER, Conversation, udp
from wire.messages import dns_query, http_request, http_response, tls_client_hello, tls_server_hello

HTTP = "alert http any any -> any any"


def test_the_rest_of_a_rule_may_come_after_its_rarest_literal(sounder: Sounder) -> None:
    talk = connection().ask(b"an unmistakable opening " + b"." * 1500).ask(b"." * 400 + b"x=")
    rules = rule('content:"unmistakable opening"; content:"x="; distance:0;')
    assert sounder(talk.close().packets, rules).sids == {1: 1}


def test_the_same_bytes_never_fire_twice(sounder: Sounder) -> None:
    rules = rule('content:"unmistakable"; content:"=1"; distance:0; within:2;')
    talk = connection().ask(b"unmistakable=1").ask(b"unmistakable=2").ask(b"more").ask(b"unmistakable=1")
    assert sounder(talk.close().packets, rules).sids == {1: 2}


def test_a_late_retransmission_does_not_fire_again(sounder: Sounder) -> None:
    talk = connection()
    again = talk.segment(CLIENT, ACK | PSH, b"open sesame")
    packets = talk.ask(b"open sesame").ask(b"." * 9000).take()
    assert sounder([*packets, again, *talk.close().packets], rule('content:"open sesame";')).sids == {1: 1}


@pytest.mark.parametrize(("rest", "sids"), [(b" with leave", {}), (b" at once", {1: 1})])
def test_a_negation_waits_for_the_sender_to_pause(sounder: Sounder, rest: bytes, sids: dict[int, int]) -> None:
    talk = connection().step(CLIENT, ACK, b"open sesame").step(CLIENT, ACK | PSH, rest)
    assert sounder(talk.close().packets, rule('content:"open sesame"; content:!"leave";')).sids == sids


def test_an_anchored_rule_sees_each_segment_and_the_chunk(sounder: Sounder) -> None:
    rules = rule('content:"HELLO"; depth:5;') + rule('content:"LO, SIR"; depth:7;', 2)
    rules += rule('content:"SIR"; depth:3;', 3)
    assert sounder(connection().ask(b"HEL").ask(b"LO, SIR").close().packets, rules).sids == {1: 1, 2: 1}


def test_a_protocols_rules_see_the_bytes_from_before_it_was_known(sounder: Sounder) -> None:
    talk = connection().answer(b"220 grotto ready\r\n").ask(b"USER ali\r\n")
    rules = rule('content:"grotto";', header="alert ftp any any -> any any")
    assert sounder(talk.close().packets, rules).sids == {1: 1}


def test_a_bit_set_by_the_answer_does_not_reach_back(sounder: Sounder) -> None:
    rules = (rule('content:"welcome"; flowbits:set,in; flowbits:noalert;')
             + rule('flowbits:isset,in; content:"treasure";', 2))
    early = connection().ask(b"treasure").answer(b"welcome").close()
    late = connection().answer(b"welcome").ask(b"treasure").close()
    assert sounder(early.packets, rules).sids == {}
    assert sounder(late.packets, rules).sids == {2: 1}


def test_a_rule_on_the_head_sees_a_bit_that_the_body_sets(sounder: Sounder) -> None:
    rules = (rule('http.request_body; content:"pin="; flowbits:set,phish; flowbits:noalert;', 1, HTTP)
             + rule('flowbits:isset,phish; http.uri; content:"/bank";', 2, HTTP))
    request = http_request("/bank", "Content-Length: 8", method="POST") + b"pin=1234"
    assert sounder(connection().ask(request).close().packets, rules).sids == {2: 1}


def test_several_buffers_match_within_one_transaction(sounder: Sounder) -> None:
    rules = rule('http.uri; content:"/grotto"; http.request_body; content:"x=";', header=HTTP)

    def posts(*pairs: tuple[str, bytes]) -> list[bytes]:
        talk = connection()
        for target, body in pairs:
            talk.ask(http_request(target, "Content-Length: 2", method="POST")).ask(body).answer(http_response())
        return talk.close().packets

    assert sounder(posts(("/grotto", b"y="), ("/other", b"x=")), rules).sids == {}
    assert sounder(posts(("/grotto", b"x="), ("/grotto", b"x=")), rules).sids == {1: 2}


def test_a_body_in_several_windows_fires_once(sounder: Sounder) -> None:
    talk = connection().ask(http_request()).answer(http_response(b"open sesame. " * 7000))
    assert sounder(talk.close().packets, rule('file.data; content:"open sesame";', header=HTTP)).sids == {1: 1}


def test_packet_rules_take_effect_before_stream_rules(sounder: Sounder) -> None:
    rules = (rule('content:"sesame"; flowbits:set,open; flowbits:noalert;')
             + rule("dsize:6; flowbits:isnotset,open;", 2))
    assert sounder(connection().ask(b"sesame").ask(b"barley").close().packets, rules).sids == {2: 1}


def test_a_passed_message_silences_all_but_its_packets_own_rules(sounder: Sounder) -> None:
    hello = tls_client_hello("friend.example")
    rules = (rule('tls.sni; content:"friend.example";', 1, "pass tls any any -> any any")
             + rule(f"dsize:{len(hello)};", 2) + rule('content:"friend";', 3) + rule("flags:F+;", 4))
    assert sounder(connection().ask(hello).close().packets, rules).sids == {2: 1}


@pytest.mark.parametrize("source", ["10.0.0.5", "!198.51.100.0/24"])
def test_a_pass_by_address_holds_for_both_directions(sounder: Sounder, source: str) -> None:
    rules = rule("", 1, f"pass tcp {source} any -> any any") + rule('content:"sesame";', 2)
    assert sounder(connection().answer(b"sesame").close().packets, rules).sids == {}


@pytest.mark.parametrize(("action", "sids"), [("drop", {1: 1}), ("alert", {1: 1, 2: 1})])
def test_a_dropped_flow_raises_nothing_more(sounder: Sounder, action: str, sids: dict[int, int]) -> None:
    rules = rule('content:"sesame";', 1, f"{action} tcp any any -> any any") + rule('content:"gold";', 2)
    run = sounder(connection().ask(b"sesame").answer(b"gold").close().packets, rules)
    assert run.sids == sids
    assert (run.counters["detect.passed"] > 0) == (action == "drop")


def test_a_raw_snort3_rule_for_http_keeps_to_its_ports(sounder: Sounder) -> None:
    def rules(port: int) -> str:
        header = f"alert tcp any any -> any {port}"
        return ("# dialect: snort3\n" + rule('content:"../"; service:http;', 1, header)
                + rule('http_raw_uri; content:"../"; service:http;', 2, header))

    packets = connection().ask(http_request("/../x")).close().packets
    assert sounder(packets, rules(2301)).sids == {2: 1}
    assert sounder(packets, rules(8000)).sids == {1: 1, 2: 1}


@pytest.mark.parametrize("received", [False, True])
def test_a_tls_event_tells_what_the_client_received(sounder: Sounder, received: bool) -> None:
    talk: Conversation = connection().ask(tls_client_hello("a.example")).step(SERVER, ACK | PSH, tls_server_hello())
    if received:
        talk.step(CLIENT, ACK)
    run = sounder(talk.packets, rule('content:"never";'), "--set", "outputs.0.eve-log.types.1=tls")
    [event] = [event["tls"] for event in run.events]
    assert event["sni"] == "a.example"
    assert (event["version"] != "UNDETERMINED") == received


TRANSACTION = "alert http 10.0.0.5 any => any 8000"


@pytest.mark.parametrize(("buffer", "text"), [
    ("http.uri", "/safe"), ("http.uri.raw", "/safe"), ("http.method", "GET"), ("http.host", "example"),
    ("http.user_agent", "thief"), ("http.referer", "cave"), ("http.xff", "1.2.3.4")])
def test_a_rule_may_span_a_request_and_its_response(sounder: Sounder, buffer: str, text: str) -> None:
    request = (b"GET /safe HTTP/1.1\r\nHost: example.com\r\nUser-Agent: thief\r\nReferer: cave\r\n"
               b"X-Forwarded-For: 1.2.3.4\r\n\r\n")
    talk = connection().ask(request).answer(http_response(status="403 Forbidden"))
    talk.ask(b"PUT / HTTP/1.1\r\n\r\n").answer(http_response(b"gold")).ask(request).answer(http_response(b"gold"))
    options = f'{buffer}; content:"{text}"; http.stat_code; content:"200";'
    rules = (rule(options, 1, TRANSACTION) + rule(options, 2, "alert http any 8000 => 10.0.0.5 any")
             + rule(f'{buffer}; content:"{text}"; file.data:to_client; content:"gold";', 3, TRANSACTION))
    assert sounder(talk.close().packets, rules).sids == {1: 1, 3: 1}


def test_a_rule_may_span_both_hellos(sounder: Sounder) -> None:
    talk = connection().ask(tls_client_hello("cave.example")).answer(tls_server_hello())
    rules = rule('tls.sni; content:"cave"; ja3s.string; content:"771";', 1, "alert tls 10.0.0.5 any => any any")
    assert sounder(talk.close().packets, rules).sids == {1: 1}


@pytest.mark.parametrize(("header", "options", "reason"), [
    (HTTP, 'http.accept; content:"a"; http.stat_code; content:"200";', "http.accept is not kept"),
    (HTTP, 'flow:to_client; http.request_body; content:"a"; file.data; content:"b";', "request_body is not kept"),
    ("alert ssh any any -> any any", 'ssh.hassh; content:"7"; ssh.hassh.server; content:"7";', "ssh.hassh is not kept"),
    (TRANSACTION, 'http.uri; content:"a"; http.header; content:"b";', ":to_client"),
    (TRANSACTION, 'file.name:to_server; content:"a"; http.stat_code; content:"200";', "not kept"),
    (TRANSACTION, 'http.uri; content:"a";', "needs a buffer of the response"),
    (TRANSACTION, 'flow:to_client; http.uri; content:"a"; http.stat_code; content:"200";', "both directions")])
def test_a_rule_that_no_response_can_satisfy_is_refused(sounder: Sounder, header: str, options: str,
                                                        reason: str) -> None:
    assert reason in sounder(None, rule(options, 1, header) + rule("", 2), "-T", status=1).stderr


@pytest.mark.parametrize("count_at", [7, 9], ids=["answer", "authority"])
def test_a_broken_dns_record_hides_no_question(sounder: Sounder, count_at: int) -> None:
    query = bytearray(dns_query("evil.example") + b"\5junk")
    query[count_at] = 1
    rules = rule('dns.query; content:"evil";', 1, "alert dns any any -> any any")
    run = sounder([udp(INSIDE, OUTSIDE._replace(port=53), bytes(query))], rules)
    assert (run.sids, run.counters["dns.malformed_data"]) == ({1: 1}, 1)


def test_a_broken_first_query_leaves_the_flow_dns(sounder: Sounder) -> None:
    packets = [udp(INSIDE, OUTSIDE._replace(port=53), dns_query("evil.example")[:length]) for length in (16, None)]
    assert sounder(packets, rule('dns.query; content:"evil";', 1, "alert dns any any -> any any")).sids == {1: 1}
