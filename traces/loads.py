"""Traffic made to exhaust a sensor. Each load hides attacks, which rule 1 of RULES must find.

An attack is an encoded request cut in two, so finding it takes a flow, a stream and a parser.
"""

import functools
import gzip
import itertools
import random
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from wire import ACK, CLIENT, PSH, SYN, Conversation, End, ethernet, fragments, tcp, udp
from wire.files import SECOND, START, pcap_records, ticks
from wire.messages import http_request, http_response
from wire.packets import fragment

Packets = Iterator[bytes]

ATTACK_SID = 1
ATTACK = http_request("/hidden-%61ttack")
ATTACK_HALVES = ATTACK[:14], ATTACK[14:]
TARGET = End("10.0.0.80", 80)
STEP = 10_000  # nanoseconds from one packet to the next
WORD_RULES, STORM_RULES, LONG_RULES = 300, 8, 20


def _word(number: int) -> str:
    return "".join(random.Random(number).choices("bcdfghjklmnpqrstvwxz", k=7))


RULES = "".join(f'alert {protocol} any any -> any any (msg:"rule {sid}"; {options} sid:{sid};)\n'
                for sid, (protocol, options) in enumerate([
                    ("http", 'http.uri; content:"/hidden-attack";'),
                    ("http", 'http.header; content:"X-Absent";'),
                    ("http", 'file.data; content:"absent from bodies";'),
                    ("tcp", r'content:"maze="; pcre:"/maze=(a|aa)+\d/";'),
                    *[("udp", 'content:"storm";')] * STORM_RULES,
                    *[("tcp", f'content:"{_word(2 * n)}"; content:"{_word(2 * n + 1)}"; distance:1; within:7;')
                      for n in range(WORD_RULES)],
                    *[("tcp", f'content:"|00|begin-{n:02}"; content:"|00|end"; distance:0;')
                      for n in range(LONG_RULES)],
                ], ATTACK_SID))


def stranger(number: int) -> End:
    return End(f"100.{64 + (number >> 16 & 63)}.{number >> 8 & 255}.{number & 255}", 1024 + number % 60000)


def connect(number: int) -> Conversation:
    return Conversation(stranger(number), TARGET).open()


def attacker(number: int = 0) -> Conversation:
    return Conversation(End("198.51.100.66", 50000 + number), TARGET).open()


def attack(talk: Conversation) -> list[bytes]:
    return talk.ask(ATTACK_HALVES[0]).ask(ATTACK_HALVES[1]).take()


def amid(flood: Iterable[bytes], count: int, hidden: Iterable[bytes] | None = None) -> Packets:
    """`count` packets of a flood, with an attack when it has filled every table."""
    packets = iter(flood)
    yield from itertools.islice(packets, count - count // 10)
    yield from hidden or attack(attacker())
    yield from itertools.islice(packets, count // 10)


def around(flood: Iterable[bytes], count: int) -> Packets:
    """The same, and a second attack whose halves come before and after all of it."""
    patient = attacker(1)
    yield from patient.ask(ATTACK_HALVES[0]).take()
    yield from amid(flood, count)
    yield from patient.ask(ATTACK_HALVES[1]).take()


def flows(talk: Callable[[Conversation], Conversation], count: int) -> Packets:
    """Whole connections, about `count` packets of them. The last one goes on to attack."""
    for number in itertools.count():
        current = talk(connect(number))
        count -= len(current.packets)
        yield from current.take()
        if count <= 0:
            yield from attack(current)
            return


def half_open(count: int, _rules: str) -> Packets:
    return around((tcp(stranger(n), TARGET, SYN, seq=n) for n in itertools.count()), count)


def colliding(count: int, _rules: str) -> Packets:
    """Addresses and ports whose sum and exclusive or never change, as a hash without a key would see them."""
    def syn(number: int) -> bytes:
        high, low, port = number >> 8 & 255, number & 255, 1024 + (number >> 16)
        return tcp(End(f"100.64.{high}.{low}", port), End(f"10.0.{255 - high}.{255 - low}", 65535 - port), SYN)
    return around(map(syn, itertools.count()), count)


def unanswered_data(count: int, _rules: str) -> Packets:
    return amid((tcp(stranger(n), TARGET, ACK | PSH, b"GET /slow HTTP/1.1\r\nHost:", seq=n, ack=1)
                 for n in itertools.count()), count)


def slow_requests(count: int, _rules: str) -> Packets:
    head = http_request("/", "Cookie: " + "c" * 900)[:-2]
    return amid((packet for n in itertools.count() for packet in connect(n).ask(head).packets), count)


def _behind_holes(pieces: Callable[[], Iterable[tuple[int, bytes]]]) -> Packets:
    for number in itertools.count():
        talk = connect(number)
        yield from talk.packets
        yield from (talk.segment(CLIENT, ACK, data, offset) for offset, data in pieces())


def tiny_holes(count: int, _rules: str) -> Packets:
    """Single bytes, each before the last and apart from it."""
    return amid(_behind_holes(lambda: ((offset, b".") for offset in range(20000, 0, -2))), count)


def wide_holes(count: int, _rules: str) -> Packets:
    return amid(_behind_holes(lambda: ((1 + 1400 * n, b"." * 1400) for n in range(200))), count)


def overlaps(count: int, _rules: str) -> Packets:
    """Full segments, again and again, over hundreds of single bytes that wait."""
    pieces = [(offset, b".") for offset in range(2, 1400, 2)] + [(1, b"-" * 1400), (1, b"+" * 1400)] * 150
    return amid(_behind_holes(lambda: pieces), count)


def _attack_in_fragments() -> list[bytes]:
    return [part for ident, packet in enumerate(attack(attacker())) for part in fragments(packet, 24, ident)]


def unfinished_fragments(count: int, _rules: str) -> Packets:
    return amid((fragment(udp(stranger(n), TARGET, bytes(100)), 48, 96, n & 0xFFFF) for n in itertools.count()),
                count, _attack_in_fragments())


def tiny_fragments(count: int, _rules: str) -> Packets:
    """The largest datagrams in the smallest pieces, backwards."""
    def flood() -> Packets:
        for number in itertools.count():
            datagram = udp(stranger(number), TARGET, bytes(65000))
            yield from (fragment(datagram, at, at + 8) for at in range(65000, -1, -8))
    return amid(flood(), count, _attack_in_fragments())


def endless_headers(count: int, _rules: str) -> Packets:
    head = http_request("/", *(f"X-{n}: {n}" for n in range(12000)))
    return flows(lambda talk: talk.ask(head), count)


def endless_pipelines(count: int, _rules: str) -> Packets:
    return flows(lambda talk: talk.ask(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n" * 5000), count)


@functools.cache
def _bombs() -> list[bytes]:
    once = gzip.compress(bytes(8 << 20), mtime=0)
    return [http_response(once, "Content-Encoding: gzip"),
            http_response(gzip.compress(once * 64, mtime=0), "Content-Encoding: gzip, gzip")]


def inflation_bombs(count: int, _rules: str) -> Packets:
    request, (single, double) = http_request(), _bombs()
    return flows(lambda talk: talk.ask(request).answer(single).ask(request).answer(double), count)


def _literal_soup(rules: str, length: int) -> bytes:
    texts = sorted(set(re.findall(r'content: ?"([^"\\]+)"', rules)))
    literals = [b"".join(bytes.fromhex(part) if index % 2 else part.encode()
                         for index, part in enumerate(text.split("|"))) for text in texts]
    return b"".join(random.Random(1).choices(literals, k=length))[:length]


def _streams(data: bytes, size: int) -> Packets:
    return (packet for n in itertools.count() for packet in connect(n).ask(data, size).close().packets)


def own_literals(count: int, rules: str) -> Packets:
    return amid(_streams(_literal_soup(rules, 50_000), 1400), count)


def dribbled_literals(count: int, rules: str) -> Packets:
    return amid(_streams(_literal_soup(rules, 4000), 1), count)


def long_partial_matches(count: int, _rules: str) -> Packets:
    """Flows take turns to begin every long rule again and again, and none is acknowledged."""
    flows, segments = 80, 36
    beginnings = b"".join(b"\0begin-%02d" % n for n in range(LONG_RULES)).ljust(1400, b".")
    crowds = ([connect(first + n) for n in range(flows)] for first in itertools.count(0, flows))
    return amid((packet for crowd in crowds for talk in crowd * segments
                 for packet in talk.step(CLIENT, ACK | PSH, beginnings).take()), count)


def backtracking(count: int, _rules: str) -> Packets:
    return amid(_streams((b"maze=" + b"a" * 60 + b" ") * 200, 1400), count)


def alert_storm(count: int, _rules: str) -> Packets:
    return amid((udp(stranger(n % 100), TARGET, b"storm") for n in itertools.count()), count)


def short_flows(count: int, _rules: str) -> Packets:
    return amid(_streams(http_request(), 1400), count)


def jumping_times() -> Iterator[int]:
    """Every hundred packets an hour or a year forward, or a day back."""
    jumps = itertools.accumulate(itertools.cycle([3600, -86400, 365 * 86400, -365 * 86400, 86400]))
    return (START + jump * SECOND + n * STEP for jump in jumps for n in range(100))


class Load(NamedTuple):
    packets: Callable[[int, str], Packets]  # about so many, against these rules
    size: int  # enough to reach its limit, under small caps
    counter: str  # which says that it did
    attacks: int = 1
    times: Callable[[], Iterator[int]] = functools.partial(ticks, STEP)

    def capture(self, scale: int = 1, rules: str = RULES) -> bytes:
        return b"".join(pcap_records(map(ethernet, self.packets(scale * self.size, rules)), times=self.times()))


LOADS = {
    "half-open": Load(half_open, 10000, "flow.evicted", attacks=2),
    "colliding": Load(colliding, 10000, "flow.evicted", attacks=2),
    "unanswered-data": Load(unanswered_data, 8000, "flow.evicted"),
    "slow-requests": Load(slow_requests, 9000, "flow.evicted"),
    "tiny-holes": Load(tiny_holes, 10000, "tcp.backlog_full"),
    "wide-holes": Load(wide_holes, 2000, "tcp.backlog_memcap"),
    "overlaps": Load(overlaps, 1100, "stream.reassembly_overlap_different_data"),
    "unfinished-fragments": Load(unfinished_fragments, 3000, "defrag.memcap"),
    "tiny-fragments": Load(tiny_fragments, 9100, "defrag.ipv4.reassembled"),
    "endless-headers": Load(endless_headers, 250, "http.request_field_too_long"),
    "endless-pipelines": Load(endless_pipelines, 200, "http.too_many_transactions"),
    "inflation-bombs": Load(inflation_bombs, 200, "file.past_limit"),
    "own-literals": Load(own_literals, 200, "detect.verified"),
    "dribbled-literals": Load(dribbled_literals, 4600, "detect.verified"),
    "long-partial-matches": Load(long_partial_matches, 3200, "detect.reach_memcap"),
    "backtracking": Load(backtracking, 100, "detect.pcre_filtered"),
    "alert-storm": Load(alert_storm, 2200, "detect.alert"),
    "jumping-time": Load(short_flows, 2000, "flow.ended", times=jumping_times),
}
