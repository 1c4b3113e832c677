#include "digests.h"
#include "sounder/text.h"

static void describe_digest(struct text *json, const char *key, const struct field *digest)
{
    if (!digest)
        return;
    json_raw(json, key, SLICE("\""));
    text_add_hex(json, digest->value);
    text_add_char(json, '"');
}

const struct field *file_sha256(const struct message *message)
{
    const struct field *digest = message_find(message, BUFFER_FILE_SHA256);
    return digest ? digest : message_find(message, BUFFER_FILE_PARTIAL_SHA256);
}

static void describe_sids(struct text *json, const struct file_storage *storage)
{
    if (!storage->sid_count)
        return;
    json_open_array(json, "sid");
    for (uint32_t i = 0; i < storage->sid_count; i++)
        json_number(json, NULL, storage->sids[i]);
    json_close_array(json);
}

void file_describe(const struct message *message, const struct file_storage *storage,
                   struct text *json)
{
    const struct field *name = message_find(message, BUFFER_FILE_NAME);
    const struct field *size = message_find(message, BUFFER_FILE_SIZE);
    bool measured = size && size->value.length >= FILE_SIZE_LENGTH;
    unsigned state = measured ? size->value.data[FILE_SIZE_LENGTH - 1] : 0;
    const char *ending = state & (FILE_TRUNCATED | FILE_CLOSED) ? "TRUNCATED" : "UNKNOWN";

    json_bytes(json, "filename", name ? name->value : SLICE(""));
    describe_sids(json, storage);
    json_field(json, "magic", message, BUFFER_FILE_MAGIC);
    json_bool(json, "gaps", (state & FILE_HAS_GAPS) != 0);
    json_string(json, "state", state == FILE_CLOSED ? "CLOSED" : ending);
    describe_digest(json, "md5", message_find(message, BUFFER_FILE_MD5));
    describe_digest(json, "sha1", message_find(message, BUFFER_FILE_SHA1));
    describe_digest(json, "sha256", file_sha256(message));
    json_bool(json, "stored", storage->id != 0);
    if (storage->id)
        json_number(json, "file_id", storage->id);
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

const struct message *file_joined_message(const struct joined_file *file,
                                          const struct message *of_range, struct arena *arena)
{
    const buffer_set replaced =
        FILE_END_BUFFERS | BUFFER_BIT(BUFFER_FILE_MAGIC) | BUFFER_BIT(BUFFER_FILE_PARTIAL_SHA256);
    struct field *fields = arena_take(arena, (of_range->count + MOST_DIGESTS + 2) * sizeof *fields);
    size_t count = digests_end(file->digests, arena, fields);
    uint8_t *size = arena_take(arena, FILE_SIZE_LENGTH);
    file_write_size(size, file->size, FILE_CLOSED);
    fields[count++] = (struct field){slice_of(size, FILE_SIZE_LENGTH), 0, BUFFER_FILE_SIZE};
    if (file->magic.data)
        fields[count++] = (struct field){file->magic, 0, BUFFER_FILE_MAGIC};
    for (uint32_t i = 0; i < of_range->count; i++)
        if (!(replaced & BUFFER_BIT(of_range->fields[i].buffer)))
            fields[count++] = of_range->fields[i];

    struct message *message = arena_copy(arena, of_range, sizeof *message);
    message->fields = fields;
    message->count = (uint32_t)count;
    message->present = 0;
    for (size_t i = 0; i < count; i++)
        message->present |= BUFFER_BIT(fields[i].buffer);
    return message;
}
