/* The member "http2" of an HTTP/2 event: what frames say besides headers and data. */
#include "http2_frame.h"
#include "transaction.h"

/* The name at `index`, as Suricata logs it: without its underscores. */
static void describe_code(struct text *json, const char *key, struct slice names, uint32_t index,
                          const char *unknown, uint32_t code)
{
    for (; index && names.length; index--)
        slice_split(&names, ' ');
    json_raw(json, key, SLICE("\""));
    if (!names.length)
        text_format(json, "%s%u", unknown, code);
    for (struct slice name = slice_split(&names, ' '); name.length;)
        text_add(json, slice_split(&name, '_'));
    text_add_char(json, '"');
}

static void describe_settings(struct text *json, struct slice frame)
{
    struct slice rest = slice_from(frame, HTTP2_FRAME_HEADER);
    if (rest.length < HTTP2_SETTING_LENGTH || frame.data[HTTP2_TYPE_AT] != HTTP2_SETTINGS)
        return;
    json_open_array(json, "settings");
    uint16_t code = 0;
    for (uint32_t value = 0; cursor_be16(&rest, &code) && cursor_be32(&rest, &value);) {
        json_open_object(json, NULL);
        describe_code(json, "settings_id", SLICE(HTTP2_SETTING_NAMES), code - 1U, "SETTINGS", code);
        json_number(json, "settings_value", value);
        json_close_object(json);
    }
    json_close_array(json);
}

static void describe_side(const struct message *message, enum direction direction,
                          struct text *json)
{
    bool request = direction == TO_SERVER;
    const struct field *control = message_find(message, BUFFER_HTTP2_CONTROL);
    const struct field *known =
        message_find(message, request ? BUFFER_HTTP2_REQUEST_FACTS : BUFFER_HTTP2_RESPONSE_FACTS);
    uint64_t facts = known ? load_be64(known->value.data) : 0;
    json_open_object(json, request ? "request" : "response");
    if (control && message->direction == direction) {
        facts = http2_add_facts(0, control->value);
        describe_settings(json, control->value);
    }
    if (facts & HTTP2_FACT_ERROR)
        describe_code(json, "error_code", SLICE(HTTP2_ERROR_NAMES), (uint32_t)facts, "",
                      (uint32_t)facts);
    if (facts & HTTP2_FACT_WEIGHT)
        json_number(json, "priority", facts >> HTTP2_FACT_WEIGHT_AT);
    json_close_object(json);
}

void http2_describe_frames(const struct message *message, struct text *json)
{
    const struct field *stream = message_find(message, BUFFER_HTTP2_STREAM);
    json_open_object(json, "http2");
    json_number(json, "stream_id", stream ? load_be64(stream->value.data) : 0);
    describe_side(message, TO_SERVER, json);
    describe_side(message, TO_CLIENT, json);
    json_close_object(json);
}
