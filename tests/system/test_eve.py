"""The parts of EVE that belong to no one protocol."""

import json
import re
import struct
from pathlib import Path

import pytest
from harness import INSIDE, OUTSIDE, SCHEDULERS, Json, Run, Sounder, connection, rule
from wire import ACK, CLIENT, Conversation, End, ethernet, pcap, udp
from wire.links import gre, vxlan
from wire.messages import dns_query, http_request, http_response, tls_client_hello
from wire.packets import icmp, packed

ROOT = Path(__file__).resolve().parents[2]
FIN, SERVER = 1, 1
UDP = "alert udp any any -> any any"
SESAME = rule('content:"sesame";', 1, UDP)
KNOCK = udp(INSIDE, OUTSIDE, b"open sesame")
VERSION_8 = {"suricata-version": "8.0"}
TIME = udp(INSIDE, End(OUTSIDE.address, 123), b"\x23" + bytes(47))


def replay(sounder: Sounder, capture: list[bytes] | bytes | None, types: list[object], rules: str = SESAME,
           *arguments: str, top: Json | None = None, **options: object) -> Run:
    eve = {"types": types} | {key.replace("_", "-"): value for key, value in options.items()}
    (sounder.folder / "settings.yaml").write_text(json.dumps({"outputs": [{"eve-log": eve}]} | (top or {})))
    return sounder(capture, rules, "-c", "settings.yaml", *arguments)


def exchange(*headers: str) -> Conversation:
    return connection().ask(http_request("/secret", *headers)).answer(http_response(b"hello"))


def test_every_event_of_a_flow_has_its_variables(sounder: Sounder) -> None:
    rules = rule('http.uri; content:"secret"; flowbits:set,seen; flowbits:set,traffic/id/mine; flowint:hits,+,3;')
    events = replay(sounder, exchange().close().take(), ["alert", "http", "flow"], rules).events
    assert [event["event_type"] for event in events] == ["alert", "http", "flow"]
    for event in events:
        assert event["metadata"] == {"flowbits": ["seen"], "flowints": {"hits": 3}}
        assert event["traffic"] == {"id": ["mine"]}
    assert "metadata" not in replay(sounder, exchange().take(), ["alert"], rules, metadata=False).alerts[0]


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_raw_alert_describes_the_transaction_in_its_packet(sounder: Sounder, scheduler: str) -> None:
    packets = [udp(INSIDE, End(OUTSIDE.address, 53), dns_query("sesame.example.com")), *exchange().take()]
    name, request = replay(sounder, packets, ["alert"], SESAME + rule('content:"/secret";', 2),
                           "--scheduler", scheduler, "--threads", "2").alerts
    assert name["dns"]["query"][0]["rrname"] == "sesame.example.com"
    assert (request["http"]["url"], request["tx_id"], request["tx_guessed"]) == ("/secret", 0, True)


def test_a_packet_of_two_transactions_gives_neither(sounder: Sounder) -> None:
    packets = connection().ask(http_request("/public") + http_request("/secret")).take()
    (alert,) = replay(sounder, packets, ["alert"], rule('content:"/secret";')).alerts
    assert not {"http", "tx_id"} & alert.keys()


def test_version_8_adds_its_fields(sounder: Sounder) -> None:
    (old,), (new,) = (replay(sounder, exchange().take(), ["flow"], top=top).events for top in ({}, VERSION_8))
    assert "ip_v" not in old and "tx_cnt" not in old["flow"]
    assert (new["ip_v"], new["flow"]["tx_cnt"]) == (4, 1)
    assert "such as 8.0" in sounder(None, SESAME, "-T", "--set", "suricata-version=new", status=1).stderr


@pytest.mark.parametrize(("steps", "state"), [
    ([], "established"), ([(CLIENT, FIN)], "close_wait"), ([(SERVER, FIN)], "fin_wait1"),
    ([(SERVER, FIN), (CLIENT, 0)], "fin_wait2"), ([(CLIENT, FIN), (SERVER, FIN)], "last_ack"),
    ([(SERVER, FIN), (CLIENT, FIN)], "time_wait"), ([(CLIENT, FIN), (SERVER, FIN), (CLIENT, 0)], "closed")])
def test_a_flow_tells_how_far_it_closed(sounder: Sounder, steps: list[tuple[int, int]], state: str) -> None:
    talk = exchange()
    for side, flags in steps:
        talk.step(side, flags | ACK)
    assert replay(sounder, talk.take(), ["flow"]).events[0]["tcp"]["state"] == state


def test_links_of_flows_and_netflows(sounder: Sounder) -> None:
    near, far = bytes.fromhex("020000000001"), bytes.fromhex("020000000002")
    ask, reply = icmp(INSIDE.address, OUTSIDE.address, 8), icmp(OUTSIDE.address, INSIDE.address, 0)
    frames = [far + near + ethernet(ask, [7])[12:], near + far + ethernet(reply, [7])[12:]]
    flow, out, back = replay(sounder, pcap(frames), ["flow", "netflow"], ethernet=True).events
    assert (flow["vlan"], flow["icmp_type"], flow["response_icmp_type"]) == ([7], 8, 0)
    assert flow["ether"] == out["ether"] == {"src_macs": [near.hex(":")], "dest_macs": [far.hex(":")]}
    assert (back["src_ip"], back["icmp_type"], back["ether"]["src_macs"]) == (OUTSIDE.address, 0, [far.hex(":")])
    assert [back["netflow"][key] for key in ("pkts", "bytes", "min_ttl", "max_ttl")] == [1, len(frames[1]), 64, 64]
    assert replay(sounder, pcap(frames), ["flow"]).events[0]["vlan"] == [7]


def test_an_alert_names_its_tunnel(sounder: Sounder) -> None:
    alert = replay(sounder, [vxlan(gre(KNOCK))], ["alert"], top=VERSION_8).alerts[-1]
    assert alert["pkt_src"] == "gre tunnel"
    assert [alert["tunnel"][key] for key in ("proto", "dest_port", "depth")] == ["UDP", 4789, 2]


def test_arp(sounder: Sounder) -> None:
    mac = bytes.fromhex("020000000001")
    frame = b"\xff" * 6 + mac + struct.pack("!HHHBBH", 0x806, 1, 0x800, 6, 4, 1) + mac + packed("10.0.0.1") + \
        bytes(6) + packed("10.0.0.2")
    (event,) = replay(sounder, pcap([frame, frame[:-1]]), ["arp"]).events
    assert event["arp"] == {"hw_type": "ethernet", "proto_type": "ipv4", "opcode": "request", "src_mac": mac.hex(":"),
                            "src_ip": "10.0.0.1", "dest_mac": "00:00:00:00:00:00", "dest_ip": "10.0.0.2"}


def test_prefix_and_file_names(sounder: Sounder) -> None:
    (sounder.folder / "captures").mkdir()
    for number, name in enumerate("abc"):
        (sounder.folder / "captures" / name).write_bytes(pcap([ethernet(KNOCK)] * 2, times=[10**18 + number] * 2))
    run = replay(sounder, None, ["alert"], SESAME, "-r", "captures", prefix="@cee: ", pcap_file=True)
    events = [json.loads(line.split(b"@cee: ")[1]) for line in run.eve.splitlines()]
    assert [event["pcap_filename"] for event in events] == [f"captures/{name}" for name in "aabbcc"]


def test_references_are_expanded(sounder: Sounder) -> None:
    rules = "config reference: cve https://cve.example/\n" + rule(
        'content:"sesame"; reference:CVE,2014-0160; reference:cve,ftp://a.example; reference:bid,1;', 1, UDP)
    types: list[object] = [{"alert": {"verdict": True, "metadata": {"rule": {"reference": True}}}}]
    (alert,) = replay(sounder, [KNOCK], types, rules).alerts
    assert alert["alert"]["references"] == ["https://cve.example/2014-0160", "ftp://a.example", "bid,1"]
    assert alert["verdict"] == {"action": "alert"}


def test_xff_takes_any_header(sounder: Sounder) -> None:
    packets = exchange("X-Forwarded-For: 192.0.2.1", "True-Client-IP: 192.0.2.2").take()
    (event,) = replay(sounder, packets, ["http"], xff={"enabled": True, "header": "true-client-ip"}).events
    assert event["xff"] == "192.0.2.2"


def test_a_data_connection_names_its_parent(sounder: Sounder) -> None:
    port = ",".join([*OUTSIDE.address.split("."), "78", "32"]).encode()
    control = connection(server=End(OUTSIDE.address, 21)).answer(b"220 ready\r\n").ask(b"USER a\r\n")
    control.answer(b"230 in\r\n").ask(b"PASV\r\n").answer(b"227 (" + port + b")\r\n").ask(b"RETR f\r\n")
    data = connection(End(INSIDE.address, 5555), End(OUTSIDE.address, 20000)).answer(b"contents")
    flows = {event["app_proto"]: event for event in replay(sounder, control.take() + data.take(), ["flow"]).events}
    assert flows["ftp-data"]["parent_id"] == flows["ftp"]["flow_id"]
    assert "parent_id" not in flows["ftp"]


@pytest.mark.parametrize(("sent", "answer", "event", "found"), [
    (http_request(), b"SSH-2.0-x\r\n", "mismatch_protocol_both_directions", "ssh"),
    (http_request(), b"\xf0" * 40, "detect_protocol_only_one_direction", "failed"),
    (http_response(), b"", "wrong_direction_first_data", None),
    (b"\xf0" * 70000, b"", "proto_detection_skipped", None)], ids=["mismatch", "one", "wrong", "skipped"])
def test_anomalies_of_recognition(sounder: Sounder, sent: bytes, answer: bytes, event: str, found: str | None) -> None:
    run = replay(sounder, connection().ask(sent).answer(answer).take(), ["alert", "anomaly", "flow"],
                 rule(f"app-layer-event:applayer_{event};"))
    anomalies = [each["anomaly"] for each in run.events if "anomaly" in each]
    assert [each["event"] for each in anomalies if each["layer"] == "proto_detect"] == [f"APPLAYER_{event.upper()}"]
    assert (run.sids, run.events[-1].get("app_proto_tc")) == ({1: 1}, found)


@pytest.mark.parametrize(("then", "app", "original", "clear"), [
    (tls_client_hello("mail.example.com"), "tls", "smtp", 0), (b"NOOP\r\n", "smtp", None, 1)], ids=["tls", "clear"])
def test_what_follows_starttls(sounder: Sounder, then: bytes, app: str, original: str | None, clear: int) -> None:
    talk = connection(server=End(OUTSIDE.address, 25)).answer(b"220 hi\r\n").ask(b"EHLO a\r\n").answer(b"250 ok\r\n")
    run = replay(sounder, talk.ask(b"STARTTLS\r\n").answer(b"220 go\r\n").ask(then).take(), ["flow"])
    assert (run.events[0]["app_proto"], run.events[0].get("app_proto_orig")) == (app, original)
    assert run.counters["app_layer.no_tls_after_starttls"] == clear


def test_a_protocol_is_parsed_only_if_it_is_wanted(sounder: Sounder) -> None:
    only = {"app-layer": {"protocols": {"ntp": {"enabled": "detection-only"}}}}
    for types, top, unparsed in (["flow"], {}, 1), (["flow", "ntp"], {}, 0), (["flow", "ntp"], only, 1):
        run = replay(sounder, [TIME], list(types), top=top)
        assert run.counters["app_layer.unparsed"] == unparsed
        assert (len(run.events), run.events[-1]["app_proto"]) == (2 - unparsed, "ntp")
    assert replay(sounder, [TIME], ["alert"], rule("ntp.version:4;", 1, UDP), top=only).sids == {1: 1}
    run = replay(sounder, [TIME], ["alert"], rule("ntp.version:4;", 1, UDP), top=only | {"suricata-version": "8.0"})
    assert not run.sids and "detection-only: 1;" in run.stderr


def test_a_parser_that_guides_tracking_says_so() -> None:
    """Otherwise turning its log off would change what is detected."""
    for folder in (ROOT / "src/app").iterdir():
        text = "".join(path.read_text() for path in folder.glob("*.c"))
        if "const struct protocol protocol_" in text and ".over_tcp = true" in text and re.search(
                r"context->(encrypted|switched) \|?=|context->expect\(", text):
            assert "TRAIT_GUIDES_TRACKING" in text, folder.name


def test_stats_have_the_names_that_dashboards_read(sounder: Sounder) -> None:
    outputs = [{"eve-log": {"types": [{"stats": {"deltas": True, "null-values": False}}]}}, {"stats": {}}]
    run = replay(sounder, [*exchange().take(), TIME, KNOCK[:25]], [], top={"outputs": outputs})
    stats = run.events[-1]["stats"]
    assert stats["app_layer"]["flow"] == {"http": 1, "http_delta": 1, "ntp": 1, "ntp_delta": 1}
    assert stats["app_layer"]["tx"]["http"] == stats["tcp"]["syn"] == stats["decoder"]["invalid"] == 1
    assert stats["detect"]["engines"][0]["rules_loaded"] == 1
    assert re.search(r"^tcp.sessions +\| Total +\| 1$", (run.logs / "stats.log").read_text(), re.MULTILINE)
    whole = replay(sounder, [KNOCK], ["stats"]).events[-1]["stats"]
    assert whole["flow"]["active"] == whole["flow"]["memuse"] == whole["tcp"]["memuse"] == 0
