/* Fills in page.html. The data is gzipped and in base64, so no byte of a log can be markup. */
#pragma once

#include "sounder/text.h"

void page_write(struct text *page, struct slice json);
