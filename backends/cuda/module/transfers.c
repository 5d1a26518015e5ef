// Copies between the host and the GPU without stalling either.
//
// An upload is put in pinned memory, crosses on a stream of its own while earlier work runs, and
// waits in the GPU's memory until its turn comes. Two such buffers take turns, so the host fills
// one while the GPU empties the other.
#include "backends/cuda/module/gpu.h"

enum {
    BUFFER_BYTES = 64 << 20,
    SMALL_BYTES = 4 << 10, // crosses sooner than a second copy would start
    PIECE_ALIGNMENT = 256,
    MAILBOX_BYTES = 16 << 10,
};

typedef struct {
    char *pinned, *staged;
    CUevent emptied;
} TransferBuffer;

typedef struct {
    char *pinned;
    int64_t bytes;
    CUevent filled;
} Mailbox;

struct Transfers {
    CUstream stream;
    CUevent crossed;
    TransferBuffer buffers[2];
    int current;
    int64_t used; // of the current buffer
    Mailbox mailboxes[MOST_DELIVERIES];
    int64_t tickets;
};

static void free_pinned(void *memory) {
    api.cuMemFreeHost(memory);
}

bool transfers_open(Gpu *gpu, Error *error) {
    Transfers *self = gpu->transfers = NEW(gpu->arena, Transfers);
    char *pinned;
    if (!DRIVER(error, cuMemAllocHost, (void **)&pinned,
                2 * BUFFER_BYTES + MOST_DELIVERIES * MAILBOX_BYTES))
        return false;
    arena_defer(gpu->arena, free_pinned, pinned);
    gpu_new_stream(gpu, &self->stream, error);
    gpu_new_event(gpu, CU_EVENT_DISABLE_TIMING, &self->crossed, error);
    for (int i = 0; i < COUNT_OF(self->buffers); i++, pinned += BUFFER_BYTES) {
        self->buffers[i] = (TransferBuffer){pinned, gpu_new_memory(gpu, BUFFER_BYTES, error)};
        gpu_new_event(gpu, CU_EVENT_DISABLE_TIMING, &self->buffers[i].emptied, error);
    }
    for (int i = 0; i < MOST_DELIVERIES; i++, pinned += MAILBOX_BYTES) {
        self->mailboxes[i].pinned = pinned;
        gpu_new_event(gpu, CU_EVENT_DISABLE_TIMING, &self->mailboxes[i].filled, error);
    }
    return !failed(error);
}

static bool swap_buffers(const Gpu *gpu, Error *error) {
    Transfers *self = gpu->transfers;
    CUevent left = self->buffers[self->current].emptied;
    self->current = !self->current;
    self->used = 0;
    return DRIVER(error, cuEventRecord, left, gpu->stream) &&
           gpu_wait(gpu, self->buffers[self->current].emptied, error);
}

static bool upload_piece(const Gpu *gpu, void *to, const void *from, size_t bytes, Error *error) {
    Transfers *self = gpu->transfers;
    if (self->used + (int64_t)bytes > BUFFER_BYTES && !swap_buffers(gpu, error)) return false;
    const TransferBuffer *buffer = &self->buffers[self->current];
    const void *pinned = memcpy(buffer->pinned + self->used, from, bytes);
    CUdeviceptr staged = address_of(buffer->staged + self->used);
    self->used += round_up((int64_t)bytes, PIECE_ALIGNMENT);
    if (bytes <= SMALL_BYTES)
        return DRIVER(error, cuMemcpyHtoDAsync, address_of(to), pinned, bytes, gpu->stream);
    return DRIVER(error, cuMemcpyHtoDAsync, staged, pinned, bytes, self->stream) &&
           DRIVER(error, cuEventRecord, self->crossed, self->stream) &&
           DRIVER(error, cuStreamWaitEvent, gpu->stream, self->crossed, 0) &&
           DRIVER(error, cuMemcpyDtoDAsync, address_of(to), staged, bytes, gpu->stream);
}

bool gpu_upload(void *self, void *to, const void *from, int64_t bytes, Error *error) {
    for (int64_t done = 0; done < bytes; done += BUFFER_BYTES)
        if (!upload_piece(self, (char *)to + done, (const char *)from + done,
                          (size_t)min_i64(bytes - done, BUFFER_BYTES), error))
            return false;
    return true;
}

bool gpu_download(void *self, void *to, const void *from, int64_t bytes, Error *error) {
    const Gpu *gpu = self;
    // A copy to memory that is not pinned waits by itself, with no timeout.
    if (gpu->collective && !gpu_wait(gpu, NULL, error)) return false;
    return DRIVER(error, cuMemcpyDtoHAsync, to, address_of(from), (size_t)bytes, gpu->stream) &&
           DRIVER(error, cuStreamSynchronize, gpu->stream);
}

bool gpu_send(void *self, const void *from, int64_t bytes, int64_t *ticket, Error *error) {
    const Gpu *gpu = self;
    if (bytes > MAILBOX_BYTES) return fail(error, ERROR_RUN, "a step logs too many values");
    *ticket = gpu->transfers->tickets++;
    Mailbox *mailbox = &gpu->transfers->mailboxes[*ticket % MOST_DELIVERIES];
    mailbox->bytes = bytes;
    return DRIVER(error, cuMemcpyDtoHAsync, mailbox->pinned, address_of(from), (size_t)bytes,
                  gpu->stream) &&
           DRIVER(error, cuEventRecord, mailbox->filled, gpu->stream);
}

bool gpu_receive(void *self, void *to, int64_t ticket, Error *error) {
    const Mailbox *mailbox = &((Gpu *)self)->transfers->mailboxes[ticket % MOST_DELIVERIES];
    if (!gpu_wait(self, mailbox->filled, error)) return false;
    memcpy(to, mailbox->pinned, (size_t)mailbox->bytes);
    return true;
}
