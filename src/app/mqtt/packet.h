/* MQTT's control packets, in versions 3.1, 3.1.1 and 5. */
#pragma once

#include "wire/records.h"

enum mqtt_type {
    MQTT_UNASSIGNED,
    MQTT_CONNECT,
    MQTT_CONNACK,
    MQTT_PUBLISH,
    MQTT_PUBACK,
    MQTT_PUBREC,
    MQTT_PUBREL,
    MQTT_PUBCOMP,
    MQTT_SUBSCRIBE,
    MQTT_SUBACK,
    MQTT_UNSUBSCRIBE,
    MQTT_UNSUBACK,
    MQTT_PINGREQ,
    MQTT_PINGRESP,
    MQTT_DISCONNECT,
    MQTT_AUTH,
    MQTT_TYPES
};

extern const char *const mqtt_type_names[MQTT_TYPES];

enum { MQTT_RETAIN = 0x01, MQTT_DUP = 0x08 };
enum {
    MQTT_CLEAN_SESSION = 0x02,
    MQTT_WILL = 0x04,
    MQTT_WILL_RETAIN = 0x20,
    MQTT_HAS_PASSWORD = 0x40,
    MQTT_HAS_USERNAME = 0x80,
};

/* Places in config->own. */
enum { MQTT_LONGEST, MQTT_MOST_WAITING, MQTT_HIDES_PASSWORDS, MQTT_LONGEST_LOGGED };

/* A slice has no data if the packet has no such part. */
struct mqtt_packet {
    enum mqtt_type type;
    uint8_t flags, qos, version;
    uint8_t connect_flags; /* of CONNECT or CONNACK */
    bool has_id, truncated, malformed;
    uint16_t id;
    size_t whole;
    struct slice protocol, client_id, username, password, will_properties;
    struct slice topic, message; /* of PUBLISH, or the will */
    struct slice properties, reasons, filters;
};

/* The lengths of the fixed header (`needed`) and of the packet. All zeros if it has neither. */
struct record_extent mqtt_header_extent(struct slice head);
/* `wire` has a whole fixed header, and may lack the packet's end. */
struct mqtt_packet mqtt_packet_read(struct slice wire, uint8_t version);
/* Takes the next topic of packet->filters, and its options if the packet is a SUBSCRIBE. */
bool mqtt_next_filter(struct slice *filters, enum mqtt_type type, struct slice *topic,
                      uint8_t *options);

struct mqtt_property {
    const char *name; /* NULL for a user's, which has a key */
    struct slice key, text;
    uint32_t number; /* if `text` has no data */
};

bool mqtt_next_property(struct slice *properties, struct mqtt_property *property);

void mqtt_describe(const struct message *message, const struct proto_config *config,
                   struct text *json);
