#pragma once

#include "numbers/rdp.h"
#include "wire/codes.h"

/* With what BUFFER_RDP_DATA holds at each. */
enum rdp_step {
    RDP_INITIAL_REQUEST,  /* the cookie and the negotiation */
    RDP_INITIAL_RESPONSE, /* the negotiation */
    RDP_CONNECT_REQUEST,  /* the client's data blocks */
    RDP_CONNECT_RESPONSE,
    RDP_TLS_HANDSHAKE, /* the server's certificates, as TLS lists them */
};

enum { RDP_NEGOTIATION_REQUEST = 1, RDP_NEGOTIATION_RESPONSE, RDP_NEGOTIATION_FAILURE };

/* MS-RDPBCGR, 2.2.1.1 and 2.2.1.2. */
struct rdp_negotiation {
    struct slice cookie; /* NULL data if there is none */
    uint8_t type, flags; /* 0 if there is no negotiation */
    uint32_t code;       /* the protocols, or the reason for a failure */
};

struct rdp_negotiation rdp_read_negotiation(struct slice data);
void rdp_describe(const struct message *message, const struct proto_config *config,
                  struct text *json);
void rdp_describe_client(struct text *json, struct slice blocks);
/* Writes an array of the names of the bits that are set, if any of them has one. */
void rdp_describe_flags(struct text *json, const char *key, struct code_names bits, uint32_t flags);
