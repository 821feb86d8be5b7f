// Writes the linalg ops that are no loop nests as ops that are.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%function: !transform.any_op {transform.readonly}) {
    %packs = transform.structured.match ops{["linalg.pack"]} in %function
      : (!transform.any_op) -> !transform.op<"linalg.pack">
    %pad, %expand, %to_tiles = transform.structured.lower_pack %packs {lowerPadLikeWithInsertSlice = false}
      : (!transform.op<"linalg.pack">)
      -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)

    %unpacks = transform.structured.match ops{["linalg.unpack"]} in %function
      : (!transform.any_op) -> !transform.op<"linalg.unpack">
    %empty, %from_tiles, %collapse, %slice, %copy = transform.structured.lower_unpack %unpacks
      {lowerUnpadLikeWithExtractSlice = false}
      : (!transform.op<"linalg.unpack">)
      -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">,
          !transform.op<"tensor.extract_slice">, !transform.op<"linalg.copy">)
    transform.yield
  }
}
