// kiln checkpoint: looks into files of weights, and makes new ones from them.
#include "cli/checkpoint_inspect.h"
#include "cli/output.h"
#include "cli/subject.h"
#include "core/base/log.h"
#include "core/train/run/lookup.h"
#include "core/train/surgery/surgery.h"

#include <stdlib.h>

enum { MOST_AVERAGED = 1000 };

typedef struct {
    Invocation *call;
    ConfigRequest request;
    StringList sources;
    const char *output;
    bool has_read_pytorch;
} Job;

static const WeightFile *open_file(Job *job, const char *source, Error *error) {
    const Invocation *call = job->call;
    const WeightFile *file = weight_file_open(call->arena, call->registry, source, job->request,
                                              option_given(call, "skip-code"), error);
    if (!file && !pretrained_is_source(path_expand(call->arena, source)))
        explain_no_run(call, source, error);
    job->has_read_pytorch |= file && str_equal(file->format, "pytorch");
    return file && (!job->output || output_spares(job->output, file->path, error)) ? file : NULL;
}

// Once all the files are open.
static bool check_skip_code(const Job *job, Error *error) {
    return job->has_read_pytorch || refuse_options(job->call, (const char *[]){"skip-code", NULL},
                                                   "only PyTorch's files name code", error);
}

static bool inspect(Job *job, Error *error) {
    if (job->sources.count > 2)
        return fail(error, ERROR_CONFIG, "checkpoint inspect takes one file, or two to compare");
    const WeightFile *first = open_file(job, job->sources.items[0], error);
    if (!first) return false;
    if (job->sources.count == 1)
        return check_skip_code(job, error) && inspect_file(job->call, first, error);
    const WeightFile *second = open_file(job, job->sources.items[1], error);
    return second && check_skip_code(job, error) &&
           inspect_difference(job->call, first, second, error);
}

static Revision *start(const Job *job, const WeightFile *base, Error *error) {
    Arena *arena = job->call->arena;
    if (!str_ends_with(job->output, ".ckpt") && !str_ends_with(job->output, ".safetensors"))
        fail(error, ERROR_CONFIG, "%s does not end in .ckpt or .safetensors", job->output);
    return !failed(error) && check_skip_code(job, error) &&
                   output_prepare(job->call, NULL, job->output, error)
               ? revision_new(arena, base, option_value(job->call, "entry"), job->output, error)
               : NULL;
}

static bool finish(const Revision *revision, Error *error) {
    if (!revision_write(revision, error)) return false;
    log_info("wrote %s", revision->output);
    if (revision->is_checkpoint && revision->obstacle)
        log_info("it cannot be resumed, since %s; load_checkpoint_path takes it",
                 revision->obstacle);
    return true;
}

static bool edit(Job *job, Error *error) {
    const Invocation *call = job->call;
    const char *donor = option_value(call, "from");
    if (job->sources.count > 1) {
        fail(error, ERROR_CONFIG, "checkpoint edit takes one file, and did not expect %s",
             job->sources.items[1]);
        return error_hint(error, "quote globs, and repeat an option for each of its values");
    }
    if (option_given(call, "graft") != (donor != NULL) || option_values(call, "from").count > 1)
        return fail(error, ERROR_CONFIG, "--graft and one --from go together");
    Edits edits = {.extract = option_values(call, "extract"),
                   .drop = option_values(call, "drop"),
                   .rename = option_values(call, "rename"),
                   .graft = option_values(call, "graft"),
                   .cast = option_values(call, "cast"),
                   .strips_optimizer = option_given(call, "strip-optimizer")};
    const WeightFile *base = open_file(job, job->sources.items[0], error);
    if (!base || (donor && !(edits.donor = open_file(job, donor, error)))) return false;
    Revision *revision = start(job, base, error);
    return revision && surgery_edit(revision, &edits, error) && finish(revision, error);
}

typedef struct {
    int64_t step;
    const char *path;
} Saved;

static int compare_steps(const void *a, const void *b) {
    int64_t first = ((const Saved *)a)->step, second = ((const Saved *)b)->step;
    return (first > second) - (first < second);
}

// Replaces the one RUN by its latest checkpoints, the oldest first.
static bool take_last(Job *job, Error *error) {
    Arena *arena = job->call->arena;
    int64_t count;
    if (job->sources.count > 1 || path_is_file(path_expand(arena, job->sources.items[0])))
        return fail(error, ERROR_CONFIG, "--last takes the checkpoints of one run, not files");
    if (!option_count(job->call, "last", 0, MOST_AVERAGED, &count, error)) return false;
    const Checkpoint *any =
        lookup_checkpoint(arena, job->call->registry, job->sources.items[0], job->request, error);
    if (!any) return explain_no_run(job->call, job->sources.items[0], error);
    const char *folder = path_parent(arena, path_parent(arena, any->path));
    StringList paths = run_folder_checkpoints(arena, folder);
    LIST(Saved) saved = {0};
    for (int i = 0; i < paths.count; i++) {
        int64_t step = checkpoint_step_named(path_name(paths.items[i]));
        if (step >= 0) PUSH(arena, &saved, (Saved){step, paths.items[i]});
    }
    if (!saved.count || saved.count < count) {
        fail(error, ERROR_DATA, "%s has kept the checkpoints of %d steps, not %lld", folder,
             saved.count, (long long)count);
        return error_hint(error,
                          "callbacks.checkpoint.every_steps and .keep say which a run keeps");
    }
    qsort(saved.items, (size_t)saved.count, sizeof *saved.items, compare_steps);
    job->sources = (StringList){0};
    for (int i = saved.count - (int)count; i < saved.count; i++)
        PUSH(arena, &job->sources, saved.items[i].path);
    return true;
}

static bool parse_weights(const char *text, double *weights, int count, Error *error) {
    const char *next = text;
    for (int i = 0; i < count; i++) {
        char *end = NULL;
        weights[i] = text ? strtod(next, &end) : 1;
        if (!text) continue;
        if (!(weights[i] > 0 && weights[i] < 1e100) || *end != (i + 1 < count ? ',' : '\0'))
            return fail(error, ERROR_CONFIG,
                        "--weights takes %d positive numbers with commas between them, but got %s",
                        count, text);
        next = end + 1;
    }
    return true;
}

static bool average(Job *job, Error *error) {
    const Invocation *call = job->call;
    if (option_given(call, "last") && !take_last(job, error)) return false;
    int count = job->sources.count;
    if (count < 2)
        return fail(error, ERROR_CONFIG,
                    "checkpoint average takes two files or more, or a run with --last COUNT");
    double *weights = NEW_ARRAY(call->arena, double, count);
    const WeightFile **files = NEW_ARRAY(call->arena, const WeightFile *, count);
    if (!parse_weights(option_value(call, "weights"), weights, count, error)) return false;
    for (int i = 0; i < count; i++)
        if (!(files[i] = open_file(job, job->sources.items[i], error))) return false;
    Revision *revision = start(job, files[count - 1], error);
    return revision &&
           surgery_average(revision, files, weights, count, option_value(call, "entry"), error) &&
           surgery_edit(revision, &(Edits){.cast = option_values(call, "cast")}, error) &&
           finish(revision, error);
}

static const struct {
    const char *name;
    bool (*run)(Job *job, Error *error);
    const char *options[MAX_OPTIONS]; // besides the common ones
} actions[] = {
    {"inspect", inspect, {"only", "json"}},
    {"edit",
     edit,
     {"output", "extract", "drop", "rename", "graft", "from", "cast", "strip-optimizer"}},
    {"average", average, {"output", "last", "weights", "cast"}},
};

static bool takes(int action, const char *option) {
    for (const char *const *own = actions[action].options; *own; own++)
        if (str_equal(*own, option)) return true;
    return false;
}

// An option that no action claims is common to all.
static bool check_options(const Invocation *call, int action, Error *error) {
    for (const Option *option = call->command->options; option->name; option++)
        for (int other = 0; other < COUNT_OF(actions); other++)
            if (option_given(call, option->name) && takes(other, option->name) &&
                !takes(action, option->name))
                return fail(error, ERROR_CONFIG, "--%s is for checkpoint %s", option->name,
                            actions[other].name);
    return !takes(action, "output") || option_given(call, "output") ||
           fail(error, ERROR_CONFIG, "checkpoint %s writes a new file: name it with -o",
                actions[action].name);
}

static bool run(Invocation *call, Error *error) {
    Arena *arena = call->arena;
    StringList known = {0};
    for (int i = 0; i < COUNT_OF(actions); i++)
        PUSH(arena, &known, actions[i].name);
    int action = strings_index(known, call->words.items[0]);
    if (!check_options(call, action, error)) return false;
    Job job = {call, call_request(call)};
    if (option_given(call, "output")) job.output = path_expand(arena, option_value(call, "output"));
    // Lightning names its files epoch=3-step=100.ckpt, so no other word is taken for an override.
    for (int i = 1; i < call->words.count; i++) {
        const char *word = call->words.items[i];
        StringList *list =
            str_starts_with(word, "results_dir=") ? &job.request.overrides : &job.sources;
        PUSH(arena, list, word);
    }
    if (!job.sources.count) return fail(error, ERROR_CONFIG, "name a run, or a file of weights");
    if (option_values(call, "entry").count >
        (actions[action].run == inspect ? job.sources.count : 1))
        return fail(error, ERROR_CONFIG, "--entry can be repeated only to compare two files");
    return actions[action].run(&job, error);
}

const Command checkpoint_command = {
    "checkpoint",
    "inspect|edit|average WEIGHTS... [-o FILE]",
    "look into, compare, edit or average checkpoints and other files of weights",
    "WEIGHTS is a RUN, a safetensors file, a PyTorch or Lightning file, or a Hugging Face "
    "model.\n" RUN_HELP
    "inspect lists the tensors of one, or what differs between two. edit and average write a new\n"
    ".ckpt or .safetensors file. A GLOB picks the tensors that it matches or that lie beneath it.\n"
    "Edits may be repeated, and apply in the order below.\n"
    "\n"
    "  kiln checkpoint inspect latest\n"
    "  kiln checkpoint edit latest --strip-optimizer --cast bfloat16 -o small.ckpt\n"
    "  kiln checkpoint edit lit.ckpt --extract net.encoder --rename net.encoder= -o e.safetensors\n"
    "  kiln checkpoint average latest --last 3 -o mean.ckpt\n",
    .options = {{"output", "FILE", "the new .ckpt or .safetensors file", 'o'},
                {"entry", "NAME",
                 "the set of tensors to take, such as ema; the model's unless given"},
                {"only", "GLOB", "inspect: list only these tensors"},
                {"json", NULL, "inspect: print the result as JSON"},
                {"extract", "GLOB", "edit: keep only these tensors"},
                {"drop", "GLOB", "edit: leave these out"},
                {"rename", "GLOB=NEW",
                 "edit: give them another path; a * in NEW repeats what one matched"},
                {"graft", "GLOB[=NEW]", "edit: put in these tensors of --from"},
                {"from", "WEIGHTS", "edit: where the grafts come from"},
                {"cast", "[GLOB=]TYPE",
                 "edit, average: store as float16, bfloat16, float32 or float64"},
                {"strip-optimizer", NULL, "edit: leave out all that only a resume needs"},
                {"last", "COUNT", "average: the latest checkpoints of one run"},
                {"weights", "A,B,...", "average: each file's share; equal unless given"},
                {"skip-code", NULL, "read the tensors of a PyTorch file that also names code"},
                CONFIG_DIR_OPTION},
    .least_words = 2,
    .most_words = 1 + MOST_AVERAGED,
    .run = run,
};
