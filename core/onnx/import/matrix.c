// ONNX's products of matrices.
#include "core/config/scalar.h"
#include "core/onnx/import/call.h"

#include <ctype.h>

static Tensor gemm(Call *call) {
    Tensor a = input(call, 0), b = input(call, 1), c = optional_input(call, 2);
    double alpha = float_attribute(call, "alpha", 1), beta = float_attribute(call, "beta", 1);
    if (int_attribute(call, "transA", 0)) a = k_transpose(a, 0, 1);
    Tensor y = k_linear(a, int_attribute(call, "transB", 0) ? b : k_transpose(b, 0, 1), NULL);
    if (alpha != 1) y = k_mul_scalar(y, alpha);
    return c && beta != 0 ? k_add(y, beta == 1 ? c : k_mul_scalar(c, beta)) : y;
}

// In an einsum, each axis has a letter. Those of an ellipsis get digits, counted from its end.
typedef struct {
    Tensor x;
    char letters[MAX_RANK + 1];
} Term;

static bool has_letter(const char *letters, char letter) {
    return strchr(letters, letter) != NULL;
}

// Moves behind a term's letters. `rank` tells how many an ellipsis stands for.
static const char *read_letters(const char *at, int rank, char *letters) {
    int named = 0, count = 0;
    for (const char *sign = at; *sign && *sign != ',' && *sign != '-'; sign++)
        named += isalpha((uint8_t)*sign) != 0;
    for (; *at && *at != ',' && *at != '-'; at++) {
        if (isalpha((uint8_t)*at) && count < MAX_RANK) letters[count++] = *at;
        for (int i = str_starts_with(at, "...") ? rank - named : 0; i > 0 && count < MAX_RANK; i--)
            letters[count++] = (char)('0' + i);
    }
    letters[count] = '\0';
    return at;
}

static Term without_axis(Term term, int axis) {
    term.x = k_squeeze(k_sum(term.x, AXES(axis)), axis);
    memmove(term.letters + axis, term.letters + axis + 1, (size_t)(MAX_RANK - axis));
    return term;
}

// Takes the diagonal where a letter repeats, and sums over those that are not `needed`.
static Term simplified(Term term, const char *needed) {
    for (int axis = (int)strlen(term.letters) - 1; axis >= 0; axis--) {
        int first = (int)(strchr(term.letters, term.letters[axis]) - term.letters);
        if (first < axis)
            term.x = k_mul(term.x, k_equal(k_iota_like(term.x, first), k_iota_like(term.x, axis)));
        if (first < axis || !has_letter(needed, term.letters[axis]))
            term = without_axis(term, axis);
    }
    return term;
}

static Tensor ordered(Term term, const char *letters) {
    Axes order = {0};
    for (; *letters; letters++)
        if (has_letter(term.letters, *letters))
            order.items[order.count++] = (int)(strchr(term.letters, *letters) - term.letters);
    return k_permute(term.x, order);
}

// The letters of `from` that are in `other`, or are not; and likewise in `needed`.
static char *letters_where(Arena *arena, const char *from, const char *other, bool is_shared,
                           const char *needed, bool is_needed) {
    char *found = NEW_ARRAY(arena, char, MAX_RANK + 1), *to = found;
    for (; *from; from++)
        if (has_letter(other, *from) == is_shared && has_letter(needed, *from) == is_needed)
            *to++ = *from;
    return found;
}

// [shared..., first..., second...] -> [shared..., first, second]
static Tensor as_matrices(Term term, const char *shared, const char *first, const char *second) {
    Tensor x = ordered(term, str_format(term.x->graph->arena, "%s%s%s", shared, first, second));
    int lead = (int)strlen(shared), rows = (int)strlen(first);
    x = k_reshape_axes(x, lead + rows, (int)strlen(second), SHAPE(-1));
    return k_reshape_axes(x, lead, rows, SHAPE(-1));
}

static Shape sizes_of(Term term, const char *letters) {
    Shape sizes = {0};
    for (; *letters; letters++)
        sizes.dims[sizes.rank++] =
            k_dim(term.x, (int)(strchr(term.letters, *letters) - term.letters));
    return sizes;
}

static Term contract(Term a, Term b, const char *needed) {
    Arena *arena = a.x->graph->arena;
    a = simplified(a, str_format(arena, "%s%s", needed, b.letters));
    b = simplified(b, str_format(arena, "%s%s", needed, a.letters));
    const char *shared = letters_where(arena, a.letters, b.letters, true, needed, true);
    const char *summed = letters_where(arena, a.letters, b.letters, true, needed, false);
    const char *rows = letters_where(arena, a.letters, b.letters, false, needed, true);
    const char *columns = letters_where(arena, b.letters, a.letters, false, needed, true);
    Tensor y =
        k_matmul_any(as_matrices(a, shared, rows, summed), as_matrices(b, shared, summed, columns));
    y = k_unflatten(y, -1, sizes_of(b, columns));
    Term product = {k_unflatten(y, (int)strlen(shared), sizes_of(a, rows))};
    strncpy(product.letters, str_format(arena, "%s%s%s", shared, rows, columns), MAX_RANK);
    return product;
}

// Without an arrow, the result has the ellipsis, and then the letters that occur once, in order.
static const char *result_letters(Arena *arena, const char *rest, const char *all) {
    Text letters = {arena};
    for (char digit = '0' + MAX_RANK; digit > '0'; digit--)
        if (has_letter(all, digit)) text_append_n(&letters, &digit, 1);
    if (*rest) {
        const char *dots = strstr(rest, "...");
        const char *given = dots ? text_replaced(arena, rest, "...", text_string(&letters)) : rest;
        return text_replaced(arena, given + strspn(given, "->"), " ", "");
    }
    for (char letter = 'A'; letter != 'z' + 1; letter++)
        if (has_letter(all, letter) && strchr(all, letter) == strrchr(all, letter))
            text_append_n(&letters, &letter, 1);
    return text_string(&letters);
}

static Tensor einsum(Call *call) {
    Arena *arena = call->graph->arena;
    const char *equation = text_attribute(call, "equation", ""), *at = equation;
    Term *terms = NEW_ARRAY(arena, Term, call->input_count + 1);
    Text all = {arena};
    bool fits = call->input_count > 0;
    for (int i = 0; i < call->input_count; i++) {
        terms[i].x = input(call, i);
        at = read_letters(at + (i && *at == ','), terms[i].x->shape.rank, terms[i].letters);
        fits &= (int)strlen(terms[i].letters) == terms[i].x->shape.rank;
        text_append(&all, terms[i].letters);
    }
    const char *result = result_letters(arena, at, text_string(&all)), *later = text_string(&all);
    Term term = terms[0];
    later += strlen(term.letters);
    for (int i = 1; fits && i < call->input_count; i++) {
        later += strlen(terms[i].letters);
        term = contract(term, terms[i], str_format(arena, "%s%s", result, later));
    }
    if (fits) term = simplified(term, result);
    if (fits && strlen(term.letters) == strlen(result)) return ordered(term, result);
    return graph_fail(call->graph, "the equation \"%s\" does not fit its inputs", equation);
}

const Translation matrix_translations[] = {
    {"MatMul", .binary = k_matmul_any},
    {"Gemm", gemm},
    {"Einsum", einsum},
    {0},
};
