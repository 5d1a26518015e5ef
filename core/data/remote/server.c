// A queue of requests, first come first served, and the workers that read their samples.
#include "core/data/remote/server.h"

#include "core/base/log.h"
#include "core/base/system.h"
#include "core/net/responder.h"

// Further requests wait in their connections, which bounds the memory that replies take.
enum { MOST_JOBS = 16 };

static const double GLANCE_SECONDS = 0.25;

typedef struct Job Job;

struct Job {
    Arena *arena;
    Bytes sender;
    const Answer *answer;

    // Under the server's lock.
    Job *next;
    int64_t claimed, finished; // rows
    int64_t failed_row;        // the first, so that the reply does not depend on timing
    Error failure;
};

struct DataServer {
    const Offer *offer;
    Responder *responder;
    pthread_t *workers;
    int worker_count, job_count;
    int64_t sent;

    pthread_mutex_t lock; // guards the rest
    pthread_cond_t work_arrived;
    Job *jobs; // the oldest first
    bool is_closing;
};

static Job *job_with_work(const DataServer *server) {
    Job *job = server->jobs;
    while (job && job->claimed == job->answer->rows.count)
        job = job->next;
    return job;
}

// Called with the lock, which it gives up while it reads. Copies are not worth sharing out.
static void work_on(DataServer *server, Job *job) {
    const Answer *answer = job->answer;
    int64_t first = job->claimed, count = answer->split->is_cheap ? answer->rows.count : 1;
    job->claimed += count;
    if (job_with_work(server)) pthread_cond_signal(&server->work_arrived);
    pthread_mutex_unlock(&server->lock);
    Error failure = {0};
    bool is_read = answer_fill(answer, first, count, &failure);
    pthread_mutex_lock(&server->lock);
    if (!is_read && (!failed(&job->failure) || first < job->failed_row)) {
        job->failure = failure;
        job->failed_row = first;
    }
    job->finished += count;
    if (job->finished == answer->rows.count) responder_wake(server->responder);
}

static void *work(void *context) {
    DataServer *server = context;
    pthread_mutex_lock(&server->lock);
    while (!server->is_closing) {
        Job *job = job_with_work(server);
        if (job)
            work_on(server, job);
        else
            pthread_cond_wait(&server->work_arrived, &server->lock);
    }
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

static void send_reply(DataServer *server, const Job *job) {
    if (failed(&job->failure))
        log_warning("%s", job->failure.message);
    else
        server->sent += job->answer->rows.count;
    responder_reply(server->responder, job->sender, answer_reply(job->answer, &job->failure));
    arena_free(job->arena);
}

static void take_request(DataServer *server, Letter letter) {
    Arena *arena = arena_new();
    Job *job = NEW(arena, Job);
    job->arena = arena;
    job->sender =
        (Bytes){arena_copy(arena, letter.sender.data, letter.sender.size), letter.sender.size};
    job->answer = offer_answer(server->offer, arena, letter.content);
    if (!job->answer->rows.count) {
        send_reply(server, job);
        return;
    }
    pthread_mutex_lock(&server->lock);
    Job **end = &server->jobs;
    while (*end)
        end = &(*end)->next;
    *end = job;
    pthread_cond_signal(&server->work_arrived);
    pthread_mutex_unlock(&server->lock);
    server->job_count++;
}

// NULL if none is finished.
static Job *take_finished(DataServer *server) {
    pthread_mutex_lock(&server->lock);
    Job **at = &server->jobs;
    while (*at && (*at)->finished < (*at)->answer->rows.count)
        at = &(*at)->next;
    Job *job = *at;
    if (job) *at = job->next;
    pthread_mutex_unlock(&server->lock);
    if (job) server->job_count--;
    return job;
}

int64_t data_server_run(DataServer *server, const volatile sig_atomic_t *stop) {
    while (!*stop) {
        responder_wait(server->responder, GLANCE_SECONDS, server->job_count < MOST_JOBS);
        for (const Job *job; (job = take_finished(server));)
            send_reply(server, job);
        Letter letter;
        if (server->job_count < MOST_JOBS && responder_take(server->responder, &letter))
            take_request(server, letter);
    }
    return server->sent;
}

// Clients send what is unanswered again, to the next server.
static void close_server(void *resource) {
    DataServer *server = resource;
    pthread_mutex_lock(&server->lock);
    server->is_closing = true;
    pthread_cond_broadcast(&server->work_arrived);
    pthread_mutex_unlock(&server->lock);
    for (int i = 0; i < server->worker_count; i++)
        pthread_join(server->workers[i], NULL);
    for (Job *job = server->jobs, *next; job; job = next) {
        next = job->next;
        arena_free(job->arena);
    }
}

DataServer *data_server_open(Arena *arena, const Offer *offer, DataServerOptions options,
                             Error *error) {
    DataServer *server = NEW(arena, DataServer);
    *server = (DataServer){
        offer,
        responder_open(arena, options.address, (ResponderOptions){options.keys, LARGEST_REQUEST},
                       error),
        NEW_ARRAY(arena, pthread_t, options.workers),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work_arrived = PTHREAD_COND_INITIALIZER,
    };
    if (!server->responder) return NULL;
    arena_defer(arena, close_server, server);
    for (; server->worker_count < options.workers; server->worker_count++)
        if (!thread_start(&server->workers[server->worker_count], work, server, error)) return NULL;
    return server;
}

const char *data_server_address(const DataServer *server) {
    return responder_address(server->responder);
}
