/* Vendors' libraries behind their real function names and struct layouts. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>
#include <wchar.h>

/* NVML: a current card that is throttled and has no power sensor, and an old one at its power cap.
   FAKE_NVML makes it "hang" or "fail" at start. Starts and shutdowns are logged to FAKE_NVML_LOG.

   If FAKE_NVML_STATE names a file, there is one healthy, idle, cool card instead, and every call
   reads that file's key=value lines:
     temperature               a number, or "none" for an error
     throttled                 1 for a slowdown for heat
     driver                    its version
     rival_pid, rival_percent  a live process, and its load
     rival_engine              "encoder" or "decoder", if the load is not on the cores
     pids                      "host" as in a container, "none" as in WSL
     lost                      1 if the card has fallen off the bus */
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned gpu, memory; } Rates;
typedef struct { unsigned pid; unsigned long long timeStamp; unsigned sm, mem, enc, dec; } Sample;
typedef struct {
    unsigned fieldId, scopeId;
    long long timestamp, latencyUsec;
    int valueType, nvmlReturn;
    union { double dVal; unsigned uiVal; } value;
} Field;
enum { OK = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, LOST = 15, VERSION_MISMATCH = 18 };
#define OLD(card) ((long)(card) == 2)
#define STEERED getenv("FAKE_NVML_STATE")
#define SET(key, text) (!strcmp(state(key, ""), text))

static const char *state(const char *key, const char *otherwise) {
    static __thread char value[80];
    char line[160], name[80], text[80];
    FILE *file = STEERED ? fopen(STEERED, "r") : NULL;
    strcpy(value, otherwise);
    while (file && fgets(line, sizeof line, file))
        if (sscanf(line, " %79[^= ] = %79s", name, text) == 2 && !strcmp(name, key)) strcpy(value, text);
    if (file) fclose(file);
    return value;
}
static unsigned load_on(const char *engine) {
    return strcmp(state("rival_engine", "cores"), engine) ? 0 : atoi(state("rival_percent", "0"));
}
static int logged(const char *event) {
    FILE *file = getenv("FAKE_NVML_LOG") ? fopen(getenv("FAKE_NVML_LOG"), "a") : NULL;
    if (file) fprintf(file, "%s\n", event), fclose(file);
    return OK;
}

int nvmlInitWithFlags(unsigned flags) {
    const char *mode = getenv("FAKE_NVML");
    if (mode && !strcmp(mode, "hang")) sleep(600);
    return mode ? VERSION_MISMATCH : logged("start");
}
int nvmlShutdown(void) { return logged("shutdown"); }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { strcpy(text, state("driver", "580.1")); return OK; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = STEERED ? 1 : 2; return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *card) { *card = index + 1; return OK; }
int nvmlDeviceGetName(void *card, char *name, unsigned size) {
    strcpy(name, OLD(card) ? "Old Card" : "Test Card");
    return OK;
}
int nvmlDeviceGetCudaComputeCapability(void *card, int *major, int *minor) {
    *major = OLD(card) ? 6 : 8, *minor = OLD(card) ? 1 : 9;
    return OK;
}
int nvmlDeviceGetArchitecture(void *card, unsigned *kind) { *kind = 8; return OLD(card) ? NOT_SUPPORTED : OK; }
int nvmlDeviceGetMemoryInfo(void *card, Memory *m) {
    *m = (Memory){24ULL << 30, 20ULL << 30, 4ULL << 30};
    return SET("lost", "1") ? LOST : OK;
}
int nvmlDeviceGetUtilizationRates(void *card, Rates *r) {
    *r = (Rates){STEERED ? load_on("cores") : 7, 3};
    return SET("lost", "1") ? LOST : OK;
}
int nvmlDeviceGetEncoderUtilization(void *card, unsigned *use, unsigned *us) {
    *use = STEERED ? load_on("encoder") : 72;
    return SET("lost", "1") ? LOST : OK;
}
int nvmlDeviceGetDecoderUtilization(void *card, unsigned *use, unsigned *us) {
    *use = load_on("decoder");
    return SET("lost", "1") ? LOST : STEERED ? OK : NOT_SUPPORTED;
}
int nvmlDeviceGetTemperature(void *card, int sensor, unsigned *c) {
    *c = STEERED ? atoi(state("temperature", "40")) : 61;
    return SET("temperature", "none") || SET("lost", "1") ? LOST : OK;
}
int nvmlDeviceGetCurrentClocksThrottleReasons(void *card, unsigned long long *bits) {
    *bits = OLD(card) ? 0x4 : !STEERED || SET("throttled", "1") ? 0x20 : 0;
    return OK;
}
int nvmlDeviceGetPowerUsage(void *card, unsigned *milliwatts) {
    *milliwatts = STEERED ? 20000 : 180500;
    return OLD(card) || STEERED ? OK : NOT_SUPPORTED;
}

/* The current card has an RTX 4090's figures, and only the old one has a memory sensor. */
int nvmlDeviceGetMemoryBusWidth(void *card, unsigned *bits) { *bits = 384; return OLD(card) ? NOT_SUPPORTED : OK; }
int nvmlDeviceGetNumGpuCores(void *card, unsigned *cores) { *cores = 16384; return OLD(card) ? NOT_SUPPORTED : OK; }
int nvmlDeviceGetMaxClockInfo(void *card, int clock, unsigned *mhz) { *mhz = clock == 2 ? 10501 : 2520; return OK; }
int nvmlDeviceGetTemperatureThreshold(void *card, int kind, unsigned *c) { *c = 95; return kind == 2 ? OK : NOT_SUPPORTED; }
int nvmlDeviceGetFieldValues(void *card, int count, Field *fields) {
    fields->nvmlReturn = OLD(card) && fields->fieldId == 82 ? OK : NOT_SUPPORTED;
    fields->valueType = 1, fields->value.uiVal = 70;
    return OK;
}

/* Where the tests run in a container, the caller's children are listed too, as its workers would
   be. That is how it learns that these pids are its own namespace's. */
static void add_children(Sample *out, unsigned *count, unsigned long long now) {
    struct stat namespace;
    glob_t stats = {0};
    if (stat("/proc/self/ns/pid", &namespace) || namespace.st_ino != 0xEFFFFFFC) glob("/proc/[0-9]*/stat", 0, NULL, &stats);
    for (size_t i = 0; i < stats.gl_pathc && *count < 100; i++) {
        unsigned pid, parent;
        FILE *file = fopen(stats.gl_pathv[i], "r");
        if (file && fscanf(file, "%u (%*[^)]) %*c %u", &pid, &parent) == 2 && parent == getpid())
            out[(*count)++] = (Sample){pid, now};
        if (file) fclose(file);
    }
    globfree(&stats);
}
int nvmlDeviceGetProcessUtilization(void *card, Sample *out, unsigned *count, unsigned long long since) {
    if (SET("lost", "1")) return LOST;
    if (SET("pids", "none")) return NOT_SUPPORTED;
    if (!out || *count < 100) return *count = 100, TOO_SMALL;
    struct timeval clock;
    gettimeofday(&clock, NULL);
    unsigned long long now = clock.tv_sec * 1000000ULL + clock.tv_usec;
    unsigned pid = atoi(state("rival_pid", "0"));
    *count = 0;
    if (pid) out[(*count)++] = (Sample){pid, SET("rival_sample", "same") ? 1 : now, load_on("cores"), 0, load_on("encoder"), load_on("decoder")};
    if (!SET("pids", "host")) add_children(out, count, now);
    return *count && since < now ? OK : NOT_FOUND;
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
    m->iMemoryBandwidth = index ? 0 : 960000;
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

/* PDH: the lines of the file FAKE_PDH, each a status, a value and an instance's name. */
typedef struct { wchar_t *szName; struct { unsigned CStatus; union { long long large; double value; }; }; } Item;
int pdh_queries;

unsigned PdhOpenQueryW(void *source, void *data, void **query) { *query = &pdh_queries; return !++pdh_queries; }
unsigned PdhCloseQuery(void *query) { pdh_queries--; return 0; }
unsigned PdhCollectQueryData(void *query) { return query != &pdh_queries; }
unsigned PdhAddEnglishCounterW(void *query, const wchar_t *path, void *data, void **counter) {
    *counter = &context;
    return getenv("FAKE_PDH") && !wcscmp(path, L"\\GPU Engine(*)\\Utilization Percentage") ? 0 : 0xC0000BB8;
}
unsigned PdhGetFormattedCounterArrayW(void *counter, unsigned format, unsigned *size, unsigned *count, Item *items) {
    static char names[1000][100];
    static Item found[1000];
    unsigned n = 0, given = *size;
    if (counter != &context || format != 0x200) return 0xC0000BBD;
    FILE *file = fopen(getenv("FAKE_PDH"), "r");
    while (n < 1000 && fscanf(file, "%x %lf %99[^\n]", &found[n].CStatus, &found[n].value, names[n]) == 3) n++;
    fclose(file);
    unsigned needed = n * (sizeof(Item) + 100 * sizeof(wchar_t));
    if (given < needed) return *size = given ? 1 : needed, 0x800007D2;
    for (unsigned i = 0; i < n; i++) {
        items[i] = found[i];
        mbstowcs(items[i].szName = (wchar_t *)(items + n) + 100 * i, names[i], 100);
    }
    return *size = needed, *count = n, 0;
}

/* The display kernel: the adapter with LUID 1 is a card, 2 is integrated and 3 is an NPU. */
typedef struct { struct { unsigned LowPart; int HighPart; } AdapterLuid; unsigned hAdapter; } OpenAdapter;
typedef struct { unsigned hAdapter; int Type; void *pPrivateDriverData; unsigned PrivateDriverDataSize; } AdapterQuery;
typedef struct {
    unsigned RenderSupported : 1, DisplaySupported : 1, SoftwareDevice : 1, PostDevice : 1, HybridDiscrete : 1,
        HybridIntegrated : 1, IndirectDisplayDevice : 1, Paravirtualized : 1, ACGSupported : 1,
        SupportSetTimingsFromVidPn : 1, Detachable : 1, ComputeOnly : 1;
} AdapterType;

int D3DKMTOpenAdapterFromLuid(OpenAdapter *a) { return (a->hAdapter = a->AdapterLuid.LowPart) > 3 ? -1 : 0; }
int D3DKMTCloseAdapter(unsigned *handle) { return 0; }
int D3DKMTQueryAdapterInfo(AdapterQuery *q) {
    if (q->Type != 15 || q->PrivateDriverDataSize != sizeof(AdapterType)) return -1;
    unsigned a = q->hAdapter;
    *(AdapterType *)q->pPrivateDriverData = (AdapterType){1, .HybridDiscrete = a == 1, .HybridIntegrated = a == 2, .ComputeOnly = a == 3};
    return 0;
}

/* IOKit and Core Foundation: one GPU of the class FAKE_IOKIT_CLASS, 55% busy. Its clients are the
   lines of the file FAKE_IOKIT, each a pid and the nanoseconds of its two queues together. */
typedef struct { enum { STRING = 7, NUMBER, ARRAY, DICTIONARY } type; long long number; char text[80]; } Value;
enum { GPUS = 1, CLIENTS, GPU, FIRST_CLIENT };
int unreleased;
static int next_entry[3], clients;
static long long client[200][2];

static Value *create(Value value) { return unreleased++, memcpy(malloc(sizeof value), &value, sizeof value); }
static Value *checked(Value *value, int type) { if (value->type != type) abort(); return value; }
void CFRelease(Value *value) { unreleased--, value->type = 0, free(value); }
unsigned long CFGetTypeID(Value *value) { return value->type; }
unsigned long CFStringGetTypeID(void) { return STRING; }
unsigned long CFNumberGetTypeID(void) { return NUMBER; }
unsigned long CFArrayGetTypeID(void) { return ARRAY; }
unsigned long CFDictionaryGetTypeID(void) { return DICTIONARY; }
Value *CFStringCreateWithCString(void *allocator, const char *text, unsigned encoding) {
    Value *value = create((Value){STRING});
    return strcpy(value->text, text), value;
}
char CFStringGetCString(Value *value, char *out, long size, unsigned encoding) {
    return strcpy(out, checked(value, STRING)->text), encoding == 0x08000100;
}
char CFNumberGetValue(Value *value, long type, long long *out) { return *out = type == 4 ? checked(value, NUMBER)->number : 0, 1; }
long CFArrayGetCount(Value *array) { return checked(array, ARRAY)->number ? 2 : 0; }
Value *CFArrayGetValueAtIndex(Value *array, long index) {
    static Value queue;
    return queue = (Value){DICTIONARY, array->number / 2, "accumulatedGPUTime"}, &queue;
}
Value *CFDictionaryGetValue(Value *dictionary, Value *key) {
    static Value number;
    number = (Value){NUMBER, checked(dictionary, DICTIONARY)->number};
    return strcmp(dictionary->text, key->text) ? NULL : &number;
}

Value *IOServiceMatching(const char *name) { return CFStringCreateWithCString(NULL, name, 0); }
int IOServiceGetMatchingServices(unsigned port, Value *matching, unsigned *iterator) {
    *iterator = strcmp(matching->text, "IOAccelerator") ? 0 : (unreleased++, GPUS);
    return CFRelease(matching), next_entry[GPUS] = 0;
}
int IORegistryEntryGetChildIterator(unsigned entry, const char *plane, unsigned *iterator) {
    if (entry != GPU || strcmp(plane, "IOService")) return -1;
    FILE *file = fopen(getenv("FAKE_IOKIT"), "r");
    for (clients = 0; clients < 200 && fscanf(file, "%lld %lld", client[clients], client[clients] + 1) == 2;) clients++;
    return fclose(file), unreleased++, *iterator = CLIENTS, next_entry[CLIENTS] = 0;
}
unsigned IOIteratorNext(unsigned iterator) {
    int at = next_entry[iterator]++;
    return at >= (iterator == GPUS ? 1 : clients) ? 0 : (unreleased++, iterator == GPUS ? GPU : FIRST_CLIENT + at);
}
int IOObjectRelease(unsigned object) { return unreleased--, 0; }
int IOObjectConformsTo(unsigned object, const char *name) { return !strcmp(name, getenv("FAKE_IOKIT_CLASS")); }
Value *IORegistryEntryCreateCFProperty(unsigned entry, Value *key, void *allocator, unsigned options) {
    if (entry == GPU)
        return strcmp(key->text, "PerformanceStatistics") ? NULL : create((Value){DICTIONARY, 55, "Device Utilization %"});
    long long pid = client[entry - FIRST_CLIENT][0], ns = client[entry - FIRST_CLIENT][1];
    if (!strcmp(key->text, "AppUsage")) return ns < 0 ? NULL : create((Value){ARRAY, ns});
    Value creator = {STRING};
    sprintf(creator.text, "pid %lld, Some Program", pid);
    return strcmp(key->text, "IOUserClientCreator") ? NULL : create(creator);
}
