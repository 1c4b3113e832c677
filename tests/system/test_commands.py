"""The control socket's commands on settings, rules, caps, datasets and host bits, through suricatasc."""

import base64
import time
from datetime import datetime

import pytest
from daemon_rig import datagrams
from harness import connection, rule
from socket_rig import DNS, Bench, bench_fixture, capture_of  # noqa: F401
from wire import ethernet, pcap

A, B, C = (base64.b64encode(f"{name}.example".encode()).decode() for name in "abc")


def test_what_a_sensor_says_of_itself(bench: Bench) -> None:
    bad = rule("nonsense;", 2, DNS)
    sensor = bench.start(rule('dns.query; content:"a";', 1, DNS) + bad, "--threads", "1", "--set", "flow.memcap=64mb")
    client = bench.client(sensor)
    assert (client("running-mode"), client("capture-mode")) == ("single", "UNIX_SOCKET")
    assert client("conf-get flow.memcap") == "64mb" and client("conf-get defrag.timeout") == "60"
    assert "10.0.0.0/8" in client("conf-get vars.address-groups.HOME_NET")
    assert client.refusal("conf-get flow.nonsense") == client.refusal("conf-get flow") == "Unable to get value"
    (failed,) = client("ruleset-failed-rules")
    assert "nonsense" in failed.pop("error")
    assert failed == {"tenant_id": 0, "rule": bad.strip(), "filename": str(sensor.rules), "line": 2}
    before = time.time()
    client("reload-rules")
    loaded = datetime.strptime(client("ruleset-reload-time")[0]["last_reload"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert before <= loaded.timestamp() <= time.time()
    for line in ("register-tenant 1 a.yaml", "reload-tenant 1", "reload-tenants", "unregister-tenant 1",
                 "register-tenant-handler 1 vlan 7", "unregister-tenant-handler 1 vlan 7"):
        assert "no tenants" in client.refusal(line)
    assert "xdp" in client.refusal("iface-bypassed-stat")
    assert client.refusal("get-flow-stats-by-id 1") == "Not found"


@pytest.mark.parametrize("threads", ["1", "4"])
def test_an_open_flow_is_found_by_its_id(bench: Bench, threads: str) -> None:
    spool, web = bench.new_folder(), connection().ask(b"apple")
    (spool / "a").write_bytes(pcap(map(ethernet, web.take() + datagrams("pear", 2000))))
    sensor = bench.start(rule('content:"apple";'), "-r", str(spool), "--pcap-file-continuous", "--threads", threads,
                         "--set", "pcap-file.delay=0")
    client = bench.client(sensor)
    sensor.wait_for_alerts(1)
    (alert,) = sensor.run.alerts
    figures = client(f"get-flow-stats-by-id {alert['flow_id']}")
    assert figures.pop("age") == 0 and figures["pkts_toserver"] == 3
    assert figures["bytes_toserver"] == alert["flow"]["bytes_toserver"] and figures["bytes_toclient"] > 0
    assert client.refusal(f"get-flow-stats-by-id {alert['flow_id'] + 1}") == "Not found"


def test_caps_hold_for_later_captures(bench: Bench) -> None:
    sensor = bench.start(rule("dns.query; dataset:set,seen,type string;", 1, DNS), "--set", "flow.memcap=32mb")
    client = bench.client(sensor)
    caps = {cap["name"]: cap["value"] for cap in client("memcap-list")}
    assert (caps["flow"], caps["host"], caps["stream-reassembly"]) == ("32mb", "256mb", "1gb")
    assert "updated: 134217728" in client("memcap-set flow 128mb")
    client("memcap-set stream-reassembly 0")
    assert [client(f"memcap-show {name}")["value"] for name in ("flow", "stream-reassembly")] == ["128mb", "unlimited"]
    assert "memcap-list" in client.refusal("memcap-show nonsense")
    assert "toward host" in client.refusal("memcap-set ippair 1mb")
    assert "a size" in client.refusal("memcap-set flow lots")
    names = [f"host{number}.example" for number in range(50)]
    assert bench.inspect(sensor, client, *names).sids[1] == 50
    client("memcap-set host 1kb")
    alerts = bench.inspect(sensor, client, *names).sids[1]
    assert 0 < alerts < 50 and alerts + sensor.counter("host.memcap") == 50


def test_a_list_is_changed_until_the_next_reload(bench: Bench) -> None:
    (bench.folder / "bad").write_text(f"{A}\n")
    sensor = bench.start(rule(f"dns.query; dataset:isset,bad,type string,load {bench.folder}/bad;", 1, DNS),
                         "--set", "datasets.spare.type=ip")
    client = bench.client(sensor)

    def alerting() -> list[int]:
        return [alert["pcap_cnt"] for alert in bench.inspect(sensor, client, "a.example", "b.example").alerts]

    assert client(f"dataset-add bad string {B}") == "data added"
    assert client(f"dataset-add bad string {A}") == "data already in set"
    assert alerting() == [1, 2]
    assert client(f"dataset-remove bad string {A}") == "data removed"
    assert "not in the set" in client.refusal(f"dataset-remove bad string {A}")
    assert client.refusal(f"dataset-lookup bad string {A}") == "item not found in set"
    assert client(f"dataset-lookup bad string {B}") == "item found in set"
    assert alerting() == [2]
    assert client("dataset-clear bad string") == "dataset cleared" and alerting() == []
    client("reload-rules")
    assert alerting() == [1] and (bench.folder / "bad").read_text() == f"{A}\n"
    assert client.refusal(f"dataset-add bad md5 {A}") == client.refusal(f"dataset-add none string {A}")
    assert "base64" in client.refusal("dataset-add bad string a.example")
    client("dataset-add spare ip 2001:db8::1")
    assert client("dataset-lookup spare ip 2001:0db8:0::1") == "item found in set"


def test_stored_sets_survive_a_reload_and_a_kill(bench: Bench) -> None:
    rules = (rule("dns.query; dataset:set,seen,type string,state seen.lst;", 1, DNS) +
             rule("dns.query; dataset:isset,bad,type string,state lists/bad.lst;", 2, DNS) +
             rule("dns.query; dataset:set,last,type string,save last.lst;", 3, DNS))
    data = bench.folder / "data"
    sensor = bench.start(rules)
    client = bench.client(sensor)
    assert bench.inspect(sensor, client, "a.example").sids == {1: 1, 3: 1}
    client(f"dataset-add bad string {C}")
    client("reload-rules")
    assert bench.inspect(sensor, client, "a.example", "b.example", "c.example").sids == {1: 2, 2: 1, 3: 3}
    assert bench.inspect(sensor, client, "b.example").sids == {3: 1}
    (data / "last.lst").unlink()
    assert client("dataset-dump") == "datasets dump done" and (data / "last.lst").read_text() == f"{B}\n"
    client(f"dataset-remove seen string {B}")
    sensor.wait_for(lambda: (data / "seen.lst").read_text() == f"{A}\n{C}\n")
    sensor.process.kill()
    sensor.process.wait()

    sensor = bench.start(rules)
    client = bench.client(sensor)
    assert bench.inspect(sensor, client, "a.example", "b.example", "c.example").sids == {1: 1, 2: 1, 3: 3}
    (data / "lists").rename(data / "moved")
    (data / "lists").symlink_to("moved")
    assert "symbolic link" in client.refusal("dataset-dump") and sensor.counter("detect.dataset_saves_failed") == 1


def test_what_rules_add_is_saved_while_the_sensor_runs(bench: Bench) -> None:
    spool = bench.new_folder()
    (spool / "a").write_bytes(capture_of("a.example"))
    sensor = bench.start(rule("dns.query; dataset:set,seen,type string,state seen.lst;", 1, DNS), "-r", str(spool),
                         "--pcap-file-continuous", "--set", "pcap-file.delay=0")
    state = bench.folder / "data" / "seen.lst"
    sensor.wait_for(state.exists)
    assert state.read_text() == f"{A}\n"


def test_host_bits_set_between_captures(bench: Bench) -> None:
    sensor = bench.start(rule("dns.query; bsize:>0; hostbits:isset,suspect,src;", 1, DNS))
    client = bench.client(sensor)
    assert client("add-hostbit 10.0.0.5 suspect 3600") == "hostbit added"
    (bit,) = client("list-hostbit 10.0.0.5")["hostbits"]
    assert bit["name"] == "suspect" and 3500 < bit["expire"] <= 3600
    assert client("list-hostbit 10.0.0.6") == {"count": 0, "hostbits": []}
    assert bench.inspect(sensor, client, "a.example").sids == {1: 1}
    assert client("remove-hostbit 10.0.0.5 suspect") == "hostbit removed"
    client("add-hostbit 10.0.0.5 suspect 0")
    assert not bench.inspect(sensor, client, "a.example").sids
    assert "no rule names it" in client.refusal("add-hostbit 10.0.0.5 other 5")
    assert "invalid address" in client.refusal("list-hostbit nowhere")
    assert "expire must be" in client.refusal("add-hostbit 10.0.0.5 suspect -1")
