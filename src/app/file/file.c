#include "sounder/file.h"

#include "digests.h"
#include "pieces.h"
#include "types.h"

enum {
    KEPT_EIGHTHS = 4,       /* of the memory cap: past that, a file keeps only its window */
    USUAL_KEPT = 100 << 10, /* the default limit on bodies, so that most grow only once */
};

struct file {
    buffer_set buffers; /* the wanted ones among those that windows are delivered as */
    enum buffer body;   /* the protocol's own among them, or 0 */
    struct bytes kept;  /* the window, after the earlier bytes that wait for a sweep */
    struct digests *digests;
    struct pieces *pieces;
    struct bytes magic;
    uint64_t size;     /* so far, with gaps */
    uint64_t origin;   /* of the window's first byte */
    uint64_t limit;    /* of the bytes that windows hold */
    uint64_t measured; /* how far the size, the digests and the pieces go, if past the limit */
    uint64_t expected; /* size, or 0 */
    uint64_t range[2]; /* its first and last byte in a longer file, or zeros */
    uint32_t earlier;  /* how many bytes are kept before the window */
    uint32_t reach;    /* how many a sweep leaves for the next; 0 if no rule needs sweeps */
    uint32_t full;     /* the length at which this window is delivered */
    uint32_t step;
    uint32_t seen;  /* bytes of the window that were delivered */
    uint32_t shown; /* ...or sent early */
    uint32_t part;
    uint16_t name_length;
    uint8_t state; /* enum file_state */
    bool is_file, named, announced;
    bool wanted;
    bool windowed; /* its first window is wanted, or all of them */
    bool past_limit, began_early, closing;
    bool swept; /* and nothing has been added since */
    uint8_t name[];
};

static uint32_t window_size(uint64_t setting, uint64_t least)
{
    return (uint32_t)MIN_OF(MAX_OF(setting, least), FILE_MAX_WINDOW);
}

static enum buffer own_buffer(const struct proto_context *context, buffer_set buffers)
{
    enum buffer body = protocol_table[context->app]->bodies[TO_SERVER];
    return buffers & BUFFER_BIT(body) ? body : protocol_table[context->app]->bodies[TO_CLIENT];
}

/* As in Suricata, an HTTP/1 body ends at its limit for every purpose but the store's. */
static uint64_t measured_length(const struct proto_context *context, uint64_t limit)
{
    limit = file_read_limit(context, limit);
    return limit ? limit : UINT64_MAX;
}

struct file *file_open(struct proto_context *context, const struct body_limits *limits,
                       buffer_set buffers, struct slice name, uint32_t part)
{
    bool is_file = (buffers & BUFFER_BIT(BUFFER_FILE_DATA)) != 0;
    name = slice_head(name, is_file ? FILE_MAX_NAME : 0);
    struct file *file = pool_take(context->pool, sizeof *file + name.length);
    if (!file) {
        counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
        return NULL;
    }
    bool digested = is_file && (context->wanted & DIGEST_BUFFERS);
    bool measured = digested || (is_file && proto_wants(context, BUFFER_FILE_SIZE));
    const buffer_set of_start = BUFFER_BIT(BUFFER_FILE_MAGIC) | BUFFER_BIT(BUFFER_FILE_BEGUN);
    bool windowed = (buffers | (is_file ? of_start : 0)) & context->wanted;
    *file = (struct file){
        .buffers = buffers & context->wanted,
        .body = own_buffer(context, buffers),
        .digests = digested ? digests_new(context->pool, context->wanted) : NULL,
        .pieces = is_file && pieces_are_storable(context) ? pieces_new(context, true) : NULL,
        .measured = measured ? measured_length(context, limits->limit) : 0,
        .limit = limits->limit ? limits->limit : UINT64_MAX,
        .full = window_size(limits->first_window, 2UL * FILE_OVERLAP),
        .step = window_size(limits->window, FILE_LEAST_STEP),
        .reach = buffers & context->swept ? (uint32_t)context->config->reach : 0,
        .part = part,
        .name_length = (uint16_t)name.length,
        .is_file = is_file,
        .named = is_file && name.data,
        .wanted = measured || windowed,
        .windowed = windowed,
    };
    if (name.length)
        memcpy(file->name, name.data, name.length);
    if (digested && !file->digests)
        counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
    if (file->wanted)
        counter_bump(context->counters, COUNTER_FILE_OPENED);
    return file;
}

struct file *file_open_beside(const struct file *file, struct proto_context *context,
                              uint16_t number)
{
    if (!file)
        return NULL;
    return file_open(context, &context->config->files, BUFFER_BIT(BUFFER_FILE_DATA),
                     slice_of(file->name, file->name_length), file->part ^ (uint32_t)number << 16);
}

bool file_wants_more(const struct file *file)
{
    return file && file->wanted;
}

void file_expect(struct file *file, uint64_t length)
{
    if (file)
        file->expected = length;
}

void file_set_range(struct file *file, struct proto_context *context, struct file_range range)
{
    if (!file)
        return;
    file->range[0] = range.start;
    file->range[1] = range.end;
    uint64_t length = range.end - range.start + 1;
    if (!context->files_logged || !proto_wants(context, BUFFER_FILE_PIECE) ||
        length >= range.total || length > file->measured)
        return;
    if (!file->pieces)
        file->pieces = pieces_new(context, false);
    if (file->pieces)
        file->pieces->next.range = range;
}

struct slice file_window(const struct file *file)
{
    return file ? slice_from(bytes_slice(&file->kept), file->earlier) : (struct slice){0};
}

static void add_window(const struct file *file, struct proto_context *context, struct slice window,
                       uint32_t skipped)
{
    const enum buffer buffers[] = {file->body, BUFFER_FILE_DATA};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (buffers[i] && file->buffers & BUFFER_BIT(buffers[i]))
            message_add_window(context, buffers[i],
                               window.data ? slice_from(window, skipped) : SLICE(""),
                               file->origin + skipped);
}

/* What a file's first message brings, and the later ones repeat. */
static void add_start(struct file *file, struct proto_context *context, struct slice window)
{
    if (!file->announced && !file->origin && window.length && context->magic &&
        proto_wants(context, BUFFER_FILE_MAGIC) &&
        !bytes_add(&file->magic, context->pool, file_magic_describe(context, window)))
        counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
    void (*add)(struct proto_context *, enum buffer, struct slice) =
        file->announced ? message_add_known : message_add;
    if (file->named)
        add(context, BUFFER_FILE_NAME, slice_of(file->name, file->name_length));
    if (file->magic.length)
        add(context, BUFFER_FILE_MAGIC, bytes_slice(&file->magic));
    if (proto_wants(context, BUFFER_FILE_BEGUN))
        add(context, BUFFER_FILE_BEGUN, SLICE(""));
}

enum occasion { WINDOW_IS_FULL, SWEEP_IS_DUE, FILE_HAS_ENDED };

static void deliver(struct file *file, struct proto_context *context, struct file_owner owner,
                    struct slice window, enum occasion occasion)
{
    bool last = occasion == FILE_HAS_ENDED;
    owner.begin_message(owner.owner, context);
    context->message.part = file->part;
    context->message.has_window = true;
    context->message.last_window = last || file->size >= file->limit;
    context->message.more_windows = file->reach && !last && file->size < file->limit;
    if (occasion != WINDOW_IS_FULL && !file->swept) {
        context->message.earlier = file->earlier;
        file->swept = true;
    }
    buffer_set was_fresh = context->message.fresh;
    add_window(file, context, window, 0);
    if (window.length <= file->seen && file->announced)
        context->message.fresh = was_fresh;
    uint8_t size[FILE_SIZE_LENGTH + sizeof file->range];
    if (file->is_file || file->named)
        add_start(file, context, window);
    if (file->is_file) {
        file_write_size(size, file->size, file->state);
        memcpy(size + FILE_SIZE_LENGTH, file->range, sizeof file->range);
        (last ? message_add
              : message_add_known)(context, BUFFER_FILE_SIZE,
                                   slice_of(size, file->range[1] ? sizeof size : FILE_SIZE_LENGTH));
    }
    if (file->digests && last)
        digests_deliver(file->digests, context, file->state == FILE_CLOSED);
    if (UNLIKELY(file->pieces) && last)
        pieces_deliver(file->pieces, context, false);
    message_send(context, last && file->is_file ? MESSAGE_FILE_END : 0);
    file->announced = true;
    file->seen = (uint32_t)window.length;
}

/* Inline, rules see each packet's bytes before it is forwarded. The windows stay as they are. */
static void deliver_early(struct file *file, struct proto_context *context, struct file_owner owner)
{
    struct slice window = file_window(file);
    if (!file->buffers || window.length <= file->shown)
        return;
    uint32_t skipped = file->shown - MIN_OF(file->shown, FILE_OVERLAP);
    owner.begin_message(owner.owner, context);
    struct message *message = &context->message;
    message->part = file->part;
    message->has_window = message->is_early = true;
    message->earlier = file->earlier + skipped;
    message->scanned = file->shown - skipped;
    add_window(file, context, window, skipped);
    if (file->named)
        message_add_known(context, BUFFER_FILE_NAME, slice_of(file->name, file->name_length));
    if (file->magic.length)
        message_add_known(context, BUFFER_FILE_MAGIC, bytes_slice(&file->magic));
    message_send(context, 0);
    file->shown = (uint32_t)window.length;
    file->began_early = true;
}

static bool has_news(const struct file *file)
{
    return file_window(file).length > file->seen || (file->earlier && !file->swept);
}

/* A file may stay open for long after its limit, and its last message brings the window again. */
static void keep_only_window(struct file *file, struct pool *pool)
{
    struct bytes window = {0};
    if (!file->earlier || !bytes_add(&window, pool, file_window(file)))
        return;
    bytes_free(&file->kept, pool);
    file->kept = window;
    file->earlier = 0;
}

static void deliver_full(struct file *file, struct proto_context *context, struct file_owner owner)
{
    if (file->reach && budget_exceeds(context->pool->budget, KEPT_EIGHTHS)) {
        counter_bump(context->counters, COUNTER_REACH_MEMCAP);
        file->reach = 0;
    }
    bool sweeps = file->size == file->limit || file->kept.length >= 2 * file->reach;
    deliver(file, context, owner, file_window(file), sweeps ? SWEEP_IS_DUE : WINDOW_IS_FULL);
    if (file->size == file->limit)
        keep_only_window(file, context->pool);
}

/* Moves a full window on. A sweep has let all go but the bytes within reach of those to come. */
static void slide(struct file *file)
{
    file->origin += file->full - FILE_OVERLAP;
    if (file->swept)
        bytes_drop_front(&file->kept,
                         file->kept.length -
                             MIN_OF(file->kept.length, MAX_OF(file->reach, FILE_OVERLAP)));
    file->earlier = file->kept.length - FILE_OVERLAP;
    file->seen = file->shown = FILE_OVERLAP;
    file->full = FILE_OVERLAP + file->step;
}

/* How many bytes the window still takes. */
static size_t make_room(struct file *file)
{
    if (file_window(file).length == file->full)
        slide(file);
    return MIN_OF(file->full - file_window(file).length, file->limit - file->size);
}

static void send_piece(struct file *file, struct proto_context *context, struct file_owner owner)
{
    owner.begin_message(owner.owner, context);
    context->message.part = file->part;
    pieces_deliver(file->pieces, context,
                   context->storage.matches_late || file->pieces->next.offset < file->limit);
    message_send(context, 0);
}

static void measure(struct file *file, struct proto_context *context, struct file_owner owner,
                    struct slice data)
{
    if (file->digests && data.length)
        digests_add(file->digests, data);
    file->size += data.length;
    uint64_t coming = file->expected - MIN_OF(file->expected, file->size);
    while (UNLIKELY(file->pieces) && data.length &&
           pieces_gather(file->pieces, context, &data, coming))
        send_piece(file, context, owner);
}

static void pass_limit(struct file *file, struct proto_context *context, struct file_owner owner,
                       struct slice excess)
{
    if (!file->past_limit)
        counter_bump(context->counters, COUNTER_FILE_PAST_LIMIT);
    file->past_limit = true;
    uint64_t room = file->measured - MIN_OF(file->measured, file->size);
    measure(file, context, owner, slice_head(excess, room));
    if (excess.length > room) {
        file->wanted = false;
        file->state |= FILE_TRUNCATED;
    }
}

static uint8_t *reserve(struct file *file, struct proto_context *context, size_t room)
{
    if (file->earlier && file->size < USUAL_KEPT)
        room = MAX_OF(room, USUAL_KEPT + 1 - file->size);
    uint8_t *space = bytes_reserve(&file->kept, context->pool, room);
    if (!space) {
        counter_bump(context->counters, COUNTER_PROTO_MEMCAP);
        file->wanted = false;
        file->state |= FILE_TRUNCATED;
    }
    return space;
}

uint8_t *file_space(struct file *file, struct proto_context *context, size_t *room)
{
    if (!file_wants_more(file))
        return NULL;
    if (file->size < file->limit)
        *room = make_room(file);
    else /* one byte tells a longer file from one that just fits */
        *room = file->size < file->measured ? FILE_LEAST_STEP : 1;
    return reserve(file, context, *room);
}

void file_commit(struct file *file, struct proto_context *context, struct file_owner owner,
                 size_t length)
{
    if (!file || !length)
        return;
    struct slice added = slice_of(file->kept.data + file->kept.length, length);
    if (file->size >= file->limit) {
        pass_limit(file, context, owner, added);
        return;
    }
    measure(file, context, owner, added);
    file->kept.length += (uint32_t)length;
    file->swept = false;
    if (UNLIKELY(context->config->in_line) && !file->closing)
        deliver_early(file, context, owner);
    if (file_window(file).length == file->full || file->size == file->limit)
        deliver_full(file, context, owner);
}

void file_add(struct file *file, struct proto_context *context, struct file_owner owner,
              struct slice data)
{
    while (data.length && file_wants_more(file)) {
        if (file->size >= file->limit) {
            pass_limit(file, context, owner, data);
            return;
        }
        struct slice piece = slice_head(data, file->limit - file->size);
        if (file->windowed) {
            size_t room = make_room(file);
            piece = slice_head(piece, room);
            uint64_t coming = file->expected > file->size ? file->expected - file->size : 0;
            if (file->reach && file->size < USUAL_KEPT)
                room = MAX_OF(room, USUAL_KEPT - file->size);
            uint8_t *space = reserve(file, context, MAX_OF(piece.length, MIN_OF(room, coming)));
            if (!space)
                return;
            memcpy(space, piece.data, piece.length);
            file_commit(file, context, owner, piece.length);
        } else {
            measure(file, context, owner, piece);
        }
        data = slice_from(data, piece.length);
    }
}

/* The file ends where its receiver stopped reading. What was sent after that is only inspected. */
static void end_at_open_hole(struct file *file, struct proto_context *context,
                             struct file_owner owner, uint64_t received)
{
    file->state |= received ? FILE_TRUNCATED | FILE_HAS_GAPS : FILE_TRUNCATED;
    file->size += received;
    deliver(file, context, owner, file_window(file), FILE_HAS_ENDED);
    file->size -= received;
    digests_free(file->digests, context->pool);
    pieces_free(file->pieces, context->pool);
    file->digests = NULL;
    file->pieces = NULL;
    file->measured = 0;
    file->is_file = false;
}

void file_gap(struct file *file, struct proto_context *context, struct file_owner owner,
              uint64_t length)
{
    if (!file_wants_more(file) || !length)
        return;
    if (context->hole_is_open && file->is_file && context->gap_received < length)
        end_at_open_hole(file, context, owner, context->gap_received);
    if (has_news(file))
        deliver(file, context, owner, file_window(file), SWEEP_IS_DUE);
    if (file->pieces && file->pieces->gathered.length)
        send_piece(file, context, owner);
    file->state |= FILE_HAS_GAPS;
    file->size += MIN_OF(length, UINT64_MAX - file->size);
    if (file->pieces)
        file->pieces->next.offset = file->size;
    file->origin = file->size;
    file->kept.length = file->earlier = file->seen = file->shown = 0;
}

static void end(struct file *file, struct proto_context *context, struct file_owner owner,
                struct slice window, bool whole)
{
    if (!(file->state & FILE_TRUNCATED))
        file->state |= whole ? FILE_CLOSED : FILE_TRUNCATED;
    if (file->is_file || file->began_early || window.length > file->seen || has_news(file))
        deliver(file, context, owner, window, FILE_HAS_ENDED);
    file_free(file, context->pool);
}

void file_close(struct file *file, struct proto_context *context, struct file_owner owner,
                bool whole)
{
    if (file)
        end(file, context, owner, file_window(file), whole);
}

void file_close_with(struct file *file, struct proto_context *context, struct file_owner owner,
                     struct slice last)
{
    if (file && !file->size && last.length <= MIN_OF(file->full, file->limit)) {
        measure(file, context, owner, last);
        end(file, context, owner, last, true);
    } else if (file) {
        file->closing = true;
        file_add(file, context, owner, last);
        file_close(file, context, owner, true);
    }
}

void file_free(struct file *file, struct pool *pool)
{
    if (!file)
        return;
    bytes_free(&file->kept, pool);
    bytes_free(&file->magic, pool);
    pieces_free(file->pieces, pool);
    digests_free(file->digests, pool);
    pool_give(pool, file, sizeof *file + file->name_length);
}
