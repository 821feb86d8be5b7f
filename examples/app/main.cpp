// Computes y += 2 * x on each GPU, and checks the result.
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "blas/kernels.h"

static void check(hipError_t status) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "%s\n", hipGetErrorString(status));
  std::exit(1);
}

static float *on_device(const std::vector<float> &values) {
  void *copy;
  check(hipMalloc(&copy, values.size() * sizeof(float)));
  check(hipMemcpy(copy, values.data(), values.size() * sizeof(float), hipMemcpyHostToDevice));
  return static_cast<float *>(copy);
}

static bool axpy_is_right(unsigned count) {
  std::vector<float> x(count), y(count, 1.0f);
  std::iota(x.begin(), x.end(), 0.0f);
  float *device_x = on_device(x), *device_y = on_device(y);

  const unsigned block = blas_kernels_axpy_block_x, grid = (count + block - 1) / block;
  check(blas_kernels_axpy_launch(grid, 1, 1, block, 1, 1, /*dynamic_lds=*/0, /*stream=*/nullptr,
                                 2.0f, device_x, count, device_y, count));

  check(hipMemcpy(y.data(), device_y, count * sizeof(float), hipMemcpyDeviceToHost));
  check(hipFree(device_x));
  check(hipFree(device_y));
  for (unsigned i = 0; i < count; i++)
    if (y[i] != 2 * x[i] + 1) return false;
  return true;
}

int main() {
  int devices;
  check(hipGetDeviceCount(&devices));
  for (int device = 0; device < devices; device++) {
    check(hipSetDevice(device));
    const bool is_right = axpy_is_right(1000);
    std::printf("device %d: %s\n", device, is_right ? "right" : "wrong");
    if (!is_right) return 1;
  }
}
