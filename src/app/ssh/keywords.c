#include "numbers/ssh.h"
#include "sounder/verify.h"

static bool speaks_version_2(const void *data, struct slice version)
{
    (void)data;
    return slice_starts_with(version, SLICE("2.")) || slice_starts_with(version, SLICE("1.99"));
}

static bool parse_version(struct rule_builder *builder, struct slice value)
{
    struct slice version;
    if (!value_string(builder, value, &version))
        return false;
    if (slice_equal(version, SLICE("2_compat"))) {
        builder_add_check(builder, BUFFER_SSH_PROTO, speaks_version_2, NULL);
        return true;
    }
    if (!version.length || !ascii_is_digit(version.data[0]))
        return error_set(builder->error, "expected a version such as 2.0, or 2_compat");
    builder_add_literal(builder, BUFFER_SSH_PROTO, version, LITERAL_AT_START | LITERAL_AT_END);
    return true;
}

static bool parse_software(struct rule_builder *builder, struct slice value)
{
    struct slice software;
    if (!value_string(builder, value, &software))
        return false;
    if (!software.length)
        return error_set(builder->error, "expected the start of a name such as OpenSSH");
    builder_add_literal(builder, BUFFER_SSH_SOFTWARE, software, LITERAL_AT_START);
    return true;
}

static const struct keyword keywords[] = {
    {"ssh.protoversion", NULL, "The banner's protocol version; 2_compat means 2.x or 1.99",
     VALUE_REQUIRED, parse_version},
    {"ssh.softwareversion", NULL, "The start of the banner's software", VALUE_REQUIRED,
     parse_software},
};

const struct keyword_family keywords_ssh = {
    .title = "SSH", .keywords = keywords, .count = COUNT_OF(keywords)};
