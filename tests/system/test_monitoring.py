"""The gauges of health, and the alerting rules and the dashboard that read them."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
import yaml
from daemon_rig import Rig, datagrams, output_of, rig_fixture  # noqa: F401  (a fixture)
from harness import INSIDE, OUTSIDE, ROOT, connection
from test_daemon_control import METRICS_PORT, fetch
from wire import fragments, udp

ALERTS = ROOT / "packaging/monitoring/alerts.yml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((ROOT / "packaging/monitoring/dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
PROMTOOL = os.environ.get("PROMTOOL") or shutil.which("promtool")
needs_promtool = pytest.mark.skipif(not PROMTOOL, reason="needs promtool; .ci/run unpacks it")


def scrape(rig: Rig) -> dict[str, float]:
    lines = fetch(rig, "/metrics").split("\n\n")[1].splitlines()
    return {name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")}


def metrics_in(query: str) -> set[str]:
    """Every word that is no function, operator, label or range."""
    bare = re.sub(r"\{.*?\}|\[.*?\]|, instance\)", " ", query)
    return set(re.findall(r"\b[a-z_]\w*\b(?!\()", bare)) - {"and"}


def test_every_query_names_metrics_and_labels_that_a_sensor_exports(rig: Rig) -> None:
    rig.start("--metrics", str(METRICS_PORT))
    labels = {sample.partition("{")[0]: set(re.findall(r"(\w+)=", sample)) for sample in scrape(rig)} | {"up": set()}
    queries = [(rule["expr"], rule["annotations"]["summary"]) for rule in RULES]
    queries += [(target["expr"], target["legendFormat"]) for target in TARGETS]
    queries += [(each["query"], "") for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]
    for query, words in queries:
        metrics = metrics_in(query)
        assert metrics and metrics <= labels.keys(), query
        for label in set(re.findall(r"\{\{ ?(?:\$labels\.)?(\w+)", words)) - {"instance"}:
            assert all(label in labels[metric] for metric in metrics), (query, label)


def test_gauges_follow_traffic_and_reloads(rig: Rig) -> None:
    started = int(time.time())
    sensor = rig.start("--metrics", str(METRICS_PORT), "--memory", "100000000")
    stream = connection().ask(b"some bytes")
    rig.send([*stream.packets, fragments(udp(INSIDE, OUTSIDE, bytes(64)), 32)[0], *datagrams("apple", 3)])
    sensor.wait_for_alerts(1, 3)
    gauges = scrape(rig)
    version = output_of(rig.sounder.binary, "-V").split()[-1]
    assert gauges[f'sounder_build_info{{version="{version}"}}'] == 1
    assert (gauges["sounder_flows_open"], gauges["sounder_rules_loaded"]) == (4, 1)
    assert gauges['sounder_memory_used_bytes{cap="flow"}'] == 4 * 160
    for cap in ("stream-reassembly", "defrag"):
        assert 0 < gauges[f'sounder_memory_used_bytes{{cap="{cap}"}}'] < gauges[
            f'sounder_memory_limit_bytes{{cap="{cap}"}}']
    assert gauges['sounder_memory_limit_bytes{cap="defrag"}'] == 5e6
    loaded = gauges["sounder_rules_last_reload_timestamp_seconds"]
    assert started <= loaded <= time.time() and gauges["sounder_rules_last_reload_successful"] == 1

    screen = rig.client("top").stdout
    assert f"Sounder {version} " in screen and time.strftime("loaded %F %T", time.gmtime(loaded)) in screen
    assert re.search(r"defrag +0% of 5(\.00)? MB", screen), screen

    rules = sensor.rules.read_text()
    sensor.rules.unlink()
    sensor.process.send_signal(signal.SIGUSR2)
    sensor.wait_for_message("the reload failed")
    gauges = scrape(rig)
    assert gauges["sounder_rules_last_reload_successful"] == 0
    assert gauges["sounder_rules_last_reload_timestamp_seconds"] == loaded
    sensor.rules.write_text(rules)
    sensor.wait_for(lambda: time.time() >= loaded + 1)
    sensor.ask("reload-rules")
    gauges = scrape(rig)
    assert gauges["sounder_rules_last_reload_successful"] == 1
    assert gauges["sounder_rules_last_reload_timestamp_seconds"] > loaded


LINK, CAP = '{interface="eth1"}', '{cap="flow"}'
HEALTHY = {
    'up{job="sounder"}': "1x20", "sounder_uptime_seconds": "0+60x20", "sounder_interface_up" + LINK: "1x20",
    "sounder_interface_packets_total" + LINK: "0+1000x20", "sounder_interface_drops_total" + LINK: "0+5x20",
    "sounder_decoder_bytes_total": "0+1000x20", "sounder_shed_bytes_total": "0+5x20",
    "sounder_tcp_stream_bytes_total": "0+1000x20", "sounder_tcp_gap_bytes_total": "0+40x20",
    "sounder_memory_used_bytes" + CAP: "79x20", "sounder_memory_limit_bytes" + CAP: "100x20",
    "sounder_memory_cap_hits_total": "7x20", "sounder_output_events_lost_total": "7x20",
    "sounder_rules_last_reload_successful": "1x20", "sounder_rules_failed": "5x20", "sounder_rules_loaded": "1000x20",
    "sounder_rules_last_reload_timestamp_seconds": "-500000x20",
}
# What has to differ from health, minute by minute, for each alert alone to fire in the twentieth.
TROUBLES = {
    "SounderDown": {'up{job="sounder"}': "1x15 0x4"},
    "SounderRestarting": {"sounder_uptime_seconds": "0+60x4 0+60x4 0+60x4 0+60x5"},
    "SounderInterfaceDown": {"sounder_interface_up" + LINK: "0x20", "sounder_interface_drops_total" + LINK: "0x20",
                             "sounder_interface_packets_total" + LINK: "9x20"},
    "SounderNoTraffic": {"sounder_interface_packets_total" + LINK: "9x20",
                         "sounder_interface_drops_total" + LINK: "0x20"},
    "SounderDroppingPackets": {"sounder_interface_drops_total" + LINK: "0+20x20"},
    "SounderSheddingLoad": {"sounder_shed_bytes_total": "0+20x20"},
    "SounderLossUpstream": {"sounder_tcp_gap_bytes_total": "0+60x20"},
    "SounderMemoryNearCap": {"sounder_memory_used_bytes" + CAP: "81x20"},
    "SounderAtMemoryCap": {"sounder_memory_cap_hits_total": "0x15 1x4"},
    "SounderEventsLost": {"sounder_output_events_lost_total": "0x15 1x4"},
    "SounderReloadFailed": {"sounder_rules_last_reload_successful": "1x15 0x4"},
    "SounderRulesRefused": {"sounder_rules_failed": "20x20"},
    "SounderRulesStale": {"sounder_rules_last_reload_timestamp_seconds": "-700000x20"},
}


@needs_promtool
def test_each_alert_fires_on_its_trouble_and_on_nothing_else(tmp_path: Path) -> None:
    assert TROUBLES.keys() == {rule["alert"] for rule in RULES}
    tests = [{
        "name": alert or "healthy",
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in (HEALTHY | change).items()],
        "promql_expr_test": [{
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "20m",
            "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
        }],
    } for alert, change in ({"": {}} | TROUBLES).items()]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    assert "SUCCESS" in output_of(PROMTOOL, "test", "rules", tmp_path / "test.yml")


@needs_promtool
def test_promtool_accepts_the_rules_and_the_queries_of_the_dashboard(tmp_path: Path) -> None:
    records = [{"record": f"query{number}", "expr": target["expr"].replace("$__rate_interval", "1m")}
               for number, target in enumerate(TARGETS)]
    (tmp_path / "queries.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": records}]}))
    said = output_of(PROMTOOL, "check", "rules", "--lint-fatal", ALERTS, tmp_path / "queries.yml")
    assert re.findall(r"SUCCESS: (\d+)", said) == [str(len(RULES)), str(len(TARGETS))]
