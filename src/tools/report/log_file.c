#include "log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "sounder/text.h"

enum { CHUNK = 1 << 16 };

static bool fail(const char *action, const char *path, struct error *error)
{
    return error_set(error, "cannot %s %s: %s", action, path, strerror(errno));
}

static bool copy_all(const struct log_file *from, int to, const char *folder, struct error *error)
{
    char chunk[CHUNK];
    for (ssize_t got; (got = read(from->descriptor, chunk, sizeof chunk));) {
        if (got < 0)
            return fail("read", from->path, error);
        for (ssize_t at = 0, written; at < got; at += written)
            if ((written = write(to, chunk + at, (size_t)(got - at))) < 0)
                return fail("keep a copy of the input in TMPDIR,", folder, error);
    }
    return true;
}

static bool replace_with_copy(struct log_file *file, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && folder[0] ? folder : "/tmp";
    struct text name = {0};
    text_format(&name, "%s/sounder-XXXXXX%c", folder, '\0');
    int copy = mkstemp(name.data);
    bool copied = copy < 0 ? fail("keep a copy of the input in TMPDIR,", folder, error)
                           : unlink(name.data) == 0 || fail("remove", name.data, error);
    copied = copied && copy_all(file, copy, folder, error);
    text_free(&name);
    close(file->descriptor);
    file->descriptor = copy;
    return copied;
}

bool log_file_open(struct log_file *file, const char *path, struct error *error)
{
    bool is_standard = strcmp(path, "-") == 0;
    *file = (struct log_file){
        .path = is_standard ? "standard input" : path,
        .descriptor = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY),
    };
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) < 0)
        return fail("open", file->path, error);
    if (!is_standard && (file->folder = realpath(path, NULL))) {
        char *slash = strrchr(file->folder, '/');
        slash[slash == file->folder] = '\0';
    }
    return (S_ISREG(status.st_mode) && lseek(file->descriptor, 0, SEEK_CUR) == 0) ||
           replace_with_copy(file, error);
}

void log_file_close(struct log_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file->folder);
}

struct splitter {
    log_visitor *visit;
    void *context;
    struct text begun; /* the start of a line, from earlier chunks */
    struct log_line line;
    uint64_t most_lines;
};

static void keep_piece(struct splitter *splitter, struct slice piece)
{
    splitter->line.lost |= splitter->begun.length + piece.length > LOG_LONGEST_LINE;
    if (!splitter->line.lost)
        text_add(&splitter->begun, piece);
}

static void end_line(struct splitter *splitter, struct slice last_piece)
{
    if (splitter->begun.length) {
        keep_piece(splitter, last_piece);
        last_piece = text_slice(&splitter->begun);
    }
    splitter->line.text = splitter->line.lost ? SLICE("") : last_piece;
    if (++splitter->line.number <= splitter->most_lines)
        splitter->visit(splitter->context, &splitter->line);
    splitter->line.lost = false;
    splitter->begun.length = 0;
}

static void split(struct splitter *splitter, struct slice rest)
{
    for (size_t end; (end = slice_find_byte(rest, '\n')) != SLICE_NOT_FOUND;) {
        end_line(splitter, slice_head(rest, end));
        rest = slice_from(rest, end + 1);
    }
    keep_piece(splitter, rest);
}

bool log_file_read(struct log_file *file, log_visitor *visit, void *context, struct error *error)
{
    gzFile stream = NULL;
    if (lseek(file->descriptor, 0, SEEK_SET) < 0 ||
        !(stream = gzdopen(dup(file->descriptor), "rb")))
        return fail("read", file->path, error);
    struct splitter splitter = {visit, context,
                                .most_lines = file->was_read ? file->lines : UINT64_MAX};
    char chunk[CHUNK];
    for (int got; (got = gzread(stream, chunk, sizeof chunk)) > 0;)
        split(&splitter, slice_of(chunk, (size_t)got));
    int status = Z_OK;
    (void)gzerror(stream, &status);
    bool readable = status != Z_ERRNO || fail("read", file->path, error);
    splitter.line.lost |= status != Z_OK;
    if (splitter.begun.length || splitter.line.lost)
        end_line(&splitter, SLICE(""));
    file->lines = splitter.line.number;
    file->was_read = true;
    text_free(&splitter.begun);
    (void)gzclose(stream);
    return readable;
}
