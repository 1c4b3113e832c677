/* Looking protocols and buffers up. The rule loader is handed these, as a rule_language. */
#pragma once

#include "sounder/message.h"

app_set apps_with(enum app_trait trait);
/* Those that run over IP_TCP, or over IP_UDP. */
app_set apps_over(unsigned transport);
/* The protocols that a name in a rule stands for; 0 if none has a parser. */
app_set apps_called(struct slice name);
/* The same, and those that carry them. */
app_set apps_named(struct slice name);
/* What the flows of a service such as https can be recognised as. */
app_set apps_of_service(struct slice name);

/* By enum buffer. It has unused rows, so walk it from BUFFER_PAYLOAD with buffer_next. */
extern const struct buffer_info buffer_table[];
/* BUFFER_NONE after the last. */
enum buffer buffer_next(enum buffer buffer);

void buffer_needs_add(struct buffer_needs *needs, enum buffer buffer);

/* Writes the buffer's first value under `key`, if the message has one. */
void json_field(struct text *json, const char *key, const struct message *message,
                enum buffer buffer);
