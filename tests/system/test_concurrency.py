"""Threads, delays, reloads, shutdowns and failures on purpose: one answer, or a clean error, and never a hang."""

import functools
import itertools
import os
import random
import struct
import re
import resource
import signal
import subprocess
from pathlib import Path

import generate
import pytest
from harness import INSIDE, OUTSIDE, SCHEDULERS, STARTER_RULES, TIME_LIMIT, Run, Sounder, connection, rule
from process import is_sanitized, started
from wire import ACK, CLIENT, FIN, SERVER, End, ethernet, fragments, pcap, udp
from wire.messages import http_request, http_response

HTTP = "alert http any any -> any any"
RULES = (rule('http.uri; content:"/on"; flowbits:set,lamp;', 1, HTTP)
         + rule('http.uri; content:"/off"; flowbits:unset,lamp;', 2, HTTP)
         + rule('file.data; content:"secret"; flowbits:isset,lamp;', 3, HTTP)
         + rule('content:"secret"; threshold:type threshold, track by_dst, count 3, seconds 60;', 4)
         + rule("flags:F+;", 5)
         + rule('content:"last words"; isdataat:!1,relative;', 6)
         + rule('content:"secret";', 7, "alert udp any any -> any any")
         + rule('ftpdata_command:retr; file.data; content:"secret";', 8, "alert ftp-data any any -> any any"))


def browsing(chance: random.Random, port: int, requests: int) -> list[bytes]:
    talk = connection(INSIDE._replace(port=port))
    for _ in range(requests):
        body = b"." * chance.randrange(8000) + chance.choice([b"secret", b"public"])
        talk.ask(http_request(chance.choice(["/on", "/off", "/"])), 100).answer(http_response(body))
    return talk.close().packets


def download(port: int) -> list[bytes]:
    control = connection(INSIDE._replace(port=port), OUTSIDE._replace(port=21)).answer(b"220 ready\r\n")
    control.ask(b"USER a\r\n").answer(b"230 in\r\n").ask(b"PASV\r\n")
    control.answer(b"227 Passive (198,51,100,7,%d,%d)\r\n" % divmod(port, 256)).ask(b"RETR a\r\n")
    data = connection(INSIDE._replace(port=port + 1), End(OUTSIDE.address, port)).answer(b"secret").close()
    return control.packets + data.packets


@pytest.mark.parametrize("tracking, vlan, alerts", [("yes", 1, 1), ("yes", 2, 0), ("no", 2, 1)])
def test_an_ftp_announcement_holds_for_its_own_tenant(sounder: Sounder, tracking: str, vlan: int, alerts: int) -> None:
    frames = (ethernet(packet, [1 if 21 in struct.unpack_from("!HH", packet, 20) else vlan])
              for packet in download(3000))
    assert sounder(pcap(frames), RULES, "--set", f"vlan.use-for-tracking={tracking}").sids[8] == alerts


def farewell(port: int) -> list[bytes]:
    """Its FIN raises two alerts: one on the packet, and one on the stream that it settles."""
    return connection(INSIDE._replace(port=port)).step(CLIENT, ACK, b"last words").step(CLIENT, FIN | ACK) \
        .step(SERVER, ACK).packets


@functools.cache
def tangle() -> bytes:
    """A few long flows among many short ones, with all that crosses from one thread to another."""
    chance = random.Random(1)
    flows = [browsing(chance, 1000 + n, 120) for n in range(2)] + [browsing(chance, 2000 + n, 2) for n in range(40)]
    flows += [download(3000 + 2 * n) for n in range(20)] + [farewell(4000 + n) for n in range(60)]
    flows += [fragments(udp(INSIDE, OUTSIDE, b"a secret in pieces"), 8, n) for n in range(20)]
    turns = [iterator for flow in flows for iterator in [iter(flow)] * len(flow)]
    chance.shuffle(turns)
    return pcap(ethernet(next(turn)) for turn in turns)


def shaken(scheduler: str, threads: int, seed: int) -> list[str]:
    return ["--scheduler", scheduler, "--threads", str(threads), "--reassign-threshold", "1",
            "--producer", ["shared", "dedicated"][seed % 2],
            "--set", "debug.worker-delay-us=300", "--set", f"debug.seed={seed}"]


def in_pieces(chance: random.Random, data: bytes, count: int) -> list[bytes]:
    places = [0, *sorted(chance.sample(range(1000, len(data)), count - 1)), len(data)]
    return [data[start:end] for start, end in itertools.pairwise(places)]


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("event_cap", ["64mb", "256kb", "1kb"])
def test_one_answer(sounder: Sounder, scheduler: str, event_cap: str) -> None:
    alone = sounder(tangle(), RULES, "--threads", "1")
    assert set(alone.sids) == set(range(1, 9))
    for seed, threads in enumerate([1, 2, 3, 4, 8, 17, 32]):
        run = sounder(tangle(), RULES, *shaken(scheduler, threads, seed), "--set", f"event-memcap={event_cap}")
        assert run.eve == alone.eve, f"{threads} threads"


def test_the_queues_size_does_not_change_the_answer(sounder: Sounder) -> None:
    alone = sounder(tangle(), RULES, "--threads", "1")
    for seed, size in enumerate(["1", "1024"]):
        assert sounder(tangle(), RULES, *shaken("optimistic", 4, seed), "--queue-size", size).eve == alone.eve


def test_flows_that_end_together_come_in_one_order(sounder: Sounder) -> None:
    """So many time out at one tick, and end with the input, that each takes several batches."""
    def wave(second: int) -> bytes:
        frames = (ethernet(udp(INSIDE._replace(port=1000 + n // 250), End(f"198.51.100.{n % 250}", 9), b"secret"))
                  for n in range(20000))
        return b"".join(struct.pack("<4I", second, 0, len(frame), len(frame)) + frame for frame in frames)

    capture = pcap([]) + wave(1_700_000_000) + wave(1_700_000_100)
    (sounder.folder / "flows.yaml").write_text("outputs: [{eve-log: {enabled: yes, types: [alert, flow]}}]\n")
    arguments = ["-c", str(sounder.folder / "flows.yaml")]
    alone = sounder(capture, RULES, *arguments, "--threads", "1")
    assert alone.eve.count(b'"reason":"timeout"') == alone.eve.count(b'"reason":"shutdown"') == 20000
    for seed, threads in enumerate([2, 3, 8, 5, 32]):
        assert sounder(capture, RULES, *arguments, *shaken("optimistic", threads, seed)).eve == alone.eve


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("threads", [1, 3, 32])
def test_reloads_lose_nothing(sounder: Sounder, scheduler: str, threads: int) -> None:
    chance = random.Random(f"{scheduler} {threads}")
    with started(sounder, RULES, *shaken(scheduler, threads, chance.getrandbits(16))) as process:
        for piece in in_pieces(chance, tangle(), 6):
            process.feed(piece)
            process.reload()
        run = process.finish()
    assert run.eve == sounder(tangle(), RULES).eve


def test_a_signature_is_found_once_across_a_reload(sounder: Sounder) -> None:
    rules = rule('content:"open sesame"; fast_pattern; content:"please"; distance:0;', 1) + rule('content:"...";', 2)
    talk = connection().ask(b"open sesame" + b"." * 100)
    before = pcap(map(ethernet, talk.packets))
    after = pcap(map(ethernet, talk.ask(b"please").packets))[len(before) :]
    with started(sounder, rules, "--threads", "1") as process:
        process.feed(before)
        process.wait_for_workers()
        renumbered = rule("", 3, "pass udp any any -> any any") + rules
        (process.logs.parent / "test.rules").write_text(renumbered)
        process.reload()
        process.feed(after)
        assert process.finish().sids == {1: 1, 2: 1}


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("threads", [1, 3, 32])
def test_a_shutdown_inspects_all_that_was_read(sounder: Sounder, scheduler: str, threads: int) -> None:
    chance = random.Random(f"{scheduler} {threads}")
    with started(sounder, RULES, *shaken(scheduler, threads, chance.getrandbits(16))) as process:
        process.feed(in_pieces(chance, tangle(), 2)[0])
        process.wait_for_workers()
        process.child.send_signal(chance.choice([signal.SIGUSR2, signal.SIGTERM]))
        process.child.send_signal(signal.SIGTERM)
        process.child.wait(TIME_LIMIT)  # with its input still open
        run = process.finish()
    read = 24 + 16 * run.summary["packets"] + run.summary["bytes"]  # with the headers of the file and the records
    assert run.eve == sounder(tangle()[:read], RULES, "--threads", "1").eve
    assert run.counters["flow.ended"] == run.counters["flow.total"]


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_threads_at_the_memory_caps(sounder: Sounder, scheduler: str) -> None:
    caps = ["--set", "flow.memcap=1kb", "--set", "stream.reassembly.memcap=600kb", "--set", "defrag.memcap=4kb"]
    run = sounder(tangle(), RULES, *shaken(scheduler, 5, 1), *caps)
    assert run.summary["hit_memory_cap"]
    assert run.counters["flow.ended"] == run.counters["flow.total"]
    assert run.sids[5] == sounder(tangle(), RULES).sids[5]  # it needs no memory


def run_with(sounder: Sounder, capture: Path, *arguments: str, variables: dict[str, str] | None = None,
             largest_file: int = resource.RLIM_INFINITY) -> Run:
    command, logs = sounder.prepare(STARTER_RULES)
    done = subprocess.run([*command, "-r", str(capture), *arguments], capture_output=True, text=True, check=False,
                          timeout=TIME_LIMIT, env=sounder.environment | (variables or {}),
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file)))
    return Run(done.returncode, done.stdout, done.stderr, logs)


@pytest.fixture(scope="module")
def mix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("mix") / "mix.pcap"
    path.write_bytes(b"".join(generate.records("mix", size=2 << 20)))
    return path


def test_failed_allocations_end_in_an_error_or_a_counted_loss(sounder: Sounder, mix: Path, tmp_path: Path) -> None:
    if is_sanitized(sounder):
        pytest.skip("a sanitizer brings its own allocator")
    shim = tmp_path / "failing.so"
    subprocess.run([os.environ.get("CC", "cc"), "-shared", "-fPIC", "-o", shim, Path(__file__).with_name("failing.c")],
                   check=True)
    empty = tmp_path / "empty.pcap"
    empty.write_bytes(pcap([]))
    preload = {"LD_PRELOAD": str(shim)}
    run_with(sounder, empty)  # fills the cache of tables
    idle, whole = (run_with(sounder, capture, "--threads", "3", variables=preload) for capture in (empty, mix))
    set_up, total = (int(re.findall(r"allocations: (\d+)", run.stderr)[0]) for run in (idle, whole))
    chance, endings = random.Random(1), set()
    for first in chance.sample(range(1, set_up), 20) + chance.sample(range(set_up, total), 30):
        failing = preload | {"FAIL_ALLOCATION": str(first), "FAIL_EVERY": chance.choice(["0", "0", "50"])}
        run = run_with(sounder, mix, "--threads", "3", variables=failing)
        endings.add(run.status)
        assert run.status in (0, 1), f"{failing}: {run.stderr}"
        if run.status:
            assert "error" in run.stderr, failing
        elif not run.summary["hit_memory_cap"] and not run.summary["rules"]["skipped"]:
            assert run.eve == whole.eve, failing
    assert endings == {0, 1}


def test_a_full_disk_is_an_error(sounder: Sounder, mix: Path) -> None:
    command, logs = sounder.prepare(STARTER_RULES)
    (logs / "eve.json").symlink_to("/dev/full")
    run = sounder.execute([*command, "-r", str(mix), "--threads", "4"], logs, status=1)
    assert "eve.json" in run.stderr
    assert "No space left" in run.stderr
    assert run.counters["output.events_lost"] > 0
    assert len((logs / "fast.log").read_text().splitlines()) == run.summary["alerts"] > 0


def test_a_limit_on_file_size_is_an_error(sounder: Sounder, mix: Path) -> None:
    run = run_with(sounder, mix, "--threads", "4", largest_file=2000)
    assert run.status == 1
    assert "File too large" in run.stderr
