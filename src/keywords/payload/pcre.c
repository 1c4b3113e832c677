/* The `pcre` keyword. */
#include "expression.h"
#include "operand.h"
#include "outline.h"
#include "sounder/expression_filter.h"

struct pcre {
    struct step step;
    bool patient;
    struct slice pattern;
    uint32_t options; /* PCRE2's */
    struct expression *expression;
    struct outline outline;
};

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
        if (letter == ',')
            return error_set(builder->error, "capturing into variables is not supported");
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

/* "/pattern/letters", or Snort's "m#pattern#letters". PCRE2 reads the backslashes itself. */
static bool split_expression(struct slice text, struct slice *pattern, struct slice *letters)
{
    if (is_quoted(text))
        text = slice_trim(without_quotes(text));
    uint8_t delimiter = 0;
    if (!cursor_u8(&text, &delimiter) ||
        (delimiter == 'm' ? !cursor_u8(&text, &delimiter) : delimiter != '/'))
        return false;
    const uint8_t *close = memrchr(text.data, delimiter, text.length);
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
    return true;
}

static const struct keyword keywords[] = {
    {"pcre", NULL, "The buffer matches a regular expression; with !, it does not", VALUE_REQUIRED,
     parse_pcre},
};

const struct keyword_family keywords_pcre = {
    .title = "pcre", .keywords = keywords, .count = COUNT_OF(keywords)};
