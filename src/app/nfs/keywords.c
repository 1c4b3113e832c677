#include "numbers/nfs.h"
#include "wire/codes.h"

NUMBER_PARSER(parse_version, BUFFER_NFS_VERSION, UINT32_MAX, NULL)
NUMBER_PARSER(parse_procedure, BUFFER_NFS_PROCEDURE, UINT32_MAX, NULL)

static const struct keyword keywords[] = {
    {"nfs.version", "nfs_version", "The version of a call", VALUE_REQUIRED, parse_version},
    {"nfs_procedure", NULL, "The number of a call's procedure, or of an operation of version 4",
     VALUE_REQUIRED, parse_procedure},
};

const struct keyword_family keywords_nfs = {
    .title = "NFS", .keywords = keywords, .count = COUNT_OF(keywords)};
