/*
 * The wire side of the control and metrics sockets. Control messages are JSON values, one after
 * another, and need not end in a newline. So a reader tells a value that is cut short from one
 * that is wrong.
 */
#pragma once

#include "sounder/error.h"
#include "sounder/json_parser.h"
#include "sounder/text.h"

enum reading { READING_WHOLE, READING_PARTIAL, READING_BAD };

enum { REQUEST_MAX_BYTES = 4096 };

/* Takes one JSON object or array off the cursor, if it is whole. The caller releases it. */
enum reading document_take(struct slice *cursor, json_t **value);
/* Whether the value is this string. It may be NULL. */
bool document_is(const json_t *value, const char *string);
/* Adds a string as it is, any other value as indented JSON, and nothing for NULL. */
void document_add_text(struct text *text, const json_t *value);

struct control_request {
    json_t *whole;                               /* the caller releases it */
    const json_t *version, *command, *arguments; /* each may be NULL; the first two are strings */
};

/* Both take a whole request off the cursor. One over REQUEST_MAX_BYTES is bad. */
enum reading control_request_take(struct slice *cursor, struct control_request *request);

struct metrics_request {
    struct slice method, path;
};

enum reading metrics_request_take(struct slice *cursor, struct metrics_request *request);

/* Adds a line or two for each command. */
void control_describe(struct text *help);
/* In the order in which suricatasc takes them. Empty past the last. */
struct slice control_argument_name(const char *command_name, size_t index);

/* A client of the control socket. */
struct control_link {
    int descriptor;
    struct text reply;
    json_t *answer;
};

/* Close the link also if this fails. A timeout of 0 waits for ever. */
bool control_connect(struct control_link *link, const char *path, unsigned timeout_seconds,
                     struct error *error);
/* `message` lives until the next call. A refusal is an error. `arguments` is an object in JSON, or
 * NULL. */
bool control_ask(struct control_link *link, const char *command, const struct text *arguments,
                 json_t **message, struct error *error);
void control_close(struct control_link *link);
