#include "ike.h"

enum { FIRST_STATUS = 16384 };

static void describe_code(struct text *json, const char *key, struct code_names names,
                          uint64_t code, const char *kind)
{
    const char *name = code_name(names, (int64_t)code);
    if (name) {
        json_string(json, key, name);
        return;
    }
    json_raw(json, key, SLICE("\""));
    text_format(json, "%s(%u / 0x%x)\"", kind, (unsigned)code, (unsigned)code);
}

static void describe_payload_type(struct text *json, uint8_t type)
{
    describe_code(json, NULL, ike_payload_names, type, "IkePayloadType");
}

static struct slice value_of(const struct message *message, enum buffer buffer)
{
    const struct field *field = message_find(message, buffer);
    return field ? field->value : SLICE("");
}

/* Version 1. */

/* An object cannot repeat a key, so only the first attribute of each type is written. */
static void describe_attributes(struct text *json, struct slice attributes)
{
    uint32_t seen = 0;
    for (struct ike_attribute attribute; ike_next_attribute(&attributes, &attribute);) {
        unsigned type = code_name(ike_attribute_names, attribute.type) ? attribute.type : 0;
        if (seen >> type & 1)
            continue;
        seen |= 1U << type;
        const char *key = code_name(ike_attribute_names, type), *name = NULL;
        uint64_t number;
        bool numeric = ike_attribute_number(attribute.value, &number);
        if (numeric && type < IKE1_NAMED_ATTRIBUTES)
            name = code_name(ike1_value_names[type], (int64_t)number);
        json_string(json, key, name ? name : "Unknown");
        char raw[32];
        stpcpy(stpcpy(raw, key), "_raw");
        if (numeric)
            json_number(json, raw, number);
        else
            json_hex_string(json, raw, attribute.value);
    }
}

static void describe_proposals(struct text *json, struct slice association)
{
    bool any = false;
    struct ike_chain proposals = ike_proposals(1, association);
    for (struct ike_proposal proposal; ike_next_proposal(&proposals, &proposal);) {
        for (struct slice attributes; ike_next_transform(&proposal, &attributes); any = true) {
            if (!any)
                json_open_array(json, "proposals");
            json_open_object(json, NULL);
            describe_attributes(json, attributes);
            json_close_object(json);
        }
    }
    if (any)
        json_close_array(json);
}

static void describe_side(struct text *json, enum direction direction,
                          const struct ike_payloads *said)
{
    json_open_object(json, direction == TO_SERVER ? "client" : "server");
    if (said->key.length) {
        json_hex_string(json, "key_exchange_payload", said->key);
        json_number(json, "key_exchange_payload_length", said->key.length);
    }
    if (said->nonce.length) {
        json_hex_string(json, "nonce_payload", said->nonce);
        json_number(json, "nonce_payload_length", said->nonce.length);
    }
    if (direction == TO_SERVER)
        describe_proposals(json, said->association);
    json_close_object(json);
}

static void describe_vendors(struct text *json, struct ike_chain chain)
{
    struct slice vendor;
    if (!ike_next_vendor(&chain, &vendor))
        return;
    json_open_array(json, "vendor_ids");
    do
        json_hex_string(json, NULL, vendor);
    while (ike_next_vendor(&chain, &vendor));
    json_close_array(json);
}

/* Each type once. Of an encrypted message only the first is known. */
static void describe_kinds_of_payload(struct text *json, const struct ike_message *read)
{
    bool seen[UINT8_MAX + 1] = {0};
    uint8_t type = read->payloads.next;
    if (type == IKE_NONE)
        return;
    json_open_array(json, "payload");
    describe_payload_type(json, type);
    seen[type] = true;
    struct ike_chain chain = read->payloads;
    for (struct slice body; !read->encrypted && ike_next_payload(&chain, &type, &body);) {
        unsigned last = type == IKE1_SA ? IKE1_TRANSFORM : type;
        for (unsigned each = type; each <= last; seen[each++] = true)
            if (!seen[each])
                describe_payload_type(json, (uint8_t)each);
    }
    json_close_array(json);
}

static void describe_version_1(struct text *json, const struct message *message,
                               const struct ike_message *read)
{
    describe_attributes(json, value_of(message, BUFFER_IKE_AGREED));
    describe_kinds_of_payload(json, read);
    json_open_object(json, "ikev1");
    struct slice domain = value_of(message, BUFFER_IKE_DOMAIN);
    if (domain.length)
        json_number(json, "doi", load_be64(domain.data));
    json_bool(json, "encrypted_payloads", read->encrypted);
    if (!read->encrypted) {
        struct ike_payloads own = ike_read_payloads(read);
        struct ike_payloads peer = {.key = value_of(message, BUFFER_IKE_PEER_KEY),
                                    .nonce = value_of(message, BUFFER_IKE_PEER_NONCE)};
        describe_side(json, TO_SERVER, message->direction == TO_SERVER ? &own : &peer);
        describe_side(json, TO_CLIENT, message->direction == TO_CLIENT ? &own : &peer);
        describe_vendors(json, read->payloads);
    }
    json_close_object(json);
}

/* Version 2. */

static void describe_notifications(struct text *json, struct ike_chain chain)
{
    uint64_t count = 0, errors = 0;
    uint8_t type;
    for (struct slice body; ike_next_payload(&chain, &type, &body);) {
        if (type != IKE2_NOTIFY || body.length < 4)
            continue;
        if (!count++)
            json_open_array(json, "notify");
        uint16_t code = load_be16(body.data + 2);
        errors += code < FIRST_STATUS;
        describe_code(json, NULL, code < FIRST_STATUS ? ike_error_names : ike_status_names, code,
                      "NotifyType");
    }
    if (count)
        json_close_array(json);
    json_number(json, "errors", errors);
}

static void describe_version_2(struct text *json, const struct message *message,
                               const struct ike_message *read)
{
    json_string(json, "role", read->from_initiator ? "initiator" : "responder");
    for (size_t i = 0; i < IKE2_ALGORITHMS && !read->from_initiator; i++) {
        const struct ike_algorithm *algorithm = &ike2_algorithms[i];
        uint64_t id = algorithm->unchosen;
        ike_find_attribute(value_of(message, BUFFER_IKE_AGREED), algorithm->attribute, &id);
        describe_code(json, algorithm->key, algorithm->names, id, algorithm->kind);
    }
    /* The list ends with what the last payload names as the next. */
    json_open_array(json, "payload");
    struct ike_chain chain = read->payloads;
    uint8_t type, next = chain.next;
    for (struct slice body, at = chain.rest; ike_next_payload(&chain, &type, &body);
         at = chain.rest) {
        describe_payload_type(json, type);
        next = at.data[0];
    }
    describe_payload_type(json, next);
    json_close_array(json);
    json_open_object(json, "ikev2");
    describe_notifications(json, read->payloads);
    json_close_object(json);
}

void ike_describe(const struct message *message, const struct proto_config *config,
                  struct text *json)
{
    struct ike_message read;
    if (!ike_read(value_of(message, BUFFER_IKE_WIRE), &read))
        return;
    json_open_object(json, "ike");
    json_number(json, "version_major", read.major);
    json_number(json, "version_minor", read.minor);
    json_hex_string(json, "init_spi", read.initiator_spi);
    json_hex_string(json, "resp_spi", read.responder_spi);
    json_number(json, "message_id", read.id);
    json_number(json, "exchange_type", read.exchange);
    const char *exchange = code_name(ike_exchange_names, read.exchange);
    if (read.major == 1 && exchange && config->own[APP_IKE][IKE_LOG_EXTENDED])
        json_string(json, "exchange_type_verbose", exchange);
    (read.major == 1 ? describe_version_1 : describe_version_2)(json, message, &read);
    json_close_object(json);
}
