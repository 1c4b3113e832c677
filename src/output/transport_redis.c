/* Redis lists, channels and streams. An event counts as sent once the server has answered. */
#include <hiredis/hiredis.h>
#include <inttypes.h>
#include <stdio.h>

#include "sink.h"

enum { PIPELINE_DEPTH = 256, TIMEOUT_SECONDS = 2 };

struct redis {
    struct transport transport;
    char server[256], key[256], username[128], password[256];
    uint64_t port, stream_length;
    const char *command;
    bool exact_length, refusing;
    redisContext *context;
};

static const char *const modes[] = {"list",    "lpush",  "rpush", "channel",
                                    "publish", "stream", "xadd",  NULL};

enum { SERVER, PORT, USERNAME, PASSWORD, KEY, MODE, STREAM_LENGTH, TRIM_EXACT };

static const struct setting_row rows[] = {
    [SERVER] = {"redis.server", SETTING_TEXT, "127.0.0.1",
                .help = "The Redis server's address, or a socket's path"},
    [PORT] = {"redis.port", SETTING_NUMBER, "6379", "Its port", .least = 1, .most = UINT16_MAX},
    [USERNAME] = {"redis.username", SETTING_TEXT, NULL, .help = "The user to log in as"},
    [PASSWORD] = {"redis.password", SETTING_TEXT, NULL, .help = "The password to log in with"},
    [KEY] = {"redis.key", SETTING_TEXT, "suricata",
             .help = "The name of the list, channel or stream"},
    [MODE] = {"redis.mode", SETTING_CHOICE, "list", "How a record is sent", .choices = modes},
    [STREAM_LENGTH] = {"redis.stream-maxlen", SETTING_NUMBER, "100000",
                       "The length that a stream is trimmed to", .most = INT64_MAX},
    [TRIM_EXACT] = {"redis.stream-trim-exact", SETTING_BOOL, "no",
                    .help = "Trim to exactly that length"},
    {0},
};

const struct setting_table redis_settings = {LINE_OUTPUTS, rows};

static bool configure_redis(struct transport *transport, const struct sink_options *options,
                            struct error *error)
{
    static const char *const commands[] = {"LPUSH",   "LPUSH", "RPUSH", "PUBLISH",
                                           "PUBLISH", "XADD",  "XADD"};
    struct redis *redis = (struct redis *)transport;
    const struct setting *node = options->node;
    unsigned mode = 0;
    if (!transport_setting(node, &rows[SERVER], redis->server, sizeof redis->server, error) ||
        !transport_setting(node, &rows[KEY], redis->key, sizeof redis->key, error) ||
        !transport_setting(node, &rows[USERNAME], redis->username, sizeof redis->username, error) ||
        !transport_setting(node, &rows[PASSWORD], redis->password, sizeof redis->password, error) ||
        !setting_read_number(node, &rows[PORT], &redis->port, error) ||
        !setting_read_choice(node, &rows[MODE], &mode, error) ||
        !setting_read_number(node, &rows[STREAM_LENGTH], &redis->stream_length, error) ||
        !setting_read_bool(node, &rows[TRIM_EXACT], &redis->exact_length, error))
        return false;
    redis->command = commands[mode];
    (void)snprintf(transport->name, sizeof transport->name, "Redis at %s", redis->server);
    return true;
}

static void disconnect_redis(struct transport *transport)
{
    struct redis *redis = (struct redis *)transport;
    redisFree(redis->context);
    redis->context = NULL;
}

static bool greet(struct redis *redis, struct error *error)
{
    redisContext *context = redis->context;
    redisReply *reply = NULL;
    if (!redis->password[0])
        reply = redisCommand(context, "PING");
    else if (redis->username[0])
        reply = redisCommand(context, "AUTH %s %s", redis->username, redis->password);
    else
        reply = redisCommand(context, "AUTH %s", redis->password);
    bool accepted = (reply && reply->type != REDIS_REPLY_ERROR) ||
                    error_set(error, "cannot use %s: %s", redis->transport.name,
                              reply ? reply->str : context->errstr);
    freeReplyObject(reply);
    return accepted;
}

static bool connect_redis(struct transport *transport, struct error *error)
{
    struct redis *redis = (struct redis *)transport;
    struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    redis->context = strchr(redis->server, '/')
                         ? redisConnectUnixWithTimeout(redis->server, timeout)
                         : redisConnectWithTimeout(redis->server, (int)redis->port, timeout);
    if (!redis->context || redis->context->err ||
        redisSetTimeout(redis->context, timeout) != REDIS_OK)
        error_set(error, "cannot connect to %s: %s", transport->name,
                  redis->context ? redis->context->errstr : "out of memory");
    else if (greet(redis, error))
        return true;
    disconnect_redis(transport);
    return false;
}

static int append_command(const struct redis *redis, struct slice event)
{
    if (strcmp(redis->command, "XADD") != 0)
        return redisAppendCommand(redis->context, "%s %s %b", redis->command, redis->key,
                                  event.data, event.length);
    if (!redis->stream_length)
        return redisAppendCommand(redis->context, "XADD %s * eve %b", redis->key, event.data,
                                  event.length);
    return redisAppendCommand(redis->context, "XADD %s MAXLEN %s %" PRIu64 " * eve %b", redis->key,
                              redis->exact_length ? "=" : "~", redis->stream_length, event.data,
                              event.length);
}

static void take_reply(struct redis *redis, redisReply *reply)
{
    bool refused = reply->type == REDIS_REPLY_ERROR;
    if (refused && !redis->refusing)
        log_warning("%s refuses events: %s", redis->transport.name, reply->str);
    redis->refusing = refused;
    redis->transport.refused += refused;
    freeReplyObject(reply);
}

static enum send_result send_to_redis(struct transport *transport, struct slice *records,
                                      struct error *error)
{
    struct redis *redis = (struct redis *)transport;
    size_t waiting = 0;
    for (struct slice rest = *records; rest.length && waiting < PIPELINE_DEPTH; waiting++)
        if (append_command(redis, slice_split(&rest, '\n')) != REDIS_OK)
            break;
    for (void *reply = NULL; waiting && redisGetReply(redis->context, &reply) == REDIS_OK;
         waiting--) {
        take_reply(redis, reply);
        slice_split(records, '\n');
    }
    if (!redis->context->err)
        return SEND_DONE;
    error_set(error, "cannot write to %s: %s", transport->name, redis->context->errstr);
    return SEND_FAILED;
}

const struct transport_type transport_redis = {
    .name = "redis",
    .size = sizeof(struct redis),
    .may_be_down = true,
    .configure = configure_redis,
    .connect = connect_redis,
    .send = send_to_redis,
    .disconnect = disconnect_redis,
};
