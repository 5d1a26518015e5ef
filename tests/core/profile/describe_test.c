// The names, shapes and bytes of instructions.
#include "core/profile/describe.h"
#include "tests/core/profile/made_up.h"
#include "tests/support/test.h"

TEST(a_map_is_named_by_its_ops_and_reads_a_broadcast_input_once) {
    MapStep steps[] = {{&op_read},
                       {&op_read, .arguments = {1}},
                       {&op_mul, 2, {0, 1}},
                       {&op_relu, 1, {2}},
                       {&op_mul, 2, {3, 3}}};
    Shape shape = SHAPE(8, 4);
    Instruction *map = made_up_instruction(&op_map, (Place){0}, (Shape[]){shape, shape, shape}, 3);
    map->attributes = &(MapProgram){.steps = {steps, COUNT_OF(steps)}};
    map->views[1].strides[0] = 0;
    ck_assert_str_eq(describe_kernel(test_arena, map), "map: mul*2 relu");
    ck_assert_str_eq(describe_shapes(test_arena, map), "8x4, 2 in, 1 out");
    ck_assert_int_eq(describe_traffic(map).read, (32 + 4) * sizeof(float));
    ck_assert_int_eq(describe_traffic(map).written, 32 * sizeof(float));
}

TEST(shapes_mark_transposes_merge_repeats_and_skip_absent_inputs) {
    Shape shapes[] = {SHAPE(4, 4), SHAPE(4, 4), SHAPE(4), SHAPE(4, 4)};
    Instruction *matmul = made_up_instruction(&op_matmul, (Place){0}, shapes, 4);
    ck_assert_str_eq(describe_shapes(test_arena, matmul), "2*(4x4) 4 -> 4x4");
    strides_dense(shapes[1], (int[]){1, 0}, matmul->views[1].strides);
    matmul->locations[2].buffer = NULL;
    ck_assert_str_eq(describe_shapes(test_arena, matmul), "4x4 4x4T -> 4x4");
    ck_assert_int_eq(describe_traffic(matmul).read, 32 * sizeof(float));
}

TEST(a_gather_reads_only_the_rows_that_it_takes) {
    Shape shapes[] = {SHAPE(1000, 8), SHAPE(2), SHAPE(2, 8)};
    const Instruction *gather = made_up_instruction(&op_gather, (Place){0}, shapes, 3);
    ck_assert_int_eq(describe_traffic(gather).read, (16 + 2) * sizeof(float));
}
