#pragma once

#include "sounder/proto.h"

void mail_describe(const struct message *message, const struct proto_config *config,
                   struct text *json);
