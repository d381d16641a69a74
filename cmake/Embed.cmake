# cmake -DINPUT=<file> -DOUTPUT=<file.c> -DNAME=<symbol> -P Embed.cmake
#
# Writes C source that defines the array <symbol> with the file's bytes, and <symbol>_size. The bytes stand in
# the source, not in an .incbin, so that a compiler cache sees them change.

file(READ ${INPUT} hex HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
file(WRITE ${OUTPUT}
  "const char ${NAME}[] = \"${escaped}\";\nconst unsigned long ${NAME}_size = sizeof ${NAME} - 1;\n")
