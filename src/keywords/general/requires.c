#include "requires.h"

#include "sounder/common_settings.h"
#include "sounder/ruleset.h"
#include "src/keywords/state/optional.h"

enum { VERSION_PARTS = 3, PART_BITS = 16 };

static bool read_version(struct slice text, uint64_t *version)
{
    *version = 0;
    for (unsigned i = 0; i < VERSION_PARTS; i++) {
        uint64_t part = 0;
        if ((text.length || !i) && !slice_to_number(slice_split(&text, '.'), 10, &part))
            return false;
        if (part >> PART_BITS)
            return false;
        *version = *version << PART_BITS | part;
    }
    return !text.length;
}

/* Reads one bound, such as `>= 7.0.3`. */
static bool take_bound(struct slice *rest, uint64_t own_version, bool *holds)
{
    bool above = slice_starts_with(*rest, SLICE(">"));
    if (!above && !slice_starts_with(*rest, SLICE("<")))
        return false;
    *rest = slice_from(*rest, 1);
    bool inclusive = slice_starts_with(*rest, SLICE("=")) && cursor_skip(rest, 1);
    uint64_t version = 0;
    if (!read_version(value_word(rest), &version))
        return false;
    *holds = own_version == version ? inclusive : (own_version > version) == above;
    return true;
}

/* The version that the settings name, if it is the later. */
static uint64_t version_in_force(const struct rule_builder *builder)
{
    const char *named = builder->settings ? setting_read_text(settings_root(builder->settings),
                                                              &common_rows[COMMON_SURICATA_VERSION])
                                          : NULL;
    uint64_t own = 0, other = 0;
    INVARIANT(read_version(SLICE(SURICATA_VERSION), &own));
    return named && read_version(slice_of_string(named), &other) ? MAX_OF(own, other) : own;
}

unsigned requires_major_version(const struct rule_builder *builder)
{
    return (unsigned)(version_in_force(builder) >> (VERSION_PARTS - 1) * PART_BITS);
}

/* Bounds side by side must all hold; `|` separates alternatives. */
static bool test_versions(struct slice text, uint64_t own_version, bool *met)
{
    *met = false;
    do {
        struct slice bounds = slice_trim(slice_split(&text, '|'));
        bool all = true, holds = false;
        do {
            if (!take_bound(&bounds, own_version, &holds))
                return false;
            all &= holds;
        } while (bounds.length);
        *met |= all;
    } while (text.length);
    return true;
}

static bool has_feature(struct slice name)
{
#ifdef HAVE_MAXMINDDB
    if (slice_equal(name, SLICE("geoip")))
        return true;
#endif
    return slice_equal(name, SLICE("ja3")) || slice_equal(name, SLICE("ja4"));
}

bool requires_parse(struct rule_builder *builder, struct slice value)
{
    struct slice item;
    builder->rule->flags |= RULE_CONDITIONAL;
    while (value_next(&value, &item)) {
        struct slice rest = item;
        bool met = false; /* also for a kind of requirement that is unknown here */
        if (slice_starts_with(item, SLICE("version"))) {
            if (!test_versions(slice_from(item, strlen("version")), version_in_force(builder),
                               &met))
                return error_set(builder->error, "expected a version such as \"version >= 7.0.3\"");
        } else {
            struct slice kind = value_word(&rest);
            met = (slice_equal(kind, SLICE("feature")) && has_feature(rest)) ||
                  (slice_equal(kind, SLICE("keyword")) && builder_knows_keyword(builder, rest));
        }
        if (!met) {
            builder_set_unmet(builder);
            return error_set(builder->error, "\"%.*s\" is not met", SLICE_FORMAT(item));
        }
    }
    return true;
}
