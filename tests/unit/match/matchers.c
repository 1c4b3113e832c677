/* Every matcher, and a device under any settings, finds just what a plain search finds. */
#include <stdlib.h>

#include "../../../src/match/built_with.h"
#include "../unit.h"
#include "chance.h"
#include "sounder/device.h"

enum { TABLES = 5, MOST_LITERALS = 600, SCANS = 24, LONGEST_BUFFER = 6000, SCANS_A_REQUEST = 4 };

struct example {
    struct literal literals[TABLES][MOST_LITERALS];
    struct literal_table tables[TABLES], *pointers[TABLES];
    uint8_t buffers[SCANS][LONGEST_BUFFER];
    struct scan scans[SCANS];
    bool occurs[SCANS][MOST_LITERALS];
};

/* Few letters make literals overlap. The neighbours of the letters must not be folded. */
static uint8_t random_byte(uint64_t *chance, bool narrow)
{
    static const uint8_t few[] = {'a', 'A', 'z', 'Z', '@', '`', '[', '{', 0, 0xc1, 0xe1};
    return narrow ? few[below(chance, 1 + below(chance, sizeof few))] : (uint8_t)below(chance, 256);
}

static struct literal random_literal(uint64_t *chance, bool narrow)
{
    size_t length = below(chance, 8) ? 1 + below(chance, LITERAL_MAX_LENGTH) : LITERAL_MAX_LENGTH;
    struct literal literal = {.length = (uint8_t)length, .nocase = below(chance, 2)};
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = random_byte(chance, narrow);
        literal.bytes[i] = literal.nocase ? ascii_lower(byte) : byte;
    }
    return literal;
}

static size_t fill_literals(uint64_t *chance, struct literal *literals, size_t most, bool narrow)
{
    struct names seen = {0};
    size_t count = 0;
    for (size_t i = 0; i < most; i++) {
        literals[count] = random_literal(chance, narrow);
        count += names_intern(&seen, slice_of(&literals[count], sizeof *literals)) == count;
    }
    names_free(&seen);
    return count;
}

/* Noise with literals in it, a few in the wrong case, many close to where a device cuts. */
static struct slice fill_buffer(uint64_t *chance, uint8_t *buffer,
                                const struct literal_table *table, bool narrow)
{
    size_t length = 1 + below(chance, below(chance, 3) ? LONGEST_BUFFER : 80);
    for (size_t at = 0; at < length; at++)
        buffer[at] = random_byte(chance, narrow);
    for (size_t planted = below(chance, 30); planted; planted--) {
        const struct literal *literal = &table->literals[below(chance, table->count)];
        size_t at = below(chance, length);
        size_t pieces = (length + 63) / 64, piece = (length + pieces - 1) / pieces;
        size_t cut = at / piece * piece;
        size_t places[] = {at, 0, length - literal->length, cut - 1 - below(chance, 2),
                           cut + 1 - literal->length};
        at = ONE_OF(chance, places);
        if (at > length || literal->length > length - at)
            continue;
        memcpy(buffer + at, literal->bytes, literal->length);
        if (!below(chance, 3))
            buffer[at + below(chance, literal->length)] ^= 0x20;
    }
    return slice_of(buffer, length);
}

static bool occurs(const struct literal *literal, struct slice data)
{
    struct slice bytes = slice_of(literal->bytes, literal->length);
    if (!literal->nocase)
        return memmem(data.data, data.length, bytes.data, bytes.length) != NULL;
    for (size_t at = 0; at < data.length; at++)
        if (ascii_lower(data.data[at]) == bytes.data[0] &&
            slice_starts_with_nocase(slice_from(data, at), bytes))
            return true;
    return false;
}

static struct example *example_new(uint64_t chance)
{
    static const size_t sizes[TABLES] = {1, 4, 40, MOST_LITERALS / 2, MOST_LITERALS};
    struct example *example = must_allocate(1, sizeof *example);
    bool narrow[TABLES];
    for (size_t i = 0; i < TABLES; i++) {
        narrow[i] = below(&chance, 2);
        example->pointers[i] = &example->tables[i];
        example->tables[i] = (struct literal_table){
            .literals = example->literals[i],
            .count = fill_literals(&chance, example->literals[i], sizes[i], narrow[i])};
    }
    for (size_t i = 0; i < SCANS; i++) {
        size_t which = below(&chance, TABLES);
        const struct literal_table *table = &example->tables[which];
        struct slice data = i && !below(&chance, 4)
                                ? example->scans[i - 1].data
                                : fill_buffer(&chance, example->buffers[i], table, narrow[which]);
        example->scans[i] = (struct scan){.table = table, .data = data};
        for (size_t literal = 0; literal < table->count; literal++)
            example->occurs[i][literal] = occurs(&table->literals[literal], data);
    }
    return example;
}

static void compile(struct example *example, const struct matcher *matcher)
{
    struct error error;
    const struct compile_options options = {.matcher = matcher, .threads = 1};
    assert_true(literal_tables_compile(&options, example->pointers, TABLES, &error));
}

static void release(struct example *example, const struct matcher *matcher)
{
    for (size_t i = 0; i < TABLES; i++) {
        literal_table_release(matcher, &example->tables[i]);
        example->tables[i] = (struct literal_table){.literals = example->literals[i],
                                                    .count = example->tables[i].count};
    }
}

/* `hits` are those of `count` scans from `first`. */
static void assert_hits(const struct example *example, size_t first, size_t count,
                        const hit_list *hits)
{
    bool found[SCANS][MOST_LITERALS] = {0};
    for (size_t i = 0; i < hits->count; i++) {
        struct hit hit = hits->items[i];
        assert_true(hit.scan < count && hit.literal < MOST_LITERALS);
        assert_false(found[hit.scan][hit.literal]);
        found[hit.scan][hit.literal] = true;
    }
    assert_memory_equal(found, example->occurs[first], count * sizeof *found);
}

TEST(every_matcher_finds_what_a_plain_search_finds)
{
    for (uint64_t seed = 0; seed < 6; seed++) {
        struct example *example = example_new(seed << 32);
        for (const struct matcher *const *each = matcher_table; *each; each++) {
            const struct matcher *matcher = *each;
            hit_list hits = {0};
            compile(example, matcher);
            void *scratch = matcher->new_scratch(example->pointers, TABLES);
            matcher->scan(scratch, example->scans, SCANS, &hits);
            assert_true(hits.count > SCANS);
            assert_hits(example, 0, SCANS, &hits);
            matcher->free_scratch(scratch);
            release(example, matcher);
            free(hits.items);
        }
        free(example);
    }
}

#if HAVE_OPENCL
extern const struct matcher matcher_opencl;

static struct devices *open_devices(const char *const assignments[], struct error *error)
{
    struct settings *settings = settings_new();
    for (size_t i = 0; assignments[i]; i++)
        assert_true(settings_assign(settings, assignments[i], error));
    struct devices *devices = devices_open(matcher_opencl.driver, settings, error);
    settings_free(settings);
    return devices;
}

#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void scan_in_device_queue(struct devices *devices, struct device_queue *device_queue,
                                 uint64_t seed)
{
    struct example *example = example_new(seed << 32);
    struct scan_request requests[SCANS / SCANS_A_REQUEST] = {0};
    compile(example, &matcher_opencl);
    struct resident *resident = resident_new(devices, example->pointers, TABLES, 1);
    device_queue_use(device_queue, resident);
    struct device_hold holds[COUNT_OF(requests)] = {0};
    struct slice kept[COUNT_OF(requests)];
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        struct slice *data = &example->scans[i * SCANS_A_REQUEST].data;
        kept[i] = *data;
        struct slice copy = device_queue_keep(device_queue, &holds[i], *data);
        *data = copy.length ? copy : *data;
        device_queue_add(device_queue, &requests[i], &example->scans[i * SCANS_A_REQUEST],
                         SCANS_A_REQUEST);
        device_queue_poll(device_queue);
    }
    size_t taken = 0;
    for (; device_queue_wait(device_queue); taken++) {
        struct scan_request *request = device_queue_take(device_queue);
        assert_hits(example, (size_t)(request - requests) * SCANS_A_REQUEST, SCANS_A_REQUEST,
                    &request->hits);
        free(request->hits.items);
    }
    assert_int_equal(taken, COUNT_OF(requests));
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        assert_true(slice_equal(kept[i], example->scans[i * SCANS_A_REQUEST].data));
        device_hold_release(&holds[i]);
    }
    resident_free(resident);
    release(example, &matcher_opencl);
    free(example);
}

static void scan_on_device(const char *const assignments[], struct counters *counters)
{
    struct error error;
    struct devices *devices = open_devices(assignments, &error);
    if (!devices && strstr(error.text, "there is no OpenCL device"))
        skip();
    if (!devices)
        fail_msg("%s", error.text);
    struct device_queue *device_queue = device_queue_new(devices, 0, counters, &error);
    assert_non_null(device_queue);
    for (uint64_t seed = 0; seed < 6; seed++)
        scan_in_device_queue(devices, device_queue, seed);
    device_queue_free(device_queue);
    devices_close(devices);
}

TEST(a_device_finds_what_a_plain_search_finds)
{
    struct counters counters = {0};
    scan_on_device(SETTINGS("opencl.min-buffer=1", "opencl.flush-us=1000000"), &counters);
    assert_true(counter_value(&counters, COUNTER_DEVICE_BYTES) > 100000);
    assert_true(counter_value(&counters, COUNTER_DEVICE_IN_PLACE_BYTES) > 10000);
    assert_true(counter_value(&counters, COUNTER_DEVICE_WORK_ITEMS) * 64 >=
                counter_value(&counters, COUNTER_DEVICE_BYTES));
    assert_int_equal(counter_value(&counters, COUNTER_DEVICE_OVERFLOWS), 0);
    assert_int_equal(counter_value(&counters, COUNTER_DEVICE_FAILURES), 0);
}

TEST(requests_span_small_batches_and_larger_buffers_stay_here)
{
    struct counters counters = {0};
    scan_on_device(SETTINGS("opencl.batch-size=4100", "opencl.max-results=9000"), &counters);
    assert_true(counter_value(&counters, COUNTER_DEVICE_BATCHES) > 20);
    assert_true(counter_value(&counters, COUNTER_DEVICE_OVERSIZE) > 0);
}

TEST(an_old_batch_goes_before_it_is_full)
{
    struct counters counters = {0};
    scan_on_device(SETTINGS("opencl.flush-us=0"), &counters);
    assert_true(counter_value(&counters, COUNTER_DEVICE_TIMEOUTS) >= 6);
}

TEST(a_full_result_buffer_loses_nothing)
{
    struct counters counters = {0};
    scan_on_device(SETTINGS("opencl.batch-size=8kb", "opencl.max-results=20"), &counters);
    assert_true(counter_value(&counters, COUNTER_DEVICE_OVERFLOWS) > 0);
    assert_true(counter_value(&counters, COUNTER_DEVICE_BATCHES) > 0);
}

TEST(a_failing_device_loses_nothing)
{
    struct counters counters = {0};
    scan_on_device(SETTINGS("opencl.devices=0", "debug.opencl-fail-after=2"), &counters);
    assert_int_equal(counter_value(&counters, COUNTER_DEVICE_BATCHES), 2);
    assert_true(counter_value(&counters, COUNTER_DEVICE_FAILURES) > 0);
}

TEST(wrong_settings_are_named)
{
    static const char *const wrong[] = {"opencl.batch-size=100", "opencl.batch-size=1gb",
                                        "opencl.max-results=0", "opencl.min-buffer=0",
                                        "opencl.flush-us=soon"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct error error;
        assert_null(open_devices(SETTINGS(wrong[i]), &error));
        assert_non_null(memmem(error.text, strlen(error.text), wrong[i], strcspn(wrong[i], "=")));
    }
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_matcher_finds_what_a_plain_search_finds),
#if HAVE_OPENCL
        cmocka_unit_test(a_device_finds_what_a_plain_search_finds),
        cmocka_unit_test(requests_span_small_batches_and_larger_buffers_stay_here),
        cmocka_unit_test(an_old_batch_goes_before_it_is_full),
        cmocka_unit_test(a_full_result_buffer_loses_nothing),
        cmocka_unit_test(a_failing_device_loses_nothing),
        cmocka_unit_test(wrong_settings_are_named),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
