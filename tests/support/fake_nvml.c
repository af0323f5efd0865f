/* One card, behind NVML's real function names. It has no power sensor. */
#include <string.h>

typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned gpu, memory; } Rates;
enum { OK = 0, NOT_SUPPORTED = 3 };

int nvmlInitWithFlags(unsigned flags) { return OK; }
int nvmlShutdown(void) { return OK; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **card) { *card = (void *)8; return OK; }
int nvmlDeviceGetName(void *card, char *name, unsigned size) { strcpy(name, "Test Card"); return OK; }
int nvmlDeviceGetMemoryInfo(void *card, Memory *m) { *m = (Memory){24ULL << 30, 20ULL << 30, 4ULL << 30}; return OK; }
int nvmlDeviceGetUtilizationRates(void *card, Rates *r) { *r = (Rates){7, 3}; return OK; }
int nvmlDeviceGetTemperature(void *card, int sensor, unsigned *c) { *c = 61; return OK; }
int nvmlDeviceGetPowerUsage(void *card, unsigned *milliwatts) { return NOT_SUPPORTED; }
