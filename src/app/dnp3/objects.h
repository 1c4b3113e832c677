/* DNP3's application layer (IEEE 1815): a fragment holds objects, and an object holds points. */
#pragma once

#include "sounder/proto.h"
#include "wire/codes.h"

/* Places in config->own. */
enum { DNP3_MOST_UNANSWERED, DNP3_MOST_POINTS, DNP3_MOST_OBJECTS, DNP3_MOST_PER_OBJECT };

enum { DNP3_LINK_SIZE = 10, DNP3_CONTROL_AT = 3, DNP3_FROM_MASTER = 0x80 };
enum { DNP3_CONFIRM = 0, DNP3_READ = 1, DNP3_RESPONSE = 129, DNP3_UNSOLICITED = 130 };

enum dnp3_form {
    DNP3_UNSIGNED,
    DNP3_SIGNED,
    DNP3_REAL,
    DNP3_SIZE, /* a number that gives the length of a later part */
    /* These take `bits`; or if that is 0, the next size; or with none left, the point's rest. */
    DNP3_TEXT,
    DNP3_BINARY,
};

/* Parts follow each other from the least significant bit of a point's first byte. */
struct dnp3_part {
    const char *name;
    uint8_t bits, form;
};

enum { DNP3_MOST_PARTS = 16 };

/* The parts of a kind of point, ended by {0}; or NULL if it is not known. */
const struct dnp3_part *dnp3_layout(uint8_t group, uint8_t variation);

struct dnp3_fragment {
    uint8_t control, function;
    uint16_t indicators;
    struct slice rest;
    uint64_t objects_left, points_left, most_per_object;
    enum counter fault; /* why the objects ended early, or COUNTER_NONE */
};

struct dnp3_object {
    uint8_t group, variation, qualifier, prefix_code, range_code;
    uint32_t start, stop, count;
    const struct dnp3_part *layout; /* NULL if it carries no values */
    uint32_t points_read, point_count;
    unsigned bit; /* of the next byte, where points are packed */
};

struct dnp3_point {
    uint32_t prefix, index;
    bool sized; /* the prefix is its size */
    struct dnp3_value {
        uint64_t number;
        struct slice bytes;
    } values[DNP3_MOST_PARTS];
};

/* False if `data` is shorter than a header. */
bool dnp3_fragment_open(struct slice data, const struct proto_config *config,
                        struct dnp3_fragment *fragment);
/* All of an object's points must be taken before the next object. */
bool dnp3_next_object(struct dnp3_fragment *fragment, struct dnp3_object *object);
bool dnp3_next_point(struct dnp3_fragment *fragment, struct dnp3_object *object,
                     struct dnp3_point *point);

extern const struct named_number dnp3_indicators[];

void dnp3_describe(const struct message *message, const struct proto_config *config,
                   struct text *json);
void dnp3_describe_alert(const struct message *message, const struct proto_config *config,
                         struct text *json);
