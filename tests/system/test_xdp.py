"""Capture with AF_XDP, on a veth pair between two namespaces that have no other link."""

import json
import os
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import DEMO, INSIDE, INSIDE6, OUTSIDE6, STARTER_RULES, TIME_LIMIT, Json, Rules, Run, Sounder, rule
from wire import ACK, CLIENT, SERVER, URG, Conversation, End, ethernet, fragments, ip, messages, pcap, tcp, udp
from wire.packets import parts

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("ip") or not shutil.which("tcpreplay"),
                                reason="needs root, iproute2 and tcpreplay")

PATIENCE = 20  # seconds
GENTLE = 400  # packets a second at which a lease is in place early, even on a busy machine
WEB = End("198.51.100.7", 443)
MARK_SID = 999
MARK_RULE = rule('content:"mark";', MARK_SID, "alert udp any any -> any 9")
NAME_RULE = rule('tls.sni; content:"second.example";', 1, "alert tls any any -> any any")
XDP_LACKS = ("no way to capture", "XDP needs root", "Function not implemented", "Address family not", "this MTU needs")
FLOW_RECORDS = ("--set", "outputs.0.eve-log.types.1=flow")


def run_ip(arguments: str) -> str:
    return subprocess.run(["ip", *arguments.split()], check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass
class Cable:
    sender: str
    sensor: str

    def plug(self, queues: int = 1, mtu: int = 1504) -> None:
        shape = f"numrxqueues {queues} numtxqueues {queues} mtu {mtu}"
        run_ip(f"-n {self.sender} link add wire0 {shape} type veth peer name wire0 {shape} netns {self.sensor}")
        for name in (self.sender, self.sensor):
            # Without an address, the kernel sends nothing of its own.
            run_ip(f"-n {name} link set wire0 addrgenmode none")
            run_ip(f"-n {name} link set wire0 up")

    def replug(self, queues: int = 1, mtu: int = 1504) -> None:
        run_ip(f"-n {self.sender} link delete wire0")
        self.plug(queues, mtu)

    @property
    def state(self) -> Json:
        state: Json = json.loads(run_ip(f"-n {self.sensor} -json -details link show wire0"))[0]
        return state


@pytest.fixture
def cable() -> Iterator[Cable]:
    cable, made = Cable(f"sounder-{os.getpid()}-xdp-sender", f"sounder-{os.getpid()}-xdp-sensor"), []
    try:
        for name in (cable.sender, cable.sensor):
            refusal = subprocess.run(["ip", "netns", "add", name], capture_output=True, text=True, check=False)
            if refusal.returncode:
                pytest.skip(f"cannot make a network namespace: {refusal.stderr}")
            made.append(name)
        cable.plug()
        yield cable
    finally:
        for name in made:
            run_ip(f"netns delete {name}")


@dataclass
class Sensor:
    cable: Cable
    process: "subprocess.Popen[bytes]"
    run: Run

    @property
    def said(self) -> str:
        return (self.run.logs.parent / "stderr").read_text()

    def reaches(self, condition: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + PATIENCE
        while not condition() and self.process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        return condition()

    def hear(self, words: str, times: int = 1) -> None:
        assert self.reaches(lambda: self.said.count(words) >= times), self.said

    def play(self, frames: Path | list[bytes], rate: int = 20000) -> None:
        if isinstance(frames, list):
            data, frames = pcap(frames), self.run.logs.parent / "sent.pcap"
            frames.write_bytes(data)
        subprocess.run(["ip", "netns", "exec", self.cable.sender, "tcpreplay", "-q", "-i", "wire0", f"--pps={rate}",
                        str(frames)], check=True, stdout=subprocess.DEVNULL, timeout=TIME_LIMIT)

    def send(self, packets: list[bytes], rate: int = 20000, vlans: tuple[int, ...] = ()) -> None:
        """Returns once the packets have been inspected."""
        marks = self.run.sids[MARK_SID]
        self.play([ethernet(packet, vlans) for packet in [*packets, udp(INSIDE, End(WEB.address, 9), b"mark")]], rate)
        assert self.reaches(lambda: self.run.sids[MARK_SID] > marks), self.said


@contextmanager
def started(sounder: Sounder, cable: Cable, rules: Rules, *arguments: str) -> Iterator[Sensor]:
    """Gives the sensor once it captures or has failed."""
    command, logs = sounder.prepare(rules + MARK_RULE if isinstance(rules, str) else rules)
    for folder in (logs, logs.parent):
        folder.chmod(0o777)  # for --user
    with (logs.parent / "stderr").open("wb") as file, subprocess.Popen(
        ["ip", "netns", "exec", cable.sensor, *command, "-i", "wire0", "--capture", "xdp", *arguments],
        stdout=subprocess.DEVNULL, stderr=file, env=sounder.environment,
    ) as process:
        try:
            sensor = Sensor(cable, process, Run(0, "", "", logs))
            sensor.reaches(lambda: "capturing on" in sensor.said)
            if any(lack in sensor.said for lack in XDP_LACKS):
                pytest.skip(sensor.said)
            yield sensor
        finally:
            process.kill()


@contextmanager
def watching(sounder: Sounder, cable: Cable, rules: Rules, *arguments: str) -> Iterator[Sensor]:
    with started(sounder, cable, rules, *arguments) as sensor:
        sensor.hear("capturing on")
        yield sensor
        sensor.process.terminate()
        assert sensor.process.wait(PATIENCE) == 0, sensor.said


def secret(length: int) -> bytes:
    return messages.tls_record(messages.TLS_DATA, bytes(length))


def handshake(client: End = INSIDE, server: End = WEB, name: str = "first.example", first: int = 1000) -> Conversation:
    talk = Conversation(client, server, (first, 2**32 - 100_000)).open().ask(messages.tls_client_hello(name))
    talk.answer(messages.tls_server_hello() + secret(1200))
    return talk.ask(messages.tls_record(messages.TLS_CHANGE_CIPHER, b"\1") + secret(400)).answer(secret(400))


def download(talk: Conversation, records: int = 10) -> list[bytes]:
    return talk.answer(secret(16000) * records).take()


def flow_totals(run: Run) -> list[tuple[object, ...]]:
    return sorted((event["src_ip"], event["tcp"]["tcp_flags"],
                   *(event["flow"][f"{unit}_{way}"] for unit in ("pkts", "bytes") for way in ("toserver", "toclient")))
                  for event in run.events if event["event_type"] == "flow" and event["proto"] == "TCP")


@pytest.mark.parametrize("mode", ["drv", "skb"])
def test_it_finds_what_replay_finds(sounder: Sounder, cable: Cable, mode: str) -> None:
    with watching(sounder, cable, STARTER_RULES, "--set", f"af-xdp.0.force-xdp-mode={mode}") as sensor:
        sensor.play(DEMO, 2000)
    replayed, live = sounder(DEMO, STARTER_RULES), sensor.run
    assert live.detections == replayed.detections
    assert live.summary["packets"] + live.counters["xdp.dropped_packets"] == replayed.summary["packets"]


def test_every_queue_is_read(sounder: Sounder, cable: Cable) -> None:
    cable.replug(queues=4)
    talks = [handshake(End(INSIDE.address, port), name="second.example") for port in range(40000, 40040)]
    with watching(sounder, cable, NAME_RULE) as sensor:
        sensor.play([ethernet(packet) for talk in talks for packet in talk.packets])
    assert (sensor.run.sids[1], sensor.run.summary["dropped"]) == (len(talks), 0)


def test_filter(sounder: Sounder, cable: Cable) -> None:
    with watching(sounder, cable, NAME_RULE, "udp") as sensor:
        sensor.send(packets := handshake(name="second.example").packets)
    assert sensor.run.sids == {MARK_SID: 1}
    assert sensor.run.counters["capture.filtered"] == len(packets)


def test_jumbo_frames_are_whole(sounder: Sounder, cable: Cable) -> None:
    cable.replug(mtu=9000)
    payload = b"".join(b"%04d" % number for number in range(2200))
    rules = rule('dsize:8800; content:"21982199"; offset:8792;', 1, "alert udp any any -> any any")
    with watching(sounder, cable, rules) as sensor:
        sensor.send([udp(INSIDE, WEB, payload)] * 3)
    assert sensor.run.sids[1] == 3


def test_a_full_ring_is_noticed_and_used_again(sounder: Sounder, cable: Cable) -> None:
    with watching(sounder, cable, rule("ttl:64;", 1, "alert udp any any -> any 443"),
                  "--set", "af-xdp.0.ring-size=64") as sensor:
        sensor.process.send_signal(signal.SIGSTOP)
        os.waitpid(sensor.process.pid, os.WUNTRACED)
        sensor.play([ethernet(udp(INSIDE, WEB, b"burst"))] * 100, 2000)
        sensor.process.send_signal(signal.SIGCONT)
        assert sensor.reaches(lambda: sensor.run.sids[1] == 64)
        sensor.play([ethernet(udp(INSIDE, WEB, b"trickle"))] * 40, 100)
    inspected, dropped = sensor.run.summary["packets"], sensor.run.summary["dropped"]
    assert inspected > 64 and dropped >= 36 and inspected + dropped == 140
    assert any("shed" in name and count for name, count in sensor.run.counters.items())


def test_it_leaves_the_interface_as_it_was(sounder: Sounder, cable: Cable) -> None:
    with started(sounder, cable, "") as crashing:
        assert "xdp" in cable.state and cable.state["promiscuity"] == 1
        crashing.process.kill()
    with watching(sounder, cable, "") as sensor:
        sensor.send([])
    assert "xdp" not in cable.state and cable.state["promiscuity"] == 0


@pytest.mark.parametrize("address", ["192.0.2.1/24", "2001:db8::1/64"])
def test_an_interface_with_an_address_is_refused(sounder: Sounder, cable: Cable, address: str) -> None:
    run_ip(f"-n {cable.sensor} address add {address} dev wire0")
    with started(sounder, cable, "") as refused:
        assert refused.process.wait(PATIENCE) == 1
        assert f"it has the address {address.split('/')[0]}," in refused.said
    with watching(sounder, cable, "", "--set", "af-xdp.0.force=yes") as sensor:
        sensor.send([])


def test_it_resumes_without_privileges(sounder: Sounder, cable: Cable) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        anyones = Sounder(sounder.binary, Path(folder), Path(folder))
        with watching(anyones, cable, "", "--user", "nobody", "--set", "security.seccomp=kill") as sensor:
            talk = handshake()
            sensor.send(talk.take())
            run_ip(f"-n {cable.sensor} link set wire0 down")
            sensor.hear("went down")
            run_ip(f"-n {cable.sensor} link set wire0 up")
            sensor.hear("capturing on", 2)
            sensor.send(download(talk), GENTLE)
        assert sensor.run.counters["xdp.dropped_packets"] > 0
        assert "xdp" not in cable.state


def test_it_resumes_on_a_new_interface(sounder: Sounder, cable: Cable) -> None:
    with watching(sounder, cable, "", "--set", "security.seccomp=no") as sensor:
        cable.replug(queues=2)
        sensor.hear("capturing on", 2)
        sensor.send([])


@pytest.mark.parametrize(("client", "server", "vlans"), [(INSIDE, WEB, ()), (OUTSIDE6, INSIDE6, (7,))])
def test_bulk_tls_stays_in_the_driver_and_is_counted(sounder: Sounder, cable: Cable, client: End, server: End,
                                                     vlans: tuple[int, ...]) -> None:
    talk = handshake(client, server)
    opening, bulk = talk.take(), download(talk, 400) + talk.close().take()
    settings = (*FLOW_RECORDS, "--set", "vlan.use-for-tracking=yes")
    with watching(sounder, cable, NAME_RULE, *settings) as sensor:
        sensor.send(opening, GENTLE, vlans)
        sensor.send(bulk, 2000, vlans)
    live = sensor.run
    replayed = sounder(pcap(ethernet(packet, vlans) for packet in opening + bulk), NAME_RULE, *settings)
    assert live.summary["packets"] < 0.05 * replayed.summary["packets"]
    assert flow_totals(live) == flow_totals(replayed) != []


def test_long_drops_keep_the_stream_in_step(sounder: Sounder, cable: Cable) -> None:
    talk = handshake()
    with watching(sounder, cable, rule("flags:F+; flow:to_client; stream_size:server,>,80000000;")) as sensor:
        sensor.send(talk.take())
        for _ in range(10):
            talk.next_seq[SERVER] += 8 << 20
            talk.answer(secret(100))
        sensor.send(talk.close().take(), 40)
    assert sensor.run.counters["xdp.dropped_packets"] > 0
    assert sensor.run.sids[1] == 1


def acknowledgement(talk: Conversation, options: bytes = b"") -> bytes:
    return tcp(*talk.ends, ACK, seq=talk.next_seq[CLIENT], ack=talk.next_seq[SERVER], options=options)


def test_the_usual_options_do_not_keep_a_packet(sounder: Sounder, cable: Cable) -> None:
    talk, stamps, sack = handshake(), struct.pack(">I8x", 0x0101080A), struct.pack(">I8x", 0x0101050A)
    usual = [acknowledgement(talk, options) for options in (b"", stamps, sack, stamps + sack)] * 100
    with watching(sounder, cable, "") as sensor:
        sensor.send(talk.take())
        sensor.send(usual, GENTLE)
    assert sensor.run.counters["xdp.dropped_packets"] > 0.75 * len(usual)


def test_unusual_packets_get_through(sounder: Sounder, cable: Cable) -> None:
    talk = handshake()
    data = talk.segment(CLIENT, ACK, secret(100))
    unusual = [[talk.segment(CLIENT, ACK | URG, b"!")], [talk.segment(CLIENT, 0)],
               [acknowledgement(talk, b"\x08\x04\0\0")], [ip(*parts(data), options=b"\1\1\1\0")],
               [talk.segment(CLIENT, ACK, b"far", 1 << 30)], [data[:-20]], fragments(data, 64)]
    rules = (rule("flags:U+;", 1) + rule("flags:0;", 2) + rule("decode-event:tcp.opt_invalid_len;", 3)
             + rule("ipopts:nop;", 4) + rule("decode-event:ipv4.trunc_pkt;", 5))
    with watching(sounder, cable, rules) as sensor:
        sensor.send(talk.take())
        sensor.send([packet for packets in unusual for packet in [data] * 20 + packets], GENTLE)
    assert sensor.run.counters["xdp.dropped_packets"] > 0
    assert sensor.run.sids == {1: 1, 2: 1, 3: 1, 4: 1, 5: 1, MARK_SID: 2}
    assert sensor.run.counters["stream.est_packet_out_of_window"] == sensor.run.counters["defrag.ipv4.reassembled"] == 1


@pytest.mark.parametrize(("header", "options", "needed"), [
    ("tcp any 443 -> any any", "dsize:>1000;", True),
    ("tcp any any -> any any", "stream_size:server,>,100000;", True),
    ("ip any any -> any any", "ttl:64;", True),
    ("tls any any -> any any", "flags:A;", True),
    ("tls any any -> any any", 'tls.sni; content:"first"; tag:session,100,packets;', True),
    ("udp any any -> any 9", 'content:"mark"; tag:host,100,packets,src;', True),
    ("tcp any any -> any 22", "dsize:>1000;", False),
    ("tcp any any -> any 22", 'content:"a"; tag:session,100,packets;', False),
    ("ssh any any -> any any", "dsize:>1000;", False),
    ("tcp any any -> any any", "flags:F+;", False),
    ("tcp any any -> any any", 'content:"|00 00 00|";', False),
])
def test_dropping_costs_no_event(sounder: Sounder, cable: Cable, header: str, options: str, needed: bool) -> None:
    talk, rules = handshake(), rule(options, 1, f"alert {header}")
    opening, rest = talk.take(), download(talk) + talk.close().take()
    tagged = ("--set", "outputs.0.eve-log.types.0.alert.tagged-packets=yes")
    with watching(sounder, cable, rules, *tagged) as sensor:
        sensor.send(opening)
        sensor.send(rest, GENTLE)
    assert (sensor.run.counters["xdp.dropped_packets"] == 0) == needed
    mark = [udp(INSIDE, End(WEB.address, 9), b"mark")]
    assert sensor.run.sids == sounder(opening + mark + rest + mark, rules + MARK_RULE).sids


@pytest.mark.parametrize(("mode", "rules", "drops"), [("always", rule("dsize:>1000;"), True), ("never", "", False)])
def test_the_setting_decides(sounder: Sounder, cable: Cable, mode: str, rules: str, drops: bool) -> None:
    talk = handshake()
    with watching(sounder, cable, rules, "--set", f"capture.driver-drop={mode}") as sensor:
        sensor.send(talk.take())
        sensor.send(download(talk), GENTLE)
    assert (sensor.run.counters["xdp.dropped_packets"] > 0) == drops


def test_a_new_connection_on_the_same_ports_is_inspected(sounder: Sounder, cable: Cable) -> None:
    talk = handshake()
    with watching(sounder, cable, NAME_RULE) as sensor:
        sensor.send(talk.take())
        sensor.send(download(talk), GENTLE)
        sensor.send(talk.close().take() + handshake(name="second.example", first=5000).take(), 500000)
    assert sensor.run.counters["xdp.dropped_packets"] > 0
    assert sensor.run.sids[1] == 1


def test_a_dropped_flow_does_not_time_out(sounder: Sounder, cable: Cable) -> None:
    talk = handshake()
    with watching(sounder, cable, "", *FLOW_RECORDS, "--set", "flow-timeouts.tcp.established=1") as sensor:
        sensor.send(talk.take() + download(talk, 25) + talk.close().take(), 100)
    assert sensor.run.counters["xdp.dropped_packets"] > 0
    assert len(flow_totals(sensor.run)) == 1


def test_a_reload_takes_dropped_flows_back(sounder: Sounder, cable: Cable) -> None:
    talk = handshake()
    with watching(sounder, cable, "") as sensor:
        sensor.send(talk.take())
        (sensor.run.logs.parent / "test.rules").write_text(MARK_RULE + rule("dsize:777;"))
        sensor.send(download(talk), GENTLE)
        sensor.process.send_signal(signal.SIGUSR2)
        sensor.hear("rules reloaded")
        sensor.send(talk.answer(bytes(777 * 20), 777).take())
    assert sensor.run.counters["xdp.dropped_packets"] > 0
    assert sensor.run.sids[1] == 20


def test_a_reload_keeps_to_the_services(sounder: Sounder, cable: Cable) -> None:
    with watching(sounder, cable, "", "--services", "9/udp") as sensor:
        (sensor.run.logs.parent / "test.rules").write_text(MARK_RULE + NAME_RULE)
        sensor.process.send_signal(signal.SIGUSR2)
        sensor.hear("rules reloaded")
        sensor.send(handshake(name="second.example").packets)
    assert "keeps 1 of 2 rules" in sensor.said
    assert sensor.run.sids == {MARK_SID: 1}
