/* A search's filter, as people write it (RFC 4515). */
#include "eve.h"

enum { AND, OR, NOT, EQUAL, SUBSTRINGS, AT_LEAST, AT_MOST, PRESENT, APPROXIMATE, EXTENSIBLE };
enum { DEEPEST = 32 };

static const char *const kinds[] = {
    "and",           "or",      "not",          "equality_match",  "substrings", "greater_or_equal",
    "less_or_equal", "present", "approx_match", "extensible_match"};

static unsigned kind_of(uint8_t identifier)
{
    return (identifier & ~(unsigned)BER_CONSTRUCTED) ^ BER_CONTEXT;
}

static void add_escaped(struct text *text, struct slice value)
{
    for (struct slice byte; cursor_take(&value, 1, &byte);) {
        if (*byte.data >= ' ' && *byte.data <= '~' && !strchr("()*\\", *byte.data)) {
            text_add(text, byte);
        } else {
            text_add_char(text, '\\');
            text_add_hex(text, byte);
        }
    }
}

static void add_substrings(struct text *text, struct slice parts)
{
    enum { INITIAL, ANY, FINAL };
    uint8_t identifier = BER_CONTEXT;
    bool first = true;
    for (struct slice part; ber_next(&parts, &identifier, &part); first = false) {
        if (!first || kind_of(identifier) != INITIAL)
            text_add_char(text, '*');
        add_escaped(text, part);
    }
    if (kind_of(identifier) != FINAL)
        text_add_char(text, '*');
}

static void add_extensible(struct text *text, struct slice members)
{
    struct slice rule = {0}, type = {0}, value = {0};
    int64_t in_name = 0;
    ber_take(&members, BER_CONTEXT | 1, &rule);
    ber_take(&members, BER_CONTEXT | 2, &type);
    ber_take(&members, BER_CONTEXT | 3, &value);
    ber_take_integer(&members, BER_CONTEXT | 4, &in_name);
    add_escaped(text, type);
    text_add_string(text, in_name ? ":dn" : "");
    text_add_string(text, rule.length ? ":" : "");
    add_escaped(text, rule);
    text_add_string(text, ":=");
    add_escaped(text, value);
}

static void add_assertion(struct text *text, unsigned kind, struct slice members)
{
    uint8_t identifier;
    struct slice type, value;
    if (!ber_take(&members, BER_OCTETS, &type) || !ber_next(&members, &identifier, &value))
        return;
    add_escaped(text, type);
    text_add_string(text, kind == AT_LEAST      ? ">="
                          : kind == AT_MOST     ? "<="
                          : kind == APPROXIMATE ? "~="
                                                : "=");
    (kind == SUBSTRINGS ? add_substrings : add_escaped)(text, value);
}

static void add_filter(struct text *text, unsigned kind, struct slice content, unsigned depth)
{
    text_add_char(text, '(');
    if (depth == DEEPEST) {
        text_add_string(text, "...");
    } else if (kind <= NOT) {
        text_add_char(text, "&|!"[kind]);
        uint8_t identifier;
        for (struct slice inner; ber_next(&content, &identifier, &inner);)
            add_filter(text, kind_of(identifier), inner, depth + 1);
    } else if (kind == PRESENT) {
        add_escaped(text, content);
        text_add_string(text, "=*");
    } else if (kind == EXTENSIBLE) {
        add_extensible(text, content);
    } else {
        add_assertion(text, kind, content);
    }
    text_add_char(text, ')');
}

void ldap_describe_filter(struct text *json, struct slice filter)
{
    uint8_t identifier;
    struct slice content;
    if (!ber_next(&filter, &identifier, &content) || kind_of(identifier) >= COUNT_OF(kinds))
        return;
    unsigned kind = kind_of(identifier);
    struct text text = {0};
    if (kind != PRESENT)
        add_filter(&text, kind, content, 0);
    json_open_object(json, "filter");
    json_string(json, "type", kinds[kind]);
    json_bytes(json, "value", kind == PRESENT ? content : text_slice(&text));
    json_close_object(json);
    text_free(&text);
}
