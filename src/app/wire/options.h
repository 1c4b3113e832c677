/* Reading the options of protocols. */
#pragma once

#include "sounder/settings.h"

/* The choices of a switch that may be `auto`, and those of `encryption-handling`. */
extern const char *const options_automatic[], *const options_handlings[];
enum { HANDLING_DEFAULT, HANDLING_TRACK_ONLY, HANDLING_BYPASS, HANDLING_FULL };

/* A bit for each of the row's choices that its list names. An unknown name only gets a warning. */
uint64_t options_read_names(const struct setting *node, const struct setting_row *row);
