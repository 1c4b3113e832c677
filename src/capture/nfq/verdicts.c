/* Tells the kernel a block's verdicts in one system call, with one message for each run of like
 * ones. */
#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <libnetfilter_queue/libnetfilter_queue.h>
#include <linux/netfilter.h>

#include "queues.h"

/* For the packets of a queue up to `last_id`. */
struct answer {
    uint32_t verdict, mark, last_id;
    bool sets_mark;
    unsigned count;
};

static void flush(struct queues *queues)
{
    if (!queues->outgoing_length)
        return;
    bool lost = send(queues->socket, queues->outgoing, queues->outgoing_length, 0) < 0;
    queues->outgoing_length = 0;
    if (!lost)
        return;
    queues->errors++;
    for (size_t i = 0; i < queues->transit.live.port_count; i++)
        queues->queues[i].verdicts_lost = true;
}

static void put_message(struct queues *queues, const struct queue *queue, struct answer answer,
                        struct slice replacement)
{
    struct nlmsghdr *message = nfq_nlmsg_put(
        queues->outgoing + queues->outgoing_length,
        replacement.length ? NFQNL_MSG_VERDICT : NFQNL_MSG_VERDICT_BATCH, queue->number);
    nfq_nlmsg_verdict_put(message, (int)answer.last_id, (int)answer.verdict);
    if (answer.sets_mark)
        nfq_nlmsg_verdict_put_mark(message, answer.mark);
    if (replacement.length)
        nfq_nlmsg_verdict_put_pkt(message, replacement.data, (uint32_t)replacement.length);
    queues->outgoing_length += NLMSG_ALIGN(message->nlmsg_len);
}

static void put_answer(struct queues *queues, size_t port, struct answer *answer,
                       struct slice replacement)
{
    if (!answer->count)
        return;
    struct queue *queue = &queues->queues[port];
    /* A batch covers all earlier packets, and must not pass one whose drop was never heard. */
    if (queue->verdicts_lost)
        put_message(queues, queue,
                    (struct answer){.verdict = NF_DROP, .last_id = queue->last_answered},
                    (struct slice){0});
    queue->verdicts_lost = false;
    put_message(queues, queue, *answer, replacement);
    queue->last_answered = answer->last_id;
    if (answer->verdict != NF_DROP)
        counter_add(&queues->transit.live.capture.counters, COUNTER_FORWARD_SENT, answer->count);
    answer->count = 0;
    if (queues->outgoing_length > sizeof queues->outgoing - NFQ_MESSAGE_BYTES)
        flush(queues);
}

static struct answer answer_for(struct queues *queues, const struct passage *passage,
                                const struct verdict *verdicts)
{
    const struct nfq_config *config = &queues->config;
    struct answer answer = {NF_DROP, passage->mark, passage->id, .count = 1};
    size_t dropped = 0;
    for (size_t i = 0; verdicts && i < passage->count; i++) {
        const struct verdict *verdict = &verdicts[passage->first + i];
        dropped += (verdict->flags & VERDICT_DROP) != 0;
        answer.mark =
            nfq_mark_apply((struct nfq_mark){verdict->mark, verdict->mark_mask}, answer.mark);
        if (verdict->flags & VERDICT_BYPASS)
            answer.mark = nfq_mark_apply(config->bypass, answer.mark);
    }
    if (dropped || passage->kind == PASSAGE_CUT) {
        counter_add(&queues->transit.live.capture.counters, COUNTER_NFQ_DROPPED_ALONG,
                    passage->count - dropped);
        return answer;
    }
    answer.verdict = NF_ACCEPT;
    if (config->mode == NFQ_ROUTE) {
        answer.verdict = NF_QUEUE | (uint32_t)config->route_queue << NF_VERDICT_QBITS;
    } else if (config->mode == NFQ_REPEAT && passage->kind != PASSAGE_OWN) {
        answer.verdict = NF_REPEAT;
        answer.mark = nfq_mark_apply(config->repeat, answer.mark);
    }
    answer.sets_mark = answer.mark != passage->mark;
    return answer;
}

static bool are_alike(const struct answer *a, const struct answer *b)
{
    return a->verdict == b->verdict && a->sets_mark == b->sets_mark &&
           (!a->sets_mark || a->mark == b->mark);
}

/* A merged packet is dropped whole, so its receiver also lacks the segments before this one. */
static void send_rejects(struct queues *queues, const struct verdict *verdict,
                         const struct frame *first, const struct frame *own)
{
    struct counters *counters = &queues->transit.live.capture.counters;
    uint32_t withheld = 0;
    for (const struct frame *earlier = first; earlier < own; earlier++)
        withheld += earlier->length - verdict->rejected->payload;
    for (enum reject_side side = REJECT_SENDER; side <= REJECT_RECEIVER; side++) {
        struct reject reject;
        if (!transit_reject(&queues->transit, verdict, side, withheld, &reject))
            continue;
        if (injector_is_broadcast(&queues->injector, verdict->rejected))
            counter_bump(counters, COUNTER_FORWARD_REJECTS_BARRED);
        else if (injector_send(&queues->injector, &reject))
            counter_bump(counters, COUNTER_FORWARD_REJECTS);
        else
            counter_bump(counters, COUNTER_FORWARD_REJECTS_UNSENT);
    }
}

void queues_forward(struct capture *capture, struct capture_block *block,
                    const struct verdict *verdicts)
{
    struct queues *queues = (struct queues *)capture;
    const struct transit_block *own = (struct transit_block *)block;
    const struct passage *passages = own->passages, *end = passages + own->passage_count;
    struct answer run = {0};
    size_t port = 0;
    for (const struct passage *passage = passages; passage < end; passage++) {
        struct answer answer = answer_for(queues, passage, verdicts);
        bool trimmed = passage->kind == PASSAGE_TRIMMED;
        if (trimmed || passage->port != port || !are_alike(&run, &answer) ||
            run.count >= queues->config.batch_count)
            put_answer(queues, port, &run, (struct slice){0});
        answer.count += run.count;
        run = answer;
        port = passage->port;
        if (trimmed)
            put_answer(queues, port, &run, passage->bytes);
    }
    put_answer(queues, port, &run, (struct slice){0});
    flush(queues);

    for (const struct passage *passage = passages; verdicts && passage < end; passage++)
        for (size_t i = passage->first; i < (size_t)passage->first + passage->count; i++)
            if (UNLIKELY(verdicts[i].flags & (VERDICT_REJECT_SENDER | VERDICT_REJECT_RECEIVER)))
                send_rejects(queues, &verdicts[i], &block->frames[passage->first],
                             &block->frames[i]);
}
