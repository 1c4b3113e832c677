#include "mime.h"
#include "numbers/email.h"

/* Splits at the commas that are outside quotes. */
static void describe_addresses(struct text *json, const char *key, struct slice list)
{
    if (!list.length)
        return;
    json_open_array(json, key);
    bool quoted = false;
    for (size_t start = 0, at = 0; at <= list.length; at++) {
        if (at == list.length || (list.data[at] == ',' && !quoted)) {
            json_bytes(json, NULL, slice_trim(slice_of(list.data + start, at - start)));
            start = at + 1;
        } else if (list.data[at] == '"') {
            quoted = !quoted;
        }
    }
    json_close_array(json);
}

void email_describe(const struct message *message, struct text *json)
{
    const struct field *field = message_find(message, BUFFER_EMAIL_SUMMARY);
    if (!field)
        return;
    struct slice summary = field->value;
    json_open_object(json, "email");
    json_bytes(json, "status", slice_split(&summary, '\n'));
    json_field(json, "from", message, BUFFER_EMAIL_FROM);
    const struct field *to = message_find(message, BUFFER_EMAIL_TO);
    if (to)
        describe_addresses(json, "to", to->value);
    describe_addresses(json, "cc", slice_split(&summary, '\n'));
    if (summary.length) {
        json_open_array(json, "attachment");
        while (summary.length)
            json_bytes(json, NULL, slice_split(&summary, '\n'));
        json_close_array(json);
    }
    json_close_object(json);
}
