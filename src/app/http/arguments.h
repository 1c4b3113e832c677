/* The arguments of Snort 3's HTTP buffers, such as `http_header: field host`. */
#pragma once

#include "sounder/keyword.h"

enum argument_result http_buffer_argument(struct rule_builder *builder, struct slice name,
                                          struct slice argument, struct buffer_choice *choice);
