// Streams a model to a file, and its weights to a second one if they are too large.
#include "core/onnx/writer.h"

#include "core/base/log.h"

#include <unistd.h>

enum {
    SMALLEST_EXTERNAL = 1024, // smaller tensors, shapes among them, stay in the model
    EXTERNAL_ALIGNMENT = 4096,
    LARGEST_INLINE = INT32_MAX - (16 << 20), // protobuf's limit, less room for the nodes
};

// Gathers protobuf's many small pieces, and passes large ones straight on.
typedef struct {
    ProtobufCBuffer base;
    AtomicFile *file;
    Text pending;
    Error *error;
} Sink;

static bool flush(Sink *sink) {
    size_t length = sink->pending.length;
    sink->pending.length = 0;
    return !failed(sink->error) &&
           atomic_write(sink->file, sink->pending.data, length, sink->error);
}

static void sink_append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data) {
    Sink *sink = (Sink *)buffer;
    if (size < 64 << 10) {
        if (size) text_append_n(&sink->pending, (const char *)data, size);
    } else if (flush(sink)) {
        atomic_write(sink->file, data, size, sink->error);
    }
}

static AtomicFile *write_model(const OnnxDraft *draft, const char *path, Error *error) {
    Sink sink = {
        {sink_append}, atomic_open(draft->arena, path, error), {.arena = draft->arena}, error};
    if (!sink.file) return NULL;
    onnx__model_proto__pack_to_buffer(draft->model, &sink.base);
    return flush(&sink) ? sink.file : NULL;
}

static bool fill(OnnxContent content, size_t index, Arena *arena, Error *error) {
    ProtobufCBinaryData *raw = &content.model->graph->initializer[index]->raw_data;
    if (raw->len && !raw->data)
        raw->data = (uint8_t *)content.fetch(content.context, index, arena, error);
    return !failed(error);
}

// Each starts on a page, so that readers can map it.
static bool move_outside(const OnnxDraft *draft, Onnx__TensorProto *tensor, int64_t *side_size,
                         Error *error) {
    static const char zeros[EXTERNAL_ALIGNMENT];
    Arena *arena = draft->arena;
    Bytes bytes = {tensor->raw_data.data, tensor->raw_data.len};
    int64_t offset = round_up(*side_size, EXTERNAL_ALIGNMENT);
    bool written = atomic_write(draft->side, zeros, (size_t)(offset - *side_size), error) &&
                   atomic_write(draft->side, bytes.data, bytes.size, error);
    file_release(bytes);
    *side_size = offset + (int64_t)bytes.size;

    Onnx__StringStringEntryProto *entries[] = {
        draft->location,
        new_entry(arena, "offset", str_format(arena, "%lld", (long long)offset)),
        new_entry(arena, "length", str_format(arena, "%zu", bytes.size)),
    };
    tensor->n_external_data = COUNT_OF(entries);
    tensor->external_data = arena_copy(arena, entries, sizeof entries);
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    tensor->has_raw_data = false;
    return written;
}

// With a side file, one weight is in memory at a time.
static bool store_weights(const OnnxDraft *draft, OnnxContent content, Arena *arena, Error *error) {
    const Onnx__GraphProto *graph = content.model->graph;
    int64_t side_size = 0;
    for (size_t i = 0; i < graph->n_initializer && !failed(error); i++) {
        Onnx__TensorProto *tensor = graph->initializer[i];
        Arena *own = draft->side && tensor->raw_data.len >= SMALLEST_EXTERNAL ? arena_new() : NULL;
        if (fill(content, i, own ? own : arena, error) && own)
            move_outside(draft, tensor, &side_size, error);
        arena_free(own);
    }
    return !failed(error);
}

OnnxDraft *draft_write(Arena *arena, OnnxContent content, const char *path, Error *error) {
    OnnxDraft *draft = NEW(arena, OnnxDraft);
    *draft =
        (OnnxDraft){.arena = arena, .model = content.model, .wants_side = content.external_data};
    const Onnx__GraphProto *graph = content.model->graph;
    bool has_large = false;
    for (size_t i = 0; i < graph->n_initializer; i++) {
        draft->weight_bytes += (int64_t)graph->initializer[i]->raw_data.len;
        has_large |= graph->initializer[i]->raw_data.len >= SMALLEST_EXTERNAL;
    }
    if (has_large && (content.external_data || draft->weight_bytes > LARGEST_INLINE)) {
        if (!(draft->side = atomic_open(arena, str_format(arena, "%s.data", path), error)))
            return NULL;
        draft->location = new_entry(arena, "location", path_name(draft->side->temporary));
    }
    Arena *scratch = draft->side ? NULL : arena_new();
    if (store_weights(draft, content, scratch ? scratch : arena, error))
        draft->file = write_model(draft, path, error);
    arena_free(scratch);
    if (draft->file) draft->readable = draft->file->temporary;
    return draft->file ? draft : NULL;
}

// NULL unless the model that is at `path` now names one.
static const char *earlier_side(Arena *arena, const char *path) {
    const char *side = str_format(arena, "%s.data", path), *name = path_name(side);
    Arena *scratch = arena_new();
    Bytes old;
    bool is_named = path_is_file(side) && file_map(scratch, path, &old, NEW(scratch, Error)) &&
                    old.size && memmem(old.data, old.size, name, strlen(name));
    arena_free(scratch);
    return is_named ? side : NULL;
}

// A model with a side file is small, and is written again with that one's final name.
bool draft_commit(OnnxDraft *draft, Error *error) {
    const char *path = draft->file->path;
    const char *stale = draft->side ? NULL : earlier_side(draft->arena, path);
    if (draft->side) {
        draft->location->value = (char *)path_name(draft->side->path);
        if (!(draft->file = write_model(draft, path, error)) || !atomic_commit(draft->side, error))
            return false;
    }
    if (!atomic_commit(draft->file, error)) return false;
    log_info("wrote %s", path);
    if (draft->side)
        log_info("its weights (%s) are in %s: keep that beside it",
                 bytes_text(draft->weight_bytes).text, draft->side->path);
    else if (draft->wants_side)
        log_warning("it has no side file, since no weight has %d bytes or more", SMALLEST_EXTERNAL);
    if (stale && unlink(stale) == 0) log_info("removed %s, which held the earlier weights", stale);
    return true;
}
