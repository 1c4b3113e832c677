/* iprep: the score of an address in a category. The longest listed prefix gives it. */
#include <stdlib.h>

#include "lists.h"
#include "sounder/settings.h"

enum { CATEGORY_COUNT = 60, MOST_SCORE = 127, ADDRESS_BITS = 128, NO_SCORE = -1 };

/* Lengths count from the top of 128 bits, for IPv4 too. */
struct prefix {
    struct address address;
    uint32_t category;
    uint16_t length, ip_version;
};

struct prefix_lengths {
    uint8_t count, longest_first[ADDRESS_BITS + 1];
};

struct reputations {
    struct names category_names;
    ARRAY_OF(uint8_t) categories; /* by name */
    struct names prefixes;
    ARRAY_OF(uint8_t) scores;                         /* by prefix */
    struct prefix_lengths lengths[CATEGORY_COUNT][2]; /* IPv4, then IPv6 */
};

enum party { PARTY_SOURCE, PARTY_DESTINATION, PARTY_ANY, PARTY_BOTH };

struct reputation_test {
    const struct reputations *reputations;
    int least, most;
    bool inverted; /* among the addresses that have a score */
    uint8_t category, party;
};

static struct prefix prefix_of(struct address address, uint8_t ip_version, uint8_t category,
                               uint8_t length)
{
    __uint128_t mask = length ? ~(__uint128_t)0 << (ADDRESS_BITS - length) : 0;
    address.high &= (uint64_t)(mask >> 64);
    address.low &= (uint64_t)mask;
    return (struct prefix){address, category, length, ip_version};
}

static bool take_number(struct slice *line, uint64_t most, uint8_t *number)
{
    uint64_t wide = 0;
    bool valid = list_number(list_field(line), most, &wide);
    *number = (uint8_t)wide;
    return valid;
}

static const char *add_category(void *list, struct slice line)
{
    struct reputations *reputations = list;
    uint8_t category = 0;
    if (!take_number(&line, CATEGORY_COUNT - 1, &category) || !line.length)
        return "a number below 60, a comma and a name";
    uint32_t name = names_intern(&reputations->category_names, list_field(&line));
    if (name == reputations->categories.count)
        *ARRAY_PUSH(&reputations->categories) = category;
    return NULL;
}

static void note_length(struct prefix_lengths *lengths, uint8_t length)
{
    if (memchr(lengths->longest_first, length, lengths->count))
        return;
    size_t at = lengths->count++;
    for (; at && lengths->longest_first[at - 1] < length; at--)
        lengths->longest_first[at] = lengths->longest_first[at - 1];
    lengths->longest_first[at] = length;
}

static const char *add_score(void *list, struct slice line)
{
    struct reputations *reputations = list;
    struct slice network = list_field(&line);
    if (slice_equal_nocase(network, SLICE("ip")))
        return NULL; /* a heading */
    struct address address;
    uint8_t version = 0, category = 0, score = 0;
    if (!address_parse(slice_split(&network, '/'), &address, &version))
        return "an address or a network";
    uint8_t bits = version == 4 ? 32 : ADDRESS_BITS, length = bits;
    if (network.length && !take_number(&network, bits, &length))
        return "a prefix length";
    if (!take_number(&line, CATEGORY_COUNT - 1, &category) ||
        !take_number(&line, MOST_SCORE, &score))
        return "a category below 60 and a score of at most 127";
    length = (uint8_t)(length + ADDRESS_BITS - bits);
    note_length(&reputations->lengths[category][version == 6], length);
    struct prefix prefix = prefix_of(address, version, category, length);
    uint32_t number = names_intern(&reputations->prefixes, slice_of(&prefix, sizeof prefix));
    if (number == reputations->scores.count)
        *ARRAY_PUSH(&reputations->scores) = score;
    else
        reputations->scores.items[number] = score;
    return NULL;
}

static void free_reputations(void *object)
{
    struct reputations *reputations = object;
    names_free(&reputations->category_names);
    names_free(&reputations->prefixes);
    free(reputations->categories.items);
    free(reputations->scores.items);
    free(reputations);
}

enum { CATEGORIES_FILE, REPUTATION_PATH, REPUTATION_FILES };

static const struct setting_row rows[] = {
    [CATEGORIES_FILE] = {"reputation-categories-file", SETTING_TEXT, NULL,
                         .help = "The categories that `iprep` may name"},
    [REPUTATION_PATH] = {"default-reputation-path", SETTING_TEXT, NULL,
                         .help = "The folder that relative `reputation-files` are in"},
    [REPUTATION_FILES] = {"reputation-files", SETTING_LIST, NULL,
                          .help = "The scores that `iprep` looks up"},
    {0},
};

const struct setting_table reputation_settings = {"", rows};

static bool read_files(struct rule_builder *builder, struct reputations *reputations)
{
    const struct setting *root = settings_root(builder->settings);
    const char *categories = setting_read_text(root, &rows[CATEGORIES_FILE]);
    const char *folder = setting_read_text(root, &rows[REPUTATION_PATH]);
    if (!categories)
        return error_set(builder->error, "iprep needs the setting reputation-categories-file");
    if (!list_read(builder, categories, LIST_ONE_GOOD_LINE, add_category, reputations))
        return false;
    const struct setting *files = setting_at(root, &rows[REPUTATION_FILES]);
    if (!setting_first(files))
        return error_set(builder->error, "iprep needs a list of files in reputation-files");
    for (const struct setting *file = setting_first(files); file; file = setting_next(file)) {
        if (!setting_text(file))
            return setting_refuse(file, "expected the name of a file", builder->error);
        const char *path = list_path(builder, slice_of_string(folder ? folder : ""),
                                     slice_of_string(setting_text(file)));
        if (!list_read(builder, path, LIST_ANY_LINES, add_score, reputations))
            return false;
    }
    return true;
}

static const struct reputations *find_or_load(struct rule_builder *builder)
{
    void **slot = builder_shared(builder, SLICE("iprep"));
    if (*slot)
        return *slot;
    struct reputations *reputations = must_allocate(1, sizeof *reputations);
    if (!read_files(builder, reputations)) {
        free_reputations(reputations);
        return NULL;
    }
    builder_own(builder, free_reputations, reputations);
    return *slot = reputations;
}

static int score_of(const struct reputations *reputations, uint8_t category, struct address address,
                    uint8_t ip_version)
{
    const struct prefix_lengths *lengths = &reputations->lengths[category][ip_version == 6];
    for (size_t i = 0; i < lengths->count; i++) {
        struct prefix prefix = prefix_of(address, ip_version, category, lengths->longest_first[i]);
        uint32_t number = names_find(&reputations->prefixes, slice_of(&prefix, sizeof prefix));
        if (number != NAME_UNKNOWN)
            return reputations->scores.items[number];
    }
    return NO_SCORE;
}

static bool side_passes(const struct reputation_test *test, const struct flow_key *key,
                        unsigned side)
{
    int score = score_of(test->reputations, test->category, key->addresses[side], key->ip_version);
    bool within = test->least <= score && score <= test->most;
    return test->inverted ? !within && score != NO_SCORE : within;
}

static bool passes(const void *data, const struct sighting *sighting)
{
    const struct reputation_test *test = data;
    switch (test->party) {
    case PARTY_SOURCE:
        return side_passes(test, sighting->key, sighting->side);
    case PARTY_DESTINATION:
        return side_passes(test, sighting->key, !sighting->side);
    case PARTY_ANY:
        return side_passes(test, sighting->key, 0) || side_passes(test, sighting->key, 1);
    default:
        return side_passes(test, sighting->key, 0) && side_passes(test, sighting->key, 1);
    }
}

static bool parse_range(struct rule_builder *builder, struct slice rest,
                        struct reputation_test *test)
{
    static const char *const operators[] = {"<",  "<=", "=",     ">=",       ">",
                                            "==", "!=", "isset", "isnotset", NULL};
    enum { LESS, AT_MOST, EQUAL, AT_LEAST, GREATER, SAME, DIFFERENT, LISTED, UNLISTED };
    uint8_t relation = 0;
    int64_t score = 0;
    if (!state_choice(builder, slice_trim(slice_split(&rest, ',')), "the operator", operators,
                      &relation))
        return false;
    test->inverted = relation == DIFFERENT;
    if (relation == SAME || relation == DIFFERENT)
        relation = EQUAL;
    if (relation >= LISTED && rest.length)
        return error_set(builder->error, "isset and isnotset take no score");
    if (relation < LISTED && !value_number(builder, rest, 0, MOST_SCORE, &score))
        return false;
    test->least = relation < EQUAL ? 0 : (int)score + (relation == GREATER);
    test->most = relation > EQUAL ? MOST_SCORE : (int)score - (relation == LESS);
    if (relation == UNLISTED)
        test->least = test->most = NO_SCORE;
    return true;
}

bool iprep_parse(struct rule_builder *builder, struct slice value)
{
    static const char *const parties[] = {"src", "dst", "any", "both", NULL};
    struct reputation_test *test = ARENA_NEW(builder->arena, struct reputation_test);
    if (!state_choice(builder, slice_trim(slice_split(&value, ',')), "the side", parties,
                      &test->party))
        return false;
    struct slice category = slice_trim(slice_split(&value, ','));
    if (!parse_range(builder, state_without_last_comma(value), test) ||
        !(test->reputations = find_or_load(builder)))
        return false;
    uint32_t name = names_find(&test->reputations->category_names, category);
    if (name == NAME_UNKNOWN)
        return error_set(builder->error, "reputation-categories-file has no category \"%.*s\"",
                         SLICE_FORMAT(category));
    test->category = test->reputations->categories.items[name];
    builder_add_test(builder, passes, test);
    return true;
}
