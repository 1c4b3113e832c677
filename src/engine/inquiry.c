/*
 * Finding an open flow by its ID, for the control socket. No index is kept for so rare a question.
 * Reading pauses until no batch is in flight, and the thread with the reader's role then searches.
 */
#include "parts.h"
#include "sounder/clock.h"

enum { PATIENCE_MILLISECONDS = 2000 };

static bool advance(struct inquiry *inquiry, enum inquiry_phase from, enum inquiry_phase to)
{
    return atomic_compare_exchange_strong(&inquiry->phase, &from, to);
}

void inquiry_answer(struct engine *engine)
{
    struct inquiry *inquiry = &engine->reader.inquiry;
    if (!advance(inquiry, INQUIRY_ASKED, INQUIRY_SEARCHING))
        return;
    const struct flow *flow = steering_find_flow(engine->intake.steering, inquiry->flow_id);
    if (flow)
        inquiry->totals = flow->track.totals;
    inquiry->phase = flow ? INQUIRY_FOUND : INQUIRY_NONE;
}

bool engine_find_flow(struct engine *engine, uint64_t flow_id, struct flow_totals *totals,
                      struct error *error)
{
    struct inquiry *inquiry = &engine->reader.inquiry;
    inquiry->flow_id = flow_id;
    inquiry->phase = INQUIRY_ASKED;
    for (unsigned waited = 0; inquiry->phase >= INQUIRY_ASKED; waited++) {
        if (engine->reader.input_ended && advance(inquiry, INQUIRY_ASKED, INQUIRY_NONE))
            break;
        if (waited >= PATIENCE_MILLISECONDS && advance(inquiry, INQUIRY_ASKED, INQUIRY_NONE))
            return error_set(error, "the workers are too busy to pause; try again");
        clock_sleep(1000000);
    }
    *totals = inquiry->totals;
    return inquiry->phase == INQUIRY_FOUND || error_set(error, "Not found");
}
