/* Every file, socket and server here is the test's own, in the rig's folder. */
#include <hiredis/hiredis.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define EVE(options) "outputs: [{eve-log: {" options "}}]"

enum { PATIENCE_MILLISECONDS = 30000 };

#define EVENTUALLY(condition)                                                                      \
    for (int waited = 0; !(condition); waited += 10) {                                             \
        assert_true(waited < PATIENCE_MILLISECONDS);                                               \
        usleep(10000);                                                                             \
    }

static void start(struct rig *rig, const char *yaml, bool live)
{
    rig_settings(rig, yaml);
    rig_rules(rig, RULE("msg:\"Hello\"; tag:session; sid:1;"));
    rig_open(rig, live);
}

static void raise_alerts(struct rig *rig, size_t count)
{
    while (count--)
        assert_true(rig_match(rig, 1, "10.0.0.1", "10.0.0.2", 0));
}

static size_t count_whole_events(struct slice log)
{
    size_t count = 0;
    assert_true(!log.length || log.data[log.length - 1] == '\n');
    for (; log.length; count++) {
        struct slice line = slice_split(&log, '\n');
        assert_true(slice_starts_with(line, SLICE("{\"timestamp\"")));
        assert_int_equal(count_in(line, "{"), count_in(line, "}"));
    }
    return count;
}

RIG_TEST(half_a_line_is_mended_and_the_rest_kept)
{
    rig_write(rig, "eve.json", "{\"timestamp\":1}\n{\"timest");
    start(rig, EVE(""), false);
    raise_alerts(rig, 2);
    rig_close(rig);
    assert_int_equal(count_whole_events(rig_read(rig, "eve.json")), 3);
}

RIG_TEST(the_log_folder_is_created)
{
    struct outputs_options options = {.settings = rig->settings,
                                      .log_folder = rig_path(rig, "a/b/")};
    assert_non_null(rig->outputs = outputs_open(&options, &rig->error));
    assert_int_equal(access(rig_path(rig, "a/b/eve.json"), F_OK), 0);
}

RIG_TEST(bad_outputs_stop_the_start)
{
    static const char *const cases[][2] = {
        {EVE("filename: none/eve.json"), "cannot write to"},
        {EVE("filetype: pigeon"), "unix_stream"},
        {EVE("rotate-interval: often"), "use minute"},
        {EVE("filetype: unix_stream, filename: nobody"), "cannot connect to"},
        {"outputs: [{pcap-log: {append: yes, filename: settings.yaml}}]", "another format"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig_settings(rig, cases[i][0]);
        assert_false(rig_try_open(rig, false));
        assert_has(slice_of_string(rig->error.text), cases[i][1]);
    }
}

RIG_TEST(files_rotate_by_size_and_old_ones_go)
{
    start(rig, EVE("rotate-size: 1200, rotate-keep: 2"), false);
    raise_alerts(rig, 9);
    rig_close(rig);
    assert_int_equal(count_whole_events(rig_read(rig, "eve.json")), 1);
    assert_int_equal(count_whole_events(rig_read(rig, "eve.json.1")), 2);
    assert_int_equal(count_whole_events(rig_read(rig, "eve.json.2")), 2);
    assert_int_not_equal(access(rig_path(rig, "eve.json.3"), F_OK), 0);
}

RIG_TEST(a_file_of_an_earlier_period_rotates)
{
    rig_write(rig, "eve.json", "old\n");
    assert_int_equal(utimes(rig_path(rig, "eve.json"), (struct timeval[2]){0}), 0);
    start(rig, EVE("rotate-interval: day"), false);
    raise_alerts(rig, 1);
    rig_close(rig);
    assert_slice_equal(rig_read(rig, "eve.json.1"), SLICE("old\n"));
    assert_int_equal(count_whole_events(rig_read(rig, "eve.json")), 1);
}

RIG_TEST(a_moved_file_is_reopened)
{
    start(rig, EVE(""), true);
    raise_alerts(rig, 1);
    EVENTUALLY(rig_read(rig, "eve.json").length);
    assert_int_equal(rename(rig_path(rig, "eve.json"), rig_path(rig, "moved")), 0);
    outputs_reopen(rig->outputs);
    raise_alerts(rig, 2);
    rig_close(rig);
    assert_int_equal(count_whole_events(rig_read(rig, "moved")), 1);
    assert_int_equal(count_whole_events(rig_read(rig, "eve.json")), 2);
}

/* A limit on the size of files stands for a full disk. */
static rlim_t limit_files(rlim_t size)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, limit.rlim_max}), 0);
    return limit.rlim_cur;
}

RIG_TEST(a_full_disk_fails_a_replay)
{
    start(rig, EVE(""), false);
    rlim_t before = limit_files(1400);
    raise_alerts(rig, 10);
    bool closed = outputs_close(rig->outputs, &rig->error);
    rig->outputs = NULL;
    limit_files(before);
    assert_false(closed);
    assert_has(slice_of_string(rig->error.text), "cannot write to");
    assert_int_equal(count_whole_events(rig_read(rig, "eve.json")), 2);
}

RIG_TEST(live_logging_resumes_after_a_full_disk)
{
    start(rig, EVE("queue-size: 4kb"), true);
    rlim_t before = limit_files(1400);
    raise_alerts(rig, 100);
    EVENTUALLY(rig_count(rig, COUNTER_OUTPUT_FAILURES));
    limit_files(before);
    uint64_t lost = rig_count(rig, COUNTER_OUTPUT_LOST);
    assert_in_range(lost, 70, 97);
    EVENTUALLY(count_in(rig_read(rig, "eve.json"), "\n") == 100 - lost);
    assert_int_equal(count_whole_events(rig_read(rig, "eve.json")), 100 - lost);
}

static int bind_socket(struct rig *rig, int type)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strcpy(address.sun_path, rig_path(rig, "socket"));
    int receiver = socket(AF_UNIX, type, 0);
    assert_int_equal(bind(receiver, (struct sockaddr *)&address, sizeof address), 0);
    assert_true(type == SOCK_DGRAM || listen(receiver, 4) == 0);
    return receiver;
}

static int ready(int descriptor)
{
    assert_int_equal(poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, PATIENCE_MILLISECONDS), 1);
    return descriptor;
}

static struct slice receive_lines(struct rig *rig, int connection, size_t lines)
{
    struct text text = {0};
    for (size_t seen = 0; seen < lines;) {
        char *block = text_reserve(&text, BUFSIZ);
        ssize_t length = read(ready(connection), block, BUFSIZ);
        assert_true(length > 0);
        seen += count_in(slice_of(block, (size_t)length), "\n");
        text.length += (size_t)length;
    }
    struct slice received = arena_slice(&rig->arena, text_slice(&text));
    text_free(&text);
    return received;
}

RIG_TEST(a_stream_receiver_may_be_late_slow_or_gone)
{
    start(rig, EVE("filetype: unix_stream, filename: socket, queue-size: 64kb"), true);
    raise_alerts(rig, 2);
    int listener = bind_socket(rig, SOCK_STREAM);
    int connection = accept(ready(listener), NULL, NULL);
    assert_int_equal(count_whole_events(receive_lines(rig, connection, 2)), 2);

    size_t raised = 0;
    for (; rig_count(rig, COUNTER_OUTPUT_LOST) < 100 && raised < 100000; raised++)
        raise_alerts(rig, 1);
    assert_int_equal(count_whole_events(receive_lines(rig, connection, raised - 100)),
                     raised - 100);

    close(connection);
    raise_alerts(rig, 1);
    connection = accept(ready(listener), NULL, NULL);
    assert_int_equal(count_whole_events(receive_lines(rig, connection, 1)), 1);
    close(connection);
    close(listener);
}

static struct slice first_datagram(struct rig *rig, const char *yaml)
{
    unlink(rig_path(rig, "socket"));
    int receiver = bind_socket(rig, SOCK_DGRAM);
    start(rig, yaml, false);
    raise_alerts(rig, 2);
    rig_close(rig);
    void *datagram = arena_take(&rig->arena, BUFSIZ);
    ssize_t length = read(ready(receiver), datagram, BUFSIZ);
    close(receiver);
    assert_true(length > 0);
    return slice_of(datagram, (size_t)length);
}

RIG_TEST(a_datagram_holds_one_event)
{
    assert_int_equal(
        count_whole_events(first_datagram(rig, EVE("filetype: unix_dgram, filename: socket"))), 1);
    assert_has(first_datagram(rig, EVE("filetype: syslog, socket: ~/socket")),
               "<134>sounder: {\"timestamp\"");
    assert_slice_equal(first_datagram(rig, "outputs: [{syslog: {socket: ~/socket, identity: ids,"
                                           " facility: local5, level: Warning}}]"),
                       SLICE("<172>ids: [1:1:0] Hello [Classification: (null)] [Priority: 3] "
                             "{UDP} 10.0.0.1:1000 -> 10.0.0.2:2000"));
}

RIG_TEST(pcapng_has_the_packet_and_its_alert)
{
    for (int run = 0; run < 2; run++) {
        start(rig, "outputs: [{pcap-log: {conditional: alerts}}]", false);
        raise_alerts(rig, 2);
        rig_close(rig);
        off_t size = (off_t)rig_read(rig, "alerts.pcapng").length;
        assert_true(run || truncate(rig_path(rig, "alerts.pcapng"), size - 5) == 0);
    }
    assert_int_equal(count_in(rig_read(rig, "alerts.pcapng"), "[1:1:0] Hello"), 3);
    const char *path = rig_path(rig, "alerts.pcapng");
    struct capture_options options = {.inputs = &path, .input_count = 1, .settings = rig->settings};
    struct capture *capture = capture_files.open(&options, &rig->error);
    assert_non_null(capture);
    size_t frames = 0;
    struct capture_block *block = NULL;
    while (capture_files.next(capture, true, &block, &rig->error) == CAPTURE_BLOCK) {
        assert_int_equal(block->frames[0].time, RIG_EPOCH * NANOSECONDS + 5000);
        assert_has(slice_of(block->frames[0].data, block->frames[0].length), "data");
        frames += block->count;
        capture_files.release(capture, block);
    }
    capture_files.close(capture);
    assert_int_equal(frames, 3);
}

/* The server's integer answer, or -1. */
static long long ask_redis(struct rig *rig, const char *command)
{
    redisContext *context = redisConnectUnix(rig_path(rig, "redis"));
    redisReply *reply = context->err ? NULL : redisCommand(context, command);
    long long answer = reply && reply->type == REDIS_REPLY_INTEGER ? reply->integer : -1;
    freeReplyObject(reply);
    redisFree(context);
    return answer;
}

static void start_redis(struct rig *rig)
{
    const char *arguments[] = {"redis-server",
                               "--port",
                               "0",
                               "--save",
                               "",
                               "--dir",
                               rig->folder,
                               "--unixsocket",
                               rig_path(rig, "redis"),
                               "--logfile",
                               "log",
                               NULL};
    if (posix_spawnp(&rig->child, arguments[0], NULL, NULL, (char **)arguments, environ) != 0) {
        rig->child = 0;
        skip();
    }
    EVENTUALLY(ask_redis(rig, "DBSIZE") == 0);
}

#define REDIS(options) "{eve-log: {filetype: redis, redis: {server: ~/redis, " options "}}}"

RIG_TEST(redis_takes_lists_streams_and_channels)
{
    start_redis(rig);
    redisContext *subscriber = redisConnectUnix(rig_path(rig, "redis"));
    freeReplyObject(redisCommand(subscriber, "SUBSCRIBE c"));
    start(rig,
          "outputs: [" REDIS("key: l") "," REDIS("key: c, mode: channel") "," REDIS(
              "key: s, mode: stream, stream-maxlen: 280, stream-trim-exact: yes") "]",
          false);
    raise_alerts(rig, 300);
    rig_close(rig);
    assert_int_equal(ask_redis(rig, "LLEN l"), 300);
    assert_int_equal(ask_redis(rig, "XLEN s"), 280);
    redisReply *reply = NULL;
    ready(subscriber->fd);
    assert_int_equal(redisGetReply(subscriber, (void **)&reply), REDIS_OK);
    assert_has(slice_of_string(reply->element[2]->str), "\"signature\":\"Hello\"");
    freeReplyObject(reply);
    redisFree(subscriber);
}

RIG_TEST(redis_may_restart_or_refuse)
{
    start_redis(rig);
    start(rig, "outputs: [" REDIS("key: l") "]", true);
    assert_int_equal(kill(rig->child, SIGKILL), 0);
    waitpid(rig->child, NULL, 0);
    start_redis(rig);
    raise_alerts(rig, 3);
    EVENTUALLY(ask_redis(rig, "LLEN l") == 3);
    assert_int_equal(ask_redis(rig, "DEL l"), 1);
    assert_int_equal(ask_redis(rig, "INCR l"), 1); /* no longer a list */
    raise_alerts(rig, 2);
    EVENTUALLY(rig_count(rig, COUNTER_OUTPUT_LOST) == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RIG(half_a_line_is_mended_and_the_rest_kept),
        WITH_RIG(the_log_folder_is_created),
        WITH_RIG(bad_outputs_stop_the_start),
        WITH_RIG(files_rotate_by_size_and_old_ones_go),
        WITH_RIG(a_file_of_an_earlier_period_rotates),
        WITH_RIG(a_moved_file_is_reopened),
        WITH_RIG(a_full_disk_fails_a_replay),
        WITH_RIG(live_logging_resumes_after_a_full_disk),
        WITH_RIG(a_stream_receiver_may_be_late_slow_or_gone),
        WITH_RIG(a_datagram_holds_one_event),
        WITH_RIG(pcapng_has_the_packet_and_its_alert),
        WITH_RIG(redis_takes_lists_streams_and_channels),
        WITH_RIG(redis_may_restart_or_refuse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
