/* The flow table, and recognising each flow's protocol. */

/* Runs once in each time-out. A packet clears its flow's mark, so a marked flow has been idle. */
STEP(expire, facts.flow_count)
{
    __global struct flow *flow = &batch->flows[item];
    if (flow->is_live && flow->is_marked) {
        *flow = (struct flow){{{0}}};
        tally(batch, DEVICE_EXPIRED);
    } else if (flow->is_live) {
        flow->is_marked = true;
    }
}

static bool keys_equal(__global const struct key *a, __global const struct key *b)
{
    return a->rest == b->rest && a->low[0] == b->low[0] && a->low[1] == b->low[1] &&
           a->high[0] == b->high[0] && a->high[1] == b->high[1];
}

/*
 * A flow lies in one of the few slots after its hash. The packets of a new one try the empty slots
 * in the same order, so they all stop at the first that one of them has claimed.
 */
static uint find_slot(const struct batch *batch, uint item)
{
    __global const struct key *key = &batch->segments[item].key;
    const uint first = mul_hi(batch->segments[item].hash, batch->facts.flow_count - FLOW_WINDOW + 1);
    for (uint slot = first; slot < first + FLOW_WINDOW; slot++)
        if (batch->flows[slot].is_live && keys_equal(&batch->flows[slot].key, key))
            return slot;
    for (uint slot = first; slot < first + FLOW_WINDOW; slot++) {
        if (batch->flows[slot].is_live)
            continue;
        uint claim = atomic_cmpxchg(&batch->flows[slot].claim, 0, item + 1);
        if (!claim || keys_equal(&batch->segments[claim - 1].key, key))
            return slot;
    }
    return NONE;
}

STEP(find, ALL_ITEMS)
{
    __global struct segment *segment = &batch->segments[item];
    if (!(segment->flags & HAS_KEY))
        return;
    segment->flow = find_slot(batch, item);
    if (segment->flow == NONE) {
        tally(batch, DEVICE_TABLE_FULL);
        return;
    }
    __global struct flow *flow = &batch->flows[segment->flow];
    __global struct side *side = &flow->sides[segment->side];
    note_earliest(&flow->leader, item);
    if (segment->flags & HAS_WAITED)
        return;
    if (segment->tcp_flags & SYN)
        note_latest(&side->last_syn, item);
    if (segment->length && !(segment->tcp_flags & RST)) {
        note_earliest(&side->first_data, item);
        note_latest(&side->last_data, item);
    }
    if (segment->sign_kinds & (SIGN_OF_CLIENT | SIGN_OF_SERVER))
        note_earliest(&side->first_sign, item);
    if (segment->sign_kinds & SIGN_OF_CIPHERTEXT)
        note_earliest(&side->first_ciphertext, item);
}

static void begin_flow(__global struct flow *flow, __global const struct segment *first)
{
    flow->key = first->key;
    flow->is_live = true;
    flow->is_midstream = !(first->tcp_flags & SYN);
    flow->client = first->side ^ ((first->tcp_flags & (SYN | ACK)) == (SYN | ACK));
    flow->app = GUESS_UNKNOWN;
    flow->sealed_after = NONE;
}

static void follow_syn(const struct batch *batch, __global struct flow *flow, uint end)
{
    __global struct side *side = &flow->sides[end];
    if (!side->last_syn)
        return;
    __global const struct segment *syn = &batch->segments[latest(side->last_syn)];
    if (side->is_known && side->first_sequence == syn->sequence)
        return;
    if (!(syn->tcp_flags & ACK))
        begin_flow(flow, syn); /* the ports are used again */
    side->first_sequence = side->expected = syn->sequence;
    side->is_known = true;
    side->is_stalled = side->has_spoken = side->tail_length = side->group = 0;
}

static uint port_of(__global const struct key *key, uint end)
{
    return (ushort)(key->rest >> 16 * end);
}

/* A sign counts at a side's start, or anywhere if that was not seen. */
static bool recognise_by_sign(const struct batch *batch, __global struct flow *flow, uint end)
{
    __global const struct side *side = &flow->sides[end];
    const uint item = earliest(side->first_sign);
    if (item == NONE ||
        (!flow->is_midstream && batch->segments[item].sequence != side->first_sequence))
        return false;
    const uint kinds = batch->segments[item].sign_kinds & (SIGN_OF_CLIENT | SIGN_OF_SERVER);
    flow->app = batch->segments[item].sign_app;
    flow->recognised_at = item;
    if (flow->is_midstream && kinds != (SIGN_OF_CLIENT | SIGN_OF_SERVER))
        flow->client = end ^ (kinds == SIGN_OF_SERVER);
    return true;
}

static bool recognise_by_port(const struct batch *batch, __global struct flow *flow, uint end)
{
    const uint item = earliest(flow->sides[end].first_data);
    if (item == NONE || flow->sides[end].has_spoken)
        return false;
    __global const struct segment *segment = &batch->segments[item];
    const uint byte = *payload_of(batch, segment);
    for (uint turned = 0; turned <= flow->is_midstream; turned++) {
        uint port = port_of(&flow->key, !flow->client ^ turned);
        uint app = batch->book->usual_app[segment->flags & IS_TCP][port];
        if (app && batch->book->first_bytes[app][byte]) {
            flow->app = app;
            flow->recognised_at = item;
            flow->client ^= turned;
            return true;
        }
    }
    return false;
}

static void recognise(const struct batch *batch, __global struct flow *flow)
{
    const uint first = earliest(flow->sides[1].first_data) < earliest(flow->sides[0].first_data);
    if (recognise_by_sign(batch, flow, first) || recognise_by_sign(batch, flow, !first) ||
        recognise_by_port(batch, flow, first) || recognise_by_port(batch, flow, !first)) {
        tally(batch, DEVICE_RECOGNISED);
    } else if (flow->sides[first].first_data && flow->app == GUESS_UNKNOWN) {
        flow->app = GUESS_FAILED;
        flow->recognised_at = earliest(flow->sides[first].first_data);
    }
}

static void update_flow(const struct batch *batch, __global const struct segment *leader)
{
    __global struct flow *flow = &batch->flows[leader->flow];
    if (!flow->is_live) {
        begin_flow(flow, leader);
        tally(batch, DEVICE_FLOWS);
    }
    flow->is_marked = flow->recognised_at = 0;
    if (flow->sealed_after != NONE)
        flow->sealed_after = 0;
    follow_syn(batch, flow, 0);
    follow_syn(batch, flow, 1);
    if (flow->app <= GUESS_FAILED)
        recognise(batch, flow);
    const uint ciphertext = earliest(flow->sides[flow->client].first_ciphertext);
    if (ciphertext != NONE && batch->segments[ciphertext].sign_app == flow->app)
        flow->sealed_after = min(flow->sealed_after, ciphertext + 1);
    for (uint end = 0; end < 2; end++)
        flow->sides[end].has_spoken |= flow->sides[end].first_data != 0;
}
