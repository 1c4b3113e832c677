/* Keywords that measure the buffer: its length and its entropy. */
#pragma once

#include "sounder/keyword.h"

bool measure_parse_isdataat(struct rule_builder *builder, struct slice value);
bool measure_parse_bsize(struct rule_builder *builder, struct slice value);
bool measure_parse_entropy(struct rule_builder *builder, struct slice value);
