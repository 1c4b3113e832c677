"""The ways in, with real traffic: pairs of interfaces and Netfilter's queues, between a client and a server."""

import random
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from daemon_rig import PATIENCE, Sensor, process_status, wait_until
from harness import DEMO, INSIDE, OUTSIDE, STARTER_RULES, Sounder, rule
from inline_rig import OFFLOADS, SO_RCVBUFFORCE, InPath, path_fixture  # noqa: F401
from line import FAR, NEAR, SERVER, SERVER6, pair_settings, run_in
from wire import ACK, PSH, RST, SYN, End, ethernet, tcp, udp
from wire.links import vxlan

UDP_RULES = (rule('content:"poison";', 1, "drop udp any any -> any any")
             + rule('content:"refused"; startswith;', 2, "rejectboth ip any any -> any any")
             + rule('content:"apple";', 3, "alert udp any any -> any any"))
WEB_RULES = (rule('http.uri; content:"/poison";', 1, "drop http any any -> any any")
             + rule('file.data; content:"poisoned page";', 2, "drop http any any -> any any")
             + rule('http.uri; content:"/refused";', 3, "reject http any any -> any any")
             + rule('content:"refused";', 4, "reject udp any any -> any any"))
CURL_RECEIVE_ERROR = 56
CAP_NET_ADMIN = 12


def datagram(text: bytes, port: int = 1024) -> bytes:
    return udp(End(INSIDE.address, port), OUTSIDE, text)


def wait_for_count(sensor: Sensor, name: str, least: int) -> None:
    sensor.wait_for(lambda: sensor.counter(name) >= least)


def stand_still(sensor: Sensor) -> None:
    sensor.process.send_signal(signal.SIGSTOP)
    tasks = Path(f"/proc/{sensor.process.pid}/task")
    wait_until(lambda: all(process_status(f"{sensor.process.pid}/task/{task.name}")["State"][0] == "T"
                           for task in tasks.iterdir()))


def curl(path: InPath, url: str, *arguments: str) -> "subprocess.Popen[bytes]":
    command = [*path.line.client.prefix, "curl", "-q", "--silent", "--noproxy", "*", "--max-time", str(PATIENCE),
               *arguments, url]
    client = path.rig.cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    path.rig.cleanup.callback(client.kill)
    return client


def fetch(path: InPath, url: str, *arguments: str) -> tuple[int, bytes]:
    client = curl(path, url, *arguments)
    body = client.communicate()[0]
    return client.returncode, body


def fetch_until_blocked(path: InPath, sensor: Sensor, url: str, sid: int, *arguments: str) -> bytes:
    """What curl has got when the sender has tried again, and been stopped again."""
    client = curl(path, url, "--no-buffer", *arguments)
    sensor.wait_for_alerts(sid)
    wait_for_count(sensor, "ips.blocked", sensor.counter("ips.blocked") + 1)
    assert client.poll() is None
    client.kill()
    return client.communicate()[0]


@pytest.mark.parametrize("way", ["pair", "queue"])
def test_curl_and_a_web_server(path: InPath, way: str) -> None:
    line, site = path.line, path.rig.folder / "site"
    site.mkdir()
    clean = random.Random(1).randbytes(2 << 20)
    (site / "clean").write_bytes(clean)
    (site / "page").write_bytes(clean[:20000].hex().encode() + b"poisoned page" + clean[:5000].hex().encode())
    line.plug()
    line.address(routed=way == "queue")
    for chain in ("FORWARD", "OUTPUT"):  # a queue's own rejects take the second
        line.firewall(f"-A {chain} -j NFQUEUE --queue-balance 0:1")
    logs = path.rig.folder / f"run{path.rig.sounder.runs + 1}"
    as_nobody = ("--user", "nobody", "--set", "cache.enabled=no", "--summary", "/dev/null", "-l", str(logs / "own"))
    sensor = path.start_pair(WEB_RULES, *as_nobody) if way == "pair" else (
        path.start_queue(WEB_RULES, "-q", "1", *as_nobody))
    sensor.run.logs = logs / "own"
    assert int(process_status(sensor.process.pid)["CapEff"], 16) == (way == "queue") << CAP_NET_ADMIN

    with line.serving(site, site / "access.log"):
        for host in (SERVER, f"[{SERVER6}]"):
            assert fetch(path, f"http://{host}/clean") == (0, clean)
            assert fetch(path, f"http://{host}/refused") == (CURL_RECEIVE_ERROR, b"")
        assert fetch_until_blocked(path, sensor, f"http://{SERVER}/poison", 1) == b""
        assert b"poisoned page" not in fetch_until_blocked(path, sensor, f"http://{SERVER}/page", 2, "--compressed")
        served = (site / "access.log").read_text()
    assert "/clean" in served and "/poison" not in served and "/refused" not in served
    assert [alert["files"][0]["filename"] for alert in sensor.run.alerts if alert["alert"]["signature_id"] == 2] == [
        "/page"]

    for family, address in ((socket.AF_INET, SERVER), (socket.AF_INET6, SERVER6)):
        path.open_socket(line.server, family, socket.SOCK_DGRAM).bind((address, 53))
        asker = path.open_socket(line.client, family, socket.SOCK_DGRAM)
        asker.connect((address, 53))
        asker.send(b"refused")
        with pytest.raises(OSError, match="No route to host|Permission denied"):
            asker.recv(100)

    assert sensor.ask("iface-list")["ifaces"] == ([NEAR, FAR] if way == "pair" else ["NFQ#0", "NFQ#1"])
    name = sensor.ask("iface-list")["ifaces"][0]
    assert name in path.rig.client("top").stdout and "pkts" in path.rig.client("ctl", "iface-stat", name).stdout
    wait_for_count(sensor, "forward.rejects_sent", 4)
    assert sensor.counter("capture.merged_frames") and not sensor.counter("forward.send_failed")
    sensor.stop()


def test_a_pair_forwards_frames_unchanged_once_and_in_order(path: InPath) -> None:
    path.line.plug(mtu=9000)
    near, far = path.plugs()
    sensor = path.start_pair(UDP_RULES)
    frames = [ethernet(datagram(b"apple" * size, 2000 + size), tags)
              for size in (1, 290, 1790) for tags in ((), (0,), (0xA005,), (7, 8))]
    frames += [frames[0][:12] + b"\x88\xb5 not IP".ljust(48), ethernet(datagram(bytes(8972)), (5,))]
    for sender, receiver in ((near, far), (far, near)):
        sender.send(ethernet(datagram(b"poison", 1), (7, 8)), *frames)
        assert receiver.receive(len(frames)) == frames

    path.line.sensor.ip(f"link set {FAR} mtu 1500")
    near.send(frames[-1], frames[0])
    assert far.receive() == frames[:1]
    counters = sensor.stop().counters
    assert (counters["forward.sent"], counters["forward.too_large"]) == (2 * len(frames) + 1, 1)
    assert counters["capture.kernel_packets"] == 2 * len(frames) + 4
    assert f"too large for {FAR}" in sensor.messages


@pytest.mark.parametrize("tags", [(), (7, 8)])
def test_a_merged_frame_goes_whole_or_as_its_passed_segments(path: InPath, tags: tuple[int, ...]) -> None:
    path.line.plug()
    near, far = path.plugs()
    path.start_pair(rule('content:"poison"; dsize:1000;', 1, "drop tcp-pkt any any -> any any"),
                    "--set", "stream.midstream=yes")
    transport = 34 + 4 * len(tags)
    offloads = OFFLOADS.pack(1, 1, 0, 1000, transport, 16)  # an unfinished checksum, and TCP segments of 1,000 bytes
    clean = ethernet(tcp(INSIDE, OUTSIDE, ACK, bytes(30000), seq=1, ack=1), tags)
    near.send(clean, offloads=offloads)
    frame, left = far.receive_with_offloads()
    assert frame == clean and OFFLOADS.unpack(left)[3:] == (1000, transport - 4 * bool(tags), 16)

    near.send(ethernet(tcp(INSIDE, OUTSIDE, ACK, bytes(2000) + b"poison".ljust(1000), seq=30001, ack=1), tags),
              offloads=offloads)
    last = ethernet(datagram(b"last"))
    near.send(last)
    *segments, final = far.receive(3)
    assert final == last
    assert [segment[transport:] for segment in segments] == [
        tcp(INSIDE, OUTSIDE, ACK, bytes(1000), seq=seq, ack=1)[20:] for seq in (30001, 31001)]


def test_a_pair_rejects_on_both_sides(path: InPath) -> None:
    path.line.plug()
    near, far = path.plugs()
    sensor = path.start_pair(UDP_RULES)
    for sender, receiver, packet in ((near, far, tcp(INSIDE, OUTSIDE, SYN, seq=99)),
                                     (far, near, tcp(OUTSIDE, INSIDE, SYN | ACK, seq=499, ack=100))):
        sender.send(ethernet(packet, (7,)))
        receiver.receive()
    refused = ethernet(tcp(INSIDE, OUTSIDE, ACK | PSH, b"refused", seq=100, ack=500), (7,))
    near.send(refused)
    (back,), (onward,) = near.receive(), far.receive()
    assert (back[:18], onward[:18]) == (refused[6:12] + refused[:6] + refused[12:18], refused[:18])
    assert back[38:] == tcp(OUTSIDE, INSIDE, RST | ACK, seq=500, ack=107, window=0)[20:]
    assert onward[38:] == tcp(INSIDE, OUTSIDE, RST | ACK, seq=100, ack=500, window=0)[20:]

    last = ethernet(datagram(b"last", 9))
    near.send(ethernet(vxlan(datagram(b"refused"))), ethernet(udp(INSIDE, End("224.0.0.9", 9), b"refused")), last)
    assert far.receive() == [last]
    counters = sensor.stop().counters
    assert [counters[f"forward.rejects_{fate}"] for fate in ("sent", "barred", "unsent")] == [2, 2, 2]


def test_taps_pass_everything_and_a_filter_cuts_nothing(path: InPath) -> None:
    path.line.plug()
    path.line.plug("near1", "far1", "wire1")
    ends = [path.plugs(), path.plugs("wire1")]
    sensor = path.start(UDP_RULES, "--af-packet", *pair_settings("tap", ((NEAR, FAR), ("near1", "far1"))),
                        "--set", "af-packet.4.interface=default", "--set", "af-packet.4.ring-size=64", "not port 9")
    for number, (near, far) in enumerate(ends):
        frames = [ethernet(datagram(b"poison", port)) for port in (9, 100 + number, 9)]
        near.send(*frames)
        assert far.receive(3) == frames
    run = sensor.stop()
    assert [(alert["in_iface"], alert["alert"]["action"]) for alert in run.alerts] == [
        (NEAR, "allowed"), ("near1", "allowed")]
    assert run.counters["capture.filtered"] == 4


def test_a_pair_loses_nothing_at_a_reload_or_at_its_end(path: InPath) -> None:
    path.line.plug()
    near, far = path.plugs()
    sensor = path.start_pair(UDP_RULES)
    frames = [ethernet(datagram(b"%d" % number, 1024 + number % 7)) for number in range(300)]
    sensor.rules.write_text(rule('content:"apple";', 1, "drop udp any any -> any any"))
    sensor.process.send_signal(signal.SIGUSR2)

    def passes_all() -> bool:
        near.send(*frames)
        assert far.receive(len(frames)) == frames
        return "rules reloaded" in sensor.messages

    sensor.wait_for(passes_all)
    stand_still(sensor)
    near.send(ethernet(datagram(b"apple", 1)), *frames * 7)
    sensor.process.terminate()
    sensor.process.send_signal(signal.SIGCONT)
    assert sensor.process.wait(PATIENCE) == 0
    kept = 7 * len(frames) - sensor.run.counters["capture.kernel_drops"]
    assert 1000 < kept < 2048 and far.receive(kept) == (frames * 7)[:kept]


def test_a_pair_outlives_its_interfaces(path: InPath) -> None:
    path.line.plug()
    near, _ = path.plugs()
    sensor = path.start_pair(UDP_RULES, as_service=True)
    frame = ethernet(datagram(b"hello"))
    path.line.sensor.ip(f"link delete {FAR}")
    near.send(frame)
    wait_for_count(sensor, "forward.send_failed", 1)
    path.line.sensor.ip(f"link delete {NEAR}")
    path.line.plug()
    near, far = path.plugs()
    for port in (NEAR, FAR):
        sensor.wait_for_message(f"capturing on {port}", 2)
    near.send(frame)
    assert far.receive() == [frame]


def routed_datagrams(path: InPath) -> tuple[socket.socket, socket.socket]:
    """A sender and its receiver, with a queue for what passes between them."""
    path.line.plug()
    path.line.address(routed=True)
    sender, receiver = (path.open_socket(place, socket.AF_INET, socket.SOCK_DGRAM)
                        for place in (path.line.client, path.line.server))
    receiver.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 4 << 20)
    receiver.bind((SERVER, 9))
    sender.sendto(b"hello", (SERVER, 9))
    assert receiver.recv(100) == b"hello"
    return sender, receiver


def firewall(path: InPath, *rules: str) -> None:
    for text in rules:
        path.line.firewall(text, ("iptables",))


def test_repeat_and_marks(path: InPath) -> None:
    sender, receiver = routed_datagrams(path)
    firewall(path, "-A FORWARD -m mark ! --mark 0x10/0x10 -j NFQUEUE", "-A FORWARD -m mark --mark 0x12 -j DROP",
             "-A FORWARD -m mark --mark 0x10 -j ACCEPT", "-P FORWARD DROP", "-t mangle -A POSTROUTING -j NFQUEUE")
    sensor = path.start_queue(rule('content:"marked"; nfq_set_mark:2/2;', 4, "alert udp any any -> any any"),
                              "--set", "nfq.mode=repeat", "--set", "nfq.repeat-mark=16", "--set", "nfq.repeat-mask=16")
    for text in (b"one", b"marked", b"two"):
        sender.sendto(text, (SERVER, 9))
    assert [receiver.recv(100) for _ in range(2)] == [b"one", b"two"]
    assert sensor.stop().counters["nfq.already_marked"] == 2


def test_a_service_without_root_marks_a_bypassed_flow(path: InPath) -> None:
    sender, receiver = routed_datagrams(path)
    firewall(path, "-A FORWARD -j NFQUEUE", "-t mangle -A POSTROUTING -m mark --mark 8 -j DROP")
    sensor = path.start_queue(rule('content:"enough"; bypass;', 1, "alert udp any any -> any any"),
                              "--set", "nfq.bypass-mark=12", "--set", "nfq.bypass-mask=8", as_service=True)
    for text in (b"one", b"enough", b"marked"):
        sender.sendto(text, (SERVER, 9))
    path.open_socket(path.line.client, socket.AF_INET, socket.SOCK_DGRAM).sendto(b"other", (SERVER, 9))
    arrived = list(iter(lambda: receiver.recv(100), b"other"))
    assert arrived[0] == b"one" and b"marked" not in arrived
    sensor.stop()


def test_route_to_another_queue(path: InPath) -> None:
    sender, receiver = routed_datagrams(path)
    firewall(path, "-A FORWARD -j NFQUEUE")
    path.start_queue(UDP_RULES, "--set", "nfq.mode=route", "--set", "nfq.route-queue=5", "--set", "nfq.batchcount=1")
    second = path.start(UDP_RULES, "-q5", f"--unix-socket={path.rig.folder}/second")
    sender.sendto(b"apple", (SERVER, 9))
    assert receiver.recv(100) == b"apple"
    second.wait_for_alerts(3)
    assert "another program has it" in path.rig.refusal("-q", "5", interface=None)


@pytest.mark.parametrize("fail_open", [False, True])
def test_a_full_queue(path: InPath, fail_open: bool) -> None:
    sender, receiver = routed_datagrams(path)
    firewall(path, "-A FORWARD -j NFQUEUE")
    sensor = path.start_queue(UDP_RULES, "--set", "nfq.buffer-size=256kb", "--set", f"nfq.fail-open={fail_open}",
                              "--set", "exception-policy=ignore")
    stand_still(sensor)
    for _ in range(600):
        sender.sendto(b"early", (SERVER, 9))
    sensor.process.send_signal(signal.SIGCONT)
    wait_until(lambda: run_in(path.line.sensor, "cat /proc/net/netfilter/nfnetlink_queue").split()[2] == "0")
    sender.sendto(b"last", (SERVER, 9))
    arrived = len(list(iter(lambda: receiver.recv(100), b"last")))
    counters = sensor.stop().counters
    assert arrived + counters["capture.kernel_drops"] == 600
    assert (counters["nfq.failed_open"] > 0, arrived == 600) == (fail_open, fail_open)


def test_a_queue_on_loopback_passes_the_longest_segments(path: InPath) -> None:
    firewall(path, "-A INPUT -j NFQUEUE")
    sensor = path.start_queue(UDP_RULES)
    listener, client = (path.open_socket(path.line.sensor, socket.AF_INET, socket.SOCK_STREAM) for _ in range(2))
    listener.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 4 << 20)
    listener.bind(("127.0.0.1", 9))
    listener.listen()
    client.connect(("127.0.0.1", 9))
    data = random.Random(1).randbytes(65483)
    with listener.accept()[0] as server, server.makefile("rb") as stream:
        server.settimeout(PATIENCE)

        def is_trimmed() -> int:
            client.sendall(data)
            assert stream.read(len(data)) == data
            return sensor.counter("nfq.trimmed")

        sensor.wait_for(is_trimmed)


@pytest.mark.parametrize(("arguments", "status", "message"), [
    (["--af-packet", *pair_settings()[:6]], 1, f"{NEAR} copies to {FAR}, but not the other way"),
    (["--af-packet", *pair_settings()[:4]], 1, "its copy-iface must name another interface"),
    (["-i", NEAR, *pair_settings()], 1, f"{FAR}, which is not captured"),
    (["--af-packet", *pair_settings(), "--set", "af-packet.1.copy-mode=tap"], 1, "give all interfaces the same"),
    (["--af-packet", *pair_settings(), "--capture", "fanout"], 1, "fanout cannot forward"),
    (["-T", "-i", NEAR, "-i", FAR, *pair_settings(), "--capture", "pcap"], 1, "pcap cannot forward"),
    (["-T", "-q", "0", "--set", "nfq.mode=route"], 1, "route needs a route-queue"),
    (["-T", "-q0", "--set", "nfq.mode=repeat", "--set", "nfq.repeat-mask=2"], 1, "must set a bit of repeat-mask"),
    (["-q", "65536"], 2, "expected a queue from 0 to 65535"),
    (["-q", "0:40"], 2, "at most 32 queues"),
    (["-q", "0", "-i", NEAR], 2, "goes with no other input"),
])
def test_what_cannot_forward_is_refused(sounder: Sounder, arguments: list[str], status: int, message: str) -> None:
    assert message in sounder(None, UDP_RULES, *arguments, status=status).stderr


def test_q_without_a_number_still_means_quiet(sounder: Sounder) -> None:
    run = sounder(DEMO, STARTER_RULES, "-q", "udp")
    assert run.alerts and not run.stderr
