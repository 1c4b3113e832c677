#include "numbers/nfs.h"
#include "../dialogue.h"

#define FILES (BUFFER_BIT(BUFFER_FILE_DATA) | BUFFER_BIT(BUFFER_FILE_NAME))
#define WORDS(text, ...)                                                                           \
    add_words(text, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / 4)

enum { LOOKUP = 3, READ = 6, WRITE = 7, RENAME = 14, PUTFH = 22, WRITE4 = 38 };

static void add_words(struct text *text, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < 4 * count; i++)
        text_add_char(text, (char)(words[i / 4] >> (24 - 8 * (i % 4))));
}

static void add_opaque(struct text *text, const char *string)
{
    WORDS(text, (uint32_t)strlen(string));
    text_add_string(text, string);
    while (text->length % 4)
        text_add_char(text, 0);
}

static struct text call(uint32_t xid, uint32_t version, uint32_t procedure)
{
    struct text text = {0};
    WORDS(&text, xid, 0, 2, 100003, version, procedure, 1, 24, 0);
    add_opaque(&text, "pc");
    WORDS(&text, 7, 8, 0, 0, 0);
    return text;
}

static struct text reply(uint32_t xid, uint32_t status)
{
    struct text text = {0};
    WORDS(&text, xid, 1, 0, 0, 0, 0, status);
    return text;
}

/* On a stream it goes as two fragments. */
static void send_message(struct dialogue *dialogue, enum direction direction, struct text *message)
{
    struct text record = {0};
    if (!dialogue->over_udp)
        WORDS(&record, 24);
    text_add(&record, slice_head(text_slice(message), 24));
    if (!dialogue->over_udp)
        WORDS(&record, 1U << 31 | (uint32_t)(message->length - 24));
    text_add(&record, slice_from(text_slice(message), 24));
    dialogue_add(dialogue, direction, text_slice(&record));
    text_free(&record);
    text_free(message);
}

TEST(a_call_is_logged_with_its_reply)
{
    struct dialogue d = {.app = APP_NFS, .over_udp = true, .described = true};
    struct text message = call(5, 3, RENAME);
    add_opaque(&message, "123456789");
    add_opaque(&message, "old");
    add_opaque(&message, "directory");
    add_opaque(&message, "new");
    send_message(&d, TO_SERVER, &message);
    message = reply(5, 13);
    send_message(&d, TO_CLIENT, &message);
    dialogue_expect(&d, "{'rpc':{'xid':5,'status':'ACCEPTED','auth_type':'UNIX',"
                        "'creds':{'machine_name':'pc','uid':7,'gid':8}},"
                        "'nfs':{'version':3,'procedure':'RENAME','filename':'old',"
                        "'hhash':'cbf43926','id':1,'file_tx':false,'type':'response',"
                        "'status':'ERR_ACCES','rename':{'from':'old','to':'new'}}}\n");
}

TEST(reads_are_named_and_put_in_order)
{
    struct dialogue d = {.app = APP_NFS, .wanted = FILES};
    struct text message = call(1, 3, LOOKUP);
    add_opaque(&message, "root");
    add_opaque(&message, "a.txt");
    send_message(&d, TO_SERVER, &message);
    message = reply(1, 0);
    add_opaque(&message, "handle");
    send_message(&d, TO_CLIENT, &message);
    for (uint32_t i = 0; i < 2; i++) {
        message = call(2 + i, 3, READ);
        add_opaque(&message, "handle");
        WORDS(&message, 0, 4 * i, 4);
        send_message(&d, TO_SERVER, &message);
    }
    for (uint32_t i = 2; i--;) {
        message = reply(2 + i, 0);
        WORDS(&message, 0, 4, i);
        add_opaque(&message, i ? "two" : "one ");
        send_message(&d, TO_CLIENT, &message);
    }
    dialogue_expect(&d, "< file.data=one two file.name=a.txt\n");
}

TEST(each_write_of_a_compound_is_inspected)
{
    struct dialogue d = {.app = APP_NFS, .wanted = BUFFER_BIT(BUFFER_FILE_DATA)};
    struct text message = call(1, 4, 1);
    WORDS(&message, 0, 0, 3, PUTFH);
    add_opaque(&message, "handle");
    for (uint32_t i = 0; i < 2; i++) {
        WORDS(&message, WRITE4, 0, 0, 0, 0, 0, 3 * i, 0);
        add_opaque(&message, i ? "def" : "abc");
    }
    send_message(&d, TO_SERVER, &message);
    dialogue_expect(&d, "> file.data=abcdef\n");
}

TEST(a_write_goes_on_after_a_gap)
{
    struct dialogue d = {.app = APP_NFS, .wanted = BUFFER_BIT(BUFFER_FILE_DATA)};
    struct text message = call(1, 3, WRITE), mark = {0};
    add_opaque(&message, "handle");
    WORDS(&message, 0, 0, 12, 2, 12);
    WORDS(&mark, 1U << 31 | (uint32_t)(message.length + 12));
    dialogue_add(&d, TO_SERVER, text_slice(&mark));
    dialogue_add(&d, TO_SERVER, text_slice(&message));
    CLIENT(&d, "head");
    dialogue_gap(&d, TO_SERVER, 4);
    CLIENT(&d, "tail");
    text_free(&mark);
    text_free(&message);
    dialogue_expect(&d, "> file.data=head\n> file.data@8=tail\n");
}

TEST(waiting_calls_are_bounded)
{
    struct dialogue d = {.app = APP_NFS};
    for (uint32_t xid = 0; xid < 1026; xid++) {
        struct text message = call(xid, 3, 0);
        send_message(&d, TO_SERVER, &message);
    }
    assert_int_equal(dialogue_count(&d, COUNTER_NFS_TOO_MANY_CALLS), 2);
}

TEST(a_call_is_known_by_its_program)
{
    struct text message = call(1, 3, 0);
    assert_int_equal(probe_of(APP_NFS, IP_UDP, TO_SERVER, 99, text_slice(&message)), PROBE_CLIENT);
    message.data[15]++;
    assert_int_equal(probe_of(APP_NFS, IP_UDP, TO_SERVER, 2049, text_slice(&message)), PROBE_NO);
    text_free(&message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_is_logged_with_its_reply),
        cmocka_unit_test(reads_are_named_and_put_in_order),
        cmocka_unit_test(each_write_of_a_compound_is_inspected),
        cmocka_unit_test(a_write_goes_on_after_a_gap),
        cmocka_unit_test(waiting_calls_are_bounded),
        cmocka_unit_test(a_call_is_known_by_its_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
