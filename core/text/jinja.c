// Cuts a template into tags, and runs them. A branch that is not taken is never parsed, so what a
// template does with tools or pictures need not be understood.
#include "core/base/utf8.h"
#include "core/config/scalar.h"
#include "core/text/jinja_expression.h"

#define SPACES " \t\r\n"

enum { MOST_WORK = 1 << 22 };

typedef struct {
    Bytes text_before;
    char kind;         // what follows the opening brace; 0 for the end of the template
    const char *word;  // the first of a statement
    const char *start; // after that
    const char *end;
} Tag;

typedef struct {
    Jinja jinja;
    LIST(Tag) tags;
    Text output;
} Template;

// The two signs that close the tag; NULL if they are missing.
static const char *find_closer(const char *at, char kind) {
    if (kind == '#') return strstr(at, "#}");
    for (char quote = 0; *at; at++) {
        if (!quote && str_starts_with(at, kind == '%' ? "%}" : "}}")) return at;
        if (quote && *at == '\\' && at[1])
            at++;
        else if (*at == '\'' || *at == '"')
            quote = (char)(!quote ? *at : quote == *at ? 0 : quote);
    }
    return NULL;
}

// A `-` takes all space before a tag, and a statement takes that which indents it.
static Bytes text_before(const char *source, const char *from, const char *opener) {
    const char *end = opener;
    while (end > from && strchr(opener[2] == '-' ? SPACES : " \t", end[-1]))
        end--;
    bool is_indent = opener[1] != '{' && opener[2] != '+' && (end == source || end[-1] == '\n');
    return (Bytes){(const uint8_t *)from,
                   (size_t)((opener[2] == '-' || is_indent ? end : opener) - from)};
}

static void cut_into_tags(Template *self, const char *source) {
    Jinja *jinja = &self->jinja;
    const char *at = source;
    for (const char *opener = at; (opener = strchr(opener, '{'));) {
        if (!opener[1] || !strchr("{%#", opener[1])) {
            opener++;
            continue;
        }
        jinja->at = opener + 2 + (opener[2] == '-' || opener[2] == '+');
        Tag tag = {text_before(source, at, opener), opener[1], "",
                   .end = find_closer(jinja->at, opener[1])};
        if (!tag.end || (tag.kind == '%' && !(tag.word = jinja_name(jinja)))) {
            jinja_refuse(jinja);
            return;
        }
        tag.start = jinja->at;
        at = tag.end + 2;
        at += tag.end[-1] == '-' ? strspn(at, SPACES)
                                 : tag.kind != '{' && tag.end[-1] != '+' && *at == '\n';
        tag.end -= tag.end > tag.start && strchr("-+", tag.end[-1]);
        PUSH(jinja->arena, &self->tags, tag);
        opener = at;
    }
    Bytes last = {(const uint8_t *)at, strlen(at) - str_ends_with(at, "\n")};
    PUSH(jinja->arena, &self->tags, (Tag){last, .word = ""});
}

// The `elif`, `else` or `end...` that comes next at the depth of a tag's body.
static const Tag *end_of_body(Template *self, const Tag *opening) {
    static const char *blocks[] = {"if", "for", "macro", "generation", "filter", "call", "with"};
    int depth = 0;
    for (const Tag *tag = opening + 1; tag->kind && jinja_spend(&self->jinja, 1); tag++) {
        bool ends = str_starts_with(tag->word, "end");
        if (!depth && (ends || str_starts_with(tag->word, "el"))) return tag;
        bool is_block_set = str_equal(tag->word, "set") &&
                            !memchr(tag->start, '=', (size_t)(tag->end - tag->start));
        depth += is_block_set + strings_contain((StringList){blocks, COUNT_OF(blocks)}, tag->word) -
                 ends;
    }
    fail(self->jinja.error, ERROR_DATA, "its `%s` has no end", opening->word);
    return &self->tags.items[self->tags.count - 1];
}

// The expression that is the rest of a tag.
static json_t *evaluate(Jinja *jinja, const Tag *tag) {
    json_t *value = jinja_expression(jinja);
    return jinja->at + strspn(jinja->at, SPACES) < tag->end ? jinja_refuse(jinja) : value;
}

static void run_body(Template *self, const Tag *first, const Tag *end);

// These return the tag that ends the statement.

static const Tag *run_if(Template *self, const Tag *tag) {
    for (bool is_done = false; tag->kind && !str_starts_with(tag->word, "end");) {
        const Tag *end = end_of_body(self, tag);
        self->jinja.at = tag->start;
        if (!is_done &&
            (str_equal(tag->word, "else") || jinja_is_true(evaluate(&self->jinja, tag)))) {
            run_body(self, tag + 1, end);
            is_done = true;
        }
        tag = end;
    }
    return tag;
}

static json_t *loop_at(const json_t *items, json_int_t i) {
    json_int_t count = (json_int_t)json_array_size(items);
    return json_pack("{s:I, s:I, s:I, s:I, s:I, s:b, s:b, s:O*, s:O*}", "index0", i, "index", i + 1,
                     "revindex0", count - i - 1, "revindex", count - i, "length", count, "first",
                     i == 0, "last", i == count - 1, "previtem",
                     i ? json_array_get(items, (size_t)i - 1) : NULL, "nextitem",
                     json_array_get(items, (size_t)i + 1));
}

// Each turn has variables of its own.
static const Tag *run_for(Template *self, const Tag *tag) {
    Jinja *jinja = &self->jinja;
    const Tag *end = end_of_body(self, tag);
    const char *name = jinja_name(jinja);
    json_t *outer = jinja->variables;
    const json_t *items = name && jinja_accept(jinja, "in") ? evaluate(jinja, tag) : NULL;
    if (!json_is_array(items) || !str_equal(end->word, "endfor")) jinja_refuse(jinja);
    json_int_t count = (json_int_t)json_array_size(items);
    for (json_int_t i = 0; i < count && jinja_spend(jinja, 64 * json_object_size(outer)); i++) {
        jinja->variables = json_own(jinja->arena, json_copy(outer));
        json_object_set(jinja->variables, name, json_array_get(items, (size_t)i));
        json_object_set_new(jinja->variables, "loop", loop_at(items, i));
        run_body(self, tag + 1, end);
    }
    jinja->variables = outer;
    return end;
}

// A value is copied into a namespace, so that none can hold itself.
static void run_set(Jinja *jinja, const Tag *tag) {
    json_t *owner = jinja->variables;
    const char *name = jinja_name(jinja);
    if (name && jinja_accept(jinja, ".")) {
        owner = json_object_get(owner, name);
        name = jinja_name(jinja);
    }
    if (!name || !json_is_object(owner) || !jinja_accept(jinja, "=")) {
        jinja_refuse(jinja);
        return;
    }
    json_t *value = evaluate(jinja, tag);
    if (value && owner != jinja->variables &&
        jinja_spend(jinja, json_dumpb(value, NULL, 0, JSON_ENCODE_ANY)))
        value = json_own(jinja->arena, json_deep_copy(value));
    if (value && !failed(jinja->error))
        json_object_set(owner, name, value);
    else
        json_object_del(owner, name);
}

static void emit(Template *self, Bytes text) {
    if (jinja_spend(&self->jinja, text.size + 1))
        text_append_n(&self->output, (const char *)text.data, text.size);
}

static void run_body(Template *self, const Tag *first, const Tag *end) {
    Jinja *jinja = &self->jinja;
    jinja->depth++;
    for (const Tag *tag = first; tag <= end && !failed(jinja->error); tag++) {
        emit(self, tag->text_before);
        jinja->at = tag->start;
        if (tag == end || tag->kind == '#' || str_ends_with(tag->word, "generation")) continue;
        if (tag->kind == '{')
            emit(self, bytes_of_text(jinja_text(jinja, evaluate(jinja, tag))));
        else if (str_equal(tag->word, "if"))
            tag = run_if(self, tag);
        else if (str_equal(tag->word, "for"))
            tag = run_for(self, tag);
        else if (str_equal(tag->word, "set"))
            run_set(jinja, tag);
        else if (str_equal(tag->word, "macro"))
            tag = end_of_body(self, tag);
        else
            fail(jinja->error, ERROR_DATA, "kiln's Jinja lacks the statement `%s`", tag->word);
    }
    jinja->depth--;
}

const char *jinja_render(Arena *arena, const char *source, const json_t *variables, Error *error) {
    Arena *scratch = arena_new();
    Template self = {{scratch, .variables = json_own(scratch, json_deep_copy(variables)),
                      .work_left = MOST_WORK, .error = error},
                     .output = {.arena = arena}};
    // Jinja reads any line end as \n, in strings too.
    cut_into_tags(&self,
                  text_replaced(scratch, text_replaced(scratch, source, "\r\n", "\n"), "\r", "\n"));
    if (!failed(error)) run_body(&self, self.tags.items, &self.tags.items[self.tags.count - 1]);
    arena_free(scratch);
    return failed(error) ? NULL : text_string(&self.output);
}
