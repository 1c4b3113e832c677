/* Finds the files in an upload of type multipart/form-data. */
#pragma once

#include "sounder/file.h"

enum { MULTIPART_MAX_BOUNDARY = 200, MULTIPART_MAX_LINE = 8 << 10 };

struct multipart;

/* `parts` numbers the files and must outlive this. NULL at the memory cap, which is counted. */
struct multipart *multipart_new(struct proto_context *context, struct slice boundary,
                                uint32_t *parts);
void multipart_add(struct multipart *multipart, struct proto_context *context,
                   struct file_owner owner, struct slice data);
void multipart_gap(struct multipart *multipart, struct proto_context *context,
                   struct file_owner owner, uint64_t length);
/* Delivers a file that is still open. `whole` says that the body has ended, and all was added. */
void multipart_finish(struct multipart *multipart, struct proto_context *context,
                      struct file_owner owner, bool whole);
void multipart_free(struct multipart *multipart, struct pool *pool);
