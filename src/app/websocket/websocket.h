/* What WebSocket's parser, keywords and events share. */
#pragma once

#include "numbers/websocket.h"

/* A frame's first byte. */
enum {
    WEBSOCKET_FIN = 0x80,
    WEBSOCKET_COMPRESSED = 0x40,
    WEBSOCKET_FLAGS = 0xf0,
    WEBSOCKET_CONTROL = 0x08,
    WEBSOCKET_OPCODE = 0x0f
};

/* Places in proto_config.own. The last is of any output. */
enum {
    WEBSOCKET_ALERT_PAYLOAD,
    WEBSOCKET_ALERT_PRINTABLE,
    WEBSOCKET_MAX_PAYLOAD,
    WEBSOCKET_PAYLOAD_LOGGED
};

/* NULL for one that is not assigned. */
const char *websocket_opcode_name(unsigned opcode);

extern const struct setting_row websocket_alert_settings[];

bool websocket_configure_alert(struct proto_config *config, const struct setting *node,
                               struct error *error);
void websocket_describe(const struct message *message, const struct proto_config *config,
                        struct text *json);
void websocket_describe_alert(const struct message *message, const struct proto_config *config,
                              struct text *json);
