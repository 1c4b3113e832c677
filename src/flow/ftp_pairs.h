/*
 * Host pairs that have negotiated an FTP data connection. The first data of their new flows must be
 * tracked after what their control flows have sent. So the producer looks for the few commands that
 * negotiate, and notes where those flows' packets went. A false yes changes no result.
 */
#pragma once

#include "lifetime.h"
#include "sounder/hash.h"

struct ftp_pair {
    /* The last control packet's place, and the last batch with one on any other worker. */
    uint64_t batch, other_batch;
    uint32_t until; /* seconds */
    uint8_t worker;
    bool has_other;
};

struct ftp_pairs {
    uint64_t any[64];            /* a bit for each that was ever used, which stays in the cache */
    struct ftp_pair pairs[4096]; /* by a fixed hash */
};

enum { FTP_PORT = 21, FTP_PAIR_SECONDS = 600 };

static inline size_t ftp_pair_index(const struct ftp_pairs *pairs, const struct flow_key *key)
{
    uint64_t mixed = hash_mix(key->addresses[0].low ^ 0x9e3779b97f4a7c15U,
                              key->addresses[1].low ^ 0xd1b54a32d192ed03U);
    return mixed % COUNT_OF(pairs->pairs);
}

static inline struct ftp_pair *ftp_pairs_find(struct ftp_pairs *pairs, const struct flow_key *key,
                                              uint32_t now)
{
    size_t index = ftp_pair_index(pairs, key);
    return pairs->any[index / 64] >> index % 64 & 1 && pairs->pairs[index].until > now
               ? &pairs->pairs[index]
               : NULL;
}

static inline void ftp_pair_note(struct ftp_pair *pair, const struct sched_view *view,
                                 uint8_t worker)
{
    if (worker != pair->worker) {
        pair->other_batch = pair->batch;
        pair->has_other = true;
    }
    pair->has_other &= view->retired <= pair->other_batch;
    pair->worker = worker;
    pair->batch = view->batch;
}

/* Whether a control packet may still be in another queue than this worker's. */
static inline bool ftp_pair_is_behind(const struct ftp_pair *pair, const struct sched_view *view,
                                      uint8_t worker)
{
    return (worker != pair->worker && view->finished[pair->worker] <= pair->batch) ||
           (pair->has_other && view->retired <= pair->other_batch);
}

/* For a TCP flow's first data. */
static inline bool ftp_may_control(const struct packet *packet)
{
    struct slice payload = packet_payload(packet);
    return packet->source_port == FTP_PORT || packet->destination_port == FTP_PORT ||
           slice_starts_with(payload, SLICE("220")) || slice_starts_with(payload, SLICE("USER"));
}

/* For data of a flow that may be a control flow. */
static inline void ftp_pairs_watch(struct ftp_pairs *pairs, const struct flow_key *key,
                                   const struct packet *packet, uint32_t now)
{
    static const char starts[][5] = {"PASV", "EPSV", "PORT", "EPRT", "227 ", "229 "};
    struct slice verb = slice_head(packet_payload(packet), 4);
    bool negotiates = packet->destination_port == FTP_PORT || verb.length < 4;
    for (size_t i = 0; i < COUNT_OF(starts) && !negotiates; i++)
        negotiates = slice_equal_nocase(verb, slice_of(starts[i], 4));
    size_t index = ftp_pair_index(pairs, key);
    if (negotiates) {
        pairs->any[index / 64] |= 1ULL << index % 64;
        pairs->pairs[index].until = now + FTP_PAIR_SECONDS;
    }
}

/* For each packet of a flow: updates what is `seen` of the flow, and returns the item's marks. */
static inline unsigned ftp_pairs_mark(struct ftp_pairs *pairs, const struct flow_key *key,
                                      const struct packet *packet, uint32_t now, unsigned *seen)
{
    unsigned marks = 0;
    if (UNLIKELY(((*seen & (SEEN_DATA | SEEN_GREETING)) != SEEN_DATA) &
                 (packet->payload_length > 0) & (packet->protocol == IP_TCP))) {
        if (!(*seen & SEEN_DATA) && ftp_pairs_find(pairs, key, now))
            marks |= ITEM_ANNOUNCED;
        *seen |= ftp_may_control(packet) ? SEEN_GREETING : 0;
        if (*seen & SEEN_GREETING)
            ftp_pairs_watch(pairs, key, packet, now);
    }
    return marks | (*seen & SEEN_GREETING ? ITEM_CONTROL : 0);
}

/* For an item with ITEM_CONTROL or ITEM_ANNOUNCED, once it is placed. Returns its final marks. */
static inline unsigned ftp_pairs_order(struct ftp_pairs *pairs, const struct sched_view *view,
                                       const struct flow_key *key, uint32_t now, unsigned marks,
                                       uint8_t worker)
{
    struct ftp_pair *pair = ftp_pairs_find(pairs, key, now);
    if (!pair)
        return marks & ~(unsigned)ITEM_CONTROL;
    if (marks & ITEM_ANNOUNCED && ftp_pair_is_behind(pair, view, worker))
        marks |= ITEM_WAITS;
    if (marks & ITEM_CONTROL)
        ftp_pair_note(pair, view, worker);
    return marks;
}
