#include "packet.h"

enum { LONGEST_VARINT = 4, FIRST_WITH_PROPERTIES = 5 };

const char *const mqtt_type_names[MQTT_TYPES] = {
    "unassigned", "connect",  "connack",    "publish", "puback",      "pubrec",
    "pubrel",     "pubcomp",  "subscribe",  "suback",  "unsubscribe", "unsuback",
    "pingreq",    "pingresp", "disconnect", "auth"};

static bool take_varint(struct slice *cursor, uint32_t *number)
{
    *number = 0;
    for (size_t i = 0; i < MIN_OF(cursor->length, LONGEST_VARINT); i++) {
        *number |= (cursor->data[i] & 0x7fU) << 7 * i;
        if (cursor->data[i] < 0x80)
            return cursor_skip(cursor, i + 1);
    }
    return false;
}

static bool take_string(struct slice *cursor, struct slice *string)
{
    uint16_t length;
    return cursor_be16(cursor, &length) && cursor_take(cursor, length, string);
}

struct record_extent mqtt_header_extent(struct slice head)
{
    struct slice rest = slice_from(head, 1);
    uint32_t length;
    if (take_varint(&rest, &length))
        return (struct record_extent){head.length - rest.length,
                                      head.length - rest.length + length};
    return (struct record_extent){rest.length < LONGEST_VARINT ? head.length + 1 : 0, 0};
}

bool mqtt_next_property(struct slice *properties, struct mqtt_property *property)
{
    enum form { UNDEFINED, BYTE = 1, SHORT = 2, LONG = 4, VARINT, STRING, PAIR };
    static const struct {
        const char *name;
        enum form form;
    } kinds[] = {
        [1] = {"payload_format_indicator", BYTE},
        [2] = {"message_expiry_interval", LONG},
        [3] = {"content_type", STRING},
        [8] = {"response_topic", STRING},
        [9] = {"correlation_data", STRING},
        [11] = {"subscription_identifier", VARINT},
        [17] = {"session_expiry_interval", LONG},
        [18] = {"assigned_client_identifier", STRING},
        [19] = {"server_keep_alive", SHORT},
        [21] = {"authentication_method", STRING},
        [22] = {"authentication_data", STRING},
        [23] = {"request_problem_information", BYTE},
        [24] = {"will_delay_interval", LONG},
        [25] = {"request_response_information", BYTE},
        [26] = {"response_information", STRING},
        [28] = {"server_reference", STRING},
        [31] = {"reason_string", STRING},
        [33] = {"receive_maximum", SHORT},
        [34] = {"topic_alias_maximum", SHORT},
        [35] = {"topic_alias", SHORT},
        [36] = {"maximum_qos", BYTE},
        [37] = {"retain_available", BYTE},
        [38] = {NULL, PAIR},
        [39] = {"maximum_packet_size", LONG},
        [40] = {"wildcard_subscription_available", BYTE},
        [41] = {"subscription_identifier_available", BYTE},
        [42] = {"shared_subscription_available", BYTE},
    };
    uint32_t id;
    struct slice digits;
    if (!take_varint(properties, &id) || id >= COUNT_OF(kinds))
        return false;
    *property = (struct mqtt_property){.name = kinds[id].name};
    switch (kinds[id].form) {
    case UNDEFINED:
        return false;
    case VARINT:
        return take_varint(properties, &property->number);
    case PAIR:
        return take_string(properties, &property->key) && take_string(properties, &property->text);
    case STRING:
        return take_string(properties, &property->text);
    default:
        if (!cursor_take(properties, kinds[id].form, &digits))
            return false;
        property->number = (uint32_t)load_be(digits);
        return true;
    }
}

/* A broken property hides nothing that follows the list. */
static bool take_properties(struct slice *cursor, struct mqtt_packet *packet, struct slice *list)
{
    uint32_t length;
    if (packet->version < FIRST_WITH_PROPERTIES)
        return true;
    if (!take_varint(cursor, &length) || !cursor_take(cursor, length, list))
        return false;
    struct mqtt_property property;
    for (struct slice rest = *list; rest.length && !packet->malformed;)
        packet->malformed = !mqtt_next_property(&rest, &property);
    return true;
}

bool mqtt_next_filter(struct slice *filters, enum mqtt_type type, struct slice *topic,
                      uint8_t *options)
{
    return take_string(filters, topic) && (type != MQTT_SUBSCRIBE || cursor_u8(filters, options));
}

static bool take_id(struct slice *body, struct mqtt_packet *packet)
{
    packet->has_id = cursor_be16(body, &packet->id);
    return packet->has_id;
}

static bool read_connect(struct slice body, struct mqtt_packet *packet)
{
    enum { KEEP_ALIVE_SIZE = 2, BRIDGE = 0x80 };
    if (!take_string(&body, &packet->protocol) || !cursor_u8(&body, &packet->version))
        return false;
    packet->version &= (uint8_t)~BRIDGE;
    if (!cursor_u8(&body, &packet->connect_flags) || !cursor_skip(&body, KEEP_ALIVE_SIZE) ||
        !take_properties(&body, packet, &packet->properties) ||
        !take_string(&body, &packet->client_id))
        return false;
    if (packet->connect_flags & MQTT_WILL &&
        !(take_properties(&body, packet, &packet->will_properties) &&
          take_string(&body, &packet->topic) && take_string(&body, &packet->message)))
        return false;
    return (!(packet->connect_flags & MQTT_HAS_USERNAME) ||
            take_string(&body, &packet->username)) &&
           (!(packet->connect_flags & MQTT_HAS_PASSWORD) || take_string(&body, &packet->password));
}

static bool read_publish(struct slice body, struct mqtt_packet *packet)
{
    return take_string(&body, &packet->topic) && (!packet->qos || take_id(&body, packet)) &&
           take_properties(&body, packet, &packet->properties) &&
           cursor_take(&body, body.length, &packet->message);
}

/* A reason and properties, of which a sender may leave out the last or both. */
static bool read_outcome(struct slice body, struct mqtt_packet *packet)
{
    if (packet->version < FIRST_WITH_PROPERTIES)
        return true;
    if (!cursor_take(&body, 1, &packet->reasons))
        packet->reasons = SLICE("\0");
    return !body.length || take_properties(&body, packet, &packet->properties);
}

static bool read_filters(struct slice body, struct mqtt_packet *packet)
{
    if (!take_id(&body, packet) || !take_properties(&body, packet, &packet->properties))
        return false;
    packet->filters = body;
    struct slice topic;
    uint8_t options;
    while (body.length)
        if (!mqtt_next_filter(&body, packet->type, &topic, &options))
            return false;
    return true;
}

static bool read_body(struct slice body, struct mqtt_packet *packet)
{
    switch (packet->type) {
    case MQTT_CONNECT:
        return read_connect(body, packet);
    case MQTT_CONNACK: /* a server of version 3 refuses version 5 in its own form */
        return cursor_u8(&body, &packet->connect_flags) &&
               cursor_take(&body, 1, &packet->reasons) &&
               (!body.length || take_properties(&body, packet, &packet->properties));
    case MQTT_PUBLISH:
        return read_publish(body, packet);
    case MQTT_PUBACK:
    case MQTT_PUBREC:
    case MQTT_PUBREL:
    case MQTT_PUBCOMP:
        return take_id(&body, packet) && read_outcome(body, packet);
    case MQTT_SUBSCRIBE:
    case MQTT_UNSUBSCRIBE:
        return read_filters(body, packet);
    case MQTT_SUBACK:
    case MQTT_UNSUBACK:
        return take_id(&body, packet) && take_properties(&body, packet, &packet->properties) &&
               cursor_take(&body, body.length, &packet->reasons);
    case MQTT_DISCONNECT:
    case MQTT_AUTH:
        return read_outcome(body, packet);
    default:
        return true;
    }
}

struct mqtt_packet mqtt_packet_read(struct slice wire, uint8_t version)
{
    struct record_extent header = mqtt_header_extent(wire);
    struct mqtt_packet packet = {.type = wire.data[0] >> 4,
                                 .flags = wire.data[0] & 0x0fU,
                                 .qos = wire.data[0] >> 1 & 3U,
                                 .version = version,
                                 .whole = header.whole,
                                 .truncated = wire.length < header.whole};
    if (!read_body(slice_from(wire, header.needed), &packet) && !packet.truncated)
        packet.malformed = true;
    return packet;
}
