/* Copying the packets that the indexes name into a capture. */
#include "sounder/extract.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "search.h"

struct copier {
    struct extraction *extraction;
    FILE *out;
    bool as_pcapng; /* since pcap holds only one link type */
    struct text made, stored, plain;
    uint64_t plain_offset; /* of the chunk that `plain` holds, or 0 */
};

static bool read_at(int file, uint64_t offset, void *into, size_t length)
{
    return pread(file, into, length, (off_t)offset) == (ssize_t)length;
}

static bool read_from_chunk(struct copier *copier, enum compression compression, int file,
                            const struct index_section *section, size_t offset, struct slice *bytes)
{
    if (offset > section->length || bytes->length > section->length - offset)
        return false;
    uint8_t *plain = (uint8_t *)text_reserve(&copier->plain, section->length);
    bytes->data = plain + offset;
    if (compression == COMPRESSION_NONE)
        return read_at(file, section->offset + offset, plain + offset, bytes->length);
    if (copier->plain_offset == section->offset && section->offset)
        return true;
    char *stored = text_reserve(&copier->stored, section->stored_length);
    bool undone = read_at(file, section->offset, stored, section->stored_length) &&
                  compression_undo(compression, slice_of(stored, section->stored_length), plain,
                                   section->length);
    copier->plain_offset = undone ? section->offset : 0;
    return undone;
}

static bool copy_packet(struct copier *copier, const struct index_head *head, int file,
                        const struct hit *hit)
{
    struct pcap_record record;
    struct slice bytes = {.length = sizeof record};
    if (!read_from_chunk(copier, head->compression, file, &hit->section, hit->offset, &bytes))
        return false;
    memcpy(&record, bytes.data, sizeof record);
    bytes.length = record.length;
    if (!read_from_chunk(copier, head->compression, file, &hit->section,
                         hit->offset + sizeof record, &bytes))
        return false;
    struct frame frame = {bytes.data, record.seconds * NANOSECONDS + record.microseconds * 1000ULL,
                          record.length, .wire_length = record.wire_length};
    link_from_number(head->link_number, &frame.link);
    if (copier->as_pcapng)
        pcapng_add_frame(&copier->made, &frame, (struct slice){0});
    else
        pcap_add_frame(&copier->made, &frame);
    return true;
}

static void write_out(struct copier *copier)
{
    (void)fwrite(copier->made.data, 1, copier->made.length, copier->out); /* see ferror */
    copier->made.length = 0;
}

static void copy_file(struct copier *copier, const struct indexed_file *indexed)
{
    char *path = capture_path_of_index(indexed->index_path);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *fault = file < 0 ? strerror(errno) : "it does not agree with its index";
    size_t copied = 0;
    copier->plain_offset = 0;
    for (size_t i = 0; file >= 0 && i < indexed->hits.count; i++) {
        copied += copy_packet(copier, &indexed->head, file, &indexed->hits.items[i]);
        write_out(copier);
    }
    if (copied < indexed->hits.count)
        log_warning("cannot read %zu of the flow's packets from %s: %s",
                    indexed->hits.count - copied, path, fault);
    copier->extraction->packets += copied;
    copier->extraction->unreadable += indexed->hits.count - copied;
    if (file >= 0)
        close(file);
    free(path);
}

static bool copy_flow(struct extraction *extraction, const indexed_files *files,
                      const struct indexed_file *first, struct error *error)
{
    bool standard = strcmp(extraction->output, "-") == 0;
    struct copier copier = {extraction, .out = standard ? stdout : fopen(extraction->output, "we")};
    const struct indexed_file *end = files->items + files->count;
    if (!copier.out)
        return error_set(error, "cannot write %s: %s", extraction->output, strerror(errno));
    for (const struct indexed_file *file = first; file < end; file++)
        copier.as_pcapng |= file->hits.count && file->head.link_number != first->head.link_number;
    if (copier.as_pcapng)
        pcapng_add_header(&copier.made);
    else
        pcap_add_header(&copier.made, (uint16_t)first->head.link_number);
    write_out(&copier);
    for (const struct indexed_file *file = first; file < end; file++)
        if (file->hits.count)
            copy_file(&copier, file);
    bool written = !ferror(copier.out);
    written &= (standard ? fflush(stdout) : fclose(copier.out)) == 0;
    text_free(&copier.made);
    text_free(&copier.stored);
    text_free(&copier.plain);
    return written || error_set(error, "cannot write %s: %s", extraction->output, strerror(errno));
}

bool extract_flow(struct extraction *extraction, struct error *error)
{
    indexed_files files = {0};
    for (size_t i = 0; i < extraction->folder_count; i++)
        indexes_list(extraction->folders[i], &files);
    extraction->unreadable = indexes_search(&files, extraction->flow_id);
    size_t first = 0;
    while (first < files.count && !files.items[first].hits.count)
        first++;
    bool done = first < files.count && copy_flow(extraction, &files, &files.items[first], error);
    if (!files.count)
        error_set(error, "%s holds no stored packets; turn on pcap-log, or name its folder with -l",
                  extraction->folders[0]);
    else if (first == files.count)
        error_set(error, "no packet of flow %" PRIu64 " is among the %zu stored files",
                  extraction->flow_id, files.count);
    indexes_free(&files);
    return done;
}
