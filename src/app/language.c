/* The rule language: the general keywords, and what the protocols add. */
#include "sounder/app_table.h"
#include "sounder/keyword_table.h"
#include "sounder/known.h"
#include "sounder/state.h"
#include "sounder/verify.h"

extern const struct keyword_family keywords_general, keywords_flow, keywords_header,
    keywords_content, keywords_pcre, keywords_bytes, keywords_decoding, keywords_transform,
    keywords_absent, keywords_flowbits, keywords_shared;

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
    &keywords_absent,
    &keywords_flowbits,
    &keywords_shared,
#define ROW(name) &keywords_##name,
#include "numbers/keywords.def"
#undef ROW
    NULL,
};

const struct rule_language rule_language = {
    .families = keyword_families,
    .transforms_identity = transforms_identity,
    .threshold_line = threshold_config_line,
    .buffers = buffer_table,
    .buffer_next = buffer_next,
    .apps_with = apps_with,
    .apps_over = apps_over,
    .apps_called = apps_called,
    .apps_named = apps_named,
    .protocol_lacking = protocol_lacking,
};
