// Running a launch on one core: block by block, and thread by thread.
//
// Blocks, and threads that do not cooperate, go from last to first, so that a kernel that relies on
// their order gives a wrong result. Threads that cooperate each have a stack, and take turns.
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <mutex>

#include "runtime.h"

Dim3 threadIdx, blockIdx, blockDim, gridDim;
uint64_t shuffled_values[MOST_THREADS];

namespace {

struct Thread {
  jmp_buf resume;
  ThreadState state;
  bool has_stack;
  // One cache line over a power of two, or else every stack would evict the others.
  alignas(64) char stack[32768 + 64];
};

Thread threads[MOST_THREADS];
Thread* current;
jmp_buf scheduler;
const Kernel* running;
void** running_arguments;
std::mutex one_launch_at_a_time;

void set_index(unsigned t) { threadIdx = {t % blockDim.x, t / blockDim.x, 0}; }

void serve_blocks() {
  for (;;) {
    running->run_thread(running_arguments);
    pause_thread(FINISHED);
  }
}

// Only the first turn uses setcontext, since it makes a system call and longjmp does not.
void give_turn(unsigned t) {
  current = &threads[t];
  set_index(t);
  if (_setjmp(scheduler)) return;
  if (current->has_stack) _longjmp(current->resume, 1);
  current->has_stack = true;
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = current->stack;
  start.uc_stack.ss_size = sizeof current->stack;
  makecontext(&start, serve_blocks, 0);
  setcontext(&start);
}

// Runs a warp until each of its threads has finished, or waits for the whole block.
void run_warp(unsigned first, unsigned end) {
  for (bool again = true; again;) {
    again = false;
    for (unsigned t = first; t < end; t++) {
      if (threads[t].state == READY || threads[t].state == AT_WARP_BARRIER) {
        give_turn(t);
        again |= threads[t].state == AT_WARP_BARRIER;
      }
    }
  }
}

void run_cooperating_block(unsigned size) {
  for (unsigned t = 0; t < size; t++) threads[t].state = READY;
  for (bool again = true; again;) {
    for (unsigned first = 0; first < size; first += warpSize) {
      run_warp(first, std::min(first + warpSize, size));
    }
    again = false;
    for (unsigned t = 0; t < size; t++) {
      if (threads[t].state == AT_BLOCK_BARRIER) {
        threads[t].state = READY;
        again = true;
      }
    }
  }
}

}  // namespace

void pause_thread(ThreadState state) {
  current->state = state;
  if (!_setjmp(current->resume)) _longjmp(scheduler, 1);
}

void run_grid(const Kernel& kernel, Dim3 grid, Dim3 block, void** arguments) {
  std::lock_guard<std::mutex> lock(one_launch_at_a_time);
  gridDim = grid, blockDim = block;
  running = &kernel, running_arguments = arguments;
  const unsigned size = block.x * block.y;
  for (unsigned y = 0; y < grid.y; y++) {
    for (unsigned x = grid.x; x--;) {
      blockIdx = {x, y, 0};
      if (kernel.cooperates) {
        run_cooperating_block(size);
        continue;
      }
      for (unsigned t = size; t--;) {
        set_index(t);
        kernel.run_thread(arguments);
      }
    }
  }
}
