"""Reads the JAX profiler's `.xplane.pb`.

JAX's own reader leaves out the statistics of event metadata, which is where source lines, FLOPs and bytes are, and the
generated classes come only with TensorFlow. The few fields that matter are read here by their numbers in
`tsl/profiler/protobuf/xplane.proto`.
"""
