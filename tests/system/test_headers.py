"""Each header keyword tells apart two packets that differ in its field."""

import random
from collections import Counter

import pytest
from harness import INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, Sounder, connection, rule
from wire import ACK, CLIENT, FIN, PSH, RST, SYN, ethernet, icmp, ip, pcap, tcp, udp
from wire.files import SECOND, ticks
from wire.packets import fragment, packed, parts, with_extensions

ECE, CWR = 0x40, 0x80
ANY = "alert ip any any -> any any"
HOSTS, HOSTS6 = (INSIDE.address, OUTSIDE.address), (INSIDE6.address, OUTSIDE6.address)
UDP, UDP6 = udp(INSIDE, OUTSIDE, b"." * 32), udp(INSIDE6, OUTSIDE6, b"." * 32)
PING, PING6 = icmp(*HOSTS, 8, ident=5, seq=6), icmp(*HOSTS6, 128, ident=5, seq=6)
SYN6 = tcp(INSIDE6, OUTSIDE6, SYN)


def flagged(flags: int) -> bytes:
    return tcp(INSIDE, OUTSIDE, flags)


def spoilt(packet: bytes, at: int = -1) -> bytes:
    changed = bytearray(packet)
    changed[at] ^= 1
    return bytes(changed)


# The option, a packet that it matches, and one that it does not.
CASES = [
    ("dsize:32", UDP, PING),
    ("l3_proto:ipv4", UDP, UDP6),
    ("l3_proto:ip6", UDP6, UDP),
    (f'ip.src; content:"|{packed(HOSTS[0]).hex()}|"; bsize:4', UDP, udp(OUTSIDE, INSIDE, b"")),
    (f'ip.dst; content:"|{packed(HOSTS[1]).hex()}|"; bsize:4', PING, udp(OUTSIDE, INSIDE, b"")),
    (f'ip.src; content:"|{packed(HOSTS6[0]).hex()}|"; bsize:16', SYN6, udp(OUTSIDE6, INSIDE6, b"")),
    (f'ip.dst; content:"|{packed(HOSTS6[1]).hex()}|"; bsize:16', UDP6, udp(OUTSIDE6, INSIDE6, b"")),
    ("dsize:31<>33", UDP, udp(INSIDE, OUTSIDE, b"." * 33)),
    ("dsize:!32", PING, UDP),
    ("ttl:<5", ip(*parts(UDP), ttl=4), ip(*parts(UDP), ttl=5)),
    ("ttl:9", ip(*parts(UDP6), ttl=9), UDP6),
    ("tos:x10", ip(*parts(UDP), tos=16), UDP),
    ("tos:!16", UDP, UDP6),
    ("id:777", ip(*parts(UDP), ident=777), UDP),
    ("ipopts:rr", ip(*parts(UDP), options=b"\1\7\3\4"), ip(*parts(UDP), options=b"\x94\4\7\7")),
    ("ipopts:any", ip(*parts(UDP), options=b"\x94\4\0\0"), UDP),
    ("ip_proto:igmp", ip(*HOSTS, 2, bytes(8)), UDP),
    ("ip_proto:1", PING, PING6),
    ("ip_proto:!udp", PING, UDP),
    ("ip_proto:>17; ip_proto:<100", ip(*HOSTS, 89, bytes(8)), ip(*HOSTS, 103, bytes(8))),
    ("sameip", udp(INSIDE, INSIDE, b""), UDP),
    ("fragbits:D", ip(*parts(UDP), fragment_field=0x4000), ip(*parts(UDP), fragment_field=0xC000)),
    ("fragbits:M+", ip(*parts(UDP), fragment_field=0x6000), UDP),
    ("fragbits:!M", UDP, fragment(UDP, 0, 16)),
    ("fragoffset:2", fragment(UDP, 16, 24), fragment(UDP, 0, 8)),
    ("fragoffset:16", fragment(UDP6, 16, 24), fragment(UDP6, 0, 8)),
    ("flags:S", flagged(SYN), flagged(SYN | ECE)),
    ("flags:S,12", flagged(SYN | ECE | CWR), flagged(SYN | ACK)),
    ("flags:A+", flagged(ACK | PSH), flagged(PSH)),
    ("flags:*FR", flagged(RST | ACK), flagged(ACK)),
    ("flags:!SA", flagged(SYN), flagged(SYN | ACK | FIN)),
    ("tcp.flags:0", flagged(0), UDP),
    ("flags:1S", flagged(SYN | CWR), flagged(SYN | ECE)),
    ("seq:4000000000", tcp(INSIDE, OUTSIDE, SYN, seq=4_000_000_000), flagged(SYN)),
    ("ack:0", flagged(ACK), tcp(INSIDE, OUTSIDE, ACK, ack=1)),
    ("window:!65535", tcp(INSIDE, OUTSIDE, SYN, window=5), UDP),
    ("tcp.mss:<536", tcp(INSIDE, OUTSIDE, SYN, options=b"\2\4\0\x30"), flagged(SYN)),
    ("tcp.wscale:7", tcp(INSIDE, OUTSIDE, SYN, options=b"\1\3\3\7"), flagged(SYN)),
    ("itype:8", PING, PING6),
    ("itype:>100", PING6, PING),
    ("icode:0", PING, UDP),
    ("icmp_id:5", PING, icmp(*HOSTS, 11, ident=5)),
    ("icmp_seq:6", PING6, icmp(*HOSTS6, 128, seq=7)),
    ("icmpv6.mtu:<1280", icmp(*HOSTS6, 2, UDP6, seq=600), icmp(*HOSTS6, 2, UDP6, seq=1280)),
    ("ipv4-csum:invalid", spoilt(UDP, 8), spoilt(UDP)),
    ("tcpv4-csum:invalid", spoilt(flagged(SYN)), flagged(SYN)),
    ("tcpv6-csum:valid", SYN6, spoilt(SYN6)),
    ("udpv4-csum:invalid", spoilt(UDP), spoilt(UDP6)),
    ("udpv6-csum:invalid", spoilt(UDP6), UDP6),
    ("icmpv4-csum:invalid", spoilt(PING), PING),
    ("icmpv6-csum:invalid", spoilt(PING6), PING6),
    ("decode-event:icmpv4.unknown_type", icmp(*HOSTS, 99), PING),
    ("engine-event:decoder.ipv6.exthdr_dupl_hh", with_extensions(UDP6, 0, 0), with_extensions(UDP6, 0)),
    ('ipv4.hdr; bsize:24; content:"|94 04|"; offset:20', ip(*parts(UDP), options=b"\x94\4\0\0"), UDP),
    ("ipv6.hdr; bsize:48", with_extensions(UDP6, 60), UDP6),
    ('tcp.hdr; content:"|02 04|"; offset:20', tcp(INSIDE, OUTSIDE, SYN, options=b"\2\4\5\0"),
     tcp(INSIDE, OUTSIDE, SYN, b"\2\4")),
    ('udp.hdr; content:"|00 28|"; offset:4; depth:2', UDP, udp(INSIDE, OUTSIDE, b"")),
    ('icmpv4.hdr; content:"|00 05 00 06|"; endswith', PING, PING6),
    ('icmpv6.hdr; content:"|00 05 00 06|"; endswith', PING6, PING),
]


@pytest.mark.parametrize(("option", "match", "miss"), CASES, ids=[case[0] for case in CASES])
def test_packet_field(sounder: Sounder, option: str, match: bytes, miss: bytes) -> None:
    assert [alert["pcap_cnt"] for alert in sounder([miss, match], rule(option + ";", 1, ANY)).alerts] == [2]


# One packet a second: the handshake, 10 bytes from the client, ACK, 100 from the server, ACK.
@pytest.mark.parametrize(("option", "first"), [
    ("stream_size:client,>,10", 4),
    ("stream_size:server,=,101", 6),
    ("stream_size:both,>,5", 6),
    ("stream_size:either,>=,11", 4),
    ("stream_size:>100,to_client", 6),
    ("flow.age:>3", 5),
    ("flow.pkts_toserver:3", 4),
    ("flow.pkts_toclient:3", 6),
    ("flow.pkts:both,>1", 5),
    ("flow.bytes_toserver:>120", 4),
    ("flow.bytes_toclient:>200", 6),
    ("flow.bytes:either,>200", 6),
])
def test_flow_total(sounder: Sounder, option: str, first: int) -> None:
    packets = connection().ask(b"." * 10).answer(b"." * 100).packets
    run = sounder(pcap(map(ethernet, packets), times=ticks(SECOND)), rule(option + ";"))
    assert run.alerts[0]["pcap_cnt"] == first


def test_a_rule_on_the_protocol_alone_alerts_once_a_flow(sounder: Sounder) -> None:
    assert sounder([UDP] * 3, rule("ip_proto:udp;", 1, ANY)).sids == {1: 1}


def test_stream_event(sounder: Sounder) -> None:
    packets = connection().ask(b"hello").step(CLIENT, RST | ACK, b"why").packets
    run = sounder(packets, rule("stream-event:rst_with_data;"))
    assert [alert["pcap_cnt"] for alert in run.alerts] == [len(packets)]


@pytest.mark.parametrize(("option", "cause"), [
    ("ttl:256", "255"), ("flags:SX", "SX"), ("flags:+S*", "at most one"), ("flags:S,+A", "comma"),
    ("fragbits:Q", "Q"), ("ipopts:rrr", "rrr"), ("ip_proto:pigeon", "pigeon"), ("tcpv4-csum:maybe", "maybe"),
    ("stream_size:nobody,>,1", "nobody"), ("decode-event:ipv4.gremlins", "decoder.ipv4.gremlins"),
    ("decode-event:ipv4", "decoder.ipv4"), ("stream-event:gremlins", "stream.gremlins"),
])
def test_wrong_value_is_refused(sounder: Sounder, option: str, cause: str) -> None:
    assert cause in sounder(None, rule(option + ";") + rule("ttl:1;", 2), "-T", status=1).stderr


def test_many_rules_on_one_field_each_find_their_value(sounder: Sounder) -> None:
    rules = "".join(rule(f"id:{2 * (sid // 2)}; ttl:{9 + sid % 2};", sid, ANY) for sid in range(2, 75))
    rules += "".join(rule(f"ttl:{sid - 100};", sid, ANY) for sid in range(110, 130)) + rule("id:!4;", 200, ANY)
    packets = [ip(*parts(UDP), ident=ident, ttl=ttl) for ident in range(80) for ttl in (9, 10)]
    assert sounder(packets, rules).sids == dict.fromkeys(range(2, 75), 1) | {110: 80, 200: 158}


def test_many_rules_with_ranges_are_found_by_value(sounder: Sounder) -> None:
    chance = random.Random(1)
    ranges = {sid: sorted(chance.sample(range(1, 400), 2)) for sid in range(1, 150)}
    rules = "".join(rule(f"dsize:{low - 1}<>{high + 1};", sid, "alert udp any any -> any any")
                    for sid, (low, high) in ranges.items())
    lengths = range(1, 410, 7)
    run = sounder([udp(INSIDE, OUTSIDE, bytes(length)) for length in lengths], rules, "--set", "packet-alert-max=200")
    assert run.sids == +Counter({sid: sum(low <= length <= high for length in lengths)
                                 for sid, (low, high) in ranges.items()})
