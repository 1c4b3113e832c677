/* An EVE log, plain or compressed, for `sounder report`. */
#include "fuzz.h"
#include "sounder/report.h"

static size_t count_tags(const struct text *page)
{
    size_t count = 0;
    for (struct slice rest = text_slice(page); rest.length; slice_split(&rest, '<'))
        count++;
    return count;
}

static size_t tags_in_page_of(struct slice log)
{
    const char *path = scratch_write("log.json", log);
    struct text page = {0};
    struct report_totals totals;
    struct error error;
    bool made = report_logs(&(struct report_input){&path, 1, NULL}, &page, &totals, &error);
    size_t tags = made ? count_tags(&page) : 0;
    text_free(&page);
    return tags;
}

void fuzz_log(__attribute__((unused)) const struct target *target, struct slice input)
{
    static size_t without_events;
    if (!without_events)
        without_events = tags_in_page_of(SLICE(""));
    /* Nothing in a log may become markup. */
    size_t tags = tags_in_page_of(input);
    INVARIANT(without_events && (!tags || tags == without_events));
}
