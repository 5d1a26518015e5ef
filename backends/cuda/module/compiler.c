// Compiles kernels with NVRTC, in batches on all cores, and keeps the results on disk.
#include "backends/cuda/module/kernel.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/base/utf8.h"
#include "core/formats/sha256.h"

// Starting the compiler takes as long as a few kernels do.
enum { BATCH_KERNELS = 32, DIGEST_BYTES = 64 };

extern const char kernel_library[]; // the files in ../kernels/

typedef struct {
    const Gpu *gpu;
    KernelList kernels;
    Arena *arena;
    Bytes binary;
    Error error;
} Batch;

// A file ends with the digest of what comes before, since the driver takes a binary on trust.
static bool read_cached(Batch *batch, const char *path) {
    Bytes file;
    if (!file_read(batch->arena, path, &file, &(Error){0}) || file.size <= DIGEST_BYTES)
        return false;
    Bytes binary = {file.data, file.size - DIGEST_BYTES};
    if (memcmp(sha256_of(binary).text, file.data + binary.size, DIGEST_BYTES) != 0) return false;
    batch->binary = binary;
    return true;
}

// Without a cache that can be written, the next start is only slower.
static void write_cached(Batch *batch, const char *path) {
    Text file = {.arena = batch->arena};
    text_append_n(&file, (const char *)batch->binary.data, batch->binary.size);
    text_append(&file, sha256_of(batch->binary).text);
    Error *ignored = NEW(batch->arena, Error);
    if (folder_make(path_parent(batch->arena, path), ignored))
        file_write(path, file.data, file.length, ignored);
}

static void explain(Batch *batch, nvrtcProgram program, nvrtcResult status) {
    size_t size = 0;
    if (program) api.nvrtcGetProgramLogSize(program, &size);
    char *log = arena_alloc(batch->arena, size + 1);
    if (size) api.nvrtcGetProgramLog(program, log);
    const char *line = strstr(log, "error");
    if (!line) line = api.nvrtcGetErrorString(status);
    fail(&batch->error, ERROR_RUN, "%.*s", (int)strcspn(line, "\n"), line);
}

static bool run_nvrtc(Batch *batch, const char *source, StringList options) {
    nvrtcProgram program = NULL;
    size_t size = 0;
    nvrtcResult status = api.nvrtcCreateProgram(&program, source, "kiln.cu", 0, NULL, NULL);
    if (status == NVRTC_SUCCESS)
        status = api.nvrtcCompileProgram(program, options.count, options.items);
    if (status == NVRTC_SUCCESS) status = api.nvrtcGetCUBINSize(program, &size);
    char *binary = arena_alloc(batch->arena, size);
    if (status == NVRTC_SUCCESS) status = api.nvrtcGetCUBIN(program, binary);
    if (status != NVRTC_SUCCESS) explain(batch, program, status);
    if (program) api.nvrtcDestroyProgram(&program);
    batch->binary = (Bytes){(const uint8_t *)binary, size};
    return status == NVRTC_SUCCESS;
}

// Products and sums are not contracted, so a value that two kernels compute is the same in both.
static void compile_batch(void *batches, int64_t index) {
    Batch *batch = (Batch *)batches + index;
    Arena *arena = batch->arena;
    const char *words[] = {str_format(arena, "--gpu-architecture=sm_%d", batch->gpu->capability),
                           "--std=c++17", "--fmad=false", "--ftz=true", "--disable-warnings"};
    StringList options = {words, COUNT_OF(words)};
    int major = 0, minor = 0;
    api.nvrtcVersion(&major, &minor);
    Text source = {.arena = arena};
    text_printf(&source, "// NVRTC %d.%d %s\n%s", major, minor, str_join(arena, options, " "),
                kernel_library);
    for (int i = 0; i < batch->kernels.count; i++)
        text_append(&source, batch->kernels.items[i]->source);
    const char *path = str_format(arena, "%s/kernels/%.32s.cubin", path_data_folder(arena),
                                  sha256_of(bytes_of_text(source.data)).text);
    if (!read_cached(batch, path) && run_nvrtc(batch, source.data, options))
        write_cached(batch, path);
}

static void unload(void *module) {
    api.cuModuleUnload(module);
}

static bool load_batch(Gpu *gpu, Batch *batch) {
    CUmodule module;
    Error *error = &batch->error;
    if (failed(error) || !DRIVER(error, cuModuleLoadData, &module, batch->binary.data))
        return false;
    arena_defer(gpu->arena, unload, module);
    for (int i = 0; i < batch->kernels.count; i++) {
        Kernel *kernel = batch->kernels.items[i];
        if (!DRIVER(error, cuModuleGetFunction, &kernel->function, module, kernel->name))
            return false;
        kernel->state = KERNEL_READY;
    }
    return true;
}

// A batch that fails is halved, until the kernels at fault stand alone.
static void compile_in_batches(Gpu *gpu, KernelList kernels, int size) {
    Arena *arena = arena_new();
    int count = (int)ceil_div(kernels.count, size);
    Batch *batches = NEW_ARRAY(arena, Batch, count);
    for (int i = 0; i < count; i++)
        batches[i] =
            (Batch){gpu,
                    {kernels.items + i * size, (int)min_i64(size, kernels.count - i * size)},
                    arena_new()};
    threads_for_each(count, compile_batch, batches);
    for (Batch *batch = batches; batch < batches + count; batch++) {
        bool is_loaded = load_batch(gpu, batch);
        arena_free(batch->arena);
        if (is_loaded) continue;
        if (batch->kernels.count > 1) {
            compile_in_batches(gpu, batch->kernels, (batch->kernels.count + 1) / 2);
            continue;
        }
        batch->kernels.items[0]->state = KERNEL_BROKEN;
        if (gpu_is_news(gpu, "broken kernel"))
            log_warning(
                "a kernel does not compile for this GPU, so the CPU does its work, slowly: %s",
                batch->error.message);
    }
    arena_free(arena);
}

void kernels_compile(Gpu *gpu, KernelList kernels) {
    if (kernels.count) compile_in_batches(gpu, kernels, BATCH_KERNELS);
}

bool kernels_can_compile(Gpu *gpu, Error *error) {
    Kernel *kernel = &(Kernel){"trial", "\nKERNEL(trial, 1, 1) {}\n"};
    Batch batch = {gpu, {&kernel, 1}, arena_new()};
    compile_batch(&batch, 0);
    bool is_loaded = load_batch(gpu, &batch);
    arena_free(batch.arena);
    return is_loaded ||
           fail(error, ERROR_CONFIG, "NVRTC cannot compile for this GPU: %s", batch.error.message);
}
