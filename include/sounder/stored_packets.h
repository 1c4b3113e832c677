/*
 * The formats of stored packets, for their writer and for `extract`. A capture file is written in
 * chunks of about 1 MB, each compressed by itself. Its index, .NAME.idx, gets a section for each
 * chunk once that is written, so it is of use while the file grows and after a crash. Numbers are
 * in the host's byte order. docs/packets.md has the layout.
 */
#pragma once

#include "sounder/capture.h"
#include "sounder/text.h"

#define INDEX_SUFFIX ".idx"

enum { INDEX_MAGIC = 0x58444953, INDEX_VERSION = 1 };
enum { CHUNK_SIZE = 1 << 20, MOST_STORED_FRAME = 256 << 10 };

enum compression { COMPRESSION_NONE, COMPRESSION_LZ4, COMPRESSION_ZSTD };

struct index_head {
    uint32_t magic, version;
    uint32_t link_number, compression;
};

/* It is followed by its ids, of 8 bytes each, and then by its entries. */
struct index_section {
    uint64_t offset;                /* of the chunk in the capture file */
    uint32_t stored_length, length; /* as compressed, and as packets */
    uint32_t id_count, entry_count;
};

/* An id is a flow's, or with this bit that of the fragments of one datagram. */
#define ID_OF_FRAGMENTS ((uint64_t)1 << 63)
/* In place of an offset: the packets of another id, whose number follows, belong to this one too.
 */
#define ENTRY_INCLUDES ((uint32_t)1 << 31)

struct index_entry {
    uint32_t id;     /* its number in the section */
    uint32_t offset; /* of a packet's record in the chunk */
};

/* The caller frees it. */
char *capture_path_of_index(const char *index);

struct pcap_record {
    uint32_t seconds, microseconds, length, wire_length;
};

void pcap_add_header(struct text *text, uint16_t link_number);
void pcap_add_frame(struct text *text, const struct frame *frame);

/* A pcapng section with an interface for each enum link_type, and a packet in it. */
void pcapng_add_header(struct text *text);
void pcapng_add_frame(struct text *text, const struct frame *frame, struct slice comment);

struct compressor {
    enum compression kind;
    int level;
    bool checksum;
    struct text made;
};

/* One whole frame of the format, which lasts until the next call. */
struct slice compressor_run(struct compressor *compressor, struct slice plain);
/* False unless `stored` is a frame of exactly `length` bytes. */
bool compression_undo(enum compression kind, struct slice stored, uint8_t *plain, size_t length);
