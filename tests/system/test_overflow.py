"""An overloaded sensor hands new flows to its peers. All runs in three namespaces with no other link."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterable

import pytest
from daemon_rig import PATIENCE, RULES, Rig, Sensor, datagrams, output_of, rig_fixture, wait_until  # noqa: F401
from harness import INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, TIME_LIMIT, Json, Run, Sounder, connection, rule
from overflow_rig import (FORM, HAND_ALL, PATIENT, PEER, PORT, PROBE, REPORT, SENSOR, Message, MockPeer,  # noqa: F401
                          Pair, mock_fixture, pair_fixture, peer_seen_by, settings)
from veth import INTERFACE, PEER_INTERFACE
from wire import ACK, CLIENT, PSH, SERVER, SYN, Conversation, End, company, ethernet, fragments, icmp, links, pcap, udp
from wire.messages import http_request, http_response
from wire.packets import fragment

UDP_GRO = 104
CAPTURES_TRAINS = [int(part) for part in os.uname().release.split(".")[:2]] >= [6, 2]
UDP = "alert udp any any -> any any"
SHAPE_RULES = (rule('flow:established,to_server; content:"needle";', 1)
               + rule('flow:to_client; file.data; content:"needle"; flowbits:isset,asked;', 2)
               + rule('http.uri; content:"/big"; flowbits:set,asked; noalert;', 3)
               + rule('content:"thimble"; endswith;', 4, UDP)
               + rule("ftpdata_command:retr;", 5, "alert ftp-data any any -> any any")
               + rule("itype:3;", 6, f"alert icmp {OUTSIDE.address} any -> any any"))
# These are not for Suricata 7. The third would fire on the fragments of overflow itself.
MORE_RULES = (rule('file.data; content:"sesame";', 7, "alert tftp-data any any -> any any")
              + rule('flow:only_frag; content:"thimble";', 8, UDP)
              + rule("fragbits:M;", 9, "alert ip 198.18.0.0/24 any -> any any")
              + rule("decode-event:ipv4.frag_overlap;", 10, "alert ip any any -> any any"))


def client(port: int) -> End:
    return INSIDE._replace(port=port)


def request(port: int) -> list[bytes]:
    return connection(client(port)).ask(b"a needle", 5).close().packets


def ftp_control(port: int, server_port: int = 21) -> list[bytes]:
    control = connection(client(port), OUTSIDE._replace(port=server_port)).answer(b"220 ready\r\n")
    control.ask(b"USER a\r\n").answer(b"230 in\r\n").ask(b"PASV\r\n")
    return control.answer(b"227 Passive (198,51,100,7,%d,%d)\r\n" % divmod(port, 256)).ask(b"RETR a\r\n").packets


def ftp_data(port: int) -> list[bytes]:
    return connection(client(port + 1), OUTSIDE._replace(port=port)).answer(b"cargo").close().packets


def shapes() -> list[bytes]:
    """Frames, with one flow or more for each form in which a flow can come."""
    frames = [ethernet(packet, tags) for port, tags in ((1, [7]), (2, [7, 9])) for packet in request(port)]
    for port, tunnel in enumerate([links.gre, links.vxlan, links.gtp, links.ip_in_ip], 10):
        frames += [ethernet(tunnel(packet)) for packet in request(port)]
    frames += [link(packet) for port, link in enumerate([links.mpls, links.pppoe], 20) for packet in request(port)]
    packets = connection(client(30)).ask(http_request("/big")).answer(
        http_response(bytes(9000) + b"needle"), 1460).close().packets
    packets += connection(INSIDE6, OUTSIDE6).ask(b"needle".rjust(5000)).close().packets
    for ends in (INSIDE, OUTSIDE), (INSIDE6, OUTSIDE6):
        for port, size in (40, 100), (41, 3000), (42, 65480):
            datagram = udp(ends[0]._replace(port=port), ends[1], b"thimble".rjust(size))
            packets += fragments(datagram, min(size // 16 * 8, 1400), port)
    talk = connection(client(50))
    packets += talk.take() + fragments(talk.step(CLIENT, ACK | PSH, b"needle".rjust(200)).take()[0], 64, 50)
    packets += talk.close().packets
    packets += ftp_control(3000) + ftp_data(3000)
    refused = udp(client(60), OUTSIDE, b"anyone?")
    packets += [refused, icmp(OUTSIDE.address, INSIDE.address, 3, refused, code=3)]
    packets += [udp(client(70), OUTSIDE._replace(port=69), company.tftp_request(b"boot", False)),
                udp(OUTSIDE._replace(port=71), client(70), company.tftp_block(1, b"sesame"))]
    return frames + list(map(ethernet, packets))


def overlapping() -> list[bytes]:
    first, second = (udp(client(80), OUTSIDE, letter * 40) for letter in (b"a", b"b"))
    return [ethernet(packet) for packet in (fragment(first, 0, 24, 80), fragment(second, 16, 48, 80))]


def finish(sensor: Sensor, peer: Sensor) -> tuple[Run, Run]:
    """A sensor that is stopped still takes all that it has captured."""
    return sensor.stop(), peer.stop()


def timeless(alerts: Iterable[Json]) -> list[str]:
    """Without what tells when and where the packet was captured."""
    left_out = {"timestamp", "flow_id", "pcap_cnt", "in_iface", "parent_id", "pcap_filename"}
    return sorted(json.dumps({key: value for key, value in alert.items() if key not in left_out}
                             | {"flow": alert["flow"] | {"start": None}}) for alert in alerts)


@pytest.mark.parametrize("family", [0, 1], ids=["ipv4", "ipv6"])
def test_a_peer_finds_what_the_sensor_would_have(pair: Pair, sounder: Sounder, family: int) -> None:
    rules, frames = SHAPE_RULES + MORE_RULES, shapes() + overlapping()
    mode = ["--threads", "3", *settings("suricata-version=7") * family]  # under which ICMP errors join their flows
    replay = sounder(pcap(frames), rules, *mode)
    assert set(replay.sids) == {1, 2, 4, 5, 6, 7, 8, 10}
    if family or not CAPTURES_TRAINS:
        pair.cut_trains()
    mode.append("not multicast")  # which both would capture, when the kernels announce their addresses
    peer = pair.start_peer(rules, *mode, family=family)
    # It also captures its own overflow.
    sensor = pair.start_sensor(rules, *HAND_ALL, *mode, "-i", PEER_INTERFACE, family=family)
    sensor.wait_for(lambda: peer_seen_by(sensor)["trains"])
    pair.play(frames)
    sensor.wait_for_alerts(10)
    sensor.wait_for(lambda: sensor.counter("overflow.own_packets") > sensor.counter("overflow.packets_sent"))
    front, back = finish(sensor, peer)

    assert front.sids == {10: 1} and back.sids + front.sids == replay.sids
    assert back.detections | front.detections == replay.detections
    plain = [[alert for alert in run.alerts if alert.get("src_port") in (1, 2, 30, 3001)] for run in (back, replay)]
    assert len(plain[0]) >= 2 and timeless(plain[0]) == timeless(plain[1])
    for what in "flows", "packets", "bytes":
        assert front.counters[f"overflow.{what}_sent"] == back.counters[f"overflow.{what}_received"] > 0
    assert front.counters["overflow.fragmented"] and sensor.messages.count("leaves in fragments") == 1
    assert front.counters["overflow.trains"] < front.counters["overflow.packets_sent"]
    assert "Sent " in sensor.messages and "Received " in peer.messages
    assert not any(front.counters[f"overflow.{name}"] for name in ("send_failed", "flows_reclaimed", "bad_messages"))


@pytest.mark.skipif(not shutil.which("suricata"), reason="needs Suricata")
def test_suricata_can_be_a_peer(pair: Pair, sounder: Sounder) -> None:
    expected = sounder(pcap(shapes()), SHAPE_RULES).detections
    logs = pair.back.folder
    (logs / "rules").write_text(f"{SHAPE_RULES}pass udp {SENSOR} any -> {PEER} {PORT} (sid:99;)\n")
    (logs / "yaml").write_text("%YAML 1.1\n---\n" + json.dumps({
        "outputs": [{"eve-log": {"enabled": "yes", "types": ["alert"]}}], "stats": {"enabled": "no"},
        "af-packet": [{"interface": PEER_INTERFACE, "cluster-id": 7, "threads": 1}], "mpm-algo": "ac",
        "app-layer": {"protocols": {"http": {"libhtp": {"default-config": {"response-body-limit": "100kb"}}}}}}))
    with (logs / "messages").open("wb") as messages:
        suricata = pair.back.cleanup.enter_context(subprocess.Popen(
            [*pair.back.wire.sensor.prefix, "suricata", "--af-packet", "-c", logs / "yaml", "-S", logs / "rules",
             "-l", logs], stdout=messages, stderr=messages))
    pair.back.cleanup.callback(suricata.kill)
    wait_until(lambda: "Engine started" in (logs / "messages").read_text(), (logs / "messages").read_text)
    pair.cut_trains()
    described = (f"overflow.peers.0.{each}" for each in (f"address={PEER}", "reports=no", "trains=yes"))
    sensor = pair.front.start(*settings(*described), *HAND_ALL, rules=SHAPE_RULES)
    sensor.wait_for_message("is taken to have room")
    pair.play(shapes())
    front, back = sensor.stop(), Run(0, "", "", logs)
    wait_until(lambda: back.detections == expected, lambda: str(back.detections ^ expected))
    assert not front.alerts and not front.counters["overflow.send_failed"]


# The expression takes a core far longer than the test takes to send a packet, in every kind of build.
COSTLY_RULES = (rule(r'content:"maze="; pcre:"/maze=(?:a|aa)+[0-9]/";', 1, UDP)
                + rule('content:"needle";', 2, UDP))
SMALL_RING = ["--threads", "1", *settings("af-packet.0.ring-size=2048", "af-packet.0.block-size=128kb",
                                          "af-packet.0.block-timeout=100", "pcre.match-limit=10000000")]
FLOWS, FLOW_PACKETS = 500, 12
BLOCK_PACKETS = 84  # which fill one of the ring's 32 blocks


def steady_load() -> list[bytes]:
    """Flows that overlap, each with its attack at its end."""
    payloads = [(b"maze=" + b"a" * 18 + b"!").ljust(1400)] * (FLOW_PACKETS - 1) + [b"needle".ljust(1400)]
    turns = sorted((flow + 3 * turn, flow, turn) for flow in range(FLOWS) for turn in range(FLOW_PACKETS))
    return [ethernet(udp(client(10000 + flow), OUTSIDE, payloads[turn])) for _, flow, turn in turns]


def offer_twice_what_it_inspects(pair: Pair, sensor: Sensor, peer: Sensor | None, frames: list[bytes]) -> None:
    """The sensor's own progress sets the pace, so the load is the same however fast or busy the machine is."""
    offered = credited = 0
    deadline = time.monotonic() + TIME_LIMIT
    while offered < len(frames):
        assert time.monotonic() < deadline, sensor.messages
        view = sensor.ask("overview")
        inspected, handed = view["workers"][0]["packets"], sum(each["packets"] for each in view["peers"])
        # The peer stands for a machine of its own, which keeps up.
        if peer and (peer.ask("overview")["overflow_packets_received"] < handed - 2 * BLOCK_PACKETS
                     or not view["peers"][0]["room_percent"]):
            continue
        waiting = offered - inspected - handed - view["dropped"]
        more = max(2 * (inspected - credited), 2 * BLOCK_PACKETS - waiting)
        pair.play(frames[offered : offered + more])
        offered, credited = offered + more, inspected


def test_with_twice_its_load_a_sensor_loses_nothing_if_it_has_a_peer(pair: Pair, sounder: Sounder) -> None:
    frames = steady_load()
    expected = sounder(pcap(frames), COSTLY_RULES, *SMALL_RING).detections
    assert len(expected) == FLOWS

    alone = pair.front.start(*SMALL_RING, rules=COSTLY_RULES)
    offer_twice_what_it_inspects(pair, alone, None, frames)
    run = alone.stop()
    assert run.counters["shed.bytes"] and run.detections < expected

    peer = pair.start_peer(COSTLY_RULES, *settings("pcre.match-limit=10000000"))
    sensor = pair.start_sensor(COSTLY_RULES, *SMALL_RING)
    offer_twice_what_it_inspects(pair, sensor, peer, frames)
    # Once the load has gone, new flows stay.
    late = iter(range(20000, 60000))
    sensor.wait_for(lambda: pair.play([ethernet(udp(client(next(late)), OUTSIDE._replace(port=7), b"needle"))])
                    or any(alert["dest_port"] == 7 for alert in sensor.run.alerts))
    front, back = finish(sensor, peer)
    assert not front.detections & back.detections
    assert {each for each in front.detections | back.detections if OUTSIDE in each[1]} == expected
    assert not any(run.counters[name] for run in (front, back) for name in ("shed.bytes", "capture.kernel_drops"))
    assert front.counters["overflow.flows_sent"] > FLOWS / 4


def start_with_mock(pair: Pair, mock: MockPeer, *arguments: str) -> Sensor:
    sensor = pair.front.start(*settings(f"overflow.peers={PEER}"), *HAND_ALL, *arguments, rules=SHAPE_RULES)
    mock.serve_until(lambda: peer_seen_by(sensor)["room_percent"])
    return sensor


def set_room(sensor: Sensor, mock: MockPeer, room: int) -> None:
    mock.room = room
    mock.serve_until(lambda: peer_seen_by(sensor)["room_percent"] == room)


def test_a_full_peer_gets_only_the_rest_of_its_flows(pair: Pair, mock: MockPeer) -> None:
    sensor = start_with_mock(pair, mock, *PATIENT, "--metrics", "9917")
    other = End("10.0.0.6", 1000)
    talk = connection(other)
    theirs = talk.take() + ftp_control(3000, server_port=2121)
    pair.front.send(theirs)
    mock.serve_until(lambda: len(mock.frames) == len(theirs))
    set_room(sensor, mock, 0)
    rest = talk.ask(b"needle").take() + ftp_data(3000)
    ours = connection(other._replace(port=1001))
    pair.front.send(rest + ours.take())
    sensor.wait_for(lambda: sensor.counter("overflow.flows_kept"))
    set_room(sensor, mock, 37)
    pair.front.send(ours.ask(b"needle").take())
    sensor.wait_for_alerts(1)
    mock.serve_until(lambda: len(mock.frames) == len(theirs + rest))
    assert sorted(mock.frames) == sorted(map(ethernet, theirs + rest))

    with pair.front.wire.sensor.open_socket(socket.AF_INET, socket.SOCK_STREAM) as scraper:
        scraper.connect(("127.0.0.1", 9917))
        scraper.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
        metrics = scraper.makefile().read()
    assert f'sounder_overflow_peer_room_percent{{peer="{PEER}:{PORT}"}} 37\n' in metrics
    assert "sounder_overflow_flows_sent_total 3\n" in metrics
    assert f"Peer    {PEER}:{PORT} is up, has 37% room" in pair.front.client("top", "--once").stdout
    assert sensor.stop().sids == {1: 1}


@pytest.mark.parametrize("dies", [False, True], ids=["hangs", "dies"])
def test_the_flows_of_a_silent_peer_come_back(pair: Pair, mock: MockPeer, dies: bool) -> None:
    sensor = start_with_mock(pair, mock, *(PATIENT if dies else settings("overflow.timeout=300")))
    for port in itertools.count(1):  # a loaded machine can make the peer seem silent early
        talk = Conversation(client(port), OUTSIDE).step(CLIENT, SYN)
        pair.front.send(talk.take())
        mock.serve_until(lambda: mock.frames or sensor.counter("overflow.flows_kept") == port)
        if mock.frames:
            break
    mock.room = None
    if dies:
        mock.port.close()
    sensor.wait_for(lambda: not peer_seen_by(sensor)["up"] and "is silent" in sensor.messages)
    sent = sensor.counter("overflow.packets_sent")
    pair.front.send(talk.step(SERVER, SYN | ACK).step(CLIENT, ACK).ask(b"needle").take() + datagrams("thimble"))
    run = sensor.stop()
    assert run.sids == {1: 1, 4: 1} and run.counters["overflow.packets_sent"] == sent
    assert run.counters["overflow.flows_reclaimed"] == 1 and run.counters["overflow.unconfirmed"]


def test_trains_wait_until_the_peer_has_seen_one_cut(pair: Pair, mock: MockPeer) -> None:
    mock.port.setsockopt(socket.IPPROTO_UDP, UDP_GRO, 1)  # so that it reads a train as one datagram
    sensor = start_with_mock(pair, mock, *PATIENT)
    mock.serve_until(lambda: sensor.counter("overflow.reports_received") > 3)
    pair.front.send(datagrams("apple", 20))
    mock.serve_until(lambda: len(mock.frames) == 20)
    assert not peer_seen_by(sensor)["trains"]


def test_a_full_link_loses_only_what_is_counted_and_then_gets_no_new_flows(pair: Pair, mock: MockPeer) -> None:
    sensor = start_with_mock(pair, mock, *PATIENT)
    shaper = [*pair.front.wire.sensor.prefix, *f"tc qdisc add dev {PEER_INTERFACE} root pfifo limit 0".split()]
    if subprocess.run(shaper, capture_output=True, check=False).returncode:
        pytest.skip("needs tc")
    pair.front.send([udp(INSIDE, OUTSIDE, b"thimble")] * 20)
    sensor.wait_for(lambda: sensor.counter("overflow.send_failed") == 20)
    late = itertools.count(1)
    sensor.wait_for(lambda: pair.play([ethernet(udp(client(next(late)), OUTSIDE, b"thimble"))]) or sensor.run.sids[4])
    assert not sensor.stop().counters["overflow.packets_sent"]


def test_a_bad_report_gives_no_room(pair: Pair, mock: MockPeer) -> None:
    def spoil(report: Message) -> list[bytes]:
        changes: list[Json] = [{"magic": b"SNDX"}, {"version": 2}, {"kind": PROBE}, {"room": 101}, {"sent": 1},
                               {"token": report.token ^ 1}, {"serial": 0}, {"serial": 2**64 - 1}]
        return [b"", FORM.pack(*report)[:-1], *(FORM.pack(*report._replace(**change)) for change in changes)]

    mock.distort = spoil
    sensor = pair.front.start(*settings(f"overflow.peers={PEER}"), *HAND_ALL)
    mock.serve_one()
    sensor.wait_for(lambda: sensor.counter("overflow.bad_messages") == 10)
    # Nor does the look of a report hide anything.
    report = FORM.pack(b"SNDO", 1, REPORT, 0, 0, 0, 0, 0)
    pair.front.send(datagrams("apple") + [udp(End(PEER, PORT), INSIDE, report + b"apple")])
    run = sensor.stop()
    assert run.sids == {1: 2} and not run.counters["overflow.reports_received"] + run.counters["overflow.flows_sent"]


def test_a_peer_answers_only_its_senders(pair: Pair) -> None:
    stranger = "198.18.0.9"
    pair.front.wire.sensor.ip(f"address add {stranger}/24 dev {PEER_INTERFACE}")
    peer = pair.start_peer(RULES, *HAND_ALL)  # always past its mark
    probe = Message(b"SNDO", 1, PROBE, 0, 77, 1, 5, 0)
    with (pair.front.wire.sensor.open_socket(socket.AF_INET, socket.SOCK_DGRAM) as outsider,
          pair.front.wire.sensor.open_socket(socket.AF_INET, socket.SOCK_DGRAM) as sender):
        outsider.bind((stranger, 0))
        outsider.sendto(FORM.pack(*probe), (PEER, PORT))
        sender.settimeout(PATIENCE)
        for message in probe._replace(version=2), probe._replace(kind=REPORT), probe:
            sender.sendto(FORM.pack(*message), (PEER, PORT))
        assert Message(*FORM.unpack(sender.recv(100))) == probe._replace(kind=REPORT, room=0)
    counters = peer.stop().counters
    assert [counters[f"overflow.{name}"] for name in ("strangers", "bad_messages", "reports_sent")] == [1, 2, 1]


def test_two_sensors_that_name_each_other_pass_nothing_round(pair: Pair) -> None:
    """Neither listens, so each has only the VNI to know overflow by."""

    def blindly_to(address: str) -> list[str]:
        return [*settings(f"overflow.peers.0.address={address}", "overflow.peers.0.reports=no",
                          "bpf-filter=ip"), *HAND_ALL]

    rules = rule('content:"apple";', 1, f"alert udp {INSIDE.address} any -> any any")
    peer = pair.back.start(*blindly_to(SENSOR), rules=rules, interface=PEER_INTERFACE)
    sensor = pair.front.start(*blindly_to(PEER), "-i", PEER_INTERFACE, rules=rules)
    for each in sensor, peer:
        each.wait_for_message("is taken to have room")
    pair.front.send(datagrams("apple", 5))
    peer.wait_for_alerts(1, 5)
    front, back = finish(sensor, peer)
    assert (front.sids, back.sids) == ({}, {1: 5})
    assert (front.counters["overflow.packets_sent"], back.counters["overflow.packets_sent"]) == (5, 0)


def test_without_settings_there_is_no_socket(rig: Rig) -> None:
    rig.start(*HAND_ALL)
    assert len(output_of(*rig.wire.sensor.prefix, "cat", "/proc/net/udp", "/proc/net/udp6").splitlines()) == 2


def test_a_run_that_cannot_overflow_says_so(pair: Pair, sounder: Sounder) -> None:
    wish = [*settings(f"overflow.peers={PEER}"), *HAND_ALL]
    run = sounder(datagrams("apple"), RULES, *wish)
    assert run.sids == {1: 1} and "ignoring overflow.peers, since a replay" in run.stderr
    sensor = pair.front.start(*wish, "--capture", "pcap")
    assert "ignoring overflow.peers, since libpcap" in sensor.messages and not sensor.ask("overview")["peers"]
    sensor.stop()
    bridge = [f"af-packet.{number}.{key}" for number, (near, far) in enumerate(itertools.permutations(
        [INTERFACE, PEER_INTERFACE])) for key in (f"interface={near}", f"copy-iface={far}", "copy-mode=ips")]
    pair.front.wire.sensor.ip(f"link set {INTERFACE} mtu 1500")
    sensor = pair.front.start(*wish, "--af-packet", *settings(*bridge), interface=None)
    assert "since a peer could give no verdict" in sensor.messages and not sensor.ask("overview")["peers"]
    sensor.stop()
    assert "cannot listen for overflow" in pair.front.refusal(
        *settings(f"overflow.listen={PEER}", f"overflow.senders={SENSOR}"))
