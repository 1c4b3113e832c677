/* How many threads there are, where they run and how they share work, from flags and settings. */
#include <sched.h>
#include <stdlib.h>

#include "setup.h"
#include "sounder/capture_settings.h"

#define WORKER_SET "worker-cpu-set"

enum { RUNMODE_SINGLE, RUNMODE_AUTOFP, RUNMODE_WORKERS };

static const char *const runmodes[] = {"single", "autofp", "workers", NULL};

enum {
    THREADS,
    SCHEDULER,
    PRODUCER,
    REASSIGN_THRESHOLD,
    QUEUE_SIZE,
    CPUS,
    SET_AFFINITY,
    AFFINITY,
    RUNMODE
};

static const struct setting_row rows[] = {
    [THREADS] = {"threading.threads", SETTING_NUMBER, NULL,
                 "As `--threads`. Without it, one worker for each processor", .least = 1,
                 .most = MAX_WORKERS},
    [SCHEDULER] =
        {"threading.scheduler", SETTING_TEXT, NULL,
         .help = "As `--scheduler`: how flows are given to workers. Without it, `optimistic`"},
    [PRODUCER] =
        {"threading.producer", SETTING_TEXT, "shared",
         .help = "As `--producer`: `dedicated` gives reading and steering a thread of their own"},
    [REASSIGN_THRESHOLD] =
        {"threading.reassign-threshold", SETTING_NUMBER, "100",
         "As `--reassign-threshold`: queued packets of a flow before it is spread", .least = 1,
         .most = UINT16_MAX},
    [QUEUE_SIZE] = {"threading.queue-size", SETTING_NUMBER, "16",
                    "As `--queue-size`: batches in flight for each worker, and 4 to 4,096 in all",
                    .least = 1, .most = LONGEST_QUEUE},
    [CPUS] = {"threading.cpus", SETTING_LIST, NULL,
              .help = "As `--cpus`: pin the threads to these processors, such as `2,4-7`"},
    [SET_AFFINITY] =
        {"threading.set-cpu-affinity", SETTING_BOOL, "no",
         .help =
             "Pin the threads as `threading.cpu-affinity` says, unless `threading.cpus` is set"},
    [AFFINITY] = {"threading.cpu-affinity", SETTING_LIST, NULL,
                  .help = "Suricata's sets of processors, of which that of the workers is read"},
    [RUNMODE] = {"runmode", SETTING_CHOICE, "workers",
                 "`single` means one worker. The others change nothing", .choices = runmodes},
    {0},
};

const struct setting_table scheduling_settings = {"", rows};

static const struct setting_row set_rows[] = {
    {"cpu", SETTING_LIST, NULL,
     .help = "Numbers, ranges or `all`. Processors that cannot be used here are left out"},
    {0},
};

const struct setting_table worker_cpu_settings = {"threading.cpu-affinity." WORKER_SET, set_rows};

const struct setting_table worker_cpu_item_settings = {"threading.cpu-affinity.*." WORKER_SET,
                                                       set_rows};

static const struct setting_row item_rows[] = {
    {"threads", SETTING_TEXT, "auto",
     .help =
         "If every captured interface has a number, their sum is the default number of workers"},
    {0},
};

const struct setting_table afpacket_thread_settings = {"af-packet.*", item_rows};

bool scheduler_named(const char *name, const struct scheduler **scheduler, struct error *error)
{
    error_set(error, "no scheduler is called \"%s\"; there are", name);
    for (size_t i = 0; scheduler_table[i]; i++) {
        *scheduler = scheduler_table[i];
        if (strcmp(name, (*scheduler)->name) == 0)
            return true;
        error_set(error, "%s%s %s", error->text, i ? "," : "", (*scheduler)->name);
    }
    return false;
}

static bool set_scheduler(void *target, const char *value, struct error *error)
{
    return scheduler_named(value, &((struct scheduling *)target)->scheduler, error);
}

static bool set_producer(void *target, const char *value, struct error *error)
{
    bool dedicated = strcmp(value, "dedicated") == 0;
    ((struct scheduling *)target)->dedicated_producer = dedicated;
    ((struct scheduling *)target)->producer_given = true;
    return dedicated || strcmp(value, "shared") == 0 ||
           error_set(error, "expected shared or dedicated, not \"%s\"", value);
}

static bool add_cpus(void *target, const char *value, struct error *error)
{
    static const struct flag numbers = {.type = FLAG_NUMBERS, .most = CPU_SETSIZE - 1};
    number_list added = {0};
    bool read = flag_apply(&numbers, &added, value, error);
    for (size_t i = 0; i < added.count; i++)
        *ARRAY_PUSH(&((struct scheduling *)target)->cpus) = added.items[i];
    free(added.items);
    return read;
}

const struct flag scheduling_flags[] = {
    {0, "scheduler", "NAME", "how flows are given to workers (optimistic)", FLAG_CUSTOM,
     .apply = set_scheduler},
    {0, "threads", "N", "workers (one for each processor)", FLAG_NUMBER,
     offsetof(struct scheduling, threads), 1, MAX_WORKERS, NULL},
    {0, "producer", "shared|dedicated", "whether reading and steering get a thread of their own",
     FLAG_CUSTOM, .apply = set_producer},
    {0, "reassign-threshold", "N", "queued packets of a flow before it is spread (100)",
     FLAG_NUMBER, offsetof(struct scheduling, reassign_threshold), 1, UINT16_MAX, NULL},
    {0, "queue-size", "N", "batches in flight for each worker (16)", FLAG_NUMBER,
     offsetof(struct scheduling, queue_size), 1, LONGEST_QUEUE, NULL},
    {0, "cpus", "LIST", "pin the threads to these processors, such as 2,4-7", FLAG_NUMBERS,
     offsetof(struct scheduling, cpus), 0, CPU_SETSIZE - 1, NULL},
    {0},
};

/* Suricata's file may be from another machine, so what cannot be used here is only warned of. */
static void pass_over(const struct setting *node, const char *why)
{
    struct error error;
    setting_refuse(node, why, &error);
    log_warning("%s", error.text);
}

static bool add_worker_cpus(void *target, const char *value, struct error *error)
{
    if (strcmp(value, "all") != 0)
        return add_cpus(target, value, error);
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
        *ARRAY_PUSH(&((struct scheduling *)target)->cpus) = cpu;
    return true;
}

/* Suricata 7 has a list of sets, and Suricata 8 a map. */
static const struct setting *find_worker_set(const struct setting *root)
{
    const struct setting *sets = setting_at(root, &rows[AFFINITY]);
    const struct setting *set = setting_find(sets, WORKER_SET);
    for (const struct setting *item = setting_first(sets); item && !set; item = setting_next(item))
        set = setting_find(item, WORKER_SET);
    return set;
}

static void read_affinity(struct scheduling *scheduling, const struct setting *root)
{
    const struct setting *set = find_worker_set(root);
    number_list *cpus = &scheduling->cpus;
    struct error error;
    cpu_set_t allowed;
    bool pins = false;
    if (!setting_read_bool(root, &rows[SET_AFFINITY], &pins, &error) ||
        (pins && !setup_apply_key(set, set_rows, add_worker_cpus, scheduling, &error))) {
        log_warning("%s; going on without pinning threads", error.text);
        cpus->count = 0;
    }
    if (!cpus->count || sched_getaffinity(0, sizeof allowed, &allowed))
        return;
    size_t named = cpus->count;
    cpus->count = 0;
    for (size_t i = 0; i < named; i++)
        if (CPU_ISSET(cpus->items[i], &allowed))
            cpus->items[cpus->count++] = cpus->items[i];
    if (cpus->count < named && named < CPU_SETSIZE)
        pass_over(setting_at(set, set_rows), "leaving out the processors that cannot be used here");
}

/* The sum over the interfaces, or 0 if any leaves the number open. */
static unsigned read_capture_threads(const struct setting *root, string_list interfaces)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < interfaces.count; i++) {
        struct port_settings items =
            port_settings_find(setting_find(root, "af-packet"), interfaces.items[i]);
        const struct setting *item = port_setting(&items, item_rows);
        const char *text = setting_read_text(item, item_rows);
        uint64_t threads = 0;
        if (strcmp(text, item_rows->preset) == 0)
            return 0;
        if (!slice_to_number(slice_of_string(text), 10, &threads) || !threads) {
            pass_over(setting_at(item, item_rows), "ignoring it, since it is no number of threads");
            return 0;
        }
        sum += MIN_OF(threads, MAX_WORKERS);
    }
    return (unsigned)MIN_OF(sum, MAX_WORKERS);
}

static bool read_unless_set(const struct setting *root, const struct setting_row *row,
                            unsigned *value, struct error *error)
{
    uint64_t number = *value;
    bool read = number || setting_read_number(root, row, &number, error);
    *value = (unsigned)number;
    return read;
}

bool scheduling_complete(struct scheduling *scheduling, const struct settings *settings,
                         string_list interfaces, struct error *error)
{
    const struct setting *root = settings_root(settings);
    if (!(scheduling->scheduler ||
          setup_apply_key(root, &rows[SCHEDULER], set_scheduler, scheduling, error)) ||
        !(scheduling->producer_given ||
          setup_apply_key(root, &rows[PRODUCER], set_producer, scheduling, error)) ||
        !(scheduling->cpus.count ||
          setup_apply_key(root, &rows[CPUS], add_cpus, scheduling, error)) ||
        !read_unless_set(root, &rows[THREADS], &scheduling->threads, error) ||
        !read_unless_set(root, &rows[QUEUE_SIZE], &scheduling->queue_size, error) ||
        !read_unless_set(root, &rows[REASSIGN_THRESHOLD], &scheduling->reassign_threshold, error))
        return false;
    if (!scheduling->scheduler)
        scheduling->scheduler = scheduler_default;
    if (!scheduling->cpus.count)
        read_affinity(scheduling, root);
    unsigned runmode = RUNMODE_WORKERS;
    struct error why;
    if (!setting_read_choice(root, &rows[RUNMODE], &runmode, &why))
        log_warning("%s; ignoring it", why.text);
    if (!scheduling->threads)
        scheduling->threads = runmode == RUNMODE_SINGLE && !scheduling->runmode_given
                                  ? 1
                                  : read_capture_threads(root, interfaces);
    return true;
}

struct scheduling scheduling_defaults(void)
{
    struct scheduling scheduling = {0};
    struct error error;
    bool completed = scheduling_complete(&scheduling, NULL, (string_list){0}, &error);
    INVARIANT(completed);
    return scheduling;
}

struct engine_options setup_engine_options(const struct setup *setup,
                                           const struct scheduling *scheduling)
{
    size_t cpus = scheduling->cpus.count ? scheduling->cpus.count : engine_usable_cpus();
    size_t workers = cpus - (scheduling->dedicated_producer && cpus > 1);
    return (struct engine_options){
        .settings = setup->settings,
        .protocols = &setup->protocols,
        .detector = setup->detector,
        .scheduler = scheduling->scheduler,
        .threads =
            scheduling->threads ? scheduling->threads : (unsigned)MIN_OF(workers, MAX_WORKERS),
        .dedicated_producer = scheduling->dedicated_producer,
        .reassign_threshold = scheduling->reassign_threshold,
        .queue_size = scheduling->queue_size,
        .cpus = scheduling->cpus.items,
        .cpu_count = scheduling->cpus.count,
    };
}
