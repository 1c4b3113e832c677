/* A message as one line of text or of JSON, without the line feed. */
#pragma once

#include "sounder/error.h"
#include "sounder/text.h"

/* `format` has Suricata's fields, such as %z and %M. Without %M the message follows it. */
void log_line_add_text(struct text *line, const char *format, const struct log_message *message);
void log_line_add_json(struct text *line, const struct log_message *message);
