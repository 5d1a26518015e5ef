// Streams, events and graphs. A stream runs as late as it may, so a wait that is missing always
// shows.
#include "core/base/system.h"
#include "tests/cuda/stand_in/stand_in.h"

#include <stdlib.h>

typedef struct Task Task;
struct Task {
    Task *next;
    Work *work;
    size_t size;
    max_align_t arguments[];
};

typedef struct {
    Task *first, *last;
} Queue;

struct CUstream_st {
    Queue pending;
    int64_t queued, done;
    CUgraph capture;
    bool has_collective; // pending
};

// A place in a stream.
struct CUevent_st {
    CUstream stream;
    int64_t place;
    bool has_time;
    double seconds;
};

struct CUgraph_st {
    Queue tasks;
};

static int captures;

void forbid_capture(const char *call) {
    REQUIRE(!captures, "%s would void the capture", call);
}

static void append(Queue *queue, Work *work, const void *arguments, size_t size) {
    Task *task = malloc(sizeof *task + size);
    *task = (Task){NULL, work, size};
    memcpy(task->arguments, arguments, size);
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
}

static void drop(Queue queue) {
    for (Task *task = queue.first, *next; task; task = next) {
        next = task->next;
        free(task);
    }
}

CUresult enqueue(CUstream stream, Work *work, const void *arguments, size_t size) {
    REQUIRE(stream, "work on the default stream");
    append(stream->capture ? &stream->capture->tasks : &stream->pending, work, arguments, size);
    stream->queued += !stream->capture;
    return CUDA_SUCCESS;
}

CUresult enqueue_collective(CUstream stream, Work *work, const void *arguments, size_t size) {
    forbid_capture("a collective call, which all ranks would have to capture alike,");
    stream->has_collective = true;
    return enqueue(stream, work, arguments, size);
}

static void run_until(CUstream stream, int64_t place) {
    while (stream && stream->done < place) {
        Task *task = stream->pending.first;
        stream->pending.first = task->next;
        stream->done++;
        task->work(task->arguments);
        free(task);
    }
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    *stream = calloc(1, sizeof **stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    forbid_capture("a wait");
    count_up(COUNT_WAITS, 1);
    run_until(stream, stream->queued);
    return CUDA_SUCCESS;
}

// Nobody has waited for what is left.
CUresult cuStreamDestroy(CUstream stream) {
    drop(stream->pending);
    free(stream);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    *event = calloc(1, sizeof **event);
    (*event)->has_time = !(flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    free(event);
    return CUDA_SUCCESS;
}

static void stamp(void *event) {
    (*(CUevent *)event)->seconds = system_seconds();
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    forbid_capture("an event");
    if (event->has_time) enqueue(stream, stamp, &event, sizeof event);
    event->stream = stream;
    event->place = stream->queued;
    return CUDA_SUCCESS;
}

static void await(void *event) {
    run_until(((CUevent)event)->stream, ((CUevent)event)->place);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    forbid_capture("a wait for an event");
    if (event->stream && event->stream->has_collective) {
        event->stream->has_collective = false;
        await(event);
    }
    return enqueue(stream, await, event, sizeof *event);
}

// Only a wait that leaves the stream with nothing to do is a stall.
CUresult cuEventSynchronize(CUevent event) {
    forbid_capture("a wait");
    count_up(COUNT_WAITS, event->stream && event->place == event->stream->queued);
    await(event);
    return CUDA_SUCCESS;
}

// Every other query finds that the work is not done.
static bool is_ready(void) {
    static bool was_ready = true;
    return was_ready = !was_ready;
}

CUresult cuEventQuery(CUevent event) {
    return is_ready() ? cuEventSynchronize(event) : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamQuery(CUstream stream) {
    return is_ready() ? cuStreamSynchronize(stream) : CUDA_ERROR_NOT_READY;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    REQUIRE(start->has_time && end->has_time && end->stream->done >= end->place,
            "an event has no time");
    *milliseconds = (float)(1e3 * (end->seconds - start->seconds));
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    forbid_capture("another capture");
    captures++;
    stream->capture = calloc(1, sizeof *stream->capture);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    drop(graph->tasks);
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    captures--;
    *graph = stream->capture;
    stream->capture = NULL;
    if (!option("no_capture")) return CUDA_SUCCESS;
    cuGraphDestroy(*graph);
    *graph = NULL;
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    CUgraph copy = calloc(1, sizeof *copy);
    for (const Task *task = graph->tasks.first; task; task = task->next)
        append(&copy->tasks, task->work, task->arguments, task->size);
    *executable = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    return cuGraphDestroy((CUgraph)executable);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    count_up(COUNT_GRAPHS, 1);
    for (const Task *task = ((CUgraph)executable)->tasks.first; task; task = task->next)
        enqueue(stream, task->work, task->arguments, task->size);
    return CUDA_SUCCESS;
}
