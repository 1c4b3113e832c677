/* Tells the formats apart, and parses pcap. */
#include "format.h"

#include <stdlib.h>

enum { PCAP_FILE_HEADER = 24, PCAP_LINK_AT = 20, PCAP_LINK_MASK = 0xffff };

static const struct pcap_variant {
    uint32_t magic, tick, record_header;
} variants[] = {
    {0xa1b2c3d4, 1000, 16},
    {0xa1b23c4d, 1, 16},
    {0xa1b2cd34, 1000, 24}, /* patched tcpdumps, still found in routers */
};

static const struct pcap_variant *find_variant(uint32_t magic)
{
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        if (variants[i].magic == magic || variants[i].magic == __builtin_bswap32(magic))
            return &variants[i];
    return NULL;
}

bool format_is_pcap_magic(uint32_t magic)
{
    return find_variant(magic) != NULL;
}

static enum parse_status parse_file_header(struct format *format, struct slice *bytes,
                                           struct error *error)
{
    if (bytes->length < sizeof(uint32_t))
        return format_await(format, sizeof(uint32_t));
    uint32_t magic = load_le32(bytes->data);
    const struct pcap_variant *variant = find_variant(magic);
    if (!variant && magic != PCAPNG_SECTION) {
        error_set(error, "not a capture; Sounder reads pcap and pcapng, plain or packed with "
                         "gzip, xz or zstd");
        return PARSE_REFUSED;
    }
    format->recognised = true;
    if (!variant) {
        format->kind = FORMAT_PCAPNG;
        return PARSE_AGAIN;
    }
    if (bytes->length < PCAP_FILE_HEADER)
        return format_await(format, PCAP_FILE_HEADER);
    format->big_endian = magic != variant->magic;
    uint32_t link = load_ordered32(bytes->data + PCAP_LINK_AT, format->big_endian) & PCAP_LINK_MASK;
    if (!link_from_number(link, &format->pcap.link)) {
        link_refuse(link, error);
        return PARSE_REFUSED;
    }
    *bytes = slice_from(*bytes, PCAP_FILE_HEADER);
    format->kind = FORMAT_PCAP;
    format->usable_link = true;
    format->pcap.tick = variant->tick;
    format->pcap.record_header = variant->record_header;
    return PARSE_AGAIN;
}

/* Inlined once for each byte order. */
__attribute__((always_inline)) static inline enum parse_status
parse_records(struct format *format, struct slice *bytes, struct frame_room *room, bool big_endian)
{
    const size_t header = format->pcap.record_header;
    const uint64_t tick = format->pcap.tick;
    const uint8_t link = format->pcap.link;
    const uint8_t *at = bytes->data;
    const uint8_t *const end = at + bytes->length;
    struct frame *frame = room->frames + room->count;
    enum parse_status status = format_await(format, header);

    for (; frame < room->frames + room->capacity && (size_t)(end - at) >= header; frame++) {
        uint32_t length = load_ordered32(at + 8, big_endian);
        /* Read as a record, the header of a further file has a length of 0 or a huge one. */
        if (UNLIKELY(length - 1 >= FORMAT_MAX_RECORD)) {
            bool restarts = format_is_pcap_magic(load_le32(at)) || load_le32(at) == PCAPNG_SECTION;
            if (restarts || length) {
                status = restarts ? PARSE_AGAIN : PARSE_DAMAGED;
                break;
            }
        }
        if (UNLIKELY(header + length > (size_t)(end - at))) {
            format->needed = header + length;
            break;
        }
        uint32_t wire_length = load_ordered32(at + 12, big_endian);
        *frame = (struct frame){
            .data = at + header,
            .time = load_ordered32(at, big_endian) * NANOSECONDS +
                    load_ordered32(at + 4, big_endian) * tick,
            .length = length,
            .wire_length = MAX_OF(wire_length, length),
            .link = link,
        };
        at += header + length;
    }
    room->count = (size_t)(frame - room->frames);
    *bytes = slice_of(at, (size_t)(end - at));
    return status;
}

static enum parse_status parse_pcap(struct format *format, struct slice *bytes,
                                    struct frame_room *room, struct error *error)
{
    enum parse_status status = format->big_endian ? parse_records(format, bytes, room, true)
                                                  : parse_records(format, bytes, room, false);
    if (status == PARSE_AGAIN)
        format->kind = FORMAT_UNKNOWN;
    if (status == PARSE_DAMAGED)
        error_set(error, "a record claims %u bytes",
                  load_ordered32(bytes->data + 8, format->big_endian));
    return status;
}

enum parse_status format_parse(struct format *format, struct slice *bytes, struct frame_room *room,
                               struct error *error)
{
    enum parse_status status = PARSE_AGAIN;
    while (status == PARSE_AGAIN) {
        if (format->kind == FORMAT_PCAP)
            status = parse_pcap(format, bytes, room, error);
        else if (format->kind == FORMAT_PCAPNG)
            status = pcapng_parse(format, bytes, room, error);
        else
            status = parse_file_header(format, bytes, error);
    }
    return status;
}

void format_parse_plain(struct format *format, struct slice *bytes, struct frame_room *room)
{
    if (format->kind == FORMAT_PCAPNG)
        pcapng_parse_plain(format, bytes, room);
    else if (format->big_endian)
        parse_records(format, bytes, room, true);
    else
        parse_records(format, bytes, room, false);
}

bool format_parses_as(const struct format *format, const struct format *assumed)
{
    if (format->kind != assumed->kind || format->big_endian != assumed->big_endian)
        return false;
    if (format->kind == FORMAT_PCAP)
        return format->pcap.tick == assumed->pcap.tick && format->pcap.link == assumed->pcap.link &&
               format->pcap.record_header == assumed->pcap.record_header;
    bool same = format->pcapng.interfaces.count >= assumed->pcapng.interfaces.count;
    for (size_t i = 0; same && i < assumed->pcapng.interfaces.count; i++) {
        const struct pcapng_interface *a = &format->pcapng.interfaces.items[i];
        const struct pcapng_interface *b = &assumed->pcapng.interfaces.items[i];
        same = a->ticks_per_second == b->ticks_per_second && a->link == b->link &&
               a->offset_seconds == b->offset_seconds && a->usable == b->usable;
    }
    return same;
}

size_t format_likely_record(const struct format *format, struct slice bytes)
{
    enum { SHORTEST_FRAME = 14, LONGEST_FRAME = 1 << 16 };
    if (format->kind == FORMAT_PCAPNG)
        return pcapng_likely_record(format, bytes);
    if (bytes.length < format->pcap.record_header)
        return 0;
    uint32_t length = load_ordered32(bytes.data + 8, format->big_endian);
    if (LIKELY(length - SHORTEST_FRAME > LONGEST_FRAME))
        return 0;
    uint64_t fraction = load_ordered32(bytes.data + 4, format->big_endian);
    uint32_t missing = load_ordered32(bytes.data + 12, format->big_endian) - length;
    return fraction * format->pcap.tick < NANOSECONDS && missing <= LONGEST_FRAME
               ? format->pcap.record_header + length
               : 0;
}

void format_free(struct format *format)
{
    free(format->pcapng.interfaces.items);
}
