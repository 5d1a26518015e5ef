// kiln generate: text from a language model, or new samples from a GAN, a diffusion model or a VAE.
#include "cli/generate_text.h"
#include "cli/output.h"
#include "cli/processes/signals.h"
#include "cli/subject.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/formats/array_file.h"
#include "core/formats/binary.h"
#include "core/train/trained/generator.h"
#include "core/train/views/pictures.h"

#include <stdlib.h>
#include <strings.h>

enum {
    USUAL_COUNT = 16,
    MOST_SAMPLES = 100000000,
    MOST_ON_A_SHEET = 4096,
    SECONDS_BETWEEN_NEWS = 10
};

typedef enum { TO_FOLDER, TO_SHEET, TO_ARRAYS } Destination;

typedef struct {
    Arena *arena;
    const Task *task;
    Generator *generator;
    int64_t count;
    const char *path;
    Destination destination;
} Job;

static bool parse_class(const Task *task, const char *text, int32_t *label, Error *error) {
    const SampleField *labels = signature_find(&task->inputs, "label");
    *label = -1;
    if (!text) return true;
    if (!labels) {
        fail(error, ERROR_CONFIG, "--class would do nothing, since the model is told no class");
        return error_hint(error, "train a GAN or a diffusion model with task.condition=class");
    }
    char *end;
    long number = strtol(text, &end, 10);
    *label = strings_index(labels->class_names, text);
    if (*label < 0 && *text && !*end && number >= 0 && number < labels->num_classes)
        *label = (int32_t)number;
    if (*label >= 0) return true;
    fail(error, ERROR_CONFIG, "the model has no class %s", text);
    if (labels->class_names.count) return hint_nearest(error, text, labels->class_names);
    return error_hint(error, "its classes are 0 to %lld", (long long)labels->num_classes - 1);
}

static bool choose_destination(Job *job, const char *output, Error *error) {
    if (is_standard_stream(output)) {
        fail(error, ERROR_CONFIG, "-o - is for text, and this is no language model");
        return error_hint(error, "name a folder, or a .png, .npy, .npz or .safetensors file");
    }
    const SampleField *field = job->task->generated_field;
    bool are_pictures = field->is_image && (field->shape.dims[0] == 1 || field->shape.dims[0] == 3);
    job->path = output         ? path_expand(job->arena, output)
                : are_pictures ? "samples.png"
                               : "samples.npy";
    const char *dot = strrchr(path_name(job->path), '.');
    job->destination = !dot || path_is_folder(job->path) ? TO_FOLDER
                       : strcasecmp(dot, ".png") == 0    ? TO_SHEET
                                                         : TO_ARRAYS;
    if (job->destination == TO_ARRAYS && !array_file_has_extension(job->path)) {
        fail(error, ERROR_CONFIG, "the extension of %s names no format for samples", job->path);
        return error_hint(error,
                          "choose from .png, .npy, .npz and .safetensors, or end a folder with /");
    }
    if (job->destination != TO_ARRAYS && !are_pictures) {
        fail(error, ERROR_CONFIG, "each sample is %s, which is no picture",
             sample_field_text(field).text);
        return error_hint(error, "give -o a name that ends in .npy, .npz or .safetensors");
    }
    if (job->destination != TO_SHEET || job->count <= MOST_ON_A_SHEET) return true;
    fail(error, ERROR_CONFIG, "a sheet holds %d pictures at most", MOST_ON_A_SHEET);
    return error_hint(error, "give -o a folder");
}

static bool write_picture(const Job *job, Array batch, int64_t row, int64_t index, Error *error) {
    Arena *arena = arena_new();
    int32_t label = generator_label(job->generator, index);
    const char *path = str_format(arena, "%s/sample-%05lld%s.png", job->path, (long long)index,
                                  label < 0 ? "" : str_format(arena, "-class%d", label));
    signals_hold();
    bool written = image_write_png(path, image_grid(arena, array_rows(batch, row, 1), 1), error);
    signals_release();
    arena_free(arena);
    return written;
}

static bool write_whole(const Job *job, Array all, Error *error) {
    if (job->destination == TO_SHEET)
        return image_write_png(job->path, pictures_sheet(job->arena, all, 1), error);
    NamedArray arrays[] = {{"pred", all},
                           {"label", array_new(job->arena, DTYPE_I32, SHAPE(job->count))}};
    for (int64_t i = 0; i < job->count; i++)
        array_set(arrays[1].array, i, generator_label(job->generator, i));
    bool has_labels =
        generator_label(job->generator, 0) >= 0 && strcasecmp(strrchr(job->path, '.'), ".npy") != 0;
    return array_file_write(job->path, (ArrayList){arrays, 1 + has_labels}, error);
}

// Pictures are kept as bytes, as the data has them.
static bool generate_all(const Job *job, Error *error) {
    const SampleField *field = job->task->generated_field;
    Array all = {field->is_image ? DTYPE_U8 : DTYPE_F32, shape_prepend(job->count, field->shape)},
          batch;
    if (job->destination == TO_FOLDER
            ? !folder_make(job->path, error)
            : !(all.data = content_alloc(job->arena, (uint64_t)array_bytes(all), error)))
        return false;
    double told = system_seconds();
    for (int64_t done = 0, size; done < job->count; done += size) {
        if (!generator_run(job->generator, done, &batch, error)) return false;
        size = min_i64(batch.shape.dims[0], job->count - done);
        for (int64_t i = 0; !all.data && i < size; i++)
            if (!write_picture(job, batch, i, done + i, error)) return false;
        int64_t length = shape_count(field->shape);
        for (int64_t i = 0; all.data && i < size * length; i++)
            array_set(all, done * length + i, array_get(batch, i) + (field->is_image ? 0.5 : 0));
        if (system_seconds() - told < SECONDS_BETWEEN_NEWS) continue;
        log_info("%lld of %lld", (long long)done + size, (long long)job->count);
        told = system_seconds();
    }
    signals_hold();
    bool written = !all.data || write_whole(job, all, error);
    signals_release();
    return written;
}

static void warn_of_leftovers(const Job *job) {
    StringList names = folder_list(job->arena, job->path);
    long long others = -job->count;
    for (int i = 0; i < names.count; i++)
        others += image_has_extension(names.items[i]);
    if (others > 0)
        log_warning("%s also holds %lld picture%s from before", job->path, others,
                    others == 1 ? "" : "s");
}

static bool generate_samples(const Invocation *call, const Trained *trained, int64_t count,
                             Error *error) {
    const Task *task = trained->task;
    Job job = {call->arena, task, .count = count};
    if (!task->generated_field) {
        fail(error, ERROR_CONFIG, "this run's model makes nothing without an input");
        return error_hint(
            error,
            "use `kiln predict`; generation is for language models, GANs, diffusion and VAEs");
    }
    int64_t batches = ceil_div(job.count, trained->batch_size);
    GeneratorOptions options = {ceil_div(job.count, batches), (uint64_t)task->settings->seed};
    if (!parse_class(task, option_value(call, "class"), &options.label, error) ||
        !choose_destination(&job, option_value(call, "output"), error) ||
        !output_prepare(call, run_inputs(trained), job.path, error) ||
        !(job.generator = generator_new(job.arena, task, trained->device, options, error)) ||
        !generate_all(&job, error))
        return false;
    log_info("wrote %lld sample%s to %s", (long long)job.count, job.count == 1 ? "" : "s",
             job.path);
    warn_of_leftovers(&job);
    return true;
}

static bool run(Invocation *call, Error *error) {
    static const char *const uses[] = {"seed",
                                       "batch_size",
                                       "micro_batch_size",
                                       "dtype",
                                       "task.sampler",
                                       "task.sampling_steps",
                                       "task.guidance",
                                       "generation",
                                       "chat_format",
                                       NULL};
    static const char *const of_text[] = {"prompt", "prompts", "chat", "system", "json", NULL};
    int64_t count;
    if (!option_count(call, "count", 0, MOST_SAMPLES, &count, error)) return false;
    const Trained *trained = call_open_run(call, uses, error);
    if (!trained) return false;
    if (trained->task->models.items[0]->predicts_next)
        return refuse_options(call, (const char *[]){"class", NULL}, "this is a language model",
                              error) &&
               trained_refuse_setting(trained, option_given(call, "chat") ? NULL : "chat_format",
                                      "--chat is not given", error) &&
               (trained->task->settings->generation.sampling.temperature > 0 ||
                trained_refuse_sampling(trained, error)) &&
               generate_text(call, trained, count ? count : 1, error);
    return refuse_options(call, of_text, "this is no language model", error) &&
           trained_refuse_setting(trained, "generation", "this is no language model", error) &&
           trained_refuse_setting(trained, "chat_format", "this is no language model", error) &&
           generate_samples(call, trained, count ? count : USUAL_COUNT, error);
}

const Command generate_command = {
    "generate",
    "RUN [--prompt TEXT] [--chat] [-n COUNT] [-o PATH] [OVERRIDE...]",
    "text from a language model, or samples from a GAN, a diffusion model or a VAE",
    RUN_HELP
    "\n"
    "A language model may also be a Hugging Face folder or hf://ORG/NAME. It continues each\n"
    "prompt, or with --chat answers it; --chat alone holds a conversation. It reads seed,\n"
    "chat_format, generation, and dtype=bfloat16, which halves the weights and is faster.\n"
    "\n"
    "  kiln generate latest --prompt 'ROMEO:' generation.temperature=0.8 generation.top_k=40\n"
    "  kiln generate hf://HuggingFaceTB/SmolLM2-135M-Instruct --chat dtype=bfloat16\n"
    "\n"
    "For other samples, PATH says how they are written:\n"
    "  a folder                a PNG file each\n"
    "  .png                    one sheet\n"
    "  .npy .npz .safetensors  the array `pred`, and `label` if they have classes\n"
    "A sample depends on its number and on seed. A model that takes a class gets each in turn,\n"
    "unless --class names one. It also reads the settings use_ema, batch_size and threads, and a\n"
    "diffusion's task.sampler, task.sampling_steps and task.guidance.\n"
    "\n"
    "  kiln generate latest -n 1000 -o pictures seed=1\n",
    .options =
        {{"count", "COUNT", "how many; one text for each prompt, or 16 samples, unless given", 'n'},
         {"prompt", "TEXT", "what to continue or answer; may be repeated"},
         {"prompts", "FILE", "more of those: lines, or records with a `prompt`", .streams = true},
         {"chat", NULL, "use the model's chat format"},
         {"system", "TEXT", "the system message of a chat"},
         TRUST_OPTION,
         CONFIG_DIR_OPTION,
         {"json", NULL, "print each text as a line of JSON, with its tokens"},
         {"output", "PATH", "where to write; the standard output, samples.png or samples.npy", 'o',
          .streams = true},
         {"class", "NAME", "the class of all of them, by name or number"}},
    .least_words = 1,
    .most_words = 1,
    .stray_hint = "a file of prompts is given as --prompts",
    .text_option = "prompt",
    .takes_overrides = true,
    .run = run,
};
