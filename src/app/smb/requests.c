/* The requests that wait for a response, and the messages of their transactions. */
#include "numbers/smb.h"
#include "smb.h"

enum { MOST_NOTES = 8 << 10, NOTE_HEADER = 3, USUAL_REQUESTS = 1024 };

void smb_note(struct bytes *notes, struct proto_context *context, unsigned tag, struct slice text)
{
    size_t before = notes->length, room = MOST_NOTES - MIN_OF(before + NOTE_HEADER, MOST_NOTES);
    if (text.length >= room)
        counter_bump(context->counters, COUNTER_SMB_NOTES_CUT);
    text = slice_head(text, room);
    uint8_t header[NOTE_HEADER] = {(uint8_t)tag, (uint8_t)text.length, (uint8_t)(text.length >> 8)};
    if (room && !(framing_keep(notes, context, slice_of(header, sizeof header)) &&
                  framing_keep(notes, context, text)))
        notes->length = (uint32_t)before;
}

void smb_add_record(const struct smb *smb, struct proto_context *context, struct smb_record *record,
                    struct slice notes)
{
    record->dialect = smb->dialect;
    message_add_known(context, BUFFER_SMB_VERSION, slice_of(&record->header.version, 1));
    message_add_known(context, BUFFER_SMB_RECORD, slice_of(record, sizeof *record));
    if (notes.length)
        message_add_known(context, BUFFER_SMB_NOTES, notes);
}

void smb_begin_message(const struct smb *smb, struct proto_context *context,
                       enum direction direction, struct smb_request *request)
{
    message_begin(context, direction, request->transaction);
    smb_add_record(smb, context, &request->record, bytes_slice(&request->notes));
}

void smb_renew_version(struct smb *smb, struct proto_context *context)
{
    context->message.fresh |= context->message.present & BUFFER_BIT(BUFFER_SMB_VERSION);
    smb->told[context->message.direction] =
        smb->carrier.envelopes[context->message.direction].version;
}

struct smb_record *smb_record_begin(const struct smb_unit *unit, enum smb_record_kind kind)
{
    struct smb_request *request = unit->request;
    if (request->record.kind == RECORD_NONE)
        request->transaction = unit->smb->carrier.transactions++;
    request->record.kind = (uint8_t)kind;
    return &request->record;
}

static void end_request(struct smb *smb, struct proto_context *context, struct smb_request *request,
                        bool answered)
{
    if (request->record.kind != RECORD_NONE) {
        smb_begin_message(smb, context, answered ? TO_CLIENT : TO_SERVER, request);
        if (answered)
            smb_renew_version(smb, context);
        message_send(context, MESSAGE_LOG);
    }
    bytes_free(&request->notes, context->pool);
}

static struct smb_request unlink_request(struct smb *smb, struct smb_request **link,
                                         struct pool *pool)
{
    struct smb_request *kept = *link, request = *kept;
    *link = request.next;
    if (!request.next)
        smb->requests_end = link;
    smb->request_count--;
    pool_give(pool, kept, sizeof *kept);
    return request;
}

static void give_up_oldest(struct smb *smb, struct proto_context *context)
{
    struct smb_request oldest = unlink_request(smb, &smb->requests, context->pool);
    end_request(smb, context, &oldest, false);
}

static void wait_for_response(const struct smb_unit *unit)
{
    struct smb *smb = unit->smb;
    struct proto_context *context = unit->context;
    uint64_t most = context->config->own[APP_SMB][SMB_MOST_REQUESTS];
    if (smb->request_count >= (most ? most : USUAL_REQUESTS)) {
        /* Rules hear of it once, until the server answers again. */
        if (smb->overflowed)
            counter_bump(context->counters, COUNTER_SMB_TOO_MANY_REQUESTS);
        else
            proto_anomaly(context, COUNTER_SMB_TOO_MANY_REQUESTS);
        smb->overflowed = true;
        give_up_oldest(smb, context);
    }
    struct smb_request *kept = framing_new(context, sizeof *kept);
    if (!kept) {
        proto_anomaly(context, COUNTER_SMB_INTERNAL_ERROR);
        end_request(smb, context, unit->request, false);
        return;
    }
    *kept = *unit->request;
    kept->next = NULL;
    *smb->requests_end = kept;
    smb->requests_end = &kept->next;
    smb->request_count++;
}

bool smb_take_request(const struct smb_unit *unit, uint16_t command)
{
    for (struct smb_request **link = &unit->smb->requests; *link; link = &(*link)->next) {
        if ((*link)->message == unit->message && (*link)->record.header.command == command) {
            *unit->request = unlink_request(unit->smb, link, unit->context->pool);
            unit->request->sequel = SEQUEL_USUAL;
            unit->smb->overflowed &= unit->context->direction == TO_SERVER;
            return true;
        }
    }
    return false;
}

void smb_command_begin(const struct smb_unit *unit, uint16_t command)
{
    struct rpc_envelope *header = &unit->smb->carrier.envelopes[unit->context->direction];
    header->command = command;
    *unit->request = (struct smb_request){.message = unit->message,
                                          .record = {.header = *header, .kind = RECORD_NONE}};
}

void smb_command_end(const struct smb_unit *unit)
{
    struct smb *smb = unit->smb;
    struct proto_context *context = unit->context;
    struct smb_request *request = unit->request;
    struct smb_record *record = &request->record;
    bool response = context->direction == TO_CLIENT, logged = record->kind != RECORD_NONE;
    if (response) {
        record->header.status = smb->carrier.envelopes[TO_CLIENT].status;
        record->header.status_form = smb->carrier.envelopes[TO_CLIENT].status_form;
    }
    /* A command without a transaction still shows its version to rules, if none has yet. */
    if (logged ? !response : smb->told[context->direction] != record->header.version) {
        smb_begin_message(smb, context, context->direction, request);
        if (!logged)
            context->message.transaction = TRANSACTION_NONE;
        smb_renew_version(smb, context);
        message_send(context, 0);
    }
    bool waits = request->sequel == (response ? SEQUEL_ANOTHER_RESPONSE : SEQUEL_USUAL);
    if (waits && (logged || request->handle))
        wait_for_response(unit);
    else
        end_request(smb, context, request, response);
}

void smb_requests_give_up(struct smb *smb, struct proto_context *context)
{
    while (smb->requests)
        give_up_oldest(smb, context);
}

void smb_requests_free(struct smb *smb, struct pool *pool)
{
    while (smb->requests) {
        struct smb_request request = unlink_request(smb, &smb->requests, pool);
        bytes_free(&request.notes, pool);
    }
}
