// Reads mpirun's two streams line by line.
#include "cli/processes/mpirun_output.h"

#include "cli/processes/rank.h"

#include <stdlib.h>
#include <unistd.h>

#define END_OF_LIVE_LINE "\033[K"

MpirunOutput mpirun_output_new(Arena *arena, LaunchAttempt *attempt, bool is_shown) {
    Text empty = {.arena = arena};
    *attempt = (LaunchAttempt){.obituary = ""};
    return (MpirunOutput){attempt, is_shown, .lines = {empty, empty}, .remarks = empty,
                          .box = empty};
}

static bool take_report(MpirunOutput *output, const char *line) {
    LaunchAttempt *attempt = output->attempt;
    if (str_starts_with(line, REPORT_FOLDER)) {
        const char *folder = line + strlen(REPORT_FOLDER);
        attempt->folder = str_copy_n(output->box.arena, folder, strcspn(folder, "\n"));
    } else if (str_starts_with(line, REPORT_EXIT)) {
        attempt->has_ended = true;
        attempt->exit_code = (int)strtol(line + strlen(REPORT_EXIT), NULL, 10);
    }
    attempt->has_joined |= str_starts_with(line, REPORT_JOINED);
    output->reports_loss |= str_starts_with(line, REPORT_LOST);
    return line[0] == REPORT_EXIT[0];
}

// One box says only that a rank has ended with a code other than 0.
static bool take_remark(MpirunOutput *output, const char *line) {
    size_t dashes = strspn(line, "-");
    if (dashes < 40 || line[dashes] != '\n') {
        if (output->is_in_box) text_append(&output->box, line);
        return output->is_in_box || str_starts_with(line, "mpirun: ") ||
               strstr(line, "help / error messages") || strstr(line, "sent help message");
    }
    if (!str_starts_with(text_string(&output->box), "Primary job"))
        text_append(&output->remarks, text_string(&output->box));
    output->attempt->obituary = text_string(&output->remarks);
    output->box = (Text){.arena = output->box.arena};
    output->is_in_box = !output->is_in_box;
    return true;
}

// A reader that has gone away must not end the run, so failures to write are ignored.
void mpirun_output_take(MpirunOutput *output, int stream, const char *bytes, size_t count) {
    Text *line = &output->lines[stream];
    for (size_t i = 0; i < count; i++) {
        text_append_n(line, &bytes[i], 1);
        if (bytes[i] != '\n' && !(bytes[i] == 'K' && str_ends_with(line->data, END_OF_LIVE_LINE)))
            continue;
        if (!take_report(output, line->data) && !take_remark(output, line->data) &&
            output->is_shown)
            descriptor_write(stream ? STDERR_FILENO : STDOUT_FILENO, line->data, line->length);
        line->length = 0;
    }
}
