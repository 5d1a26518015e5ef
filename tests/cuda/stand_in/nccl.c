// NCCL, over the program's own ranks.
#include "core/base/ranks.h"
#include "tests/cuda/stand_in/stand_in.h"

#ifdef HAS_NCCL

// nccl.h declares these two without their empty lists of arguments.
ncclResult_t ncclGroupStart(void), ncclGroupEnd(void); // NOLINT(readability-redundant-declaration)

static const ncclUniqueId the_id = {"the stand-in's"};
static int groups, communicators;

const char *ncclGetErrorString(ncclResult_t result) {
    return "an error of the stand-in's";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    REQUIRE(ranks_lead(), "a second rank makes an id");
    *id = the_id;
    return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *communicator, int count, ncclUniqueId id, int rank) {
    REQUIRE(memcmp(&id, &the_id, sizeof id) == 0, "a rank lacks the id");
    REQUIRE(count == ranks_count() && rank == ranks_own(), "a rank joins under another's number");
    *communicator = (ncclComm_t)&communicators;
    communicators++;
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
    communicators--;
    return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t *result) {
    *result = ncclSuccess;
    return ncclSuccess;
}

ncclResult_t ncclGroupStart(void) {
    groups++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) {
    REQUIRE(groups--, "a group ends that has not begun");
    return ncclSuccess;
}

typedef struct {
    const void *from;
    void *to;
    int64_t count;
} Sum;

// If the ranks part, the program's next wait says so.
static void sum(void *arguments) {
    const Sum *own = arguments;
    int64_t bytes = own->count * (int64_t)sizeof(float);
    Summand summand = {memmove(reach(own->to, bytes), reach(own->from, bytes), (size_t)bytes),
                       own->count};
    if (ranks_start_sums(&summand, 1, &(Error){0})) ranks_finish_sums(&(Error){0});
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t communicator, cudaStream_t stream) {
    REQUIRE(communicators == 1 && communicator == (ncclComm_t)&communicators,
            "there is no such communicator");
    REQUIRE(type == ncclFloat32 && op == ncclSum, "the stand-in only sums float32");
    enqueue_collective((CUstream)stream, sum, &(Sum){from, to, (int64_t)count}, sizeof(Sum));
    return ncclSuccess;
}

#endif
