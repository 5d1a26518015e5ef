// Builds and compares the data of tests.
#include "tests/support/data.h"

#include "core/formats/array_file.h"

Array test_ramp(DType dtype, Shape shape) {
    Array array = array_new(test_arena, dtype, shape);
    for (int64_t i = 0; i < shape_count(shape); i++)
        array_set(array, i, (double)(dtype_size(dtype) == 1 ? i % 251 : i));
    return array;
}

Array test_vector(DType dtype, const double *values, int count) {
    Array array = array_new(test_arena, dtype, SHAPE(count));
    dtype_convert(array.data, dtype, values, DTYPE_F64, count);
    return array;
}

void test_assert_same_array(Array got, Array want) {
    ck_assert_str_eq(dtype_name(got.dtype), dtype_name(want.dtype));
    ck_assert_msg(shape_equal(got.shape, want.shape), "the shape is %s, not %s",
                  shape_text(got.shape).text, shape_text(want.shape).text);
    ck_assert_mem_eq(got.data, want.data, (size_t)array_bytes(want));
}

Bytes test_join(Pieces pieces) {
    uint8_t *data = arena_alloc(test_arena, pieces_size(pieces));
    size_t size = 0;
    for (int i = 0; i < pieces.count; i++) {
        if (pieces.items[i].size) memcpy(data + size, pieces.items[i].data, pieces.items[i].size);
        size += pieces.items[i].size;
    }
    return (Bytes){data, size};
}

Bytes test_read(const char *path) {
    Bytes bytes;
    ASSERT_OK(file_read(test_arena, path, &bytes, test_error));
    return bytes;
}

Bytes test_cut(Bytes bytes, size_t size) {
    return (Bytes){arena_copy(test_arena, bytes.data, size), size};
}

Bytes test_flip(Bytes bytes, size_t bit) {
    uint8_t *data = arena_copy(test_arena, bytes.data, bytes.size);
    data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    return (Bytes){data, bytes.size};
}

void test_write_samples(const char *path, Array input, Array target) {
    NamedArray arrays[] = {{"input", input}, {"target", target}};
    ASSERT_OK(array_file_write(path, (ArrayList){arrays, target.data ? 2 : 1}, test_error));
}

Dataset *test_open_dataset(const char *yaml) {
    Registry *registry = registry_new(test_arena);
    registry_add(registry, &dataset_kind, builtin_datasets);
    registry_add(registry, &transform_kind, builtin_transforms);
    const Instance *instance =
        instantiate_text(test_arena, registry, &dataset_kind, yaml, test_error);
    return instance ? dataset_open(test_arena, instance, (DatasetOptions){registry}, test_error)
                    : NULL;
}

Array test_sample(const Split *split, int64_t index, const char *field) {
    int at = signature_index(split->signature, field);
    ck_assert_int_ge(at, 0);
    const SampleField *described = &split->signature->fields[at];
    Array sample = array_new(test_arena, described->dtype, described->shape);
    ASSERT_OK(split_read_field(split, index, at, sample.data, test_error));
    return sample;
}
