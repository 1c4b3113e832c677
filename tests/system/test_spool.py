"""The spool and the settings of Kafka, as far as they need no broker."""

import json
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from daemon_rig import PATIENCE, RULES, Rig, datagrams, rig_fixture  # noqa: F401
from harness import Json, Run, Sounder
from test_logs import ask_redis, eve, redis, replay  # noqa: F401

SECRET = "hunter2-hunter2"


def to_socket(folder: Path, **spool: object) -> Json:
    return eve("alert", filetype="unix_stream", filename=str(folder / "socket"),
               spool={"dir": str(folder / "spool"), **spool})


@contextmanager
def receiver(folder: Path) -> Iterator[bytearray]:
    """What one connection brings."""
    received = bytearray()

    def take_all() -> None:
        with server.accept()[0] as connection, connection.makefile("rb") as stream:
            received.extend(stream.read())

    with socket.create_server(str(folder / "socket"), family=socket.AF_UNIX) as server, ThreadPoolExecutor() as pool:
        server.settimeout(PATIENCE)
        taking = pool.submit(take_all)
        yield received
        taking.result()


def apples(sounder: Sounder, count: int, output: Json, status: int = 0) -> Run:
    return replay(sounder, datagrams("apple", count), [eve("alert"), output], RULES, status=status)


def test_events_wait_for_the_next_run_and_damage_is_counted(sounder: Sounder) -> None:
    output = to_socket(sounder.folder)
    first = apples(sounder, 20, output)
    assert "20 events for" in first.stderr and first.counters["output.events_lost"] == 0
    (segment,) = (sounder.folder / "spool").glob("*.events")
    segment.write_bytes(segment.read_bytes().replace(b'"src_port":1030', b'"src_port":6666'))
    with receiver(sounder.folder) as received:
        second = apples(sounder, 3, output)
    assert received.splitlines() == [line for line in first.eve.splitlines() if b":1030," not in line] + (
        second.eve.splitlines())
    assert [second.counters[f"spool.{name}"] for name in ("found", "written", "sent", "damaged")] == [20, 3, 22, 1]
    assert second.counters["output.events_lost"] == 1 and not segment.exists()


def test_a_replay_waits_for_room_but_not_for_a_dead_receiver(sounder: Sounder) -> None:
    with receiver(sounder.folder) as received:
        run = apples(sounder, 1000, to_socket(sounder.folder, size="64kb"))
    assert received == run.eve and len(received) > 4 * 65536
    assert "is full, and cannot connect" in apples(sounder, 1000, to_socket(sounder.folder, size="64kb"), 1).stderr


def test_redis_gets_what_waited(sounder: Sounder, redis: int) -> None:  # noqa: F811
    spool, options = {"dir": str(sounder.folder / "spool")}, {"mode": "rpush", "key": "ids", "port": redis}
    absent = options | {"server": str(sounder.folder / "absent")}
    runs = [apples(sounder, 300, eve("alert", filetype="redis", redis=server, spool=spool))
            for server in (absent, options)]
    assert ask_redis(redis, "LRANGE", "ids", "0", "-1").stdout.encode() == runs[0].eve + runs[1].eve


def test_a_live_spool_keeps_what_fits_through_a_kill(rig: Rig) -> None:
    (rig.folder / "live.yaml").write_text(json.dumps({"outputs": [eve("alert"), to_socket(rig.folder, size="64kb")]}))
    sensor = rig.start("-c", "live.yaml")
    rig.send(datagrams("apple", 400))
    sensor.wait_for(lambda: sensor.counter("spool.written") + sensor.counter("output.events_lost") == 400)
    sensor.wait_for_alerts(1, 400)
    kept = sensor.counter("spool.written")
    assert sensor.counter("spool.full") == 400 - kept > 0
    assert 60000 < sum(path.stat().st_size for path in rig.folder.glob("spool/*.events")) <= 65536
    assert "is in use by another sensor" in rig.sounder([], RULES, "-c", "live.yaml", status=1).stderr
    sensor.process.kill()
    sensor.process.wait()
    successor = rig.start("-c", "live.yaml")
    with receiver(rig.folder) as received:
        successor.wait_for(lambda: successor.counter("spool.sent") == kept)
        successor.stop()
    assert received.splitlines() == sensor.run.eve.splitlines()[:kept]


def test_a_file_has_no_spool(sounder: Sounder) -> None:
    run = replay(sounder, datagrams("apple"), [eve("alert", spool={"enabled": True})], RULES)
    assert "ignoring the spool" in run.stderr and run.sids == {1: 1}


def test_secrets_are_not_shown(rig: Rig) -> None:
    names = ["sasl.password", "sasl.pasword", "ssl.key.password", "ssl.key.pem", "ssl.keystore.password",
             "sasl.oauthbearer.config", "sasl.oauthbearer.client.secret"]
    properties = dict.fromkeys(names, SECRET) | {"sasl.mechanism": "PLAIN"}
    output = eve("alert", redis={"password": SECRET}, kafka={"properties": properties})
    (rig.folder / "secret.yaml").write_text(json.dumps({"outputs": [output]}))

    def said(*arguments: str, status: int = 0) -> str:
        run = rig.sounder.execute([str(rig.sounder.binary), *arguments, "-c", "secret.yaml"], rig.folder, status)
        assert SECRET not in run.stdout + run.stderr
        return run.stdout + run.stderr

    dump = said("--dump-config")
    assert dump.count("= ********") == len(names) + 1 and "sasl.mechanism = PLAIN" in dump
    assert "sasl.password" in said("settings")
    assert "is a list" in said("--dump-config", "--set", f"outputs.redis.password={SECRET}", status=1)
    rig.start("-c", "secret.yaml")
    for key in ["redis.password", *(f"kafka.properties.{name}" for name in names)]:
        answer = rig.client("ctl", "conf-get", f"outputs.0.eve-log.{key}").stdout
        assert "********" in answer and SECRET not in answer


@pytest.mark.parametrize("kafka, complaint", [
    ({"brokers": None}, "name the brokers"),
    ({"brokers": f"me:{SECRET}@127.0.0.1:1"}, "give a user in the properties"),
    ({"topic": "../up"}, "a topic's name is"),
    ({"properties": f"sasl.password={SECRET}"}, "expected lines of"),
    ({"properties": {"pasword": SECRET}}, 'No such configuration property: "pasword"'),
    ({"properties": {"compression": {"type": "rar"}}}, 'Invalid value "rar"'),
    ({"properties": {"transactional.id": "a"}}, "each event's delivery"),
    ({"properties": {"bootstrap.servers": "127.0.0.1:1"}}, "named twice"),
    ({"properties": {"acks": 1}}, "`enable.idempotence` is true"),
])
def test_wrong_settings_of_kafka_are_found_by_a_check(sounder: Sounder, kafka: Json, complaint: str) -> None:
    output = eve("alert", filetype="kafka", kafka={"brokers": "127.0.0.1:1"} | kafka)
    (sounder.folder / "kafka.yaml").write_text(json.dumps({"outputs": [output]}))
    said = sounder(None, RULES, "-T", "-c", "kafka.yaml", status=1).stderr
    if "built without librdkafka" in said:
        pytest.skip("needs librdkafka")
    assert complaint in said and SECRET not in said


@pytest.mark.parametrize("address, complaint", [
    ("127.0.0.1:1", "a topic's name is"),
    (f"me:{SECRET}@127.0.0.1:1/a", "give a user in the properties"),
    (f"127.0.0.1:1/a?sasl.password={SECRET}&since=soon", "since takes a time"),
    (f"127.0.0.1:1/a?{SECRET}", "NAME=VALUE"),
    ("127.0.0.1:1/a?properties=absent", "cannot read absent"),
])
def test_a_wrong_address_of_a_topic(sounder: Sounder, address: str, complaint: str) -> None:
    said = sounder.execute([str(sounder.binary), "report", f"kafka://{address}"], sounder.folder, 1).stderr
    if "built without librdkafka" in said:
        pytest.skip("needs librdkafka")
    assert complaint in said and SECRET not in said
