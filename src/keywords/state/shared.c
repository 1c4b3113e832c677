/* The keywords whose state spans flows. src/output applies them. */
#include "lists.h"

enum { XBITS_SECONDS = 30, HOSTBITS_SECONDS = 300, TAG_DEFAULT_PACKETS = 256 };
enum { XBITS_OF_TRANSACTION = TRACK_PAIR + 1 }; /* these are kept with the flow */

static bool parse_xbits_options(struct rule_builder *builder, struct slice rest,
                                struct host_bit *bit)
{
    /* Suricata reads past a `noalert` here, and alerts. */
    static const char *const names[] = {"track", "expire", "expires", "noalert", NULL};
    enum { OPTION_TRACK, OPTION_EXPIRE, OPTION_EXPIRES, OPTION_NO_ALERT };
    static const char *const tracks[] = {"ip_src", "ip_dst", "ip_pair", "tx", NULL};
    bool tracked = false;
    bit->seconds = XBITS_SECONDS;
    for (struct slice word, value; state_next_option(&rest, &word, &value);) {
        uint8_t name = 0;
        if (!state_choice(builder, word, "an option", names, &name))
            return false;
        tracked |= name == OPTION_TRACK;
        if (name == OPTION_TRACK ? !state_choice(builder, value, "track", tracks, &bit->track)
                                 : name != OPTION_NO_ALERT && value.length &&
                                       !state_seconds(builder, value, 1, &bit->seconds))
            return false;
    }
    return tracked || error_set(builder->error, "expected track ip_src, ip_dst, ip_pair or tx");
}

static bool parse_hostbits_options(struct rule_builder *builder, struct slice rest,
                                   struct host_bit *bit)
{
    static const char *const hosts[] = {"src", "dst", NULL};
    bit->seconds = HOSTBITS_SECONDS;
    rest = slice_trim(rest);
    return !rest.length || state_choice(builder, rest, "the host", hosts, &bit->track);
}

static bool parse_bit(struct rule_builder *builder, struct slice value,
                      bool (*parse_options)(struct rule_builder *builder, struct slice rest,
                                            struct host_bit *bit))
{
    static const char *const commands[] = {"set",      "unset",   "toggle", "isset",
                                           "isnotset", "noalert", NULL};
    struct host_bit bit = {0};
    if (!state_choice(builder, slice_trim(slice_split(&value, ',')), "the command", commands,
                      &bit.command))
        return false;
    if (bit.command > BIT_IS_NOT_SET) {
        builder->rule->flags |= RULE_NO_ALERT;
        return !value.length || error_set(builder->error, "noalert takes no name");
    }
    struct slice name = slice_trim(slice_split(&value, ','));
    if (!name.length)
        return error_set(builder->error, "a name is missing");
    if (!parse_options(builder, value, &bit))
        return false;
    if (bit.track == XBITS_OF_TRANSACTION)
        return transaction_bit_add(builder, bit.command, name);
    bit.name = names_intern(&builder->state_names->xbits, name);
    bit.spelling = arena_slice(builder->arena, name);
    struct host_bit **end = &shared_options_of(builder->arena, builder->rule)->bits;
    while (*end)
        end = &(*end)->next;
    *end = arena_copy(builder->arena, &bit, sizeof bit);
    return true;
}

static bool parse_xbits(struct rule_builder *builder, struct slice value)
{
    return parse_bit(builder, value, parse_xbits_options);
}

static bool parse_hostbits(struct rule_builder *builder, struct slice value)
{
    return parse_bit(builder, value, parse_hostbits_options);
}

/* "5,packets" as Suricata and Snort 2 write it, or Snort 3's "packets 5". */
static bool parse_tag_amount(struct rule_builder *builder, struct slice *rest, struct tag *tag)
{
    static const char *const metrics[] = {"packets", "seconds", "bytes", NULL};
    struct slice count = slice_trim(slice_split(rest, ','));
    struct slice metric = count.length && ascii_is_digit(count.data[0])
                              ? slice_trim(slice_split(rest, ','))
                              : value_word(&count);
    return state_choice(builder, metric, "the unit", metrics, &tag->metric) &&
           state_number(builder, count, 1, &tag->count);
}

static bool parse_tag(struct rule_builder *builder, struct slice value)
{
    static const char *const kinds[] = {"session", "host", "host_src", "host_dst", NULL};
    static const uint8_t tracks[] = {TRACK_FLOW, TRACK_DESTINATION, TRACK_SOURCE,
                                     TRACK_DESTINATION};
    static const char *const hosts[] = {"src", "dst", NULL};
    uint8_t kind = 0, host = 0;
    if (!state_choice(builder, slice_trim(slice_split(&value, ',')), "the kind", kinds, &kind))
        return false;
    struct shared_options *options = shared_options_of(builder->arena, builder->rule);
    struct tag tag = {options->tags, TAG_DEFAULT_PACKETS, TAG_PACKETS, tracks[kind]};
    if (value.length && !parse_tag_amount(builder, &value, &tag))
        return false;
    if (value.length && !state_choice(builder, slice_trim(value), "the host", hosts, &host))
        return false;
    if (value.length && tag.track != TRACK_FLOW)
        tag.track = host;
    options->tags = arena_copy(builder->arena, &tag, sizeof tag);
    return true;
}

static bool tests_bits(const struct shared_options *options)
{
    for (const struct host_bit *bit = options->bits; bit; bit = bit->next)
        if (bit->command >= BIT_IS_SET)
            return true;
    return false;
}

bool shared_options_test(const struct shared_options *options)
{
    return options->threshold.type || options->filter.type || options->suppressions ||
           options->rate_filters || options->datasets || tests_bits(options);
}

/* Shared state is tested after the flow has moved on, so the answer cannot reach back to it. */
static bool parse_mark_part(struct slice text, uint32_t *part)
{
    uint64_t number = 0;
    text = slice_trim(text);
    bool hexadecimal = slice_starts_with_nocase(text, SLICE("0x"));
    bool read =
        slice_to_number(slice_from(text, hexadecimal ? 2 : 0), hexadecimal ? 16 : 10, &number);
    *part = (uint32_t)number;
    return read && number <= UINT32_MAX;
}

static bool parse_mark(struct rule_builder *builder, struct slice value)
{
    struct shared_options *options = shared_options_of(builder->arena, builder->rule);
    bool has_mask = slice_find_byte(value, '/') != SLICE_NOT_FOUND;
    options->mark_mask = UINT32_MAX;
    return (parse_mark_part(slice_split(&value, '/'), &options->mark) &&
            (!has_mask || parse_mark_part(value, &options->mark_mask))) ||
           error_set(builder->error, "expected MARK or MARK/MASK, of 32 bits each");
}

static bool finish(struct rule_builder *builder)
{
    const struct rule *rule = builder->rule;
    if (!rule->shared_options)
        return dataset_finish(builder);
    if (rule->action == ACTION_PASS && shared_options_test(rule->shared_options))
        return error_set(builder->error,
                         "a pass rule cannot depend on a threshold, xbits or hostbits");
    if (rule->flow_options && flow_options_change(rule->flow_options) &&
        tests_bits(rule->shared_options))
        return error_set(builder->error, "a rule that tests xbits or hostbits cannot change "
                                         "flowbits or flowint: set an xbit instead");
    if (rule->effects & (EFFECT_BYPASS | EFFECT_UNLOGS) && tests_bits(rule->shared_options))
        return error_set(builder->error, "bypass and config cannot depend on xbits or hostbits");
    return dataset_finish(builder);
}

static const struct keyword keywords[] = {
    {"threshold", NULL, "Limits how often the rule alerts", VALUE_REQUIRED, threshold_parse},
    {"detection_filter", NULL, "Alerts only after a number of matches in a period", VALUE_REQUIRED,
     detection_filter_parse},
    {"xbits", NULL, "Sets, clears or tests a named bit of a host, a pair of hosts or a transaction",
     VALUE_REQUIRED, parse_xbits},
    {"hostbits", NULL, "Sets, clears or tests a named bit of a host", VALUE_REQUIRED,
     parse_hostbits},
    {"tag", NULL, "Logs the next packets of the session or the host", VALUE_REQUIRED, parse_tag},
    {"dataset", NULL,
     "Tests whether the sticky buffer is in a set, adds it if it is new, or removes it",
     VALUE_REQUIRED, dataset_parse},
    {"datarep", NULL, "Compares the score that a list gives the sticky buffer", VALUE_REQUIRED,
     datarep_parse},
    {"nfq_set_mark", NULL, "Sets bits of the packet's Netfilter mark, under `-q`", VALUE_REQUIRED,
     parse_mark},
    {"iprep", NULL, "Tests the reputation of an address", VALUE_REQUIRED, iprep_parse},
    {"geoip", NULL, "Tests the country of an address", VALUE_REQUIRED, geoip_parse},
};

const struct keyword_family keywords_shared = {.title = "State across flows",
                                               .keywords = keywords,
                                               .count = COUNT_OF(keywords),
                                               .finish = finish,
                                               .complete = dataset_complete};
