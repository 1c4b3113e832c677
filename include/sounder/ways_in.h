/* The sources that are in the packets' path: pairs of interfaces, and Netfilter's queues. */
#pragma once

#include "sounder/capture.h"

enum copy_mode { COPY_NONE, COPY_TAP, COPY_IPS };

/* The one `copy-mode` of the inputs. Fails unless they are whole pairs, or none of them copies. */
bool pairs_find_mode(const struct capture_options *options, enum copy_mode *mode,
                     struct error *error);
/* For inputs whose mode was found not to be COPY_NONE. */
extern const struct capture_source capture_pairs;

/* A queue's name as an input is this and its number. */
#define QUEUE_NAME_PREFIX "NFQ#"
/* It needs CAP_NET_ADMIN for every verdict. In a build without the library it does not open. */
extern const struct capture_source capture_queues;
/* Reads the `nfq` section as opening would. */
bool queues_check_settings(const struct settings *settings, struct error *error);
