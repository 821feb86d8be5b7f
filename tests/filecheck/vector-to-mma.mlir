// RUN: rocdl-build step vector-to-mma %s --chip gfx942 --set vector-to-mma=true | filecheck %s

!tile = vector<16x16xf16>
!memory = memref<16x24xf16>
#product = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

gpu.module @kernels {
  // CHECK-DAG: %[[A:\w+]] = gpu.subgroup_mma_load_matrix {{.*}} {leadDimension = 24 : index} {{.*}} "AOp">
  // CHECK-DAG: %[[B:\w+]] = gpu.subgroup_mma_load_matrix {{.*}} {leadDimension = 24 : index, transpose} {{.*}} "BOp">
  // CHECK-DAG: %[[C:\w+]] = gpu.subgroup_mma_load_matrix {{.*}} "COp">
  // CHECK: %[[D:\w+]] = gpu.subgroup_mma_compute %[[A]], %[[B]], %[[C]]
  // CHECK-NEXT: gpu.subgroup_mma_store_matrix %[[D]]
  gpu.func @square(%data: !memory, %i: index, %pad: f16) kernel {
    %a = vector.transfer_read %data[%i, %i], %pad {in_bounds = [true, true]} : !memory, !tile
    %d = vector.contract #product %a, %a, %a : !tile, !tile into !tile
    vector.transfer_write %d, %data[%i, %i] {in_bounds = [true, true]} : !tile, !memory
    gpu.return
  }
}
