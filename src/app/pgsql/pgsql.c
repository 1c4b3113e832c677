/*
 * PostgreSQL's protocol 3. A transaction is a request, and what the server sends until it waits for
 * the client again. Rows are counted and not kept.
 */
#include "numbers/pgsql.h"
#include "numbers/tls.h"
#include "pgsql.h"
#include "sounder/preamble.h"
#include "wire/records.h"
#include "wire/waiting.h"

enum { PGSQL_PORT = 5432, OPENING_SIZE = 8, LONGEST_OPENING = 10000, LONGEST_MESSAGE = 1 << 30 };
enum { LONGEST_REQUEST = 1 << 20, LONGEST_RESPONSE = 64 << 10, COUNT_SIZE = 2 };
enum { CANCEL_CODE = 80877102, SSL_CODE = 80877103, GSS_CODE = 80877104 };

struct pgsql {
    struct record_stream streams[2];
    struct waiting waiting; /* their keys are their kinds */
    struct bytes response;  /* to the oldest of them */
    struct pgsql_totals totals;
    uint64_t transactions;
    uint32_t authentication; /* the step that the server last asked for */
    bool in_batch;           /* an extended query has begun, and Sync has not ended it */
    bool encryption_asked;
};

/* Recognition. */

/* The kind of a client's first message, which has no letter; or PGSQL_NO_REQUEST. */
static unsigned opening_kind(const uint8_t head[OPENING_SIZE])
{
    uint32_t length = load_be32(head), code = load_be32(head + 4);
    if (length == OPENING_SIZE)
        return code == SSL_CODE   ? PGSQL_SSL_REQUEST
               : code == GSS_CODE ? PGSQL_GSS_REQUEST
                                  : PGSQL_NO_REQUEST;
    if (length < OPENING_SIZE || length > LONGEST_OPENING)
        return PGSQL_NO_REQUEST;
    return code == CANCEL_CODE ? PGSQL_CANCEL : code >> 16 == 3 ? PGSQL_STARTUP : PGSQL_NO_REQUEST;
}

/* A query that begins with text, or the server's word that it is ready for one. */
static enum probe_result message_begins(struct slice data)
{
    enum { TEXT_TESTED = 5 };
    uint8_t letter = data.data[0];
    if (letter != 'Q' && letter != 'P' && letter != 'Z')
        return PROBE_NO;
    if (data.length <= PGSQL_HEADER_SIZE)
        return PROBE_MORE;
    uint32_t length = load_be32(data.data + 1);
    struct slice body = slice_from(data, PGSQL_HEADER_SIZE);
    if (letter == 'Z')
        return length == 5 && body.data[0] && strchr("ITE", body.data[0]) ? PROBE_SERVER : PROBE_NO;
    if (length > LONGEST_REQUEST || length <= sizeof length + TEXT_TESTED)
        return PROBE_NO;
    body = slice_head(body, TEXT_TESTED);
    for (size_t i = 0; i < body.length; i++) {
        uint8_t byte = body.data[i];
        if (byte > '~' || (byte < ' ' && !ascii_is_space(byte) && (byte || letter == 'Q')))
            return PROBE_NO;
    }
    return body.length < TEXT_TESTED ? PROBE_MORE : PROBE_CLIENT;
}

static enum probe_result pgsql_search(const struct probe_input *input)
{
    return probe_has_port(input, PGSQL_PORT) ? message_begins(input->data) : PROBE_NO;
}

static enum probe_result pgsql_probe(const struct probe_input *input)
{
    struct slice data = input->data;
    if (!slice_starts_with(SLICE("\0\0"), slice_head(data, 2)))
        return PROBE_NO;
    if (data.length < OPENING_SIZE)
        return PROBE_MORE;
    unsigned kind = opening_kind(data.data);
    uint32_t length = load_be32(data.data);
    if (probe_has_port(input, PGSQL_PORT) && length >= OPENING_SIZE && length <= LONGEST_OPENING &&
        (kind || data.length == length))
        return probe_sent_by(input, TO_SERVER);
    if (kind == PGSQL_STARTUP && data.length < length)
        return PROBE_MORE;
    if (!kind || (kind == PGSQL_STARTUP && !memmem(data.data, length, "\0user", sizeof "\0user")))
        return PROBE_NO;
    return probe_sent_by(input, TO_SERVER);
}

/* Transactions. */

static void add_totals(struct proto_context *context, const struct pgsql_totals *totals)
{
    message_add_known(context, BUFFER_PGSQL_TOTALS, slice_of(totals, sizeof *totals));
}

static bool has_response(const struct pgsql *pgsql)
{
    const struct pgsql_totals *totals = &pgsql->totals;
    return pgsql->response.length || totals->encryption_answer || totals->rows.count ||
           totals->copied_out.count;
}

/* Logs the oldest request with the response so far. Either may be missing. */
static void end_transaction(struct pgsql *pgsql, struct proto_context *context)
{
    struct waiting_request *request = pgsql->waiting.oldest;
    if (!request && !has_response(pgsql))
        return;
    pgsql->totals.transaction = request ? request->transaction : pgsql->transactions++;
    pgsql->totals.request_kind = request ? request->key : PGSQL_NO_REQUEST;
    message_begin(context, context->direction, pgsql->totals.transaction);
    add_totals(context, &pgsql->totals);
    if (request)
        message_add_known(context, BUFFER_PGSQL_REQUEST, bytes_slice(&request->bytes));
    if (has_response(pgsql))
        message_add_known(context, BUFFER_PGSQL_RESPONSE, bytes_slice(&pgsql->response));
    message_send(context, MESSAGE_LOG);
    if (request)
        waiting_remove(&pgsql->waiting, context->pool, request);
    pgsql->response.length = 0;
    pgsql->totals = (struct pgsql_totals){0};
}

/* Parse, Bind, Describe, Execute and Close. */
static bool is_extended(unsigned kind)
{
    return strchr("PBDEC", (int)kind);
}

/* `waits` is false for a statement in the middle of a batch, and for what gets no answer. */
static void deliver_request(struct pgsql *pgsql, struct proto_context *context, unsigned kind,
                            struct slice body, bool waits)
{
    bool alone = kind == 'X' || kind == PGSQL_CANCEL;
    if (!pgsql->waiting.oldest && (waits || alone))
        end_transaction(pgsql, context); /* what the server said unasked */
    struct pgsql_totals totals = {.request_kind = kind};
    /* Suricata gives extended queries no numbers, so they share the one before them. */
    bool shares = is_extended(kind) && pgsql->transactions;
    totals.transaction = shares ? pgsql->transactions - 1 : pgsql->transactions++;
    if (waits)
        waiting_add(&pgsql->waiting, context, totals.transaction, kind, body);
    bool crowded = pgsql->waiting.count > context->config->own[APP_PGSQL][PGSQL_MOST_WAITING];
    if (crowded)
        proto_anomaly(context, COUNTER_PGSQL_TOO_MANY_TRANSACTIONS);
    message_begin(context, TO_SERVER, totals.transaction);
    add_totals(context, &totals);
    message_add_known(context, BUFFER_PGSQL_REQUEST, body);
    if (kind == 'P')
        slice_split(&body, '\0'); /* the statement's name */
    if (kind == 'P' || kind == 'Q')
        message_add(context, BUFFER_PGSQL_QUERY, slice_split(&body, '\0'));
    message_send(context, alone ? MESSAGE_LOG : 0);
    if (crowded)
        end_transaction(pgsql, context);
}

static void read_opening(struct pgsql *pgsql, struct proto_context *context, struct slice wire)
{
    unsigned kind = opening_kind(wire.data);
    if (!kind) {
        proto_anomaly(context, COUNTER_PGSQL_MALFORMED_REQUEST);
        return;
    }
    pgsql->encryption_asked = kind == PGSQL_SSL_REQUEST || kind == PGSQL_GSS_REQUEST;
    deliver_request(pgsql, context, kind, slice_from(wire, sizeof(uint32_t)), kind != PGSQL_CANCEL);
}

static void read_request(void *state, struct proto_context *context, struct slice wire,
                         uint64_t whole)
{
    struct pgsql *pgsql = state;
    unsigned kind = wire.data[0];
    struct slice body = slice_from(wire, PGSQL_HEADER_SIZE);
    if (!kind) {
        read_opening(pgsql, context, wire);
    } else if (kind == 'd') {
        pgsql->totals.copied_in.count++;
        pgsql->totals.copied_in.size += whole - PGSQL_HEADER_SIZE;
    } else if (kind == 'S') {
        pgsql->in_batch = false;
    } else if (is_extended(kind)) {
        if (kind == 'P' || !pgsql->in_batch)
            deliver_request(pgsql, context, kind, body, !pgsql->in_batch);
        pgsql->in_batch = true;
    } else if (kind != 'H') {
        if (kind == 'p' && pgsql->authentication >= PGSQL_ASKS_SASL)
            kind =
                pgsql->authentication == PGSQL_ASKS_SASL ? PGSQL_SASL_INITIAL : PGSQL_SASL_RESPONSE;
        deliver_request(pgsql, context, kind, body, kind != 'X');
    }
}

/* The kept part of a message gets a length of its own. */
static void keep_response(struct pgsql *pgsql, struct proto_context *context, struct slice wire)
{
    uint32_t at = pgsql->response.length, length = __builtin_bswap32((uint32_t)wire.length - 1);
    if (at + wire.length > LONGEST_RESPONSE)
        counter_bump(context->counters, COUNTER_PGSQL_TRUNCATED);
    else if (framing_keep(&pgsql->response, context, wire))
        memcpy(pgsql->response.data + at + 1, &length, sizeof length);
}

static void read_encryption_answer(struct pgsql *pgsql, struct proto_context *context,
                                   uint8_t letter)
{
    pgsql->totals.encryption_answer = letter;
    end_transaction(pgsql, context);
    if (letter == 'S') {
        context->switched = context->tentative = true;
        context->next_app = APP_TLS;
    }
}

static void read_response(void *state, struct proto_context *context, struct slice wire,
                          uint64_t whole)
{
    struct pgsql *pgsql = state;
    uint8_t letter = wire.data[0];
    struct slice body = slice_from(wire, PGSQL_HEADER_SIZE);
    uint16_t columns;
    pgsql->encryption_asked = false;
    if (whole == 1) {
        read_encryption_answer(pgsql, context, letter);
    } else if (letter == 'D' && cursor_be16(&body, &columns)) {
        uint64_t framing = PGSQL_HEADER_SIZE + COUNT_SIZE + columns * sizeof(uint32_t);
        pgsql->totals.rows.count++;
        pgsql->totals.rows.size += whole - MIN_OF(whole, framing);
    } else if (letter == 'd') {
        pgsql->totals.copied_out.count++;
        pgsql->totals.copied_out.size += whole - PGSQL_HEADER_SIZE;
    } else if (strchr("RSKENCTGHAc", letter)) {
        keep_response(pgsql, context, wire);
    }
    bool asks = letter == 'R' && cursor_be32(&body, &pgsql->authentication) &&
                pgsql->authentication != PGSQL_AUTHENTICATED &&
                pgsql->authentication != PGSQL_SASL_ENDS;
    if (whole > 1 && (asks || letter == 'Z' || letter == 'G'))
        end_transaction(pgsql, context);
}

/* Framing. */

/* The length of a message that begins with one of `letters`, or 0. */
static uint64_t lettered_length(struct proto_context *context, struct slice head,
                                const char *letters, enum counter malformed)
{
    uint32_t length = load_be32(head.data + 1);
    if (!head.data[0] || !strchr(letters, head.data[0]))
        proto_anomaly(context, malformed);
    else if (length < sizeof length || length > LONGEST_MESSAGE)
        proto_anomaly(context, COUNTER_PGSQL_INVALID_LENGTH);
    else
        return 1 + (uint64_t)length;
    return 0;
}

static struct record_extent read_up_to(struct proto_context *context, uint64_t whole, size_t most)
{
    if (whole > most)
        counter_bump(context->counters, COUNTER_PGSQL_TRUNCATED);
    return (struct record_extent){MIN_OF(whole, most), whole};
}

static struct record_extent measure_request(void *state, struct proto_context *context,
                                            struct slice head)
{
    (void)state;
    if (!head.data[0]) {
        uint32_t length = load_be32(head.data);
        if (length >= OPENING_SIZE && length <= LONGEST_OPENING)
            return (struct record_extent){length, length};
        proto_anomaly(context, COUNTER_PGSQL_INVALID_LENGTH);
        return (struct record_extent){0};
    }
    uint64_t whole =
        lettered_length(context, head, "QPpBCDEFHSXcdf", COUNTER_PGSQL_MALFORMED_REQUEST);
    if (strchr("QPp", head.data[0]))
        return read_up_to(context, whole, LONGEST_REQUEST);
    return (struct record_extent){MIN_OF(whole, PGSQL_HEADER_SIZE), whole};
}

static struct record_extent measure_response(void *state, struct proto_context *context,
                                             struct slice head)
{
    const struct pgsql *pgsql = state;
    uint8_t letter = head.data[0];
    if (head.length < PGSQL_HEADER_SIZE) {
        bool answer = pgsql->encryption_asked && (letter == 'S' || letter == 'N' || letter == 'G');
        return answer ? (struct record_extent){1, 1} : (struct record_extent){PGSQL_HEADER_SIZE, 0};
    }
    uint64_t whole = lettered_length(context, head, "DTCZRSKENGHWAIVcdnstv123",
                                     COUNTER_PGSQL_MALFORMED_RESPONSE);
    if (letter && strchr("RSENCA", letter))
        return read_up_to(context, whole, LONGEST_RESPONSE / 2);
    return (struct record_extent){MIN_OF(whole, PGSQL_HEADER_SIZE + 2 * sizeof(uint32_t)), whole};
}

static const struct record_format formats[] = {
    [TO_SERVER] = {PGSQL_HEADER_SIZE, measure_request, read_request, message_begins,
                   COUNTER_PGSQL_LOST_BYTES},
    [TO_CLIENT] = {1, measure_response, read_response, message_begins, COUNTER_PGSQL_LOST_BYTES},
};

static void *pgsql_open(struct proto_context *context)
{
    return pool_zeroed(context->pool, sizeof(struct pgsql));
}

static void pgsql_parse(void *state, struct proto_context *context, struct slice data)
{
    struct pgsql *pgsql = state;
    records_parse(&pgsql->streams[context->direction], &formats[context->direction], pgsql, context,
                  data);
}

static void end_all(struct pgsql *pgsql, struct proto_context *context)
{
    do
        end_transaction(pgsql, context);
    while (pgsql->waiting.oldest);
}

static void pgsql_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct pgsql *pgsql = state;
    struct record_stream *stream = &pgsql->streams[context->direction];
    records_gap(stream, &formats[context->direction], context, length);
    /* Only their order pairs requests with responses, and the gap may hold a response's end. */
    if (stream->lost && context->direction == TO_CLIENT)
        end_all(pgsql, context);
}

static void pgsql_finish(void *state, struct proto_context *context)
{
    struct pgsql *pgsql = state;
    if (waiting_finish(&pgsql->waiting, context))
        end_all(pgsql, context);
}

static void pgsql_close(void *state, struct pool *pool)
{
    struct pgsql *pgsql = state;
    records_free(pgsql->streams, pool);
    waiting_free(&pgsql->waiting, pool);
    bytes_free(&pgsql->response, pool);
    pool_give(pool, pgsql, sizeof *pgsql);
}

static const struct setting_row settings[] = {
    [PGSQL_MOST_WAITING] = {"max-tx", SETTING_NUMBER, "1024",
                            "How many of a flow's requests may wait for their responses",
                            .least = 1, .most = UINT16_MAX},
    {"stream-depth", SETTING_FIXED, "0", .help = "PostgreSQL's streams are read to their ends"},
    {0},
};

static const struct setting_row log_settings[] = {
    {"passwords", SETTING_BOOL, "no", .help = "Log passwords and their MD5 digests"},
    {0},
};

static bool pgsql_configure(struct proto_config *config, const struct setting *node,
                            struct error *error)
{
    return own_numbers_read(config->own[APP_PGSQL], settings, node, error);
}

static bool pgsql_configure_log(struct proto_config *config, const struct setting *node,
                                struct error *error)
{
    bool passwords = false;
    bool read = setting_read_bool(node, log_settings, &passwords, error);
    config->own[APP_PGSQL][PGSQL_LOGS_PASSWORDS] = passwords;
    return read;
}

const struct protocol protocol_pgsql = {
    .name = "pgsql",
    .passed_over = COUNTER_PGSQL_LOST_BYTES,
    .help = "PostgreSQL's protocol 3",
    .setting = "pgsql",
    .services = "postgresql",
    .traits = TRAIT_NO_TX_ID | TRAIT_PAST_DEPTH | TRAIT_GUIDES_TRACKING | TRAIT_OFF_BY_DEFAULT,
    .over_tcp = true,
    .usual_port = PGSQL_PORT,
    .settings = settings,
    .log_settings = log_settings,
    .configure = pgsql_configure,
    .configure_log = pgsql_configure_log,
    .first_bytes = BYTE_RANGES("\0\0"),
    .probe = pgsql_probe,
    .search = pgsql_search,
    .open = pgsql_open,
    .parse = pgsql_parse,
    .gap = pgsql_gap,
    .finish = pgsql_finish,
    .close = pgsql_close,
    .described = BUFFER_BIT(BUFFER_PGSQL_REQUEST) | BUFFER_BIT(BUFFER_PGSQL_RESPONSE) |
                 BUFFER_BIT(BUFFER_PGSQL_TOTALS),
    .describe = pgsql_describe,
};

/* TLS is found after SSLRequest while the parser is off, too. */
static bool pgsql_agreed(struct slice client, struct slice server)
{
    return client.length >= OPENING_SIZE &&
           opening_kind(client.data + client.length - OPENING_SIZE) == PGSQL_SSL_REQUEST &&
           server.data[server.length - 1] == 'S';
}

const struct upgrade upgrade_pgsql = {pgsql_agreed};
