#include <math.h>

#include "numbers/dnp3.h"
#include "objects.h"
#include "sounder/json_payload.h"

static void write_real(struct text *json, const struct dnp3_part *part, uint64_t bits)
{
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    double value = part->bits == 32 ? (double)narrow.value : wide.value;
    json_raw(json, part->name, isfinite(value) ? SLICE("") : SLICE("null"));
    if (isfinite(value))
        text_format(json, "%.17g", value);
}

static void write_value(struct text *json, const struct dnp3_part *part,
                        const struct dnp3_value *value)
{
    if (part->form == DNP3_TEXT) {
        json_bytes(json, part->name, value->bytes);
    } else if (part->form == DNP3_BINARY) {
        json_base64(json, part->name, value->bytes);
    } else if (part->form == DNP3_REAL) {
        write_real(json, part, value->number);
    } else if (part->form == DNP3_SIGNED && value->number >> (part->bits - 1)) {
        json_raw(json, part->name, SLICE("-"));
        text_add_number(json, ((uint64_t)1 << part->bits) - value->number);
    } else {
        json_number(json, part->name, value->number);
    }
}

static void write_point(struct text *json, const struct dnp3_part *layout,
                        const struct dnp3_point *point)
{
    json_open_object(json, NULL);
    json_number(json, "prefix", point->prefix);
    json_number(json, "index", point->index);
    if (point->sized)
        json_number(json, "size", point->prefix);
    for (size_t i = 0; layout && layout[i].name; i++)
        write_value(json, &layout[i], &point->values[i]);
    json_close_object(json);
}

static void write_object(struct text *json, struct dnp3_fragment *fragment,
                         struct dnp3_object *object)
{
    json_open_object(json, NULL);
    json_number(json, "group", object->group);
    json_number(json, "variation", object->variation);
    json_number(json, "qualifier", object->qualifier);
    json_number(json, "prefix_code", object->prefix_code);
    json_number(json, "range_code", object->range_code);
    json_number(json, "start", object->start);
    json_number(json, "stop", object->stop);
    json_number(json, "count", object->count);
    struct dnp3_point point;
    if (dnp3_next_point(fragment, object, &point)) {
        json_open_array(json, "points");
        do
            write_point(json, object->layout, &point);
        while (dnp3_next_point(fragment, object, &point));
        json_close_array(json);
    }
    json_close_object(json);
}

/* Four flags, from the highest bit down, and a number in the low four bits. */
static void write_control(struct text *json, uint8_t control, const char *const names[5])
{
    json_open_object(json, "control");
    for (unsigned i = 0; i < 4; i++)
        json_bool(json, names[i], control & 0x80U >> i);
    json_number(json, names[4], control & 0x0fU);
    json_close_object(json);
}

static void write_application(struct text *json, struct dnp3_fragment *fragment)
{
    json_open_object(json, "application");
    write_control(json, fragment->control,
                  (const char *const[]){"fir", "fin", "con", "uns", "sequence"});
    json_number(json, "function_code", fragment->function);
    struct dnp3_object object;
    if (dnp3_next_object(fragment, &object)) {
        json_open_array(json, "objects");
        do
            write_object(json, fragment, &object);
        while (dnp3_next_object(fragment, &object));
        json_close_array(json);
    }
    json_bool(json, "complete", fragment->fault == COUNTER_NONE);
    json_close_object(json);
}

static void write_indicators(struct text *json, uint16_t indicators)
{
    json_open_object(json, "iin");
    if (indicators) {
        json_open_array(json, "indicators");
        for (const struct named_number *flag = dnp3_indicators; flag->name; flag++)
            if (indicators & flag->number)
                json_string(json, NULL, flag->name);
        json_close_array(json);
    }
    json_close_object(json);
}

static void write_fragment(const struct message *message, const struct proto_config *config,
                           struct text *json, bool nested)
{
    const struct field *link = message_find(message, BUFFER_DNP3_LINK);
    const struct field *data = message_find(message, BUFFER_DNP3_DATA);
    struct dnp3_fragment fragment;
    if (!link || !data || !dnp3_fragment_open(data->value, config, &fragment))
        return;
    const char *type = fragment.function < DNP3_RESPONSE ? "request" : "response";
    const uint8_t *control = link->value.data + DNP3_CONTROL_AT;
    json_open_object(json, "dnp3");
    if (nested)
        json_open_object(json, type);
    json_string(json, "type",
                fragment.function == DNP3_UNSOLICITED ? "unsolicited_response" : type);
    write_control(json, *control,
                  (const char *const[]){"dir", "pri", "fcb", "fcv", "function_code"});
    json_number(json, "src", load_le16(control + 3));
    json_number(json, "dst", load_le16(control + 1));
    write_application(json, &fragment);
    if (fragment.function >= DNP3_RESPONSE)
        write_indicators(json, fragment.indicators);
    if (nested)
        json_close_object(json);
    json_close_object(json);
}

void dnp3_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    write_fragment(message, config, json, false);
}

void dnp3_describe_alert(const struct message *message, const struct proto_config *config,
                         struct text *json)
{
    write_fragment(message, config, json, true);
}
