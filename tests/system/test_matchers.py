"""Every matcher writes the same log, however a device's batches fare."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import generate
import pytest
from daemon_rig import Rig, datagrams, rig_fixture, word_rule  # noqa: F401
from harness import DEMO, INSIDE, SCHEDULERS, STARTER_RULES, Run, Sounder, connection, rule
from test_properties import LAMP_RULES, lamp_flow
from wire.messages import http_request, http_response

OPENCL = ("--matcher", "opencl")
FRUIT = "apple pear".center(1000)


def settings(*assignments: str) -> list[str]:
    return [word for assignment in assignments for word in ("--set", assignment)]


def matchers_of(sounder: Sounder) -> list[str]:
    listed = re.search(r"this build has ([a-z, -]+)", sounder(DEMO, STARTER_RULES, "--matcher", "?", status=2).stderr)
    assert listed
    return listed[1].split(", ")


@pytest.fixture
def device(sounder: Sounder) -> Sounder:
    if "opencl" not in matchers_of(sounder):
        pytest.skip("this build has no OpenCL")
    if not any(Path("/etc/OpenCL/vendors").glob("*.icd")):
        pytest.skip("no OpenCL driver is installed")
    return sounder


@pytest.fixture(scope="module")
def mix() -> bytes:
    return b"".join(generate.records("mix", size=2 << 20))


def device_share(run: Run) -> float:
    return run.counters["device.scanned_bytes"] / run.counters["detect.scanned_bytes"]


def test_the_matchers_on_the_processor_write_the_same(sounder: Sounder, mix: bytes) -> None:
    reference = sounder(mix, STARTER_RULES, "--matcher", "aho-corasick")
    assert reference.alerts
    for name in set(matchers_of(sounder)) - {"opencl"}:
        assert sounder(mix, STARTER_RULES, "--matcher", name).eve == reference.eve, name


def test_every_level_of_vector_instructions_writes_the_same(sounder: Sounder, mix: bytes) -> None:
    refusal = sounder(DEMO, STARTER_RULES, "--simd", "?", status=2).stderr
    listed = re.search(r"it has (auto, portable[a-z0-9, -]*)", refusal)
    assert listed
    levels = listed[1].split(", ")
    reference = sounder(mix, STARTER_RULES, "--matcher", "aho-corasick")
    for level in levels:
        assert sounder(mix, STARTER_RULES, *settings(f"detect.simd={level}")).eve == reference.eve, level
    foreign = "avx2" if "neon" in levels else "neon"
    assert "this processor has no" in sounder(DEMO, STARTER_RULES, *settings(f"detect.simd={foreign}"), status=1).stderr


NUL_LITERALS = [b"\0lead", b"mid\0dle", b"last\0", b"\0\0\0\0\0\0", b"\0"]
NUL_RULES = "".join(rule(f'content:"|{literal.hex(" ")}|";{" nocase;" * (sid % 2)}', sid)
                    for sid, literal in enumerate(NUL_LITERALS, 1))


def test_literals_may_hold_nul_anywhere(sounder: Sounder) -> None:
    packets = [packet for port, text in enumerate([*NUL_LITERALS, b"lead middle last"], 41000)
               for packet in connection(INSIDE._replace(port=port)).ask(b"<" + text + b">").close().packets]
    for name in set(matchers_of(sounder)) - {"opencl"}:
        assert sounder(packets, NUL_RULES, "--matcher", name).sids == {1: 1, 2: 1, 3: 1, 4: 1, 5: 5}, name


@pytest.mark.skipif("OTHER_HYPERSCAN" not in os.environ, reason="needs the folder of a second libhs")
def test_another_library_has_its_own_cached_tables(sounder: Sounder, monkeypatch: pytest.MonkeyPatch) -> None:
    cache = sounder.folder / "tables"
    arguments = ("--matcher", "hyperscan", *settings(f"cache.folder={cache}", "cache.enabled=yes"))
    first = sounder(DEMO, STARTER_RULES, *arguments)
    tables = len(list(cache.iterdir()))
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ["OTHER_HYPERSCAN"])
    assert sounder(DEMO, STARTER_RULES, *arguments).eve == first.eve
    assert len(list(cache.iterdir())) == 2 * tables > 0


def test_a_device_scans_most_bytes_and_writes_the_same(device: Sounder, mix: bytes) -> None:
    reference = device(mix, STARTER_RULES, "--threads", "1")
    assert "Device" not in reference.stderr
    for threads, scheduler in enumerate(SCHEDULERS, 1):
        run = device(mix, STARTER_RULES, *OPENCL, "--threads", str(threads), "--scheduler", scheduler)
        assert run.eve == reference.eve, scheduler
        assert device_share(run) > 0.5
        assert re.search(rf"Device .* \({device_share(run):.0%} of all\)", run.stderr)


@pytest.mark.parametrize("trouble, counter", [
    ("opencl.max-results=1", "device.fallback.results_full"),
    ("debug.opencl-fail-after=3", "device.fallback.failed"),
    ("opencl.flush-us=0", "device.timer_flushes"),
])
def test_flow_state_keeps_its_order_whatever_befalls_a_batch(device: Sounder, trouble: str, counter: str) -> None:
    packets, sids = lamp_flow(random.Random(1))
    run = device(packets, LAMP_RULES, *OPENCL, "--threads", "3", "--reassign-threshold", "1",
                 *settings(trouble, "stream.reassembly.depth=0", "opencl.batch-size=128kb",
                           "debug.worker-delay-us=300"))
    assert [alert["alert"]["signature_id"] for alert in run.alerts] == sids
    assert run.counters[counter] > 0


def test_filters_spare_verifying_and_lose_no_match(device: Sounder) -> None:
    rules = (rule(r'pcre:"/[A-C]{3}\d{3}[X-Z]{3}/";', 1)
             + rule(r'content:"e"; pcre:"/[QR]\d+[QR](?!\d)/";', 2)
             + rule(r'file.data; pcre:"/[K-M]{2}\d[K-M]{2}/i";', 3))
    padding, packets, expected = b"some text. " * 300, [], set()
    texts = {b"ABC123XYZ": 1, b"ABC12XYZ": 0, b"Q77R.": 2, b"Q77R7": 0, b"kL5Mk": 3, b"kL55Mk": 0}
    for number, (text, sid) in enumerate(texts.items()):
        response = http_response(padding + text + padding)
        for shift in (0, 3):  # the second time, a segment ends inside the text
            client = INSIDE._replace(port=41000 + 10 * number + shift)
            packets += connection(client).ask(http_request()).answer(
                response, (response.index(text) + shift) if shift else 1400).close().packets
            expected |= {(sid, client.port)} if sid else set()
    reference, run = device(packets, rules), device(packets, rules, *OPENCL)
    assert {(alert["alert"]["signature_id"], alert["dest_port"]) for alert in run.alerts} == expected
    assert run.eve == reference.eve
    assert run.counters["device.ruled_out"] > 0 and run.counters["device.expression_bytes"] > 0
    assert run.counters["detect.verified"] < reference.counters["detect.verified"]


def test_several_devices_share_the_work(device: Sounder, mix: bytes, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")
    run = device(mix, STARTER_RULES, *OPENCL, "--threads", "1",
                 *settings("opencl.devices=all", "opencl.batch-size=16kb", "debug.opencl-fail-after=2"))
    opened = run.stderr.count("matching on OpenCL device")
    if opened < 2:
        pytest.skip("there is only one device")
    assert run.counters["device.batches"] == 4
    assert run.eve == device(mix, STARTER_RULES).eve


def test_a_device_that_is_not_there_is_a_clear_error(device: Sounder, monkeypatch: pytest.MonkeyPatch) -> None:
    run = device(DEMO, STARTER_RULES, *OPENCL, *settings("opencl.devices=0,99"), status=1)
    assert re.search(r'opencl.devices .*there is no device "99"; choose from all, gpu, 0 \(', run.stderr)
    monkeypatch.setenv("OCL_ICD_VENDORS", str(device.folder))
    assert "there is no OpenCL device; install" in device(DEMO, STARTER_RULES, *OPENCL, status=1).stderr


def reload_on_a_device(rig: Rig, *flags: str) -> Run:
    assert "set security.seccomp: no" in rig.refusal(*flags)
    sensor = rig.start(*flags, "--threads", "2", *settings("security.seccomp=no"), rules=word_rule("apple", 1))
    rig.send(datagrams(FRUIT))
    sensor.wait_for_alerts(1)  # though the batch is far from full
    sensor.rules.write_text(word_rule("pear", 2))
    assert sensor.ask("reload-rules") == "done"
    rig.send(datagrams(FRUIT, 50))
    sensor.wait_for_alerts(2, 50)
    run = sensor.stop()
    assert run.sids == {1: 1, 2: 50}
    return run


def test_a_live_sensor_scans_reloaded_rules_on_the_device(device: Sounder, rig: Rig) -> None:
    assert reload_on_a_device(rig, *OPENCL).counters["device.scanned_bytes"] > len(FRUIT)


def test_compare_sets_the_matchers_side_by_side(device: Sounder) -> None:
    command = [str(device.binary), "compare", "-r", str(DEMO), "-S", str(STARTER_RULES), "--matchers", "--json",
               "--schedulers", "static", "--threads", "1", "--runs", "1", "--loop", "1"]
    done = subprocess.run(command, capture_output=True, env=device.environment, check=True)
    assert [row["matcher"] for row in json.loads(done.stdout)["matchers"]] == matchers_of(device)
