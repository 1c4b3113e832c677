#include "summary.h"

#include <stdio.h>

#include "sounder/daemon.h"
#include "sounder/memcaps.h"

enum { BAR_WIDTH = 30 };

static uint64_t count_of(const struct engine_statistics *statistics, enum counter counter)
{
    return counter_value(&statistics->counters, counter);
}

static double per_second(const struct engine_statistics *statistics, enum counter counter)
{
    return (double)count_of(statistics, counter) / MAX_OF(statistics->seconds, 1e-9);
}

static uint64_t dropped(const struct engine_statistics *statistics)
{
    return count_of(statistics, COUNTER_CAPTURE_KERNEL_DROPS);
}

static bool hit_memory_cap(const struct engine_statistics *statistics)
{
    return memcap_hits(&statistics->counters) > 0;
}

/* The counters of a kind that are not zero, the largest first. */
static void add_counters(struct text *out, const struct engine_statistics *statistics,
                         enum counter_kind kind, const char *title, size_t most)
{
    bool shown[COUNTER_LIMIT] = {0};
    for (size_t rank = 0;; rank++) {
        enum counter largest = COUNTER_NONE;
        for (enum counter counter = counter_next(COUNTER_NONE); counter;
             counter = counter_next(counter))
            if (counter_table[counter].kind == kind && !shown[counter] &&
                count_of(statistics, counter) > count_of(statistics, largest))
                largest = counter;
        if (!largest)
            return;
        if (rank == most) {
            text_format(out, "  %-10s and more; --summary FILE has them all\n", "");
            return;
        }
        shown[largest] = true;
        text_format(out, "  %-10s %s %s\n", rank ? "" : title,
                    figure_count(count_of(statistics, largest)).text, counter_table[largest].name);
    }
}

static void add_workers(struct text *out, const struct summary *summary)
{
    const struct engine_statistics *statistics = summary->statistics;
    text_format(
        out, "  %-10s %s, %s producer: %s flows moved, %s spread in %s parcels (at most %s out)\n",
        "Scheduler", summary->engine->scheduler->name,
        summary->engine->dedicated_producer ? "dedicated" : "shared",
        figure_count(count_of(statistics, COUNTER_FLOWS_MOVED)).text,
        figure_count(count_of(statistics, COUNTER_FLOWS_SPREAD)).text,
        figure_count(count_of(statistics, COUNTER_PARCELS)).text,
        figure_count(statistics->reorder_peak).text);
    for (unsigned i = 0; i < statistics->worker_count; i++) {
        const struct worker_statistics *worker = &statistics->workers[i];
        double busy = (double)worker->busy_nanoseconds / 1e9;
        text_format(out, "  Worker %-3u %s packets, %s scanned, busy %.2f s (%.0f%%)\n", i,
                    figure_count(worker->packets).text,
                    figure_scaled((double)worker->scanned_bytes, "B").text, busy,
                    100 * busy / MAX_OF(statistics->seconds, 1e-9));
    }
}

static void add_rules(struct text *out, const struct ruleset *ruleset)
{
    text_format(out, "  %-10s %s loaded, %s skipped", "Rules", figure_count(ruleset->count).text,
                figure_count(ruleset->problem_count).text);
    if (ruleset->unmet_count)
        text_format(out, ", %s left out as their `requires` asks",
                    figure_count(ruleset->unmet_count).text);
    if (ruleset->list_lines_skipped)
        text_format(out, "; lines of lists skipped: %s",
                    figure_count(ruleset->list_lines_skipped).text);
    text_add_char(out, '\n');
}

static void add_upstream_loss(struct text *out, const struct engine_statistics *statistics)
{
    uint64_t unseen = count_of(statistics, COUNTER_TCP_GAP_BYTES);
    uint64_t all = unseen + count_of(statistics, COUNTER_TCP_BYTES);
    if (unseen)
        text_format(out, "  %-10s %s (%.2f%%) of acknowledged TCP data\n", "Not seen",
                    figure_scaled((double)unseen, "B").text, 100 * (double)unseen / (double)all);
}

static void add_unread(struct text *out, const struct engine_statistics *statistics)
{
    uint64_t unread = count_of(statistics, COUNTER_CAPTURE_UNREAD_BYTES);
    if (unread)
        text_format(out, "  %-10s %s bytes, from where a capture is damaged or cut short\n",
                    "Not read", figure_count(unread).text);
}

static void add_device(struct text *out, const struct engine_statistics *statistics)
{
    uint64_t batches = count_of(statistics, COUNTER_DEVICE_BATCHES);
    uint64_t fallen_back = count_of(statistics, COUNTER_DEVICE_OVERFLOWS) +
                           count_of(statistics, COUNTER_DEVICE_FAILURES);
    if (!batches && !fallen_back)
        return;
    double bytes = (double)count_of(statistics, COUNTER_DEVICE_BYTES);
    text_format(out,
                "  %-10s %s scanned (%.0f%% of all) in %s batches; %s more fell back to the CPU\n",
                "Device", figure_scaled(bytes, "B").text,
                100 * bytes / (double)MAX_OF(count_of(statistics, COUNTER_SCANNED_BYTES), 1),
                figure_count(batches).text, figure_count(fallen_back).text);
}

static void add_overflow(struct text *out, const struct engine_statistics *statistics,
                         const char *title, enum counter flows, enum counter packets)
{
    if (count_of(statistics, flows))
        text_format(out, "  %-10s %s flows in %s packets, as overflow\n", title,
                    figure_count(count_of(statistics, flows)).text,
                    figure_count(count_of(statistics, packets)).text);
}

static void add_offload(struct text *out, const struct engine_statistics *statistics)
{
    uint64_t batches = count_of(statistics, COUNTER_OFFLOAD_BATCHES);
    uint64_t failures = count_of(statistics, COUNTER_OFFLOAD_FAILURES);
    if (!batches && !failures)
        return;
    double bytes = (double)count_of(statistics, COUNTER_OFFLOAD_BYTES);
    double raw = bytes + (double)count_of(statistics, COUNTER_OFFLOAD_RESCANNED);
    text_format(out,
                "  %-10s %s scanned (%.0f%% of the raw bytes) in %s batches; %s more fell back to "
                "the CPU\n",
                "Offload", figure_scaled(bytes, "B").text, 100 * bytes / MAX_OF(raw, 1),
                figure_count(batches).text, figure_count(failures).text);
}

void summary_print(const struct summary *summary)
{
    const struct engine_statistics *statistics = summary->statistics;
    struct text out = {0};
    uint64_t alerts = count_of(statistics, COUNTER_ALERTS);
    text_format(&out, "%s alert%s from %s packets (%s) in %.2f s: %s, %s\n",
                figure_count(alerts).text, alerts == 1 ? "" : "s",
                figure_count(count_of(statistics, COUNTER_FRAMES)).text,
                figure_scaled((double)count_of(statistics, COUNTER_FRAME_BYTES), "B").text,
                statistics->seconds,
                figure_scaled(8 * per_second(statistics, COUNTER_FRAME_BYTES), "b/s").text,
                figure_scaled(per_second(statistics, COUNTER_FRAMES), "pps").text);
    add_rules(&out, summary->ruleset);
    text_format(&out, "  %-10s %s\n", "Flows",
                figure_count(count_of(statistics, COUNTER_FLOWS)).text);
    add_overflow(&out, statistics, "Sent", COUNTER_OVERFLOW_FLOWS_SENT,
                 COUNTER_OVERFLOW_PACKETS_SENT);
    add_overflow(&out, statistics, "Received", COUNTER_OVERFLOW_FLOWS_RECEIVED,
                 COUNTER_OVERFLOW_PACKETS_RECEIVED);
    add_workers(&out, summary);
    add_device(&out, statistics);
    add_offload(&out, statistics);
    add_counters(&out, statistics, COUNTS_ANOMALY, "Anomalies", 5);
    add_counters(&out, statistics, COUNTS_SKIPPED, "Skipped", SIZE_MAX);
    add_counters(&out, statistics, COUNTS_LOSS, "Lost", SIZE_MAX);
    add_counters(&out, statistics, COUNTS_MEMCAP, "At a cap", SIZE_MAX);
    add_upstream_loss(&out, statistics);
    add_unread(&out, statistics);
    for (unsigned i = 0; i < HINTS; i++)
        if (hint_for(i, &statistics->counters))
            text_format(&out, "Hint: %s.\n", hint_for(i, &statistics->counters));
    if (hit_memory_cap(statistics))
        text_add_string(&out, "A memory cap was hit, so another run may raise other alerts.\n");
    text_add_char(&out, '\0');
    for (char *rest = out.data; *rest;)
        log_send(&(struct log_message){LEVEL_NOTICE, LOG_PLACE, strsep(&rest, "\n"), true});
    text_free(&out);
}

static void add_workers_json(struct text *json, const struct engine_statistics *statistics)
{
    json_open_array(json, "workers");
    for (unsigned i = 0; i < statistics->worker_count; i++) {
        json_open_object(json, NULL);
        json_number(json, "packets", statistics->workers[i].packets);
        json_number(json, "scanned_bytes", statistics->workers[i].scanned_bytes);
        json_real(json, "busy_seconds", (double)statistics->workers[i].busy_nanoseconds / 1e9);
        json_close_object(json);
    }
    json_close_array(json);
}

void summary_json(const struct summary *summary, struct text *json)
{
    const struct engine_statistics *statistics = summary->statistics;
    json_open_object(json, NULL);
    json_number(json, "packets", count_of(statistics, COUNTER_FRAMES));
    json_number(json, "bytes", count_of(statistics, COUNTER_FRAME_BYTES));
    json_number(json, "dropped", dropped(statistics));
    json_number(json, "unread_bytes", count_of(statistics, COUNTER_CAPTURE_UNREAD_BYTES));
    json_number(json, "alerts", count_of(statistics, COUNTER_ALERTS));
    json_real(json, "seconds", statistics->seconds);
    json_real(json, "cpu_seconds", statistics->cpu_seconds);
    json_number(json, "flows", count_of(statistics, COUNTER_FLOWS));
    json_bool(json, "hit_memory_cap", hit_memory_cap(statistics));
    json_open_object(json, "rules");
    json_number(json, "loaded", summary->ruleset->count);
    json_number(json, "skipped", summary->ruleset->problem_count);
    json_number(json, "unmet", summary->ruleset->unmet_count);
    json_number(json, "list_lines_skipped", summary->ruleset->list_lines_skipped);
    json_close_object(json);
    json_open_array(json, "hints");
    for (unsigned i = 0; i < HINTS; i++)
        if (hint_for(i, &statistics->counters))
            json_string(json, NULL, hint_for(i, &statistics->counters));
    json_close_array(json);
    json_string(json, "scheduler", summary->engine->scheduler->name);
    json_string(json, "producer", summary->engine->dedicated_producer ? "dedicated" : "shared");
    add_workers_json(json, statistics);
    json_number(json, "flows_moved", count_of(statistics, COUNTER_FLOWS_MOVED));
    json_open_object(json, "reorder");
    json_number(json, "flows", count_of(statistics, COUNTER_FLOWS_SPREAD));
    json_number(json, "parcels", count_of(statistics, COUNTER_PARCELS));
    json_number(json, "waited", count_of(statistics, COUNTER_PARCELS_WAITED));
    json_number(json, "peak", statistics->reorder_peak);
    json_close_object(json);
    json_open_object(json, "counters");
    for (enum counter counter = counter_next(COUNTER_NONE); counter;
         counter = counter_next(counter))
        json_number(json, counter_table[counter].name, count_of(statistics, counter));
    json_close_object(json);
    json_close_object(json);
    text_add_char(json, '\n');
}

void progress_show(const struct engine_statistics *statistics, struct capture_progress progress)
{
    struct text line = {0};
    text_add_char(&line, '\r');
    if (progress.total) {
        double done = MIN_OF((double)progress.done / (double)progress.total, 1);
        for (int cell = 0; cell < BAR_WIDTH; cell++)
            text_add_char(&line, cell < done * BAR_WIDTH ? '#' : '.');
        text_format(&line, " %3.0f%%  ", 100 * done);
    }
    text_format(&line, "%s  %s  %s alerts\033[K\r",
                figure_scaled((double)count_of(statistics, COUNTER_FRAME_BYTES), "B").text,
                figure_scaled(8 * per_second(statistics, COUNTER_FRAME_BYTES), "b/s").text,
                figure_count(count_of(statistics, COUNTER_ALERTS)).text);
    (void)fwrite(line.data, 1, line.length, stderr);
    text_free(&line);
}

void progress_clear(void)
{
    (void)fputs("\r\033[K", stderr);
}
