/*
 * QUIC's Initial packets are encrypted with keys that anyone can derive from the first connection
 * ID (RFC 9001, section 5). They carry the TLS hellos. Everything after them is opaque.
 */
#pragma once

#include "sounder/proto.h"

enum { QUIC_MAX_ID_SIZE = 20, QUIC_VERSION_SIZE = 4, QUIC_SALT_SIZE = 20 };
#define QUIC_VERSION_2 0x6b3343cfU

struct quic_initial {
    struct slice header; /* up to the packet number */
    struct slice sealed; /* the packet number, the frames and their tag */
    struct slice destination;
    uint32_t version;
};

/* NULL for a version whose Initial packets cannot be read. */
const uint8_t *quic_salt(uint32_t version);
/*
 * Decrypts a packet of context->direction with the keys of `id`, into scratch memory. `number`
 * brings the packet number that is expected next, and takes this packet's on success.
 */
bool quic_initial_open(struct proto_context *context, const struct quic_initial *packet,
                       struct slice id, uint64_t *number, struct slice *frames);
void quic_free_ciphers(void *thread_state);

void quic_describe(const struct message *message, const struct proto_config *config,
                   struct text *json);
