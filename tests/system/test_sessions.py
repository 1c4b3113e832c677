"""The keywords of MQTT, PostgreSQL, RFB and the industrial protocols, on a session of each."""

import pytest
from harness import INSIDE, OUTSIDE, Sounder, rule
from wire import Conversation, End
from wire.sessions import SESSIONS

# How often each rule fires.
ALERTS = {
    "mqtt": {
        "mqtt.type:CONNECT; mqtt.protocol_version:5;": 1, "mqtt.type:PUBCOMP;": 1, "mqtt.type:AUTH;": 0,
        "mqtt.qos:2;": 1, "mqtt.flags:retain,!dup;": 1, "mqtt.flags:dup;": 0, "mqtt.connack.session_present:yes;": 1,
        "mqtt.connect.flags:will,!will_retain;": 1, 'mqtt.connect.willmessage; content:"words";': 1,
        'mqtt.connect.clientid; content:"pump"; mqtt.connect.password; content:"secret";': 1,
        'mqtt.subscribe.topic; content:"c/#"; mqtt.reason_code:135;': 1, 'mqtt.unsubscribe.topic; content:"a/b";': 1,
        'mqtt.publish.topic; content:"a/b"; mqtt.publish.message; content:"open";': 1},
    "pgsql": {'pgsql.query; content:"COPY";': 1, 'pgsql.query; content:"DROP";': 1, 'pgsql.query; content:"bob";': 0},
    "dnp3": {
        "dnp3_func:cold_restart;": 1, "dnp3_func:5; dnp3_obj:12,1;": 1, "dnp3_obj:12,2;": 0,
        "dnp3_ind:need_time,device_trouble;": 1, "dnp3_ind:local_control;": 0, 'dnp3_data; content:"a.x";': 1},
    "enip": {
        "enip_command:list_identity;": 2, 'enip.revision:0x403; enip.product_name; content:"PLC";': 1,
        'enip.capabilities:0x120; enip.service_name; content:"Comm";': 1, "cip_service:16,246,6;": 1,
        "cip_service:16,246,!6;": 0, "cip_service:16,6;": 0, "enip.cip_instance:2;": 1,
        "enip.cip_status:1; enip.cip_extendedstatus:0x204;": 1},
    "modbus": {
        "modbus:access write holding, address 101, value >200;": 1, "modbus:access write, address 100, value >200;": 0,
        "modbus:unit 10, access read coils, address 8;": 1, "modbus:access read, address >8;": 0,
        "modbus:access read coils, address 4;": 1, "modbus:access read coils, address 2<>6;": 1,
        "modbus:function 8, subfunction 4;": 1, "modbus:function reserved;": 1, "modbus:function !reserved;": 3,
        "modbus:unit 11;": 0, "modbus_func:write_multiple_registers;": 2},
    "rfb": {"rfb.sectype:2;": 1, "rfb.secresult:!ok;": 0, 'rfb.sectype:2; rfb.name; content:"desk";': 1},
}


@pytest.mark.parametrize("name", ALERTS)
def test_keywords(sounder: Sounder, name: str) -> None:
    port, turns = SESSIONS[name]
    talk = Conversation(INSIDE, End(OUTSIDE.address, port)).open()
    for sender, data in turns:
        (talk.answer if sender else talk.ask)(data)
    header = f"alert {name} any any -> any any"
    run = sounder(talk.packets, "".join(rule(options, sid, header) for sid, options in enumerate(ALERTS[name], 1)))
    assert {options: run.sids[sid] for sid, options in enumerate(ALERTS[name], 1)} == ALERTS[name]
    assert all(name in alert for alert in run.alerts)
