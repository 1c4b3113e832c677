#include "attempt.h"
#include "numbers/quic.h"

struct quic_attempt {
    struct quic_stream streams[2];
    uint32_t version;  /* of its first packet */
    struct quic_id id; /* from which the keys come */
    bool first;        /* of its flow, and kept however many follow */
};

static struct slice id_slice(const struct quic_id *id)
{
    return slice_of(id->bytes, id->size);
}

static void set_id(struct quic_id *id, struct slice bytes)
{
    id->size = (uint8_t)bytes.length;
    memcpy(id->bytes, bytes.data, bytes.length);
}

void quic_stream_clear(struct quic_stream *stream, struct pool *pool)
{
    bytes_free(&stream->crypto, pool);
    bytes_free(&stream->arrived, pool);
    stream->complete = 0;
}

static void free_attempt(struct quic_attempt *attempt, struct pool *pool)
{
    if (!attempt)
        return;
    quic_stream_clear(&attempt->streams[TO_SERVER], pool);
    quic_stream_clear(&attempt->streams[TO_CLIENT], pool);
    pool_give(pool, attempt, sizeof *attempt);
}

void quic_attempts_free(struct quic_attempts *attempts, struct pool *pool)
{
    for (size_t i = 0; i < QUIC_MAX_ATTEMPTS; i++)
        free_attempt(attempts->recent[i], pool);
}

void quic_attempts_note_retry(struct quic_attempts *attempts, struct slice id)
{
    set_id(&attempts->retry_id, id);
    attempts->retried = true;
}

/* Records that packet `number` belongs to the attempt at `place`. */
static struct quic_stream *use_attempt(struct quic_attempts *attempts, size_t place,
                                       enum direction direction, uint64_t number)
{
    struct quic_attempt *attempt = attempts->recent[place];
    for (; place; place--)
        attempts->recent[place] = attempts->recent[place - 1];
    attempts->recent[0] = attempt;
    struct quic_stream *stream = &attempt->streams[direction];
    stream->next_number = MAX_OF(stream->next_number, number + 1);
    return stream;
}

static struct quic_stream *add_attempt(struct quic_attempts *attempts,
                                       struct proto_context *context, uint32_t version,
                                       struct slice id, uint64_t number)
{
    struct quic_attempt *attempt = pool_zeroed(context->pool, sizeof *attempt);
    if (!attempt) {
        counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
        return NULL;
    }
    attempt->version = version;
    set_id(&attempt->id, id);
    attempt->first = !attempts->recent[0];
    size_t place = QUIC_MAX_ATTEMPTS - 1;
    if (attempts->recent[place] && attempts->recent[place]->first)
        place--;
    struct quic_attempt *oldest = attempts->recent[place];
    if (oldest &&
        (oldest->streams[TO_SERVER].crypto.length || oldest->streams[TO_CLIENT].crypto.length))
        proto_anomaly(context, COUNTER_QUIC_TOO_MANY_ATTEMPTS);
    free_attempt(oldest, context->pool);
    attempts->recent[place] = attempt;
    return use_attempt(attempts, place, context->direction, number);
}

/*
 * A client that sends to its first ID in another version has started over. One that follows the
 * server into a compatible version (RFC 9368) sends to the server's ID, and goes on.
 */
static bool starts_over(const struct quic_attempt *attempt, enum direction direction,
                        const struct quic_initial *packet)
{
    return direction == TO_SERVER && packet->version != attempt->version &&
           slice_equal(packet->destination, id_slice(&attempt->id));
}

struct quic_stream *quic_attempts_open(struct quic_attempts *attempts,
                                       struct proto_context *context,
                                       const struct quic_initial *packet, struct slice *frames)
{
    enum direction direction = context->direction;
    for (size_t i = 0; i < QUIC_MAX_ATTEMPTS && attempts->recent[i]; i++) {
        const struct quic_attempt *attempt = attempts->recent[i];
        uint64_t number = attempt->streams[direction].next_number;
        if (!starts_over(attempt, direction, packet) &&
            quic_initial_open(context, packet, id_slice(&attempt->id), &number, frames))
            return use_attempt(attempts, i, direction, number);
    }
    /* Packet numbers go on after a Retry. */
    uint64_t number = attempts->recent[0] ? attempts->recent[0]->streams[direction].next_number : 0;
    if (direction == TO_SERVER &&
        quic_initial_open(context, packet, packet->destination, &number, frames))
        return add_attempt(attempts, context, packet->version, packet->destination, number);
    struct slice retry_id = id_slice(&attempts->retry_id);
    if (attempts->retried && quic_initial_open(context, packet, retry_id, &number, frames))
        return add_attempt(attempts, context, packet->version, retry_id, number);
    proto_anomaly(context, COUNTER_QUIC_FAILED_DECRYPT);
    return NULL;
}
