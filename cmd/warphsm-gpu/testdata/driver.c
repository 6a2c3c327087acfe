// A stand-in for libcuda.so.1, with two cards: enough for a worker to start. The environment
// variable STANDIN_NAME sets the number NAME below. Only card 0 has the faults.
#include <cuda.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int card;

static int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }
#define ALL(name, usual) setting("STANDIN_" #name, usual)
#define FIRST(name, usual) (card == 0 ? ALL(name, usual) : usual)

// The worker never reaches the real device files.
int access(const char *path, int mode) { return (errno = strstr(path, "uvm") ? ALL(UVM, 0) : ALL(CONTROL, 0)) ? -1 : 0; }

CUresult cuInit(unsigned flags) { return ALL(INIT, 0); }
CUresult cuDriverGetVersion(int *version) { return *version = ALL(VERSION, CUDA_VERSION), 0; }
CUresult cuDeviceGetCount(int *count) { return *count = ALL(CARDS, 2), 0; }
CUresult cuDeviceGet(CUdevice *device, int index) { return *device = card = index, index < ALL(CARDS, 2) ? 0 : CUDA_ERROR_INVALID_DEVICE; }
CUresult cuDeviceGetName(char *name, int room, CUdevice device) { return strncpy(name, "Stand-in", room), 0; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return FIRST(CONTEXT, 0); }
CUresult cuCtxSetCurrent(CUcontext context) { return 0; }
CUresult cuMemGetInfo(size_t *free, size_t *total) { return *free = *total = 96 << 20, 0; }
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) { return 0; }
CUresult cuMemAlloc(CUdeviceptr *address, size_t size) { return *address = 1 << 20, FIRST(ALLOC, 0); }
CUresult cuMemHostRegister(void *memory, size_t size, unsigned flags) { return FIRST(PIN, 0); }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  const int sm = FIRST(SM, 75);
  if (attribute == CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO) return *value = FIRST(FP64_SLOWDOWN, 2), 0;
  return *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? sm % 10 : sm / 10, 0;
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) {
  for (const time_t end = time(NULL) + FIRST(COMPILE_SECONDS, 0); time(NULL) < end;) {}
  for (const time_t end = time(NULL) + FIRST(STUCK_SECONDS, 0); time(NULL) < end;) sleep(1);
  return FIRST(LOAD, 0);
}
