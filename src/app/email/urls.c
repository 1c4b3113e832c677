#include "urls.h"

#include "mime.h"
#include "numbers/email.h"
#include "options.h"

enum { LONGEST_WORD = 2048, MOST_URLS = 256 };

static bool ends_a_word(uint8_t byte)
{
    return byte <= ' ' || byte == '"' || byte == '\'' || byte == '<' || byte == '>' || byte == ']';
}

/* The length of the wanted scheme that `before` ends with, or 0. */
static size_t scheme_length(struct slice before, uint64_t wanted)
{
    size_t longest = 0;
    for (unsigned i = 0; mail_schemes[i]; i++) {
        struct slice scheme = slice_of_string(mail_schemes[i]);
        if (wanted >> i & 1 && before.length >= scheme.length &&
            slice_equal_nocase(slice_from(before, before.length - scheme.length), scheme))
            longest = MAX_OF(longest, scheme.length);
    }
    return longest;
}

static void note_url(struct urls *urls, struct proto_context *context, struct slice url)
{
    uint8_t lower[LONGEST_WORD];
    for (size_t i = 0; i < url.length; i++)
        lower[i] = ascii_lower(url.data[i]);
    url.data = lower;
    for (struct slice rest = bytes_slice(&urls->found); rest.length;)
        if (slice_equal(slice_split(&rest, '\n'), url))
            return;
    if (++urls->count > MOST_URLS)
        counter_bump(context->counters, COUNTER_SMTP_LONG_LIST);
    else
        mail_list_add(&urls->found, context, url);
}

static void read_word(struct urls *urls, struct proto_context *context, struct slice word)
{
    const struct slice mark = SLICE("://");
    const uint8_t *at =
        word.length > mark.length ? memmem(word.data, word.length, mark.data, mark.length) : NULL;
    if (!at)
        return;
    size_t before = (size_t)(at - word.data);
    size_t scheme = scheme_length(slice_head(word, before),
                                  MAX_OF(mail_option(context->config, MAIL_SCHEMES), 1));
    bool whole = mail_option(context->config, MAIL_URLS_KEEP_SCHEME);
    if (scheme && before + mark.length < word.length)
        note_url(urls, context, slice_from(word, whole ? before - scheme : before + mark.length));
}

void urls_add_text(struct urls *urls, struct proto_context *context, struct slice text)
{
    while (text.length) {
        size_t length = 0;
        while (length < text.length && !ends_a_word(text.data[length]))
            length++;
        struct slice word = slice_head(text, MIN_OF(length, LONGEST_WORD - urls->word.length));
        if (urls->word.length || length == text.length) {
            framing_keep(&urls->word, context, word);
            word = bytes_slice(&urls->word);
        }
        if (length == text.length)
            return;
        read_word(urls, context, word);
        urls->word.length = 0;
        text = slice_from(text, length + 1);
    }
}

void urls_free(struct urls *urls, struct pool *pool)
{
    bytes_free(&urls->found, pool);
    bytes_free(&urls->word, pool);
}
