// Puts questions to a model. The wording for a model that does not chat, and the two accuracies,
// are those of EleutherAI's lm-evaluation-harness.
#include "core/train/trained/questions.h"

#include "core/base/log.h"
#include "core/base/system.h"
#include "core/train/trained/question_file.h"
#include "core/train/trained/writer.h"

// Lengths are rounded up to a multiple of BUCKET, so that few plans are compiled.
enum { BUCKET = 16, WORKED_AT_ONCE = 8, BETWEEN_NEWS = 64 };

typedef struct {
    Variable *tokens, *nats; // [1, length + 1] and [1, length]
    Plan *plan;
} Scorer;

typedef struct {
    const Trained *trained;
    Writer *writer;
    LIST(Scorer) scorers;
    double told;
    bool was_cut; // the latest question
} Exam;

static const Scorer *scorer_for(Exam *exam, int64_t length, Error *error) {
    Arena *arena = exam->trained->arena;
    for (int i = 0; i < exam->scorers.count; i++)
        if (exam->scorers.items[i].nats->shape.dims[1] == length) return &exam->scorers.items[i];
    Store *store = store_new(arena, 0);
    Graph *graph = graph_new(arena);
    Scorer scorer = {store_add(store, (Variable){"tokens", DTYPE_I32, SHAPE(1, length + 1)})};
    Tensor tokens = k_read(graph, scorer.tokens), input = k_slice(tokens, 1, 0, length);
    Tensor logits = trained_forward(exam->trained, graph, &input, false);
    scorer.nats =
        k_output(store, "nats", k_cross_entropy(logits, k_slice(tokens, 1, 1, length), 2));
    if (!(scorer.plan = plan_compile(arena, exam->trained->device, graph, error))) return NULL;
    PUSH(arena, &exam->scorers, scorer);
    return &exam->scorers.items[exam->scorers.count - 1];
}

// -log p of the last `count` tokens. Of a sequence that is too long, the start is left out.
static double surprise(Exam *exam, TokenList tokens, int64_t count, Error *error) {
    const Task *task = exam->trained->task;
    int64_t most = task->models.items[0]->max_positions;
    if (!most) most = task->input_shape.dims[0];
    int64_t used = min_i64(tokens.count - 1, most);
    exam->was_cut |= used < tokens.count - 1;
    const Scorer *scorer = scorer_for(exam, min_i64(round_up(used, BUCKET), most), error);
    if (!scorer) return NAN;
    Arena *arena = arena_new();
    Device *device = exam->trained->device;
    Array row = array_new(arena, DTYPE_I32, scorer->tokens->shape), nats;
    memcpy(row.data, tokens.items + tokens.count - 1 - used, (size_t)(used + 1) * sizeof(int32_t));
    double total = 0;
    if (device_upload(device, scorer->tokens, row, error) && plan_run(scorer->plan, error) &&
        device_fetch(device, arena, scorer->nats, &nats, error))
        for (int64_t i = max_i64(used - count, 0); i < used; i++)
            total += array_get(nats, i);
    arena_free(arena);
    if (!isfinite(total)) fail(error, ERROR_RUN, "the model's logits are not finite");
    return total;
}

static bool pose(Exam *exam, const Question *question, TokenList *prompt, Error *error) {
    bool is_plain = exam->writer->format || question->is_opening;
    return writer_prompt(
        exam->writer, NULL,
        is_plain ? question->text
                 : str_format(exam->writer->arena, "Question: %s\nAnswer:", question->text),
        prompt, error);
}

static void tell(Exam *exam, int done, int count) {
    if (system_seconds() - exam->told < 10) return;
    log_info("%d of %d", done, count);
    exam->told = system_seconds();
}

// Adds 1 to right[0] if the right choice is the likeliest, and to right[1] if it is so per byte.
static bool choose(Exam *exam, const Question *question, double right[2], Error *error) {
    Writer *writer = exam->writer;
    TokenList tokens;
    if (!pose(exam, question, &tokens, error)) return false;
    int posed = tokens.count, best[2] = {0};
    double least[2] = {INFINITY, INFINITY};
    for (int c = 0; c < question->choices.count && !failed(error); c++) {
        const char *choice = question->choices.items[c];
        const char *text = writer->format ? choice : str_format(writer->arena, " %s", choice);
        tokens.count = posed;
        if (!encoder_add(writer->encoder, bytes_of_text(text), false, &tokens, error)) break;
        double nats =
            tokens.count > posed ? surprise(exam, tokens, tokens.count - posed, error) : INFINITY;
        double scores[] = {nats, nats / (double)strlen(choice)};
        for (int i = 0; i < 2; i++) {
            if (scores[i] < least[i]) best[i] = c;
            least[i] = fmin(least[i], scores[i]);
        }
    }
    for (int i = 0; i < 2; i++)
        right[i] += best[i] == question->answer;
    return !failed(error);
}

// A model that does not chat goes on to make up the next question.
static bool is_solved(const Completion *completion, const Question *question, Arena *arena) {
    char *text = str_copy(arena, text_string(&completion->text)), *next = strstr(text, "Question:");
    if (next) *next = '\0';
    return final_number(text) == question->answer;
}

// Answers are the likeliest ones, unless a temperature is typed.
static bool work_out(Exam *exam, QuestionList questions, double *right, Error *error) {
    if (!composition_typed(&exam->trained->config->composition, "generation.temperature"))
        exam->writer->sampling.temperature = 0;
    Arena *arena = exam->trained->arena;
    Completion *completions = NEW_ARRAY(arena, Completion, questions.count);
    DecoderOptions options = {
        min_i64(min_i64(exam->trained->batch_size, WORKED_AT_ONCE), questions.count)};
    for (int i = 0; i < questions.count; i++) {
        completions[i].number = (uint64_t)i;
        if (!pose(exam, &questions.items[i], &completions[i].prompt, error))
            return error_context(error, "question %d", i + 1);
        options.longest = max_i64(options.longest, completions[i].prompt.count);
    }
    if (!writer_start(exam->writer, exam->trained->device, options, error)) return false;
    for (int done = 0, count; done < questions.count; done += count) {
        count = (int)min_i64(BETWEEN_NEWS, questions.count - done);
        if (!writer_complete(exam->writer, arena, completions + done, count, error)) return false;
        for (int i = done; i < done + count; i++)
            *right += is_solved(&completions[i], &questions.items[i], arena);
        tell(exam, done + count, questions.count);
    }
    return true;
}

static bool choose_all(Exam *exam, QuestionList questions, double right[2], Error *error) {
    static const char *const reason = "the questions have choices";
    if (!trained_refuse_setting(exam->trained, "generation", reason, error) ||
        !trained_refuse_setting(exam->trained, "seed", reason, error))
        return false;
    int cut = 0;
    for (int i = 0; i < questions.count; i++) {
        exam->was_cut = false;
        if (!choose(exam, &questions.items[i], right, error))
            return error_context(error, "question %d", i + 1);
        cut += exam->was_cut;
        tell(exam, i + 1, questions.count);
    }
    if (cut)
        log_warning("the model saw only the end of %d of the %d questions", cut, questions.count);
    return true;
}

bool questions_score(const Trained *trained, const char *path, int64_t limit, bool chats,
                     Evaluation *results, Error *error) {
    Arena *arena = trained->arena;
    QuestionList questions;
    Exam exam = {trained, writer_new(arena, trained->task, chats, error), .told = system_seconds()};
    if (!exam.writer || !questions_read(arena, path, limit, &questions, error)) return false;
    bool has_choices = questions.items[0].choices.count;
    double right[2] = {0};
    if (!(has_choices ? choose_all : work_out)(&exam, questions, right, error)) return false;
    *results = (Evaluation){.samples = questions.count};
    PUSH(arena, &results->values,
         (Scalar){has_choices ? "test/accuracy" : "test/exact_match", right[0] / questions.count});
    if (has_choices)
        PUSH(arena, &results->values,
             (Scalar){"test/accuracy_per_byte", right[1] / questions.count});
    return true;
}
