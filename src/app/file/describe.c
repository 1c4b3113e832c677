#include "sounder/file.h"
#include "sounder/text.h"

static void describe_digest(struct text *json, const char *key, const struct message *message,
                            enum buffer buffer)
{
    const struct field *digest = message_find(message, buffer);
    if (!digest)
        return;
    json_raw(json, key, SLICE("\""));
    text_add_hex(json, digest->value);
    text_add_char(json, '"');
}

void file_describe(const struct message *message, struct text *json)
{
    const struct field *name = message_find(message, BUFFER_FILE_NAME);
    const struct field *size = message_find(message, BUFFER_FILE_SIZE);
    bool measured = size && size->value.length >= FILE_SIZE_LENGTH;
    unsigned state = measured ? size->value.data[FILE_SIZE_LENGTH - 1] : 0;
    const char *ending = state & (FILE_TRUNCATED | FILE_CLOSED) ? "TRUNCATED" : "UNKNOWN";

    json_bytes(json, "filename", name ? name->value : SLICE(""));
    json_bool(json, "gaps", (state & FILE_HAS_GAPS) != 0);
    json_string(json, "state", state == FILE_CLOSED ? "CLOSED" : ending);
    describe_digest(json, "md5", message, BUFFER_FILE_MD5);
    describe_digest(json, "sha1", message, BUFFER_FILE_SHA1);
    describe_digest(json, "sha256", message, BUFFER_FILE_SHA256);
    json_bool(json, "stored", false);
    json_number(json, "size", measured ? load_be64(size->value.data) : 0);
    uint64_t range[2];
    if (measured && size->value.length == FILE_SIZE_LENGTH + sizeof range) {
        memcpy(range, size->value.data + FILE_SIZE_LENGTH, sizeof range);
        json_number(json, "start", range[0]);
        json_number(json, "end", range[1]);
    }
    json_number(json, "tx_id", message->transaction);
}

buffer_set file_described(void)
{
    return BUFFER_BIT(BUFFER_FILE_NAME) | BUFFER_BIT(BUFFER_FILE_SIZE);
}
