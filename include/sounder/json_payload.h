/* The two forms in which logs show bytes that need not be text. */
#pragma once

#include "sounder/text.h"

void text_add_base64(struct text *text, struct slice bytes);
void json_base64(struct text *json, const char *key, struct slice bytes);
/* ASCII and line ends stay, and any other byte becomes a dot. */
void json_printable(struct text *json, const char *key, struct slice bytes);
