/* --write-passed: the frames that a replay would have let through. */
#pragma once

#include "sounder/capture.h"

struct passed_file;

/* It is pcapng if its name says so, and else pcap. */
struct passed_file *passed_file_open(const char *path, struct error *error);
void passed_file_add(struct passed_file *file, const struct frame *frame);
bool passed_file_close(struct passed_file *file, struct error *error);
