// Chooses the commands that suit a finished run or sweep.
#include "cli/display/closing.h"

#include "cli/display/table.h"
#include "core/base/log.h"
#include "core/report/report.h"
#include "core/train/sweep/sweep.h"

static void suggest(Text *text, const char *purpose, const char *command) {
    text_printf(text, "\n  %-8s %s", purpose, command);
}

// A stand-in for the user's own file.
static const char *input_example(const Task *task) {
    const DatasetType *dataset = task->dataset ? task->dataset->type : NULL;
    if (dataset && dataset->is_table) return "TABLE.csv";
    if (task->inputs.count > 1) return "INPUTS.npz";
    return task->inputs.fields[0].is_image ? "PICTURE.png" : "INPUTS.npy";
}

static void suggest_use(Text *text, const Task *task, const char *run) {
    Arena *arena = text->arena;
    bool chats = task->dataset && str_equal(task->dataset->component->name, "chat");
    if (task->models.items[0]->predicts_next)
        suggest(text, "generate",
                str_format(arena, "kiln generate %s %s", run, chats ? "--chat" : "--prompt TEXT"));
    else if (task->generated_field)
        suggest(text, "generate",
                str_format(arena, "kiln generate %s -o samples.%s", run,
                           task->generated_field->is_image ? "png" : "npy"));
    else if (task->type->open_trial)
        suggest(text, "evaluate", str_format(arena, "kiln eval %s", run));
    else
        suggest(text, "predict", str_format(arena, "kiln predict %s %s", run, input_example(task)));
}

// A model.onnx that is here already may be the one that the run imported.
static void suggest_export(Text *text, const char *folder) {
    Arena *arena = text->arena;
    const char *file = path_join(arena, path_is_file("model.onnx") ? folder : "", "model.onnx");
    suggest(text, "export",
            str_format(arena, "kiln export onnx %s -o %s", shell_word(arena, folder),
                       shell_word(arena, file)));
}

static bool has_logger(const Settings *settings, const char *name) {
    for (int i = 0; i < settings->loggers.count; i++)
        if (str_equal(settings->loggers.items[i]->component->name, name)) return true;
    return false;
}

static const char *not_an_option(Arena *arena, const char *folder) {
    return *folder == '-' ? path_join(arena, ".", folder) : folder;
}

void say_closing(Arena *arena, const Setup *setup, const char *folder) {
    const Progress *progress = &setup->progress;
    Text text = {.arena = arena};
    text_printf(&text, "finished %s step%s in %s", count_text(progress->step).text,
                progress->step == 1 ? "" : "s", span_text(progress->seconds).text);
    if (progress->best.step)
        text_printf(&text, "; best %s %s, at step %s", progress->best.key,
                    figure_text(progress->best.value).text, count_text(progress->best.step).text);
    folder = not_an_option(arena, folder);
    const char *run = shell_word(arena, folder), *report = path_join(arena, folder, REPORT_FILE);
    suggest_use(&text, setup->task, run);
    suggest_export(&text, folder);
    if (has_logger(setup->settings, "tensorboard"))
        suggest(&text, "curves", str_format(arena, "tensorboard --logdir %s", run));
    if (has_logger(setup->settings, "report") && path_is_file(report))
        suggest(&text, "report", shell_word(arena, report));
    log_info("%s", text_string(&text));
}

void say_sweep_closing(Arena *arena, const SweepFolder *sweep, Ranking ranking) {
    Text text = {.arena = arena};
    Standing best = ranking.standings.items[0];
    text_printf(&text, "finished %d job%s", sweep->jobs.count, sweep->jobs.count == 1 ? "" : "s");
    if (best.rank) {
        const char *folder = not_an_option(arena, sweep_job_path(arena, sweep, best.job));
        const char *run = shell_word(arena, folder);
        text_printf(&text, "; the best is job %d (%s)", best.job,
                    sweep_label(arena, sweep->jobs.items[best.job].swept));
        suggest(&text, "its run", str_format(arena, "%s, for kiln eval, predict or generate", run));
        suggest_export(&text, folder);
    }
    suggest(
        &text, "compare",
        str_format(arena, "kiln report %s", shell_word(arena, not_an_option(arena, sweep->path))));
    log_info("%s", text_string(&text));
}
