/* A sender's dealings with one peer: its sockets, probes and reports. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "parts.h"
#include "sounder/hash.h"

#define PROBE_PERIOD (NANOSECONDS / 40)
#define CONNECTION_PERIOD NANOSECONDS
#define TRIAL_PERIOD NANOSECONDS

enum { MOST_REPORTS_AT_ONCE = 64 }; /* so that a flood of them cannot hold up capture */
enum { MOST_TRIALS = 3 };           /* one that fails may count as a drop at the peer */

bool peer_open(struct peer *peer, const struct peer_config *config, uint64_t timeout,
               struct error *error)
{
    peer->config = config;
    peer->standing = (struct standing){config, timeout, .token = hash_random_seed()};
    peer->prober = config->reports ? udp_open(config->endpoint.ip_version) : -1;
    bool opened = peer->prober >= 0 || !config->reports;
    for (unsigned i = 0; i < LANES; i++) {
        peer->lanes[i] = opened ? udp_open_lane(config->endpoint.ip_version) : -1;
        opened = peer->lanes[i] >= 0;
    }
    return opened || error_set(error, "cannot open a socket to the overflow peer %s: %s",
                               config->name, strerror(errno));
}

void peer_close(struct peer *peer)
{
    if (!peer->config)
        return;
    for (unsigned i = 0; i < LANES; i++)
        if (peer->lanes[i] >= 0)
            close(peer->lanes[i]);
    if (peer->prober >= 0)
        close(peer->prober);
}

static bool connect_sockets(const struct peer *peer)
{
    const struct endpoint *place = &peer->config->endpoint;
    for (unsigned i = 0; i < LANES; i++)
        if (!udp_connect(peer->lanes[i], place))
            return false;
    return peer->prober < 0 || udp_connect(peer->prober, place);
}

/* False if the host said that nothing listens there. */
static bool take_reports(struct peer *peer, uint64_t now, struct sent_totals sent,
                         struct counters *counters)
{
    for (unsigned i = 0; i < MOST_REPORTS_AT_ONCE; i++) {
        uint8_t bytes[PROBE_LENGTH];
        ssize_t length = recv(peer->prober, bytes, sizeof bytes, MSG_DONTWAIT);
        if (length < 0)
            return errno != ECONNREFUSED;
        struct probe report;
        bool believed = probe_read(slice_of(bytes, (size_t)length), PROBE_REPORTS, &report) &&
                        standing_take_report(&peer->standing, &report, now, sent);
        counter_bump(counters,
                     believed ? COUNTER_OVERFLOW_REPORTS_RECEIVED : COUNTER_OVERFLOW_BAD_MESSAGES);
    }
    return true;
}

static bool send_probe(struct peer *peer, uint64_t now, struct sent_totals sent)
{
    uint8_t bytes[PROBE_LENGTH];
    struct probe probe = standing_next_probe(&peer->standing, now, sent);
    probe_write(&probe, PROBE_ASKS, bytes);
    peer->next_probe = now + PROBE_PERIOD;
    return send(peer->prober, bytes, sizeof bytes, MSG_DONTWAIT) >= 0 || errno == EAGAIN ||
           errno == ENOBUFS;
}

/*
 * A virtual link may deliver a train uncut, and the peer's kernel then hide or drop it. So trains
 * wait until the peer has answered a probe that was the second of one.
 */
static void try_a_train(struct peer *peer, uint64_t now, struct sent_totals sent)
{
    uint8_t bytes[2][PROBE_LENGTH];
    for (size_t i = 0; i < COUNT_OF(bytes); i++) {
        struct probe probe = standing_next_probe(&peer->standing, now, sent);
        probe_write(&probe, PROBE_ASKS, bytes[i]);
        peer->standing.trial = probe.serial;
    }
    struct segment_request request;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes}, .msg_iovlen = 1};
    udp_ask_for_segments(&message, &request, PROBE_LENGTH);
    (void)sendmsg(peer->prober, &message, MSG_DONTWAIT);
    peer->next_trial = now + TRIAL_PERIOD;
    peer->trials++;
}

/* False if the way to the peer is broken. */
static bool keep_in_touch(struct peer *peer, uint64_t now, struct sent_totals sent,
                          struct counters *counters)
{
    if (!peer->connected && now >= peer->next_connection) {
        peer->connected = connect_sockets(peer);
        peer->next_connection = now + CONNECTION_PERIOD;
        atomic_store_explicit(&peer->troubles, 0, memory_order_relaxed);
    }
    unsigned troubles = atomic_exchange_explicit(&peer->troubles, 0, memory_order_relaxed);
    if (troubles & TROUBLE_CONGESTED)
        standing_note_congestion(&peer->standing, now);
    if (!peer->standing.alive)
        peer->trials = 0;
    if (!peer->connected || troubles & TROUBLE_UNREACHABLE)
        return false;
    if (peer->prober < 0)
        return true;
    if (!take_reports(peer, now, sent, counters))
        return false;
    if (peer->standing.alive && !peer->standing.passed_trial && peer->trials < MOST_TRIALS &&
        now >= peer->next_trial)
        try_a_train(peer, now, sent);
    return now < peer->next_probe || send_probe(peer, now, sent);
}

static void tell_of_change(struct peer *peer, uint64_t now, struct counters *counters)
{
    const struct standing *standing = &peer->standing;
    bool was_alive = atomic_load_explicit(&peer->alive, memory_order_relaxed);
    bool may_be_starting = !was_alive && standing->unanswered_since &&
                           now - standing->unanswered_since <= standing->timeout;
    counter_add(counters, COUNTER_OVERFLOW_SILENCES, was_alive && !standing->alive);
    if (standing->alive && !was_alive) {
        log_notice("the overflow peer %s %s", peer->config->name,
                   peer->config->reports ? "answers" : "is taken to have room");
        peer->told_of_silence = false;
    } else if (!standing->alive && !peer->told_of_silence && !may_be_starting) {
        log_warning("the overflow peer %s is %s, and gets nothing; check %s", peer->config->name,
                    peer->config->reports ? "silent" : "unreachable",
                    peer->config->reports ? "the route to it, its overflow.listen and "
                                            "overflow.senders, and that it captures there"
                                          : "the route to it");
        peer->told_of_silence = true;
    }
}

void peer_tend(struct peer *peer, uint64_t now, struct counters *counters)
{
    struct standing *standing = &peer->standing;
    struct sent_totals sent = {atomic_load_explicit(&peer->packets, memory_order_relaxed),
                               atomic_load_explicit(&peer->bytes, memory_order_relaxed)};
    uint64_t unconfirmed = standing->unconfirmed;
    peer->connected = keep_in_touch(peer, now, sent, counters);
    if (peer->connected)
        atomic_store_explicit(&peer->payload_limit,
                              udp_payload_limit(peer->lanes[0], peer->config->endpoint.ip_version),
                              memory_order_relaxed);
    else
        standing_note_failure(standing, now, sent);
    standing_advance(standing, now, sent);
    counter_add(counters, COUNTER_OVERFLOW_UNCONFIRMED, standing->unconfirmed - unconfirmed);
    tell_of_change(peer, now, counters);
    atomic_store_explicit(&peer->room, (uint8_t)standing_room(standing, now), memory_order_relaxed);
    unsigned trains = peer->config->trains;
    atomic_store_explicit(&peer->takes_trains,
                          trains == SWITCH_CHOICE ? standing->passed_trial : trains == SWITCH_YES,
                          memory_order_relaxed);
    atomic_store_explicit(&peer->alive, standing->alive, memory_order_release);
}
