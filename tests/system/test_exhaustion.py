"""Under hostile loads work grows no faster than the input, memory keeps to its caps, and attacks are found."""

import random
from pathlib import Path

import pytest
from harness import INSIDE, OUTSIDE, Run, Sounder, connection, rule
from loads import ATTACK_SID, LOADS, RULES, STORM_RULES, around, attack, attacker, stranger
from process import is_sanitized, started
from wire import SYN, tcp, udp
from wire.messages import dns_query

MEGABYTE = 1 << 20
CAPS = ("--set", "flow.memcap=1mb", "--set", "stream.reassembly.memcap=4mb", "--set", "defrag.memcap=1mb",
        "--set", "event-memcap=64kb", "--set", "outputs.0.eve-log.queue-size=64kb",
        "--set", "outputs.1.fast.queue-size=64kb")
GROWTH = 6 * MEGABYTE  # about the caps together
WORK = ["detect.scanned_bytes", "detect.verified", "app_layer.messages", "tcp.stream_bytes", "flow.total"]


def replay(sounder: Sounder, capture: bytes, *arguments: str) -> tuple[Run, int]:
    """The run, and its peak memory before the end of its input."""
    with started(sounder, RULES, "--threads", "1", *CAPS, *arguments) as process:
        process.feed(capture[:1024])
        process.wait_for_workers()
        process.feed(capture[1024:])
        peak = process.peak_memory()
        return process.finish(), peak


@pytest.mark.parametrize("name", LOADS)
def test_load(sounder: Sounder, name: str) -> None:
    load = LOADS[name]
    (small, small_peak), (large, large_peak) = (replay(sounder, load.capture(scale)) for scale in (1, 10))
    for run in (small, large):
        assert run.sids[ATTACK_SID] == load.attacks
        assert run.counters[load.counter] > 0
    growth = large.summary["bytes"] / small.summary["bytes"]
    for counter in WORK:
        assert large.counters[counter] <= 1.5 * growth * (small.counters[counter] + 10), counter
    if not is_sanitized(sounder):
        assert large_peak - small_peak < GROWTH


def test_a_storm_waits_for_a_stalled_output(sounder: Sounder) -> None:
    """Standard output is not read until the end. The producer reads on, so feeding does not block."""
    stalled = ("--threads", "4", "--producer", "dedicated", "--set", "outputs.0.eve-log.filetype=stdout")
    load = LOADS["alert-storm"]
    _, small_peak = replay(sounder, load.capture(1), *stalled)
    large, large_peak = replay(sounder, load.capture(10), *stalled)
    assert large.stdout.count('"event_type":"alert"') == 10 * load.size * STORM_RULES + load.attacks
    if not is_sanitized(sounder):
        assert large_peak - small_peak < 4 * GROWTH  # each worker may finish a share


def test_one_budget_sets_all_caps(sounder: Sounder) -> None:
    for name in ("half-open", "slow-requests", "unfinished-fragments"):
        capture = LOADS[name].capture(5)
        assert not sounder(capture, RULES).summary["hit_memory_cap"]
        run = sounder(capture, RULES, "--memory", "16mb", "--threads", "1")
        assert run.summary["hit_memory_cap"]
        assert run.sids[ATTACK_SID] == LOADS[name].attacks


def test_a_budget_holds_on_many_threads(sounder: Sounder) -> None:
    """Slow workers let the producer fill every batch that it may."""
    load = LOADS["slow-requests"]
    arguments = ("--memory", "32mb", "--threads", "16", "--producer", "dedicated",
                 "--set", "debug.worker-delay-us=5000")
    _, idle = replay(sounder, load._replace(size=100).capture(), *arguments)
    run, peak = replay(sounder, load.capture(12), *arguments)
    assert run.summary["hit_memory_cap"] and run.sids[ATTACK_SID] == load.attacks
    if not is_sanitized(sounder):
        assert peak - idle < 24 * MEGABYTE  # the shares of streams and flows


def test_a_flood_of_datagrams_evicts_no_answered_flow(sounder: Sounder) -> None:
    flood = (udp(stranger(n), OUTSIDE, b"noise") for n in range(3000))
    assert sounder(list(around(flood, 3000)), RULES, "--set", "flow.memcap=50kb").sids == {ATTACK_SID: 2}


def test_a_table_full_of_established_flows_takes_data_and_no_syn(sounder: Sounder) -> None:
    packets = [packet for n in range(200) for packet in connection(stranger(n)).packets]
    packets += [tcp(INSIDE, OUTSIDE, SYN), udp(INSIDE, OUTSIDE._replace(port=53), dns_query("evil.example"))]
    rules = RULES + rule('dns.query; content:"evil";', 9000, "alert dns any any -> any any")
    run = sounder(packets + attack(attacker()), rules, "--set", "flow.memcap=16kb")
    assert run.sids == {ATTACK_SID: 1, 9000: 1}
    assert run.counters["flow.memcap"] > 0


def test_alerts_past_the_limit_of_a_packet_are_counted(sounder: Sounder) -> None:
    rules = "".join(rule('content:"storm";', sid, "alert udp any any -> any any") for sid in range(1, 251))
    run = sounder([udp(INSIDE, OUTSIDE, b"storm")], rules)
    assert (len(run.alerts), run.counters["detect.alert_queue_overflow"]) == (200, 50)


def test_many_matches_on_a_packet_alert_once_each_in_the_order_of_the_rules(sounder: Sounder) -> None:
    sids = range(1, 701)
    rules = "".join(rule(f'content:"<{sid:04}>";', sid, "alert udp any any -> any any") for sid in sids)
    payload = b"".join(b"<%04d>" % sid for sid in random.Random(1).sample([*sids] * 2, 2 * len(sids)))
    run = sounder([udp(INSIDE, OUTSIDE, payload)], rules, "--set", "packet-alert-max=2000")
    assert [alert["alert"]["signature_id"] for alert in run.alerts] == list(sids)


def test_the_match_limit_is_a_setting(sounder: Sounder) -> None:
    rules = rule(r'pcre:"/^maze=(?:(a|aa)+\d|a+!)/";', 1, "alert udp any any -> any any")
    packets = [udp(INSIDE, OUTSIDE, b"maze=" + b"a" * 22 + b"!")]
    run = sounder(packets, rules)
    assert (run.sids, run.counters["detect.pcre_limit"]) == ({}, 1)
    run = sounder(packets, rules, "--set", "pcre.match-limit=10000000")
    assert (run.sids, run.counters["detect.pcre_limit"]) == ({1: 1}, 0)


def test_a_maze_hides_no_match_of_an_expression(sounder: Sounder) -> None:
    """Each case comes twice: the second meets the filter that the first has made."""
    header, maze = "alert udp any any -> any any", b"maze=" + b"a" * 60 + b" "
    rules = rule(r'pcre:"/maze=(a|aa)+\d/";', 1, header) + rule(r'pcre:!"/maze=(a|aa)+\d/";', 2, header)
    for payload, sid in (maze + b"maze=aa7", 1), (maze, 2):
        run = sounder([udp(INSIDE, OUTSIDE, payload)] * 2, rules)
        assert (run.sids, run.counters["detect.pcre_limit"]) == ({sid: 2}, 0)


def test_tiny_segments_find_a_literal_once(sounder: Sounder) -> None:
    """The bytes after it would find it again, in those that each scan repeats."""
    rules = rule('content:"qzjxkwvq"; flow:only_stream;')
    run = sounder(connection().ask(b"qzjxkwvq" + b"." * 30, 1).packets, rules)
    assert run.sids == {1: 1}
    assert run.counters["detect.verified"] == 1


ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12))
BAD_SETTINGS = {
    "large": ("# padding\n" * 200_000, "at most 1 MB"),
    "deep": ("a: " + "[" * 100_000, "nested more than 32"),
    "aliases": (ALIASES, "expand to more than"),
    "includes-itself": ("include: hostile.yaml\n", "nested more than 32"),
    "keys": ("".join(f"key{n}: 1\n" for n in range(2000)), "1024"),
}


@pytest.mark.parametrize("name", BAD_SETTINGS)
def test_settings_past_a_limit_are_refused(sounder: Sounder, tmp_path: Path, name: str) -> None:
    text, reason = BAD_SETTINGS[name]
    (tmp_path / "hostile.yaml").write_text(text)
    message = sounder(None, rule(""), "-T", "-c", "hostile.yaml", status=1).stderr
    assert "hostile.yaml" in message
    assert reason in message


DOUBLING = "ipvar V0 [1.1.1.1,2.2.2.2]\n" + "".join(f"ipvar V{n} [$V{n - 1},$V{n - 1}]\n" for n in range(1, 60))
BAD_RULES = {
    "long": (rule(f'content:"{"x" * 70_000}";'), "65536"),
    "steps": (rule('content:"x";' * 600), "512"),
    "nested-list": (rule("", 1, f"alert tcp {'[' * 5000}1.1.1.1{']' * 5000} any -> any any"), "32"),
    "nested-pattern": (rule(f'pcre:"/{"(" * 5000}x{")" * 5000}/";'), "nested"),
    "doubling-variables": (DOUBLING + rule("", 1, "alert tcp $V59 any -> any any"), "32"),
    "includes-itself": ("include test.rules\n", "include"),
}


@pytest.mark.parametrize("name", BAD_RULES)
def test_rules_past_a_limit_are_refused(sounder: Sounder, name: str) -> None:
    text, reason = BAD_RULES[name]
    message = sounder(None, text + rule("", 2), "-T", status=1).stderr
    assert any("test.rules:" in line and reason in line.split("test.rules:")[-1] for line in message.splitlines())


def test_a_huge_rule_file_is_refused(sounder: Sounder, tmp_path: Path) -> None:
    with (tmp_path / "huge.rules").open("wb") as sparse:
        sparse.truncate(1 << 30)
    assert "at most 512 MiB" in sounder(None, tmp_path / "huge.rules", "-T", status=1).stderr
