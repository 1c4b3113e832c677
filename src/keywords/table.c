#include "sounder/keyword_table.h"
#include "sounder/state.h"
#include "sounder/verify.h"

extern const struct keyword_family keywords_general, keywords_flow, keywords_header,
    keywords_content, keywords_pcre, keywords_bytes, keywords_decoding, keywords_transform,
    keywords_flowbits, keywords_shared;

#define ROW(name) extern const struct keyword_family keywords_##name;
#include "numbers/keywords.def"
#undef ROW

const struct keyword_family *const keyword_families[] = {
    &keywords_general,
    &keywords_flow,
    &keywords_header,
    &keywords_content,
    &keywords_pcre,
    &keywords_bytes,
    &keywords_decoding,
    &keywords_transform,
    &keywords_flowbits,
    &keywords_shared,
#define ROW(name) &keywords_##name,
#include "numbers/keywords.def"
#undef ROW
    NULL,
};

const struct rule_language rule_language = {keyword_families, transforms_identity,
                                            threshold_config_line};
