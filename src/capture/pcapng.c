#include "format.h"

enum block_type { INTERFACE = 1, OBSOLETE_PACKET = 2, SIMPLE_PACKET = 3, ENHANCED_PACKET = 6 };
enum option_code { OPTION_END = 0, OPTION_RESOLUTION = 9, OPTION_OFFSET = 14 };
enum {
    BYTE_ORDER_MAGIC = 0x1a2b3c4d,
    BLOCK_HEADER = 8,
    BLOCK_FRAMING = 12,
    INTERFACE_HEADER = 8,
    PACKET_HEADER = 20,
};

static uint16_t load16(const struct format *format, const uint8_t *at)
{
    return format->big_endian ? load_be16(at) : load_le16(at);
}

static uint32_t load32(const struct format *format, const uint8_t *at)
{
    return load_ordered32(at, format->big_endian);
}

/* A power of ten, or of two if the top bit is set. One too fine for 64 bits becomes the finest. */
static uint64_t ticks_per_second(uint8_t resolution)
{
    uint64_t base = resolution & 0x80 ? 2 : 10;
    uint64_t ticks = 1;
    for (int power = resolution & 0x7f; power > 0 && ticks <= UINT64_MAX / base; power--)
        ticks *= base;
    return ticks;
}

static void read_options(const struct format *format, struct slice options,
                         struct pcapng_interface *interface)
{
    struct slice head;
    struct slice value;
    while (cursor_take(&options, 4, &head) && load16(format, head.data) != OPTION_END &&
           cursor_take(&options, load16(format, head.data + 2), &value)) {
        uint16_t code = load16(format, head.data);
        if (code == OPTION_RESOLUTION && value.length == 1)
            interface->ticks_per_second = ticks_per_second(value.data[0]);
        if (code == OPTION_OFFSET && value.length == 8)
            interface->offset_seconds =
                (int64_t)(format->big_endian ? load_be64(value.data) : load_le64(value.data));
        options = slice_from(options, -value.length % 4);
    }
}

static void add_interface(struct format *format, struct slice body)
{
    if (format->pcapng.interfaces.count == FORMAT_MAX_INTERFACES)
        return;
    struct pcapng_interface *interface = ARRAY_PUSH(&format->pcapng.interfaces);
    *interface = (struct pcapng_interface){.ticks_per_second = 1000000};
    struct slice header;
    if (!cursor_take(&body, INTERFACE_HEADER, &header))
        return;
    uint16_t link = load16(format, header.data);
    interface->usable = link_from_number(link, &interface->link);
    interface->snap_length = load32(format, header.data + 4);
    read_options(format, body, interface);
    if (NANOSECONDS % interface->ticks_per_second == 0)
        interface->tick = NANOSECONDS / interface->ticks_per_second;
    format->usable_link |= interface->usable;
    if (!interface->usable) {
        format->other_link = true;
        format->other_link_number = link;
    }
}

/* Kept to the years that pcap can hold, so that sums of times and timeouts cannot overflow. */
static uint64_t packet_time(const struct pcapng_interface *interface, uint64_t ticks)
{
    const __int128_t latest = (__int128_t)UINT32_MAX * NANOSECONDS;
    __int128_t time = LIKELY(interface->tick)
                          ? (__int128_t)ticks * interface->tick
                          : (__int128_t)ticks * NANOSECONDS / interface->ticks_per_second;
    time += (__int128_t)interface->offset_seconds * NANOSECONDS;
    return time < 0 ? 0 : (uint64_t)MIN_OF(time, latest);
}

static const struct pcapng_interface *find_interface(const struct format *format, uint32_t index)
{
    return index < format->pcapng.interfaces.count ? &format->pcapng.interfaces.items[index] : NULL;
}

/* Both give the packet's interface, or NULL for a bad record. */
static const struct pcapng_interface *read_packet(struct format *format, uint32_t type,
                                                  struct slice body, struct frame *frame)
{
    struct slice header;
    if (!cursor_take(&body, PACKET_HEADER, &header))
        return NULL;
    const uint8_t *at = header.data;
    const struct pcapng_interface *interface =
        find_interface(format, type == ENHANCED_PACKET ? load32(format, at) : load16(format, at));
    *frame = (struct frame){.data = body.data,
                            .length = load32(format, at + 12),
                            .wire_length = load32(format, at + 16)};
    if (!interface || frame->length > body.length)
        return NULL;
    uint64_t ticks = (uint64_t)load32(format, at + 4) << 32 | load32(format, at + 8);
    frame->time = format->pcapng.last_time = packet_time(interface, ticks);
    return interface;
}

/* It has no time of its own, so it takes that of the packet before. */
static const struct pcapng_interface *read_simple_packet(const struct format *format,
                                                         struct slice body, struct frame *frame)
{
    const struct pcapng_interface *interface = find_interface(format, 0);
    struct slice header;
    if (!interface || !cursor_take(&body, sizeof(uint32_t), &header))
        return NULL;
    uint32_t wire_length = load32(format, header.data);
    body = slice_head(body, wire_length);
    if (interface->snap_length)
        body = slice_head(body, interface->snap_length);
    *frame = (struct frame){.data = body.data,
                            .time = format->pcapng.last_time,
                            .length = (uint32_t)body.length,
                            .wire_length = wire_length};
    return interface;
}

static void add_packet(struct format *format, uint32_t type, struct slice body,
                       struct frame_room *room)
{
    struct frame *frame = &room->frames[room->count];
    const struct pcapng_interface *interface = type == SIMPLE_PACKET
                                                   ? read_simple_packet(format, body, frame)
                                                   : read_packet(format, type, body, frame);
    if (UNLIKELY(!interface || !interface->usable)) {
        counter_bump(format->counters,
                     interface ? COUNTER_CAPTURE_UNKNOWN_LINK : COUNTER_CAPTURE_BAD_RECORDS);
        return;
    }
    frame->link = interface->link;
    frame->wire_length = MAX_OF(frame->wire_length, frame->length);
    room->count++;
}

static bool begin_section(struct format *format, const uint8_t *magic, struct error *error)
{
    format->pcapng.interfaces.count = 0;
    format->big_endian = load_be32(magic) == BYTE_ORDER_MAGIC;
    return load32(format, magic) == BYTE_ORDER_MAGIC ||
           error_set(error, "a pcapng section has no byte-order mark");
}

enum parse_status pcapng_parse(struct format *format, struct slice *bytes, struct frame_room *room,
                               struct error *error)
{
    while (room->count < room->capacity && bytes->length >= BLOCK_FRAMING) {
        const uint8_t *at = bytes->data;
        uint32_t type = load32(format, at);
        if (UNLIKELY(type == PCAPNG_SECTION) && !begin_section(format, at + BLOCK_HEADER, error))
            return format->usable_link ? PARSE_DAMAGED : PARSE_REFUSED;
        if (UNLIKELY(type != ENHANCED_PACKET) && format_is_pcap_magic(type)) {
            format->kind = FORMAT_UNKNOWN;
            return PARSE_AGAIN;
        }
        uint32_t length = load32(format, at + 4);
        if (UNLIKELY(length < BLOCK_FRAMING || length % 4 || length > FORMAT_MAX_RECORD)) {
            error_set(error, "a block claims %u bytes", length);
            return PARSE_DAMAGED;
        }
        if (!cursor_skip(bytes, length))
            return format_await(format, length);
        struct slice body = slice_of(at + BLOCK_HEADER, length - BLOCK_FRAMING);
        if (type == ENHANCED_PACKET || type == SIMPLE_PACKET || type == OBSOLETE_PACKET)
            add_packet(format, type, body, room);
        else if (type == INTERFACE)
            add_interface(format, body);
    }
    return format_await(format, BLOCK_FRAMING);
}

size_t pcapng_likely_record(const struct format *format, struct slice bytes)
{
    if (bytes.length < BLOCK_FRAMING || load32(format, bytes.data) != ENHANCED_PACKET)
        return 0;
    uint32_t length = load32(format, bytes.data + 4);
    return length < BLOCK_FRAMING || length % 4 || length > FORMAT_MAX_RECORD ? 0 : length;
}

void pcapng_parse_plain(struct format *format, struct slice *bytes, struct frame_room *room)
{
    while (room->count < room->capacity) {
        size_t length = pcapng_likely_record(format, *bytes);
        if (!length || length > bytes->length)
            return;
        struct frame *frame = &room->frames[room->count];
        struct slice body = slice_of(bytes->data + BLOCK_HEADER, length - BLOCK_FRAMING);
        const struct pcapng_interface *interface =
            read_packet(format, ENHANCED_PACKET, body, frame);
        if (!interface || !interface->usable)
            return;
        frame->link = interface->link;
        frame->wire_length = MAX_OF(frame->wire_length, frame->length);
        room->count++;
        *bytes = slice_from(*bytes, length);
    }
}
