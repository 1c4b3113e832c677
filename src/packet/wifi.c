/* 802.11: radiotap, data frames in the clear, and the subframes of an A-MSDU. */
#include "layers.h"

enum { WIFI_HEADER = 24, WIFI_FCS = 4, SUBFRAME_HEADER = 14 };
enum { KIND_MASK = 0x0f, KIND_DATA = 0x08, KIND_NO_BODY = 0x40, KIND_QOS = 0x80 };
enum { BOTH_WAYS = 0x03, MORE_FRAGMENTS = 0x04, PROTECTED = 0x40, HT_CONTROL = 0x80 };
enum { QOS_AGGREGATE = 0x80 };

uint32_t wifi_pass_checksum(struct decoding decoding, struct slice *rest, struct radio radio)
{
    /* Its receiver threw it away too, and its bytes would displace the retransmission's. */
    if (radio.damaged)
        return decoding_dead_end(decoding, COUNTER_IEEE80211_BAD_FCS);
    if (radio.has_fcs)
        link_drop_trailer(decoding, rest, WIFI_FCS);
    return radio.padded ? ETHER_WIFI_PADDED : ETHER_WIFI;
}

/* The flags follow the bitmaps of fields that are present, and an aligned timestamp if any. */
static bool read_radiotap_flags(struct slice header, uint8_t *flags)
{
    enum { HAS_TIMESTAMP = 1, HAS_FLAGS = 2, TIMESTAMP = 8 };
    struct slice fields = slice_from(header, 4);
    uint32_t present;
    if (!cursor_le32(&fields, &present))
        return false;
    for (uint32_t bitmap = present; bitmap >> 31;)
        if (!cursor_le32(&fields, &bitmap))
            return false;
    size_t padding = (header.length - fields.length) % TIMESTAMP;
    if (present & HAS_TIMESTAMP && !cursor_skip(&fields, padding + TIMESTAMP))
        return false;
    return !(present & HAS_FLAGS) || cursor_u8(&fields, flags);
}

uint32_t wifi_pass_radiotap(struct decoding decoding, struct slice *rest)
{
    enum { RADIOTAP_HEADER = 8, HAS_FCS = 0x10, PADDED = 0x20, BAD_FCS = 0x40 };
    if (rest->length < RADIOTAP_HEADER)
        return decoding_dead_end(decoding, COUNTER_RADIOTAP_HEADER_TOO_SMALL);
    if (rest->data[0])
        return decoding_dead_end(decoding, COUNTER_RADIOTAP_UNSUPPORTED_VERSION);
    struct slice header;
    uint8_t flags = 0;
    if (!cursor_take(rest, load_le16(rest->data + 2), &header) ||
        !read_radiotap_flags(header, &flags))
        return decoding_dead_end(decoding, COUNTER_RADIOTAP_BAD_HEADER_LENGTH);
    struct radio radio = {
        .has_fcs = flags & HAS_FCS, .padded = flags & PADDED, .damaged = flags & BAD_FCS};
    return wifi_pass_checksum(decoding, rest, radio);
}

static bool starts_with_snap(struct slice bytes)
{
    return slice_starts_with(bytes, SLICE("\xaa\xaa\x03\0\0"));
}

/* In a mesh, a header with up to two more addresses comes before LLC. */
static uint32_t pass_body(struct decoding decoding, struct slice *rest)
{
    if (rest->length && rest->data[0] <= 2) {
        struct slice behind_mesh = slice_from(*rest, 6 + (size_t)rest->data[0] * 6);
        if (starts_with_snap(behind_mesh))
            *rest = behind_mesh;
    }
    if (slice_starts_with(*rest, SLICE("\xaa\xaa")))
        return ETHER_LLC;
    return decoding_give_up(decoding, COUNTER_DECODER_UNKNOWN_ETHERTYPE);
}

static void mark_aggregate(struct decoding decoding, struct slice subframes)
{
    struct packet *packet = decoding.packet;
    if (!decoding_mark(decoding, slice_from(subframes, subframes.length), &packet->transport))
        return;
    decoding_count(decoding, COUNTER_IEEE80211_AGGREGATES);
    packet->network = (uint16_t)(packet->transport - subframes.length);
    packet->payload = packet->transport;
    packet->flags |= PACKET_TUNNEL;
}

uint32_t wifi_pass_header(struct decoding decoding, uint32_t type, struct slice *rest)
{
    if (rest->length < 2)
        return decoding_dead_end(decoding, COUNTER_IEEE80211_HEADER_TOO_SMALL);
    /* Cisco swaps the bytes of each field, which puts the direction in the place of version 0. */
    bool swapped = type == ETHER_WIFI_ANY_ORDER && rest->data[0] & BOTH_WAYS;
    uint8_t kind = rest->data[swapped], flags = rest->data[!swapped];
    if (kind & 3)
        return decoding_dead_end(decoding, COUNTER_IEEE80211_UNSUPPORTED_VERSION);
    if ((kind & KIND_MASK) != KIND_DATA || kind & KIND_NO_BODY)
        return ETHER_NOTHING;
    decoding_count(decoding, COUNTER_DECODER_IEEE80211);

    size_t qos_at = WIFI_HEADER + ((flags & BOTH_WAYS) == BOTH_WAYS ? 6U : 0U), length = qos_at;
    if (kind & KIND_QOS)
        length += flags & HT_CONTROL ? 6 : 2;
    if (type == ETHER_WIFI_PADDED)
        length += -length % 4;
    struct slice header;
    if (!cursor_take(rest, length, &header))
        return decoding_dead_end(decoding, COUNTER_IEEE80211_HEADER_TOO_SMALL);

    /* Drivers and controllers that decrypt a frame, or take it apart, may leave its bits set. */
    bool plain = starts_with_snap(*rest), later_fragment = !plain && header.data[22 + swapped] & 15;
    if (flags & PROTECTED && !plain)
        return decoding_give_up(decoding, COUNTER_IEEE80211_PROTECTED);
    if (flags & MORE_FRAGMENTS || later_fragment)
        decoding_count(decoding, COUNTER_IEEE80211_FRAGMENTS);
    if (later_fragment)
        return ETHER_NOTHING;
    if (kind & KIND_QOS && (header.data[qos_at] | header.data[qos_at + swapped]) & QOS_AGGREGATE &&
        !plain) {
        mark_aggregate(decoding, *rest);
        return ETHER_NOTHING;
    }
    return pass_body(decoding, rest);
}

bool packet_take_subframe(struct decoder *decoder, struct packet *aggregate, struct packet *inner)
{
    struct slice rest =
        slice_from(slice_of(aggregate->frame, aggregate->transport), aggregate->network);
    /* Not every carrier says that it kept the checksum. */
    if (rest.length <= WIFI_FCS)
        return false;
    struct slice header;
    if (!cursor_take(&rest, SUBFRAME_HEADER, &header)) {
        counter_bump(decoder->counters, COUNTER_IEEE80211_SUBFRAME_TOO_SMALL);
        return false;
    }
    size_t stated = load_be16(header.data + 12), padding = -(SUBFRAME_HEADER + stated) % 4;
    aggregate->network = (uint16_t)(slice_from(rest, stated + padding).data - aggregate->frame);
    struct slice body = slice_head(rest, stated);
    *inner = packet_inside(aggregate, body);
    struct decoding decoding = {decoder, inner};
    if (stated > rest.length)
        decoding_anomaly(decoding, COUNTER_IEEE80211_SUBFRAME_TOO_SMALL);
    uint32_t type = pass_body(decoding, &body);
    link_decode(decoding, type, body);
    return true;
}
