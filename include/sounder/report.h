/*
 * Turns EVE logs, Sounder's or Suricata's, into one HTML page that needs nothing else.
 *
 * The first pass over the logs counts every alert and chooses those that the page will list. If
 * there are DNS events, another finds the look-up before each. The last collects all these and the
 * other events of the alerts' flows, which may come earlier or later. So memory and the page's size
 * are bounded, however long the logs are. Lines are only skimmed, and those that go into the page
 * are parsed in full.
 */
#pragma once

#include "sounder/error.h"
#include "sounder/text.h"

struct report_input {
    const char *const *paths; /* as log_reader.h takes them */
    size_t path_count;
    const char *folder; /* where the page says that packets and files are; NULL for each log's */
};

struct report_totals {
    uint64_t events, alerts;
    uint64_t listed;  /* alerts that the page holds in full */
    uint64_t damaged; /* lines, and compressed files that end in damage */
    /* Where the first damage is. */
    char damaged_path[4096];
    uint64_t damaged_line;
};

/* Fails only if a log cannot be read. */
bool report_logs(const struct report_input *input, struct text *page, struct report_totals *totals,
                 struct error *error);
