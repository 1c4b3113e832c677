"""Verdicts, by --simulate-ips."""

import json
import os
import random
import struct
import zlib
from collections.abc import Callable

import pytest
from harness import INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, SCHEDULERS, Json, Run, Sounder, connection, rule
from wire import ACK, CLIENT, RST, SERVER, SYN, Conversation, End, cut, ethernet, fragments, icmp, ip, pcap, udp
from wire.files import SECOND, frames_in, ticks
from wire.links import vxlan
from wire.packets import fragment, parts

FLOWS = int(os.environ.get("PROPERTY_FLOWS", 32))
MARK = b"the-forbidden-mark"
TYPES = [{"alert": {"verdict": True}}, {"drop": {"alerts": True, "flows": "all", "verdict": True}}, "flow", "http"]


def dropping(options: str = 'content:"the-forbidden-mark";', protocol: str = "tcp", action: str = "drop",
             sid: int = 1) -> str:
    return rule(options, sid, f"{action} {protocol} any any -> any any")


def simulate(sounder: Sounder, packets, rules: str, *arguments: str, types=TYPES, **settings: str) -> Run:
    path = sounder.folder / "settings.yaml"
    path.write_text(json.dumps({"outputs": [{"eve-log": {"types": types}}, {"fast": {"enabled": True}}]}))
    assignments = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    return sounder(packets, rules, "-c", str(path), "--simulate-ips", "--write-passed",
                   str(sounder.folder / "passed.pcap"), *assignments, *arguments)


def passed(sounder: Sounder) -> list[bytes]:
    """Without Ethernet's header and padding."""
    return [frame[14 : 14 + int.from_bytes(frame[16:18], "big") if frame[14] >> 4 == 4 else None]
            for frame in frames_in((sounder.folder / "passed.pcap").read_bytes())]


def events(run: Run, kind: str) -> list[Json]:
    return [event for event in run.events if event["event_type"] == kind]


def reasons(run: Run) -> dict[int, str]:
    """By the packet's place, from 0."""
    return {event["pcap_cnt"] - 1: event["drop"]["reason"] for event in events(run, "drop")}


def test_a_match_drops_its_packet_and_the_rest_of_its_flow(sounder: Sounder) -> None:
    bad = connection().ask(b"hello").ask(MARK).answer(b"reply").close().packets
    good = connection(End(INSIDE.address, 1)).ask(b"hello").close().packets
    run = simulate(sounder, bad + good, dropping() + dropping('content:"forbidden";', action="alert", sid=2))
    assert passed(sounder) == bad[:5] + good
    assert reasons(run) == {5: "rules"} | dict.fromkeys(range(6, len(bad)), "flow drop")
    assert [(alert["alert"]["action"], alert["verdict"]) for alert in run.alerts] == [
        ("blocked", {"action": "drop"}), ("allowed", {"action": "drop"})]
    first = events(run, "drop")[0]
    assert (first["flow_id"], first["alert"], first["direction"]) == (
        run.alerts[0]["flow_id"], run.alerts[0]["alert"], "to_server")
    assert (first["drop"]["tcpseq"], first["drop"]["psh"], first["drop"]["len"]) == (1006, True, 40 + len(MARK))
    assert [event["flow"].get("action") for event in events(run, "flow")] == ["drop", None]
    assert ["[Drop]" in line for line in (run.logs / "fast.log").read_text().splitlines()] == [True, False]
    assert (run.counters["ips.accepted"], run.counters["ips.blocked"]) == (5 + len(good), len(bad) - 5)


def test_by_default_a_dropped_flow_is_logged_once_in_each_direction(sounder: Sounder) -> None:
    run = simulate(sounder, connection().ask(MARK).answer(b"reply").close().packets, dropping(), types=["drop"])
    assert reasons(run) == {3: "rules", 4: "flow drop"}


@pytest.mark.parametrize("action, alerts, target", [
    ("sdrop", 0, None), ("reject", 1, "to_client"), ("rejectdst", 1, "to_server"), ("rejectboth", 1, "both")])
def test_other_actions_drop_too(sounder: Sounder, action: str, alerts: int, target: str | None) -> None:
    packets = [udp(INSIDE6, OUTSIDE6, data) for data in (MARK, b"fine")]
    run = simulate(sounder, packets, dropping(protocol="udp", action=action))
    assert passed(sounder) == packets[1:] and len(run.alerts) == alerts
    verdict = events(run, "drop")[0]["verdict"]
    assert verdict.get("reject-target") == target and verdict.get("reject") == (target and ["icmp-prohib"])
    assert run.counters["ips.rejected"] == bool(target)


@pytest.mark.parametrize("order, passes", [("pass", True), ("drop", False)])
def test_action_order_decides_between_pass_and_drop(sounder: Sounder, order: str, passes: bool) -> None:
    packets = connection().ask(MARK).ask(MARK + b" again").packets
    simulate(sounder, packets, dropping() + dropping('content:"mark";', action="pass", sid=2),
             **{"action-order.0": order, "action-order.1": "pass"})
    assert passed(sounder) == (packets if passes else packets[:3])


@pytest.mark.parametrize("action, options, line, dropped, alerted", [
    ("drop", "threshold:type limit,track by_src,count 2,seconds 60;", "", "012345", "01"),
    ("drop", "threshold:type threshold,track by_src,count 3,seconds 60;", "", "25", "25"),
    ("drop", "threshold:type both,track by_src,count 3,seconds 60;", "", "2345", "2"),
    ("drop", "detection_filter:track by_src,count 3,seconds 60;", "", "345", "345"),
    ("drop", "", "suppress gen_id 1, sig_id 1", "012345", ""),
    ("drop", "xbits:isset,seen,track ip_src;", "", "", ""),
    ("alert", "", "rate_filter gen_id 1, sig_id 1, track by_src, count 2, seconds 60, new_action drop, timeout 60",
     "2345", "012345"),
    ("drop", "", "rate_filter gen_id 1, sig_id 1, track by_src, count 2, seconds 60, new_action alert, timeout 60",
     "01", "012345"),
])
def test_thresholds_act_as_in_suricata(sounder: Sounder, action, options, line, dropped, alerted) -> None:
    (sounder.folder / "threshold.config").write_text(line + "\n")
    run = simulate(sounder, [udp(INSIDE, OUTSIDE, b"x")] * 6, dropping('content:"x"; ' + options, "udp", action),
                   **{"threshold-file": str(sounder.folder / "threshold.config")})
    assert "".join(map(str, reasons(run))) == dropped
    assert "".join(str(alert["pcap_cnt"] - 1) for alert in run.alerts) == alerted


def test_a_dropped_segment_cannot_be_sent_again_in_pieces(sounder: Sounder) -> None:
    talk = connection().scatter(CLIENT, [(0, MARK), *cut(MARK, [5])])
    run = simulate(sounder, talk.packets, dropping(protocol="tcp-pkt"))
    assert reasons(run) == {3: "rules", 4: "retransmission", 5: "retransmission"}


def test_a_copy_passes_only_if_it_agrees_however_far_back_it_lies(sounder: Sounder) -> None:
    data = random.Random(1).randbytes(50_000)
    talk = connection()
    talk.packets += [talk.segment(CLIENT, ACK, piece, at) for at, piece in cut(data, range(0, len(data), 1400))]
    talk.packets += [talk.segment(CLIENT, ACK, piece, 10) for piece in (data[10:500], data[10:499] + b"!")]
    assert reasons(simulate(sounder, talk.packets, dropping())) == {len(talk.packets) - 1: "stream error"}
    assert not reasons(simulate(sounder, talk.packets, dropping(), **{"stream.drop-invalid": "no"}))


@pytest.mark.parametrize("setting, expected", [("drop", {3: "stream early segment"}), ("pass", {})])
def test_a_segment_ahead_of_a_hole_passes_when_it_is_sent_again(sounder: Sounder, setting: str, expected) -> None:
    talk = connection().scatter(CLIENT, [(5, b"world"), (0, b"hello"), (5, b"world")])
    assert reasons(simulate(sounder, talk.packets, dropping(), **{"stream.early-segments": setting})) == expected


def waits_out_the_hole(talk: Conversation) -> None:
    talk.packets += [talk.segment(CLIENT, ACK, b"later", 100)] * 2


def forges_an_acknowledgement(talk: Conversation) -> None:
    talk.packets.append(talk.segment(CLIENT, ACK, b"later", 2 << 20))
    talk.next_seq[CLIENT] += (2 << 20) + 5
    talk.packets.append(talk.segment(SERVER, ACK))
    talk.next_seq[CLIENT] -= (2 << 20) + 5


def pretends_to_start_again(talk: Conversation) -> None:
    talk.packets += [talk.segment(CLIENT, RST, offset=5000), talk.segment(CLIENT, SYN, offset=-1),
                     talk.segment(SERVER, ACK)]


def sends_a_wrong_checksum(talk: Conversation) -> None:
    talk.packets.append(talk.segment(CLIENT, ACK, b"x" * 40)[:-1] + b"y")


@pytest.mark.parametrize("trick", [waits_out_the_hole, forges_an_acknowledgement, pretends_to_start_again,
                                   sends_a_wrong_checksum])
def test_the_stream_cannot_be_broken_between_two_halves(sounder: Sounder, trick: Callable) -> None:
    talk = connection().ask(MARK[:9])
    trick(talk)
    last = talk.segment(CLIENT, ACK, MARK[9:])
    simulate(sounder, pcap(map(ethernet, [*talk.packets, last]), times=ticks(40 * SECOND)), dropping())
    assert passed(sounder)[:5] == talk.packets[:5] and last not in passed(sounder)


def test_the_last_fragment_is_dropped_each_time_that_it_comes(sounder: Sounder) -> None:
    bad, good = (fragments(udp(INSIDE, OUTSIDE, bytes(22) + data), 40, n) for n, data in ((1, MARK), (2, bytes(18))))
    overlapping = [fragment(udp(INSIDE, OUTSIDE, b"a" * 72), 0, 48, 3),
                   fragment(udp(INSIDE, OUTSIDE, b"b" * 72), 40, 80, 3)]
    run = simulate(sounder, [*bad, bad[-1], *good, *overlapping], dropping(protocol="udp"))
    assert passed(sounder) == [bad[0], *good, overlapping[0]]
    assert reasons(run) == {1: "rules", 2: "defrag error", 6: "defrag error"}


def test_a_tunnel_loses_only_the_frames_whose_inner_packets_are_dropped(sounder: Sounder) -> None:
    packets = [vxlan(icmp(INSIDE.address, OUTSIDE.address, 8, data)) for data in (b"a", MARK, b"b")]
    simulate(sounder, packets, dropping(protocol="icmp"))
    assert passed(sounder) == [packets[0], packets[2]]


@pytest.mark.parametrize("settings, reason, count", [
    ({}, "rules", 2),
    ({"exception-policy": "auto"}, "rules", 2),
    ({"exception-policy": "auto", "stream.midstream": "no"}, "stream midstream", 0),
    ({"exception-policy": "pass-flow", "stream.midstream-policy": "reject"}, "stream midstream", 0),
    ({"stream.midstream-policy": "bypass"}, None, 4),
])
def test_a_policy_decides_of_a_flow_that_is_joined_late(sounder: Sounder, settings, reason, count: int) -> None:
    packets = Conversation(INSIDE, OUTSIDE).ask(b"hello").ask(MARK).packets
    run = simulate(sounder, packets, dropping(), **settings)
    assert passed(sounder) == packets[:count] and reasons(run).get(count) == reason
    assert run.counters["ips.exception.stream_midstream"] == 1


def many_flows() -> list[bytes]:
    talks = [connection(End(INSIDE.address, port)) for port in range(1, 400)]
    return [packet for talk in talks for packet in talk.ask(bytes(3000)).packets]


def many_fragments() -> list[bytes]:
    return [fragment(udp(INSIDE, OUTSIDE, bytes(2000)), 0, 1400, ident) for ident in range(50)]


def broken_tls() -> list[bytes]:
    hello = b"\x16\x03\x01\x00\x2d\x01\x00\x00\x29\x03\x03" + bytes(32) + b"\x00\x00\x02\x13\x01\x01\x00"
    return connection(server=End(OUTSIDE.address, 443)).ask(hello).ask(b"not a record of TLS").packets


@pytest.mark.parametrize("traffic, settings, counter", [
    (many_flows, {"stream.reassembly.memcap": "2kb"}, "stream_"),
    (many_fragments, {"defrag.memcap": "16kb"}, "defrag_memcap"),
    (broken_tls, {}, "applayer_error"),
])
def test_an_exception_is_counted_and_its_policy_decides(sounder: Sounder, traffic, settings, counter: str) -> None:
    packets = traffic()
    for policy in ("auto", "ignore", "pass-packet"):
        run = simulate(sounder, packets, dropping(), "--threads", "1", **settings, **{"exception-policy": policy})
        cases, drops = (sum(count for name, count in run.counters.items() if name.startswith(start + counter))
                        for start in ("ips.exception.", "ips.drop_reason."))
        assert cases and bool(drops) == (passed(sounder) != packets) == (policy == "auto")


def test_a_passive_sensor_names_a_policy_that_it_cannot_follow(sounder: Sounder) -> None:
    run = sounder([udp(INSIDE, OUTSIDE, b"x")], dropping(), "--set", "exception-policy=bypass")
    assert "exception-policy: bypass applies only inline" in run.stderr
    assert "needs --simulate-ips" in sounder([], dropping(), "--write-passed", "x.pcap", status=2).stderr


def test_frames_that_are_not_ip_pass(sounder: Sounder) -> None:
    frames = [bytes(12) + b"\x88\xccnot IP", ethernet(ip(INSIDE.address, OUTSIDE.address, 50, b"secret"))]
    simulate(sounder, pcap(frames), dropping())
    assert (sounder.folder / "passed.pcap").read_bytes() == pcap(frames)


# The property: however a stream is sent, a receiver of the passed packets never holds the mark.

def words(chance: random.Random, most: int) -> bytes:
    length = chance.randrange(most)
    return b" ".join(chance.choices([b"the", b"forbidden", b"mark", b"-", b"first", b"<b>"], k=length // 5))


def chunked(chance: random.Random, data: bytes) -> bytes:
    pieces = cut(data, chance.sample(range(len(data)), min(len(data), chance.randrange(12))))
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for _, piece in pieces) + b"0\r\n\r\n"


def unchunked(data: bytes) -> bytes:
    body = b""
    while b"\r\n" in data:
        size, _, data = data.partition(b"\r\n")
        body, data = body + data[: int(size, 16)], data[int(size, 16) + 2 :]
    return body


class Carrier:
    """A way to send some content, and to read as much of it as has arrived."""

    side, request, most = CLIENT, b"", 6000
    options = 'content:"the-forbidden-mark";'

    def wrap(self, chance: random.Random, content: bytes) -> bytes:
        return content

    def unwrap(self, stream: bytes) -> bytes:
        return stream


class FarApart(Carrier):
    options = 'content:"opening"; content:"the-forbidden-mark"; distance:0;'

    def wrap(self, chance: random.Random, content: bytes) -> bytes:
        return b"opening" + content


class Download(Carrier):
    side, request, most = SERVER, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", 45_000
    options = 'file.data; content:"opening"; content:"the-forbidden-mark"; distance:0;'

    def wrap(self, chance: random.Random, content: bytes) -> bytes:
        return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\nopening%b" % (len(content) + 7, content)


class GzippedDownload(Download):
    options = 'file.data; content:"the-forbidden-mark";'

    def wrap(self, chance: random.Random, content: bytes) -> bytes:
        packer = zlib.compressobj(chance.choice([0, 1, 9]), wbits=31)
        return (b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
                + chunked(chance, packer.compress(content) + packer.flush()))

    def unwrap(self, stream: bytes) -> bytes:
        return zlib.decompressobj(31).decompress(unchunked(stream.partition(b"\r\n\r\n")[2]))


class Upload(Carrier):
    options = 'http.method; content:"POST"; http.request_body; content:"the-forbidden-mark";'

    def wrap(self, chance: random.Random, content: bytes) -> bytes:
        return b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n" + chunked(chance, content)

    def unwrap(self, stream: bytes) -> bytes:
        return unchunked(stream.partition(b"\r\n\r\n")[2])


def scattered(chance: random.Random, stream: bytes) -> list[tuple[int, bytes]]:
    """Cut, and partly early or overlapping; each piece also comes in its turn."""
    size = chance.choice([7, 60, 1400]) if len(stream) < 3000 else chance.choice([300, 1400])
    places = [0]
    while places[-1] < len(stream):
        places.append(places[-1] + chance.randint(1, size))
    in_order = cut(stream, places[:-1])
    pieces = []
    for number, (start, data) in enumerate(in_order):
        if chance.random() < 0.3:
            pieces.append(chance.choice(in_order[number : number + 4]))
        back = chance.randrange(min(start, 30) + 1) * (chance.random() < 0.3)
        pieces.append((start - back, stream[start - back : start] + data))
    return pieces


def received(packets: list[bytes], sender: End, first_seq: int, newest_wins: bool) -> bytes:
    stream, have = bytearray(), bytearray()
    for packet in packets:
        segment = parts(packet)[3]
        port, _, sequence = struct.unpack_from(">HHI", segment)
        if port != sender.port or len(segment) == 20:
            continue
        start, data = (sequence - first_seq - 1) % 2**32, segment[20:]
        end = start + len(data)
        for array in (stream, have):
            array += bytes(max(end - len(array), 0))
        if not newest_wins and 1 in have[start:end]:
            data = bytes(old if had else new for old, had, new in zip(stream[start:end], have[start:end], data))
        stream[start:end], have[start:end] = data, b"\1" * len(data)
    return bytes(stream[: (have + b"\0").index(0)])


@pytest.mark.parametrize("early", ["drop", "pass"])
@pytest.mark.parametrize("carrier", [Carrier(), FarApart(), Download(), GzippedDownload(), Upload()],
                         ids=lambda carrier: type(carrier).__name__)
def test_the_receiver_never_holds_the_mark_and_gets_all_of_a_clean_stream(sounder, carrier, early: str) -> None:
    chance = random.Random(carrier.options + early)
    flows = []
    for port in range(1, FLOWS + 1):
        kind = ("marked", "marked", "disguised", "clean")[port % 4]
        before, after = words(chance, chance.choice([100, carrier.most])), words(chance, 300)
        state = chance.getstate()
        stream = carrier.wrap(chance, before + (b"clean" if kind == "clean" else MARK) + after)
        pieces = scattered(chance, stream)
        if kind == "disguised":
            chance.setstate(state)
            harmless = carrier.wrap(chance, before + MARK.upper() + after)
            pieces = scattered(chance, harmless) + pieces
        first_seq = chance.choice([1000, 2**32 - 50])
        talk = Conversation(End(INSIDE.address, port), OUTSIDE, (first_seq, first_seq)).open().ask(carrier.request)
        talk.packets += [talk.segment(carrier.side, ACK, data, start) for start, data in pieces]
        flows.append((kind, talk, first_seq, stream))
    packets = [packet for _, talk, _, _ in flows for packet in talk.packets]
    run = simulate(sounder, packets, dropping(carrier.options), types=["alert"], **{"stream.early-segments": early})
    by_port: dict[int, list[bytes]] = {}
    for packet in passed(sounder):
        by_port.setdefault(min(struct.unpack_from(">HH", packet, 20)), []).append(packet)
    for kind, talk, first_seq, stream in flows:
        for newest_wins in (False, True):
            got = received(by_port[talk.ends[CLIENT].port], talk.ends[carrier.side], first_seq, newest_wins)
            assert MARK not in carrier.unwrap(got), (kind, talk.ends)
            assert kind != "clean" or got == stream
    alerted = {min(alert["src_port"], alert["dest_port"]) for alert in run.alerts}
    assert all((talk.ends[CLIENT].port in alerted) == (kind == "marked")
               for kind, talk, _, _ in flows if kind != "disguised")


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_verdicts_are_the_same_at_any_number_of_threads(sounder: Sounder, scheduler: str) -> None:
    chance = random.Random(3)
    talks = [connection(End(INSIDE.address, port)) for port in range(1, 30)]
    packets = [packet for talk in talks for packet in talk.take()]
    for _ in range(1500):
        packets += chance.choice(talks).ask(chance.choice([MARK] + [bytes(900)] * 20)).take()
    rules = dropping('content:"the-forbidden-mark"; threshold:type threshold,track by_src,count 5,seconds 60;')
    one = simulate(sounder, packets, rules, "--threads", "1").eve, passed(sounder)
    many = simulate(sounder, packets, rules, "--threads", "4", "--scheduler", scheduler,
                    **{"debug.worker-delay-us": "300"}).eve, passed(sounder)
    assert one == many and len(packets) / 2 < len(one[1]) < len(packets)
