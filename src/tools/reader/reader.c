#include "reader.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "sounder/text.h"
#include "src/output/kafka/built_with.h"

#if !HAVE_KAFKA
static bool refuse(struct log_reader *reader, const char *source, enum log_passes passes,
                   struct error *error)
{
    (void)reader;
    (void)source;
    (void)passes;
    return error_set(error, "cannot read a topic: this Sounder was built without librdkafka");
}

const struct reader_type reader_topic = {.size = sizeof(struct log_reader), .open = refuse};
#endif

static const char *scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && folder[0] ? folder : "/tmp";
}

bool scratch_fail(struct error *error)
{
    return error_set(error, "cannot keep a copy of the input in TMPDIR, %s: %s", scratch_folder(),
                     strerror(errno));
}

int scratch_create(struct error *error)
{
    struct text name = {0};
    text_format(&name, "%s/sounder-XXXXXX%c", scratch_folder(), '\0');
    int file = mkstemp(name.data);
    if (file < 0)
        scratch_fail(error);
    else
        (void)unlink(name.data);
    text_free(&name);
    return file;
}

bool scratch_append(int file, struct slice bytes, struct error *error)
{
    for (ssize_t written; bytes.length; bytes = slice_from(bytes, (size_t)written))
        if ((written = write(file, bytes.data, bytes.length)) < 0)
            return scratch_fail(error);
    return true;
}

struct log_reader *log_reader_open(const char *source, enum log_passes passes, struct error *error)
{
    bool is_topic = slice_starts_with(slice_of_string(source), SLICE(TOPIC_PREFIX));
    const struct reader_type *type = is_topic ? &reader_topic : &reader_file;
    struct log_reader *reader = must_allocate(1, type->size);
    reader->type = type;
    if (type->open(reader, source, passes, error))
        return reader;
    log_reader_close(reader);
    return NULL;
}

void log_reader_close(struct log_reader *reader)
{
    if (!reader)
        return;
    if (reader->type->close)
        reader->type->close(reader);
    free(reader->name);
    free(reader->folder);
    free(reader);
}

const char *log_reader_name(const struct log_reader *reader)
{
    return reader->name;
}

const char *log_reader_folder(const struct log_reader *reader)
{
    return reader->folder;
}

size_t log_reader_streams(const struct log_reader *reader)
{
    return reader->streams;
}

const char *log_reader_sensor(const struct log_reader *reader, size_t stream)
{
    return reader->type->sensor ? reader->type->sensor(reader, stream) : NULL;
}

enum log_step log_reader_next(struct log_reader *reader, size_t stream, struct log_line *line,
                              struct error *error)
{
    INVARIANT(stream < reader->streams);
    return reader->type->next(reader, stream, line, error);
}

bool log_reader_rewind(struct log_reader *reader, struct error *error)
{
    return reader->type->rewind(reader, error);
}
