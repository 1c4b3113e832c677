/* The spool's files: order, restarts, the bound, and damage. */
#include "../../../src/output/spool/spool.h"

#include <glob.h>
#include <signal.h>
#include <sys/resource.h>

#include "../config/scratch.h"

enum { LIMIT = 64 << 10, LINE = 68, RECORD = 32 + LINE, SEGMENT = 41 /* records */ };

#define FIRST_SEGMENT "spool/0000000000000000.events"

static struct spool *open_spool(uint64_t run)
{
    struct error error = {0};
    struct spool *spool = spool_open("spool", LIMIT, run, &error);
    if (!spool)
        fail_msg("%s", error.text);
    return spool;
}

static void write_lines(struct text *text, uint64_t first, uint64_t count)
{
    for (uint64_t i = first; i < first + count; i++)
        text_format(text, "%0*llu\n", LINE - 1, (unsigned long long)i);
}

/* Each line holds the number that the spool should give it. */
static enum spool_answer add(struct spool *spool, uint64_t first, uint64_t count)
{
    struct text text = {0};
    write_lines(&text, first, count);
    enum spool_answer answer = SPOOL_ADDED;
    for (struct slice lines = text_slice(&text); lines.length && answer == SPOOL_ADDED;)
        answer = spool_add(spool, &lines, &(struct error){0});
    text_free(&text);
    return answer;
}

struct drained {
    uint64_t lines, damaged, first, last_run;
};

static struct drained drain(struct spool *spool, uint64_t most)
{
    struct drained drained = {0};
    struct spool_batch batch = {0};
    struct text expected = {0};
    for (uint64_t next = 0; spool_waiting(spool) && drained.lines < most;) {
        assert_true(spool_read(spool, &batch, &(struct error){0}));
        uint64_t count = batch.lines.length / LINE;
        expected.length = 0;
        write_lines(&expected, batch.sequence, count);
        assert_slice_equal(text_slice(&batch.lines), text_slice(&expected));
        assert_true(!count || batch.sequence >= next);
        next = batch.sequence + count;
        if (!drained.lines)
            drained.first = batch.sequence;
        count = MIN_OF(count, most - drained.lines);
        drained.lines += count;
        drained.damaged += batch.damaged;
        drained.last_run = batch.run;
        spool_delivered(spool, count);
    }
    text_free(&batch.lines);
    text_free(&expected);
    return drained;
}

static void leave(uint64_t count)
{
    struct spool *spool = open_spool(1);
    assert_int_equal(add(spool, 0, count), SPOOL_ADDED);
    spool_close(spool);
}

static struct drained drain_all(void)
{
    struct spool *spool = open_spool(2);
    struct drained drained = drain(spool, UINT64_MAX);
    spool_close(spool);
    return drained;
}

static uint64_t bytes_in_segments(void)
{
    glob_t found = {0};
    uint64_t bytes = 0;
    (void)glob("spool/*.events", 0, NULL, &found);
    struct stat status;
    for (size_t i = 0; i < found.gl_pathc; i++)
        bytes += stat(found.gl_pathv[i], &status) == 0 ? (uint64_t)status.st_size : 0;
    globfree(&found);
    return bytes;
}

static void flip(const char *path, off_t offset)
{
    int file = open(path, O_RDWR | O_CLOEXEC);
    uint8_t byte = 0;
    assert_int_equal(pread(file, &byte, 1, offset), 1);
    byte ^= 0x41;
    assert_int_equal(pwrite(file, &byte, 1, offset), 1);
    close(file);
}

TEST(a_restart_goes_on_after_the_last_delivered_line)
{
    struct spool *spool = open_spool(1);
    add(spool, 0, 200);
    drain(spool, 50);
    spool_close(spool);
    spool = open_spool(2);
    assert_int_equal(spool_waiting(spool), 150);
    add(spool, 200, 10);
    struct drained old = drain(spool, 150), recent = drain(spool, UINT64_MAX);
    assert_true(old.first == 50 && old.last_run == 1 && !old.damaged);
    assert_true(recent.first == 200 && recent.lines == 10 && recent.last_run == 2);
    spool_close(spool);
    assert_int_equal(bytes_in_segments(), 0);
}

TEST(it_holds_all_that_fits_and_delivery_makes_room)
{
    struct spool *spool = open_spool(1);
    for (uint64_t next = 0; next < 2000;) {
        assert_int_equal(add(spool, next, 1000), SPOOL_FULL);
        assert_in_range(bytes_in_segments(), LIMIT - RECORD, LIMIT);
        uint64_t lines = drain(spool, UINT64_MAX).lines;
        assert_in_range(lines, LIMIT / RECORD - SEGMENT, LIMIT / RECORD);
        next += lines;
    }
    static const char huge[LIMIT] = {[LIMIT - 1] = '\n'};
    struct slice line = slice_of(huge, sizeof huge);
    assert_int_equal(spool_add(spool, &line, &(struct error){0}), SPOOL_NEVER);
    spool_close(spool);
}

TEST(reading_keeps_up_with_a_growing_segment)
{
    struct spool *spool = open_spool(1);
    for (uint64_t i = 0; i < 3000; i += 3) {
        assert_int_equal(add(spool, i, 3), SPOOL_ADDED);
        struct drained drained = drain(spool, UINT64_MAX);
        assert_true(drained.first == i && drained.lines == 3 && !drained.damaged);
    }
    spool_close(spool);
}

TEST(any_damaged_byte_costs_one_line)
{
    for (off_t offset = 0; offset < (off_t)3 * RECORD; offset++) {
        leave(3);
        flip(FIRST_SEGMENT, offset);
        struct drained drained = drain_all();
        assert_true(drained.lines == 2 && drained.damaged == 1);
        assert_int_equal(unlink("spool/state"), 0);
    }
}

TEST(a_write_cut_short_costs_what_is_missing)
{
    leave(10);
    assert_int_equal(truncate(FIRST_SEGMENT, 7 * RECORD + 40), 0);
    struct spool *spool = open_spool(2);
    add(spool, 10, 5);
    struct drained drained = drain(spool, UINT64_MAX);
    assert_true(drained.lines == 12 && drained.damaged == 3);
    spool_close(spool);
}

TEST(a_missing_segment_costs_its_own_lines)
{
    leave(100);
    assert_int_equal(unlink(FIRST_SEGMENT), 0);
    struct drained drained = drain_all();
    assert_true(drained.lines == 100 - SEGMENT && drained.damaged == SEGMENT);
}

TEST(a_damaged_state_costs_nothing)
{
    leave(100);
    flip("spool/state", 17);
    struct overheard heard;
    overhear_begin(&heard);
    struct drained drained = drain_all();
    overhear_end(&heard);
    assert_true(drained.lines == 100 && !drained.damaged);
    assert_mentions(heard.text, "may be sent again");
}

TEST(a_failed_write_can_be_tried_again)
{
    struct spool *spool = open_spool(1);
    add(spool, 0, 2);
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){3 * RECORD + 9, before.rlim_max});
    enum spool_answer answer = add(spool, 2, 5);
    (void)setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(answer, SPOOL_FAILED);
    assert_int_equal(add(spool, 2, 5), SPOOL_ADDED);
    struct drained drained = drain(spool, UINT64_MAX);
    assert_true(drained.lines == 7 && !drained.damaged);
    spool_close(spool);
}

TEST(it_has_one_user_at_a_time)
{
    struct spool *spool = open_spool(1);
    struct error error;
    assert_null(spool_open("spool", LIMIT, 2, &error));
    assert_mentions(error.text, "in use by another sensor");
    spool_close(spool);
}

TEST(a_later_version_is_left_alone)
{
    leave(5);
    scratch_write("spool/state", SLICE("sounder spool 2\nanything"));
    struct error error;
    assert_null(spool_open("spool", LIMIT, 2, &error));
    assert_mentions(error.text, "version 2");
    assert_int_equal(bytes_in_segments(), 5 * RECORD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_restart_goes_on_after_the_last_delivered_line),
        SCRATCH_TEST(it_holds_all_that_fits_and_delivery_makes_room),
        SCRATCH_TEST(reading_keeps_up_with_a_growing_segment),
        SCRATCH_TEST(any_damaged_byte_costs_one_line),
        SCRATCH_TEST(a_write_cut_short_costs_what_is_missing),
        SCRATCH_TEST(a_missing_segment_costs_its_own_lines),
        SCRATCH_TEST(a_damaged_state_costs_nothing),
        SCRATCH_TEST(a_failed_write_can_be_tried_again),
        SCRATCH_TEST(it_has_one_user_at_a_time),
        SCRATCH_TEST(a_later_version_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
