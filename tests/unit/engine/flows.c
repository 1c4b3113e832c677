/* The flow table, and the order in which steering gives flows up. */
#include <stdlib.h>

#include "../../../src/flow/visits.h"
#include "../match/chance.h"
#include "../unit.h"
#include "sounder/steering.h"

static struct flow_key key_numbered(uint32_t number)
{
    return (struct flow_key){
        .addresses = {{0, number}, {0, ~number}}, .protocol = IP_TCP, .ip_version = 4};
}

static struct flow *add(struct flow_table *table, uint32_t number, uint64_t retired)
{
    struct flow_key key = key_numbered(number);
    return flow_table_add(table, &key, flow_hash(table->store, &key), retired);
}

static struct flow *find(const struct flow_table *table, uint32_t number)
{
    struct flow_key key = key_numbered(number);
    return flow_table_find(table, &key, flow_hash(table->store, &key));
}

static struct flow_table table_new(unsigned tables)
{
    struct flow_store *store = must_allocate_aligned(1, sizeof *store);
    struct flow_table table;
    struct error error;
    assert_true(flow_store_init(store, 64 << 20, tables, &error));
    assert_true(flow_table_init(&table, store, &error));
    return table;
}

static void table_free(struct flow_table *table)
{
    flow_table_destroy(table);
    flow_store_destroy(table->store);
    free(table->store);
}

/* Adds and removes at random, and checks that each flow is still where it was put. */
static void churn(struct flow_table *table, uint32_t keys)
{
    struct flow **places = must_allocate(keys, sizeof(struct flow *));
    uint64_t seed = 1;
    uint32_t count = 0;
    for (uint32_t step = 0; step < 10 * keys; step++) {
        uint32_t number = (uint32_t)below(&seed, keys);
        assert_ptr_equal(find(table, number), places[number]);
        if (places[number])
            flow_table_remove(table, places[number], step);
        count = places[number] ? count - 1 : count + 1;
        places[number] = places[number] ? NULL : add(table, number, step);
        assert_int_equal(table->count, count);
    }
    assert_in_range(table->store->used, count, keys + FRESH_PLACES);
    free(places);
}

TEST(flows_stay_in_place_as_the_table_grows_and_others_leave)
{
    struct flow_table table = table_new(1);
    uint32_t first_mask = table.mask;
    churn(&table, 2 * first_mask); /* about half of them are there at once */
    assert_true(table.mask > first_mask);
    table_free(&table);
}

TEST(flows_with_one_hash_are_told_apart)
{
    struct flow_table table = table_new(1);
    struct flow_key key = key_numbered(0);
    memcpy(&table.store->seeds[5], key.ports,
           sizeof table.store->seeds[5]); /* so the last factor is zero */
    assert_int_equal(flow_hash(table.store, &key), 0);
    churn(&table, 200);
    table_free(&table);
}

TEST(each_table_hashes_in_its_own_way)
{
    struct flow_table tables[] = {table_new(1), table_new(1)};
    unsigned same = 0;
    for (uint32_t number = 0; number < 100; number++) {
        struct flow_key key = key_numbered(number);
        same += flow_hash(tables[0].store, &key) == flow_hash(tables[1].store, &key);
    }
    assert_in_range(same, 0, 2);
    table_free(&tables[0]);
    table_free(&tables[1]);
}

TEST(a_place_is_used_again_only_after_its_batch_retires)
{
    struct flow_table table = table_new(1);
    struct flow *first = add(&table, 1, 0);
    flow_table_remove(&table, first, UINT32_MAX);
    assert_ptr_not_equal(add(&table, 2, UINT32_MAX), first);
    assert_ptr_equal(add(&table, 3, 1ULL << 32), first);
    flow_table_remove(&table, first, 1ULL << 32);
    assert_ptr_equal(add(&table, 4, 7ULL << 30), first); /* however long ago that was */
    table_free(&table);
}

TEST(places_that_one_table_has_in_excess_serve_another)
{
    enum { MANY = 50000 };
    struct flow_table first = table_new(2), second;
    assert_true(flow_table_init(&second, first.store, &(struct error){0}));
    for (uint32_t number = 0; number < MANY; number++)
        flow_table_remove(&first, add(&first, number, 0), 0);
    for (uint64_t retired = 1; retired < 20; retired++)
        flow_table_return_places(&first, retired);
    for (uint32_t number = 0; number < MANY; number++)
        add(&second, number, 20);
    assert_in_range(first.store->used, MANY, MANY + MANY / 5);
    flow_table_destroy(&second);
    table_free(&first);
}

TEST(a_queue_that_is_taken_from_as_it_grows_keeps_its_order_and_stays_small)
{
    struct visit_queue queue = {0};
    for (uint32_t pushed = 0; pushed < 10000; pushed++) {
        visit_queue_push(&queue, (struct visit){pushed, 8});
        if (pushed >= 100)
            assert_int_equal(visit_queue_pop(&queue), pushed - 100);
    }
    assert_int_equal(visit_queue_sort(&queue, 7), 0);
    assert_int_equal(visit_queue_sort(&queue, 8), 100);
    assert_in_range(queue.cohorts[0].tickets.capacity, 100, 512);
    visit_queue_free(&queue);
}

/* Steering with the smallest table. Flows are known by their client's port. */
enum { ROOM = 64, SERVER_PORT = 60000, NOBODY = 0 };

struct rig {
    struct steering *steering;
    struct counters counters;
    struct sched_view view;
    unsigned shards;
    uint8_t host; /* the last byte of the client's address */
    uint64_t seconds;
    bool placed; /* the last packet got a flow */
    size_t ended;
};

static struct rig *rig_new(const char *setting, unsigned shards)
{
    struct rig *rig = must_allocate_aligned(1, sizeof *rig);
    struct settings *settings = settings_new();
    struct error error;
    assert_true(settings_assign(settings, setting, &error));
    rig->steering = steering_new(settings, scheduler_default, shards, &error);
    assert_non_null(rig->steering);
    rig->view.workers = 1;
    rig->shards = shards;
    settings_free(settings);
    return rig;
}

static int rig_open(void **state)
{
    *state = rig_new("flow.memcap=1", 1);
    return 0;
}

static int rig_open_sharded(void **state)
{
    *state = rig_new("flow.memcap=1", 4);
    return 0;
}

static int rig_close(void **state)
{
    steering_free(((struct rig *)*state)->steering);
    free(*state);
    return 0;
}

enum packet_kind { SYN, REPLY, DATA };

enum { PACKET_ROOM = 41 };

static struct frame make_frame(const struct rig *rig, enum packet_kind kind, unsigned port,
                               uint8_t *out)
{
    uint8_t length = kind == DATA ? 41 : 40;
    uint8_t bytes[PACKET_ROOM] = {
        0x45,      [3] = length, [8] = 64,    IP_TCP,
        [12] = 10, [16] = 10,    [32] = 0x50, kind == SYN ? TCP_SYN : TCP_ACK};
    const uint16_t ports[] = {htobe16((uint16_t)port), htobe16(SERVER_PORT)};
    bytes[kind == REPLY ? 19 : 15] = rig->host;
    memcpy(bytes + 20, &ports[kind == REPLY], 2);
    memcpy(bytes + 22, &ports[kind != REPLY], 2);
    return (struct frame){memcpy(out, bytes, sizeof bytes), rig->seconds * NANOSECONDS, length,
                          length, .link = LINK_RAW_IP};
}

/* For a batch that is sequenced. */
static void run_shards(struct rig *rig, struct item_batch *batch)
{
    steering_arrange(rig->steering, batch);
    for (unsigned shard = 0; shard < rig->shards; shard++)
        steering_run_shard(rig->steering, shard, batch, &rig->view, &rig->counters);
    steering_finish(batch);
    rig->view.batch++;
}

/* Gives the first flow that the packet ended. */
static unsigned steer(struct rig *rig, enum packet_kind kind, unsigned port)
{
    uint8_t bytes[PACKET_ROOM];
    struct frame frame = make_frame(rig, kind, port, bytes);
    struct item_batch *batch = item_batch_new(1);
    steering_classify(rig->steering, batch, &(struct capture_block){&frame, 1}, &rig->counters);
    assert_int_equal(steering_sequence(rig->steering, batch, true, &rig->counters), SEQUENCE_DONE);
    run_shards(rig, batch);
    rig->placed = batch->items[batch->count - 1].flow != NULL;
    unsigned first = NOBODY;
    rig->ended = 0;
    for (const struct item *item = batch->items; item < batch->items + batch->count; item++)
        if (item->marks & ITEM_NO_PACKET && item->ends && !rig->ended++)
            first = MIN_OF(item->flow->key.ports[0], item->flow->key.ports[1]);
    item_batch_free(batch);
    return first;
}

static void establish(struct rig *rig, unsigned first, unsigned last)
{
    for (unsigned port = first; port <= last; port++)
        assert_int_equal(steer(rig, DATA, port) + steer(rig, REPLY, port), NOBODY);
}

static void half_open_flows_go_first_and_the_oldest_first(void **state)
{
    struct rig *rig = *state;
    establish(rig, 1, ROOM - 2);
    assert_int_equal(steer(rig, SYN, 100) + steer(rig, SYN, 101), NOBODY);
    for (unsigned port = 102; port < 400; port++)
        assert_int_equal(steer(rig, SYN, port), port - 2);
    assert_int_equal(counter_value(&rig->counters, COUNTER_FLOWS_EVICTED), 298);
}

static void only_data_displaces_an_established_flow_and_then_a_quiet_one(void **state)
{
    struct rig *rig = *state;
    establish(rig, 1, ROOM);
    rig->seconds = 20;
    establish(rig, 1, 9);
    establish(rig, 11, ROOM);
    assert_int_equal(steer(rig, SYN, 100), NOBODY);
    assert_false(rig->placed);
    assert_int_equal(counter_value(&rig->counters, COUNTER_FLOW_MEMCAP), 1);
    assert_int_equal(steer(rig, DATA, 100), 10);
    assert_int_equal(steer(rig, DATA, 101), 100); /* nobody answered it */
}

static void a_shortage_of_memory_ends_only_flows_with_data(void **state)
{
    struct rig *rig = *state;
    steer(rig, SYN, 100);
    establish(rig, 1, 2);
    rig->view.short_of_memory = true;
    assert_int_equal(steer(rig, SYN, 100), NOBODY);
    assert_int_equal(steer(rig, SYN, 100), 1);
    assert_int_equal(steer(rig, SYN, 100), 2);
    assert_int_equal(steer(rig, SYN, 100), NOBODY);
}

static void flows_time_out_by_their_stage_and_time_never_goes_back(void **state)
{
    struct rig *rig = *state;
    rig->seconds = 1000;
    establish(rig, 1, 1);
    steer(rig, SYN, 2);
    rig->seconds = 1100;
    assert_int_equal(steer(rig, SYN, 3), 2);
    rig->seconds = 0;
    assert_int_equal(steer(rig, SYN, 4), NOBODY);
    rig->seconds = 1150;
    assert_int_equal(steer(rig, SYN, 5), NOBODY);
    rig->seconds = 1700;
    steer(rig, SYN, 6);
    assert_int_equal(rig->ended, 4);
}

static uint64_t open_flows(const struct rig *rig)
{
    return counter_value(&rig->counters, COUNTER_FLOWS) -
           counter_value(&rig->counters, COUNTER_FLOWS_ENDED);
}

static void one_pair_may_fill_the_store_but_cannot_keep_others_out(void **state)
{
    struct rig *rig = *state;
    establish(rig, 1, ROOM);
    for (rig->host = 1; rig->host < 200; rig->host++) {
        steer(rig, DATA, 1000);
        assert_true(rig->placed);
        assert_in_range(open_flows(rig), ROOM, ROOM + 5); /* the overdraft, and the newcomer */
    }
}

static void bare_syns_in_other_shards_displace_no_established_flow(void **state)
{
    struct rig *rig = *state;
    establish(rig, 1, ROOM);
    for (rig->host = 1; rig->host < 200; rig->host++) {
        unsigned ended = steer(rig, SYN, 1000);
        assert_true(ended == NOBODY || ended == 1000);
    }
    assert_in_range(open_flows(rig), ROOM, ROOM + 2);
}

struct story {
    uint64_t digest; /* of the items, in their order */
    size_t items, parts, largest;
};

static void note_batch(struct rig *rig, struct item_batch *batch, struct story *story)
{
    run_shards(rig, batch);
    for (const struct item *item = batch->items; item < batch->items + batch->count; item++) {
        const uint64_t facts[] = {item->packet.time, item->marks,
                                  item->marks & ITEM_NO_PACKET ? item->ends + 2U * item->end_reason
                                                               : batch->first_frame + item->frame};
        story->digest = hash_bytes(slice_of(facts, sizeof facts), story->digest);
        story->digest =
            hash_bytes(slice_of(&item->flow->key, sizeof item->flow->key), story->digest);
    }
    story->items += batch->count;
    story->largest = MAX_OF(story->largest, batch->count);
    rig->view.retired = rig->view.batch;
    item_batch_free(batch);
}

static void play(struct rig *rig, struct item_batch *batch, struct story *story)
{
    while (steering_sequence(rig->steering, batch, true, &rig->counters) == SEQUENCE_NEEDS_PART) {
        struct item_batch *part = item_batch_new(1);
        steering_cut_part(rig->steering, batch, part);
        note_batch(rig, part, story);
        story->parts++;
    }
    note_batch(rig, batch, story);
}

/* Many flows, under a clock that mostly creeps and sometimes jumps. */
static struct story tell_story(unsigned shards, size_t block_frames)
{
    enum { FRAMES = 200000 };
    struct rig *rig = rig_new("flow.memcap=64mb", shards);
    struct frame *frames = must_allocate(FRAMES, sizeof *frames);
    uint8_t *bytes = must_allocate(FRAMES, PACKET_ROOM);
    uint64_t seed = 1;
    for (size_t i = 0; i < FRAMES; i++) {
        rig->seconds += below(&seed, 4000) ? 0 : below(&seed, 8) ? 1 : below(&seed, 90);
        rig->host = (uint8_t)below(&seed, 250);
        enum packet_kind kind = (enum packet_kind)below(&seed, 3);
        frames[i] = make_frame(rig, kind, 1 + (unsigned)below(&seed, 400), bytes + i * PACKET_ROOM);
    }
    struct story story = {0};
    for (size_t at = 0; at < FRAMES; at += block_frames) {
        struct item_batch *batch = item_batch_new(1);
        struct capture_block block = {frames + at, MIN_OF(block_frames, FRAMES - at)};
        steering_classify(rig->steering, batch, &block, &rig->counters);
        play(rig, batch, &story);
    }
    struct item_batch *last = item_batch_new(1);
    item_batch_end_all(last);
    play(rig, last, &story);
    assert_int_equal(open_flows(rig), 0);
    free(frames);
    free(bytes);
    rig_close(&(void *){rig});
    return story;
}

TEST(items_come_in_one_order_under_any_shards_and_blocks)
{
    struct story alone = tell_story(1, 1024);
    assert_true(alone.parts > 20);
    for (unsigned shards = 2; shards <= MAX_SHARDS; shards *= 4) {
        struct story shared = tell_story(shards, 100 * (size_t)shards);
        assert_int_equal(shared.items, alone.items);
        assert_int_equal(shared.digest, alone.digest);
        assert_in_range(shared.largest, 1, 20000);
    }
}

#define SHARDED_TEST(name) cmocka_unit_test_setup_teardown(name, rig_open_sharded, rig_close)
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_open, rig_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flows_stay_in_place_as_the_table_grows_and_others_leave),
        cmocka_unit_test(flows_with_one_hash_are_told_apart),
        cmocka_unit_test(each_table_hashes_in_its_own_way),
        cmocka_unit_test(a_place_is_used_again_only_after_its_batch_retires),
        cmocka_unit_test(places_that_one_table_has_in_excess_serve_another),
        cmocka_unit_test(a_queue_that_is_taken_from_as_it_grows_keeps_its_order_and_stays_small),
        cmocka_unit_test(items_come_in_one_order_under_any_shards_and_blocks),
        SHARDED_TEST(one_pair_may_fill_the_store_but_cannot_keep_others_out),
        SHARDED_TEST(bare_syns_in_other_shards_displace_no_established_flow),
        RIG_TEST(half_open_flows_go_first_and_the_oldest_first),
        RIG_TEST(only_data_displaces_an_established_flow_and_then_a_quiet_one),
        RIG_TEST(a_shortage_of_memory_ends_only_flows_with_data),
        RIG_TEST(flows_time_out_by_their_stage_and_time_never_goes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
