/* EtherNet/IP's messages, their items, and the CIP messages inside those. */
#pragma once

#include "sounder/proto.h"
#include "wire/codes.h"

enum { ENIP_HEADER_SIZE = 24, ENIP_STATUS_AT = 8 };
enum {
    ENIP_NOP = 0x00,
    ENIP_LIST_SERVICES = 0x04,
    ENIP_LIST_IDENTITY = 0x63,
    ENIP_LIST_INTERFACES = 0x64,
    ENIP_REGISTER_SESSION = 0x65,
    ENIP_UNREGISTER_SESSION = 0x66,
    ENIP_SEND_RR_DATA = 0x6f,
    ENIP_SEND_UNIT_DATA = 0x70,
};

extern const struct named_number enip_commands[], enip_statuses[];

struct enip_item {
    enum { ENIP_OTHER, ENIP_BROKEN, ENIP_IDENTITY, ENIP_SERVICE, ENIP_SESSION, ENIP_CIP } kind;
    struct slice text; /* a name, or the CIP message */
    uint16_t version, flags, vendor, device_type, product, revision, status;
    uint32_t serial;
    uint8_t state;
};

struct enip_items {
    struct slice rest;
    uint16_t left;
    bool session;
};

/* `wire` is a whole message. */
struct enip_items enip_items_of(struct slice wire);
bool enip_next_item(struct enip_items *items, struct enip_item *item);

enum { CIP_DEEPEST = 4, CIP_ABSENT = -1 };
enum cip_segment { CIP_CLASS = 0, CIP_INSTANCE = 1, CIP_ATTRIBUTE = 4 };

struct cip_message {
    uint8_t service, status; /* the service is without its response bit */
    bool response;
    struct slice path, extended_status, data;
    int64_t class; /* or CIP_ABSENT */
};

bool cip_read(struct slice wire, struct cip_message *cip);
/* Takes the next logical segment, whose type may be one that has no name here. */
bool cip_next_segment(struct slice *path, enum cip_segment *type, uint32_t *value);
/* The attribute at this place in Get or Set Attribute List. */
bool cip_listed_attribute(const struct cip_message *cip, size_t place, uint16_t *attribute);

/* The messages in a Multiple Service Packet, or the one in an Unconnected Send. Start it zeroed. */
struct cip_inner {
    size_t place;
    struct slice wire;
};

bool cip_next_inner(const struct cip_message *cip, struct cip_inner *inner);

/* A value of BUFFER_ENIP_CIP_CALL, and what the keyword cip_service asks of one. */
struct cip_call {
    int64_t service, class, attribute; /* or CIP_ABSENT */
};

void enip_describe(const struct message *message, const struct proto_config *config,
                   struct text *json);
