/* Handshake messages, which may share a record or span several. */
#include "certificate.h"
#include "config.h"
#include "numbers/tls.h"
#include "rdp/certificates.h"
#include "session.h"
#include "wire/framing.h"

enum { MAX_MESSAGE_SIZE = 128 << 10, MAX_PROTOCOLS = 32, MAX_CHAIN = 32, MAX_NAMES = 256 };
enum { RANDOM_TIME_SIZE = 4 };

/* Keeps one more of a buffer's values, up to `most` of them. */
static void keep_another(struct tls_session *session, struct proto_context *context,
                         enum buffer buffer, struct slice value, size_t earlier, size_t most)
{
    if (earlier < most)
        tls_keep(session, context, buffer, value);
    else if (proto_wants(context, buffer))
        counter_bump(context->counters, COUNTER_TLS_TOO_MANY_VALUES);
}

static void keep_hello(struct tls_session *session, struct proto_context *context,
                       const struct tls_hello *hello)
{
    tls_keep(session, context,
             hello->from_client ? BUFFER_TLS_CLIENT_HELLO : BUFFER_TLS_SERVER_HELLO, hello->body);
    tls_keep(session, context, BUFFER_TLS_RANDOM, hello->random);
    tls_keep(session, context, BUFFER_TLS_RANDOM_TIME, slice_head(hello->random, RANDOM_TIME_SIZE));
    tls_keep(session, context, BUFFER_TLS_RANDOM_BYTES,
             slice_from(hello->random, RANDOM_TIME_SIZE));
    struct slice protocols = hello->protocols, name;
    for (size_t count = 0; tls_take_vector(&protocols, 1, &name); count++)
        keep_another(session, context, BUFFER_TLS_ALPN, name, count, MAX_PROTOCOLS);
    struct field fingerprints[TLS_MAX_FINGERPRINTS];
    size_t count = tls_fingerprints(context, hello, fingerprints);
    for (size_t i = 0; i < count; i++)
        tls_keep(session, context, fingerprints[i].buffer, fingerprints[i].value);
}

static void note_resumption(struct tls_session *session, const struct tls_hello *hello)
{
    struct slice id = slice_head(hello->session, TLS_MAX_SESSION_ID);
    if (hello->from_client) {
        session->resuming |= hello->has_ticket;
        session->early_data |= hello->has_early_data;
        session->session_id_length = (uint8_t)id.length;
        memcpy(session->session_id, id.data, id.length);
    } else if (id.length) {
        session->resuming |=
            slice_equal(id, slice_of(session->session_id, session->session_id_length));
    }
}

static void read_hello(struct tls_session *session, struct proto_context *context,
                       struct slice body)
{
    struct tls_sender *sender = &session->senders[context->direction];
    struct tls_hello hello;
    if (!tls_hello_read(body, context->direction == TO_SERVER, &hello)) {
        proto_anomaly(context, COUNTER_TLS_INVALID_HANDSHAKE);
        session->damaged = true;
        return;
    }
    tls_set_step(session, context,
                 hello.from_client ? TLS_STEP_CLIENT_HELLO : TLS_STEP_SERVER_HELLO);
    if (hello.anomaly != COUNTER_NONE)
        proto_anomaly(context, hello.anomaly);
    note_resumption(session, &hello);
    if (hello.server_name.length && !session->has_name) {
        session->has_name = true;
        tls_keep(session, context, BUFFER_TLS_SNI, hello.server_name);
    }
    if (!sender->said_hello)
        keep_hello(session, context, &hello);
    sender->said_hello = true;
    sender->version = hello.version;
}

static void keep_name(struct tls_session *session, struct proto_context *context,
                      enum buffer buffer, struct slice name)
{
    if (proto_wants(context, buffer))
        tls_keep(session, context, buffer,
                 name_write(name, arena_take(context->scratch, name_capacity(name))));
}

static void keep_numbers(struct tls_session *session, struct proto_context *context,
                         enum buffer buffer, const int64_t *numbers, size_t count)
{
    uint8_t bytes[2 * sizeof *numbers];
    for (size_t i = 0; i < count * sizeof *numbers; i++)
        bytes[i] = (uint8_t)((uint64_t)numbers[i / 8] >> (56 - 8 * (i % 8)));
    tls_keep(session, context, buffer, slice_of(bytes, count * sizeof *numbers));
}

static void keep_alternative_names(struct tls_session *session, struct proto_context *context,
                                   struct slice names)
{
    struct slice name;
    char address[ADDRESS_NAME_SIZE];
    for (size_t count = 0; certificate_next_name(&names, address, &name); count++)
        keep_another(session, context, BUFFER_TLS_ALTERNATIVE_NAME, name, count, MAX_NAMES);
}

static void read_first_certificate(struct tls_session *session, struct proto_context *context,
                                   struct slice der)
{
    struct certificate certificate;
    enum counter anomaly = certificate_read(der, &certificate);
    if (certificate.flaw != COUNTER_NONE)
        proto_anomaly(context, certificate.flaw);
    if (anomaly != COUNTER_NONE) {
        proto_anomaly(context, anomaly);
        if (anomaly == COUNTER_TLS_CERTIFICATE_DER)
            proto_anomaly(context, COUNTER_TLS_INVALID_HANDSHAKE);
        return;
    }
    bool server = context->direction == TO_CLIENT;
    tls_keep(session, context,
             server ? BUFFER_TLS_SERVER_CERTIFICATE : BUFFER_TLS_CLIENT_CERTIFICATE, der);
    keep_name(session, context, BUFFER_TLS_SUBJECT, certificate.subject);
    keep_name(session, context, BUFFER_TLS_ISSUER, certificate.issuer);
    if (proto_wants(context, BUFFER_TLS_SERIAL)) {
        uint8_t *text = arena_take(context->scratch, 3 * certificate.serial.length);
        tls_keep(session, context, BUFFER_TLS_SERIAL,
                 hex_write(certificate.serial, HEX_UPPER | HEX_COLONS, text));
    }
    if (proto_wants(context, BUFFER_TLS_FINGERPRINT)) {
        uint8_t text[FINGERPRINT_TEXT_SIZE];
        tls_keep(session, context, BUFFER_TLS_FINGERPRINT, certificate_fingerprint(der, text));
    }
    if (!server)
        return;
    session->has_subject = true;
    int64_t validity[] = {certificate.not_before, certificate.not_after};
    keep_numbers(session, context, BUFFER_TLS_VALIDITY, validity, COUNT_OF(validity));
    if (proto_wants(context, BUFFER_TLS_ALTERNATIVE_NAME))
        keep_alternative_names(session, context, certificate_alternative_names(&certificate));
}

static void read_chain(struct tls_session *session, struct proto_context *context,
                       struct slice body)
{
    struct slice chain = slice_from(body, 3), der;
    int64_t count = 0;
    if (context->config->own[APP_TLS][TLS_KEEPS_CHAINS])
        tls_keep(session, context,
                 context->direction == TO_CLIENT ? BUFFER_TLS_SERVER_CHAIN
                                                 : BUFFER_TLS_CLIENT_CHAIN,
                 chain);
    if (UNLIKELY(session->from_app == APP_RDP) && context->direction == TO_CLIENT)
        rdp_log_certificates(context, chain);
    for (; tls_take_vector(&chain, 3, &der); count++) {
        if (!count)
            read_first_certificate(session, context, der);
        keep_another(session, context, BUFFER_TLS_CERTS, der, (size_t)count, MAX_CHAIN);
    }
    if (chain.length)
        proto_anomaly(context, COUNTER_TLS_INVALID_CERTIFICATE);
    if (count)
        keep_numbers(session, context, BUFFER_TLS_CHAIN_LENGTH, &count, 1);
    session->senders[context->direction].sent_certificate = count > 0;
    session->news = true;
}

static void begin_message(struct tls_session *session, struct proto_context *context,
                          struct slice header)
{
    struct tls_sender *sender = &session->senders[context->direction];
    uint8_t type = header.data[0];
    uint32_t size = load_be24(header.data + 1);
    uint8_t hello =
        context->direction == TO_SERVER ? HANDSHAKE_CLIENT_HELLO : HANDSHAKE_SERVER_HELLO;
    bool read = type == hello || (type == HANDSHAKE_CERTIFICATE && !sender->sent_certificate);
    sender->message_type = type;
    sender->message_size = read ? MIN_OF(size, MAX_MESSAGE_SIZE) : 0;
    sender->message_skip = size - sender->message_size;
    if (type == HANDSHAKE_CLIENT_KEY_EXCHANGE)
        tls_set_step(session, context, TLS_STEP_CLIENT_KEY_EXCHANGE);
    else if (type == HANDSHAKE_SERVER_KEY_EXCHANGE)
        tls_set_step(session, context, TLS_STEP_SERVER_KEY_EXCHANGE);
}

static void end_message(struct tls_session *session, struct proto_context *context,
                        struct slice body)
{
    struct tls_sender *sender = &session->senders[context->direction];
    sender->message_size = 0;
    if (sender->message_skip)
        counter_bump(context->counters, COUNTER_TLS_HANDSHAKE_TOO_LONG);
    if (sender->message_type == HANDSHAKE_CERTIFICATE)
        read_chain(session, context, body);
    else
        read_hello(session, context, body);
}

bool tls_handshake_parse(struct tls_session *session, struct proto_context *context,
                         struct slice data)
{
    struct tls_sender *sender = &session->senders[context->direction];
    while (data.length) {
        if (!sender->message_size && sender->message_skip) {
            record_skip(&data, &sender->message_skip);
            continue;
        }
        struct slice unit;
        size_t size = sender->message_size ? sender->message_size : TLS_HANDSHAKE_HEADER_SIZE;
        enum peek_result result = record_take(&sender->handshake, context, &data, size, &unit);
        if (result != PEEK_READY)
            return result == PEEK_WAIT;
        (sender->message_size ? end_message : begin_message)(session, context, unit);
    }
    return true;
}
