/*
 * A cache file that was damaged must not be used. The first step is how much to cut from a good
 * file's end, in two bytes, and what to add there. Each other is an offset and bytes to put at it.
 * Past the checksum the bytes go straight to the matcher's library, which trusts them.
 */
#include <glob.h>
#include <sys/stat.h>

#include "../../src/match/cache.h"
#include "fuzz.h"

static const struct literal literals[] = {{3, false, "one"}, {3, true, "two"}};

static void save_good_file(const struct compile_options *options, struct text *name,
                           struct text *content)
{
    struct error error;
    struct literal_table table = {.literals = literals, .count = COUNT_OF(literals)};
    table.compiled = options->matcher->compile(literals, COUNT_OF(literals), &error);
    cache_save(options, &table);
    options->matcher->free_compiled(table.compiled);
    glob_t found;
    INVARIANT(glob(scratch_path("table-*"), 0, NULL, &found) == 0 && found.gl_pathc == 1);
    text_format(name, "%s%c", basename(found.gl_pathv[0]), '\0');
    read_whole(found.gl_pathv[0], content);
    globfree(&found);
}

static void damage(struct text *file, struct slice script)
{
    struct slice step = script_step(&script);
    uint16_t number = 0;
    cursor_le16(&step, &number);
    file->length -= MIN_OF(number, file->length);
    text_add(file, step);
    while (file->data && script.length) {
        step = script_step(&script);
        if (cursor_le16(&step, &number) && number < file->length)
            memcpy(file->data + number, step.data, MIN_OF(step.length, file->length - number));
    }
}

void fuzz_cache(__attribute__((unused)) const struct target *target, struct slice input)
{
    static struct text name, good;
    const struct matcher *const *caching = matcher_table;
    while (*caching && !(*caching)->save)
        caching++;
    if (!*caching)
        return;
    const struct compile_options options = {*caching, scratch_folder(), 1};
    if (!name.length)
        save_good_file(&options, &name, &good);
    struct text file = {0};
    text_add(&file, text_slice(&good));
    damage(&file, input);
    INVARIANT(chmod(scratch_write(name.data, text_slice(&file)), 0600) == 0);
    void *compiled = cache_load(
        &options, &(struct literal_table){.literals = literals, .count = COUNT_OF(literals)});
    INVARIANT(!!compiled == slice_equal(text_slice(&file), text_slice(&good)));
    if (compiled)
        options.matcher->free_compiled(compiled);
    text_free(&file);
}
