// Writes the commands' --help and the settings' fields as a man page.
#include "cli/manual.h"

#include "cli/command.h"
#include "core/registry/help.h"

#include <stdio.h>

typedef struct {
    const char *term, *meaning;
} Item;

static const Item exit_codes[] = {
    {"0", "done"},
    {"1", "the run failed"},
    {"2", "bad usage or config, a shape that does not fit included"},
    {"3", "bad or missing data or checkpoint"},
    {"75", "stopped early and saved; `kiln train --resume` continues"},
    {0},
};

static const Item variables[] = {
    {"KILN_DATA", "the folder of named data sets and of kiln's caches"},
    {"KILN_ISA", "the instruction set: avx512, avx2, neon or baseline"},
    {"KILN_CUDA_PATH", "the only folders in which NVIDIA's libraries are sought, with colons"},
    {"KILN_ONNXRUNTIME", "the library of ONNX Runtime that verifies exports, or none"},
    {"KILN_PYTHON", "the Python that runs Gymnasium's environments"},
    {"KILN_KEY_FILE", "a client's keys for a data server"},
    {"KILN_RETRIES", "how often a failed transfer is tried again"},
    {"KILN_SSH_KEY, KILN_SSH_PASSPHRASE, KILN_SSH_KNOWN_HOSTS", "for sftp:// URLs"},
    {"AWS_*, HF_*, WANDB_*", "the usual credentials and addresses of S3, Hugging Face and W&B"},
    {"CC", "the compiler of plugins"},
    {"NO_COLOR", "turns colour off"},
    {0},
};

static const Item files[] = {
    {"./configs, ./experiments", "searched for configs, before the built-in ones"},
    {"./results/EXPERIMENT/DATE_TIME", "a run: its config, metrics, checkpoints and report"},
    {"~/.cache/kiln", "the default of KILN_DATA"},
    {"~/.local/state/kiln/trusted", "the record of your own runs; XDG_STATE_HOME moves it"},
    {0},
};

// Roff would typeset these, and a command that is copied from the page would then not run.
static const char *const escapes[128] = {
    ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq",
    ['"'] = "\\(dq", ['~'] = "\\(ti", ['^'] = "\\(ha",
};

// Up to the first line break. What stands in backquotes becomes bold.
static void print_line(const char *text) {
    bool bold = false;
    if (*text == '.') fputs("\\&", stdout);
    for (; *text && *text != '\n'; text++) {
        unsigned char c = (unsigned char)*text;
        if (c == '`')
            fputs((bold = !bold) ? "\\fB" : "\\fR", stdout);
        else if (c < COUNT_OF(escapes) && escapes[c])
            fputs(escapes[c], stdout);
        else
            putchar(c);
    }
    putchar('\n');
}

// Indented lines are examples or tables, and stay as they are. The others are filled.
static void print_paragraphs(const char *text) {
    bool in_example = false, in_paragraph = false;
    while (*text) {
        size_t length = strcspn(text, "\n");
        bool indented = *text == ' ';
        if (in_example && !indented) puts(".EE");
        if (length && (!in_paragraph || indented != in_example)) puts(".PP");
        if (indented && !in_example) puts(".EX");
        if (length) print_line(text);
        in_example = indented;
        in_paragraph = length;
        text += length + (text[length] == '\n');
    }
    if (in_example) puts(".EE");
}

static void print_item(Item item) {
    puts(".TP");
    print_line(item.term);
    print_line(item.meaning);
}

static void print_section(Arena *arena, const char *title, const Item *items) {
    printf(".SH %s\n", title);
    for (; items->term; items++)
        print_item((Item){str_format(arena, "`%s`", items->term), items->meaning});
}

static const char *option_term(Arena *arena, const Option *option) {
    Text term = {.arena = arena};
    if (option->letter) text_printf(&term, "`-%c`, ", option->letter);
    text_printf(&term, "`--%s`", option->name);
    if (option->value) text_printf(&term, option->optional ? "[=%s]" : " %s", option->value);
    return term.data;
}

static void print_command(Arena *arena, const Command *command) {
    printf(".SS kiln %s\n", command->name);
    print_line(str_format(arena, "`kiln %s`%s%s", command->name, *command->usage ? " " : "",
                          command->usage));
    print_paragraphs(command->details);
    for (const Option *option = command->options; option->name; option++)
        print_item((Item){option_term(arena, option), option->help});
}

static void print_settings(Arena *arena) {
    puts(".SH SETTINGS");
    print_line("The keys of an experiment's file and of overrides, with their types and defaults.");
    print_line("`kiln list` shows the components, and `kiln help` NAME the fields of one.");
    FieldHelpList fields = help_fields(arena, NULL, &settings_record);
    for (const FieldHelp *field = fields.items; field < fields.items + fields.count; field++)
        print_item((Item){str_format(arena, "`%s` (%s; %s)", field->name, field->type,
                                     field->default_text ? field->default_text : "required"),
                          field->help});
}

void manual_print(Arena *arena) {
    // With no date, every build gives the same page. Hyphenation would cut names in two.
    puts(".TH KILN 1 \"\" \"kiln " KILN_VERSION
         "\" \"User Commands\"\n.nr HY 0\n.nh\n.ds AD l\n.ad l\n"
         ".SH NAME\nkiln \\- train deep-learning models from Hydra-style YAML\n.SH SYNOPSIS");
    print_line("`kiln` COMMAND [ARGUMENT...]");
    puts(".br");
    print_line("`kiln --help` | `--version`");
    puts(".SH DESCRIPTION");
    print_line("kiln composes a config, compiles the training step, trains, and exports to ONNX.");
    print_line(
        "Results go to the standard output, and progress and messages to the standard error.");
    print_line("Each command takes `--help`.");
    for (const Command *const *command = commands; *command; command++)
        print_item((Item){str_format(arena, "`%s`", (*command)->name), (*command)->summary});
    puts(".SH COMMANDS");
    for (const Command *const *command = commands; *command; command++)
        print_command(arena, *command);
    print_settings(arena);
    print_section(arena, "EXIT STATUS", exit_codes);
    print_section(arena, "ENVIRONMENT", variables);
    print_section(arena, "FILES", files);
}
