// Mutates an ONNX model field by field. Most changes of its bytes would only break the framing.
#include "core/onnx/import/file.h"
#include "tests/fuzz/fuzzer.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    ProtobufCType type;
    void *value;
    size_t *count; // of the list that it is in; else NULL
} Spot;

typedef LIST(Spot) Spots;

static size_t size_of(ProtobufCType type) {
    return type == PROTOBUF_C_TYPE_BYTES ? sizeof(ProtobufCBinaryData)
           : type == PROTOBUF_C_TYPE_INT32 || type == PROTOBUF_C_TYPE_FLOAT ||
                   type == PROTOBUF_C_TYPE_ENUM
               ? sizeof(int32_t)
               : sizeof(int64_t);
}

static void find_spots(Arena *arena, ProtobufCMessage *message, Spots *spots) {
    for (unsigned f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        char *values = (char *)message + field->offset;
        void *quantifier = (char *)message + field->quantifier_offset;
        size_t *count = field->label == PROTOBUF_C_LABEL_REPEATED ? quantifier : NULL;
        bool is_pointer =
            field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE;
        if (count)
            values = *(char **)values;
        else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? *(uint32_t *)quantifier != field->id
                 : is_pointer                               ? !*(void **)values
                                                            : !*(protobuf_c_boolean *)quantifier)
            continue;
        for (size_t i = 0; i < (count ? *count : 1); i++) {
            void *value = values + i * size_of(field->type);
            PUSH(arena, spots, (Spot){field->type, value, count});
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                find_spots(arena, *(ProtobufCMessage **)value, spots);
        }
    }
}

static void mutate(Spots spots, unsigned *seed) {
    static const int64_t extremes[] = {INT64_MIN, INT32_MIN, 1000,      1 << 16,  1 << 24,
                                       INT32_MAX, 1LL << 32, 1LL << 62, INT64_MAX};
    static const float reals[] = {0, -1, 0.5F, 3, 1e-30F, 1e9F, -1e30F, INFINITY, NAN};
    Spot spot = spots.items[rand_r(seed) % spots.count];
    int64_t integer =
        rand_r(seed) % 3 ? rand_r(seed) % 24 - 4 : extremes[rand_r(seed) % COUNT_OF(extremes)];
    if (spot.count && rand_r(seed) % 4 == 0) {
        --*spot.count;
    } else if (spot.type == PROTOBUF_C_TYPE_INT64) {
        *(int64_t *)spot.value = integer;
    } else if (spot.type == PROTOBUF_C_TYPE_INT32) {
        *(int32_t *)spot.value = (int32_t)integer;
    } else if (spot.type == PROTOBUF_C_TYPE_FLOAT) {
        *(float *)spot.value = reals[rand_r(seed) % COUNT_OF(reals)];
    } else if (spot.type == PROTOBUF_C_TYPE_STRING) {
        Spot other;
        do {
            other = spots.items[rand_r(seed) % spots.count];
        } while (other.type != spot.type);
        *(char **)spot.value = *(char **)other.value;
    }
}

size_t mutate_onnx(uint8_t *data, size_t size, size_t most, unsigned seed) {
    Arena *arena = arena_new();
    OnnxFile *file = onnx_parse(arena, (Bytes){data, size}, "", &(Error){0});
    size = 0;
    if (file) {
        Spots spots = {0};
        find_spots(arena, &file->proto->base, &spots);
        if (spots.count) mutate(spots, &seed);
        if (onnx__model_proto__get_packed_size(file->proto) <= most)
            size = onnx__model_proto__pack(file->proto, data);
    }
    arena_free(arena);
    return size;
}
