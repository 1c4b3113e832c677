#include "numbers/mqtt.h"
#include "packet.h"

/* Writes as much of `value` as `room` allows, and takes that off it. */
static void write_limited(struct text *json, const char *key, struct slice value, size_t *room)
{
    struct slice head = slice_head(value, *room);
    *room -= head.length;
    json_bytes(json, key, head);
    if (head.length < value.length) {
        json->length--; /* the closing quote */
        text_format(json, "[truncated %zu additional byte%s]\"", value.length - head.length,
                    value.length - head.length == 1 ? "" : "s");
    }
}

static void write_string(struct text *json, const char *key, struct slice value, size_t limit)
{
    if (value.data)
        write_limited(json, key, value, &limit);
}

static void write_properties(struct text *json, struct slice properties, size_t limit)
{
    struct mqtt_property property;
    if (!mqtt_next_property(&properties, &property))
        return;
    json_open_object(json, "properties");
    do {
        if (!property.name)
            json_key(json, slice_head(property.key, limit));
        if (property.text.data)
            write_string(json, property.name, property.text, limit);
        else
            json_number(json, property.name, property.number);
    } while (mqtt_next_property(&properties, &property));
    json_close_object(json);
}

static void write_connect(struct text *json, const struct mqtt_packet *packet, size_t limit,
                          bool hides_password)
{
    write_string(json, "protocol_string", packet->protocol, limit);
    json_number(json, "protocol_version", packet->version);
    write_string(json, "client_id", packet->client_id, limit);
    json_open_object(json, "flags");
    json_bool(json, "username", packet->connect_flags & MQTT_HAS_USERNAME);
    json_bool(json, "password", packet->connect_flags & MQTT_HAS_PASSWORD);
    json_bool(json, "will_retain", packet->connect_flags & MQTT_WILL_RETAIN);
    json_bool(json, "will", packet->connect_flags & MQTT_WILL);
    json_bool(json, "clean_session", packet->connect_flags & MQTT_CLEAN_SESSION);
    json_close_object(json);
    write_string(json, "username", packet->username, limit);
    if (!hides_password)
        write_string(json, "password", packet->password, limit);
    if (packet->topic.data) {
        json_open_object(json, "will");
        write_string(json, "topic", packet->topic, limit);
        write_string(json, "message", packet->message, limit);
        write_properties(json, packet->will_properties, limit);
        json_close_object(json);
    }
}

/* The topics share one limit. */
static void write_filters(struct text *json, const struct mqtt_packet *packet, size_t room)
{
    struct slice filters = packet->filters, topic;
    uint8_t options = 0;
    if (!mqtt_next_filter(&filters, packet->type, &topic, &options))
        return;
    json_open_array(json, "topics");
    do {
        if (packet->type == MQTT_SUBSCRIBE) {
            json_open_object(json, NULL);
            write_limited(json, "topic", topic, &room);
            json_number(json, "qos", options);
            json_close_object(json);
        } else {
            write_limited(json, NULL, topic, &room);
        }
    } while (room && mqtt_next_filter(&filters, packet->type, &topic, &options));
    json_close_array(json);
}

static void write_reasons(struct text *json, const struct mqtt_packet *packet)
{
    if (packet->type != MQTT_SUBACK && packet->type != MQTT_UNSUBACK) {
        json_number(json, packet->type == MQTT_CONNACK ? "return_code" : "reason_code",
                    packet->reasons.data[0]);
        return;
    }
    json_open_array(json, packet->type == MQTT_SUBACK ? "qos_granted" : "reason_codes");
    for (size_t i = 0; i < packet->reasons.length; i++)
        json_number(json, NULL, packet->reasons.data[i]);
    json_close_array(json);
}

static void write_packet(struct text *json, const struct mqtt_packet *packet, const uint64_t *own)
{
    size_t limit = own[MQTT_LONGEST_LOGGED];
    json_open_object(json, mqtt_type_names[packet->type]);
    json_number(json, "qos", packet->qos);
    json_bool(json, "retain", packet->flags & MQTT_RETAIN);
    json_bool(json, "dup", packet->flags & MQTT_DUP);
    if (packet->truncated) {
        json_bool(json, "truncated", true);
        json_number(json, "skipped_length", packet->whole);
    }
    if (packet->has_id)
        json_number(json, "message_id", packet->id);
    if (packet->type == MQTT_CONNECT) {
        write_connect(json, packet, limit, own[MQTT_HIDES_PASSWORDS]);
    } else if (packet->type == MQTT_CONNACK) {
        json_bool(json, "session_present", packet->connect_flags & 1U);
    } else if (packet->type == MQTT_PUBLISH) {
        write_string(json, "topic", packet->topic, limit);
        if (!packet->truncated)
            write_string(json, "message", packet->message, limit);
    }
    write_filters(json, packet, limit);
    if (packet->reasons.length)
        write_reasons(json, packet);
    write_properties(json, packet->properties, limit);
    json_close_object(json);
}

void mqtt_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    const struct field *version = message_find(message, BUFFER_MQTT_VERSION), *wire = NULL;
    if (!version)
        return;
    json_open_object(json, "mqtt");
    while ((wire = message_next(message, BUFFER_MQTT_WIRE, wire))) {
        struct mqtt_packet packet =
            mqtt_packet_read(wire->value, (uint8_t)load_be64(version->value.data));
        write_packet(json, &packet, config->own[APP_MQTT]);
    }
    json_close_object(json);
}
