#include "sounder/shard.h"

enum { ID, TUNNELS, MERGEABLE };
enum { TUNNELS_AUTO, TUNNELS_BY_LAYER, TUNNELS_BY_FRAME };

static const struct setting_row rows[] = {
    [ID] = {"shard.id", SETTING_TEXT, NULL,
            .help = "As `--shard`: `K/N`, to inspect only that [shard](shards.md) of the traffic"},
    [TUNNELS] = {"shard.tunnels", SETTING_CHOICE, "auto",
                 "Whether a [tunnel's own packet](shards.md#tunnels) goes by its own addresses, as "
                 "in a replay, or with what it carries, as when live",
                 .choices = (const char *const[]){[TUNNELS_AUTO] = "auto",
                                                  [TUNNELS_BY_LAYER] = "by-layer",
                                                  [TUNNELS_BY_FRAME] = "by-frame",
                                                  NULL}},
    [MERGEABLE] = {"shard.mergeable", SETTING_BOOL, "yes",
                   .help = "Add to a shard's EVE logs what `sounder merge` needs"},
    {0},
};

const struct setting_table shard_settings = {"", rows};

bool sensor_shard_parse(struct slice text, struct sensor_shard *shard, struct error *error)
{
    uint64_t number = 0, count = 0;
    if (!slice_to_number(slice_split(&text, '/'), 10, &number) ||
        !slice_to_number(text, 10, &count) || !number || number > count ||
        count > MOST_SENSOR_SHARDS)
        return error_set(error, "expected K/N, such as 2/4, with K from 1 to N and N up to %d",
                         MOST_SENSOR_SHARDS);
    shard->index = (uint32_t)number - 1;
    shard->count = (uint32_t)count;
    return true;
}

bool sensor_shard_read(const struct settings *settings, bool live, struct sensor_shard *shard,
                       struct error *error)
{
    const struct setting *root = settings_root(settings);
    const char *id = setting_read_text(root, &rows[ID]);
    unsigned tunnels = TUNNELS_AUTO;
    struct error why;
    *shard = (struct sensor_shard){0};
    if (!setting_read_choice(root, &rows[TUNNELS], &tunnels, error) ||
        !setting_read_bool(root, &rows[MERGEABLE], &shard->mergeable, error))
        return false;
    shard->by_frame = tunnels == TUNNELS_AUTO ? live : tunnels == TUNNELS_BY_FRAME;
    shard->kernel_enters_tunnels = shard->by_frame && !setting_find(root, "overflow.listen");
    return !setting_is_given(root, &rows[ID]) ||
           sensor_shard_parse(slice_of_string(id ? id : ""), shard, &why) ||
           setting_refuse(setting_at(root, &rows[ID]), why.text, error);
}
