"""pcap-log's numbered files, and `sounder extract`."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from harness import INSIDE, INSIDE6, OUTSIDE, OUTSIDE6, SCHEDULERS, Run, Sounder, connection, rule
from wire import End, ethernet, fragments, pcap, pcapng, udp
from wire.files import ETHERNET, RAW_IP, SECOND, START, frames_in
from wire.links import vxlan

MARKED = rule('content:"marked";', header="alert ip any any -> any any")


def record(sounder: Sounder, capture, *arguments: str, rules: str = MARKED, status: int = 0, **options) -> Run:
    settings = sounder.folder / "settings.yaml"
    options = {"filename": "log.pcap"} | {key.replace("_", "-"): value for key, value in options.items()}
    item = {key: value for key, value in options.items() if value is not None}
    settings.write_text(json.dumps({"outputs": [{"eve-log": {"types": ["alert", "flow"]}}, {"pcap-log": item}]}))
    return sounder(capture, rules, "-c", str(settings), *arguments, status=status)


def stored(run: Run) -> list[bytes]:
    return [frame for path in sorted(run.logs.glob("log.pcap.*")) for frame in frames_in(path.read_bytes())]


def extract(sounder: Sounder, run: Run, flow_id: int, status: int = 0) -> Path:
    path = run.logs.parent / "flow.pcap"
    sounder.execute([str(sounder.binary), "extract", "--flow-id", str(flow_id), "-l", str(run.logs), "-w", str(path)],
                    run.logs, status)
    return path


def extracted(sounder: Sounder, run: Run, flow_id: int) -> list[bytes]:
    return frames_in(extract(sounder, run, flow_id).read_bytes())


def framed(packets: list[bytes]) -> list[bytes]:
    return list(map(ethernet, packets))


def interleaved(*flows: list[bytes]) -> list[bytes]:
    turns = [index for index, flow in enumerate(flows) for _ in flow]
    random.Random(1).shuffle(turns)
    rest = [iter(flow) for flow in flows]
    return [next(rest[index]) for index in turns]


def download(port: int, size: int, ending: bytes = b"") -> list[bytes]:
    body = random.Random(port).randbytes(size)
    return connection(End(INSIDE.address, port)).ask(b"get").answer(body).ask(b"so " + ending).close().packets


def test_all_packets_are_stored_as_they_came(sounder: Sounder) -> None:
    frames = framed([*interleaved(download(1, 9000), download(2, 5000)), vxlan(udp(INSIDE, OUTSIDE, b"inner")),
                     *fragments(udp(INSIDE, OUTSIDE, bytes(100)), 40)]) + [bytes(12) + b"\x88\xccnot IP"]
    run = record(sounder, pcap(frames))
    assert (run.logs / f"log.pcap.{START // SECOND}").read_bytes() == pcap(frames)
    assert run.counters["pcap_log.written"] == len(frames)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_flow_with_an_alert_is_stored_from_its_first_packet(sounder: Sounder, scheduler: str) -> None:
    wanted = download(1, 400_000, b"marked")
    run = record(sounder, interleaved(download(2, 300_000), wanted), "--scheduler", scheduler, "--threads", "3",
                 conditional="alerts")
    assert stored(run) == framed(wanted) == extracted(sounder, run, run.alerts[0]["flow_id"])


def test_a_download_does_not_push_out_the_starts_of_flows(sounder: Sounder) -> None:
    small, large = download(1, 5000, b"marked"), download(2, 1_500_000, b"marked")
    run = record(sounder, small[:-5] + large + small[-5:], conditional="alerts", memcap="1mb")
    of_large, of_small = (extracted(sounder, run, alert["flow_id"]) for alert in run.alerts)
    assert of_small == framed(small)
    assert of_large[:150] + of_large[-300:] == framed(large[:150] + large[-300:])
    assert run.counters["pcap_log.history_lost"] == len(large) - len(of_large) > 0


def test_memory_gives_held_packets_a_share_of_the_streams(sounder: Sounder) -> None:
    dump = record(sounder, None, "--memory", "100000000", "--dump-config", conditional="alerts").stdout
    assert "pcap-log.memcap = 15000000\n" in dump and "stream.reassembly.memcap = 35000000\n" in dump


def test_a_tag_stores_the_flow_so_far_and_its_allowance(sounder: Sounder) -> None:
    packets = [udp(INSIDE, OUTSIDE, data) for data in (b"0", b"marked", b"2", b"tag", b"4", b"5", b"6")]
    rules = MARKED + rule('content:"tag"; tag:session,3,packets;', 2, "alert udp any any -> any any")
    other = udp(INSIDE6, OUTSIDE6, b"marked")
    assert stored(record(sounder, [other, *packets], rules=rules, conditional="tag")) == framed(packets[:6])


@pytest.mark.parametrize("conditional", ["all", "alerts"])
@pytest.mark.parametrize("ends", [(INSIDE, OUTSIDE), (INSIDE6, OUTSIDE6)])
def test_fragments_and_tunnels_are_extracted_with_their_flow(sounder: Sounder, conditional: str, ends) -> None:
    wanted = [*fragments(udp(*ends, bytes(100)), 40, 1), vxlan(udp(*ends, b"wrapped")),
              *fragments(udp(*ends, bytes(90) + b"marked"), 40, 2)[::-1], *fragments(udp(*ends, bytes(99)), 40, 1)]
    other = fragments(udp(End(ends[0].address, 7), ends[1], bytes(100)), 40, 3)
    rules = rule('content:"marked";', header="alert udp any any -> any 8000")
    run = record(sounder, interleaved(wanted, other), rules=rules, conditional=conditional)
    assert extracted(sounder, run, run.alerts[0]["flow_id"]) == framed(wanted)


@pytest.mark.parametrize("compression, suffix", [("none", ""), ("lz4", ".lz4"), ("zstd", ".zst")])
def test_files_keep_to_their_limit_and_a_flow_is_found_across_them(sounder: Sounder, compression, suffix) -> None:
    wanted = download(1, 200_000, b"marked")
    packets = interleaved(wanted, download(2, 200_000))
    run = record(sounder, packets, limit="100kb", compression=compression)
    files = sorted(run.logs.glob(f"log.pcap.*{suffix}"))
    assert len(files) == 5 and all(80 << 10 < path.stat().st_size <= 100 << 10 for path in files[:-1])
    unpack = ["cat"] if compression == "none" else [compression, "-dc"]
    assert [frame for path in files
            for frame in frames_in(subprocess.check_output([*unpack, path]))] == framed(packets)
    assert extracted(sounder, run, run.alerts[0]["flow_id"]) == framed(wanted)


def test_max_files_counts_earlier_runs_and_spares_other_files(sounder: Sounder) -> None:
    folder = sounder.folder / "p[1]"
    folder.mkdir()
    (folder / "log.pcap.1").write_text("not ours")
    for port in (1, 2):
        packets = download(port, 250_000)
        record(sounder, pcap(framed(packets), times=range(START * port, START * 3, 1000)), dir=str(folder),
               limit="100kb", max_files=4)
    names = [f"log.pcap.{START // SECOND + 2}", *(f"log.pcap.{2 * START // SECOND + n}" for n in range(3))]
    assert {path.name for path in folder.iterdir()} == {"log.pcap.1", *names, *(f".{name}.idx" for name in names)}


@pytest.mark.parametrize("options, name", [
    ({"mode": "multi", "filename": "%n/so-pcap.%t", "dir": "packets"}, "packets/1/so-pcap.1700000000"),
    ({"mode": "sguil", "ts_format": "usec"}, "2023-11-14/log.pcap.1700000000.000000"),
])
def test_names_follow_suricata(sounder: Sounder, options, name: str) -> None:
    packets = download(1, 10, b"marked")
    run = record(sounder, packets, **options)
    assert frames_in((run.logs / name).read_bytes()) == framed(packets)
    assert extracted(sounder, run, run.alerts[0]["flow_id"]) == framed(packets)


@pytest.mark.parametrize("options, names", [
    ({"filename": None, "conditional": "alerts"}, {"alerts.pcapng", "log.pcap.1700000000"}),
    ({"filename": "a.pcapng", "conditional": "alerts"}, {"a.pcapng"}),
    ({"filename": "a.cap", "conditional": "tag", "rotate_size": "1mb"}, {"a.cap"}),
    ({"filename": None, "conditional": "all"}, {"log.pcap.1700000000"}),
])
def test_the_annotated_file_stays_for_those_who_use_it(sounder: Sounder, options, names: set[str]) -> None:
    run = record(sounder, download(1, 10, b"marked"), **options)
    assert {path.name for path in run.logs.glob("[!.]*")} == {"eve.json", *names}


def test_each_link_type_has_its_own_file(sounder: Sounder) -> None:
    packets = [udp(INSIDE, OUTSIDE, b"marked"), udp(OUTSIDE, INSIDE, b"reply")]
    run = record(sounder, pcapng([(0, ethernet(packets[0])), (1, packets[1])], [ETHERNET, RAW_IP]))
    assert stored(run) == [ethernet(packets[0]), packets[1]]
    assert sounder(extract(sounder, run, run.alerts[0]["flow_id"]), MARKED).counters["decoder.udp"] == 2


def test_passed_and_deep_packets_can_be_left_out(sounder: Sounder) -> None:
    passed, deep = download(1, 100), download(2, 50_000)
    rules = rule('content:"get";', header="pass tcp any 1 -> any any")
    run = record(sounder, passed + deep, "--set", "stream.reassembly.depth=4000", rules=rules,
                 honor_pass_rules=True, use_stream_depth=True)
    assert stored(run) == framed(passed[:3] + deep[:7])
    assert run.counters["pcap_log.left_out"] == len(passed + deep) - 10


def test_extract_says_what_it_cannot_find_or_read(sounder: Sounder) -> None:
    packets = download(1, 60_000, b"marked")
    run = record(sounder, packets, limit="100kb")
    flow_id = run.alerts[0]["flow_id"]
    assert not extract(sounder, run, flow_id + 1, status=1).exists()
    file, index = run.logs / "log.pcap.1700000000", run.logs / ".log.pcap.1700000000.idx"
    whole = index.read_bytes()
    index.write_bytes(whole[:-1])  # as after a kill
    some = extracted(sounder, run, flow_id)
    assert some == framed(packets)[: len(some)] and len(packets) / 2 < len(some) < len(packets)
    index.write_bytes(whole)
    file.write_bytes(file.read_bytes()[:-1])
    assert frames_in(extract(sounder, run, flow_id, status=1).read_bytes()) == framed(packets[:-1])
    chance = random.Random(2)
    for _ in range(20):
        at = chance.randrange(100)
        index.write_bytes(whole[:at] + chance.randbytes(4) + whole[at + 4 :])
        done = subprocess.run([sounder.binary, "extract", "--flow-id", str(flow_id), "-l", run.logs, "-w", "-"],
                              capture_output=True, check=False)
        assert done.returncode in (0, 1)


def test_a_full_disk_leaves_whole_packets_and_fails_a_replay(sounder: Sounder) -> None:
    packets = download(1, 200_000)
    wrapper = sounder.folder / "limited"
    wrapper.write_text(f'#!/bin/bash\nulimit -f 50\nexec {sounder.binary} "$@"\n')
    wrapper.chmod(0o755)
    sounder.binary = wrapper
    run = record(sounder, packets, limit="100kb", status=1)
    assert "cannot write to" in run.stderr and f"{len(packets) - len(stored(run))} packets were lost" in run.stderr
    assert stored(run) == framed(packets)[: len(stored(run))] != []
