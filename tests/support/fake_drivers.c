/* Vendors' libraries behind their real function names and struct layouts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NVML: a current card that is throttled and has no power sensor, and an old one at its power cap.
   FAKE_NVML makes it "hang" or "fail" at start. */
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned gpu, memory; } Rates;
enum { OK = 0, NOT_SUPPORTED = 3, VERSION_MISMATCH = 18 };
#define OLD(card) ((long)(card) == 2)

int nvmlInitWithFlags(unsigned flags) {
    const char *mode = getenv("FAKE_NVML");
    if (mode && !strcmp(mode, "hang")) sleep(600);
    return mode ? VERSION_MISMATCH : OK;
}
int nvmlShutdown(void) { return OK; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { strcpy(text, "580.1"); return OK; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *card) { *card = index + 1; return OK; }
int nvmlDeviceGetName(void *card, char *name, unsigned size) {
    strcpy(name, OLD(card) ? "Old Card" : "Test Card");
    return OK;
}
int nvmlDeviceGetCudaComputeCapability(void *card, int *major, int *minor) {
    *major = OLD(card) ? 6 : 8, *minor = OLD(card) ? 1 : 9;
    return OK;
}
int nvmlDeviceGetMemoryInfo(void *card, Memory *m) {
    *m = (Memory){24ULL << 30, 20ULL << 30, 4ULL << 30};
    return OK;
}
int nvmlDeviceGetUtilizationRates(void *card, Rates *r) { *r = (Rates){7, 3}; return OK; }
int nvmlDeviceGetEncoderUtilization(void *card, unsigned *use, unsigned *us) { *use = 72; return OK; }
int nvmlDeviceGetTemperature(void *card, int sensor, unsigned *c) { *c = 61; return OK; }
int nvmlDeviceGetCurrentClocksThrottleReasons(void *card, unsigned long long *bits) {
    *bits = OLD(card) ? 0x4 : 0x20;
    return OK;
}
int nvmlDeviceGetPowerUsage(void *card, unsigned *milliwatts) {
    *milliwatts = 180500;
    return OLD(card) ? OK : NOT_SUPPORTED;
}

/* ADL: a card with two outputs and a sensor log, then one from before the log. */
typedef struct {
    int iSize, iAdapterIndex;
    char strUDID[256];
    int iBusNumber, iDeviceNumber, iFunctionNumber, iVendorID;
    char strAdapterName[256], strDisplayName[256];
    int iPresent, iExist;
    char strDriverPath[256], strDriverPathExt[256], strPNPString[256];
    int iOSDisplayIndex;
} AdapterInfo;
typedef struct { long long iMemorySize; char strMemoryType[256]; long long iMemoryBandwidth; } MemoryInfo;
typedef struct { int size; struct { int supported, value; } sensors[256]; } Log;
static int context;

int ADL2_Main_Control_Create(void *(*allocate)(int), int connected, void **out) {
    memset(allocate(64), 1, 64);
    *out = &context;
    return 0;
}
int ADL2_Main_Control_Destroy(void *c) { return 0; }
int ADL2_Adapter_NumberOfAdapters_Get(void *c, int *count) { *count = 3; return 0; }
int ADL2_Adapter_AdapterInfo_Get(void *c, AdapterInfo *infos, int size) {
    const char *ids[] = {"744C\\6&a", "744C\\6&a&02", "67DF\\4&b"};
    if (c != &context || size != 3 * sizeof *infos) return -1;
    for (int i = 0; i < 3; i++) {
        infos[i].iAdapterIndex = i;
        sprintf(infos[i].strPNPString, "PCI\\VEN_1002&DEV_%s", ids[i]);
    }
    return 0;
}
int ADL2_Adapter_MemoryInfo_Get(void *c, int index, MemoryInfo *m) {
    m->iMemorySize = (index ? 8LL : 24LL) << 30;
    return 0;
}
int ADL2_Adapter_DedicatedVRAMUsage_Get(void *c, int index, int *mib) { *mib = 576; return index ? -8 : 0; }
int ADL2_New_QueryPMLogData_Get(void *c, int index, Log *log) {
    int readings[][2] = {{8, 55}, {19, 0}, {27, 95}, {73, 310}};
    for (int i = 0; i < 4 && !index; i++) {
        log->sensors[readings[i][0]].supported = 1;
        log->sensors[readings[i][0]].value = readings[i][1];
    }
    return index ? -8 : 0;
}
int ADL2_OverdriveN_Temperature_Get(void *c, int index, int kind, int *milli) { *milli = 47000; return 0; }

/* The Objective-C runtime, knowing one class. Its thermal state is "serious". */
void *objc_getClass(const char *name) { return strcmp(name, "NSProcessInfo") ? 0 : "class"; }
void *sel_registerName(const char *name) { return strdup(name); }
long objc_msgSend(const char *receiver, const char *selector) {
    if (!strcmp(receiver, "class") && !strcmp(selector, "processInfo")) return (long)"instance";
    return !strcmp(receiver, "instance") && !strcmp(selector, "thermalState") ? 2 : -1;
}
