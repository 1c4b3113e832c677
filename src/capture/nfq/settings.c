#include "settings.h"

#include "sounder/ways_in.h"

enum {
    MODE,
    REPEAT_MARK,
    REPEAT_MASK,
    BYPASS_MARK,
    BYPASS_MASK,
    ROUTE_QUEUE,
    BATCH_COUNT,
    BUFFER_SIZE,
    NUMBERS_END,
    FAIL_OPEN = NUMBERS_END,
    MERGED_PACKETS,
};

static const char *const modes[] = {
    [NFQ_ACCEPT] = "accept", [NFQ_REPEAT] = "repeat", [NFQ_ROUTE] = "route", NULL};

static const struct setting_row rows[] = {
    [MODE] = {"mode", SETTING_CHOICE, "accept",
              "What a [queue](inline-links.md#a-queue) does with a packet that passes",
              .choices = modes},
    [REPEAT_MARK] = {"repeat-mark", SETTING_NUMBER, "1", "The mark that `repeat` gives a packet",
                     .most = UINT32_MAX},
    [REPEAT_MASK] = {"repeat-mask", SETTING_NUMBER, "1", "The bits of that mark that are set",
                     .most = UINT32_MAX},
    [BYPASS_MARK] = {"bypass-mark", SETTING_NUMBER, "0",
                     "The mark for packets of a flow that need not be queued any more",
                     .most = UINT32_MAX},
    [BYPASS_MASK] = {"bypass-mask", SETTING_NUMBER, "0", "The bits of that mark that are set",
                     .most = UINT32_MAX},
    [ROUTE_QUEUE] = {"route-queue", SETTING_NUMBER, NULL, "The queue that `route` sends packets to",
                     .most = UINT16_MAX},
    [BATCH_COUNT] = {"batchcount", SETTING_NUMBER, "256",
                     "The most packets that one verdict covers. None waits for others to come",
                     .most = UINT16_MAX},
    [BUFFER_SIZE] =
        {"buffer-size", SETTING_SIZE, "32mb",
         "The kernel's memory for packets that wait to be read, for all queues together",
         .least = 256 << 10, .most = 1 << 30},
    [FAIL_OPEN] = {"fail-open", SETTING_BOOL, "no",
                   .help = "Pass packets uninspected, rather than drop them, when that is full"},
    [MERGED_PACKETS] = {"merged-packets", SETTING_BOOL, "yes",
                        .help = "Take packets as offloads merged them. With `no` the kernel splits "
                                "them first, which is slower"},
    {0},
};

const struct setting_table nfq_settings = {"nfq", rows};

bool nfq_config_read(struct nfq_config *config, const struct settings *settings,
                     struct error *error)
{
    const struct setting *section = setting_find(settings_root(settings), "nfq");
    uint64_t numbers[NUMBERS_END] = {0};
    for (size_t i = REPEAT_MARK; i < NUMBERS_END; i++)
        if (!setting_read_number(section, &rows[i], &numbers[i], error))
            return false;
    *config = (struct nfq_config){
        .repeat = {(uint32_t)numbers[REPEAT_MARK], (uint32_t)numbers[REPEAT_MASK]},
        .bypass = {(uint32_t)numbers[BYPASS_MARK], (uint32_t)numbers[BYPASS_MASK]},
        .route_queue = (uint16_t)numbers[ROUTE_QUEUE],
        .batch_count = (unsigned)numbers[BATCH_COUNT],
        .buffer_bytes = numbers[BUFFER_SIZE],
    };
    unsigned mode = NFQ_ACCEPT;
    if (!setting_read_choice(section, &rows[MODE], &mode, error) ||
        !setting_read_bool(section, &rows[FAIL_OPEN], &config->fail_open, error) ||
        !setting_read_bool(section, &rows[MERGED_PACKETS], &config->merged_packets, error))
        return false;
    config->mode = mode;
    if (mode == NFQ_REPEAT && !nfq_mark_apply(config->repeat, 0))
        return setting_refuse(setting_at(section, &rows[MODE]),
                              "repeat-mark must set a bit of repeat-mask", error);
    return mode != NFQ_ROUTE || setting_is_given(section, &rows[ROUTE_QUEUE]) ||
           setting_refuse(setting_at(section, &rows[MODE]), "route needs a route-queue", error);
}

bool queues_check_settings(const struct settings *settings, struct error *error)
{
    return nfq_config_read(&(struct nfq_config){0}, settings, error);
}
