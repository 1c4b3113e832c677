"""What makes a flow and what is told of it, by default and when the settings ask for Suricata's ways."""

import json

import pytest
from harness import INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, Sounder, connection, rule
from wire import End, ethernet, icmp, links, pcap, udp
from wire.messages import dns_query, tls_client_hello, tls_record, tls_server_hello
from wire.packets import ip

SURICATA = "suricata-version=8.0"
NEEDLE = rule('content:"needle";', header="alert ip any any -> any any")
DATAGRAM = udp(INSIDE, OUTSIDE, b"hello")


def replay(sounder: Sounder, capture, *settings: str, rules: str = NEEDLE):
    path = sounder.prepare(rules)[1].parent / "flows.yaml"
    path.write_text(json.dumps({"outputs": [{"eve-log": {"enabled": True, "types": ["alert", "flow", "arp"]}}]}))
    return sounder(capture, rules, "-c", str(path), *(word for each in settings for word in ("--set", each)))


def flows(sounder: Sounder, capture, *settings: str):
    events = replay(sounder, capture, *settings).events
    return [event for event in events if event["event_type"] == "flow" and event["src_ip"] != links.NEAR]


@pytest.mark.parametrize("key, frames", [
    ("vlan", [ethernet(DATAGRAM, [6]), ethernet(DATAGRAM, [7])]),
    ("decoder.recursion-level", [ethernet(DATAGRAM), ethernet(links.gre(DATAGRAM))]),
])
def test_what_tells_flows_apart(sounder: Sounder, key: str, frames: list[bytes]) -> None:
    asked = [(), (f"{key}.use-for-tracking=yes",), (SURICATA,), (SURICATA, f"{key}.use-for-tracking=no")]
    assert [len(flows(sounder, pcap(frames), *settings)) for settings in asked] == [1, 2, 2, 1]


@pytest.mark.parametrize("one, other, request_type, reply", [
    (INSIDE[0], OUTSIDE[0], 8, 0), (INSIDE6[0], OUTSIDE6[0], 128, 129)])
def test_pings_of_each_other(sounder: Sounder, one: str, other: str, request_type: int, reply: int) -> None:
    packets = [icmp(one, other, request_type), icmp(other, one, request_type), icmp(other, one, reply),
               icmp(one, other, reply)]
    assert len(flows(sounder, packets)) == 1
    assert [(each["flow"]["pkts_toserver"], each["flow"]["pkts_toclient"])
            for each in flows(sounder, packets, SURICATA)] == [(1, 1), (1, 1)]


@pytest.mark.parametrize("wrapped, inner", [
    (links.gre(DATAGRAM), DATAGRAM), (links.vxlan(DATAGRAM), ethernet(DATAGRAM)),
    (links.erspan(DATAGRAM, 2), bytes(8) + ethernet(DATAGRAM))], ids=["gre", "vxlan", "erspan"])
def test_bytes_in_a_tunnel(sounder: Sounder, wrapped: bytes, inner: bytes) -> None:
    assert flows(sounder, [wrapped])[0]["flow"]["bytes_toserver"] == len(ethernet(wrapped))
    assert flows(sounder, [wrapped], SURICATA)[0]["flow"]["bytes_toserver"] == len(inner)


@pytest.mark.parametrize("tags, logged", [([], [23]), ([5], [23, 5]), ([23], [23])])
def test_the_vlan_of_erspan(sounder: Sounder, tags: list[int], logged: list[int]) -> None:
    header = bytes.fromhex("1000 88be 00000001 10170001 00000000")
    packets = [ip(links.NEAR, links.FAR, 47, header + ethernet(DATAGRAM, tags))]
    assert flows(sounder, packets)[0].get("vlan", []) == tags
    assert flows(sounder, packets, SURICATA)[0]["vlan"] == logged


def test_arp_in_a_tunnel(sounder: Sounder) -> None:
    request = bytes.fromhex("0001 0800 06 04 0001 020000000001 0a000001 000000000000 0a000002")
    (event,) = replay(sounder, [links.gre_of_type(0x0806, request)]).events
    assert (event["arp"]["src_ip"], event["arp"]["dest_ip"]) == ("10.0.0.1", "10.0.0.2")


@pytest.mark.parametrize("gap, count", [(29.9, 1), (30.1, 2)])
def test_datagrams_time_out_exactly(sounder: Sounder, gap: float, count: int) -> None:
    start = 1_700_000_000_050_000_000
    capture = pcap([ethernet(DATAGRAM)] * 2, times=[start, start + int(gap * 1e9)])
    assert len(flows(sounder, capture)) == 1
    assert len(flows(sounder, capture, SURICATA)) == count


@pytest.mark.parametrize("port, turns", [(53, True), (5300, False)])
def test_a_request_after_an_empty_datagram(sounder: Sounder, port: int, turns: bool) -> None:
    server = End(OUTSIDE[0], port)
    packets = [udp(server, INSIDE, b""), udp(INSIDE, server, dns_query("example.com"))]
    assert flows(sounder, packets)[0]["dest_port"] == port
    assert (flows(sounder, packets, SURICATA)[0]["dest_port"] == port) == turns
    assert replay(sounder, packets, SURICATA).counters["app_layer.wrong_direction_first_data"] == (not turns)


def test_a_connection_that_is_not_picked_up(sounder: Sounder) -> None:
    packets = connection().ask(b"hello").close().packets[3:]
    assert flows(sounder, packets, "stream.midstream=no")[0]["flow"]["state"] == "closed"
    (event,) = flows(sounder, packets, "stream.midstream=no", SURICATA)
    assert (event["flow"]["state"], event["tcp"]["tcp_flags"]) == ("new", "00")


@pytest.mark.parametrize("settings, followed", [
    ((), True), (("stream.async-oneside=no",), False), ((SURICATA,), False),
    ((SURICATA, "stream.async-oneside=yes"), True)])
def test_a_client_alone(sounder: Sounder, settings: tuple[str, ...], followed: bool) -> None:
    talk = connection().ask(b"nee").ask(b"dle")
    run = replay(sounder, [each for each in talk.packets if each[12:16] == talk.packets[0][12:16]], *settings)
    assert run.events[-1]["tcp"]["state"] == ("established" if followed else "syn_sent")
    assert (len(run.alerts), run.counters["tcp.unanswered_bytes"]) == ((1, 0) if followed else (0, 6))


@pytest.mark.parametrize("bypass", [False, True])
def test_bypass_past_the_depth(sounder: Sounder, bypass: bool) -> None:
    packets = connection().ask(b"." * 3000).answer(b"needle").packets
    run = replay(sounder, packets, "stream.reassembly.depth=2kb", f"stream.bypass={bypass}".lower())
    assert run.events[-1]["flow"]["state"] == ("bypassed" if bypass else "established")
    assert (not run.alerts, run.counters["tcp.bypassed_bytes"] > 0) == (bypass, bypass)


@pytest.mark.parametrize("handling, other, state", [
    ("bypass", "stream.bypass=yes", "bypassed"), ("bypass", SURICATA, "bypassed"),
    ("bypass", "stream.bypass=no", "established"), ("track-only", "stream.bypass=yes", "established")])
def test_bypass_of_tls(sounder: Sounder, handling: str, other: str, state: str) -> None:
    talk = connection().ask(tls_client_hello("example.com")).answer(tls_server_hello())
    for _ in range(3):
        talk.ask(tls_record(23, bytes(40))).answer(tls_record(23, bytes(40)))
    (event,) = flows(sounder, talk.packets, f"app-layer.protocols.tls.encryption-handling={handling}", other)
    assert event["flow"]["state"] == state


def test_an_unreachable_counts_in_the_flow_that_it_quotes(sounder: Sounder) -> None:
    talk = connection().ask(b"hello")
    other = udp(End(INSIDE.address, 7), OUTSIDE, b"never seen")
    errors = [icmp("203.0.113.1", INSIDE.address, 3, quoted[:28] + b"needle", code=1)
              for quoted in (talk.packets[0], DATAGRAM, other)]
    packets = [*talk.packets, DATAGRAM, *errors, DATAGRAM]
    for settings, told in [((), {("TCP", 2, "established"), ("UDP", 0, "new"), ("ICMP", 0, "new")}),
                           ((SURICATA,), {("TCP", 3, "established"), ("UDP", 1, "new")})]:
        run = replay(sounder, packets, *settings)
        assert {(event["proto"], event["flow"]["pkts_toclient"], event["flow"]["state"])
                for event in run.events if event["event_type"] == "flow"} == told
        assert [alert["src_ip"] for alert in run.alerts] == ["203.0.113.1"] * 3
