// A HIP runtime with no GPU behind it, compiled against HIP's own headers. tests/hip_support.py builds it.
//
// The host cannot touch device memory, new memory is garbage, a kernel runs only once something waits for it, and its
// fault makes every later call fail. A kernel is imitated by a KERNEL of the same name, from the file IMITATIONS.
//
//   HIP_STAND_IN_DEVICES  the devices' target IDs, with commas between
//   HIP_STAND_IN_LOG      a file that gets one line for each call
//   HIP_STAND_IN_FAIL     a function that returns hipErrorOutOfMemory

#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <sys/mman.h>

#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace {

// ---- Memory

enum class Kind { device, managed, registered };

// What kernels see at `address`, and where its bytes really are.
struct Region {
  Kind kind;
  char *address, *bytes;
  size_t size;
};

std::map<void *, Region> regions;  // by the pointer that frees or unregisters it

bool holds(const char *start, size_t length, const void *pointer, size_t size) {
  uintptr_t offset = (uintptr_t)pointer - (uintptr_t)start;
  return offset < length && size <= length - offset;
}

// Null unless the device can reach all of it.
char *resolve(const void *pointer, size_t size) {
  for (auto &[key, region] : regions)
    for (char *start : {region.address, (char *)key})
      if (holds(start, region.size, pointer, size)) return region.bytes + ((const char *)pointer - start);
  return nullptr;
}

// As resolve, but a copy may also use plain host memory.
char *resolve_for_copy(const void *pointer, size_t size) {
  return resolve(pointer, 1) ? resolve(pointer, size) : (char *)pointer;
}

// Addresses that crash the host. Like hipMalloc's, they are aligned to 256 bytes and no better.
char *unreachable(size_t size) {
  void *start = mmap(nullptr, size + 256, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : (char *)start + 256;
}

hipError_t allocate(void **result, size_t size, Kind kind) {
  *result = nullptr;
  if (!size) return kind == Kind::device ? hipSuccess : hipErrorInvalidValue;
  if (size > size_t(1) << 30) return hipErrorOutOfMemory;
  char *bytes = (char *)memset(malloc(size), 0xCD, size);
  char *address = kind == Kind::device ? unreachable(size) : bytes;
  regions[*result = address] = {kind, address, bytes, size};
  return hipSuccess;
}

// ---- What an imitation is given

struct IllegalAddress {};

template <class T>
T &at(T *pointer, int64_t index = 0) {
  if (char *bytes = resolve(pointer + index, sizeof(T))) return *(T *)bytes;
  throw IllegalAddress();
}

template <class T, class Index = int64_t>
struct Memref1D {
  T *aligned;
  Index offset, size, stride;
  T &operator[](int64_t index) { return at(aligned, offset + index * stride); }
};

struct Dispatch {
  dim3 grid, block;
  unsigned lds;
  void **parameters;
  std::vector<char> segment;
  size_t position = 0;

  // The next argument. The segment is read by C's rules of alignment, not by the code object's metadata.
  template <class T>
  T next() {
    T value;
    if (parameters) {
      memcpy(&value, parameters[position++], sizeof(T));
      return value;
    }
    position = (position + alignof(T) - 1) / alignof(T) * alignof(T);
    if (position + sizeof(T) > segment.size()) throw IllegalAddress();
    memcpy(&value, &segment[position], sizeof(T));
    position += sizeof(T);
    return value;
  }

  template <class T, class Index = int64_t>
  Memref1D<T, Index> memref() {
    next<T *>();
    return {next<T *>(), next<Index>(), next<Index>(), next<Index>()};
  }

  int64_t threads() const { return int64_t(grid.x) * block.x; }
};

using Imitation = void (*)(Dispatch &);
std::map<std::string, Imitation> imitations;

#define KERNEL(name)                                                                 \
  void imitate_##name(Dispatch &);                                                   \
  const bool has_##name = imitations.emplace(#name, imitate_##name).second;          \
  void imitate_##name([[maybe_unused]] Dispatch &dispatch)

#include IMITATIONS

// ---- Devices and their queue

// Each kernel takes this long on the stand-in's clock.
const float kernel_milliseconds = 1.5;

thread_local int current_device = 0;
hipError_t fault = hipSuccess;
float clock_milliseconds = 0;
std::vector<std::pair<Imitation, Dispatch>> queue;

std::string setting(const char *name) { return getenv(name) ? getenv(name) : ""; }

std::vector<std::string> devices() {
  std::vector<std::string> names;
  std::string text = setting("HIP_STAND_IN_DEVICES");
  for (char *rest = text.data(), *name; (name = strtok_r(rest, ",", &rest));) names.push_back(name);
  return names;
}

hipError_t run(Imitation imitation, Dispatch &dispatch) {
  try {
    imitation(dispatch);
    return hipSuccess;
  } catch (IllegalAddress) {
    return hipErrorIllegalAddress;
  }
}

hipError_t finish_queue() {
  for (auto &[imitation, dispatch] : queue)
    if (!fault) fault = run(imitation, dispatch);
  queue.clear();
  return fault;
}

__attribute__((format(printf, 2, 3))) hipError_t enter(const char *function, const char *format, ...) {
  if (FILE *log = fopen(setting("HIP_STAND_IN_LOG").c_str(), "a")) {
    va_list values;
    va_start(values, format);
    fprintf(log, "%s ", function);
    vfprintf(log, format, values);
    fputc('\n', log);
    fclose(log);
    va_end(values);
  }
  return setting("HIP_STAND_IN_FAIL") == function ? hipErrorOutOfMemory : fault;
}

std::mutex one_call_at_a_time;

#define ENTER(...)                            \
  std::lock_guard guard(one_call_at_a_time); \
  if (hipError_t status = enter(__func__, "" __VA_ARGS__)) return status
#define REQUIRE(condition, error) \
  if (!(condition)) return error

template <class Properties>
hipError_t describe(Properties *properties, int device) {
  REQUIRE(device >= 0 && size_t(device) < devices().size(), hipErrorInvalidDevice);
  memset(properties, 'x', sizeof *properties);
  strcpy(properties->gcnArchName, devices()[device].c_str());
  return hipSuccess;
}

std::set<std::string> dynamic_symbols(const Elf64_Ehdr *header) {
  auto image = (const char *)header;
  auto sections = (const Elf64_Shdr *)(image + header->e_shoff);
  std::set<std::string> names;
  for (auto section = sections; section < sections + header->e_shnum; section++) {
    if (section->sh_type != SHT_DYNSYM) continue;
    auto symbols = (const Elf64_Sym *)(image + section->sh_offset);
    for (size_t i = 0; i < section->sh_size / sizeof *symbols; i++)
      names.insert(image + sections[section->sh_link].sh_offset + symbols[i].st_name);
  }
  return names;
}

// The current device's entry, by its chip alone, if the image is a bundle that is not compressed.
const void *unbundled(const void *image) {
  const std::string magic = "__CLANG_OFFLOAD_BUNDLE__", device = devices().at(current_device);
  if (memcmp(image, magic.data(), magic.size())) return image;
  const char *next = (const char *)image + magic.size();
  auto word = [&] {
    uint64_t value;
    memcpy(&value, (next += 8) - 8, 8);
    return value;
  };
  for (uint64_t count = word(); count; count--) {
    uint64_t offset = word(), size = word(), length = word();
    std::string name((next += length) - length, length);
    if (size && name == "hipv4-amdgcn-amd-amdhsa--" + device.substr(0, device.find(':'))) return (const char *)image + offset;
  }
  return nullptr;
}

std::set<void *> handles;  // the modules and events that are alive

}  // namespace

struct ihipModule_t {
  int device;
  std::set<std::string> symbols;
};

struct ihipModuleSymbol_t {
  hipModule_t module;
  std::string name;
};

struct ihipEvent_t {
  bool is_recorded;
  float milliseconds;
};

// ---- The interface. The header gives these C linkage, so a signature that differs from its own does not compile.

extern "C" {

const char *hipGetErrorName(hipError_t error) {
  switch (error) {
    case hipErrorNoDevice: return "hipErrorNoDevice";
    case hipErrorOutOfMemory: return "hipErrorOutOfMemory";
    case hipErrorIllegalAddress: return "hipErrorIllegalAddress";
    case hipErrorInvalidValue: return "hipErrorInvalidValue";
    default: return "hipErrorUnknown";
  }
}

const char *hipGetErrorString(hipError_t error) {
  thread_local char text[64];
  snprintf(text, sizeof text, "the stand-in's error %d", error);
  return text;
}

hipError_t hipGetDeviceCount(int *count) {
  ENTER();
  *count = devices().size();
  return *count ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipGetDevice(int *device) {
  *device = current_device;
  return hipSuccess;
}

hipError_t hipSetDevice(int device) {
  REQUIRE(device >= 0 && size_t(device) < devices().size(), hipErrorInvalidDevice);
  current_device = device;
  return hipSuccess;
}

#if HIP_VERSION_MAJOR >= 6
#ifndef AS_HIP_5
hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600 *properties, int device) {
  ENTER("%d", device);
  return describe(properties, device);
}
#endif
#undef hipGetDeviceProperties
#include <hip/hip_deprecated.h>
using OldProperties = hipDeviceProp_tR0000;
#else
using OldProperties = hipDeviceProp_t;
#endif

hipError_t hipGetDeviceProperties(OldProperties *properties, int device) {
  ENTER("%d", device);
  return describe(properties, device);
}

hipError_t hipDeviceSynchronize() {
  ENTER();
  return finish_queue();
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  REQUIRE(image = unbundled(image), hipErrorNoBinaryForGpu);
  auto header = (const Elf64_Ehdr *)image;
  ENTER("device %d mach %#x", current_device, header->e_flags & 0xFF);
  REQUIRE(!memcmp(image, ELFMAG, SELFMAG) && header->e_machine == EM_AMDGPU, hipErrorInvalidImage);
  handles.insert(*module = new ihipModule_t{current_device, dynamic_symbols(header)});
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
  ENTER();
  REQUIRE(handles.erase(module), hipErrorInvalidHandle);
  return finish_queue();
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
  ENTER("%s", name);
  REQUIRE(handles.count(module), hipErrorInvalidHandle);
  REQUIRE(module->symbols.count(std::string(name) + ".kd") && imitations.count(name), hipErrorNotFound);
  *function = new ihipModuleSymbol_t{module, name};
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned lds, hipStream_t,
                                 void **parameters, void **extra) {
  ENTER("%s grid %u %u %u block %u %u %u lds %u", function->name.c_str(), grid_x, grid_y, grid_z, block_x, block_y,
        block_z, lds);
  REQUIRE(handles.count(function->module), hipErrorInvalidHandle);
  REQUIRE(function->module->device == current_device, hipErrorInvalidDevice);
  REQUIRE(grid_x && grid_y && grid_z && block_x && block_y && block_z && !(parameters && extra), hipErrorInvalidValue);
  Dispatch dispatch{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, lds, parameters, {}};
  if (extra) {
    REQUIRE(extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE &&
                extra[4] == HIP_LAUNCH_PARAM_END,
            hipErrorInvalidValue);
    dispatch.segment.assign((char *)extra[1], (char *)extra[1] + *(size_t *)extra[3]);
  }
  clock_milliseconds += kernel_milliseconds;
  queue.emplace_back(imitations[function->name], dispatch);
  if (parameters) finish_queue();  // their sizes are not known here, so they cannot be kept for later
  return hipSuccess;
}

hipError_t hipMalloc(void **pointer, size_t size) {
  ENTER("%zu", size);
  return allocate(pointer, size, Kind::device);
}

hipError_t hipMallocManaged(void **pointer, size_t size, unsigned flags) {
  ENTER("%zu", size);
  REQUIRE(flags == hipMemAttachGlobal, hipErrorInvalidValue);
  return allocate(pointer, size, Kind::managed);
}

hipError_t hipFree(void *pointer) {
  ENTER();
  REQUIRE(!finish_queue() && pointer, fault);
  auto found = regions.find(pointer);
  REQUIRE(found != regions.end() && found->second.kind != Kind::registered, hipErrorInvalidValue);
  free(found->second.bytes);
  regions.erase(found);
  return hipSuccess;
}

hipError_t hipMemcpy(void *destination, const void *source, size_t size, hipMemcpyKind kind) {
  ENTER("%zu", size);
  REQUIRE(!finish_queue(), fault);
  REQUIRE(kind <= hipMemcpyDefault, hipErrorInvalidMemcpyDirection);
  char *to = resolve_for_copy(destination, size), *from = resolve_for_copy(source, size);
  REQUIRE(to && from, hipErrorInvalidValue);
  memmove(to, from, size);
  return hipSuccess;
}

hipError_t hipHostRegister(void *pointer, size_t size, unsigned flags) {
  ENTER("%zu", size);
  REQUIRE(pointer && size && !(flags & ~(hipHostRegisterMapped | hipHostRegisterPortable)), hipErrorInvalidValue);
  REQUIRE(!regions.count(pointer), hipErrorHostMemoryAlreadyRegistered);
  regions[pointer] = {Kind::registered, unreachable(size), (char *)pointer, size};
  return hipSuccess;
}

hipError_t hipHostUnregister(void *pointer) {
  ENTER();
  REQUIRE(regions.count(pointer) && regions[pointer].kind == Kind::registered, hipErrorHostMemoryNotRegistered);
  regions.erase(pointer);
  return hipSuccess;
}

hipError_t hipHostGetDevicePointer(void **result, void *pointer, unsigned flags) {
  ENTER();
  REQUIRE(!flags, hipErrorInvalidValue);
  for (auto &[key, region] : regions) {
    if (!holds(region.bytes, region.size, pointer, 1)) continue;
    *result = region.address + ((char *)pointer - region.bytes);
    return hipSuccess;
  }
  return hipErrorInvalidValue;
}

hipError_t hipEventCreate(hipEvent_t *event) {
  ENTER();
  handles.insert(*event = new ihipEvent_t{});
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  ENTER();
  REQUIRE(handles.erase(event), hipErrorInvalidHandle);
  return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t) {
  ENTER();
  REQUIRE(handles.count(event), hipErrorInvalidHandle);
  *event = {true, clock_milliseconds};
  return hipSuccess;
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
  ENTER();
  REQUIRE(handles.count(start) && handles.count(stop) && start->is_recorded && stop->is_recorded, hipErrorInvalidHandle);
  REQUIRE(queue.empty(), hipErrorNotReady);
  *milliseconds = stop->milliseconds - start->milliseconds;
  return hipSuccess;
}

// For tests: how many allocations, registrations, modules and events have not been given back.
size_t stand_in_held() { return regions.size() + handles.size(); }

}  // extern "C"
