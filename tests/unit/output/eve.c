#include "dns/eve.h"
#include "numbers/dns.h"
#include "numbers/http.h"
#include "numbers/smtp.h"
#include "numbers/tls.h"
#include "rig.h"

#define A "10.0.0.1"
#define B "10.0.0.2"
#define EVE(options) "outputs: [{eve-log: {" options "}}]"

/* The log, with ' for " so that expectations read well. */
static struct slice close_and_read(struct rig *rig)
{
    rig_close(rig);
    struct slice log = rig_read(rig, "eve.json");
    for (char *at = (char *)log.data; *at; at++)
        if (*at == '"')
            *at = '\'';
    return log;
}

RIG_TEST(an_alert_has_suricatas_fields)
{
    rig_rules(rig, RULE("msg:\"Hello\"; classtype:misc-activity; metadata:a b, c d, a e;"
                        "target:dest_ip; sid:7; rev:2;"));
    rig_open(rig, false);
    rig_match(rig, 7, B, A, 41);
    struct slice log = close_and_read(rig);
    struct slice head = SLICE("{'timestamp':'2023-11-14T22:14:01.000005+0000','flow_id':");
    assert_slice_equal(slice_head(log, head.length), head);
    log = slice_from(log, head.length);
    uint64_t flow_id = 0;
    assert_true(slice_to_number(slice_split(&log, ','), 10, &flow_id));
    assert_in_range(flow_id, 1, 1ULL << 53);
    assert_slice_equal(
        log,
        SLICE("'pcap_cnt':1,'event_type':'alert','src_ip':'10.0.0.2','src_port':1000,"
              "'dest_ip':'10.0.0.1','dest_port':2000,'proto':'UDP','pkt_src':'wire/pcap',"
              "'alert':{'action':'allowed','gid':1,'signature_id':7,'rev':2,"
              "'signature':'Hello','category':'Misc activity','severity':3,"
              "'source':{'ip':'10.0.0.2','port':1000},'target':{'ip':'10.0.0.1','port':2000},"
              "'metadata':{'a':['b','e'],'c':['d']}},'direction':'to_server',"
              "'flow':{'pkts_toserver':1,'pkts_toclient':0,'bytes_toserver':46,"
              "'bytes_toclient':0,'start':'2023-11-14T22:13:20.000000+0000',"
              "'src_ip':'10.0.0.2','dest_ip':'10.0.0.1','src_port':1000,'dest_port':2000}}\n"));
    assert_slice_equal(
        rig_read(rig, "fast.log"),
        SLICE("11/14/2023-22:14:01.000005  [**] [1:7:2] Hello [**] [Classification: "
              "Misc activity] [Priority: 3] {UDP} 10.0.0.2:1000 -> 10.0.0.1:2000\n"));
}

RIG_TEST(hostile_bytes_stay_text)
{
    rig_rules(rig, RULE("sid:1;"));
    rig->rules->rules[0]->message = SLICE("a\n\033[2J\xff");
    rig_open(rig, false);
    rig_match(rig, 1, A, B, 0);
    assert_has(close_and_read(rig), "'signature':'a\\n\\u001b[2J\\\\xff'");
    assert_has(rig_read(rig, "fast.log"), " a\\x0a\\x1b[2J\\xff [**]");
}

RIG_TEST(extras_are_written_on_request)
{
    rig_settings(rig, EVE("community-id: yes, types: [{alert: {payload: yes, packet: yes,"
                          " payload-printable: yes, payload-buffer-size: 5,"
                          " metadata: {flow: no, rule: {raw: yes}}}}]"));
    rig_rules(rig, RULE("sid:1;"));
    rig_open(rig, true);
    struct sighting sighting = rig_sighting(rig, A, B, 0, SLICE("a\n\x01\\bcd"));
    outputs_match(rig->outputs, rig->list, rig_rule(rig, 1), &sighting,
                  packet_payload(sighting.packet), false);
    rig_merge(rig);
    struct slice log = close_and_read(rig);
    assert_has(log, "'in_iface':'tap0'");
    assert_has(log, "'community_id':'1:6B6jp9I9lU4mYqmbMP4dQYcpUn0='");
    assert_has(log, "'rule':'alert ip any any -> any any (sid:1;)'");
    assert_has(log, "'payload':'YQoBXGI=','payload_printable':'a\\n.\\\\b','stream':0,"
                    "'packet':'AAAAAAAAAAAAAAAACABF");
    assert_int_equal(count_in(log, "'flow':"), 0);
}

/* The message is gone by the merge, at which a rule with a threshold is formatted. */
RIG_TEST(a_late_alert_keeps_its_message)
{
    rig_settings(rig, "outputs: [{eve-log: {xff: {enabled: yes}}}, {eve-log: {filename: second,"
                      " xff: {enabled: yes, mode: overwrite, deployment: forward}}}]");
    rig_rules(rig, RULE("threshold:type limit,track by_src,count 1,seconds 1; sid:1;"));
    rig_open(rig, false);
    char header[] = "1.1.1.1:80, [::2]:80";
    struct message message = {
        .fields = &(struct field){slice_of_string(header), 0, BUFFER_HTTP_CLIENTS},
        .count = 1,
        .app = APP_HTTP1,
        .present = BUFFER_BIT(BUFFER_HTTP_CLIENTS),
        .transaction = 4,
    };
    struct sighting sighting = rig_sighting(rig, A, B, 0, SLICE(""));
    sighting.message = &message;
    sighting.app = APP_HTTP1;
    outputs_match(rig->outputs, rig->list, rig_rule(rig, 1), &sighting, SLICE(""), false);
    memset(header, 0, sizeof header);
    message = (struct message){0};
    rig_merge(rig);
    struct slice log = close_and_read(rig);
    assert_has(log, "'tx_id':4,");
    assert_has(log, "'xff':'0000:0000:0000:0000:0000:0000:0000:0002'}");
    assert_has(rig_read(rig, "second"), "\"alert\",\"src_ip\":\"1.1.1.1\"");
}

RIG_TEST(only_what_is_on_is_needed)
{
    rig_settings(rig, EVE("types: [{alert: {metadata: no}}, {flow: {enabled: no}}]"));
    rig_open(rig, false);
    struct outputs_needs needs = outputs_needs(rig->outputs);
    assert_memory_equal(&needs.buffers, &(struct buffer_needs){0}, sizeof needs.buffers);
    assert_false(needs.logged || needs.files || needs.flows || needs.anomalies ||
                 needs.stats_interval);
    rig_close(rig);
    rig_settings(rig, EVE("types: [tls, {dns: {version: 3}}, {files: {force-hash: [md5]}}]"));
    rig_open(rig, false);
    needs = outputs_needs(rig->outputs);
    assert_int_equal(needs.logged, APP_BIT(APP_TLS) | APP_BIT(APP_DNS));
    assert_true(needs.files && (needs.buffers.by_app[APP_HTTP1] & BUFFER_BIT(BUFFER_FILE_MD5)) &&
                (needs.buffers.by_app[APP_HTTP1] & BUFFER_BIT(BUFFER_FILE_SHA256)));
    assert_int_equal(rig->protocols.own[APP_DNS][DNS_LOG_VERSION], 3);
}

RIG_TEST(a_message_gives_its_events)
{
    rig_settings(rig, EVE("types: [smtp, files, anomaly]"));
    rig_open(rig, false);
    const struct field fields[] = {{SLICE("a.exe"), 0, BUFFER_FILE_NAME},
                                   {SLICE("smtp.odd"), 0, BUFFER_APP_EVENT}};
    struct sighting sighting = rig_sighting(rig, B, A, 0, SLICE(""));
    sighting.direction = TO_CLIENT;
    sighting.message = &(struct message){
        .fields = fields,
        .count = COUNT_OF(fields),
        .app = APP_SMTP,
        .direction = TO_CLIENT,
        .flags = MESSAGE_LOG | MESSAGE_FILE_END,
        .present = BUFFER_BIT(BUFFER_FILE_NAME) | BUFFER_BIT(BUFFER_APP_EVENT),
    };
    outputs_message(rig->outputs, rig->list, &sighting);
    rig_merge(rig);
    struct slice log = close_and_read(rig);
    assert_has(log, "'anomaly':{'app_proto':'smtp','type':'applayer','event':'ODD',");
    assert_has(log, "'event_type':'smtp','src_ip':'" A "'");
    assert_has(log, "'event_type':'fileinfo','src_ip':'" B "'");
    assert_has(log, "'fileinfo':{'filename':'a.exe'");
}

RIG_TEST(a_flow_has_its_totals)
{
    rig_settings(rig, EVE("community-id: yes, types: [flow]"));
    rig_open(rig, false);
    struct sighting sighting = rig_sighting(rig, B, A, 3, SLICE(""));
    struct flow_key key = *sighting.key;
    sighting.packet = NULL;
    sighting.key = &key;
    key.protocol = IP_TCP;
    outputs_flow(rig->outputs, rig->list, &sighting,
                 &(struct flow_record){
                     FLOW_END_SHUTDOWN, {0x1a, 0x12}, .established = true, .alerted = true});
    key.protocol = IP_ICMP;
    key.ports[0] = key.ports[1] = sighting.icmp[0] = 8;
    outputs_flow(rig->outputs, rig->list, &sighting, &(struct flow_record){0});
    rig_merge(rig);
    struct slice log = close_and_read(rig);
    assert_has(log, "'age':3,'state':'established','reason':'shutdown','alerted':true},"
                    "'tcp':{'tcp_flags':'1a','tcp_flags_ts':'1a','tcp_flags_tc':'12','syn':true,"
                    "'psh':true,'ack':true,'state':'established','ts_max_regions':1,"
                    "'tc_max_regions':1}}\n");
    assert_has(log, "'dest_ip':'" A "','proto':'ICMP',"
                    "'community_id':'1:E5tNYkCqpM09ZPfoLcq+JJj0QuQ=','icmp_type':8,'icmp_code':0,");
}

/* Reads an object of numbers and objects, from after its brace. Arrays are passed over. */
static void assert_unique_keys(struct slice *json)
{
    struct names keys = {0};
    while (!slice_starts_with(*json, SLICE("}"))) {
        slice_split(json, '\'');
        struct slice key = slice_split(json, '\'');
        if (names_find(&keys, key) != NAME_UNKNOWN)
            fail_msg("%.*s is both a counter and a group of counters", SLICE_FORMAT(key));
        names_intern(&keys, key);
        assert_true(cursor_skip(json, 2));
        if (json->data[-1] == '[')
            slice_split(json, ']');
        if (json->data[-1] == '{')
            assert_unique_keys(json);
        while (json->length && ascii_is_digit(json->data[0]))
            cursor_skip(json, 1);
    }
    cursor_skip(json, 1);
    names_free(&keys);
}

RIG_TEST(stats_nest_the_counters)
{
    rig_settings(rig, "stats: {enabled: yes, interval: 5}\n" EVE("types: [stats]"));
    rig_open(rig, true);
    assert_int_equal(outputs_needs(rig->outputs).stats_interval, 5);
    struct counters counters = {0};
    counter_add(&counters, COUNTER_OUTPUT_LOST, 12);
    outputs_stats(rig->outputs, &(struct sensor_figures){.counters = &counters,
                                                         .ruleset = &(struct ruleset){.count = 3},
                                                         .time = RIG_EPOCH * NANOSECONDS,
                                                         .uptime = 9});
    struct slice log = close_and_read(rig);
    assert_has(log, "'event_type':'stats','stats':{'uptime':9,");
    assert_has(log, ",'output':{'events_lost':12,'failures':0},");
    slice_split(&log, '{');
    slice_split(&log, '{');
    assert_unique_keys(&log);
    assert_slice_equal(log, SLICE("}\n"));
}

RIG_TEST(recent_alerts_come_newest_first)
{
    rig_rules(rig, RULE("msg:\"Hello\"; sid:1;"));
    rig_open(rig, true);
    for (uint64_t second = 0; second < 40; second++)
        rig_match(rig, 1, A, B, second);
    struct recent_alert alerts[RECENT_ALERTS];
    assert_int_equal(outputs_recent_alerts(rig->outputs, alerts), RECENT_ALERTS);
    assert_int_equal(alerts[0].time / NANOSECONDS, RIG_EPOCH + 39);
    assert_int_equal(alerts[RECENT_ALERTS - 1].time / NANOSECONDS, RIG_EPOCH + 8);
    assert_string_equal(alerts[0].message, "Hello");
}

RIG_TEST(closing_adds_all_since_the_last_reading)
{
    rig_rules(rig, RULE("sid:1;"));
    rig_open(rig, false);
    rig_match(rig, 1, A, B, 0);
    struct counters reading = {0}, later = {0};
    counters_add_all(&reading, outputs_counters(rig->outputs));
    rig_match(rig, 1, A, B, 1);
    rig_match(rig, 1, A, B, 2);
    bool closed = outputs_close_counting(rig->outputs, &reading, &later, &rig->error);
    rig->outputs = NULL;
    assert_true(closed);
    assert_int_equal(counter_value(&later, COUNTER_ALERTS), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RIG(an_alert_has_suricatas_fields),
        WITH_RIG(hostile_bytes_stay_text),
        WITH_RIG(extras_are_written_on_request),
        WITH_RIG(a_late_alert_keeps_its_message),
        WITH_RIG(only_what_is_on_is_needed),
        WITH_RIG(a_message_gives_its_events),
        WITH_RIG(a_flow_has_its_totals),
        WITH_RIG(stats_nest_the_counters),
        WITH_RIG(recent_alerts_come_newest_first),
        WITH_RIG(closing_adds_all_since_the_last_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
