/* Which scheduler a study supports, and what makes it doubtful. All outputs take it from here. */
#include <math.h>

#include "present.h"

static const double WORTH_A_CHANGE = 1.02; /* of speed */
static const double BUSY = 0.1;            /* of the processors' time */
static const double NOISY = 0.2;           /* the width of a speed-up's interval, over its median */
static const double BRIEF_SECONDS = 0.25, AMPLE_SECONDS = 0.5;

enum { RINGFULS = 2 }; /* a shorter trace shows the ring filling and emptying, and little else */

/* The most threads that each had a core, or 0 if that is one. */
static unsigned telling_threads(const struct study *study)
{
    const struct thread_counts *measured = &study->options->measured;
    unsigned most = 0;
    for (size_t i = 0; i < measured->count; i++)
        if (measured->items[i] > 1 && study_fits(study, measured->items[i]))
            most = measured->items[i];
    return most;
}

static struct contender contender_of(const struct study *study, const struct ranking *verdict,
                                     size_t index)
{
    const struct compare_options *options = study->options;
    const struct scheduler *scheduler = options->schedulers[index];
    if (verdict->predicted) {
        const struct prediction *prediction =
            &study->predictions
                 .items[(options->predicted.count - 1) * options->scheduler_count + index];
        return (struct contender){scheduler, prediction->speedup, prediction->relative};
    }
    const struct measurement *measurement = study_find(study, scheduler, verdict->threads, 0);
    return (struct contender){scheduler, measurement->speedup, measurement->relative};
}

static bool has_intervals(const struct study *study, const struct ranking *verdict)
{
    return verdict->predicted || study->options->runs >= FEWEST_FOR_CONFIDENCE;
}

static bool is_ahead(struct spread relative)
{
    return relative.low > 1 && relative.median > WORTH_A_CHANGE;
}

static bool is_behind(struct spread relative)
{
    return relative.high < 1 && relative.median < 1 / WORTH_A_CHANGE;
}

/* One that is clearly ahead of the reference outranks one with a higher median that is not. */
static bool outranks(struct spread one, struct spread other)
{
    return is_ahead(one) != is_ahead(other) ? is_ahead(one) : one.median > other.median;
}

struct ranking verdict_of(const struct study *study)
{
    const struct thread_counts *predicted = &study->options->predicted;
    struct ranking verdict = {.threads = telling_threads(study)};
    if (!verdict.threads && predicted->count && predicted->items[predicted->count - 1] > 1)
        verdict =
            (struct ranking){.threads = predicted->items[predicted->count - 1], .predicted = true};
    bool all_behind = true;
    for (size_t i = 0; verdict.threads && i < study->options->scheduler_count; i++) {
        struct contender contender = contender_of(study, &verdict, i);
        if (contender.scheduler == study->reference) {
            verdict.choice = contender;
            continue;
        }
        all_behind &= is_behind(contender.relative);
        if (!verdict.rival.scheduler || outranks(contender.relative, verdict.rival.relative))
            verdict.rival = contender;
    }
    if (!verdict.rival.scheduler || !has_intervals(study, &verdict))
        return verdict;
    verdict.clear = all_behind || is_ahead(verdict.rival.relative);
    if (is_ahead(verdict.rival.relative)) {
        struct contender reference = verdict.choice;
        verdict.choice = verdict.rival;
        verdict.rival = reference;
    }
    return verdict;
}

bool verdict_recommends(const struct ranking *verdict, const struct scheduler *scheduler,
                        unsigned threads, bool predicted)
{
    return verdict->clear && scheduler == verdict->choice.scheduler &&
           threads == verdict->threads && predicted == verdict->predicted;
}

static void say_speed(const struct study *study, const struct ranking *verdict, struct text *out)
{
    struct spread speedup = verdict->choice.speedup;
    text_format(out, "%s %.2f Gb/s, %.2f times one thread (%.2f to %.2f)",
                verdict->predicted ? "is predicted to reach" : "reaches",
                gigabits_at(study, speedup.median), speedup.median, speedup.low, speedup.high);
}

static void say_who_trails(const struct study *study, const struct ranking *verdict,
                           struct text *out)
{
    bool any = false;
    for (size_t i = 0; i < study->options->scheduler_count; i++) {
        struct contender contender = contender_of(study, verdict, i);
        if (!is_behind(contender.relative))
            continue;
        text_format(out, "%s%s", any ? " and " : " It is clearly ahead of ",
                    contender.scheduler->name);
        any = true;
    }
    text_add_string(out, any ? "." : "");
}

void say_recommendation(const struct study *study, struct text *out)
{
    struct ranking verdict = verdict_of(study);
    if (!verdict.choice.scheduler) {
        text_add_string(out,
                        "Schedulers differ only on several cores; try --threads or --predict.");
        return;
    }
    const char *name = verdict.choice.scheduler->name;
    if (verdict.clear) {
        text_format(out, "Use %s: on %u threads it ", name, verdict.threads);
        say_speed(study, &verdict, out);
        text_format(out, " and %.0f%% more than %s.",
                    100 * (verdict.choice.relative.median / verdict.rival.relative.median - 1),
                    verdict.rival.scheduler->name);
        return;
    }
    if (!verdict.rival.scheduler)
        text_add_string(out, "No other scheduler was compared.");
    else if (!has_intervals(study, &verdict))
        text_format(out, "No scheduler is recommended: it takes --runs %d to tell one from noise.",
                    FEWEST_FOR_CONFIDENCE);
    else
        text_format(
            out, "No scheduler beats %s by more than the spread, so there is no cause to change.",
            name);
    text_format(out, " On %u threads %s ", verdict.threads, name);
    say_speed(study, &verdict, out);
    text_add_char(out, '.');
    if (has_intervals(study, &verdict))
        say_who_trails(study, &verdict, out);
}

static bool say_busy(const struct study *study, struct text *out)
{
    if (study->others_share <= BUSY)
        return false;
    text_format(out,
                "The machine is busy: other work took %.0f%% of the processors' time, which skews "
                "every figure here.",
                100 * study->others_share);
    return true;
}

static bool say_noisy(const struct study *study, struct text *out)
{
    double widest = 0;
    for (size_t i = 0; i < study->measurements.count; i++) {
        struct spread speedup = study->measurements.items[i].speedup;
        widest = fmax(widest, (speedup.high - speedup.low) / speedup.median);
    }
    if (widest > NOISY)
        text_format(out,
                    "The runs vary widely: one spread is %.0f%% of its speed-up. Try more --runs.",
                    100 * widest);
    return widest > NOISY;
}

static bool say_brief(const struct study *study, struct text *out)
{
    double seconds = study->measurements.items[0].typical.seconds;
    if (seconds >= BRIEF_SECONDS)
        return false;
    text_format(
        out,
        "The trace is too short: one thread plays it in %.1f ms. Try a longer one, or --loop %.0f.",
        1000 * seconds, fmin(ceil(study->options->loops * AMPLE_SECONDS / seconds), MOST_LOOPS));
    return true;
}

static bool say_ring(const struct study *study, struct text *out)
{
    for (size_t i = 0; i < study->predictions.count; i++) {
        const struct prediction *prediction = &study->predictions.items[i];
        if (prediction->threads == 1 || study->batches >= (size_t)RINGFULS * prediction->ring_size)
            continue;
        text_format(out,
                    "The trace is too short to predict %u threads or more: their ring holds %u "
                    "batches, and it makes %zu, too few to fill that twice. Try a longer one, or a "
                    "higher --loop.",
                    prediction->threads, prediction->ring_size, study->batches);
        return true;
    }
    return false;
}

bool say_doubt(const struct study *study, enum doubt doubt, struct text *out)
{
    static bool (*const sayers[DOUBTS])(const struct study *, struct text *) = {
        [DOUBT_BUSY] = say_busy,
        [DOUBT_NOISY] = say_noisy,
        [DOUBT_BRIEF] = say_brief,
        [DOUBT_RING] = say_ring,
    };
    return sayers[doubt](study, out);
}
