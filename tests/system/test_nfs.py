"""Files that travel over NFS reach rules, with their names."""

import pytest
from harness import INSIDE, OUTSIDE, Sounder, connection, rule
from wire import End, nfs, udp

SERVER = End(OUTSIDE.address, 2049)
VERSION_3 = [nfs.lookup(b"a.exe"), nfs.read(0, b"nee", False), nfs.read(3, b"dle", True),
             nfs.write(3, b"dle"), nfs.write(0, b"nee"), nfs.commit()]


@pytest.mark.parametrize("exchanges, over_tcp", [
    (VERSION_3, True), (VERSION_3, False), (nfs.transfer_4(b"a.exe", b"needle"), True)])
def test_reads_and_writes_are_inspected(sounder: Sounder, exchanges: list[nfs.Exchange], over_tcp: bool) -> None:
    messages = nfs.talk(exchanges, over_tcp)
    talk, datagrams = connection(server=SERVER), []
    for call, reply in zip(messages[::2], messages[1::2]):
        talk.ask(call).answer(reply)
        datagrams += [udp(INSIDE, SERVER, call), udp(SERVER, INSIDE, reply)]
    rules = "".join(rule(f'flow:{way}; file.data; content:"needle"; file.name; content:"a.exe";', sid,
                         "alert nfs any any -> any any") for sid, way in [(1, "to_client"), (2, "to_server")])
    assert sounder(talk.close().packets if over_tcp else datagrams, rules).sids == {1: 1, 2: 1}
