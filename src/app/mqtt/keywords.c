#include "numbers/mqtt.h"
#include "packet.h"
#include "wire/codes.h"

NUMBER_PARSER(parse_qos, BUFFER_MQTT_QOS, 3, NULL)
NUMBER_PARSER(parse_reason, BUFFER_MQTT_REASON, UINT8_MAX, NULL)
NUMBER_PARSER(parse_version, BUFFER_MQTT_VERSION, UINT8_MAX, NULL)

static bool parse_type(struct rule_builder *builder, struct slice value)
{
    struct named_number names[MQTT_TYPES + 1] = {0};
    for (uint32_t type = 0; type < MQTT_TYPES; type++)
        names[type] = (struct named_number){mqtt_type_names[type], type};
    return keyword_number(builder, value, BUFFER_MQTT_TYPE, UINT8_MAX, names);
}

static bool parse_session_present(struct rule_builder *builder, struct slice value)
{
    static const struct named_number names[] = {
        {"yes", 1}, {"true", 1}, {"no", 0}, {"false", 0}, {0}};
    return keyword_number(builder, value, BUFFER_MQTT_SESSION_PRESENT, 1, names);
}

static bool parse_flags(struct rule_builder *builder, struct slice value)
{
    static const struct named_number names[] = {{"dup", MQTT_DUP}, {"retain", MQTT_RETAIN}, {0}};
    return keyword_flags(builder, value, BUFFER_MQTT_FLAGS, UINT8_MAX, names);
}

static bool parse_connect_flags(struct rule_builder *builder, struct slice value)
{
    static const struct named_number names[] = {{"username", MQTT_HAS_USERNAME},
                                                {"password", MQTT_HAS_PASSWORD},
                                                {"will", MQTT_WILL},
                                                {"will_retain", MQTT_WILL_RETAIN},
                                                {"clean_session", MQTT_CLEAN_SESSION},
                                                {0}};
    return keyword_flags(builder, value, BUFFER_MQTT_CONNECT_FLAGS, UINT8_MAX, names);
}

static const struct keyword keywords[] = {
    {"mqtt.connack.session_present", NULL, "Whether the server resumes a session: yes or no",
     VALUE_REQUIRED, parse_session_present},
    {"mqtt.connect.flags", NULL,
     "Any of username, password, will, will_retain and clean_session, each with or without `!`",
     VALUE_REQUIRED, parse_connect_flags},
    {"mqtt.flags", NULL, "A packet's flags dup and retain, each with or without `!`",
     VALUE_REQUIRED, parse_flags},
    {"mqtt.protocol_version", NULL, "The version: 3 for 3.1, 4 for 3.1.1, or 5", VALUE_REQUIRED,
     parse_version},
    {"mqtt.qos", NULL, "A packet's quality of service", VALUE_REQUIRED, parse_qos},
    {"mqtt.reason_code", "mqtt.connack.return_code", "A reason or return code", VALUE_REQUIRED,
     parse_reason},
    {"mqtt.type", NULL, "A packet's type, as a number or a name such as PUBLISH", VALUE_REQUIRED,
     parse_type},
};

const struct keyword_family keywords_mqtt = {
    .title = "MQTT", .keywords = keywords, .count = COUNT_OF(keywords)};
