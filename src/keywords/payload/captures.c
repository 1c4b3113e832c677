#include "sounder/captures.h"

#include "step.h"

enum { LONGEST_VALUE = 4 << 10, LONGEST_NAME = 255, MOST_KEPT_BYTES = 64 << 10 };

/* The name and the value follow it. */
struct record_head {
    uint32_t frame; /* the low bits of its packet's number */
    uint16_t value_length;
    uint8_t name_length, kind;
};

struct record {
    struct record_head head;
    struct slice name, value, whole;
};

static bool next_record(struct slice *rest, struct record *record)
{
    if (rest->length < sizeof record->head)
        return false;
    memcpy(&record->head, rest->data, sizeof record->head);
    record->name = slice_head(slice_from(*rest, sizeof record->head), record->head.name_length);
    record->value = slice_of(record->name.data + record->name.length, record->head.value_length);
    return cursor_take(rest, sizeof record->head + record->name.length + record->value.length,
                       &record->whole);
}

struct slice verifier_capture(struct verifier *verifier, bool (*run)(void *context), void *context)
{
    verifier->capturing = true;
    bool matched = run(context);
    verifier->capturing = false;
    return slice_head(text_slice(&verifier->captured), matched ? SIZE_MAX : 0);
}

void verifier_note(struct verifier *verifier, enum capture_kind kind, struct slice name,
                   struct slice value)
{
    /* A step that is retried notes its value each time, and the last is the one that counts. */
    struct text *captured = &verifier->captured;
    name = slice_head(name, LONGEST_NAME);
    struct record old;
    for (struct slice rest = text_slice(captured); next_record(&rest, &old);) {
        if (old.head.kind == kind && slice_equal(old.name, name)) {
            memmove(captured->data + (captured->length - rest.length - old.whole.length), rest.data,
                    rest.length);
            captured->length -= old.whole.length;
            break;
        }
    }
    if (value.length > LONGEST_VALUE || captured->length > MOST_KEPT_BYTES) {
        counter_bump(verifier->counters, COUNTER_CAPTURES_LIMIT);
        if (kind == CAPTURE_ALERT_JSON || captured->length > MOST_KEPT_BYTES)
            return;
        value.length = LONGEST_VALUE;
    }
    struct record_head head = {0, (uint16_t)value.length, (uint8_t)name.length, (uint8_t)kind};
    text_add(captured, slice_of(&head, sizeof head));
    text_add(captured, name);
    text_add(captured, value);
}

typedef bool record_test(const struct record *record, const struct record *other);

static void drop_records(struct bytes *kept, record_test *drops, const struct record *other)
{
    struct slice rest = bytes_slice(kept);
    kept->length = 0;
    for (struct record record; next_record(&rest, &record);) {
        if (drops(&record, other))
            continue;
        memmove(kept->data + kept->length, record.whole.data, record.whole.length);
        kept->length += (uint32_t)record.whole.length;
    }
}

static bool yields_to(const struct record *record, const struct record *newer)
{
    return (record->head.kind == CAPTURE_PACKET && record->head.frame != newer->head.frame) ||
           (record->head.kind == newer->head.kind && slice_equal(record->name, newer->name));
}

void captures_keep(struct bytes *kept, struct pool *pool, struct counters *counters,
                   struct slice captured, uint64_t frame_number)
{
    for (struct record record; next_record(&captured, &record);) {
        record.head.frame = (uint32_t)frame_number;
        drop_records(kept, yields_to, &record);
        if (kept->length + record.whole.length > MOST_KEPT_BYTES)
            counter_bump(counters, COUNTER_CAPTURES_LIMIT);
        else if (!bytes_add(kept, pool, record.whole))
            counter_bump(counters, COUNTER_DETECT_MEMCAP);
        else
            memcpy(kept->data + kept->length - record.whole.length, &record.head,
                   sizeof record.head);
    }
}

static bool is_of_alert(const struct record *record, const struct record *other)
{
    (void)other;
    return record->head.kind == CAPTURE_ALERT || record->head.kind == CAPTURE_ALERT_JSON;
}

void captures_end_alert(struct bytes *kept)
{
    drop_records(kept, is_of_alert, NULL);
}

static bool is_variable(const struct record *record, uint64_t frame_number)
{
    return record->head.kind == CAPTURE_FLOW || record->head.kind == CAPTURE_ENTROPY ||
           (record->head.kind == CAPTURE_PACKET && record->head.frame == (uint32_t)frame_number);
}

bool captures_have_variables(struct slice kept, uint64_t frame_number)
{
    for (struct record record; next_record(&kept, &record);)
        if (is_variable(&record, frame_number))
            return true;
    return false;
}

static void write_record(struct text *json, const struct record *record)
{
    json_key(json, record->name);
    if (record->head.kind == CAPTURE_ALERT_JSON || record->head.kind == CAPTURE_ENTROPY)
        json_raw(json, NULL, record->value);
    else
        json_bytes(json, NULL, record->value);
}

static void write_object(struct slice kept, const char *key, record_test *belongs,
                         struct text *json)
{
    size_t count = 0;
    for (struct record record; next_record(&kept, &record);) {
        if (!belongs(&record, NULL))
            continue;
        if (!count++)
            json_open_object(json, key);
        write_record(json, &record);
    }
    if (count)
        json_close_object(json);
}

static bool is_entropy(const struct record *record, const struct record *other)
{
    (void)other;
    return record->head.kind == CAPTURE_ENTROPY;
}

void captures_write_variables(struct slice kept, uint64_t frame_number, struct text *json)
{
    static const char *const keys[] = {[CAPTURE_FLOW] = "flowvars", [CAPTURE_PACKET] = "pktvars"};
    for (size_t kind = 0; kind < COUNT_OF(keys); kind++) {
        size_t count = 0;
        struct record record;
        for (struct slice rest = kept; next_record(&rest, &record);) {
            if (record.head.kind != kind || !is_variable(&record, frame_number))
                continue;
            if (!count++)
                json_open_array(json, keys[kind]);
            json_open_object(json, NULL);
            write_record(json, &record);
            json_close_object(json);
        }
        if (count)
            json_close_array(json);
    }
    write_object(kept, "entropy", is_entropy, json);
}

void captures_write_context(struct slice kept, struct text *json)
{
    write_object(kept, "context", is_of_alert, json);
}
