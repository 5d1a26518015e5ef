// The ranks' transport, as MPI's calls that do not block.
#include "backends/mpi/mpi.h"

#include <mpi.h>
#include <stdlib.h>

static Arena *arena;
static LIST(MPI_Request) requests;
static int completed; // the requests before this one
static char trouble_text[MPI_MAX_ERROR_STRING];

static bool check(int status) {
    if (status != MPI_SUCCESS && !trouble_text[0])
        MPI_Error_string(status, trouble_text, &(int){0});
    return status == MPI_SUCCESS;
}

static const char *trouble(void) {
    return trouble_text[0] ? trouble_text : NULL;
}

static MPI_Request *new_request(void) {
    PUSH(arena, &requests, MPI_REQUEST_NULL);
    return &requests.items[requests.count - 1];
}

static void gather(void *all, int size) {
    check(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all, size, MPI_BYTE, MPI_COMM_WORLD,
                         new_request()));
}

static void broadcast(int from, void *data, int size) {
    check(MPI_Ibcast(data, size, MPI_BYTE, from, MPI_COMM_WORLD, new_request()));
}

static void sum(float *data, int count) {
    check(MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD,
                         new_request()));
}

// Testing one moves all of them on.
static bool is_done(void) {
    for (int done = 0; completed < requests.count; completed++)
        if (!check(MPI_Test(&requests.items[completed], &done, MPI_STATUS_IGNORE)) || !done)
            return false;
    completed = requests.count = 0;
    return true;
}

// Notes are rare, so each keeps its copy for good.
static void post(int to, const Note *note) {
    MPI_Request *request = NEW(arena, MPI_Request);
    if (check(MPI_Isend(arena_copy(arena, note, sizeof *note), sizeof *note, MPI_BYTE, to, 0,
                        MPI_COMM_WORLD, request)))
        MPI_Request_free(request);
}

// The sender may hang halfway through a note, so even that is not waited for.
static Note inbox;
static MPI_Request *arrival;

static void expect_note(void) {
    check(MPI_Irecv(&inbox, sizeof inbox, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, arrival));
}

static bool fetch(Note *note) {
    int has_come = 0;
    if (trouble() || !check(MPI_Test(arrival, &has_come, MPI_STATUS_IGNORE)) || !has_come)
        return false;
    *note = inbox;
    expect_note();
    return true;
}

static void close_transport(void) {
    MPI_Cancel(arrival);
    MPI_Request_free(arrival);
    MPI_Finalize();
    arena_free(arena);
}

static const Transport *start(void) {
    static Transport transport = {
        .gather = gather, broadcast, sum, is_done, trouble, post, fetch, close_transport};
    // For a sum in place, Open MPI would take a tree, whose root does the most. Rabenseifner's
    // method shares the work out evenly.
    setenv("OMPI_MCA_coll_libnbc_iallreduce_algorithm", "3", 0);
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0}) != MPI_SUCCESS) return NULL;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &transport.own);
    MPI_Comm_size(MPI_COMM_WORLD, &transport.count);
    arena = arena_new();
    arrival = NEW(arena, MPI_Request);
    expect_note();
    return &transport;
}

// "Open MPI v4.1.4"
static ShortText version(void) {
    static char whole[MPI_MAX_LIBRARY_VERSION_STRING];
    ShortText text = {""};
    MPI_Get_library_version(whole, &(int){0});
    memcpy(text.text, whole, (size_t)min_i64((int64_t)strcspn(whole, ",\n"), sizeof text.text - 1));
    return text;
}

__attribute__((visibility("default"))) const MpiModule mpi_module = {KILN_VERSION, version, start};
