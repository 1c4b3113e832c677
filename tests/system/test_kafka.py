"""Events through a real Kafka broker. KAFKA_OUTAGE sets the seconds for which one test kills it."""

import json
import os
import re
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from daemon_rig import RULES, Rig, Sensor, datagrams, private_wire, process_status
from harness import INSIDE, OUTSIDE, Json, Run, Sounder
from kafka_rig import PARTITIONS, PASSWORD, USER, Broker, Record
from test_report_command import alert, data_of
from wire import End, ethernet, pcap, udp

pytestmark = pytest.mark.skipif(not (shutil.which("java") and os.environ.get("KAFKA_JARS")),
                                reason="needs Java, and Kafka in KAFKA_JARS; .ci/run kafka installs them")

OUTAGE = float(os.environ.get("KAFKA_OUTAGE", "4"))
MOST_DUPLICATES = 8192
FLOWS = 50


@pytest.fixture(name="rig", scope="module")
def rig_fixture(cache: Path) -> Iterator[Rig]:
    """The broker and the sensors share the loopback of one namespace."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    with ExitStack() as cleanup:
        wire = cleanup.enter_context(private_wire())
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        binary = Path(os.environ.get("SOUNDER", "build/sounder")).resolve()
        yield Rig(Sounder(binary, folder, cache), wire, folder, cleanup)


@pytest.fixture(name="broker", scope="module")
def broker_fixture(rig: Rig, tmp_path_factory: pytest.TempPathFactory) -> Broker:
    broker = Broker(tmp_path_factory.mktemp("broker"), rig.wire.sensor.prefix)
    rig.cleanup.callback(broker.kill)
    broker.start()
    return broker


def settings(rig: Rig, kafka: Json, name: str = "one", **options: object) -> list[str]:
    """The same events go to eve.json and to the topic."""
    types = [{"alert": {"payload-printable": True}}, "flow"]
    outputs = [{"eve-log": {"types": types}},
               {"eve-log": {"types": types, "filetype": "kafka", "kafka": kafka, **options}}]
    (rig.folder / "settings.yaml").write_text(json.dumps({"sensor-name": name, "outputs": outputs}))
    return ["-c", "settings.yaml"]


def numbered(first: int, count: int) -> list[bytes]:
    return [udp(End(INSIDE.address, 1024 + number % FLOWS), OUTSIDE, b"apple %d" % number)
            for number in range(first, first + count)]


def replay(rig: Rig, packets: list[bytes], arguments: list[str], status: int = 0) -> Run:
    command, logs = rig.sounder.prepare(RULES)
    return rig.sounder.execute([*rig.wire.sensor.prefix, *command, "-r", "-", *arguments], logs, status,
                               pcap(map(ethernet, packets)))


def report(rig: Rig, address: str, status: int = 0) -> Run:
    command = [*rig.wire.sensor.prefix, str(rig.sounder.binary), "report", f"kafka://{address}", "-o", "-"]
    return rig.sounder.execute(command, rig.folder, status)


def secure(broker: Broker, password: str = PASSWORD) -> dict[str, str]:
    return {"security.protocol": "sasl_ssl", "ssl.ca.location": str(broker.certificate), "sasl.mechanism": "PLAIN",
            "sasl.username": USER, "sasl.password": password}


def in_sensors_order(records: list[Record]) -> list[str]:
    return [line for _, line in sorted({(record.place, record.line) for record in records})]


def by_flow(lines: list[str]) -> dict[int, list[str]]:
    """Leaves out a line that has come before."""
    flows = defaultdict(list)
    for line in dict.fromkeys(lines):
        flows[json.loads(line)["flow_id"]].append(line)
    return flows


def test_a_replay_arrives_whole_with_each_flow_in_order(rig: Rig, broker: Broker) -> None:
    kafka = {"brokers": [broker.address], "topic": "whole", "properties": {"compression.type": "zstd", "debug": "eos"}}
    run = replay(rig, numbered(0, 20000), settings(rig, kafka))
    written, records = run.eve.decode().splitlines(), broker.records("whole")
    assert len(records) == len(written) == 20000 + FLOWS
    assert in_sensors_order(records) == written
    assert by_flow([record.line for record in records]) == by_flow(written)
    assert all(record.key == str(record.event["flow_id"]) for record in records)
    assert len({record.partition for record in records}) == PARTITIONS
    assert len({(record.key, record.partition) for record in records}) == FLOWS
    assert {record.headers["sounder-sensor"] for record in records} == {"one"}
    assert "Idempotent producer state change WaitPID -> Assigned" in run.stderr
    assert not (run.logs / "spool").exists()


def test_a_report_shows_the_fleet_by_sensor(rig: Rig, broker: Broker) -> None:
    kafka = {"brokers": broker.address, "topic": "fleet"}
    north = replay(rig, numbered(0, 200), settings(rig, kafka, "north"))
    south = replay(rig, numbered(200, 100), settings(rig, kafka, "south"))
    again = broker.records("fleet")[0]
    headers = [f"-H{name}={value}" for name, value in again.headers.items()]
    assert broker.kcat("-P", "-t", "fleet", *headers, stdin=again.line).returncode == 0
    foreign = alert(host="suricata")
    assert broker.kcat("-P", "-t", "fleet", "-D;", stdin=json.dumps(foreign, indent=1) + ";not JSON").returncode == 0

    run = report(rig, f"{broker.address}/fleet?since=1h")
    data = data_of(run.stdout)
    assert [(sensor["name"], sensor["events"], sensor["alerts"]) for sensor in data["sensors"]] == [
        ("suricata", 1, 1), ("north", 200 + FLOWS, 200), ("south", 100 + FLOWS, 100)]
    assert [entry["event"] for entry in data["entries"]] == [foreign, *north.events, *south.events]
    assert "passed over 1 duplicates" in run.stderr and "missing" not in run.stderr and data["damaged"] == 1


def test_a_missing_topic_is_an_error_and_is_not_made(rig: Rig, broker: Broker) -> None:
    assert "Unknown topic" in report(rig, f"{broker.address}/absent", status=1).stderr
    assert "absent" not in broker.kcat("-L").stdout


def test_an_event_that_is_too_large_costs_only_itself(rig: Rig, broker: Broker) -> None:
    kafka = {"brokers": broker.address, "topic": "large", "properties": {"message.max.bytes": 2000}}
    run = replay(rig, [*numbered(0, 2), udp(INSIDE, OUTSIDE, b"apple" * 600), *numbered(2, 2)], settings(rig, kafka))
    assert in_sensors_order(broker.records("large")) == [
        line for line in run.eve.decode().splitlines() if "appleapple" not in line]
    assert run.counters["output.events_lost"] == 1 and "too large" in run.stderr
    assert "1 events are missing" in report(rig, f"{broker.address}/large").stderr


def test_tls_and_sasl_keep_their_secret(rig: Rig, broker: Broker) -> None:
    kafka = {"brokers": broker.secure_address, "topic": "secure", "properties": secure(broker) | {"debug": "all"}}
    run = replay(rig, datagrams("apple", 3), settings(rig, kafka))
    (rig.folder / "client.conf").write_text("".join(f"{name} = {value}\n" for name, value in secure(broker).items()))
    from_file = report(rig, f"{broker.secure_address}/secure?properties=client.conf")
    inline = report(rig, f"{broker.secure_address}/secure?properties=client.conf&sasl.password={PASSWORD}&debug=all")
    assert data_of(from_file.stdout)["alert_count"] == 3 and "SASL" in run.stderr
    assert PASSWORD not in run.stderr + inline.stderr + json.dumps(data_of(inline.stdout))

    wrong = kafka | {"properties": secure(broker, "wrong-horse"), "timeout": 1}
    refused = replay(rig, datagrams("apple"), settings(rig, wrong), status=1).stderr
    assert "Authentication failed" in refused and "wrong-horse" not in refused


def test_nothing_is_lost_when_broker_and_sensor_are_killed(rig: Rig, broker: Broker) -> None:
    """The sensor runs as nobody, and a system call that its filter lacks would end it."""
    shutil.copy(broker.certificate, rig.folder)
    properties = secure(broker) | {"ssl.ca.location": "certificate.pem", "compression.type": "lz4"}
    arguments = settings(rig, {"brokers": broker.secure_address, "topic": "outage", "properties": properties})
    command, logs = rig.command(RULES, *arguments, "--user", "nobody")
    shutil.chown(logs.parent, "nobody")
    logs.rmdir()
    sent = 0

    def load(sensor: Sensor, seconds: float) -> None:
        """Returns when the sensor has an event for each packet."""
        nonlocal sent
        start, end = sent, time.monotonic() + seconds
        before = sensor.counter("spool.written")
        while sent == start or time.monotonic() < end:
            rig.send(numbered(sent, 200))
            sent += 200
            sensor.wait_for(lambda: sensor.counter("spool.written") >= before + sent - start)

    sensor = rig.launch(command, logs)
    assert process_status(sensor.process.pid)["Seccomp"] == "2"
    load(sensor, 0)
    sensor.wait_for(lambda: sensor.counter("spool.sent"))
    load(sensor, 0.5)
    broker.kill()
    load(sensor, OUTAGE / 2)
    assert "is in use by another sensor" in replay(
        rig, [], [*arguments, "--set", f"outputs.1.eve-log.spool.dir={logs}/spool/kafka-outage"], status=1).stderr
    sensor.process.kill()
    sensor.process.wait()

    sensor = rig.launch(command, logs)
    assert sensor.counter("spool.found") > 0
    load(sensor, OUTAGE / 2)
    sensor.wait_for_message("will wait while there is room")
    broker.start()
    load(sensor, 0)
    sensor.wait_for_message("writing again")
    sensor.wait_for(lambda: sensor.counter("spool.sent") == sum(map(sensor.counter, ["spool.found", "spool.written"])))
    run = sensor.stop()

    records = broker.records("outage")
    lines = in_sensors_order(records)
    payloads = [event["payload_printable"] for event in map(json.loads, lines) if event["event_type"] == "alert"]
    assert payloads == [f"apple {number}" for number in range(sent)]
    assert by_flow([record.line for record in records]) == by_flow(lines)
    assert len(records) - len(lines) <= MOST_DUPLICATES
    assert run.counters["output.events_lost"] == 0 and not list(logs.glob("spool/*/*.events"))
    assert not re.search(f"{PASSWORD}|until the next start", sensor.messages)
    assert data_of(report(rig, f"{broker.address}/outage").stdout)["alert_count"] == sent
    print(f"{len(lines)} events, {len(records) - len(lines)} duplicates")


def test_merge_makes_one_run_of_the_shards_in_a_topic(rig: Rig, broker: Broker) -> None:
    packets = [udp(End(f"10.0.0.{number % FLOWS}", 1024), OUTSIDE, b"apple") for number in range(300)]
    limits = rig.folder / "threshold.config"
    limits.write_text("threshold gen_id 1, sig_id 1, type threshold, track by_dst, count 7, seconds 60\n")
    arguments = ["--set", f"threshold-file={limits}"]
    whole = replay(rig, packets, [*settings(rig, {"brokers": broker.address, "topic": "unsharded"}), *arguments])
    for number in (1, 2, 3):
        replay(rig, packets, [*settings(rig, {"brokers": broker.address, "topic": "shards"}, f"part{number}"),
                              *arguments, "--shard", f"{number}/3"])

    command = [*rig.wire.sensor.prefix, str(rig.sounder.binary), "merge", "--strict"]
    merged = rig.sounder.execute([*command, f"kafka://{broker.address}/shards"], rig.folder)
    assert re.sub(r'"host":"part\d"', '"host":"one"', merged.stdout) == whole.eve.decode()
    assert whole.sids == {1: 300 // 7}
    assert re.findall(r"sensor (\w+): events", merged.stderr) == ["part1", "part2", "part3"]
