// Divides batches, evenly or by speed.
#include "core/train/step/allotment.h"

// Each size of a share has plans of its own, so shares move by about this part of an even one.
enum { STEPS_IN_A_SHARE = 16 };
static const double least_gain = 1.05;

static bool mixes_samples(const Pipeline *pipeline) {
    for (int i = 0; i < pipeline->augmentations.count; i++)
        if (((const TransformType *)pipeline->augmentations.items[i]->type)->mixes_labels)
            return true;
    return false;
}

Shares shares_new(const Task *task, const Pipeline *pipeline, int64_t batch_size) {
    Shares shares = {&task->settings->ranks,
                     batch_size,
                     NEW_ARRAY(task->arena, int64_t, ranks_count()),
                     .least = 1,
                     .most = ranks_part(batch_size, 0).count,
                     .holds_all = mixes_samples(pipeline) || task->type->open_rollouts};
    for (int i = 0; i < task->models.count; i++)
        if (task->models.items[i]->mixing_layer) shares.least = 2;
    for (int rank = 0; rank < ranks_count(); rank++)
        shares.shares[rank] = ranks_part(batch_size, rank).count;
    if (shares.settings->balance)
        shares.most = min_i64(2 * shares.most, batch_size - (ranks_count() - 1) * shares.least);
    if (!shares_divide(&shares, batch_size)) shares.most = batch_size;
    return shares;
}

bool shares_divide(const Shares *shares, int64_t total) {
    return ranks_count() > 1 && total >= ranks_count() * shares->least;
}

static RowRange rows_of(const Shares *shares, int64_t total, int rank) {
    if (total != shares->batch_size) return ranks_part(total, rank);
    RowRange rows = {0, shares->shares[rank]};
    for (int before = 0; before < rank; before++)
        rows.first += shares->shares[before];
    return rows;
}

// Ranks that meet in each batch norm need as many pieces as each other.
static int64_t common_pieces(const Shares *shares, int64_t total, int64_t piece_size) {
    int64_t largest = 0, smallest = total;
    for (int rank = 0; rank < ranks_count(); rank++) {
        int64_t count =
            total == shares->batch_size ? shares->shares[rank] : ranks_part(total, rank).count;
        largest = max_i64(largest, count);
        smallest = min_i64(smallest, count);
    }
    return min_i64(ceil_div(largest, piece_size), smallest);
}

static Allotment allot_rows(const Shares *shares, int64_t total, RowRange own, int64_t piece_size) {
    return (Allotment){total,
                       shares->holds_all ? (RowRange){0, total} : own,
                       own,
                       ceil_div(own.count, piece_size),
                       !shares->settings->average_every_steps,
                       (double)own.count / (double)total};
}

Allotment shares_allot(const Shares *shares, int64_t total, int64_t piece_size) {
    RowRange all = {0, total};
    if (!shares_divide(shares, total))
        return (Allotment){total, all, all, ceil_div(total, piece_size),
                           .weight = 1.0 / ranks_count()};
    Allotment allotment =
        allot_rows(shares, total, rows_of(shares, total, ranks_own()), piece_size);
    if (shares->settings->sync_batch_norm)
        allotment.pieces = common_pieces(shares, total, piece_size);
    return allotment;
}

Allotment shares_allot_most(const Shares *shares, int64_t piece_size) {
    return shares->settings->balance && shares_divide(shares, shares->batch_size)
               ? allot_rows(shares, shares->batch_size, (RowRange){0, shares->most}, piece_size)
               : shares_allot(shares, shares->batch_size, piece_size);
}

// The rank that would take longest, or shortest, with `more` rows than it has.
static int extreme(const Shares *shares, const int64_t *rows, const double *per_row, int64_t more,
                   double sign) {
    int chosen = -1;
    for (int rank = 0; rank < ranks_count(); rank++)
        if (rows[rank] + more <= shares->most &&
            (chosen < 0 || sign * (double)(rows[rank] + more) * per_row[rank] >
                               sign * (double)(rows[chosen] + more) * per_row[chosen]))
            chosen = rank;
    return chosen;
}

bool shares_balance(Shares *shares, const double *seconds) {
    Arena *arena = arena_new();
    int count = ranks_count();
    size_t bytes = sizeof(int64_t) * (size_t)count;
    int64_t *rows = arena_copy(arena, shares->shares, bytes);
    int64_t move = max_i64(shares->batch_size / count / STEPS_IN_A_SHARE, 1);
    double *per_row = NEW_ARRAY(arena, double, count), longest;
    for (int rank = 0; rank < count; rank++)
        per_row[rank] = seconds[rank] / (double)rows[rank];
    double before = seconds[extreme(shares, rows, per_row, 0, 1)];
    for (;;) {
        int slow = extreme(shares, rows, per_row, 0, 1),
            fast = extreme(shares, rows, per_row, move, -1);
        longest = (double)rows[slow] * per_row[slow];
        if (fast < 0 || rows[slow] - move < shares->least ||
            (double)(rows[fast] + move) * per_row[fast] >= longest)
            break;
        rows[slow] -= move;
        rows[fast] += move;
    }
    bool gains = before > least_gain * longest;
    if (gains) memcpy(shares->shares, rows, bytes);
    arena_free(arena);
    return gains;
}
