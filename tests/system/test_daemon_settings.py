"""What needs no live link: Suricata's flags and tools, the memory budget, stats and hints."""

import shutil
import tarfile
from pathlib import Path

import pytest
from daemon_rig import RULES, datagrams, output_of, word_rule
from harness import DEMO, INSIDE, ROOT, STARTER_RULES, Sounder, connection, rule
from wire import End, ethernet, pcap


def dump(sounder: Sounder, *arguments: str) -> dict[str, str]:
    lines = output_of(sounder.binary, "--dump-config", *arguments).splitlines()
    return dict(line.split(" = ") for line in lines)


@pytest.mark.parametrize("arguments", [[], ["--capture", "fanout", "--threads", "4"]])
def test_memory_is_one_budget(sounder: Sounder, arguments: list[str]) -> None:
    settings = dump(sounder, "--memory", "1gb", "--set", "flow.memcap=8gb", *arguments)
    caps = ["flow.memcap", "stream.reassembly.memcap", "defrag.memcap", "event-memcap", "host.memcap",
            "app-layer.protocols.http.byterange.memcap", "outputs.0.eve-log.queue-size", "outputs.1.fast.queue-size"]
    total = sum(int(settings[key]) for key in caps)
    assert 0.99 * 2**30 < total <= 2**30


def test_the_least_budget_works(sounder: Sounder) -> None:
    assert sounder(DEMO, STARTER_RULES, "--set", "memory=16mb").eve == sounder(DEMO, STARTER_RULES).eve


def test_small_s_adds_to_the_rules_of_the_settings(sounder: Sounder, tmp_path: Path) -> None:
    (tmp_path / "listed").mkdir()
    (tmp_path / "listed" / "a.rules").write_text(RULES)
    (tmp_path / "b.rules").write_text(word_rule("pear", 2))
    (tmp_path / "s.yaml").write_text("default-rule-path: listed\nrule-files: [a.rules]\n")
    command = [str(sounder.binary), "-T", "-c", "s.yaml", "-s", "b.rules"]
    assert "2 rules loaded" in sounder.execute(command, tmp_path).stderr
    assert sounder(datagrams("apple pear"), RULES, "-s", "b.rules").sids == {1: 1, 2: 1}


def test_filter_from_a_file(sounder: Sounder, tmp_path: Path) -> None:
    (tmp_path / "filter").write_text("# only one\nudp and\n  port 1025  # this one\n")
    assert sounder(datagrams("apple", 3), RULES, "-F", "filter").sids == {1: 1}
    assert "cannot read the filter" in sounder(datagrams("apple"), RULES, "-F", "absent", status=1).stderr


def test_init_errors_fatal(sounder: Sounder) -> None:
    run = sounder(datagrams("apple"), RULES + rule("nonsense;", 2), "--init-errors-fatal", status=1)
    assert "cannot be loaded" in run.stderr and not run.alerts


def test_a_replay_writes_stats(sounder: Sounder) -> None:
    run = sounder(datagrams("apple", 3), RULES, "--set", "outputs.0.eve-log.types.1=stats", "-v")
    (stats,) = (event["stats"] for event in run.events if event["event_type"] == "stats")
    assert stats["decoder"]["pkts"] == stats["detect"]["alert"] == 3
    assert [event["event_type"] for event in run.events] == ["alert"] * 3 + ["stats"]
    assert "in the last" in run.stderr


def test_the_summary_counts_unmet_requirements(sounder: Sounder) -> None:
    run = sounder(datagrams("apple"), RULES + rule("requires:version >= 99;", 2))
    assert run.summary["rules"] == {"loaded": 1, "skipped": 0, "unmet": 1, "list_lines_skipped": 0}
    assert "1 left out" in run.stderr


def talks(address: str = INSIDE.address) -> list[bytes]:
    return [packet for port in range(1024, 1044)
            for packet in connection(End(address, port)).ask(bytes(400), 100).answer(bytes(400), 100).close().packets]


@pytest.mark.parametrize("capture, hint", [
    (talks(), None),
    (talks("203.0.113.5"), "HOME_NET"),
    ([packet for packet in talks() if packet[12] == 10], "one direction"),
    (pcap(map(ethernet, talks()), snaplen=96), "snap length"),
    ([packet for packet in talks() for _ in range(2)], "arrive twice"),
    ([packet[:36] + b"\x12\x34" + packet[38:] for packet in talks()], "checksums"),
], ids=["none", "home", "one-sided", "cut", "twice", "checksums"])
def test_hints(sounder: Sounder, capture: list[bytes] | bytes, hint: str | None) -> None:
    run = sounder(capture, RULES)
    assert [hint in given and given in run.stderr for given in run.summary["hints"]] == ([True] if hint else [])


@pytest.mark.skipif(not shutil.which("suricata-update"), reason="needs suricata-update")
def test_suricata_update_keeps_ja3_and_the_rules_of_every_protocol(sounder: Sounder, tmp_path: Path) -> None:
    ja3 = rule(f'ja3.hash; content:"{"a" * 32}";', 2, "alert tls any any -> any any")
    (tmp_path / "set.rules").write_text(RULES + ja3 + rule("", 3, "alert nfs any any -> any any"))
    with tarfile.open(tmp_path / "set.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "set.rules", "rules/set.rules")
    # With a source named, suricata-update has no reason to use the network.
    (tmp_path / "update.yaml").write_text(f"sources: ['file://{tmp_path}/set.tar.gz']\ncache-directory: {tmp_path}/c\n")
    run = sounder.execute(["suricata-update", "--suricata", str(sounder.binary), "--config", "update.yaml",
                           "--suricata-conf", str(ROOT / "packaging" / "sounder.yaml"),
                           "--data-dir", str(tmp_path / "data"), "--no-reload"], tmp_path)
    assert "Found Suricata version 7.0.10" in run.stdout and "Testing with suricata -T" in run.stdout
    assert "3 rules loaded" in sounder(None, tmp_path / "data" / "rules" / "suricata.rules", "-T").stderr
    assert ja3 in (tmp_path / "data" / "rules" / "suricata.rules").read_text().splitlines(keepends=True)
