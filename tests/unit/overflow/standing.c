#include "../../../src/overflow/standing.h"
#include "../unit.h"

#define MILLISECOND (NANOSECONDS / 1000)

static const struct peer_config reporting = {.reports = true};

struct scene {
    struct standing standing;
    struct sent_totals sent;
    uint64_t now;
};

static struct scene scene_of(const struct peer_config *config)
{
    return (struct scene){{config, NANOSECONDS, .token = 42}, .now = 100 * NANOSECONDS};
}

static void pass(struct scene *scene, uint64_t milliseconds)
{
    scene->now += milliseconds * MILLISECOND;
    standing_advance(&scene->standing, scene->now, scene->sent);
}

static struct probe ask(struct scene *scene)
{
    return standing_next_probe(&scene->standing, scene->now, scene->sent);
}

static bool answer(struct scene *scene, struct probe probe, uint8_t room, uint64_t received)
{
    uint8_t bytes[PROBE_LENGTH];
    probe.room = room;
    probe.received = received;
    probe_write(&probe, PROBE_REPORTS, bytes);
    struct probe report;
    return probe_read(slice_of(bytes, sizeof bytes), PROBE_REPORTS, &report) &&
           standing_take_report(&scene->standing, &report, scene->now, scene->sent);
}

static unsigned room(const struct scene *scene)
{
    return standing_room(&scene->standing, scene->now);
}

/* For this many tenths of a second, in each of which it sends 100 packets. */
static void exchange(struct scene *scene, unsigned tenths, uint64_t *received, uint64_t arriving)
{
    while (tenths--) {
        scene->sent.packets += 100;
        *received += arriving;
        assert_true(answer(scene, ask(scene), 50, *received));
        pass(scene, 100);
    }
}

TEST(a_peer_has_room_from_its_first_report_until_it_falls_silent)
{
    struct scene scene = scene_of(&reporting);
    struct probe probe = ask(&scene);
    pass(&scene, 10);
    assert_int_equal(room(&scene), 0);
    assert_true(answer(&scene, probe, 60, 0));
    ask(&scene);
    scene.sent.packets = 7;
    pass(&scene, 1000);
    assert_int_equal(room(&scene), 60);
    pass(&scene, 1);
    assert_false(scene.standing.alive);
    assert_int_equal(room(&scene), 0);
    assert_int_equal(scene.standing.unconfirmed, 7);
    assert_true(answer(&scene, ask(&scene), 5, 0));
    assert_int_equal(room(&scene), 5);
}

TEST(a_peer_that_was_not_asked_is_not_silent)
{
    struct scene scene = scene_of(&reporting);
    assert_true(answer(&scene, ask(&scene), 60, 0));
    pass(&scene, 5000);
    assert_int_equal(room(&scene), 60);
}

TEST(a_peer_that_answers_late_is_alive)
{
    struct scene scene = scene_of(&reporting);
    struct probe probes[40];
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        probes[i] = ask(&scene);
        pass(&scene, 100);
        assert_true(i < 20 || answer(&scene, probes[i - 20], 0, 0));
        assert_int_equal(scene.standing.alive, i >= 20);
    }
}

TEST(a_report_counts_once_and_in_order)
{
    struct scene scene = scene_of(&reporting);
    struct probe first = ask(&scene), second = ask(&scene), unasked = second;
    unasked.serial++;
    assert_false(answer(&scene, unasked, 90, 0));
    assert_true(answer(&scene, second, 0, 0));
    assert_false(answer(&scene, second, 90, 0));
    assert_false(answer(&scene, first, 90, 0));
    assert_int_equal(room(&scene), 0);
}

TEST(only_a_lasting_shortfall_is_a_loss)
{
    struct scene scene = scene_of(&reporting);
    uint64_t received = 5000; /* from an earlier run of the sender */
    assert_true(answer(&scene, ask(&scene), 50, received));
    exchange(&scene, 3, &received, 0);
    exchange(&scene, 3, &received, 200);
    exchange(&scene, 30, &received, 100);
    assert_int_equal(scene.standing.unconfirmed, 0);
    exchange(&scene, 4, &received, 99);
    exchange(&scene, 30, &received, 100);
    assert_int_equal(scene.standing.unconfirmed, 4);
    received = 0; /* the peer starts again */
    exchange(&scene, 30, &received, 100);
    assert_int_equal(scene.standing.unconfirmed, 4);
}

TEST(a_wild_total_confirms_nothing_in_advance)
{
    struct scene scene = scene_of(&reporting);
    uint64_t received = UINT64_MAX;
    assert_true(answer(&scene, ask(&scene), 50, received));
    exchange(&scene, 1, &received, 0);
    exchange(&scene, 30, &(uint64_t){0}, 100);
    assert_int_equal(scene.standing.unconfirmed, 100);
}

TEST(a_peer_without_reports_is_held_to_its_rate)
{
    struct scene scene = scene_of(&(struct peer_config){.most_megabits = 8});
    pass(&scene, 0);
    scene.sent.bytes += 90000;
    pass(&scene, 100);
    assert_int_equal(room(&scene), 100);
    scene.sent.bytes += 110000;
    pass(&scene, 20);
    assert_int_equal(room(&scene), 0);
    assert_true(scene.standing.alive);
    pass(&scene, 80);
    pass(&scene, 100);
    assert_int_equal(room(&scene), 100);
}

TEST(trouble_on_the_way_bars_a_peer_for_a_while)
{
    struct scene scene = scene_of(&(struct peer_config){0});
    pass(&scene, 0);
    standing_note_congestion(&scene.standing, scene.now);
    pass(&scene, 999);
    assert_true(scene.standing.alive && !room(&scene));
    pass(&scene, 1);
    assert_int_equal(room(&scene), 100);
    standing_note_failure(&scene.standing, scene.now, scene.sent);
    pass(&scene, 9999);
    assert_false(scene.standing.alive);
    pass(&scene, 1);
    assert_int_equal(room(&scene), 100);
}

TEST(a_message_may_be_longer_but_not_shorter)
{
    uint8_t bytes[PROBE_LENGTH + 8] = {0};
    probe_write(&(struct probe){1, 2, 3, 4, 5}, PROBE_ASKS, bytes);
    assert_slice_equal(slice_of(bytes, 16), SLICE("SNDO\1\1\5\0\0\0\0\0\0\0\0\1"));
    for (size_t length = 0; length <= sizeof bytes; length++)
        assert_int_equal(probe_read(slice_of(bytes, length), PROBE_ASKS, &(struct probe){0}),
                         length >= PROBE_LENGTH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_peer_has_room_from_its_first_report_until_it_falls_silent),
        cmocka_unit_test(a_peer_that_was_not_asked_is_not_silent),
        cmocka_unit_test(a_peer_that_answers_late_is_alive),
        cmocka_unit_test(a_report_counts_once_and_in_order),
        cmocka_unit_test(only_a_lasting_shortfall_is_a_loss),
        cmocka_unit_test(a_wild_total_confirms_nothing_in_advance),
        cmocka_unit_test(a_peer_without_reports_is_held_to_its_rate),
        cmocka_unit_test(trouble_on_the_way_bars_a_peer_for_a_while),
        cmocka_unit_test(a_message_may_be_longer_but_not_shorter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
