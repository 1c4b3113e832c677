#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include "../../../../src/app/http/codec.h"
#include "numbers/http.h"
#include "wire.h"

#define SKIPPABLE "\x5e\x2a\x4d\x18\3\0\0\0xyz"
#define FULL_GZIP_HEADER "\x1f\x8b\x08\x1e\0\0\0\0\0\0\x02\0xxname\0comment\0cc"

/* A window of 0 makes a single segment with a size; any other, a stream with a checksum. */
static void add_zstd(struct text *text, struct slice plain, int window_log)
{
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, window_log);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, window_log != 0);
    size_t room = ZSTD_compressBound(plain.length) + 64;
    ZSTD_outBuffer out = {text_reserve(text, room), room, 0};
    ZSTD_inBuffer in = {plain.data, plain.length, 0};
    if (window_log)
        ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_flush);
    assert_int_equal(ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_end), 0);
    text->length += out.pos;
    ZSTD_freeCCtx(zstd);
}

static struct text numbers(size_t length)
{
    struct text text = {0};
    for (unsigned i = 0; text.length < length; i++)
        text_format(&text, "%u ", i * i % 9973);
    text.length = length;
    return text;
}

struct trial {
    enum encoding encoding;
    size_t first, cut, room; /* of the first piece of input, of the others, and of the output */
    enum counter counted;    /* once, if `anomalous` */
    bool anomalous;
};

static void check(struct trial trial, struct slice body, struct slice expected)
{
    struct wire *wire = wire_open(APP_HTTP1, 0, SIZE_MAX);
    struct codec codec = {.encoding = (uint8_t)trial.encoding};
    struct text made = {0};
    for (size_t cut = trial.first; body.length; cut = trial.cut) {
        struct slice piece = slice_head(body, cut);
        body = slice_from(body, piece.length);
        for (size_t written = 0; piece.length || written == trial.room; made.length += written)
            written = codec_run(&codec, &wire->context, &piece,
                                (uint8_t *)text_reserve(&made, trial.room), trial.room);
    }
    assert_int_equal(made.length, expected.length);
    assert_true(slice_equal(text_slice(&made), expected));
    static const enum counter anomalies[] = {COUNTER_HTTP_BYTES_AFTER_COMPRESSED_BODY,
                                             COUNTER_HTTP_GZIP_DECOMPRESSION_FAILED,
                                             COUNTER_HTTP_COMPRESSION_BOMB};
    for (size_t i = 0; i < COUNT_OF(anomalies); i++)
        assert_int_equal(counter_value(&wire->counters, anomalies[i]),
                         trial.anomalous && trial.counted == anomalies[i]);
    codec_free(&codec, &wire->pool);
    text_free(&made);
    wire_close(wire);
}

static void check_cut_anywhere(struct trial trial, struct slice body, struct slice expected)
{
    static const size_t sizes[] = {1, 5, 4096};
    /* Two bytes tell gzip from the other forms of deflate. */
    for (trial.first = 2; trial.first <= body.length; trial.first++) {
        for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(sizes); i++) {
            trial.cut = sizes[i / COUNT_OF(sizes)];
            trial.room = sizes[i % COUNT_OF(sizes)];
            check(trial, body, expected);
        }
    }
}

static struct trial with_trailing_bytes(enum encoding encoding)
{
    return (struct trial){.encoding = encoding,
                          .anomalous = true,
                          .counted = COUNTER_HTTP_BYTES_AFTER_COMPRESSED_BODY};
}

TEST(every_gzip_member_is_inflated)
{
    struct text body = {0};
    add_compressed(&body, SLICE("one one one one "), IGZIP_GZIP);
    text_add(&body, SLICE("\x1f\x8b\x08\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\0\0")); /* empty */
    text_add(&body, SLICE(FULL_GZIP_HEADER "\1\4\0\xfb\xfftwo CRC!SIZE"));    /* stored */
    text_add(&body, SLICE("\x1f\x8b\x08\0\0\0\0\0\0\0\1\0\0\xff\xff"
                          "CRC!SIZE")); /* stored and empty */
    add_compressed(&body, SLICE("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"), IGZIP_GZIP);
    struct slice plain = SLICE("one one one one two aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa");
    check_cut_anywhere((struct trial){.encoding = ENCODING_DEFLATE}, text_slice(&body), plain);
    text_add(&body, SLICE("\x1f!"));
    check_cut_anywhere(with_trailing_bytes(ENCODING_DEFLATE), text_slice(&body), plain);
    text_free(&body);
}

TEST(a_member_is_found_after_any_length_and_padding)
{
    for (size_t length = 1; length < 150000; length += length / 3 + 1) {
        struct text plain = numbers(length), body = {0};
        add_compressed(&body, text_slice(&plain), IGZIP_GZIP);
        text_add(&body, SLICE("\0\0\0"));
        add_compressed(&body, SLICE("last"), IGZIP_GZIP);
        text_add(&plain, SLICE("last"));
        struct trial trial = with_trailing_bytes(ENCODING_DEFLATE);
        trial.room = 8192;
        for (trial.cut = 3; trial.cut < 100000; trial.cut *= 13) {
            trial.first = trial.cut;
            check(trial, text_slice(&body), text_slice(&plain));
        }
        text_free(&plain);
        text_free(&body);
    }
}

TEST(every_zstd_frame_is_decoded)
{
    struct text body = {0};
    text_add(&body, SLICE(SKIPPABLE));
    add_zstd(&body, SLICE("one one one one one one one one "), 0);
    add_zstd(&body, SLICE(""), 0);
    text_add(&body, SLICE(SKIPPABLE "\x50\x2a\x4d\x18\0\0\0\0"));
    add_zstd(&body, SLICE("two "), 27);
    add_zstd(&body, SLICE("three"), 10);
    struct slice plain = SLICE("one one one one one one one one two three");
    check_cut_anywhere((struct trial){.encoding = ENCODING_ZSTD}, text_slice(&body), plain);
    text_add(&body, SLICE("\x28\xb5!"));
    check_cut_anywhere(with_trailing_bytes(ENCODING_ZSTD), text_slice(&body), plain);
    text_free(&body);
}

TEST(zstd_frames_of_every_size_are_decoded)
{
    for (size_t length = 1; length < 1000000; length = 2 * length + 1) {
        struct text plain = numbers(length), body = {0};
        add_zstd(&body, text_slice(&plain), length % 3 ? 0 : 17);
        check((struct trial){.encoding = ENCODING_ZSTD, .first = 1000, .cut = 1000, .room = 8192},
              text_slice(&body), text_slice(&plain));
        text_free(&plain);
        text_free(&body);
    }
}

TEST(what_is_not_zstd_is_inspected_as_it_is)
{
    struct trial trial = {.encoding = ENCODING_ZSTD,
                          .anomalous = true,
                          .counted = COUNTER_HTTP_GZIP_DECOMPRESSION_FAILED};
    check_cut_anywhere(trial, SLICE("P*plain"), SLICE("P*plain"));
    trial.first = trial.room = 100;
    /* A good block, and one of the reserved type. */
    check(trial, SLICE("\x28\xb5\x2f\xfd\0\0\x20\0\0good\6\0\0bad"), SLICE("good\6\0\0bad"));
}

static struct wire *respond(struct slice body, uint64_t limit, size_t memory)
{
    struct wire *wire = wire_open(APP_HTTP1, ONLY(FILE_DATA), SIZE_MAX);
    wire->config.own[APP_HTTP1][HTTP_RESPONSE_LIMIT] = limit;
    wire->budget.limit = memory;
    SEND(wire, TO_CLIENT, "HTTP/1.1 200 OK\r\nContent-Encoding: zstd\r\n\r\n");
    wire_send(wire, TO_CLIENT, body);
    wire_finish(wire);
    return wire;
}

TEST(a_zstd_window_is_charged_as_far_as_it_is_needed)
{
    struct text plain = numbers(9 << 20), body = {0};
    add_zstd(&body, text_slice(&plain), 24);
    const struct {
        uint64_t limit;
        size_t memory;
        unsigned capped, too_wide, past_limit;
    } cases[] = {{100 << 10, 2 << 20, 0, 0, 1}, {0, 2 << 20, 1, 0, 0}, {0, 64 << 20, 0, 1, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct wire *wire = respond(text_slice(&body), cases[i].limit, cases[i].memory);
        assert_count(wire, PROTO_MEMCAP, cases[i].capped);
        assert_count(wire, HTTP_COMPRESSION_BOMB, cases[i].too_wide);
        assert_count(wire, FILE_PAST_LIMIT, cases[i].past_limit);
        assert_count(wire, HTTP_GZIP_DECOMPRESSION_FAILED, 0);
        wire_close(wire);
    }
    text_free(&plain);
    text_free(&body);
}

TEST(a_zstd_bomb_is_stopped)
{
    struct text body = {0};
    text_add(&body, SLICE("\x28\xb5\x2f\xfd\0\x38"));
    for (int i = 0; i < 100; i++)
        text_add(&body, SLICE("\2\0\x10x")); /* a run of 128 KB */
    struct wire *wire = respond(text_slice(&body), 0, 64 << 20);
    assert_count(wire, HTTP_COMPRESSION_BOMB, 1);
    wire_close(wire);
    text_free(&body);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_gzip_member_is_inflated),
        cmocka_unit_test(a_member_is_found_after_any_length_and_padding),
        cmocka_unit_test(every_zstd_frame_is_decoded),
        cmocka_unit_test(zstd_frames_of_every_size_are_decoded),
        cmocka_unit_test(what_is_not_zstd_is_inspected_as_it_is),
        cmocka_unit_test(a_zstd_window_is_charged_as_far_as_it_is_needed),
        cmocka_unit_test(a_zstd_bomb_is_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
