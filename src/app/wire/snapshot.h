/* A parser's own struct as an internal buffer, so that an event is formatted only if it is written.
 */
#pragma once

#include "sounder/proto.h"

/* Copies the struct out, since a message's bytes are not aligned. False if the message lacks it. */
static inline bool snapshot_read(const struct message *message, enum buffer buffer, void *copy,
                                 size_t size)
{
    const struct field *field = message_find(message, buffer);
    if (!field || field->value.length != size)
        return false;
    memcpy(copy, field->value.data, size);
    return true;
}

/* Writes the name that a number has in `names`, or else the number as a string. */
static inline void json_named(struct text *json, const char *key, const char *const *names,
                              size_t count, uint32_t number)
{
    if (number < count && names[number]) {
        json_string(json, key, names[number]);
        return;
    }
    json_raw(json, key, SLICE("\""));
    text_add_number(json, number);
    text_add_char(json, '"');
}

struct sparse_name {
    uint32_t code;
    const char *name;
};

/* The same for sparse numbers. */
static inline void json_coded(struct text *json, const char *key, const struct sparse_name *names,
                              size_t count, uint32_t code)
{
    for (size_t i = 0; i < count; i++) {
        if (names[i].code == code) {
            json_string(json, key, names[i].name);
            return;
        }
    }
    json_named(json, key, NULL, 0, code);
}
