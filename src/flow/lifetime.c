#include "lifetime.h"

enum { LONGEST_TIMEOUT = 30 * 24 * 3600 };

/* One for each stage of each protocol, in the order of timeouts_read. */
static const struct setting_row rows[] = {
    {"flow-timeouts.tcp.new", SETTING_NUMBER, "60",
     "Seconds without a packet that end a TCP flow before it is established",
     .most = LONGEST_TIMEOUT},
    {"flow-timeouts.tcp.established", SETTING_NUMBER, "600",
     "Seconds without a packet that end a TCP flow once it is established",
     .most = LONGEST_TIMEOUT},
    {"flow-timeouts.tcp.closed", SETTING_NUMBER, "60",
     "Seconds without a packet that end a TCP flow once it is closed", .most = LONGEST_TIMEOUT},
    {"flow-timeouts.udp.new", SETTING_NUMBER, "30",
     "Seconds without a packet that end a UDP flow before it is established",
     .most = LONGEST_TIMEOUT},
    {"flow-timeouts.udp.established", SETTING_NUMBER, "300",
     "Seconds without a packet that end a UDP flow once it is established",
     .most = LONGEST_TIMEOUT},
    {"flow-timeouts.udp.closed", SETTING_NUMBER, "300",
     "Seconds without a packet that end a UDP flow once it is closed", .most = LONGEST_TIMEOUT},
    {"flow-timeouts.icmp.new", SETTING_NUMBER, "30",
     "Seconds without a packet that end an ICMP flow before it is established",
     .most = LONGEST_TIMEOUT},
    {"flow-timeouts.icmp.established", SETTING_NUMBER, "300",
     "Seconds without a packet that end an ICMP flow once it is established",
     .most = LONGEST_TIMEOUT},
    {"flow-timeouts.icmp.closed", SETTING_NUMBER, "300",
     "Seconds without a packet that end an ICMP flow once it is closed", .most = LONGEST_TIMEOUT},
    {"flow-timeouts.default.new", SETTING_NUMBER, "30",
     "Seconds without a packet that end any other flow before it is established",
     .most = LONGEST_TIMEOUT},
    {"flow-timeouts.default.established", SETTING_NUMBER, "300",
     "Seconds without a packet that end any other flow once it is established",
     .most = LONGEST_TIMEOUT},
    {"flow-timeouts.default.closed", SETTING_NUMBER, "300",
     "Seconds without a packet that end any other flow once it is closed", .most = LONGEST_TIMEOUT},
    {0},
};

const struct setting_table timeout_settings = {"", rows};

bool timeouts_read(struct timeouts *timeouts, const struct settings *settings, struct error *error)
{
    uint32_t *const protocols[] = {timeouts->tcp, timeouts->udp, timeouts->icmp, timeouts->other};
    _Static_assert(COUNT_OF(rows) == COUNT_OF(protocols) * LIFE_STAGES + 1, "a row for each");
    timeouts->shortest = LONGEST_TIMEOUT;
    for (size_t i = 0; rows[i].key; i++) {
        uint64_t seconds = 0;
        if (!setting_read_number(settings_root(settings), &rows[i], &seconds, error))
            return false;
        protocols[i / LIFE_STAGES][i % LIFE_STAGES] = (uint32_t)seconds;
        timeouts->shortest = MIN_OF(timeouts->shortest, (uint32_t)seconds);
    }
    return true;
}

unsigned flow_life_stage(const struct flow *flow)
{
    unsigned bits = flow->seen;
    bool both_sides = (bits & SEEN_BOTH_SIDES) == SEEN_BOTH_SIDES;
    if (flow->key.protocol != IP_TCP)
        return both_sides ? LIFE_ESTABLISHED : LIFE_NEW;
    if (bits & SEEN_FIN)
        return LIFE_CLOSED;
    return (bits & SEEN_DATA) || (both_sides && (bits & SEEN_ACK)) ? LIFE_ESTABLISHED : LIFE_NEW;
}

bool flow_timed_out(const struct flow *flow, const struct timeouts *timeouts, uint32_t now)
{
    uint8_t protocol = flow->key.protocol;
    const uint32_t *stages = protocol == IP_TCP                            ? timeouts->tcp
                             : protocol == IP_UDP                          ? timeouts->udp
                             : protocol == IP_ICMP || protocol == IP_ICMP6 ? timeouts->icmp
                                                                           : timeouts->other;
    return now - flow->last_seen > stages[flow_life_stage(flow)];
}

bool flow_needs_waking(const struct flow *flow, uint32_t last_visit, uint32_t now)
{
    if (flow->key.protocol != IP_TCP || (flow->seen & (SEEN_DATA | SEEN_HOME)) != SEEN_DATA)
        return false;
    uint32_t longest_wait_ends = flow->last_seen + SILENT_HOLE_SECONDS;
    return last_visit <= flow->last_seen + ONE_SIDED_HOLE_SECONDS ||
           (last_visit <= longest_wait_ends && now > longest_wait_ends);
}

/* A forged SYN must not wipe an open stream, so there it counts only once the server accepts it. */
bool flow_is_reused(struct flow *flow, const struct packet *packet)
{
    unsigned bits = flow->seen;
    uint32_t sequence = packet_tcp_sequence(packet);
    if (packet->tcp_flags & TCP_ACK)
        return (bits & SEEN_LATE_SYN) && packet_tcp_acknowledged(packet) == flow->syn_sequence + 1;
    if (sequence == flow->syn_sequence)
        return false;
    flow->syn_sequence = sequence;
    if (bits & SEEN_FIN)
        return true;
    if (bits & SEEN_DATA)
        flow->seen |= SEEN_LATE_SYN;
    return false;
}
