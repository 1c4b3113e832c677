#include "types.h"

#include <stdio.h>
#include <stdlib.h>

#include "sounder/hash.h"
#include "src/app/file/optional.h"

#ifdef HAVE_LIBMAGIC
#include <magic.h>
#endif

enum { MAGIC_FILE };

static const struct setting_row rows[] = {
    [MAGIC_FILE] = {"magic-file", SETTING_TEXT, NULL,
                    .help = "libmagic's database, for `file.magic` and `force-magic`. Without it, "
                            "the system's"},
    {0},
};

const struct setting_table magic_settings = {"", rows};

#ifdef HAVE_LIBMAGIC

enum { ANSWERS = 4096, LONGEST_DESCRIPTION = 1024 };

/* libmagic takes up to milliseconds for a file, and the same files come again and again. */
struct answer {
    uint64_t hashes[2]; /* of the bytes, under secret seeds */
    char *description;
};

struct file_magic {
    magic_t library;
    bool broken;
    uint64_t seeds[2];
    struct answer *answers;
};

/* Finding the system's database is not safe on several threads, so workers are told its path. */
static const char *database_of(const struct setting *root)
{
    const char *path = setting_read_text(root, &rows[MAGIC_FILE]);
    path = path && *path ? path : magic_getpath(NULL, 0);
    return path ? path : "";
}

static magic_t open_library(const char *database, struct error *error)
{
    magic_t library = magic_open(MAGIC_NONE);
    if (!library)
        out_of_memory();
    if (magic_load(library, database) == 0)
        return library;
    const char *cause = magic_error(library);
    error_set(error, "cannot read libmagic's database %s: %s; name another in magic-file", database,
              cause ? cause : "it is damaged");
    magic_close(library);
    return NULL;
}

bool file_magic_check(const struct settings *settings, struct error *error)
{
    magic_t library = open_library(database_of(settings_root(settings)), error);
    if (library)
        magic_close(library);
    return library != NULL;
}

bool file_magic_configure(struct proto_config *config, const struct setting *root,
                          struct error *error)
{
    int length = snprintf(config->magic_file, sizeof config->magic_file, "%s", database_of(root));
    return (size_t)length < sizeof config->magic_file ||
           error_set(error, "the path of magic-file is too long");
}

static bool is_ready(struct file_magic *magic, const struct proto_config *config)
{
    if (magic->library || magic->broken)
        return !magic->broken;
    struct error error;
    magic->library = open_library(config->magic_file, &error);
    magic->broken = !magic->library;
    if (magic->broken) {
        log_warning("%s", error.text);
        return false;
    }
    magic->answers = must_allocate(ANSWERS, sizeof *magic->answers);
    magic->seeds[0] = hash_random_seed();
    magic->seeds[1] = hash_random_seed();
    return true;
}

static const char *look_up(struct proto_context *context, struct slice head)
{
    struct file_magic *magic = context->magic;
    const uint64_t hashes[] = {hash_bytes(head, magic->seeds[0]),
                               hash_bytes(head, magic->seeds[1])};
    struct answer *answer = &magic->answers[hashes[0] % ANSWERS];
    if (answer->description && memcmp(answer->hashes, hashes, sizeof hashes) == 0)
        return answer->description;
    counter_bump(context->counters, COUNTER_FILE_MAGIC_CALLS);
    const char *description = magic_buffer(magic->library, head.data, head.length);
    if (!description)
        return NULL;
    free(answer->description);
    memcpy(answer->hashes, hashes, sizeof hashes);
    answer->description = strndup(description, LONGEST_DESCRIPTION);
    return answer->description;
}

struct slice file_magic_describe(struct proto_context *context, struct slice head)
{
    const char *description = is_ready(context->magic, context->config)
                                  ? look_up(context, slice_head(head, FILE_MAGIC_BYTES))
                                  : NULL;
    counter_add(context->counters, COUNTER_FILE_MAGIC_ERRORS, !description);
    return description ? slice_of_string(description) : (struct slice){0};
}

struct file_magic *file_magic_new(void)
{
    return must_allocate(1, sizeof(struct file_magic));
}

void file_magic_free(struct file_magic *magic)
{
    for (size_t i = 0; magic->answers && i < ANSWERS; i++)
        free(magic->answers[i].description);
    free(magic->answers);
    if (magic->library)
        magic_close(magic->library);
    free(magic);
}

#else

bool file_magic_check(const struct settings *settings, struct error *error)
{
    (void)settings;
    return error_set(error, "this build lacks libmagic, which tells the types of files");
}

bool file_magic_configure(struct proto_config *config, const struct setting *root,
                          struct error *error)
{
    (void)config, (void)root, (void)error;
    return true;
}

struct slice file_magic_describe(struct proto_context *context, struct slice head)
{
    (void)context, (void)head;
    return (struct slice){0};
}

struct file_magic *file_magic_new(void)
{
    return NULL;
}

void file_magic_free(struct file_magic *magic)
{
    (void)magic;
}

#endif
