/*
 * A client starts over, with new keys and perhaps another hello, after a Retry or a version
 * negotiation. Anyone can forge those, and Initial packets too. So none of them ends anything:
 * attempts are followed side by side, and a packet belongs to the one whose keys open it.
 */
#pragma once

#include "quic.h"

enum { QUIC_MAX_ATTEMPTS = 4 };

/* One direction of an attempt. Clients shuffle the pieces of a hello, in and across packets. */
struct quic_stream {
    struct bytes crypto;
    struct bytes arrived; /* 1 for each byte of `crypto` that has come */
    uint64_t next_number; /* one more than the largest packet number */
    uint32_t complete;    /* how many bytes have come without a hole */
};

struct quic_id {
    uint8_t bytes[QUIC_MAX_ID_SIZE], size;
};

/* Start it zeroed. */
struct quic_attempts {
    struct quic_attempt *recent[QUIC_MAX_ATTEMPTS]; /* the last one used comes first */
    struct quic_id retry_id;
    bool retried;
};

/* Decrypts a packet into scratch memory, and gives its stream. NULL is counted. */
struct quic_stream *quic_attempts_open(struct quic_attempts *attempts,
                                       struct proto_context *context,
                                       const struct quic_initial *packet, struct slice *frames);
/* A Retry's source ID gives the next keys, should the client's next packet be missed. */
void quic_attempts_note_retry(struct quic_attempts *attempts, struct slice id);
void quic_attempts_free(struct quic_attempts *attempts, struct pool *pool);
/* Drops the bytes. The stream goes on, since a decoy or a forgery may have come first. */
void quic_stream_clear(struct quic_stream *stream, struct pool *pool);
