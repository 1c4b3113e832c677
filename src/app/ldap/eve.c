#include "eve.h"

/* Writes the next member as text, if it has this identifier. */
static void describe_member(struct text *json, const char *key, struct slice *members,
                            uint8_t identifier)
{
    struct slice value;
    if (ber_take(members, identifier, &value))
        json_bytes(json, key, value);
}

static void describe_binary(struct text *json, const char *key, struct slice *members,
                            uint8_t identifier)
{
    struct slice value;
    if (ber_take(members, identifier, &value))
        json_hex_string(json, key, value);
}

static void describe_strings(struct text *json, const char *key, struct slice list)
{
    struct slice value;
    if (!ber_take(&list, BER_OCTETS, &value))
        return;
    json_open_array(json, key);
    do
        json_bytes(json, NULL, value);
    while (ber_take(&list, BER_OCTETS, &value));
    json_close_array(json);
}

static void describe_attribute(struct text *json, enum ldap_code code,
                               const struct ldap_attribute *attribute)
{
    static const char *const changes[] = {"add", "delete", "replace", "increment"};
    json_open_object(json, NULL);
    if (code == LDAP_MODIFY) {
        json_code(json, "operation", CODE_NAMES(changes), attribute->change, "unknown");
        json_open_object(json, "modification");
        json_bytes(json, "attribute_type", attribute->type);
        describe_strings(json, "attribute_values", attribute->values);
        json_close_object(json);
    } else {
        json_bytes(json, code == LDAP_ADD ? "name" : "type", attribute->type);
        describe_strings(json, "values", attribute->values);
    }
    json_close_object(json);
}

static void describe_attributes(struct text *json, const char *key,
                                const struct ldap_operation *operation)
{
    struct slice list = ldap_attributes(operation);
    struct ldap_attribute attribute;
    if (!ldap_next_attribute(operation->code, &list, &attribute))
        return;
    json_open_array(json, key);
    do
        describe_attribute(json, operation->code, &attribute);
    while (ldap_next_attribute(operation->code, &list, &attribute));
    json_close_array(json);
}

/* The password of a simple bind is left out. */
static void describe_bind(struct text *json, struct ldap_operation *bind)
{
    json_number(json, "version", (uint32_t)bind->version);
    json_bytes(json, "name", bind->dn);
    struct slice sasl;
    if (!ber_take(&bind->rest, BER_CONTEXT | BER_CONSTRUCTED | 3, &sasl))
        return;
    json_open_object(json, "sasl");
    describe_member(json, "mechanism", &sasl, BER_OCTETS);
    describe_binary(json, "credentials", &sasl, BER_OCTETS);
    json_close_object(json);
}

static void describe_search(struct text *json, const struct ldap_operation *operation)
{
    struct ldap_search search;
    if (!ldap_read_search(operation->rest, &search))
        return;
    json_bytes(json, "base_object", operation->dn);
    json_number(json, "scope", (uint32_t)search.scope);
    json_number(json, "deref_alias", (uint32_t)search.aliases);
    json_number(json, "size_limit", (uint32_t)search.size_limit);
    json_number(json, "time_limit", (uint32_t)search.time_limit);
    json_bool(json, "types_only", search.types_only);
    ldap_describe_filter(json, search.filter);
    describe_strings(json, "attributes", search.attributes);
}

static void describe_rename(struct text *json, struct ldap_operation *rename)
{
    int64_t delete_old;
    json_bytes(json, "entry", rename->dn);
    describe_member(json, "new_rdn", &rename->rest, BER_OCTETS);
    if (ber_take_integer(&rename->rest, BER_BOOLEAN, &delete_old))
        json_bool(json, "delete_old_rdn", delete_old);
    describe_member(json, "new_superior", &rename->rest, BER_CONTEXT);
}

static void describe_compare(struct text *json, struct ldap_operation *compare)
{
    struct ldap_attribute assertion;
    json_bytes(json, "entry", compare->dn);
    if (!ldap_next_attribute(LDAP_COMPARE, &compare->rest, &assertion))
        return;
    json_open_object(json, "attribute_value_assertion");
    json_bytes(json, "description", assertion.type);
    json_bytes(json, "value", assertion.values);
    json_close_object(json);
}

static void describe_result(struct text *json, struct ldap_operation *response)
{
    size_t range = COUNT_OF(ldap_results) - 1;
    while (response->result < ldap_results[range].first)
        range--;
    json_code(json, "result_code", ldap_results[range], response->result, "unknown");
    json_bytes(json, "matched_dn", response->dn);
    json_bytes(json, "message", response->diagnostic);
    describe_binary(json, "server_sasl_creds", &response->rest, BER_CONTEXT | 7);
    describe_member(json, "name", &response->rest, BER_CONTEXT | 10);
    describe_member(json, "value", &response->rest, BER_CONTEXT | 11);
}

static void describe_members(struct text *json, struct ldap_operation *operation)
{
    int64_t id;
    switch (operation->code) {
    case LDAP_BIND:
        describe_bind(json, operation);
        break;
    case LDAP_SEARCH:
        describe_search(json, operation);
        break;
    case LDAP_SEARCH_ENTRY:
    case LDAP_ADD:
        json_bytes(json, operation->code == LDAP_ADD ? "entry" : "base_object", operation->dn);
        describe_attributes(json, "attributes", operation);
        break;
    case LDAP_MODIFY:
        json_bytes(json, "object", operation->dn);
        describe_attributes(json, "changes", operation);
        break;
    case LDAP_DELETE:
        json_bytes(json, "dn", operation->dn);
        break;
    case LDAP_RENAME:
        describe_rename(json, operation);
        break;
    case LDAP_COMPARE:
        describe_compare(json, operation);
        break;
    case LDAP_ABANDON:
        if (ber_integer(operation->rest, &id))
            json_number(json, "message_id", (uint32_t)id);
        break;
    case LDAP_SEARCH_REFERENCE:
        describe_strings(json, "uris", operation->rest);
        break;
    case LDAP_EXTENDED:
    case LDAP_INTERMEDIATE:
        describe_member(json, "name", &operation->rest, BER_CONTEXT);
        describe_member(json, "value", &operation->rest, BER_CONTEXT | 1);
        break;
    default:
        describe_result(json, operation);
    }
}

static void describe_controls(struct text *json, struct slice controls)
{
    struct slice control;
    if (!ber_take(&controls, BER_SEQUENCE, &control))
        return;
    json_open_array(json, "controls");
    do {
        int64_t critical = 0;
        json_open_object(json, NULL);
        describe_member(json, "control_type", &control, BER_OCTETS);
        ber_take_integer(&control, BER_BOOLEAN, &critical);
        json_bool(json, "criticality", critical);
        describe_binary(json, "control_value", &control, BER_OCTETS);
        json_close_object(json);
    } while (ber_take(&controls, BER_SEQUENCE, &control));
    json_close_array(json);
}

static void describe_operation(struct text *json, const char *key, struct ldap_operation *operation,
                               bool with_id)
{
    const char *name = code_name(ldap_operations, operation->code);
    json_open_object(json, key);
    if (with_id)
        json_number(json, "message_id", operation->id);
    json_string(json, "operation", name);
    if (operation->code != LDAP_UNBIND) {
        json_open_object(json, name);
        describe_members(json, operation);
        json_close_object(json);
    }
    describe_controls(json, operation->controls);
    json_close_object(json);
}

void ldap_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    (void)config;
    const struct field *request = message_find(message, BUFFER_LDAP_REQUEST_WIRE);
    const struct field *responses = message_find(message, BUFFER_LDAP_RESPONSE_WIRE);
    if (!request)
        return;
    json_open_object(json, "ldap");
    struct ldap_operation operation;
    struct slice rest = request->value;
    bool asked = ldap_take(&rest, &operation);
    if (asked)
        describe_operation(json, "request", &operation, true);
    if (responses && responses->value.length) {
        json_open_array(json, "responses");
        for (rest = responses->value; ldap_take(&rest, &operation);)
            describe_operation(json, NULL, &operation, !asked);
        json_close_array(json);
    }
    json_close_object(json);
}
