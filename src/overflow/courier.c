/* Gathers a share's packets by lane, and sends each lane's with one call, from where they lie. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "envelope.h"
#include "parts.h"
#include "sounder/hash.h"

enum { MOST_WAITING = BLOCK_MAX_FRAMES, MOST_RETRIES = 3 };

struct waiting {
    struct envelope envelope;
    struct waiting *next; /* in its lane */
};

struct courier {
    struct overflow *overflow;
    struct counters *counters;
    uint32_t fragment_id;
    size_t count;
    struct queue {
        struct waiting *first, *last;
    } queues[MOST_PEERS][LANES];
    struct waiting waiting[MOST_WAITING];
    struct mmsghdr messages[MOST_WAITING];
    struct iovec parts[MOST_WAITING][2];
};

struct courier *courier_new(struct overflow *overflow, struct counters *counters)
{
    struct courier *courier = must_allocate(1, sizeof *courier);
    courier->overflow = overflow;
    courier->counters = counters;
    courier->fragment_id = (uint32_t)hash_random_seed();
    return courier;
}

void courier_free(struct courier *courier)
{
    free(courier);
}

/* By the pair of hosts, so that a transfer stays behind the command that announces it. */
static unsigned lane_of(const struct packet *packet)
{
    struct address source = packet_source(packet), destination = packet_destination(packet);
    uint64_t pair = source.low + destination.low + source.high + destination.high;
    return (unsigned)(hash_mix(pair, 0x9e3779b97f4a7c15U) >> 32) % LANES;
}

bool courier_take(struct courier *courier, const struct item *item)
{
    if (courier->count + MOST_ENVELOPES > MOST_WAITING)
        courier_flush(courier);
    const struct packet *packet = &item->packet;
    struct queue *queue = &courier->queues[item->peer][lane_of(packet)];
    struct envelope envelopes[MOST_ENVELOPES];
    size_t count = envelopes_make(packet, item->tenant, courier->fragment_id++, envelopes);
    for (size_t i = 0; i < count; i++) {
        struct waiting *waiting = &courier->waiting[courier->count++];
        *waiting = (struct waiting){envelopes[i], NULL};
        *(queue->first ? &queue->last->next : &queue->first) = waiting;
        queue->last = waiting;
    }
    return !packet->anomaly || envelope_holds_frame(packet);
}

static size_t address_messages(struct courier *courier, struct waiting *waiting)
{
    size_t count = 0;
    for (; waiting; waiting = waiting->next, count++) {
        struct envelope *envelope = &waiting->envelope;
        struct iovec *parts = courier->parts[count];
        parts[0] = (struct iovec){envelope->head, envelope->head_length};
        parts[1] = (struct iovec){(void *)envelope->body.data, envelope->body.length};
        courier->messages[count] = (struct mmsghdr){.msg_hdr = {.msg_iov = parts, .msg_iovlen = 2}};
    }
    return count;
}

static void count_sent(struct courier *courier, struct peer *peer, const struct mmsghdr *messages,
                       size_t count)
{
    size_t limit = atomic_load_explicit(&peer->payload_limit, memory_order_relaxed);
    uint64_t bytes = 0, fragmented = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += messages[i].msg_len - VXLAN_HEADER_LENGTH;
        fragmented += messages[i].msg_len > limit;
    }
    atomic_fetch_add_explicit(&peer->packets, count, memory_order_relaxed);
    atomic_fetch_add_explicit(&peer->bytes, bytes, memory_order_relaxed);
    counter_add(courier->counters, COUNTER_OVERFLOW_PACKETS_SENT, count);
    counter_add(courier->counters, COUNTER_OVERFLOW_BYTES_SENT, bytes);
    counter_add(courier->counters, COUNTER_OVERFLOW_FRAGMENTED, fragmented);
    if (fragmented &&
        !atomic_exchange_explicit(&peer->told_of_fragments, true, memory_order_relaxed))
        log_warning("overflow to %s leaves in fragments, which costs both ends more; raise the "
                    "MTU towards it to 80 more than the watched link's",
                    peer->config->name);
}

/* 0 for an error that is the answer to an earlier packet, and says nothing of this one. */
static unsigned trouble_of(const struct peer *peer, int failure)
{
    switch (failure) {
    case EINTR:
    case EMSGSIZE: /* a router told its MTU */
        return 0;
    case ECONNREFUSED: /* Suricata captures what comes, and its host refuses it */
        return peer->config->reports ? TROUBLE_UNREACHABLE : 0;
    case EAGAIN:
    case ENOBUFS:
    case ENOMEM:
        return TROUBLE_CONGESTED;
    default:
        return TROUBLE_UNREACHABLE;
    }
}

/* A full socket is waited for, unless it stays full: the peer's flows must not cost our own. */
static void send_messages(struct courier *courier, struct peer *peer, int lane, size_t count)
{
    unsigned troubles = 0, retries = 0;
    int flags = MSG_DONTWAIT;
    for (size_t done = 0; done < count;) {
        int sent = sendmmsg(lane, courier->messages + done, (unsigned)(count - done), flags);
        if (sent > 0) {
            count_sent(courier, peer, courier->messages + done, (size_t)sent);
            done += (size_t)sent;
            retries = 0;
            continue;
        }
        int failure = errno;
        unsigned trouble = trouble_of(peer, failure);
        troubles |= trouble;
        if (failure == EAGAIN && flags) {
            flags = 0;
        } else if (trouble || ++retries == MOST_RETRIES) {
            size_t lost = failure == ENOBUFS || !trouble ? 1 : count - done;
            counter_add(courier->counters, COUNTER_OVERFLOW_SEND_FAILED, lost);
            done += lost;
            retries = 0;
        }
    }
    if (troubles)
        atomic_fetch_or_explicit(&peer->troubles, troubles, memory_order_relaxed);
}

void courier_flush(struct courier *courier)
{
    for (size_t i = 0; courier->count && i < courier->overflow->config.peer_count; i++) {
        struct peer *peer = &courier->overflow->peers[i];
        for (unsigned lane = 0; lane < LANES; lane++) {
            struct queue *queue = &courier->queues[i][lane];
            send_messages(courier, peer, peer->lanes[lane],
                          address_messages(courier, queue->first));
            queue->first = NULL;
        }
    }
    courier->count = 0;
}
