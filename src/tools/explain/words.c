#include "words.h"

#include <arpa/inet.h>
#include <inttypes.h>

enum { LINE_WIDTH = 100, MOST_RANGES = 6 };

void add_ink(struct text *out, enum presentation presentation, enum ink ink)
{
    static const char *const codes[] = {"0", "0;1", "0;2", "0;1;32", "0;31", "0;1;33"};
    if (presentation == AS_COLOURED_TEXT)
        text_format(out, "\033[%sm", codes[ink]);
}

void add_inked(struct text *out, enum presentation presentation, enum ink ink, const char *words)
{
    add_ink(out, presentation, ink);
    text_add_string(out, words);
    add_ink(out, presentation, INK_PLAIN);
}

void add_wrapped(struct text *out, size_t indent, struct slice words)
{
    for (size_t column = indent; words.length;) {
        struct slice word = slice_split(&words, ' ');
        if (column > indent && column + 1 + word.length > LINE_WIDTH) {
            text_format(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            text_add_char(out, ' ');
            column++;
        }
        text_add_printable(out, word);
        column += word.length;
    }
    text_add_char(out, '\n');
}

void add_count(struct text *out, uint64_t count, const char *noun)
{
    text_format(out, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

void add_rule_name(struct text *out, const struct rule *rule)
{
    text_add_string(out, "sid ");
    if (rule->gid != 1)
        text_format(out, "%u:", rule->gid);
    text_format(out, "%u ", rule->sid);
    if (rule->message.length)
        text_format(out, "\"%.*s\" ", SLICE_FORMAT(rule->message));
    const char *slash = strrchr(rule->file, '/');
    text_format(out, "(%s:%u)", slash ? slash + 1 : rule->file, rule->line);
}

void add_rule_heading(struct text *out, enum presentation presentation, const struct rule *rule)
{
    struct text name = {0};
    add_rule_name(&name, rule);
    add_ink(out, presentation, INK_STRONG);
    text_add_printable(out, text_slice(&name));
    add_ink(out, presentation, INK_FAINT);
    text_add_string(out, "\n  ");
    add_wrapped(out, 2, rule->text);
    add_ink(out, presentation, INK_PLAIN);
    text_add_char(out, '\n');
    text_free(&name);
}

void json_rule_name(struct text *json, const struct rule *rule)
{
    json_number(json, "gid", rule->gid);
    json_number(json, "sid", rule->sid);
    json_number(json, "rev", rule->rev);
    json_bytes(json, "message", rule->message);
    json_string(json, "file", rule->file);
    json_number(json, "line", rule->line);
}

static bool is_modifier(struct slice option)
{
    static const char *const modifiers[] = {"nocase",   "offset",   "depth",
                                            "distance", "within",   "startswith",
                                            "endswith", "rawbytes", "fast_pattern"};
    struct slice name = slice_trim(slice_split(&option, ':'));
    for (size_t i = 0; i < COUNT_OF(modifiers); i++)
        if (slice_equal_nocase(name, slice_of_string(modifiers[i])))
            return true;
    return false;
}

struct slice option_text(const struct rule *rule, struct span span)
{
    struct slice from = slice_from(rule->text, span.start), rest = slice_from(from, span.length);
    size_t length = span.length;
    slice_split(&rest, ';');
    for (struct slice option; is_modifier(option = slice_split(&rest, ';'));)
        length = (size_t)(option.data - from.data) + option.length;
    return slice_head(from, length);
}

void add_hex_runs(struct text *out, struct slice bytes, const char *special, bool in_capitals)
{
    bool in_hex = false;
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = bytes.data[i];
        bool needs_hex = byte < ' ' || byte > '~' || strchr(special, byte);
        text_add_string(out, needs_hex != in_hex ? "|" : in_hex ? " " : "");
        in_hex = needs_hex;
        if (in_hex)
            text_format(out, in_capitals ? "%02X" : "%02x", byte);
        else
            text_add_char(out, (char)byte);
    }
    text_add_string(out, in_hex ? "|" : "");
}

void add_content(struct text *out, struct slice bytes)
{
    text_add_char(out, '"');
    add_hex_runs(out, bytes, "\";\\|", false);
    text_add_char(out, '"');
}

const char *app_name(enum app app)
{
    return protocol_table[app] ? protocol_table[app]->name : "unknown";
}

const char *first_app_name(app_set apps)
{
    apps &= apps_over(IP_TCP) | apps_over(IP_UDP);
    return apps ? app_name((enum app)__builtin_ctzll(apps)) : NULL;
}

void add_apps(struct text *out, app_set apps)
{
    if (apps & APP_BIT(APP_UNKNOWN))
        apps &= ~APP_BIT(APP_FAILED);
    apps &= APP_BIT(APP_UNKNOWN) | APP_BIT(APP_FAILED) | apps_over(IP_TCP) | apps_over(IP_UDP);
    while (apps) {
        text_add_string(out, app_name((enum app)__builtin_ctzll(apps)));
        apps &= apps - 1;
        text_add_string(out, !apps ? "" : apps & (apps - 1) ? ", " : " or ");
    }
}

void add_ip_protocol(struct text *out, unsigned protocol)
{
    static const char *const names[ANY_PROTOCOL + 1] = {
        [IP_ICMP] = "ICMP",    [IP_TCP] = "TCP",   [IP_UDP] = "UDP",     [IP_GRE] = "GRE",
        [IP_ICMP6] = "ICMPv6", [IP_SCTP] = "SCTP", [ANY_PROTOCOL] = "IP"};
    if (names[protocol])
        text_add_string(out, names[protocol]);
    else
        text_format(out, "IP protocol %u", protocol);
}

const char *direction_name(enum direction direction)
{
    return direction == TO_SERVER ? "to the server" : "to the client";
}

void add_short_address(struct text *out, struct address address, unsigned ip_version)
{
    const uint64_t wire[] = {htobe64(address.high), htobe64(address.low)};
    char written[INET6_ADDRSTRLEN];
    if (ip_version == 6 && inet_ntop(AF_INET6, wire, written, sizeof written))
        text_add_string(out, written);
    else
        text_add_address(out, address, 4);
}

static void add_address_range(struct text *out, struct address_range range, unsigned ip_version)
{
    __uint128_t first = (__uint128_t)range.first.high << 64 | range.first.low;
    __uint128_t hosts = ((__uint128_t)range.last.high << 64 | range.last.low) - first;
    add_short_address(out, range.first, ip_version);
    if (hosts & (hosts + 1) || first & hosts) {
        text_add_char(out, '-');
        add_short_address(out, range.last, ip_version);
    } else if (hosts) {
        int host_bits =
            __builtin_popcountll((uint64_t)hosts) + __builtin_popcountll((uint64_t)(hosts >> 64));
        text_format(out, "/%d", (ip_version == 4 ? 32 : 128) - host_bits);
    }
}

static void add_range_total(struct text *out, size_t count)
{
    if (count > MOST_RANGES)
        text_format(out, " and %zu more", count - MOST_RANGES);
    else if (!count)
        text_add_string(out, "nothing");
}

void add_address_set(struct text *out, const struct address_set *set)
{
    if (!set) {
        text_add_string(out, "any");
        return;
    }
    size_t count = (size_t)set->counts[0] + set->counts[1];
    for (size_t i = 0; i < MIN_OF(count, MOST_RANGES); i++) {
        bool is_ipv6 = i >= set->counts[0];
        text_add_string(out, i ? ", " : "");
        add_address_range(out, set->ranges[is_ipv6][is_ipv6 ? i - set->counts[0] : i],
                          is_ipv6 ? 6 : 4);
    }
    add_range_total(out, count);
}

void add_port_set(struct text *out, const struct port_set *set)
{
    if (!set) {
        text_add_string(out, "any");
        return;
    }
    for (size_t i = 0; i < MIN_OF(set->count, MOST_RANGES); i++) {
        text_format(out, "%s%u", i ? ", " : "", set->ranges[i].first);
        if (set->ranges[i].last != set->ranges[i].first)
            text_format(out, ":%u", set->ranges[i].last);
    }
    add_range_total(out, set->count);
}

void add_threshold(struct text *out, const struct threshold *threshold)
{
    static const char *const kinds[] = {[THRESHOLD_LIMIT] = "up to match",
                                        [THRESHOLD_EVERY] = "on each multiple of match",
                                        [THRESHOLD_BOTH] = "only on match",
                                        [THRESHOLD_BACKOFF] = "ever more rarely from match",
                                        [THRESHOLD_AFTER] = "only after match"};
    static const char *const tracks[] = {"each source", "each destination", "each pair of hosts",
                                         "the whole rule", "each flow"};
    text_format(out, "alerts %s %u", kinds[threshold->type], threshold->count);
    if (threshold->type != THRESHOLD_BACKOFF) {
        text_add_string(out, " in ");
        add_count(out, threshold->seconds, "second");
    }
    text_format(out, ", counted for %s", tracks[threshold->track]);
}

struct slice variable_name(const struct state_names *names, struct variable_use use)
{
    return (use.is_integer ? &names->flowints : &names->flowbits)->list.items[use.name];
}
