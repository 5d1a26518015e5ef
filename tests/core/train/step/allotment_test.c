// How batches are divided, as seen by one of several ranks that never speak.
#include "core/train/step/allotment.h"

#include "tests/support/test.h"
#include "tests/support/twins.h"

static Transport *transport;

static Shares shares_of(int count, int64_t batch_size, RankSettings ranks) {
    transport = join_twins(count);
    Settings *settings = arena_copy(test_arena, &(Settings){.ranks = ranks}, sizeof(Settings));
    Task task = {test_arena, .settings = settings, .type = &(TaskType){0}};
    return shares_new(&task, &(Pipeline){0}, batch_size);
}

TEST(each_row_goes_to_one_rank_and_all_have_as_many_pieces_under_a_joint_norm) {
    Shares shares = shares_of(5, 23, (RankSettings){.sync_batch_norm = true});
    for (int64_t total = 5; total <= 23; total++)
        for (int64_t piece_size = 1; piece_size < 7; piece_size++) {
            int64_t next = 0, pieces = 0;
            double weight = 0;
            for (transport->own = 0; transport->own < 5; transport->own++) {
                Allotment own = shares_allot(&shares, total, piece_size);
                if (!transport->own) pieces = own.pieces;
                ck_assert(own.is_part && own.own.first == next);
                ck_assert(own.pieces == pieces && pieces <= own.own.count);
                next += own.own.count;
                weight += own.weight;
            }
            ck_assert_int_eq(next, total);
            ck_assert_double_eq_tol(weight, 1, 1e-12);
        }
}

TEST(a_batch_with_fewer_rows_than_ranks_is_run_whole_by_each) {
    Shares shares = shares_of(4, 16, (RankSettings){0});
    transport->own = 3;
    Allotment own = shares_allot(&shares, 3, 8);
    ck_assert(!own.is_part && own.own.first == 0 && own.own.count == 3 && own.weight == 0.25);
}

static const struct {
    int64_t batch_size;
    double seconds[3];
    int64_t shares[3];
} speeds[] = {
    {30, {1, 1, 2}, {12, 12, 6}},      {30, {1, 1.03, 1}, {10, 10, 10}}, // too little to gain
    {30, {1, 99, 99}, {20, 5, 5}},  // twice an even share at most
    {30, {1, 1, 999}, {15, 14, 1}}, // and one row at least
    {960, {1, 1, 2}, {380, 380, 200}},
};

TEST_EACH(shares_follow_the_speeds, speeds) {
    Shares shares = shares_of(3, speeds[_i].batch_size, (RankSettings){.balance = true});
    ck_assert(shares_balance(&shares, speeds[_i].seconds) ==
              (speeds[_i].shares[0] != speeds[_i].shares[2]));
    ck_assert_mem_eq(shares.shares, speeds[_i].shares, sizeof speeds[_i].shares);
}
