/* Words for the commands that the page offers. */
#pragma once

#include "sounder/text.h"

/* Adds one word of printable ASCII that a shell reads as `bytes`. */
void shell_quote(struct text *word, struct slice bytes);
