/* A file, plain or gzipped, or standard input. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "reader.h"
#include "sounder/text.h"

enum { CHUNK = 1 << 16 };

struct log_file {
    struct log_reader reader;
    int descriptor;
    gzFile stream;       /* NULL until a pass reads its first line */
    uint64_t lines;      /* so far in this pass */
    uint64_t most_lines; /* where an earlier pass ended */
    struct text begun;   /* the start of a line, from earlier chunks */
    struct slice rest;   /* of `chunk` */
    char chunk[CHUNK];
};

static bool fail(const char *action, const struct log_file *file, struct error *error)
{
    return error_set(error, "cannot %s %s: %s", action, file->reader.name, strerror(errno));
}

static bool copy_all(struct log_file *from, int to, struct error *error)
{
    for (ssize_t got; (got = read(from->descriptor, from->chunk, CHUNK));) {
        if (got < 0)
            return fail("read", from, error);
        if (!scratch_append(to, slice_of(from->chunk, (size_t)got), error))
            return false;
    }
    return lseek(to, 0, SEEK_SET) == 0 || scratch_fail(error);
}

static bool replace_with_copy(struct log_file *file, struct error *error)
{
    int copy = scratch_create(error);
    bool copied = copy >= 0 && copy_all(file, copy, error);
    close(file->descriptor);
    file->descriptor = copy;
    return copied;
}

static bool open_file(struct log_reader *reader, const char *path, enum log_passes passes,
                      struct error *error)
{
    struct log_file *file = (struct log_file *)reader;
    bool is_standard = strcmp(path, "-") == 0;
    reader->name = must_copy_string(is_standard ? "standard input" : path);
    reader->streams = 1;
    file->most_lines = UINT64_MAX;
    file->descriptor = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) < 0)
        return fail("open", file, error);
    if (!is_standard && (reader->folder = realpath(path, NULL))) {
        char *slash = strrchr(reader->folder, '/');
        slash[slash == reader->folder] = '\0';
    }
    return passes == LOG_ONE_PASS ||
           (S_ISREG(status.st_mode) && lseek(file->descriptor, 0, SEEK_CUR) == 0) ||
           replace_with_copy(file, error);
}

static void end_pass(struct log_file *file)
{
    if (file->stream)
        (void)gzclose(file->stream);
    file->stream = NULL;
    file->rest = SLICE("");
}

static void close_file(struct log_reader *reader)
{
    struct log_file *file = (struct log_file *)reader;
    end_pass(file);
    text_free(&file->begun);
    if (file->descriptor >= 0)
        close(file->descriptor);
}

static void keep_piece(struct log_file *file, struct slice piece, struct log_line *line)
{
    line->lost |= file->begun.length + piece.length > LOG_LONGEST_LINE;
    if (!line->lost)
        text_add(&file->begun, piece);
}

static enum log_step end_line(struct log_file *file, struct slice last_piece, struct log_line *line)
{
    if (file->begun.length) {
        keep_piece(file, last_piece, line);
        last_piece = text_slice(&file->begun);
    }
    line->text = line->lost ? SLICE("") : last_piece;
    line->number = ++file->lines;
    return LOG_LINE;
}

static enum log_step end_file(struct log_file *file, struct log_line *line, struct error *error)
{
    int status = Z_OK;
    (void)gzerror(file->stream, &status);
    if (status == Z_ERRNO) {
        fail("read", file, error);
        return LOG_FAILED;
    }
    line->lost |= status != Z_OK;
    enum log_step step =
        file->begun.length || line->lost ? end_line(file, SLICE(""), line) : LOG_END;
    file->most_lines = file->lines;
    return step;
}

static enum log_step next_line(struct log_reader *reader, size_t stream, struct log_line *line,
                               struct error *error)
{
    (void)stream;
    struct log_file *file = (struct log_file *)reader;
    if (file->lines == file->most_lines)
        return LOG_END;
    if (!file->stream && !(file->stream = gzdopen(dup(file->descriptor), "rb"))) {
        fail("read", file, error);
        return LOG_FAILED;
    }
    line->lost = false;
    file->begun.length = 0;
    size_t end;
    while ((end = slice_find_byte(file->rest, '\n')) == SLICE_NOT_FOUND) {
        keep_piece(file, file->rest, line);
        int got = gzread(file->stream, file->chunk, CHUNK);
        file->rest = slice_of(file->chunk, (size_t)MAX_OF(got, 0));
        if (got <= 0)
            return end_file(file, line, error);
    }
    struct slice last_piece = slice_head(file->rest, end);
    file->rest = slice_from(file->rest, end + 1);
    return end_line(file, last_piece, line);
}

static bool rewind_file(struct log_reader *reader, struct error *error)
{
    struct log_file *file = (struct log_file *)reader;
    end_pass(file);
    file->lines = 0;
    return lseek(file->descriptor, 0, SEEK_SET) == 0 || fail("read", file, error);
}

const struct reader_type reader_file = {
    .size = sizeof(struct log_file),
    .open = open_file,
    .next = next_line,
    .rewind = rewind_file,
    .close = close_file,
};
