/* DNS over HTTP/2 (RFC 8484). HTTP/2's parser calls these, which do nothing for other streams. */
#pragma once

#include "http/http2.h"

/* Renames the flow if the headers are those of a DNS message. */
void doh2_recognise(const struct headers *headers, struct proto_context *context);
/* These are about context->direction. */
void doh2_read_head(struct http2_stream *stream, struct proto_context *context);
void doh2_check_size(struct http2_stream *stream, struct proto_context *context);
void doh2_end_body(struct http2_stream *stream, struct proto_context *context);
/* True if the stream needs no `http` event besides. */
bool doh2_log(const struct http2_stream *stream, struct proto_context *context);
