/* `requires`: a rule's conditions on the engine that loads it. */
#pragma once

#include "sounder/keyword.h"

bool requires_parse(struct rule_builder *builder, struct slice value);
/* Of the Suricata whose rules are read. */
unsigned requires_major_version(const struct rule_builder *builder);
