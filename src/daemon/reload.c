/* New rules are compiled and swapped in by a thread that runs only when no worker wants the core.
 */
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>

#include "parts.h"
#include "sounder/clock.h"

enum { RELOAD_STACK = 8 << 20 };

void generation_free(struct generation *generation)
{
    detector_free(generation->detector);
    ruleset_free(generation->ruleset);
    settings_free(generation->settings);
    *generation = (struct generation){0};
}

/* Whichever thread comes first decides whether the fresh rules get to the engines. */
static bool end_compiling(struct reload *reload, enum reload_phase next)
{
    enum reload_phase compiling = RELOAD_COMPILING;
    return atomic_compare_exchange_strong(&reload->phase, &compiling, next);
}

static void *reload_run(void *argument)
{
    struct daemon *daemon = argument;
    struct reload *reload = &daemon->reload;
    pthread_setname_np(pthread_self(), "reload");
    if (daemon->options.live) /* a replay loses nothing by sharing its cores */
        pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
    reload->loaded =
        daemon->options.load_rules(daemon->options.context, &reload->fresh, &reload->error);
    if (!end_compiling(reload, RELOAD_SWAPPING))
        return NULL;
    if (reload->loaded) {
        daemon_bind_datasets(daemon, reload->fresh.ruleset);
        engine_swap_detector(daemon->options.sensor->engine, reload->fresh.detector);
    }
    reload->phase = RELOAD_DONE;
    eventfd_write(reload->done_event, 1);
    return NULL;
}

static void announce_failure(struct daemon *daemon, const char *why)
{
    counter_bump(&daemon->counters, COUNTER_RELOADS_FAILED);
    daemon->health.reload_failed = true;
    log_error("the reload failed, so the old rules stay: %s", why);
    notifier_send(&daemon->notifier, "STATUS=%zu rules; the last reload failed",
                  daemon->rules.ruleset->count);
    control_reload_ended(daemon, daemon->reload.begun, why);
}

static void announce_success(struct daemon *daemon)
{
    const struct ruleset *ruleset = daemon->rules.ruleset;
    counter_bump(&daemon->counters, COUNTER_RELOADS);
    daemon->health.reload_failed = false;
    log_notice("rules reloaded in %.1f s: %zu loaded, %zu skipped",
               (double)(clock_steady() - daemon->reload.begun_at) / 1e9, ruleset->count,
               ruleset->problem_count);
    notifier_send(&daemon->notifier, "STATUS=%zu rules", ruleset->count);
    control_reload_ended(daemon, daemon->reload.begun, NULL);
}

static void begin(struct daemon *daemon)
{
    struct reload *reload = &daemon->reload;
    reload->begun++;
    reload->begun_at = clock_steady();
    reload->phase = RELOAD_COMPILING;
    log_notice("reloading the rules");
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, RELOAD_STACK);
    int failure = pthread_create(&reload->thread, &attributes, reload_run, daemon);
    pthread_attr_destroy(&attributes);
    if (!failure)
        return;
    reload->phase = RELOAD_IDLE;
    error_set(&reload->error, "cannot start a thread: %s", strerror(failure));
    announce_failure(daemon, reload->error.text);
}

static void collect(struct daemon *daemon)
{
    struct reload *reload = &daemon->reload;
    pthread_join(reload->thread, NULL);
    eventfd_read(reload->done_event, &(eventfd_t){0});
    reload->phase = RELOAD_IDLE;
    if (reload->loaded) {
        if (daemon->submissions.current)
            engine_swap_detector(daemon->sensor->engine, reload->fresh.detector);
        datasets_save(daemon, SAVE_CHANGED, &(struct error){0}); /* some may be gone next */
        dataset_store_sweep(&daemon->datasets.store, reload->fresh.ruleset);
        struct generation old = daemon->rules;
        daemon->rules = reload->fresh;
        reload->fresh = old;
    }
    generation_free(&reload->fresh);
    /* Not on the idle thread, which could be set aside while it holds a worker's heap. */
    malloc_trim(0);
    if (reload->loaded)
        announce_success(daemon);
    else
        announce_failure(daemon, reload->error.text);
}

uint64_t reload_request(struct daemon *daemon)
{
    return daemon->reload.wanted = daemon->reload.begun + 1;
}

void reload_tend(struct daemon *daemon)
{
    struct reload *reload = &daemon->reload;
    if (reload->phase == RELOAD_DONE)
        collect(daemon);
    if (reload->phase == RELOAD_IDLE && reload->wanted > reload->begun && !daemon->stopping)
        begin(daemon);
}

void reload_settle(struct daemon *daemon)
{
    struct reload *reload = &daemon->reload;
    if (end_compiling(reload, RELOAD_ABANDONED))
        pthread_detach(reload->thread);
    else if (reload->phase != RELOAD_IDLE)
        collect(daemon);
    control_reload_ended(daemon, UINT64_MAX, "the sensor is stopping");
}
