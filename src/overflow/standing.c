#include "standing.h"

#define RATE_WINDOW (NANOSECONDS / 10)
#define CROWDED_TIME NANOSECONDS
#define SHORTFALL_WINDOW NANOSECONDS
/* Only packets that are lost can show that a peer without reports is still away. */
#define BARRED_TIME (10 * NANOSECONDS)

enum { FULL_ROOM = 100 };

struct probe standing_next_probe(struct standing *standing, uint64_t now, struct sent_totals sent)
{
    if (!standing->unanswered_since)
        standing->unanswered_since = now;
    return (struct probe){standing->token, ++standing->last_probe, .sent = sent.packets};
}

static uint64_t lack(uint64_t sent, uint64_t arrived)
{
    return sent - MIN_OF(sent, arrived);
}

/* A peer's total may begin anywhere, and starts again when the peer does. */
static void count_arrivals(struct standing *standing, uint64_t received, uint64_t sent)
{
    uint64_t before = received < standing->last_received ? 0 : standing->last_received;
    standing->arrived += MIN_OF(received - before, lack(sent, standing->arrived));
    standing->last_received = received;
}

static void note_shortfall(struct standing *standing, uint64_t shortfall, uint64_t now)
{
    standing->shortfall.least = MIN_OF(standing->shortfall.least, shortfall);
    if (now - standing->shortfall.since < SHORTFALL_WINDOW)
        return;
    standing->unconfirmed = MAX_OF(standing->unconfirmed, standing->shortfall.least);
    standing->shortfall.since = now;
    standing->shortfall.least = shortfall;
}

bool standing_take_report(struct standing *standing, const struct probe *report, uint64_t now,
                          struct sent_totals sent)
{
    if (report->token != standing->token || report->serial <= standing->last_answered ||
        report->serial > standing->last_probe || report->sent > sent.packets)
        return false;
    standing->alive = true;
    standing->passed_trial |= report->serial == standing->trial;
    standing->reported_room = report->room;
    standing->last_answered = report->serial;
    standing->unanswered_since = report->serial == standing->last_probe ? 0 : now;
    count_arrivals(standing, report->received, sent.packets);
    note_shortfall(standing, lack(report->sent, standing->arrived), now);
    return true;
}

void standing_note_congestion(struct standing *standing, uint64_t now)
{
    standing->crowded_until = now + CROWDED_TIME;
}

void standing_note_failure(struct standing *standing, uint64_t now, struct sent_totals sent)
{
    standing->alive = standing->passed_trial = false;
    standing->barred_until = now + BARRED_TIME;
    if (standing->config->reports)
        standing->unconfirmed =
            MAX_OF(standing->unconfirmed, lack(sent.packets, standing->arrived));
}

static void watch_rate(struct standing *standing, uint64_t now, uint64_t bytes)
{
    uint64_t most = standing->config->most_megabits, span = now - standing->rate.since;
    double megabits = (double)(bytes - standing->rate.bytes_before) * 8e-6;
    if (most && megabits > (double)most * (double)MAX_OF(span, RATE_WINDOW) / NANOSECONDS)
        standing->crowded_until = MAX_OF(standing->crowded_until, now + RATE_WINDOW);
    if (span >= RATE_WINDOW) {
        standing->rate.since = now;
        standing->rate.bytes_before = bytes;
    }
}

void standing_advance(struct standing *standing, uint64_t now, struct sent_totals sent)
{
    watch_rate(standing, now, sent.bytes);
    if (!standing->config->reports)
        standing->alive = now >= standing->barred_until;
    else if (!standing->alive ||
             (standing->unanswered_since && now - standing->unanswered_since > standing->timeout))
        standing_note_failure(standing, now, sent); /* again, for what was still in flight */
}

unsigned standing_room(const struct standing *standing, uint64_t now)
{
    if (!standing->alive || now < standing->crowded_until)
        return 0;
    return standing->config->reports ? standing->reported_room : FULL_ROOM;
}
