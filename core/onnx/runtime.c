// Finds ONNX Runtime's library, and calls it through its table of functions.
#include "core/onnx/runtime.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/onnx/export.h"
#include "core/onnx/messages.h"

#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct OrtStatus *Status; // NULL for success
typedef struct OrtValue *RuntimeValue;

// The library's objects are opaque, and its enumerations are ints. A function's place in the table
// is that of version 1 of the API, which later versions only append to.
// clang-format off
#define EACH_FUNCTION(X) \
    X(2, const char *, error_message, (Status status)) \
    X(3, Status, create_environment, (int log_level, const char *name, void **environment)) \
    X(6, Status, disable_telemetry, (const void *environment)) \
    X(7, Status, create_session, (const void *environment, const char *path, const void *options, void **session)) \
    X(9, Status, run, (void *session, const void *options, const char *const *input_names, const RuntimeValue *inputs, size_t input_count, const char *const *output_names, size_t output_count, RuntimeValue *outputs)) \
    X(10, Status, create_options, (void **options)) \
    X(19, Status, disable_memory_arena, (void *options)) \
    X(24, Status, set_threads, (void *options, int threads)) \
    X(48, Status, create_tensor, (void *allocator, const int64_t *dims, size_t rank, int element, RuntimeValue *value)) \
    X(51, Status, tensor_data, (RuntimeValue value, void **data)) \
    X(52, Status, fill_strings, (RuntimeValue value, const char *const *strings, size_t count)) \
    X(60, Status, element_type, (const void *info, int *element)) \
    X(61, Status, rank, (const void *info, size_t *rank)) \
    X(62, Status, dims, (const void *info, int64_t *dims, size_t rank)) \
    X(65, Status, tensor_info, (RuntimeValue value, void **info)) \
    X(78, Status, default_allocator, (void **allocator)) \
    X(92, void, release_environment, (void *environment)) \
    X(93, void, release_status, (Status status)) \
    X(95, void, release_session, (void *session)) \
    X(96, void, release_value, (void *value)) \
    X(99, void, release_tensor_info, (void *info)) \
    X(100, void, release_options, (void *options))
// clang-format on

enum { API_VERSION = 1, LOG_FATAL_ONLY = 4 };

typedef void (*AnyFunction)(void);

typedef struct {
    const AnyFunction *(*table)(uint32_t version);
    const char *(*version)(void);
} EntryPoints;

#define DECLARE(index, Result, name, parameters) \
    Result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
static struct {
    EACH_FUNCTION(DECLARE)
    const char *version; // NULL if there is no library
} api;

struct RuntimeSession {
    void *session;
};

// A library from conda may need a newer libstdc++ than this process has loaded. In a namespace of
// its own, it finds the one beside it.
static void *open_library(const char *path) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return handle || !path_is_file(path) ? handle
                                         : dlmopen(LM_ID_NEWLM, path, RTLD_NOW | RTLD_LOCAL);
}

// `prefix` may be NULL.
static void *open_python_package(Arena *arena, const char *prefix) {
    if (!prefix || *prefix != '/') return NULL;
    glob_t found = {0};
    glob(path_join(arena, prefix, "lib/python3*/*-packages/onnxruntime/capi/libonnxruntime.so*"), 0,
         NULL, &found);
    void *handle = found.gl_pathc ? open_library(found.gl_pathv[found.gl_pathc - 1]) : NULL;
    globfree(&found);
    return handle;
}

static void *find_library(Arena *arena) {
    const char *named = getenv("KILN_ONNXRUNTIME");
    if (named && str_equal(named, "none")) return NULL;
    if (named && *named) {
        void *handle = open_library(path_expand(arena, named));
        if (!handle) log_warning("KILN_ONNXRUNTIME names no library that loads: %s", dlerror());
        return handle;
    }
    void *handle = open_library("libonnxruntime.so.1");
    if (!handle) handle = open_library("libonnxruntime.so");
    const char *prefixes[] = {getenv("VIRTUAL_ENV"), getenv("CONDA_PREFIX"),
                              path_expand(arena, "~/.local"), "/usr/local"};
    for (int i = 0; i < COUNT_OF(prefixes) && !handle; i++)
        handle = open_python_package(arena, prefixes[i]);
    return handle;
}

static void load(void) {
    Arena *arena = arena_new();
    void *handle = find_library(arena);
    arena_free(arena);
    const EntryPoints *(*entry)(void) =
        handle ? (const EntryPoints *(*)(void))dlsym(handle, "OrtGetApiBase") : NULL;
    const AnyFunction *table = entry ? entry()->table(API_VERSION) : NULL;
    if (handle && !table) log_warning("the library that was found is not ONNX Runtime");
    if (!table) return;
#define LOAD(index, Result, name, parameters) api.name = (__typeof__(api.name))table[index];
    EACH_FUNCTION(LOAD)
    api.version = entry()->version();
}

const char *onnx_runtime_version(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return api.version;
}

bool runtime_takes(int opset) {
    // For each opset from the first, the release 1.N that is sure to have it.
    static const int releases[LAST_OPSET - FIRST_OPSET + 1] = {13, 14, 16, 17, 19};
    if (!onnx_runtime_version()) return false;
    char *dot;
    long major = strtol(api.version, &dot, 10), minor = *dot ? strtol(dot + 1, NULL, 10) : 0;
    return major > 1 ||
           minor >= releases[min_i64(max_i64(opset, FIRST_OPSET), LAST_OPSET) - FIRST_OPSET];
}

static bool succeeds(Status status, Error *error) {
    if (!status) return true;
    fail(error, ERROR_RUN, "%s", api.error_message(status));
    api.release_status(status);
    return false;
}

RuntimeSession *runtime_open(Arena *arena, const char *path, int threads, Error *error) {
    void *environment, *options;
    if (!succeeds(api.create_environment(LOG_FATAL_ONLY, "kiln", &environment), error)) return NULL;
    arena_defer(arena, api.release_environment, environment);
    if (!succeeds(api.disable_telemetry(environment), error) ||
        !succeeds(api.create_options(&options), error))
        return NULL;
    arena_defer(arena, api.release_options, options);
    RuntimeSession *opened = NEW(arena, RuntimeSession);
    if (!succeeds(api.set_threads(options, threads), error) ||
        !succeeds(api.disable_memory_arena(options), error) ||
        !succeeds(api.create_session(environment, path, options, &opened->session), error))
        return NULL;
    arena_defer(arena, api.release_session, opened->session);
    return opened;
}

static bool to_value(Arena *arena, Array array, RuntimeValue *value, Error *error) {
    void *allocator, *data;
    if (!succeeds(api.default_allocator(&allocator), error) ||
        !succeeds(api.create_tensor(allocator, array.shape.dims, (size_t)array.shape.rank,
                                    element_type(array.dtype), value),
                  error))
        return false;
    arena_defer(arena, api.release_value, *value);
    if (array.dtype == DTYPE_TEXT)
        return succeeds(api.fill_strings(*value, array.data, (size_t)shape_count(array.shape)),
                        error);
    if (!succeeds(api.tensor_data(*value, &data), error)) return false;
    if (array_bytes(array)) memcpy(data, array.data, (size_t)array_bytes(array));
    return true;
}

// The array lies in the value.
static bool from_value(Arena *arena, RuntimeValue value, NamedArray *output, Error *error) {
    Array *array = &output->array;
    void *info;
    int element;
    size_t rank;
    if (!succeeds(api.tensor_info(value, &info), error)) return false;
    arena_defer(arena, api.release_tensor_info, info);
    if (!succeeds(api.element_type(info, &element), error) ||
        !succeeds(api.rank(info, &rank), error))
        return false;
    if (rank > MAX_RANK || !dtype_of_element(element, &array->dtype) || array->dtype == DTYPE_TEXT)
        return fail(error, ERROR_RUN, "kiln cannot compare a tensor like %s", output->name);
    array->shape.rank = (int)rank;
    return succeeds(api.dims(info, array->shape.dims, rank), error) &&
           succeeds(api.tensor_data(value, &array->data), error);
}

bool runtime_run(Arena *arena, const RuntimeSession *session, ArrayList inputs, StringList names,
                 ArrayList *outputs, Error *error) {
    const char **input_names = NEW_ARRAY(arena, const char *, inputs.count);
    RuntimeValue *given = NEW_ARRAY(arena, RuntimeValue, inputs.count);
    RuntimeValue *results = NEW_ARRAY(arena, RuntimeValue, names.count);
    for (int i = 0; i < inputs.count; i++) {
        input_names[i] = inputs.items[i].name;
        if (!to_value(arena, inputs.items[i].array, &given[i], error)) return false;
    }
    if (!succeeds(api.run(session->session, NULL, input_names, given, (size_t)inputs.count,
                          names.items, (size_t)names.count, results),
                  error))
        return false;
    *outputs = (ArrayList){0};
    for (int i = 0; i < names.count; i++) {
        arena_defer(arena, api.release_value, results[i]);
        PUSH(arena, outputs, (NamedArray){names.items[i]});
        if (!failed(error)) from_value(arena, results[i], &outputs->items[i], error);
    }
    return !failed(error);
}
