/* vlan.id and vlan.layers. */
#include "header.h"

enum { MOST_TAGS = PACKET_MOST_TAGS, GREATEST_ID = 4095, LAYER_ANY = MOST_TAGS, LAYER_ALL };

struct id_test {
    struct comparison comparison;
    int64_t layer; /* negative from the innermost */
};

static bool id_passes(const void *data, const struct sighting *sighting)
{
    const struct id_test *test = data;
    uint16_t ids[MOST_TAGS] = {0};
    int64_t count = sighting->packet ? (int64_t)packet_vlan_tags(sighting->packet, ids) : 0,
            holding = 0;
    for (int64_t i = 0; i < count; i++)
        if (test->layer >= LAYER_ANY || test->layer == i || test->layer == i - count)
            holding += comparison_holds(&test->comparison, ids[i]);
    return holding && (test->layer != LAYER_ALL || holding == count);
}

bool header_vlan_id(struct rule_builder *builder, struct slice value)
{
    struct id_test *test = ARENA_NEW(builder->arena, struct id_test);
    if (!value_comparison(builder, slice_trim(slice_split(&value, ',')), GREATEST_ID,
                          &test->comparison))
        return false;
    value = slice_trim(value);
    if (!value.length || header_word_is(value, "any"))
        test->layer = LAYER_ANY;
    else if (header_word_is(value, "all"))
        test->layer = LAYER_ALL;
    else if (!value_number(builder, value, -MOST_TAGS, MOST_TAGS - 1, &test->layer))
        return false;
    builder_add_test(builder, id_passes, test);
    return true;
}

static bool read_layers(const struct sighting *sighting, uint64_t *number)
{
    uint16_t ids[MOST_TAGS] = {0};
    if (sighting->packet)
        *number = packet_vlan_tags(sighting->packet, ids);
    return sighting->packet != NULL;
}

bool header_vlan_layers(struct rule_builder *builder, struct slice value)
{
    return number_add_test(builder, value, MOST_TAGS, read_layers);
}
