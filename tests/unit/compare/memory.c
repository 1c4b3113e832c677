/* The cache, the queue for memory and the controller, on cases that can be worked out by hand. */
#include "../../../src/tools/compare/memory.h"

#include "../../../src/tools/compare/model.h"
#include "../unit.h"

enum { BATCHES = 200, ITEMS = 64, PAYLOAD = 1024, COST = 1000 };

#define assert_near(value, expected, share)                                                        \
    assert_float_equal((float)(value), (float)(expected), (float)((expected) * (share)))

/* Each packet is a flow of its own, and its payload is scanned. */
static struct recording packets(void)
{
    struct recording recording = {.loops = 1, .most_at_once = 1};
    *ARRAY_PUSH(&recording.flows) = (struct recorded_flow){0};
    for (size_t i = 0; i < BATCHES; i++)
        *ARRAY_PUSH(&recording.batches) =
            (struct recorded_batch){.first = i * ITEMS, .count = ITEMS};
    for (uint32_t i = 0; i < BATCHES * ITEMS; i++) {
        *ARRAY_PUSH(&recording.flows) = (struct recorded_flow){.first = i, .last = i};
        *ARRAY_PUSH(&recording.items) = (struct recorded_item){.flow = i + 1,
                                                               .bytes = PAYLOAD,
                                                               .payload = PAYLOAD,
                                                               .weight = 9,
                                                               .jobs = 1,
                                                               .marks = ITEM_NEW,
                                                               .match = COST};
    }
    return recording;
}

TEST(bytes_are_read_again_only_if_the_cache_cannot_hold_them)
{
    struct recording recording = packets();
    struct traffic_map map = {0};
    traffic_map_make(&map, &recording, PAYLOAD, 32);
    assert_int_equal(map.waits[PHASE_MATCH], 0);
    traffic_map_make(&map, &recording, PAYLOAD - 1, 32);
    assert_int_equal(map.waits[PHASE_MATCH], BATCHES * ITEMS * PAYLOAD / 32);
    traffic_map_make(&map, &recording, 0, 4096);
    assert_int_equal(map.waits[PHASE_MATCH], BATCHES * ITEMS);
    assert_int_equal(map.bytes[PHASE_MATCH], BATCHES * ITEMS * PAYLOAD);
    /* In any cache each frame's header is new, and the items are new only in the first batch. */
    traffic_map_make(&map, &recording, 1e9, 64);
    assert_int_equal(map.waits[PHASE_CLASSIFY], BATCHES * ITEMS + ITEMS);
    traffic_map_free(&map);
    recording_free(&recording);
}

TEST(a_rule_that_is_verified_again_is_in_a_cache_that_is_large_enough)
{
    struct recording recording = packets();
    struct traffic_map map = {0};
    recording.rule_parts = 1;
    for (size_t item = 0; item < 3; item++)
        *ARRAY_PUSH(&recording.tests) = (struct recorded_test){.item = item, .part_bytes = 64};
    traffic_map_make(&map, &recording, 4096, 64);
    assert_int_equal(map.waits[PHASE_VERIFY], 1);
    traffic_map_make(&map, &recording, 1024, 64);
    assert_int_equal(map.waits[PHASE_VERIFY], 3);
    traffic_map_free(&map);
    recording_free(&recording);
}

/*
 * Nanoseconds for a packet. Where it was recorded, its scan waited twice for 100 ns and read 1,024
 * bytes at 1/4 ns each, so that 544 ns of the 1,000 were the processor's.
 */
static double packet_time(unsigned threads, double core_speed, double latency, double bandwidth)
{
    const struct host_memory host = {.latency = 100, .bandwidth = 32};
    const double costs[PHASES] = {[PHASE_MATCH] = (double)COST * BATCHES * ITEMS};
    struct recording recording = packets();
    struct traffic_map map = {0};
    traffic_map_make(&map, &recording, 0, PAYLOAD / 2.0);
    for (size_t i = 0; i < recording.items.count; i++)
        map.items[i][0] = map.items[i][ITEM_PHASES - 1] = (struct traffic){0};
    memset(map.batches, 0, BATCHES * sizeof *map.batches);
    struct memory_model memory = memory_model_here(&host, &map, costs);
    memory_model_change(&memory, latency, bandwidth);
    const struct model_options options = {.scheduler = scheduler_default,
                                          .threads = threads,
                                          .reassign_threshold = 100,
                                          .ring_size = 16 * threads,
                                          .core_speed = core_speed,
                                          .matcher_speedup = 1,
                                          .memory = &memory};
    double time = model_play(&recording, &options).time / BATCHES / ITEMS;
    traffic_map_free(&map);
    recording_free(&recording);
    return time;
}

TEST(a_faster_core_waits_as_long_for_memory)
{
    assert_near(packet_time(1, 1, KNOB_UNSET, KNOB_UNSET), 1000, 1e-4);
    assert_near(packet_time(1, 4, KNOB_UNSET, KNOB_UNSET), 136 + 456, 1e-4);
    assert_near(packet_time(1, 1, 300, KNOB_UNSET), 544 + 600 + 256, 1e-4);
    assert_near(packet_time(1, 1, 0, 8), 544 + 1024, 1e-4);
}

TEST(threads_queue_for_a_shared_memory)
{
    assert_near(packet_time(16, 1, KNOB_UNSET, KNOB_UNSET), 1000.0 / 16, 0.03);
    /* Of two threads, each finds the other at the memory for about a quarter of the time. */
    assert_near(packet_time(2, 1, KNOB_UNSET, 32), (744 + 256 * 1.256) / 2, 0.03);
    double saturated = packet_time(32, 1, KNOB_UNSET, 32);
    assert_true(saturated >= 256 && saturated < 256 * 1.02);
}

TEST(a_controller_takes_a_cycle_for_each_instruction_and_each_word)
{
    const struct firmware firmware = {.instructions = 600, .bytes = 800};
    const struct firmware all_words = {.instructions = 1, .bytes = 800};
    assert_near(controller_capacity(&firmware, 1, 400), 400e6 / 800 / 812744, 1e-3);
    assert_near(controller_capacity(&firmware, 2, 200), 400e6 / 800 / 812744, 0.02);
    /* Four banks give four words a cycle, however many cores ask. */
    assert_near(controller_capacity(&all_words, 32, 100), 400e6 / 200 / 812744, 0.02);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_are_read_again_only_if_the_cache_cannot_hold_them),
        cmocka_unit_test(a_rule_that_is_verified_again_is_in_a_cache_that_is_large_enough),
        cmocka_unit_test(a_faster_core_waits_as_long_for_memory),
        cmocka_unit_test(threads_queue_for_a_shared_memory),
        cmocka_unit_test(a_controller_takes_a_cycle_for_each_instruction_and_each_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
