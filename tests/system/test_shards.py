"""--shard K/N and `sounder merge`: the merged log is that of one run."""

import base64
import gzip
import itertools
import json
import random
import struct
from collections import Counter
from pathlib import Path

import pytest
from daemon_rig import Rig, Sensor, rig_fixture  # noqa: F401  (a fixture)
from harness import ROOT, Capture, Run, Sounder, rule
from overflow_rig import HAND_ALL, Pair, pair_fixture  # noqa: F401  (a fixture)
from test_xdp import XDP_LACKS
from wire import Conversation, End, ethernet, fragments, icmp, links, messages, pcap, udp
from wire.files import START, frames_in
from wire.packets import packed

UDP, DNS = "alert udp any any -> any any", "alert dns any any -> any any"
EVERY_EVENT = ("-c", str(ROOT / "bench" / "every_event.yaml"))
KNOCK = rule('content:"knock";', 1, UDP)
TUNNELS = (links.vxlan, links.geneve, links.gre, links.ip_in_ip, links.gtp, links.l2tp2,
           lambda packet: links.erspan(packet, 3), lambda packet: links.vxlan(links.gre(packet)))
ARP = links.MACS + bytes.fromhex("0806 0001 0800 0604 0001 020000000001 0a000005 000000000000 0a000001")
SPANNING = [
    *(f'content:"knock"; threshold:type {kind}, track {track}, count 3, seconds 40;'
      for kind in ("limit", "threshold", "both") for track in ("by_src", "by_dst", "by_rule")),
    'content:"knock"; detection_filter:track by_dst, count 4, seconds 60;',
    'content:"knock"; detection_filter:track by_src, count 1, seconds 60; '
    "threshold:type backoff, track by_flow, count 1, multiplier 2;",
    'content:"knock 1"; xbits:set,seen,track ip_src,expire 30; noalert;',
    'content:"knock 2"; xbits:isset,seen,track ip_src; xbits:toggle,twice,track ip_dst,expire 90;',
    'content:"knock 3"; hostbits:isnotset,twice,dst; xbits:unset,seen,track ip_src;',
]
LOCAL = ['content:"knock"; threshold:type limit, track by_both, count 1, seconds 60;',
         'content:"knock"; threshold:type limit, track by_flow, count 1, seconds 60;',
         'content:"knock 0"; tag:session,3,packets;', 'content:"knock";']


def shard_of(one: str, other: str, count: int) -> int:
    """As docs/shards.md says."""

    def mix(value: int) -> int:
        value = (value ^ value >> 16) * 0x85EBCA6B % 2**32
        value = (value ^ value >> 13) * 0xC2B2AE35 % 2**32
        return value ^ value >> 16

    def fold(address: str) -> int:
        folded = 0
        for (word,) in struct.iter_unpack(">I", packed(address)):
            folded = (folded * 0x01000193 + word) % 2**32
        return folded

    return mix((mix(fold(one)) + mix(fold(other))) % 2**32) % count + 1


def knock(number: int, six: bool = False) -> bytes:
    ends = (f"2001:db8:{number}::1", "2001:db8::7:9") if six else (f"10.0.0.{number}", "10.0.1.1")
    return udp(End(ends[0], 5000), End(ends[1], 7), b"knock, and some more bytes")


def busy_capture() -> bytes:
    """Few hosts in many pairs, for minutes, with times that also go back."""
    chance = random.Random(1)
    talks = []
    for number in range(400):
        net = chance.choice(["10.0.0.", "10.0.0.", "2001:db8::"])
        client, server = (End(f"{net}{chance.randrange(first, first + 6)}", port)
                          for first, port in ((1, 5000 + number % 3), (4, 7)))
        datagram = udp(client, server, b"knock %d, and some more bytes" % chance.randrange(5))
        names = udp(client, End(server.address, 53), messages.dns_query(f"host{chance.randrange(25)}.example"))
        web = Conversation(client, End(server.address, 80), (number * 99991, 7)).open()
        web.ask(messages.http_request(f"/{number}")).answer(messages.http_response(b"page"))
        tunnel = chance.choice(TUNNELS)
        talks.append([ethernet(packet) for packet in chance.choice([
            [datagram] * 3, [datagram, names], [names], web.packets, web.close().packets,
            fragments(datagram, 16, number), [tunnel(datagram), tunnel(names)],
            fragments(tunnel(datagram), 24, number), list(map(tunnel, fragments(datagram, 16, number))),
            [datagram, icmp("10.9.9.9" if "." in net else "2001:db8::99", client.address, 3, datagram, code=1)],
        ])] + chance.choice([[], [], [], [ARP], [ethernet(datagram)[:30]]]))
    frames = []
    while talks:
        talk = talks[chance.randrange(min(len(talks), 8))]
        frames.append(talk.pop(0))
        talks = [each for each in talks if each]
    steps = (chance.choice([1000, 300_000_001, 900_000_000, -400_000_000]) for _ in frames)
    return pcap(frames, times=itertools.accumulate(steps, initial=START), nanoseconds=True)


def shards(sounder: Sounder, capture: Capture, rules: str, count: int, *arguments: str) -> list[Run]:
    return [sounder(capture, rules, "--shard", f"{number}/{count}", "--threads", str(number % 3 + 1), *arguments)
            for number in range(1, count + 1)]


def merge(sounder: Sounder, *logs: Run | Path | str, status: int = 0, stdin: bytes = b"") -> Run:
    words = [str(log.logs / "eve.json" if isinstance(log, Run) else log) for log in logs]
    return sounder.execute([str(sounder.binary), "merge", *words], sounder.folder, status, stdin)


def saved(sounder: Sounder, name: str, data: bytes) -> Path:
    (sounder.folder / name).write_bytes(data)
    return sounder.folder / name


@pytest.mark.parametrize(("count", "setting"), [(2, "suricata-version=8"), (3, "packet-alert-max=4"),
                                                (7, "sensor-name=one")])
def test_the_merged_log_is_that_of_one_run(sounder: Sounder, count: int, setting: str) -> None:
    known = saved(sounder, "known", base64.b64encode(b"host3.example") + b"\n")
    rules = "".join(rule(options, sid, UDP) for sid, options in enumerate(SPANNING + LOCAL, 1))
    rules += rule(f"dns.query; dataset:set,names,type string,load {known};", 30, DNS)
    rules += rule('dns.query; content:"host1"; dataset:unset,names;', 31, DNS)
    rules += rule('content:"knock 2";', 32, "pass udp 10.0.0.2 any -> any any")
    rules += rule('content:"knock";', 33, UDP)
    limits = saved(sounder, "threshold.config", b"suppress gen_id 1, sig_id 2, track by_src, ip 10.0.0.3\n"
                   b"rate_filter gen_id 1, sig_id 33, track by_dst, count 3, seconds 60, new_action pass, timeout 20\n")
    capture = saved(sounder, "busy.pcap", busy_capture())
    arguments = (*EVERY_EVENT, "--set", setting, "--set", f"threshold-file={limits}")
    whole, parts = sounder(capture, rules, *arguments), shards(sounder, capture, rules, count, *arguments)

    assert merge(sounder, "--strict", *reversed(parts)).stdout.splitlines() == whole.eve.decode().splitlines()
    assert {"alert", "anomaly", "arp", "dns", "fileinfo", "flow", "http", "packet"} <= {
        event["event_type"] for event in whole.events}
    assert all(f"{len(SPANNING) + 3} rules keep state across shards" in part.stderr for part in parts)
    assert sum(part.summary["flows"] for part in parts) == whole.summary["flows"]
    if count == 7:
        alone = sum((part.sids for part in parts), Counter())
        assert {sid for sid in whole.sids if alone[sid] != whole.sids[sid]} >= {*range(1, 12), 13, 14, 30, 33}


@pytest.mark.parametrize("tunnels", ["by-layer", "by-frame"])
def test_packets_go_by_the_documented_hash(sounder: Sounder, tunnels: str) -> None:
    packets = [knock(number, six) for number in range(1, 20) for six in (False, True)]
    parts = shards(sounder, packets + list(map(links.vxlan, packets)), KNOCK, 3, "--set", f"shard.tunnels={tunnels}")
    owners = {alert["pcap_cnt"]: number for number, part in enumerate(parts, 1) for alert in part.alerts
              if alert["dest_port"] == 7}
    assert len(owners) == 2 * len(packets) and set(owners.values()) == {1, 2, 3}
    for number, part in enumerate(parts, 1):
        for alert in part.alerts:
            goes_along = alert["dest_port"] == 4789 and tunnels == "by-frame"
            by_hash = shard_of(alert["dest_ip"], alert["src_ip"], 3)
            assert number == (owners[alert["pcap_cnt"]] if goes_along else by_hash)
    assert sum(len(part.alerts) for part in parts) == 3 * len(packets)
    assert sum(part.counters["shard.other_packets"] for part in parts) == 2 * 3 * len(packets)


def test_a_shard_records_the_frames_of_its_inner_packets(sounder: Sounder) -> None:
    frames = [ethernet(links.vxlan(knock(number))) for number in range(1, 20)]
    number = shard_of(links.NEAR, links.FAR, 2) % 2 + 1
    run = sounder(pcap(frames), KNOCK, "--shard", f"{number}/2", "--set", "outputs.2.pcap-log.conditional=all")
    (recorded,) = (path for path in run.logs.glob("log.pcap.*") if path.suffix[1:].isdigit())
    assert run.alerts and frames_in(recorded.read_bytes()) == [frames[alert["pcap_cnt"] - 1] for alert in run.alerts]


def test_a_shard_alone_decides_for_itself(sounder: Sounder) -> None:
    packets = [knock(number) for number in range(1, 20)]
    rules = rule('content:"knock"; threshold:type limit, track by_dst, count 2, seconds 60;', 1, UDP)
    marked = sounder(packets, rules, "--shard", "2/2")
    plain = sounder(packets, rules, "--shard", "2/2", "--set", "shard.mergeable=no")
    assert "shard 2/2: 1 rule keeps state across shards" in marked.stderr
    assert [alert["src_ip"] for alert in plain.events] == [
        f"10.0.0.{number}" for number in range(1, 20) if shard_of(f"10.0.0.{number}", "10.0.1.1", 2) == 2][:2]
    assert [{key: value for key, value in alert.items() if key != "shard"} for alert in marked.alerts] == plain.events
    assert marked.eve.count(b'"event_type":"alert"') == 2 < marked.counters["shard.undecided"]
    assert {event["event_type"] for event in marked.events if "alert" not in event} == {"undecided", "shard"}


def test_merge_says_what_is_amiss_and_loses_nothing_else(sounder: Sounder) -> None:
    packets = [knock(number) for number in range(1, 20)]
    rules = KNOCK + rule('content:"knock"; threshold:type threshold, track by_rule, count 4, seconds 60;', 2, UDP)
    whole, (one, two) = sounder(packets, rules).eve.decode(), shards(sounder, packets, rules, 2)
    assert merge(sounder, "-", saved(sounder, "2.gz", gzip.compress(two.eve)), stdin=one.eve).stdout == whole
    assert merge(sounder, "--strict", saved(sounder, "twice", one.eve * 2), two, two).stdout == whole * 2

    assert "no log reaches the end of shard 2/2" in merge(sounder, one).stderr
    assert "out of order" in merge(sounder, "--strict", "-", stdin=one.eve + two.eve, status=1).stderr
    cut = merge(sounder, "--strict", one, saved(sounder, "cut", two.eve[:-20]), status=1)
    assert cut.stdout == whole and "end of shard 2/2" in cut.stderr and "1 damaged line" in cut.stderr
    spoilt = merge(sounder, one, saved(sounder, "spoilt", two.eve.replace(b'"count":4', b'"count":0')))
    assert spoilt.stdout.count('"signature_id":1,') == len(packets) and "damaged lines" in spoilt.stderr
    shorter = sounder(packets[:-1], rules, "--shard", "1/2")
    assert "read 19 packets and another 18" in merge(sounder, two, shorter).stderr
    assert "raise --memcap" in merge(sounder, "--memcap", "0", sounder(
        packets, rules.replace("by_rule", "by_src"), "--shard", "1/1")).stderr
    for data, words in ((two.eve.replace(b'"2/2"', b'"2/3"'), "shard 2/3"), (b"text\n", "holds no event"),
                        (two.eve.replace(b'"v":1', b'"v":2'), "later release")):
        assert words in merge(sounder, one, saved(sounder, "other", data), status=1).stderr
    assert "cannot open absent" in merge(sounder, one, "absent", status=1).stderr
    merge(sounder, status=2)


def test_other_logs_are_merged_by_time(sounder: Sounder) -> None:
    def log(name: str, *times: str, **members: str) -> str:
        events = [{"timestamp": f"2024-01-01T{time}", "event_type": "dns", "at": time, **members} for time in times]
        return saved(sounder, name, "".join(json.dumps(event) + "\n" for event in events).encode()).name

    logs = (log("east", "10:00:01.000000+0100", "10:00:04.000000+0100", "10:00:02.000000+0100"),
            log("west", "09:00:03.000000+0000", "09:00:05.000000+0000", host="own"))
    events = map(json.loads, merge(sounder, "--by-sensor", "--strict", *logs).stdout.splitlines())
    assert [(event["at"][7], event["host"]) for event in events] == [
        ("1", "east"), ("3", "own"), ("4", "east"), ("2", "east"), ("5", "own")]


def test_wrong_shards_and_inline_are_refused(sounder: Sounder) -> None:
    for value in ("0/2", "3/2", "2", "1/5000"):
        assert "expected K/N" in sounder([], KNOCK, "--shard", value, status=2).stderr
    assert "shard.id" in sounder(None, KNOCK, "-T", "--set", "shard.id=1/0", status=1).stderr
    assert "cannot be inline" in sounder([knock(1)], KNOCK, "--shard", "1/2", "--simulate-ips", status=1).stderr


def start_or_skip(rig: Rig, rules: str, *arguments: str) -> Sensor:  # noqa: F811
    try:
        return rig.start(*arguments, rules=rules)
    except AssertionError as failure:
        if any(lack in str(failure) for lack in XDP_LACKS):
            pytest.skip(str(failure))
        raise


@pytest.mark.parametrize("source", ["afpacket", "fanout", "pcap", "xdp"])
def test_the_kernel_discards_what_is_surely_another_shards(rig: Rig, source: str) -> None:  # noqa: F811
    for end in rig.wire:
        end.ip("link set wire0 mtu 1500")
    plain = [knock(number, six) for number in range(1, 13) for six in (False, True)]
    sure = plain + [tunnel(packet) for tunnel in TUNNELS[:5] for packet in plain]
    unsure = [*map(links.l2tp2, plain),
              *(piece for number, packet in enumerate(plain) for piece in fragments(links.vxlan(packet), 64, number))]
    rules = (rule('content:"knock";', 1, "alert udp any any -> any 7") + rule('content:"last";', 3, UDP) +
             rule('content:"knock"; threshold:type limit, track by_rule, count 5, seconds 900;', 2, UDP))
    lasts = [udp(End(f"10.0.2.{number}", 1), End("10.0.2.0", 9), b"last") for number in range(1, 9)]
    parts = []
    for number in (1, 2):
        sensor = start_or_skip(rig, rules, "--capture", source, "--threads", "2", "--shard", f"{number}/2",
                               "not port 10")
        rig.send([*sure, *unsure, udp(End("10.0.0.1", 10), End("10.0.1.1", 7), b"knock"), *lasts])
        sensor.wait_for_alerts(3)
        parts.append(sensor.stop())
        assert all(shard_of(alert["src_ip"], alert["dest_ip"], 2) == number for alert in parts[-1].alerts
                   if alert["dest_port"] == 7)
    assert sum(part.summary["packets"] for part in parts) == len(sure) + len(lasts) + 2 * len(unsure)
    merged = map(json.loads, merge(rig.sounder, "--strict", *parts).stdout.splitlines())
    assert Counter(event["alert"]["signature_id"] for event in merged) == {1: 8 * len(plain), 2: 5, 3: len(lasts)}


def test_a_shard_inspects_all_the_overflow_of_another(pair: Pair) -> None:  # noqa: F811
    sources = [number for number in range(1, 20) if shard_of(f"10.0.0.{number}", "10.0.1.1", 2) == 1]
    peer = pair.start_peer(KNOCK, "--shard", "2/2")
    sensor = pair.start_sensor(KNOCK, *HAND_ALL, "--shard", "1/2")
    pair.play([ethernet(knock(number)) for number in range(1, 20)])
    peer.wait_for_alerts(1, len(sources))
    assert not sensor.stop().alerts
    assert sorted(alert["src_ip"] for alert in peer.stop().alerts) == sorted(f"10.0.0.{number}" for number in sources)
