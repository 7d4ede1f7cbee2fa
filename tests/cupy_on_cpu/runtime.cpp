// The functions of CUDA's runtime and driver that CuPy calls, on host memory.
// Each has CUDA's name after "on_cpu_". All work is done at once, whatever its stream.
#include "runtime.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

extern "C" {
Machine machine;
}

namespace {

enum Status { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INITIALIZATION_ERROR = 3 };
enum Direction { TO_DEVICE = 1, TO_HOST = 2 };

const int DEVICES = 2;
const int VERSION = 13000;
const size_t ALIGNMENT = 512;
const int PINNED = -1;  // in the place of a device

struct Allocation {
  size_t size;
  int device;
};

std::map<char*, Allocation> allocations;
std::map<int, int64_t> used;  // bytes, by device
std::mutex allocating;
std::atomic<int64_t> last_handle{100};
thread_local int current_device = 0;
thread_local bool copy_has_waited = false;  // and nothing has been asked for since

// As with a real driver, a process that was forked after CUDA started cannot use it.
Status started() {
  static const pid_t owner = getpid();
  return getpid() == owner ? SUCCESS : INITIALIZATION_ERROR;
}

Status report(const char* kind, const char* name, int64_t size, int64_t stream) {
  copy_has_waited = false;
  if (machine.observer) machine.observer(kind, name, size, stream, current_device);
  return started();
}

Status allocate(char** address, size_t size, int device) {
  std::lock_guard<std::mutex> lock(allocating);
  if (device != PINNED && used[device] + int64_t(size) > machine.memory) return OUT_OF_MEMORY;
  *address = static_cast<char*>(aligned_alloc(ALIGNMENT, (size / ALIGNMENT + 1) * ALIGNMENT));
  memset(*address, 0xA5, size);  // so that a read of what was never written shows
  allocations[*address] = {size, device};
  used[device] += size;
  machine.pinned = used[PINNED];
  return started();
}

Status release(char* address) {
  std::lock_guard<std::mutex> lock(allocating);
  if (auto found = allocations.find(address); found != allocations.end()) {
    used[found->second.device] -= found->second.size;
    machine.pinned = used[PINNED];
    allocations.erase(found);
    free(address);
  }
  return SUCCESS;
}

template <class T>
Status give(T* place, T value) {
  *place = value;
  return started();
}

}  // namespace

extern "C" {

// Devices

int on_cpu_cudaGetDevice(int* device) { return give(device, current_device); }
int on_cpu_cudaGetDeviceCount(int* count) { return give(count, DEVICES); }
int on_cpu_cudaRuntimeGetVersion(int* version) { return give(version, VERSION); }
int on_cpu_cudaDriverGetVersion(int* version) { return give(version, VERSION); }
int on_cpu_getLocalRuntimeVersion(int* version) { return give(version, VERSION); }
int on_cpu_cuCtxGetCurrent(int64_t* context) { return give<int64_t>(context, 1); }
int on_cpu_cudaGetLastError() { return SUCCESS; }

int on_cpu_cudaSetDevice(int device) {
  return device < DEVICES ? give(&current_device, device) : INVALID_VALUE;
}

int on_cpu_cudaDeviceGetAttribute(int* value, int attribute, int) {
  switch (attribute) {
    case 1: return give(value, int(MOST_THREADS));
    case 8: return give(value, 48 << 10);  // shared memory of a block
    case 10: return give(value, warpSize);
    case 16: return give(value, 108);  // multiprocessors
    case 75: return give(value, 8);    // compute capability, major
    default: return give(value, 0);
  }
}

int on_cpu_cudaGetDeviceProperties(char* properties, int) {
  const size_t TOTAL_MEMORY_AT = 288, WARP_SIZE_AT = 308, LEAST_SIZE = 900;  // of cudaDeviceProp
  memset(properties, 0, LEAST_SIZE);
  strcpy(properties, "CPU stand-in");
  memcpy(properties + TOTAL_MEMORY_AT, &machine.memory, sizeof machine.memory);
  memcpy(properties + WARP_SIZE_AT, &warpSize, sizeof warpSize);
  return started();
}

const char* on_cpu_cudaGetErrorName(int status) {
  switch (status) {
    case INVALID_VALUE: return "cudaErrorInvalidValue";
    case OUT_OF_MEMORY: return "cudaErrorMemoryAllocation";
    case INITIALIZATION_ERROR: return "cudaErrorInitializationError";
    default: return "cudaErrorNotSupported";
  }
}

const char* on_cpu_cudaGetErrorString(int) { return "reported by the CPU stand-in"; }
int on_cpu_cuGetErrorName(int status, const char** name) {
  *name = on_cpu_cudaGetErrorName(status);
  return SUCCESS;
}
int on_cpu_cuGetErrorString(int status, const char** text) {
  *text = on_cpu_cudaGetErrorString(status);
  return SUCCESS;
}

// Memory

int on_cpu_cudaMalloc(char** address, size_t size) { return allocate(address, size, current_device); }
int on_cpu_cudaHostAlloc(char** address, size_t size) { return allocate(address, size, PINNED); }
int on_cpu_cudaFree(char* address) { return release(address); }
int on_cpu_cudaFreeHost(char* address) { return release(address); }

int on_cpu_cudaMemGetInfo(size_t* free, size_t* total) {
  std::lock_guard<std::mutex> lock(allocating);
  *total = machine.memory;
  return give<size_t>(free, std::max<int64_t>(0, machine.memory - used[current_device]));
}

struct PointerAttributes {
  enum { UNREGISTERED, HOST, DEVICE } type;
  int device;
  void *on_device, *on_host;
};

int on_cpu_cudaPointerGetAttributes(PointerAttributes* attributes, char* address) {
  std::lock_guard<std::mutex> lock(allocating);
  *attributes = {};
  auto next = allocations.upper_bound(address);
  if (next == allocations.begin()) return SUCCESS;
  auto [start, allocation] = *--next;
  if (address >= start + allocation.size) return SUCCESS;
  if (allocation.device == PINNED) {
    *attributes = {PointerAttributes::HOST, 0, address, address};
  } else {
    *attributes = {PointerAttributes::DEVICE, allocation.device, address, nullptr};
  }
  return SUCCESS;
}

int on_cpu_cudaMemcpyAsync(void* target, void* source, size_t size, int direction, int64_t stream) {
  memmove(target, source, size);
  const char* kind = direction == TO_HOST     ? "to host"
                     : direction == TO_DEVICE ? "to device"
                                              : "within device";
  const Status status = report(kind, "copy", size, stream);
  PointerAttributes memory;
  on_cpu_cudaPointerGetAttributes(&memory, static_cast<char*>(target));
  if (direction == TO_HOST && memory.type == PointerAttributes::UNREGISTERED) {
    report("wait", "copy", 0, stream);  // CUDA cannot queue a copy into memory that is not pinned
    copy_has_waited = true;
  }
  return status;
}

int on_cpu_cudaStreamSynchronize(int64_t stream) {
  return copy_has_waited ? started() : report("wait", "stream", 0, stream);
}

int on_cpu_cudaMemcpy(void* target, void* source, size_t size, int direction) {
  on_cpu_cudaMemcpyAsync(target, source, size, direction, 0);
  return on_cpu_cudaStreamSynchronize(0);
}

int on_cpu_cudaMemsetAsync(void* target, int byte, size_t size, int64_t stream) {
  memset(target, byte, size);
  return report("fill", "memset", size, stream);
}

// Streams and events

int on_cpu_cudaStreamCreate(int64_t* stream) { return give<int64_t>(stream, ++last_handle); }
int on_cpu_cudaStreamCreateWithFlags(int64_t* stream) { return on_cpu_cudaStreamCreate(stream); }
int on_cpu_cudaStreamCreateWithPriority(int64_t* stream) { return on_cpu_cudaStreamCreate(stream); }
int on_cpu_cudaEventCreateWithFlags(int64_t* event) { return give<int64_t>(event, ++last_handle); }
int on_cpu_cudaStreamGetFlags(int64_t, unsigned* flags) { return give(flags, 1u); }
int on_cpu_cudaStreamIsCapturing(int64_t, int* status) { return give(status, 0); }
int on_cpu_cudaDeviceSynchronize() { return report("wait", "device", 0, 0); }
int on_cpu_cudaEventSynchronize() { return report("wait", "event", 0, 0); }
int on_cpu_cudaStreamDestroy() { return SUCCESS; }
int on_cpu_cudaStreamWaitEvent() { return SUCCESS; }
int on_cpu_cudaEventDestroy() { return SUCCESS; }
int on_cpu_cudaEventRecord() { return SUCCESS; }
int on_cpu_cudaEventQuery() { return SUCCESS; }

// Kernels. A module's "image" is the path of a library that g++ built.

int on_cpu_cuModuleLoadData(void** module, const char* path) {
  if ((*module = dlopen(path, RTLD_NOW))) return started();
  fprintf(stderr, "%s\n", dlerror());
  return INVALID_VALUE;
}

int on_cpu_cuModuleUnload() { return SUCCESS; }

int on_cpu_cuModuleGetFunction(void** kernel, void* module, const char* name) {
  *kernel = dlsym(module, (std::string(name) + "_on_cpu").c_str());
  return *kernel ? SUCCESS : INVALID_VALUE;
}

int on_cpu_cuLaunchKernel(const Kernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned,
                          int64_t stream, void** arguments) {
  const unsigned threads = block_x * block_y;
  const bool fits = grid_x && grid_x <= INT32_MAX && grid_y && grid_y <= 65535 && threads &&
                    threads <= MOST_THREADS;
  if (!fits || grid_z != 1 || block_z != 1) return INVALID_VALUE;
  if (Status status = report("launch", kernel->name, kernel->largest_array(arguments), stream)) {
    return status;
  }
  run_grid(*kernel, {grid_x, grid_y, 1}, {block_x, block_y, 1}, arguments);
  return SUCCESS;
}
}
