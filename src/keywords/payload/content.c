#include "content.h"

struct content *content_new(struct arena *arena, struct slice bytes, bool negated, bool nocase)
{
    struct content *content = ARENA_NEW(arena, struct content);
    content->step = (struct step){.negated = negated, .moves = !negated, .open_ended = !negated};
    content->needle = needle_of(bytes, nocase);
    return content;
}

static inline struct range content_window(const void *data, const struct verifier *verifier,
                                          const struct place *place)
{
    const struct content *content = data;
    struct range window = {operand_length(&content->offset, verifier) - place->origin, FAR_AWAY};
    if (content->depth.given)
        window.end = window.start + operand_length(&content->depth, verifier);
    if (content->step.relative) {
        window.start = place->cursor + operand_distance(&content->distance, verifier);
        if (content->within.given)
            window.end = window.start + operand_distance(&content->within, verifier);
    }
    window.start = MAX_OF(window.start, 0);
    if (UNLIKELY(content->loose))
        window.end += window.start;
    window.end = MIN_OF(window.end, place_end(place));
    if (content->at_end)
        window.start =
            MAX_OF(window.start, place_end(place) - (int64_t)content->needle.bytes.length);
    return window;
}

/*
 * The first start from `first` to `last` that is worth trying, or -1. Retries move a window along
 * the buffer a little at a time, so remembering what was barren keeps their work linear.
 */
static inline int64_t find_start(const struct content *content, const uint8_t *bytes,
                                 struct range *barren, int64_t first, int64_t last)
{
    if (first < barren->start || first > barren->end || !content->step.repeatable)
        *barren = (struct range){first, first};
    if (barren->end > last)
        return -1;
    const uint8_t *found = needle_find(&content->needle, bytes + barren->end, bytes + last);
    if (!found) {
        barren->end = last + 1;
        return -1;
    }
    /* A match is tried once: we only come back here if what follows it has failed. */
    barren->end = found - bytes + !content->step.negated;
    return found - bytes;
}

static bool content_run(const void *data, struct verifier *verifier, struct attempt *attempt,
                        struct place *place)
{
    const struct content *content = data;
    int64_t length = (int64_t)content->needle.bytes.length;
    struct range window = content_window(content, verifier, place);
    int64_t first = attempt->again ? attempt->matched.start + 1 : window.start;
    int64_t start =
        find_start(content, place->data.data, &attempt->barren, first, window.end - length);
    if (start < 0 || content->step.negated)
        return start < 0 && content->step.negated;
    attempt->matched = (struct range){start, start + length};
    place->cursor = start + length;
    return true;
}

/* The widest window that any buffer can give it. */
static struct range widest_window(const struct content *content, const struct analysis *analysis)
{
    bool relative = content->step.relative;
    const struct operand *skip = relative ? &content->distance : &content->offset;
    const struct operand *reach = relative ? &content->within : &content->depth;
    struct range window = {0, FAR_AWAY};
    if (skip->variable)
        return window;
    window.start = MAX_OF((relative ? analysis->least_cursor : 0) + skip->number, 0);
    if (reach->given && !reach->variable)
        window.end = (relative ? analysis->most_cursor : 0) + skip->number + reach->number;
    return window;
}

static void require_literals(const struct content *content, struct range window,
                             struct analysis *analysis)
{
    struct required_literal whole = {.bytes = content->needle.bytes,
                                     .least_start = bound_of(window.start),
                                     .most_end = bound_of(window.end),
                                     .nocase = content->needle.nocase,
                                     .at_end = content->at_end,
                                     .fast_pattern = content->fast_pattern};
    struct required_literal part = whole;
    part.bytes = slice_from(whole.bytes, content->fast_offset);
    if (content->fast_length)
        part.bytes = slice_head(part.bytes, content->fast_length);
    if (part.bytes.length < whole.bytes.length) {
        int64_t after = (int64_t)(whole.bytes.length - content->fast_offset - part.bytes.length);
        part.least_start = bound_of(window.start + content->fast_offset);
        part.most_end = bound_of(window.end - after);
        part.at_end = whole.at_end && !after;
        whole.fast_pattern = false;
        analysis_require(analysis, part);
    }
    analysis_require(analysis, whole);
}

static void content_analyse(const void *data, struct analysis *analysis)
{
    const struct content *content = data;
    struct section_traits *traits = &analysis->traits;
    bool from_start = !content->step.relative || analysis->most_cursor == 0;
    bool placed = content->depth.given || content->within.given || content->offset.number ||
                  content->offset.variable || content->distance.number > 0 ||
                  content->distance.variable;
    traits->anchored |= from_start && placed;
    traits->has_depth |= (from_start && placed) || content->at_end;
    traits->needs_end |= content->at_end;
    if (content->step.negated)
        return;

    struct range window = widest_window(content, analysis);
    traits->single_literal =
        !placed && !content->at_end && !content->fast_offset && !content->fast_length;
    require_literals(content, window, analysis);
    analysis->least_cursor = window.start + (int64_t)content->needle.bytes.length;
    analysis->most_cursor = window.end;
    analysis_require_length(analysis, analysis->least_cursor,
                            content->at_end ? window.end : FAR_AWAY);
}

static struct extent content_extent(const void *data)
{
    const struct content *content = data;
    const struct operand *skip = content->step.relative ? &content->distance : &content->offset;
    const struct operand *reach = content->step.relative ? &content->within : &content->depth;
    int64_t length = (int64_t)content->needle.bytes.length;
    if (skip->variable || reach->variable)
        return (struct extent){.most_end = FAR_AWAY};
    return (struct extent){skip->number, skip->number + length,
                           reach->given ? skip->number + reach->number : FAR_AWAY,
                           reach->given ? 0 : length};
}

const struct op_type content_type = {.run = content_run,
                                     .extent = content_extent,
                                     .analyse = content_analyse,
                                     .window = content_window,
                                     .cost = 2,
                                     .searches = true,
                                     .first_is_best = true};

bool section_op_lacks(const struct section *section, size_t op, struct slice bytes, size_t fresh)
{
    const struct content *content = section->ops[op].data;
    if (section->ops[op].type != &content_type || content->step.negated || content->step.decoded)
        return false;
    size_t length = content->needle.bytes.length;
    bytes = slice_from(bytes, bytes.length - MIN_OF(bytes.length, fresh + length - 1));
    return bytes.length < length ||
           !needle_find(&content->needle, bytes.data, bytes.data + bytes.length - length);
}
