#include "numbers/nfs.h"
#include "wire/codes.h"

static bool parse_version(struct rule_builder *builder, struct slice value)
{
    return builder_add_code(builder, BUFFER_NFS_VERSION, value, NO_CODE_NAMES, UINT32_MAX);
}

static bool parse_procedure(struct rule_builder *builder, struct slice value)
{
    return builder_add_code(builder, BUFFER_NFS_PROCEDURE, value, NO_CODE_NAMES, UINT32_MAX);
}

static const struct keyword keywords[] = {
    {"nfs.version", "nfs_version", "The version of a call", VALUE_REQUIRED, parse_version},
    {"nfs_procedure", NULL, "The number of a call's procedure, or of an operation of version 4",
     VALUE_REQUIRED, parse_procedure},
};

const struct keyword_family keywords_nfs = {
    .title = "NFS", .keywords = keywords, .count = COUNT_OF(keywords)};
