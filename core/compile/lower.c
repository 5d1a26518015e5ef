// Turns groups of nodes into instructions on buffers.
#include "core/compile/passes.h"

typedef struct {
    Arena *arena;
    Schedule schedule;
    Buffer **buffers; // by node id
    int *group_of;    // by node id, from 1
    bool *escapes;    // by node id: whether something outside its group needs it
    int *step_of;     // by node id, while its map is built
} Lowering;

static Location locate(Lowering *lowering, Tensor x) {
    Location location = {0};
    for (; x->op->kind == OP_VIEW; x = x->inputs[0]) {
        int64_t strides[MAX_RANK];
        x->op->view(x, x->inputs[0]->strides, strides, &location.offset);
    }
    Buffer **buffer = &lowering->buffers[x->id];
    if (!*buffer) {
        *buffer = NEW(lowering->arena, Buffer);
        (*buffer)->bytes = array_bytes((Array){x->dtype, x->shape});
        if (x->op == &op_read) (*buffer)->variable = ATTRIBUTES(x, Variable *);
    }
    location.buffer = *buffer;
    return location;
}

static View view_of(Tensor x) {
    View view = {NULL, x->dtype, x->shape};
    memcpy(view.strides, x->strides, sizeof view.strides);
    return view;
}

// `operands` has the inputs, then the results.
static Instruction *emit(Lowering *lowering, const Op *op, const void *attributes, Place place,
                         TensorList operands, int result_count) {
    Instruction instruction = {
        op,
        attributes,
        place,
        .input_count = operands.count - result_count,
        .result_count = result_count,
        .views = NEW_ARRAY(lowering->arena, View, operands.count),
        .locations = NEW_ARRAY(lowering->arena, Location, operands.count),
    };
    for (int i = 0; i < operands.count; i++) {
        if (!operands.items[i]) continue;
        instruction.views[i] = view_of(operands.items[i]);
        instruction.locations[i] = locate(lowering, operands.items[i]);
    }
    PUSH(lowering->arena, &lowering->schedule, instruction);
    return &lowering->schedule.items[lowering->schedule.count - 1];
}

static Instruction *emit_copy(Lowering *lowering, Tensor from, Tensor to) {
    return emit(lowering, &op_copy, NULL, to->place, (TensorList){(Tensor[]){from, to}, 2}, 1);
}

static void lower_concat(Lowering *lowering, Tensor node) {
    int axis = ATTRIBUTES(node, int);
    int64_t start = 0;
    for (int i = 0; i < node->input_count; i++) {
        Instruction *copy = emit_copy(lowering, node->inputs[i], node);
        copy->views[1].shape = node->inputs[i]->shape;
        copy->locations[1].offset = start * node->strides[axis];
        start += node->inputs[i]->shape.dims[axis];
    }
}

static void lower_kernel(Lowering *lowering, Tensor node) {
    TensorList operands = {0};
    for (int i = 0; i < node->input_count; i++)
        PUSH(lowering->arena, &operands, node->inputs[i]);
    for (int i = 0; i < node->result_count; i++)
        PUSH(lowering->arena, &operands, k_result(node, i));
    emit(lowering, node->op, node->attributes, node->place, operands, node->result_count)->flops =
        node_flops(node);
}

// Reuses an equal step, unless the new one is to be a result of its own. Reductions that look equal
// may run along different axes.
static int add_step(Arena *arena, MapProgram *program, MapStep step, bool is_result) {
    for (int i = 0; i < program->steps.count && !is_result && step.op->kind != OP_REDUCTION; i++) {
        const MapStep *other = &program->steps.items[i];
        if (other->op == step.op && other->constant == step.constant &&
            memcmp(other->arguments, step.arguments, sizeof step.arguments) == 0)
            return i;
    }
    PUSH(arena, &program->steps, step);
    return program->steps.count - 1;
}

// The step that brings `x` into a map from outside.
static int add_source(Arena *arena, MapProgram *program, TensorList *inputs, Tensor x) {
    Tensor root = view_root(x);
    if (root->op == &op_constant)
        return add_step(arena, program,
                        (MapStep){&op_constant, .constant = ATTRIBUTES(root, double)}, false);
    int index = 0;
    while (index < inputs->count && inputs->items[index] != x)
        index++;
    if (index == inputs->count) PUSH(arena, inputs, x);
    return add_step(arena, program, (MapStep){&op_read, .arguments = {index}}, false);
}

// A staged map's totals may not be among its operands, and still their axes must stay apart.
static void arrange_axes(Arena *arena, Instruction *map, MapProgram *program, const Group *group) {
    int count = operand_count(map);
    Tensor last = group->rows ? group->rows : group->nodes.items[group->nodes.count - 1];
    View *views = NEW_ARRAY(arena, View, count + 1);
    for (int i = 0; i <= count; i++)
        views[i] = view_broadcast(i < count ? map->views[i] : view_of(last), group->shape);
    Tensor leader = last->op->kind == OP_REDUCTION ? last->inputs[0] : last;
    views_coalesce(views, count + (group->rows != NULL), leader->strides);
    if (group->rows) program->staged_axes = repeated_axes(&views[count]);
    map->views = views;
}

static void lower_map(Lowering *lowering, const Group *group) {
    Arena *arena = lowering->arena;
    MapProgram *program = NEW(arena, MapProgram);
    TensorList operands = {0};
    for (int i = 0; i < group->nodes.count; i++) {
        Tensor node = group->nodes.items[i];
        MapStep step = {node->op, node->input_count};
        for (int j = 0; j < node->input_count; j++) {
            Tensor x = node->inputs[j];
            bool inside = lowering->group_of[x->id] == lowering->group_of[node->id];
            step.arguments[j] =
                inside ? lowering->step_of[x->id] : add_source(arena, program, &operands, x);
        }
        lowering->step_of[node->id] = add_step(arena, program, step, lowering->escapes[node->id]);
    }
    for (int i = 0; i < group->nodes.count; i++) {
        Tensor node = group->nodes.items[i];
        if (!lowering->escapes[node->id]) continue;
        PUSH(arena, &operands, node);
        PUSH(arena, &program->results, lowering->step_of[node->id]);
    }
    Tensor last = group->nodes.items[group->nodes.count - 1];
    Instruction *map =
        emit(lowering, &op_map, program, last->place, operands, program->results.count);
    arrange_axes(arena, map, program, group);
}

static void find_escapes(Lowering *lowering, const Graph *graph, GroupList groups) {
    for (int g = 0; g < groups.count; g++) {
        TensorList nodes = groups.items[g].nodes;
        for (int i = 0; i < nodes.count; i++) {
            Tensor node = nodes.items[i];
            lowering->group_of[node->id] = g + 1;
            for (int j = 0; j < node->input_count; j++)
                if (node->inputs[j] && lowering->group_of[node->inputs[j]->id] != g + 1)
                    lowering->escapes[view_root(node->inputs[j])->id] = true;
        }
    }
    for (int i = 0; i < graph->writes.count; i++)
        lowering->escapes[view_root(graph->writes.items[i].value)->id] = true;
}

// Whether `fresh` may take the memory of `old`, which is so once nothing more reads that.
static bool can_replace(Schedule schedule, const Buffer *old, const Buffer *fresh) {
    if (!old || !schedule.count || old->last < fresh->first) return true;
    const Instruction *writer = &schedule.items[fresh->first];
    int result = writer->input_count;
    while (writer->locations[result].buffer != fresh)
        result++;
    return old->last == fresh->first && can_overwrite(writer, result, old);
}

// A value that cannot be computed in its variable is copied there at the end.
static void lower_writes(Lowering *lowering, const Graph *graph) {
    schedule_find_lifetimes(lowering->schedule);
    for (int i = 0; i < graph->writes.count; i++) {
        Binding write = graph->writes.items[i];
        Tensor read = graph_find_read(graph, write.variable);
        Buffer *old = read ? lowering->buffers[read->id] : NULL;
        Buffer *fresh = locate(lowering, write.value).buffer;
        if (!can_replace(lowering->schedule, old, fresh)) {
            fresh = arena_copy(lowering->arena, old, sizeof *old);
            emit_copy(lowering, write.value, write.value)->locations[1].buffer = fresh;
        }
        fresh->variable = write.variable;
        fresh->overwrites = old != NULL;
    }
}

Schedule pass_lower(Arena *arena, const Graph *graph, GroupList groups) {
    int count = graph->nodes.count;
    Lowering lowering = {
        .arena = arena,
        .buffers = NEW_ARRAY(arena, Buffer *, count),
        .group_of = NEW_ARRAY(arena, int, count),
        .escapes = NEW_ARRAY(arena, bool, count),
        .step_of = NEW_ARRAY(arena, int, count),
    };
    find_escapes(&lowering, graph, groups);
    for (int i = 0; i < groups.count; i++) {
        Tensor first = groups.items[i].nodes.items[0];
        if (groups.items[i].is_map)
            lower_map(&lowering, &groups.items[i]);
        else if (first->op == &op_concat)
            lower_concat(&lowering, first);
        else
            lower_kernel(&lowering, first);
    }
    lower_writes(&lowering, graph);
    return lowering.schedule;
}
