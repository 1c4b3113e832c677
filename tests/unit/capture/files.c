#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "../config/scratch.h"
#include "../match/chance.h"
#include "maker.h"
#include "sounder/capture.h"
#include "sounder/hash.h"

static struct capture *try_open(const char *path, const char *filter, unsigned loops,
                                struct error *error)
{
    struct capture_options options = {
        .inputs = &path, .input_count = 1, .filter = filter, .loops = loops};
    return capture_files.open(&options, error);
}

static struct capture *open_path(const char *path, const char *filter, unsigned loops)
{
    struct error error;
    struct capture *capture = try_open(path, filter, loops, &error);
    if (!capture)
        fail_msg("%s", error.text);
    return capture;
}

static void save(const char *path, struct maker *maker)
{
    scratch_write(path, text_slice(&maker->bytes));
    text_free(&maker->bytes);
    *maker = (struct maker){0};
}

/* Adds "link@time:data " for each frame, until something else than a block comes. */
static enum capture_status describe(struct capture *capture, bool wait, struct text *out)
{
    struct capture_block *block = NULL;
    struct error error;
    enum capture_status status;
    while ((status = capture->source->next(capture, wait, &block, &error)) == CAPTURE_BLOCK) {
        for (const struct frame *frame = block->frames; frame < block->frames + block->count;
             frame++) {
            text_format(out, "%d@%" PRIu64 ":", frame->link, frame->time);
            text_add(out, slice_of(frame->data, frame->length));
            text_add_char(out, ' ');
        }
        capture->source->release(capture, block);
    }
    return status;
}

/* Also closes the capture. */
static void assert_plays(struct capture *capture, const char *frames, enum counter counter,
                         uint64_t count)
{
    struct text seen = {0};
    assert_int_equal(describe(capture, true, &seen), CAPTURE_END);
    assert_slice_equal(text_slice(&seen), slice_of_string(frames));
    assert_int_equal(counter_value(&capture->counters, counter), count);
    text_free(&seen);
    capture->source->close(capture);
}

static void assert_refused(const char *path, const char *filter, const char *part)
{
    struct error error;
    assert_null(try_open(path, filter, 1, &error));
    assert_mentions(error.text, part);
}

static void make_single(struct maker *maker, uint32_t seconds, const char *data)
{
    make_pcap_header(maker, PCAP_MICROSECONDS, 1);
    make_pcap_record(maker, seconds, 0, slice_of_string(data));
}

TEST(reads_each_kind_of_pcap_also_when_joined)
{
    struct maker maker = {0};
    make_pcap_header(&maker, PCAP_MICROSECONDS, 1);
    make_pcap_record(&maker, 1, 2, SLICE("one"));
    make_pcap_record(&maker, 0, 0, SLICE(""));
    maker.big_endian = true;
    make_pcap_header(&maker, PCAP_NANOSECONDS, 0x14000000 | 101);
    make_pcap_record(&maker, 3, 4, SLICE("two"));
    make_section(&maker);
    make_interface(&maker, 113, 9, 0);
    make_packet(&maker, 0, 5, SLICE("three"));
    make_single(&maker, 6, "four");
    save("a", &maker);
    assert_plays(open_path("a", NULL, 1),
                 "0@1000002000:one 0@0: 1@3000000004:two 3@5:three "
                 "0@6000000000:four ",
                 COUNTER_CAPTURE_FILES_CUT, 0);
}

TEST(reads_pcapng_sections_interfaces_and_resolutions)
{
    struct maker maker = {0};
    make_section(&maker);
    make_interface(&maker, 1, 6, 0);
    make_interface(&maker, 101, 0x80 | 10, 7);
    make_interface(&maker, 189, 6, 0);
    make_interface(&maker, 0, 12, -1);
    make_packet(&maker, 2, 0, SLICE("usb"));
    make_packet(&maker, 1, 512, SLICE("binary"));
    make_packet(&maker, 3, 1000000005000, SLICE("pico"));
    make_packet(&maker, 0, 8, SLICE("micro"));
    make_block(&maker, 5, &(struct maker){0});
    struct maker simple = {0};
    text_add(&simple.bytes, SLICE("\6\0\0\0simple"));
    make_block(&maker, 3, &simple);
    struct maker obsolete = {0};
    text_add(&obsolete.bytes, SLICE("\0\0\7\0\0\0\0\0\x09\0\0\0\3\0\0\0\3\0\0\0old"));
    make_block(&maker, 2, &obsolete);
    maker.big_endian = true;
    make_section(&maker);
    make_interface(&maker, 276, 0, 0);
    make_packet(&maker, 0, UINT64_MAX, SLICE("late"));
    make_packet(&maker, 1, 0, SLICE("of the section before"));
    save("a", &maker);
    const char *frames = "1@7500000000:binary 2@5:pico 0@8000:micro 0@8000:simple 0@9000:old "
                         "4@4294967295000000000:late ";
    assert_plays(open_path("a", NULL, 1), frames, COUNTER_CAPTURE_UNKNOWN_LINK, 1);
    assert_plays(open_path("a", NULL, 1), frames, COUNTER_CAPTURE_BAD_RECORDS, 1);
}

enum { MANY = 6000 };

static size_t length_of_record(size_t number)
{
    return number == 3000 ? 700000 : number < 2500 ? 10 : number % 1500;
}

static void make_many(struct maker *maker)
{
    make_pcap_header(maker, PCAP_NANOSECONDS, 1);
    uint8_t *data = must_allocate(1, length_of_record(3000));
    for (uint32_t i = 0; i < MANY; i++)
        make_pcap_record(maker, 0, i,
                         slice_of(memset(data, (int)i, length_of_record(i)), length_of_record(i)));
    free(data);
}

/* Keeps up to `held` blocks out, and looks at each only as it goes back. */
static void assert_many(struct capture *capture, size_t held)
{
    struct capture_block *blocks[256];
    size_t taken = 0;
    size_t number = 0;
    struct error error;
    for (size_t returned = 0; !returned || returned < taken || number < MANY; returned++) {
        while (taken - returned < held &&
               capture->source->next(capture, true, &blocks[taken], &error) == CAPTURE_BLOCK)
            assert_in_range(blocks[taken++]->count, 1, BLOCK_MAX_FRAMES);
        assert_true(returned < taken);
        for (size_t i = 0; i < blocks[returned]->count; i++, number++) {
            const struct frame *frame = &blocks[returned]->frames[i];
            assert_int_equal(frame->time, number);
            assert_int_equal(frame->length, length_of_record(number));
            size_t same = 0;
            while (same < frame->length && frame->data[same] == (uint8_t)number)
                same++;
            assert_int_equal(same, frame->length);
        }
        capture->source->release(capture, blocks[returned]);
    }
    assert_int_equal(capture->source->next(capture, true, blocks, &error), CAPTURE_END);
    struct capture_progress progress = capture->source->progress(capture);
    assert_true(progress.total && progress.done == progress.total);
    capture->source->close(capture);
}

static uint64_t digest_block(const struct capture_block *block, uint64_t digest)
{
    for (const struct frame *frame = block->frames; frame < block->frames + block->count; frame++) {
        const uint64_t facts[] = {frame->time, frame->wire_length, frame->link};
        digest = hash_bytes(slice_of(facts, sizeof facts), digest);
        digest = hash_bytes(slice_of(frame->data, frame->length), digest);
    }
    return digest;
}

/* As `threads` would: reserves that many blocks, and loads the last one first. */
static enum capture_status read_in_steps(struct capture *capture, size_t threads, uint64_t *digest,
                                         struct error *error)
{
    const struct capture_source *source = capture->source;
    enum capture_status status = CAPTURE_BLOCK;
    while (status == CAPTURE_BLOCK || status == CAPTURE_IDLE) {
        struct capture_block *blocks[8];
        size_t count = 0;
        while (count < threads &&
               (status = source->reserve(capture, true, &blocks[count], error)) == CAPTURE_BLOCK)
            count++;
        for (size_t i = count; i--;)
            source->load(capture, blocks[i]);
        for (size_t i = 0; i < count; i++) {
            source->settle(capture, blocks[i]);
            *digest = digest_block(blocks[i], *digest);
            source->release(capture, blocks[i]);
        }
    }
    return status;
}

static struct capture *open_mapped(const char *path, unsigned loops)
{
    const struct capture_options options = {
        .inputs = &path, .input_count = 1, .loops = loops, .maps_files = true};
    struct capture *capture = capture_files.open(&options, &(struct error){0});
    assert_non_null(capture);
    return capture;
}

static void assert_steps_give_the_same(const char *path)
{
    struct error error;
    struct capture *whole = open_path(path, NULL, 2);
    uint64_t expected = 0;
    for (struct capture_block *block;
         whole->source->next(whole, true, &block, &error) == CAPTURE_BLOCK;) {
        expected = digest_block(block, expected);
        whole->source->release(whole, block);
    }
    for (size_t threads = 1; threads <= 8; threads += 3) {
        for (unsigned maps = 0; maps < 2; maps++) {
            struct capture *capture = maps ? open_mapped(path, 2) : open_path(path, NULL, 2);
            uint64_t digest = 0;
            assert_int_equal(read_in_steps(capture, threads, &digest, &error), CAPTURE_END);
            assert_int_equal(digest, expected);
            struct counters wanted = whole->counters;
            counter_add(&wanted, COUNTER_CAPTURE_MAPPED_BYTES,
                        maps * counter_value(&capture->counters, COUNTER_CAPTURE_MAPPED_BYTES));
            assert_memory_equal(&capture->counters, &wanted, sizeof wanted);
            capture->source->close(capture);
        }
    }
    whole->source->close(whole);
}

/* Each payload is a run of well-formed records, so that guesses go wrong. */
static void make_deceptive(struct maker *maker, bool pcapng, uint64_t *seed)
{
    struct maker inner = {.big_endian = maker->big_endian};
    for (uint32_t i = 0; i < 5000; i++)
        if (pcapng)
            make_packet(&inner, 0, i, SLICE("an inner packet!"));
        else
            make_pcap_record(&inner, 1, i, SLICE("an inner packet!"));
    if (pcapng) {
        make_section(maker);
        make_interface(maker, 1, below(seed, 2) ? 6 : 9, 0);
        make_interface(maker, 189, 6, 0);
    } else {
        make_pcap_header(maker, below(seed, 2) ? PCAP_NANOSECONDS : PCAP_MICROSECONDS, 1);
    }
    for (uint32_t i = 0; i < 2000; i++) {
        size_t longest = below(seed, 200) ? 1500 : inner.bytes.length;
        struct slice data = slice_head(text_slice(&inner.bytes), below(seed, longest));
        if (pcapng)
            make_packet(maker, below(seed, 300) ? 0 : 1 + i % 2, i, data);
        else
            make_pcap_record(maker, 2, i, data);
    }
    text_free(&inner.bytes);
}

TEST(a_file_read_in_steps_gives_the_same_frames)
{
    uint64_t seed = 1;
    struct maker maker = {0};
    make_many(&maker);
    for (unsigned part = 0; part < 8; part++) {
        maker.big_endian = part >= 6;
        make_deceptive(&maker, part / 2 % 2, &seed);
    }
    struct slice bytes = text_slice(&maker.bytes);
    scratch_write("whole", bytes);
    scratch_write("cut", slice_head(bytes, bytes.length / 2));
    memset(maker.bytes.data + bytes.length / 3, 0xee, 200000);
    save("damaged", &maker);
    assert_steps_give_the_same("whole");
    assert_steps_give_the_same("cut");
    assert_steps_give_the_same("damaged");
}

TEST(a_file_that_shrinks_is_an_error)
{
    struct maker maker = {0};
    make_many(&maker);
    save("a", &maker);
    struct capture *capture = open_path("a", NULL, 1);
    struct capture_block *block = NULL;
    struct error error;
    assert_int_equal(capture->source->reserve(capture, true, &block, &error), CAPTURE_BLOCK);
    capture->source->release(capture, block);
    assert_int_equal(truncate("a", 2 << 20), 0);
    assert_int_equal(read_in_steps(capture, 4, &(uint64_t){0}, &error), CAPTURE_FAILED);
    assert_mentions(error.text, "a: it shrank");
    capture->source->close(capture);
}

TEST(a_writer_waits_until_no_mapped_block_is_out)
{
    struct maker maker = {0};
    for (unsigned i = 0; i < 3; i++)
        make_many(&maker);
    size_t size = maker.bytes.length;
    save("a", &maker);
    struct capture *capture = open_mapped("a", 1);
    const struct capture_source *source = capture->source;
    struct capture_block *block = NULL;
    struct error error;
    for (unsigned i = 0; i < 2; i++) {
        if (block)
            source->release(capture, block);
        assert_int_equal(source->reserve(capture, true, &block, &error), CAPTURE_BLOCK);
        source->load(capture, block);
        source->settle(capture, block);
    }
    bool mapped = counter_value(&capture->counters, COUNTER_CAPTURE_MAPPED_BYTES);
    assert_true(!mapped || (open("a", O_WRONLY | O_NONBLOCK) < 0 && errno == EWOULDBLOCK));
    source->release(capture, block);
    assert_int_equal(read_in_steps(capture, 1, &(uint64_t){0}, &error), CAPTURE_END);
    assert_in_range(counter_value(&capture->counters, COUNTER_CAPTURE_MAPPED_BYTES), mapped,
                    size / 2);
    assert_int_equal(source->progress(capture).done, size);
    assert_int_equal(close(open("a", O_WRONLY | O_NONBLOCK)), 0);
    source->close(capture);
    if (!mapped)
        skip(); /* this file system has no leases */
}

TEST(frames_stay_whole_across_blocks_and_streams)
{
    struct maker maker = {0};
    make_many(&maker);
    for (enum packing packing = PLAIN; packing <= ZSTD; packing++) {
        struct maker packed = {0};
        make_packed(&packed.bytes, packing, slice_head(text_slice(&maker.bytes), 100001));
        make_packed(&packed.bytes, packing, slice_from(text_slice(&maker.bytes), 100001));
        save("a", &packed);
        assert_many(open_path("a", NULL, 1), 1);
        assert_many(open_path("a", NULL, 1), 5);
    }
    text_free(&maker.bytes);
}

TEST(a_capture_cut_anywhere_gives_its_whole_packets)
{
    struct maker maker = {0};
    make_single(&maker, 0, "one");
    size_t whole = maker.bytes.length;
    make_pcap_record(&maker, 0, 0, SLICE("two"));
    struct overheard heard;
    overhear_begin(&heard);
    for (size_t length = whole + 1; length < maker.bytes.length; length++) {
        scratch_write("a", slice_head(text_slice(&maker.bytes), length));
        assert_plays(open_path("a", NULL, 1), "0@0:one ", COUNTER_CAPTURE_FILES_CUT, 1);
    }
    for (enum packing packing = GZIP; packing <= ZSTD; packing++) {
        struct maker packed = {0};
        make_packed(&packed.bytes, packing, slice_head(text_slice(&maker.bytes), whole));
        size_t first = packed.bytes.length;
        make_packed(&packed.bytes, packing, slice_from(text_slice(&maker.bytes), whole));
        packed.bytes.length = first + 5;
        save("a", &packed);
        assert_plays(open_path("a", NULL, 1), "0@0:one ", COUNTER_CAPTURE_FILES_CUT, 1);
    }
    overhear_end(&heard);
    assert_mentions(heard.text, "warning: a is cut short");
    text_free(&maker.bytes);
}

TEST(damage_ends_a_file_and_is_counted)
{
    for (enum packing packing = PLAIN; packing <= ZSTD; packing++) {
        struct maker maker = {0};
        make_single(&maker, 0, "one");
        struct maker packed = {0};
        make_packed(&packed.bytes, packing, text_slice(&maker.bytes));
        text_add_string(&packed.bytes, "this is neither a record nor a stream");
        save("a", &packed);
        assert_plays(open_path("a", NULL, 1), "0@0:one ", COUNTER_CAPTURE_FILES_DAMAGED, 1);
        text_free(&maker.bytes);
    }
}

TEST(what_cannot_be_read_fails_at_open)
{
    assert_refused("gone", NULL, "gone: No such file");
    assert_refused(".", NULL, "holds no capture");
    struct maker maker = {0};
    save("a", &maker);
    assert_refused("a", NULL, "a: not a capture; it is empty");
    make_packed(&maker.bytes, GZIP, SLICE("plain words"));
    save("a", &maker);
    assert_refused("a", NULL, "a: not a capture");
    make_pcap_header(&maker, PCAP_MICROSECONDS, 10);
    save("a", &maker);
    assert_refused("a", NULL, "link type 10 (FDDI)");
    make_section(&maker);
    make_interface(&maker, 10, 6, 0);
    make_packet(&maker, 0, 0, SLICE("token"));
    save("a", &maker);
    assert_refused("a", NULL, "link type 10 (FDDI)");
    make_pcap_header(&maker, PCAP_MICROSECONDS, 101);
    make_pcap_record(&maker, 0, 0, SLICE("E"));
    save("a", &maker);
    assert_refused("a", "tcp prot 80", "BPF filter \"tcp prot 80\"");
    assert_refused("a", "ether broadcast", "on Raw IP");
}

TEST(a_folder_plays_by_first_packet_then_by_name)
{
    const struct {
        const char *name;
        uint32_t seconds;
    } files[] = {{"a", 1}, {"b10", 0}, {"b9", 0}, {".hidden", 0}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct maker maker = {0};
        make_single(&maker, files[i].seconds, files[i].name);
        save(files[i].name, &maker);
    }
    scratch_write("README", SLICE("captures of Monday"));
    assert_plays(open_path(".", NULL, 1), "0@0:b9 0@0:b10 0@1000000000:a ",
                 COUNTER_CAPTURE_FILES_SKIPPED, 1);
}

TEST(the_filter_fits_each_link_type)
{
    struct maker maker = {0};
    make_section(&maker);
    const uint16_t links[] = {1, 101, 108};
    const struct slice packets[] = {
        SLICE("dddddduuuuuu\x08\0Ea"), SLICE("Ea"), SLICE("\0\0\0\2Ea"),
        SLICE("dddddduuuuuu\x08\0Eb"), SLICE("Eb"), SLICE("\0\0\0\2Eb")};
    for (size_t i = 0; i < COUNT_OF(links); i++)
        make_interface(&maker, links[i], 6, 0);
    for (uint32_t i = 0; i < COUNT_OF(packets); i++)
        make_packet(&maker, i % 3, 0, packets[i]);
    save("a", &maker);
    struct capture *capture = open_path("a", "ip[1] = 0x62", 1);
    struct text seen = {0};
    assert_int_equal(describe(capture, true, &seen), CAPTURE_END);
    assert_slice_equal(text_slice(&seen), SLICE("0@0:dddddduuuuuu\x08\0Eb 1@0:Eb 2@0:\0\0\0\2Eb "));
    text_free(&seen);
    assert_plays(capture, "", COUNTER_CAPTURE_FILTERED, 3);
}

TEST(a_slow_pipe_hands_over_what_has_come)
{
    assert_int_equal(mkfifo("pipe", 0600), 0);
    struct maker maker = {0};
    make_single(&maker, 0, "one");
    make_pcap_record(&maker, 0, 0, SLICE("two"));
    for (enum packing packing = PLAIN; packing <= ZSTD; packing++) {
        struct text packed = {0};
        make_packed(&packed, packing, text_slice(&maker.bytes));
        struct capture *capture = open_path("pipe", NULL, 1);
        int writer = open("pipe", O_WRONLY | O_CLOEXEC);
        struct text seen = {0};
        for (size_t i = 0; i < packed.length; i++) {
            assert_int_equal(write(writer, packed.data + i, 1), 1);
            for (int idle = 0; idle < 20; idle++)
                assert_int_equal(describe(capture, false, &seen), CAPTURE_IDLE);
        }
        assert_slice_equal(text_slice(&seen), SLICE("0@0:one 0@0:two "));
        close(writer);
        assert_plays(capture, "", COUNTER_CAPTURE_FILES_CUT, 0);
        text_free(&seen);
        text_free(&packed);
    }
    text_free(&maker.bytes);
    struct error error;
    assert_null(try_open("pipe", NULL, 2, &error));
    assert_mentions(error.text, "--preload");
}

static struct trace *load_trace(const char *path)
{
    struct capture *capture = open_path(path, NULL, 1);
    struct error error;
    struct trace *trace = trace_load(capture, &error);
    assert_non_null(trace);
    capture_files.close(capture);
    return trace;
}

TEST(each_loop_starts_a_day_after_the_last)
{
    struct maker maker = {0};
    make_single(&maker, 1, "a");
    make_pcap_record(&maker, 3, 0, SLICE("bc"));
    save("a", &maker);
    const char *frames = "0@1000000000:a 0@3000000000:bc 0@86403000000000:a 0@86405000000000:bc ";
    assert_plays(open_path("a", NULL, 2), frames, COUNTER_CAPTURE_FILES, 2);
    struct trace *trace = load_trace("a");
    assert_int_equal(trace_packets(trace), 2);
    assert_int_equal(trace_bytes(trace), 3);
    assert_plays(capture_from_trace(trace, 2), frames, COUNTER_CAPTURE_FILES, 1);
    assert_plays(capture_from_trace(trace, 2), frames, COUNTER_CAPTURE_FILES, 1);
    trace_free(trace);
}

TEST(a_trace_holds_every_frame)
{
    struct maker maker = {0};
    make_many(&maker);
    save("a", &maker);
    struct trace *trace = load_trace("a");
    assert_many(capture_from_trace(trace, 1), 3);
    trace_free(trace);

    make_pcap_header(&maker, PCAP_MICROSECONDS, 1);
    save("a", &maker);
    trace = load_trace("a");
    assert_plays(capture_from_trace(trace, 3), "", COUNTER_CAPTURE_FILES_CUT, 0);
    trace_free(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(reads_each_kind_of_pcap_also_when_joined),
        SCRATCH_TEST(reads_pcapng_sections_interfaces_and_resolutions),
        SCRATCH_TEST(frames_stay_whole_across_blocks_and_streams),
        SCRATCH_TEST(a_file_read_in_steps_gives_the_same_frames),
        SCRATCH_TEST(a_file_that_shrinks_is_an_error),
        SCRATCH_TEST(a_writer_waits_until_no_mapped_block_is_out),
        SCRATCH_TEST(a_capture_cut_anywhere_gives_its_whole_packets),
        SCRATCH_TEST(damage_ends_a_file_and_is_counted),
        SCRATCH_TEST(what_cannot_be_read_fails_at_open),
        SCRATCH_TEST(a_folder_plays_by_first_packet_then_by_name),
        SCRATCH_TEST(the_filter_fits_each_link_type),
        SCRATCH_TEST(a_slow_pipe_hands_over_what_has_come),
        SCRATCH_TEST(each_loop_starts_a_day_after_the_last),
        SCRATCH_TEST(a_trace_holds_every_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
