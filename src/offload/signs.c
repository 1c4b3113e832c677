/* What the device recognises protocols by: their signs, or else their ports and first bytes. */
#include <stdlib.h>

#include "book.h"

typedef ARRAY_OF(struct book_sign) sign_list;

static void add_signs(sign_list *signs, struct slice list, enum app app, uint8_t kind)
{
    while (list.length) {
        struct slice bytes = slice_split(&list, '|');
        INVARIANT(bytes.length <= sizeof(uint64_t));
        struct book_sign sign = {
            .length = (uint8_t)bytes.length, .app = (uint8_t)app, .kinds = kind};
        for (size_t at = 0; at < bytes.length; at++) {
            uint64_t mask = bytes.data[at] == '?' ? 0 : UINT8_MAX;
            sign.mask |= mask << 8 * at;
            sign.bytes |= (bytes.data[at] & mask) << 8 * at;
        }
        *ARRAY_PUSH(signs) = sign;
    }
}

static void add_port(struct book *book, const struct protocol *protocol, enum app app)
{
    bool goes_by_port[2] = {protocol->over_udp,
                            protocol->over_tcp && !protocol->signs.client.length};
    for (unsigned tcp = 0; tcp < 2; tcp++)
        if (goes_by_port[tcp] && protocol->usual_port &&
            !book->usual_app[tcp][protocol->usual_port])
            book->usual_app[tcp][protocol->usual_port] = (uint8_t)app;
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        book->first_bytes[app][byte] = protocol_may_begin_with(protocol, byte);
}

void book_add_protocols(struct book_draft *draft, const struct proto_config *config,
                        app_set enabled)
{
    sign_list signs = {0};
    for (enum app app = APP_FAILED + 1; app < APP_COUNT && protocol_table[app]; app++) {
        const struct protocol *protocol = protocol_table[app];
        if (!(enabled & APP_BIT(app)) || !protocol->probe)
            continue;
        add_port(book_of(draft), protocol, app);
        add_signs(&signs, protocol->signs.client, app, SIGN_OF_CLIENT);
        add_signs(&signs, protocol->signs.server, app, SIGN_OF_SERVER);
        if (!config->inspect_encrypted)
            add_signs(&signs, protocol->signs.ciphertext, app, SIGN_OF_CIPHERTEXT);
    }
    uint32_t place = book_add(draft, signs.items, signs.count * sizeof *signs.items);
    book_of(draft)->signs = (struct run_of){place, (uint32_t)signs.count};
    free(signs.items);
}
