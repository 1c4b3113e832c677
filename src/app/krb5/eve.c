#include "krb5.h"

static void describe_name(struct text *json, const char *key, struct slice name)
{
    if (!name.data) {
        json_string(json, key, "<empty>");
        return;
    }
    struct text joined = {0};
    for (struct slice part; krb5_name_next(&name, &part);) {
        text_add(&joined, part);
        if (name.length)
            text_add_char(&joined, '/');
    }
    json_bytes(json, key, text_slice(&joined));
    text_free(&joined);
}

void krb5_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    (void)config;
    const struct field *wire = message_find(message, BUFFER_KRB5_WIRE);
    const struct field *request = message_find(message, BUFFER_KRB5_REQUEST_TYPE);
    struct krb5_message read;
    if (!wire || !krb5_read(wire->value, &read))
        return;
    json_open_object(json, "krb5");
    json_string(json, "msg_type", code_name(krb5_types, read.type));
    if (request) {
        const char *name = code_name(krb5_types, (int64_t)load_be64(request->value.data));
        json_string(json, "failed_request", name ? name : "UNKNOWN");
        json_code(json, "error_code", krb5_errors, read.error, "ErrorCode");
    }
    describe_name(json, "cname", read.client);
    json_bytes(json, "realm", read.realm.data ? read.realm : SLICE("<empty>"));
    describe_name(json, "sname", read.service);
    if (krb5_is_reply(read.type)) {
        json_code(json, "encryption", krb5_encryptions, read.encryption, "EncryptionType");
        json_bool(json, "weak_encryption", krb5_is_weak(read.encryption));
        json_code(json, "ticket_encryption", krb5_encryptions, read.ticket_encryption,
                  "EncryptionType");
        json_bool(json, "ticket_weak_encryption", krb5_is_weak(read.ticket_encryption));
    } else {
        json_string(json, "encryption", "<none>");
        json_bool(json, "weak_encryption", false);
    }
    json_close_object(json);
}
