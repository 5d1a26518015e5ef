// Chooses the commands that suit a finished run.
#include "cli/display/closing.h"

#include "cli/display/table.h"
#include "core/base/log.h"
#include "core/report/report.h"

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

static bool has_logger(const Settings *settings, const char *name) {
    for (int i = 0; i < settings->loggers.count; i++)
        if (str_equal(settings->loggers.items[i]->component->name, name)) return true;
    return false;
}

void say_closing(Arena *arena, const Setup *setup, const char *folder) {
    const Progress *progress = &setup->progress;
    Text text = {.arena = arena};
    text_printf(&text, "finished %s step%s in %s", count_text(progress->step).text,
                progress->step == 1 ? "" : "s", span_text(progress->seconds).text);
    if (progress->best.step)
        text_printf(&text, "; best %s %s, at step %s", progress->best.key,
                    figure_text(progress->best.value).text, count_text(progress->best.step).text);
    // Otherwise it would be taken for an option.
    if (*folder == '-') folder = path_join(arena, ".", folder);
    const char *run = shell_word(arena, folder), *report = path_join(arena, folder, REPORT_FILE);
    suggest_use(&text, setup->task, run);
    suggest(&text, "export", str_format(arena, "kiln export onnx %s -o model.onnx", run));
    if (has_logger(setup->settings, "tensorboard"))
        suggest(&text, "curves", str_format(arena, "tensorboard --logdir %s", run));
    if (has_logger(setup->settings, "report") && path_is_file(report))
        suggest(&text, "report", shell_word(arena, report));
    log_info("%s", text_string(&text));
}
