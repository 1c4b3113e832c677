/* Gathers a share's packets by lane, and sends each lane's with one call, from where they lie. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "parts.h"
#include "sounder/clock.h"
#include "sounder/hash.h"
#include "train.h"

enum { MOST_RETRIES = 3 };

struct courier {
    struct overflow *overflow;
    struct counters *counters;
    uint32_t fragment_id;
    size_t count;
    struct waves waves;
    struct queued_envelope waiting[MOST_WAITING];

    /* For the lane at hand. The first three go together. */
    struct train trains[MOST_WAITING];
    struct mmsghdr messages[MOST_WAITING];
    struct segment_request requests[MOST_WAITING];
    struct iovec parts[3 * MOST_WAITING];
    uint8_t padding[LARGEST_UDP_PAYLOAD];
};

struct courier *courier_new(struct overflow *overflow, struct counters *counters)
{
    struct courier *courier = must_allocate(1, sizeof *courier);
    courier->overflow = overflow;
    courier->counters = counters;
    courier->fragment_id = (uint32_t)hash_random_seed();
    memset(courier->padding, OVERFLOW_PADDING, sizeof courier->padding);
    return courier;
}

void courier_free(struct courier *courier)
{
    free(courier);
}

/* Order is kept by the pair of hosts, so a transfer stays behind the command that announces it. */
static uint32_t hash_of_pair(const struct packet *packet)
{
    struct address source = packet_source(packet), destination = packet_destination(packet);
    uint64_t pair = source.low + destination.low + source.high + destination.high;
    return (uint32_t)(hash_mix(pair, 0x9e3779b97f4a7c15U) >> 32);
}

bool courier_take(struct courier *courier, const struct item *item)
{
    if (courier->count + MOST_ENVELOPES > MOST_WAITING)
        courier_flush(courier);
    const struct packet *packet = &item->packet;
    uint32_t pair = hash_of_pair(packet);
    struct envelope envelopes[MOST_ENVELOPES];
    size_t count = envelopes_make(packet, item->tenant, courier->fragment_id++, envelopes);
    for (size_t i = 0; i < count; i++) {
        struct queued_envelope *waiting = &courier->waiting[courier->count++];
        *waiting = (struct queued_envelope){envelopes[i], item->peer, pair % LANES, NULL};
        waves_add(&courier->waves, waiting, pair);
    }
    return !packet->anomaly || envelope_holds_frame(packet);
}

/* Gives the first envelope after the train. */
static struct queued_envelope *list_parts(struct courier *courier, struct train train,
                                          struct msghdr *message)
{
    struct iovec *parts = message->msg_iov;
    struct queued_envelope *each = train.first;
    for (unsigned left = train.count; left--; each = each->next) {
        struct envelope *envelope = &each->envelope;
        *parts++ = (struct iovec){envelope->head, envelope->head_length};
        *parts++ = (struct iovec){(void *)envelope->body.data, envelope->body.length};
        if (left && envelope_size(envelope) < train.size)
            *parts++ = (struct iovec){courier->padding, train.size - envelope_size(envelope)};
    }
    message->msg_iovlen = (size_t)(parts - message->msg_iov);
    return each;
}

/* Envelopes that are larger than `largest` go alone. Gives the number of trains. */
static size_t make_trains(struct courier *courier, struct queued_envelope *first, size_t largest)
{
    const struct train_limits limits = {largest, courier->overflow->config.padding_percent};
    size_t count = 0;
    for (struct iovec *parts = courier->parts; first; count++) {
        struct train train = courier->trains[count] = train_form(first, limits);
        struct msghdr *message = &courier->messages[count].msg_hdr;
        *message = (struct msghdr){.msg_iov = parts};
        first = list_parts(courier, train, message);
        if (train.count > 1)
            udp_ask_for_segments(message, &courier->requests[count], train.size);
        parts += message->msg_iovlen;
    }
    return count;
}

static void count_sent(struct courier *courier, struct peer *peer, size_t first, size_t end)
{
    size_t limit = atomic_load_explicit(&peer->payload_limit, memory_order_relaxed);
    uint64_t packets = 0, bytes = 0, fragmented = 0;
    for (size_t i = first; i < end; i++) {
        packets += courier->trains[i].count;
        bytes += courier->messages[i].msg_len;
        fragmented += courier->trains[i].size > limit;
    }
    bytes -= packets * VXLAN_HEADER_LENGTH;
    atomic_fetch_add_explicit(&peer->packets, packets, memory_order_relaxed);
    atomic_fetch_add_explicit(&peer->bytes, bytes, memory_order_relaxed);
    counter_add(courier->counters, COUNTER_OVERFLOW_PACKETS_SENT, packets);
    counter_add(courier->counters, COUNTER_OVERFLOW_BYTES_SENT, bytes);
    counter_add(courier->counters, COUNTER_OVERFLOW_TRAINS, end - first);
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

/* As when the MTU has just shrunk, or under IPsec on older kernels. */
static bool refuses_trains(int failure)
{
    return failure == EINVAL || failure == EIO || failure == EMSGSIZE;
}

/* A full socket is waited for, unless it stays full: the peer's flows must not cost our own. */
static void send_queue(struct courier *courier, struct peer *peer, int lane,
                       struct queued_envelope *first)
{
    bool in_trains = atomic_load_explicit(&peer->takes_trains, memory_order_relaxed);
    size_t count = make_trains(
        courier, first,
        in_trains ? atomic_load_explicit(&peer->payload_limit, memory_order_relaxed) : 0);
    unsigned troubles = 0, retries = 0;
    int flags = MSG_DONTWAIT;
    for (size_t done = 0; done < count;) {
        int sent = sendmmsg(lane, courier->messages + done, (unsigned)(count - done), flags);
        int failure = errno;
        if (sent > 0) {
            count_sent(courier, peer, done, done + (size_t)sent);
            done += (size_t)sent;
            retries = 0;
        } else if (courier->trains[done].count > 1 && refuses_trains(failure)) {
            count = make_trains(courier, courier->trains[done].first, 0);
            done = 0;
        } else if (failure == EAGAIN && flags) {
            troubles |= TROUBLE_CONGESTED;
            flags = 0;
        } else if (trouble_of(peer, failure) || ++retries == MOST_RETRIES) {
            troubles |= trouble_of(peer, failure);
            for (size_t end = failure == ENOBUFS || retries == MOST_RETRIES ? done + 1 : count;
                 done < end; done++)
                counter_add(courier->counters, COUNTER_OVERFLOW_SEND_FAILED,
                            courier->trains[done].count);
            retries = 0;
        }
    }
    if (troubles)
        atomic_fetch_or_explicit(&peer->troubles, troubles, memory_order_relaxed);
}

void courier_flush(struct courier *courier)
{
    if (!courier->count)
        return;
    uint64_t start = clock_steady();
    struct envelope_queue queues[MOST_PEERS][LANES] = {0};
    for (struct queued_envelope *each = waves_drain(&courier->waves), *next; each; each = next) {
        next = each->next;
        envelope_queue_add(&queues[each->peer][each->lane], each);
    }
    for (size_t i = 0; i < courier->overflow->config.peer_count; i++) {
        struct peer *peer = &courier->overflow->peers[i];
        for (unsigned lane = 0; lane < LANES; lane++)
            send_queue(courier, peer, peer->lanes[lane], queues[i][lane].first);
    }
    courier->count = 0;
    counter_add(courier->counters, COUNTER_OVERFLOW_SEND_TIME, clock_steady() - start);
}
