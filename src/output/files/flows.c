/* What the merge knows of a flow: which of its files are asked for, and those that are open. */
#include <search.h>

#include "parts.h"

enum { MOST_REQUESTS = 256 }; /* in a flow */

struct request {
    struct request *next; /* a later one */
    struct file_choice choice;
};

struct open_file {
    struct open_file *next;
    uint64_t handle;
    struct held_file held;
    struct file_storage storage; /* the rules that have asked for it so far */
};

struct flow_files {
    uint64_t id;
    struct request *requests;
    struct open_file *open;
    bool wants_chains;
    uint8_t chains_stored; /* directions */
};

static int by_id(const void *a, const void *b)
{
    const struct flow_files *x = a, *y = b;
    return (x->id > y->id) - (x->id < y->id);
}

static struct flow_files *find_flow(struct files *files, uint64_t id)
{
    struct flow_files **found = tfind(&(struct flow_files){.id = id}, &files->flows, by_id);
    return found ? *found : NULL;
}

static struct flow_files *add_flow(struct files *files, uint64_t id)
{
    struct flow_files *flow = must_allocate(1, sizeof *flow);
    flow->id = id;
    if (!tsearch(flow, &files->flows, by_id))
        out_of_memory();
    return flow;
}

static void remove_request(struct files *files, struct request **link)
{
    struct request *request = *link;
    *link = request->next;
    files->requests--;
    free(request);
}

static void remove_file(struct files *files, struct open_file **link)
{
    struct open_file *file = *link;
    *link = file->next;
    held_drop(files, &file->held);
    free(file);
}

static void remove_flow(struct files *files, struct flow_files *flow)
{
    while (flow->requests)
        remove_request(files, &flow->requests);
    while (flow->open)
        remove_file(files, &flow->open);
    tdelete(flow, &files->flows, by_id);
    free(flow);
}

void flows_free(struct files *files)
{
    while (files->flows)
        remove_flow(files, *(struct flow_files **)files->flows);
}

static bool covers(const struct file_choice *request, const struct file_choice *file)
{
    if ((request->directions & file->directions) != file->directions)
        return false;
    return request->scope == SCOPE_FLOW ||
           (request->parser_number == file->parser_number &&
            request->transaction == file->transaction &&
            (request->scope == SCOPE_TRANSACTION || request->part == file->part));
}

/* Nothing tells when a transaction is over, so its request stays until many others have come. */
static void forget_oldest(struct files *files, struct flow_files *flow, uint64_t transaction)
{
    struct request **link = &flow->requests;
    while ((*link)->choice.scope == SCOPE_FLOW && (*link)->next)
        link = &(*link)->next;
    const struct file_choice *oldest = &(*link)->choice;
    bool long_past = oldest->scope == SCOPE_TRANSACTION &&
                     oldest->transaction + MOST_REQUESTS / FILE_MOST_SIDS <= transaction;
    counter_add(&files->outputs->counters, COUNTER_STORE_REQUESTS_DROPPED, !long_past);
    remove_request(files, link);
}

static void add_request(struct files *files, struct flow_files *flow,
                        const struct file_choice *choice)
{
    struct request **link = &flow->requests;
    size_t count = 0;
    for (; *link; link = &(*link)->next, count++)
        if ((*link)->choice.sid == choice->sid && covers(&(*link)->choice, choice))
            return;
    if (files->requests >= files->most_requests) {
        counter_bump(&files->outputs->counters, COUNTER_STORE_REQUESTS_DROPPED);
        return;
    }
    *link = must_allocate(1, sizeof **link);
    (*link)->choice = *choice;
    files->requests++;
    if (count == MOST_REQUESTS)
        forget_oldest(files, flow, choice->transaction);
}

/* Adds the rules that ask for the file to `storage`. Requests for it alone end with it. */
static void find_requests(struct files *files, struct flow_files *flow,
                          const struct file_event *event, struct file_storage *storage)
{
    for (struct request **link = &flow->requests; *link;) {
        bool covered = covers(&(*link)->choice, &event->choice);
        if (covered)
            storage_add_sid(storage, (*link)->choice.sid);
        if (covered && event->is_last && (*link)->choice.scope == SCOPE_FILE)
            remove_request(files, link);
        else
            link = &(*link)->next;
    }
}

static void take_piece(struct files *files, struct file_event *event, struct open_file *file)
{
    struct file_piece *piece = &event->piece;
    bool is_range = piece->range.total && !event->hidden;
    if (is_range)
        ranges_add(files, event, &file->storage);
    if (event->overdrawn && !file->held.is_lost)
        counter_bump(&files->outputs->counters, COUNTER_FILE_PIECES_MEMCAP);
    if (event->overdrawn || event->hidden || piece->lost) {
        held_drop(files, &file->held);
        file->held.is_lost = true;
    }
    bool wanted = piece->storable && (files->stores_all || file->storage.sid_count);
    if (event->sighting) {
        held_end(files, &file->held, piece, event->sighting, &file->storage, wanted);
        if (is_range)
            ranges_end(files, event);
    } else if (piece->storable) {
        held_add(files, &file->held, piece, wanted || piece->may_match_later);
    }
}

/* A parser may free a file without ending it, and a later one may then get its handle. */
static struct open_file **find_file(struct files *files, struct flow_files *flow,
                                    const struct file_piece *piece)
{
    struct open_file **link = &flow->open;
    while (*link && (*link)->handle != piece->file)
        link = &(*link)->next;
    if (*link && !piece->first)
        return link;
    if (*link)
        remove_file(files, link);
    struct open_file *file = must_allocate(1, sizeof *file);
    *file = (struct open_file){.next = *link, .handle = piece->file, .held.is_lost = !piece->first};
    *link = file;
    return link;
}

static void merge_piece(struct files *files, struct flow_files *flow, struct file_event *event)
{
    struct open_file whole = {0};
    bool is_whole = event->piece.first && event->is_last;
    struct open_file **link = is_whole ? NULL : find_file(files, flow, &event->piece);
    struct open_file *file = link ? *link : &whole;
    if (flow)
        find_requests(files, flow, event, &file->storage);
    take_piece(files, event, file);
    if (link && event->is_last)
        remove_file(files, link);
}

static void merge_chain(struct files *files, struct flow_files *flow,
                        const struct file_event *event)
{
    if (!flow->wants_chains || flow->chains_stored & event->choice.directions)
        return;
    flow->chains_stored |= event->choice.directions;
    chain_store(files, event->sighting);
}

void files_merge(struct files *files, const struct event *merged)
{
    struct file_event *event = merged->file;
    atomic_fetch_sub_explicit(&merged->list->budget->used, event->piece.capacity,
                              memory_order_relaxed);
    struct flow_files *flow = find_flow(files, event->flow_id);
    bool leaves_state = event->kind == EVENT_REQUEST ||
                        (event->kind == EVENT_PIECE && !(event->piece.first && event->is_last));
    if (!flow && leaves_state)
        flow = add_flow(files, event->flow_id);
    ranges_expire(files, event->time);
    if (event->kind == EVENT_REQUEST) {
        flow->wants_chains |= (event->effects & EFFECT_STORES_CHAIN) != 0;
        if (event->effects & EFFECT_STORES_FILES && event->choice.directions)
            add_request(files, flow, &event->choice);
    } else if (event->kind == EVENT_PIECE) {
        merge_piece(files, flow, event);
    } else if (event->kind == EVENT_CHAIN && flow) {
        merge_chain(files, flow, event);
    }
    free(event->piece.data);
    event->piece.data = NULL;
    if (flow &&
        (event->kind == EVENT_FLOW_END || !(flow->requests || flow->open || flow->wants_chains)))
        remove_flow(files, flow);
}
