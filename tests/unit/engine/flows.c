/* The flow table, and the order in which steering gives flows up. */
#include <stdlib.h>

#include "../../../src/flow/table.h"
#include "../match/chance.h"
#include "../unit.h"

static struct flow_key key_numbered(uint32_t number)
{
    return (struct flow_key){
        .addresses = {{0, number}, {0, ~number}}, .protocol = IP_TCP, .ip_version = 4};
}

static struct flow *add(struct flow_table *table, uint32_t number, uint64_t retired)
{
    struct flow_key key = key_numbered(number);
    return flow_table_add(table, &key, flow_table_hash(table, &key), retired);
}

static struct flow *find(const struct flow_table *table, uint32_t number)
{
    struct flow_key key = key_numbered(number);
    return flow_table_find(table, &key, flow_table_hash(table, &key));
}

static struct flow_table table_new(void)
{
    struct flow_table table;
    struct error error;
    assert_true(flow_table_init(&table, 64 << 20, &error));
    return table;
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
    assert_in_range(table->used, count, keys);
    free(places);
}

TEST(flows_stay_in_place_as_the_table_grows_and_others_leave)
{
    struct flow_table table = table_new();
    uint32_t first_mask = table.mask;
    churn(&table, 2 * first_mask); /* about half of them are there at once */
    assert_true(table.mask > first_mask);
    flow_table_destroy(&table);
}

TEST(flows_with_one_hash_are_told_apart)
{
    struct flow_table table = table_new();
    struct flow_key key = key_numbered(0);
    memcpy(&table.seeds[5], key.ports, sizeof table.seeds[5]); /* so the last factor is zero */
    assert_int_equal(flow_table_hash(&table, &key), 0);
    churn(&table, 200);
    flow_table_destroy(&table);
}

TEST(each_table_hashes_in_its_own_way)
{
    struct flow_table tables[] = {table_new(), table_new()};
    unsigned same = 0;
    for (uint32_t number = 0; number < 100; number++) {
        struct flow_key key = key_numbered(number);
        same += flow_table_hash(&tables[0], &key) == flow_table_hash(&tables[1], &key);
    }
    assert_in_range(same, 0, 2);
    flow_table_destroy(&tables[0]);
    flow_table_destroy(&tables[1]);
}

TEST(a_place_is_used_again_only_after_its_batch_retires)
{
    struct flow_table table = table_new();
    struct flow *first = add(&table, 1, 0);
    flow_table_remove(&table, first, UINT32_MAX);
    assert_ptr_not_equal(add(&table, 2, UINT32_MAX), first);
    assert_ptr_equal(add(&table, 3, 1ULL << 32), first);
    flow_table_remove(&table, first, 1ULL << 32);
    assert_ptr_equal(add(&table, 4, 7ULL << 30), first); /* however long ago that was */
    flow_table_destroy(&table);
}

TEST(a_queue_keeps_its_order_as_it_grows)
{
    struct flow_queue queue = {0};
    for (uint32_t pushed = 0, popped = 0; pushed < 1000; pushed++) {
        flow_queue_push(&queue, pushed, 0);
        if (pushed % 3 == 0)
            assert_int_equal(flow_queue_pop(&queue), popped++);
    }
    assert_null(flow_queue_peek(&queue, 666));
    assert_int_equal(flow_queue_peek(&queue, 665)->flow, 999);
    free(queue.tickets);
}

/* Steering with the smallest table. Flows are known by their client's port. */
enum { ROOM = 64, SERVER_PORT = 60000, NOBODY = 0 };

struct rig {
    struct steering *steering;
    struct counters counters;
    struct sched_view view;
    struct item items[BATCH_MAX_ITEMS];
    uint16_t order[BATCH_MAX_ITEMS];
    uint64_t seconds;
    bool placed; /* the last packet got a flow */
    size_t ended;
};

static int rig_open(void **state)
{
    struct rig *rig = *state = must_allocate_aligned(1, sizeof *rig);
    struct settings *settings = settings_new();
    struct error error;
    if (settings_assign(settings, "flow.memcap=1", &error))
        rig->steering = steering_new(settings, scheduler_default, &rig->counters, &error);
    rig->view.workers = 1;
    settings_free(settings);
    return !rig->steering;
}

static int rig_close(void **state)
{
    steering_free(((struct rig *)*state)->steering);
    free(*state);
    return 0;
}

enum packet_kind { SYN, REPLY, DATA };

/* Gives the first flow that the packet ended. */
static unsigned steer(struct rig *rig, enum packet_kind kind, unsigned port)
{
    uint8_t length = kind == DATA ? 41 : 40;
    uint8_t bytes[41] = {0x45,      [3] = length, [8] = 64,    IP_TCP,
                         [12] = 10, [16] = 10,    [32] = 0x50, kind == SYN ? TCP_SYN : TCP_ACK};
    const uint16_t ports[] = {htobe16((uint16_t)port), htobe16(SERVER_PORT)};
    memcpy(bytes + 20, &ports[kind == REPLY], 2);
    memcpy(bytes + 22, &ports[kind != REPLY], 2);
    struct frame frame = {bytes, rig->seconds * NANOSECONDS, length, length, .link = LINK_RAW_IP};
    struct share share = {.items = rig->order};
    struct item_batch batch = {.items = rig->items, .shares = &share};
    steering_take_block(rig->steering, &(struct capture_block){&frame, 1});
    assert_false(steering_fill(rig->steering, &rig->view, &batch));
    rig->view.batch++;
    rig->placed = rig->items[batch.count - 1].flow != NULL;
    unsigned first = NOBODY;
    rig->ended = 0;
    for (const struct item *item = rig->items; item < rig->items + batch.count; item++)
        if (item->marks & ITEM_NO_PACKET && item->ends && !rig->ended++)
            first = item->flow->key.ports[0];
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

#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_open, rig_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flows_stay_in_place_as_the_table_grows_and_others_leave),
        cmocka_unit_test(flows_with_one_hash_are_told_apart),
        cmocka_unit_test(each_table_hashes_in_its_own_way),
        cmocka_unit_test(a_place_is_used_again_only_after_its_batch_retires),
        cmocka_unit_test(a_queue_keeps_its_order_as_it_grows),
        RIG_TEST(half_open_flows_go_first_and_the_oldest_first),
        RIG_TEST(only_data_displaces_an_established_flow_and_then_a_quiet_one),
        RIG_TEST(a_shortage_of_memory_ends_only_flows_with_data),
        RIG_TEST(flows_time_out_by_their_stage_and_time_never_goes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
