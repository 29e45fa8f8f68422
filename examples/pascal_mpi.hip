// An ordinary MPI program, in which each rank has a device and computes a part of a row of Pascal's triangle.
//
//   hipcc --offload-arch=gfx1030 pascal_mpi.hip $(pkg-config --cflags --libs ompi-cxx) -o pascal_mpi
//   mpirun -n 3 lazyhip run --devices 3 --trace trace.json -- ./pascal_mpi
//
// Each step needs one cell of the rank on the left. On the same machine the kernel reads that rank's memory, through
// an IPC handle. From another machine, or with the argument `messages`, the cell comes in a message.

#include <hip/hip_runtime.h>
#include <mpi.h>

#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <vector>

constexpr int ROW = 60;

__global__ void next_row(const uint64_t *left, const uint64_t *row, uint64_t *next) {
    unsigned i = threadIdx.x;
    next[i] = row[i] + (i ? row[i - 1] : *left);
}

static void check(hipError_t status) {
    if (status == hipSuccess) return;
    fprintf(stderr, "pascal_mpi: %s\n", hipGetErrorName(status));
    MPI_Abort(MPI_COMM_WORLD, 1);
}

// What a rank tells the others.
struct Card {
    // The lowest rank on its machine.
    int machine;
    hipIpcMemHandle_t rows;
    hipIpcEventHandle_t row_done;
};

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, ranks, local_rank, devices;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm machine;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    check(hipGetDeviceCount(&devices));
    check(hipSetDevice(local_rank % devices));

    // Two rows that take turns, and a cell for what comes in a message.
    const int cells = ROW / ranks + 1;
    std::vector<uint64_t> values(2 * cells + 1);
    values[0] = rank == 0;
    uint64_t *rows;
    hipEvent_t row_done;
    check(hipMalloc(&rows, values.size() * sizeof *rows));
    check(hipMemcpy(rows, values.data(), values.size() * sizeof *rows, hipMemcpyHostToDevice));
    check(hipEventCreateWithFlags(&row_done, hipEventInterprocess | hipEventDisableTiming));
    uint64_t *received = rows + 2 * cells;

    Card own{rank};
    if (argc < 2 || strcmp(argv[1], "messages") != 0) MPI_Bcast(&own.machine, 1, MPI_INT, 0, machine);
    check(hipIpcGetMemHandle(&own.rows, rows));
    check(hipIpcGetEventHandle(&own.row_done, row_done));
    std::vector<Card> cards(ranks);
    MPI_Allgather(&own, sizeof own, MPI_BYTE, cards.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD);

    // The neighbours on this machine are reached by their handles, and the others by their ranks.
    uint64_t *left_rows = nullptr;
    std::vector<hipEvent_t> neighbours_done;
    int from = MPI_PROC_NULL, to = MPI_PROC_NULL;
    for (int other : {rank - 1, rank + 1}) {
        if (other < 0 || other == ranks) continue;
        if (cards[other].machine != own.machine) {
            (other < rank ? from : to) = other;
            continue;
        }
        neighbours_done.emplace_back();
        check(hipIpcOpenEventHandle(&neighbours_done.back(), cards[other].row_done));
        if (other < rank) check(hipIpcOpenMemHandle((void **)&left_rows, cards[other].rows, hipIpcMemLazyEnablePeerAccess));
    }

    for (int step = 0; step < ROW; step++) {
        const int row = step % 2 * cells, last = row + cells - 1;
        // A wait is for the latest recording, so the neighbours must have made theirs.
        check(hipEventRecord(row_done, nullptr));
        MPI_Barrier(machine);
        for (hipEvent_t done : neighbours_done) check(hipStreamWaitEvent(nullptr, done, 0));

        uint64_t out = 0, in = 0;
        if (to != MPI_PROC_NULL) check(hipMemcpy(&out, rows + last, sizeof out, hipMemcpyDeviceToHost));
        MPI_Sendrecv(&out, 1, MPI_UINT64_T, to, 0, &in, 1, MPI_UINT64_T, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (from != MPI_PROC_NULL) check(hipMemcpy(received, &in, sizeof in, hipMemcpyHostToDevice));

        next_row<<<1, cells>>>(left_rows ? left_rows + last : received, rows + row, rows + (cells - row));
        check(hipGetLastError());
    }
    check(hipMemcpy(values.data(), rows + ROW % 2 * cells, cells * sizeof *rows, hipMemcpyDeviceToHost));

    // What was opened is closed before its owner frees it.
    if (left_rows) check(hipIpcCloseMemHandle(left_rows));
    for (hipEvent_t done : neighbours_done) check(hipEventDestroy(done));
    MPI_Barrier(machine);
    check(hipEventDestroy(row_done));
    check(hipFree(rows));

    std::vector<uint64_t> all(cells * ranks);
    MPI_Gather(values.data(), cells, MPI_UINT64_T, all.data(), cells, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    uint64_t sum = 0;
    for (uint64_t value : all) sum += value;
    if (rank == 0) printf("row %d has %" PRIu64 " in the middle, and adds up to %" PRIu64 "\n", ROW, all[ROW / 2], sum);
    MPI_Comm_free(&machine);
    MPI_Finalize();
}
