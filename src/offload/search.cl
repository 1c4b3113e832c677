/* Finding the rules that are worth verifying: by headers, at known offsets, and by literals. */

enum { MOST_LITERALS = 64 };

struct literals {
    uint found[MOST_LITERALS]; /* each may have FOUND_WITH_CONTEXT */
    uint count;                /* one more than there is room for, if they were too many */
    int last_end;              /* in the payload, of the last one; negative in the context */
};

static void note_outputs(const struct walk *walk, uint link,
                         __global const struct book_literal *table, int end,
                         struct literals *literals)
{
    literals->last_end = end;
    for (; link && literals->count <= MOST_LITERALS; link = walk->outputs[link - 1].next) {
        if (!walk_has_case_of(walk, link - 1))
            continue;
        uint found = (link - 1) | (end < (int)table[link - 1].length ? FOUND_WITH_CONTEXT : 0);
        uint at = 0;
        while (at < literals->count && literals->found[at] != found)
            at++;
        if (at < MOST_LITERALS)
            literals->found[at] = found;
        literals->count += at == literals->count;
    }
}

/*
 * The first segment of a batch goes on from the flow's state. The others do not wait for the ones
 * before them: no state depends on more than the context, so a walk over that gives it.
 */
static struct walk scan_segment(const struct batch *batch, __global const struct segment *segment,
                                __global const struct book_group *group, struct literals *literals)
{
    __global const struct book_literal *table = IN_BOOK(batch, struct book_literal, group->literals);
    __global const uchar *payload = payload_of(batch, segment);
    struct walk walk = walk_start(IN_BOOK(batch, struct automaton, group->automaton));
    if (segment->resumes) {
        walk.state = segment->state;
        walk.capitals = segment->capitals;
        tally(batch, DEVICE_RESUMED);
    }
    for (int at = segment->resumes ? 0 : -segment->context_length; at < 0; at++) {
        uint link = walk_step(&walk, segment->context[CONTEXT_BYTES + at]);
        if (link)
            note_outputs(&walk, link, table, at + 1, literals);
    }
    for (uint done = 0, length = segment->length; done < length; done += LOAD_BYTES) {
        union {
            uchar16 whole;
            uchar bytes[LOAD_BYTES];
        } load = {vload16(0, payload + done)};
        for (uint at = 0; at < min(length - done, (uint)LOAD_BYTES); at++) {
            uint link = walk_step(&walk, load.bytes[at]);
            if (link)
                note_outputs(&walk, link, table, done + at + 1, literals);
        }
    }
    return walk;
}

/* The host's scan also reports literals that lie in the context, which the state has forgotten. */
static void carry_over(const struct batch *batch, __global const struct segment *segment,
                       const struct walk *walk, const struct literals *literals)
{
    __global struct side *side = &batch->flows[segment->flow].sides[segment->side];
    __global const uchar *payload = payload_of(batch, segment);
    for (int at = (int)segment->length - CONTEXT_BYTES, i = 0; i < CONTEXT_BYTES; at++, i++)
        side->tail[i] = at < 0 ? segment->context[CONTEXT_BYTES + at] : payload[at];
    side->tail_length = min(segment->context_length + segment->length, (uint)CONTEXT_BYTES);
    bool is_quiet = literals->last_end <= (int)segment->length - CONTEXT_BYTES;
    side->group = is_quiet ? segment->group : 0;
    side->state = walk->state;
    side->capitals = walk->capitals;
    side->edition = batch->facts.edition;
}

/* Rules are listed twice: first to count them, with no `out`. */
struct listing {
    const struct batch *batch;
    __global const struct segment *packet; /* whose headers the rules must allow; or none */
    __global uint *out;
    uint count;
};

static bool set_has(const struct batch *batch, struct run_of set, uint value)
{
    __global const uint *ranges = IN_BOOK(batch, uint, set.at);
    uint low = 0;
    for (uint high = set.count; low < high;) {
        uint middle = (low + high) / 2;
        if (ranges[2 * middle + 1] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return !set.at || (low < set.count && ranges[2 * low] <= value);
}

static bool headers_allow(const struct batch *batch, __global const struct segment *packet,
                          uint found)
{
    __global const struct book_rule *rule =
        IN_BOOK(batch, struct book_rule, batch->book->rules) + (found & FOUND_RULE);
    if (packet->length < rule->least_payload || packet->length > rule->most_payload ||
        (found & FOUND_BY_HEADER && (packet->tcp_flags & rule->tcp_flags_mask) != rule->tcp_flags))
        return false;
    for (uint receiver = 0; receiver < 2; receiver++) {
        uint end = packet->side ^ receiver;
        if (!set_has(batch, rule->sets[TEST_SOURCE_PORT + receiver], port_of(&packet->key, end)) ||
            (packet->flags & IS_IPV4 &&
             !set_has(batch, rule->sets[TEST_SOURCE + receiver], packet->key.low[end])))
            return false;
    }
    return true;
}

static void list_rule(struct listing *listing, uint found)
{
    if (listing->packet && !headers_allow(listing->batch, listing->packet, found))
        return;
    if (listing->out)
        listing->out[listing->count] = found;
    listing->count++;
}

static void list_rules(struct listing *listing, struct run_of rules, uint how)
{
    for (uint i = 0; i < rules.count; i++)
        list_rule(listing, IN_BOOK(listing->batch, uint, rules.at)[i] | how);
}

static void list_anchored(struct listing *listing, __global const struct book_group *group)
{
    const struct batch *batch = listing->batch;
    __global const uchar *payload = payload_of(batch, listing->packet);
    const uint length = listing->packet->length;
    for (uint i = 0; i < group->anchor_places.count; i++) {
        struct anchor_place place = IN_BOOK(batch, struct anchor_place, group->anchor_places.at)[i];
        if (place.offset >= length)
            return;
        ulong hash = hash_at(place, load_up_to_eight(payload + place.offset, length - place.offset));
        uint bucket = hash >> group->anchor_shift;
        if (marks_of(hash) & ~IN_BOOK(batch, uint, group->anchor_filter)[bucket])
            continue;
        __global const uint *run = IN_BOOK(batch, uint, group->anchor_runs) + bucket;
        for (uint entry = run[0]; entry < run[1]; entry++) {
            const struct anchor anchor = IN_BOOK(batch, struct anchor, group->anchors)[entry];
            const uint start = place.offset - anchor.back;
            if (anchor.offset == place.offset && anchor_key_mask(anchor.key_length) == place.mask &&
                (load_up_to_eight(payload + start, length - start) & anchor.mask) == anchor.bytes)
                list_rule(listing, anchor.rule);
        }
    }
}

static void list_all(struct listing *listing, __global const struct book_group *group,
                     const struct literals *literals)
{
    const struct batch *batch = listing->batch;
    __global const struct segment *packet = listing->packet;
    if (packet) {
        list_rules(listing, batch->book->header_rules[packet->flags & IS_TCP][packet->to_client],
                   FOUND_BY_HEADER);
        list_rules(listing, group->always, 0);
        list_anchored(listing, group);
    }
    for (uint i = 0; i < literals->count; i++) {
        uint found = literals->found[i];
        list_rules(listing,
                   IN_BOOK(batch, struct book_literal, group->literals)[found & FOUND_RULE].rules,
                   found & FOUND_WITH_CONTEXT);
    }
}

/* The place of this many words of the results, or 0. Once they are full, the count stops growing. */
static uint reserve(const struct batch *batch, uint words)
{
    const uint room = batch->facts.result_words;
    if (words > USHRT_MAX || atomic_or(&batch->results->used, 0) > room)
        return 0;
    uint place = atomic_add(&batch->results->used, words);
    return place <= room && words <= room - place ? place : 0;
}

static bool report(struct listing listing, __global const struct segment *segment,
                   const struct literals *literals, __global struct digest *digest)
{
    const struct batch *batch = listing.batch;
    __global const struct book_group *group =
        IN_BOOK(batch, struct book_group, batch->book->groups.at) + segment->group;
    for (uint pass = 0; pass < 2; pass++) {
        list_all(&listing, group, literals);
        digest->found_count = listing.count;
        if (pass || !listing.count)
            break;
        digest->first_found = reserve(batch, listing.count);
        if (!digest->first_found)
            return false;
        listing.out = (__global uint *)batch->results + digest->first_found;
        listing.count = 0;
    }
    digest->group = segment->group;
    digest->context_length = segment->context_length;
    for (uint i = 0; i < CONTEXT_BYTES; i++)
        digest->context[i] = segment->context[i];
    return true;
}

/* The tracker's job for it comes with another packet, so no rule is turned away by its headers. */
static bool report_late(const struct batch *batch, __global const struct segment *segment,
                        const struct literals *literals)
{
    uint place = reserve(batch, (sizeof(struct late_record) + segment->length + 3) / sizeof(uint));
    if (!place)
        return false;
    __global struct late_record *record =
        (__global struct late_record *)((__global uint *)batch->results + place);
    record->digest = (struct digest){.payload_length = segment->length};
    if (!report((struct listing){batch}, segment, literals, &record->digest))
        return false;
    __global const uchar *payload = payload_of(batch, segment);
    for (uint i = 0; i < segment->length; i++)
        ((__global uchar *)(record + 1))[i] = payload[i];
    record->previous = atomic_xchg(&batch->results->last_late, place);
    return true;
}

static void measure_lanes(const struct batch *batch, uint first)
{
    uint busy = 0, longest = 0;
    for (uint lane = first; lane < min(first + LANES, batch->order[0]); lane++) {
        uint length = scanned_length(&batch->segments[batch->order[1 + lane]]);
        busy += length;
        longest = max(longest, length);
    }
    atomic_add(&batch->results->tallies[DEVICE_BUSY_LANES], busy);
    atomic_add(&batch->results->tallies[DEVICE_LANES], longest);
}

STEP(search, order[0])
{
    const uint frame = batch->order[1 + item];
    __global const struct segment *segment = &batch->segments[frame];
    __global const struct book_group *group =
        IN_BOOK(batch, struct book_group, batch->book->groups.at) + segment->group;
    if (item % LANES == 0)
        measure_lanes(batch, item);

    struct literals literals;
    literals.count = 0;
    literals.last_end = -CONTEXT_BYTES;
    struct walk walk = {0};
    if (group->automaton)
        walk = scan_segment(batch, segment, group, &literals);
    if (segment->is_last)
        carry_over(batch, segment, &walk, &literals);

    bool fits = literals.count <= MOST_LITERALS;
    if (fits && frame < batch->facts.frame_count) {
        __global struct digest *digest = digest_of(batch, frame);
        fits = report((struct listing){batch, segment}, segment, &literals, digest);
        if (segment->previous < frame && batch->segments[segment->previous].length >= CONTEXT_BYTES)
            digest->previous = frame - segment->previous;
        if (fits)
            digest->flags |= DIGEST_HEADERS | (segment->to_client ? DIGEST_TO_CLIENT : 0) |
                             (segment->group ? DIGEST_SCANNED : 0);
    }
    if (fits && segment->is_late && segment->group)
        fits = report_late(batch, segment, &literals);
    if (!fits)
        tally(batch, DEVICE_RESULTS_FULL);
}
