/*
 * What parsers give to rules and outputs: named buffers, gathered in messages. A message is a
 * snapshot of one transaction. It is all that later stages know of it, so they can run on any
 * thread while the parser goes on. Numbers and states are buffers too, in an encoding that their
 * row states.
 */
#pragma once

#include "sounder/address.h"

/* The others are numbered by the build, and only their own folders in src/app name them. */
enum app {
    APP_UNKNOWN,    /* not decided yet */
    APP_FAILED,     /* none that Sounder knows */
    APP_COUNT = 64, /* of numbers; not all are in use */
};

typedef uint64_t app_set;
#define APP_BIT(app) ((app_set)1 << (app))
#define APPS_ANY (~(app_set)0)
_Static_assert(APP_COUNT <= 8 * sizeof(app_set), "an app_set has a bit for each protocol");

/* What sets a protocol apart, for the code that serves them all. */
enum app_trait {
    TRAIT_ANNOUNCED = 1 << 0,      /* its flows have no fixed port, and another flow names them */
    TRAIT_PAST_DEPTH = 1 << 1,     /* its streams are reassembled past stream.reassembly.depth */
    TRAIT_HIDDEN_HEADS = 1 << 2,   /* Snort 3 hides its headers from raw options */
    TRAIT_NO_TX_ID = 1 << 3,       /* its log events have no tx_id */
    TRAIT_CAPITAL_EVENTS = 1 << 4, /* its anomalies are logged in capitals */
    TRAIT_FILES_END_AT_LIMIT = 1 << 5, /* a file is measured and digested only up to its limit */
    TRAIT_RETRIED = 1 << 6,    /* a rule that waits for a flowbit is tried at later messages too */
    TRAIT_FIRES_ONCE = 1 << 7, /* a transaction's buffers grow, but a rule fires once in it */
    TRAIT_OFF_BY_DEFAULT = 1 << 8, /* unless the settings say `enabled`, or a rule needs it */
    /* Without its greeting it may pass for another, so a Snort service keeps the rule's ports. */
    TRAIT_KNOWN_BY_GREETING = 1 << 9,
    /* Its parser sets `encrypted` or `switched`, announces flows, or cuts raw rules' chunks. So it
     * runs even if no rule and no output wants the protocol. */
    TRAIT_GUIDES_TRACKING = 1 << 10,
    TRAIT_PROBES_BOTH_SIDES = 1 << 11, /* so a side that fails its probe is an anomaly */
    /* Suricata logs its anomalies with the packet that acknowledges their bytes. */
    TRAIT_ANOMALIES_AT_ACK = 1 << 12,
};

/* A protocol that Suricata or Snort has: see known.h. */
struct known_protocol {
    const char *name;     /* in app-layer.protocols and in EVE's `types` */
    const char *keywords; /* apart by spaces; one that ends in `.` or `_` is a prefix */
};

enum buffer_flag {
    BUFFER_MULTIPLE = 1 << 0, /* a message may hold several; a rule needs one of them to match */
    BUFFER_WINDOWED = 1 << 1, /* comes in overlapping windows, over several messages */
    BUFFER_DOMAIN = 1 << 2,   /* a host name, so rules mostly test its end */
    BUFFER_INTERNAL = 1 << 3, /* for outputs or for a keyword of its own: not a sticky buffer */
    BUFFER_COMMON = 1 << 4,   /* few distinct values, so a literal in it filters poorly */
    BUFFER_HEADER = 1 << 5,   /* a packet's header, not part of a message */
    BUFFER_CARRIED = 1 << 6,  /* of a request, and known in the messages of its response too */
};

/*
 * A row is BUFFER(ID, "keyword", "old spellings", apps, directions, stage, flags, "help").
 * `stage` orders the buffers of a transaction by when they become known. Those of one stage and
 * direction are fresh in the same message.
 *
 * These are the buffers that all protocols may have. The others are in src/app/NAME/buffers.def.
 * A number's low bits are its place in a buffer_set, so protocols that never meet share places.
 */
enum buffer {
#define BUFFER(id, name, aliases, apps, directions, stage, flags, help) BUFFER_##id,
#include "sounder/buffers/all.def"
#undef BUFFER
    BUFFER_SHARED_END,
    BUFFER_NONE = UINT16_MAX
};

enum { BUFFERS_SHARED = 32, BUFFER_PLACES = 128 };
_Static_assert((int)BUFFER_SHARED_END <= BUFFERS_SHARED, "the protocols' buffers come next");

struct buffer_info {
    const char *name, *aliases /* apart by spaces */, *help;
    app_set apps;
    uint8_t directions, stage, flags;
};

/* Buffers of one protocol. */
typedef __uint128_t buffer_set;
#define BUFFER_PLACE(buffer) ((unsigned)(buffer) % BUFFER_PLACES)
#define BUFFER_BIT(buffer) ((buffer_set)1 << BUFFER_PLACE(buffer))

/* Buffers of any protocols. */
struct buffer_needs {
    buffer_set by_app[APP_COUNT];
};

struct field {
    struct slice value;
    uint32_t origin; /* of a window: how many bytes came before it, at most UINT32_MAX */
    uint16_t buffer;
};

enum message_flag {
    /* The transaction is ready for its log event. Exactly one message of each logged one has it. */
    MESSAGE_LOG = 1 << 0,
    MESSAGE_FILE_END = 1 << 1, /* a file is ready for its fileinfo event */
};

#define TRANSACTION_NONE UINT64_MAX

struct message {
    const struct field *fields;
    uint32_t count;
    uint8_t app, direction, flags;
    uint8_t parser_number; /* in its flow: each new parser numbers its transactions from 0 */
    /* A rule is tried when all its buffers are present and one is fresh, and fires once a part. */
    buffer_set present, fresh;
    uint64_t transaction;
    uint32_t part; /* tells the files of a transaction apart */
    /* A message that sweeps a file has this many of its bytes in memory before the window. */
    uint32_t earlier;
    bool has_window;   /* of the file that `part` names... */
    bool more_windows; /* ...and more are to come */
    bool last_window;
    /* Inline, a window's newest bytes are also sent at once, after `scanned` older ones. */
    bool is_early;
    uint32_t scanned;
};

/* The field, with the bytes before it if it is the window of a sweep. */
static inline struct field field_widened(const struct message *message, struct field field)
{
    if (field.origin && message->earlier) {
        field.value =
            slice_of(field.value.data - message->earlier, field.value.length + message->earlier);
        field.origin -= message->earlier;
    }
    return field;
}

/* The next field of a buffer after `previous`, or the first if that is NULL. */
static inline const struct field *message_next(const struct message *message, enum buffer buffer,
                                               const struct field *previous)
{
    if (!(message->present & BUFFER_BIT(buffer)))
        return NULL;
    const struct field *end = message->fields + message->count;
    for (const struct field *at = previous ? previous + 1 : message->fields; at < end; at++)
        if (at->buffer == buffer)
            return at;
    return NULL;
}

static inline const struct field *message_find(const struct message *message, enum buffer buffer)
{
    return message_next(message, buffer, NULL);
}
