/*
 * A TLS connection is one transaction. tls.c cuts its bytes into records, handshake.c reads the
 * messages in them, and session.c keeps the buffers that those yield. Each message to the engine
 * repeats the earlier buffers of its direction, so that a rule may combine any of them.
 */
#pragma once

#include "hello.h"
#include "numbers/tls.h"

enum { TLS_MAX_SESSION_ID = 32 };

enum tls_phase {
    PHASE_RECORD_HEADER,
    PHASE_RECORD_BODY,
    PHASE_LOST,   /* until some bytes start like a record */
    PHASE_OPAQUE, /* SSLv2 after its key exchange */
};

struct tls_sender {
    struct bytes record;    /* a header, or the start of a heartbeat, that came in pieces */
    struct bytes handshake; /* the same for a handshake message */
    struct bytes kept;      /* buffers: see tls_keep */
    uint32_t announced;     /* how much of `kept` the engine has seen */
    uint32_t record_left;
    uint32_t message_size; /* to gather; 0 before a message's header */
    uint32_t message_skip; /* to pass over before the next header */
    uint16_t version;
    uint32_t told_version; /* to the engine, plus one */
    uint8_t phase, record_type, message_type;
    bool said_hello, sent_certificate, changed_cipher;
};

struct tls_session {
    struct tls_sender senders[2];
    /* Bytes from the server, and how many there were after its hello and its certificate. */
    uint64_t served, hello_served, certificate_served;
    uint8_t session_id[TLS_MAX_SESSION_ID], session_id_length; /* the client's */
    uint16_t heartbeat_size; /* of an encrypted request that awaits its answer, or 0 */
    uint8_t heartbeat_direction;
    uint8_t step, finished_directions, from_app;
    bool news; /* since the last message to the engine */
    bool has_name, has_subject, has_application_data, early_data, resuming;
    bool damaged; /* bytes were missed, so what looks encrypted may not be */
    bool logged;
};

static inline bool tls_chose_1_3(const struct tls_session *session)
{
    return session->senders[TO_CLIENT].said_hello && session->senders[TO_CLIENT].version > TLS_1_2;
}

/* Whether the client has acknowledged what the server had sent at `served`. */
static inline bool tls_was_received(const struct tls_session *session,
                                    const struct proto_context *context, uint64_t served)
{
    return served + context->unacknowledged <= session->served || !served;
}

/* TLS_OUTCOME is the server's version, then this bit, and the protocol that came before TLS. */
enum { OUTCOME_RESUMED = 1 << 16, OUTCOME_PROTOCOL_SHIFT = 24 };

#define TLS_CARRIED                                                                                \
    (BUFFER_BIT(BUFFER_TLS_CLIENT_HELLO) | BUFFER_BIT(BUFFER_TLS_SERVER_HELLO) |                   \
     BUFFER_BIT(BUFFER_TLS_CLIENT_CERTIFICATE) | BUFFER_BIT(BUFFER_TLS_SERVER_CERTIFICATE) |       \
     BUFFER_BIT(BUFFER_TLS_CLIENT_CHAIN) | BUFFER_BIT(BUFFER_TLS_SERVER_CHAIN))
#define TLS_FINGERPRINTS_OF_CLIENT                                                                 \
    (BUFFER_BIT(BUFFER_JA3_HASH) | BUFFER_BIT(BUFFER_JA3_STRING) | BUFFER_BIT(BUFFER_JA4_HASH))
#define TLS_DESCRIBED (TLS_CARRIED | BUFFER_BIT(BUFFER_TLS_SNI) | BUFFER_BIT(BUFFER_TLS_OUTCOME))

/* Copies a buffer, if it is wanted, for the next message of this direction and all later ones. */
void tls_keep(struct tls_session *session, struct proto_context *context, enum buffer buffer,
              struct slice value);
/* Sends a message if there is news. */
void tls_announce(struct tls_session *session, struct proto_context *context);
void tls_set_step(struct tls_session *session, struct proto_context *context, enum tls_step step);
/* Sends the log event, once, if the handshake got far enough for Suricata to log it. */
void tls_send_log(struct tls_session *session, struct proto_context *context);

/* For `tls-store`. */
void tls_write_chain(const struct message *message, struct chain_texts *texts);

/* The next bytes from handshake records. False at the memory cap. */
bool tls_handshake_parse(struct tls_session *session, struct proto_context *context,
                         struct slice data);
void tls_describe(const struct message *message, const struct proto_config *config,
                  struct text *json);
void tls_log(const struct message *message, const struct proto_config *config,
             struct proto_log *log);
