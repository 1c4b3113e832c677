/*
 * The `logging` section: where the program's own messages go, and in what form. Each message is
 * written by the thread that has it, with no queue, so the last words of a run are never left
 * behind.
 */
#pragma once

#include "sounder/settings.h"

struct logging;

/* From here on it gets every message. Those for files and syslog wait until logging_open. */
struct logging *logging_new(const struct settings *settings, struct error *error);
/*
 * Opens the files, or opens them again by name. The user who must later reopen them calls it first.
 * What cannot be opened is a warning, and never stops a sensor.
 */
void logging_open(struct logging *logging, const char *folder);
/* Messages go to standard error again. Accepts NULL. */
void logging_free(struct logging *logging);
