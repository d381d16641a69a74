# The compiler library, which the command and the Python package open on the first compile.

sureshot_layer(te USES support)
sureshot_layer(graph USES te)
sureshot_layer(ops USES graph)
sureshot_layer(frontend/onnx USES ops)
sureshot_layer(memory USES support)

sureshot_test(te sureshot_te)
sureshot_test(ops sureshot_ops)
sureshot_test(frontend sureshot_frontend_onnx)
sureshot_test(memory sureshot_memory)
