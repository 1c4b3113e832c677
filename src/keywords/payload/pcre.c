/* The `pcre` keyword. */
#include "expression.h"
#include "operand.h"
#include "outline.h"
#include "sounder/captures.h"
#include "sounder/expression_filter.h"

struct group_variable {
    struct group_variable *next;
    struct slice name;
    uint32_t group;
    uint32_t name_group; /* if not 0, this group gives the name */
    enum capture_kind kind;
};

struct pcre {
    struct step step;
    bool patient;
    struct slice pattern;
    uint32_t options; /* PCRE2's */
    struct expression *expression;
    struct outline outline;
    struct group_variable *captures;
};

static bool group_of(const struct expression_search *search, size_t group, struct slice *bytes)
{
    const size_t *ends = search->found + 2 * group;
    if (ends[0] == PCRE2_UNSET)
        return false;
    *bytes = slice_from(slice_head(search->subject, ends[1]), ends[0]);
    return true;
}

static void note_captures(const struct pcre *pcre, struct verifier *verifier,
                          const struct expression_search *search)
{
    for (const struct group_variable *capture = pcre->captures; capture; capture = capture->next) {
        struct slice name = capture->name, value;
        if (group_of(search, capture->group, &value) &&
            (!capture->name_group || group_of(search, capture->name_group, &name)))
            verifier_note(verifier, capture->kind, name, value);
    }
}

static bool pcre_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                     struct place *place)
{
    const struct pcre *pcre = data;
    int64_t base = place_base(place, &pcre->step);
    int64_t start = MAX_OF(base, 0);
    struct expression_search search = {
        .subject = slice_from(place->data, (size_t)start),
        .start = attempt->again ? (size_t)(attempt->matched.start + 1 - start) : 0,
        .continued = base < 0,
        .patient = pcre->patient};
    enum expression_result result =
        expression_find(pcre->expression, verifier->expression_memory, &search);
    if (result != EXPRESSION_FOUND || pcre->step.negated)
        return result == EXPRESSION_ABSENT && pcre->step.negated;
    attempt->matched =
        (struct range){start + (int64_t)search.found[0], start + (int64_t)search.found[1]};
    place->cursor = attempt->matched.end;
    if (UNLIKELY(verifier->capturing))
        note_captures(pcre, verifier, &search);
    return true;
}

static void pcre_analyse(const void *data, struct analysis *analysis)
{
    const struct pcre *pcre = data;
    bool from_start = !pcre->step.relative || analysis->most_cursor == 0;
    analysis->traits.anchored |= from_start && pcre->outline.sees_start;
    analysis->traits.needs_end |= pcre->outline.sees_end;
    if (pcre->step.negated)
        return;

    int64_t start = pcre->step.relative ? analysis->least_cursor : 0;
    if (pcre->outline.literal.length && !analysis->has_content)
        analysis_require(analysis, (struct required_literal){.bytes = pcre->outline.literal,
                                                             .least_start = bound_of(start),
                                                             .most_end = UNBOUNDED,
                                                             .nocase = pcre->outline.nocase});
    analysis->least_cursor = start + (int64_t)pcre->outline.literal.length;
    analysis->most_cursor = FAR_AWAY;
    analysis_require_length(analysis, analysis->least_cursor, FAR_AWAY);
}

static struct extent pcre_extent(const void *data)
{
    const struct pcre *pcre = data;
    return (struct extent){.least_end = expression_least_length(pcre->expression),
                           .most_end = FAR_AWAY};
}

static const struct op_type pcre_type = {
    .run = pcre_run, .extent = pcre_extent, .analyse = pcre_analyse, .cost = 20, .searches = true};

static struct literal_table *filter_of(const struct pcre *pcre)
{
    uint32_t options = pcre->options;
    /* One that is tried at a single place costs less than a walk over the buffer. */
    bool anchored = options & PCRE2_ANCHORED ||
                    (slice_starts_with(pcre->pattern, SLICE("^")) && !(options & PCRE2_MULTILINE));
    if (pcre->step.negated || pcre->step.decoded || anchored || options & PCRE2_EXTENDED)
        return NULL;
    return expression_filter_new(pcre->pattern, options & PCRE2_CASELESS, options & PCRE2_DOTALL);
}

struct literal_table *section_filter_new(const struct section *section)
{
    struct literal_table *filter = NULL;
    for (size_t i = 0; !section->transforms && !filter && i < section->op_count; i++)
        if (section->ops[i].type == &pcre_type)
            filter = filter_of(section->ops[i].data);
    return filter;
}

static const struct flag {
    char letter;
    uint32_t option;
} flag_table[] = {
    {'i', PCRE2_CASELESS},
    {'m', PCRE2_MULTILINE},
    {'s', PCRE2_DOTALL},
    {'x', PCRE2_EXTENDED},
    {'A', PCRE2_ANCHORED},
    {'E', PCRE2_DOLLAR_ENDONLY},
    {'G', PCRE2_UNGREEDY},
    {'R', 0},
    {'O', 0},
    {'B', 0},
};

struct flags {
    uint32_t options;
    enum buffer buffer; /* BUFFER_NONE if they name none */
};

static bool choose_buffer(struct rule_builder *builder, enum buffer buffer, struct flags *flags)
{
    if (flags->buffer != BUFFER_NONE && flags->buffer != buffer)
        return error_set(builder->error, "the flags name two buffers");
    flags->buffer = buffer;
    return true;
}

static bool parse_flags(struct rule_builder *builder, struct slice letters, struct flags *flags)
{
    *flags = (struct flags){.buffer = BUFFER_NONE};
    for (uint8_t letter = 0; cursor_u8(&letters, &letter);) {
        enum buffer buffer = builder_flag_buffer(builder, letter);
        if (buffer != BUFFER_NONE) {
            if (!choose_buffer(builder, buffer, flags))
                return false;
            continue;
        }
        const struct flag *flag = flag_table;
        while (flag < flag_table + COUNT_OF(flag_table) && (uint8_t)flag->letter != letter)
            flag++;
        if (flag == flag_table + COUNT_OF(flag_table))
            return error_set(builder->error, "unknown flag '%c'", letter);
        flags->options |= flag->option;
        /* Suricata's buffers have no raw form for B to choose. */
        if (letter == 'B' && dialect_is_snort(builder) &&
            !choose_buffer(builder, BUFFER_PAYLOAD, flags))
            return false;
    }
    return true;
}

/* Takes `flow`, `pkt` or `alert` and the separator off a variable's name. */
static bool take_kind(struct slice *name, uint8_t separator, enum capture_kind *kind)
{
    static const char *const kinds[] = {
        [CAPTURE_FLOW] = "flow", [CAPTURE_PACKET] = "pkt", [CAPTURE_ALERT] = "alert"};
    struct slice word = slice_trim(slice_split(name, separator));
    *name = slice_trim(*name);
    for (*kind = 0; name->length && *kind < COUNT_OF(kinds); ++*kind)
        if (word_is(word, kinds[*kind]))
            return true;
    return false;
}

static bool add_capture(struct rule_builder *builder, struct pcre *pcre,
                        struct group_variable capture)
{
    if (pcre->step.negated)
        return error_set(builder->error, "a negated expression captures nothing");
    if (capture.group > MIN_OF(expression_group_count(pcre->expression), EXPRESSION_MAX_GROUPS))
        return error_set(builder->error, "\"%.*s\" needs a group among the expression's first %d",
                         SLICE_FORMAT(capture.name), EXPRESSION_MAX_GROUPS);
    struct group_variable **end = &pcre->captures;
    for (; *end; end = &(*end)->next) {
        if (word_is((*end)->name, "key") && word_is(capture.name, "value") &&
            (*end)->kind == capture.kind) {
            (*end)->name_group = (*end)->group;
            (*end)->group = capture.group;
            return true;
        }
    }
    capture.name = arena_slice(builder->arena, capture.name);
    *end = arena_copy(builder->arena, &capture, sizeof capture);
    builder->rule->effects |= EFFECT_CAPTURES;
    return true;
}

/* The list after the flags names the groups in turn. Without one, a group may be named flow_NAME.
 */
static bool parse_captures(struct rule_builder *builder, struct pcre *pcre, struct slice list)
{
    struct group_variable capture = {0};
    for (uint32_t i = 0; !list.length && !pcre->step.negated &&
                         expression_named_group(pcre->expression, i, &capture.group, &capture.name);
         i++)
        if (take_kind(&capture.name, '_', &capture.kind) && !add_capture(builder, pcre, capture))
            return false;
    for (capture.group = 1; value_next(&list, &capture.name); capture.group++) {
        if (!take_kind(&capture.name, ':', &capture.kind))
            return error_set(builder->error, "expected flow:NAME, pkt:NAME or alert:NAME");
        if (!add_capture(builder, pcre, capture))
            return false;
    }
    return true;
}

/* Where a list of captures begins, whose names may hold the delimiter; or the text's length. */
static size_t captures_start(struct slice text, uint8_t delimiter)
{
    for (size_t at = 0; at < text.length; at++) {
        if (text.data[at] != delimiter || (at && text.data[at - 1] == '\\'))
            continue;
        size_t end = at + 1;
        while (end < text.length && (uint8_t)(ascii_lower(text.data[end]) - 'a') < 26)
            end++;
        struct slice list = slice_trim(slice_from(text, end));
        enum capture_kind kind = 0;
        if (slice_starts_with(list, SLICE(",")) && cursor_skip(&list, 1) &&
            take_kind(&list, ':', &kind))
            return end;
    }
    return text.length;
}

/* "/pattern/letters", or Snort's "m#pattern#letters". PCRE2 reads the backslashes itself. */
static bool split_expression(struct slice text, struct slice *pattern, struct slice *letters)
{
    if (is_quoted(text))
        text = slice_trim(without_quotes(text));
    uint8_t delimiter = 0;
    if (!cursor_u8(&text, &delimiter) ||
        (delimiter == 'm' ? !cursor_u8(&text, &delimiter) : delimiter != '/'))
        return false;
    const uint8_t *close = memrchr(text.data, delimiter, captures_start(text, delimiter));
    if (!close)
        return false;
    *pattern = slice_head(text, (size_t)(close - text.data));
    *letters = slice_from(text, pattern->length + 1);
    return true;
}

static bool parse_pcre(struct rule_builder *builder, struct slice value)
{
    bool negated = value_negated(&value);
    struct slice pattern;
    struct slice letters;
    struct flags flags;
    if (!split_expression(slice_trim(value), &pattern, &letters))
        return error_set(builder->error, "expected \"/expression/flags\"");
    struct slice captures = letters;
    letters = slice_trim(slice_split(&captures, ','));
    if (!parse_flags(builder, letters, &flags))
        return false;

    struct pcre *pcre = ARENA_NEW(builder->arena, struct pcre);
    pcre->expression = expression_compile(builder, pattern, flags.options);
    if (!pcre->expression)
        return false;
    pcre->step = (struct step){.negated = negated,
                               .moves = !negated,
                               .relative = slice_find_byte(letters, 'R') != SLICE_NOT_FOUND};
    pcre->patient = slice_find_byte(letters, 'O') != SLICE_NOT_FOUND;
    pcre->pattern = arena_slice(builder->arena, pattern);
    pcre->options = flags.options;
    pcre->outline = outline_of(pattern, flags.options, builder->arena);
    if (flags.buffer == BUFFER_NONE || flags.buffer == builder_buffer(builder))
        step_add(builder, &pcre_type, &pcre->step);
    else
        builder_add_op_to(builder, flags.buffer, &pcre_type, pcre);
    return parse_captures(builder, pcre, captures);
}

static const struct keyword keywords[] = {
    {"pcre", NULL, "The buffer matches a regular expression; with !, it does not", VALUE_REQUIRED,
     parse_pcre},
};

const struct keyword_family keywords_pcre = {
    .title = "pcre", .keywords = keywords, .count = COUNT_OF(keywords)};
