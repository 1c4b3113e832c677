/* The control socket's commands. Names, arguments and answers are Suricata's, where it has them. */
#pragma once

#include "parts.h"

struct call {
    struct daemon *daemon;
    struct client *client;
    const json_t *arguments;
    struct text message; /* one JSON value */
};

struct control_command {
    const char *name;
    const char *arguments; /* those that it needs, apart by spaces; then others [in-brackets] */
    const char *help;      /* NULL keeps it out of `sounder ctl --help` */
    bool (*run)(struct call *call); /* false for a refusal */
};

/* Each ends with {0}. */
extern const struct control_command sensor_commands[], rule_commands[], state_commands[],
    capture_commands[];

/* These give true and false, for a command to return. */
bool call_say(struct call *call, const char *message);
bool call_refuse(struct call *call, const char *format, ...) PRINTF_LIKE(2, 3);

/* An argument that the command needs. It is empty if it is a number. */
const char *call_text(const struct call *call, const char *name);
/* These leave *value alone if the argument is absent, and refuse the call if it is wrong. */
bool call_number(struct call *call, const char *name, uint64_t most, uint64_t *value);
bool call_switch(struct call *call, const char *name, bool *value);
