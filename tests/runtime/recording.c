/* Stands in for MLIR's ROCm runtime, and prints each call. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The test's program says how to print the arguments of its kernel. */
void print_arguments(void **arguments);

static intptr_t streams;

void *mgpuModuleLoad(void *blob, size_t size) {
  FILE *file = fopen("loaded.bin", "wb");
  fwrite(blob, 1, size, file);
  fclose(file);
  puts("load");
  return blob;
}
void mgpuModuleUnload(void *module) { puts("unload"); }
void *mgpuModuleGetFunction(void *module, const char *name) { return module ? (void *)name : NULL; }
void mgpuLaunchKernel(void *function, intptr_t gx, intptr_t gy, intptr_t gz, intptr_t bx, intptr_t by, intptr_t bz,
                      int32_t shared, void *stream, void **arguments, void **extra, size_t count) {
  printf("launch %s grid %ld %ld %ld block %ld %ld %ld\n", (char *)function, gx, gy, gz, bx, by, bz);
  print_arguments(arguments);
}
void *mgpuStreamCreate(void) { return (void *)++streams; }
void mgpuStreamSynchronize(void *stream) { puts("wait"); }
void mgpuStreamDestroy(void *stream) {}
void mgpuStreamWaitEvent(void *stream, void *event) {}
void *mgpuEventCreate(void) { return &streams; }
void mgpuEventRecord(void *event, void *stream) {}
void mgpuEventSynchronize(void *event) { puts("wait"); }
void mgpuEventDestroy(void *event) {}
void *mgpuMemAlloc(uint64_t size, void *stream, _Bool shared) {
  printf("alloc %lu\n", size);
  return malloc(size);
}
void mgpuMemFree(void *memory, void *stream) {
  puts("free");
  free(memory);
}
void mgpuMemcpy(void *to, void *from, size_t size, void *stream) {
  printf("copy %zu\n", size);
  memcpy(to, from, size);
}
void mgpuMemset32(uint32_t *to, uint32_t value, size_t count, void *stream) {
  printf("set %zu\n", count);
  while (count--) to[count] = value;
}
