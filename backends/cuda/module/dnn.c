// Takes the first of the heuristics' engines that is exact enough and builds a plan.
#include "backends/cuda/module/dnn.h"

enum { MOST_ENGINES = 64, MOST_TENSORS = 24, MOST_ALIGNMENT = 16, FIRST_VIRTUAL_ID = 100 };

// A tensor's id is 1 more than its index among the operands and then the scalars.
struct DnnGraph {
    Gpu *gpu;
    OperandList operands;
    LIST(float) scalars;
    LIST(Descriptor) operations;
    int virtuals;
    Descriptor plan;
    int64_t workspace_bytes, most_workspace_bytes;
    Error error;
};

static void destroy(void *descriptor) {
    api.cudnnBackendDestroyDescriptor(descriptor);
}

static Descriptor create(Arena *arena, cudnnBackendDescriptorType_t type, Error *error) {
    Descriptor descriptor;
    if (failed(error) || !DNN(error, cudnnBackendCreateDescriptor, type, &descriptor)) return NULL;
    arena_defer(arena, destroy, descriptor);
    return descriptor;
}

static Descriptor finish(Descriptor descriptor, const Attribute *attributes, Error *error) {
    for (; descriptor && attributes->count; attributes++)
        if (!DNN(error, cudnnBackendSetAttribute, descriptor, attributes->name, attributes->type,
                 attributes->count, attributes->values))
            return NULL;
    return descriptor && DNN(error, cudnnBackendFinalize, descriptor) ? descriptor : NULL;
}

Descriptor dnn_describe(DnnGraph *graph, cudnnBackendDescriptorType_t type,
                        const Attribute *attributes) {
    return finish(create(graph->gpu->arena, type, &graph->error), attributes, &graph->error);
}

void dnn_add_operation(DnnGraph *graph, Descriptor operation) {
    PUSH(graph->gpu->arena, &graph->operations, operation);
}

cudnnDataType_t dnn_type(DType dtype) {
    return dtype == DTYPE_BF16  ? CUDNN_DATA_BFLOAT16
           : dtype == DTYPE_F16 ? CUDNN_DATA_HALF
                                : CUDNN_DATA_FLOAT;
}

static DnnTensor tensor(DnnGraph *graph, cudnnDataType_t type, View view, int id, int alignment) {
    bool is_virtual = id >= FIRST_VIRTUAL_ID, is_scalar = !is_virtual && id > graph->operands.count;
    Descriptor descriptor =
        DESCRIBE(graph, TENSOR, DATA_TYPE(TENSOR_DATA_TYPE, type),
                 {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, view.shape.rank, view.shape.dims},
                 {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, view.shape.rank, view.strides},
                 INTEGERS(TENSOR_UNIQUE_ID, id),
                 INTEGERS(TENSOR_BYTE_ALIGNMENT, min_i64(alignment, MOST_ALIGNMENT)),
                 ATTRIBUTE(TENSOR_IS_VIRTUAL, BOOLEAN, bool, is_virtual),
                 ATTRIBUTE(TENSOR_IS_BY_VALUE, BOOLEAN, bool, is_scalar));
    return (DnnTensor){descriptor, view};
}

DnnTensor dnn_operand(DnnGraph *graph, int index) {
    Operand operand = graph->operands.items[index];
    return tensor(graph, dnn_type(operand.view.dtype), operand.view, 1 + index, operand.alignment);
}

DnnTensor dnn_virtual(DnnGraph *graph, cudnnDataType_t type, View view) {
    return tensor(graph, type, view, FIRST_VIRTUAL_ID + graph->virtuals++, MOST_ALIGNMENT);
}

DnnTensor dnn_scalar(DnnGraph *graph, float value) {
    PUSH(graph->gpu->arena, &graph->scalars, value);
    View view = {NULL, DTYPE_F32, SHAPE(1, 1, 1, 1), {1, 1, 1, 1}};
    return tensor(graph, CUDNN_DATA_FLOAT, view, graph->operands.count + graph->scalars.count,
                  sizeof value);
}

// On float32, tensor cores mean TF32.
static bool is_exact_enough(const DnnGraph *graph, Arena *arena, Descriptor config, Error *error) {
    DeviceOptions options = graph->gpu->options;
    bool keeps_all_bits = graph->operands.items[0].view.dtype == DTYPE_F32 && !options.tf32;
    Descriptor engine = create(arena, CUDNN_BACKEND_ENGINE_DESCRIPTOR, error);
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = 0;
    if (!engine ||
        !DNN(error, cudnnBackendGetAttribute, config, CUDNN_ATTR_ENGINECFG_ENGINE,
             CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine) ||
        !DNN(error, cudnnBackendGetAttribute, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
             CUDNN_TYPE_NUMERICAL_NOTE, COUNT_OF(notes), &count, notes))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
            notes[i] == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
            (notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && keeps_all_bits) ||
            (notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC && !options.any_order) ||
            (notes[i] == CUDNN_NUMERICAL_NOTE_WINOGRAD && options.direct_convolution))
            return false;
    return true;
}

static bool try_engine(DnnGraph *graph, Arena *arena, Descriptor config) {
    Error *problem = NEW(arena, Error);
    if (!is_exact_enough(graph, arena, config, problem)) return false;
    Attribute attributes[] = {
        ATTRIBUTE(EXECUTION_PLAN_HANDLE, HANDLE, cudnnHandle_t, graph->gpu->dnn),
        DESCRIPTOR(EXECUTION_PLAN_ENGINE_CONFIG, config),
        {0}};
    Descriptor plan = finish(create(arena, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, problem),
                             attributes, problem);
    if (!plan ||
        !DNN(problem, cudnnBackendGetAttribute, plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
             CUDNN_TYPE_INT64, 1, &(int64_t){0}, &graph->workspace_bytes) ||
        graph->workspace_bytes > graph->most_workspace_bytes)
        return false;
    graph->plan = plan;
    return true;
}

static void free_arena(void *arena) {
    arena_free(arena);
}

// What a plan was made from is kept as long as it is.
static bool try_heuristic(DnnGraph *graph, Descriptor operations, cudnnBackendHeurMode_t mode) {
    Arena *arena = arena_new();
    Error *problem = NEW(arena, Error);
    Attribute attributes[] = {DESCRIPTOR(ENGINEHEUR_OPERATION_GRAPH, operations),
                              ATTRIBUTE(ENGINEHEUR_MODE, HEUR_MODE, cudnnBackendHeurMode_t, mode),
                              {0}};
    Descriptor heuristic =
        finish(create(arena, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, problem), attributes, problem);
    Descriptor configs[MOST_ENGINES];
    for (int i = 0; i < MOST_ENGINES; i++)
        configs[i] = create(arena, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, problem);
    int64_t count = 0;
    if (!failed(problem))
        DNN(problem, cudnnBackendGetAttribute, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
            CUDNN_TYPE_BACKEND_DESCRIPTOR, MOST_ENGINES, &count, configs);
    for (int64_t i = 0; i < min_i64(count, MOST_ENGINES) && !failed(problem); i++) {
        if (!try_engine(graph, arena, configs[i])) continue;
        arena_defer(graph->gpu->arena, free_arena, arena);
        return true;
    }
    arena_free(arena);
    return false;
}

static void find_plan(DnnGraph *graph) {
    Descriptor operations =
        DESCRIBE(graph, OPERATIONGRAPH,
                 ATTRIBUTE(OPERATIONGRAPH_HANDLE, HANDLE, cudnnHandle_t, graph->gpu->dnn),
                 {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                  graph->operations.count, graph->operations.items});
    if (operations && !try_heuristic(graph, operations, CUDNN_HEUR_MODE_A) &&
        !try_heuristic(graph, operations, CUDNN_HEUR_MODE_FALLBACK))
        fail(&graph->error, ERROR_RUN, "none of its engines fits");
}

// The workspace's address follows those of the operands.
static bool launch_graph(Gpu *gpu, const void *work, void **addresses, Error *error) {
    const DnnGraph *graph = work;
    int operands = graph->operands.count, count = operands + graph->scalars.count;
    int64_t ids[MOST_TENSORS];
    void *pointers[MOST_TENSORS];
    for (int i = 0; i < count; i++) {
        ids[i] = 1 + i;
        pointers[i] = i < operands ? addresses[i] : &graph->scalars.items[i - operands];
    }
    Attribute attributes[] = {
        {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids},
        {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, pointers},
        {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &addresses[operands]},
        {0}};
    Descriptor pack;
    if (!DNN(error, cudnnBackendCreateDescriptor, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &pack))
        return false;
    if (finish(pack, attributes, error))
        DNN(error, cudnnBackendExecute, gpu->dnn, graph->plan, pack);
    destroy(pack);
    return !failed(error);
}

bool dnn_add_part(Routine *routine, DnnRequest request, const char **refusal) {
    Gpu *gpu = routine->gpu;
    OperandList operands = {0};
    Text key = {.arena = routine->scratch};
    text_append(&key, request.key);
    for (int i = 0; i < request.operands.count; i++) {
        describe_operand(&key, request.operands.items[i]);
        PUSH(routine->scratch, &operands, request.operands.items[i]);
    }
    DnnGraph *graph = gpu_recall(gpu, key.data);
    if (!graph) {
        graph = gpu_keep(gpu, key.data, NEW(gpu->arena, DnnGraph));
        graph->gpu = gpu;
        graph->most_workspace_bytes = request.most_workspace_bytes;
        for (int i = 0; i < operands.count; i++)
            PUSH(gpu->arena, &graph->operands, operands.items[i]);
        request.build(graph, request.context);
        find_plan(graph);
    }
    *refusal = graph->error.message;
    if (!graph->plan) return false;
    PUSH(routine->scratch, &operands,
         routine_scratch(routine, DTYPE_U8, SHAPE(graph->workspace_bytes), NULL));
    routine_add(routine, launch_graph, graph, operands);
    return true;
}
