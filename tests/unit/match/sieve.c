/*
 * Each kernel of the sieve against a plain search, on the shapes of table and buffer that take its
 * special paths. With EMULATED, the AVX-512 kernels run through emulation.h.
 */
#include "../../../src/match/sieve/sieve.h"

#include <stdlib.h>

#include "../unit.h"
#include "chance.h"

enum { LONGEST_BUFFER = 13000, BUFFERS = 20, CHUNK = 4096 };

static bool runs_here(const struct sieve_kernel *kernel)
{
#ifdef EMULATED
    return kernel->level >= SIMD_AVX512;
#else
    return simd_is_supported(kernel->level);
#endif
}

/* With few distinct bytes in runs, literals overlap, repeat, and lie inside runs. With all bytes,
 * the filters are sparse, so a position that they wrongly drop is not let through by chance. */
static void fill(uint64_t *seed, uint8_t *bytes, size_t length, size_t longest_run, bool few)
{
    static const uint8_t alphabet[] = {0, ' ', 'a', 'A', 'b', 'B', '@', '`', '1', 0x11, 0xc1, 0xff};
    for (size_t at = 0; at < length;) {
        uint8_t byte = few ? alphabet[below(seed, sizeof alphabet)] : (uint8_t)below(seed, 256);
        for (size_t run = below(seed, few ? 4 : 20) ? 1 : 1 + below(seed, longest_run);
             run && at < length; run--)
            bytes[at++] = byte;
    }
}

static bool occurs(const struct literal *literal, struct slice data, const uint8_t *lowered)
{
    return memmem(literal->nocase ? lowered : data.data, data.length, literal->bytes,
                  literal->length) != NULL;
}

struct trial {
    uint64_t seed;
    bool few;
    struct literal *literals;
    size_t count;
    ARRAY_OF(struct sieve *) sieves; /* one for each kernel */
    struct sieve_scratch scratch;
};

static void check_buffer(struct trial *trial, struct slice data)
{
    uint8_t *lowered = must_allocate(data.length, 1), *expected = must_allocate(trial->count, 1);
    for (size_t i = 0; i < data.length; i++)
        lowered[i] = ascii_lower(data.data[i]);
    for (size_t i = 0; i < trial->count; i++)
        expected[i] = occurs(&trial->literals[i], data, lowered);
    for (size_t kernel = 0; kernel < trial->sieves.count; kernel++) {
        const struct sieve *sieve = trial->sieves.items[kernel];
        hit_list hits = {0};
        uint8_t *reports = must_allocate(trial->count, 1);
        sieve_scan(sieve, &trial->scratch, data, 0, &hits);
        for (size_t i = 0; i < hits.count; i++)
            reports[hits.items[i].literal]++;
        if (memcmp(reports, expected, trial->count) != 0)
            fail_msg("%s is wrong on %zu bytes with %zu literals",
                     simd_level_names[sieve->kernel->level], data.length, trial->count);
        free(reports);
        free(hits.items);
    }
    free(expected);
    free(lowered);
}

static struct trial trial_new(uint64_t seed, size_t count, size_t shortest, size_t longest)
{
    struct trial trial = {seed, seed % 2, must_allocate(count, sizeof(struct literal)), count,
                          .scratch = sieve_scratch_new(count)};
    trial.scratch.stamp = UINT32_MAX - 3; /* the stamps wrap around during the test */
    for (struct literal *literal = trial.literals; literal < trial.literals + count; literal++) {
        literal->length = (uint8_t)(shortest + below(&trial.seed, longest + 1 - shortest));
        literal->nocase = below(&trial.seed, 2);
        fill(&trial.seed, literal->bytes, literal->length, 40, trial.few);
        for (size_t i = 0; literal->nocase && i < literal->length; i++)
            literal->bytes[i] = ascii_lower(literal->bytes[i]);
    }
    for (const struct sieve_kernel *const *kernel = sieve_kernels; *kernel; kernel++) {
        if (!runs_here(*kernel))
            continue;
        struct sieve *sieve = sieve_build_for(*kernel, trial.literals, count);
        assert_non_null(sieve);
        *ARRAY_PUSH(&trial.sieves) = sieve;
    }
    assert_true(trial.sieves.count);
    return trial;
}

static void trial_free(struct trial *trial)
{
    for (size_t i = 0; i < trial->sieves.count; i++)
        sieve_free(trial->sieves.items[i]);
    free(trial->sieves.items);
    sieve_scratch_free(&trial->scratch);
    free(trial->literals);
}

/* A buffer of just that size, with literals at its ends, across a chunk's end, and anywhere. */
static void check_length(struct trial *trial, size_t length)
{
    uint8_t *data = must_allocate(length, 1);
    fill(&trial->seed, data, length, 200, trial->few);
    for (size_t place = 4 + length / 100; place--;) {
        const struct literal *planted = &trial->literals[below(&trial->seed, trial->count)];
        size_t size = MIN_OF(length, planted->length), room = length - size;
        const size_t places[] = {room, 0, CHUNK + 4 - below(&trial->seed, size + 8)};
        size_t at =
            place < COUNT_OF(places) ? MIN_OF(places[place], room) : below(&trial->seed, room + 1);
        for (size_t i = 0; i < size; i++) {
            bool letter = planted->bytes[i] >= 'a' && planted->bytes[i] <= 'z';
            data[at + i] = planted->bytes[i] ^
                           (planted->nocase && letter && below(&trial->seed, 2) ? 0x20 : 0);
        }
    }
    check_buffer(trial, slice_of(data, length));
    free(data);
}

static const struct {
    size_t count, shortest, longest;
} shapes[] = {
    {1, 1, 1},    {1, 2, 32},   {3, 1, 32}, {40, 2, 32}, /* windows alone */
    {100, 7, 10}, {200, 1, 32},                          /* grams too */
    {300, 2, 5},                                         /* several groups */
    {900, 3, 32},                                        /* a wide pass */
};

TEST(finds_what_a_plain_search_finds)
{
    for (uint64_t seed = 0; seed < 4 * COUNT_OF(shapes); seed++) {
        size_t shape = seed / 4;
        struct trial trial =
            trial_new(seed, shapes[shape].count, shapes[shape].shortest, shapes[shape].longest);
        for (unsigned round = 0; round < BUFFERS; round++)
            check_length(&trial, 1 + below(&trial.seed, round % 10 ? 300 : LONGEST_BUFFER));
        trial_free(&trial);
    }
}

TEST(finds_literals_at_the_ends_of_every_vector_and_chunk)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        struct trial trial = trial_new(seed, seed < 2 ? 12 : 80, 2, 12);
        for (size_t length = 0; length <= 140; length++) {
            check_length(&trial, length);
            check_length(&trial, CHUNK - 10 + length % 80);
        }
        trial_free(&trial);
    }
}

#ifndef EMULATED
TEST(a_held_level_picks_its_kernel)
{
    const struct literal literal = {3, false, "abc"};
    for (enum simd_level level = 0; level < SIMD_LEVELS; level++) {
        assert_int_equal(simd_hold_to(level), simd_is_supported(level));
        if (!simd_is_supported(level))
            continue;
        struct sieve *sieve = sieve_build(&literal, 1);
        assert_int_equal(sieve->kernel->level, level);
        sieve_free(sieve);
    }
}

TEST(the_split_sieve_refuses_literals_that_it_cannot_tell_apart)
{
    struct literal literals[256];
    for (unsigned capitals = 0; capitals < COUNT_OF(literals); capitals++) {
        literals[capitals] = (struct literal){8, false, "password"};
        for (unsigned at = 0; at < 8; at++)
            literals[capitals].bytes[at] ^= (uint8_t)((capitals >> at & 1) << 5);
    }
    assert_true(simd_hold_to(SIMD_PORTABLE));
    assert_null(sieve_build(literals, COUNT_OF(literals)));
    struct sieve *fewer = sieve_build(literals, 20);
    assert_non_null(fewer);
    sieve_free(fewer);
}

TEST(leaves_a_huge_table_of_short_literals_to_an_automaton)
{
    enum { COUNT = 40000, PLANTED = 12345 };
    struct literal *literals = must_allocate(COUNT, sizeof *literals);
    for (unsigned i = 0; i < COUNT; i++)
        literals[i] = (struct literal){3, false, {'<', (uint8_t)i, (uint8_t)(i >> 8)}};
    assert_null(sieve_build(literals, COUNT));

    const struct matcher *matcher = matcher_table[0];
    struct literal_table table = {.literals = literals, .count = COUNT}, *tables[] = {&table};
    struct error error;
    assert_true(literal_tables_compile(&(struct compile_options){.matcher = matcher, .threads = 1},
                                       tables, 1, &error));
    void *scratch = matcher->new_scratch(tables, 1);
    hit_list hits = {0};
    matcher->scan(scratch,
                  &(struct scan){.table = &table, .data = slice_of(literals[PLANTED].bytes, 3)}, 1,
                  &hits);
    assert_int_equal(hits.count, 1);
    assert_int_equal(hits.items[0].literal, PLANTED);
    free(hits.items);
    matcher->free_scratch(scratch);
    literal_table_release(matcher, &table);
    free(literals);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_what_a_plain_search_finds),
        cmocka_unit_test(finds_literals_at_the_ends_of_every_vector_and_chunk),
#ifndef EMULATED
        cmocka_unit_test(a_held_level_picks_its_kernel),
        cmocka_unit_test(leaves_a_huge_table_of_short_literals_to_an_automaton),
        cmocka_unit_test(the_split_sieve_refuses_literals_that_it_cannot_tell_apart),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
