// Clouds of points.
#include "core/callbacks/cloud.h"
#include "tests/support/test.h"

TEST(samples_in_a_space_of_three_dimensions_keep_their_distances) {
    float values[4][5] = {{7, 1, 0, 0, 2}, {-2, 1, 0, 1, 2}, {0, 1, 3, 0, 2}, {1, 1, -2, 1, 2}};
    Array cloud = cloud_of(test_arena, (Array){DTYPE_F32, SHAPE(4, 5), values}, (Array){0});
    const float(*points)[6] = cloud.data;
    for (int i = 1; i < 4; i++) {
        double before = 0, after = 0;
        for (int j = 0; j < 5; j++) {
            before += pow(values[i][j] - values[i - 1][j], 2);
            after += j < 3 ? pow(points[i][j] - points[i - 1][j], 2) : 0;
        }
        ck_assert_double_eq_tol(after, before, 1e-3);
    }
}

TEST(triples_are_points_as_they_stand_in_the_colour_of_their_sample) {
    float values[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    Array cloud = cloud_of(test_arena, (Array){DTYPE_F32, SHAPE(2, 2, 3), values},
                           (Array){DTYPE_I32, SHAPE(2), (int32_t[]){0, 1}});
    const float(*points)[6] = cloud.data;
    ck_assert(shape_equal(cloud.shape, SHAPE(4, 6)) && points[3][1] == 11);
    ck_assert(points[0][3] == points[1][3] && points[1][3] != points[2][3]);
}
