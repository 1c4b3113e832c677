/* An event as the page holds it. */
#pragma once

#include "sounder/text.h"

enum { EXCERPT_LONGEST = 32 << 10 };

/*
 * Adds the members `event` and, if long values had to be shortened, `shortened` to an open object.
 * What cannot be parsed or made short enough becomes the member `text`.
 */
void excerpt_write(struct text *json, struct slice line);
