"""Kerberos, LDAP, SNMP, DHCP, TFTP, RDP and IKE: their keywords, options and changes of flow."""

import pytest
from harness import INSIDE, OUTSIDE, SCHEDULERS, Sounder, connection, rule
from test_logs import eve, replay
from wire import End, company, udp
from wire.company import ber, integer, sequence
from wire.messages import tls_client_hello, tls_record, tls_server_hello


def exchange(*datagrams: bytes) -> list[bytes]:
    """The client and the server take turns."""
    return [udp(*((OUTSIDE, INSIDE) if turn % 2 else (INSIDE, OUTSIDE)), data) for turn, data in enumerate(datagrams)]


def search(*responses: bytes, attributes: list[bytes]) -> list[bytes]:
    return connection().ask(company.ldap_search(1, b"dc=a", *attributes)).answer(b"".join(responses)).close().packets


KERBEROS = company.kerberos_request(b"ann", b"cifs/files")
IKE_KEYWORDS = {
    "ike.chosen_sa_attribute:alg_dh=2": 1, "ike.chosen_sa_attribute:alg_dh=14": 0, "ike.exchtype:<100": 2,
    "ike.key_exchange_payload_length:8": 2, "ike.nonce_payload_length:>5": 0, 'ike.vendor; content:"ab"': 1,
    'ike.key_exchange_payload; content:"key"; startswith': 2, 'ike.resp_spi; content:"2222"': 1,
}
# The packets, and how many alerts each rule must raise.
CASES = {
    "krb5": (exchange(KERBEROS, company.kerberos_error(25),
                      KERBEROS, company.kerberos_reply(b"ann", b"cifs/files", 23)), {
        "krb5_msg_type:10": 2, "krb5_msg_type:AS_REP": 1, "krb5_err_code:25": 1, "krb5_err_code:6": 0,
        'krb5_cname; content:"ann"': 1, 'krb5.sname; content:"files"; startswith': 1,
        "krb5.ticket_encryption:weak": 1, "krb5.ticket_encryption:!weak": 0, "krb5.ticket_encryption:17 18": 0,
        "krb5.ticket_encryption:-128, rc4-hmac": 1, "app-layer-event:krb5.weak_encryption": 1}),
    "ldap": (search(company.ldap_entry(1, b"cn=b", b"mail"), company.ldap_result(1, 0x65, 4, b"Enough"),
                    attributes=[b"sn"]), {
        "ldap.request.operation:search_request": 1, "ldap.request.operation:!3": 0, "ldap.responses.count:2": 1,
        "ldap.responses.count:1": 0, "ldap.responses.operation:4,0": 1, "ldap.responses.operation:4,-1": 0,
        "ldap.responses.operation:4,all": 0, "ldap.responses.operation:>3,all": 1, "ldap.responses.operation:!4,2": 0,
        "ldap.responses.operation:!4,-3": 0, "ldap.responses.result_code:size_limit_exceeded,1": 1,
        "ldap.responses.result_code:4,all": 1, "ldap.responses.result_code:no_operation": 0,
        'ldap.responses.message; content:"Enough"': 1, 'ldap.request.attribute_type; content:"sn"': 1,
        'ldap.responses.operation:5; ldap.responses.attribute_type; content:"mail"': 1}),
    "snmp": (exchange(company.snmp(b"public", 4), company.snmp_3(b"ann", 2)), {
        "snmp.version:<3": 1, "snmp.pdu_type:response": 1, "snmp.pdu_type:0": 0, "snmp.trap_type:linkdown": 1,
        'snmp.usm; content:"ann"': 1, 'snmp.community; content:"public"': 1}),
    "dhcp": (exchange(company.dhcp(1, {51: b"\0\0\0\1", 58: b"\0\0\0\2", 59: b"\0\0\0\3"})), {
        "dhcp.leasetime:1": 1, "dhcp.renewal_time:2": 1, "dhcp.rebinding_time:3": 1, "dhcp.leasetime:>1": 0}),
    "ike": (exchange(company.ike(1, False, 14), company.ike(1, True, 2)), IKE_KEYWORDS),
    "ikev2": (exchange(company.ike(2, False, 14), company.ike(2, True, 2)),
              {**IKE_KEYWORDS, "app-layer-event:ikev2.weak_crypto_dh": 1}),
}


@pytest.mark.parametrize("protocol", CASES)
def test_keywords(sounder: Sounder, protocol: str) -> None:
    packets, expected = CASES[protocol]
    header = f"alert {protocol} any any -> any any"
    run = sounder(packets, "".join(rule(f"{options};", sid, header) for sid, options in enumerate(expected, 1)))
    assert {options: run.sids[sid] for sid, options in enumerate(expected, 1)} == expected


def test_no_value_of_a_long_ldap_search_is_missed(sounder: Sounder) -> None:
    entries = [company.ldap_entry(1, b"cn=%d." % number, b"a") for number in range(5000)]
    packets = search(*entries, company.ldap_result(1, 0x65, 0), attributes=[b"a"] * 1000 + [b"last"])
    options = [*(f'ldap.responses.dn; content:"={number}.";' for number in (0, 3000, 4999)),
               'ldap.request.attribute_type; content:"last";', "ldap.responses.count:5001;"]
    rules = "".join(rule(each, sid, "alert ldap any any -> any any") for sid, each in enumerate(options, 1))
    run = replay(sounder, packets, [eve("alert", "ldap")], rules)
    assert run.sids == {1: 1, 2: 1, 3: 1, 4: 1, 5: 1}
    assert [len(event["ldap"]["responses"]) for event in run.events if event["event_type"] == "ldap"] == [4096, 905]
    assert run.counters["ldap.long_results"] == 1


def test_ldap_requests_past_the_limit_are_still_logged(sounder: Sounder) -> None:
    talk = connection().ask(b"".join(company.ldap_search(number, b"dc=a") for number in range(1, 6)))
    run = replay(sounder, talk.close().packets, [eve("ldap")], rule('content:"absent";'),
                 "--set", "app-layer.protocols.ldap.max-tx=2")
    assert [event["ldap"]["request"]["message_id"] for event in run.events] == [1, 2, 3, 4, 5]
    assert run.counters["ldap.too_many_transactions"] == 3


def test_extended_dhcp_logs_every_message(sounder: Sounder) -> None:
    packets = exchange(company.dhcp(1, {53: b"\3", 55: b"\1\2\3"}), company.dhcp(2, {53: b"\5", 3: b"\x0a\0\0\1"}))
    ack, = replay(sounder, packets, [eve("dhcp")]).events
    assert ack["src_ip"] == OUTSIDE.address and "routers" not in ack["dhcp"]
    request, ack = replay(sounder, packets, [eve({"dhcp": {"extended": True}})]).events
    assert request["dhcp"]["params"] == ["subnet_mask", "router"] and ack["dhcp"]["routers"] == ["10.0.0.1"]


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("write", [False, True])
def test_tftp_files_are_inspected_across_blocks(sounder: Sounder, scheduler: str, write: bool) -> None:
    packets = []
    for number in range(20):
        client, server = End(INSIDE.address, 40000 + number), End(OUTSIDE.address, 50000 + number)
        ends = (client, server) if write else (server, client)
        packets += [udp(client, End(OUTSIDE.address, 69), company.tftp_request(b"boot", write)),
                    *[udp(server, client, b"\0\4\0\0")] * write,
                    udp(*ends, company.tftp_block(1, b"ses".rjust(512))), udp(*ends, company.tftp_block(2, b"ame"))]
    rules = rule('file.data; content:"sesame";', 1, "alert tftp-data any any -> any any")
    run = replay(sounder, packets, [eve("alert", "files")], rules, "--scheduler", scheduler, "--threads", "3")
    files = [event["fileinfo"] for event in run.events if event["event_type"] == "fileinfo"]
    assert [(file["filename"], file["size"], file["state"]) for file in files] == [("boot", 515, "CLOSED")] * 20
    assert run.sids == {1: 20}


def certificates(serial: int) -> bytes:
    name = sequence(ber(0x31, sequence(ber(6, b"\x55\4\3"), ber(12, b"desk"))))
    algorithm, time = sequence(ber(6, b"\x2a\3")), ber(23, b"250101000000Z")
    signed = sequence(integer(serial), algorithm, name, sequence(time, time), name, sequence(algorithm, ber(3, b"\0")))
    data = sequence(signed, algorithm, ber(3, b"\0"))
    for _ in ("certificate", "list", "message"):
        data = len(data).to_bytes(3, "big") + data
    return tls_record(22, b"\x0b" + data)


def test_tls_inside_rdp_is_inspected_and_logged_as_both(sounder: Sounder) -> None:
    talk = connection().ask(company.rdp_negotiation(3, False)).answer(company.rdp_negotiation(2, True))
    talk.ask(tls_client_hello("desk")).answer(tls_server_hello() + certificates(0x0abc))
    rules = rule('tls.cert_subject; content:"desk";', 1, "alert tls any any -> any any")
    run = replay(sounder, talk.close().packets, [eve("alert", "rdp")], rules)
    steps = [event["rdp"] for event in run.events if event["event_type"] == "rdp"]
    assert steps[1:] == [{"tx_id": 2, "event_type": "initial_response", "protocol": "hybrid"},
                         {"tx_id": 3, "event_type": "tls_handshake", "x509_serials": ["abc"]}]
    assert run.sids == {1: 1}
