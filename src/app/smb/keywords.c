#include "numbers/smb.h"
#include "sounder/verify.h"

static bool parse_version(struct rule_builder *builder, struct slice value)
{
    int64_t number;
    if (!value_number(builder, value, 1, 2, &number))
        return false;
    uint8_t version = (uint8_t)number;
    builder_add_literal(builder, BUFFER_SMB_VERSION, slice_of(&version, 1), LITERAL_AT_START);
    return true;
}

static const struct keyword keywords[] = {
    {"smb.version", NULL, "1, or 2 for SMB 2 and 3", VALUE_REQUIRED, parse_version},
};

const struct keyword_family keywords_smb = {
    .title = "SMB", .keywords = keywords, .count = COUNT_OF(keywords)};
