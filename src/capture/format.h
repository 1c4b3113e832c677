/*
 * pcap and pcapng records to frames, in place. A file's header may come again at any record, since
 * people join captures with cat.
 */
#pragma once

#include "batch.h"
#include "link.h"

enum {
    FORMAT_MAX_RECORD = 16 << 20,
    FORMAT_MAX_INTERFACES = 4096, /* in one pcapng section; packets of others are bad records */
    PCAPNG_SECTION = 0x0a0d0d0a,
};

enum parse_status {
    PARSE_AGAIN,   /* only between the parsers: another takes over */
    PARSE_PAUSED,  /* the room is full, or the next record has not all come */
    PARSE_DAMAGED, /* this and the next set the error */
    PARSE_REFUSED,
};

struct pcapng_interface {
    uint64_t ticks_per_second;
    uint64_t tick; /* in nanoseconds; 0 if that is no whole number */
    int64_t offset_seconds;
    uint32_t snap_length;
    uint8_t link;
    bool usable;
};

/* Start it zeroed, with `counters` set. */
struct format {
    struct counters *counters;
    enum { FORMAT_UNKNOWN, FORMAT_PCAP, FORMAT_PCAPNG } kind;
    bool big_endian;
    bool recognised;  /* the input began with the magic of a capture */
    bool usable_link; /* some link type could be decoded */
    bool other_link;  /* some could not: `other_link_number` */
    uint32_t other_link_number;
    size_t needed; /* for the next record to be whole */
    struct {
        uint32_t tick, record_header;
        uint8_t link;
    } pcap;
    struct {
        ARRAY_OF(struct pcapng_interface) interfaces;
        uint64_t last_time;
    } pcapng;
};

struct frame_room {
    struct frame *frames;
    size_t count, capacity;
};

/* Takes whole records from the front of `bytes`, and adds their frames to `room`. */
enum parse_status format_parse(struct format *format, struct slice *bytes, struct frame_room *room,
                               struct error *error);
void format_free(struct format *format);

/* As format_parse, but it stops at any record that could change the format or move a counter. */
void format_parse_plain(struct format *format, struct slice *bytes, struct frame_room *room);
/* Whether format_parse_plain gives under `assumed` only frames that `format` would give too. */
bool format_parses_as(const struct format *format, const struct format *assumed);
/* The length of the packet's record that `bytes` seem to begin with, or 0. */
size_t format_likely_record(const struct format *format, struct slice bytes);

void pcapng_parse_plain(struct format *format, struct slice *bytes, struct frame_room *room);
size_t pcapng_likely_record(const struct format *format, struct slice bytes);
bool format_is_pcap_magic(uint32_t magic);
enum parse_status pcapng_parse(struct format *format, struct slice *bytes, struct frame_room *room,
                               struct error *error);

static inline uint32_t load_ordered32(const uint8_t *at, bool big_endian)
{
    return big_endian ? load_be32(at) : load_le32(at);
}

static inline enum parse_status format_await(struct format *format, size_t needed)
{
    format->needed = needed;
    return PARSE_PAUSED;
}
