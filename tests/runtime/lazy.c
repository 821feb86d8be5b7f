/* Stands in for MLIR's ROCm runtime, and does each stream's work as late as HIP may. A misused handle aborts. */
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { STREAM = 1, EVENT, GONE };
enum { MOST_WORK = 4096 };

typedef struct Handle Handle;
/* A copy, a fill with `size` words, or a wait for the first `size` pieces of another stream's work. */
typedef struct { void *to, *from; uint32_t word; size_t size; Handle *other; } Work;
/* An event has a stream, and the amount of work that this had when the event was recorded. */
struct Handle { int kind; Work *work; size_t queued, done; Handle *stream; };

int live_handles;
static Work default_work[MOST_WORK];
static Handle default_stream = {STREAM, default_work};

static Handle *as(int kind, Handle *handle) {
  if (!handle) handle = &default_stream;
  assert(handle->kind == kind);
  return handle;
}
static Handle *make(int kind) {
  Handle *handle = calloc(1, sizeof *handle);
  *handle = (Handle){kind, calloc(MOST_WORK, sizeof(Work))};
  live_handles++;
  return handle;
}
static void destroy(int kind, Handle *handle) {
  assert(handle);
  as(kind, handle)->kind = GONE;
  live_handles--;
}
static void queue(Handle *stream, Work work) {
  stream = as(STREAM, stream);
  assert(stream->queued < MOST_WORK);
  stream->work[stream->queued++] = work;
}
static void catch_up(Handle *stream, size_t amount) {
  while (stream->done < amount) {
    Work work = stream->work[stream->done++];
    if (work.other) catch_up(work.other, work.size);
    else if (work.from) memcpy(work.to, work.from, work.size);
    else while (work.size--) ((uint32_t *)work.to)[work.size] = work.word;
  }
}

void *mgpuModuleLoad(void *blob, size_t size) { return blob; }
void mgpuModuleUnload(void *module) {}
Handle *mgpuStreamCreate(void) { return make(STREAM); }
Handle *mgpuEventCreate(void) { return make(EVENT); }
void mgpuStreamDestroy(Handle *stream) { destroy(STREAM, stream); }
void mgpuEventDestroy(Handle *event) { destroy(EVENT, event); }
void mgpuStreamSynchronize(Handle *stream) { catch_up(as(STREAM, stream), as(STREAM, stream)->queued); }
void mgpuEventSynchronize(Handle *event) { catch_up(as(EVENT, event)->stream, event->queued); }
void mgpuEventRecord(Handle *event, Handle *stream) {
  as(EVENT, event)->stream = as(STREAM, stream);
  event->queued = event->stream->queued;
}
void mgpuStreamWaitEvent(Handle *stream, Handle *event) {
  queue(stream, (Work){.other = as(EVENT, event)->stream, .size = event->queued});
}
void mgpuMemcpy(void *to, void *from, size_t size, Handle *stream) { queue(stream, (Work){to, from, .size = size}); }
void mgpuMemset32(void *to, uint32_t word, size_t count, Handle *stream) {
  queue(stream, (Work){to, .word = word, .size = count});
}
