/* EVE's `drop` event, and the `verdict` that alerts have too. */
#include "eve.h"
#include "inline/verdicts.h"

void eve_add_verdict(struct text *json, const struct sighting *sighting,
                     const struct decision *decision)
{
    unsigned flags = sighting->packet ? decision->verdict.flags : 0;
    bool sender = flags & VERDICT_REJECT_SENDER, receiver = flags & VERDICT_REJECT_RECEIVER;
    json_open_object(json, "verdict");
    json_string(json, "action",
                decision->verdict.flags & VERDICT_DROP ? "drop"
                : decision->passes                     ? "pass"
                                                       : "alert");
    if (sender || receiver) {
        /* Suricata's words, which take the sender for the client. */
        json_string(json, "reject-target", !receiver ? "to_client" : sender ? "both" : "to_server");
        json_open_array(json, "reject");
        json_string(json, NULL, sighting->key->protocol == IP_TCP ? "tcp-reset" : "icmp-prohib");
        json_close_array(json);
    }
    json_close_object(json);
}

static void add_ip_header(struct text *json, const struct packet *packet)
{
    const uint8_t *ip = packet->frame + packet->network;
    if (packet->ip_version == 4) {
        json_number(json, "len", load_be16(ip + 2));
        json_number(json, "tos", ip[1]);
        json_number(json, "ttl", ip[8]);
        json_number(json, "ipid", load_be16(ip + 4));
    } else if (packet->ip_version == 6) {
        json_number(json, "len", load_be16(ip + 4));
        json_number(json, "tc", load_be32(ip) >> 20 & 0xff);
        json_number(json, "hoplimit", ip[7]);
        json_number(json, "flowlbl", load_be32(ip) & 0xfffff);
    }
}

static void add_transport_header(struct text *json, const struct packet *packet)
{
    static const char *const flags[] = {"fin", "syn", "rst", "psh", "ack", "urg"};
    const uint8_t *header = packet->frame + packet->transport;
    if (packet_is(packet, IP_TCP)) {
        json_number(json, "tcpseq", packet_tcp_sequence(packet));
        json_number(json, "tcpack", packet_tcp_acknowledged(packet));
        json_number(json, "tcpwin", packet_tcp_window(packet));
        for (unsigned bit = 0; bit < COUNT_OF(flags); bit++)
            json_bool(json, flags[bit], packet->tcp_flags >> bit & 1);
        json_number(json, "tcpres", header[12] & 0xf);
        json_number(json, "tcpurgp", load_be16(header + 18));
    } else if (packet_is(packet, IP_UDP)) {
        json_number(json, "udplen", load_be16(header + 4));
    } else if (packet_is_icmp(packet) && packet->transport + 8U <= packet->frame_length) {
        json_number(json, "icmp_id", load_be16(header + 4));
        json_number(json, "icmp_seq", load_be16(header + 6));
    }
}

void eve_drop(const struct output *output, struct page page, const struct sighting *sighting,
              uint64_t flow_id, const struct decision *decision)
{
    const struct eve_drop_config *config = &((const struct eve_config *)output->config)->drop;
    struct text *json = page.text;
    if (!config->enabled || (decision->is_repeat && !config->all_packets))
        return;
    eve_begin(output, page,
              (struct eve_event){"drop", sighting, sighting->side, .flow_id = flow_id});
    if (flow_id)
        json_string(json, "direction",
                    sighting->direction == TO_SERVER ? "to_server" : "to_client");
    json_open_object(json, "drop");
    add_ip_header(json, sighting->packet);
    add_transport_header(json, sighting->packet);
    json_string(json, "reason", reason_table[decision->reason].name);
    json_close_object(json);
    if (config->verdict)
        eve_add_verdict(json, sighting, decision);
    if (config->alerts && decision->cause)
        eve_add_rule(output, json, decision->cause);
    eve_end(json);
}
