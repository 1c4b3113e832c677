"""From an alert to its packets and its file, as an analyst goes."""

import hashlib
import json
import random
import shutil
import subprocess

import pytest
from harness import INSIDE, OUTSIDE, Sounder, connection, rule
from wire import End
from wire.messages import http_request, http_response


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_an_executable_served_as_a_picture_is_traced(sounder: Sounder) -> None:
    program = b"MZ" + bytes(62) + b"This program cannot be run in DOS mode" + random.Random(1).randbytes(140_000)
    server = End(OUTSIDE.address, 80)
    head = b"HTTP/1.1 200 OK\r\nContent-Type: image/png\r\nContent-Length: %d\r\n\r\n" % len(program)
    download = connection(INSIDE, server).ask(http_request("/cat.png")).answer(head + program).close().packets
    other = connection(End(INSIDE.address, 1), server).ask(http_request("/")).answer(http_response(b"hello")).packets
    settings = sounder.folder / "settings.yaml"
    settings.write_text(json.dumps({"outputs": [
        {"eve-log": {"types": ["alert", "files"]}}, {"file-store": {"version": 2}},
        {"pcap-log": {"filename": "log.pcap", "conditional": "alerts", "compression": "lz4", "dir": "packets"}}]}))
    rules = rule('http.content_type; content:"image/"; file.data; content:"MZ"; startswith; filestore;',
                 header="alert http any any -> any any")
    run = sounder(download[:20] + other + download[20:], rules, "-c", str(settings))
    (alert,) = run.alerts

    sounder.execute([str(sounder.binary), "extract", "--flow-id", str(alert["flow_id"]), "-l", str(run.logs)], run.logs)
    exported = sounder.folder / "exported"
    summary = subprocess.run(["tshark", "-r", sounder.folder / f"flow-{alert['flow_id']}.pcap", "--export-objects",
                              f"http,{exported}", "-T", "fields", "-e", "tcp.stream",
                              "-e", "tcp.analysis.lost_segment"],
                             capture_output=True, text=True, check=True).stdout
    assert summary.splitlines() == ["0\t"] * len(download)
    assert (exported / "cat.png").read_bytes() == program

    (file,) = [event["fileinfo"] for event in run.events
               if event["event_type"] == "fileinfo" and event["flow_id"] == alert["flow_id"]]
    assert file["stored"] and file["sha256"] == hashlib.sha256(program).hexdigest()
    assert (run.logs / "filestore" / file["sha256"][:2] / file["sha256"]).read_bytes() == program
