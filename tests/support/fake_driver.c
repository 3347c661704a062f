/* libcuda and NVML as far as detection uses them. fake_driver.py describes the settings. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB (1ull << 20)

static const char *env_or(const char *name, const char *otherwise) { return getenv(name) ? getenv(name) : otherwise; }

static int start(const char *variable) {
  const char *how = env_or(variable, "0");
  while (strcmp(how, "hang") == 0) pause();
  if (strcmp(how, "crash") == 0) raise(SIGSEGV);
  return atoi(how);
}

/* Fills `found` with capabilities such as 89, and returns how many there are. */
static int gpus(int found[16]) {
  int count = 0, used;
  for (const char *rest = env_or("FAKE_GPUS", "80"); count < 16 && sscanf(rest, "%d%n", &found[count], &used) == 1; count++)
    rest += used + (rest[used] == ',');
  return count;
}

static int count_gpus(int *count) { int all[16]; *count = gpus(all); return 0; }
static int sm(long index) { int all[16]; return index < gpus(all) ? all[index] : 0; }
static int newest_cuda(int *version) { *version = atoi(env_or("FAKE_CUDA", "12040")); return 0; }

#ifndef NVML
/* The cards that CUDA_VISIBLE_DEVICES selects by index, or by the first byte of a UUID. An invalid entry ends the list. */
static int visible(int cards[16]) {
  int all[16], total = gpus(all), count = 0;
  const char *rest = getenv("CUDA_VISIBLE_DEVICES");
  for (; !rest && count < total; count++) cards[count] = count;
  for (; rest && count < 16; rest = strchr(rest, ',') ? strchr(rest, ',') + 1 : NULL) {
    int card = -1;
    if (sscanf(rest, "GPU-a%1d", &card) != 1 && sscanf(rest, "MIG-a%1d", &card) != 1) sscanf(rest, "%d", &card);
    if (card < 0 || card >= total) break;
    for (int earlier = 0; earlier < count; earlier++)
      if (cards[earlier] == card) return 0;
    cards[count++] = card;
  }
  return count;
}

static int card(int device) { int cards[16]; return device < visible(cards) ? cards[device] : 16; }

int cuInit(unsigned flags) { return start("FAKE_INIT"); }
int cuDriverGetVersion(int *version) { return newest_cuda(version); }
int cuDeviceGetCount(int *count) { int cards[16]; *count = visible(cards); return 0; }
int cuDeviceGet(int *device, int index) { *device = card(index); return sm(*device) ? 0 : 101; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Fake GPU %d", device); return 0; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, 0xa0 + device, 16); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 8192 * MIB; return 0; }
int cuGetErrorName(int code, const char **name) { *name = "CUDA_ERROR_FAKE"; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  if (attribute != 75 && attribute != 76) return 1;
  *value = attribute == 75 ? sm(device) / 10 : sm(device) % 10;
  return 0;
}
#else
int nvmlInit_v2(void) { return start("FAKE_NVML_INIT"); }
int nvmlSystemGetCudaDriverVersion(int *version) { return newest_cuda(version); }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "%s", env_or("FAKE_DRIVER", "550.54.14")); return 0; }
int nvmlDeviceGetCount_v2(int *count) { return count_gpus(count); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *device) { *device = index; return 0; }
int nvmlDeviceGetName(long device, char *name, unsigned size) { snprintf(name, size, "Fake GPU %ld", device); return 0; }
int nvmlDeviceGetCudaComputeCapability(long device, int *major, int *minor) {
  *major = sm(device) / 10;
  *minor = sm(device) % 10;
  return 0;
}
int nvmlDeviceGetUUID(long device, char *text, unsigned size) {
  strcpy(text, "GPU-");
  for (int byte = 0; byte < 16; byte++) sprintf(text + strlen(text), byte == 4 ? "-%02lx" : "%02lx", 0xa0 + device);
  return 0;
}
int nvmlDeviceGetMemoryInfo(long device, unsigned long long *memory) {
  memory[0] = 8192 * MIB;
  memory[1] = (1000 + device) * MIB;
  return 0;
}
#endif
