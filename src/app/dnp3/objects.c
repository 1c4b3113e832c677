#include "objects.h"
#include "numbers/dnp3.h"

enum { FIRST_SIZE_PREFIX = 4, LAST_PREFIX = 6, CLASS_GROUP = 60 };
enum { LAST_START_STOP = 5, ALL_POINTS = 6, FIRST_COUNT = 7, LAST_COUNT = 9, FREE_FORMAT = 11 };
enum { FIRST_STRING_GROUP = 110, LAST_STRING_GROUP = 113 };

const struct named_number dnp3_indicators[] = {{"device_restart", 0x8000},
                                               {"device_trouble", 0x4000},
                                               {"local_control", 0x2000},
                                               {"need_time", 0x1000},
                                               {"class_3_events", 0x0800},
                                               {"class_2_events", 0x0400},
                                               {"class_1_events", 0x0200},
                                               {"all_stations", 0x0100},
                                               {"reserved_1", 0x0080},
                                               {"reserved_2", 0x0040},
                                               {"config_corrupt", 0x0020},
                                               {"already_executing", 0x0010},
                                               {"event_buffer_overflow", 0x0008},
                                               {"parameter_error", 0x0004},
                                               {"object_unknown", 0x0002},
                                               {"no_func_code_support", 0x0001},
                                               {0}};

bool dnp3_fragment_open(struct slice data, const struct proto_config *config,
                        struct dnp3_fragment *fragment)
{
    *fragment =
        (struct dnp3_fragment){.rest = data,
                               .objects_left = config->own[APP_DNP3][DNP3_MOST_OBJECTS],
                               .points_left = config->own[APP_DNP3][DNP3_MOST_POINTS],
                               .most_per_object = config->own[APP_DNP3][DNP3_MOST_PER_OBJECT],
                               .fault = COUNTER_NONE};
    return cursor_u8(&fragment->rest, &fragment->control) &&
           cursor_u8(&fragment->rest, &fragment->function) &&
           (fragment->function < DNP3_RESPONSE ||
            cursor_be16(&fragment->rest, &fragment->indicators));
}

static bool fail(struct dnp3_fragment *fragment, enum counter fault)
{
    fragment->fault = fault;
    fragment->rest.length = 0;
    return false;
}

/* At most 64 bits, which begin `*bit` bits into the cursor's first byte. */
static bool take_bits(struct slice *cursor, unsigned *bit, unsigned count, uint64_t *number)
{
    size_t bytes = (*bit + count + 7) / 8;
    if (bytes > cursor->length)
        return false;
    *number = 0;
    while (bytes--)
        *number = *number << 8 | cursor->data[bytes];
    *number = *number >> *bit & (UINT64_MAX >> (64 - count));
    *cursor = slice_from(*cursor, (*bit + count) / 8);
    *bit = (*bit + count) % 8;
    return true;
}

/* The codes of prefixes and ranges count through 1, 2 and 4 bytes. */
static bool take_coded(struct slice *cursor, unsigned code, uint32_t *number)
{
    unsigned bit = 0;
    uint64_t wide = 0;
    bool taken = take_bits(cursor, &bit, 8U << code % 3, &wide);
    *number = (uint32_t)wide;
    return taken;
}

static bool take_range(struct slice *cursor, struct dnp3_object *object)
{
    unsigned code = object->range_code;
    if (code <= LAST_START_STOP) {
        if (!take_coded(cursor, code, &object->start) || !take_coded(cursor, code, &object->stop) ||
            object->stop < object->start)
            return false;
        object->count = MIN_OF(object->stop - object->start, UINT32_MAX - 1) + 1;
        return true;
    }
    if (code == FREE_FORMAT)
        return take_coded(cursor, 0, &object->count);
    return code == ALL_POINTS ||
           (code <= LAST_COUNT && take_coded(cursor, code - FIRST_COUNT, &object->count));
}

/* Reads, freezes and the choices of classes only name their points, except in these groups. */
static bool carries_values(uint8_t function, uint8_t group)
{
    enum { FIRST_FREEZE = 7, LAST_FREEZE = 12, ENABLE_UNSOLICITED = 20, ASSIGN_CLASS = 22 };
    enum { TIME_GROUP = 50, FILE_GROUP = 70 };
    if (function == DNP3_READ || (function >= ENABLE_UNSOLICITED && function <= ASSIGN_CLASS))
        return group == FILE_GROUP;
    if (function >= FIRST_FREEZE && function <= LAST_FREEZE)
        return group == TIME_GROUP;
    return group != CLASS_GROUP;
}

bool dnp3_next_object(struct dnp3_fragment *fragment, struct dnp3_object *object)
{
    struct slice *rest = &fragment->rest;
    if (!rest->length)
        return false;
    if (!fragment->objects_left--)
        return fail(fragment, COUNTER_DNP3_TOO_MANY_OBJECTS);
    *object = (struct dnp3_object){0};
    if (!cursor_u8(rest, &object->group) || !cursor_u8(rest, &object->variation) ||
        !cursor_u8(rest, &object->qualifier))
        return fail(fragment, COUNTER_DNP3_MALFORMED);
    object->prefix_code = object->qualifier >> 4 & 7U;
    object->range_code = object->qualifier & 0x0fU;
    if (object->prefix_code > LAST_PREFIX || !take_range(rest, object))
        return fail(fragment, COUNTER_DNP3_MALFORMED);
    bool valued = object->variation && carries_values(fragment->function, object->group);
    object->layout = valued ? dnp3_layout(object->group, object->variation) : NULL;
    if (valued && !object->layout && object->count && object->prefix_code < FIRST_SIZE_PREFIX)
        fail(fragment, COUNTER_DNP3_UNKNOWN_OBJECT);
    else if (object->layout || object->prefix_code)
        object->point_count = object->count;
    return true;
}

static bool take_values(struct slice *cursor, struct dnp3_object *object, struct dnp3_point *point)
{
    uint64_t sizes[DNP3_MOST_PARTS + 1] = {object->variation};
    bool string = object->group >= FIRST_STRING_GROUP && object->group <= LAST_STRING_GROUP;
    size_t size_count = string, sizes_used = 0; /* a string's variation is its length */
    struct dnp3_value *value = point->values;
    for (const struct dnp3_part *part = object->layout; part->name; part++, value++) {
        if (part->form < DNP3_TEXT) {
            if (!take_bits(cursor, &object->bit, part->bits, &value->number))
                return false;
            if (part->form == DNP3_SIZE)
                sizes[size_count++] = value->number;
            continue;
        }
        size_t length = part->bits                ? part->bits / 8U
                        : sizes_used < size_count ? sizes[sizes_used++]
                                                  : cursor->length;
        if (!cursor_take(cursor, length, &value->bytes))
            return false;
    }
    return true;
}

bool dnp3_next_point(struct dnp3_fragment *fragment, struct dnp3_object *object,
                     struct dnp3_point *point)
{
    struct slice *rest = &fragment->rest, sized;
    if (object->points_read == object->point_count)
        return false;
    if (!fragment->points_left--)
        return fail(fragment, COUNTER_DNP3_TOO_MANY_POINTS);
    if (object->points_read >= fragment->most_per_object)
        return fail(fragment, COUNTER_DNP3_MAX_POINTS_PER_OBJECT);
    /* A point that takes the fragment's rest would be found in no bytes, as often as is claimed. */
    if (object->points_read && !rest->length)
        return fail(fragment, COUNTER_DNP3_MALFORMED);
    point->prefix = 0;
    point->sized = object->prefix_code >= FIRST_SIZE_PREFIX;
    if (object->prefix_code && !take_coded(rest, object->prefix_code - 1U, &point->prefix))
        return fail(fragment, COUNTER_DNP3_MALFORMED);
    point->index =
        object->prefix_code && !point->sized ? point->prefix : object->start + object->points_read;
    if ((point->sized && !cursor_take(rest, point->prefix, &sized)) ||
        (object->layout && !take_values(point->sized ? &sized : rest, object, point)))
        return fail(fragment, COUNTER_DNP3_MALFORMED);
    object->points_read++;
    if (object->bit && (object->prefix_code || object->points_read == object->point_count)) {
        cursor_skip(rest, !point->sized); /* the rest of the byte is padding */
        object->bit = 0;
    }
    return true;
}
