/*
 * Application parsers: bytes in, messages out. A parser sees one flow's bytes in order, cut
 * anywhere, and keeps what it needs of them. It reads no clock and no rule, and its state may move
 * to another thread between calls.
 */
#pragma once

#include "sounder/app_table.h"
#include "sounder/arena.h"
#include "sounder/counters.h"
#include "sounder/listed_ports.h"
#include "sounder/message.h"
#include "sounder/pool.h"
#include "sounder/settings.h"

/* How much of a body or a file is inspected, and in which windows. */
struct body_limits {
    uint64_t limit; /* 0 for none */
    uint64_t first_window, window;
};

enum { LEAST_REACH = 8 << 10, MOST_REACH = 64 << 20 };

enum { MOST_OWN_SETTINGS = 32 };

struct proto_config {
    app_set enabled;
    app_set detection_only; /* recognised, and parsed only if a rule needs them */
    /* The major version of Suricata whose log formats are wanted; 0 if the settings name none. */
    unsigned suricata_version;
    char forwarded_header[64]; /* EVE's xff.header in lower case; empty for X-Forwarded-For */
    uint64_t reach;            /* the longest match that a stream or a file keeps bytes for */
    struct body_limits files;  /* of protocols without limits of their own */
    uint64_t store_depth;      /* file-store's stream-depth: 0 if unset, UINT64_MAX for no limit */
    char magic_file[512];      /* libmagic's database */
    app_set bypass_encrypted;  /* those with `encryption-handling: bypass` */
    bool in_line;              /* packets are given verdicts: see docs/inline.md */
    bool inspect_encrypted;    /* go on scanning after a TLS or SSH handshake */
    app_set with_listed_ports;
    struct listed_ports listed_ports[APP_COUNT][2]; /* over UDP, and over TCP */
    /* Each protocol's own settings, by enum app. They begin as zeros. */
    uint64_t own[APP_COUNT][MOST_OWN_SETTINGS];
};

/* From version 8 on, not even a rule has a protocol parsed that is `detection-only`. */
static inline app_set proto_never_parsed(const struct proto_config *config)
{
    return config->suricata_version >= 8 ? config->detection_only : 0;
}

bool proto_config_read(struct proto_config *config, const struct settings *settings,
                       struct error *error);

/* Reads the numbers and sizes from `row` on, up to another type, into the places of `own`. */
bool own_numbers_read(uint64_t *own, const struct setting_row *row, const struct setting *node,
                      struct error *error);

/* What a control connection says about a data connection to come. */
struct expectation {
    uint16_t port;     /* on which it will be accepted */
    uint8_t app;       /* its protocol, which also says over which transport it comes */
    uint8_t direction; /* of the control flow, in which the file will travel */
    uint8_t command_length, name_length;
    uint8_t command[8], name[255];
    uint64_t parent_id; /* the control flow's; the tracker sets it */
};

enum { MESSAGE_MAX_FIELDS = 512, MESSAGE_MAX_EVENTS = 16, HANDOVER_MAX_BYTES = 8 << 10 };

/* Whose files may be stored. Only the merge knows which of them are. */
struct storage_needs {
    app_set apps;
    bool matches_late; /* a rule may ask for a file after the bytes that are inspected */
};

/* A parser's view of its flow and its thread, for the length of one call. */
struct proto_context {
    /* Set by the caller. */
    const struct proto_config *config;
    buffer_set wanted; /* by a rule or an output; others need not be built */
    buffer_set swept;  /* windowed ones in which a match may be longer than the windows' overlap */
    app_set logged;    /* protocols whose MESSAGE_LOG is wanted */
    bool files_logged;
    struct storage_needs storage;
    uint64_t store_depth;     /* that of the settings, or 0 if streams go further anyway */
    struct file_magic *magic; /* may be NULL */
    struct counters *counters;
    struct pool *pool;     /* for state that outlives the call */
    struct arena *scratch; /* reset after the call */
    void **thread_state;   /* by enum app: see protocol.free_thread_state */
    const struct flow_key *key;
    uint8_t client_side, parser_number;
    uint8_t previous_app; /* in open(): the protocol that handed the flow over, or APP_UNKNOWN */
    enum app app;
    enum direction direction;
    bool midstream;          /* the flow's start was not seen */
    uint64_t unacknowledged; /* how many of the server's last bytes a client that is seen has yet to
                                confirm */
    bool hole_is_open; /* in gap(): the receiver lacks bytes too, so it has read no further... */
    uint32_t gap_received; /* ...than so many bytes into the gap */
    bool cut_off;          /* in finish(): the sender goes on, but no more is reassembled */
    const struct expectation *expectation; /* in open(), of a flow that was announced */
    void (*deliver)(struct proto_context *context, const struct message *message);
    void (*expect)(struct proto_context *context, const struct expectation *expectation);
    /* Renames the flow at once to a protocol with the same parser, if that is on. May be NULL. */
    void (*become)(struct proto_context *context, enum app app);

    /* Set by the parser. */
    bool boundary;  /* a message ended in this call, so raw rules start a new chunk after it */
    bool encrypted; /* both directions are opaque from here: stop parsing and scanning */
    /* Hand both directions to this protocol (APP_UNKNOWN: probe again), beginning with `unread`. */
    bool switched;
    bool tentative; /* ...only if the next bytes pass its probe; else this parser goes on */
    enum app next_app;
    struct slice unread; /* the end of this call's data */

    /* The message being built. */
    struct message message;
    struct field fields[MESSAGE_MAX_FIELDS + MESSAGE_MAX_EVENTS];
    uint16_t events[MESSAGE_MAX_EVENTS];
    uint32_t event_count;

    /* What a parser that has `switched` leaves for the next one's open(). */
    uint32_t handover_length;
    uint8_t handover[HANDOVER_MAX_BYTES];
};

enum probe_result {
    PROBE_NO,
    PROBE_MORE,   /* too few bytes to tell */
    PROBE_CLIENT, /* this protocol, and a client sent the bytes */
    PROBE_SERVER,
    PROBE_EITHER,
};

enum { PROBE_MAX_BYTES = 1024 }; /* PROBE_MORE on this many means no */

struct probe_input {
    struct slice data; /* a direction's first bytes, or a datagram */
    uint8_t protocol;
    enum direction direction; /* a guess if `midstream` */
    bool midstream;
    uint16_t source_port, destination_port;
    const struct proto_config *config; /* may be NULL */
};

typedef enum probe_result probe_function(const struct probe_input *input);

struct proto_log {
    struct text *(*begin)(struct proto_log *log);
    void (*end)(struct proto_log *log);
};

#define BYTE_RANGES(pairs)                                                                         \
    {                                                                                              \
        (const uint8_t *)(pairs), sizeof(pairs) - 1                                                \
    }

/* A chain of certificates, as `tls-store` writes it. */
struct chain_texts {
    struct text pem, facts;
};

/*
 * How a TCP segment usually begins, for a device that cannot run probes. Each is a list of up to 8
 * bytes each, apart by |, in which ? is any byte. A wrong guess costs time and nothing else.
 */
struct signs {
    struct slice client, server; /* a side's first bytes; one in both lists tells no direction */
    struct slice ciphertext;     /* from the client, once nothing more will be inspected */
};

#define SIGNS BYTE_RANGES

struct protocol {
    const char *name, *help; /* the name is app_proto in logs */
    const char *setting;     /* under app-layer.protocols */
    /* Lists of words, apart by spaces. Each may be NULL. */
    const char *rule_names; /* in rule headers and Snort's services, if not just `name` */
    const char *carries;    /* rule names of protocols inside it, whose rules apply to it too */
    const char *services;   /* those of --services, besides its rule names, that may turn to it */
    const char *log_names;  /* the entries of EVE's `types` that log it, if not just `name` */
    const char *event_type; /* if it is not `name` */
    unsigned traits;        /* of enum app_trait */
    bool over_tcp, over_udp;
    bool may_begin_late; /* so every datagram of an unknown flow is probed for it */
    uint16_t usual_port;
    /* Counts the bytes that its parser cannot read. Inline, that is its error. May be 0. */
    enum counter passed_over;
    /* The bytes with which `probe` can say anything but no, as pairs of first and last, such as
     * BYTE_RANGES("AZ\x16\x16"). It is not called for others. Empty means any. */
    struct slice first_bytes;
    struct signs signs; /* without any, a device goes by the usual port and the first byte */
    /* Its keys under app-layer.protocols.SETTING, and the options of its entry in EVE's `types`.
     * Each list ends with {0}, and may be NULL. */
    const struct setting_row *settings, *log_settings;
    /* These read them, mostly into config->own[app]. The first is always called, and the second for
     * each entry that is enabled. `node` may be NULL, and so may they. */
    bool (*configure)(struct proto_config *config, const struct setting *node, struct error *error);
    bool (*configure_log)(struct proto_config *config, const struct setting *node,
                          struct error *error);
    /* The same for its options in EVE's `alert` entry. Both log readers first see every output, for
     * the parser, and then one output alone, on the copy that `describe` and `log` are given. */
    const struct setting_row *alert_settings;
    bool (*configure_alert)(struct proto_config *config, const struct setting *node,
                            struct error *error);
    /* Runs on most flows, so it says no quickly. NULL if the protocol is only ever announced. */
    probe_function *probe;
    /* Whether a message begins here, in a stream whose start was not seen. It runs on each segment
     * of such a stream, so it says no at once, and random bytes must not pass. May be NULL. */
    probe_function *search;
    /* The flow's state, or NULL at the memory cap. May be NULL if it is only recognised. */
    void *(*open)(struct proto_context *context);
    /* The next bytes of context->direction, or one datagram. Never empty. */
    void (*parse)(void *state, struct proto_context *context, struct slice data);
    /* `length` bytes of context->direction are missing. May be NULL. */
    void (*gap)(void *state, struct proto_context *context, uint64_t length);
    /* No more comes in context->direction: deliver what is pending. Once each. May be NULL. */
    void (*finish)(void *state, struct proto_context *context);
    void (*close)(void *state, struct pool *pool);
    /* Frees what the parser left in context->thread_state[app]. May be NULL. */
    void (*free_thread_state)(void *thread_state);

    /* The buffers that `describe` reads. They are wanted whenever alerts are written. */
    buffer_set described;
    /* Those that it reads besides for a log event. */
    buffer_set logged;
    /* By direction, the buffer besides file.data that file_open may be given; or 0. */
    enum buffer bodies[2];
    /* The buffer that lists a request's clients and proxies, for `xff`; or 0. */
    enum buffer forwarded_for;
    /* The buffer that has a sender's certificates, or 0; and what writes those of a message. */
    enum buffer certificates;
    void (*write_chain)(const struct message *message, struct chain_texts *texts);
    /* Whether an event's source is the message's sender, and not the client. May be NULL. */
    bool (*logs_sender)(const struct proto_config *config);
    /* Writes the protocol's EVE member, such as "http":{...}. May be NULL. */
    void (*describe)(const struct message *message, const struct proto_config *config,
                     struct text *json);
    /* Takes the place of `describe` in an alert. May be NULL. */
    void (*describe_alert)(const struct message *message, const struct proto_config *config,
                           struct text *json);
    /* Calls begin(), writes members, and calls end() for each event of a MESSAGE_LOG message.
     * NULL means one event that holds what `describe` writes. */
    void (*log)(const struct message *message, const struct proto_config *config,
                struct proto_log *log);
};

static inline bool protocol_may_begin_with(const struct protocol *protocol, unsigned byte)
{
    struct slice ranges = protocol->first_bytes;
    for (size_t at = 0; at + 1 < ranges.length; at += 2)
        if (ranges.data[at] <= byte && byte <= ranges.data[at + 1])
            return true;
    return !ranges.length;
}

/* By enum app; NULL for APP_UNKNOWN, APP_FAILED and the numbers that are not in use. */
extern const struct protocol *const protocol_table[APP_COUNT];

/* The protocols that an entry of EVE's `types` logs. */
app_set apps_logged_as(struct slice name);

static inline bool proto_wants(const struct proto_context *context, enum buffer buffer)
{
    return (context->wanted & BUFFER_BIT(buffer)) != 0;
}

/* Building a message. Its bytes need to live only until message_send returns. */
void message_begin(struct proto_context *context, enum direction direction, uint64_t transaction);
/* A buffer that rules have not seen. Left out if nothing wants it. */
void message_add(struct proto_context *context, enum buffer buffer, struct slice value);
void message_add_window(struct proto_context *context, enum buffer buffer, struct slice value,
                        uint64_t origin);
/* A buffer of this transaction that an earlier message brought. */
void message_add_known(struct proto_context *context, enum buffer buffer, struct slice value);
/* Eight bytes, most significant first. */
void message_add_number(struct proto_context *context, enum buffer buffer, uint64_t number,
                        bool fresh);
void message_send(struct proto_context *context, unsigned flags);

/* Counts an anomaly and puts it in the next message, for app-layer-event. */
void proto_anomaly(struct proto_context *context, enum counter anomaly);
/* For the caller, after each call: sends the anomalies that no message has carried. */
void proto_flush_anomalies(struct proto_context *context);
