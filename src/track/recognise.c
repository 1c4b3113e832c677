/*
 * Recognising a flow's protocol. A side's first bytes are probed, after any preamble. If they may
 * not be its true first, the starts of later segments are searched for a message, by stricter
 * tests.
 */
#include "app.h"
#include "sounder/preamble.h"

/* How long a flow that one side has filled with unknown bytes waits for the other to speak. */
enum { UNKNOWN_PATIENCE_BYTES = 64 << 10 };
enum { BULK_SEGMENT = 512, BULK_SAMPLE = 32 };

void recognise_init(struct tracker *tracker)
{
    for (enum app app = APP_FAILED + 1; app < APP_COUNT && protocol_table[app]; app++) {
        const struct protocol *protocol = protocol_table[app];
        tracker->searched_in_streams |= protocol->search && protocol->over_tcp ? APP_BIT(app) : 0;
        tracker->probed_in_every_datagram |= protocol->may_begin_late ? APP_BIT(app) : 0;
        tracker->by_port[protocol->usual_port & UINT8_MAX] |= APP_BIT(app);
        for (unsigned byte = 0; protocol->probe && byte <= UINT8_MAX; byte++) {
            app_set bit = protocol_may_begin_with(protocol, byte) ? APP_BIT(app) : 0;
            tracker->by_first_byte[false][byte] |= protocol->over_udp ? bit : 0;
            tracker->by_first_byte[true][byte] |= protocol->over_tcp ? bit : 0;
        }
    }
}

static void swap_roles(struct flow_track *track)
{
    struct flow_totals old = track->totals;
    track->client_side ^= 1;
    for (unsigned direction = 0; direction < 2; direction++) {
        track->totals.bytes[direction] = old.bytes[!direction];
        track->totals.packets[direction] = old.packets[!direction];
    }
}

static bool is_midstream(const struct tracker *tracker)
{
    return tracker->track->state & TRACK_MIDSTREAM;
}

static struct probe_input input_of(const struct tracker *tracker, unsigned side, struct slice data)
{
    const struct flow_key *key = &tracker->flow->key;
    return (struct probe_input){
        .data = data,
        .protocol = key->protocol,
        .direction = tracker_direction(tracker, side),
        .midstream = !app_over_tcp(tracker) || is_midstream(tracker),
        .source_port = key->ports[side],
        .destination_port = key->ports[!side],
        .config = tracker->proto.config,
    };
}

/* Where the bytes do not tell who sent them, the protocol's usual port may. */
static bool is_reversed(const struct protocol *protocol, const struct probe_input *input,
                        enum probe_result result)
{
    if (result == PROBE_EITHER && input->midstream && input->protocol == IP_TCP &&
        input->source_port != input->destination_port) {
        if (input->source_port == protocol->usual_port)
            result = PROBE_SERVER;
        else if (input->destination_port == protocol->usual_port)
            result = PROBE_CLIENT;
    }
    return result == (input->direction == TO_SERVER ? PROBE_SERVER : PROBE_CLIENT);
}

static app_set usual_at(const struct tracker *tracker, uint16_t port, app_set among)
{
    app_set usual = 0;
    for (app_set apps = tracker->by_port[port & UINT8_MAX] & among; apps; apps &= apps - 1)
        if (protocol_table[__builtin_ctzll(apps)]->usual_port == port)
            usual |= apps & -apps;
    return usual;
}

/* Of `among`, those whose `detection-ports` have one of the flow's. */
static app_set listed_at(const struct probe_input *input, app_set among)
{
    app_set listed = 0;
    for (app_set apps = input->config->with_listed_ports & among; apps; apps &= apps - 1) {
        const struct listed_ports *ports =
            &input->config->listed_ports[__builtin_ctzll(apps)][input->protocol == IP_TCP];
        if (listed_ports_have(ports, input->source_port) ||
            listed_ports_have(ports, input->destination_port))
            listed |= apps & -apps;
    }
    return listed;
}

/* So no probe needs to know of the setting. */
static void show_listed_port_as_usual(struct probe_input *input, enum app app)
{
    const struct listed_ports *ports = &input->config->listed_ports[app][input->protocol == IP_TCP];
    if (listed_ports_have(ports, input->source_port))
        input->source_port = protocol_table[app]->usual_port;
    if (listed_ports_have(ports, input->destination_port))
        input->destination_port = protocol_table[app]->usual_port;
}

/* Off a protocol's port, Suricata's client is whoever sent first, even an empty datagram. */
static bool keeps_its_client(const struct tracker *tracker, unsigned side)
{
    return tracker->tracking->as_suricata && !app_over_tcp(tracker) &&
           side != tracker->track->client_side && tracker->track->app == APP_UNKNOWN;
}

/*
 * The protocol of what `side` sent, which is not empty: APP_UNKNOWN if more bytes are needed. Those
 * whose usual port the flow has are tried first.
 */
static enum app identify(struct tracker *tracker, unsigned side, struct slice data, app_set among,
                         bool searching)
{
    bool tcp = app_over_tcp(tracker), undecided = false, wrong_way = false;
    among &= tracker->enabled & (searching ? APPS_ANY : tracker->by_first_byte[tcp][data.data[0]]);
    if (!among)
        return APP_FAILED;
    struct probe_input input = input_of(tracker, side, data);
    bool may_turn = input.midstream;
    input.midstream |= searching;
    app_set listed = listed_at(&input, among);
    app_set usual = listed | usual_at(tracker, input.source_port, among) |
                    usual_at(tracker, input.destination_port, among);
    while (among) {
        enum app app = (enum app)__builtin_ctzll(among & usual ? among & usual : among);
        among &= ~APP_BIT(app);
        const struct protocol *protocol = protocol_table[app];
        struct probe_input shown = input;
        if (UNLIKELY(listed & APP_BIT(app)))
            show_listed_port_as_usual(&shown, app);
        enum probe_result result = (searching ? protocol->search : protocol->probe)(&shown);
        undecided |= result == PROBE_MORE;
        if (result == PROBE_NO || result == PROBE_MORE)
            continue;
        bool reversed = is_reversed(protocol, &shown, result);
        if (reversed && !(usual & APP_BIT(app)) && keeps_its_client(tracker, side)) {
            counter_bump(tracker->counters, COUNTER_APP_WRONG_DIRECTION);
            continue;
        }
        if (reversed && may_turn)
            swap_roles(tracker->track);
        if (!reversed || may_turn || result == PROBE_EITHER)
            return app;
        wrong_way = true;
    }
    if (wrong_way && !undecided && !searching && tracker->track->app == APP_UNKNOWN)
        tracker_anomaly(tracker, COUNTER_APP_WRONG_DIRECTION);
    return undecided && tcp && data.length < PROBE_MAX_BYTES ? APP_UNKNOWN : APP_FAILED;
}

static void note_other_side(struct tracker *tracker, unsigned side, enum app other)
{
    struct flow_track *track = tracker->track;
    if (other == APP_FAILED && !(protocol_table[track->app]->traits & TRAIT_PROBES_BOTH_SIDES))
        return;
    struct app_history *history = &track->session->history;
    history->by_direction[tracker_direction(tracker, side)] = (uint8_t)other;
    track->state |= TRACK_HISTORY;
    if (history->expected)
        tracker_anomaly(tracker, COUNTER_APP_UNEXPECTED);
    else
        tracker_anomaly(tracker,
                        other == APP_FAILED ? COUNTER_APP_ONE_DIRECTION : COUNTER_APP_MISMATCH);
}

void app_compare_opening(struct tracker *tracker, unsigned side, struct slice data)
{
    struct half *half = app_half(tracker, side);
    enum app app = tracker->track->app;
    probe_function *own = protocol_table[app]->probe;
    struct probe_input input = input_of(tracker, side, data);
    half->opening.recognised = true;
    bool is_first = half->parsed + data.length == half->stream.next && !half->opening.preamble;
    if (!is_first || input.midstream || !own || own(&input) != PROBE_NO)
        return;
    enum app other = identify(tracker, side, data, ~APP_BIT(app), false);
    if (other != APP_UNKNOWN)
        note_other_side(tracker, side, other);
}

/* Preambles. */

/* `number` is one more than its place in the table. */
static enum preamble_result read_preamble(struct tracker *tracker, unsigned side, uint8_t number,
                                          struct slice data)
{
    struct half *half = app_half(tracker, side);
    struct opening *own = &half->opening, *other = &app_half(tracker, !side)->opening;
    struct preamble_reading reading = {.data = data,
                                       .answer = own->answering,
                                       .step = &own->step,
                                       .note = own->answering ? &own->note : &other->note};
    enum preamble_result result = preamble_table[number - 1]->read(&reading);
    if (result > PREAMBLE_MORE)
        half->parsed += reading.length;
    return result == PREAMBLE_MORE && data.length >= PROBE_MAX_BYTES ? PREAMBLE_NO : result;
}

static enum preamble_result begin_preamble(struct tracker *tracker, unsigned side,
                                           struct slice data)
{
    struct opening *own = &app_half(tracker, side)->opening;
    struct opening *other = &app_half(tracker, !side)->opening;
    const struct protocol *known = protocol_table[tracker->track->app];
    if ((side != tracker->track->client_side && !is_midstream(tracker)) || (known && !known->probe))
        return PREAMBLE_NO;
    uint64_t start = app_half(tracker, side)->parsed;
    for (uint8_t number = 1; preamble_table[number - 1]; number++) {
        bool answered = preamble_table[number - 1]->answered;
        enum preamble_result result =
            answered && known ? PREAMBLE_NO : read_preamble(tracker, side, number, data);
        if (result == PREAMBLE_NO)
            continue;
        if (result == PREAMBLE_MORE)
            return result;
        if (!app_count_switch(tracker)) {
            app_half(tracker, side)->parsed = start;
            return PREAMBLE_NO;
        }
        own->preamble = number;
        if (answered)
            *other = (struct opening){.preamble = number, .note = other->note, .answering = true};
        return result;
    }
    return PREAMBLE_NO;
}

bool recognise_pass_preambles(struct tracker *tracker, unsigned side)
{
    struct opening *opening = &app_half(tracker, side)->opening;
    while (!opening->begun) {
        struct slice data = app_unparsed(tracker, side);
        if (!data.length)
            return false;
        enum preamble_result result = opening->preamble
                                          ? read_preamble(tracker, side, opening->preamble, data)
                                          : begin_preamble(tracker, side, data);
        if (result == PREAMBLE_MORE)
            return false;
        if (result == PREAMBLE_PART)
            continue;
        opening->preamble = opening->step = 0;
        opening->answering = false;
        opening->begun = result == PREAMBLE_NO;
    }
    return true;
}

/* Changes to another protocol. */

/* Switches to the protocol that the parser has offered, unless the bytes go on in the old one. */
static void follow_offer(struct tracker *tracker, unsigned side)
{
    struct opening *opening = &app_half(tracker, side)->opening;
    struct probe_input input = input_of(tracker, side, app_unparsed(tracker, side));
    if (!input.data.length)
        return;
    enum app offered = opening->offered;
    opening->offered = APP_UNKNOWN;
    if (protocol_table[offered]->probe(&input) != PROBE_NO) {
        app_switch(tracker, side, offered, input.data.length);
    } else if (input.direction == TO_SERVER) {
        app_half(tracker, !side)->opening.offered = APP_UNKNOWN;
        tracker_anomaly(tracker, COUNTER_APP_NO_TLS);
    }
}

void recognise_offer(struct tracker *tracker, unsigned side, enum app offered)
{
    app_half(tracker, side)->opening.offered = (uint8_t)offered;
    app_half(tracker, !side)->opening.offered = (uint8_t)offered;
    follow_offer(tracker, side);
}

static bool follow_upgrade(struct tracker *tracker, unsigned side)
{
    bool from_client = side == tracker->track->client_side;
    if (!from_client && !is_midstream(tracker))
        return false;
    struct slice sent = app_unparsed(tracker, side);
    size_t earlier = sent.length - MIN_OF(sent.length, app_half(tracker, side)->newest);
    struct slice next = slice_from(sent, earlier);
    enum app app = upgrade_find(slice_head(sent, earlier), app_unparsed(tracker, !side), next);
    if (app == APP_UNKNOWN)
        return false;
    if (!from_client)
        swap_roles(tracker->track);
    app_switch(tracker, side, app, next.length);
    return true;
}

/* Streams. */

/* Whether the first bytes that `side` was seen to send may lie inside a message. */
static bool is_adrift(const struct tracker *tracker, unsigned side)
{
    return is_midstream(tracker) || app_half(tracker, side)->opening.headless;
}

/* Tries the newest segment's start, and before it an earlier one that was too short to tell. */
static enum app search(struct tracker *tracker, unsigned side)
{
    struct half *half = app_half(tracker, side);
    struct slice sent = app_unparsed(tracker, side);
    size_t undecided = half->opening.undecided;
    size_t lengths[] = {undecided ? undecided + half->newest : 0, half->newest};
    half->opening.undecided = 0;
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        struct slice data = slice_from(sent, sent.length - MIN_OF(lengths[i], sent.length));
        if (!data.length)
            continue;
        enum app app = identify(tracker, side, data, tracker->searched_in_streams, true);
        if (app > APP_FAILED) {
            counter_bump(tracker->counters, COUNTER_APP_FOUND_LATE);
            half->parsed = half->stream.next - data.length;
            return app;
        }
        if (app == APP_UNKNOWN && !half->opening.undecided)
            half->opening.undecided = (uint16_t)data.length;
    }
    return APP_FAILED;
}

/*
 * Whether the newest segment only goes on with a run of equal, large ones. A message begins after a
 * shorter one or after a reply, so a sample of the rest is enough, for messages sent back to back.
 */
static bool is_bulk(struct half *half, struct half *other)
{
    struct opening *opening = &half->opening;
    bool same = half->newest == opening->run_size && half->newest >= BULK_SEGMENT;
    opening->run_size = (uint16_t)half->newest;
    other->opening.run_size = 0;
    return same && opening->probe_failed && !opening->undecided &&
           ++opening->run_count % BULK_SAMPLE;
}

static void give_up_if_unknown(struct tracker *tracker, unsigned side)
{
    const struct half *half = app_half(tracker, side);
    bool both = app_half(tracker, !side)->opening.probe_failed;
    if (!half->opening.probe_failed ||
        (!both && half->stream.next - half->parsed <= UNKNOWN_PATIENCE_BYTES))
        return;
    if (!both && tracker->track->app == APP_UNKNOWN)
        tracker_anomaly(tracker, COUNTER_APP_DETECTION_SKIPPED);
    tracker->track->app = APP_FAILED;
}

static void start_parser(struct tracker *tracker, enum app app)
{
    app_open_parser(tracker, app, NULL);
    for (unsigned side = 0; side < 2; side++) {
        struct opening *opening = &app_half(tracker, side)->opening;
        if (opening->headless || (is_midstream(tracker) && opening->probe_failed))
            app_tell_gap(tracker, side, 1); /* at least */
        else if (opening->probe_failed && !opening->recognised)
            note_other_side(tracker, side, APP_FAILED);
        opening->recognised |=
            app_half(tracker, side)->stream.next > app_half(tracker, side)->parsed;
    }
}

bool app_recognise_stream(struct tracker *tracker, unsigned side)
{
    struct half *half = app_half(tracker, side);
    struct opening *opening = &half->opening;
    if (opening->offered) {
        follow_offer(tracker, side);
        return false;
    }
    if (is_bulk(half, app_half(tracker, !side))) {
        give_up_if_unknown(tracker, side);
        return false;
    }
    if (!recognise_pass_preambles(tracker, side) || follow_upgrade(tracker, side))
        return false;
    enum app app = APP_FAILED;
    if (!opening->probe_failed) {
        struct slice data = app_unparsed(tracker, side);
        bool awaited = tracker->track->app == APP_UNKNOWN || is_adrift(tracker, !side);
        if (awaited)
            app = data.length ? identify(tracker, side, data, APPS_ANY, false) : APP_UNKNOWN;
        opening->probe_failed = app == APP_FAILED;
    }
    if (app <= APP_FAILED && is_adrift(tracker, side)) {
        app = search(tracker, side);
        opening->probe_failed |= app > APP_FAILED;
    }
    if (app > APP_FAILED) {
        opening->recognised = true;
        start_parser(tracker, app);
        return true;
    }
    give_up_if_unknown(tracker, side);
    return false;
}

void recognise_gap(struct tracker *tracker, unsigned side, uint64_t offset)
{
    struct half *half = app_half(tracker, side);
    struct opening *opening = &half->opening;
    /* With the new protocol's first bytes lost, the agreement is all there is to go by. */
    if (opening->offered)
        app_switch(tracker, side, opening->offered, 0);
    opening->begun = opening->recognised = true;
    opening->undecided = opening->run_size = 0;
    if (tracker->track->app > APP_FAILED || opening->probe_failed)
        return;
    opening->headless = true;
    if (half->parsed >= half->stream.next)
        half->parsed = offset;
    else
        opening->probe_failed = true;
}

void app_recognise_announced(struct tracker *tracker)
{
    struct expectation expectation;
    if (tracker->track->app == APP_UNKNOWN && announced(tracker, &expectation) &&
        tracker->enabled & APP_BIT(expectation.app))
        app_open_parser(tracker, expectation.app, &expectation);
}

void recognise_datagram(struct tracker *tracker, struct slice payload)
{
    bool first = !(tracker->track->probed & 1U << tracker->side);
    tracker->track->probed |= (uint8_t)(1U << tracker->side);
    enum app app = identify(tracker, tracker->side, payload,
                            first ? APPS_ANY : tracker->probed_in_every_datagram, false);
    if (app > APP_FAILED)
        app_open_parser(tracker, app, NULL);
    else
        tracker->track->app = APP_FAILED;
}
