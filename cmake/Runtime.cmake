# What works without the compiler: the runtime library, the command and the Python module.

sureshot_layer(support LINKS fmt::fmt nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
sureshot_layer(target USES support)
sureshot_layer(artifact USES target)

sureshot_test(support sureshot_support)
sureshot_test(target sureshot_target)
sureshot_test(artifact sureshot_artifact)
