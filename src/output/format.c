#include "format.h"

#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>
#include <time.h>

#include "sounder/flow_id.h"

static const struct calendar_minute *minute_of(struct calendar *calendar, uint64_t time)
{
    uint64_t number = time / NANOSECONDS / 60;
    struct calendar_minute *minute = &calendar->minutes[number % COUNT_OF(calendar->minutes)];
    if (UNLIKELY(minute->end != (number + 1) * 60)) {
        minute->end = (number + 1) * 60;
        time_t start = (time_t)(number * 60);
        struct tm date;
        INVARIANT(localtime_r(&start, &date) &&
                  strftime(minute->iso, sizeof minute->iso, "%Y-%m-%dT%H:%M:", &date) &&
                  strftime(minute->american, sizeof minute->american, "%m/%d/%Y-%H:%M:", &date) &&
                  strftime(minute->zone, sizeof minute->zone, "%z", &date));
    }
    return minute;
}

static void add_digits(struct text *text, uint64_t number, size_t count)
{
    char *out = text_reserve(text, count);
    text->length += count;
    for (; count; number /= 10)
        out[--count] = (char)('0' + number % 10);
}

static void add_seconds(struct text *text, uint64_t time)
{
    add_digits(text, time / NANOSECONDS % 60, 2);
    text_add_char(text, '.');
    add_digits(text, time % NANOSECONDS / 1000, 6);
}

void json_time(struct text *json, const char *key, struct calendar *calendar, uint64_t time)
{
    const struct calendar_minute *minute = minute_of(calendar, time);
    json_raw(json, key, SLICE("\""));
    text_add(json, slice_of(minute->iso, sizeof minute->iso - 1));
    add_seconds(json, time);
    text_add(json, slice_of(minute->zone, sizeof minute->zone - 1));
    text_add_char(json, '"');
}

void text_add_log_time(struct text *text, struct calendar *calendar, uint64_t time)
{
    const struct calendar_minute *minute = minute_of(calendar, time);
    text_add(text, slice_of(minute->american, sizeof minute->american - 1));
    add_seconds(text, time);
}

void text_add_stats_time(struct text *text, struct calendar *calendar, uint64_t time)
{
    struct slice rest = slice_of_string(minute_of(calendar, time)->american);
    text_add(text, slice_split(&rest, '-'));
    text_add(text, SLICE(" -- "));
    text_add(text, rest);
    add_digits(text, time / NANOSECONDS % 60, 2);
}

void json_address(struct text *json, const char *key, struct address address, unsigned ip_version)
{
    json_raw(json, key, SLICE("\""));
    text_add_address(json, address, ip_version);
    text_add_char(json, '"');
}

void text_add_protocol(struct text *text, uint8_t protocol)
{
    static const char *const names[UINT8_MAX + 1] = {
        [0] = "HOPOPT",     [1] = "ICMP",        [2] = "IGMP",       [3] = "GGP",
        [4] = "IP-in-IP",   [6] = "TCP",         [8] = "EGP",        [9] = "IGP",
        [17] = "UDP",       [33] = "DCCP",       [41] = "IPv6",      [43] = "IPv6-Route",
        [44] = "IPv6-Frag", [46] = "RSVP",       [47] = "GRE",       [50] = "ESP",
        [51] = "AH",        [53] = "SWIPE",      [55] = "MOBILE",    [58] = "IPv6-ICMP",
        [77] = "SUN-ND",    [59] = "IPv6-NoNxt", [60] = "IPv6-Opts", [88] = "EIGRP",
        [89] = "OSPF",      [103] = "PIM",       [112] = "VRRP",     [115] = "L2TP",
        [132] = "SCTP",     [136] = "UDPLite",
    };
    if (names[protocol])
        text_add_string(text, names[protocol]);
    else
        add_digits(text, protocol, 3);
}

void json_protocol(struct text *json, uint8_t protocol)
{
    json_raw(json, "proto", SLICE("\""));
    text_add_protocol(json, protocol);
    text_add_char(json, '"');
}

uint16_t link_number(enum link_type link)
{
    static const uint16_t numbers[] = {
        [LINK_ETHERNET] = 1,   [LINK_RAW_IP] = 101, [LINK_LOOPBACK] = 0, [LINK_COOKED] = 113,
        [LINK_COOKED2] = 276,  [LINK_PPP] = 9,      [LINK_HDLC] = 104,   [LINK_WIFI] = 105,
        [LINK_RADIOTAP] = 127, [LINK_PPI] = 192,    [LINK_NFLOG] = 239,  [LINK_PFLOG] = 117,
    };
    return numbers[link];
}

uint64_t flow_id_of(const struct sighting *sighting)
{
    return sighting->totals ? flow_id_from(sighting->key, sighting->totals->start) : 0;
}

static uint16_t icmp_reply_type(uint8_t protocol, uint16_t request)
{
    if (protocol == IP_ICMP6)
        return request == 128 || request == 130 || request == 133 || request == 135 ||
                       request == 139 || request == 144
                   ? request + 1
                   : 0;
    if (request == 10)
        return 9;
    return request == 13 || request == 15 || request == 17 ? request + 1 : 0;
}

static uint8_t *put_big_endian(uint8_t *at, uint64_t number, unsigned size)
{
    while (size--)
        *at++ = (uint8_t)(number >> (8 * size));
    return at;
}

void json_community_id(struct text *json, const struct sighting *sighting, uint16_t seed,
                       bool version_8)
{
    const struct flow_key *key = sighting->key;
    uint16_t ports[2] = {key->ports[0], key->ports[1]};
    bool icmp = key->protocol == IP_ICMP || key->protocol == IP_ICMP6;
    if (icmp) {
        bool opened_by_request = sighting->icmp[0] == ports[0];
        ports[client_side_of(sighting) ^ opened_by_request] =
            icmp_reply_type(key->protocol, ports[0]);
    }
    /* Between equal addresses Suricata 7 orders the ports by their low byte first. */
    bool lesser_port =
        version_8 ? ports[1] < ports[0] : __builtin_bswap16(ports[1]) < __builtin_bswap16(ports[0]);
    unsigned lesser = address_less(key->addresses[1], key->addresses[0]) ||
                      (address_equal(key->addresses[1], key->addresses[0]) && lesser_port);
    uint8_t tuple[40], digest[SHA_DIGEST_LENGTH];
    uint8_t *at = put_big_endian(tuple, seed, 2);
    for (unsigned i = 0; i < 2; i++) {
        struct address address = key->addresses[lesser ^ i];
        at = put_big_endian(at, address.high, key->ip_version == 6 ? 8 : 0);
        at = put_big_endian(at, address.low, key->ip_version == 6 ? 8 : 4);
    }
    at = put_big_endian(at, (uint64_t)key->protocol << 8, 2);
    at = put_big_endian(at, (uint64_t)ports[lesser] << 16 | ports[!lesser], 4);
    SHA_CTX sha1; /* SHA1() would look its algorithm up each time, under a lock */
    SHA1_Init(&sha1);
    SHA1_Update(&sha1, tuple, (size_t)(at - tuple));
    SHA1_Final(digest, &sha1);
    json_raw(json, "community_id", SLICE("\"1:"));
    text_add_base64(json, slice_of(digest, sizeof digest));
    text_add_char(json, '"');
}
