/* EVE's `flow` and `netflow` events. */
#include "eve.h"
#include "inline/policies.h"

static void add_hex_byte(struct text *json, const char *key, uint8_t byte)
{
    json_raw(json, key, SLICE("\""));
    text_add_hex(json, slice_of(&byte, 1));
    text_add_char(json, '"');
}

static void add_flag_names(struct text *json, uint8_t flags)
{
    static const char *const names[] = {"fin", "syn", "rst", "psh", "ack", "urg", "ecn", "cwr"};
    for (unsigned bit = 0; bit < COUNT_OF(names); bit++)
        if (flags >> bit & 1)
            json_bool(json, names[bit], true);
}

/* NULL for a flow that never had a connection. */
static const char *tcp_state(const struct flow_record *record)
{
    static const char *const names[] = {
        [ENDING_NONE] = "established",    [ENDING_FIN_WAIT1] = "fin_wait1",
        [ENDING_FIN_WAIT2] = "fin_wait2", [ENDING_CLOSE_WAIT] = "close_wait",
        [ENDING_LAST_ACK] = "last_ack",   [ENDING_TIME_WAIT] = "time_wait",
        [ENDING_CLOSED] = "closed",
    };
    if (record->closed || record->established)
        return names[record->tcp_ending];
    if (!((record->tcp_flags[TO_SERVER] | record->tcp_flags[TO_CLIENT]) & TCP_SYN))
        return NULL;
    return record->tcp_flags[TO_CLIENT] ? "syn_recv" : "syn_sent";
}

static void add_tcp(struct text *json, const struct flow_record *record)
{
    uint8_t flags = record->tcp_flags[TO_SERVER] | record->tcp_flags[TO_CLIENT];
    json_open_object(json, "tcp");
    add_hex_byte(json, "tcp_flags", flags);
    add_hex_byte(json, "tcp_flags_ts", record->tcp_flags[TO_SERVER]);
    add_hex_byte(json, "tcp_flags_tc", record->tcp_flags[TO_CLIENT]);
    add_flag_names(json, flags);
    const char *state = tcp_state(record);
    if (state) {
        json_string(json, "state", state);
        if (record->gaps[TO_CLIENT])
            json_bool(json, "tc_gap", true);
        if (record->gaps[TO_SERVER])
            json_bool(json, "ts_gap", true);
        /* A stream is kept as one run of bytes, also after a gap. */
        text_add(json, SLICE(",\"ts_max_regions\":1,\"tc_max_regions\":1"));
    }
    json_close_object(json);
}

static const struct link_side *link_side_of(const struct sighting *sighting,
                                            enum direction direction)
{
    if (!sighting->notes || !sighting->notes->link)
        return NULL;
    const struct link_side *side = &sighting->notes->link->sides[sighting->side ^ direction];
    return side->has_sent ? side : NULL;
}

static bool is_icmp(const struct sighting *sighting)
{
    return sighting->key->protocol == IP_ICMP || sighting->key->protocol == IP_ICMP6;
}

static void add_end(struct page page, const struct flow_totals *totals)
{
    uint64_t last = MAX_OF(totals->last, totals->start);
    json_time(page.text, "end", page.calendar, last);
    json_number(page.text, "age", last / NANOSECONDS - totals->start / NANOSECONDS);
}

static void add_exceptions(struct text *json, const uint8_t policies[EXCEPTIONS])
{
    if (memcmp(policies, (uint8_t[EXCEPTIONS]){0}, EXCEPTIONS) == 0)
        return;
    json_open_array(json, "exception_policy");
    for (size_t i = 0; i < EXCEPTIONS; i++) {
        if (!policies[i])
            continue;
        json_open_object(json, NULL);
        json_string(json, "target", reason_table[i].target);
        json_raw(json, "policy", SLICE("\""));
        for (const char *at = policy_names[policies[i] - 1]; *at; at++)
            text_add(json, *at == '-' ? SLICE("_") : slice_of(at, 1));
        text_add_char(json, '"');
        json_close_object(json);
    }
    json_close_array(json);
}

/* What version 8 adds inside `flow`. */
static void add_later_fields(struct text *json, const struct sighting *sighting,
                             const struct flow_record *record)
{
    if (sighting->notes && sighting->notes->policies)
        add_exceptions(json, sighting->notes->policies);
    else if (sighting->key->protocol == IP_TCP && !(record->tcp_flags[TO_SERVER] & TCP_SYN))
        json_raw(json, "exception_policy",
                 SLICE("[{\"target\":\"stream_midstream\",\"policy\":\"ignore\"}]"));
    if (record->transactions)
        json_number(json, "tx_cnt", record->transactions);
}

static void write_flow(const struct output *output, struct page page,
                       const struct sighting *sighting, const struct flow_record *record)
{
    static const char *const reasons[] = {
        [FLOW_END_TIMEOUT] = "timeout",
        [FLOW_END_REUSE] = "tcp_reuse",
        [FLOW_END_EVICTED] = "forced",
        [FLOW_END_SHUTDOWN] = "shutdown",
    };
    const struct eve_config *config = output->config;
    const struct flow_notes *notes = sighting->notes;
    struct text *json = page.text;
    const char *open_state = record->established ? "established" : "new";
    eve_begin(output, page,
              (struct eve_event){"flow", sighting, sighting->side, .of_whole_flow = true});
    if (is_icmp(sighting)) {
        const struct link_side *server = link_side_of(sighting, TO_CLIENT);
        json_number(json, "icmp_type", sighting->icmp[0]);
        json_number(json, "icmp_code", sighting->icmp[1]);
        if (server) {
            json_number(json, "response_icmp_type", server->icmp[0]);
            json_number(json, "response_icmp_code", server->icmp[1]);
        }
    }
    eve_add_apps(json, sighting);
    json_open_object(json, "flow");
    eve_add_totals(page, sighting->totals);
    add_end(page, sighting->totals);
    json_string(json, "state",
                record->bypassed ? "bypassed"
                : record->closed ? "closed"
                                 : open_state);
    if (record->bypassed)
        json_string(json, "bypass", "local");
    json_string(json, "reason", reasons[record->reason]);
    json_bool(json, "alerted", record->alerted);
    if (notes && (notes->dropped || notes->passed))
        json_string(json, "action", notes->dropped ? "drop" : "pass");
    if (config->version_8)
        add_later_fields(json, sighting, record);
    json_close_object(json);
    if (sighting->key->protocol == IP_TCP)
        add_tcp(json, record);
    eve_end(json);
}

static void write_netflow(const struct output *output, struct page page,
                          const struct sighting *sighting, const struct flow_record *record,
                          enum direction direction)
{
    const struct flow_totals *totals = sighting->totals;
    const struct link_side *sender = link_side_of(sighting, direction);
    struct text *json = page.text;
    eve_begin(
        output, page,
        (struct eve_event){"netflow", sighting, sighting->side ^ direction, .of_whole_flow = true});
    if (sender && is_icmp(sighting)) {
        json_number(json, "icmp_type", sender->icmp[0]);
        json_number(json, "icmp_code", sender->icmp[1]);
    }
    eve_add_app(json, sighting->app);
    json_open_object(json, "netflow");
    json_number(json, "pkts", totals->packets[direction]);
    json_number(json, "bytes", totals->bytes[direction]);
    json_time(json, "start", page.calendar, totals->start);
    add_end(page, totals);
    if (sender) {
        json_number(json, "min_ttl", sender->least_ttl);
        json_number(json, "max_ttl", sender->most_ttl);
    }
    if (record->transactions && ((const struct eve_config *)output->config)->version_8)
        json_number(json, "tx_cnt", record->transactions);
    json_close_object(json);
    if (sighting->key->protocol == IP_TCP) {
        json_open_object(json, "tcp");
        add_hex_byte(json, "tcp_flags", record->tcp_flags[direction]);
        add_flag_names(json, record->tcp_flags[direction]);
        json_close_object(json);
    }
    eve_end(json);
}

void eve_flow(const struct output *output, struct page page, const struct sighting *sighting,
              const struct flow_record *record)
{
    const struct eve_config *config = output->config;
    if (config->flows)
        write_flow(output, page, sighting, record);
    for (enum direction direction = 0; config->netflows && direction < 2; direction++)
        if (sighting->totals->packets[direction])
            write_netflow(output, page, sighting, record, direction);
}
