"""Streams as a mirror port delivers them: one direction late, with losses, or one side only."""

import random

import pytest
from harness import INSIDE, OUTSIDE, SCHEDULERS, Run, Sounder, connection, rule
from wire import ACK, CLIENT, FIN, PSH, RST, SERVER, SYN, Conversation, ethernet, pcap
from wire.files import SECOND, START

Timed = list[tuple[float, bytes]]  # packets, each after its time in seconds

HTTP = "alert http any any -> any any"
STAGES = (rule('http.uri; content:"/202"; flowbits:set,asked; flowbits:noalert;', 1, HTTP)
          + rule('flowbits:isset,asked; file.data; content:"body 202";', 2, HTTP))
RAW_STAGES = (rule('content:"ping"; flowbits:set,asked; flowbits:noalert;', 1)
              + rule('flowbits:isset,asked; content:"pong";', 2)
              + rule('flowbits:isset,asked; dsize:4; content:"pong";', 3))
URI = rule('http.uri; content:"/202";', 1, HTTP)
CLOCK = rule('content:"tick";', 9, "alert tcp any any -> any any")
STATUSES = [201, 202, 203, 204]


def side_of(packet: bytes) -> int:
    return SERVER if int.from_bytes(packet[20:22], "big") == OUTSIDE.port else CLIENT


def payload(packet: bytes) -> bytes:
    return packet[20 + (packet[32] >> 4) * 4:]


def request(status: int) -> bytes:
    return b"GET /%d HTTP/1.1\r\nHost: example.com\r\n\r\n" % status


def response(status: int) -> bytes:
    return b"HTTP/1.1 %d Fine\r\nContent-Length: 8\r\n\r\nbody %d" % (status, status)


def browse(talk: Conversation, size: int = 1440) -> list[bytes]:
    for status in STATUSES:
        talk.ask(request(status), size).answer(response(status), size)
    return talk.close().packets


def lagging(packets: list[bytes], side: int, lag: int) -> list[bytes]:
    order = sorted(range(len(packets)), key=lambda at: at + (lag + 0.5) * (side_of(packets[at]) == side))
    return [packets[at] for at in order]


def timed(packets: Timed) -> bytes:
    packets = sorted(packets, key=lambda each: each[0])
    return pcap([ethernet(packet) for _, packet in packets], times=[START + int(at * SECOND) for at, _ in packets])


def at(seconds: float, packets: list[bytes]) -> Timed:
    return [(seconds, packet) for packet in packets]


def ticks(seconds: int) -> Timed:
    """Other flows that keep time going, and raise one alert a second."""
    return [(second, Conversation(INSIDE._replace(port=1000 + second), OUTSIDE).segment(CLIENT, ACK, b"tick"))
            for second in range(1, seconds)]


def seconds_until(run: Run, sid: int) -> int:
    return [alert["alert"]["signature_id"] for alert in run.alerts].index(sid)


def exchanges(run: Run) -> list[tuple[str, int]]:
    logged = [event["http"] for event in run.events if event["event_type"] == "http"]
    return [(http["url"], http["status"]) for http in logged if "hostname" in http and "status" in http]


@pytest.fixture
def http_log(sounder: Sounder) -> list[str]:
    settings = sounder.folder / "http.yaml"
    settings.write_text("outputs:\n  - eve-log: {enabled: yes, filename: eve.json, types: [alert, http]}\n")
    return ["-c", str(settings)]


@pytest.mark.parametrize("size", [1440, 10])
@pytest.mark.parametrize("lag", [1, 2, 3, 7, 1000])
@pytest.mark.parametrize("side", [CLIENT, SERVER])
def test_a_late_direction_changes_nothing(sounder: Sounder, http_log: list[str], side: int, lag: int,
                                          size: int) -> None:
    run = sounder(lagging(browse(connection(), size), side, lag), STAGES, *http_log)
    assert run.sids == {2: 1}
    assert exchanges(run) == [(f"/{status}", status) for status in STATUSES]
    assert (run.counters["flow.total"], run.counters["tcp.reassembly_gap"]) == (1, 0)


@pytest.mark.parametrize("first", [CLIENT, SERVER])
def test_raw_and_packet_rules_see_the_answer_second(sounder: Sounder, first: int) -> None:
    packets = lagging(connection().send(first, b"ping").send(1 - first, b"pong").close().packets, first, 2)
    run = sounder(packets, RAW_STAGES)
    assert run.sids == {2: 1, 3: 1}
    assert {alert["pcap_cnt"] for alert in run.alerts} == {1 + [payload(each) for each in packets].index(b"pong")}


def test_packets_that_waited_are_judged_one_by_one(sounder: Sounder) -> None:
    talk = connection().ask(b"ping").answer(b"skip" + b"pong" * 40, size=4)
    rules = rule('dsize:4; content:"pong";') + rule('dsize:4; content:"skip";', 2, "pass tcp-pkt any any -> any any")
    assert sounder(lagging(talk.packets, CLIENT, 1000), rules).sids == sounder(talk.packets, rules).sids == {1: 40}


def test_too_much_does_not_wait(sounder: Sounder) -> None:
    talk = connection()
    opening = talk.take()
    packets = opening + lagging(talk.ask(b"ping").answer(b"." * 300_000 + b"pong").packets, CLIENT, 1000)
    run = sounder(packets, rule('content:"pong";'))
    assert (run.sids, run.counters["tcp.overtaking_full"], run.counters["tcp.gap_bytes"]) == ({1: 1}, 1, 0)


@pytest.mark.parametrize("one_sided", [False, True])
def test_an_answer_to_what_never_comes_is_soon_inspected(sounder: Sounder, one_sided: bool) -> None:
    talk = connection()
    talk.next_seq[CLIENT] += 50
    packets = [each for each in talk.step(SERVER, ACK | PSH, b"pong").packets if side_of(each) or not one_sided]
    run = sounder(timed(at(0, packets) + ticks(50)), rule('content:"pong";') + CLOCK)
    assert seconds_until(run, 1) <= 9
    assert run.counters["tcp.overtaking_timeout"] == 1


def test_bytes_later_than_the_wait_still_join_their_stream(sounder: Sounder) -> None:
    talk = connection()
    opening, asked = talk.take(), talk.step(CLIENT, ACK | PSH, request(202)).take()
    answered = talk.step(SERVER, ACK | PSH, response(202)).take()
    run = sounder(timed(at(0, opening + answered) + ticks(20) + at(20, asked + talk.close().packets)), URI)
    assert (run.sids, run.counters["tcp.gap_bytes"]) == ({1: 1}, 0)


@pytest.mark.parametrize("data", [b"", b"x"])
def test_a_bogus_acknowledgement_skips_nothing(sounder: Sounder, data: bytes) -> None:
    talk = connection().ask(b"ping")
    talk.next_seq[SERVER] += 5000
    talk.step(CLIENT, ACK | PSH, data)
    talk.next_seq[SERVER] -= 5000
    early, late = talk.take(), talk.answer(b"pong", size=2).packets
    run = sounder(timed(at(0, early) + ticks(20) + at(20, late)), rule('content:"pong";'))
    assert (run.sids, run.counters["tcp.gap_bytes"], run.counters["tcp.reassembly_gap"]) == ({1: 1}, 0, 0)


@pytest.mark.parametrize("lost", [request(202), response(202)])
def test_later_exchanges_pair_up_after_a_lost_message(sounder: Sounder, http_log: list[str], lost: bytes) -> None:
    run = sounder([each for each in browse(connection()) if payload(each) != lost], STAGES, *http_log)
    assert exchanges(run) == [(f"/{status}", status) for status in STATUSES if status != 202]
    assert (run.counters["tcp.reassembly_gap"], run.counters["tcp.gap_bytes"]) == (1, len(lost))


@pytest.mark.parametrize("ending", ["none", "fin", "lost-fin", "reset", "fin-and-reset"])
@pytest.mark.parametrize("lost", [b"", b"the only data"])
def test_a_lost_last_segment_is_counted(sounder: Sounder, ending: str, lost: bytes) -> None:
    talk = connection().ask(lost)
    if "fin" in ending:
        talk.close()
    if "reset" in ending:
        talk.step(CLIENT, RST)
    packets = [each for each in talk.packets
               if not payload(each) and not (ending == "lost-fin" and each[33] & FIN and side_of(each) == CLIENT)]
    counters = sounder(packets, URI).counters
    assert (counters["tcp.reassembly_gap"], counters["tcp.gap_bytes"]) == (bool(lost), len(lost))


def test_unfollowed_streams_report_no_loss(sounder: Sounder) -> None:
    packets = connection().ask(b"." * 30_000).answer(b"ok").close().packets
    assert sounder(packets, URI, "--set", "stream.reassembly.depth=10kb").counters["tcp.gap_bytes"] == 0
    assert sounder([each for each in packets if side_of(each)], URI).counters["tcp.gap_bytes"] == 0


def damaged_flows(seed: int, loss: float) -> tuple[Timed, int]:
    """Flows that lose data and bare acknowledgements, with a direction late; and the bytes lost."""
    chance = random.Random(seed)
    capture: Timed = []
    lost = 0
    for port in range(10_000, 10_300):
        talk = Conversation(INSIDE._replace(port=port), OUTSIDE, (chance.getrandbits(32), 2**32 - 900)).open()
        opening = talk.take()
        for _ in range(chance.randint(1, 6)):
            side = chance.choice([CLIENT, SERVER])
            talk.send(side, b"ping pong " * chance.randint(1, 400), chance.randint(200, 1440))
        kept = []
        for packet in talk.take():
            if chance.random() < loss:
                lost += len(payload(packet))
            else:
                kept += [packet] * chance.choice([1] * 9 + [2])
        packets = lagging(opening + kept + talk.close().packets, chance.choice([CLIENT, SERVER]), chance.randint(0, 5))
        start, pace = chance.uniform(0, 20), chance.choice([0.0001, 0.01, 0.5])
        capture += [(start + pace * number, packet) for number, packet in enumerate(packets)]
    return capture, lost


@pytest.mark.parametrize(("seed", "loss"), list(enumerate([0, 1, *[0.05, 0.3, 0.9] * 4])))
def test_gap_bytes_are_the_acknowledged_bytes_that_never_came(sounder: Sounder, seed: int, loss: float) -> None:
    capture, lost = damaged_flows(seed, loss)
    assert sounder(timed(capture), RAW_STAGES).counters["tcp.gap_bytes"] == lost


def test_every_scheduler_waits_alike(sounder: Sounder) -> None:
    capture = timed(damaged_flows(6, 0.1)[0])
    expected = sounder(capture, RAW_STAGES, "--threads", "1")
    assert expected.sids[2] and expected.counters["tcp.overtaking_timeout"]
    for scheduler in SCHEDULERS:
        arguments = ["--threads", "3", "--scheduler", scheduler, "--reassign-threshold", "1"]
        assert sounder(capture, RAW_STAGES, *arguments).eve == expected.eve


@pytest.mark.parametrize("damage", ["one-sided", "late-server", "lost-reply"])
def test_a_transfer_does_not_overtake_its_announcement(sounder: Sounder, damage: str) -> None:
    control = connection(server=OUTSIDE._replace(port=21)).answer(b"220 Ready\r\n")
    control.ask(b"USER me\r\n").answer(b"230 Welcome\r\n").ask(b"PORT 10,0,0,5,156,65\r\n").answer(b"200 Fine\r\n")
    control.ask(b"STOR it\r\n").answer(b"150 Go on\r\n")
    from_server = [each for each in control.packets if each[20:22] == b"\x00\x15"]
    lost = [each for each in from_server if damage != "lost-reply" or payload(each).startswith(b"200")]
    packets = [each for each in control.packets if each not in lost] + (lost if damage == "late-server" else [])
    packets += connection(OUTSIDE._replace(port=20), INSIDE._replace(port=40001)).answer(b"the file").packets
    assert sounder(packets, rule('content:"the file";', 1, "alert ftp-data any any -> any any")).sids == {1: 1}


def behind_a_hole(talk: Conversation) -> list[bytes]:
    talk.step(CLIENT, ACK | PSH, request(201))
    talk.next_seq[CLIENT] += 40
    return talk.step(CLIENT, ACK | PSH, request(202)).take()


@pytest.mark.parametrize(("one_sided", "wait"), [(True, 5), (False, 30)])
def test_a_hole_is_given_up_in_a_flow_that_goes_quiet(sounder: Sounder, one_sided: bool, wait: int) -> None:
    packets = [each for each in behind_a_hole(connection()) if side_of(each) == CLIENT or not one_sided]
    run = sounder(timed(at(0, packets) + ticks(100)), URI + CLOCK)
    assert wait <= seconds_until(run, 1) <= wait + 9
    assert (run.counters["tcp.hole_timeout"], run.counters["tcp.gap_bytes"]) == (1, 0)


def test_a_hole_is_given_up_in_a_one_sided_flow_that_goes_on(sounder: Sounder) -> None:
    talk = Conversation(INSIDE, OUTSIDE).step(CLIENT, SYN)
    packets = at(0, behind_a_hole(talk))
    packets += [(second, talk.step(CLIENT, ACK | PSH, request(203)).packets[-1]) for second in range(1, 60)]
    assert seconds_until(sounder(timed(packets + ticks(60)), URI + CLOCK), 1) == 5


def test_a_hole_given_up_counts_once_it_is_acknowledged(sounder: Sounder) -> None:
    talk = connection()
    capture = at(0, behind_a_hole(talk)) + ticks(60) + at(60, talk.close().packets)
    assert sounder(timed(capture), URI).counters["tcp.gap_bytes"] == 40


def test_a_hole_that_the_receiver_has_too_is_waited_for(sounder: Sounder) -> None:
    talk = connection()
    early = [*talk.take(), talk.segment(CLIENT, ACK | PSH, b"ng", 2), talk.segment(SERVER, ACK)]
    capture = at(0, early) + ticks(100) + at(100, [talk.segment(CLIENT, ACK, b"pi")])
    assert sounder(timed(capture), rule('content:"ping";')).sids == {1: 1}


def test_a_segment_that_never_reached_the_receiver_does_not_lead_the_stream_astray(sounder: Sounder) -> None:
    talk = connection().ask(request(201)).answer(response(201))
    early = [*talk.take(), talk.segment(CLIENT, ACK | PSH, b"decoy", 50_000)]
    run = sounder(timed(at(0, early) + ticks(60) + at(60, talk.ask(request(202)).close().packets)), URI)
    assert (run.sids, run.counters["tcp.hole_reopened"], run.counters["tcp.gap_bytes"]) == ({1: 1}, 1, 0)
