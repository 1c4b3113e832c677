/* Reading one LDAP message (RFC 4511, 4), for the parser and for the log. */
#pragma once

#include "numbers/ldap.h"
#include "sounder/ber.h"
#include "wire/codes.h"

enum ldap_code {
    LDAP_BIND,
    LDAP_BIND_RESPONSE,
    LDAP_UNBIND,
    LDAP_SEARCH,
    LDAP_SEARCH_ENTRY,
    LDAP_SEARCH_DONE,
    LDAP_MODIFY,
    LDAP_MODIFY_RESPONSE,
    LDAP_ADD,
    LDAP_ADD_RESPONSE,
    LDAP_DELETE,
    LDAP_DELETE_RESPONSE,
    LDAP_RENAME,
    LDAP_RENAME_RESPONSE,
    LDAP_COMPARE,
    LDAP_COMPARE_RESPONSE,
    LDAP_ABANDON,
    LDAP_SEARCH_REFERENCE = 19,
    LDAP_EXTENDED = 23,
    LDAP_EXTENDED_RESPONSE,
    LDAP_INTERMEDIATE,
};

#define LDAP_NO_RESULT UINT32_MAX

/* What an operation lacks has NULL data. */
struct ldap_operation {
    enum ldap_code code;
    uint32_t id, result;
    int64_t version; /* of a bind */
    struct slice dn, diagnostic;
    struct slice rest; /* of the operation, after those */
    struct slice controls;
};

struct ldap_search {
    int64_t scope, aliases, size_limit, time_limit;
    bool types_only;
    struct slice filter; /* with its header */
    struct slice attributes;
};

struct ldap_attribute {
    int64_t change; /* in a modification */
    struct slice type, values;
};

static inline bool ldap_is_request(unsigned code)
{
    return code == LDAP_SEARCH || code == LDAP_EXTENDED ||
           (code <= LDAP_ABANDON && code % 2 == 0 && code != LDAP_SEARCH_ENTRY);
}

/* Whether it is the last response to its request. */
static inline bool ldap_has_result(unsigned code)
{
    return !ldap_is_request(code) && code != LDAP_SEARCH_ENTRY && code != LDAP_SEARCH_REFERENCE &&
           code != LDAP_INTERMEDIATE;
}

/* The code of an operation's identifier. False if there is no such operation. */
bool ldap_code_of(uint8_t identifier, enum ldap_code *code);
/* Takes a message off the cursor. */
bool ldap_take(struct slice *cursor, struct ldap_operation *operation);
bool ldap_read_search(struct slice rest, struct ldap_search *search);
/* The list for ldap_next_attribute; empty if the operation has none. */
struct slice ldap_attributes(const struct ldap_operation *operation);
bool ldap_next_attribute(enum ldap_code code, struct slice *list, struct ldap_attribute *attribute);

extern const struct code_names ldap_operations;
/* The result codes, which lie in several ranges. */
extern const struct code_names ldap_results[3];
