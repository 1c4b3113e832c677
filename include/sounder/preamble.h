/*
 * What comes before a connection's own protocol. Neither kind is a flow's app_proto, and raw rules
 * see their bytes like any others.
 *
 * A preamble, such as SOCKS, is passed over. It keeps no bytes: a part that is cut is shown again
 * with more behind it. An upgrade is STARTTLS in a protocol that has no parser. It is judged in
 * hindsight, when TLS seems to begin, so other flows pay nothing for it.
 */
#pragma once

#include "sounder/proto.h"

enum preamble_result {
    PREAMBLE_NO,
    PREAMBLE_MORE, /* too few bytes to tell; on PROBE_MAX_BYTES it means no */
    PREAMBLE_PART, /* and this side has another to send */
    PREAMBLE_LAST,
};

struct preamble_reading {
    struct slice data; /* from the start of a part; never empty */
    bool answer;       /* from the side that did not begin */
    uint8_t *step;     /* this side's; 0 at first */
    uint8_t *note;     /* the answering side's; the other may leave word in it */
    size_t length;     /* set to that of the part, which may end past `data` */
};

struct preamble {
    bool answered; /* if not, the server may speak before it */
    enum preamble_result (*read)(struct preamble_reading *reading);
};

/* Ends with NULL. */
extern const struct preamble *const preamble_table[];

struct upgrade {
    /* Whether the client's last bytes ask for TLS, and the server's last bytes agree. */
    bool (*agreed)(struct slice client, struct slice server);
};

/* Ends with NULL. */
extern const struct upgrade *const upgrade_table[];

/* The protocol that the client's `next` bytes begin by agreement, or APP_UNKNOWN. */
enum app upgrade_find(struct slice client, struct slice server, struct slice next);
