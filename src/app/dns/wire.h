/*
 * The layout of a DNS message (RFC 1035). Reading it finds where each section starts. Names stay
 * compressed until someone asks for them, since most names of a response are never inspected.
 */
#pragma once

#include "dns/codes.h"
#include "sounder/proto.h"

enum { DNS_HEADER_SIZE = 12, DNS_MAX_NAME = 1025, DNS_MAX_POINTERS = 255 };

enum dns_flag {
    DNS_FLAG_RESPONSE = 0x8000,
    DNS_FLAG_AUTHORITATIVE = 0x0400,
    DNS_FLAG_TRUNCATED = 0x0200,
    DNS_FLAG_RECURSION_DESIRED = 0x0100,
    DNS_FLAG_RECURSION_AVAILABLE = 0x0080,
    DNS_FLAG_RESERVED = 0x0040,
};

enum dns_type {
    DNS_A = 1,
    DNS_NS = 2,
    DNS_CNAME = 5,
    DNS_SOA = 6,
    DNS_NULL = 10,
    DNS_PTR = 12,
    DNS_MX = 15,
    DNS_TXT = 16,
    DNS_AAAA = 28,
    DNS_SRV = 33,
    DNS_OPT = 41,
    DNS_SSHFP = 44,
};

enum dns_section { DNS_QUESTIONS, DNS_ANSWERS, DNS_AUTHORITIES, DNS_ADDITIONALS, DNS_SECTIONS };

/* What is left of one section. */
struct dns_records {
    struct slice bytes;
    uint16_t count;
    bool questions;
};

struct dns_message {
    struct slice wire;
    uint16_t id, flags;
    struct dns_records sections[DNS_SECTIONS];
    bool damaged; /* an answer or an authority is malformed, so the records end there */
    bool exact;   /* the records are all there, and nothing follows them */
};

struct dns_record {
    struct slice name, data;
    uint32_t time_to_live;
    uint16_t type, class;
};

struct dns_name {
    size_t length;
    enum counter anomaly; /* why it is cut short, or COUNTER_NONE */
    uint8_t text[DNS_MAX_NAME];
};

/* False if the header or a question is malformed. */
bool dns_message_read(struct slice wire, struct dns_message *message);
bool dns_next_record(struct dns_records *records, struct dns_record *record);
/* Takes a name as it is written, up to its end or its first pointer. */
bool dns_take_name(struct slice *cursor, struct slice *name);
/* Follows the pointers of the name at the start of `written`, and joins its labels with dots. */
bool dns_expand_name(struct slice wire, struct slice written, struct dns_name *name);
/* The part of a record's data that starts with a name; empty if its type has none. */
struct slice dns_record_target(const struct dns_record *record);

static inline struct slice dns_name_text(const struct dns_name *name)
{
    return slice_of(name->text, name->length);
}
