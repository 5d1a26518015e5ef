// The list of commands, and their --help.
#include "cli/command.h"

#include <stdio.h>

const Command *const commands[] = {
    &train_command,      &check_command,  &config_command,    &eval_command,       &predict_command,
    &generate_command,   &export_command, &runs_command,      &report_command,     &sync_command,
    &checkpoint_command, &data_command,   &tokenizer_command, &bridge_command,     &header_command,
    &list_command,       &help_command,   &doctor_command,    &completion_command, NULL,
};

const Command *command_find(const char *name) {
    for (const Command *const *command = commands; *command; command++)
        if (str_equal((*command)->name, name)) return *command;
    return NULL;
}

const Option *command_option(const Command *command, const char *argument) {
    size_t length = strcspn(argument, "=");
    if (length < 2 || argument[0] != '-') return NULL;
    for (const Option *option = command->options; option->name; option++)
        if (argument[1] == '-'
                ? length == 2 + strlen(option->name) && str_starts_with(argument + 2, option->name)
                : length == 2 && argument[1] == option->letter)
            return option;
    return NULL;
}

const char *command_placeholder(Arena *arena, const Command *command, int index) {
    for (const char *at = command->usage;; index--) {
        at += strspn(at, " ].");
        at += *at == '[';
        if (!*at || *at == '-' || str_starts_with(at, "OVERRIDE")) return NULL;
        size_t length = strcspn(at, " ].");
        if (!index || at[length] == '.') return str_copy_n(arena, at, length);
        at += length;
    }
}

int command_first_subject(const Command *command) {
    return command->usage[strcspn(command->usage, " |")] == '|';
}

static void print_option(const Option *option) {
    int width = printf("  ");
    if (option->letter) width += printf("-%c, ", option->letter);
    width += printf("--%s", option->name);
    if (option->value) width += printf(option->optional ? "[=%s]" : " %s", option->value);
    printf("%*s%s\n", (int)max_i64(2, 24 - width), "", option->help);
}

void command_print_help(const Command *command) {
    printf("kiln %s: %s\n\nusage: kiln %s %s\n\n%s\noptions:\n", command->name, command->summary,
           command->name, command->usage, command->details);
    for (const Option *option = command->options; option->name; option++)
        print_option(option);
    print_option(&(Option){"help", NULL, "print this", 'h'});
}

void commands_print_overview(void) {
    printf("kiln trains deep-learning models from Hydra-style YAML.\n\n"
           "usage: kiln COMMAND [ARGUMENT...]\n\n");
    for (const Command *const *command = commands; *command; command++)
        printf("  %-11s %s\n", (*command)->name, (*command)->summary);
    printf(
        "\n`kiln COMMAND --help` says more, and `kiln --version` gives the version. To begin:\n\n"
        "  kiln train classification/fashion_cnn\n"
        "  kiln export onnx latest -o model.onnx\n");
}
