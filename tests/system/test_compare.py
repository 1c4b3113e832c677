"""sounder compare, and the benchmark that uses it. Nothing here depends on how long a run takes."""

import json
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import DEMO, ROOT, SCHEDULERS, STARTER_RULES, Json, Run, Sounder
from wire import End, ethernet, pcap, udp


def compare(sounder: Sounder, *arguments: str, trace: Path = DEMO, status: int = 0) -> Run:
    command = [str(sounder.binary), "compare", "-r", str(trace), "-S", str(STARTER_RULES), "--runs", "2"]
    return sounder.execute([*command, *arguments], sounder.folder, status)


def study(sounder: Sounder, *arguments: str, trace: Path = DEMO) -> Json:
    result: Json = json.loads(compare(sounder, "--json", *arguments, trace=trace).stdout)
    return result


def bench(sounder: Sounder, *arguments: str, status: int = 0) -> Run:
    return sounder.execute([sys.executable, str(ROOT / "bench" / "run.py"), *arguments], sounder.folder, status)


def test_every_scheduler_runs_at_every_count_with_the_sensors_alerts(sounder: Sounder) -> None:
    result = study(sounder, "--threads", "3,1,2,3", "--matchers")
    summary = sounder(DEMO, STARTER_RULES).summary
    assert [(row["threads"], row.get("scheduler")) for row in result["measured"]] == [
        (1, None), *((threads, scheduler) for threads in (2, 3) for scheduler in SCHEDULERS)]
    assert all(len(row["seconds"]) == 2 for row in result["measured"])
    assert result["same_alerts"] and result["alerts"] == summary["alerts"] > 0
    assert all(result["trace"][key] == summary[key] for key in ("packets", "bytes", "flows"))
    assert result["matcher"] in [row["matcher"] for row in result["matchers"]]
    assert sum(result["stages"].values()) == pytest.approx(1, abs=1e-3)
    assert all(result["stages"][stage] > 0 for stage in ("steer", "track", "match", "verify"))
    assert result["predicted"] == [] and not list(sounder.folder.glob("eve.json"))


@pytest.mark.parametrize("loops", ["1", "3"])
def test_the_trace_is_described(sounder: Sounder, loops: str) -> None:
    trace = sounder.folder / "flows.pcap"
    ports = [1, 2, 1, 3, 2, 1, 4, 1]
    trace.write_bytes(pcap(ethernet(udp(End("10.0.0.1", port), End("10.0.0.2", 9), b"x")) for port in ports))
    described = study(sounder, "--threads", "1", "--loop", loops, trace=trace)["trace"]
    assert (described["packets"], described["flows"], described["most_flows_at_once"]) == (8, 4, 3)
    assert described["mean_flows_at_once"] == pytest.approx((1 + 2 + 2 + 3 + 2 + 1 + 2 + 1) / 8)
    assert described["largest_flow_share_of_bytes"] == 0.5


def test_predictions_cover_the_measured_counts_too(sounder: Sounder) -> None:
    result = study(sounder, "--threads", "2", "--predict", "128", "--schedulers", "flow")
    one, two, many = result["predicted"]
    assert [row["threads"] for row in (one, two, many)] == [1, 2, 128]
    assert one["speedup"] == pytest.approx(1, abs=1e-3) and "measured_speedup" not in many
    assert two.get("measured_speedup") == (result["measured"][1]["speedup"]["median"] if result["cores"] > 1 else None)


def test_a_short_study_is_called_one(sounder: Sounder) -> None:
    result = study(sounder, "--threads", "2", "--predict", "64")
    assert not result["recommendation"]["beyond_spread"] or result["cores"] == 1
    assert any("too short to predict 2 threads" in warning for warning in result["warnings"])
    for row in result["predicted"]:
        assert row["speedup_spread"]["low"] <= row["speedup"] <= row["speedup_spread"]["high"]


def test_predictions_take_the_ring_that_the_settings_allow(sounder: Sounder) -> None:
    usual, small = (study(sounder, "--threads", "1", "--predict", "64", *more)["predicted"][-1]["ring_batches"]
                    for more in ((), ("--set", "memory=256mb")))
    assert small < usual / 4


def test_assumptions_scale_their_stages(sounder: Sounder) -> None:
    result = study(sounder, "--threads", "1", "--matcher-speedup", "4", "--core-speed", "0.5")
    assert result["predicted"][0]["speedup"] == pytest.approx(0.5 / (1 - 0.75 * result["stages"]["match"]), rel=1e-3)
    assert "measured_speedup" not in result["predicted"][0]


def test_a_dedicated_producer_is_set_against_one_thread_in_all(sounder: Sounder) -> None:
    result = study(sounder, "--threads", "1", "--producer", "dedicated", "--schedulers", "static", "--predict", "4")
    assert [(row["threads"], row.get("scheduler")) for row in result["measured"]] == [(1, None), (1, "static")]


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.attributes: set[str] = set()
        self.text = ""
        self.feed(path.read_text())

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data: str) -> None:
        self.text += data


def test_the_page_stands_alone_and_names_stay_text(sounder: Sounder) -> None:
    trace = sounder.folder / "<script>&amp;\x1b[31m.pcap"
    trace.symlink_to(DEMO)
    run = compare(sounder, "--threads", "2", "--predict", "8", "--html", "page.html", "--json=out.json", trace=trace)
    page = Page(sounder.folder / "page.html")
    assert "script" not in page.tags and not page.attributes & {"src", "href"}
    assert page.tags.count("polyline") == 2 * len(SCHEDULERS)
    for text in page.text, run.stdout:
        assert "<script>&amp;\\x1b[31m.pcap" in text and "\x1b" not in text
        assert "Predicted, not measured" in text and "All 10 runs raised the same" in text
    assert json.loads((sounder.folder / "out.json").read_text())["trace"]["name"] == str(trace)


@pytest.mark.parametrize("arguments, status, message", [
    ("--schedulers flow,fair", 2, 'no scheduler is called "fair"'),
    ("--predict 0", 2, "from 1 to 128"),
    ("--core-speed nan", 2, "--core-speed: expected a number"),
    ("--json --html -", 2, "same place"),
    ("--html missing/page.html", 1, "cannot write missing/page.html"),
    ("--set flow.memcap=lots", 1, "flow.memcap"),
])
def test_bad_requests_are_refused(sounder: Sounder, arguments: str, status: int, message: str) -> None:
    assert message in compare(sounder, *arguments.split(), status=status).stderr


def test_an_empty_trace_is_refused(sounder: Sounder) -> None:
    trace = sounder.folder / "empty.pcap"
    trace.write_bytes(pcap([]))
    assert "holds no packets" in compare(sounder, trace=trace, status=1).stderr


def test_the_benchmark_prints_tables_and_draws(sounder: Sounder) -> None:
    run = bench(sounder, str(DEMO), "--sounder", str(sounder.binary), "--peer", "", "--runs", "1",
                "--scheduler-runs", "1", "--chart", "chart.svg")
    row = next(line for line in run.stdout.splitlines() if line.startswith("| demo"))
    assert int(row.split("|")[-2]) == len(sounder(DEMO, STARTER_RULES).detections)
    assert "Sounder, 1 core" in ElementTree.parse(sounder.folder / "chart.svg").getroot().itertext()


def test_given_figures_are_drawn_to_scale(sounder: Sounder) -> None:
    figures = sounder.folder / "figures.md"
    figures.write_text("| Trace | A & B | C |\n|---|--:|--:|\n| <mix> | 0.5 | 2 |\n")
    bench(sounder, "--figures", figures.name, "--chart", "chart.svg")
    chart = ElementTree.parse(sounder.folder / "chart.svg").getroot()
    _, short, long = (float(bar.attrib["width"]) for bar in chart.findall("{*}rect"))
    assert long == 4 * short and {"A & B", "<mix>", "0.5 Gb/s"} <= set(chart.itertext())
    figures.write_text("trace,A\nmix,1,2\n")
    assert "expected a row" in bench(sounder, "--figures", figures.name, "--chart", "chart.svg", status=1).stderr
