// What the bottlenecks publish.
#include "tests/support/workbench.h"

TEST(the_counts_of_several_quantizers_lie_side_by_side) {
    Build *build = new_build(NULL, false);
    Container container = {build->graph};
    build->container = &container;
    build_yaml(build, "[{vector_quantizer: {num_codes: 2}}, {vector_quantizer: {num_codes: 3}}]",
               given(build->graph, DTYPE_F32, SHAPE(1, 3, 2), NULL));
    Array counts = evaluate(container_get(&container, "pred/code_counts"));
    ck_assert(shape_equal(counts.shape, SHAPE(1, 5)));
    ck_assert(array_get(counts, 0) + array_get(counts, 1) == 3);
    ck_assert(array_get(counts, 2) + array_get(counts, 3) + array_get(counts, 4) == 3);
}
