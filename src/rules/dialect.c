/* Rules vote on their file's dialect, so that one odd rule cannot change what the others mean. */
#include "loader.h"

enum { MOST_VOTERS = 1000 };

enum sign {
    SIGN_SURICATA = 1 << 0,
    SIGN_SNORT = 1 << 1, /* 2 or 3 */
    SIGN_SNORT3 = 1 << 2,
    SIGN_NOT_SNORT3 = 1 << 3,
};

static const struct {
    const char *name;
    enum sign sign;
} telling_options[] = {
    {"nocase", SIGN_NOT_SNORT3},     {"depth", SIGN_NOT_SNORT3},
    {"offset", SIGN_NOT_SNORT3},     {"distance", SIGN_NOT_SNORT3},
    {"within", SIGN_NOT_SNORT3},     {"fast_pattern", SIGN_NOT_SNORT3},
    {"uricontent", SIGN_NOT_SNORT3}, {"urilen", SIGN_NOT_SNORT3},
    {"rawbytes", SIGN_NOT_SNORT3},   {"threshold", SIGN_NOT_SNORT3},
    {"startswith", SIGN_SURICATA},   {"endswith", SIGN_SURICATA},
    {"bsize", SIGN_SURICATA},        {"flowint", SIGN_SURICATA},
    {"xbits", SIGN_SURICATA},        {"dns_query", SIGN_SURICATA},
    {"tls_sni", SIGN_SURICATA},      {"http_user_agent", SIGN_SURICATA},
    {"http_host", SIGN_SURICATA},    {"service", SIGN_SNORT3},
    {"bufferlen", SIGN_SNORT3},      {"rem", SIGN_SNORT3},
    {"raw_data", SIGN_SNORT3},       {"ber_data", SIGN_SNORT3},
    {"ber_skip", SIGN_SNORT3},       {"sip_method", SIGN_SNORT},
    {"sip_stat_code", SIGN_SNORT},   {"sip_header", SIGN_SNORT},
    {"sip_body", SIGN_SNORT},
};

bool dialect_named(struct slice name, enum dialect *dialect)
{
    static const char *const names[] = {[DIALECT_AUTO] = "auto",
                                        [DIALECT_SURICATA] = "suricata",
                                        [DIALECT_SNORT2] = "snort2",
                                        [DIALECT_SNORT3] = "snort3"};
    for (unsigned i = 0; i < COUNT_OF(names); i++) {
        if (is_word(name, names[i])) {
            *dialect = (enum dialect)i;
            return true;
        }
    }
    return false;
}

bool dialect_stated(struct slice text, enum dialect *dialect, struct error *error)
{
    struct slice line = slice_trim(slice_split(&text, '\n'));
    if (!slice_starts_with(line, SLICE("#")))
        return true;
    line = slice_from(line, 1);
    if (!is_word(slice_trim(slice_split(&line, ':')), "dialect"))
        return true;
    line = slice_trim(line);
    return dialect_named(line, dialect) ||
           error_set(error, "unknown dialect \"%.*s\"; use suricata, snort2 or snort3",
                     SLICE_FORMAT(line));
}

static bool is_talos_metadata(struct slice value)
{
    struct slice item;
    while (value_next(&value, &item)) {
        struct slice key = value_word(&item);
        if (is_word(key, "service") || is_word(key, "ruleset") || is_word(key, "policy"))
            return true;
    }
    return false;
}

/* The names that follow their content in Snort 2, and come before it in Snort 3. */
static bool is_http_buffer(struct slice name)
{
    static const char *const names[] = {
        "http_uri",    "http_raw_uri",    "http_header",    "http_raw_header", "http_client_body",
        "http_cookie", "http_raw_cookie", "http_stat_code", "http_stat_msg",   "http_method"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_word(name, names[i]))
            return true;
    return false;
}

static unsigned option_signs(const struct option *option)
{
    if (slice_find_byte(option->name, '.') != SLICE_NOT_FOUND)
        return SIGN_SURICATA;
    if (is_word(option->name, "metadata"))
        return is_talos_metadata(option->value) ? SIGN_SNORT : 0;
    if (is_word(option->name, "content")) {
        struct slice after = slice_trim(slice_from(option->value, quoted_length(option->value)));
        return slice_starts_with(after, SLICE(",")) ? SIGN_SNORT3 : 0;
    }
    for (size_t i = 0; i < COUNT_OF(telling_options); i++)
        if (is_word(option->name, telling_options[i].name))
            return telling_options[i].sign;
    return 0;
}

static unsigned body_signs(struct slice body)
{
    unsigned signs = 0;
    bool has_content = false, buffer_awaits_option = false;
    struct option option;
    while (option_next(&body, DIALECT_SNORT3, &option) == OPTION_FOUND) {
        signs |= option_signs(&option);
        if (is_http_buffer(option.name)) {
            signs |= option.has_value || !has_content ? SIGN_SNORT3 : 0;
            buffer_awaits_option = true;
        } else if (is_word(option.name, "content")) {
            has_content = true;
            buffer_awaits_option = false;
        } else if (is_word(option.name, "pcre") || is_word(option.name, "isdataat") ||
                   is_word(option.name, "bufferlen") || is_word(option.name, "byte_test")) {
            buffer_awaits_option = false;
        }
    }
    return buffer_awaits_option ? (signs | SIGN_NOT_SNORT3) & ~(unsigned)SIGN_SNORT3 : signs;
}

static unsigned statement_signs(const struct rule_language *language,
                                const struct statement_reader *reader)
{
    struct slice body = slice_head(reader->text, RULE_MAX_LENGTH);
    struct slice header = slice_split(&body, '(');
    struct slice whole = header, first = value_word(&header);
    if (is_word(first, "var") || is_word(first, "ipvar") || is_word(first, "portvar") ||
        is_word(first, "include"))
        return SIGN_SNORT;
    if (!begins_with_action(whole))
        return 0;
    struct slice protocol = value_word(&header);
    unsigned signs = body_signs(body);
    if (!slice_trim(header).length || reader->ran_on)
        signs |= SIGN_SNORT3;
    if (language->apps_named(protocol) && !(signs & SIGN_SNORT3))
        signs |= SIGN_SURICATA;
    return signs;
}

enum dialect dialect_guess(const struct rule_language *language, struct slice text,
                           enum dialect usual)
{
    struct statement_reader reader = {.rest = text, .dialect = DIALECT_SNORT3};
    unsigned voters = 0, suricata = 0, snort = 0, snort3 = 0, not_snort3 = 0;
    while (voters < MOST_VOTERS && statement_next(&reader)) {
        unsigned signs = statement_signs(language, &reader);
        voters += signs != 0;
        suricata += (signs & SIGN_SURICATA) != 0;
        snort += (signs & SIGN_SNORT) != 0;
        if (signs & (SIGN_NOT_SNORT3 | SIGN_SURICATA))
            not_snort3++;
        else if (signs & SIGN_SNORT3)
            snort3++;
    }
    statement_reader_free(&reader);
    if (snort3 > not_snort3)
        return DIALECT_SNORT3;
    if (snort == suricata)
        return usual;
    return snort > suricata ? DIALECT_SNORT2 : DIALECT_SURICATA;
}
