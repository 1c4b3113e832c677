#include "numbers/rfb.h"
#include "wire/codes.h"

NUMBER_PARSER(parse_type, BUFFER_RFB_SECURITY_TYPE, UINT32_MAX, NULL)

static bool parse_result(struct rule_builder *builder, struct slice value)
{
    static const struct named_number results[] = {{"ok", 0}, {"fail", 1}, {"toomany", 2}, {0}};
    if (slice_equal_nocase(value, SLICE("unknown")))
        value = SLICE(">2");
    return keyword_number(builder, value, BUFFER_RFB_SECURITY_RESULT, UINT32_MAX, results);
}

static const struct keyword keywords[] = {
    {"rfb.secresult", NULL, "The result of authentication: a number, ok, fail, toomany or unknown",
     VALUE_REQUIRED, parse_result},
    {"rfb.sectype", NULL, "The type of security, such as 1 for none or 2 for VNC's password",
     VALUE_REQUIRED, parse_type},
};

const struct keyword_family keywords_rfb = {
    .title = "RFB", .keywords = keywords, .count = COUNT_OF(keywords)};
