#include "operation.h"

bool ldap_code_of(uint8_t identifier, enum ldap_code *code)
{
    *code = (identifier & ~(unsigned)BER_CONSTRUCTED) ^ BER_APPLICATION;
    return code_name(ldap_operations, *code) != NULL;
}

static bool read_result(struct ldap_operation *operation)
{
    enum { REFERRAL = BER_CONTEXT | BER_CONSTRUCTED | 3 };
    int64_t result;
    struct slice *rest = &operation->rest, referral;
    if (!ber_take_integer(rest, BER_ENUMERATED, &result) || result < 0 || result > INT32_MAX ||
        !ber_take(rest, BER_OCTETS, &operation->dn) ||
        !ber_take(rest, BER_OCTETS, &operation->diagnostic))
        return false;
    operation->result = (uint32_t)result;
    ber_take(rest, REFERRAL, &referral);
    return true;
}

static bool read_head(struct ldap_operation *operation)
{
    struct slice *rest = &operation->rest;
    struct ldap_search search;
    switch (operation->code) {
    case LDAP_BIND:
        return ber_take_integer(rest, BER_INTEGER, &operation->version) &&
               ber_take(rest, BER_OCTETS, &operation->dn);
    case LDAP_SEARCH:
        return ber_take(rest, BER_OCTETS, &operation->dn) && ldap_read_search(*rest, &search);
    case LDAP_DELETE:
        return cursor_take(rest, rest->length, &operation->dn);
    case LDAP_SEARCH_ENTRY:
    case LDAP_MODIFY:
    case LDAP_ADD:
    case LDAP_RENAME:
    case LDAP_COMPARE:
        return ber_take(rest, BER_OCTETS, &operation->dn);
    default:
        return !ldap_has_result(operation->code) || read_result(operation);
    }
}

bool ldap_take(struct slice *cursor, struct ldap_operation *operation)
{
    struct slice members;
    int64_t id;
    uint8_t identifier;
    *operation = (struct ldap_operation){.result = LDAP_NO_RESULT};
    if (!ber_take(cursor, BER_SEQUENCE, &members) ||
        !ber_take_integer(&members, BER_INTEGER, &id) ||
        !ber_next(&members, &identifier, &operation->rest) ||
        !ldap_code_of(identifier, &operation->code))
        return false;
    operation->id = (uint32_t)id;
    ber_take(&members, BER_CONTEXT | BER_CONSTRUCTED, &operation->controls);
    return read_head(operation);
}

bool ldap_read_search(struct slice rest, struct ldap_search *search)
{
    int64_t types_only;
    uint8_t identifier;
    struct slice filter;
    if (!ber_take_integer(&rest, BER_ENUMERATED, &search->scope) ||
        !ber_take_integer(&rest, BER_ENUMERATED, &search->aliases) ||
        !ber_take_integer(&rest, BER_INTEGER, &search->size_limit) ||
        !ber_take_integer(&rest, BER_INTEGER, &search->time_limit) ||
        !ber_take_integer(&rest, BER_BOOLEAN, &types_only))
        return false;
    search->types_only = types_only;
    search->filter = rest;
    return ber_next(&rest, &identifier, &filter) &&
           ber_take(&rest, BER_SEQUENCE, &search->attributes);
}

struct slice ldap_attributes(const struct ldap_operation *operation)
{
    struct slice rest = operation->rest, list = {0};
    struct ldap_search search;
    enum ldap_code code = operation->code;
    if (code == LDAP_SEARCH && ldap_read_search(rest, &search))
        return search.attributes;
    if (code == LDAP_COMPARE)
        return rest;
    if (code == LDAP_SEARCH_ENTRY || code == LDAP_ADD || code == LDAP_MODIFY)
        ber_take(&rest, BER_SEQUENCE, &list);
    return list;
}

bool ldap_next_attribute(enum ldap_code code, struct slice *list, struct ldap_attribute *attribute)
{
    *attribute = (struct ldap_attribute){0};
    if (code == LDAP_SEARCH)
        return ber_take(list, BER_OCTETS, &attribute->type);
    struct slice item;
    if (!ber_take(list, BER_SEQUENCE, &item))
        return false;
    struct slice change = item;
    if (code == LDAP_MODIFY && (!ber_take_integer(&change, BER_ENUMERATED, &attribute->change) ||
                                !ber_take(&change, BER_SEQUENCE, &item)))
        return false;
    return ber_take(&item, BER_OCTETS, &attribute->type) &&
           ber_take(&item, code == LDAP_COMPARE ? BER_OCTETS : BER_SET, &attribute->values);
}
