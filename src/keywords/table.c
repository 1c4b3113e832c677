#include "sounder/keyword_table.h"
#include "sounder/state.h"
#include "sounder/verify.h"

extern const struct keyword_family keywords_general, keywords_flow, keywords_header,
    keywords_content, keywords_pcre, keywords_bytes, keywords_decoding, keywords_transform,
    keywords_flowbits, keywords_shared, keywords_http, keywords_file, keywords_tls, keywords_dns,
    keywords_ssh, keywords_ftp, keywords_smb, keywords_sip;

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
    &keywords_http,
    &keywords_file,
    &keywords_tls,
    &keywords_dns,
    &keywords_ssh,
    &keywords_ftp,
    &keywords_smb,
    &keywords_sip,
    NULL,
};

const struct rule_language rule_language = {keyword_families, transforms_identity,
                                            threshold_config_line};
