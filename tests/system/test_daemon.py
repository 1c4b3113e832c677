"""The sensor as a service: starting, signals, reloads and faults of the link and the disk."""

import os
import pwd
import resource
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from daemon_rig import (NO_LEAK_CHECK, PATIENCE, RULES, Rig, datagrams, is_sanitized,  # noqa: F401
                        process_status, rig_fixture, thread_statuses, wait_until, word_rule)
from harness import INSIDE, OUTSIDE, Run, connection, rule
from wire import CLIENT, End, udp

CAPTURES = ["afpacket", "pcap", "fanout"]
EVE = "outputs.0.eve-log"
STATS = ["--set", f"{EVE}.types.1=stats", "--set", "stats.interval=1"]


def test_detaches_once_capturing(rig: Rig) -> None:
    pid_file = rig.folder / "pid"
    command, logs = rig.command(RULES, "-D", "--pidfile", str(pid_file))
    rig.sounder.execute(command, logs)
    pid = int(pid_file.read_text())
    try:
        rig.send(datagrams("apple"))
        assert os.getsid(pid) == pid
        assert "a running sensor holds" in rig.refusal("--pidfile", str(pid_file))
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not pid_file.exists())
    assert Run(0, "", "", logs).sids == {1: 1}
    assert "1 alert from 1 packet" in (logs / "sounder.log").read_text()


def test_a_failed_start_is_the_status_of_detaching(rig: Rig) -> None:
    assert "no such interface" in rig.refusal("-D", "--pidfile", "pid", interface="absent0")
    assert not (rig.folder / "pid").exists()


@pytest.mark.parametrize("arguments, remedy", [
    (["--user", "no-such-user"], "adduser"),
    (["--group", "no-such-group"], "addgroup"),
    (["--set", "af-packet.0.ring-size=many"], "whole number"),
    (["--metrics", "somewhere"], "use a port"),
    (["--memory", "1kb"], "at least 16mb"),
    (["--pidfile", "absent/pid"], "name another --pidfile"),
    (["--unix-socket=absent/too/control"], "name another with --unix-socket"),
])
def test_a_bad_start_names_the_remedy(rig: Rig, arguments: list[str], remedy: str) -> None:
    assert remedy in rig.refusal(*arguments)


def test_missing_permission_names_the_remedy(rig: Rig) -> None:
    command, logs = rig.command(RULES)
    command[len(rig.wire.sensor.prefix):0] = ["setpriv", "--bounding-set=-net_raw"]
    assert "setcap" in rig.sounder.execute(command, logs, status=1).stderr


def test_user_leaves_no_privilege_in_any_thread(rig: Rig) -> None:
    nobody = pwd.getpwnam("nobody")
    command, logs = rig.command(RULES, "--user", "nobody")
    shutil.chown(logs.parent, "nobody")
    logs.rmdir()
    sensor = rig.launch(command, logs, NO_LEAK_CHECK)
    for thread in thread_statuses(sensor.process.pid):
        assert set(thread["Uid"].split()) == {str(nobody.pw_uid)}
        assert set(thread["Gid"].split() + thread["Groups"].split()) == {str(nobody.pw_gid)}
        assert {int(thread[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {0}
    assert sensor.socket_path.stat().st_uid == nobody.pw_uid
    assert sensor.ask("reload-rules") == "done"
    rig.wire.sensor.ip("link delete wire0")
    sensor.wait_for_message("capture resumes")
    rig.wire.plug()
    sensor.wait_for_message("capturing on", 2)
    rig.send(datagrams("apple"))
    assert sensor.stop().sids == {1: 1}


def test_user_has_its_own_groups_and_none_of_roots(rig: Rig) -> None:
    groups = rig.folder / "group"
    groups.write_text("render:x:4001:nobody\nvideo:x:4002:other,nobody\ndisk:x:4003:root\n")
    command, logs = rig.command(RULES, "--user", "nobody")
    command[len(rig.wire.sensor.prefix):0] = [
        "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/group && exec "$@"', str(groups),
        "setpriv", "--groups=4003"]
    shutil.chown(logs.parent, "nobody")
    logs.rmdir()
    for thread in thread_statuses(rig.launch(command, logs, NO_LEAK_CHECK).process.pid):
        assert set(map(int, thread["Groups"].split())) == {4001, 4002, pwd.getpwnam("nobody").pw_gid}


@pytest.mark.parametrize("setting", ["yes", "no"])
def test_every_thread_is_in_the_sandbox(rig: Rig, setting: str) -> None:
    sensor = rig.start("--set", f"security.seccomp={setting}")
    inherited = int(process_status("self")["Seccomp_filters"])
    added = {int(thread["Seccomp_filters"]) - inherited for thread in thread_statuses(sensor.process.pid)}
    assert added == {int(setting == "yes" and not is_sanitized(rig.sounder.binary))}


def test_systemd_hears_of_readiness_health_and_stopping(rig: Rig) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(rig.folder / "notify"))
        manager.settimeout(PATIENCE)
        sensor = rig.start(environment={"NOTIFY_SOCKET": str(rig.folder / "notify"), "WATCHDOG_USEC": "400000"})
        assert manager.recv(256).startswith(f"READY=1\nMAINPID={sensor.process.pid}\n".encode())
        assert [manager.recv(256), manager.recv(256)] == [b"WATCHDOG=1"] * 2
        sensor.stop()
        while manager.recv(256) != b"STOPPING=1":
            pass


@pytest.mark.parametrize("capture", CAPTURES)
def test_sigterm_drains(rig: Rig, capture: str) -> None:
    sensor = rig.start("--capture", capture, "--threads", "3")
    rig.send(datagrams("apple", 300))
    run = sensor.stop()
    assert run.sids == {1: 300}
    assert (run.summary["packets"], run.summary["alerts"], len(run.summary["workers"])) == (300, 300, 3)
    assert not sensor.socket_path.exists()


def test_fanout_shares_flows_among_workers_and_thresholds_between_them(rig: Rig) -> None:
    limited = rule('content:"apple"; threshold:type limit, track by_src, count 1, seconds 600;', 2,
                   "alert udp any any -> any any")
    sensor = rig.start("--capture", "fanout", "--threads", "2", rules=RULES + limited)
    sensor.ask("reload-rules")
    rig.send([udp(INSIDE, End(f"198.51.100.{host}", 7), b"apple") for host in range(100)])
    run = sensor.stop()
    assert run.sids == {1: 100, 2: 1}
    assert all(worker["packets"] for worker in run.summary["workers"])


def test_keys_choose_the_capture_and_count_its_workers(rig: Rig) -> None:
    sensor = rig.start("--set", "capture.method=fanout", "--set", "af-packet.0.threads=3")
    rig.send([udp(INSIDE, End(f"198.51.100.{host}", 7), b"apple") for host in range(100)])
    workers = sensor.stop().summary["workers"]
    assert len(workers) == 3 and all(worker["packets"] for worker in workers)


def test_two_interfaces_feed_one_flow(rig: Rig) -> None:
    rig.wire.plug("wire1")
    sensor = rig.start("-i", "wire1", rules=rule('flow:established,to_client; content:"pear";'))
    for packet in connection().ask(b"apple").answer(b"pear").close().packets:
        rig.send([packet], "wire0" if packet[12:16] == socket.inet_aton(INSIDE.address) else "wire1")
    run = sensor.stop()
    assert (run.sids, run.summary["flows"]) == ({1: 1}, 1)


def test_a_merged_frame_is_captured_whole(rig: Rig) -> None:
    sensor = rig.start()
    rig.send([udp(INSIDE, OUTSIDE, bytes(60000) + b"apple")])
    assert sensor.stop().sids == {1: 1}


def test_loopback_packets_count_once(rig: Rig) -> None:
    sensor = rig.start("udp", interface="lo")
    with rig.wire.sensor.open_socket(socket.AF_INET, socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 0))
        own.sendto(b"apple", own.getsockname())
    assert sensor.stop().summary["packets"] == 1


@pytest.mark.parametrize("capture", CAPTURES)
def test_a_link_that_goes_down_or_vanishes_is_picked_up(rig: Rig, capture: str) -> None:
    sensor = rig.start("--capture", capture, "--threads", "2", rules=word_rule("word1", 1) + word_rule("word2", 2))
    faults = [("link set wire0 down", lambda: rig.wire.sensor.ip("link set wire0 up")),
              ("link delete wire0", rig.wire.plug)]
    for number, (fault, mend) in enumerate(faults, 1):
        rig.wire.sensor.ip(fault)
        sensor.wait_for(lambda: sensor.counter("capture.errors") >= number)
        mend()
        sensor.wait_for(lambda: sensor.ask("overview")["interfaces"][0]["up"])
        sensor.wait_for(lambda: rig.send(datagrams(f"word{number}")) or sensor.run.sids[number])
    sensor.stop()


@pytest.mark.parametrize("capture", ["afpacket", "fanout"])
def test_a_silent_link_raises_one_warning(rig: Rig, capture: str) -> None:
    sensor = rig.start("--capture", capture, "--threads", "4", "--set", "capture.silence-warning=1")
    sensor.wait_for_message("no packet on wire0")
    rig.send(datagrams("apple"))  # under fan-out, one socket hears it for all
    sensor.wait_for_message("packets arrive on wire0 again")
    assert sensor.messages.split("packets arrive")[0].count("no packet on wire0") == 1


def test_reload_keeps_flows_and_flowbits(rig: Rig) -> None:
    marking = rule('content:"first"; flowbits:set,marked;', 1)
    testing = rule('flow:established; content:"second"; flowbits:isset,marked;', 2)
    sensor = rig.start(rules=marking)
    talk = connection().ask(b"first").answer(b"ok")
    rig.send(talk.take())
    sensor.wait_for_alerts(1)
    sensor.rules.write_text(rule('content:"never"; flowbits:set,other;', 3) + testing + marking)
    sensor.process.send_signal(signal.SIGUSR2)
    sensor.wait_for_message("rules reloaded")
    rig.send(talk.ask(b"second").close().take())
    assert sensor.stop().sids[2] == 1


def test_reload_loses_no_packet(rig: Rig) -> None:
    sensor = rig.start("--threads", "2")
    for _ in range(10):
        sensor.process.send_signal(signal.SIGUSR2)
        rig.send(datagrams("apple", 200))
    sensor.wait_for_message("rules reloaded")
    assert sensor.stop().sids == {1: 2000}


def test_reload_reads_the_variables_again(rig: Rig) -> None:
    settings = rig.folder / "settings.yaml"
    settings.write_text("vars: {address-groups: {HOME_NET: 192.0.2.0/24}}")
    sensor = rig.start("-c", str(settings), rules=rule('content:"apple";', 1, "alert udp $HOME_NET any -> any any"))
    settings.write_text("vars: {address-groups: {HOME_NET: 10.0.0.0/8}}")
    sensor.ask("reload-rules")
    rig.send(datagrams("apple"))
    assert sensor.stop().sids == {1: 1}


@pytest.mark.parametrize("rules, arguments, why", [
    (None, [], "No such file"),
    ("nonsense\n", [], "no rule was loaded"),
    (word_rule("pear", 2) + rule("nonsense;", 3), ["--init-errors-fatal"], "cannot be loaded"),
])
def test_a_failed_reload_keeps_the_old_rules(rig: Rig, rules: str | None, arguments: list[str], why: str) -> None:
    sensor = rig.start(*arguments)
    sensor.rules.unlink()
    if rules:
        sensor.rules.write_text(rules)
    reply = sensor.request("reload-rules")
    assert reply["return"] == "NOK" and why in reply["message"]
    assert f"the old rules stay: {reply['message']}" in sensor.messages
    rig.send(datagrams("apple pear"))
    assert sensor.stop().sids == {1: 1}


def test_a_stuck_reload_is_idle_and_holds_up_nothing(rig: Rig) -> None:
    sensor = rig.start()
    sensor.rules.unlink()
    os.mkfifo(sensor.rules)
    sensor.ask("ruleset-reload-nonblocking")
    sensor.wait_for(lambda: any(os.sched_getscheduler(int(thread["Pid"])) == os.SCHED_IDLE
                                for thread in thread_statuses(sensor.process.pid) if thread["Name"] == "reload"))
    rig.send(datagrams("apple"))
    assert sensor.stop().sids == {1: 1}


def test_fifty_reloads_do_not_grow_memory(rig: Rig) -> None:
    if is_sanitized(rig.sounder.binary):
        pytest.skip("a sanitizer holds on to freed memory")
    sensor = rig.start(rules="".join(rule(f'content:"word{sid}"; pcre:"/x{sid}+y/"; flowbits:set,bit{sid};', sid)
                                     for sid in range(1, 300)))

    def kilobytes_after(reloads: int) -> int:
        for _ in range(reloads):
            sensor.ask("reload-rules")
        return int(process_status(sensor.process.pid)["RssAnon"].split()[0])

    settled = kilobytes_after(5)
    assert kilobytes_after(50) < settled + 1024


def test_sighup_reopens_logs(rig: Rig) -> None:
    sensor = rig.start()
    eve = sensor.run.logs / "eve.json"
    moved = eve.rename(eve.with_name("moved"))
    sensor.process.send_signal(signal.SIGHUP)
    sensor.wait_for(eve.exists)
    rig.send(datagrams("apple"))
    assert sensor.stop().sids == {1: 1} and not moved.read_text()


def test_logs_rotate_and_old_ones_go(rig: Rig) -> None:
    sensor = rig.start("--set", f"{EVE}.rotate-size=2kb", "--set", f"{EVE}.rotate-keep=2")
    rig.send(datagrams("apple", 50))
    assert {path.name for path in sensor.stop().logs.glob("eve*")} == {"eve.json", "eve.json.1", "eve.json.2"}


def test_a_full_disk_loses_counted_events_and_logging_resumes(rig: Rig) -> None:
    sensor = rig.start("--set", f"{EVE}.queue-size=64kb", "--set", "outputs.1.fast.enabled=no",
                       rules=RULES + word_rule("pear", 2))
    resource.prlimit(sensor.process.pid, resource.RLIMIT_FSIZE, (10_000, resource.RLIM_INFINITY))
    sensor.wait_for(lambda: rig.send(datagrams("apple", 200)) or sensor.counter("output.events_lost"))
    resource.prlimit(sensor.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    sensor.wait_for(lambda: rig.send(datagrams("pear")) or sensor.run.sids[2])
    run = sensor.stop()
    assert len(run.alerts) + run.counters["output.events_lost"] == run.summary["alerts"]


def test_a_stalled_disk_does_not_stop_capture(rig: Rig) -> None:
    os.mkfifo(rig.folder / "stalled")
    reader = os.open(rig.folder / "stalled", os.O_RDONLY | os.O_NONBLOCK)
    rig.cleanup.callback(os.close, reader)
    sensor = rig.start("--set", f"{EVE}.filename={rig.folder}/stalled", "--set", f"{EVE}.queue-size=64kb")
    for sent in range(200, 1001, 200):
        rig.send(datagrams("apple", 200))
        sensor.wait_for(lambda: sensor.counter("detect.alert") == sent)
    assert sensor.counter("output.events_lost")


def test_an_output_reconnects(rig: Rig) -> None:
    sensor = rig.start("--set", f"{EVE}.filetype=unix_stream", "--set", f"{EVE}.filename={rig.folder}/late")
    rig.send(datagrams("apple"))
    with socket.socket(socket.AF_UNIX) as receiver:
        receiver.bind(str(rig.folder / "late"))
        receiver.listen()
        receiver.settimeout(PATIENCE)
        with receiver.accept()[0] as stream:
            assert b'"signature_id":1' in stream.recv(4096)
    sensor.stop()


@pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server")
def test_redis_is_found_by_name_from_inside_the_sandbox(rig: Rig) -> None:
    sensor = rig.start("--set", f"{EVE}.filetype=redis", "--set", f"{EVE}.redis.server=localhost")
    inside = rig.wire.sensor.prefix
    server = subprocess.Popen([*inside, "redis-server", "--save", ""], cwd=rig.folder, stdout=subprocess.DEVNULL)
    rig.cleanup.callback(server.wait)
    rig.cleanup.callback(server.kill)
    rig.send(datagrams("apple"))
    count = [*inside, "redis-cli", "llen", "suricata"]
    sensor.wait_for(lambda: subprocess.run(count, capture_output=True, check=False).stdout == b"1\n")
    sensor.stop()


def test_a_start_after_kill_9_carries_on(rig: Rig) -> None:
    command, logs = rig.command(RULES, "--pidfile", "pid")
    first = rig.launch(command, logs)
    rig.send(datagrams("apple"))
    first.wait_for_alerts(1)
    first.process.kill()
    first.process.wait()
    with (logs / "eve.json").open("a") as eve:
        eve.write('{"timestamp":"20')
    second = rig.launch(command, logs)
    rig.send(datagrams("apple"))
    assert second.ask("uptime") >= 0
    assert second.stop().sids == {1: 2}


def test_overload_is_shed_counted_and_reported(rig: Rig) -> None:
    sensor = rig.start("--set", "af-packet.0.ring-size=512", *STATS)
    sensor.process.send_signal(signal.SIGSTOP)
    sensor.wait_for(lambda: all(thread["State"][0] == "T" for thread in thread_statuses(sensor.process.pid)))
    rig.send([udp(INSIDE, OUTSIDE, bytes(1400))] * 2000)
    sensor.process.send_signal(signal.SIGCONT)
    sensor.wait_for_message("overloaded in the last")
    run = sensor.stop()
    assert run.summary["dropped"] and run.summary["packets"] + run.summary["dropped"] == 2000
    assert run.counters["shed.bytes"]
    stats = [event["stats"] for event in run.events if event["event_type"] == "stats"]
    assert sum(each["capture"]["kernel_drops_delta"] for each in stats) == run.summary["dropped"]


def test_loss_upstream_and_hints_are_logged(rig: Rig) -> None:
    sensor = rig.start("--set", "vars.address-groups.HOME_NET=192.0.2.0/24", *STATS)
    for port in range(1024, 1044):
        talk = connection(End(INSIDE.address, port)).scatter(CLIENT, [(0, b"seen"), (1000, b"seen again")])
        rig.send(talk.answer(b"ok").close().packets)
    sensor.wait_for_message("loss upstream in the last")
    sensor.wait_for_message("almost no traffic touches HOME_NET")


@pytest.mark.parametrize("flag", ["--af-packet", "--pcap"])
def test_suricata_spellings_name_the_interface(rig: Rig, flag: str) -> None:
    for arguments in ([f"{flag}=wire0"], [flag, "--set", f"{flag[2:]}.0.interface=wire0"]):
        sensor = rig.start(*arguments, "--runmode", "single", interface=None)
        rig.send(datagrams("apple"))
        assert len(sensor.stop().summary["workers"]) == sensor.run.sids[1] == 1


def test_the_stock_suricata_yaml_starts_it(rig: Rig) -> None:
    stock = Path("/etc/suricata/suricata.yaml")
    if not stock.exists():
        pytest.skip("needs Debian's suricata package")
    sensor = rig.start("-c", str(stock))
    rig.send(datagrams("apple"))
    run = sensor.stop()
    assert run.sids == {1: 1} and run.events[-1]["stats"]["capture"]["kernel_packets"] == 1


def test_an_interrupt_while_rules_load_ends_the_start(rig: Rig) -> None:
    os.mkfifo(rig.folder / "slow.rules")
    command, _ = rig.command(RULES, "-S", str(rig.folder / "slow.rules"))
    with subprocess.Popen(command, env=rig.sounder.environment) as process, open(rig.folder / "slow.rules", "w"):
        process.terminate()
        assert process.wait(PATIENCE) == -signal.SIGTERM
