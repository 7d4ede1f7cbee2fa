// What CUDA C++ has built in, for g++. Every kernel is compiled after this file.
#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#include "runtime.h"

#define __device__
#define __host__
#define __global__
#define __forceinline__ inline
#define __shared__ static  // one block runs at a time
#define __constant__ static
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __CUDACC_VER_MAJOR__ 13

// Barriers and shuffles

inline void __syncthreads() { pause_thread(AT_BLOCK_BARRIER); }
inline void __syncwarp(unsigned = 0) { pause_thread(AT_WARP_BARRIER); }

inline int lane_of_thread() { return threadIdx.x % warpSize; }

template <class T>
T value_in_lane(T value, int lane) {
  memcpy(&shuffled_values[threadIdx.x], &value, sizeof value);
  __syncwarp();
  if (0 <= lane && lane < warpSize) {
    memcpy(&value, &shuffled_values[threadIdx.x - lane_of_thread() + lane], sizeof value);
  }
  __syncwarp();
  return value;
}

template <class T>
T __shfl_up_sync(unsigned, T value, int distance, int = warpSize) {
  return value_in_lane(value, lane_of_thread() - distance);
}

template <class T>
T __shfl_xor_sync(unsigned, T value, int bits, int = warpSize) {
  return value_in_lane(value, lane_of_thread() ^ bits);
}

// Atomics. Only one thread runs at a time, so they need do nothing special.

#define ATOMIC(name, T, updated)       \
  inline T name(T* address, T value) { \
    const T old = *address;            \
    *address = updated;                \
    return old;                        \
  }

#define INTEGER_ATOMICS(T)                              \
  ATOMIC(atomicAdd, T, old + value)                     \
  ATOMIC(atomicOr, T, old | value)                      \
  ATOMIC(atomicMin, T, std::min(old, value))            \
  ATOMIC(atomicMax, T, std::max(old, value))            \
  inline T atomicCAS(T* address, T expected, T value) { \
    const T old = *address;                             \
    if (old == expected) *address = value;              \
    return old;                                         \
  }

INTEGER_ATOMICS(int)
INTEGER_ATOMICS(unsigned)
INTEGER_ATOMICS(unsigned long long)
ATOMIC(atomicAdd, float, old + value)
ATOMIC(atomicAdd, double, old + value)

// Arithmetic

#define EXTREMES(T, least, greatest)               \
  inline T min(T a, T b) { return least(a, b); } \
  inline T max(T a, T b) { return greatest(a, b); }

EXTREMES(int, std::min, std::max)
EXTREMES(unsigned, std::min, std::max)
EXTREMES(long, std::min, std::max)
EXTREMES(unsigned long, std::min, std::max)
EXTREMES(long long, std::min, std::max)
EXTREMES(unsigned long long, std::min, std::max)
EXTREMES(float, fminf, fmaxf)
EXTREMES(double, fmin, fmax)

#define SAME_BITS(name, From, To)           \
  inline To name(From value) {              \
    To result;                              \
    memcpy(&result, &value, sizeof result); \
    return result;                          \
  }

SAME_BITS(__int_as_float, int, float)
SAME_BITS(__uint_as_float, unsigned, float)
SAME_BITS(__float_as_int, float, int)
SAME_BITS(__float_as_uint, float, unsigned)
SAME_BITS(__longlong_as_double, long long, double)
SAME_BITS(__double_as_longlong, double, long long)

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }

// The check that building.py adds to the arrays of cupyx.jit

template <class T>
void check_index(const T* data, ptrdiff_t index, ptrdiff_t size) {
  if (index < 0 || index >= size || reinterpret_cast<size_t>(data) % sizeof(T)) {
    fprintf(stderr, "a kernel took cell %td of %td, at %p\n", index, size, data);
    abort();
  }
}

// Calling a kernel with the array of pointers that a launch is given

template <class Array>
auto cells_of(const Array& array, int) -> decltype(array.strides(), int64_t()) {
  return array.size();
}

template <class Other>
int64_t cells_of(const Other&, long) {
  return 0;
}

template <class... Parameters, class Use, size_t... At>
auto unpacked(Use use, void** arguments, std::index_sequence<At...>) {
  return use(*static_cast<std::remove_cv_t<Parameters>*>(arguments[At])...);
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), void** arguments) {
  unpacked<Parameters...>(kernel, arguments, std::index_sequence_for<Parameters...>());
}

template <class... Parameters>
int64_t largest_array(void (*)(Parameters...), void** arguments) {
  auto largest = [](auto&... each) { return std::max<int64_t>({0, cells_of(each, 0)...}); };
  return unpacked<Parameters...>(largest, arguments, std::index_sequence_for<Parameters...>());
}

#define EXPORT_KERNEL(name, cooperates)                                       \
  static void name##_thread(void** arguments) { call(name, arguments); }      \
  static int64_t name##_largest(void** arguments) { return largest_array(name, arguments); } \
  extern "C" const Kernel name##_on_cpu = {#name, name##_thread, name##_largest, cooperates};
