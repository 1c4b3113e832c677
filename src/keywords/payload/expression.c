#include "expression.h"

#include <pthread.h>
#include <stdlib.h>

#include "sounder/expression_filter.h"
#include "sounder/text.h"

enum {
    PATIENT_MATCH_LIMIT = 1000000,
    FIRST_STACK_SIZE = 32 << 10,
    STACK_LIMIT = 1 << 20, /* Suricata's is 512 KB */
};

enum readiness { NOT_READY, READY_AS_MACHINE_CODE, READY_TO_INTERPRET };

struct expression {
    pcre2_code *code; /* written under `lock`, and not matched with, until it is ready */
    uint32_t match_limit;
    _Atomic enum readiness readiness;
    pthread_mutex_t lock;
    struct slice pattern;
    uint32_t options;
    /* Made, under `lock`, when the expression first meets its limit. Some can have none. */
    _Atomic(struct literal_table *) filter;
    bool filter_tried;
};

struct expression_memory {
    struct counters *counters;
    pcre2_match_data *match;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
    struct verify_watcher *watcher;
};

static void expression_free(void *object)
{
    struct expression *expression = object;
    pcre2_code_free(expression->code);
    expression_filter_free(expression->filter);
    pthread_mutex_destroy(&expression->lock);
    free(expression);
}

/* The default is Suricata's, which its rules were tested under. */
enum { MATCH_LIMIT };

static const struct setting_row rows[] = {
    [MATCH_LIMIT] = {"pcre.match-limit", SETTING_NUMBER, "3500",
                     "Steps after which a regular expression is given up, and counted", .least = 1,
                     .most = UINT32_MAX},
    {0},
};

const struct setting_table pcre_settings = {"", rows};

static struct expression *expression_new(struct rule_builder *builder, struct slice pattern,
                                         uint32_t options)
{
    uint64_t limit = 0;
    if (!setting_read_number(settings_root(builder->settings), &rows[MATCH_LIMIT], &limit,
                             builder->error))
        return NULL;
    int problem = 0;
    size_t offset = 0;
    /* Traffic is not valid UTF-8, and the fast way into the machine code does not check. */
    pcre2_code *code =
        pcre2_compile(pattern.length ? pattern.data : (const uint8_t *)"", pattern.length,
                      options | PCRE2_NEVER_UTF, &problem, &offset, NULL);
    if (!code) {
        uint8_t reason[160];
        pcre2_get_error_message(problem, reason, sizeof reason);
        error_set(builder->error, "%s, at character %zu of the expression", reason, offset);
        return NULL;
    }
    struct expression *expression = must_allocate(1, sizeof *expression);
    expression->code = code;
    expression->match_limit = (uint32_t)limit;
    expression->pattern = arena_slice(builder->arena, pattern);
    pcre2_pattern_info(code, PCRE2_INFO_ALLOPTIONS, &expression->options);
    pthread_mutex_init(&expression->lock, NULL);
    builder_own(builder, expression_free, expression);
    return expression;
}

struct expression *expression_compile(struct rule_builder *builder, struct slice pattern,
                                      uint32_t options)
{
    struct text name = {0};
    text_format(&name, "pcre %x ", options);
    text_add(&name, pattern);
    void **slot = builder_shared(builder, text_slice(&name));
    text_free(&name);
    if (!*slot)
        *slot = expression_new(builder, pattern, options);
    return *slot;
}

uint32_t expression_group_count(const struct expression *expression)
{
    uint32_t count = 0;
    pcre2_pattern_info(expression->code, PCRE2_INFO_CAPTURECOUNT, &count);
    return count;
}

bool expression_named_group(const struct expression *expression, uint32_t index, uint32_t *group,
                            struct slice *name)
{
    uint32_t count = 0, size = 0;
    const uint8_t *table = NULL;
    pcre2_pattern_info(expression->code, PCRE2_INFO_NAMECOUNT, &count);
    if (index >= count)
        return false;
    pcre2_pattern_info(expression->code, PCRE2_INFO_NAMEENTRYSIZE, &size);
    pcre2_pattern_info(expression->code, PCRE2_INFO_NAMETABLE, (void *)&table);
    const uint8_t *entry = table + (size_t)index * size;
    *group = load_be16(entry);
    *name = slice_of_string((const char *)entry + 2);
    return true;
}

uint32_t expression_least_length(const struct expression *expression)
{
    uint32_t length = 0;
    pcre2_pattern_info(expression->code, PCRE2_INFO_MINLENGTH, &length);
    return length;
}

struct expression_memory *expression_memory_new(struct counters *counters)
{
    struct expression_memory *memory = must_allocate(1, sizeof *memory);
    memory->counters = counters;
    memory->match = pcre2_match_data_create(1 + EXPRESSION_MAX_GROUPS, NULL);
    memory->stack = pcre2_jit_stack_create(FIRST_STACK_SIZE, STACK_LIMIT, NULL);
    memory->context = pcre2_match_context_create(NULL);
    if (!memory->context || !memory->match)
        out_of_memory();
    pcre2_jit_stack_assign(memory->context, NULL, memory->stack);
    return memory;
}

void expression_memory_watch(struct expression_memory *memory, struct verify_watcher *watcher)
{
    memory->watcher = watcher;
}

void expression_memory_free(struct expression_memory *memory)
{
    if (!memory)
        return;
    pcre2_match_context_free(memory->context);
    pcre2_jit_stack_free(memory->stack);
    pcre2_match_data_free(memory->match);
    free(memory);
}

/* Other threads wait, rather than interpret meanwhile: the interpreter meets its limit elsewhere.
 */
static enum readiness make_ready(struct expression *expression)
{
    pthread_mutex_lock(&expression->lock);
    enum readiness readiness = atomic_load_explicit(&expression->readiness, memory_order_relaxed);
    if (readiness == NOT_READY) {
        size_t size = 0;
        if (pcre2_jit_compile(expression->code, PCRE2_JIT_COMPLETE) == 0)
            pcre2_pattern_info(expression->code, PCRE2_INFO_JITSIZE, &size);
        readiness = size ? READY_AS_MACHINE_CODE : READY_TO_INTERPRET;
        /* Pairs with the acquire in run. */
        atomic_store_explicit(&expression->readiness, readiness, memory_order_release);
    }
    pthread_mutex_unlock(&expression->lock);
    return readiness;
}

static enum expression_result run(struct expression *expression, struct expression_memory *memory,
                                  struct expression_search *search, size_t start)
{
    enum readiness readiness = atomic_load_explicit(&expression->readiness, memory_order_acquire);
    if (UNLIKELY(readiness == NOT_READY))
        readiness = make_ready(expression);

    /* The interpreter counts many more steps for the same work. */
    bool interpret = readiness == READY_TO_INTERPRET;
    uint32_t least = search->patient || interpret ? PATIENT_MATCH_LIMIT : 0;
    pcre2_set_match_limit(memory->context, MAX_OF(expression->match_limit, least));
    const uint8_t *subject = search->subject.length ? search->subject.data : (const uint8_t *)"";
    int result = (interpret ? pcre2_match : pcre2_jit_match)(
        expression->code, subject, search->subject.length, start,
        search->continued ? PCRE2_NOTBOL : 0, memory->match, memory->context);
    if (result == PCRE2_ERROR_NOMATCH)
        return EXPRESSION_ABSENT;
    if (result < 0)
        return EXPRESSION_GAVE_UP;
    search->found = pcre2_get_ovector_pointer(memory->match);
    return EXPRESSION_FOUND;
}

static const struct literal_table *make_filter(struct expression *expression)
{
    uint32_t options = expression->options;
    pthread_mutex_lock(&expression->lock);
    if (!expression->filter_tried && !(options & (PCRE2_EXTENDED | PCRE2_ANCHORED)))
        expression->filter = expression_filter_new(expression->pattern, options & PCRE2_CASELESS,
                                                   options & PCRE2_DOTALL);
    expression->filter_tried = true;
    pthread_mutex_unlock(&expression->lock);
    return expression->filter;
}

/*
 * Traffic that drives an expression to its limit would cost that much each time, and hide what
 * follows it. A filter rules it out in linear time, or says where to try again. The result is the
 * same whether or not the filter was there at the start.
 */
static enum expression_result find(struct expression *expression, struct expression_memory *memory,
                                   struct expression_search *search)
{
    size_t start = search->start;
    if (start > search->subject.length)
        return EXPRESSION_ABSENT;
    const struct literal_table *filter = expression->filter;
    bool has_run = !filter;
    enum expression_result result =
        has_run ? run(expression, memory, search, start) : EXPRESSION_GAVE_UP;
    if (LIKELY(result != EXPRESSION_GAVE_UP))
        return result;
    if (has_run)
        filter = make_filter(expression);
    size_t skip = filter ? expression_filter_find(filter, slice_from(search->subject, start)) : 0;
    counter_add(memory->counters, COUNTER_VERIFY_PCRE_FILTERED, filter != NULL);
    if (skip == SLICE_NOT_FOUND)
        return EXPRESSION_ABSENT;
    if (!has_run)
        result = run(expression, memory, search, start);
    if (result == EXPRESSION_GAVE_UP && skip &&
        run(expression, memory, search, start + skip) == EXPRESSION_FOUND)
        return EXPRESSION_FOUND;
    counter_add(memory->counters, COUNTER_VERIFY_PCRE_LIMIT, result == EXPRESSION_GAVE_UP);
    return result;
}

enum expression_result expression_find(struct expression *expression,
                                       struct expression_memory *memory,
                                       struct expression_search *search)
{
    struct verify_watcher *watcher = memory->watcher;
    if (LIKELY(!watcher))
        return find(expression, memory, search);
    size_t size = 0;
    pcre2_pattern_info(expression->code, PCRE2_INFO_SIZE, &size);
    if (watcher->before_search)
        watcher->before_search(watcher, slice_of(expression->code, size),
                               slice_from(search->subject, search->start));
    enum expression_result result = find(expression, memory, search);
    if (watcher->after_search)
        watcher->after_search(watcher);
    return result;
}
