// Makes arrays from the calls that would rebuild tensors.
#include "core/formats/binary.h"
#include "core/formats/torch/container.h"

#define REBUILD "torch._utils._rebuild_"

enum { MOST_WRAPPERS = 4 };

// The arguments of _rebuild_tensor, _rebuild_tensor_v2 and _v3; the last alone has TYPE.
enum { STORAGE, OFFSET, SIZES, STRIDES, REQUIRES_GRAD, HOOKS, TYPE };
// The items of a storage's id. Only old files have a VIEW: (key, offset, size).
enum { ID_TYPE = 1, ID_KEY = 2, ID_VIEW = 5 };

typedef struct {
    const char *name;
    int size;
    DType dtype; // DTYPE_COUNT if kiln has none
} StorageType;

static const StorageType storage_types[] = {
    {"FloatStorage", 4, DTYPE_F32},
    {"DoubleStorage", 8, DTYPE_F64},
    {"HalfStorage", 2, DTYPE_F16},
    {"BFloat16Storage", 2, DTYPE_BF16},
    {"CharStorage", 1, DTYPE_I8},
    {"ShortStorage", 2, DTYPE_I16},
    {"IntStorage", 4, DTYPE_I32},
    {"LongStorage", 8, DTYPE_I64},
    {"ByteStorage", 1, DTYPE_U8},
    {"UntypedStorage", 1, DTYPE_U8},
    {"BoolStorage", 1, DTYPE_BOOL},
    {"ComplexFloatStorage", 8, DTYPE_COUNT},
    {"ComplexDoubleStorage", 16, DTYPE_COUNT},
    {"QInt8Storage", 1, DTYPE_COUNT},
    {"QUInt8Storage", 1, DTYPE_COUNT},
    {"QInt32Storage", 4, DTYPE_COUNT},
};

static const char *last_part(const Pickled *name) {
    return pickled_is(name, PICKLE_NAME) ? strrchr((const char *)name->text.data, '.') + 1 : "";
}

static StorageType storage_type(const Pickled *type) {
    for (int i = 0; i < COUNT_OF(storage_types); i++)
        if (str_equal(last_part(type), storage_types[i].name)) return storage_types[i];
    return (StorageType){.dtype = DTYPE_COUNT};
}

int storage_element_size(const Pickled *type) {
    return storage_type(type).size;
}

static bool wraps_tensor(const char *maker) {
    return str_starts_with(maker, REBUILD "parameter") ||
           str_equal(maker, REBUILD "device_tensor_from_cpu_tensor") ||
           str_equal(maker, "torch.nn.parameter.Parameter");
}

// A subclass, or a tensor with attributes: (function, type, its arguments, state).
static bool wraps_call(const char *maker) {
    return str_starts_with(maker, "torch.") && strstr(maker, "._rebuild_from_type");
}

bool tensor_is_pickled(const Pickled *value) {
    const char *maker = pickled_maker(value);
    return str_starts_with(maker, REBUILD) || wraps_tensor(maker) || wraps_call(maker);
}

// The innermost call.
static Pickled unwrap(const Pickled *value) {
    Pickled call = *value;
    for (int i = 0; i < MOST_WRAPPERS; i++) {
        Pickled *first = pickled_at(call.arguments, 0);
        if (wraps_call(pickled_maker(&call)))
            call = (Pickled){PICKLE_OBJECT, .maker = first,
                             .arguments = pickled_at(call.arguments, 2)};
        else if (wraps_tensor(pickled_maker(&call)) && first)
            call = *first;
    }
    return call;
}

static const Pickled *storage_id(const Pickled *call) {
    const Pickled *storage = pickled_at(call->arguments, STORAGE);
    return pickled_is(storage, PICKLE_PERSISTENT) ? storage->arguments : NULL;
}

static bool states_type(const Pickled *call) {
    return str_equal(pickled_maker(call), REBUILD "tensor_v3");
}

static const Pickled *type_name(const Pickled *call) {
    return states_type(call) ? pickled_at(call->arguments, TYPE)
                             : pickled_at(storage_id(call), ID_TYPE);
}

static DType dtype_of(const Pickled *call) {
    if (!states_type(call)) return storage_type(type_name(call)).dtype;
    DType dtype = 0;
    while (dtype < DTYPE_COUNT && !str_equal(dtype_name(dtype), last_part(type_name(call))))
        dtype++;
    return dtype;
}

const char *tensor_obstacle(const Pickled *value) {
    Pickled call = unwrap(value);
    const char *maker = pickled_maker(&call);
    if (strstr(maker, "sparse")) return "is sparse";
    if (strstr(maker, "qtensor")) return "is quantized";
    if (strstr(maker, "meta_tensor")) return "is on the meta device, and has no values";
    if (!str_starts_with(maker, REBUILD "tensor")) return "is not a plain dense one";
    if (strstr(last_part(type_name(&call)), "Complex")) return "is complex";
    if (dtype_of(&call) == DTYPE_COUNT) return "has a type that kiln lacks, such as an 8-bit float";
    if (pickled_at(pickled_at(call.arguments, SIZES), MAX_RANK)) return "has more than 8 axes";
    const Pickled *flags = pickled_at(call.arguments, TYPE + states_type(&call));
    return pickled_get(flags, "neg") ? "is a negated view" : NULL;
}

static bool to_size(const Pickled *value, int64_t *size) {
    *size = pickled_is(value, PICKLE_INTEGER) ? value->integer : -1;
    return *size >= 0;
}

static bool to_shape(const Pickled *list, Shape *shape) {
    if (!pickled_is(list, PICKLE_LIST) || list->items.count > MAX_RANK) return false;
    *shape = (Shape){list->items.count};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!to_size(pickled_at(list, axis), &shape->dims[axis])) return false;
    return true;
}

// Offsets and strides count elements.
static bool lies_within(Shape shape, Shape strides, int64_t offset, int64_t available) {
    int64_t last = offset, reach;
    for (int axis = 0; axis < shape.rank; axis++)
        if (__builtin_mul_overflow(shape.dims[axis] - 1, strides.dims[axis], &reach) ||
            __builtin_add_overflow(last, reach, &last))
            return false;
    return last < available;
}

// Copies the elements in row-major order, as runs of `run` bytes that lie together.
static void gather(uint8_t *to, const uint8_t *from, Shape outer, Shape strides, int width,
                   size_t run) {
    int64_t index[MAX_RANK] = {0}, at = 0;
    for (int64_t left = shape_count(outer); left > 0; left--, to += run) {
        memcpy(to, from + at * width, run);
        int axis = outer.rank - 1;
        for (; axis >= 0 && ++index[axis] == outer.dims[axis]; index[axis--] = 0)
            at -= (outer.dims[axis] - 1) * strides.dims[axis];
        if (axis >= 0) at += strides.dims[axis];
    }
}

static bool attach(Container *container, Array *array, const uint8_t *first, Shape strides) {
    Shape outer = array->shape;
    int64_t run = 1;
    while (outer.rank && (outer.dims[outer.rank - 1] == 1 || strides.dims[outer.rank - 1] == run))
        run *= outer.dims[--outer.rank];
    Bytes content = {first, (size_t)array_bytes(*array)};
    if (outer.rank) {
        uint8_t *copy = content_alloc(container->arena, content.size, container->error);
        if (!copy) return false;
        int width = dtype_size(array->dtype);
        gather(copy, first, outer, strides, width, (size_t)(run * width));
        file_release(content);
        content.data = copy;
    }
    return array_attach(container->arena, array, content, container->is_big_endian,
                        container->error);
}

static bool damaged(const Container *container, const char *name, const char *cause) {
    return fail(container->error, ERROR_DATA, "%s is damaged: the tensor %s %s", container->name,
                name, cause);
}

bool tensor_rebuild(Container *container, const Pickled *value, const char *name, Array *array) {
    Pickled call = unwrap(value);
    const Pickled *id = storage_id(&call), *key = pickled_at(id, ID_KEY);
    const Pickled *view = pickled_at(pickled_at(id, ID_VIEW), 1);
    *array = (Array){dtype_of(&call), .data = (void *)""};
    Shape strides;
    int64_t offset, view_offset = 0;
    if (!storage_key_is_valid(key) || !to_size(pickled_at(call.arguments, OFFSET), &offset) ||
        (view && !to_size(view, &view_offset)) ||
        __builtin_add_overflow(offset, view_offset, &offset) ||
        !to_shape(pickled_at(call.arguments, SIZES), &array->shape) ||
        !to_shape(pickled_at(call.arguments, STRIDES), &strides) ||
        strides.rank != array->shape.rank)
        return damaged(container, name, "lacks a valid storage, offset, shape or strides");
    if (!shape_count(array->shape)) return true;
    Bytes storage;
    int width = dtype_size(array->dtype);
    if (!container_storage(container, key->text, &storage)) return false;
    if (!lies_within(array->shape, strides, offset, (int64_t)storage.size / width))
        return damaged(container, name, "reaches past the end of its storage");
    // Strides of 0 and shared storages let a small file describe any amount.
    if (array_bytes(*array) > container->allowance)
        return fail(container->error, ERROR_DATA,
                    "%s: with %s, its tensors unpack to far more than the file holds",
                    container->name, name);
    container->allowance -= array_bytes(*array);
    return attach(container, array, storage.data + offset * width, strides) ||
           error_context(container->error, "%s: %s", container->name, name);
}
