/* Messages for people. Control bytes and invalid UTF-8 in them are shown as \xNN. */
#pragma once

#include <stdbool.h>

#include "sounder/check.h"

/* Why a call failed: the file, line and cause, and what to do about it. */
struct error {
    char text[640];
};

/* Both return false, so that a caller can `return error_set(...)`. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

enum log_level { LEVEL_ERROR = 1, LEVEL_WARNING, LEVEL_NOTICE, LEVEL_INFO };

struct log_place {
    const char *file, *function;
    unsigned line;
};

#define LOG_PLACE ((struct log_place){__FILE__, __func__, __LINE__})

/* One line on standard error, or where logging.h sends it. Any thread. */
#define log_error(...) log_say(LEVEL_ERROR, LOG_PLACE, __VA_ARGS__)
#define log_warning(...) log_say(LEVEL_WARNING, LOG_PLACE, __VA_ARGS__)
#define log_notice(...) log_say(LEVEL_NOTICE, LOG_PLACE, __VA_ARGS__)
/* Only where the settings ask for it. */
#define log_info(...) log_say(LEVEL_INFO, LOG_PLACE, __VA_ARGS__)
void log_say(enum log_level level, struct log_place place, const char *format, ...)
    PRINTF_LIKE(3, 4);

struct log_message {
    enum log_level level;
    struct log_place place;
    const char *text; /* untrusted */
    bool in_table;    /* so the console puts nothing before it */
};

void log_send(const struct log_message *message);
/* Its usual line on standard error. */
void log_print(const struct log_message *message);

struct log_receiver {
    /* It must not log. */
    void (*receive)(struct log_receiver *receiver, const struct log_message *message);
};

/* For the whole process; NULL undoes it. Returns once the last receiver is no longer used. */
void log_redirect(struct log_receiver *receiver);
