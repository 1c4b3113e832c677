/* An EVE log, plain or compressed, for `sounder report` and `sounder merge`. */
#include <stdlib.h>

#include "fuzz.h"
#include "sounder/log_merge.h"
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

/* With itself, so that two streams claim each shard. */
static void merge_twice(struct slice log)
{
    const char *path = scratch_write("log.json", log);
    const struct log_merge_options options = {(const char *[]){path, path}, 2, 1 << 20, true, true};
    char *merged = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&merged, &length);
    INVARIANT(out);
    (void)log_merge(&options, out, &(bool){0}, &(struct error){0});
    INVARIANT(fclose(out) == 0 && (!length || memcmp(merged + length - 2, "}\n", 2) == 0));
    free(merged);
}

void fuzz_log(__attribute__((unused)) const struct target *target, struct slice input)
{
    static size_t without_events;
    if (!without_events)
        without_events = tags_in_page_of(SLICE(""));
    merge_twice(input);
    /* Nothing in a log may become markup. */
    size_t tags = tags_in_page_of(input);
    INVARIANT(without_events && (!tags || tags == without_events));
}
