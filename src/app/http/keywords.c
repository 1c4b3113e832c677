#include "arguments.h"
#include "http/http2_frame.h"
#include "numbers/http.h"
#include "sounder/verify.h"

static bool length_holds(const void *data, struct slice value)
{
    return comparison_holds(data, value.length);
}

static bool parse_urilen(struct rule_builder *builder, struct slice value)
{
    struct comparison *comparison = ARENA_NEW(builder->arena, struct comparison);
    if (!value_comparison(builder, slice_split(&value, ','), UINT32_MAX, comparison))
        return false;
    struct slice form = slice_trim(value);
    bool raw =
        form.length ? slice_equal_nocase(form, SLICE("raw")) : builder->dialect != DIALECT_SURICATA;
    if (form.length && !raw && !slice_equal_nocase(form, SLICE("norm")))
        return error_set(builder->error, "expected norm or raw, not \"%.*s\"", SLICE_FORMAT(form));
    builder_add_check(builder, raw ? BUFFER_HTTP_URI_RAW : BUFFER_HTTP_URI, length_holds,
                      comparison);
    return true;
}

/* HTTP/2's frames. */

struct frame_test {
    struct comparison comparison;
    uint32_t code; /* of the type, the error or the setting */
};

static bool frame_is(struct slice frame, enum http2_frame_type type)
{
    return frame.data[HTTP2_TYPE_AT] == type;
}

static bool read_word(struct slice frame, size_t offset, uint32_t *word)
{
    struct slice rest = slice_from(frame, HTTP2_FRAME_HEADER + offset);
    return cursor_be32(&rest, word);
}

static bool type_holds(const void *data, struct slice frame)
{
    return frame.data[HTTP2_TYPE_AT] == ((const struct frame_test *)data)->code;
}

static bool error_holds(const void *data, struct slice frame)
{
    uint32_t code = 0;
    return http2_frame_error(frame, &code) && code == ((const struct frame_test *)data)->code;
}

static bool window_holds(const void *data, struct slice frame)
{
    uint32_t increment = 0;
    return frame_is(frame, HTTP2_WINDOW_UPDATE) && read_word(frame, 0, &increment) &&
           comparison_holds(data, increment & HTTP2_31_BITS);
}

static bool priority_holds(const void *data, struct slice frame)
{
    uint8_t weight = 0;
    return http2_frame_weight(frame, &weight) && comparison_holds(data, weight);
}

static bool setting_holds(const void *data, struct slice frame)
{
    const struct frame_test *test = data;
    struct slice rest = slice_from(frame, HTTP2_FRAME_HEADER);
    uint16_t code = 0;
    uint32_t value = 0;
    while (frame_is(frame, HTTP2_SETTINGS) && cursor_be16(&rest, &code) &&
           cursor_be32(&rest, &value))
        if (code == test->code && comparison_holds(&test->comparison, value))
            return true;
    return false;
}

/* A number, or a name that stands for its place among `names`, counted from `first`. */
static struct frame_test *read_code(struct rule_builder *builder, struct slice value,
                                    const char *names, uint32_t first)
{
    struct frame_test *test = ARENA_NEW(builder->arena, struct frame_test);
    uint64_t number = 0;
    if (slice_to_number(value, 0, &number) && number <= UINT32_MAX) {
        test->code = (uint32_t)number;
        return test;
    }
    test->code = first;
    for (struct slice rest = slice_of_string(names); rest.length; test->code++)
        if (slice_equal_nocase(slice_split(&rest, ' '), value))
            return test;
    error_set(builder->error, "expected a number or one of: %s", names);
    return NULL;
}

static bool add_frame_check(struct rule_builder *builder,
                            bool (*holds)(const void *data, struct slice frame), const void *data)
{
    if (data)
        builder_add_check(builder, BUFFER_HTTP2_FRAME, holds, data);
    return data != NULL;
}

static bool parse_frame_type(struct rule_builder *builder, struct slice value)
{
    static const char names[] = "DATA HEADERS PRIORITY RSTSTREAM SETTINGS PUSHPROMISE PING GOAWAY "
                                "WINDOWUPDATE CONTINUATION";
    return add_frame_check(builder, type_holds, read_code(builder, value, names, HTTP2_DATA));
}

static bool parse_error_code(struct rule_builder *builder, struct slice value)
{
    return add_frame_check(builder, error_holds, read_code(builder, value, HTTP2_ERROR_NAMES, 0));
}

static bool parse_settings(struct rule_builder *builder, struct slice value)
{
    size_t length = 0;
    while (length < value.length && !strchr("<>=! ", value.data[length]))
        length++;
    struct frame_test *test = read_code(builder, slice_head(value, length), HTTP2_SETTING_NAMES, 1);
    struct slice comparison = length < value.length ? slice_from(value, length) : SLICE(">=0");
    return test && value_comparison(builder, comparison, UINT32_MAX, &test->comparison) &&
           add_frame_check(builder, setting_holds, test);
}

static bool parse_window(struct rule_builder *builder, struct slice value)
{
    struct comparison *comparison = ARENA_NEW(builder->arena, struct comparison);
    return value_comparison(builder, value, UINT32_MAX, comparison) &&
           add_frame_check(builder, window_holds, comparison);
}

static bool parse_priority(struct rule_builder *builder, struct slice value)
{
    struct comparison *comparison = ARENA_NEW(builder->arena, struct comparison);
    return value_comparison(builder, value, UINT8_MAX, comparison) &&
           add_frame_check(builder, priority_holds, comparison);
}

static bool size_update_holds(const void *data, struct slice sizes)
{
    for (uint32_t size = 0; cursor_be32(&sizes, &size);)
        if (comparison_holds(data, size))
            return true;
    return false;
}

static bool parse_size_update(struct rule_builder *builder, struct slice value)
{
    struct comparison *comparison = ARENA_NEW(builder->arena, struct comparison);
    if (!value_comparison(builder, value, UINT64_MAX, comparison))
        return false;
    builder_add_check(builder, BUFFER_HTTP2_SIZE_UPDATES, size_update_holds, comparison);
    return true;
}

static bool is_plain_file(const struct section *section)
{
    return section->buffer == BUFFER_FILE_DATA && !section->transforms;
}

/* In the order of the text, so that a step can be relative to one under the buffer's other name. */
static void merge_steps(struct section *into, const struct section *other, struct arena *arena)
{
    uint16_t count = (uint16_t)(into->op_count + other->op_count);
    struct op *ops = arena_take(arena, count * sizeof *ops);
    for (size_t first = 0, second = 0; first + second < count;) {
        struct op *next = &ops[first + second];
        bool takes_first = second == other->op_count ||
                           (first < into->op_count &&
                            into->ops[first].span.start <= other->ops[second].span.start);
        *next = takes_first ? into->ops[first++] : other->ops[second++];
    }
    into->ops = ops;
    into->op_count = count;
}

/*
 * A response's body is its file. The rule is already confined to HTTP responses, so it can join the
 * rules of file.data, and a body is scanned once and not twice.
 */
static bool inspect_response_body_as_file(struct rule_builder *builder)
{
    struct rule *rule = builder->rule;
    /* In a rule for another protocol, the same bit stands for one of its own buffers. */
    if (!(rule->apps & APPS_HTTP) || !(rule->buffers & BUFFER_BIT(BUFFER_HTTP_RESPONSE_BODY)))
        return true;
    struct section *sections = arena_take(builder->arena, rule->section_count * sizeof *sections);
    uint16_t count = 0;
    for (size_t i = 0; i < rule->section_count; i++) {
        struct section section = rule->sections[i];
        if (section.buffer == BUFFER_HTTP_RESPONSE_BODY)
            section.buffer = BUFFER_FILE_DATA;
        if (count && is_plain_file(&section) && is_plain_file(&sections[count - 1]) &&
            rule->sections[i].buffer != rule->sections[i - 1].buffer)
            merge_steps(&sections[count - 1], &section, builder->arena);
        else
            sections[count++] = section;
    }
    rule->sections = sections;
    rule->section_count = count;
    rule->buffers &= ~BUFFER_BIT(BUFFER_HTTP_RESPONSE_BODY);
    rule->buffers |= BUFFER_BIT(BUFFER_FILE_DATA);
    return true;
}

static const struct keyword keywords[] = {
    {"urilen", NULL, "The length of the URI: norm (Suricata's default) or raw (Snort's)",
     VALUE_REQUIRED, parse_urilen},
    {"http2.frametype", NULL, "A frame's type, such as GOAWAY", VALUE_REQUIRED, parse_frame_type},
    {"http2.errorcode", NULL, "The error in a GOAWAY or RST_STREAM frame", VALUE_REQUIRED,
     parse_error_code},
    {"http2.settings", NULL, "A setting and its value, such as SETTINGS_ENABLE_PUSH=0",
     VALUE_REQUIRED, parse_settings},
    {"http2.window", NULL, "The increment in a WINDOW_UPDATE frame", VALUE_REQUIRED, parse_window},
    {"http2.priority", NULL, "The weight in a PRIORITY or HEADERS frame", VALUE_REQUIRED,
     parse_priority},
    {"http2.size_update", NULL, "A size that a header block gives HPACK's table", VALUE_REQUIRED,
     parse_size_update},
};

static const struct buffer_spelling spellings[] = {
    {BUFFER_HTTP_URI, "http_uri", "U", "uricontent", BUFFER_HTTP_URI_RAW},
    {BUFFER_HTTP_URI_RAW, "http_raw_uri", "I", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_HEADER, "http_header", "H", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_HEADER_RAW, "http_raw_header", "D", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_REQUEST_BODY, "http_client_body", "P", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_RESPONSE_BODY, "http_server_body", "Q", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_METHOD, "http_method", "M", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_COOKIE, "http_cookie", "C", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_COOKIE, "http_raw_cookie", "K", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_USER_AGENT, "http_user_agent", "V", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_HOST, "http_host", "W", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_HOST_RAW, "http_raw_host", "Z", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_STAT_CODE, "http_stat_code", "S", NULL, BUFFER_PAYLOAD},
    {BUFFER_HTTP_STAT_MSG, "http_stat_msg", "Y", NULL, BUFFER_PAYLOAD},
};

const struct keyword_family keywords_http = {
    .title = "HTTP",
    .keywords = keywords,
    .count = COUNT_OF(keywords),
    .finish = inspect_response_body_as_file,
    .spellings = spellings,
    .spelling_count = COUNT_OF(spellings),
    .buffer_argument = http_buffer_argument,
};
