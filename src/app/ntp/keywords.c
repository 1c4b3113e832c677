#include "numbers/ntp.h"
#include "sounder/verify.h"

static bool number_holds(const void *data, struct slice number)
{
    return comparison_holds(data, load_be64(number.data));
}

static bool add_comparison(struct rule_builder *builder, enum buffer buffer,
                           struct comparison comparison)
{
    builder_add_check(builder, buffer, number_holds,
                      arena_copy(builder->arena, &comparison, sizeof comparison));
    return true;
}

static bool parse_number(struct rule_builder *builder, enum buffer buffer, struct slice value)
{
    struct comparison comparison;
    return value_comparison(builder, value, UINT8_MAX, &comparison) &&
           add_comparison(builder, buffer, comparison);
}

static bool parse_mode(struct rule_builder *builder, struct slice value)
{
    static const char *const modes[] = {"reserved", "symmetric_active", "symmetric_passive",
                                        "client",   "server",           "broadcast",
                                        "control",  "private"};
    struct slice name = value;
    bool negated = value_negated(&name);
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++)
        if (slice_equal_nocase(name, slice_of_string(modes[mode])))
            return add_comparison(builder, BUFFER_NTP_MODE,
                                  (struct comparison){mode, mode, negated});
    return parse_number(builder, BUFFER_NTP_MODE, value);
}

static bool parse_stratum(struct rule_builder *builder, struct slice value)
{
    return parse_number(builder, BUFFER_NTP_STRATUM, value);
}

static bool parse_version(struct rule_builder *builder, struct slice value)
{
    return parse_number(builder, BUFFER_NTP_VERSION, value);
}

static const struct keyword keywords[] = {
    {"ntp.mode", NULL, "The mode, as a number or a name such as client or server", VALUE_REQUIRED,
     parse_mode},
    {"ntp.stratum", NULL, "How far the sender is from a reference clock", VALUE_REQUIRED,
     parse_stratum},
    {"ntp.version", NULL, "The version, which is 3 or 4", VALUE_REQUIRED, parse_version},
};

const struct keyword_family keywords_ntp = {
    .title = "NTP", .keywords = keywords, .count = COUNT_OF(keywords)};
