/* Writes chunks to numbered capture files, and their owners to each file's index. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "../format.h"
#include "chunk.h"
#include "names.h"
#include "sounder/folder.h"
#include "sounder/number_map.h"

/* A pcap file holds one link type, so each has its own. */
struct capture_file {
    bool is_open;
    int file, index;
    uint64_t size, index_size;
    struct capture_name name;
};

struct writer {
    struct transport transport; /* its name is the folder */
    struct packet_log_settings settings;
    char filename[PATH_MAX];
    mode_t mode;
    uint64_t free_from; /* no name with an earlier time is given again */
    struct capture_file files[LINK_TYPES];
    struct number_map numbers; /* of a chunk's ids, from 1 */
    struct text ids, entries;
};

static struct chunk_head head_of(struct slice chunk)
{
    struct chunk_head head;
    memcpy(&head, chunk.data, sizeof head);
    return head;
}

static size_t first_chunk_length(struct slice chunks)
{
    struct chunk_head head = head_of(chunks);
    return sizeof head + head.length + head.owner_count * sizeof(struct chunk_owner);
}

static uint64_t packets_in_first(struct slice chunks)
{
    return head_of(chunks).packet_count;
}

const struct framing framing_chunks = {first_chunk_length, .packets_in_first = packets_in_first};

static bool configure(struct transport *transport, const struct sink_options *options,
                      struct error *error)
{
    struct writer *writer = (struct writer *)transport;
    struct packet_log_settings *settings = &writer->settings;
    if (!packet_log_read(options->node, settings, error) ||
        !transport_read_mode(options->node, &writer->mode, error))
        return false;
    const char *folder = settings->folder ? settings->folder : "";
    bool absolute = folder[0] == '/';
    size_t length = (size_t)snprintf(transport->name, sizeof transport->name, "%s%s%s",
                                     absolute ? "" : options->folder,
                                     absolute || !folder[0] ? "" : "/", folder);
    if (length >= sizeof transport->name ||
        !capture_name_at(settings, transport->name, UINT64_MAX, &writer->files[0].name))
        return error_set(error, "the path of pcap-log is too long: %s", transport->name);
    (void)snprintf(writer->filename, sizeof writer->filename, "%s", settings->filename);
    settings->filename = writer->filename;
    writer->numbers = number_map_of(sizeof(uint32_t));
    return true;
}

static bool check_folder(struct transport *transport, struct error *error)
{
    return (folder_make(transport->name, 0755) && access(transport->name, W_OK) == 0) ||
           error_set(error, "cannot store packets in %s: %s", transport->name, strerror(errno));
}

static void close_file(struct capture_file *file)
{
    if (!file->is_open)
        return;
    close(file->file);
    close(file->index);
    file->is_open = false;
}

static void close_all(struct transport *transport)
{
    struct writer *writer = (struct writer *)transport;
    for (size_t link = 0; link < LINK_TYPES; link++)
        close_file(&writer->files[link]);
    number_map_free(&writer->numbers);
    text_free(&writer->ids);
    text_free(&writer->entries);
    text_free(&writer->settings.compressor.made);
}

static bool append(int file, struct slice bytes, uint64_t *size)
{
    while (bytes.length) {
        ssize_t written = write(file, bytes.data, bytes.length);
        if (written < 0)
            return false;
        bytes = slice_from(bytes, (size_t)written);
        *size += (uint64_t)written;
    }
    return true;
}

/* A name that is taken gives way to the next second's, so that nothing is overwritten. */
static bool create_file(struct writer *writer, struct capture_file *file, uint64_t time)
{
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC;
    uint64_t step = writer->settings.microseconds ? 1000 : NANOSECONDS;
    do {
        time = MAX_OF(time, writer->free_from);
        writer->free_from = time - time % step + step;
        capture_name_at(&writer->settings, writer->transport.name, time, &file->name);
        char *slash = strrchr(file->name.file, '/');
        *slash = '\0';
        folder_make(file->name.file, 0755);
        *slash = '/';
        file->file = open(file->name.file, flags | O_EXCL, writer->mode);
    } while (file->file < 0 && errno == EEXIST);
    if (file->file < 0)
        return false;
    file->index = open(file->name.index, flags | O_TRUNC | O_NOFOLLOW, writer->mode);
    file->is_open = true;
    return file->index >= 0;
}

static bool begin_file(struct writer *writer, struct capture_file *file, struct chunk_head chunk)
{
    struct packet_log_settings *settings = &writer->settings;
    if (settings->max_files) {
        capture_names_prune(settings, writer->transport.name, settings->max_files - 1);
        for (size_t link = 0; link < LINK_TYPES; link++)
            if (writer->files[link].is_open && access(writer->files[link].name.file, F_OK) != 0)
                close_file(&writer->files[link]);
    }
    const struct index_head head = {INDEX_MAGIC, INDEX_VERSION, link_number(chunk.link),
                                    settings->compressor.kind};
    struct text header = {0};
    pcap_add_header(&header, link_number(chunk.link));
    struct compressor compressor = settings->compressor; /* whose own result is still needed */
    compressor.made = (struct text){0};
    bool begun =
        create_file(writer, file, chunk.first_time) &&
        append(file->file, compressor_run(&compressor, text_slice(&header)), &file->size) &&
        append(file->index, slice_of(&head, sizeof head), &file->index_size);
    text_free(&compressor.made);
    text_free(&header);
    return begun;
}

static uint32_t number_of(struct writer *writer, uint64_t id)
{
    uint32_t *number = number_map_claim(&writer->numbers, id);
    if (!*number) {
        *number = (uint32_t)writer->numbers.count;
        text_add(&writer->ids, slice_of(&id, sizeof id));
    }
    return *number - 1;
}

static struct slice make_section(struct writer *writer, struct index_section section,
                                 struct slice owners)
{
    number_map_clear(&writer->numbers);
    writer->ids.length = writer->entries.length = 0;
    text_add(&writer->ids, slice_of(&section, sizeof section));
    for (size_t i = 0; i < section.entry_count; i++) {
        struct chunk_owner owner;
        memcpy(&owner, owners.data + i * sizeof owner, sizeof owner);
        struct index_entry entry = {number_of(writer, owner.id), (uint32_t)owner.owned};
        if (owner.owned & ID_OF_FRAGMENTS)
            entry.offset = ENTRY_INCLUDES | number_of(writer, owner.owned);
        text_add(&writer->entries, slice_of(&entry, sizeof entry));
    }
    section.id_count = (uint32_t)writer->numbers.count;
    memcpy(writer->ids.data, &section, sizeof section);
    text_add(&writer->ids, text_slice(&writer->entries));
    return text_slice(&writer->ids);
}

/* Leaves whole chunks only, and no file without one. */
static void undo(const struct capture_file *file, uint64_t size, uint64_t index_size)
{
    if (file->is_open && (!size || ftruncate(file->file, (off_t)size) != 0 ||
                          ftruncate(file->index, (off_t)index_size) != 0)) {
        if (size) {
            log_warning("cannot remove half a packet from %s: %s", file->name.file,
                        strerror(errno));
            return;
        }
        unlink(file->name.file);
        unlink(file->name.index);
    }
}

static enum send_result write_chunk(struct transport *transport, struct slice *chunks,
                                    struct error *error)
{
    struct writer *writer = (struct writer *)transport;
    struct chunk_head head = head_of(*chunks);
    struct capture_file *file = &writer->files[head.link];
    struct slice packets = slice_of(chunks->data + sizeof head, head.length);
    struct slice stored = compressor_run(&writer->settings.compressor, packets);
    if (file->size + stored.length > writer->settings.limit)
        close_file(file);
    if (!file->is_open)
        file->size = file->index_size = 0;
    uint64_t size = file->size, index_size = file->index_size;
    if (file->is_open || begin_file(writer, file, head)) {
        struct slice section =
            make_section(writer,
                         (struct index_section){file->size, (uint32_t)stored.length, head.length,
                                                .entry_count = head.owner_count},
                         slice_from(*chunks, sizeof head + head.length));
        if (append(file->file, stored, &file->size) &&
            append(file->index, section, &file->index_size)) {
            *chunks = slice_from(*chunks, first_chunk_length(*chunks));
            return SEND_DONE;
        }
    }
    error_set(error, "cannot write to %s: %s", file->name.file, strerror(errno));
    undo(file, size, index_size);
    return SEND_FAILED;
}

const struct transport_type transport_captures = {
    .name = "captures",
    .size = sizeof(struct writer),
    .configure = configure,
    .connect = check_folder,
    .send = write_chunk,
    .disconnect = close_all,
};
