/* geoip: the country of an address, from a MaxMind database. */
#include <stdlib.h>

#include "lists.h"
#include "sounder/settings.h"
#include "src/keywords/state/optional.h"

static const struct setting_row rows[] = {
    {"geoip-database", SETTING_TEXT, NULL,
     .help = "The MaxMind database that `geoip` looks countries up in"},
    {0},
};

const struct setting_table geoip_settings = {"", rows};

#ifdef HAVE_MAXMINDDB
#include <maxminddb.h>

enum ends { ENDS_SOURCE, ENDS_DESTINATION, ENDS_BOTH, ENDS_ANY };

struct country_test {
    const MMDB_s *database;
    struct slice codes; /* apart by commas */
    uint8_t ends;
    bool negated;
};

/* Empty if the database gives the address none. */
static struct slice country_of(const MMDB_s *database, struct address address, unsigned ip_version)
{
    uint64_t wire[] = {htobe64(address.high), htobe64(address.low)};
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } place = {.six.sin6_family = ip_version == 4 ? AF_INET : AF_INET6};
    if (ip_version == 4)
        place.four.sin_addr.s_addr = htobe32((uint32_t)address.low);
    else
        memcpy(&place.six.sin6_addr, wire, sizeof wire);
    int problem = 0;
    MMDB_lookup_result_s found = MMDB_lookup_sockaddr(database, &place.any, &problem);
    MMDB_entry_data_s code;
    if (problem || !found.found_entry ||
        MMDB_get_value(&found.entry, &code, "country", "iso_code", NULL) != MMDB_SUCCESS ||
        !code.has_data || code.type != MMDB_DATA_TYPE_UTF8_STRING)
        return SLICE("");
    return slice_of(code.utf8_string, code.data_size);
}

/* As in Suricata, an address without a country fails a negated test too. */
static bool end_passes(const struct country_test *test, const struct flow_key *key, unsigned side)
{
    struct slice country = country_of(test->database, key->addresses[side], key->ip_version);
    bool listed = false;
    for (struct slice rest = test->codes, code; value_next(&rest, &code);)
        listed |= slice_equal_nocase(code, country);
    return country.length && listed != test->negated;
}

static bool passes(const void *data, const struct sighting *sighting)
{
    const struct country_test *test = data;
    const struct flow_key *key = sighting->key;
    if (!key->ip_version)
        return false;
    bool source = test->ends != ENDS_DESTINATION && end_passes(test, key, sighting->side);
    if (test->ends == ENDS_BOTH)
        return source && end_passes(test, key, !sighting->side);
    return source || (test->ends != ENDS_SOURCE && end_passes(test, key, !sighting->side));
}

static void close_database(void *database)
{
    MMDB_close(database);
    free(database);
}

static const MMDB_s *database_of(struct rule_builder *builder)
{
    void **slot = builder_shared(builder, SLICE("geoip"));
    if (*slot)
        return *slot;
    const char *path =
        builder->settings ? setting_read_text(settings_root(builder->settings), rows) : NULL;
    if (!path) {
        error_set(builder->error, "needs the setting geoip-database");
        return NULL;
    }
    MMDB_s *database = must_allocate(1, sizeof *database);
    int problem = MMDB_open(path, MMDB_MODE_MMAP, database);
    if (problem) {
        error_set(builder->error, "%s: %s", path, MMDB_strerror(problem));
        free(database);
        return NULL;
    }
    builder_own(builder, close_database, database);
    return *slot = database;
}

bool geoip_parse(struct rule_builder *builder, struct slice value)
{
    static const char *const ends[] = {"src", "dst", "both", "any", "dest", NULL};
    struct country_test *test = ARENA_NEW(builder->arena, struct country_test);
    struct slice rest = value, first = slice_trim(slice_split(&rest, ','));
    test->ends = ENDS_ANY;
    if (first.length > 2 && first.data[0] != '!') {
        if (!state_choice(builder, first, "the direction", ends, &test->ends))
            return false;
        test->ends = test->ends > ENDS_ANY ? ENDS_DESTINATION : test->ends;
        value = slice_trim(rest);
    }
    test->negated = value_negated(&value);
    test->codes = value;
    do {
        if (slice_trim(slice_split(&value, ',')).length != 2)
            return error_set(builder->error,
                             "expected country codes of two letters, such as SE,NO");
    } while (value.length);
    test->database = database_of(builder);
    if (test->database)
        builder_add_test(builder, passes, test);
    return test->database != NULL;
}

#else

bool geoip_parse(struct rule_builder *builder, struct slice value)
{
    (void)value;
    return error_set(builder->error, "this build of Sounder is without libmaxminddb");
}

#endif
