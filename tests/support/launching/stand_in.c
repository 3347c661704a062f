/* NVIDIA's libraries, as far as XLA needs them to compile, load and launch a kernel. launching_rig.py has the settings.
   Device memory is host memory, and a kernel does nothing. One of the capitalised macros below selects a library. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_GPUS 16
#define SUCCEEDS(name) int name(void) { return 0; }
#define GIVES(name, value) int name(int *out) { *out = (value); return 0; }
#define GIVES_HANDLE(name) int name(void **out) { *out = calloc(1, 64); return 0; }

static const char *setting(const char *name, const char *otherwise) { return getenv(name) ? getenv(name) : otherwise; }

static int numbers(const char *text, int found[MAX_GPUS]) {
  int count = 0, used;
  for (; count < MAX_GPUS && sscanf(text, "%d%n", &found[count], &used) == 1; count++)
    text += used + (text[used] == ',');
  return count;
}

static int installed(int capabilities[MAX_GPUS]) { return numbers(setting("RIG_GPUS", "80"), capabilities); }

static int is_listed(const char *variable, int card) {
  int cards[MAX_GPUS], count = numbers(setting(variable, ""), cards);
  while (count--)
    if (cards[count] == card) return 1;
  return 0;
}

/* The cards that CUDA shows. Where some are in MIG mode and none is chosen, it shows only those. */
static int visible(int cards[MAX_GPUS]) {
  int all[MAX_GPUS], total = installed(all), count = 0;
  if (getenv("CUDA_VISIBLE_DEVICES")) {
    int chosen = numbers(getenv("CUDA_VISIBLE_DEVICES"), cards);
    while (count < chosen && cards[count] >= 0 && cards[count] < total) count++;
    return count;
  }
  for (int card = 0; card < total; card++)
    if (!getenv("RIG_MIG") || is_listed("RIG_MIG", card)) cards[count++] = card;
  return count;
}

static int card_of(int device) { int cards[MAX_GPUS]; visible(cards); return cards[device]; }
static int capability(int card) { int all[MAX_GPUS]; installed(all); return all[card]; }
static int device_count(void) { int cards[MAX_GPUS]; return visible(cards); }

#ifdef DRIVER
enum { NO_DEVICE = 100, INVALID_DEVICE = 101, NO_BINARY_FOR_GPU = 209, NOT_SUPPORTED = 801, UNKNOWN = 999 };
static const size_t MEMORY = 8ul << 30;
static char contexts[MAX_GPUS];
static __thread char *current;

static int current_device(void) { return current ? current - contexts : 0; }

int cuInit(unsigned flags) {
  static int started;
  for (int device = 0; device < device_count(); device++)
    if (is_listed("RIG_DEAD", card_of(device))) return UNKNOWN;
  if (!started++) usleep(1e6 * atof(setting("RIG_SECONDS_PER_GPU", "0")) * device_count());
  return device_count() ? 0 : NO_DEVICE;
}

GIVES(cuDriverGetVersion, atoi(setting("RIG_CUDA", "13000")))
GIVES(cuDeviceGetCount, device_count())
GIVES(cuCtxGetDevice, current_device())
GIVES(cuDeviceCanAccessPeer, 0)
GIVES(cuFuncGetAttribute, 0)
GIVES(cuOccupancyMaxActiveBlocksPerMultiprocessor, 1)
GIVES(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 1)
int cuDeviceGet(int *device, int index) { *device = index; return index < device_count() ? 0 : INVALID_DEVICE; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, 0xb0 + card_of(device), 16); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { return cuDeviceGetUuid(uuid, device); }
int cuDeviceGetPCIBusId(char *id, int size, int device) { snprintf(id, size, "0000:%02x:00.0", card_of(device) + 1); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = MEMORY; return 0; }
int cuMemGetInfo_v2(size_t *unused, size_t *total) { *unused = *total = MEMORY; return 0; }
int cuGetErrorName(int code, const char **text) { *text = code == NO_BINARY_FOR_GPU ? "CUDA_ERROR_NO_BINARY_FOR_GPU" : "CUDA_ERROR_OF_THE_RIG"; return 0; }
int cuGetErrorString(int code, const char **text) { return cuGetErrorName(code, text); }
int cuGetExportTable(void) { return NOT_SUPPORTED; }

int cuDeviceGetName(char *name, int size, int device) {
  int card = card_of(device);
  snprintf(name, size, "Stand-in sm_%d%s", capability(card), is_listed("RIG_MIG", card) ? " MIG 1g.10gb" : "");
  return 0;
}

int cuDeviceComputeCapability(int *major, int *minor, int device) {
  *major = capability(card_of(device)) / 10;
  *minor = capability(card_of(device)) % 10;
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  /* By the numbers of CUdevice_attribute: the limits of a middling GPU. */
  static const int limits[] = {
      [1] = 1024, [2] = 1024, [3] = 1024, [4] = 64, [5] = INT32_MAX, [6] = 65535, [7] = 65535, [8] = 48 << 10,
      [10] = 32, [12] = 64 << 10, [13] = 1400000, [16] = 64, [36] = 1200000, [37] = 384, [38] = 6 << 20, [39] = 2048,
      [81] = 96 << 10, [82] = 64 << 10, [97] = 96 << 10, [102] = 1, [106] = 32};
  int major, minor;
  cuDeviceComputeCapability(&major, &minor, device);
  *value = attribute < (int)(sizeof limits / sizeof *limits) ? limits[attribute] : 0;
  if (attribute == 75) *value = major;
  if (attribute == 76) *value = minor;
  return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { *flags = *active = 0; return 0; }
int cuDevicePrimaryCtxRetain(char **context, int device) { *context = &contexts[device]; return 0; }
int cuCtxGetCurrent(char **context) { *context = current; return 0; }
int cuCtxSetCurrent(char *context) { current = context; return 0; }
int cuCtxGetStreamPriorityRange(int *least, int *greatest) { *least = 0; *greatest = -1; return 0; }
int cuStreamIsCapturing(void *stream, int *status) { *status = 0; return 0; }
int cuLaunchHostFunc(void *stream, void (*function)(void *), void *data) { function(data); return 0; }
int cuStreamAddCallback(void *stream, void (*function)(void *, int, void *), void *data) { function(stream, 0, data); return 0; }

/* As a driver does, refuse machine code for another GPU. Where the target is kept changed with version 8 of the ABI. */
static int load(void **module, const unsigned char *image) {
  *module = calloc(1, 64);
  if (memcmp(image, "\177ELF", 4) != 0) return 0;
  int target = image[image[8] >= 8 ? 49 : 48], own = capability(card_of(current_device()));
  return target / 10 == own / 10 && target <= own ? 0 : NO_BINARY_FOR_GPU;
}
#define LOADS(name) int name(void **module, const void *image) { return load(module, image); }
LOADS(cuModuleLoadData) LOADS(cuModuleLoadDataEx) LOADS(cuModuleLoadFatBinary)

static struct { char *start; size_t size; int device; } blocks[4096];
static _Atomic int block_count;

static int allocate(void **out, size_t size) {
  int number = block_count++;
  *out = blocks[number].start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  blocks[number].size = size;
  blocks[number].device = current_device();
  return 0;
}
#define ALLOCATES(name) int name(void **out, size_t size) { return allocate(out, size); }
ALLOCATES(cuMemAlloc_v2) ALLOCATES(cuMemHostAlloc) ALLOCATES(cuMemAddressReserve)

/* XLA asks for the context (attribute 1), the kind of memory (2) or the device of a pointer. */
int cuPointerGetAttribute(void *value, int attribute, char *pointer) {
  int device = 0;
  for (int number = 0; number < block_count; number++)
    if (blocks[number].start <= pointer && pointer < blocks[number].start + blocks[number].size) device = blocks[number].device;
  if (attribute == 1) *(char **)value = &contexts[device];
  else *(int *)value = attribute == 2 ? 2 : device;
  return 0;
}
int cuMemGetAllocationGranularity(size_t *bytes) { *bytes = 2 << 20; return 0; }

#define COPIES(name) int name(void *to, const void *from, size_t size) { memmove(to, from, size); return 0; }
COPIES(cuMemcpyAsync) COPIES(cuMemcpyHtoD_v2) COPIES(cuMemcpyDtoH_v2) COPIES(cuMemcpyDtoD_v2)
COPIES(cuMemcpyHtoDAsync_v2) COPIES(cuMemcpyDtoHAsync_v2) COPIES(cuMemcpyDtoDAsync_v2)

GIVES_HANDLE(cuStreamCreate) GIVES_HANDLE(cuStreamCreateWithPriority) GIVES_HANDLE(cuEventCreate)
GIVES_HANDLE(cuModuleGetFunction) GIVES_HANDLE(cuMemCreate)

SUCCEEDS(cuLaunchKernel) SUCCEEDS(cuLaunchKernelEx) SUCCEEDS(cuModuleUnload) SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuFuncSetCacheConfig) SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuDevicePrimaryCtxSetFlags_v2) SUCCEEDS(cuStreamQuery) SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuStreamWaitEvent)
SUCCEEDS(cuStreamDestroy_v2) SUCCEEDS(cuEventRecord) SUCCEEDS(cuEventQuery) SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemFreeHost) SUCCEEDS(cuMemHostRegister_v2)
SUCCEEDS(cuMemMap) SUCCEEDS(cuMemUnmap) SUCCEEDS(cuMemSetAccess) SUCCEEDS(cuMemRelease) SUCCEEDS(cuMemAddressFree)
SUCCEEDS(cuMemsetD8Async) SUCCEEDS(cuMemsetD32Async)
#endif

#ifdef NVML
#define UNSUPPORTED(name) int name(void) { return 3; }
int nvmlInit_v2(void) { return atoi(setting("RIG_NVML", "0")); }
int nvmlInitWithFlags(void) { return nvmlInit_v2(); }
SUCCEEDS(nvmlShutdown)
UNSUPPORTED(nvmlDeviceGetNvLinkState) UNSUPPORTED(nvmlDeviceGetNvLinkCapability) UNSUPPORTED(nvmlDeviceGetFieldValues)
UNSUPPORTED(nvmlDeviceGetGpuFabricInfoV)
const char *nvmlErrorString(int code) { return "Not Supported"; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "%s", setting("RIG_DRIVER", "580.95.05")); return 0; }
int nvmlDeviceGetCount_v2(int *count) { int all[MAX_GPUS]; *count = installed(all); return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned card, long *handle) { *handle = card + 1; return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *id, long *handle) { *handle = strtol(id + 5, NULL, 16); return 0; }
int nvmlDeviceGetCurrPcieLinkGeneration(long handle, int *generation) { *generation = 4; return 0; }
int nvmlDeviceGetCurrPcieLinkWidth(long handle, int *width) { *width = 16; return 0; }
#endif

/* NVIDIA's own builds of the rest use the driver's private interface, so they cannot run on the stand-in. */
#ifdef CUDART
GIVES(cudaRuntimeGetVersion, VERSION) GIVES(cudaDriverGetVersion, atoi(setting("RIG_CUDA", "13000")))
GIVES(cudaGetDeviceCount, device_count()) GIVES(cudaGetDevice, 0) GIVES(cudaDeviceGetAttribute, 0)
GIVES_HANDLE(cudaGetFuncBySymbol) GIVES_HANDLE(cudaGetKernel)
SUCCEEDS(cudaSetDevice) SUCCEEDS(cudaInitDevice) SUCCEEDS(cudaFree) SUCCEEDS(cudaGetLastError) SUCCEEDS(cudaPeekAtLastError)
SUCCEEDS(cudaGetDeviceProperties) SUCCEEDS(cudaDeviceSynchronize) SUCCEEDS(cudaFuncGetAttributes)
const char *cudaGetErrorName(int code) { return "cudaErrorOfTheRig"; }
const char *cudaGetErrorString(int code) { return cudaGetErrorName(code); }
#endif

#ifdef CUPTI
GIVES(cuptiGetVersion, VERSION)
#endif

#ifdef CUDNN
long cudnnGetVersion(void) { return VERSION; }
long cudnnGetCudartVersion(void) { return CUDA; }
int cudnnGetProperty(int kind, int *value) {
  int scale = VERSION < 10000 ? 1000 : 10000, parts[] = {VERSION / scale, VERSION % scale / 100, VERSION % 100};
  *value = parts[kind];
  return 0;
}
GIVES_HANDLE(cudnnCreate) SUCCEEDS(cudnnDestroy) SUCCEEDS(cudnnSetStream)
#endif

#ifdef NCCL
GIVES(ncclGetVersion, VERSION)
int ncclGetUniqueId(char *id) { memset(id, 1, 128); return 0; }
GIVES_HANDLE(ncclCommInitRank) GIVES_HANDLE(ncclCommInitRankConfig) GIVES_HANDLE(ncclCommInitRankScalable)
int ncclCommSplit(void *parent, int colour, int key, void **child) { *child = calloc(1, 64); return 0; }
int ncclCommGetAsyncError(void *communicator, int *state) { *state = 0; return 0; }
int ncclCommCount(void *communicator, int *count) { *count = device_count(); return 0; }
SUCCEEDS(ncclGroupStart) SUCCEEDS(ncclGroupEnd) SUCCEEDS(ncclCommDestroy) SUCCEEDS(ncclCommAbort)
SUCCEEDS(ncclCommRegister) SUCCEEDS(ncclCommDeregister)
const char *ncclGetErrorString(int code) { return "an error of the rig"; }
const char *ncclGetLastError(void *communicator) { return ""; }

int ncclAllReduce(void) {
  const char *links = setting("RIG_LINKS", "sound");
  while (strcmp(links, "dead") == 0 || (strcmp(links, "no-p2p") == 0 && !atoi(setting("NCCL_P2P_DISABLE", "0")))) pause();
  return 0;
}
#endif
