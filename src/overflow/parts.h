/* The inside of overflow. "The tender" is the thread in overflow_tend. */
#pragma once

#include "sockets.h"
#include "sounder/overflow.h"
#include "standing.h"

/* Sockets to one peer. Their source ports let it deal flows to its threads, as RFC 7348 advises. */
enum { LANES = 8 };

enum trouble { TROUBLE_CONGESTED = 1 << 0, TROUBLE_UNREACHABLE = 1 << 1 };

struct peer {
    /* Fixed once it is open. A descriptor may be -1. */
    const struct peer_config *config;
    int lanes[LANES], prober;

    /* Written by the tender. Storing `alive` releases the connected lanes. */
    atomic_bool alive, takes_trains;
    _Atomic uint8_t room;
    _Atomic size_t payload_limit;

    /* Written by couriers, once a flush. */
    _Alignas(CACHE_LINE) _Atomic uint64_t packets, bytes;
    _Atomic unsigned troubles; /* the tender takes them */
    atomic_bool told_of_fragments;

    /* The tender's own. */
    _Alignas(CACHE_LINE) struct standing standing;
    unsigned trials;
    bool connected, told_of_silence;
    uint64_t next_probe, next_trial, next_connection;
};

struct overflow {
    struct envelope_judge judge; /* first, so that it stands for the whole */
    struct overflow_config config;
    int listener; /* or -1 */

    /* Written by the tender. */
    _Alignas(CACHE_LINE) atomic_bool overloaded;
    _Atomic uint8_t room;
    uint64_t next_round;

    struct peer peers[MOST_PEERS];
    struct {
        _Alignas(CACHE_LINE) _Atomic uint64_t received;
    } senders[MOST_SENDERS];
};

/* peer.c */
bool peer_open(struct peer *peer, const struct peer_config *config, uint64_t timeout,
               struct error *error);
void peer_close(struct peer *peer);
void peer_tend(struct peer *peer, uint64_t now, struct counters *counters);

/* arrivals.c */
enum envelope_kind arrivals_judge(struct envelope_judge *judge, const struct packet *packet,
                                  struct counters *counters);
