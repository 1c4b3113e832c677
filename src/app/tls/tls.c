/* The record layers of TLS and SSLv2. Records are never copied: their bytes pass on as they come.
 */
#include "numbers/tls.h"
#include "config.h"
#include "session.h"
#include "wire/framing.h"

enum { HTTPS_PORT = 443, HEADER_SIZE = 5, MAX_RECORD_SIZE = (16 + 2) << 10, MANY_RECORDS = 255 };

enum record_type {
    RECORD_SKIPPED, /* not on the wire: the rest of a record that needs no more reading */
    RECORD_CHANGE_CIPHER = 20,
    RECORD_ALERT,
    RECORD_HANDSHAKE,
    RECORD_APPLICATION,
    RECORD_HEARTBEAT,
};

enum { HEARTBEAT_REQUEST = 1, HEARTBEAT_RESPONSE = 2 };
enum { HEARTBEAT_HEADER_SIZE = 3, HEARTBEAT_PADDING = 16 };
enum { SSL2_MARK = 0x80, SSL2_LENGTH_SIZE = 2 };
enum { SSL2_ERROR = 0, SSL2_CLIENT_HELLO = 1, SSL2_MASTER_KEY = 2, SSL2_SERVER_HELLO = 4 };

static bool is_record_version(uint16_t version)
{
    return (version >= TLS_SSL_3 && version <= TLS_1_3) || tls_version_is_draft(version);
}

static enum probe_result probe_ssl2(const struct probe_input *input)
{
    const uint8_t *at = input->data.data;
    if (input->data.length < HEADER_SIZE)
        return PROBE_MORE;
    uint16_t version = load_be16(at + 3);
    bool known = version == TLS_SSL_2 || (version >= TLS_SSL_3 && version <= TLS_1_3);
    bool hello = at[2] == SSL2_CLIENT_HELLO &&
                 (known || (input->destination_port == HTTPS_PORT && !input->midstream));
    return hello ? PROBE_CLIENT : PROBE_NO;
}

static enum probe_result tls_probe(const struct probe_input *input)
{
    const uint8_t *at = input->data.data;
    size_t length = input->data.length;
    if (length && (at[0] & SSL2_MARK))
        return probe_ssl2(input);
    if ((length && (at[0] < RECORD_ALERT || at[0] > RECORD_APPLICATION)) ||
        (length > 1 && at[1] != TLS_SSL_3 >> 8) || (length > 2 && load_be16(at + 1) > TLS_1_3))
        return PROBE_NO;
    if (length < 3 || (input->midstream && at[0] == RECORD_HANDSHAKE && length <= HEADER_SIZE))
        return PROBE_MORE;
    /* An encrypted handshake record starts with any byte, but is unlikely to go on with a zero. */
    if (at[0] == RECORD_HANDSHAKE && length > HEADER_SIZE + 1 && !at[HEADER_SIZE + 1]) {
        if (at[HEADER_SIZE] == HANDSHAKE_CLIENT_HELLO)
            return PROBE_CLIENT;
        if (at[HEADER_SIZE] == HANDSHAKE_SERVER_HELLO)
            return PROBE_SERVER;
    }
    return PROBE_EITHER;
}

static void drop_handshake(struct tls_sender *sender)
{
    sender->handshake.length = 0;
    sender->message_size = sender->message_skip = 0;
}

static void lose_track(struct tls_session *session, struct tls_sender *sender)
{
    session->damaged = true;
    sender->phase = PHASE_LOST;
    sender->record.length = 0;
    drop_handshake(sender);
}

static void free_buffers(struct tls_session *session, struct pool *pool)
{
    for (size_t i = 0; i < COUNT_OF(session->senders); i++) {
        bytes_free(&session->senders[i].record, pool);
        bytes_free(&session->senders[i].handshake, pool);
        bytes_free(&session->senders[i].kept, pool);
    }
}

static void begin_application_data(struct tls_session *session, struct proto_context *context)
{
    const struct tls_sender *server = &session->senders[TO_CLIENT];
    if (session->early_data && !server->said_hello)
        return;
    /* A flight that the client may never take must not end the inspection. */
    if (context->direction == TO_CLIENT && server->said_hello && context->unacknowledged &&
        (!session->hello_served || !tls_was_received(session, context, session->hello_served)))
        return;
    session->has_application_data = true;
    tls_send_log(session, context);
    if (!context->config->inspect_encrypted && !session->damaged)
        context->encrypted = true;
}

/* Only the sizes can be seen: an answer should be no longer than its request. */
static void check_encrypted_heartbeat(struct tls_session *session, struct proto_context *context,
                                      uint16_t size)
{
    if (!session->heartbeat_size) {
        session->heartbeat_size = size;
        session->heartbeat_direction = (uint8_t)context->direction;
    } else if (session->heartbeat_direction == context->direction) {
        proto_anomaly(context, COUNTER_TLS_HEARTBEAT_INVALID);
    } else {
        if (size > session->heartbeat_size)
            proto_anomaly(context, COUNTER_TLS_HEARTBEAT_LEAK);
        session->heartbeat_size = 0;
    }
}

static void begin_heartbeat(struct tls_session *session, struct proto_context *context)
{
    struct tls_sender *sender = &session->senders[context->direction];
    proto_anomaly(context, COUNTER_TLS_HEARTBEAT);
    if (sender->changed_cipher)
        check_encrypted_heartbeat(session, context, (uint16_t)sender->record_left);
    else if (sender->record_left < HEARTBEAT_HEADER_SIZE)
        proto_anomaly(context, COUNTER_TLS_HEARTBEAT_INVALID);
    else
        sender->record_type = RECORD_HEARTBEAT;
}

/* `sender->record_left` already leaves out `piece`. */
static bool parse_heartbeat(struct tls_sender *sender, struct proto_context *context,
                            struct slice piece)
{
    struct slice header;
    enum peek_result result =
        record_take(&sender->record, context, &piece, HEARTBEAT_HEADER_SIZE, &header);
    if (result != PEEK_READY)
        return result == PEEK_WAIT;
    sender->record_type = RECORD_SKIPPED;
    size_t claimed = load_be16(header.data + 1), carried = piece.length + sender->record_left;
    bool request = header.data[0] == HEARTBEAT_REQUEST;
    if (request && claimed > carried)
        proto_anomaly(context, COUNTER_TLS_HEARTBEAT_OVERFLOW);
    else if (request ? claimed + HEARTBEAT_PADDING > carried : header.data[0] != HEARTBEAT_RESPONSE)
        proto_anomaly(context, COUNTER_TLS_HEARTBEAT_INVALID);
    return true;
}

static enum counter header_fault(const uint8_t *header)
{
    if (header[0] < RECORD_CHANGE_CIPHER || header[0] > RECORD_HEARTBEAT)
        return COUNTER_TLS_INVALID_RECORD_TYPE;
    if (!is_record_version(load_be16(header + 1)))
        return COUNTER_TLS_INVALID_RECORD_VERSION;
    return load_be16(header + 3) > MAX_RECORD_SIZE ? COUNTER_TLS_INVALID_RECORD_LENGTH
                                                   : COUNTER_NONE;
}

/* Whether a record begins here, and another behind it if the bytes reach so far. */
static enum probe_result record_begins(struct slice data)
{
    if (data.data[0] < RECORD_CHANGE_CIPHER || data.data[0] > RECORD_HEARTBEAT ||
        (data.length > 1 && data.data[1] != TLS_SSL_3 >> 8))
        return PROBE_NO;
    if (data.length < HEADER_SIZE)
        return PROBE_MORE;
    struct slice next = slice_from(data, HEADER_SIZE + (size_t)load_be16(data.data + 3));
    bool valid = header_fault(data.data) == COUNTER_NONE &&
                 (next.length < HEADER_SIZE || header_fault(next.data) == COUNTER_NONE);
    return valid ? PROBE_EITHER : PROBE_NO;
}

/* One header in a few million is chance, so it takes a hello, or a record that ends as it said. */
static enum probe_result tls_search(const struct probe_input *input)
{
    struct slice data = input->data;
    enum probe_result result = record_begins(data);
    if (result <= PROBE_MORE)
        return result;
    result = tls_probe(input);
    size_t end = HEADER_SIZE + (size_t)load_be16(data.data + 3);
    if (result != PROBE_EITHER || end == data.length || end + HEADER_SIZE <= data.length)
        return result;
    return PROBE_MORE;
}

/* These two return the anomaly that makes the record unreadable, or COUNTER_NONE. */
static enum counter begin_tls_record(struct tls_session *session, struct proto_context *context,
                                     const uint8_t *header)
{
    struct tls_sender *sender = &session->senders[context->direction];
    enum counter fault = header_fault(header);
    if (fault != COUNTER_NONE)
        return fault;
    if (!sender->said_hello && sender->version != load_be16(header + 1)) {
        sender->version = load_be16(header + 1);
        session->news |= header[0] == RECORD_APPLICATION;
    }
    sender->record_left = load_be16(header + 3);
    if (UNLIKELY(!sender->record_left) && header[0] != RECORD_APPLICATION)
        proto_anomaly(context, COUNTER_TLS_INVALID_HEADER);
    if (header[0] == RECORD_HANDSHAKE && !sender->changed_cipher) {
        sender->record_type = RECORD_HANDSHAKE;
    } else if (header[0] == RECORD_APPLICATION) {
        sender->record_type = RECORD_APPLICATION;
        begin_application_data(session, context);
    } else if (header[0] == RECORD_HEARTBEAT) {
        begin_heartbeat(session, context);
    } else if (header[0] == RECORD_CHANGE_CIPHER) {
        /* TLS 1.3 sends this only for show, and a second hello may follow in the clear. */
        sender->changed_cipher = !tls_chose_1_3(session);
    }
    return COUNTER_NONE;
}

static enum counter begin_ssl2_record(struct tls_session *session, struct proto_context *context,
                                      const uint8_t *header)
{
    struct tls_sender *sender = &session->senders[context->direction];
    uint32_t size = SSL2_LENGTH_SIZE + (load_be16(header) & 0x7fffU);
    if (size < HEADER_SIZE)
        return COUNTER_TLS_INVALID_SSLV2_HEADER;
    sender->record_left = size - HEADER_SIZE;
    switch (header[2]) {
    case SSL2_ERROR:
        proto_anomaly(context, COUNTER_TLS_ERROR_MESSAGE);
        return COUNTER_NONE;
    case SSL2_CLIENT_HELLO:
        tls_set_step(session, context, TLS_STEP_CLIENT_HELLO);
        sender->version = load_be16(header + 3);
        break;
    case SSL2_MASTER_KEY:
    case SSL2_SERVER_HELLO:
        tls_set_step(session, context,
                     header[2] == SSL2_MASTER_KEY ? TLS_STEP_CLIENT_KEY_EXCHANGE
                                                  : TLS_STEP_SERVER_HELLO);
        sender->version = TLS_SSL_2;
        sender->changed_cipher = true;
        break;
    default:
        return COUNTER_TLS_INVALID_RECORD_TYPE;
    }
    sender->said_hello = true;
    return COUNTER_NONE;
}

static void parse_header(struct tls_session *session, struct proto_context *context,
                         struct slice *data)
{
    struct tls_sender *sender = &session->senders[context->direction];
    struct slice header;
    enum peek_result result = record_take(&sender->record, context, data, HEADER_SIZE, &header);
    if (result == PEEK_FAILED)
        lose_track(session, sender);
    if (result != PEEK_READY)
        return;
    sender->phase = PHASE_RECORD_BODY;
    sender->record_type = RECORD_SKIPPED;
    bool ssl2 = (header.data[0] & SSL2_MARK) && !sender->changed_cipher;
    enum counter fault =
        (ssl2 ? begin_ssl2_record : begin_tls_record)(session, context, header.data);
    if (fault != COUNTER_NONE) {
        proto_anomaly(context, fault);
        proto_anomaly(context, COUNTER_TLS_INVALID_RECORD);
        lose_track(session, sender);
    }
}

static void end_record(struct tls_session *session, struct proto_context *context)
{
    struct tls_sender *sender = &session->senders[context->direction];
    bool opaque = sender->version == TLS_SSL_2 && sender->changed_cipher;
    sender->phase = opaque ? PHASE_OPAQUE : PHASE_RECORD_HEADER;
    bool mid_message = sender->message_size || sender->handshake.length;
    session->news |= sender->record_type != RECORD_APPLICATION && !mid_message;
    context->boundary = true;
}

static void parse_body(struct tls_session *session, struct proto_context *context,
                       struct slice *data)
{
    struct tls_sender *sender = &session->senders[context->direction];
    struct slice piece = slice_head(*data, sender->record_left);
    record_skip(data, &sender->record_left);
    if ((sender->record_type == RECORD_HANDSHAKE &&
         !tls_handshake_parse(session, context, piece)) ||
        (sender->record_type == RECORD_HEARTBEAT && !parse_heartbeat(sender, context, piece)))
        lose_track(session, sender);
    else if (!sender->record_left)
        end_record(session, context);
}

static void tls_parse(void *state, struct proto_context *context, struct slice data)
{
    struct tls_session *session = state;
    struct tls_sender *sender = &session->senders[context->direction];
    session->served += context->direction == TO_CLIENT ? data.length : 0;
    if (sender->phase == PHASE_LOST &&
        framing_find(&sender->record, context, &data, record_begins, COUNTER_TLS_LOST_BYTES))
        sender->phase = PHASE_RECORD_HEADER;
    for (size_t records = 0; data.length && sender->phase < PHASE_LOST && !context->encrypted;
         records++) {
        if (records == MANY_RECORDS)
            proto_anomaly(context, COUNTER_TLS_TOO_MANY_RECORDS);
        if (sender->phase == PHASE_RECORD_HEADER)
            parse_header(session, context, &data);
        if (sender->phase == PHASE_RECORD_BODY)
            parse_body(session, context, &data);
    }
    if (sender->phase == PHASE_LOST)
        counter_add(context->counters, COUNTER_TLS_LOST_BYTES, data.length);
    if (!session->hello_served && session->senders[TO_CLIENT].said_hello)
        session->hello_served = session->served;
    if (!session->certificate_served && session->senders[TO_CLIENT].sent_certificate)
        session->certificate_served = session->served;
    tls_announce(session, context);
    if (context->encrypted)
        free_buffers(session, context->pool);
}

static void tls_gap(void *state, struct proto_context *context, uint64_t length)
{
    struct tls_session *session = state;
    struct tls_sender *sender = &session->senders[context->direction];
    session->served += context->direction == TO_CLIENT ? length : 0;
    if (sender->phase == PHASE_OPAQUE)
        return;
    bool within_record = sender->phase == PHASE_RECORD_BODY && length <= sender->record_left;
    lose_track(session, sender);
    if (within_record) {
        sender->phase = PHASE_RECORD_BODY;
        sender->record_type = RECORD_SKIPPED;
        sender->record_left -= (uint32_t)length;
    }
}

static void tls_finish(void *state, struct proto_context *context)
{
    struct tls_session *session = state;
    session->finished_directions |= (uint8_t)(1U << context->direction);
    if (session->finished_directions == DIRECTIONS_BOTH)
        tls_send_log(session, context);
}

static void *tls_open(struct proto_context *context)
{
    struct tls_session *session = pool_zeroed(context->pool, sizeof *session);
    if (session && context->previous_app != APP_TLS)
        session->from_app = context->previous_app;
    return session;
}

static void tls_close(void *state, struct pool *pool)
{
    free_buffers(state, pool);
    pool_give(pool, state, sizeof(struct tls_session));
}

const struct protocol protocol_tls = {
    .name = "tls",
    .passed_over = COUNTER_TLS_LOST_BYTES,
    .help = "TLS and SSL, up to the first encrypted data",
    .setting = "tls",
    .settings = tls_settings,
    .configure = tls_configure,
    .log_settings = tls_log_settings,
    .configure_log = tls_configure_log,
    .rule_names = "tls ssl",
    .services = "ftp https imap ldap mssql mysql pop3 postgresql rdp redis sip smtp",
    .traits = TRAIT_GUIDES_TRACKING | TRAIT_PROBES_BOTH_SIDES | TRAIT_NO_TX_ID,
    .over_tcp = true,
    .usual_port = HTTPS_PORT,
    .first_bytes = BYTE_RANGES("\x15\x17\x80\xff"),
    .probe = tls_probe,
    .signs = {.client = SIGNS("\x16\3?\?\?\1"),
              .server = SIGNS("\x16\3?\?\?\2"),
              .ciphertext = SIGNS("\x17\3|\x14\3?\0\1\1\x17")},
    .search = tls_search,
    .open = tls_open,
    .parse = tls_parse,
    .gap = tls_gap,
    .finish = tls_finish,
    .close = tls_close,
    .described = TLS_DESCRIBED,
    .certificates = BUFFER_TLS_CERTS,
    .write_chain = tls_write_chain,
    .describe = tls_describe,
    .log = tls_log,
};
