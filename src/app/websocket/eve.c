/* EVE's `websocket` object. */
#include "sounder/json_payload.h"
#include "websocket.h"

const char *websocket_opcode_name(unsigned opcode)
{
    static const char *const names[WEBSOCKET_OPCODE + 1] = {
        "continuation", "text", "binary", [8] = "close", "ping", "pong"};
    return names[opcode & WEBSOCKET_OPCODE];
}

const struct setting_row websocket_alert_settings[] = {
    [WEBSOCKET_ALERT_PAYLOAD] = {"websocket-payload", SETTING_BOOL, "no",
                                 .help = "Add a WebSocket message's payload, in base64"},
    [WEBSOCKET_ALERT_PRINTABLE] = {"websocket-payload-printable", SETTING_BOOL, "no",
                                   .help = "The same as text"},
    {0},
};

bool websocket_configure_alert(struct proto_config *config, const struct setting *node,
                               struct error *error)
{
    for (size_t i = 0; websocket_alert_settings[i].key; i++) {
        bool shown = false;
        if (!setting_read_bool(node, &websocket_alert_settings[i], &shown, error))
            return false;
        config->own[APP_WEBSOCKET][i] = shown;
        config->own[APP_WEBSOCKET][WEBSOCKET_PAYLOAD_LOGGED] |= shown;
    }
    return true;
}

static void describe(const struct message *message, bool encoded, bool printable, struct text *json)
{
    const struct field *start = message_find(message, BUFFER_WEBSOCKET_START);
    const struct field *mask = message_find(message, BUFFER_WEBSOCKET_MASK);
    const struct field *payload = message_find(message, BUFFER_WEBSOCKET_LOGGED_PAYLOAD);
    if (!start)
        return;
    unsigned first = (unsigned)load_be64(start->value.data);
    json_open_object(json, "websocket");
    json_bool(json, "fin", (first & WEBSOCKET_FIN) != 0);
    if (mask)
        json_number(json, "mask", load_be64(mask->value.data));
    if (websocket_opcode_name(first))
        json_string(json, "opcode", websocket_opcode_name(first));
    else
        text_format(json, ",\"opcode\":\"unknown-%u\"", first & WEBSOCKET_OPCODE);
    if (payload && encoded)
        json_base64(json, "payload_base64", payload->value);
    if (payload && printable)
        json_printable(json, "payload_printable", payload->value);
    json_close_object(json);
}

void websocket_describe(const struct message *message, const struct proto_config *config,
                        struct text *json)
{
    (void)config;
    describe(message, false, false, json);
}

void websocket_describe_alert(const struct message *message, const struct proto_config *config,
                              struct text *json)
{
    const uint64_t *own = config->own[APP_WEBSOCKET];
    describe(message, own[WEBSOCKET_ALERT_PAYLOAD], own[WEBSOCKET_ALERT_PRINTABLE], json);
}
