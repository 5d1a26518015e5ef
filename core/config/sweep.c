// Makes an axis of each override, and picks each job's point on them.
#include "core/config/sweep.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/config/hydra_block.h"
#include "core/config/override.h"

typedef struct {
    Override override;
    const char *head; // the override up to its `=`
    bool is_experiment;
    int64_t count; // of a sweep's values; 0 for an interval
    uint64_t key;  // of its random numbers
} Axis;

typedef struct {
    Arena *arena;
    const Composition *outline;
    SweepOptions options;
    LIST(Axis) axes;
    bool has_interval;
    double points; // in the grid of the other axes
    Error *error;
} Grid;

static bool is_swept(const Axis *axis) {
    return axis->override.sweep.type != DOMAIN_ONE;
}

// A key that comes again keeps its first place, and takes its last value.
static bool add_axis(Grid *grid, const char *text, Origin origin, bool is_experiment) {
    Axis axis = {.head = str_copy_n(grid->arena, text, strcspn(text, "=")), is_experiment};
    if (!override_parse_at(grid->arena, text, origin, &axis.override, grid->error) ||
        (grid->outline->context.plain && !override_check_plain(&axis.override, grid->error)))
        return false;
    axis.key = random_derive((uint64_t)grid->options.seed, str_hash(axis.head));
    for (int i = 0; i < grid->axes.count; i++) {
        if (!str_equal(grid->axes.items[i].head, axis.head)) continue;
        grid->axes.items[i] = axis;
        return true;
    }
    PUSH(grid->arena, &grid->axes, axis);
    return true;
}

static bool add_axes(Grid *grid, const ConfigRequest *request) {
    if (argument_sweeps_experiments(request->experiment) &&
        !add_axis(grid, request->experiment, (Origin){0}, true))
        return false;
    ValueList params = {0};
    if (!hydra_block_params(grid->arena, grid->outline, &params, grid->error)) return false;
    for (int i = 0; i < params.count; i++)
        if (!add_axis(grid, params.items[i]->text, params.items[i]->origin, false)) return false;
    for (int i = 0; i < request->overrides.count; i++)
        if (!add_axis(grid, request->overrides.items[i], (Origin){0}, false)) return false;
    return true;
}

static bool check_interval(const Grid *grid, const Override *override) {
    const Value *start = override->sweep.value->children.items[0];
    if (grid->options.mode != SWEEP_RANDOM) {
        fail_at(grid->error, override->origin,
                "%s: an interval has no list of values to go through", override->key);
        return error_hint(grid->error, "add sweep.mode=random sweep.trials=N, or write a range");
    }
    if (start->number >= override->sweep.value->children.items[1]->number)
        return fail_at(grid->error, override->origin, "%s: an interval must end above its start",
                       override->key);
    return !override->sweep.logarithmic || start->number > 0 ||
           fail_at(grid->error, override->origin, "%s: a log interval must start above 0",
                   override->key);
}

// Hydra's glob does not look along `hydra.searchpath`.
static StringList glob_options(const Grid *grid, const char *group) {
    SearchPath search = *grid->outline->search;
    while (search.plain && search.roots.items[search.roots.count - 1].is_extra)
        search.roots.count--;
    return defaults_options(grid->arena, &(DefaultsPlan){&search, grid->outline->schema}, group);
}

static bool measure(Grid *grid, Axis *axis) {
    Override *override = &axis->override;
    if (key_is_for_hydra(override->key))
        return fail_at(grid->error, override->origin, "%s: Hydra's own settings cannot be swept",
                       override->key);
    bool is_interval = override->sweep.type == DOMAIN_INTERVAL;
    const char *tag =
        override->sweep.logarithmic && !is_interval ? "log" : override->sweep.other_tag;
    if (tag)
        log_warning("%s: the tag %s has no effect; only `log` on an interval has", override->key,
                    tag);
    if (is_interval) {
        grid->has_interval = true;
        return check_interval(grid, override);
    }
    bool is_glob = override->sweep.type == DOMAIN_GLOB;
    StringList options = axis->is_experiment ? search_experiments(grid->outline->search)
                                             : glob_options(grid, override->key);
    if (!domain_spell_out(grid->arena, &override->sweep, options, grid->error))
        return error_context(grid->error, "%s", override->key);
    axis->count = domain_count(&override->sweep);
    grid->points *= (double)axis->count;
    if (axis->count) return true;
    fail_at(grid->error, override->origin, "%s has no values to sweep over", override->text);
    if (!is_glob) return error_hint(grid->error, "a range ends before its stop");
    if (!options.count) return error_hint(grid->error, "glob picks among a config group's options");
    return error_hint(grid->error, "the options are %s", str_join(grid->arena, options, ", "));
}

// 0 if the lengths differ.
static double zip_length(const Grid *grid) {
    const Axis *first = NULL;
    for (int i = 0; i < grid->axes.count; i++) {
        const Axis *axis = &grid->axes.items[i];
        if (!is_swept(axis)) continue;
        if (!first) first = axis;
        if (axis->count == first->count) continue;
        fail_at(grid->error, axis->override.origin,
                "sweep.mode=zip pairs values up, but %s has %lld and %s has %lld",
                first->override.key, (long long)first->count, axis->override.key,
                (long long)axis->count);
        return 0;
    }
    return first ? (double)first->count : 1;
}

// 0 after a failure.
static int count_jobs(const Grid *grid) {
    SweepOptions options = grid->options;
    double count = options.mode == SWEEP_GRID  ? grid->points
                   : options.mode == SWEEP_ZIP ? zip_length(grid)
                                               : (double)options.trials;
    if (count > SWEEP_MAX_JOBS) {
        fail(grid->error, ERROR_CONFIG, "the sweep has %.15g jobs, more than the limit of %d",
             count, SWEEP_MAX_JOBS);
        error_hint(grid->error, options.mode == SWEEP_RANDOM
                                    ? "lower sweep.trials"
                                    : "try some of them with sweep.mode=random sweep.trials=N");
        return 0;
    }
    if (grid->has_interval || count <= grid->points) return (int)count;
    fail(grid->error, ERROR_CONFIG, "sweep.trials is %.0f, but there are only %.0f different jobs",
         count, grid->points);
    error_hint(grid->error, "lower it, or sweep over an interval(START,END)");
    return 0;
}

// The job's place in the grid; negative if each axis is drawn by itself. So that no trial comes
// twice, random ones are the start of the shuffled grid.
static int64_t point_of(const Grid *grid, int job) {
    if (grid->options.mode != SWEEP_RANDOM) return job;
    if (grid->has_interval || grid->points > 0x1p53) return -1;
    return random_permute((uint64_t)grid->options.seed, job, (int64_t)grid->points);
}

// Takes the axis's digit of `*point`.
static Value *value_on(const Grid *grid, const Axis *axis, int job, int64_t *point) {
    const Domain *sweep = &axis->override.sweep;
    if (!is_swept(axis)) return axis->override.value;
    double fraction = random_uniform(axis->key, (uint64_t)job);
    if (sweep->type == DOMAIN_INTERVAL) return domain_sample(grid->arena, sweep, fraction);
    if (*point < 0) return domain_at(grid->arena, sweep, (int64_t)(fraction * (double)axis->count));
    int64_t index = *point % axis->count;
    if (grid->options.mode != SWEEP_ZIP) *point /= axis->count;
    return domain_at(grid->arena, sweep,
                     sweep->shuffled ? random_permute(axis->key, index, axis->count) : index);
}

// Like Hydra, this writes each value out anew, which `${hydra:job.override_dirname}` shows.
static const char *text_for(Arena *arena, const Axis *axis, const Value *value) {
    const Override *override = &axis->override;
    if (override->rejection || key_is_for_hydra(override->key)) return override->text;
    if (!value) return str_format(arena, "%s=null", axis->head);
    if (axis->is_experiment) return str_format(arena, "%s=%s", axis->head, value->text);
    return str_format(arena, "%s=%s", axis->head, override_format(arena, value));
}

static SweepJob make_job(const Grid *grid, const ConfigRequest *request, int number) {
    Arena *arena = grid->arena;
    Value **values = NEW_ARRAY(arena, Value *, grid->axes.count);
    int64_t point = point_of(grid, number);
    for (int i = grid->axes.count - 1; i >= 0; i--)
        values[i] = value_on(grid, &grid->axes.items[i], number, &point);

    SweepJob job = {*request, value_new(arena, VALUE_MAP, (Origin){0})};
    job.request.overrides = (StringList){0};
    Origin *origins = NEW_ARRAY(arena, Origin, grid->axes.count);
    job.request.origins = origins;
    job.request.occasion = (Occasion){grid->outline->context.now, true, number};
    for (int i = 0; i < grid->axes.count; i++) {
        const Axis *axis = &grid->axes.items[i];
        const char *text = text_for(arena, axis, values[i]);
        if (axis->override.origin.line)
            origins[job.request.overrides.count] = axis->override.origin;
        if (axis->is_experiment)
            job.request.experiment = text;
        else
            PUSH(arena, &job.request.overrides, text);
        if (is_swept(axis))
            value_set(arena, job.swept, override_key(arena, text), value_copy(arena, values[i]));
    }
    return job;
}

bool sweep_expand(Arena *arena, const ConfigRequest *request, const Composition *outline,
                  SweepOptions options, SweepJobList *jobs, Error *error) {
    Grid grid = {arena, outline, options, .points = 1, .error = error};
    if (!add_axes(&grid, request)) return false;
    for (int i = 0; i < grid.axes.count; i++)
        if (is_swept(&grid.axes.items[i]) && !measure(&grid, &grid.axes.items[i])) return false;
    int count = count_jobs(&grid);
    for (int i = 0; i < count; i++)
        PUSH(arena, jobs, make_job(&grid, request, i));
    return count > 0;
}
