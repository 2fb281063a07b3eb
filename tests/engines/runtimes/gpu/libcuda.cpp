// A stand-in for NVIDIA's libcuda.so.1 that runs the kernels' host build.
//
// It is strict where a real driver would misbehave only sometimes: work waits until a synchronize,
// new memory holds rubbish, and calls outside a context or copies from pageable memory are refused.

#include <dlfcn.h>

#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

// What CUDA C++ gives the kernels.
#define __global__
#define __device__
thread_local struct Dim { unsigned x, y; } blockIdx, blockDim, threadIdx;
void atomicAdd(int* total, int value) { *total += value; }
unsigned short to_half(float value) { _Float16 half = value; unsigned short bits; memcpy(&bits, &half, 2); return bits; }
float from_half(unsigned short bits) { _Float16 half; memcpy(&half, &bits, 2); return half; }

using Work = std::function<void()>;
using Queue = std::vector<Work>;
using Kernel = std::function<Work(void** separate, char* packed)>;

template <class T> T argument(void** separate, char* packed, size_t& index, size_t& offset) {
    offset = (offset + alignof(T) - 1) / alignof(T) * alignof(T);
    T value;
    memcpy(&value, separate ? separate[index++] : packed + offset, sizeof value);
    offset += sizeof value;
    return value;
}

template <class... Types> Kernel host_kernel(void (*function)(Types...)) {
    return [function](void** separate, char* packed) -> Work {
        size_t index = 0, offset = 0;
        std::tuple<Types...> values{argument<Types>(separate, packed, index, offset)...};
        return [function, values] { std::apply(function, values); };
    };
}

#include "all_kernels.inc"  // written by the tests: the kernels' source, and `kernels`, a map of them by name

enum { OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, INVALID_CONTEXT = 201, NOT_FOUND = 500,
       NOT_READY = 600, NOT_SUPPORTED = 801, DURING_CAPTURE = 900 };
struct Stream { Queue waiting; Queue* capture = nullptr; };
using Blocks = std::map<uintptr_t, size_t>;
constexpr size_t GUARD_BYTES = 4096;

static Blocks device, pinned;
static std::map<std::string, long> calls;
static std::map<std::string, std::pair<int, int>> faults;  // calls to let pass, then the error to give
static std::recursive_mutex mutex;
static thread_local int context_depth, capturing;
static int context;

static int enter(const char* name, bool needs_context) {
    ++calls[name];
    if (needs_context && !context_depth) return INVALID_CONTEXT;
    auto fault = faults.find(name);
    return fault != faults.end() && fault->second.first-- == 0 ? fault->second.second : OK;
}
#define ANYWHERE std::lock_guard<std::recursive_mutex> lock(mutex); if (int error = enter(__func__, false)) return error
#define IN_CONTEXT std::lock_guard<std::recursive_mutex> lock(mutex); if (int error = enter(__func__, true)) return error

static bool holds(const Blocks& blocks, const void* start, size_t size) {
    auto after = blocks.upper_bound((uintptr_t)start);
    return after != blocks.begin() && (uintptr_t)start + size <= std::prev(after)->first + std::prev(after)->second;
}

static int allocate(Blocks& blocks, void** address, size_t size) {
    if (capturing) return DURING_CAPTURE;
    if (!size) return INVALID_VALUE;
    *address = memset(aligned_alloc(256, (size + GUARD_BYTES + 255) / 256 * 256), 0x7b, size + GUARD_BYTES);
    blocks[(uintptr_t)*address] = size;
    return OK;
}

static int release(Blocks& blocks, void* address) {
    auto block = blocks.find((uintptr_t)address);
    if (block == blocks.end()) return INVALID_VALUE;
    for (size_t i = 0; i < GUARD_BYTES; ++i)
        if (((char*)address)[block->second + i] != 0x7b) abort();  // a kernel wrote past the end
    blocks.erase(block);
    free(address);
    return OK;
}

static int enqueue(Stream* stream, Work work) {
    if (!stream) return INVALID_VALUE;  // the default stream would serialise with other programs' work
    (stream->capture ? *stream->capture : stream->waiting).push_back(work);
    return OK;
}

static void copy(const char* counter, void* to, const void* from, size_t size) {
    std::lock_guard<std::recursive_mutex> lock(mutex);
    ++calls[counter];
    memcpy(to, from, size);
}

static double now_ms() { return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

extern "C" {
long stand_in_calls(const char* name) { return calls[name]; }
long stand_in_blocks() { return device.size() + pinned.size(); }
int stand_in_has_context() { return context_depth > 0; }
int stand_in_is_capturing(Stream* stream) { return stream->capture != nullptr; }
int stand_in_is_allocated(void* start, size_t size) { std::lock_guard<std::recursive_mutex> lock(mutex); return holds(device, start, size); }
void stand_in_fail(const char* name, int after_calls, int error) { faults[name] = {after_calls, error}; }
int stand_in_enqueue(Stream* stream, void (*work)()) { IN_CONTEXT; return enqueue(stream, work); }

int cuInit(unsigned) { ANYWHERE; return OK; }
int cuDriverGetVersion(int* version) { *version = getenv("STAND_IN_CUDA") ? atoi(getenv("STAND_IN_CUDA")) : 13000; return OK; }
int cuGetErrorString(int, const char** text) { *text = "stand-in error"; return OK; }
int cuDeviceGet(int* handle, int index) { *handle = index; return OK; }
int cuDeviceGetName(char* name, int size, int) { strncpy(name, "Stand-in GPU", size); return OK; }
int cuDeviceGetAttribute(int* value, int attribute, int) { *value = attribute == 75 ? 8 : attribute == 76 ? 6 : 0; return OK; }
int cuDeviceComputeCapability(int* major, int* minor, int) { *major = 8; *minor = 6; return OK; }
int cuDevicePrimaryCtxRetain(void** handle, int) { *handle = &context; return OK; }
int cuDevicePrimaryCtxRelease_v2(int) { return OK; }
int cuCtxDetach(void*) { return OK; }
int cuCtxPushCurrent_v2(void*) { ++context_depth; return OK; }
int cuCtxPopCurrent_v2(void** handle) { IN_CONTEXT; --context_depth; if (handle) *handle = &context; return OK; }

int cuMemAlloc_v2(void** address, size_t size) { IN_CONTEXT; return allocate(device, address, size); }
int cuMemFree_v2(void* address) { IN_CONTEXT; return release(device, address); }
int cuMemHostAlloc(void** address, size_t size, unsigned) { IN_CONTEXT; return allocate(pinned, address, size); }
int cuMemFreeHost(void* address) { IN_CONTEXT; return release(pinned, address); }
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t size, Stream* stream) {
    IN_CONTEXT;
    return holds(device, to, size) && holds(pinned, from, size) ? enqueue(stream, [=] { copy("uploads", to, from, size); }) : INVALID_VALUE;
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t size, Stream* stream) {
    IN_CONTEXT;
    return holds(pinned, to, size) && holds(device, from, size) ? enqueue(stream, [=] { copy("downloads", to, from, size); }) : INVALID_VALUE;
}

int cuModuleLoadData(void** module, const char* image) { IN_CONTEXT; *module = &kernels; return memcmp(image, "\177ELF", 4) ? INVALID_IMAGE : OK; }
int cuModuleLoadDataEx(void** module, const char* image, unsigned, void*, void**) { return cuModuleLoadData(module, image); }
int cuModuleUnload(void*) { return OK; }
int cuModuleGetFunction(Kernel** kernel, void*, const char* name) {
    IN_CONTEXT;
    if (!kernels.count(name)) return NOT_FOUND;
    *kernel = &kernels[name];
    return OK;
}
int cuFuncSetBlockShape(Kernel*, int, int, int) { return OK; }
int cuLaunchKernel(Kernel* kernel, unsigned columns, unsigned rows, unsigned, unsigned block_x, unsigned block_y, unsigned,
                   unsigned, Stream* stream, void** separate, void** extra) {
    IN_CONTEXT;
    Work thread = (*kernel)(separate, separate ? nullptr : (char*)extra[1]);
    return enqueue(stream, [=] {
        blockDim = {block_x, block_y};
        for (unsigned y = 0; y < rows * block_y; ++y)
            for (unsigned x = 0; x < columns * block_x; ++x) {
                blockIdx = {x / block_x, y / block_y};
                threadIdx = {x % block_x, y % block_y};
                thread();
            }
    });
}

int cuStreamCreate(Stream** stream, unsigned) { IN_CONTEXT; *stream = new Stream; return OK; }
int cuStreamDestroy_v2(Stream* stream) { delete stream; return OK; }
int cuStreamSynchronize(Stream* stream) {
    { IN_CONTEXT; }  // the work runs outside the lock, as other streams go on meanwhile
    if (stream->capture) return DURING_CAPTURE;
    for (Work& work : Queue(std::move(stream->waiting))) work();
    stream->waiting.clear();
    return OK;
}
int cuStreamBeginCapture_v2(Stream* stream, int) { IN_CONTEXT; stream->capture = new Queue; ++capturing; return OK; }
int cuStreamEndCapture(Stream* stream, Queue** graph) { IN_CONTEXT; *graph = stream->capture; stream->capture = nullptr; --capturing; return OK; }
int cuGraphInstantiateWithFlags(Queue** executable, Queue* graph, unsigned long long) { IN_CONTEXT; *executable = new Queue(*graph); return OK; }
int cuGraphLaunch(Queue* executable, Stream* stream) { IN_CONTEXT; for (Work& work : *executable) enqueue(stream, work); return OK; }
int cuGraphDestroy(Queue* graph) { delete graph; return OK; }
int cuGraphExecDestroy(Queue* executable) { delete executable; return OK; }

int cuEventCreate(double** event, unsigned) { IN_CONTEXT; *event = new double(0); return OK; }
int cuEventRecord(double* event, Stream* stream) { IN_CONTEXT; return enqueue(stream, [=] { *event = now_ms(); }); }
int cuEventElapsedTime_v2(float* ms, double* start, double* end) { *ms = *end - *start; return *start && *end ? OK : NOT_READY; }
int cuEventDestroy_v2(double* event) { delete event; return OK; }

int cuGetProcAddress_v2(const char* name, void** function, int, uint64_t, int* status) {
    Dl_info self;
    dladdr((void*)cuInit, &self);
    void* library = dlopen(self.dli_fname, RTLD_NOW);
    *function = dlsym(library, (std::string(name) + "_v2").c_str());
    if (!*function) *function = dlsym(library, name);
    if (status) *status = !*function;
    return OK;
}
}
