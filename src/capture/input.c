#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PACKED_BYTES = 128 << 10, PIPE_BYTES = 1 << 20 };

struct input {
    int descriptor;
    bool may_block, identified, damaged, was_mapped;
    struct mapping *mapping;
    uint64_t position;
    uint64_t start, size; /* of a regular file, as it was opened: standard input may be anywhere */
    struct decompressor *decompressor;
    struct error damage; /* held back until the bytes before it are handed over */
    struct slice unread; /* in `packed` */
    uint8_t packed[PACKED_BYTES];
};

struct input *input_open(const char *path, struct error *error)
{
    int descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        error_set(error, "%s", strerror(errno));
        return NULL;
    }
    struct input *input = must_allocate(1, sizeof *input);
    struct stat status;
    input->descriptor = descriptor;
    input->may_block = fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode);
    input->unread = slice_of(input->packed, 0);
    if (input->may_block) {
        (void)fcntl(descriptor, F_SETPIPE_SZ, PIPE_BYTES);
        return input;
    }
    (void)posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
    off_t start = lseek(descriptor, 0, SEEK_CUR);
    input->start = (uint64_t)MAX_OF(start, 0);
    input->size = start < 0 ? 0 : (uint64_t)status.st_size;
    return input;
}

void input_close(struct input *input)
{
    if (!input)
        return;
    mapping_drop(input->mapping);
    close(input->descriptor);
    decompressor_free(input->decompressor);
    free(input);
}

uint64_t input_position(const struct input *input)
{
    return input->position;
}

uint64_t input_left(const struct input *input)
{
    return input->unread.length + input->size - MIN_OF(input->size, input_offset(input));
}

uint64_t input_plain_size(const struct input *input)
{
    return input->identified && !input->decompressor ? input->size : 0;
}

uint64_t input_offset(const struct input *input)
{
    return input->start + input->position;
}

bool input_seek(struct input *input, uint64_t offset, struct error *error)
{
    input->position = offset - input->start;
    return lseek(input->descriptor, (off_t)offset, SEEK_SET) >= 0 ||
           error_set(error, "%s", strerror(errno));
}

struct mapping *input_map(struct input *input, uint64_t start, uint64_t end)
{
    if (!input->was_mapped)
        input->mapping = mapping_new(input->descriptor, input->size);
    input->was_mapped = true;
    if (input->mapping && !mapping_prepare(input->mapping, start, end)) {
        mapping_drop(input->mapping);
        input->mapping = NULL;
    }
    return input->mapping;
}

bool input_read_at(const struct input *input, uint64_t offset, uint8_t *out, size_t length)
{
    return pread(input->descriptor, out, length, (off_t)offset) == (ssize_t)length;
}

static bool await_bytes(int descriptor, int *patience)
{
    struct pollfd wanted = {.fd = descriptor, .events = POLLIN};
    if (poll(&wanted, 1, 0) > 0)
        return true;
    int timeout = *patience;
    *patience = 0;
    return timeout && poll(&wanted, 1, timeout) > 0;
}

static enum input_status read_raw(struct input *input, uint8_t *out, size_t room, size_t *got,
                                  int *patience, struct error *error)
{
    if (input->may_block && !await_bytes(input->descriptor, patience))
        return INPUT_IDLE;
    ssize_t count = read(input->descriptor, out, room);
    if (count < 0 && (errno == EINTR || errno == EAGAIN))
        return INPUT_IDLE;
    if (count < 0) {
        error_set(error, "%s", strerror(errno));
        return INPUT_FAILED;
    }
    if (!count && input_offset(input) < input->size) {
        error_set(error, "it shrank while it was being read");
        return INPUT_FAILED;
    }
    *got = (size_t)count;
    input->position += *got;
    return count ? INPUT_DATA : INPUT_END;
}

static enum input_status identify(struct input *input, int *patience, struct error *error)
{
    struct slice *magic = &input->unread;
    while (magic->length < DECOMPRESS_MAGIC_LENGTH) {
        size_t got = 0;
        enum input_status status =
            read_raw(input, input->packed + magic->length, DECOMPRESS_MAGIC_LENGTH - magic->length,
                     &got, patience, error);
        if (status == INPUT_END)
            break;
        if (status != INPUT_DATA)
            return status;
        magic->length += got;
    }
    input->decompressor = decompressor_new(*magic);
    input->identified = true;
    return INPUT_DATA;
}

static enum input_status read_packed(struct input *input, uint8_t *out, size_t room, size_t *got,
                                     int *patience, struct error *error)
{
    while (!input->damaged) {
        input->damaged =
            !decompressor_run(input->decompressor, &input->unread, out, room, got, &input->damage);
        if (*got)
            return INPUT_DATA;
        if (input->unread.length || input->damaged)
            continue;
        input->unread.data = input->packed;
        enum input_status status =
            read_raw(input, input->packed, PACKED_BYTES, &input->unread.length, patience, error);
        if (status == INPUT_END && decompressor_inside_stream(input->decompressor))
            return INPUT_CUT;
        if (status != INPUT_DATA)
            return status;
    }
    *error = input->damage;
    return INPUT_DAMAGED;
}

enum input_status input_read(struct input *input, uint8_t *out, size_t room, size_t *got,
                             int *patience, struct error *error)
{
    *got = 0;
    enum input_status status = input->identified ? INPUT_DATA : identify(input, patience, error);
    if (status != INPUT_DATA)
        return status;
    if (input->decompressor)
        return read_packed(input, out, room, got, patience, error);
    if (!input->unread.length)
        return read_raw(input, out, room, got, patience, error);
    *got = MIN_OF(room, input->unread.length);
    memcpy(out, input->unread.data, *got);
    input->unread = slice_from(input->unread, *got);
    return INPUT_DATA;
}
