// Prints the kernel of an op that brings its own source, as a plugin's does.
#include "backends/cuda/module/kernel.h"

#include <inttypes.h>

bool lower_given(Routine *routine) {
    const Instruction *instruction = routine->instruction;
    Draft draft = draft_begin(routine);
    Text *body = &draft.body;
    text_append(body, "const float *const inputs[] = {");
    for (int i = 0; i < instruction->input_count; i++)
        text_printf(body, "%s, ", draft_pointer(&draft, routine_operand(routine, i)));
    text_printf(body, "};\nconst Long shapes[][%d] = {", MAX_RANK);
    for (int i = 0; i < instruction->input_count; i++) {
        Shape shape = instruction->views[i].shape;
        text_append(body, "{");
        for (int axis = 0; axis < shape.rank; axis++)
            text_printf(body, "%" PRId64 ", ", shape.dims[axis]);
        text_append(body, "}, ");
    }
    Operand result = routine_operand(routine, instruction->input_count);
    int64_t count = shape_count(result.view.shape);
    text_printf(body, "};\nfloat *const output = %s;\nconst Long count = %" PRId64 ";\n%s",
                draft_pointer(&draft, result), count,
                instruction->op->element_source(routine->scratch, instruction->attributes));
    draft_end_for_each(&draft, count);
    return true;
}
