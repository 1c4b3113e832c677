#include "numbers/ntp.h"
#include "wire/codes.h"

static bool parse_mode(struct rule_builder *builder, struct slice value)
{
    static const char *const modes[] = {"reserved", "symmetric_active", "symmetric_passive",
                                        "client",   "server",           "broadcast",
                                        "control",  "private"};
    return builder_add_code(builder, BUFFER_NTP_MODE, value, CODE_NAMES(modes), UINT8_MAX);
}

NUMBER_PARSER(parse_stratum, BUFFER_NTP_STRATUM, UINT8_MAX, NULL)
NUMBER_PARSER(parse_version, BUFFER_NTP_VERSION, UINT8_MAX, NULL)

static const struct keyword keywords[] = {
    {"ntp.mode", NULL, "The mode, as a number or a name such as client or server", VALUE_REQUIRED,
     parse_mode},
    {"ntp.stratum", NULL, "How far the sender is from a reference clock", VALUE_REQUIRED,
     parse_stratum},
    {"ntp.version", NULL, "The version, which is 3 or 4", VALUE_REQUIRED, parse_version},
};

const struct keyword_family keywords_ntp = {
    .title = "NTP", .keywords = keywords, .count = COUNT_OF(keywords)};
