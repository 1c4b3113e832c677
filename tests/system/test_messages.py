"""The `logging` section."""

import json
import os
import pwd
import re
import signal
import socket
from pathlib import Path

import pytest
from daemon_rig import RULES, Rig, datagrams, rig_fixture, wait_until  # noqa: F401  (a fixture)
from harness import Sounder

HOSTILE = RULES.encode() + b'alert tcp any any -> any any (bad\x1b[2J%n%M"\xff:1; sid:2;)\n'
STAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"


def section(sounder: Sounder, *outputs: dict, **defaults: str) -> list[str]:
    path = sounder.folder / "logging.yaml"
    keys = {"default-" + name.replace("_", "-"): value for name, value in defaults.items()}
    path.write_text(json.dumps({"logging": keys | {"outputs": outputs}}))
    return ["-c", str(path)]


def test_each_output_has_its_own_level_and_form(sounder: Sounder) -> None:
    run = sounder(datagrams("apple"), HOSTILE, *section(
        sounder, {"console": {}}, {"file": {"filename": "all.log", "level": "Info"}},
        {"file": {"filename": "a.json", "type": "json", "level": "notice"}},
        {"file": {"filename": "own.log", "format": "%z|%t|%p|%i|%m|%d|%D|%S|%f|%l|%n|%q|%M|%"}},
        {"file": {"filename": "off.log", "enabled": "no"}}, {"file": {"filename": "none.log", "level": "none"}},
        log_level="warning", log_format="<%d> -- "))
    assert re.fullmatch(r"<Warning> -- \S+test.rules:2:\d+: .*\\x1b\[2J%n%M.*\n", run.stderr)
    lines = (run.logs / "all.log").read_text().splitlines()
    assert all(re.match(rf"\[\d+ - \S+\] {STAMP} (Info|Notice|Warning): \w+: [ -~]+$", line) for line in lines)
    assert "Engine started" in "".join(lines) and "1 alert from 1 packet" in "".join(lines)
    events = [json.loads(line) for line in (run.logs / "a.json").read_text().splitlines()]
    assert {(event["event_type"], event["log_level"]) for event in events} == {("engine", "Warning"),
                                                                               ("engine", "Notice")}
    assert "\x1b[2J%n%M" in events[0]["engine"]["message"] and events[0]["engine"]["module"] == "setup"
    assert re.fullmatch(rf"{STAMP}\|\d+/\d+/\d{{4}} -- [\d:]{{8}}\|(\d+)\|\1\|\w+\|Warning\|W\|setup\|setup.c\|\d+\|"
                        r"read_rules\|%q\|.*test.rules.*\|%\n", (run.logs / "own.log").read_text())
    assert not (run.logs / "off.log").exists() and not (run.logs / "none.log").read_text()


def test_the_filter_and_the_variables(sounder: Sounder, monkeypatch: pytest.MonkeyPatch) -> None:
    flags = section(sounder, {"console": {"enabled": "no"}}, output_filter=r"^ +Flows\s")
    assert sounder(datagrams("apple"), HOSTILE, *flags).stderr == "  Flows      1\n"
    for name, value in {"SC_LOG_LEVEL": "info", "SC_LOG_FORMAT": "%D: ", "SC_LOG_OP_FILTER": "Engine"}.items():
        monkeypatch.setenv(name, value)
    assert re.fullmatch("i: Engine started.*\n", sounder(datagrams("apple"), HOSTILE, *flags).stderr)


def test_the_check_names_refused_rules_even_if_only_errors_are_wanted(sounder: Sounder) -> None:
    said = sounder(None, HOSTILE, "-T", "--set", "logging.default-log-level=error", status=1).stderr
    assert "test.rules:2:" in said and "1 rules loaded" not in said


def test_syslog_gets_severities_and_a_missing_daemon_is_a_warning(sounder: Sounder) -> None:
    flags = section(sounder, {"syslog": {"socket": "log", "facility": "local5", "format": "%d -- "}})
    assert "cannot write messages to log" in sounder(datagrams("apple"), RULES, *flags).stderr
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as daemon:
        daemon.bind(str(sounder.folder / "log"))
        daemon.setblocking(False)
        sounder(datagrams("apple"), HOSTILE, *flags)
        assert re.fullmatch(rb"<172>sounder\[\d+\]: Warning -- [ -~]+", daemon.recv(4096))
        assert re.fullmatch(rb"<173>sounder\[\d+\]: Notice -- 1 alert .*", daemon.recv(4096))


def test_messages_that_syslog_missed_are_counted_when_it_is_back(rig: Rig) -> None:
    sensor = rig.start(*section(rig.sounder, {"console": {}}, {"syslog": {"socket": str(rig.folder / "log")}}))
    sensor.ask("uptime")  # so all that the start says has been said
    missed = len(sensor.messages.splitlines())
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as daemon:
        daemon.bind(str(rig.folder / "log"))
        daemon.setblocking(False)
        sensor.ask("reload-rules")
        assert daemon.recv(4096).endswith(b"could not be written here: %d" % missed)
        assert daemon.recv(4096).endswith(b"Notice: reloading the rules")


def test_a_failed_start_says_why_in_the_file_and_on_the_console(sounder: Sounder) -> None:
    run = sounder(Path("absent.pcap"), RULES, *section(sounder, {"file": {}}), status=1)
    assert "absent.pcap" in run.stderr and re.search("Error: .*absent.pcap", (run.logs / "suricata.log").read_text())


@pytest.mark.parametrize("assignment", [
    "default-log-level=loud", "default-output-filter=(", "outputs.0.console.type=xml", "outputs.0.file.level=7",
    "outputs.0.syslog.facility=local9", "outputs.0.syslog.socket=" + "x" * 200])
def test_wrong_settings_are_refused_by_name(sounder: Sounder, assignment: str) -> None:
    said = sounder(None, RULES, "-T", "--set", "logging." + assignment, status=1).stderr
    assert "logging." + assignment.partition("=")[0] in said


def test_a_detached_sensor_of_another_user_reopens_its_file(rig: Rig) -> None:
    flags = section(rig.sounder, {"console": {"type": "json"}}, {"file": {"level": "info"}},
                    {"syslog": {"socket": str(rig.folder / "log")}})
    pid_file, nobody = rig.folder / "pid", pwd.getpwnam("nobody")
    command, logs = rig.command(RULES, *flags, "-D", "--user", "nobody", "--pidfile", str(pid_file),
                                "--set", "cache.enabled=no")
    for folder in (logs, logs.parent):
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    daemon = rig.cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    daemon.bind(str(rig.folder / "log"))
    (rig.folder / "log").chmod(0o666)
    rig.sounder.execute(command, logs)
    pid, file = int(pid_file.read_text()), logs / "suricata.log"
    try:
        assert "This is Sounder" in file.read_text() and file.stat().st_uid == nobody.pw_uid
        file.rename(logs / "rotated")
        os.kill(pid, signal.SIGHUP)
        wait_until(file.exists)
        os.kill(pid, signal.SIGUSR2)
        wait_until(lambda: "rules reloaded" in file.read_text())
    finally:
        os.kill(pid, signal.SIGTERM)
        wait_until(lambda: not pid_file.read_text())
    assert "reload" not in (logs / "rotated").read_text() and b"capturing on" in daemon.recv(4096)
    assert json.loads((logs / "sounder.log").read_text().splitlines()[0])["engine"]["message"] == "reloading the rules"
