#include "header_list.h"

#include "config.h"

/* An entry with this for its name's length has HPACK's new table size in place of the other. */
#define SIZE_UPDATE UINT32_MAX

struct entry {
    uint32_t name_length, value_length;
};

size_t header_list_size(const struct headers *headers)
{
    return headers->name_bytes + headers->value_bytes +
           sizeof(struct entry) *
               (headers->count + headers->size_updates.length / sizeof(uint32_t));
}

static uint8_t *put(uint8_t *out, struct slice bytes)
{
    return bytes.length ? mempcpy(out, bytes.data, bytes.length) : out;
}

struct slice header_list_write(const struct headers *headers, bool joined, uint8_t *out)
{
    uint8_t *end = out;
    struct entry entry = {SIZE_UPDATE, 0};
    for (struct slice sizes = headers->size_updates; cursor_be32(&sizes, &entry.value_length);)
        end = put(end, slice_of(&entry, sizeof entry));
    for (uint32_t i = 0; i < headers->count; i++) {
        const struct header *header = &headers->list[i];
        if (joined && header->repeat)
            continue;
        uint8_t *start = end, *value = put(end + sizeof entry, header->name);
        entry.name_length = (uint32_t)header->name.length;
        for (end = put(value, header->value); joined && header->next;) {
            header = &headers->list[header->next - 1];
            end = put(put(end, SLICE(", ")), header->value);
        }
        entry.value_length = (uint32_t)(end - value);
        memcpy(start, &entry, sizeof entry);
    }
    return slice_of(out, (size_t)(end - out));
}

static bool is_chosen(struct slice name, uint64_t custom)
{
    for (; custom; custom &= custom - 1)
        if (slice_equal_nocase(name, slice_of_string(http_custom_headers[__builtin_ctzll(custom)])))
            return true;
    return false;
}

void header_list_describe(struct text *json, const char *key, struct slice list, bool all,
                          uint64_t custom)
{
    bool open = false;
    for (struct slice lengths;
         (all || custom) && cursor_take(&list, sizeof(struct entry), &lengths);) {
        struct entry entry;
        memcpy(&entry, lengths.data, sizeof entry);
        struct slice name = {0}, value = {0};
        if (entry.name_length != SIZE_UPDATE) {
            cursor_take(&list, entry.name_length, &name);
            cursor_take(&list, entry.value_length, &value);
        }
        if (!all && !is_chosen(name, custom))
            continue;
        if (!open)
            json_open_array(json, key);
        open = true;
        json_open_object(json, NULL);
        if (entry.name_length == SIZE_UPDATE) {
            json_number(json, "table_size_update", entry.value_length);
        } else {
            json_bytes(json, "name", name);
            json_bytes(json, "value", value);
        }
        json_close_object(json);
    }
    if (open)
        json_close_array(json);
}
