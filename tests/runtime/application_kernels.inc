// Imitations for hip_stand_in.cpp. Several test files share them, so that it is compiled once.

template <class Index> void print_memref(Dispatch &dispatch, int rank) {
  void *allocated = dispatch.next<void *>(), *aligned = dispatch.next<void *>();
  printf("%zu %zu", size_t(allocated), size_t(aligned));
  for (int i = 0; i < 1 + 2 * rank; i++) printf(" %ld", long(dispatch.next<Index>()));
  printf(", ");
}
template <class Index> void print_shapes(Dispatch &dispatch) {
  struct alignas(16) Three { float x, y, z; };
  print_memref<Index>(dispatch, 3), print_memref<Index>(dispatch, 2);
  long count = dispatch.next<Index>();
  int flag = dispatch.next<uint8_t>();
  auto lanes = dispatch.next<Three>();
  printf("%ld %d %g %g %g %d\n", count, flag, lanes.x, lanes.y, lanes.z, dispatch.next<int8_t>());
}
KERNEL(shapes) { dispatch.grid.x == 32 ? print_shapes<int32_t>(dispatch) : print_shapes<int64_t>(dispatch); }
KERNEL(tile) {
  void *data = dispatch.next<void *>();
  printf("%zu %g\n", size_t(data), dispatch.next<double>());
}
KERNEL(idle) {}
KERNEL(bytes) {
  for (unsigned char each : dispatch.segment) printf("%02x", each);
  puts(""), fflush(stdout);
}
KERNEL(referenced) {
  printf("%d ", dispatch.next<int32_t>());
  printf("%d\n", dispatch.next<int32_t>()), fflush(stdout);
}

KERNEL(axpy) {
  auto a = dispatch.next<float>();
  auto x = dispatch.memref<float>(), y = dispatch.memref<float>();
  for (int i = 0; i < dispatch.threads() && i < y.size; i++) y[i] += a * x[i];
}

KERNEL(fill) {
  auto out = dispatch.memref<float>();
  auto value = dispatch.next<float>();
  for (int i = 0; i < dispatch.threads(); i++) out[i] = __builtin_tanhf(value);
}

KERNEL(add) {
  auto x = dispatch.memref<float>(), y = dispatch.memref<float>();
  for (int i = 0; i < 4; i++) y[i] += x[i];
}
