// kiln predict: a trained model's outputs for files of inputs.
#include "cli/command.h"
#include "cli/output.h"
#include "cli/prediction/forecasts.h"
#include "cli/prediction/predict_onnx.h"
#include "cli/prediction/predicted_pictures.h"
#include "cli/processes/signals.h"
#include "cli/subject.h"
#include "core/base/log.h"
#include "core/data/input_file.h"
#include "core/data/series/time_series.h"
#include "core/data/table/rows.h"
#include "core/formats/array_file.h"
#include "core/registry/table.h"
#include "core/text/chat.h"
#include "core/train/task/ports.h"
#include "core/train/trained/trained.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>

typedef struct {
    const char *extension;
    bool has_rows;
    TableFormat rows;
    int result_count; // how many of `pred` and `prob` it holds; 0 for every result there is
} Format;

static const Format formats[] = {
    {".csv", true, TABLE_CSV, 2},
    {".tsv", true, TABLE_TSV, 2},
    {".xlsx", true, TABLE_XLSX, 2},
    {".json", true, TABLE_JSON, 2},
    {".jsonl", true, TABLE_JSON_LINES, 2},
    {".npy", .result_count = 1},
    {".npz"},
    {".safetensors"},
};

static const Format *choose_format(const Invocation *call, const char *output, Error *error) {
    bool json = option_given(call, "json");
    const char *extension = output ? strrchr(path_name(output), '.') : json ? ".json" : ".csv";
    StringList known = {0};
    for (int i = 0; i < COUNT_OF(formats); i++) {
        PUSH(call->arena, &known, formats[i].extension);
        if (!extension || strcasecmp(extension, formats[i].extension) != 0) continue;
        if (!json || formats[i].rows >= TABLE_JSON) return &formats[i];
        fail(error, ERROR_CONFIG, "--json does not suit %s, whose extension picks its format",
             output);
        return NULL;
    }
    fail(error, ERROR_CONFIG, "the extension of %s names no format for predictions", output);
    error_hint(error, "choose from %s", str_join(call->arena, known, ", "));
    return NULL;
}

// A saved sheet, header row and separator are those of the training file, and say nothing of
// another.
static TableOptions table_options(const Trained *trained, const char *path) {
    const Composition *composition = &trained->config->composition;
    const Task *task = trained->task;
    TableOptions options = (task->inputs.fields[0].series ? time_series_options
                                                          : table_dataset_options)(task->dataset);
    if (!task->dataset) return options;
    const Value *own = value_get(task->dataset->value, "path");
    if (value_is(own, VALUE_STRING) && path_is_same(path_expand(trained->arena, own->text), path))
        return options;
    if (!composition_typed(composition, key_join(trained->arena, task->dataset->path, "sheet")))
        options.sheet = NULL;
    if (!composition_typed(composition,
                           key_join(trained->arena, task->dataset->path, "header_row")))
        options.header_row = 0;
    if (!composition_typed(composition, key_join(trained->arena, task->dataset->path, "separator")))
        options.separator = SEPARATOR_AUTO;
    return options;
}

static const Split *open_source(const Trained *trained, Predictions *source, Error *error) {
    const Task *task = trained->task;
    Arena *arena = trained->arena;
    if (!source->photos.count && path_is_folder(source->path)) {
        fail(error, ERROR_DATA, "%s is a folder, and the model takes a table", source->path);
        error_hint(error, "name the files, as in %s", path_join(arena, source->path, "*.csv"));
        return NULL;
    }
    if (!source->photos.count && !array_file_has_extension(source->path)) {
        if (task->inputs.fields[0].series) {
            source->windows =
                time_series_last(arena, source->path, table_options(trained, source->path),
                                 task->dataset, &task->inputs, error);
            return source->windows ? source->windows->inputs : NULL;
        }
        if (task->inputs.fields[0].columns)
            return input_table_open(arena, source->path, &task->inputs,
                                    table_options(trained, source->path), &source->table, error);
        if (table_has_extension(source->path)) {
            fail(error, ERROR_DATA, "%s is a table, but the model was not trained on one",
                 source->path);
            error_hint(error, "`kiln runs` lists the runs; name the one that you mean");
            return NULL;
        }
    }
    if (!source->photos.count)
        return input_file_open(arena, source->path, &task->inputs, task->type->any_length, error);
    const Value *skips = task->dataset ? value_get(task->dataset->value, "skip_bad") : NULL;
    if (value_is(skips, VALUE_BOOL) && skips->boolean)
        photos_drop_bad(&source->photos,
                        photos_check(arena, source->photos, (PhotoChecking){.whole = true}), true);
    if (source->photos.count) return input_photos_open(arena, source->photos, &task->inputs, error);
    fail(error, ERROR_DATA, "%s has no photo that can be read", source->path);
    return NULL;
}

// What is no photo and no array was probably meant as a prompt, or in the hope of samples.
static bool hint_generate(const Invocation *call, const Task *task, const Predictions *source,
                          Error *error) {
    bool writes = task->models.items[0]->predicts_next && task->signature->tokenizer;
    if (!(writes || task->generated_field) || source->photos.count ||
        array_file_has_extension(source->path))
        return false;
    const char *run = shell_word(call->arena, call->words.items[0]);
    if (writes)
        return error_rehint(
            error, "predict takes token ids; for text, `kiln generate %s --prompts %s`%s", run,
            shell_word(call->arena, source->path),
            chat_format_exists(task->signature->tokenizer) ? ", and --chat for answers" : "");
    return error_rehint(error, "for new samples, `kiln generate %s` needs no input", run);
}

// After a failure that names one of the photos. Returns false.
static bool hint_skipping(const Trained *trained, PredictionsList sources, Error *error) {
    const Instance *dataset = trained->task->dataset;
    if (error->kind != ERROR_DATA || !dataset ||
        !table_find(dataset->kind, dataset->component, "skip_bad"))
        return false;
    for (const Predictions *source = sources.items; source < sources.items + sources.count;
         source++)
        for (int i = 0; i < source->photos.count; i++) {
            if (!strstr(error->message, photo_locate(trained->arena, source->photos.items[i])))
                continue;
            const char *own = str_copy(trained->arena, error->hint);
            error->hint[0] = '\0';
            return error_hint(error, "%s%s%s.skip_bad=true leaves out what cannot be read", own,
                              *own ? "; " : "", dataset->path);
        }
    return false;
}

static bool predict_source(const Trained *trained, Predictions predictions, const Split *inputs,
                           const Format *format, PredictionsList *all, Error *error) {
    static const char *names[] = {"pred", "prob"};
    Arena *arena = trained->arena;
    const char *path = predictions.path;
    // What else an estimate comes with, such as its interval, belongs beside it.
    bool wants_all = format->has_rows && trained->task->output_field;
    StringList wanted = {names, wants_all ? 0 : format->result_count};
    if (!trained_predict(arena, trained, inputs, wanted, &predictions.results, error)) return false;
    predictions.heads = ports_outputs(trained->task);
    PUSH(arena, all, predictions);
    Shape first = shape_tail(all->items[0].results.items[0].array.shape);
    Shape own = shape_tail(predictions.results.items[0].array.shape);
    if (shape_equal(first, own)) return true;
    fail(error, ERROR_DATA, "%s gives predictions of shape %s, and %s of shape %s", path,
         shape_text(own).text, all->items[0].path, shape_text(first).text);
    return error_hint(error, "predict for each in a command of its own");
}

static bool write_output(Arena *arena, const SampleField *target, PredictionsList all,
                         const Format *format, const char *output, Error *error) {
    TableWriter *rows = !format->has_rows ? NULL
                        : are_forecasts(all)
                            ? forecasts_as_rows(arena, all, target, format->rows, error)
                            : predictions_as_rows(arena, all, target, format->rows);
    if (failed(error)) return false;
    if (!output) {
        Bytes text = table_writer_text(rows);
        fwrite(text.data, 1, text.size, stdout);
        return true;
    }
    signals_hold();
    bool written = format->has_rows
                       ? table_writer_save(rows, output, error)
                       : array_file_write(output, predictions_as_arrays(arena, all), error);
    signals_release();
    if (written) log_info("wrote %s", output);
    return written;
}

// Photos that follow one another are one source, so that they share batches.
static bool find_sources(const Invocation *call, bool takes_tables, PredictionsList *sources,
                         Error *error) {
    Arena *arena = call->arena;
    for (int i = 1; i < call->words.count; i++) {
        Predictions source = {path_expand(arena, call->words.items[i])};
        if (!takes_tables && !input_photos_find(arena, source.path, &source.photos, error))
            return false;
        PhotoList *before = sources->count ? &sources->items[sources->count - 1].photos : NULL;
        bool joins = before && before->count && source.photos.count;
        for (int j = 0; joins && j < source.photos.count; j++)
            PUSH(arena, before, source.photos.items[j]);
        if (!joins) PUSH(arena, sources, source);
    }
    return true;
}

static bool run_onnx(const Invocation *call, const char *output, Error *error) {
    const Format *format = choose_format(call, output, error);
    if (!format ||
        !refuse_options(call, (const char *[]){"config-dir", NULL}, "an ONNX file is run as it is",
                        error) ||
        (output && !output_prepare(call, NULL, output, error)))
        return false;
    PredictionsList all = {0};
    return predict_onnx(call, format->result_count == 1, format->has_rows, &all, error) &&
           write_output(call->arena, NULL, all, format, output, error);
}

static bool run(Invocation *call, Error *error) {
    static const char *const uses[] = {"batch_size",
                                       "micro_batch_size",
                                       "num_workers",
                                       "postprocessors",
                                       "dtype",
                                       "dataset.skip_bad",
                                       "dataset.sheet",
                                       "dataset.header_row",
                                       "dataset.separator",
                                       "dataset.decimal",
                                       "dataset.date_order",
                                       "dataset.missing_values",
                                       "dataset.fill_limit",
                                       "dataset.gaps",
                                       "loss.coverage",
                                       NULL};
    Arena *arena = call->arena;
    const char *output = option_value(call, "output");
    if (output) output = is_standard_stream(output) ? NULL : path_expand(arena, output);
    if (path_names_onnx(call->words.items[0])) return run_onnx(call, output, error);
    bool as_pictures = output_is_for_pictures(output) && !option_given(call, "json");
    const Format *format = as_pictures ? NULL : choose_format(call, output, error);
    if (failed(error)) return false;
    const Trained *trained = call_open_run(call, uses, error);
    if (!trained || (output && !(format ? output_prepare : output_check)(call, run_inputs(trained),
                                                                         output, error)))
        return false;
    PredictionsList sources = {0}, all = {0};
    const SampleField *input = trained->task->inputs.fields;
    if (!find_sources(call, input->columns || input->series, &sources, error)) return false;
    const Split **splits = NEW_ARRAY(arena, const Split *, sources.count);
    for (int i = 0; i < sources.count; i++)
        if (!(splits[i] = open_source(trained, &sources.items[i], error)))
            return hint_generate(call, trained->task, &sources.items[i], error);
    if (!format)
        return predict_pictures(call, trained, sources, splits, output, error) ||
               hint_skipping(trained, sources, error);
    for (int i = 0; i < sources.count; i++)
        if (!predict_source(trained, sources.items[i], splits[i], format, &all, error))
            return hint_skipping(trained, sources, error);
    return write_output(arena, trained->task->target_field, all, format, output, error);
}

const Command predict_command = {
    "predict",
    "RUN INPUT... [-o PATH] [OVERRIDE...]",
    "a trained model's outputs for files of inputs",
    RUN_HELP
    "An INPUT is a table, a photo, a folder or archive of photos, a .npy file, or a .npz or\n"
    ".safetensors file with the array `input`, in the units of the training data. The output has\n"
    "a row for each sample, in order, with a table's own columns, `pred` and, from a classifier,\n"
    "`prob/CLASS`. It is CSV on the standard output, or what PATH says:\n"
    "  .csv .tsv .xlsx      rows; also .json and .jsonl\n"
    "  .npy                 the array `pred`\n"
    "  .npz .safetensors    `pred`, and `prob` and `logits` where the task has them\n"
    "  a folder, or .png    a PNG file for each mask or picture that the model makes\n"
    "It reads the settings use_ema, postprocessors, batch_size, micro_batch_size, num_workers,\n"
    "threads and winograd; and of dataset, skip_bad, sheet, header_row, separator, decimal,\n"
    "date_order, missing_values, gaps and fill_limit; and loss.coverage.\n"
    "A model of time series forecasts from the end of each series in a table, with a row for\n"
    "each step. A loss that fits a distribution adds `lower` and `upper`.\n"
    "In place of RUN, any FILE.onnx is run as it is, on arrays that have its inputs' names.\n",
    .options = {{"output", "PATH", "where to write", 'o', .streams = true},
                TRUST_OPTION,
                CONFIG_DIR_OPTION,
                JSON_OPTION},
    .least_words = 2,
    .most_words = INT_MAX,
    .takes_overrides = true,
    .run = run,
};
