// What the runtime, the threads of a launch and the kernels share.
#pragma once
#include <stdint.h>

struct Dim3 {
  unsigned x, y, z;
};

// What a compiled module exports for each of its kernels.
struct Kernel {
  const char* name;
  void (*run_thread)(void** arguments);
  int64_t (*largest_array)(void** arguments);
  bool cooperates;  // its threads wait for one another
};

struct Machine {
  int64_t memory;  // bytes, of each device
  int64_t pinned;  // bytes of host memory that are pinned now
  void (*observer)(const char* kind, const char* name, int64_t size, int64_t stream, int device);
};

enum ThreadState { READY, AT_WARP_BARRIER, AT_BLOCK_BARRIER, FINISHED };

const unsigned MOST_THREADS = 1024;  // in a block
const int warpSize = 32;

extern "C" {
extern Dim3 threadIdx, blockIdx, blockDim, gridDim;
extern uint64_t shuffled_values[MOST_THREADS];

// Lets the block's other threads run, until this one may go on.
void pause_thread(ThreadState state);
void run_grid(const Kernel& kernel, Dim3 grid, Dim3 block, void** arguments);
}
