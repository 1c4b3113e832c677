"""A device that follows flows changes no byte of the log, whatever it makes of them."""

import os
import random
import re
from collections import Counter
from pathlib import Path

import generate
import pytest
from daemon_rig import Rig, rig_fixture  # noqa: F401
from harness import DEMO, INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, STARTER_RULES, Run, Sounder, connection, rule
from test_matchers import FRUIT, device, matchers_of, reload_on_a_device, settings  # noqa: F401
from test_properties import LAMP_RULES, SIGNATURES, filler, lamp_flow, mangled
from wire import ACK, CLIENT, SERVER, SYN, Conversation, cut, ethernet, fragments, pcap, tcp, udp
from wire.links import vxlan
from wire.messages import http_request, http_response, tls_client_hello, tls_record, tls_server_hello

# A small table is quick to clear.
OFFLOAD = ("--offload", "flows", *settings("offload.flows=4096"))
# With these, the log holds the streams' bytes around each match, and every flow's totals.
TELLING = """
outputs:
  - eve-log: {enabled: yes, types: [{alert: {payload: yes}}, flow, anomaly]}
stream: {midstream: true, reassembly: {depth: 0}}
"""
LONG = b"FAR-START" + b"-" * 7000 + b"FAR-END"
TEXTS = [text for _, match, miss in SIGNATURES for text in (match, miss)] + [LONG, b"HEADING", b"x" * 31 + b"!"]
RULES = "".join([
    # One without a literal leaves no packet idle, so it is for some flows only.
    *(rule(options, sid, "alert ip any any -> any any" if "content" in options else "alert tcp any any -> any 8001")
      for sid, (options, _, _) in enumerate(SIGNATURES, 1)),
    rule('content:"FAR-START"; content:"FAR-END"; distance:6000;', 11),
    rule('content:"HEADING"; depth:7;', 12),
    rule(f'content:"{"x" * 31}!";', 13),
    rule('flow:to_client; content:"SESAM";', 14, "alert tcp any 8000 -> 10.0.0.0/8 any"),
    rule('content:"CaSe";', 15, "alert tcp 192.0.2.0/24 any -> any any"),
    rule("flags:F+;", 16, "alert tcp any any -> any 8000"),
    rule("dsize:300<>320;", 17),
    rule('content:"RIGHT"; offset:1490; depth:400;', 18, "alert tcp any any -> any 8001"),
])
# What the tracker has made of the streams.
STREAM_COUNTERS = re.compile(r"tcp\.|stream\.|decoder\.|flow\.total|app_layer\.|detect\.(scanned_bytes|reach)")


@pytest.fixture
def offloading(device: Sounder) -> Sounder:  # noqa: F811
    (device.folder / "telling.yaml").write_text(f"%YAML 1.1\n---{TELLING}")
    return device


def both(sounder: Sounder, capture: list[bytes] | bytes, rules: str | Path, *extra: str,
         shared: tuple[str, ...] = ()) -> Run:
    """The run with a device, once it is seen to equal one without."""
    common = ("-c", "telling.yaml", *shared)
    plain, run = sounder(capture, rules, "--threads", "1", *common), sounder(capture, rules, *OFFLOAD, *extra, *common)
    assert plain.alerts
    assert run.eve == plain.eve
    return run


def offloaded(run: Run) -> Counter[str]:
    return Counter({name.removeprefix("offload."): count for name, count in run.counters.items()
                    if name.startswith("offload.")})


def in_order(chance: random.Random, stream: bytes) -> list[tuple[int, bytes]]:
    return cut(stream, chance.sample(range(len(stream)), len(stream) // chance.choice([150, 700, 1400])))


def swapped(chance: random.Random, stream: bytes) -> list[tuple[int, bytes]]:
    return sorted(in_order(chance, stream), key=lambda piece: piece[0] + chance.randint(0, 3000))


def lossy(chance: random.Random, stream: bytes) -> list[tuple[int, bytes]]:
    """Some segments are lost, and others are contradicted."""
    pieces = [piece for piece in in_order(chance, stream) if chance.random() < 0.9 or not piece[0]]
    forged = [(start + chance.randrange(40), chance.choice(TEXTS[:4]) * 3) for start, _ in pieces[::5]]
    return sorted(pieces + forged, key=lambda piece: piece[0] + chance.randint(0, 1500))


def random_flow(chance: random.Random, number: int) -> list[bytes]:
    client, server = chance.choice([(INSIDE, OUTSIDE), (INSIDE, OUTSIDE._replace(port=8001)), (INSIDE6, OUTSIDE6)])
    client = client._replace(port=40000 + number)
    if chance.random() < 0.1:
        return [udp(client, server, filler(chance, 500) + text[:900]) for text in chance.sample(TEXTS, 5)]
    # Flows with the same numbers meet in the table of starts, unless it compares flows too.
    first_seq = chance.choice([7, 2**32 - chance.randrange(1, 9000), 2**31 - chance.randrange(9000)])
    talk = Conversation(client, server, (first_seq, first_seq))
    for _ in range(chance.choice([1, 1, 2])):  # the second time, the ports are used again
        if chance.random() < 0.8:
            talk.open()
        for _ in range(chance.randint(1, 3)):
            stream = b"".join(text + filler(chance, chance.choice([50, 9000])) for text in chance.sample(TEXTS, 3))
            mangle = chance.choice([in_order, in_order, swapped, swapped, lossy] + [mangled] * (len(stream) < 3000))
            if chance.random() < 0.3:
                talk.send(chance.choice([CLIENT, SERVER]), b"=" * chance.randrange(40000) + stream)
            else:
                talk.scatter(chance.choice([CLIENT, SERVER]), mangle(chance, stream))
        talk.close()
    disguises = [lambda packet: [packet], lambda packet: fragments(packet, 256, chance.getrandbits(16)),
                 lambda packet: [vxlan(packet)]]
    return [part for packet in talk.packets for part in chance.choices(disguises, [60, 1, 1])[0](packet)]


def random_traffic(chance: random.Random, flow_count: int) -> bytes:
    flows, frames = [random_flow(chance, number) for number in range(flow_count)], []
    while flows:
        flow = chance.choice(flows[:12])
        burst = chance.choice([1, 1, 4, 30])
        frames += [ethernet(packet, chance.choice([(), (), (), (5,)])) for packet in flow[:burst]]
        del flow[:burst]
        flows = [flow for flow in flows if flow]
    return pcap(frames)


# SOUNDER_OFFLOAD_SEEDS=200 makes it a long search.
@pytest.mark.parametrize("seed", range(int(os.environ.get("SOUNDER_OFFLOAD_SEEDS", 1))))
def test_streams_are_the_processors_at_every_size_of_batch(offloading: Sounder, seed: int) -> None:
    chance = random.Random(seed)
    capture, seen = random_traffic(chance, 30), Counter[str]()
    plain = offloading(capture, RULES, "-c", "telling.yaml", "--threads", "1")
    assert len(plain.sids) >= 9
    for packets, places in [(1, 8), (2, 64), (chance.randint(3, 20), 64), (chance.randint(21, 500), 8), (8192, 4096)]:
        run = offloading(capture, RULES, "-c", "telling.yaml", *OFFLOAD, "--threads", str(chance.randint(1, 3)),
                         *settings(f"offload.batch-packets={packets}", f"offload.flows={places}"))
        assert run.eve == plain.eve, packets
        assert [name for name in plain.counters | run.counters
                if STREAM_COUNTERS.match(name) and run.counters[name] != plain.counters[name]] == [], packets
        counts = offloaded(run)
        assert counts["packets"] == run.summary["packets"] <= packets * counts["batches"]
        assert places == 8 or counts["scanned_bytes"] > counts["cpu.scanned_bytes"] / 2
        seen += counts
    for name in ("chained resumed waited reordered idle_packets uncopied_bytes cpu.holes cpu.overlaps cpu.fragments "
                 "cpu.table_full cpu.seams").split():
        assert seen[name], name


@pytest.mark.parametrize("packets", [1, 3])
def test_a_literal_is_found_wherever_a_batch_ends_in_it(offloading: Sounder, packets: int) -> None:
    literal, talk = b"0123456789abcdefghijklmnopqrstUV", Conversation(INSIDE, OUTSIDE, (2**32 - 4000, 1)).open()
    for at in range(1, len(literal)):
        talk.step(CLIENT, ACK, b"." * 400 + literal[:at]).step(CLIENT, ACK, literal[at:] + b"." * 400)
    run = both(offloading, talk.close().packets, rule(f'content:"{literal.decode()}";'),
               *settings(f"offload.batch-packets={packets}"))
    assert run.sids == {1: len(literal) - 1}
    counts = offloaded(run)
    assert counts["chained"] == 2 * run.sids[1] - 1 and counts["resumed"] and not counts["cpu.scanned_bytes"]


@pytest.mark.parametrize("batches_between, reordered", [(0, 1), (2, 0)])
def test_a_segment_ahead_of_a_hole_waits_one_batch(offloading: Sounder, batches_between: int, reordered: int) -> None:
    talk = connection()
    first, second = talk.segment(CLIENT, ACK, b"." * 96 + b"OPEN"), talk.segment(CLIENT, ACK, b" SESAME" * 20, 100)
    others = [udp(INSIDE, OUTSIDE, b"nothing")] * 4 * batches_between
    run = both(offloading, [*talk.packets, second, *others, first], RULES, *settings("offload.batch-packets=4"))
    counts = offloaded(run)
    assert (run.sids[1], counts["waited"], counts["reordered"], counts["cpu.holes"]) == (1, 1, reordered, 1 - reordered)


def test_idle_flows_make_room_and_busy_ones_stay(offloading: Sounder) -> None:
    def word(port: int) -> bytes:
        return ethernet(udp(INSIDE._replace(port=port), OUTSIDE, b"OPEN SESAME"))

    frames = [frame for port in range(1000, 1020) for frame in (word(port), word(999))]
    capture = pcap(frames, times=[(1_700_000_000 + 6 * (at // 2)) * 10**9 for at in range(len(frames))])
    small = settings("offload.batch-packets=2", "offload.flows=8")
    counts = offloaded(both(offloading, capture, RULES, *small, *settings("offload.flow-timeout=5")))
    assert (counts["flows"], counts["expired"], counts["cpu.table_full"]) == (21, 18, 0)
    counts = offloaded(both(offloading, capture, RULES, *small, *settings("offload.flow-timeout=500")))
    assert (counts["flows"], counts["expired"], counts["cpu.table_full"]) == (8, 0, 13)


def test_the_device_recognises_protocols_and_leaves_ciphertext_alone(offloading: Sounder) -> None:
    rules = "".join(rule('content:"SECRET";', sid, f"alert {name} any any -> any any")
                    for sid, name in enumerate(["http", "tls", "ssh"], 1))
    web = connection().ask(http_request("/SECRET")).answer(http_response(b"SECRET" * 40))
    secure = connection(INSIDE._replace(port=40001)).ask(tls_client_hello("SECRET.example")).answer(tls_server_hello())
    secure.ask(tls_record(23, bytes(100))).answer(tls_record(23, b"SECRET" * 2000))
    run = both(offloading, web.packets + secure.packets, rules)
    counts = offloaded(run)
    assert set(run.sids) == {1, 2}
    assert counts["recognised"] == 2 and not counts["cpu.scanned_bytes"] and counts["lanes_busy"] < 2000


def test_only_packets_that_a_header_rule_allows_are_inspected(offloading: Sounder) -> None:
    packets = [tcp(INSIDE, OUTSIDE._replace(port=port), SYN) for port in (22, 23, 23 + 1024) for _ in range(10)]
    run = both(offloading, packets, rule("flags:S;", 1, "alert tcp any any -> 198.51.100.0/24 23"))
    assert run.sids == {1: 10}
    assert offloaded(run)["idle_packets"] == 18  # a flow's first packet is always inspected


@pytest.fixture(scope="module")
def mix() -> bytes:
    return b"".join(generate.records("mix", size=2 << 20))


def test_sorting_keeps_more_lanes_busy(offloading: Sounder, mix: bytes) -> None:
    unsorted, counts = (offloaded(both(offloading, mix, STARTER_RULES, *settings(f"debug.offload-sort={sorts}")))
                        for sorts in ("no", "yes"))
    assert counts["lanes_busy"] == unsorted["lanes_busy"] > 0.75 * counts["lanes_all"]
    assert counts["lanes_all"] < 0.8 * unsorted["lanes_all"]
    assert counts["scanned_bytes"] > 10 * counts["cpu.scanned_bytes"]
    assert counts["blocks_mapped"] and not counts["blocks_packed"] and counts["file_bytes_mapped"] > len(mix) / 2


def test_sparse_blocks_are_packed(offloading: Sounder) -> None:
    packets = [udp(INSIDE, OUTSIDE, b"OPEN SESAME"), tcp(INSIDE, OUTSIDE, ACK, bytes(1400))] * 200
    counts = offloaded(both(offloading, packets, RULES, shared=("udp",)))
    assert counts["blocks_packed"] and not counts["blocks_mapped"] and counts["bytes_to_device"] < 200 * 100


def test_more_hits_than_fit_are_left_to_the_processor(offloading: Sounder) -> None:
    rules = "".join(rule(f'content:"word{sid:03}";', sid) for sid in range(1, 101))
    run = both(offloading, connection().ask(b"".join(b"word%03d " % sid for sid in range(1, 101))).packets, rules)
    assert len(run.sids) == 100 and offloaded(run)["cpu.results_full"] == 1


def test_a_failing_device_loses_no_match(offloading: Sounder) -> None:
    packets, sids = lamp_flow(random.Random(1))
    run = both(offloading, packets, LAMP_RULES, "--threads", "3", "--reassign-threshold", "1",
               *settings("offload.batch-packets=300", "debug.opencl-fail-after=6", "debug.worker-delay-us=300"))
    assert [alert["alert"]["signature_id"] for alert in run.alerts] == sids
    assert offloaded(run)["batches"] == 6 and offloaded(run)["cpu.failed"] > 0
    assert run.stderr.count("the processor takes over") == 1
    assert re.search(r"Offload .* in 6 batches; [1-9]\d* more fell back", run.stderr)


def test_a_capture_that_someone_may_write_is_not_mapped(offloading: Sounder, mix: bytes) -> None:
    path = offloading.folder / "growing.pcap"
    path.write_bytes(mix)
    with path.open("ab"):
        run = offloading(path, STARTER_RULES, *OFFLOAD)
    assert run.alerts and offloaded(run)["batches"] and not offloaded(run)["file_bytes_mapped"]


def test_a_live_sensor_offloads_reloaded_rules(offloading: Sounder, rig: Rig) -> None:
    assert offloaded(reload_on_a_device(rig, *OFFLOAD))["scanned_bytes"] > 50 * len(FRUIT)


def test_what_cannot_be_offloaded_is_a_clear_error(sounder: Sounder) -> None:
    assert "expected flows or none" in sounder(DEMO, STARTER_RULES, "--offload", "all", status=2).stderr
    cause = "offload.batch-packets" if "opencl" in matchers_of(sounder) else "needs OpenCL, which this build lacks"
    for arguments in ((), ("-T",)):
        assert cause in sounder(DEMO, STARTER_RULES, *OFFLOAD, *settings("offload.batch-packets=0"), *arguments,
                                status=1).stderr
    assert "Offload" not in sounder(DEMO, STARTER_RULES, *OFFLOAD, "--offload", "none").stderr
