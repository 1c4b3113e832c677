/* What --shard refuses and announces. */
#include "log.h"

#include "sounder/figure.h"

bool shard_log_open(struct outputs *outputs, struct error *error)
{
    const struct outputs_options *options = &outputs->options;
    if (!sensor_shard_read(options->settings, options->live, &outputs->shard, error))
        return false;
    if (outputs->shard.count && options->proto_config && options->proto_config->in_line)
        return error_set(error, "a shard cannot be inline, since it would pass other shards' "
                                "packets unseen; leave out --shard, and divide the traffic before "
                                "it reaches the sensors");
    if (outputs->shard.count && outputs->shard.mergeable)
        outputs->shard_log = must_allocate(1, sizeof *outputs->shard_log);
    return true;
}

static bool tags_differently(const struct rule *rule)
{
    for (const struct tag *tag = rule->shared_options ? rule->shared_options->tags : NULL; tag;
         tag = tag->next)
        if (tag->track != TRACK_FLOW || rule_spans_pairs(rule))
            return true;
    return false;
}

void outputs_tell_of_shard(const struct outputs *outputs, const struct ruleset *ruleset)
{
    const struct sensor_shard *shard = &outputs->shard;
    size_t spanning = 0, tagging = 0;
    if (!shard->count)
        return;
    for (size_t i = 0; i < ruleset->count; i++) {
        spanning += rule_spans_pairs(ruleset->rules[i]);
        tagging += outputs->needs.tags && tags_differently(ruleset->rules[i]);
    }
    log_notice("shard %u/%u: %s %s state across shards (thresholds, xbits or datasets)%s",
               shard->index + 1, shard->count, figure_count(spanning).text,
               spanning == 1 ? "rule keeps" : "rules keep",
               !spanning          ? ""
               : shard->mergeable ? "; this sensor decides their alerts for itself, and `sounder "
                                    "merge` decides them as one run would"
                                  : "; this sensor decides their alerts for itself");
    if (tagging && shard->count > 1)
        log_warning("rules whose tags each shard applies for itself, also in a merged log: %zu",
                    tagging);
}
