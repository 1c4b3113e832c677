"""Rules change datasets in capture order, and the sets are saved within the data folder."""

import hashlib
import os

import pytest
from harness import INSIDE6, OUTSIDE6, SCHEDULERS, Sounder, rule
from socket_rig import DNS, queries
from wire import udp


def alerting(sounder: Sounder, packets: list[bytes], options: str, *arguments: str) -> list[int]:
    return [alert["pcap_cnt"] for alert in sounder(packets, rule(options, 1, DNS), *arguments).alerts]


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_the_first_use_of_each_value_alerts(sounder: Sounder, scheduler: str) -> None:
    packets = queries(*(f"host{number % 700}.example" for number in range(3000)))
    found = alerting(sounder, packets, "dns.query; dataset:set,seen,type string;", "--threads", "4",
                     "--scheduler", scheduler)
    assert found == list(range(1, 701))


def test_values_are_added_as_the_rule_sees_them(sounder: Sounder) -> None:
    packets = queries("a.example", "A.Example", "b.other", "b.example")
    options = 'dns.query; to_lowercase; content:"example"; dataset:set,s,type string;'
    assert alerting(sounder, packets, options) == [1, 4]
    assert alerting(sounder, packets, "dns.query; to_md5; dataset:set,s,type md5;") == [1, 2, 3, 4]
    assert alerting(sounder, packets, "dns.query; dataset:set,s,type md5;") == []


def test_a_set_can_start_from_a_file(sounder: Sounder) -> None:
    known = sounder.folder / "known"
    known.write_text("YS5leGFtcGxl\n")
    packets = queries("a.example", "b.example", "b.example")
    assert alerting(sounder, packets, f"dns.query; dataset:set,s,type string,load {known};") == [2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_bad_lines_are_named_and_counted_and_stop_nothing(sounder: Sounder, encoding: str) -> None:
    known = sounder.folder / "known"
    known.write_text("# names\n" + "not.encoded\n" * 25 + "YS5leGFtcGxl\n", encoding)
    run = sounder(queries("a.example", "b.example"),
                  rule(f"dns.query; dataset:isset,s,type string,load {known};", 1, DNS), "--init-errors-fatal")
    assert run.sids == {1: 1}
    assert run.summary["rules"]["list_lines_skipped"] == 25
    assert f"{known}:2: expected base64" in run.stderr and run.stderr.count("expected base64") == 10
    assert "15 more lines" in run.stderr and "not.encoded" not in run.stderr


def test_an_empty_list_gets_a_warning(sounder: Sounder) -> None:
    (sounder.folder / "none").touch()
    run = sounder(queries("a.example"),
                  rule(f"dns.query; datarep:s,<,9,type string,load {sounder.folder}/none;", 1, DNS))
    assert not run.sids and run.stderr.count("none is empty") == 1


def test_a_set_stops_growing_at_its_memcap(sounder: Sounder) -> None:
    run = sounder(queries(*(f"host{number}.example" for number in range(50))),
                  rule("dns.query; dataset:set,s,type string,memcap 1kb,hashsize 3;", 1, DNS))
    assert 0 < run.sids[1] < 50 and run.sids[1] + run.counters["detect.dataset_memcap"] == 50


def test_a_list_is_whole_with_any_hashsize(sounder: Sounder) -> None:
    known = sounder.folder / "known"
    known.write_text("YS5leGFtcGxl\nYi5leGFtcGxl\n")
    for hashsize in (1, 2, 1000):
        options = f"dns.query; dataset:isset,s,type string,load {known},hashsize {hashsize},memcap 1mb;"
        assert alerting(sounder, queries("a.example", "c.example", "b.example"), options) == [1, 3]


@pytest.mark.parametrize("scheduler", ["static", "optimistic"])
def test_tests_and_changes_of_one_set_keep_capture_order(sounder: Sounder, scheduler: str) -> None:
    uses = {"ask": "dataset:isset,s,type string;", "add": "dataset:isnotset,s; dataset:set,s;",
            "drop": "dataset:unset,s;"}
    rules = "".join(rule(f'dns.query; content:"{word}"; dns.query; pcrexform:"(n[0-9])"; {options}', sid, DNS)
                    for sid, (word, options) in enumerate(uses.items(), 1))
    steps = ["ask", "drop", "add", "add", "ask", "drop", "ask"]
    run = sounder(queries(*(f"{step}.n{number % 7}" for number in range(300) for step in steps)), rules,
                  "--threads", "4", "--scheduler", scheduler)
    assert [(alert["pcap_cnt"], alert["alert"]["signature_id"]) for alert in run.alerts] == [
        (7 * number + place, sid) for number in range(300) for place, sid in [(3, 2), (5, 1), (6, 3)]]


def test_a_rule_that_needs_a_set_at_once_keeps_others_from_changing_it(sounder: Sounder) -> None:
    rules = (rule("dns.query; dataset:isset,s,type string; flowbits:set,x;", 1, DNS) +
             rule("dns.query; dataset:set,s;", 2, DNS))
    assert "sid 1 needs it at once" in sounder(None, rules, "-T", status=1).stderr


def test_each_type_is_saved_in_suricatas_format_and_read_again(sounder: Sounder) -> None:
    data = sounder.folder / "data"
    uses = {"string": "dns.query;", "md5": "dns.query; to_md5;", "sha256": "dns.query; to_sha256;", "ipv4": "ip.src;",
            "ip": "ip.src;"}
    header = "alert udp any any -> any any"
    rules = "".join(rule(f"{buffer} dataset:set,{kind},type {kind},state sets/{kind};", sid, header)
                    for sid, (kind, buffer) in enumerate(uses.items(), 1))
    packets = [*queries("a.example"), udp(INSIDE6, OUTSIDE6, b"x")]
    assert sounder(packets, rules, "--data-dir", str(data)).sids == {1: 1, 2: 1, 3: 1, 4: 1, 5: 2}
    assert {path.name: path.read_text().split("\n") for path in (data / "sets").iterdir()} == {
        "string": ["YS5leGFtcGxl", ""], "md5": [hashlib.md5(b"a.example").hexdigest(), ""],
        "sha256": [hashlib.sha256(b"a.example").hexdigest(), ""], "ipv4": ["10.0.0.5", ""],
        "ip": ["10.0.0.5", "2001:0db8:0000:0000:0000:0000:0000:0005", ""]}
    assert not sounder(packets, rules, "--data-dir", str(data)).sids


def test_the_settings_can_define_a_stored_set(sounder: Sounder) -> None:
    (sounder.folder / "known").write_text("YS5leGFtcGxl\n")
    (sounder.folder / "s.yaml").write_text(
        f"default-data-dir: data\ndatasets: {{s: {{type: string, load: {sounder.folder}/known, save: all}}}}")
    packets = queries("a.example", "b.example")
    sounder(None, rule("dns.query; dataset:set,s;", 1, DNS), "-c", "s.yaml", "-T")
    assert not (sounder.folder / "data").exists()
    assert alerting(sounder, packets, "dns.query; dataset:set,s;", "-c", "s.yaml") == [2]
    assert (sounder.folder / "data" / "all").read_text() == "YS5leGFtcGxl\nYi5leGFtcGxl\n"
    assert "allow-write forbids" in sounder(None, rule("dns.query; dataset:set,t,type string,save t;", 1, DNS), "-T",
                                            "--set", "datasets.rules.allow-write=no", status=1).stderr


def test_no_link_leads_a_saved_set_out_of_the_data_folder(sounder: Sounder) -> None:
    data, outside = sounder.folder / "data", sounder.folder / "outside"
    data.mkdir()
    outside.mkdir()
    (outside / "file").write_text("kept")
    (data / "folder").symlink_to(outside)
    for name in ("file", ".draft"):
        (data / name).symlink_to(outside / "file")
    options = "dns.query; dataset:set,s,type string,save {};"
    assert "symbolic link" in sounder(queries("a.example"), rule(options.format("folder/file"), 1, DNS), "--data-dir",
                                      str(data), status=1).stderr
    assert alerting(sounder, queries("a.example"), options.format(data / "file"), "--data-dir", str(data)) == [1]
    assert not (data / "file").is_symlink() and (data / "file").read_text() == "YS5leGFtcGxl\n"
    assert os.listdir(outside) == ["file"] and (outside / "file").read_text() == "kept"


def test_a_state_outside_the_data_folder_is_only_loaded(sounder: Sounder) -> None:
    (sounder.folder / "known").write_text("YS5leGFtcGxl\n")
    run = sounder(queries("a.example"),
                  rule(f"dns.query; dataset:isset,s,type string,state {sounder.folder}/known;", 1, DNS))
    assert run.sids == {1: 1} and "is only loaded" in run.stderr


@pytest.mark.parametrize(("options", "words"), [
    ("dataset:set,s,type string; flowbits:set,x;", "cannot change flowbits"),
    ("dataset:set,s,type string,state ../known;", "only within the data folder"),
    ("dataset:set,s,type string,state {known};", "only within the data folder"),
    ("dataset:isset,s,type string,save a/../../known;", "only within the data folder"),
    ("dataset:set,s,type string,state a,load b;", "either `state`"),
    ("dataset:set,s,type string,save a; dataset:set,t,type string,save a;", "saved as a already"),
    ("dataset:set,s,type string; datarep:s,>,1;", "cannot use datarep"),
    ("dataset:isset,s,type string,load {known},memcap 10;", "its memcap is 10"),
    ("dataset:isset,s,type string,load {known},memcap lots;", "expected a size"),
])
def test_what_cannot_be_honoured_is_refused(sounder: Sounder, options: str, words: str) -> None:
    known = sounder.folder / "known"
    known.write_text("YS5leGFtcGxl\n")
    assert words in sounder(None, rule(f"dns.query; {options.format(known=known)}", 1, DNS), "-T", status=1).stderr
