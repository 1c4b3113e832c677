#pragma once

#include "sounder/rule.h"

/* [gid:sid:rev] and the rule's message. */
void text_add_rule_title(struct text *text, const struct rule *rule);
