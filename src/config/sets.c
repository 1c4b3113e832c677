/*
 * Address and port lists. Both are read as ranges of numbers: what a list includes (everything, if
 * it names nothing), less what it excludes. As in Suricata and Snort, a list or variable that is
 * not itself negated adds its items to the list around it.
 */
#include "sounder/sets.h"

#include <stdlib.h>

enum {
    SET_MAX_DEPTH = 32,      /* of lists and variables within each other */
    SET_MAX_ITEMS = 1 << 16, /* after variables are expanded */
};

typedef __uint128_t number;

/* Addresses have two families, IPv4 and IPv6. Ports use only the first. */
enum { FAMILIES = 2 };

struct range {
    number first, last;
};

typedef ARRAY_OF(struct range) range_list;

struct terms {
    range_list included[FAMILIES], excluded[FAMILIES];
};

struct set_kind {
    const char *variables; /* their key in the settings */
    unsigned family_count;
    number greatest[FAMILIES];
    bool (*read)(struct slice text, struct range *range, unsigned *family);
    const char *expected;
};

struct set_parser {
    const struct set_reader *reader;
    const struct set_kind *kind;
    unsigned depth, item_count;
    bool negated;
};

static bool read_port(struct slice text, number *port)
{
    uint64_t value = 0;
    if (!slice_to_number(text, 10, &value) || value > UINT16_MAX)
        return false;
    *port = value;
    return true;
}

static bool read_ports(struct slice text, struct range *range, unsigned *family)
{
    *family = 0;
    if (slice_find_byte(text, ':') == SLICE_NOT_FOUND)
        return read_port(text, &range->first) && read_port(text, &range->last);
    struct slice first = slice_trim(slice_split(&text, ':')), last = slice_trim(text);
    *range = (struct range){0, UINT16_MAX};
    return (first.length || last.length) && (!first.length || read_port(first, &range->first)) &&
           (!last.length || read_port(last, &range->last));
}

static bool read_address(struct slice text, number *value, unsigned *family)
{
    struct address address;
    uint8_t version = 0;
    if (!address_parse(slice_trim(text), &address, &version))
        return false;
    *value = (number)address.high << 64 | address.low;
    *family = version == 6;
    return true;
}

/* A prefix length or a netmask, as the bits that it leaves free. */
static bool read_mask(struct slice text, unsigned family, number *free_bits)
{
    number all = family ? ~(number)0 : UINT32_MAX, mask = 0;
    uint64_t length = 0, width = family ? 128 : 32;
    if (slice_to_number(text, 10, &length)) {
        *free_bits = length < width ? all >> length : 0;
        return length <= width;
    }
    unsigned mask_family = 0;
    if (!read_address(text, &mask, &mask_family))
        return false;
    *free_bits = ~mask & all;
    return mask_family == family && !(*free_bits & (*free_bits + 1));
}

static bool read_addresses(struct slice text, struct range *range, unsigned *family)
{
    if (slice_find_byte(text, '-') != SLICE_NOT_FOUND) {
        unsigned last_family = 0;
        return read_address(slice_split(&text, '-'), &range->first, family) &&
               read_address(text, &range->last, &last_family) && last_family == *family;
    }
    bool masked = slice_find_byte(text, '/') != SLICE_NOT_FOUND;
    number address = 0, free_bits = 0;
    if (!read_address(slice_split(&text, '/'), &address, family) ||
        (masked && !read_mask(text, *family, &free_bits)))
        return false;
    *range = (struct range){address & ~free_bits, address | free_bits};
    return true;
}

static const struct set_kind addresses = {"vars.address-groups",
                                          2,
                                          {UINT32_MAX, ~(number)0},
                                          read_addresses,
                                          "an address, a network or a range"};
static const struct set_kind ports = {
    "vars.port-groups", 1, {UINT16_MAX}, read_ports, "a port up to 65535, or a range FIRST:LAST"};

static void terms_free(struct terms *terms)
{
    for (unsigned family = 0; family < FAMILIES; family++) {
        free(terms->included[family].items);
        free(terms->excluded[family].items);
    }
}

static void include_all(const struct set_kind *kind, struct terms *terms)
{
    for (unsigned family = 0; family < kind->family_count; family++)
        *ARRAY_PUSH(&terms->included[family]) = (struct range){0, kind->greatest[family]};
}

static int compare_ranges(const void *a, const void *b)
{
    number first = ((const struct range *)a)->first, second = ((const struct range *)b)->first;
    return (first > second) - (first < second);
}

static void normalise(range_list *list)
{
    if (!list->count)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_ranges);
    struct range *kept = list->items;
    for (const struct range *next = kept + 1; next < list->items + list->count; next++) {
        if (next->first > kept->last && next->first - kept->last > 1)
            *++kept = *next;
        else
            kept->last = MAX_OF(kept->last, next->last);
    }
    list->count = (size_t)(kept - list->items) + 1;
}

/* Both lists are normalised. */
static void subtract(const range_list *from, const range_list *holes, range_list *result)
{
    size_t hole = 0;
    for (size_t i = 0; i < from->count; i++) {
        struct range left = from->items[i];
        bool covered = false;
        while (!covered && hole < holes->count && holes->items[hole].first <= left.last) {
            struct range gap = holes->items[hole];
            if (gap.first > left.first)
                *ARRAY_PUSH(result) = (struct range){left.first, gap.first - 1};
            covered = gap.last >= left.last;
            if (!covered) {
                left.first = MAX_OF(left.first, gap.last + 1);
                hole++;
            }
        }
        if (!covered)
            *ARRAY_PUSH(result) = left;
    }
}

/* Appends what the terms come to. */
static void resolve(const struct set_kind *kind, struct terms *terms, range_list result[FAMILIES])
{
    if (!terms->included[0].count && !terms->included[1].count)
        include_all(kind, terms);
    for (unsigned family = 0; family < FAMILIES; family++) {
        normalise(&terms->included[family]);
        normalise(&terms->excluded[family]);
        subtract(&terms->included[family], &terms->excluded[family], &result[family]);
    }
}

/* The length of the first item: up to a comma outside brackets. */
static size_t item_length(struct slice list)
{
    size_t length = 0;
    for (size_t depth = 0; length < list.length && (depth || list.data[length] != ','); length++) {
        depth += list.data[length] == '[';
        depth -= list.data[length] == ']' && depth;
    }
    return length;
}

/* These call each other, at most SET_MAX_DEPTH deep. */
static bool add_list(struct set_parser *parser, struct slice list, struct terms *terms);

static bool add_negated(struct set_parser *parser, struct slice item, struct terms *terms)
{
    struct terms inner = {0};
    bool added = add_list(parser, item, &inner);
    if (added)
        resolve(parser->kind, &inner, terms->excluded);
    terms_free(&inner);
    parser->negated = true;
    return added;
}

static bool add_item(struct set_parser *parser, struct slice item, struct terms *terms)
{
    struct error *error = parser->reader->error;
    if (++parser->item_count > SET_MAX_ITEMS)
        return error_set(error, "a list may have at most %d items", SET_MAX_ITEMS);
    if (slice_starts_with(item, SLICE("!")))
        return add_negated(parser, slice_trim(slice_from(item, 1)), terms);
    if (slice_starts_with(item, SLICE("["))) {
        if (item.data[item.length - 1] != ']')
            return error_set(error, "a `[` lacks its `]`");
        return add_list(parser, slice_of(item.data + 1, item.length - 2), terms);
    }
    if (slice_starts_with(item, SLICE("$"))) {
        struct slice value;
        return parser->reader->find_variable(parser->reader->context, parser->kind->variables,
                                             slice_from(item, 1), &value, error) &&
               add_list(parser, value, terms);
    }
    if (slice_equal_nocase(item, SLICE("any"))) {
        include_all(parser->kind, terms);
        return true;
    }
    struct range range;
    unsigned family = 0;
    if (!parser->kind->read(item, &range, &family) || range.first > range.last)
        return error_set(error, "expected %s, not \"%.*s\"", parser->kind->expected,
                         SLICE_FORMAT(item));
    *ARRAY_PUSH(&terms->included[family]) = range;
    return true;
}

static bool add_list(struct set_parser *parser, struct slice list, struct terms *terms)
{
    if (++parser->depth > SET_MAX_DEPTH)
        return error_set(parser->reader->error,
                         "lists and variables nest more than %d deep; does a variable name itself?",
                         SET_MAX_DEPTH);
    do {
        size_t length = item_length(list);
        if (!add_item(parser, slice_trim(slice_head(list, length)), terms))
            return false;
        list = slice_trim(slice_from(list, length + 1));
    } while (list.length);
    parser->depth--;
    return true;
}

static bool is_everything(const struct set_kind *kind, const range_list lists[FAMILIES])
{
    for (unsigned family = 0; family < kind->family_count; family++)
        if (lists[family].count != 1 || lists[family].items[0].first != 0 ||
            lists[family].items[0].last != kind->greatest[family])
            return false;
    return true;
}

static struct address address_of(number value)
{
    return (struct address){(uint64_t)(value >> 64), (uint64_t)value};
}

static void *store_addresses(struct arena *arena, const range_list lists[FAMILIES], bool negated)
{
    struct address_set *set = ARENA_NEW(arena, struct address_set);
    for (unsigned family = 0; family < FAMILIES; family++) {
        const range_list *list = &lists[family];
        struct address_range *ranges = arena_take(arena, list->count * sizeof *ranges);
        for (size_t i = 0; i < list->count; i++)
            ranges[i] = (struct address_range){address_of(list->items[i].first),
                                               address_of(list->items[i].last)};
        set->ranges[family] = ranges;
        set->counts[family] = (uint32_t)list->count;
    }
    set->negated = negated;
    return set;
}

static void *store_ports(struct arena *arena, const range_list *list)
{
    struct port_range *ranges = arena_take(arena, list->count * sizeof *ranges);
    for (size_t i = 0; i < list->count; i++)
        ranges[i] =
            (struct port_range){(uint16_t)list->items[i].first, (uint16_t)list->items[i].last};
    struct port_set set = {ranges, (uint32_t)list->count};
    return arena_copy(arena, &set, sizeof set);
}

static bool parse_set(const struct set_reader *reader, const struct set_kind *kind,
                      struct slice text, void **set)
{
    struct set_parser parser = {.reader = reader, .kind = kind};
    struct terms terms = {0};
    range_list lists[FAMILIES] = {0};
    bool parsed = add_list(&parser, text, &terms);
    if (parsed)
        resolve(kind, &terms, lists);
    if (parsed && !lists[0].count && !lists[1].count)
        parsed = error_set(reader->error, "%.*s excludes everything", SLICE_FORMAT(text));
    if (parsed && !is_everything(kind, lists))
        *set = kind == &ports ? store_ports(reader->arena, &lists[0])
                              : store_addresses(reader->arena, lists, parser.negated);
    terms_free(&terms);
    free(lists[0].items);
    free(lists[1].items);
    return parsed;
}

bool address_set_read(const struct set_reader *reader, struct slice text,
                      const struct address_set **set)
{
    void *found = NULL;
    bool parsed = parse_set(reader, &addresses, text, &found);
    *set = found;
    return parsed;
}

bool port_set_read(const struct set_reader *reader, struct slice text, const struct port_set **set)
{
    void *found = NULL;
    bool parsed = parse_set(reader, &ports, text, &found);
    *set = found;
    return parsed;
}

static const char *setting_named(const struct settings *settings, const char *group,
                                 struct slice name)
{
    if (!settings || !group)
        return NULL;
    const struct setting *node = setting_first(setting_find(settings_root(settings), group));
    while (node && !slice_equal(name, slice_of_string(setting_name(node))))
        node = setting_next(node);
    return setting_text(node);
}

bool settings_variable(const struct settings *settings, const char *group, struct slice name,
                       struct slice *value, struct error *error)
{
    const char *text = setting_named(settings, group, name);
    if (!text)
        return error_set(error, "$%.*s is not defined; set it with `var`%s%s", SLICE_FORMAT(name),
                         group ? " or under " : "", group ? group : "");
    *value = slice_of_string(text);
    return true;
}

static bool find_in_settings(const void *settings, const char *group, struct slice name,
                             struct slice *value, struct error *error)
{
    return settings_variable(settings, group, name, value, error);
}

bool port_set_parse(const struct settings *settings, struct slice text, struct arena *arena,
                    const struct port_set **set, struct error *error)
{
    return port_set_read(&(struct set_reader){arena, error, find_in_settings, settings}, text, set);
}
