#include "cip.h"
#include "numbers/enip.h"

NUMBER_PARSER(parse_command, BUFFER_ENIP_COMMAND, UINT16_MAX, enip_commands)
NUMBER_PARSER(parse_status, BUFFER_ENIP_STATUS, UINT32_MAX, enip_statuses)
NUMBER_PARSER(parse_version, BUFFER_ENIP_VERSION, UINT16_MAX, NULL)
NUMBER_PARSER(parse_capabilities, BUFFER_ENIP_CAPABILITIES, UINT16_MAX, NULL)
NUMBER_PARSER(parse_vendor, BUFFER_ENIP_VENDOR, UINT16_MAX, NULL)
NUMBER_PARSER(parse_device_type, BUFFER_ENIP_DEVICE_TYPE, UINT16_MAX, NULL)
NUMBER_PARSER(parse_product_code, BUFFER_ENIP_PRODUCT_CODE, UINT16_MAX, NULL)
NUMBER_PARSER(parse_revision, BUFFER_ENIP_REVISION, UINT16_MAX, NULL)
NUMBER_PARSER(parse_identity_status, BUFFER_ENIP_IDENTITY_STATUS, UINT16_MAX, NULL)
NUMBER_PARSER(parse_serial, BUFFER_ENIP_SERIAL, UINT32_MAX, NULL)
NUMBER_PARSER(parse_state, BUFFER_ENIP_STATE, UINT8_MAX, NULL)
NUMBER_PARSER(parse_cip_class, BUFFER_ENIP_CIP_CLASS, UINT32_MAX, NULL)
NUMBER_PARSER(parse_cip_instance, BUFFER_ENIP_CIP_INSTANCE, UINT32_MAX, NULL)
NUMBER_PARSER(parse_cip_attribute, BUFFER_ENIP_CIP_ATTRIBUTE, UINT32_MAX, NULL)
NUMBER_PARSER(parse_cip_status, BUFFER_ENIP_CIP_STATUS, UINT8_MAX, NULL)
NUMBER_PARSER(parse_cip_extended, BUFFER_ENIP_CIP_EXTENDED, UINT16_MAX, NULL)

struct call_test {
    struct cip_call call;
    bool other_attribute;
};

static bool call_holds(const void *data, struct slice value)
{
    const struct call_test *test = data;
    struct cip_call call;
    if (value.length != sizeof call)
        return false;
    memcpy(&call, value.data, sizeof call);
    return call.service == test->call.service &&
           (test->call.class == CIP_ABSENT || call.class == test->call.class) &&
           (test->call.attribute == CIP_ABSENT ||
            (call.attribute != CIP_ABSENT &&
             (call.attribute == test->call.attribute) != test->other_attribute));
}

static bool parse_service(struct rule_builder *builder, struct slice value)
{
    struct call_test *test = ARENA_NEW(builder->arena, struct call_test);
    test->call = (struct cip_call){CIP_ABSENT, CIP_ABSENT, CIP_ABSENT};
    int64_t *const parts[] = {&test->call.service, &test->call.class, &test->call.attribute};
    size_t count = 0;
    for (struct slice item; value_next(&value, &item); count++) {
        if (count == COUNT_OF(parts))
            return error_set(builder->error,
                             "expected at most a service, a class and an attribute");
        if (parts[count] == &test->call.attribute)
            test->other_attribute = value_negated(&item);
        if (!value_number(builder, item, 0, count ? UINT16_MAX : INT8_MAX, parts[count]))
            return false;
    }
    builder_add_check(builder, BUFFER_ENIP_CIP_CALL, call_holds, test);
    return true;
}

static const struct keyword keywords[] = {
    {"cip_service", NULL, "A CIP service, and optionally its class and then its attribute",
     VALUE_REQUIRED, parse_service},
    {"enip_command", NULL, "The command, as a number or a name such as list_identity",
     VALUE_REQUIRED, parse_command},
    {"enip.status", NULL, "The status, as a number or a name such as invalid_cmd", VALUE_REQUIRED,
     parse_status},
    {"enip.protocol_version", NULL, "The version in a session, an identity or a service",
     VALUE_REQUIRED, parse_version},
    {"enip.capabilities", NULL, "A listed service's flags", VALUE_REQUIRED, parse_capabilities},
    {"enip.vendor_id", NULL, "An identity's vendor", VALUE_REQUIRED, parse_vendor},
    {"enip.device_type", NULL, "An identity's type of device", VALUE_REQUIRED, parse_device_type},
    {"enip.product_code", NULL, "An identity's product", VALUE_REQUIRED, parse_product_code},
    {"enip.revision", NULL, "An identity's revision, as 256 times the major one plus the minor",
     VALUE_REQUIRED, parse_revision},
    {"enip.identity_status", NULL, "An identity's status", VALUE_REQUIRED, parse_identity_status},
    {"enip.serial", NULL, "An identity's serial number", VALUE_REQUIRED, parse_serial},
    {"enip.state", NULL, "An identity's state", VALUE_REQUIRED, parse_state},
    {"enip.cip_class", NULL, "A class in a CIP path", VALUE_REQUIRED, parse_cip_class},
    {"enip.cip_instance", NULL, "An instance in a CIP path", VALUE_REQUIRED, parse_cip_instance},
    {"enip.cip_attribute", NULL, "An attribute in a CIP path or list", VALUE_REQUIRED,
     parse_cip_attribute},
    {"enip.cip_status", NULL, "A CIP response's status", VALUE_REQUIRED, parse_cip_status},
    {"enip.cip_extendedstatus", NULL, "A CIP response's extended status", VALUE_REQUIRED,
     parse_cip_extended},
};

const struct keyword_family keywords_enip = {
    .title = "EtherNet/IP", .keywords = keywords, .count = COUNT_OF(keywords)};
