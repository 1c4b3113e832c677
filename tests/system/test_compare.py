"""sounder compare, and the benchmark that uses it. Nothing here depends on how long a run takes."""

import json
import re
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
    assert [moment["most"] for moment in described["flows_at_once"]] == [1, 2, 2, 3, 2, 1, 2, 1]
    times = [moment["seconds"] for moment in described["flows_at_once"]]
    assert times == pytest.approx([step * times[1] for step in range(8)]) and times[1] > 0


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


def test_every_combination_of_the_lists_is_tried_and_recorded(sounder: Sounder) -> None:
    run = compare(sounder, "--json=out.json", "--threads", "2", "--schedulers", "optimistic", "--queue-size", "2,5",
                  "--reassign-threshold", "7,300", "--core-speed", "1,0.5", "--matcher-speedup", "1,4",
                  "--html", "out.html")
    result = json.loads((sounder.folder / "out.json").read_text())
    engines = [(threshold, queue) for queue in (2, 5) for threshold in (7, 300)]
    assert [(row["reassign_threshold"], row["queue_size"]) for row in result["measured"][1:]] == engines
    assert result["same_alerts"] and result["sweeps"]["core_speed"] == [1, 0.5]
    assert (result["assumed"]["core_speed"], result["assumed"]["matcher_speedup"]) == (1, 1)
    assert len(result["predicted"]) == 16 * 2
    for row in result["predicted"]:
        assert row["ring_batches"] == row["queue_size"] * (row["threads"] + 1)
        saved = result["stages"]["match"] * (1 - 1 / row["matcher_speedup"])
        assert row["threads"] > 1 or row["speedup"] == pytest.approx(row["core_speed"] / (1 - saved), rel=1e-3)
    assert re.search(r"Threshold +Queue +Core speed +Matcher +Threads", run.stdout)
    drawn = re.findall(r"Core speed ([\d.]+)×: ([\d.]+)×", (sounder.folder / "out.html").read_text())
    first = {row["core_speed"]: row["speedup"] for row in reversed(result["predicted"]) if row["threads"] == 2}
    assert [float(speed) for speed, _ in drawn] == [0.5, 1]
    assert {float(speed): float(speedup) for speed, speedup in drawn} == pytest.approx(first, abs=0.006)


def test_settings_give_the_values_that_no_list_does(sounder: Sounder) -> None:
    result = study(sounder, "--threads", "1", "--predict", "2", "--set", "threading.queue-size=3",
                   "--set", "threading.reassign-threshold=7", "--reassign-threshold", "9")
    assert (result["sweeps"]["queue_size"], result["sweeps"]["reassign_threshold"]) == ([3], [9])
    assert result["predicted"][-1]["ring_batches"] == 9


def test_a_swept_threshold_reaches_the_engine(sounder: Sounder) -> None:
    trace = sounder.folder / "one.pcap"
    trace.write_bytes(pcap([ethernet(udp(End("10.0.0.1", 1), End("10.0.0.2", 9), b"x" * 100))] * 4000))
    result = study(sounder, "--threads", "2", "--schedulers", "optimistic", "--reassign-threshold", "10,65535",
                   "-S", rules_file(sounder, 'content:"y";'), trace=trace)
    assert [row["reorder"]["parcels"] > 0 for row in result["measured"][1:]] == [True, False]


def rules_file(sounder: Sounder, options: str) -> str:
    (sounder.folder / "own.rules").write_text(f"alert udp any any -> any 9 ({options} sid:1;)\n")
    return "own.rules"


def test_expressions_have_a_stage_of_their_own(sounder: Sounder) -> None:
    trace = sounder.folder / "text.pcap"
    trace.write_bytes(pcap([ethernet(udp(End("10.0.0.1", 1), End("10.0.0.2", 9), b"some words " * 100))] * 50))
    without, with_one = (study(sounder, "--threads", "1", "-S", rules_file(sounder, options), trace=trace)["stages"]
                         for options in ('content:"words"; content:"!";', r'content:"words"; pcre:"/\w+\s\d/";'))
    assert without["regex"] == 0 < with_one["regex"]


def test_memory_has_a_part_of_the_stages_and_does_not_follow_the_cores(sounder: Sounder) -> None:
    result = study(sounder, "--threads", "1", "--predict", "4", "--schedulers", "flow", "--core-speed", "1000",
                   "--memory-latency", "0,1000", "--memory-bandwidth", "0.001", "--cache-size", "0,2mb")
    assert all(0 <= share <= result["stages"][stage] for stage, share in result["memory"]["stages"].items())
    assert result["memory"]["stages"]["track"] > 0 and result["sweeps"]["cache_size"] == [0, 2 << 20]
    rates = {(row["threads"], row["memory_latency"], row["cache_size"]): row["gigabits_per_second"]
             for row in result["predicted"]}
    assert rates[1, 1000, 0] < rates[1, 0, 0] < rates[1, 0, 2 << 20]
    assert rates[4, 0, 0] == pytest.approx(rates[1, 0, 0], rel=0.05)
    assert all(row["limited_by"] == "memory" and "error" not in row for row in result["predicted"])


def test_a_controller_needs_no_trace(sounder: Sounder) -> None:
    command = [str(sounder.binary), "compare", "--frame-instructions", "900", "--frame-bytes", "400", "--clock", "200",
               "--predict", "1,8", "--json=out.json"]
    assert re.search(r"1 +24\.6%\n +8 +100\.0%", sounder.execute(command, sounder.folder, 0).stdout)
    one, eight = json.loads((sounder.folder / "out.json").read_text())["predicted"]
    assert one["share_of_line_rate"] == pytest.approx(200e6 / 1000 / 812744, rel=1e-3)
    assert eight["share_of_line_rate"] == 1 < eight["capacity"] < 8 * one["capacity"]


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
        assert "Flows at once" in text and "regex" in text
        assert "Predicted, not measured" in text and "All 10 runs raised the same" in text
    assert json.loads((sounder.folder / "out.json").read_text())["trace"]["name"] == str(trace)


@pytest.mark.parametrize("arguments, status, message", [
    ("--schedulers flow,fair", 2, 'no scheduler is called "fair"'),
    ("--predict 0", 2, "from 1 to 128"),
    ("--core-speed nan", 2, "--core-speed: expected a number"),
    ("--core-speed 1,", 2, 'not ""'),
    ("--queue-size 1.5", 2, "--queue-size: expected a number from 1 to 1024"),
    ("--cache-size 1,big", 2, "--cache-size: expected a size"),
    ("--memory-bandwidth 0", 2, "--memory-bandwidth: expected a number"),
    ("--reassign-threshold " + "1," * 32 + "1", 2, "at most 32 values"),
    ("--core-speed {0} --queue-size {0} --memory-burst {0}".format("1," * 10 + "1"), 2, "combinations"),
    ("--clock 100", 2, "a controller needs"),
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


def test_the_papers_studies_make_one_page(sounder: Sounder) -> None:
    trace = sounder.folder / "<b>.pcap"
    trace.symlink_to(DEMO)
    command = [sys.executable, str(ROOT / "bench" / "papers.py"), "census", "caches", "controller", "--runs", "1",
               "--sounder", str(sounder.binary), "--megahertz", "3000", "-o", "papers.html",
               *(f"--{kind}={trace}" for kind in ("mix", "flood", "elephant"))]
    printed = sounder.execute(command, sounder.folder, 0).stdout
    page = Page(sounder.folder / "papers.html")
    assert "script" not in page.tags and not page.attributes & {"src", "href"}
    assert page.tags.count("section") == 3 and page.tags.count("svg") == 7 and "mix is <b>.pcap" in page.text
    assert len(re.findall(r"of the line rate\. \| [\d.]+%\. \| Comes out", printed)) == 4


def test_given_figures_are_drawn_to_scale(sounder: Sounder) -> None:
    figures = sounder.folder / "figures.md"
    figures.write_text("| Trace | A & B | C |\n|---|--:|--:|\n| <mix> | 0.5 | 2 |\n")
    bench(sounder, "--figures", figures.name, "--chart", "chart.svg")
    chart = ElementTree.parse(sounder.folder / "chart.svg").getroot()
    _, short, long = (float(bar.attrib["width"]) for bar in chart.findall("{*}rect"))
    assert long == 4 * short and {"A & B", "<mix>", "0.5 Gb/s"} <= set(chart.itertext())
    figures.write_text("trace,A\nmix,1,2\n")
    assert "expected a row" in bench(sounder, "--figures", figures.name, "--chart", "chart.svg", status=1).stderr
