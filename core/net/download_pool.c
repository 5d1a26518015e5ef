// Threads take files from a list, each over a connection of its own, while the caller watches.
#include "core/net/download_pool.h"

#include "core/base/log.h"
#include "core/base/system.h"
#include "core/formats/digest.h"
#include "core/formats/sha256.h"

#include <fcntl.h>
#include <nettle/md5.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PART ".part"

enum { MOST_THREADS = 16, FRAME_NANOSECONDS = 100000000 };

typedef struct {
    Storage *storage;
    Downloads downloads;
    int64_t total; // bytes; -1 if the server does not say
    _Atomic int64_t received;
    atomic_int next;
    atomic_bool cancel; // whoever sets it fills `error`
    Error *error;
    sem_t ended; // is posted by each thread
} Job;

static ShortText md5_of(Bytes bytes) {
    struct md5_ctx hash;
    uint8_t digest[MD5_DIGEST_SIZE];
    md5_init(&hash);
    FOR_STRETCH(part, bytes) {
        md5_update(&hash, part.size, part.data);
    }
    DIGEST(md5, &hash, digest);
    return digest_text(digest, sizeof digest);
}

static bool verify(Arena *arena, const Storage *storage, Download download, const Sink *sink,
                   const char *part, Error *error) {
    const char *sha256 = download.sha256 ? download.sha256 : sink->sha256.text;
    const char *wanted = *sha256 ? sha256 : sink->md5.text;
    Bytes bytes;
    if (!*wanted || !file_map(arena, part, &bytes, error)) return !failed(error);
    ShortText found = *sha256 ? sha256_of(bytes) : md5_of(bytes);
    if (str_equal(found.text, wanted)) return true;
    const char *problem = str_format(arena, "%s is not the expected file: its %s is %s, not %s",
                                     storage_place(storage, arena, download.file.name),
                                     *sha256 ? "SHA-256" : "MD5", found.text, wanted);
    if (download.may_be_damaged) {
        log_warning("%s", problem);
        return true;
    }
    unlink(part);
    fail(error, ERROR_DATA, "%s", problem);
    return error_hint(error, download.sha256
                                 ? "if the file was meant to change, so must its #sha256"
                                 : "try again; if it stays so, upload the file again");
}

static bool fetch(Arena *arena, Job *job, Storage *storage, Download download, Error *error) {
    const char *part = str_format(arena, "%s" PART, download.path);
    Sink sink = {.descriptor = lock_open(arena, part), .tally = &job->received};
    if (sink.descriptor < 0) return fail_errno(error, ERROR_RUN, "cannot write %s", part);
    sink.size = lseek(sink.descriptor, 0, SEEK_END);
    if (!storage_read(storage, download.file, &sink, error)) {
        if (storage->connection->fault == FAULT_CHANGED) unlink(part);
        return false;
    }
    return verify(arena, storage, download, &sink, part, error) &&
           ((fdatasync(sink.descriptor) == 0 && rename(part, download.path) == 0) ||
            fail_errno(error, ERROR_RUN, "cannot write %s", download.path));
}

static void give_up(Job *job, const Error *error, Fault fault) {
    if (atomic_exchange(&job->cancel, true)) return;
    *job->error = *error;
    job->storage->connection->fault = fault;
}

static void *work(void *context) {
    Job *job = context;
    Arena *arena = arena_new();
    Error error = {0};
    Storage *storage = storage_open(arena, job->storage->place, &job->cancel, &error);
    for (int i; !failed(&error) && !job->cancel && (i = job->next++) < job->downloads.count;) {
        Arena *of_file = arena_new();
        fetch(of_file, job, storage, job->downloads.items[i], &error);
        arena_free(of_file);
    }
    if (failed(&error)) give_up(job, &error, storage ? storage->connection->fault : FAULT_LASTING);
    arena_free(arena);
    sem_post(&job->ended);
    return NULL;
}

static void measure(Job *job) {
    Arena *arena = arena_new();
    for (int i = 0; i < job->downloads.count; i++) {
        Download download = job->downloads.items[i];
        struct stat part;
        if (stat(str_format(arena, "%s" PART, download.path), &part) == 0)
            job->received += part.st_size;
        job->total =
            download.file.size < 0 || job->total < 0 ? -1 : job->total + download.file.size;
    }
    arena_free(arena);
}

static bool check_room(const Job *job, Error *error) {
    Arena *arena = arena_new();
    struct statvfs disk;
    if (statvfs(path_parent(arena, job->downloads.items[0].path), &disk) == 0 && disk.f_blocks) {
        int64_t room = (int64_t)(disk.f_bavail * disk.f_frsize),
                needed = job->total - job->received;
        if (needed > room)
            fail(error, ERROR_RUN, "%s needs %s, and the disk has %s free", job->storage->place,
                 bytes_text(needed).text, bytes_text(room).text);
    }
    arena_free(arena);
    return !failed(error);
}

static void announce(const Job *job) {
    char files[32] = "";
    if (job->downloads.items[0].file.name[0])
        snprintf(files, sizeof files, "%d file%s, ", job->downloads.count,
                 job->downloads.count == 1 ? "" : "s");
    log_info("downloading %s (%s%s%s%s)", job->storage->place, files,
             job->total < 0 ? "size unknown" : bytes_text(job->total).text,
             job->received ? ", going on after " : "",
             job->received ? bytes_text(job->received).text : "");
}

static void show_progress(const Job *job, int64_t at_first, double seconds) {
    int64_t received = job->received;
    double rate = (double)(received - at_first) / seconds;
    if (job->total <= 0 || rate < 1) {
        log_progress("downloaded %s", bytes_text(received).text);
        return;
    }
    long long left = (long long)((double)max_i64(job->total - received, 0) / rate);
    log_progress("downloaded %s of %s  %s/s  %lld:%02lld left", bytes_text(received).text,
                 bytes_text(job->total).text, bytes_text((int64_t)rate).text, left / 60, left % 60);
}

static void watch(Job *job, int threads, int64_t at_first) {
    double began = system_seconds();
    while (threads) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        long nanoseconds = until.tv_nsec + FRAME_NANOSECONDS;
        until =
            (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
        if (sem_timedwait(&job->ended, &until) == 0)
            threads--;
        else
            show_progress(job, at_first, system_seconds() - began);
        Error stop = {0};
        if (!system_check_stop("the download", &stop)) give_up(job, &stop, FAULT_LASTING);
    }
    log_progress("%s", "");
}

bool download_pool_run(Storage *storage, Downloads downloads, Error *error) {
    Job job = {storage, downloads, .error = error};
    measure(&job);
    if (!check_room(&job, error)) return false;
    announce(&job);
    int64_t at_first = job.received;
    int64_t wanted = min_i64(min_i64(storage->most_connections, MOST_THREADS), downloads.count);
    pthread_t threads[MOST_THREADS];
    int started = 0;
    Error problem = {0};
    sem_init(&job.ended, 0, 0);
    while (started < wanted && thread_start(&threads[started], work, &job, &problem))
        started++;
    if (!started) give_up(&job, &problem, FAULT_LASTING);
    watch(&job, started, at_first);
    while (started)
        pthread_join(threads[--started], NULL);
    sem_destroy(&job.ended);
    return !failed(error);
}
