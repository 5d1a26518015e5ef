// Diagrams: their files, their folding and their drawings. tests/cli/diagram.bats traces models.
#include "core/train/diagram/diagram.h"
#include "tests/support/test.h"

static int add(Diagram *diagram, DiagramKind kind, const char *path, const char *type, int parent) {
    PUSH(test_arena, &diagram->nodes,
         (DiagramNode){kind, "model", path, type, SHAPE(2, 8), .parent = parent});
    return diagram->nodes.count - 1;
}

static int after(Diagram *diagram, int from, int to) {
    PUSH(test_arena, &diagram->edges, (DiagramEdge){from, to});
    return to;
}

// Residual blocks, which are alike unless each has parameters of another size.
static Diagram *stack(int blocks, bool are_alike) {
    Diagram *diagram = NEW(test_arena, Diagram);
    int last = add(diagram, DIAGRAM_INPUT, "input", "input", -1);
    int model = add(diagram, DIAGRAM_GROUP, "model", "net", -1);
    for (int i = 0; i < blocks; i++) {
        const char *path = str_format(test_arena, "h.%d", i);
        int block = add(diagram, DIAGRAM_GROUP, path, "block", model);
        diagram->nodes.items[block].parameters = are_alike ? 1 : i;
        int inner = after(diagram, last, add(diagram, DIAGRAM_LAYER, "fc", "linear", block));
        last = after(diagram, inner,
                     after(diagram, last, add(diagram, DIAGRAM_OP, path, "add", block)));
    }
    after(diagram, last, add(diagram, DIAGRAM_OUTPUT, "pred", "output", -1));
    return diagram;
}

static const char *edges_text(const Diagram *diagram) {
    Text text = {.arena = test_arena};
    for (int i = 0; i < diagram->edges.count; i++)
        text_printf(&text, "%d>%d ", diagram->edges.items[i].from, diagram->edges.items[i].to);
    return text_string(&text);
}

TEST(blocks_that_are_alike_are_shown_once_with_their_skip) {
    const Diagram *folded = diagram_fold(test_arena, stack(12, true), 100);
    ck_assert_int_eq(folded->nodes.count, 6);
    ck_assert_int_eq(folded->nodes.items[2].repeats, 12);
    ck_assert_str_eq(folded->nodes.items[2].last_path, "h.11");
    ck_assert_str_eq(edges_text(folded), "0>3 0>4 3>4 4>5 ");
    ck_assert(strstr(diagram_svg(test_arena, stack(12, true)), "h.0 … 11"));
    ck_assert(strstr(diagram_dot(test_arena, stack(12, true)), "×12"));
}

TEST(groups_close_where_there_is_no_room_and_the_first_closes_last) {
    ck_assert_str_eq(edges_text(diagram_fold(test_arena, stack(3, false), 8)),
                     edges_text(stack(3, false)));
    ck_assert_str_eq(edges_text(diagram_fold(test_arena, stack(3, false), 7)),
                     "0>3 0>4 3>4 4>5 5>6 6>7 ");
    ck_assert_str_eq(edges_text(diagram_fold(test_arena, stack(3, false), 1)), "0>2 2>3 3>4 4>5 ");
}

TEST(a_diagram_reads_back_as_it_was_written) {
    ck_assert_ptr_null(diagram_read(test_arena, "."));
    ASSERT_OK(diagram_write(stack(3, false), ".", test_error));
    ck_assert_str_eq(diagram_svg(test_arena, diagram_read(test_arena, ".")),
                     diagram_svg(test_arena, stack(3, false)));
}

// In the file of one block: what stands there, and what takes its place.
static const char *const damages[][2] = {
    {"\"format_version\":1", "\"format_version\":2"},
    {"\"kind\":\"op\"", "\"kind\":\"loop\""},
    {"\"path\":\"fc\"", "\"path\":7"},
    {"\"output\":[2,8]", "\"output\":[1,1,1,1,1,1,1,1,1]"},
    {"\"flops\":0", "\"flops\":-1"},
    {"\"parent\":1", "\"parent\":2"}, // itself
    {"\"parent\":1", "\"parent\":0"}, // no group
    {"\"parent\":1", "\"parent\":-2"},
    {"\"parent\":2", "\"parent\":-1"}, // so the next lies in a group that has ended
    {"[0,3]", "[3,0]"},
    {"[0,3]", "[0,6]"},
    {"[0,3]", "[0,2]"}, // to a group
    {"]]}", "]"},
};

TEST_EACH(a_damaged_diagram_is_not_read, damages) {
    ASSERT_OK(diagram_write(stack(1, true), ".", test_error));
    Bytes bytes;
    ASSERT_OK(file_read(test_arena, RUN_DIAGRAM, &bytes, test_error));
    const char *text = (const char *)bytes.data, *at = strstr(text, damages[_i][0]);
    ck_assert_ptr_nonnull(at);
    test_write(RUN_DIAGRAM, str_format(test_arena, "%.*s%s%s", (int)(at - text), text,
                                       damages[_i][1], at + strlen(damages[_i][0])));
    ck_assert_ptr_null(diagram_read(test_arena, "."));
}

TEST(names_stay_text_in_both_drawings) {
    Diagram *diagram = stack(1, true);
    diagram->nodes.items[3].type = "<script>\"\\\033";
    const char *svg = diagram_svg(test_arena, diagram), *dot = diagram_dot(test_arena, diagram);
    ck_assert(!strstr(svg, "<script") && strstr(svg, "&#60;script&#62;") && !strchr(svg, '\033'));
    ck_assert(strstr(dot, "<script>\\\"\\\\") && !strchr(dot, '\033'));
}
