/* Reassembly, against a model that keeps each byte by itself. */
#include <stdlib.h>

#include "../match/chance.h"
#include "../unit.h"
#include "sounder/stream.h"

enum { LENGTH = 6000, LONGEST_SEGMENT = 1500 };

struct rig {
    struct budget budget;
    struct pool pool;
    struct counters counters;
    struct stream_context context;
    struct stream stream;
};

static void rig_open(struct rig *rig, size_t cap, uint32_t base)
{
    *rig = (struct rig){.budget.limit = cap, .stream.base = base};
    rig->pool.budget = &rig->budget;
    rig->context = (struct stream_context){.pool = &rig->pool, .counters = &rig->counters};
}

static void rig_close(struct rig *rig)
{
    stream_release(&rig->stream, &rig->pool);
    pool_drain(&rig->pool);
    assert_int_equal(rig->budget.used, 0);
}

struct model {
    uint8_t bytes[LENGTH];
    struct source {
        int64_t start, end; /* of the segment that the byte came from; 0 and 0 for none */
    } sources[LENGTH];
    size_t next;
};

static bool model_prefers(enum overlap_policy policy, struct source fresh, struct source old)
{
    const bool by_policy[] = {
        [OVERLAP_FIRST] = false,
        [OVERLAP_LAST] = true,
        [OVERLAP_BSD] = fresh.start < old.start,
        [OVERLAP_LINUX] = fresh.start == old.start ? fresh.end > old.end : fresh.start < old.start,
        [OVERLAP_SOLARIS] = fresh.start <= old.start && fresh.end >= old.end,
    };
    return !old.end || by_policy[policy];
}

/* Says whether the segment disagrees with a byte that waits. */
static bool model_take(struct model *model, enum overlap_policy policy, size_t start,
                       struct slice data)
{
    struct source source = {(int64_t)start, (int64_t)(start + data.length)};
    bool conflict = false;
    for (size_t at = MAX_OF(start, model->next); at < start + data.length; at++) {
        conflict |= model->sources[at].end && model->bytes[at] != data.data[at - start];
        if (model_prefers(policy, source, model->sources[at])) {
            model->bytes[at] = data.data[at - start];
            model->sources[at] = source;
        }
    }
    while (model->next < LENGTH && model->sources[model->next].end)
        model->next++;
    return conflict;
}

static void deliver_and_compare(struct rig *rig, const struct model *model)
{
    struct stream *stream = &rig->stream;
    struct early_segment held;
    while (stream_first_held(stream, &held) && held.offset == stream->next) {
        size_t length = held.data.length;
        assert_true(stream_append(stream, &rig->context, held.data));
        stream_drop_held(stream, &rig->pool);
        struct stream_window window = stream_window(stream, length);
        assert_int_equal(window.fresh, MIN_OF(held.offset, STREAM_LOOKBACK));
        assert_slice_equal(window.bytes,
                           slice_of(model->bytes + window.start, window.fresh + length));
    }
    assert_int_equal(stream->next, model->next);
}

/* Segments fall near the stream's position, so most bytes are sent three times or more. */
static void reassemble(enum overlap_policy policy, uint64_t seed)
{
    struct model model = {0};
    struct rig rig;
    rig_open(&rig, SIZE_MAX / 2, 0U - (uint32_t)below(&seed, LENGTH));
    size_t longest = 1 + ((size_t)LONGEST_SEGMENT >> below(&seed, 9));
    while (model.next < LENGTH) {
        size_t start = model.next + below(&seed, 8 * longest), length = 1 + below(&seed, longest);
        start -= MIN_OF(start, longest / 2);
        if (start >= LENGTH || start + length <= model.next)
            continue;
        uint8_t bytes[LONGEST_SEGMENT + 1];
        struct slice data = slice_of(memset(bytes, 'a' + (int)below(&seed, 26), length),
                                     MIN_OF(length, LENGTH - start));
        bytes[length / 2] = (uint8_t)start;
        int64_t offset = stream_offset(&rig.stream, rig.stream.base + (uint32_t)start);
        assert_int_equal(offset, start);
        size_t from = MAX_OF(start, model.next);
        struct early_segment segment = {
            .offset = from, .sent_at = offset, .data = slice_from(data, from - start)};
        assert_int_equal(stream_hold(&rig.stream, &rig.context, &segment, policy),
                         model_take(&model, policy, start, data) ? HOLD_CONFLICT : HOLD_KEPT);
        deliver_and_compare(&rig, &model);
    }
    assert_int_equal(stream_held_segments(&rig.stream) + stream_held_bytes(&rig.stream), 0);
    rig_close(&rig);
}

TEST(overlaps_are_settled_as_in_the_model)
{
    for (enum overlap_policy policy = OVERLAP_BSD; policy <= OVERLAP_SOLARIS; policy++)
        for (uint64_t seed = 0; seed < 100; seed++)
            reassemble(policy, seed);
}

static enum stream_hold hold(struct rig *rig, uint64_t offset, struct slice data, bool suspect)
{
    struct early_segment segment = {offset, (int64_t)offset, data, .suspect = suspect};
    return stream_hold(&rig->stream, &rig->context, &segment,
                       suspect ? OVERLAP_LAST : OVERLAP_FIRST);
}

static void assert_next_held(struct rig *rig, struct slice data, bool suspect)
{
    struct early_segment held;
    assert_true(stream_first_held(&rig->stream, &held));
    assert_slice_equal(held.data, data);
    assert_int_equal(held.suspect, suspect);
    stream_drop_held(&rig->stream, &rig->pool);
}

TEST(a_suspect_segment_loses_whatever_the_policy)
{
    struct rig rig;
    rig_open(&rig, SIZE_MAX / 2, 0);
    assert_int_equal(hold(&rig, 0, SLICE("??????"), true), HOLD_KEPT);
    assert_int_equal(hold(&rig, 0, SLICE("real"), false), HOLD_CONFLICT);
    assert_int_equal(hold(&rig, 0, SLICE("!!!!"), true), HOLD_CONFLICT);
    assert_next_held(&rig, SLICE("real"), false);
    assert_next_held(&rig, SLICE("??"), true);
    rig_close(&rig);
}

TEST(offsets_go_on_past_four_gigabytes)
{
    struct stream stream = {.base = 100, .next = (3ULL << 32) - 5};
    assert_int_equal(stream_offset(&stream, 110), (3LL << 32) + 10);
    assert_int_equal(stream_offset(&stream, 90), (3LL << 32) - 10);
    stream.next = 0;
    assert_int_equal(stream_offset(&stream, 90), -10);
}

TEST(a_page_that_someone_holds_does_not_change)
{
    struct rig rig;
    rig_open(&rig, SIZE_MAX / 2, 0);
    assert_true(stream_append(&rig.stream, &rig.context, SLICE("kept")));
    struct stream_window window = stream_window(&rig.stream, 4);
    stream_page_hold(window.page);
    for (unsigned i = 0; i < 5000; i++)
        assert_true(stream_append(&rig.stream, &rig.context, SLICE("other bytes")));
    assert_slice_equal(window.bytes, SLICE("kept"));
    stream_page_release(window.page, &rig.pool);

    uint64_t last = rig.stream.next - 5;
    assert_int_equal(stream_compare(&rig.stream, last, SLICE("bytes")), REPEAT_SAME);
    assert_int_equal(stream_compare(&rig.stream, last, SLICE("bites")), REPEAT_DIFFERENT);
    assert_int_equal(stream_compare(&rig.stream, 0, SLICE("kept")), REPEAT_FORGOTTEN);
    rig_close(&rig);
}

TEST(at_the_cap_bytes_are_skipped_and_counted)
{
    struct rig rig;
    rig_open(&rig, 0, 0);
    assert_false(stream_append(&rig.stream, &rig.context, SLICE("lost")));
    assert_int_equal(rig.stream.next, 4);
    assert_int_equal(hold(&rig, 10, SLICE("early"), false), HOLD_NO_MEMORY);
    assert_int_equal(counter_value(&rig.counters, COUNTER_STREAM_MEMCAP), 2);
    rig_close(&rig);
}

static void assert_same_windows(struct stream_window owed, struct stream_window copied)
{
    assert_int_equal(owed.start, copied.start);
    assert_slice_equal(owed.bytes, copied.bytes);
}

TEST(a_stream_that_is_paid_equals_one_that_owed_nothing)
{
    uint64_t chance = 1;
    uint8_t source[LENGTH];
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (uint8_t)below(&chance, 256);
    struct rig rigs[2], *owing = rigs, *copying = rigs + 1;
    rig_open(owing, 1 << 24, 0);
    rig_open(copying, 1 << 24, 0);
    for (unsigned round = 0; round < 20000; round++) {
        struct slice data = slice_of(source + below(&chance, LENGTH - LONGEST_SEGMENT),
                                     1 + below(&chance, LONGEST_SEGMENT));
        stream_append_owed(&owing->stream, &owing->context, data);
        stream_append(&copying->stream, &copying->context, data);
        size_t turn = below(&chance, 40);
        uint64_t next = owing->stream.next,
                 from = next - below(&chance, MIN_OF(next - owing->stream.kept_from, 5000) + 1);
        for (struct rig *rig = rigs; rig < rigs + 2; rig++) {
            if (turn == 0)
                stream_skip_to(&rig->stream, &rig->pool, next + 1);
            else if (turn == 1)
                stream_shrink(&rig->stream, &rig->pool);
            else if (turn < 15)
                stream_forget_before(&rig->stream, &rig->context, from);
        }
        if (below(&chance, 12))
            continue;
        streams_pay_all(&owing->context);
        assert_same_windows(stream_window(&owing->stream, data.length),
                            stream_window(&copying->stream, data.length));
        assert_same_windows(stream_kept(&owing->stream, next), stream_kept(&copying->stream, next));
    }
    assert_true(counter_value(&owing->counters, COUNTER_OFFLOAD_UNCOPIED) >
                owing->stream.next / 10);
    free(owing->context.debts.items);
    rig_close(owing);
    rig_close(copying);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlaps_are_settled_as_in_the_model),
        cmocka_unit_test(a_suspect_segment_loses_whatever_the_policy),
        cmocka_unit_test(offsets_go_on_past_four_gigabytes),
        cmocka_unit_test(a_page_that_someone_holds_does_not_change),
        cmocka_unit_test(at_the_cap_bytes_are_skipped_and_counted),
        cmocka_unit_test(a_stream_that_is_paid_equals_one_that_owed_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
