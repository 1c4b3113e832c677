"""Where a file begins and ends, and what is logged of it, when its stream is not as it should be."""

import hashlib
import json

import pytest
from harness import INSIDE, OUTSIDE, Sounder, connection, rule
from test_mail import dialogue
from test_web import exchange, frame, headers
from wire import ACK, CLIENT, SERVER, nfs, smb
from wire.messages import http_request, http_response

SURICATA = "suricata-version=8.0"
NEEDLE = rule('file.data; content:"needle";')
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def replay(sounder: Sounder, packets, *settings: str):
    path = sounder.folder / "files.yaml"
    path.write_text(json.dumps({"outputs": [{"eve-log": {"types": ["alert", "anomaly", "files"]}}]}))
    return sounder(packets, NEEDLE, "-c", str(path), *(word for each in settings for word in ("--set", each)))


def files(run, *keys: str):
    keys = keys or ("size", "state", "gaps")
    return [tuple(event["fileinfo"][key] for key in keys) for event in run.events if "fileinfo" in event]


def download(body: bytes, sent: int):
    """A response of which only so many bytes of the body have come."""
    response = http_response(body)
    return connection().ask(http_request()).answer(response[:len(response) - len(body) + sent])


def lose(talk, side: int, length: int):
    """The receiver gets bytes that the capture lacks."""
    before = list(talk.packets)
    talk.send(side, bytes(length))
    talk.packets = [*before, talk.packets[-1]]
    return talk


def test_blank_lines_that_come_with_a_body_are_more_of_it(sounder: Sounder) -> None:
    talk = connection().ask(http_request(method="POST", body=b"a=1") + b"\r\n").answer(http_response(b"ok") + b"\r\n")
    talk.ask(http_request()).answer(http_response(b"again")).answer(b"\r\n")
    assert files(replay(sounder, talk.close().packets), "size") == [(5,), (4,), (5,)]


@pytest.mark.parametrize("settings", [(), (SURICATA,)])
def test_a_gap_that_outlasts_a_body_counts_in_it(sounder: Sounder, settings) -> None:
    talk = lose(download(b"x" * 100, 30).ask(http_request("/2")), SERVER, 200)
    talk.ask(http_request("/3")).answer(http_response(b"a needle"))
    run = replay(sounder, talk.close().packets, *settings)
    assert files(run) == [(100, "TRUNCATED", True), (8, "CLOSED", False)] and run.sids == {1: 1}


@pytest.mark.parametrize("lost, settings, logged", [
    (0, (), (30, "TRUNCATED", False)), (0, (SURICATA,), (30, "CLOSED", False)),
    (70, (), (100, "TRUNCATED", True)), (70, (SURICATA,), (30, "CLOSED", False))])
def test_a_response_whose_end_never_comes(sounder: Sounder, lost: int, settings, logged) -> None:
    talk = download(b"needle".ljust(100), 30)
    run = replay(sounder, (lose(talk, SERVER, lost) if lost else talk).close().packets, *settings)
    assert files(run) == [logged] and run.sids == {1: 1}


@pytest.mark.parametrize("length", ["Content-Length: 9000\r\n", ""])
def test_a_file_that_outlasts_the_stream_depth_is_not_whole(sounder: Sounder, length: str) -> None:
    talk = connection().ask(http_request()).answer(f"HTTP/1.1 200 OK\r\n{length}\r\n".encode() + bytes(9000))
    run = replay(sounder, talk.close().packets, SURICATA, "stream.reassembly.depth=4kb")
    assert files(run, "state") == [("TRUNCATED",)]


def test_an_http2_file_is_measured_past_the_body_limit(sounder: Sounder) -> None:
    body = b"needle" + bytes(9000)
    talk = connection().ask(PREFACE + headers(1, {":method": "PATCH", ":path": "/a"}) + frame(0, 1, 1, b"up"))
    talk.answer(headers(1, {":status": "200"}) + frame(0, 1, 1, body))
    limit = "app-layer.protocols.http.libhtp.default-config.response-body-limit=4kb"
    run = replay(sounder, talk.close().packets, limit)
    assert files(run, "size", "sha256") == [(len(each), hashlib.sha256(each).hexdigest()) for each in (b"up", body)]
    assert run.sids == {1: 1}


def test_http2_data_without_bytes_is_an_empty_file(sounder: Sounder) -> None:
    packets = exchange(PREFACE + headers(1, {":method": "GET", ":path": "/a"}, True),
                       headers(1, {":status": "200"}) + frame(0, 1, 1, b""))
    assert files(replay(sounder, packets)) == [(0, "CLOSED", False)]


@pytest.mark.parametrize("settings, state", [((), "TRUNCATED"), ((SURICATA,), "CLOSED")])
def test_an_upload_or_chunks_without_their_last_line(sounder: Sounder, settings, state: str) -> None:
    part = b'--b\r\nContent-Disposition: form-data; filename="a"\r\n\r\nabc'
    packets = exchange(http_request("/", "Content-Type: multipart/form-data; boundary=b", method="POST", body=part),
                       b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nab")
    assert files(replay(sounder, packets, *settings)) == [(3, state, False), (2, state, False)]


@pytest.mark.parametrize("received, logged", [(0, (30, "TRUNCATED", False)), (5, (35, "TRUNCATED", True))])
def test_bytes_behind_a_hole_that_stays_open_are_inspected_but_not_in_the_file(
        sounder: Sounder, received: int, logged) -> None:
    talk = download(b"x" * 100, 30)
    talk.packets.append(talk.segment(SERVER, ACK, b"a needle", 20))
    talk.next_seq[SERVER] += received
    run = replay(sounder, talk.step(CLIENT, ACK).reset().packets)
    assert files(run) == [logged] and run.sids == {1: 1}


def on_share(protocol: str, writes: bool, *pieces: tuple[int, bytes]):
    if protocol == "smb":
        moves = [(smb.write if writes else smb.read)(*piece) for piece in pieces]
        return dialogue(445, b"", *smb.talk([smb.create("a"), *moves, smb.close()]))
    moves = [nfs.write(*piece) if writes else nfs.read(*piece, piece is pieces[-1]) for piece in pieces]
    return dialogue(2049, b"", *nfs.talk([nfs.lookup(b"a"), *moves, nfs.commit()], True))


@pytest.mark.parametrize("writes", [False, True])
@pytest.mark.parametrize("protocol", ["smb", "nfs"])
def test_bytes_that_come_again_are_inspected_and_leave_the_file_whole(
        sounder: Sounder, protocol: str, writes: bool) -> None:
    run = replay(sounder, on_share(protocol, writes, (0, b"0123456789"), (7, b"ne"), (9, b"ed"), (11, b"le!")))
    assert files(run) == [(14, "TRUNCATED", True), (14, "CLOSED", False)] and run.sids == {1: 1}
    assert run.events[-1]["fileinfo"]["sha256"] == hashlib.sha256(b"0123456789dle!").hexdigest()


def test_a_read_at_the_end_of_a_file_shows_that_it_is_whole(sounder: Sounder) -> None:
    packets = dialogue(445, b"", *smb.talk([smb.create("a"), smb.read(0, b"abc"), smb.read(3, b"")]))
    assert files(replay(sounder, packets)) == [(3, "CLOSED", False)]


def mail(name: bytes, body: bytes):
    return dialogue(25, b"220 hi\r\n", b"HELO a\r\n", b"250 ok\r\n", b"DATA\r\n", b"354 go\r\n",
                    b"Content-Disposition: attachment; filename=" + name + b"\r\n\r\n" + body + b"\r\n.\r\n",
                    b"250 ok\r\n")


def test_the_break_before_the_closing_dot_is_not_data(sounder: Sounder) -> None:
    assert files(replay(sounder, mail(b"a.exe", b"one\r\ntwo"))) == [(8, "CLOSED", False)]


@pytest.mark.parametrize("settings, source", [((), INSIDE), ((SURICATA,), OUTSIDE)])
def test_whose_packet_an_smtp_anomaly_names(sounder: Sounder, settings, source) -> None:
    run = replay(sounder, mail(b"a" * 300, b"x"), *settings)
    assert [event["src_ip"] for event in run.events if "anomaly" in event] == [source.address]
