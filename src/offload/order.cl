/*
 * Putting segments in order, where they lie. Each is filed under the hash of its flow and its
 * sequence number, and looks for its successor under that of its flow and its end.
 */

static uint hash_of_start(const struct batch *batch, __global const struct segment *segment,
                          uint sequence)
{
    ulong start = (ulong)(segment->flow << 1 | segment->side) << 32 | sequence;
    return hash_mix(start ^ batch->book->seeds[0], batch->book->seeds[1] | 1);
}

static bool starts_at(const struct batch *batch, uint item, __global const struct segment *like,
                      uint sequence)
{
    __global const struct segment *segment = &batch->segments[item];
    return segment->sequence == sequence && segment->flow == like->flow &&
           segment->side == like->side;
}

/* The table is at most half full. Of segments with the same start, it keeps the batch's first. */
static void file_start(const struct batch *batch, uint item)
{
    __global const struct segment *segment = &batch->segments[item];
    for (uint at = hash_of_start(batch, segment, segment->sequence);; at++) {
        __global uint *entry = &batch->starts[at & batch->facts.start_mask];
        uint filed = atomic_cmpxchg(entry, 0, item + 1);
        if (!filed)
            return;
        if (starts_at(batch, filed - 1, segment, segment->sequence)) {
            atomic_min(entry, item + 1);
            return;
        }
    }
}

/* The segment that has this sequence number, in the same stream as `like`; or NONE. */
static uint find_start(const struct batch *batch, __global const struct segment *like,
                       uint sequence)
{
    for (uint at = hash_of_start(batch, like, sequence);; at++) {
        uint filed = batch->starts[at & batch->facts.start_mask];
        if (!filed || starts_at(batch, filed - 1, like, sequence))
            return filed - 1;
    }
}

STEP(file, ALL_ITEMS)
{
    __global struct segment *segment = &batch->segments[item];
    segment->leads = segment->flow != NONE && earliest(batch->flows[segment->flow].leader) == item;
    if (segment->leads)
        update_flow(batch, segment);
    if (joins_stream(segment))
        file_start(batch, item);
}

STEP(pair, ALL_ITEMS)
{
    __global struct segment *segment = &batch->segments[item];
    if (!joins_stream(segment))
        return;
    segment->next = find_start(batch, segment, segment->sequence + segment->length);
    if (segment->next != NONE)
        atomic_min(&batch->segments[segment->next].previous, item);
}

/* Marks the chain that goes on from the flow's position. Gives its last segment, or FROM_FLOW. */
static uint follow_chain(const struct batch *batch, uint first)
{
    uint previous = FROM_FLOW, newest = 0;
    for (uint item = first; item != NONE; item = batch->segments[item].next) {
        __global struct segment *segment = &batch->segments[item];
        segment->previous = previous;
        segment->in_order = true;
        segment->is_late = item < newest || segment->flags & HAS_WAITED;
        newest = segment->flags & HAS_WAITED ? newest : max(newest, item);
        previous = item;
    }
    return previous;
}

static uint end_of(__global const struct segment *segment)
{
    return segment->sequence + segment->length;
}

/* A hole that stays for a second batch is the host's. The stream goes on from its newest segment. */
static void follow_side(const struct batch *batch, __global struct side *side)
{
    side->has_skipped = false;
    if (!side->last_data)
        return;
    __global struct segment *newest = &batch->segments[latest(side->last_data)];
    if (!side->is_known)
        side->expected = batch->segments[earliest(side->first_data)].sequence;
    side->is_known = true;
    uint last = follow_chain(batch, find_start(batch, newest, side->expected));
    if (last == FROM_FLOW && side->is_stalled && (int)(end_of(newest) - side->expected) > 0) {
        last = latest(side->last_data);
        side->has_skipped = true;
    }
    if (last != FROM_FLOW) {
        batch->segments[last].is_last = true;
        side->expected = end_of(&batch->segments[last]);
    }
    side->is_stalled = (int)(end_of(newest) - side->expected) > 0;
}

STEP(follow, ALL_ITEMS)
{
    __global const struct segment *segment = &batch->segments[item];
    if (segment->leads && segment->flags & IS_TCP)
        for (uint end = 0; end < 2; end++)
            follow_side(batch, &batch->flows[segment->flow].sides[end]);
}

static bool put_to_wait(const struct batch *batch, __global const struct segment *segment)
{
    __global struct waiting *waiting = batch->waiting;
    uint at = atomic_add(&waiting->bytes, segment->length);
    if (at + segment->length > batch->facts.most_waiting_bytes)
        return false;
    /* There is a place for each frame of a batch. */
    __global struct segment *places = (__global struct segment *)(waiting + 1);
    __global uchar *copy = (__global uchar *)(places + batch->facts.most_frames) + at;
    for (uint i = 0; i < segment->length; i++)
        copy[i] = batch->input[segment->at + i];
    places[atomic_inc(&waiting->count)] = (struct segment){.key = segment->key,
                                                           .hash = segment->hash,
                                                           .at = copy - (__global uchar *)waiting,
                                                           .length = segment->length,
                                                           .sequence = segment->sequence,
                                                           .next = NONE,
                                                           .previous = NONE,
                                                           .flags = segment->flags | HAS_WAITED,
                                                           .side = segment->side};
    return true;
}

/* For a segment that is not in order. Nothing is dropped: the tracker has it too. */
static void set_aside(const struct batch *batch, __global const struct segment *segment,
                      __global const struct side *side)
{
    if (segment->flags & HAS_WAITED || side->has_skipped)
        tally(batch, DEVICE_HOLES);
    else if ((int)(segment->sequence - side->expected) <= 0)
        tally(batch, DEVICE_OVERLAPS);
    else
        tally(batch, put_to_wait(batch, segment) ? DEVICE_WAITED : DEVICE_HOLES);
}

/* The bytes before a segment, from those before it in its chain, and then from its flow. */
static void gather_context(const struct batch *batch, __global struct segment *segment,
                           __global const struct side *side)
{
    uint lacking = CONTEXT_BYTES, item = segment->previous;
    for (; lacking && item < FROM_FLOW; item = batch->segments[item].previous) {
        __global const uchar *bytes = payload_of(batch, &batch->segments[item]);
        for (uint left = batch->segments[item].length; left && lacking;)
            segment->context[--lacking] = bytes[--left];
    }
    for (uint taken = 1; item == FROM_FLOW && lacking && taken <= side->tail_length; taken++)
        segment->context[--lacking] = side->tail[CONTEXT_BYTES - taken];
    segment->context_length = CONTEXT_BYTES - lacking;
    segment->resumes = segment->previous == FROM_FLOW && segment->group &&
                       side->group == segment->group && side->edition == batch->facts.edition;
    segment->state = side->state;
    segment->capitals = side->capitals;
}

/* Sorting: items that run in step should walk the same automaton, and equally far. */

static uint scanned_length(__global const struct segment *segment)
{
    return segment->group ? segment->length : 0;
}

/* Merged packets are few, and differ so much that their length matters more than their group. */
enum { LONGEST_USUAL = 1536 };

/* Every other group runs from long to short, so that lengths do not jump where groups meet. */
static uint class_of(const struct batch *batch, __global const struct segment *segment)
{
    uint length = scanned_length(segment);
    if (!batch->facts.sorts || !length)
        return 0;
    if (length > LONGEST_USUAL)
        return min((uint)(5 * native_log2((float)length / LONGEST_USUAL)) + 1, LENGTH_CLASSES - 1U);
    uint step = length < 512 ? length / 32 : 8 + length / 64;
    step = min(step, LENGTH_CLASSES - 1U);
    return segment->group % 2 ? LENGTH_CLASSES - 1 - step : step;
}

static __global uint *bins_of(const struct batch *batch, __global const struct segment *segment)
{
    bool by_group = batch->facts.sorts && segment->length <= LONGEST_USUAL;
    return batch->bins + (by_group ? segment->group : 0) * (1 + LENGTH_CLASSES);
}

/* Chooses each packet's rules, and counts it in its bin. */
STEP(plan, ALL_ITEMS)
{
    __global struct segment *segment = &batch->segments[item];
    if (segment->flow == NONE)
        return;
    __global const struct flow *flow = &batch->flows[segment->flow];
    __global const struct side *side = &flow->sides[segment->side];
    const bool tcp = segment->flags & IS_TCP, sealed = item >= flow->sealed_after;
    const uint to_client = segment->to_client = segment->side != flow->client;
    const uint app = item < flow->recognised_at && !segment->is_late ? GUESS_UNKNOWN : flow->app;
    const uint port_class =
        batch->book->port_classes[tcp][to_client][port_of(&flow->key, !flow->client)];
    if (segment->length && !sealed)
        segment->group = batch->book->group_of[tcp][to_client][app][port_class];
    if (joins_stream(segment) && !sealed) {
        gather_context(batch, segment, side);
        if (!segment->in_order)
            set_aside(batch, segment, side);
    }
    segment->is_searched = segment->in_order || !(segment->flags & HAS_WAITED);
    if (!segment->is_searched)
        return;
    __global uint *bins = bins_of(batch, segment);
    segment->rank = atomic_inc(&bins[1 + class_of(batch, segment)]);
    atomic_inc(bins);
}

static void forget_batch(__global struct flow *flow)
{
    flow->claim = flow->leader = 0;
    for (__global struct side *side = flow->sides; side < flow->sides + 2; side++)
        side->first_data = side->last_data = side->last_syn = side->first_sign =
            side->first_ciphertext = 0;
}

/* A counting sort. Only the items' numbers move. */
STEP(sort, ALL_ITEMS)
{
    __global const struct segment *segment = &batch->segments[item];
    if (segment->leads)
        forget_batch(&batch->flows[segment->flow]);
    if (!segment->is_searched)
        return;
    __global const uint *own = bins_of(batch, segment);
    uint place = segment->rank;
    for (__global const uint *bins = batch->bins; bins < own; bins += 1 + LENGTH_CLASSES)
        place += *bins;
    for (uint shorter = class_of(batch, segment); shorter; shorter--)
        place += own[shorter];
    batch->order[1 + place] = item;
    atomic_inc(batch->order);
}
