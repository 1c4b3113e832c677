/* A chunk on its way from the merge to the writer: a head, pcap records, and then their owners. */
#pragma once

#include "../sink.h"
#include "sounder/stored_packets.h"

struct chunk_head {
    uint64_t first_time;
    uint32_t length, packet_count, owner_count;
    uint8_t link;
};

struct chunk_owner {
    uint64_t id;
    uint64_t owned; /* the offset of a record, or an id with ID_OF_FRAGMENTS */
};

/* Each record of the sink is a chunk. */
extern const struct framing framing_chunks;
/* Numbered capture files, each with its index. */
extern const struct transport_type transport_captures;
