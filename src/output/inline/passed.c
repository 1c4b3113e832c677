#include "passed.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "../format.h"
#include "sounder/stored_packets.h"

struct passed_file {
    const char *path;
    FILE *out;
    struct text made;
    bool is_pcapng, has_header, mixes_links;
    uint8_t link;
    int failure;
};

struct passed_file *passed_file_open(const char *path, struct error *error)
{
    FILE *out = fopen(path, "we");
    if (!out) {
        error_set(error, "cannot write %s: %s", path, strerror(errno));
        return NULL;
    }
    const char *suffix = strrchr(path, '.');
    struct passed_file *file = must_allocate(1, sizeof *file);
    *file = (struct passed_file){path, out, .is_pcapng = suffix && strcmp(suffix, ".pcapng") == 0};
    return file;
}

static void add_header(struct passed_file *file, uint8_t link)
{
    if (file->has_header)
        return;
    file->has_header = true;
    file->link = link;
    if (file->is_pcapng)
        pcapng_add_header(&file->made);
    else
        pcap_add_header(&file->made, link_number(link));
}

static void write_out(struct passed_file *file)
{
    if (fwrite(file->made.data, 1, file->made.length, file->out) != file->made.length)
        file->failure = errno;
    file->made.length = 0;
}

void passed_file_add(struct passed_file *file, const struct frame *frame)
{
    add_header(file, frame->link);
    if (file->is_pcapng)
        pcapng_add_frame(&file->made, frame, (struct slice){0});
    else if (frame->link == file->link)
        pcap_add_frame(&file->made, frame);
    else
        file->mixes_links = true;
    if (file->made.length >= CHUNK_SIZE)
        write_out(file);
}

bool passed_file_close(struct passed_file *file, struct error *error)
{
    add_header(file, LINK_ETHERNET);
    write_out(file);
    if (fclose(file->out) != 0)
        file->failure = errno;
    bool written = !file->failure && !file->mixes_links;
    if (!written)
        error_set(error, "cannot write %s: %s", file->path,
                  file->failure ? strerror(file->failure)
                                : "pcap holds one link type; end the name with .pcapng");
    text_free(&file->made);
    free(file);
    return written;
}
