// Reads or records demonstrations, and cuts them into samples.
#include "core/data/environments/demonstrations.h"

#include "core/base/random.h"
#include "core/base/system.h"
#include "core/data/array_split.h"
#include "core/formats/array_file.h"

// A row for each step. The last column, in the place of `target`, numbers the episodes.
typedef struct {
    Column columns[MAX_SAMPLE_FIELDS];
    int action, episode; // their columns
} Steps;

static bool check_values(const Column *column, const SampleField *field, Error *error) {
    int64_t misfit = sample_field_misfit(field, column->array);
    return misfit < 0 || fail(error, ERROR_DATA, "%s[%lld] holds %s", column->place,
                              (long long)(misfit / shape_count(field->shape)),
                              sample_field_misfit_text(field, column->array, misfit).text);
}

static bool read_steps(const Dataset *dataset, const char *path, Steps *steps, Error *error) {
    ArrayList arrays;
    if (!array_file_read(dataset->arena, path, &arrays, error)) return false;
    for (int i = 0; i <= steps->episode; i++) {
        SampleField field = i == steps->episode ? (SampleField){"episode", DTYPE_F32}
                                                : dataset->signature.fields[i];
        Column *column = &steps->columns[i];
        if (!column_find(dataset->arena, path, arrays, observation_key(&field), column, error) ||
            !column_check(column, error) ||
            !column_fit(column, &field, false, "the environment has", error) ||
            !check_values(column, &field, error))
            return false;
        if (column->array.shape.dims[0] != steps->columns[0].array.shape.dims[0])
            return fail(error, ERROR_DATA, "%s has another number of rows than %s", column->place,
                        steps->columns[0].place);
    }
    return true;
}

static bool record_steps(const Dataset *dataset, int64_t episodes, Steps *steps, Error *error) {
    Arena *arena = dataset->arena;
    Environments *one = dataset->world->make(dataset->world, arena, 1, false);
    Array rows[MAX_SAMPLE_FIELDS];
    Text recorded[MAX_SAMPLE_FIELDS];
    for (int i = 0; i <= steps->episode; i++) {
        recorded[i] = (Text){arena};
        rows[i] = one->seen[i];
    }
    int64_t episode = 0, count = 0;
    rows[steps->action] = array_new(
        arena, DTYPE_F32, shape_prepend(1, dataset->signature.fields[steps->action].shape));
    rows[steps->episode] = (Array){DTYPE_I64, SHAPE(1), &episode};
    uint64_t key = random_derive(dataset_split_seed(dataset), str_hash("demonstrations"));
    if (!one->reset(one, key, error)) return false;
    for (; episode < episodes && system_check_stop("recording the expert", error); count++) {
        one->advise(one, rows[steps->action]);
        for (int i = 0; i <= steps->episode; i++)
            text_append_n(&recorded[i], rows[i].data, (size_t)array_bytes(rows[i]));
        if (!one->step(one, rows[steps->action], &(bool){true}, error)) break;
        episode += one->effects[0].ending != EPISODE_GOES_ON;
    }
    for (int i = 0; i <= steps->episode; i++)
        steps->columns[i] = (Column){
            {rows[i].dtype, shape_prepend(count, shape_tail(rows[i].shape)), recorded[i].data},
            "the expert's steps"};
    return !failed(error);
}

static bool ends_episode(Array episodes, int64_t row) {
    return row + 1 == episodes.shape.dims[0] ||
           memcmp(array_rows(episodes, row, 1).data, array_rows(episodes, row + 1, 1).data,
                  (size_t)dtype_size(episodes.dtype)) != 0;
}

// Past the end of an episode, its last action is repeated.
static Array next_actions(Arena *arena, const Steps *steps, Shape shape) {
    Array actions = steps->columns[steps->action].array;
    Array chunks = array_new(arena, DTYPE_F32, shape_prepend(actions.shape.dims[0], shape));
    int64_t length = shape_count(shape_tail(shape));
    float *to = chunks.data;
    for (int64_t row = 0; row < actions.shape.dims[0]; row++) {
        for (int64_t i = 0, from = row; i < shape.dims[0]; i++, to += length) {
            dtype_convert(to, DTYPE_F32, array_rows(actions, from, 1).data, actions.dtype, length);
            from += !ends_episode(steps->columns[steps->episode].array, from);
        }
    }
    return chunks;
}

static bool hold_out(Dataset *dataset, const Split *whole, Array episodes, Error *error) {
    double fraction;
    int64_t count = 0, sizes[2] = {0}, *rows[2];
    for (int64_t row = 0; row < whole->count; row++)
        count += ends_episode(episodes, row);
    if (!dataset_val_fraction(dataset, false, &fraction, error)) return false;
    int64_t held = holdout_count(isnan(fraction) ? 0.1 : fraction, count);
    if (held >= count)
        return instance_fail(dataset->instance, "val_fraction", error,
                             "holding out %lld of %lld episodes leaves none to train on",
                             (long long)held, (long long)count);
    for (SplitId id = SPLIT_TRAIN; id <= SPLIT_VAL; id++)
        rows[id] = NEW_ARRAY(dataset->arena, int64_t, whole->count);
    for (int64_t row = 0, episode = 0; row < whole->count;
         episode += ends_episode(episodes, row++)) {
        SplitId id = random_permute(dataset_split_seed(dataset), episode, count) < held
                         ? SPLIT_VAL
                         : SPLIT_TRAIN;
        rows[id][sizes[id]++] = row;
    }
    for (SplitId id = SPLIT_TRAIN; id <= SPLIT_VAL; id++)
        if (sizes[id])
            dataset->splits[id] = split_subset(dataset->arena, whole, rows[id], sizes[id]);
    return true;
}

bool demonstrations_open(Dataset *dataset, int64_t expert_episodes, Error *error) {
    Signature *signature = &dataset->signature;
    const char *path = dataset->world->fields->demonstrations;
    if (path && expert_episodes)
        return instance_fail(dataset->instance, "expert_episodes", error,
                             "would do nothing, since `demonstrations` names a file");
    if (!path && !expert_episodes) {
        instance_fail(dataset->instance, "demonstrations", error, "the task needs some");
        return error_hint(error, "name a file of arrays: the observation, `action` and `episode`");
    }
    Steps steps = {.action = signature->count - 1, .episode = signature->count};
    Shape chunk =
        shape_prepend(dataset->options.needs.horizon, signature->fields[steps.action].shape);
    signature->fields[signature->count++] = (SampleField){"target", DTYPE_F32, chunk};
    if (!(path ? read_steps(dataset, path, &steps, error)
               : record_steps(dataset, expert_episodes, &steps, error)))
        return false;
    Array episodes = steps.columns[steps.episode].array;
    steps.columns[steps.episode] =
        (Column){next_actions(dataset->arena, &steps, chunk), steps.columns[steps.action].place};
    const Split *whole = array_split_new(dataset->arena, signature, steps.columns, error);
    return whole && hold_out(dataset, whole, episodes, error);
}
