// Resizes and crops pictures that are stored as arrays.
#include "core/data/pipeline.h"

typedef struct {
    Split split;
    const Split *stored;
    const Pipeline *pipeline;
} FramedSplit;

// Each channel is a grey picture.
static void render_planes(Arena *scratch, const Frame *frame, int64_t channels, uint8_t *from,
                          uint8_t *to) {
    Image plane = {frame->source[0], frame->source[1], 1};
    for (int64_t c = 0; c < channels; c++) {
        plane.pixels = from + c * plane.height * plane.width;
        frame_render(scratch, frame, plane, false,
                     to + c * frame->axes[0].size * frame->axes[1].size);
    }
}

static bool read_framed(const Split *split, int64_t index, uint64_t key, void *const *fields,
                        Error *error) {
    const FramedSplit *framed = (const FramedSplit *)split;
    const Signature *stored = framed->stored->signature;
    const SampleField *input = signature_find(stored, "input");
    Arena *scratch = arena_new();
    void *whole[MAX_SAMPLE_FIELDS];
    for (int i = 0; i < stored->count; i++)
        whole[i] = fields[i] && field_moves_with(&stored->fields[i], input)
                       ? arena_alloc(scratch, (size_t)sample_field_bytes(&stored->fields[i]))
                       : fields[i];
    bool read = framed->stored->read(framed->stored, index, key, whole, error);
    Frame frame = frame_place(pipeline_framing(framed->pipeline, key), (int)input->shape.dims[1],
                              (int)input->shape.dims[2], key);
    for (int i = 0; read && i < stored->count; i++) {
        if (whole[i] == fields[i]) continue;
        if (stored->fields[i].is_image)
            render_planes(scratch, &frame, stored->fields[i].shape.dims[0], whole[i], fields[i]);
        else
            frame_render_labels(
                scratch, &frame,
                (Image){frame.source[0], frame.source[1], sizeof(int32_t), whole[i]},
                framed->pipeline->outside_label, fields[i]);
    }
    arena_free(scratch);
    return read;
}

static char *locate(const Split *split, Arena *arena, int64_t index, int field) {
    const Split *stored = ((const FramedSplit *)split)->stored;
    return stored->locate(stored, arena, index, field);
}

Split *pipeline_frame_split(Arena *arena, const Pipeline *pipeline, const Split *stored,
                            const Signature *framed) {
    FramedSplit split = {
        {stored->count, framed, false, read_framed, locate, stored->footprint}, stored, pipeline};
    return arena_copy(arena, &split, sizeof split);
}
