// kiln completion: the shells' scripts, and their ways to quote.
#include "cli/completion.h"

#include "core/base/log.h"

#include <ctype.h>
#include <stdio.h>

// A command line as a shell splits it. Nothing in it is expanded.
typedef struct {
    StringList before; // the words before the last, without redirections and assignments
    const char *last;
    char quote;      // the one that is still open, if any
    bool redirected; // the last word follows < or >
} Line;

static void end_word(Arena *arena, Line *line, const char *word, char next) {
    bool is_assignment =
        !line->before.count && strchr(word, '=') && strcspn(word, "=") < strcspn(word, "/");
    bool is_descriptor = (next == '<' || next == '>') && !word[strspn(word, "0123456789&")];
    if (!line->redirected && !is_assignment && !is_descriptor) PUSH(arena, &line->before, word);
    line->redirected = false;
}

static Line split_line(Arena *arena, const char *text) {
    Line line = {0};
    Text word = {.arena = arena};
    for (const char *c = text; *c; c++) {
        if (*c == '\\' && (!line.quote || (line.quote == '"' && strchr("\"$\\`\n", c[1])))) {
            if (c[1] && *++c != '\n') text_append_n(&word, c, 1);
        } else if (line.quote ? *c == line.quote : *c == '\'' || *c == '"') {
            line.quote = (char)(line.quote ? 0 : *c);
        } else if (line.quote || !strchr(" \t\n<>", *c)) {
            text_append_n(&word, c, 1);
        } else {
            if (word.length) end_word(arena, &line, word.data, *c);
            line.redirected |= *c == '<' || *c == '>';
            word = (Text){.arena = arena};
        }
    }
    line.last = text_string(&word);
    return line;
}

static void print_escaped(const char *text, const char *special) {
    for (; *text; text++)
        printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

// Bash inserts what it is given as it is, and only in place of what follows `=`, `:` or a quote.
static void print_for_bash(Suggestion found, const Line *line, size_t kept) {
    for (const char *c = found.word + kept; *c; c++) {
        bool is_home = *c == '~' && c[1] == '/' && (size_t)(c - found.word) < strlen(line->last);
        bool plain = isalnum((unsigned char)*c) || (unsigned char)*c > 127 || is_home ||
                     strchr("/._-+=:,@%", *c);
        if (line->quote && (*c == line->quote || (line->quote == '"' && strchr("$`\\!", *c))))
            printf("%c\\%c%c", line->quote, *c, line->quote);
        else
            printf("%s%c", plain || line->quote ? "" : "\\", *c);
    }
    putchar('\n');
}

// The script sets aside what is typed up to the last of these, so that zsh lists short names.
static void print_for_zsh(Suggestion found, const Line *line, size_t kept) {
    for (const char *c = line->last; *c; c++)
        if (strchr("=,/[(", *c)) kept = (size_t)(c + 1 - line->last);
    printf("%s ", strchr("=./", found.word[strlen(found.word) - 1]) ? "start" : "whole");
    print_escaped(found.word + kept, "\\:");
    if (*found.help) putchar(':');
    print_escaped(found.help, "\\");
    putchar('\n');
}

static void print_for_fish(Suggestion found, const Line *line, size_t kept) {
    printf("%s\t%s\n", found.word, found.help);
}

typedef struct {
    const char *name, *script;
    // `kept` is the length of the word's start that stays on the line.
    void (*print)(Suggestion found, const Line *line, size_t kept);
} Shell;

static const Shell shells[] = {
    {"bash",
     "# Completion for kiln in bash. In ~/.bashrc: eval \"$(kiln completion bash)\"\n"
     "_kiln() {\n"
     "    local word\n"
     "    COMPREPLY=()\n"
     "    while IFS= read -r word; do\n"
     "        COMPREPLY+=(\"$word\")\n"
     "    done < <(\"${1/#\\~/$HOME}\" " COMPLETE_WORD
     " bash \"${COMP_LINE:0:COMP_POINT}\" \"$2\" 2>/dev/null)\n"
     "    if [[ ${COMPREPLY[0]-} == *[=./] ]]; then compopt -o nospace 2>/dev/null; fi\n"
     "}\n"
     "complete -F _kiln kiln\n",
     print_for_bash},
    {"zsh",
     "#compdef kiln\n"
     "# Completion for kiln in zsh. In ~/.zshrc, after compinit: eval \"$(kiln completion zsh)\"\n"
     "_kiln() {\n"
     "    local program=${${(Q)words[1]}/#\\~/$HOME}\n"
     "    local line=\"${words[1,CURRENT-1]} $QIPREFIX$IPREFIX$PREFIX\"\n"
     "    local -a found wholes starts\n"
     "    found=(\"${(@f)$(\"$program\" " COMPLETE_WORD " zsh \"$line\" 2>/dev/null)}\")\n"
     "    wholes=(${${(M)found:#whole *}#* })\n"
     "    starts=(${${(M)found:#start *}#* })\n"
     "    compset -P '*[=,/\\[\\(]'\n"
     "    _describe kiln wholes -- starts -S ''\n"
     "}\n"
     "if [[ $funcstack[1] == _kiln ]]; then _kiln; else compdef _kiln kiln; fi\n",
     print_for_zsh},
    {"fish",
     "# Completion for kiln in fish. Save it as ~/.config/fish/completions/kiln.fish\n"
     "function __kiln_complete\n"
     "    set -l program (string replace -r '^~' -- $HOME (commandline -opc)[1])\n"
     "    command -q -- $program\n"
     "    and command $program " COMPLETE_WORD
     " fish (commandline -cp | string collect) 2>/dev/null\n"
     "end\n"
     "complete -c kiln -e\n"
     "complete -c kiln -f -a '(__kiln_complete)'\n",
     print_for_fish},
};

static const Shell *shell_find(const char *name) {
    for (int i = 0; i < COUNT_OF(shells); i++)
        if (str_equal(shells[i].name, name)) return &shells[i];
    return NULL;
}

void completion_answer(Invocation *call, const char *shell_name, const char *text,
                       const char *replaced) {
    Arena *arena = call->arena;
    log_set_sink(NULL, NULL);
    const Shell *shell = shell_find(shell_name);
    Line line = split_line(arena, text);
    if (!shell || !line.before.count || !str_ends_with(text, replaced)) return;
    Completer completer = {call, line.last, line.last};
    if (line.redirected)
        complete_path(&completer, NULL);
    else
        complete_argument(&completer, (StringList){line.before.items + 1, line.before.count - 1});

    const char *start = str_copy_n(arena, text, strlen(text) - strlen(replaced));
    const char *kept = shell->print == print_for_bash ? split_line(arena, start).last : "";
    for (int i = 0; i < completer.found.count; i++)
        if (str_starts_with(completer.found.items[i].word, kept))
            shell->print(completer.found.items[i], &line, strlen(kept));
}

static bool run(Invocation *call, Error *error) {
    fputs(shell_find(call->words.items[0])->script, stdout);
    return true;
}

const Command completion_command = {
    "completion",
    "bash|zsh|fish",
    "print the script that makes Tab complete kiln's arguments",
    "  bash   in ~/.bashrc:                  eval \"$(kiln completion bash)\"\n"
    "  zsh    in ~/.zshrc, after compinit:   eval \"$(kiln completion zsh)\"\n"
    "  fish   once:   kiln completion fish > ~/.config/fish/completions/kiln.fish\n",
    .least_words = 1,
    .most_words = 1,
    .run = run,
};
