/* One budget for all the memory that traffic can make the sensor use. */
#include <inttypes.h>

#include "sounder/common_settings.h"
#include "sounder/daemon.h"
#include "sounder/memcaps.h"

enum { LEAST_BUDGET = 16 << 20 };

/* Completes the key in `assignment`, and frees it. */
static bool assign_size(struct settings *settings, struct text *assignment, uint64_t size,
                        struct error *error)
{
    text_format(assignment, "=%" PRIu64 "%c", size, '\0');
    bool assigned = settings_assign(settings, assignment->data, error);
    text_free(assignment);
    return assigned;
}

/* NULL if the item is turned off. */
static const char *enabled_output(const struct setting *item)
{
    const struct setting *output = setting_first(item);
    return setting_is_disabled(output) ? NULL : output ? setting_name(output) : setting_text(item);
}

static const struct setting *first_output(const struct settings *settings)
{
    return setting_first(setting_at(settings_root(settings), &common_rows[COMMON_OUTPUTS]));
}

/* The item's name, if the cap is one of its settings. */
static const char *capped_output(const struct memcap *memcap, const struct setting *item)
{
    const char *name = enabled_output(item);
    return name && (!memcap->output || strcmp(name, memcap->output) == 0) ? name : NULL;
}

static size_t count_outputs(const struct settings *settings, const struct memcap *memcap)
{
    size_t count = 0;
    for (const struct setting *item = first_output(settings); item; item = setting_next(item))
        count += capped_output(memcap, item) != NULL;
    return count;
}

static bool assign_cap(struct settings *settings, const struct memcap *memcap, uint64_t size,
                       struct error *error)
{
    struct text key = {0};
    if (memcap->key && !memcap->output) {
        text_add_string(&key, memcap->key);
        return assign_size(settings, &key, size, error);
    }
    size_t count = count_outputs(settings, memcap);
    for (const struct setting *item = first_output(settings); item && count;
         item = setting_next(item)) {
        const char *name = capped_output(memcap, item);
        if (!name)
            continue;
        text_format(&key, "outputs.%s.%s.%s", setting_name(item), name,
                    memcap->key ? memcap->key : "queue-size");
        if (!assign_size(settings, &key, size / count, error))
            return false;
    }
    return true;
}

static unsigned percent_of(const struct settings *settings, const struct memcap *memcap)
{
    unsigned percent = memcap->percent;
    for (const struct memcap *other = memcap; memcap == memcap_table && other->name; other++)
        if (other->output && count_outputs(settings, other))
            percent -= other->percent;
    return percent;
}

bool budget_apply(struct settings *settings, struct error *error)
{
    const struct setting *memory = setting_at(settings_root(settings), &common_rows[COMMON_MEMORY]);
    uint64_t budget = 0;
    if (!setting_read_number(settings_root(settings), &common_rows[COMMON_MEMORY], &budget, error))
        return false;
    if (!setting_text(memory))
        return true;
    if (budget < LEAST_BUDGET)
        return setting_refuse(memory, "allow at least 16mb", error);
    for (const struct memcap *memcap = memcap_table; memcap->name; memcap++)
        if (memcap->percent &&
            !assign_cap(settings, memcap, budget / 100 * percent_of(settings, memcap), error))
            return false;
    return true;
}
