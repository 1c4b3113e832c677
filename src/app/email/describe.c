#include "mime.h"
#include "options.h"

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

/* EVE's key for a header is its name with underscores. */
static void describe_header(struct text *json, struct slice headers, const char *name)
{
    char key[32] = {0};
    for (size_t i = 0; name[i] && i < sizeof key - 1; i++)
        key[i] = (char)(name[i] == '-' ? '_' : name[i]);
    struct slice value;
    if (!mail_next_header(&headers, name, &value))
        return;
    if (!strcmp(name, "received")) {
        json_open_array(json, key);
        do
            json_bytes(json, NULL, value);
        while (mail_next_header(&headers, name, &value));
        json_close_array(json);
    } else if (!strcmp(name, "to") || !strcmp(name, "cc") || !strcmp(name, "bcc")) {
        describe_addresses(json, key, value);
    } else {
        json_bytes(json, key, value);
    }
}

static void describe_headers(struct text *json, struct slice headers,
                             const struct proto_config *config)
{
    describe_header(json, headers, "from");
    describe_header(json, headers, "to");
    describe_header(json, headers, "cc");
    for (unsigned i = 0; mail_loggable[i]; i++) {
        bool usual = config->suricata_version >= 8 &&
                     (!strcmp(mail_loggable[i], "subject") || !strcmp(mail_loggable[i], "date"));
        if (usual || mail_option(config, MAIL_LOGGED_HEADERS) >> i & 1)
            describe_header(json, headers, mail_loggable[i]);
    }
    struct slice subject;
    if (mail_option(config, MAIL_LOGGED_DIGESTS) & DIGEST_OF_SUBJECT &&
        mail_next_header(&headers, "subject", &subject)) {
        uint8_t digest[MD5_TEXT_SIZE];
        digest_md5_text(subject, digest);
        json_bytes(json, "subject_md5", slice_of(digest, sizeof digest));
    }
}

void email_describe(const struct message *message, const struct proto_config *config,
                    struct text *json)
{
    const struct field *field = message_find(message, BUFFER_EMAIL_SUMMARY);
    if (!field)
        return;
    struct slice attachments = field->value, body_md5 = slice_split(&attachments, '\n');
    json_open_object(json, "email");
    json_bytes(json, "status", slice_split(&body_md5, ' '));
    field = message_find(message, BUFFER_EMAIL_HEADERS);
    if (field)
        describe_headers(json, field->value, config);
    if (body_md5.length && (mail_option(config, MAIL_LOGGED_DIGESTS) & DIGEST_OF_BODY ||
                            message_find(message, BUFFER_EMAIL_BODY_MD5)))
        json_bytes(json, "body_md5", body_md5);
    if (attachments.length) {
        json_open_array(json, "attachment");
        while (attachments.length)
            json_bytes(json, NULL, slice_split(&attachments, '\n'));
        json_close_array(json);
    }
    field = message_find(message, BUFFER_EMAIL_URL);
    if (field) {
        json_open_array(json, "url");
        for (; field; field = message_next(message, BUFFER_EMAIL_URL, field))
            json_bytes(json, NULL, field->value);
        json_close_array(json);
    }
    json_close_object(json);
}
