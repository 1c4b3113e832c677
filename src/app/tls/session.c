#include "session.h"
#include "numbers/tls.h"

/* Precedes each value in `kept`. */
struct kept_header {
    uint32_t buffer, length;
};

void tls_keep(struct tls_session *session, struct proto_context *context, enum buffer buffer,
              struct slice value)
{
    if (!proto_wants(context, buffer))
        return;
    struct bytes *kept = &session->senders[context->direction].kept;
    struct kept_header header = {buffer, (uint32_t)value.length};
    if (!bytes_reserve(kept, context->pool, sizeof header + value.length)) {
        counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
        return;
    }
    bytes_add(kept, context->pool, slice_of(&header, sizeof header));
    bytes_add(kept, context->pool, value);
}

/* Those from the offset `fresh_from` on are fresh, unless only outputs read them. */
static void add_kept(struct proto_context *context, const struct tls_sender *sender,
                     buffer_set buffers, size_t fresh_from)
{
    struct kept_header header;
    for (size_t at = 0; at < sender->kept.length; at += sizeof header + header.length) {
        memcpy(&header, sender->kept.data + at, sizeof header);
        struct slice value = slice_of(sender->kept.data + at + sizeof header, header.length);
        buffer_set bit = BUFFER_BIT(header.buffer) & buffers;
        if (at >= fresh_from && (bit & ~TLS_CARRIED))
            message_add(context, header.buffer, value);
        else if (bit)
            message_add_known(context, header.buffer, value);
    }
}

static void add_outcome(const struct tls_session *session, struct proto_context *context,
                        bool with_server)
{
    const struct tls_sender *server = &session->senders[TO_CLIENT];
    bool resumed =
        session->resuming && server->said_hello && !session->has_subject && !tls_chose_1_3(session);
    uint64_t outcome = with_server ? server->version | (resumed ? OUTCOME_RESUMED : 0U) : 0;
    if (!(uint16_t)outcome && context->config->suricata_version >= 8)
        outcome |= session->senders[TO_SERVER].version;
    message_add_number(context, BUFFER_TLS_OUTCOME,
                       outcome | (uint64_t)session->from_app << OUTCOME_PROTOCOL_SHIFT, false);
}

void tls_announce(struct tls_session *session, struct proto_context *context)
{
    if (!session->news)
        return;
    session->news = false;
    struct tls_sender *sender = &session->senders[context->direction];
    message_begin(context, context->direction, 0);
    add_kept(context, sender, ~(buffer_set)0, sender->announced);
    sender->announced = sender->kept.length;
    add_kept(context, &session->senders[direction_opposite(context->direction)],
             TLS_DESCRIBED | TLS_FINGERPRINTS_OF_CLIENT, SIZE_MAX);
    message_add_number(context, BUFFER_TLS_VERSION, sender->version,
                       sender->told_version != sender->version + 1U);
    sender->told_version = sender->version + 1U;
    /* Rules mix the version and the state with raw content, of which there is more now. */
    if (proto_wants(context, BUFFER_TLS_VERSION)) {
        context->message.present |= BUFFER_BIT(BUFFER_PAYLOAD);
        context->message.fresh |= BUFFER_BIT(BUFFER_PAYLOAD);
    }
    message_add_number(context, BUFFER_TLS_STATE, session->step, true);
    add_outcome(session, context, true);
    message_send(context, 0);
}

void tls_set_step(struct tls_session *session, struct proto_context *context, enum tls_step step)
{
    if (proto_wants(context, BUFFER_TLS_STATE))
        tls_announce(session, context);
    session->step = (uint8_t)step;
    session->news = true;
}

void tls_send_log(struct tls_session *session, struct proto_context *context)
{
    bool telling = session->senders[TO_SERVER].said_hello || session->has_subject ||
                   session->resuming || tls_chose_1_3(session);
    if (session->logged || !telling || !(context->logged & APP_BIT(APP_TLS)))
        return;
    session->logged = true;
    tls_announce(session, context);
    proto_flush_anomalies(context);
    message_begin(context, TO_SERVER, 0);
    add_kept(context, &session->senders[TO_SERVER], TLS_DESCRIBED, SIZE_MAX);
    /* As in Suricata, the event tells only of what the client is known to have received. */
    if (session->has_application_data ||
        tls_was_received(session, context, session->hello_served)) {
        bool certified = session->has_application_data ||
                         tls_was_received(session, context, session->certificate_served);
        add_kept(context, &session->senders[TO_CLIENT],
                 certified ? TLS_DESCRIBED
                           : TLS_DESCRIBED & ~BUFFER_BIT(BUFFER_TLS_SERVER_CERTIFICATE) &
                                 ~BUFFER_BIT(BUFFER_TLS_SERVER_CHAIN),
                 SIZE_MAX);
        add_outcome(session, context, true);
    } else {
        add_outcome(session, context, false);
    }
    message_send(context, MESSAGE_LOG);
}
