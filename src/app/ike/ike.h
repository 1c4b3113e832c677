/* Reading IKE's messages, which are chains of payloads in both versions. */
#pragma once

#include "numbers/ike.h"
#include "wire/codes.h"

enum { IKE_HEADER_SIZE = 28, IKE_SPI_SIZE = 8, IKE_LOG_EXTENDED = 0 };

enum ike_payload_type {
    IKE_NONE = 0,
    IKE1_SA = 1,
    IKE1_PROPOSAL,
    IKE1_TRANSFORM,
    IKE1_KEY,
    IKE1_NONCE = 10,
    IKE1_VENDOR = 13,
    IKE2_SA = 33,
    IKE2_KEY,
    IKE2_NONCE = 40,
    IKE2_NOTIFY,
    IKE2_VENDOR = 43,
    IKE2_ENCRYPTED = 46,
    IKE2_FRAGMENT = 53,
};

/* Those of RFC 2409 that version 2's transforms stand for, and one that only version 2 has. */
enum ike_attribute_type {
    IKE_ENCRYPTION = 1,
    IKE_AUTHENTICATION = 3,
    IKE_GROUP = 4,
    IKE_PRF = 13,
    IKE_SEQUENCE_NUMBERS = 0x7fff,
};

struct ike_chain {
    struct slice rest;
    uint8_t
        next; /* the type of the payload at `rest`; not IKE_NONE at the end if it is cut short */
};

struct ike_message {
    struct slice initiator_spi, responder_spi;
    uint8_t major, minor, exchange;
    bool encrypted, from_initiator; /* of version 1, and of version 2 */
    uint32_t id, length;
    struct ike_chain payloads;
};

/* The first of each kind in a message; NULL data if there is none. */
struct ike_payloads {
    struct slice association, key, nonce;
    bool cut, extra;
};

struct ike_proposal {
    uint8_t protocol;
    struct ike_chain transforms;
};

struct ike_attribute {
    uint16_t type;
    struct slice value;
};

bool ike_read(struct slice wire, struct ike_message *message);
bool ike_next_payload(struct ike_chain *chain, uint8_t *type, struct slice *body);
struct ike_payloads ike_read_payloads(const struct ike_message *message);
bool ike_next_vendor(struct ike_chain *chain, struct slice *vendor);
/* The proposals of a security association's payload. */
struct ike_chain ike_proposals(unsigned major, struct slice association);
bool ike_next_proposal(struct ike_chain *proposals, struct ike_proposal *proposal);
/* The attributes of the next transform, in version 1. */
bool ike_next_transform(struct ike_proposal *proposal, struct slice *attributes);
bool ike_next_attribute(struct slice *attributes, struct ike_attribute *attribute);
/* False if the value is too long to be a number. */
bool ike_attribute_number(struct slice value, uint64_t *number);
/* The number in the first attribute of a type. */
bool ike_find_attribute(struct slice attributes, uint16_t type, uint64_t *number);

/* Raises the anomalies of a security association, and gives its first choice as attributes. */
struct slice ike_judge_proposals(struct proto_context *context, unsigned major,
                                 struct slice association);
void ike_describe(const struct message *message, const struct proto_config *config,
                  struct text *json);

/* Names. Those of version 1's values are by attribute type. */
struct ike_algorithm {
    uint16_t attribute;
    const char *key, *kind;
    uint16_t unchosen; /* what is logged until the server has chosen */
    struct code_names names;
};

enum { IKE2_ALGORITHMS = 5, IKE1_NAMED_ATTRIBUTES = 12 };

extern const struct code_names ike_payload_names, ike_exchange_names, ike_attribute_names;
extern const struct code_names ike_error_names, ike_status_names;
extern const struct code_names ike1_value_names[IKE1_NAMED_ATTRIBUTES];
extern const struct ike_algorithm ike2_algorithms[IKE2_ALGORITHMS]; /* by transform type, from 1 */
