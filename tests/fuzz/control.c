/* What a client sends to the control socket, or to the metrics port. */
#include "fuzz.h"
#include "sounder/daemon_control.h"

static enum reading take_control(struct slice *cursor)
{
    struct control_request request;
    enum reading result = control_request_take(cursor, &request);
    if (result == READING_WHOLE) {
        struct text text = {0};
        document_add_text(&text, request.whole);
        text_free(&text);
        json_decref(request.whole);
    }
    return result;
}

static enum reading take_metrics(struct slice *cursor)
{
    struct metrics_request request;
    enum reading result = metrics_request_take(cursor, &request);
    if (result == READING_WHOLE) {
        touch(request.method);
        touch(request.path);
    }
    return result;
}

static void require_partial(enum reading (*take)(struct slice *cursor), struct slice start)
{
    struct slice copy = exact_copy(start), cursor = copy;
    INVARIANT(take(&cursor) == READING_PARTIAL && cursor.length == copy.length);
    free_copy(copy);
}

/* A good request must not be refused or taken early for coming in pieces. */
static void take_all(enum reading (*take)(struct slice *cursor), struct slice input)
{
    for (struct slice start = input; take(&input) == READING_WHOLE; start = input) {
        size_t length = start.length - input.length;
        require_partial(take, slice_head(start, length - 1));
        require_partial(take, slice_head(start, length / 2));
    }
}

void fuzz_control(__attribute__((unused)) const struct target *target, struct slice input)
{
    take_all(take_control, input);
    take_all(take_metrics, input);
}
