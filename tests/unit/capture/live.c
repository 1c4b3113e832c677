/*
 * The live sources, on veth pairs between two network namespaces that each test makes: frames sent
 * into wireN come out of tapN. Skipped without the privilege to make them.
 */
#include <linux/if_packet.h>
#include <net/if.h>
#include <sched.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "../config/scratch.h"
#include "sounder/capture.h"

/* Waits are counted in calls that came back idle, and only bound a test that fails. */
enum { MAX_IDLE_CALLS = 100, NUMBER_AT = 12 + 2 };

struct bench {
    const struct capture_source *source;
    int sender_space, sensor_space, sender;
    struct settings *settings;
    struct capture *capture;
    bool has_spaces;
};

static void run_ip(const char *format, ...) PRINTF_LIKE(1, 2);
static void run_ip(const char *format, ...)
{
    char line[200];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    char *words[24] = {"ip"};
    char *rest = line;
    for (size_t i = 1; rest; i++)
        words[i] = strsep(&rest, " ");
    pid_t child = 0;
    int status = -1;
    assert_int_equal(posix_spawnp(&child, "ip", NULL, NULL, words, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static int enter_new_space(void)
{
    return unshare(CLONE_NEWNET) == 0 ? open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC) : -1;
}

/* Without an IPv6 address, the kernel sends nothing of its own. */
static void add_pair(const struct bench *bench, int number)
{
    run_ip("link add tap%d mtu 65535 type veth peer name wire%d mtu 65535 netns /proc/%d/fd/%d",
           number, number, getpid(), bench->sender_space);
    run_ip("link set tap%d addrgenmode none", number);
    run_ip("link set tap%d up", number);
    assert_int_equal(setns(bench->sender_space, CLONE_NEWNET), 0);
    run_ip("link set wire%d addrgenmode none", number);
    run_ip("link set wire%d up", number);
    assert_int_equal(setns(bench->sensor_space, CLONE_NEWNET), 0);
}

static struct bench *begin(void **state)
{
    struct bench *bench = *state;
    bench->sender_space = enter_new_space();
    if (bench->sender_space < 0)
        skip();
    bench->sender = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    bench->sensor_space = enter_new_space();
    assert_true(bench->sender >= 0 && bench->sensor_space >= 0);
    bench->has_spaces = true;
    bench->settings = settings_new();
    add_pair(bench, 0);
    return bench;
}

static int finish(void **state)
{
    struct bench *bench = *state;
    if (bench->capture)
        bench->source->close(bench->capture);
    settings_free(bench->settings);
    if (bench->has_spaces) {
        close(bench->sender);
        close(bench->sender_space);
        close(bench->sensor_space);
    }
    *bench = (struct bench){.source = bench->source};
    return 0;
}

static void assign(const struct bench *bench, const char *assignment)
{
    struct error error;
    assert_true(settings_assign(bench->settings, assignment, &error));
}

static struct capture *open_taps(const struct bench *bench, size_t count, const char *filter,
                                 uint16_t fanout_group)
{
    static const char *const taps[] = {"tap0", "tap1"};
    struct capture_options options = {.inputs = taps,
                                      .input_count = count,
                                      .filter = filter,
                                      .settings = bench->settings,
                                      .fanout_group = fanout_group};
    struct error error;
    struct capture *capture = bench->source->open(&options, &error);
    if (!capture)
        fail_msg("%s", error.text);
    return capture;
}

static void send_frame(const struct bench *bench, const char *wire, struct slice frame)
{
    struct ifreq request = {0};
    memcpy(request.ifr_name, wire, strlen(wire));
    assert_int_equal(ioctl(bench->sender, SIOCGIFINDEX, &request), 0);
    struct sockaddr_ll address = {.sll_family = AF_PACKET, .sll_ifindex = request.ifr_ifindex};
    assert_int_equal(sendto(bench->sender, frame.data, frame.length, 0, (struct sockaddr *)&address,
                            sizeof address),
                     frame.length);
}

static void send_numbered(const struct bench *bench, const char *wire, uint32_t number,
                          size_t length)
{
    uint8_t *frame = must_allocate(1, length);
    memcpy(frame, "\2to-to\2from-\x88\xb5", NUMBER_AT);
    memcpy(frame + NUMBER_AT, &number, sizeof number);
    send_frame(bench, wire, slice_of(frame, length));
    free(frame);
}

static uint32_t number_of(const struct frame *frame)
{
    uint32_t number = 0;
    memcpy(&number, frame->data + NUMBER_AT, sizeof number);
    return number;
}

/* NULL at the end. */
static struct capture_block *await_block(struct capture *capture)
{
    struct capture_block *block = NULL;
    struct error error;
    enum capture_status status = CAPTURE_IDLE;
    for (int calls = 0; status == CAPTURE_IDLE && calls < MAX_IDLE_CALLS; calls++)
        status = capture->source->next(capture, true, &block, &error);
    assert_true(status == CAPTURE_BLOCK || status == CAPTURE_END);
    return status == CAPTURE_BLOCK ? block : NULL;
}

static void assert_next_frame(struct capture *capture, struct slice expected)
{
    struct capture_block *block = await_block(capture);
    assert_non_null(block);
    assert_int_equal(block->count, 1);
    assert_slice_equal(slice_of(block->frames->data, block->frames->length), expected);
    assert_int_equal(block->frames->wire_length, expected.length);
    capture->source->release(capture, block);
}

static uint64_t drain(struct capture *capture)
{
    capture_stop(capture);
    uint64_t frames = 0;
    for (struct capture_block *block; (block = await_block(capture));) {
        frames += block->count;
        capture->source->release(capture, block);
    }
    return frames;
}

static struct interface_statistics statistics_of(const struct capture *capture, size_t index)
{
    struct interface_statistics statistics = {0};
    assert_true(capture_interface(capture, index, &statistics));
    return statistics;
}

static void idle_once(struct capture *capture, int *calls)
{
    struct capture_block *block = NULL;
    struct error error;
    assert_true(++*calls < MAX_IDLE_CALLS);
    assert_int_equal(capture->source->next(capture, true, &block, &error), CAPTURE_IDLE);
}

static void await_state(struct capture *capture, bool up)
{
    for (int calls = 0; statistics_of(capture, 0).up != up;)
        idle_once(capture, &calls);
}

#define PLAIN_FRAME SLICE("\2to-to\2from-\x88\xb5words")
#define TAGGED_FRAME SLICE("\2to-to\2from-\x88\xa8\x20\x07\x81\0\0\x09\x88\xb5tagged words")

static void frames_come_whole_with_their_tags(void **state)
{
    struct bench *bench = begin(state);
    bench->capture = open_taps(bench, 1, NULL, 0);
    send_frame(bench, "wire0", TAGGED_FRAME);
    assert_next_frame(bench->capture, TAGGED_FRAME);
    send_numbered(bench, "wire0", 1, 65000);
    struct capture_block *block = await_block(bench->capture);
    assert_int_equal(block->frames->length, 65000);
    bench->source->release(bench->capture, block);
}

static void the_filter_sees_tags(void **state)
{
    struct bench *bench = begin(state);
    bench->capture = open_taps(bench, 1, "vlan 7", 0);
    send_frame(bench, "wire0", PLAIN_FRAME);
    send_frame(bench, "wire0", TAGGED_FRAME);
    assert_next_frame(bench->capture, TAGGED_FRAME);
    assert_int_equal(drain(bench->capture), 0);
}

static bool is_xdp(const struct bench *bench)
{
    return strcmp(bench->source->name, "xdp") == 0;
}

static void interfaces_are_merged_by_time(void **state)
{
    enum { FRAMES = 5000 };
    if (is_xdp(*state))
        skip(); /* it knows when a packet came only where the kernel passes on metadata */
    struct bench *bench = begin(state);
    add_pair(bench, 1);
    bench->capture = open_taps(bench, 2, NULL, 0);
    for (uint32_t i = 0; i < FRAMES; i++)
        send_numbered(bench, i % 5 ? "wire0" : "wire1", i, 60);
    capture_stop(bench->capture);
    uint32_t number = 0;
    for (struct capture_block *block; (block = await_block(bench->capture));) {
        for (size_t i = 0; i < block->count; i++, number++) {
            assert_int_equal(number_of(&block->frames[i]), number);
            assert_int_equal(block->frames[i].interface, number % 5 == 0);
        }
        bench->source->release(bench->capture, block);
    }
    assert_int_equal(number, FRAMES);
    assert_int_equal(statistics_of(bench->capture, 1).packets, FRAMES / 5);
    assert_false(capture_interface(bench->capture, 2, &(struct interface_statistics){0}));
}

static void drops_are_counted_and_blocks_that_are_out_stay_intact(void **state)
{
    enum { FRAMES = 4000 };
    struct bench *bench = begin(state);
    assign(bench, "af-packet.0.ring-size=512");
    assign(bench, "pcap.0.buffer-size=2mb");
    assign(bench, "af-xdp.0.ring-size=1024");
    struct capture *capture = bench->capture = open_taps(bench, 1, NULL, 0);
    send_numbered(bench, "wire0", FRAMES, 1500);
    struct capture_block *held = await_block(capture);
    for (uint32_t i = 1; i < FRAMES; i++)
        send_numbered(bench, "wire0", i, 1500);
    if (bench->source == capture_live_sources[0])
        assert_int_equal(capture_ring_percent(capture), 100);
    assert_int_equal(number_of(held->frames), FRAMES);
    bench->source->release(capture, held);
    uint64_t captured = 1 + drain(capture);
    assert_in_range(captured, 2, FRAMES - 1);
    assert_int_equal(capture_ring_percent(capture), 0);
    assert_int_equal(counter_value(&capture->counters, COUNTER_CAPTURE_KERNEL_PACKETS), FRAMES);
    assert_int_equal(counter_value(&capture->counters, COUNTER_CAPTURE_KERNEL_DROPS),
                     FRAMES - captured);
}

static void assert_survives_outages(struct bench *bench, uint16_t fanout_group)
{
    run_ip("link set tap0 down");
    struct capture *capture = bench->capture = open_taps(bench, 1, NULL, fanout_group);
    run_ip("link set tap0 up");
    await_state(capture, true);

    run_ip("link set tap0 down");
    await_state(capture, false);
    run_ip("link set tap0 up");
    await_state(capture, true);
    send_frame(bench, "wire0", PLAIN_FRAME);
    assert_next_frame(capture, PLAIN_FRAME);

    run_ip("link delete tap0");
    await_state(capture, false);
    add_pair(bench, 0);
    await_state(capture, true);
    send_frame(bench, "wire0", PLAIN_FRAME);
    assert_next_frame(capture, PLAIN_FRAME);
    assert_int_equal(counter_value(&capture->counters, COUNTER_CAPTURE_ERRORS), 2);
}

static void an_interface_is_picked_up_again(void **state)
{
    assert_survives_outages(begin(state), 0);
}

static void a_fanout_member_is_picked_up_again(void **state)
{
    assert_survives_outages(begin(state), 7);
}

static void a_fanout_group_shares_the_flows(void **state)
{
    enum { FLOWS = 200 };
    struct bench *bench = begin(state);
    bench->capture = open_taps(bench, 1, NULL, 7);
    struct capture *other = open_taps(bench, 1, NULL, 7);
    uint8_t udp[] = "\2to-to\2from-\x08\0\x45\0\0\x1c\0\0\0\0\x40\x11\0\0"
                    "\xc0\0\2\1\xc0\0\2\2PPpp\0\x08\0\0";
    for (int flow = 0; flow < FLOWS; flow++) {
        udp[29] = (uint8_t)flow; /* the end of the source address */
        send_frame(bench, "wire0", slice_of(udp, sizeof udp));
    }
    uint64_t share = drain(bench->capture);
    assert_in_range(share, 1, FLOWS - 1);
    assert_int_equal(drain(other), FLOWS - share);
    bench->source->close(other);
}

static void a_silent_link_is_reported(void **state)
{
    struct bench *bench = begin(state);
    assign(bench, "capture.silence-warning=1");
    bench->capture = open_taps(bench, 1, NULL, 0);
    for (int calls = 0; !counter_value(&bench->capture->counters, COUNTER_CAPTURE_SILENCES);)
        idle_once(bench->capture, &calls);
}

static void assert_refused(const struct bench *bench, const char *name, const char *filter,
                           const char *part)
{
    struct capture_options options = {.inputs = &name, .input_count = 1, .filter = filter};
    struct error error;
    assert_null(bench->source->open(&options, &error));
    assert_mentions(error.text, part);
}

static void failures_name_the_remedy(void **state)
{
    enum { NOBODY = 65534 };
    struct bench *bench = begin(state);
    assert_refused(bench, "tap9", NULL, "tap9: no such interface");
    assert_refused(bench, "a-name-too-long-for-an-interface", NULL, "tap0");
    assert_refused(bench, "tap0", "prot 80", "man pcap-filter");
    if (geteuid() == 0 && seteuid(NOBODY) == 0) {
        assert_refused(bench, "tap0", NULL, is_xdp(bench) ? "CAP_BPF" : "cap_net_raw");
        assert_int_equal(seteuid(0), 0);
    }
}

#define LIVE_TEST(name) cmocka_unit_test_prestate_setup_teardown(name, NULL, finish, &bench)

int main(void)
{
    struct bench bench = {0};
    const struct CMUnitTest for_each_source[] = {
        LIVE_TEST(frames_come_whole_with_their_tags),
        LIVE_TEST(the_filter_sees_tags),
        LIVE_TEST(interfaces_are_merged_by_time),
        LIVE_TEST(drops_are_counted_and_blocks_that_are_out_stay_intact),
        LIVE_TEST(an_interface_is_picked_up_again),
        LIVE_TEST(failures_name_the_remedy),
    };
    const struct CMUnitTest for_the_default[] = {
        LIVE_TEST(a_fanout_member_is_picked_up_again),
        LIVE_TEST(a_fanout_group_shares_the_flows),
        LIVE_TEST(a_silent_link_is_reported),
    };
    int failures = 0;
    for (size_t i = 0; (bench.source = capture_live_sources[i]); i++)
        failures += cmocka_run_group_tests_name(bench.source->name, for_each_source, NULL, NULL);
    bench.source = capture_live_sources[0];
    return failures + cmocka_run_group_tests(for_the_default, NULL, NULL);
}
