#include "datagram.h"

#include <stdlib.h>

struct piece {
    struct piece *next;
    uint64_t rank; /* the greater wins an overlap */
    uint32_t offset, length;
    /* At offset 0 only: the fragment, whose headers then precede the data in `bytes`. */
    struct packet head;
    uint8_t bytes[];
};

/* The headers of tunnels and of these links would state wrong lengths or promise a checksum. */
static bool becomes_raw_ip(const struct packet *fragment)
{
    return fragment->flags & PACKET_INNER || fragment->link == LINK_RADIOTAP ||
           fragment->link == LINK_PPI || fragment->link == LINK_NFLOG;
}

static struct slice headers_to_keep(const struct packet *fragment)
{
    if (packet_fragment_place(fragment).offset)
        return slice_of(fragment->frame, 0);
    return slice_from(slice_of(fragment->frame, fragment->transport),
                      becomes_raw_ip(fragment) ? fragment->network : 0);
}

size_t datagram_cost(const struct packet *fragment)
{
    return sizeof(struct piece) + headers_to_keep(fragment).length + ip_body(fragment).length;
}

static uint64_t rank_of(enum fragment_policy policy, uint32_t offset, uint32_t arrival)
{
    uint64_t starts_first = (uint64_t)~offset << 32;
    switch (policy) {
    case FRAGMENTS_BSD:
        return starts_first | ~arrival;
    case FRAGMENTS_LINUX:
        return starts_first | arrival;
    case FRAGMENTS_FIRST:
        return ~arrival;
    default:
        return arrival;
    }
}

static bool is_covered(const struct datagram *datagram, uint32_t unit)
{
    return unit / 64 < COUNT_OF(datagram->covered) && datagram->covered[unit / 64] >> unit % 64 & 1;
}

static bool covers_all(const struct datagram *datagram, uint32_t first, uint32_t end)
{
    while (first < end && is_covered(datagram, first))
        first++;
    return first >= end;
}

static void cover(struct datagram *datagram, uint32_t first, uint32_t end)
{
    for (uint32_t unit = first; unit < end; unit++)
        datagram->covered[unit / 64] |= 1ULL << unit % 64;
    while (is_covered(datagram, datagram->whole_units))
        datagram->whole_units++;
}

static struct piece *piece_new(const struct packet *fragment, uint32_t offset)
{
    struct slice headers = headers_to_keep(fragment), data = ip_body(fragment);
    struct piece *piece = malloc(datagram_cost(fragment));
    if (!piece)
        return NULL;
    *piece = (struct piece){.offset = offset, .length = (uint32_t)data.length};
    if (!offset) {
        piece->head = *fragment;
        piece->head.network = (uint16_t)(headers.length - fragment->transport + fragment->network);
        piece->head.transport = (uint16_t)headers.length;
    }
    memcpy(piece->bytes, headers.data, headers.length);
    memcpy(piece->bytes + headers.length, data.data, data.length);
    return piece;
}

enum counter datagram_add(struct datagram *datagram, const struct packet *fragment,
                          enum fragment_policy policy)
{
    struct fragment_place place = packet_fragment_place(fragment);
    uint32_t end = place.offset + (uint32_t)ip_body(fragment).length;
    /* The first fragment that claims to be the last is believed. Only it may end inside a unit. */
    bool ends = !place.more && !datagram->has_end;
    uint32_t first_unit = place.offset / DATAGRAM_UNIT;
    uint32_t end_unit = (end + (ends ? DATAGRAM_UNIT - 1 : 0)) / DATAGRAM_UNIT;
    if (datagram->piece_count >= DATAGRAM_MAX_PIECES && !ends &&
        covers_all(datagram, first_unit, end_unit))
        return COUNTER_DEFRAG_IGNORED;

    struct piece *piece = piece_new(fragment, place.offset);
    if (!piece)
        return COUNTER_DEFRAG_MEMCAP;
    piece->rank = rank_of(policy, place.offset, datagram->piece_count++);
    piece->next = datagram->pieces;
    datagram->pieces = piece;
    datagram->memory += datagram_cost(fragment);
    cover(datagram, first_unit, end_unit);
    if (ends) {
        datagram->has_end = true;
        datagram->length = end;
    }
    datagram->ends_differ |= !place.more && end != datagram->length;
    return COUNTER_NONE;
}

bool datagram_is_whole(const struct datagram *datagram)
{
    return datagram->has_end && datagram->whole_units * DATAGRAM_UNIT >= datagram->length;
}

static struct piece *merge_by_rank(struct piece *a, struct piece *b)
{
    struct piece *merged = NULL, **tail = &merged;
    while (a && b) {
        struct piece **lesser = a->rank < b->rank ? &a : &b;
        *tail = *lesser;
        tail = &(*lesser)->next;
        *lesser = *tail;
    }
    *tail = a ? a : b;
    return merged;
}

/* A merge sort from the bottom up: runs[n] is empty or holds 2^n pieces. */
static struct piece *sort_by_rank(struct piece *pieces)
{
    struct piece *runs[32] = {0};
    while (pieces) {
        struct piece *run = pieces;
        pieces = run->next;
        run->next = NULL;
        size_t size = 0;
        for (; runs[size]; size++) {
            run = merge_by_rank(runs[size], run);
            runs[size] = NULL;
        }
        runs[size] = run;
    }
    for (size_t size = 0; size < COUNT_OF(runs); size++)
        pieces = merge_by_rank(runs[size], pieces);
    return pieces;
}

static struct slice piece_data(const struct piece *piece)
{
    return slice_of(piece->bytes + piece->head.transport, piece->length);
}

/* Writes the pieces, weakest first. False if any of them then differs from the result. */
static bool paint(const struct datagram *datagram, uint8_t *body)
{
    for (const struct piece *piece = datagram->pieces; piece; piece = piece->next)
        if (piece->offset < datagram->length)
            memcpy(body + piece->offset, piece_data(piece).data,
                   MIN_OF(piece->length, datagram->length - piece->offset));
    struct slice result = slice_of(body, datagram->length);
    for (const struct piece *piece = datagram->pieces; piece; piece = piece->next)
        if (!slice_starts_with(slice_from(result, piece->offset), piece_data(piece)))
            return false;
    return true;
}

/* The winner among the pieces at offset 0 gives the headers. */
static const struct piece *leading_piece(const struct datagram *datagram)
{
    const struct piece *leader = NULL;
    for (const struct piece *piece = datagram->pieces; piece; piece = piece->next)
        if (!piece->offset)
            leader = piece;
    INVARIANT(leader);
    return leader;
}

/* Makes a copy of the leader's IP header say that it is no fragment. */
static void mend_header(const struct piece *leader, uint8_t *ip, size_t stated)
{
    const struct packet *head = &leader->head;
    struct slice headers = slice_from(slice_of(leader->bytes, head->transport), head->network);
    if (head->ip_version == 6) {
        ip[ipv6_fragment_link(headers)] = head->protocol;
        store_be16(ip + 4, stated);
        return;
    }
    store_be16(ip + 2, stated);
    store_be16(ip + 6, 0);
    store_be16(ip + 10, 0);
    store_be16(ip + 10, checksum_of(slice_of(ip, headers.length)));
}

static void decode_whole(const struct packet *head, struct slice frame, struct decoding decoding)
{
    bool inner = head->flags & PACKET_INNER;
    *decoding.packet = (struct packet){
        .frame = frame.data,
        .frame_length = (uint32_t)frame.length,
        .wire_length = frame.length & PACKET_LENGTH_MASK,
        .inner_link = head->inner_link,
        .vlans = {head->vlans[0], head->vlans[1]},
        .flags = inner ? PACKET_REASSEMBLED | PACKET_INNER : PACKET_REASSEMBLED,
        .link = (becomes_raw_ip(head) ? LINK_RAW_IP : head->link) & PACKET_LINK_MASK,
        .interface = head->interface,
    };
    link_decode(decoding, head->ip_version == 4 ? ETHER_IPV4 : ETHER_IPV6,
                slice_from(frame, head->network));
}

void *datagram_assemble(struct datagram *datagram, struct decoding decoding)
{
    datagram->pieces = sort_by_rank(datagram->pieces);
    const struct piece *leader = leading_piece(datagram);
    const struct packet *head = &leader->head;
    bool ipv4 = head->ip_version == 4;
    size_t headers = head->transport - (size_t)(ipv4 ? 0 : IPV6_FRAGMENT_HEADER);
    size_t length = headers + datagram->length;
    size_t stated = length - head->network - (ipv4 ? 0 : IPV6_HEADER);
    bool too_large = stated > DATAGRAM_MAX_LENGTH;
    if (too_large)
        decoding_count(decoding,
                       ipv4 ? COUNTER_IPV4_FRAG_PKT_TOO_LARGE : COUNTER_IPV6_FRAG_PKT_TOO_LARGE);
    uint8_t *frame = too_large ? NULL : malloc(length);
    if (!frame) {
        counter_add(decoding.decoder->counters,
                    too_large ? COUNTER_DEFRAG_IGNORED : COUNTER_DEFRAG_MEMCAP,
                    datagram->piece_count);
        return NULL;
    }
    memcpy(frame, leader->bytes, headers);
    mend_header(leader, frame + head->network, stated);
    bool agreed = paint(datagram, frame + headers) && !datagram->ends_differ;
    decode_whole(head, slice_of(frame, length), decoding);
    decoding_count(decoding,
                   ipv4 ? COUNTER_DEFRAG_IPV4_REASSEMBLED : COUNTER_DEFRAG_IPV6_REASSEMBLED);
    if (!agreed)
        decoding_anomaly(decoding, ipv4 ? COUNTER_IPV4_FRAG_OVERLAP : COUNTER_IPV6_FRAG_OVERLAP);
    return frame;
}

void datagram_clear(struct datagram *datagram)
{
    while (datagram->pieces) {
        struct piece *piece = datagram->pieces;
        datagram->pieces = piece->next;
        free(piece);
    }
}
